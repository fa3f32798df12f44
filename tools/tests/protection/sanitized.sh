# SPDX-License-Identifier: GPL-2.0
#
# The other protection tests are too long for the debug kernel. This takes siser
# and sisert through the same paths there, offloaded and in software, for one
# format.

. tools/tests/protection/lib_faults.sh

carries_4_mib() {
	put "$SYS/queue/max_sectors_kb" 4096
	fio_verify "$DISK" --bs=4m --size=4m --offset=4m --iodepth=1
	assert_one_login
}

for type in refnic_roce refnic_iwarp; do
	use_fabric $type 9000
	start_pair siser sisert
	fault_cases 0
	test_case "$WHERE: 4 MiB" carries_4_mib
done

use_fabric rxe 9000
start_pair siser sisert
fault_cases 0
