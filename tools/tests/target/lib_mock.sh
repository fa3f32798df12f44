# SPDX-License-Identifier: GPL-2.0
#
# iSER by hand, through mock_iser. Everything is in hex. A case has one
# connection at a time, which ends with the case.

MOCK=/sys/kernel/debug/mock_iser
NO_KEY=000000000000000000000000
NO_TAG=ffffffff

declare -A MOCK_KEYS=(
	[InitiatorName]=$INITIATOR_IQN [TargetName]=$TARGET_IQN [SessionType]=Normal
	[HeaderDigest]=None [DataDigest]=None [IFMarker]=No [OFMarker]=No
	[DefaultTime2Wait]=2 [DefaultTime2Retain]=0 [ErrorRecoveryLevel]=0 [MaxConnections]=1
	[InitialR2T]=No [ImmediateData]=Yes [MaxOutstandingR2T]=1
	[MaxBurstLength]=262144 [FirstBurstLength]=2048
	[DataPDUInOrder]=Yes [DataSequenceInOrder]=Yes [RDMAExtensions]=Yes
	[InitiatorRecvDataSegmentLength]=8192 [TargetRecvDataSegmentLength]=8192
)

# Sets KEY, to the key and address of the mock's memory.
connect() {
	exec {CONNECTION}<>"$MOCK/connection"
	read -r -u "$CONNECTION" KEY
	CMDSN=1
	ITT=0
}

disconnect() {
	exec {CONNECTION}>&-
}

send() {
	echo "$1" >&"$CONNECTION"
}

# Sets MESSAGE, and its parts BHS and DATA, which leaves out the padding.
receive() {
	read -r -u "$CONNECTION" MESSAGE
	BHS=${MESSAGE:56:96}
	DATA=${MESSAGE:152:2*0x0${BHS:10:6}}
}

# zeros VARIABLE BYTES
zeros() {
	printf -v "$1" '%0*d' $(($2 * 2)) 0
}

