# SPDX-License-Identifier: GPL-2.0
# rig: cpus=1 timeout=1800
#
# kunit.sh MODULE SUITE: runs a suite, or '*' for all, and records each case or table row.

module=$1 suite=$2

modprobe kunit enable=1 stats_enabled=0 filter_glob="$suite.*${CASE_PATTERN:+$CASE_PATTERN*}"
modprobe "$module"
for results in /sys/kernel/debug/kunit/*/results; do
	name=${results%/*} prefix=
	[[ $suite != '*' ]] || prefix=${name##*/}.
	awk -v prefix="$prefix" -f tools/rig/guest/kunit.awk "$results" >>"$OUT/results"
done
# It takes its own links and netdevs with it.
rmmod "$module"
