# SPDX-License-Identifier: GPL-2.0
# rig: stock=1
#
# A little of rsockets, SMC-R, RDS and RNBD. The other scripts here have the rest.

. tools/tests/programs/lib.sh
. tools/tests/programs/lib_kernel.sh
. tools/tests/programs/lib_rsockets.sh

on_links refnic_roce
link_case rstream streams rstream "$TARGET_IP" 70001
link_case SMC-R smc_carries 2 "$MIB"
link_case RDS rds_moves write 1 70001
link_case RNBD rnbd_maps "ip:$TARGET_IP"

on_links refnic_iwarp
link_case rstream streams rstream "$TARGET_IP" 70001
