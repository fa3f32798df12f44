# SPDX-License-Identifier: GPL-2.0
#
# libiscsi's SCSI tests, through the generic device. Of those in $SCSI_TESTS, what passes
# over iSCSI/TCP must pass through siser and sisert.

. tools/tests/debug/lib.sh

# run_suite NAME: on $DISK. Leaves lines of "SUITE.TEST VERDICT" in $OUT/NAME.
run_suite() {
	# iscsi-test-cu fails if any test does, and some fail over TCP too.
	iscsi-test-cu --dataloss --test="$SCSI_TESTS" "$(generic_device "$DISK")" \
		>"$OUT/$1.log" 2>&1 || true
	assert grep -q 'Run Summary' "$OUT/$1.log"
	awk '/^Suite:/ { suite = $2 } /^  Test:/ { test = suite "." $2 }
		match($0, /(^|\.\.\.)(passed|FAILED)$/) { print test, substr($0, length($0) - 5) }' \
		"$OUT/$1.log" | sort >"$OUT/$1"
	echo "$1: $(grep -c passed "$OUT/$1") of $(wc -l <"$OUT/$1") tests pass"
}

load_fabrics() {
	modprobe -a sg iscsi_tcp
	load_target sisert
	# ExtendedCopy.Simple sends a command of 1 MiB, which the generic device cannot split.
	load_initiator siser max_sectors=2048
}

# take_baseline PROTECTION COUNT: more than so many tests pass over TCP.
take_baseline() {
	clear_storage
	clear_network
	make_veth
	make_backstore ram mib=8 pi_prot_type="$1" pi_prot_verify=0
	ISER=0 make_target ram
	login iface=default
	DISK=$(find_disk)
	BASELINE=tcp-$1
	run_suite "$BASELINE"
	assert test "$(grep -c passed "$OUT/$BASELINE")" -gt "$2"
}

# as_over_tcp TYPE PROTECTION: compares with the latest baseline.
as_over_tcp() {
	open_disk "$1" "$2"
	((!$2)) || assert_protected "$DISK"
	run_suite "$1-$2"
	assert_eq "$(grep passed "$OUT/$BASELINE" | comm -23 - "$OUT/$1-$2")" '' \
		'what passes only over TCP'
}
