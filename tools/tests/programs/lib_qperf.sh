# SPDX-License-Identifier: GPL-2.0
#
# qperf runs for a time, so the links are held to the bytes that it reports.

MESSAGE=4096

qperf_listens() {
	[[ $(</proc/net/tcp6) =~ :$(printf %04X "$PORT")\ 0+:0+\ 0A ]]
}

# The server tells its port before it listens there, so an early client is rejected.
run_qperf() {
	local qperf=("${QPERF[@]}" -lp "$PORT" "$TARGET_IP" -t 2 -to 60 -vvs -uu -e 12 "$@") _

	for _ in 1 2 3 4; do
		attempt alone "${qperf[@]}"
		# shellcheck disable=SC2153 # attempt sets it
		((STATUS)) || return 0
		assert_said client 'Event rejected'
	done
	alone "${qperf[@]}"
}

# assert_reported NAME FROM TO
assert_reported() {
	assert_said client " $1 += +([1-9][0-9]*) bytes"
	assert_counted "$2" "$3" $((BASH_REMATCH[1] - AWAITED))
}

# measures TEST to_server|to_client|both OPTION...
measures() {
	local QPERF=(qperf) AWAITED=0

	# The test that polls also counts the message that it awaits when its time is up.
	[[ $1 != *poll* ]] || QPERF=("${POLLING[@]}" qperf) AWAITED=$MESSAGE
	serve "${QPERF[@]}" -lp "$PORT"
	wait_for qperf_listens
	count run_qperf -m "$MESSAGE" "${@:3}" "$1"
	assert not grep -E '_errors|warning' /tmp/client
	case $2 in
	to_server) assert_reported recv_bytes rdma1 rdma0 ;;
	to_client) assert_reported recv_bytes rdma0 rdma1 ;;
	both)
		assert_reported rem_recv_bytes rdma1 rdma0
		assert_reported loc_recv_bytes rdma0 rdma1
		;;
	esac
}
