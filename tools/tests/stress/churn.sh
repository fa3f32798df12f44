# SPDX-License-Identifier: GPL-2.0
# rig: soak=14400
#
# Many connections, one after another and at once. Afterwards the kernel holds what
# it held before.

. tools/tests/stress/lib.sh
. tools/tests/target/lib.sh
. tools/tests/target/lib_mock.sh

# WRITE(10) of block 0, whose tuple the target makes.
WRITE=2a000000000000000100

# Prints "CACHE OBJECTS". Shrinking a cache also empties its part of KASAN's quarantine.
count_slabs() {
	local cache

	# The kernel frees thousands of vmalloc areas lazily, or when it loads a module.
	rmmod mock_iser
	modprobe mock_iser target="$TARGET_IP"
	put /proc/sys/vm/drop_caches 2
	nap 1
	for cache in /sys/kernel/slab/*/shrink; do
		put "$cache" 1
	done
	awk 'NR > 2 && $1 !~ /^kmemleak/ { print $1, $2 }' /proc/slabinfo
}

# has_not_grown OBJECTS: by as many as that in any cache, since /tmp/slabs was written.
has_not_grown() {
	count_slabs | awk -v limit="$1" 'NR == FNR { before[$1] = $2; next }
		$2 - before[$1] >= limit { print "grown:", $1, $2 - before[$1]; grown = 1 }
		END { exit grown }' /tmp/slabs -
}

resources_are() {
	[[ $(rdma resource show) == "$1" ]]
}

# leaves_nothing COUNT COMMAND: a leak of one object in two rounds would show.
leaves_nothing() {
	local resources round

	"$2"
	wait_for no_connection
	resources=$(rdma resource show)
	! ((SOAK)) || count_slabs >/tmp/slabs
	for ((round = 0; round < $1; round++)); do
		"$2"
	done
	wait_for resources_are "$resources"
	! ((SOAK)) || wait_for has_not_grown 200
}

logs_in_and_writes() {
	session InitialR2T=Yes ImmediateData=No
	scsi a0 512 $WRITE
	expect_good
	disconnect
}

connects() {
	connect
	disconnect
}

has_disks() {
	local disks=(/sys/class/iscsi_session/*/device/target*/*/block/*)

	((${#disks[@]} == $1))
}

# open_sessions COUNT BATCH: iscsid makes all of a batch's connections first. Emulated,
# it would then leave the last of 64 silent for longer than the target waits.
open_sessions() {
	local count

	login node.session.nr_sessions="$2" node.session.cmds_max=32 2>/dev/null
	for ((count = $2; ; count += $2)); do
		wait_for logged "(Attached SCSI disk.*){$2}"
		assert_undisturbed
		((count < $1)) || break
		dmesg --clear
		iscsiadm -m node -o update -n node.session.nr_sessions -v $((count + $2))
		iscsiadm -m node --login >/dev/null
	done
	assert has_disks "$1"
}

# serves_sessions COUNT BATCH: each has its own part of the disk.
serves_sessions() {
	local disks disk jobs=() n=0

	open_sessions "$@"
	disks=(/sys/class/iscsi_session/*/device/target*/*/block/*)
	for disk in "${disks[@]##*/}"; do
		assert_protected "$disk"
		jobs+=(--name="$disk" --filename="/dev/$disk" --offset=$((n++ * 64))k)
	done
	fio --name=global --direct=1 --ioengine=libaio --iodepth=4 --rw=randwrite --bs=4k --size=64k \
		--verify=crc32c --verify_fatal=1 --verify_state_save=0 --thread \
		--clocksource=clock_gettime --eta=never --output=/tmp/fio.out "${jobs[@]}"
	assert_undisturbed
	logout_all 2>/dev/null
	wait_for no_connection
}

((!SOAK)) || quieten_console
load_target sisert
load_initiator siser
modprobe mock_iser target="$TARGET_IP"
for type in "${TYPES[@]}"; do
	clear_storage
	clear_network
	make_fabric "$type"
	make_backstore ram mib=4 pi_prot_type=1 pi_prot_verify=0
	make_target t10_pi=1 default_cmdsn_depth=4 ram
	in_turn test_case "$type: logins, each with a write" leaves_nothing "$(rounds 8 4000)" \
		logs_in_and_writes
	in_turn test_case "$type: connections" leaves_nothing "$(rounds 20 10000)" connects
	in_turn test_case "$type: sessions at once" serves_sessions "$(rounds 3 64)" "$(rounds 3 8)"
done
