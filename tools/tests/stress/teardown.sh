# SPDX-License-Identifier: GPL-2.0
# rig: timeout=1800 soak=43200 long=1
#
# Each thing that a session rests on is taken away under I/O, at a seeded random
# moment, and then given back. The session must return by itself unless it was told
# to end, and the disk must have every write that it acknowledged.

. tools/tests/stress/lib.sh

LIMIT_SECONDS=10
TPG=$LIO/iscsi/$TARGET_IQN/tpgt_1
ADDRESSES=("$TARGET_IP" "$INITIATOR_IP")
# The SCSI layer's timeout then leads to an abort, and not to a ping.
SETTINGS=(node.session.iscsi.DefaultTime2Wait=0 'node.conn[0].timeo.noop_out_'{interval,timeout}'=0')

# promptly COMMAND...
promptly() {
	local start=${EPOCHREALTIME/./} ms

	"$@"
	ms=$(((${EPOCHREALTIME/./} - start) / 1000))
	SLOWEST=$((ms > SLOWEST ? ms : SLOWEST))
	((ms < LIMIT_SECONDS * 1000)) || fail "$ms ms for: $*"
}

log_in() {
	login "${SETTINGS[@]}" 2>/dev/null
	DISK=$(find_disk)
}

# The load has seen no error, and goes on.
carries_on() {
	await_writes 8
	stop_load
}

links_are_gone() {
	[[ ! -e /sys/class/infiniband/rdma0 && ! -e /sys/class/infiniband/rdma1 ]]
}

add_links() {
	add_link rdma0 "$TYPE" v0
	add_link rdma1 "$TYPE" v1
}

# Each of these is one round. $END is 0 for the target's end, and 1 for the other.

log_out() {
	promptly logout_all
	abandon_load
	log_in
}

delete_link() {
	promptly rdma link delete "rdma$END"
	add_link "rdma$END" "$TYPE" "v$END"
	carries_on
}

delete_netdev() {
	promptly ip link delete "v$END"
	promptly wait_for links_are_gone
	make_fabric "$TYPE"
	carries_on
}

flap_netdev() {
	promptly ip link set "v$END" down
	nap "0.$((RANDOM % 10))"
	ip link set "v$END" up
	address_pair
	carries_on
}

change_address() {
	promptly ip address delete "${ADDRESSES[END]}/24" dev "v$END"
	ip address add 203.0.113.1/24 dev "v$END"
	nap "0.$((RANDOM % 10))"
	promptly ip address delete 203.0.113.1/24 dev "v$END"
	address_pair
	carries_on
}

# Consumers work only in the first namespace, so this one has the switch between them.
delete_namespace() {
	ip link delete v0
	wait_for links_are_gone
	ip -batch - <<-EOT
		netns add switch
		link add v0 up type veth peer name port0 netns switch
		link add v1 up type veth peer name port1 netns switch
	EOT
	ip -n switch -batch - <<-EOT
		link add hub up type bridge
		link set port0 master hub up
		link set port1 master hub up
	EOT
	address_pair
	add_links
	await_writes 8

	promptly ip netns delete switch
	promptly wait_for links_are_gone
	make_fabric "$TYPE"
	carries_on
}

remove_portal() {
	promptly rmdir "$TPG/np/$PORTAL"
	add_portal "$TARGET_IQN" "$PORTAL"
	carries_on
}

remove_lun() {
	promptly remove_each "$TPG/lun/lun_0"
	abandon_load
	add_lun "$TARGET_IQN" 0 ram
	logout_all 2>/dev/null
	log_in
}

# Logging out must work although the target is gone.
remove_whole_target() {
	promptly remove_target
	promptly logout_all
	abandon_load
	make_target t10_pi=1 DefaultTime2Wait=0 ram
	log_in
}

kill_iscsid() {
	promptly stop_iscsid
	await_writes 8
	dmesg --clear
	start_iscsid
	wait_for logged 'connected through'
	carries_on
}

reset_lun() {
	promptly sg_reset --device --no-esc "$DISK"
	carries_on
}

# The target's completions are held back for longer than a command may take.
abort_tasks() {
	local timeout=/sys/block/${DISK#/dev/}/device/timeout before

	before=$(session_counter tmfcmd_pdus)
	put "$timeout" 1
	inject rdma0 'delay nth=1 ms=4000'
	promptly wait_for has_managed_tasks "$before"
	put "$timeout" 30
	inject rdma0
	promptly carries_on
}

has_managed_tasks() {
	(($(session_counter tmfcmd_pdus) > $1))
}

unload_provider() {
	promptly rmmod "$TYPE"
	add_links
	carries_on
}

# A case that failed may have left anything.
reset() {
	clear_storage
	clear_network
	start_iscsid
	rm -f /tmp/ledger
	make_fabric "$TYPE"
	make_backstore ram mib=2 pi_prot_type=1 pi_prot_verify=0
	make_target t10_pi=1 DefaultTime2Wait=0 ram
	log_in
	assert_protected "$DISK"
}

# survives ROUND SEED
survives() {
	local round count

	if [[ -e /tmp/sound ]]; then
		DISK=$(find_disk)
		rm /tmp/sound
	else
		reset
	fi
	count=$(rounds 1 100) SLOWEST=0 RANDOM=$2
	for ((round = 0; round < count; round++)); do
		END=$((($2 + round) % 2))
		start_load
		nap "0.$((RANDOM % 3))$((RANDOM % 10))"
		"$1"
		audit
	done
	echo "$TYPE, $1: $count rounds, the slowest step in $SLOWEST ms"
	: >/tmp/sound
}

load_target sisert
load_initiator siser
seed=0
for TYPE in "${TYPES[@]}"; do
	rm -f /tmp/sound
	for round in log_out delete_link delete_netdev flap_netdev change_address delete_namespace \
		remove_portal remove_lun remove_whole_target kill_iscsid reset_lun abort_tasks \
		unload_provider; do
		test_case "$TYPE: ${round//_/ }" survives $round $((++seed))
	done
done
