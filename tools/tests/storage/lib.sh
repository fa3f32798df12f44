# SPDX-License-Identifier: GPL-2.0
#
# Protected disks as an administrator meets them, with nothing but the usual tools.

WIRE=/sys/module/inject_wire/parameters
ALARMS='protection error|bad [a-z]+ tag|tag error|DIFv1|PI error|I/O error|connection failed'

# A block whose guard is d0db, the check value of the T10 CRC. Leading zeros do not count.
KNOWN=/tmp/known

make_known_block() {
	{
		head -c 503 /dev/zero
		printf 123456789
	} >$KNOWN
}

# make_protected_disk: scsi_debug, which stores and checks tuples. Sets BACKING_DISK.
make_protected_disk() {
	local disks

	modprobe -a sd_mod
	modprobe scsi_debug dif=1 dix=1 delay=0 lbpu=1 lbpws=1 dev_size_mb=16
	wait_for logged 'Attached SCSI disk'
	disks=(/sys/bus/pseudo/drivers/scsi_debug/adapter0/host*/target*/*/block/*)
	# shellcheck disable=SC2034 # for the tests
	BACKING_DISK=/dev/${disks[0]##*/}
}

# assert_format DISK none|1|3
assert_format() {
	local format=T10-DIF-TYPE$2-CRC

	[[ $2 != none ]] || format=none
	assert_eq "$(<"/sys/block/${1##*/}/integrity/format")" "$format" 'the protection'
}

assert_no_alarm() {
	assert not logged "$ALARMS"
}

# write_known DISK LBA
write_known() {
	dd if=$KNOWN of="$1" seek="$2" oflag=direct status=none
}

# assert_known DISK LBA
assert_known() {
	dd if="$1" of=/tmp/back skip="$2" count=1 iflag=direct status=none
	assert cmp $KNOWN /tmp/back
}

# fails_if_damaged COMMAND...: flips a bit of the known block on the wire meanwhile.
fails_if_damaged() {
	put $WIRE/marker 23456789
	put $WIRE/offset 0
	put $WIRE/hit 0
	put $WIRE/mask 1
	attempt "$@" 2>/tmp/error
	put $WIRE/mask 0
	assert reads $WIRE/hit Y
	assert_match "$(</tmp/error)" 'Invalid or incomplete multibyte' 'the error'
}

# catches_damage DISK: in either direction, and a damaged write is not stored.
catches_damage() {
	write_known "$1" 5
	fails_if_damaged write_known "$1" 5
	fails_if_damaged assert_known "$1" 5
	assert_known "$1" 5
}

# use_path offloaded|'in software': for the next session between siser and sisert.
use_path() {
	local offload=N

	[[ $1 != offloaded ]] || offload=Y
	put /sys/module/siser/parameters/pi_offload $offload
	put /sys/module/sisert/parameters/pi_offload $offload
}

# assert_path PATH: both ends have said so.
assert_path() {
	assert_logged "siser: [0-9.:]+: connected through [a-z0-9]+, protection $1"
	assert_logged "sisert: [0-9.:]+: $INITIATOR_IQN on [a-z0-9]+: protection $1"
}

make_known_block

# allow_discard DISK: in Linux 7.3 LIO's page of block limits is too short for sd. On 6.12
# sd must find the mode by itself.
allow_discard() {
	[[ $(uname -r) != 6.12.* ]] || return 0
	put /sys/block/"${1##*/}"/device/scsi_disk/*/provisioning_mode unmap
}
