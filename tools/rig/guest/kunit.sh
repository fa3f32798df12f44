# SPDX-License-Identifier: GPL-2.0
# rig: cpus=1 timeout=1800
#
# kunit.sh MODULE SUITE: runs a suite, and records each case or table row.
#
# '*' runs all, in two boots. siw takes its sockets' callback locks with softirqs on,
# and lockdep says so once any listener is closed with a connection waiting.

module=$1 suite=$2

# run_suites GLOB [PARAMETER...]
run_suites() {
	local results name prefix=

	put /sys/module/kunit/parameters/filter_glob "$1.*${CASE_PATTERN:+$CASE_PATTERN*}"
	modprobe "$module" "${@:2}"
	for results in /sys/kernel/debug/kunit/*/results; do
		name=${results%/*}
		[[ $suite != '*' ]] || prefix=${name##*/}.
		awk -v prefix="$prefix" -f tools/rig/guest/kunit.awk "$results" >>"$OUT/results"
	done
	# It takes its own links and netdevs with it.
	rmmod "$module"
}

modprobe kunit enable=1 stats_enabled=0
if [[ $suite != '*' ]]; then
	run_suites "$suite"
elif [[ ! -e $OUT/first-boot ]]; then
	: >"$OUT/first-boot"
	run_suites '*' verbs_types=refnic_roce,refnic_iwarp,rxe
else
	for glob in 'verbs_*' transport handover_api; do
		run_suites "$glob" verbs_types=siw
	done
fi
