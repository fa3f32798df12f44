# SPDX-License-Identifier: GPL-2.0
# rig: soak=7200
#
# A bad network, in both directions. No I/O may fail, and no connection.

. tools/tests/stress/lib.sh

# netem reorders by letting some packets skip the delay.
IMPAIRMENTS=('loss 5%' 'delay 2ms reorder 25%' 'duplicate 10%' 'corrupt 5%')
((!SOAK)) || IMPAIRMENTS+=('loss 0.1%' 'loss 1%' 'delay 2ms reorder 10% loss 1% duplicate 1% corrupt 1%')

# impair WORD...: netem would treat a train as one packet.
impair() {
	local netdev

	for netdev in v0 v1; do
		ip link set $netdev gso_max_segs 1
		tc qdisc replace dev $netdev root netem limit 10000 "$@"
	done
}

withstands() {
	local words

	read -r -a words <<<"$1"
	impair "${words[@]}"
	fio_verify "$DISK" --bsrange=512-64k --size="$(rounds 256k 6m)" --randseed="$2"
	[[ $1 != loss* ]] || assert_match "$(tc -s qdisc)" 'dropped [1-9]' "netem's counters"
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
	open_protected_disk "$pair"
	for impairment in "${IMPAIRMENTS[@]}"; do
		test_case "$pair: $impairment" withstands "$impairment" $((++seed))
	done
done
