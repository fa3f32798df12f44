# SPDX-License-Identifier: GPL-2.0
# rig: cpus=4 parallel=1 memory=1024 timeout=3600 loglevel=3
#
# IOPS by the wall clock on 1, 2 and 4 processors, each with its own session or NVMe-oF queue.
# A kernel with CONFIG_LOCK_STAT also shows which locks they share.

. tools/bench/lib.sh
. tools/tests/consumers/lib_nvme.sh

BACKSTORE_MIB=8
COUNTS=(1 2 4)
LOCK_STAT=/proc/lock_stat

set_online() {
	local cpu

	for ((cpu = 1; cpu < COUNTS[-1]; cpu++)); do
		put /sys/devices/system/cpu/cpu$cpu/online $((cpu < $1))
	done
}

# The locks that most often came from another processor, for each hundred of IOS I/Os.
show_locks() {
	[[ -e $LOCK_STAT ]] || return 0
	print_row '' bounces contended taken
	awk -v ios="$1" 'NF >= 13 && $(NF - 12) ~ /:$/ {
		name = $0; sub(/^ +/, "", name); sub(/: .*/, "", name)
		printf "%.0f\t%.1f\t%.0f\t%s\n", 100 * $(NF - 5) / ios, 100 * $(NF - 10) / ios,
			100 * $(NF - 4) / ios, name
	}' $LOCK_STAT | sort -rn | sed -n 1,12p |
		while IFS=$'\t' read -r bounces contended taken name; do
			print_row "    $name" "$bounces" "$contended" "$taken"
		done
}

# run_on DISK...: 4k reads and writes on each, from a processor of its own. Prints the IOPS.
run_on() {
	local disk cpu=0 jobs=() fields

	for disk; do
		jobs+=(--name=job --filename="$disk" --cpus_allowed=$((cpu++)))
	done
	[[ ! -e $LOCK_STAT ]] || put $LOCK_STAT 0
	IFS=';' read -r -a fields <<<"$(fio --output-format=terse --terse-version=3 --name=global \
		--thread --direct=1 --ioengine=libaio --group_reporting --rw=randrw --bs=4k --iodepth=32 \
		--time_based --runtime=3 --clocksource=clock_gettime "${jobs[@]}")"
	((fields[7])) || fail 'no I/O completed'
	echo $((fields[7] + fields[48]))
}

# scale ROW DISK...
scale() {
	local count iops cells=()

	for count in "${COUNTS[@]}"; do
		set_online "$count"
		iops=$(run_on "${@:2:count}")
		note_figure "$1" "$count processors" "$iops" IOPS
		cells+=("$iops")
	done
	print_row "$1" "${cells[@]}"
	show_locks $((3 * iops))
}

# scale_sessions STACK
scale_sessions() {
	local disks=() i

	open_stack "$1"
	scale "$1, one session" "$DISK"{,,,}
	disks+=("$DISK")
	for ((i = 1; i < COUNTS[-1]; i++)); do
		make_backstore "ram$i" mib=$BACKSTORE_MIB pi_prot_type="$(flag "$1" pi)" pi_prot_verify=0
		make_target iqn="$TARGET_IQN-$i" t10_pi="$(flag "$1" pi)" "ram$i"
		login iqn="$TARGET_IQN-$i" 2>/dev/null
		disks+=("$(find_disk 0 "$TARGET_IQN-$i")")
	done
	scale "$1, a session each" "${disks[@]}"
	close_stack
}

# scale_queues LINK
scale_queues() {
	make_fabric "$1"
	nvme_connect queue_size=32
	wait_for test -e $NVME_DISK
	scale "nvme/$1, a queue each" $NVME_DISK{,,,}
	nvme_disconnect
	clear_network
}

print_row 'IOPS, by the number of processors' "${COUNTS[@]}"
for stack in ours/refnic_{roce,iwarp} ours/rxe/pi; do
	scale_sessions "$stack"
done
make_nvme_subsystem
for link in refnic_{roce,iwarp}; do
	scale_queues "$link"
done
