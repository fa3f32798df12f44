# SPDX-License-Identifier: GPL-2.0
# rig: soak=7200
#
# A bad network, in both directions. No I/O may fail, and no connection.

. tools/tests/stress/lib.sh

# netem reorders by letting some packets skip the delay. Beyond its limit it refuses
# them, which the sender can tell from a loss.
IMPAIRMENTS=('loss 5%' 'delay 2ms reorder 25%' 'duplicate 10%' 'corrupt 5%' 'limit 4 delay 1ms')
((!SOAK)) || IMPAIRMENTS+=('loss 0.1%' 'loss 1%' 'delay 2ms reorder 10% loss 1% duplicate 1% corrupt 1%')

# impair WORD...: netem would treat a train as one packet.
impair() {
	local netdev

	for netdev in v0 v1; do
		ip link set $netdev gso_max_segs 1
		tc qdisc replace dev $netdev root netem limit 10000 "$@"
	done
}

# withstands IMPAIRMENT SEED SIZE: a rare loss may take several passes to happen.
withstands() {
	local words passes=0

	read -r -a words <<<"$1"
	impair "${words[@]}"
	while :; do
		fio_verify "$DISK" --bsrange=512-64k --size="$3" --randseed="$2"
		[[ $1 == @(loss|limit)* && ! $(tc -s qdisc) =~ dropped\ [1-9] ]] || break
		((++passes < 50)) || fail 'netem has dropped nothing'
	done
	tc qdisc delete dev v0 root
	tc qdisc delete dev v1 root
	assert_undisturbed
}

load_target sisert
load_initiator siser
seed=0
# The target's link type, and the initiator's.
for pair in 'refnic_roce refnic_roce' 'refnic_iwarp refnic_iwarp' 'rxe refnic_roce' 'refnic_roce rxe'; do
	[[ $pair != *rxe* ]] || ((SOAK)) || continue
	# rxe sends its whole window again for each packet that is late.
	[[ $pair == *rxe* ]] && size=256k || size=$(rounds 256k 6m)
	open_protected_disk "$pair"
	for impairment in "${IMPAIRMENTS[@]}"; do
		in_turn test_case "$pair: $impairment" withstands "$impairment" $((++seed)) "$size"
	done
done
