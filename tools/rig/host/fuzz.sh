# SPDX-License-Identifier: GPL-2.0
#
# Builds the fuzzers, and runs them.

# add_fuzzer KERNEL: follows prepare_guest.
add_fuzzer() {
	local programs

	programs=$(echo "$RUN_DIR/guest-$1"/ours/lib/modules/*/programs)
	need_packages fuzz
	"${PROGRAM_CC[@]}" -Wno-unused-parameter -o "$programs/fuzzer" \
		tools/fuzz/*.c "$PROGRAMS/pair.c" /usr/lib/llvm-14/lib/libFuzzer.a \
		-l:libstdc++.a -static-libgcc -lm -lz -lrdmacm -libverbs
}

run_fuzz() {
	FUZZ_MINUTES=${MINUTES:-10}
	[[ $FUZZ_MINUTES =~ ^[1-9][0-9]{0,2}$ && $FUZZ_MINUTES -le 240 ]] ||
		die "MINUTES=$FUZZ_MINUTES: not a number from 1 to 240"
	INSTRUMENTED=fuzz
	INSTRUMENTATION=('CONFIG_KCOV=y' 'CONFIG_KCOV_INSTRUMENT_ALL=y'
		'CFLAGS_KCOV=-fsanitize-coverage=trace-pc' 'CONFIG_REFNIC_KUNIT_TEST=')
	T=stress/fuzz:${T:-} cmd_soak
}
