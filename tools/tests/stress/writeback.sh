# SPDX-License-Identifier: GPL-2.0
# rig: peer=2 cpus=1 stock=1 long=1
#
# Dirty pages of the disk are all that can be reclaimed, so each new one waits for an
# old one to be written. The target is in another guest: one that shares the memory
# can deadlock over any transport. KASAN holds freed memory back, and then iSCSI over
# TCP stalls too.

. tools/tests/stress/lib.sh

# fio itself takes half of this.
FREE_KIB=$((32 * 1024))
WRITTEN_MIB=40

meminfo() {
	awk -v name="$1:" '$1 == name { print $2 }' /proc/meminfo
}

vmstat() {
	awk -v name="^$1" '$1 ~ name { sum += $2 } END { print sum }' /proc/vmstat
}

makes_progress() {
	local disk reclaimed

	on_peer add_link rdma0 "$1" eth0
	on_peer make_backstore ram mib=$WRITTEN_MIB pi_prot_type=1
	on_peer make_target portal="$PEER_IP:3260" t10_pi=1 ram
	add_link rdma0 "$1" eth0
	login portal="$PEER_IP:3260"
	disk=$(find_disk)
	assert_protected "$disk"

	put /proc/sys/vm/drop_caches 3
	fallocate -l $(($(meminfo MemAvailable) - FREE_KIB))KiB /mnt/ballast
	reclaimed=$(vmstat nr_vmscan_)
	fio_verify "$disk" --direct=0 --ioengine=psync --rw=write --bs=256k --size=${WRITTEN_MIB}m \
		--end_fsync=1 --verify=pattern --verify_pattern=%o
	assert test "$(vmstat nr_vmscan_)" -gt "$reclaimed"
	assert_undisturbed
}

join_peer
on_peer load_target sisert
load_initiator siser
mount -t tmpfs -o size=100% ballast /mnt
# Nothing is written until memory runs out.
put /proc/sys/vm/dirty_ratio 100
put /proc/sys/vm/dirty_background_ratio 100
# Or fragmentation would raise the watermarks above all that is left.
put /proc/sys/vm/watermark_boost_factor 0
for type in "${TYPES[@]}"; do
	test_case "$type" makes_progress "$type"
	rm -f /mnt/ballast
	clear_storage
	clear_network
	on_peer clear_storage
	on_peer clear_network
done
on_peer teardown
