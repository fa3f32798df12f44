# SPDX-License-Identifier: GPL-2.0
# rig: cpus=1
#
# sisert against a peer that is wrong, slow or gone at a bad moment, or that uses a part of the
# RFCs that Linux does not. The target's link has real DMA, so all of it bounces through swiotlb.
#
# LUN 0 is plain, LUN 1 has type 1 tuples and LUN 2 takes 3 s for each command.
# The mock's memory starts as zeros, which make a sound tuple for LBA 0 only.

. tools/tests/target/lib.sh
. tools/tests/target/lib_mock.sh
. tools/tests/target/lib_rfc.sh

PROTECTED=iqn.2026-12.org.example:protected
DEAF=iqn.2026-12.org.example:deaf
SLOW=iqn.2026-12.org.example:slow
SPARE=iqn.2026-12.org.example:spare
FABRIC=iqn.2026-12.org.example:fabric
DEEP=iqn.2026-12.org.example:deep
READ=c1 WRITE=a1 WRITE_MORE=21 NO_DATA=81
READ_1=28000000000000000100 WRITE_1=2a000000000000000100 WRITE_8=2a000000000000000800

# closes REASON COMMAND...: in a session, that must end the connection.
closes() {
	session
	"${@:2}"
	expect_closed "closing the connection: $1"
}

# rejected REASON_CODE COMMAND...
rejected() {
	"${@:2}"
	expect_reject "$1"
	CMDSN=1
}

rejects() {
	session
	rejected 05 pdu 1c 80
	rejected 04 pdu 10 80
	rejected 04 pdu 43 87
	rejected 09 pdu 46 87
	rejected 09 pdu 44 80 word5=00000001
	rejected 04 pdu 44 80 data=4e6f
	rejected 04 pdu 40 80 word5=00000001
	rejected 09 scsi $NO_DATA 0 7f00000000000018
	rejected 09 scsi $NO_DATA 0 00 ahs=00ff0100
	rejected 04 scsi $READ 512 $READ_1 data=00000000
	rejected 09 scsi e1 512 $READ_1
	rejected 0a pdu 42 ff
	scsi $NO_DATA 0 00
	expect_good
}

discovery_is_only_that() {
	discovery_session
	rejected 04 scsi $NO_DATA 0 00
}

ignored() {
	session
	pdu 01 $NO_DATA word5=00000000 cmdsn=1000
	pdu 01 $NO_DATA word5=00000000 cmdsn=0
	data_out 80 0 0 512
	expect_alive
	assert_logged 'ignoring CmdSN 1000.*ignoring CmdSN 0.*ignoring Data-Out'
}

bad_data_out() {
	scsi $WRITE_MORE 4096 $WRITE_8
	data_out 80 "$@"
}

unsolicited_against_initial_r2t() {
	session InitialR2T=Yes
	scsi $WRITE_MORE 4096 $WRITE_8
	expect_closed 'closing the connection: a write announces unsolicited data'
}

refusal_waits_for_data() {
	session
	scsi $WRITE_MORE 4096 $WRITE_8 lun=9
	expect_alive
	ITT=1
	data_out 80 0 0 2048
	expect_sense 5/25/00
}

wrong_key() {
	KEY=deadbe00${KEY:8}
	scsi $READ 512 $READ_1
}

# With the mock's real key, a target that took this would write over the guest's memory.
too_large() {
	session
	KEY=$NO_KEY
	scsi $READ $((0x8001 * 512)) 28000000000000800100
	expect_sense 5/24/00
	assert_logged 'refusing a command of 16777728 bytes'
}

# The session has 40 tags, and the mock takes 16 answers before it reads one.
out_of_tags() {
	local i

	session
	for ((i = 1; i <= 70; i++)); do
		pdu 40 80
	done
	for ((i = 1; i <= 70; i++)); do
		expect 20
		assert_eq $((0x${BHS:32:8})) "$i" 'the task tag'
	done
}

