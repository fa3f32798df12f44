# SPDX-License-Identifier: GPL-2.0
# rig: icount=1 timeout=3600 loglevel=3
#
# 256k at depth 16 over a long path that loses nothing: in a new session, and in one that began
# on a short path.

. tools/bench/lib.sh

BACKSTORE_MIB=32
RUNTIME=6s
AIM_IOPS=70
AIM_REPEATS=10

# set_delay MS: in each direction.
set_delay() {
	local netdev

	for netdev in v0 v1; do
		tc qdisc replace dev $netdev root netem limit 100000 rate 200mbit delay "$1ms"
	done
}

repeated_packets() {
	cat /sys/class/infiniband/rdma?/ports/1/hw_counters/retransmitted_packets /dev/null |
		awk '{ sum += $1 } END { print sum + 0 }'
}

# measure_path STACK PATH DIRECTION: on the open stack. Repeats count from the login on.
measure_path() {
	local result iops repeats

	result=$(run_job "$3 256 16")
	iops=$((${result#* } / 256))
	repeats=$(repeated_packets)
	note_figure "$1, $2" "$3" $iops IOPS
	has "$1" refnic_roce || repeats=-
	print_row "$1, $2, $3" $iops "$repeats"
	has "$1" refnic_roce && [[ $3 == read ]] || return 0
	((iops >= AIM_IOPS)) || MISSES+=("$*: under $AIM_IOPS IOPS")
	[[ $2 != new ]] || ((repeats <= AIM_REPEATS)) ||
		MISSES+=("$*: over $AIM_REPEATS packets are sent twice")
}

# new_session STACK DIRECTION
new_session() {
	build_stack "$1"
	set_delay 50
	attach "$1"
	measure_path "$1" new "$2"
	close_stack
}

# grown_path STACK DIRECTION
grown_path() {
	build_stack "$1"
	set_delay 0
	attach "$1"
	RUNTIME=1s run_job "$2 256 16" >/dev/null
	set_delay 50
	measure_path "$1" grown "$2"
	close_stack
}

print_row '100 ms round trip, 200 Mbit/s' IOPS 'sent twice'
for stack in ours/refnic_{roce,iwarp} iscsi/tcp; do
	for direction in read write; do
		new_session "$stack" $direction
		grown_path "$stack" $direction
	done
done
report_misses
