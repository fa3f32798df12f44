# SPDX-License-Identifier: GPL-2.0
#
# The guest's part of a profile. QEMU counts from one sync(2) to the next.

. tools/bench/lib.sh

traffic_passed() {
	(($(veth_bytes) > $1))
}

# profile STACK JOB: counts while the job is under way.
profile() {
	local load first

	job_options "$2" >/dev/null
	open_stack "$1"
	grep ' [tT] ' /proc/kallsyms >"$OUT/symbols"
	first=$(veth_bytes)
	RUNTIME=1500ms run_job "$2" >/dev/null &
	load=$!
	wait_for traffic_passed $((first + 1000000))
	sync
	nap 1
	sync
	wait "$load"
}
