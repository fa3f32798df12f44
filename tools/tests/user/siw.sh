# SPDX-License-Identifier: GPL-2.0
# rig: bench=1 long=1
#
# The distribution's programs, between refnic_iwarp and siw. They connect in
# peer-to-peer mode, in which lockdep reports siw, so the kernel has no checkers.

. tools/tests/user/lib.sh

modinfo siw >/dev/null 2>&1 || {
	test_case 'siw' skip 'this kernel has no siw'
	exit
}

use_fabric siw refnic_iwarp 9000
connection_cases 'to siw'
perftest_cases 'to siw' lat

# The servers of ucmatose and ib_write_lat speak first, which takes a mode that siw
# never asks for.
use_fabric refnic_iwarp siw 9000
test_case 'from siw: rping' rping_validates
perftest_cases 'from siw' bw
