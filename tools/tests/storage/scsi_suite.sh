# SPDX-License-Identifier: GPL-2.0
# rig: stock=1 cpus=1 long=1 timeout=4800
#
# The whole of libiscsi's suite of SCSI tests, without protection and with it.
#
# On Debian's kernel, because storage/scsi_short runs a part of the suite under KASAN.

. tools/tests/storage/lib_scsi.sh

SCSI_TESTS=SCSI

load_fabrics
take_baseline 0 100
test_case refnic_roce as_over_tcp refnic_roce 0
test_case refnic_iwarp as_over_tcp refnic_iwarp 0
[[ $(uname -r) == 6.12.* ]] ||
	skip_test 'over TCP, a command for no blocks of a protected LUN crashes Linux 7.3'
take_baseline 1 100
test_case 'refnic_roce, protected' as_over_tcp refnic_roce 1
test_case 'refnic_iwarp, protected' as_over_tcp refnic_iwarp 1
