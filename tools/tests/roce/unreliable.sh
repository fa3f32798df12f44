# SPDX-License-Identifier: GPL-2.0
#
# UC and multicast between processes: on a veth pair, its VLANs, a tun and lo.

. tools/tests/drop_in/lib_netdevs.sh
. tools/tests/roce/lib_unreliable.sh

GROUP_PROGRAM=$PROGRAMS/verbs_group
# How sysfs shows the GID of $INITIATOR_IP6.
INITIATOR_GID6='^2001:0db8:.*:0002$'

# [SERVER=link] uc_pingpongs SERVER_ADDRESS CLIENT_LINK CLIENT_ADDRESS BYTES [CLIENT_PREFIX...]
uc_pingpongs() {
	local program=(ibv_uc_pingpong -p "$PORT" -e -c -n 2 -s "$4") server=${SERVER:-rdma0}

	both "${program[@]}" -d "$server" -g "$(gid_index "$server" "$1")" -- \
		"${@:5}" "${program[@]}" -d "$2" -g "$(gid_index "$2" "$3")" "$1"
	assert_said client '2 iters in'
	assert not grep 'invalid data' /tmp/server /tmp/client
}

# netem counts skbs, and each of these carries one packet. A message has more than it takes.
slow_link_loses_nothing() {
	ethtool -K v1 gso off tx-udp-segmentation off >/dev/null
	# Any CPU that sends also empties the qdisc, and a veth keeps order only within one CPU.
	put /sys/class/net/v0/queues/rx-0/rps_cpus 1
	tc qdisc add dev v1 root netem delay 400ms limit 270
	uc_pingpongs "$TARGET_IP" rdma1 "$INITIATOR_IP" 330000
	assert_match "$(tc -s qdisc show dev v1)" 'dropped 0,' 'the qdisc'
	tc qdisc delete dev v1 root
	put /sys/class/net/v0/queues/rx-0/rps_cpus 0
}

port_counters_follow() {
	local port=/sys/class/infiniband/rdma1/ports/1

	assert test "$(<$port/counters/port_xmit_data)" -gt 10000
	assert_eq "$(<$port/counters/port_xmit_data)" $(($(<$port/hw_counters/tx_bytes) / 4))
	assert_eq "$(<$port/counters/port_rcv_packets)" "$(<$port/hw_counters/rx_packets)"
	assert_eq "$(<$port/counters/port_rcv_errors)" 0
}

# group_crosses GROUP SENDER'S_LINK SENDER'S_ADDRESS [SENDER'S_PREFIX...]: rdma0 receives.
group_crosses() {
	start_receiver member "$GROUP_PROGRAM" rdma0 "$1"
	"${@:4}" "$GROUP_PROGRAM" send "$2" "$1" "$(gid_index "$2" "$3")"
	job_succeeds member received
}

# The receivers exit while they are attached.
both_links_receive() {
	start_receiver local "$GROUP_PROGRAM" rdma1 "$GROUP6"
	assert is_member v1 "$GROUP6"
	group_crosses "$GROUP6" rdma1 "$INITIATOR_GID6"
	job_succeeds local received
	assert not is_member v0 "$GROUP6"
	assert not is_member v1 "$GROUP6"
}

# The qdisc takes one datagram. The stack makes the local copies before it asks the qdisc.
full_qdisc_repeats_nothing() {
	tc qdisc replace dev v1 root netem delay 10s limit 1
	start_receiver local "$GROUP_PROGRAM" rdma1 "$GROUP"
	"$GROUP_PROGRAM" send rdma1 "$GROUP" "$(gid_index rdma1 "$INITIATOR_IP")"
	tc qdisc delete dev v1 root
	job_succeeds local received
	assert not reads /sys/class/infiniband/rdma1/ports/1/hw_counters/drop_congestion 0
}

# The sender joins as one that only sends.
mckey_on_a_vlan() {
	make_vlans 203.0.113.1 203.0.113.2
	start_mckey member v0.5 203.0.113.1 "$GROUP"
	"${BOUNDED[@]}" mckey -m "$GROUP" -b 203.0.113.2 -S 1000 -s -o
	job_succeeds member 'data transfers complete'
	assert test "$(net_counter v0.5 rx_bytes)" -gt 10000
	assert not is_member v0 "$GROUP"
	assert not is_member v0.5 "$GROUP"
}

# removed_under_a_member LINK NETDEV COMMAND...
removed_under_a_member() {
	local pid

	"${BOUNDED[@]}" "$GROUP_PROGRAM" receive "$1" "$GROUP" >/dev/null 2>&1 &
	pid=$!
	wait_for is_member "$2" "$GROUP"
	"${@:3}"
	wait_for not has_link "$1"
	[[ ! -e /sys/class/net/$2 ]] || assert not is_member "$2" "$GROUP"
	# It may have ended with its device.
	kill $pid 2>/dev/null || true
	wait $pid || true
}

# ib_core ignores the addresses that lo gets and loses.
later_addresses() {
	local gid=':0009:0000:.*:0009$' index

	ip address add 198.51.100.9/32 dev lo
	wait_for gid_index rdma0 198.51.100.9
	ip address add 2001:db8:9::9/128 dev lo
	wait_for gid_index rdma0 "$gid"
	index=$(gid_index rdma0 "$gid")

	ip route add local ff15::/16 dev lo
	group_crosses "$GROUP6" rdma0 "$gid"
	ip address delete 2001:db8:9::9/128 dev lo
	"$GROUP_PROGRAM" send rdma0 "$GROUP6" "$index"
	assert reads /sys/class/infiniband/rdma0/ports/1/hw_counters/drop_no_route 8
}

# The older link, on lo, still has the GID.
address_moves_away() {
	make_veth
	add_link rdma1 refnic_roce v1
	ip address delete 198.51.100.9/32 dev lo
	ip address add 198.51.100.9/32 dev v1
	wait_for gid_index rdma1 198.51.100.9
	SERVER=rdma1 uc_pingpongs 198.51.100.9 rdma1 198.51.100.9 1000
}

use_fabric refnic_roce refnic_roce
test_case 'ibv_uc_pingpong does not overrun a slow link' slow_link_loses_nothing
test_case "the port's counters are the link's" port_counters_follow
test_case 'an IPv6 group reaches the wire and this host' both_links_receive
test_case 'a full qdisc makes no member receive twice' full_qdisc_repeats_nothing
test_case 'mckey on a VLAN' mckey_on_a_vlan
test_case 'a link goes under a member' removed_under_a_member rdma1 v1 rdma link delete rdma1
test_case 'a netdev goes under a member' removed_under_a_member rdma0 v0 ip link delete v0

use_tunnel tun
link_tunnel refnic_roce
test_case 'tun: ibv_uc_pingpong' uc_pingpongs "$TARGET_IP" rdma1 "$INITIATOR_IP" 65536 "${FAR[@]}"
test_case 'tun: multicast' group_crosses "$GROUP" rdma1 "$INITIATOR_IP" "${FAR[@]}"

clear_network
add_link rdma0 refnic_roce lo
test_case 'lo: ibv_uc_pingpong' uc_pingpongs 127.0.0.1 rdma0 127.0.0.1 300000
test_case 'lo: multicast' group_crosses "$GROUP" rdma0 127.0.0.1
test_case 'lo: GIDs follow new addresses, and an old one sends nothing' later_addresses
test_case 'lo: an old GID takes no packets from another link' address_moves_away
