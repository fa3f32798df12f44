# SPDX-License-Identifier: GPL-2.0
# rig: stock=1 long=1
#
# The kernel's RNBD, a block device over RTRS. That needs immediate data, which iWARP lacks.

. tools/tests/programs/lib.sh
. tools/tests/programs/lib_kernel.sh

VLAN_TARGET=203.0.113.1
VLAN_INITIATOR=203.0.113.2

# verifies FIO_OPTION...
verifies() {
	map_disk "ip:$TARGET_IP"
	crosses $((4 * MIB)) $((4 * MIB)) fio_verify /dev/rnbd0 --size=4m "$@"
}

# Each path in turn is the only one, and is then connected again.
changes_paths() {
	local path paths

	make_vlans "$VLAN_TARGET" "$VLAN_INITIATOR"
	wait_for gid_index rdma0 "$VLAN_TARGET"
	wait_for gid_index rdma1 "$VLAN_INITIATOR"
	map_disk "ip:$TARGET_IP" "ip:$VLAN_TARGET"
	paths=(/sys/class/rtrs-client/test/paths/*)
	assert_eq "${#paths[@]}" 2 'the number of paths'
	for path in "${paths[@]}"; do
		put "$path/disconnect" 1
		assert reads "$path/state" disconnected
		rnbd_carries
		put "$path/reconnect" 1
		assert reads "$path/state" connected
	done
}

map_both_families() {
	known_bug "RTRS's sockaddr_cmp() takes addresses of different families for equal" \
		'cannot write' map_disk "ip:$TARGET_IP" "ip:$TARGET_IP6"
	assert_logged 'Path with same addr exists'
}

on_links refnic_roce
link_case IPv4 rnbd_maps "ip:$TARGET_IP"
link_case IPv6 rnbd_maps "ip:$TARGET_IP6"
link_case 'small blocks' verifies --bs=4k --iodepth=64
link_case 'large blocks' verifies --bs=512k
link_case 'two paths' changes_paths
link_case 'a path of each family' map_both_families
