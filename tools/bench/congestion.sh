# SPDX-License-Identifier: GPL-2.0
# rig: icount=1 stock=1 memory=1536 timeout=7200 loglevel=3
#
# Many sessions through one port of a switch, which has a low rate and a short queue. In a read
# the target sends WRITEs, and in a write the initiator sends the responses to READs.

. tools/bench/lib.sh

BACKSTORE_MIB=32
SENDERS=(2 8 32)
MBITS=100
QUEUE_BYTES=131072
WARM_UP=2
WINDOW=6
# Which session a full queue hits is chance, so one run can be lucky.
declare -A RUNS=([drop]=3 [mark]=1)
# By transport, separated by spaces.
declare -A DISKS=()
declare -A IFACES=([roce]=iser [tcp]=default)
declare -A DIRECTIONS=([read]='s0 s1' [write]='s1 s0')

# The switch must see single packets, which no longer belong to a socket: a socket that does own
# its packets holds back until the queue has sent them. netem disowns them.
imitate_cables() {
	local netdev

	put /proc/sys/net/core/netdev_max_backlog 20000
	put /proc/sys/net/ipv4/tcp_ecn 1
	for netdev in v0 v1; do
		ethtool -K $netdev tso off tx-udp-segmentation off >/dev/null
		tc qdisc replace dev $netdev root netem limit 20000 delay 50us
	done
}

# set_queue drop|mark
set_queue() {
	local port

	for port in s0 s1; do
		tc qdisc replace dev $port root handle 1: tbf rate ${MBITS}mbit burst 6000 limit $QUEUE_BYTES
		if [[ $1 == drop ]]; then
			tc qdisc replace dev $port parent 1:1 bfifo limit $QUEUE_BYTES
		else
			tc qdisc replace dev $port parent 1:1 red limit $QUEUE_BYTES avpkt 1000 ecn \
				min $((QUEUE_BYTES / 8)) max $((QUEUE_BYTES * 3 / 4)) burst 20 \
				probability 0.2 bandwidth ${MBITS}mbit
		fi
	done
}

all_disks() {
	local disks=(/sys/block/sd*)

	((${#disks[@]} == $1)) && echo "${disks[@]##*/}"
}

# add_sessions TRANSPORT
add_sessions() {
	local count=${SENDERS[-1]} disk

	login iface="${IFACES[$1]}" node.session.nr_sessions="$count" node.session.cmds_max=16 2>/dev/null
	for disk in $(wait_for all_disks $((count * (${#DISKS[@]} + 1)))); do
		[[ " ${DISKS[*]} " == *" $disk "* ]] || DISKS[$1]+="$disk "
	done
}

# sample DIRECTION DISK...: prints the packets that the switch has received and dropped, the time
# in microseconds, and the KiB that each disk has moved.
sample() {
	local from to disk fields

	read -r from to <<<"${DIRECTIONS[$1]}"
	[[ $(tc -s qdisc show dev "$to" root) =~ dropped\ ([0-9]+) ]]
	echo -n "$(net_counter "$from" rx_packets) ${BASH_REMATCH[1]} "
	echo -n "${EPOCHREALTIME/./} "
	for disk in "${@:2}"; do
		read -r -a fields <"/sys/block/$disk/stat"
		echo -n "$(((fields[2] + fields[6]) / 2)) "
	done
}

is_busy() {
	not grep -Eq '^ *0 +0$' "/sys/block/$1/inflight"
}

# contend DIRECTION DISK...: sets KIBS, the KiB of each, their TOTAL, and DROPPED in percent.
contend() {
	local disk jobs=() pid before after i

	for disk in "${@:2}"; do
		jobs+=(--name="$disk" --filename="/dev/$disk")
	done
	fio --name=global --thread --direct=1 --ioengine=libaio --rw="$1" --bs=64k --iodepth=4 \
		--time_based --runtime=600 --clocksource=clock_gettime "${jobs[@]}" >/dev/null 2>&1 &
	pid=$!
	wait_for is_busy "$disk"
	sleep $WARM_UP
	read -r -a before <<<"$(sample "$@")"
	sleep $WINDOW
	read -r -a after <<<"$(sample "$@")"
	kill $pid
	wait $pid || true

	KIBS=() TOTAL=0
	# In a busy guest, the samples are further apart than WINDOW.
	for ((i = 3; i < ${#after[@]}; i++)); do
		KIBS+=($(((after[i] - before[i]) * WINDOW * 1000000 / (after[2] - before[2]))))
		TOTAL=$((TOTAL + KIBS[-1]))
	done
	((TOTAL)) || fail 'no I/O completed'
	DROPPED=$(decimal $((100 * (after[1] - before[1]))) $((after[0] - before[0])) 1)
}

# first_disks TRANSPORT COUNT
first_disks() {
	cut -d ' ' -f "1-$2" <<<"${DISKS[$1]}"
}

# extreme SORT_OPTION NUMBER...: the first in that order.
extreme() {
	printf '%s\n' "${@:2}" | sort "$1" | sed -n 1p
}

# incast QUEUE DIRECTION SENDERS: RoCE's figures are each the worst of its runs.
incast() {
	local job="$2 $3" tcp tcp_dropped run goodputs=() shares=() drops=() goodput least dropped

	# shellcheck disable=SC2046 # a word for each
	contend "$2" $(first_disks tcp "$3")
	tcp=$TOTAL tcp_dropped=$DROPPED
	for ((run = 0; run < RUNS[$1]; run++)); do
		# shellcheck disable=SC2046
		contend "$2" $(first_disks roce "$3")
		goodputs+=($((100 * TOTAL / tcp)))
		shares+=($((100 * $3 * $(extreme -n "${KIBS[@]}") / TOTAL)))
		drops+=("$DROPPED")
	done
	goodput=$(extreme -n "${goodputs[@]}")
	least=$(extreme -n "${shares[@]}")
	dropped=$(extreme -rn "${drops[@]}")

	note_figure "$1, goodput" "$job" "$goodput" percent
	note_figure "$1, least share" "$job" "$least" percent
	note_figure "$1, dropped" "$job" "$dropped" 'percent lost'
	print_row "$1, $3 sessions $2" $((tcp * 8192 / WINDOW / 1000000)) "$tcp_dropped" "$goodput" \
		"$dropped" "$least"
	((goodput >= 95)) || MISSES+=("$*: RoCE has under 95 % of TCP's goodput")
	((${dropped%.*} < 3)) || MISSES+=("$*: 3 % of RoCE's packets or more are dropped")
	((least >= 50)) || MISSES+=("$*: a session has under half its share")
}

# beside_tcp QUEUE DIRECTION
beside_tcp() {
	local share

	contend "$2" "$(first_disks tcp 1)" "$(first_disks roce 1)"
	share=$((100 * KIBS[0] / TOTAL))
	note_figure "$1, TCP's share" "$2" $share percent
	print_row "$1, TCP's share beside RoCE in a $2" $share
	((share >= 34)) || MISSES+=("$*: RoCE leaves TCP under a third")
}

build_stack ours/refnic_roce/switch
imitate_cables
add_sessions roce
modprobe iscsi_tcp
add_sessions tcp

print_row "$MBITS Mbit/s, and a queue of $((QUEUE_BYTES / 1024)) KiB" TCP TCP RoCE RoCE RoCE
print_row '' Mbit/s '% dropped' '% of TCP' '% dropped' '% least'
for queue in drop mark; do
	set_queue $queue
	for direction in read write; do
		for senders in "${SENDERS[@]}"; do
			incast $queue $direction "$senders"
		done
		beside_tcp $queue $direction
	done
done
report_misses
