# SPDX-License-Identifier: GPL-2.0
# rig: stock=1 long=1
#
# librdmacm's sockets: streams, direct placement, a file, and the library that stands in for TCP.
# On iWARP they send a message where RoCE has immediate data. "rstream -T async" is left out,
# because it fails whenever it sees the server's hang-up together with the last message.

. tools/tests/programs/lib.sh
. tools/tests/programs/lib_rsockets.sh

copy_file() {
	serve "${POLLING[@]}" rcopy -p "$PORT"
	wait_for listening "$PORT"
	alone "${POLLING[@]}" rcopy /tmp/sent "$TARGET_IP:/tmp/received" -p "$PORT"
}

copies() {
	head -c $((4 * MIB + 1)) /dev/urandom >/tmp/sent
	rm -f /tmp/received
	crosses $((4 * MIB)) 0 copy_file
	assert cmp /tmp/sent /tmp/received
}

send_datagrams() {
	alone udpong -s "$TARGET_IP" -p "$PORT" -C 1 -S 900
}

# With "-T socket" rstream calls the C library's sockets, which the preloaded library replaces.
preloaded() {
	local library=/usr/lib/x86_64-linux-gnu/rsocket/librspreload.so
	local POLLING=("${POLLING[@]}" env LD_PRELOAD="$library")

	streams rstream "$TARGET_IP" 70001 -T socket
}

notices_tcp() {
	assert_fails streams rstream "$TARGET_IP" 70001 -T socket
	assert_match "$(<"$REASON_FILE")" 'tx_bytes grew by 0,' 'the failure'
}

for type in refnic_roce refnic_iwarp rxe; do
	on_links "$type"
	link_case 'rstream, inline' streams rstream "$TARGET_IP" 61
	link_case 'rstream, blocking' streams rstream "$TARGET_IP" $((MIB + 1)) -T blocking
	link_case 'rstream over IPv6' streams rstream "$TARGET_IP6" 70001 -f ipv6
	link_case 'riostream' streams riostream "$TARGET_IP" 70001
	link_case 'rcopy' copies
	link_case 'librspreload' preloaded
	[[ $LINK == refnic_iwarp ]] || link_case udpong known_bug \
		'datagram rsockets make an address handle without a GRH, which RoCE needs' \
		'rconnect: ' send_datagrams
done
test_case 'the counters tell when a program uses TCP' notices_tcp
