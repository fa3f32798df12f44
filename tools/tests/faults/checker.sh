# SPDX-License-Identifier: GPL-2.0
# rig: stock=1 cpus=1
#
# What the checker finds in each consumer. Documentation/checker.rst explains it.

. tools/tests/faults/lib.sh
. tools/tests/consumers/lib_nvme.sh
. tools/tests/consumers/lib_unprotected.sh

# use_iser TARGET INITIATOR PARAMETER...: $MORE_LOAD, if set, also gets the disk.
use_iser() {
	load_target "$1"
	load_initiator "${@:2}"
	make_backstore disk mib=4 pi_prot_type=1
	make_target t10_pi=1 disk
	login
	fio_verify "$(find_disk)" --bsrange=512-64k --size=512k
	[[ -z ${MORE_LOAD:-} ]] || wait_for "$MORE_LOAD" "$(find_disk)"
	logout_all
	remove_target
	rmdir "$(backstore_dir disk)"
	wait_for rmmod "$1"
	wait_for rmmod "$2"
}

# With the global key, ib_iser takes an MR only for a buffer whose pages lie apart.
# fio's small one seldom does, so large reads repeat until an MR is used twice.
reuses_mr() {
	dd if="$1" of=/dev/null bs=512k iflag=direct status=none
	logged 'check remap-valid'
}

use_global_key() {
	MORE_LOAD=reuses_mr use_iser ib_isert ib_iser always_register=N
}

use_nvme() {
	nvme_connect queue_size=16
	wait_for test -e "$NVME_DISK"
	fio_verify "$NVME_DISK" --bsrange=512-64k --size=512k
	nvme_disconnect
}

# ib_srp's fault is a race against its own invalidation, so the load repeats until it shows.
srp_races() {
	fio_verify "$1" --bsrange=512-64k --size=512k
	logged 'check remap-valid'
}

use_srp() {
	start_srp
	wait_for srp_races "$(wait_for srp_disk)"
	stop_srp
}

use_nfs() {
	start_nfs
	fio_verify /mnt/file --bsrange=512-64k --size=512k
	stop_nfs
}

# finds 'MODULE:RULE...' COMMAND...
finds() {
	echo usage portability | tee "$CONTROLS"/rdma[01]/checks >/dev/null
	"${@:2}"
	wait_for not grep -q 'type RC' <(rdma resource show qp)
	assert_eq "$(dmesg | sed -n 's/.* check \([a-z-]*\): QP [0-9]* of \([a-z_]*\),.*/\2:\1/p' |
		sort -u | xargs)" "$1" 'what it found'
}

make_backstore ram mib=4
make_nvme_subsystem
set_up_nfs

make_fabric refnic_roce
test_case 'RoCE: siser and sisert' finds sisert:read-sink use_iser sisert siser
test_case 'RoCE: ib_iser and ib_isert' finds ib_isert:read-sink \
	use_iser ib_isert ib_iser pi_enable=1
test_case 'RoCE: the same, unprotected and with always_register=N' \
	finds 'ib_iser:cq-small ib_iser:global-key ib_iser:remap-valid ib_isert:read-sink' \
	use_global_key
test_case 'RoCE: NVMe-oF' finds nvmet_rdma:read-sink use_nvme
test_case 'RoCE: SRP' finds 'ib_srp:remap-valid ib_srpt:read-sges ib_srpt:read-sink' use_srp
test_case 'RoCE: NFS' finds 'rpcrdma:read-sges rpcrdma:read-sink' use_nfs
clear_network

make_fabric refnic_iwarp
test_case 'iWARP: siser and sisert' finds sisert:not-roce use_iser sisert siser
test_case 'iWARP: ib_iser and ib_isert' finds ib_isert:remap-valid \
	use_iser ib_isert ib_iser pi_enable=1
test_case 'iWARP: NVMe-oF' finds 'nvmet_rdma:not-roce nvmet_rdma:remap-valid' use_nvme
test_case 'iWARP: SRP' finds 'ib_srp:remap-valid ib_srpt:cq-small ib_srpt:not-roce' use_srp
test_case 'iWARP: NFS' finds 'rpcrdma:cq-small rpcrdma:not-roce' use_nfs
remove_nvme_subsystem
