# SPDX-License-Identifier: GPL-2.0
# rig: peer=1 cpus=1 stock=1
#
# refnic_roce against a second guest that runs in-tree code alone:
#
#   sisert, siser                           ib_iser, ib_isert
#   refnic_roce on eth0  <== virtio-net ==>  rxe on eth0, tcpdump
#
# rxe checks our ICRC and headers. rxe_peer.host.sh gives the capture to tshark.
#
# On Debian's kernel, because it tests the bytes on the wire, and two guests under KASAN are
# too slow for "make test".

. tools/tests/roce/lib_unreliable.sh

PORT=18515
WORKLOAD=(--bsrange=512-128k --size=1m)
# Transfers of one packet, which the block layer cannot merge with a neighbour.
SMALL=(--bs=1k --size=2k --iodepth=1)

# rxe would hide a packet that it dropped or had to ask for again.
assert_clean_wire() {
	local counter

	for counter in out_of_seq_request rcvd_seq_err retry_exceeded_err; do
		assert_eq "$(on_peer cat "/sys/class/infiniband/rxe0/ports/1/hw_counters/$counter")" 0 \
			"rxe's $counter"
	done
}

we_initiate() {
	login portal="$1:3260"
	fio_verify "$(find_disk)" "${WORKLOAD[@]}"
	fio_verify "$(find_disk)" "${SMALL[@]}"
	# 8 KiB go as immediate data, so this is what makes a READ of one packet.
	fio_verify "$(find_disk)" --bs=9k --size=18k --iodepth=1
	logout_all
	assert_clean_wire
}

peer_initiates() {
	local disk

	on_peer login portal="$1:3260"
	disk=$(on_peer find_disk)
	on_peer fio_verify "$disk" "${WORKLOAD[@]}"
	on_peer fio_verify "$disk" "${SMALL[@]}"
	on_peer logout_all
	assert_clean_wire
}

# The kernel's rxe sends nothing ECN-capable unless it is told to, and knows no CNP.
bears_cnps() {
	local port=/sys/kernel/config/rdma_cm/rxe0/ports/1

	on_peer mkdir "${port%/ports/1}"
	on_peer put $port/default_roce_tos 2
	put /sys/kernel/debug/refnic/roce0/faults 'mark way=in one_in=10'
	peer_initiates "$OUR_IP"
	put /sys/kernel/debug/refnic/roce0/faults ''
	on_peer rmdir "${port%/ports/1}"
	assert not reads /sys/class/infiniband/roce0/ports/1/hw_counters/np_cnp_sent 0
}

# there COMMAND...: as on_peer, with the functions of lib_unreliable.sh.
there() {
	on_peer eval ". tools/tests/roce/lib_unreliable.sh; ${*@Q}"
}

# Each end sends and receives.
uc_pingpong() {
	local program=(ibv_uc_pingpong -p "$PORT" -e -c -n 4 -s 5000)

	there start_job server "${program[@]}" -d rxe0 -g "$(on_peer gid_index rxe0 "$PEER_IP")"
	wait_for on_peer listening "$PORT"
	start_job client "${program[@]}" -d roce0 -g "$(gid_index roce0 "$OUR_IP")" "$PEER_IP"
	job_succeeds client '4 iters in'
	there job_succeeds server '4 iters in'
	assert not grep 'invalid data' /tmp/client
	on_peer assert not grep 'invalid data' /tmp/server
}

# mckey waits for 3 s, so the directions share that time. Each has its own group. A sender
# ends without waiting for its datagrams to leave, and rxe may then lose them. So rxe's sender
# yields to rxe's worker, and may run again.
mckey_both_ways() {
	local to_peer=$GROUP to_us=239.255.0.2 round

	there start_mckey member eth0 "$PEER_IP" "$to_peer"
	start_mckey member eth0 "$OUR_IP" "$to_us"
	for ((round = 0; round < 4; round++)); do
		start_job sender mckey -m "$to_peer" -b "$OUR_IP" -S 1000 -s
		there start_job sender chrt --idle 0 mckey -m "$to_us" -b "$PEER_IP" -S 1000 -s
		job_succeeds sender 'data transfers complete'
		there job_succeeds sender 'data transfers complete'
		nap 1
		[[ ! -s /tmp/member.status ]] || ! on_peer test -s /tmp/member.status || break
	done
	job_succeeds member 'data transfers complete'
	there job_succeeds member 'data transfers complete'
}

# rxe joins no group in the IP stack, and rdma_cm joins none of IPv6. So ip does that for rxe.
ipv6_group_both_ways() {
	local ours theirs=/out/verbs_group

	ours=/lib/modules/$(uname -r)/programs/verbs_group
	cp "$ours" "$OUT/peer/"
	start_receiver member "$ours" roce0 "$GROUP6"
	on_peer "$theirs" send rxe0 "$GROUP6" "$(on_peer gid_index rxe0 ^2001:)"
	job_succeeds member received

	on_peer ip address add "$GROUP6/128" dev eth0 autojoin
	there start_receiver member "$theirs" rxe0 "$GROUP6"
	"$ours" send roce0 "$GROUP6" "$(gid_index roce0 ^2001:)"
	there job_succeeds member received
}

# "offer" binds windows of each kind. "use" writes, reads and adds in them, and ends them.
# Only rxe's plugin binds windows, so this needs the drop-in.
windows_both_ways() {
	local ours theirs=/out/verbs_memory

	ours=/lib/modules/$(uname -r)/programs/verbs_memory
	cp "$ours" "$OUT/peer/"
	clear_storage
	rdma link delete roce0
	use_drop_in
	add_link rxe0 rxe eth0
	assert is_drop_in rdma_rxe

	start_job offer env TARGET_IP="$OUR_IP" "$ours" offer
	wait_for listening "$PORT"
	on_peer timeout 60 env TARGET_IP="$OUR_IP" "$theirs" use
	job_succeeds offer '^$'

	there start_job offer env TARGET_IP="$PEER_IP" "$theirs" offer
	wait_for on_peer listening "$PORT"
	TARGET_IP=$PEER_IP timeout 60 "$ours" use
	there job_succeeds offer '^$'
}

join_peer
on_peer modprobe rdma_ucm
modprobe rdma_ucm
on_peer assert_fails modinfo refnic_roce
on_peer add_link rxe0 rxe eth0
on_peer load_target ib_isert
on_peer load_initiator ib_iser
on_peer make_backstore ram mib=4
on_peer make_target portal="$PEER_IP:3260" portal="[$PEER_IP6]:3260" ram
on_peer start_capture eth0

add_link roce0 refnic_roce eth0
load_target sisert
load_initiator siser pi_enable=0
make_backstore ram mib=4
make_target portal="$OUR_IP:3260" portal="[$OUR_IP6]:3260" ram
assert_target sisert

test_case 'siser to ib_isert on rxe, IPv4' we_initiate "$PEER_IP"
test_case 'siser to ib_isert on rxe, IPv6' we_initiate "[$PEER_IP6]"
test_case 'ib_iser on rxe to sisert, IPv4' peer_initiates "$OUR_IP"
test_case 'ib_iser on rxe to sisert, IPv6' peer_initiates "[$OUR_IP6]"
test_case 'ibv_uc_pingpong' uc_pingpong
test_case 'mckey in both directions' mckey_both_ways
test_case 'an IPv6 group in both directions' ipv6_group_both_ways
test_case 'rxe goes on after CNPs' bears_cnps

on_peer stop_capture /out/wire.pcap
test_case 'memory windows in both directions' windows_both_ways
