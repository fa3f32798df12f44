# SPDX-License-Identifier: GPL-2.0
# rig: icount=1 peer=2 timeout=3600 loglevel=3
#
# Instructions per I/O between two guests, whose virtio-net has no offload at all:
# each host segments, sums and merges in software. Their clocks are not one, so this
# adds up the time that neither was idle.

. tools/bench/lib.sh

declare -A IOS=([4]=3000 [256]=80)

busy_on_both() {
	local theirs

	theirs=$(on_peer awk "$BUSY" /proc/timer_list)
	echo $((theirs + $(awk "$BUSY" /proc/timer_list)))
}
# shellcheck disable=SC2016 # for awk
BUSY='/^now at/ { now = $3 } /idle_sleeptime|iowait_sleeptime/ { idle += $(NF - 1) }
	END { printf "%.0f\n", now - idle }'

# busy_for JOB IOS
busy_for() {
	local before

	before=$(busy_on_both)
	run_job "$1" --time_based=0 --runtime=0 --io_size=1t --number_ios="$2" >/dev/null
	echo $(($(busy_on_both) - before))
}

# A second run, of a few I/Os, says what starting fio costs.
measure_between_guests() {
	local job kib many few

	open_stack "$1/virtio"
	busy_for "${JOBS[0]}" 1 >/dev/null
	for job in "${JOBS[@]}"; do
		read -r _ kib _ <<<"$job"
		many=$(busy_for "$job" $((IOS[$kib] + 32)))
		few=$(busy_for "$job" 32)
		note_figure "$1" "$job" $(((many - few) / IOS[$kib])) instructions
	done
	print_figures "$1"
	close_stack
	on_peer teardown
}

join_target

print_heading 'Thousand instructions per I/O, over virtio-net'
for stack in iscsi/tcp stock/{rxe,siw} ours/refnic_{roce,iwarp} \
	{iscsi/tcp,ours/refnic_{roce,iwarp}}/nogso; do
	measure_between_guests "$stack"
done

print_heading 'Ratio (and the most that is aimed at)'
compare ours/refnic_roce iscsi/tcp 130
compare ours/refnic_iwarp iscsi/tcp 100
compare ours/refnic_roce/nogso iscsi/tcp/nogso 130
compare ours/refnic_iwarp/nogso iscsi/tcp/nogso 100
compare ours/refnic_roce stock/rxe 80
compare ours/refnic_iwarp stock/siw 80
report_misses
