# SPDX-License-Identifier: GPL-2.0
# rig: stock=1 long=1
#
# The kernel's SMC-R, which moves a TCP connection onto RDMA WRITEs. It takes only RoCE.

. tools/tests/programs/lib.sh
. tools/tests/programs/lib_kernel.sh

stays_on_tcp() {
	need_modules smc
	count run_python smc "$TARGET_IP" 1 "$MIB"
	assert_eq "${COUNTED[*]}" '0 0 0 0' 'what the links counted'
}

on_links refnic_roce
link_case 'one connection' smc_carries 1 $((16 * MIB + 1))
link_case 'sixteen connections in one link group' smc_carries 16 $((MIB + 1))

# The link group outlasts its connections, so this takes its devices away.
on_links refnic_roce
link_case 'a connection on new links' smc_carries 1 "$MIB"

on_links refnic_iwarp
link_case 'the connection stays on TCP' stays_on_tcp
