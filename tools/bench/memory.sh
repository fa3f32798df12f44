# SPDX-License-Identifier: GPL-2.0
# rig: icount=1 memory=1024 timeout=3600 loglevel=3
#
# The memory of an idle connected QP of a process, with its socket and its CM id.

. tools/bench/lib.sh
. tools/tests/user/lib.sh

CONNECTIONS=200
AIM_KIB=32

print_row 'An idle connected QP' KiB
for type in rxe refnic_roce refnic_iwarp; do
	use_fabric $type $type
	kib=$("$PROGRAMS/verbs_scenarios" idle_memory $CONNECTIONS)
	note_figure $type 'idle QP' "$kib" KiB
	print_row $type "$kib"
done
((${kib%.*} < AIM_KIB)) || MISSES+=("an idle QP of refnic_iwarp takes $AIM_KIB KiB or more")
report_misses