# Each command may bring two PDUs. 4 MiB of swiotlb hold 451 buffers, of which 32 are spare.
window_shrinks() {
	session TargetName=$DEEP
	expect_alive
	expect_window 209
	assert_logged 'the command window is 209, not 512, to fit 451 receive buffers'
}

# Sets TAG to the transfer tag of a Text Response that is to be continued.
start_long_text() {
	local text

	login_text text SendTargets=All
	pdu 44 80 data="$text"
	expect 24
	assert_eq "${BHS:2:2}" 40 'the flags of the first part'
	TAG=${BHS:40:8}
}

# The peer reads one list of targets to its end, and leaves in the middle of the next.
text_in_parts() {
	discovery_session MaxRecvDataSegmentLength=512
	start_long_text
	pdu 44 80 itt=00000001 word5="$TAG"
	expect 24
	assert_eq "${BHS:2:2}/${BHS:40:8}" 80/$NO_TAG 'the flags and tag of the last part'
	start_long_text
	disconnect
}

# abort LUN: the task before, without waiting.
abort() {
	local task reference

	printf -v task %08x "$ITT"
	printf -v reference %08x $((CMDSN - 1))
	pdu 42 81 lun="$1" word5="$task" tail="$reference"
}

# An aborted task has no response, yet its place in the window must come back.
expect_aborted() {
	expect 22
	assert_eq "${BHS:4:2}" 00 'the response to ABORT TASK'
	expect_window 8
	assert_logged 'ABORT_TASK: Sending TMR_FUNCTION_COMPLETE'
	expect_alive
}

abort_in_backstore() {
	session
	scsi $READ 512 $READ_1 lun=2
	abort 2
	expect_aborted
}

abort_before_data() {
	session
	scsi $WRITE_MORE 4096 $WRITE_8
	abort 0
	wait_for logged 'ABORT_TASK: Found referenced'
	ITT=1
	data_out 80 0 0 2048
	ITT=2
	expect_aborted
}

# The answer to the abort reaches LIO's queue after its transmit thread has gone.
vanishes_with_tasks() {
	session
	scsi $WRITE_MORE 4096 $WRITE_8
	scsi $READ 512 $READ_1 lun=2
	scsi $READ 512 $READ_1 lun=2
	abort 2
	wait_for logged 'ABORT_TASK: Found referenced'
	disconnect
	WAIT=60 wait_for no_session "$TARGET_IQN"
}

logout_waits() {
	session
	scsi $READ 512 $READ_1 lun=2
	pdu 46 80 word5=00000000
	expect_good
	expect 26
}

connection_logout() {
	session DefaultTime2Retain=20
	pdu 46 81 word5=00000000
	expect 26
	WAIT=15 wait_for no_session "$TARGET_IQN"
}

# LIO by itself would start a timer for the old session, whose expiry can deadlock.
replaces_session() {
	local tracing=/sys/kernel/tracing old

	[[ -d $tracing/events/timer ]] || skip 'this kernel has no tracing'
	session
	old=$CONNECTION
	put $tracing/events/timer/timer_start/enable 1
	session
	put $tracing/events/timer/timer_start/enable 0
	expect_alive
	CONNECTION=$old
	receive
	assert_eq "$MESSAGE" closed 'the next event'
	assert grep -q timer_start $tracing/trace
	assert not grep time2retain $tracing/trace
}

# LIO by itself never drops its reference to a task management request with a CmdSN.
numbered_task_management() {
	session
	pdu 02 85 lun=9
	expect 22
	CMDSN=2
	pdu 06 80 word5=00000000
	expect 26
	assert_eq "${BHS:4:2}" 00 'the response to the logout'
	receive
	assert_eq "$MESSAGE" closed 'the next event'
	WAIT=60 wait_for no_session "$TARGET_IQN"
}

