# SPDX-License-Identifier: GPL-2.0
# rig: stock=1 long=1
#
# The kernel's RDS: datagrams, and RDMA to memory that it registers. It takes only RoCE.

. tools/tests/programs/lib.sh
. tools/tests/programs/lib_kernel.sh
. tools/tests/programs/lib_qperf.sh

# RDS cuts a datagram into fragments of 4 KiB.
SIZES=(1 4095 4096 4097 70001 1000000)

qperf_measures() {
	need_modules rds_rdma
	# Within one host, RDS never wakes a sender that it has stopped for a full receiver.
	put /proc/sys/net/core/rmem_default $((256 * MIB))
	measures "$@"
}

refuses() {
	need_modules rds_rdma
	assert_fails run_python rds send "$TARGET_IP" "$INITIATOR_IP" 1
	assert_said client 'bind.*Protocol not available'
}

on_links refnic_roce
for verb in send write read; do
	link_case "$verb" rds_moves "$verb" "${SIZES[@]}"
done
link_case 'qperf rds_bw' qperf_measures rds_bw to_server
link_case 'qperf rds_lat' qperf_measures rds_lat both

on_links refnic_iwarp
link_case 'RDS refuses the address' refuses
