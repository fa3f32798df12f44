# SPDX-License-Identifier: GPL-2.0
# rig: cpus=1
#
# kunit.sh MODULE SUITE: runs one suite, and records each case or table row.

module=$1 suite=$2

modprobe kunit enable=1 stats_enabled=0 filter_glob="$suite.*${CASE_PATTERN:+$CASE_PATTERN*}"
modprobe "$module"
results=/sys/kernel/debug/kunit/$suite/results
if [[ -e $results || -z $CASE_PATTERN ]]; then
	awk -f tools/rig/guest/kunit.awk "$results" >>"$OUT/results"
fi
# It takes its own links and netdevs with it.
rmmod "$module"
