# SPDX-License-Identifier: GPL-2.0
#
# The tutorial's module does what the tutorial says, on each kind of device.
#
# rig: cpus=1

# moves PATH
moves() {
	modprobe handover_sample address="$TARGET_IP"
	rmmod handover_sample
	assert_logged "handover_sample: rdma1: protection $1.*handover_sample: rdma0: protection $1"
	assert_logged 'handover_sample: moved 64 blocks; the last has the reference tag 1063'
}

catches_a_wrong_lba() {
	assert_fails modprobe handover_sample address="$TARGET_IP" claimed_lba=7
	assert_logged 'handover_sample: block 0 has a bad tag: 7, not 1000'
}

names_a_bad_address() {
	assert_fails modprobe handover_sample address=nowhere
	assert_logged 'handover_sample: cannot connect through address="nowhere"'
}

test_case 'a bad address' names_a_bad_address
for link in refnic_roce/offloaded 'siw/in software'; do
	make_fabric "${link%/*}"
	test_case "${link%/*}: it moves its buffer" moves "${link#*/}"
	test_case "${link%/*}: it catches a wrong LBA" catches_a_wrong_lba
	clear_network
done
