# SPDX-License-Identifier: GPL-2.0
#
# The distribution's programs, between refnic_iwarp and siw.

. tools/tests/user/lib.sh

modinfo siw >/dev/null 2>&1 || {
	test_case 'siw' skip 'this kernel has no siw'
	exit
}

use_fabric siw refnic_iwarp 9000
connection_cases 'to siw'
perftest_cases 'to siw' bw

# ucmatose's server speaks first, which takes a mode that siw never asks for.
use_fabric refnic_iwarp siw 9000
test_case 'from siw: rping' rping_validates
perftest_cases 'from siw' lat