# Without memory LIO queues no response, and reports nothing. A Text Response bypasses the queue.
forgotten_answers() {
	local failslab=/sys/kernel/debug/failslab cache=/sys/kernel/slab/lio_qr_cache text

	[[ -d $failslab ]] || skip 'this kernel has no CONFIG_FAILSLAB'
	session
	put $cache/failslab 1
	put $failslab/cache-filter Y
	put $failslab/ignore-gfp-wait N
	put $failslab/verbose 0
	put $failslab/times 3
	put $failslab/probability 100
	login_text text SendTargets=All
	pdu 44 80 data="$text"
	expect 24
	pdu 1c 80
	pdu 42 85 lun=0
	scsi e1 512 $READ_1
	wait_for logged '(Unable to allocate memory for struct iscsi_queue_req.*){3}'
	disconnect
	WAIT=30 wait_for no_session "$TARGET_IQN"
}

# LIO cannot copy the header of an unknown function, which it wants to reject.
forgotten_reject() {
	local failslab=/sys/kernel/debug/failslab start

	[[ -d $failslab ]] || skip 'this kernel has no CONFIG_FAILSLAB'
	start=0x$(awk '$3 == "kmemdup_noprof" { print $1; exit }' /proc/kallsyms)
	session
	put $failslab/cache-filter N
	put $failslab/ignore-gfp-wait N
	put $failslab/require-start "$start"
	put $failslab/require-end "$(printf %#x $((start + 64)))"
	put $failslab/times 1
	put $failslab/probability 100
	pdu 42 ff lun=0
	expect_closed 'closing the connection: no memory for a Reject'
	put $failslab/require-end 0xffffffffffffffff
	put $failslab/require-start 0
	WAIT=30 wait_for no_session "$TARGET_IQN"
}

# Turning the timeout on under a session starts LIO's own timer as well.
dead_when_idle() {
	local attrib=$LIO/iscsi/$TARGET_IQN/tpgt_1/acls/$INITIATOR_IQN/attrib

	session
	put "$attrib/nopin_response_timeout" 3
	put "$attrib/nopin_timeout" 3
	receive
	put "$attrib/nopin_timeout" 0
	assert_eq "${BHS:0:2}" 20 'the opcode of the ping'
	assert_eq "${BHS:32:8}" $NO_TAG 'the task tag of the ping'
	expect_closed 'closing the connection: no answer to a NOP-In in 3 s'
}

bad_login() {
	connect
	pdu 43 87 word5=00000000 declared=4000
	expect_closed 'closing the connection: a PDU of 76 bytes is shorter than its data segment'
}

command_before_login() {
	connect
	scsi $NO_DATA 0 00
	expect_closed 'closing the connection: its first PDU is no Login Request'
}

second_connection() {
	local first tsih

	session
	first=$CONNECTION tsih=${BHS:28:4}
	connect
	TSIH=$tsih request_login
	expect_login 00 0206
	expect_closed 'login refused: a session has only one connection'
	connect
	TSIH=ffff request_login
	expect_login 00 020a
	expect_closed 'login refused: this portal has no session with TSIH 65535'
	CONNECTION=$first
	expect_alive
}

# Left out at first, the key comes back as LIO's proposal, with any answer taken.
false_answer() {
	local text

	connect
	request_login ErrorRecoveryLevel= DefaultTime2Retain=20
	expect_login 04 0000
	login_text text ErrorRecoveryLevel=2
	pdu 43 87 itt=00000000 bytes8=00023d0000ff0000 word5=00000000 data="$text"
	expect_login 00 0200
	expect_closed 'login refused: ErrorRecoveryLevel must be 0'
	# Sooner than the 20 s for which LIO keeps a session that could recover.
	WAIT=15 wait_for no_session "$TARGET_IQN"
}

# LIO's login work item refuses this request, where the portal's login thread refuses a first one.
command_during_login() {
	connect
	FLAGS=04 request_login
	expect_login 04 0000
	scsi $NO_DATA 0 00
	expect_login 00 020b
	receive
	assert_eq "$MESSAGE" closed 'the next event'
}

