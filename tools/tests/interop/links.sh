# SPDX-License-Identifier: GPL-2.0
#
# Where a refnic_roce link can be added, and each way to remove one under a
# session that is logged in. An rxe device on a third netdev must stay.

. tools/tests/interop/lib.sh

delete_links() {
	rdma link delete rdma0
	rdma link delete rdma1
}

links_are_gone() {
	! has_link rdma0 && ! has_link rdma1
}

fresh_fabric() {
	clear_storage
	[[ ! -e /sys/class/net/v0 ]] || ip link delete v0
	wait_for links_are_gone
	make_fabric refnic_roce
}

# refused NETDEV MESSAGE
refused() {
	modprobe refnic_roce
	assert_fails rdma link add wrong type refnic_roce netdev "$1"
	assert_logged "$2"
	assert not has_link wrong
}

parent_serves_vlan() {
	local target=203.0.113.1

	fresh_fabric
	make_vlans "$target" 203.0.113.2
	connect_pair "$target:3260"
	round_trip
	assert test "$(net_counter v0.5 tx_bytes)" -gt 65536
	assert test "$(net_counter v1.5 tx_bytes)" -gt 65536
}

# removed_by COMMAND...
removed_by() {
	fresh_fabric
	connect_pair "$PORTAL"
	round_trip

	"$@"
	wait_for links_are_gone
	assert has_link bystander
}

moves_between_namespaces() {
	local folder=/sys/kernel/debug/refnic/rdma0

	fresh_fabric
	rdma system set netns exclusive
	ip netns add away
	rdma dev set rdma0 netns away
	assert not has_link rdma0
	ip netns delete away
	wait_for has_link rdma0
	assert test -e $folder/faults
	delete_links
	assert test ! -e $folder
}

ip link add other type veth
ip link set other up
ip link set veth0 up
ip link add other.5 link other type vlan id 5
add_link bystander rxe other

test_case 'no link on the loopback device' refused lo 'is not an Ethernet device'
test_case 'no link on a VLAN' refused other.5 'is a VLAN: add the link to other'
test_case 'a link serves the VLANs of its netdev' parent_serves_vlan
test_case 'a link moves to a namespace and back' moves_between_namespaces
test_case 'deleting the links' removed_by delete_links
test_case 'deleting the netdev' removed_by ip link delete v0
test_case 'unloading the module' removed_by rmmod refnic_roce
