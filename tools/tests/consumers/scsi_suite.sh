# SPDX-License-Identifier: GPL-2.0
# rig: stock=1 cpus=1 long=1 timeout=2400
#
# libiscsi's suite of SCSI tests, through the generic device. What passes over
# iSCSI/TCP must pass through siser and sisert, on the same kind of backstore.

. tools/tests/faults/lib.sh

# run_suite NAME: on $DISK. Leaves lines of "SUITE.TEST VERDICT" in $OUT/NAME.
run_suite() {
	# It fails if any test does.
	iscsi-test-cu --dataloss --test=SCSI "$(generic_device "$DISK")" >"$OUT/$1.log" 2>&1 || true
	assert grep -q 'Run Summary' "$OUT/$1.log"
	awk '/^Suite:/ { suite = $2 } /^  Test:/ { test = suite "." $2 }
		match($0, /(^|\.\.\.)(passed|FAILED)$/) { print test, substr($0, length($0) - 5) }' \
		"$OUT/$1.log" | sort >"$OUT/$1"
	echo "$1: $(grep -c passed "$OUT/$1") of $(wc -l <"$OUT/$1") tests pass"
}

# as_over_tcp TYPE
as_over_tcp() {
	open_disk "$1" 0
	run_suite "$1"
	assert_eq "$(grep passed "$OUT/tcp" | comm -23 - "$OUT/$1")" '' 'what passes only over TCP'
}

modprobe -a sg iscsi_tcp
load_target sisert
# ExtendedCopy.Simple sends a command of 1 MiB, which the generic device cannot split.
load_initiator siser max_sectors=2048
make_veth
make_backstore ram mib=8
ISER=0 make_target ram
login iface=default
DISK=$(find_disk)
run_suite tcp
assert test "$(grep -c passed "$OUT/tcp")" -gt 100

test_case refnic_roce as_over_tcp refnic_roce
test_case refnic_iwarp as_over_tcp refnic_iwarp
