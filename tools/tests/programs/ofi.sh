# SPDX-License-Identifier: GPL-2.0
# rig: stock=1 long=1 packages=libfabric-bin,openmpi-bin,python3-mpi4py,ucx-utils
#
# libfabric (OFI): its verbs provider, alone and under rxm and rxd.
# fi_pingpong checks each message.

. tools/tests/programs/lib.sh

ROUNDS=8
# When rxm 1.17 sees the peer disconnect, it closes its endpoint before it takes the last
# completions. It then loses the last message, or crashes with rxe's plugin, which keeps them.
# If it seldom looks for the CM's events, it has had that message long before.
export FI_OFI_RXM_CM_PROGRESS_INTERVAL=2000000

# pingpongs PROVIDER msg|rdm|dgram SIZE OPTION...
pingpongs() {
	local program=("${POLLING[@]}" fi_pingpong -c -I "$ROUNDS" -p "$1" -e "$2" -S "$3" "${@:4}")
	local suffix=

	[[ $1 != *rxd && $2 != dgram ]] || suffix=-dgram
	crosses $((ROUNDS * $3)) $((ROUNDS * $3)) both \
		env FI_VERBS_IFACE=v0 "${program[@]}" -d "rdma0$suffix" -B "$PORT" -- \
		env FI_VERBS_IFACE=v1 "${program[@]}" -d "rdma1$suffix" -P "$PORT" "$TARGET_IP"
	assert_said client " $ROUNDS +=$ROUNDS "
}

for type in refnic_roce refnic_iwarp rxe; do
	on_links "$type"
	link_case 'msg, inline' pingpongs verbs msg 61
	link_case 'msg' pingpongs verbs msg "$MIB"
	link_case 'rxm, eager' pingpongs 'verbs;ofi_rxm' rdm 4000 -m tagged
	link_case 'rxm, in segments' pingpongs 'verbs;ofi_rxm' rdm 70001
	link_case 'rxm, by rendezvous' pingpongs 'verbs;ofi_rxm' rdm "$MIB" -m tagged
	[[ $LINK != refnic_iwarp ]] || continue
	link_case 'dgram' pingpongs verbs dgram 900
	link_case 'rxd' pingpongs 'verbs;ofi_rxd' rdm 70001
done