# An abandoned login would lock the portal group until it timed out.
vanishes_in_login() {
	connect
	FLAGS=04 request_login
	expect_login 04 0000
	disconnect
	WAIT=12 wait_for logged 'iSCSI Login negotiation failed'
	assert not logged 'the login was not finished'
	session
}

stalls_in_login() {
	connect
	FLAGS=04 request_login
	expect_login 04 0000
	expect_closed 'closing the connection: the login was not finished in 7 s'
}

# holds_up COMMAND...: which has to wait for a write whose data never comes.
holds_up() {
	session TargetName=$SPARE
	scsi $NO_DATA 0 00
	receive
	scsi $WRITE_MORE 4096 $WRITE_8
	expect_alive
	"$@"
	expect_closed 'closing the connection: a write that holds up an abort or a removal got no data in 5 s'
}

# A second peer must get in without waiting for the silent peer's timeout.
silent_peer() {
	connect
	session
	expect_alive
	assert not logged 'no Login Request'
}

# ever_logged REGEX: waits for it. This reader also gets what earlier cases cleared.
ever_logged() {
	timeout 120 grep -qE "$1" /dev/kmsg || fail "the kernel never logged '$1'"
}

# timed_out CONNECTION REASON: its timeout has been running during the other cases.
timed_out() {
	local CONNECTION=$1

	ever_logged "sisert: [^ ]+: closing the connection: $2"
	receive
	while [[ $MESSAGE == 10* ]]; do
		receive
	done
	assert_eq "$MESSAGE" closed 'the last event'
}

deaf_peer() {
	timed_out "$DEAF_CONNECTION" 'the peer acknowledged nothing in 60 s'
	wait_for no_session $DEAF
}

# The mock takes only 16 messages unread.
stop_listening() {
	local i

	session TargetName=$DEAF
	for ((i = 0; i < 17; i++)); do
		pdu 40 80
	done
}

# tuple BLOCK: that of a block which the target has written to the mock's memory.
tuple() {
	memory $(($1 * 520 + 512)) 8
}

bad_write() {
	session TargetName=$PROTECTED
	scsi $WRITE 1040 2a200000000000000200
	expect_sense b/10/03
	assert_eq "${DATA:10:8}" 00000001 'the LBA in the sense data'
	assert_eq "${BHS:2:2}/${BHS:88:8}" 82/00000400 'the flags and the residual'
	assert_logged 'protection error on write: reference tag, LUN 0, LBA 1,'
	# A ramdisk starts with all ones in its tuples.
	scsi $READ 520 28200000000000000100
	expect_good
	assert_eq "$(tuple 0)" ffffffffffffffff 'the tuple of the sound block before it'
}

# WRPROTECT 3 stores the zeros unchecked.
bad_read() {
	session TargetName=$PROTECTED
	scsi $WRITE 520 2a600000000900000100
	expect_good
	scsi $READ 1040 28200000000800000200
	expect_sense b/10/03
	assert_eq "${DATA:10:8}/${BHS:88:8}" 00000009/00000400 'the LBA and the residual'
	assert_logged 'protection error on read: reference tag, LUN 0, LBA 9,'
	scsi $READ 512 080000090100
	expect_sense b/10/03
}

short_write_makes_tuples() {
	session TargetName=$PROTECTED
	scsi $WRITE 512 0a0000210100
	expect_good
	scsi $READ 520 28200000002100000100
	expect_good
	assert_eq "$(tuple 0)" 0000000000000021 'the stored tuple'
}

# refused SENSE REASON SCSI_ARGUMENT...
refused() {
	scsi "${@:3}"
	expect_sense "$1"
	assert_logged "refusing SCSI opcode [^ ]+ on LUN [0-9]: $2"
}

unprotectable() {
	session TargetName=$PROTECTED
	refused 5/0e/03 'the transfer length' $WRITE 512 2a200000000000000100
	refused 5/0e/03 'the transfer length' $READ 520 28200000000000000200
	refused 5/0e/03 'the CDB and the PDU disagree' $WRITE 520 28200000000000000100
	refused 5/0e/03 'a part of a block' $READ 100 $READ_1
	refused 5/24/00 'no backstore protects WRITE SAME' $WRITE 512 41000000000000000800 lun=1
	refused 5/24/00 'LIO cannot protect it' $WRITE 1024 8920000000000000000000000001
}

