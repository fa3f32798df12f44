# SPDX-License-Identifier: GPL-2.0
#
# The kernel's own nvme-rdma and nvmet-rdma, with protection, on refnic.
#
# rig: cpus=1 stock=1

. tools/tests/storage/lib.sh

NQN=nqn.2026-12.org.example:disk
SUBSYSTEM=/sys/kernel/config/nvmet/subsystems/$NQN
PORT=/sys/kernel/config/nvmet/ports/1
DISK=/dev/nvme0n1

make_subsystem() {
	mkdir "$SUBSYSTEM" "$SUBSYSTEM/namespaces/1" $PORT
	put "$SUBSYSTEM/attr_allow_any_host" 1
	put "$SUBSYSTEM/attr_pi_enable" 1
	put "$SUBSYSTEM/namespaces/1/device_path" "$BACKING_DISK"
	put "$SUBSYSTEM/namespaces/1/enable" 1
	put $PORT/addr_trtype rdma
	put $PORT/addr_adrfam ipv4
	put $PORT/addr_traddr "$TARGET_IP"
	put $PORT/addr_trsvcid 4420
	put $PORT/param_pi_enable 1
}

connect() {
	ln -s "$SUBSYSTEM" $PORT/subsystems/disk
	echo "transport=rdma,traddr=$TARGET_IP,trsvcid=4420,nqn=$NQN,queue_size=16,keep_alive_tmo=0" \
		>/dev/nvme-fabrics
	wait_for test -e $DISK
}

disconnect() {
	put /sys/class/nvme/nvme0/delete_controller 1
	wait_for not test -e /sys/class/nvme/nvme0
	rm $PORT/subsystems/disk
}

# verifies 1|0: with tuples from the block layer, or from the host's NIC (PRACT).
verifies() {
	local queue

	assert_format $DISK 1
	for queue in /sys/block/nvme0*n1; do
		put "$queue/integrity/write_generate" "$1"
		put "$queue/integrity/read_verify" "$1"
	done
	fio_verify $DISK --bsrange=512-128k --size=512k --offset=1m
	assert_no_alarm
	catches_damage $DISK
	assert_logged 'nvmet_rdma: PI error found type 0'
	assert_logged 'nvme_rdma: PI error found type 0'
	assert not logged 'error recovery'
}

modprobe -a nvmet-rdma nvme-rdma inject_wire
make_protected_disk
make_subsystem
for link in refnic_roce refnic_iwarp; do
	make_fabric $link $link 9000
	connect
	test_case "$link: PRACT; fio verifies, and damage is caught" verifies 0
	test_case "$link: tuples from the block layer; the same" verifies 1
	disconnect
	clear_network
done
rmdir $PORT "$SUBSYSTEM/namespaces/1" "$SUBSYSTEM"
