# SPDX-License-Identifier: GPL-2.0
#
# An NVMe-oF subsystem with protection, on a disk of scsi_debug's.

. tools/tests/storage/lib.sh

NQN=nqn.2026-12.org.example:disk
NVME_SUBSYSTEM=/sys/kernel/config/nvmet/subsystems/$NQN
NVME_PORT=/sys/kernel/config/nvmet/ports/1
# shellcheck disable=SC2034 # the tests use it
NVME_DISK=/dev/nvme0n1

make_nvme_subsystem() {
	modprobe -a nvmet-rdma nvme-rdma
	make_protected_disk
	mkdir "$NVME_SUBSYSTEM" "$NVME_SUBSYSTEM/namespaces/1" $NVME_PORT
	put "$NVME_SUBSYSTEM/attr_allow_any_host" 1
	put "$NVME_SUBSYSTEM/attr_pi_enable" 1
	put "$NVME_SUBSYSTEM/namespaces/1/device_path" "$BACKING_DISK"
	put "$NVME_SUBSYSTEM/namespaces/1/enable" 1
	put $NVME_PORT/addr_trtype rdma
	put $NVME_PORT/addr_adrfam ipv4
	put $NVME_PORT/addr_traddr "$TARGET_IP"
	put $NVME_PORT/addr_trsvcid 4420
	put $NVME_PORT/param_pi_enable 1
}

remove_nvme_subsystem() {
	rmdir $NVME_PORT "$NVME_SUBSYSTEM/namespaces/1" "$NVME_SUBSYSTEM"
}

# nvme_connect OPTION=VALUE: the disk appears a little later.
nvme_connect() {
	ln -s "$NVME_SUBSYSTEM" $NVME_PORT/subsystems/disk
	echo "transport=rdma,traddr=$TARGET_IP,trsvcid=4420,nqn=$NQN,keep_alive_tmo=0,$1" \
		>/dev/nvme-fabrics
}

nvme_disconnect() {
	put /sys/class/nvme/nvme0/delete_controller 1
	wait_for not test -e /sys/class/nvme/nvme0
	rm $NVME_PORT/subsystems/disk
}
