# SPDX-License-Identifier: GPL-2.0
#
# Each way to remove refnic_roce devices, under a session that is logged in. An
# rxe device on a third netdev must stay.

. tools/tests/interop/lib.sh

delete_links() {
	rdma link delete rdma0
	rdma link delete rdma1
}

# removed_by COMMAND...
removed_by() {
	[[ ! -e /sys/class/net/v0 ]] || ip link delete v0
	wait_for not has_link rdma0
	wait_for not has_link rdma1
	make_fabric refnic_roce
	connect_pair
	round_trip

	"$@"
	wait_for not has_link rdma0
	wait_for not has_link rdma1
	assert has_link bystander
	clear_storage
}

ip link add other type veth
ip link set other up
ip link set veth0 up
add_link bystander rxe other

test_case 'deleting the links' removed_by delete_links
test_case 'deleting the netdev' removed_by ip link delete v0
test_case 'unloading the module' removed_by rmmod refnic_roce