protection_without_t10_pi() {
	session
	refused 5/24/00 'it asks for protection' $WRITE 520 2a200000000000000100 lun=1
}

fabric_protection() {
	session TargetName=$FABRIC
	scsi $WRITE 512 $WRITE_1
	expect_good
	scsi $READ 1040 28200000000700000200
	expect_good
	assert_eq "$(tuple 0) $(tuple 1)" '0000000000000007 0000000000000008' 'the tuples'
	scsi $WRITE 520 2a200000000700000100
	expect_good
	scsi $WRITE 520 2a200000000600000100
	expect_sense b/10/03
}

# in_software COMMAND...
in_software() {
	trap 'put /sys/module/sisert/parameters/pi_offload Y' EXIT
	put /sys/module/sisert/parameters/pi_offload N
	"$@"
	assert_logged 'protection in software'
}

data_bounces() {
	session
	echoes_long_pings
	moves_blocks 3
}

# The RDMA READ fills the rest of a page whose start the CPU has copied from two PDUs.
page_in_three_parts() {
	local unsolicited itt

	session
	moves_blocks 7
	pattern unsolicited 2048 8
	scsi $WRITE_MORE 4096 $WRITE_8 data="${unsolicited:0:1024}"
	printf -v itt %08x "$ITT"
	pdu 05 80 itt="$itt" tail=000000000000000000000200 data="${unsolicited:1024}" cmdsn=0
	expect_good
	scsi $READ 4096 28000000000000000800
	expect_good
	[[ $(memory 0 2050) == "${unsolicited}0700" ]] || fail 'the page differs'
}

# Commands first wait for a second. Pings need no mapping.
swiotlb_is_full() {
	local start

	session
	wait_for is_ready 0
	trap '! loaded hog_dma || rmmod hog_dma' EXIT
	modprobe hog_dma netdev=v0
	echoes_long_pings
	start=${EPOCHREALTIME/./}
	scsi $READ 512 $READ_1
	scsi $WRITE 512 $WRITE_1
	expect 21
	assert_eq "${BHS:6:2}" 08 'the status of the first command'
	assert test $((${EPOCHREALTIME/./} - start)) -gt 900000
	expect 21
	assert_eq "${BHS:6:2}" 08 'the status of the second command'
	assert_logged 'gets BUSY: DMA mappings have been short for 1 s'
	start=${EPOCHREALTIME/./}
	scsi $READ 18 0300000012
	expect_sense b/44/00
	assert test $((${EPOCHREALTIME/./} - start)) -gt 900000
	rmmod hog_dma
	moves_blocks 4
}

advertises_limit() {
	session
	scsi $READ 16 1201b00010
	expect_good
	assert_eq "$(memory 8 8)" 0000800000000000 'the maximum and optimal transfer lengths'
}

# reports OPCODE REGEX: for its SUPPORT field, and the bits that byte 1 of its CDB may have.
reports() {
	scsi $READ 32 "a30c01${1}000000000020" lun=1
	expect 21
	assert_match "$(memory 1 1)/$(memory 5 1)" "$2" "the report on opcode $1"
}

# LUN 1 is fileio, which has WRITE SAME. COMPARE AND WRITE is refused only with WRPROTECT.
hides_what_it_refuses() {
	session TargetName=$PROTECTED
	wait_for is_ready 1
	reports 93 '^01/'
	reports 89 '^03/[01]'
}

# Mapping a LUN leaves a unit attention on each one before it.
clear_attentions() {
	local lun

	session
	for lun; do
		scsi $NO_DATA 0 00 lun="$lun"
		expect_sense 6/3f/0e
	done
	disconnect
}

