# SPDX-License-Identifier: GPL-2.0
#
# The kernel's SMC-R, RDS and RNBD. Debian 12 has neither smc-tools nor rds-tools, so the
# programs on their sockets are ours.

RNBD=/sys/class/rnbd-client/ctl

# smc_carries CONNECTIONS BYTES
smc_carries() {
	need_modules smc
	crosses $(($1 * $2)) $(($1 * $2)) run_python smc "$TARGET_IP" "$1" "$2"
}

# rds_moves send|write|read SIZE...
rds_moves() {
	local bytes

	need_modules rds_rdma
	bytes=$(sum "${@:2}")
	count run_python rds "$1" "$TARGET_IP" "$INITIATOR_IP" "${@:2}"
	if [[ $1 == read ]]; then
		assert_counted rdma0 rdma1 "$bytes"
	else
		assert_counted rdma1 rdma0 "$bytes"
	fi
}

unmap_disk() {
	put /sys/block/rnbd0/rnbd/unmap_device normal
	wait_for not compgen -G '/sys/class/rtrs-server/*' >/dev/null
}

# map_disk PATH...: the server's /dev/ram0 is /dev/rnbd0 until the case ends.
map_disk() {
	need_modules rnbd_server rnbd_client brd
	put "$RNBD/map_device" "sessname=test ${*/#/path=} device_path=/dev/ram0"
	trap unmap_disk EXIT
}

write_and_read() {
	dd if=/tmp/sent of=/dev/rnbd0 bs=1M oflag=direct status=none
	dd if=/dev/rnbd0 of=/tmp/received bs=1M count=2 iflag=direct status=none
}

# Fresh data must reach the server's disk, and come back.
rnbd_carries() {
	head -c 2M /dev/urandom >/tmp/sent
	crosses $((2 * MIB)) $((2 * MIB)) write_and_read
	assert cmp /tmp/sent /tmp/received
	dd if=/dev/ram0 of=/tmp/received bs=1M count=2 iflag=direct status=none
	assert cmp /tmp/sent /tmp/received
}

# rnbd_maps PATH
rnbd_maps() {
	map_disk "$1"
	rnbd_carries
}
