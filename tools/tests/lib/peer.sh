# SPDX-License-Identifier: GPL-2.0
#
# Two guests, for a script that says "# rig: peer=1". Each has an eth0, and the
# peer has this library but none of our modules.

open_control() {
	[[ ! -v CONTROL ]] || return 0
	modprobe virtio_net
	wait_for compgen -G '/dev/vport*p1' >/dev/null
	exec {CONTROL}<>"$(compgen -G '/dev/vport*p1')"
}

# on_peer COMMAND...: runs it there, with its output and status here.
on_peer() {
	local output status

	echo "${*@Q}" >&"$CONTROL"
	IFS= read -r -d '' output <&"$CONTROL"
	read -r status <&"$CONTROL"
	printf %s "$output"
	return "$status"
}

# address_eth0 IPV4 IPV6: both guests start from one snapshot, with one MAC address.
address_eth0() {
	put /proc/sys/net/ipv6/conf/eth0/accept_dad 0
	ip -batch - <<-EOT
		address flush dev eth0 scope global
		link set eth0 down
		link set eth0 address 02:00:00:00:00:0${1##*.} up
		address add $1/24 dev eth0
		address add $2/64 dev eth0 nodad
	EOT
}

# join_peer target|initiator: gives this guest the addresses of that role, and
# the peer those of the other. Call it first outside any case.
join_peer() {
	local target=("$TARGET_IP" "$TARGET_IP6") initiator=("$INITIATOR_IP" "$INITIATOR_IP6")

	open_control
	if [[ $1 == target ]]; then
		address_eth0 "${target[@]}"
		on_peer address_eth0 "${initiator[@]}"
	else
		address_eth0 "${initiator[@]}"
		on_peer address_eth0 "${target[@]}"
	fi
}
