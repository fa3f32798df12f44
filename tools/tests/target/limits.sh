# SPDX-License-Identifier: GPL-2.0
# rig: cpus=1 stock=1
#
# What a crowd of peers can make sisert hold, and what a device's alarm does to a session.

. tools/tests/stress/lib.sh
. tools/tests/target/lib.sh
. tools/tests/target/lib_mock.sh

BACKLOG=128

# holds_connections COUNT
holds_connections() {
	(($(rdma resource show pd | grep -c sisert) == $1))
}

silent_crowd() {
	local i first

	connect
	first=$CONNECTION
	for ((i = 1; i < BACKLOG + 2; i++)); do
		connect
	done
	session
	expect_alive
	# Those that made way, one of them for the session, and no others.
	assert_eq "$(dmesg | grep -c 'not logging in, and the portal needs room')" 3 'the number closed'
	wait_for holds_connections $BACKLOG
	CONNECTION=$first
	expect_closed 'closing the connection: it is not logging in'
}

noisy_peer() {
	local i start=$SECONDS lines

	session
	for ((i = 0; i < 300; i++)); do
		pdu 01 81 word5=00000000 cmdsn=1000
	done
	expect_alive
	lines=$(dmesg | grep -c 'ignoring CmdSN')
	assert test "$lines" -le $((50 * ((SECONDS - start) / 5 + 2)))
	assert test "$lines" -lt 300
}

# hears_alarm LINK REPORT
hears_alarm() {
	login node.session.iscsi.DefaultTime2Wait=0
	DISK=$(find_disk)
	start_load
	inject "$1" 'raise event=qp-fatal nth=1'
	wait_for logged "$2: QP fatal error"
	await_writes 8
	stop_load
	audit
	logout_all
}

load_target sisert
load_initiator siser
modprobe mock_iser target="$TARGET_IP"
for type in "${TYPES[@]}"; do
	clear_storage
	clear_network
	rm -f /tmp/ledger
	make_fabric "$type"
	make_backstore ram mib=2 pi_prot_type=1 pi_prot_verify=0
	make_target t10_pi=1 DefaultTime2Wait=0 ram
	test_case "$type: more silent peers than a portal holds" silent_crowd
	test_case "$type: the target's QP fails" hears_alarm rdma0 'closing the connection'
	test_case "$type: the initiator's QP fails" hears_alarm rdma1 'connection failed'
done
test_case 'a peer cannot flood the log' noisy_peer
