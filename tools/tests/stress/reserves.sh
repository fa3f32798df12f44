# SPDX-License-Identifier: GPL-2.0
# rig: peer=2 cpus=1 stock=1 memory=512 e1000e=1 swiotlb=0
#
# Writes must go on when only the reserves of reclaim are left. That takes a netdev
# which can gather, and which refills its ring from them. Between two guests virtio-net
# does neither, and iSCSI over TCP stalls on it too.
#
# On Debian's kernel, because KASAN's quarantine keeps the buffers that the netdev needs
# back.

. tools/tests/stress/lib.sh

# lives_on_reserves [PARAMETER...]
lives_on_reserves() {
	modprobe starve disk="$DISK" "$@"
	rmmod starve
	assert_eq "$(dd if="$DISK" bs=4M count=1 iflag=direct status=none | tr -s s)" s 'the data'
	assert_undisturbed
}

finds_a_route() {
	local spare=1

	# Linux 7.3 may find no memory for the route of an incoming packet. 6.12 needs no help.
	[[ $(uname -r) != 6.12.* ]] || spare=0
	lives_on_reserves reroute=1 spare_route=$spare
	assert_eq "$(counter rdma0 drop_no_route)" 0 drop_no_route
}

modinfo e1000e &>/dev/null || skip_test 'this kernel has no e1000e'
! has_kasan || skip_test 'the netdev needs the buffers back that KASAN keeps in quarantine'
modprobe e1000e
open_control
on_peer modprobe e1000e
join_peer
on_peer load_target sisert
load_initiator siser
for type in "${TYPES[@]}"; do
	open_remote_disk "$type" 4
	test_case "$type" lives_on_reserves
	[[ $type != refnic_roce ]] || test_case "$type: a new route" finds_a_route
	close_remote_disk
done
on_peer teardown
