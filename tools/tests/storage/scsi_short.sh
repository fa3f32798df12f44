# SPDX-License-Identifier: GPL-2.0
# rig: cpus=1
#
# The few of libiscsi's tests that "make test" has time for, on a protected disk: answers
# shorter than their buffer, sense data, and commands that carry no blocks.

. tools/tests/storage/lib_scsi.sh

SCSI_TESTS=SCSI.Inquiry,SCSI.ReadCapacity16,SCSI.Read16.ZeroBlocks,SCSI.Write16.ZeroBlocks
SCSI_TESTS+=,SCSI.Write16.DpoFua

load_fabrics
# Over TCP, a command for no blocks of a protected LUN crashes Linux 7.3.
take_baseline 0 13
test_case refnic_roce as_over_tcp refnic_roce 1
test_case refnic_iwarp as_over_tcp refnic_iwarp 1
