# SPDX-License-Identifier: GPL-2.0
#
# What a user adds to a guest arrives there, and the script's results come back.

FOLDER="$OUT/a folder, \$(with) 'signs'"

takes_things() {
	mkdir "$FOLDER"
	echo question >"$FOLDER/in"
	cat >"$OUT/script" <<-'EOT'
		# rig: timeout=300
		modprobe -a siw smc scsi_dh_alua
		udevadm control --ping
		losetup --find
		grep -qx CONFIG_SMC=m "/boot/config-$(uname -r)"
		is_drop_in siw
		use_kernel_drivers
		modprobe siw
		sed s/question/answer/ /share/in >/share/out
		exit 7
	EOT
	attempt env KERNEL=stock DROP_IN=1 SHARE="$FOLDER" RUN="$OUT/script" tools/rig/rig vm
	# shellcheck disable=SC2153 # attempt sets it
	assert_eq "$STATUS" 7 'the exit status'
	assert reads "$FOLDER/out" answer
}

# chooses KVM QEMU_STATUS
chooses() {
	local MACHINE=amd64 QEMU=$OUT/qemu

	. tools/rig/host/cache.sh
	. tools/rig/host/qemu.sh
	# shellcheck disable=SC2317 # probe_kvm calls it
	host_has_kvm() { true; }
	printf '#!/bin/sh\necho no access; exit %d\n' "$2" >"$QEMU"
	chmod +x "$QEMU"
	probe_kvm 2>"$OUT/said"
	assert_eq "$KVM" "$1" KVM
	((KVM)) || assert grep 'guests are emulated.*no access' "$OUT/said"
}

reads_blktests() {
	local tab=$'\t' results

	results=$(awk -f tools/blktests/results.awk <<-EOT
		a/001 (one)
		a/001 (one)   [passed]
		    runtime    ...  1.0s
		a/002 => sda (two) [failed]
		    runtime  1.0s  ...  2.0s
		    --- expected
		    +++ seen
		    @@ -1 +1,3 @@
		     as expected
		    +the first cause
		    +the second
		a/***   [not run]
		    a module is missing
	EOT
	)
	assert_eq "${results//$tab/|}" 'pass|a/001 (one)|
fail|a/002 => sda (two)|+the first cause
skip|a/***|a module is missing' 'the results'
}

unset T KSRC CONFIG MODULE PACKAGES
test_case 'SHARE, DROP_IN, udev, all modules and the exit status' takes_things
test_case 'KVM is used if QEMU starts with it' chooses 1 0
test_case 'guests are emulated if it does not' chooses 0 1
test_case "blktests' output is read" reads_blktests
