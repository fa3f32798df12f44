# SPDX-License-Identifier: GPL-2.0
# rig: icount=1 timeout=3600 loglevel=3
# shellcheck disable=SC2034 # the arrays are passed by name
#
# Instructions per I/O, for initiator, wire and target together, against the
# in-tree pair on the in-tree driver of the same transport.

. tools/bench/lib.sh

rxe=() roce_provider=() roce=() roce_protected=()
siw=() iwarp_provider=() iwarp=() iwarp_crc=() iwarp_protected=()

mkdir -p /etc/modprobe.d
print_heading
measure rxe ib_iser ib_isert rxe 0
measure roce_provider ib_iser ib_isert refnic_roce 0
measure roce siser sisert refnic_roce 0
measure roce_protected siser sisert refnic_roce 1

# siw never asks for MPA's CRC, so two of them run without it.
echo 'Without the MPA CRC'
measure siw ib_iser ib_isert siw 0
echo 'options refnic_iwarp crc=N' >/etc/modprobe.d/crc.conf
measure iwarp_provider ib_iser ib_isert refnic_iwarp 0
measure iwarp siser sisert refnic_iwarp 0
rm /etc/modprobe.d/crc.conf
echo 'With it'
measure iwarp_crc siser sisert refnic_iwarp 0
measure iwarp_protected siser sisert refnic_iwarp 1

printf '\nAs a share of the in-tree pair on rxe\n'
print_ratios 'ib_iser + ib_isert on refnic_roce' roce_provider rxe
print_ratios 'siser + sisert on refnic_roce' roce rxe
print_ratios 'siser + sisert on refnic_roce, type 1' roce_protected rxe

printf '\nAs a share of the in-tree pair on siw\n'
print_ratios 'ib_iser + ib_isert on refnic_iwarp' iwarp_provider siw
print_ratios 'siser + sisert on refnic_iwarp' iwarp siw
print_ratios 'siser + sisert on refnic_iwarp, CRC' iwarp_crc siw
print_ratios 'siser + sisert on refnic_iwarp, CRC, type 1' iwarp_protected siw

assert_cheaper 'siser + sisert on refnic_roce' roce rxe
assert_cheaper 'siser + sisert on refnic_iwarp' iwarp siw
