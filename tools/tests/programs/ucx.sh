# SPDX-License-Identifier: GPL-2.0
# rig: stock=1 long=1 packages=libfabric-bin,openmpi-bin,python3-mpi4py,ucx-utils
#
# UCX on RC and UD. It ignores iWARP devices. io_demo checks its data, and ucx_perftest cannot.

. tools/tests/programs/lib.sh
. tools/tests/programs/lib_ucx.sh

ROUNDS=16
SIZE=300000
BYTES=$((ROUNDS * SIZE))

# perf ipv4|ipv6 TEST SIZE
perf() {
	local program=("${POLLING[@]}" ucx_perftest -p "$PORT")

	ucx_on "$1"
	both "${UCX_SERVER[@]}" "${program[@]}" -- \
		"${UCX_CLIENT[@]}" "${program[@]}" "$TARGET_IP" -t "$2" -s "$3" -n "$ROUNDS" -w 1
	assert_said client "Final: +$ROUNDS "
}

# demo read|write OPTION...
demo() {
	local program=("${POLLING[@]}" io_demo -p "$PORT" -q -s 1 -d "$SIZE:$SIZE" "${@:2}")

	ucx_on ipv4
	serve "${UCX_SERVER[@]}" "${program[@]}"
	wait_for listening "$PORT"
	alone "${UCX_CLIENT[@]}" "${program[@]}" -o "$1" -i "$ROUNDS" -w 4 -c 1 "$TARGET_IP"
	assert_said client "Client exit with status 'OK'"
	assert not grep -i 'corruption\|mismatch' /tmp/server /tmp/client
}

# with NAME=VALUE COMMAND...
with() {
	export "${1?}"
	"${@:2}"
}

# ucx_perftest connects over UD. UCX gives up once its datagrams go unanswered.
connects_over_ipv4() {
	export UCX_UD_VERBS_TIMEOUT=10s UCX_HANDLE_ERRORS=none
	known_bug "UCX before 1.19 reads a datagram's IP version from the SL, where mlx5 puts it" \
		'status [0-9]+ from' perf ipv4 tag_bw "$SIZE"
	assert grep -q 'UD endpoint .* timeout error' /tmp/server /tmp/client
}

for type in refnic_roce rxe; do
	on_links "$type"
	link_case 'io_demo writes' crosses "$BYTES" 0 demo write
	link_case 'io_demo reads, with active messages' crosses 0 "$BYTES" demo read -A
	link_case 'tag_bw' crosses "$BYTES" 0 perf ipv6 tag_bw "$SIZE"
	link_case 'tag_bw on UD alone' with UCX_TLS=ud_verbs \
		crosses "$BYTES" 0 perf ipv6 tag_bw "$SIZE"
	link_case 'ucp_put_bw' crosses "$BYTES" 0 perf ipv6 ucp_put_bw "$SIZE"
	link_case 'ucp_get' crosses 0 "$BYTES" perf ipv6 ucp_get "$SIZE"
	link_case 'ucp_fadd' crosses $((ROUNDS * 8)) $((ROUNDS * 8)) perf ipv6 ucp_fadd 8
	link_case IPv4 connects_over_ipv4
	link_case 'IPv4, without the check of the GID' with UCX_UD_VERBS_ETH_DGID_CHECK=n \
		crosses "$BYTES" 0 perf ipv4 tag_bw "$SIZE"
done