make_slow_backstore() {
	local dir=$LIO/core/iblock_0/slow

	modprobe null_blk gb=1 irqmode=2 completion_nsec=3000000000
	mkdir -p "$dir"
	put "$dir/control" udev_path=/dev/nullb0
	put "$dir/enable" 1
}

use_real_dma
make_fabric refnic_roce rxe
load_target sisert
modprobe mock_iser target="$TARGET_IP"
make_backstore plain mib=32
make_backstore tuples mib=1 pi_prot_type=1 pi_prot_verify=0
make_backstore file type=fileio mib=1 pi_prot_type=1
make_backstore spare mib=1
make_slow_backstore
make_target InitialR2T=No default_cmdsn_depth=8 plain tuples slow
make_acl "$TARGET_IQN" 0 1 2
put "$LIO/iscsi/$TARGET_IQN/tpgt_1/acls/$INITIATOR_IQN/attrib/nopin_timeout" 0
make_target iqn=$PROTECTED t10_pi=1 tuples file
make_target iqn=$FABRIC t10_pi=1 fabric_prot_type=1 plain
make_target iqn=$DEAF plain
make_acl $DEAF 0
put "$LIO/iscsi/$DEAF/tpgt_1/acls/$INITIATOR_IQN/attrib/nopin_timeout" 0
# A reset of another LUN on its backstore would end its write early.
make_backstore lonely mib=1
make_target iqn=$SLOW InitialR2T=No lonely
make_target iqn=$SPARE InitialR2T=No spare
make_target iqn=$DEEP InitialR2T=No default_cmdsn_depth=512 plain
make_bare_target "iqn.2026-12.org.example:$(printf %0170d 0)"
stop_listening
DEAF_CONNECTION=$CONNECTION
# Under the usual name, the next discovery session would replace it.
discovery_session InitiatorName="$INITIATOR_IQN.idle"
IDLE_CONNECTION=$CONNECTION
session TargetName=$DEEP InitiatorName="$INITIATOR_IQN.mute" iSERHelloRequired=Yes
MUTE_CONNECTION=$CONNECTION
session TargetName=$SLOW
scsi $NO_DATA 0 00
receive
scsi $WRITE_MORE 4096 $WRITE_8
SLOW_CONNECTION=$CONNECTION
clear_attentions 0 1

test_case 'login: a silent peer holds up nobody' silent_peer
connect
SILENT_CONNECTION=$CONNECTION

test_case 'closes: a short message' closes 'a PDU of 2 bytes is shorter than its headers' send 1000
test_case 'closes: a long Hello' closes 'a PDU of 76 bytes is not an iSCSI control' pdu 40 80 iser=20
test_case 'closes: less data than declared' closes 'a PDU of 76 bytes is shorter than its data' \
	pdu 40 80 declared=512
test_case 'closes: a key on a NOP-Out' closes 'a PDU of 76 bytes has a key' pdu 40 80 iser=14
test_case 'closes: an AHS on a NOP-Out' closes 'a PDU of 80 bytes has an additional header' \
	pdu 40 80 ahs=00010100
