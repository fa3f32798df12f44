# SPDX-License-Identifier: GPL-2.0
#
# A protected disk under a load that keeps a record of its writes.

. tools/tests/faults/lib.sh

# shellcheck disable=SC2034 # for the tests
TYPES=(refnic_roce refnic_iwarp)
LEDGER=/lib/modules/$(uname -r)/programs/ledger
LEDGER_IO_FAILED=3

# rounds SHORT FULL: prints the second under "make soak".
rounds() {
	((SOAK)) && echo "$2" || echo "$1"
}

# await_writes COUNT: until the disk has completed that many more.
await_writes() {
	wait_for writes_beyond "$DISK" $(($(disk_writes "$DISK") + $1))
}

start_load() {
	"$LEDGER" load "$DISK" /tmp/ledger &
	LOAD=$!
	trap 'kill "$LOAD"' EXIT
	await_writes 8
}

# stop_load [STATUS]: which it may end in, besides 0.
stop_load() {
	local status=0

	trap - EXIT
	kill "$LOAD" 2>/dev/null || true
	wait "$LOAD" || status=$?
	((!status)) || assert_eq $status "${1:-0}" 'the status of the load'
}

abandon_load() {
	stop_load $LEDGER_IO_FAILED
}

audit() {
	"$LEDGER" audit "$DISK" /tmp/ledger || fail 'an acknowledged write is not on the disk'
}

# open_protected_disk TYPE
open_protected_disk() {
	rm -f /tmp/ledger
	open_disk "$1" 1
	assert_protected "$DISK"
}
