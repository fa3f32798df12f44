# SPDX-License-Identifier: GPL-2.0
# rig: icount=1 timeout=3600 loglevel=3
#
# What protection in software adds to an I/O and to an idle session.

. tools/bench/lib.sh

BACKSTORE_MIB=32
MAX_EXTRA_KIB=$((16 * 1024))

# The pages on the processor's own lists are free too. The wait is for RCU.
free_kib() {
	nap 1
	put /proc/sys/vm/drop_caches 3
	nap 1
	awk '$1 == "nr_free_pages" || $1 == "count:" { pages += $2 } END { print 4 * pages }' \
		/proc/zoneinfo
}

# weigh STACK: leaves it open.
weigh() {
	local before

	build_stack "$1"
	dmesg --clear
	before=$(free_kib)
	attach "$1"
	note_figure "$1" 'idle session' $((before - $(free_kib))) KiB
	! has "$1" pi || assert_logged '(protection in software.*){2}'
}

# compare_memory LINK
compare_memory() {
	local stack kib=() cells=()

	for stack in "stock/$1" "ours/$1/solicited" "ours/$1/pi"; do
		kib+=("${FIGURES[$stack:idle session]}")
		cells+=("$(decimal "${kib[-1]}" 1024 1)")
	done
	print_row "$1" "${cells[@]}"
	((kib[2] - kib[0] <= MAX_EXTRA_KIB)) ||
		MISSES+=("a session on $1 holds over $MAX_EXTRA_KIB KiB more than an in-tree one")
}

print_heading 'Thousand instructions per I/O'
for stack in ours/{rxe,siw}/{solicited,pi}; do
	weigh "$stack"
	fill_disk "$stack"
	measure_jobs "$stack"
	close_stack
done
for stack in stock/{rxe,siw}; do
	weigh "$stack"
	close_stack
done

print_heading 'Ratio (and the most that is aimed at)'
compare ours/rxe/{pi,solicited} 135
compare ours/siw/{pi,solicited} 135

echo
print_row 'MiB in an idle session, both ends together' in-tree ours protected
compare_memory rxe
compare_memory siw
report_misses
