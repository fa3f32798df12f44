# SPDX-License-Identifier: GPL-2.0
#
# The guest's part of a profile. QEMU counts from one sync(2) to the next.

. tools/bench/lib.sh

completed_ios() {
	local fields

	read -r -a fields <"/sys/block/${DISK#/dev/}/stat"
	echo $((fields[0] + fields[4]))
}

ios_beyond() {
	(($(completed_ios) > $1))
}

# profile STACK JOB: counts while the job is under way.
profile() {
	local load first

	job_options "$2" >/dev/null
	! has "$1" virtio || join_target
	open_stack "$1"
	grep ' [tT] ' /proc/kallsyms >"$OUT/symbols"
	first=$(completed_ios)
	RUNTIME=1500ms run_job "$2" >/dev/null &
	load=$!
	wait_for ios_beyond $((first + 32))
	sync
	nap 1
	sync
	wait "$load"
}
