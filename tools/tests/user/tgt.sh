# SPDX-License-Identifier: GPL-2.0
# rig: stock=1
#
# tgt, a target in user space, on refnic_roce: process and kernel on one wire.

tgt() {
	tgtadm --lld iser "$@"
}

serves_siser() {
	login
	fio_verify "$(find_disk 1)" --bsrange=512-256k --size=4m
	assert_match "$(rdma resource show qp link rdma0/1)" 'type RC state RTS.* comm tgtd'
	logout_all
}

modprobe rdma_ucm
make_fabric refnic_roce
truncate -s 8M /tmp/disk
mkdir -p /run/tgtd
tgtd --foreground --iser pool_sz_mb=128 </dev/null >&2 &
daemon=$!
wait_for tgt --mode target --op new --tid 1 --targetname "$TARGET_IQN"
tgt --mode logicalunit --op new --tid 1 --lun 1 --backing-store /tmp/disk
tgt --mode target --op bind --tid 1 --initiator-address ALL
tgt --mode target --op bind --tid 1 --initiator-name "$INITIATOR_IQN"
load_initiator siser

test_case 'tgt on refnic_roce serves siser' serves_siser
kill -KILL "$daemon"
