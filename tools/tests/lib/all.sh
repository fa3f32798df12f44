# SPDX-License-Identifier: GPL-2.0
#
# The guest's test library. The rig loads it before any script.

shopt -s nullglob inherit_errexit

. /src/tools/tests/lib/case.sh
. /src/tools/tests/lib/net.sh
. /src/tools/tests/lib/peer.sh
. /src/tools/tests/lib/target.sh
. /src/tools/tests/lib/initiator.sh
. /src/tools/tests/lib/teardown.sh

[[ $- == *i* ]] || strict_mode
