# SPDX-License-Identifier: GPL-2.0
#
# Wireshark's reading of the packets that refnic_roce sent in rxe_peer.sh.

declare -A OPCODES=(
	[4]='SEND only' [6]='WRITE first' [7]='WRITE middle' [8]='WRITE last' [10]='WRITE only'
	[12]='READ request' [13]='READ response first' [14]='READ response middle'
	[15]='READ response last' [16]='READ response only' [17]='acknowledge'
	[23]='SEND only with invalidate' [100]='UD SEND only'
)

# packets FILTER TSHARK_OPTION...: RoCEv2 may leave the UDP checksum zero, over IPv6 too.
packets() {
	tshark -n -Q -P -r "$OUT/peer/wire.pcap" -o udp.ignore_ipv6_zero_checksum:TRUE \
		-Y "udp.dstport == 4791 && $1" "${@:2}"
}

is_roce() {
	local ours=$1 odd seen opcode

	odd=$(packets "$ours && (!infiniband.bth || _ws.malformed || _ws.expert.severity == error)")
	[[ -z $odd ]] || fail "$(wc -l <<<"$odd") malformed packets, the first: ${odd%%$'\n'*}"

	seen=$(packets "$ours" -T fields -e infiniband.bth.opcode)
	for opcode in "${!OPCODES[@]}"; do
		grep -qx "$opcode" <<<"$seen" || fail "no ${OPCODES[$opcode]} in the capture"
	done
}

reads_unreliable() {
	local seen

	seen=$(packets "ip.src == $OUR_IP" -T fields -e ip.dst -e infiniband.bth.opcode \
		-e infiniband.bth.destqp)
	assert_match "$seen" "$PEER_IP	32	.*$PEER_IP	33	.*$PEER_IP	34	" 'the opcodes of a UC SEND'
	assert_match "$seen" '239.255.0.1	101	0xffffff' "mckey's SEND with immediate data"
}

reads_cnps() {
	local seen

	seen=$(packets "ip.src == $OUR_IP && infiniband.bth.opcode == 0x81" -T fields -e udp.length \
		-e infiniband.bth.p_key -e infiniband.bth.psn -e _ws.malformed | sort -u)
	assert_eq "$seen" $'40\t65535\t0\t' "the CNPs' length, P_Key and PSN"
}

test_case 'tshark reads CNPs' reads_cnps
test_case 'tshark reads UC and multicast' reads_unreliable
test_case 'tshark reads RoCEv2 over IPv4' is_roce "ip.src == $OUR_IP"
test_case 'tshark reads RoCEv2 over IPv6' is_roce "ipv6.src == $OUR_IP6"
