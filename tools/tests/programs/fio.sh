# SPDX-License-Identifier: GPL-2.0
# rig: stock=1 long=1
#
# fio's rdma engine. It can verify what it sends, but not what it writes or reads.

. tools/tests/programs/lib.sh

BLOCKS=32
BLOCK=$((64 << 10))
FIO=(fio --name=rdma --ioengine=rdma --port="$PORT" --bs="$BLOCK" --size=$((BLOCKS * BLOCK))
	--thread --clocksource=clock_gettime --eta=never --verify_state_save=0)

# transfer VERB OPTION...: the client has no RNR retries, and only pauses before it sends. So the
# server has a receive for each block, and goes first on their processor to post them.
transfer() {
	both taskset -c 0 chrt --fifo 1 "${FIO[@]}" --rw=read --iodepth="$BLOCKS" "${@:2}" -- \
		taskset -c 0 "${FIO[@]}" --rw=write --iodepth=4 --hostname="$TARGET_IP" \
		--verb="$1" "${@:2}" --do_verify=0
	assert_said client "issued rwts: total=0,$BLOCKS,"
}

sends() {
	crosses $((BLOCKS * BLOCK)) 0 transfer send --verify=crc32c --verify_fatal=1
	assert_said server "issued rwts: total=$BLOCKS,"
}

for type in refnic_roce refnic_iwarp rxe; do
	on_links "$type"
	link_case send sends
	link_case write crosses $((BLOCKS * BLOCK)) 0 transfer write
	link_case read crosses 0 $((BLOCKS * BLOCK)) transfer read
done
