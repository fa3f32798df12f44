# SPDX-License-Identifier: GPL-2.0
#
# Wireshark's reading of what refnic_iwarp sent in siw_peer.sh. The CRC was on
# over IPv4, and off over IPv6.

declare -A OPCODES=(
	[0]=Write [1]='Read Request' [2]='Read Response' [3]=Send [4]='Send with Invalidate'
)

# packets FILTER TSHARK_OPTION...: by its port alone, Wireshark would take it for iSCSI,
# and some iSER headers look like RPC to it.
packets() {
	tshark -n -Q -P -r "$OUT/peer/wire.pcap" -o tcp.try_heuristic_first:TRUE \
		--disable-protocol rpcordma -Y "$1" "${@:2}"
}

# is_iwarp FILTER CRC_FLAG
is_iwarp() {
	local ours=$1 odd seen opcode

	odd=$(packets "$ours && tcp && (_ws.malformed || _ws.expert.severity == error)")
	[[ -z $odd ]] || fail "$(wc -l <<<"$odd") malformed packets, the first: ${odd%%$'\n'*}"

	seen=$(packets "$ours && (iwarp_mpa.req || iwarp_mpa.rep)" -T fields -e iwarp_mpa.crc_flag)
	assert_eq "$(sort -u <<<"$seen")" "$2" 'the CRC flag of our frames'

	seen=$(packets "$ours && iwarp_ddp" -T fields -E aggregator=' ' -e iwarp_rdma.opcode)
	for opcode in "${!OPCODES[@]}"; do
		grep -qwE "(0x0)?$opcode" <<<"$seen" || fail "no ${OPCODES[$opcode]} in the capture"
	done
}

crcs_are_good() {
	local ours="ip.src == $OUR_IP && iwarp_mpa.fpdu" fpdus good

	fpdus=$(packets "$ours" -T fields -E aggregator=' ' -e iwarp_mpa.ulpdulength | wc -w)
	good=$(packets "$ours" -O iwarp_mpa | grep -c 'Good CRC32')
	assert test "$fpdus" -gt 50
	assert_eq "$good" "$fpdus" 'the number of FPDUs with a good CRC'
}

test_case 'tshark reads MPA, DDP and RDMAP over IPv4' is_iwarp "ip.src == $OUR_IP" 1
test_case 'tshark reads MPA, DDP and RDMAP over IPv6' is_iwarp "ipv6.src == $OUR_IP6" 0
test_case 'tshark finds every CRC good' crcs_are_good