test_case 'closes: a read without a key' closes 'a read has no key' scsi $READ 512 $READ_1 iser=10
test_case 'closes: a key that is not valid' closes 'a work request failed' wrong_key
test_case 'closes: a gap in CmdSN' closes 'CmdSN 3 skips 1' pdu 00 80 cmdsn=3
test_case 'closes: Data-Out at a wild offset' closes 'Data-Out at' bad_data_out 0 0xfffffe00 512
test_case 'closes: Data-Out beyond the first burst' closes 'Data-Out of' bad_data_out 0 0 2560
test_case 'closes: unsolicited data with InitialR2T' unsolicited_against_initial_r2t
test_case 'closes: no answer to a ping' dead_when_idle
test_case 'bad PDUs get a Reject, and the session goes on' rejects
test_case 'a discovery session rejects SCSI' discovery_is_only_that
test_case 'stray CmdSN and Data-Out are ignored' ignored
test_case 'a refused write waits for its Data-Out' refusal_waits_for_data
test_case 'a command over 16 MiB is refused' too_large
test_case 'PDUs wait when tags run out' out_of_tags
test_case 'the window shrinks to fit the receive buffers' window_shrinks
test_case 'a Text exchange in parts, finished and abandoned' text_in_parts
test_case 'abort of a task in the backstore' abort_in_backstore
test_case 'abort of a write that lacks its data' abort_before_data
test_case 'disconnect with tasks and an abort pending' vanishes_with_tasks
test_case 'disconnect after LIO has dropped answers' forgotten_answers
test_case 'disconnect after LIO has dropped a Reject' forgotten_reject
test_case 'a logout waits for older tasks' logout_waits
test_case 'a logout of the connection ends the session' connection_logout
test_case 'a login replaces a session at once' replaces_session
test_case 'numbered task management and logout' numbered_task_management
test_case 'login: less text than declared' bad_login
test_case 'login: a command in its place' command_before_login
test_case 'login: a command half way' command_during_login
test_case 'login: a second connection' second_connection
test_case 'login: more than the target offered' false_answer
test_case 'login: a disconnect half way' vanishes_in_login
test_case 'login: silence half way' stalls_in_login
test_case 'a LUN reset waits only so long for data' holds_up pdu 42 85
test_case 'removing a LUN waits only so long for data' holds_up \
	remove_each "$LIO/iscsi/$SPARE/tpgt_1/lun/lun_0"
test_case 'protection: a bad write stores nothing' bad_write
test_case 'protection: a bad read fails whole' bad_read
test_case 'protection: WRITE(6) makes tuples' short_write_makes_tuples
test_case 'protection: what cannot be checked is refused' unprotectable
test_case 'protection: not without t10_pi' protection_without_t10_pi
test_case 'protection: fabric_prot_type' fabric_protection
test_case 'in software: a bad write stores nothing' in_software bad_write
test_case 'in software: a bad read fails whole' in_software bad_read
test_case 'in software: fabric_prot_type' in_software fabric_protection
test_case 'DMA: pings and blocks arrive' data_bounces
test_case 'DMA: immediate, unsolicited and solicited data in one page' page_in_three_parts
test_case 'RFC: the keys that LIO lacks' answers_keys
test_case 'RFC: a key in a later request, and twice' repeated_key
test_case 'RFC: segments are no longer than our buffers' limits_segments
test_case 'RFC: the write address counts unsolicited data if declared' write_address
test_case 'RFC: Hello' hello_is_answered
test_case 'RFC: Hello with an iSER-IRD of 0' hello_without_reads
test_case 'RFC: Hello with another version' hello_is_rejected 110004 'it does not offer version 10'
test_case 'RFC: Hello with a lower iSER-IRD' hello_is_rejected aa0003 'its iSER-IRD is below'
test_case 'RFC: Hello against the login key' hello_obeys_key
test_case 'RFC: SendTargets' sends_targets
test_case 'RFC: an immediate SCSI command' immediate_command
test_case 'SCSI: the limit of a command is advertised' advertises_limit
test_case 'SCSI: what is refused is not advertised' hides_what_it_refuses
test_case 'closes: a silent peer' timed_out "$SILENT_CONNECTION" 'no Login Request in 15 s'
test_case 'closes: a Hello that never comes' timed_out "$MUTE_CONNECTION" 'no iSER Hello in 15 s'
test_case 'closes: idle discovery' timed_out "$IDLE_CONNECTION" \
	'no request in a discovery session in 45 s'
test_case 'closes: unsolicited data that never comes' timed_out "$SLOW_CONNECTION" \
	'the unsolicited data of a write did not come in 30 s'
test_case 'closes: a peer that takes nothing' deaf_peer
# Last, because a connection that times out meanwhile would free slots, and lose its DREQ.
test_case 'DMA: a full swiotlb gives BUSY, and the session goes on' swiotlb_is_full
