# SPDX-License-Identifier: GPL-2.0
#
# Chooses tests, runs each in a guest of its own, and reports in KTAP.
#
# A test is a linter (lint/NAME), a KUnit suite (kunit/SUITE) or a script
# (GROUP/NAME). It leaves in its folder a "log", and "results" with a line for
# each case: pass, fail or skip, then a tab, the name, a tab and the reason.
# A case that passes with a reason is an expected failure.

SOAK=0
FUZZ_MINUTES=0
FUZZ_SEED=1
CASE_PATTERN=
DURATIONS=tools/rig/durations.txt
declare -A SUITE_MODULE

# select_tests PATTERN NAME...: adds those that match to TESTS.
select_tests() {
	local name

	for name in "${@:2}"; do
		# shellcheck disable=SC2053 # a pattern, on purpose
		[[ $name != *$1* ]] || TESTS+=("$name")
	done
}

system_tests() {
	local file

	for file in tools/tests/*/*.sh; do
		file=${file#tools/tests/}
		file=${file%.sh}
		[[ $file == lib/* || $file == */lib* ]] || echo "${file%.host}"
	done | uniq
}

# A module lists its suites in one section, and each begins with its name.
suites_in() {
	local place section

	"${CROSS_COMPILE}objdump" -r -j .kunit_test_suites "$1" 2>/dev/null | awk '/^0/ { print $3 }' |
		while read -r place; do
			[[ $place == *+* ]] || place+=+0
			section=$RUN_DIR/section
			"${CROSS_COMPILE}objcopy" -O binary -j "${place%+*}" "$1" "$section"
			dd if="$section" bs=1 skip=$((${place#*+})) count=256 status=none | tr -d '\0'
			echo
		done || true
}

find_kunit_suites() {
	local module suite

	for module in "$OUR_MODULES"/*.ko; do
		while read -r suite; do
			SUITE_MODULE[kunit/$suite]=$(basename "$module" .ko)
		done < <(suites_in "$module")
	done
}

# script_of TEST
script_of() {
	if [[ $1 == own ]]; then
		echo "$RUN"
	elif [[ $1 == blktests/* ]]; then
		echo tools/blktests/guest.sh
	else
		echo "tools/tests/$1.sh"
	fi
}

# script_wants FILE DIRECTIVE
script_wants() (
	[[ -f $1 ]] || return
	read_directives "$1"
	((GUEST[$2]))
)

# wants TEST DIRECTIVE
wants() {
	script_wants "$(script_of "$1")" "$2"
}

# A test may ask for a kernel without the checkers, but KERNEL overrules it.
kernel_of() {
	if [[ -n ${KERNEL:-} ]]; then
		echo "$KERNEL"
	elif wants "$1" stock; then
		echo stock
	elif wants "$1" bench; then
		echo bench
	else
		echo debug
	fi
}

# Without a pattern, the long tests are left to "make soak".
is_left_out() {
	[[ -z ${T:-}${RUN:-} ]] && ((!SOAK)) && wants "$1" long
}

# Without a pattern, the KUnit suites share one guest.
guest_tests() {
	if [[ -n ${RUN:-} ]]; then
		echo own
		return
	elif [[ -z $1 || $1 == *kunit/all* ]] && ((${#SUITE_MODULE[@]})); then
		echo kunit/all
	else
		printf '%s\n' "${!SUITE_MODULE[@]}" | sed '/^$/d' | sort
	fi
	system_tests
}

# Prints TESTS with the longest first, so that no long one is left to run alone at the end.
longest_first() {
	printf '%s\n' "${TESTS[@]}" |
		awk 'NR == FNR { seconds[$1] = $2 + 0; next } { print ($1 in seconds ? seconds[$1] : 60), $1 }' \
			"$DURATIONS" - | sort -s -k 1,1nr | cut -d ' ' -f 2
}

# Fills TESTS, and fetches and builds only what they need.
plan() {
	local pattern=$1 names name kernel

	# First, so that an unknown package is named before a linter builds a kernel.
	need_installed_disk
	TESTS=()
	[[ -n ${RUN:-} ]] || select_tests "$pattern" "${LINTERS[@]/#/lint/}"
	for name in "${TESTS[@]}"; do
		prepare_linter "${name#lint/}"
	done
	[[ $pattern != lint && $pattern != lint/* ]] || return 0

	prepare_guest "${KERNEL:-debug}"
	find_kunit_suites
	mapfile -t names < <(guest_tests "$pattern")
	select_tests "$pattern" "${names[@]}"
	for name in "${TESTS[@]}"; do
		! is_left_out "$name" || continue
		! grep -qs tshark "tools/tests/$name.host.sh" || need_packages capture
		kernel=$(kernel_of "$name")
		[[ -d $RUN_DIR/guest-$kernel ]] || prepare_guest "$kernel"
		[[ $name != stress/fuzz ]] || add_fuzzer "$kernel"
		[[ $name != debug/left_out ]] || add_without_debug "$kernel"
		[[ $name != install/deb ]] || build_deb "$RUN_DIR/guest-$kernel/plain/lib/modules"
	done
}

# record DIR RESULT CASE [REASON]
record() {
	printf '%s\t%s\t%s\n' "$2" "$3" "${4:-}" >>"$1/results"
}

run_linter() {
	local name=${1#lint/} dir=$2

	if "lint_$name" "$dir" >"$dir/log" 2>&1 && [[ ! -s $dir/log ]]; then
		cut -f 2 "$dir/results" | grep -qx "$name" || record "$dir" pass "$name"
	else
		record "$dir" fail "$name" "$(head -n 1 "$dir/log")"
	fi
}

# Fails a test whose guest did not end in order or whose kernel complained.
judge_guest() {
	local dir=$1 report

	[[ -s $dir/status ]] ||
		record "$dir" fail guest "crashed, or ran past its limit of ${GUEST[timeout]} s"
	if report=$(grep -a -m 1 -E "$KERNEL_REPORTS" "$dir/log"); then
		record "$dir" fail 'kernel log' "$report"
		decode_report "$dir/log" >"$dir/report"
	fi
}

# A script on the host gets only those parts of the library that leave the machine alone.
run_on_host() {
	OUT=$2 REASON_FILE=$2/reason CASE_PATTERN=$CASE_PATTERN KERNEL_BUILD=$KERNEL_BUILD \
		bash -c '. "$1/case.sh"; . "$1/addresses.sh"; strict_mode; . "$0"' "$1" tools/tests/lib \
		>>"$2/log" 2>&1 || record "$2" fail 'host script' "exit status $?"
}

run_in_guest() {
	local name=$1 dir=$2 command boot boots

	if [[ $name == kunit/all ]]; then
		command=(tools/rig/guest/kunit.sh refnic_kunit '*')
		GUEST[boots]=2
	elif [[ $name == kunit/* ]]; then
		command=(tools/rig/guest/kunit.sh "${SUITE_MODULE[$name]}" "${name#kunit/}")
	else
		command=("$(script_of "$name")")
	fi
	use_guest "$(kernel_of "$name")"
	[[ $name != blktests/* ]] || command+=("${name#blktests/}")
	[[ $name != own ]] || default_to_udev "$(kernel_of own)"
	GUEST[loglevel]=7
	read_directives "${command[0]}"
	if [[ $name == own ]]; then
		cp -- "$RUN" "$dir/script"
		command=(/out/script)
	fi
	need_snapshot
	((!SOAK)) || [[ ${GUEST[soak]} == 0 ]] || GUEST[timeout]=${GUEST[soak]}
	printf '%s\0' "$CASE_PATTERN" "$SOAK" "$FUZZ_MINUTES" "$FUZZ_SEED" "${command[@]}" >"$dir/command"
	boots=${GUEST[boots]}
	for ((boot = 0; boot < boots; boot++)); do
		((!boot)) || [[ -s $dir/status ]] || break
		rm -f "$dir/status"
		run_guests "$dir" test </dev/null 2>&1 | stdbuf -o0 tr -d '\r' >>"$dir/log"
	done
	[[ ! -f $dir/peer/console ]] || sed 's/\r//; s/^/peer: /' "$dir/peer/console" >>"$dir/log"
	judge_guest "$dir"
}

# Prints one test as a KTAP subtest.
report() {
	local number=$1 name=$2 dir=$3 seconds=$4 n=0 verdict=ok directive=' # SKIP'
	local result case reason

	printf '  KTAP version 1\n  # Subtest: %s\n  1..%d\n' "$name" "$(wc -l <"$dir/results")"
	while IFS=$'\t' read -r result case reason; do
		n=$((n + 1))
		case $result in
		pass)
			echo "  ok $n $case${reason:+ # XFAIL $reason}"
			directive=
			;;
		skip) echo "  ok $n $case # SKIP $reason" ;;
		*)
			echo "  not ok $n $case${reason:+ # $reason}"
			verdict='not ok' directive=
			;;
		esac
	done <"$dir/results"
	if [[ $verdict != ok ]]; then
		{ cat "$dir/report" 2>/dev/null || tail -n 25 "$dir/log"; } | cut -c -200 | sed 's/^/  #   /'
		echo "  # log: $dir/log"
	fi
	echo "  # $seconds s"
	echo "$verdict $number $name$directive"
}

# Tests are numbered as they finish.
publish() {
	echo "$1" >>"$RUN_DIR/finished"
	report "$(wc -l <"$RUN_DIR/finished")" "$@"
	cat "$2/results" >>"$RUN_DIR/results"
}

run_test() {
	local name=$1 dir=$WORK/logs/$1 start=$SECONDS

	rm -rf "$dir"
	mkdir -p "$dir"
	touch "$dir/results"
	if [[ $name == lint/* ]]; then
		run_linter "$name" "$dir"
	elif is_left_out "$name"; then
		record "$dir" skip all 'it is long: "make soak" runs it'
	elif wants "$name" compiler && [[ $(kernel_of "$name")$VARIANT != stock ]]; then
		record "$dir" skip all "it needs Debian's kernel and headers"
	elif wants "$name" systemd && [[ $(kernel_of "$name") != stock ]]; then
		record "$dir" skip all 'systemd needs the control groups of KERNEL=stock'
	else
		[[ $name != kunit/* && ! -f $(script_of "$name") ]] || run_in_guest "$name" "$dir"
		[[ ! -f tools/tests/$name.host.sh ]] || run_on_host "tools/tests/$name.host.sh" "$dir"
	fi
	[[ -s $dir/results || -n $CASE_PATTERN ]] || record "$dir" fail cases 'the test has none'
	{
		flock 8
		publish "$name" "$dir" $((SECONDS - start))
	} 8>"$RUN_DIR/report.lock"
}

count() {
	grep -c "^$1" "$RUN_DIR/results" || true
}

# Prints the last line, and fails unless every test reported and none failed.
summarize() {
	local lost=$((${#TESTS[@]} - $(wc -l <"$RUN_DIR/finished"))) failed

	failed=$(($(count fail) + lost))
	((!lost)) || say "$lost tests ended without a report"
	[[ -s $RUN_DIR/results ]] || say "no case matches T=${T:-}"
	echo "$(count pass) passed, $failed failed, $(count skip) skipped"
	((!failed)) && [[ -s $RUN_DIR/results ]]
}

# choose_jobs DEFAULT
choose_jobs() {
	JOBS=${JOBS:-$1}
	[[ $JOBS =~ ^[1-9][0-9]*$ ]] || die "JOBS=$JOBS: not a positive number"
}

# Runs and reports TESTS.
run_tests() {
	local running=0 name

	mapfile -t TESTS < <(longest_first)
	printf 'KTAP version 1\n1..%d\n' "${#TESTS[@]}"
	touch "$RUN_DIR"/{finished,results}
	for name in "${TESTS[@]}"; do
		((running++ < JOBS)) || wait -n || true
		run_test "$name" &
	done
	wait
	[[ $INSTRUMENTED != gcov ]] || report_coverage
	summarize
}

# run_suite [TEST[:CASE]]
run_suite() {
	[[ -z ${T:-} ]] || choose_jobs 1
	choose_jobs 2
	[[ $1 != *:* ]] || CASE_PATTERN=${1#*:}
	plan "${1%%:*}"
	((${#TESTS[@]})) || die "no test matches T=$1"
	run_tests
}
