# SPDX-License-Identifier: GPL-2.0
# rig: stock=1 long=1
#
# qperf's tests of RC. Only those named ver_ verify their data. Its UC and UD know only LIDs, so
# they need InfiniBand. The log shows the server's child crash after each test: it destroys the
# QP of its listener, which has none.

. tools/tests/programs/lib.sh
. tools/tests/programs/lib_qperf.sh

# qperf_case TEST DIRECTION
qperf_case() {
	link_case "$1" measures "$@" -cm1
}

for type in refnic_roce refnic_iwarp rxe; do
	on_links "$type"
	qperf_case rc_bw to_server
	qperf_case rc_bi_bw both
	qperf_case rc_lat both
	qperf_case rc_rdma_read_bw to_client
	qperf_case rc_rdma_read_lat to_client
	qperf_case rc_rdma_write_poll_lat both
	# The rest take immediate data or atomics.
	[[ $LINK != refnic_iwarp ]] || continue
	qperf_case rc_rdma_write_bw to_server
	qperf_case rc_rdma_write_lat both
	qperf_case ver_rc_compare_swap to_client
	qperf_case ver_rc_fetch_add to_client
done