# login_text VARIABLE KEY=VALUE...: each with its NUL. To printf, "'x" is the code of x.
login_text() {
	local pair hex all=''

	for pair in "${@:2}"; do
		# shellcheck disable=SC2086 # a word for each character
		printf -v hex %02x ${pair//?/\'& } 0
		all+=$hex
	done
	printf -v "$1" %s "$all"
}

# pdu OPCODE FLAGS [FIELD=VALUE...]: sends one, with a new task tag by default.
#
#   iser=     flags of the iSER header, 10 by default; keys follow the flags
#   word5=    bytes 20 to 23: transfer length, transfer tag or referenced task
#   tail=     bytes 32 to 47, padded: the CDB, or what else is there
#   ahs=, data=, itt=, cmdsn=, lun= (a number), bytes8= (in place of the LUN)
#   declared= the data length in the header, if that is to be untrue
pdu() {
	local iser=10 word5=$NO_TAG tail='' ahs='' data='' lun=0 cmdsn=$CMDSN itt='' declared='' \
		bytes8='' write=$NO_KEY read=$NO_KEY message

	(($# == 2)) || local "${@:3}"
	[[ $itt ]] || printf -v itt %08x $((++ITT))
	[[ $bytes8 ]] || printf -v bytes8 00%02x000000000000 "$lun"
	((!(0x$iser & 8))) || write=$KEY
	((!(0x$iser & 4))) || read=$KEY
	tail+='00000000000000000000000000000000'
	printf -v message '%s000000%s%s%s%s0000%02x%06x%s%s%s%08x00000000%s%s%s' \
		"$iser" "$write" "$read" "$1" "$2" $((${#ahs} / 8)) \
		"${declared:-$((${#data} / 2))}" "$bytes8" "$itt" "$word5" "$cmdsn" \
		"${tail:0:32}" "$ahs" "$data"
	send "$message"
}

# scsi FLAGS LENGTH CDB [FIELD=VALUE...]: uses up a CmdSN. A key goes with R or W.
scsi() {
	local iser length

	printf -v iser %02x $((0x10 | (0x$1 & 0x40) >> 4 | (0x$1 & 0x20) >> 2))
	printf -v length %08x "$2"
	pdu 01 "$1" iser="$iser" word5="$length" tail="$3" "${@:4}"
	CMDSN=$((CMDSN + 1))
}

# data_out FLAGS DATASN OFFSET BYTES: for the last task.
data_out() {
	local itt tail data

	printf -v itt %08x "$ITT"
	printf -v tail 00000000%08x%08x "$2" "$3"
	zeros data "$4"
	pdu 05 "$1" itt="$itt" tail="$tail" data="$data" cmdsn=0
}

# request_login [KEY=VALUE...]: one request, straight to the full feature phase.
# An empty value leaves the key out. FLAGS= and TSIH= change the header.
request_login() {
	local -A keys=()
	local pairs=() key text

	for key in "${!MOCK_KEYS[@]}"; do
		keys[$key]=${MOCK_KEYS[$key]}
	done
	for key; do
		keys[${key%%=*}]=${key#*=}
	done
	for key in "${!keys[@]}"; do
		[[ -z ${keys[$key]} ]] || pairs+=("$key=${keys[$key]}")
	done
	login_text text "${pairs[@]}"
	pdu 43 "${FLAGS:-87}" itt=00000000 bytes8="00023d0000ff${TSIH:-0000}" word5=00000000 \
		data="$text"
}

# expect OPCODE
expect() {
	receive
	assert_eq "${MESSAGE:0:2}/${BHS:0:2}" "10/$1" "the opcode of '$MESSAGE'"
}

# expect_login FLAGS STATUS
expect_login() {
	expect 23
	assert_eq "${BHS:2:2}/${BHS:72:4}" "$1/$2" 'the flags and status of the Login Response'
}

# session [KEY=VALUE...]
# shellcheck disable=SC2120 # some tests pass keys
session() {
	connect
	request_login "$@"
	expect_login 87 0000
}

# discovery_session [KEY=VALUE...]
# shellcheck disable=SC2120 # some tests pass keys
discovery_session() {
	session SessionType=Discovery TargetName= RDMAExtensions= \
		{Initiator,Target}RecvDataSegmentLength= "$@"
}

# expect_closed REASON
expect_closed() {
	receive
	assert_eq "$MESSAGE" closed 'the next event'
	assert_logged "sisert: [^ ]+: $1"
}

# expect_reject REASON_CODE
expect_reject() {
	expect 3f
	assert_eq "${BHS:4:2}/${#DATA}" "$1/96" 'the reason and data length of the Reject'
}

expect_good() {
	expect 21
	assert_eq "${BHS:2:6}" 800000 "the flags, response and status (sense data: '$DATA')"
}

# expect_sense KEY/ASC/ASCQ, from fixed-format sense data
expect_sense() {
	expect 21
	assert_eq "${BHS:6:2}:${DATA:9:1}/${DATA:28:2}/${DATA:30:2}" "02:$1" 'the status and sense'
}

# is_ready LUN: for wait_for, since a reset or a new LUN leaves unit attentions.
is_ready() {
	scsi 81 0 00 lun="$1"
	expect 21
	[[ ${BHS:6:2} == 00 ]]
}

# expect_window SIZE: in the last PDU.
expect_window() {
	assert_eq $((0x${BHS:64:8} - 0x${BHS:56:8} + 1)) "$1" 'the window'
}

# pattern VARIABLE BYTES SEED: a multiple of 512 bytes, of which no two blocks are alike.
pattern() {
	local i block all=''

	for ((i = 0; i < $2 / 512; i++)); do
		printf -v block %04x $(($3 * 256 + i))
		printf -v block "$block%.0s" {1..256}
		all+=$block
	done
	printf -v "$1" %s "$all"
}

# memory OFFSET BYTES: prints what the target has written to the mock's memory.
memory() {
	od -An -v -tx1 -j "$1" -N "$2" "$MOCK/memory" | tr -d ' \n'
}

# Both fill a data segment, and the second has to wait for the buffer of the first.
echoes_long_pings() {
	local first second

	pattern first 8192 1
	pattern second 8192 2
	pdu 40 80 data="$first"
	pdu 40 80 data="$second"
	expect 20
	[[ $DATA == "$first" ]] || fail 'the first echo differs'
	expect 20
	[[ $DATA == "$second" ]] || fail 'the second echo differs'
}

# moves_blocks SEED: two go to LBA 0 as immediate data, then to LBA 126 by RDMA WRITE and READ,
# and come back at the end of 64 KiB. LUN 0 must be plain.
moves_blocks() {
	local data

	wait_for is_ready 0
	pattern data 1024 "$1"
	scsi a1 1024 2a000000000000000200 data="$data"
	expect_good
	scsi c1 1024 28000000000000000200
	expect_good
	scsi a1 1024 2a000000007e00000200
	expect_good
	scsi c1 65536 28000000000000008000
	expect_good
	[[ $(memory 64512 1024) == "$data" ]] || fail 'the blocks differ'
}

# The session still works, and nothing else has been sent on it.
expect_alive() {
	pdu 40 80 data=c0ffee
	expect 20
	assert_eq "$DATA" c0ffee 'the echo of a ping'
}
