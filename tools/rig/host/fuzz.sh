# SPDX-License-Identifier: GPL-2.0
#
# Builds the fuzzers, and runs them. Documentation/fuzzing.rst is the manual.

HOST_SUBJECTS=(roce mpa ddp rings rules login target commands initiator)
# The cases of stress/fuzz.
GUEST_SUBJECTS=(lio libiscsi)
FUZZ_HEADERS=$CACHE/fuzz-headers

# unpack_guest_libfuzzer DIR: the host's own may need a newer C library than a guest has.
unpack_guest_libfuzzer() {
	local deb

	need_lists
	download "$RUN_DIR/libfuzzer" libfuzzer-14-dev libstdc++-12-dev
	rm -rf "$1"
	for deb in "$RUN_DIR"/libfuzzer/*.deb; do
		dpkg-deb -x "$deb" "$1"
	done
}

# add_fuzzer KERNEL: follows prepare_guest.
add_fuzzer() {
	local programs libraries=$CACHE/guest-libfuzzer

	programs=$(echo "$RUN_DIR/guest-$1"/ours/lib/modules/*/programs)
	cached "$libraries" 1 step "unpacking Debian 12's libFuzzer" unpack_guest_libfuzzer
	"${PROGRAM_CC[@]}" -Wno-unused-parameter -o "$programs/fuzzer" tools/fuzz/guest/*.c \
		"$PROGRAMS/pair.c" "$libraries"/usr/lib/{llvm-*/lib/libFuzzer.a,gcc/*/*/libstdc++.a} \
		-static-libgcc -lm -lrdmacm -libverbs
}

# kbuild's own programs run only once, so they are quicker without optimisation.
prepare_fuzz_headers() {
	local make=(make -s -C "$DEBIAN_SOURCE" O="$1" CC=clang HOSTCFLAGS=-O0)

	rm -rf "$1"
	mkdir "$1"
	cp tools/fuzz/kernel/config "$1/all.config"
	{ "${make[@]}" KCONFIG_ALLCONFIG=1 allnoconfig && "${make[@]}" prepare0; } >&2 ||
		die "cannot configure the kernel's headers for the fuzzer"
}

# build_fuzzer NAME VARIABLE=VALUE...: leaves the program in $WORK/NAME.
build_fuzzer() {
	local key

	need_packages fuzz
	need_debian_source
	key=$({ clang --version && cat "$DEBIAN_SOURCE/Makefile" tools/fuzz/kernel/config; } | digest)
	cached "$FUZZ_HEADERS" "$key" prepare_fuzz_headers
	locked "$WORK/$1" make -s -j"${JOBS:-$(nproc)}" -f tools/fuzz/Makefile LINUX="$DEBIAN_SOURCE" \
		HEADERS="$FUZZ_HEADERS" OUT="$WORK/$1" "${@:2}" >&2 || die "the fuzzer does not build"
}

# For the test fuzz/short. Prints the folder that it has built.
cmd_fuzzer() {
	begin_run
	build_fuzzer fuzzer
	echo "$WORK/fuzzer"
}

# print_reached SUBJECT DIR: replays the corpus, and counts the lines that it reaches.
print_reached() {
	local program=$WORK/fuzzer-coverage/fuzzer

	FUZZ_SUBJECT=$1 LLVM_PROFILE_FILE=$2/profraw "$program" -runs=0 "$2/corpus" 2>"$2/replay"
	llvm-profdata merge -o "$2/profdata" "$2/profraw"
	llvm-cov export -format=lcov -instr-profile="$2/profdata" "$program" drivers >"$2/lcov"
	awk -F : '
		function row(name, hit, all) { printf "  %5.1f %%  %5d of %5d  %s\n", 100 * hit / all, hit, all, name }
		$1 == "SF" { file = $0; sub(/^.*\/drivers\//, "drivers/", file) }
		$1 == "LF" { all = $2 }
		$1 == "LH" && $2 { row(file, $2, all); hits += $2; alls += all }
		END { row("these files together", hits, alls) }' "$2/lcov" | sort -k 6
}

# fuzz_on_host SUBJECT: inputs that failed in earlier runs stay.
fuzz_on_host() {
	local dir=$WORK/logs/fuzz/$1

	rm -rf "$dir/corpus"
	say "$1: $FUZZ_MINUTES min, with the log in $dir"
	if ! tools/fuzz/run "$WORK/fuzzer" "$1" "$dir" -seed="$FUZZ_SEED" \
		-max_total_time=$((FUZZ_MINUTES * 60)); then
		grep -m 1 -A 30 -E 'check failed|runtime error|ERROR' "$dir/log" || tail "$dir/log"
		echo "$1: FAILED. To repeat it: FUZZ_SUBJECT=$1 FUZZ_LOG=1 $WORK/fuzzer/fuzzer" \
			"$(sed -n 's/.*Test unit written to //p' "$dir/log")"
		FUZZ_FAILED=1
		return
	fi
	echo "$1: no finding in $(awk '/^Done/ { print $2, "inputs and", $5, "s" }' "$dir/log"). Lines reached:"
	print_reached "$1" "$dir"
}

fuzz_in_guest() {
	INSTRUMENTED=fuzz
	INSTRUMENTATION=('CONFIG_KCOV=y' 'CONFIG_KCOV_INSTRUMENT_ALL=y'
		'CFLAGS_KCOV=-fsanitize-coverage=trace-pc' 'CONFIG_REFNIC_KUNIT_TEST=')
	SOAK=1
	T=stress/fuzz:${T:-}
	run_suite "$T"
}

run_fuzz() {
	local subject on_host

	FUZZ_MINUTES=${MINUTES:-10} FUZZ_SEED=${SEED:-1} FUZZ_FAILED=0
	[[ $FUZZ_MINUTES =~ ^[1-9][0-9]{0,2}$ && $FUZZ_MINUTES -le 240 ]] ||
		die "MINUTES=$FUZZ_MINUTES: not a number from 1 to 240"
	[[ $FUZZ_SEED =~ ^[1-9][0-9]{0,8}$ ]] || die "SEED=$SEED: not a number from 1 to 999999999"
	TESTS=()
	select_tests "${T:-}" "${HOST_SUBJECTS[@]}"
	on_host=("${TESTS[@]}")
	select_tests "${T:-}" "${GUEST_SUBJECTS[@]}"
	((${#TESTS[@]})) || die "T=$T matches none of: ${HOST_SUBJECTS[*]} ${GUEST_SUBJECTS[*]}"

	begin_run
	if ((${#on_host[@]})); then
		say 'building the fuzzer'
		build_fuzzer fuzzer
		build_fuzzer fuzzer-coverage COVERAGE=1
	fi
	for subject in "${on_host[@]}"; do
		fuzz_on_host "$subject"
	done
	((${#TESTS[@]} == ${#on_host[@]})) || fuzz_in_guest
	return "$FUZZ_FAILED"
}
