# SPDX-License-Identifier: GPL-2.0
# rig: icount=1 timeout=3600 loglevel=3
# shellcheck disable=SC2034 # the arrays are passed by name
#
# Instructions per I/O, for initiator, wire and target together, against the
# in-tree pair on the in-tree driver of the same transport.

. tools/bench/lib.sh

rxe=() roce_provider=() roce=() roce_protected=()

print_heading
measure rxe ib_iser ib_isert rxe 0
measure roce_provider ib_iser ib_isert refnic_roce 0
measure roce siser sisert refnic_roce 0
measure roce_protected siser sisert refnic_roce 1

printf '\nAs a share of the in-tree pair on rxe\n'
print_ratios 'ib_iser + ib_isert on refnic_roce' roce_provider rxe
print_ratios 'siser + sisert on refnic_roce' roce rxe
print_ratios 'siser + sisert on refnic_roce, type 1' roce_protected rxe

assert_cheaper 'siser + sisert on refnic_roce' roce rxe
