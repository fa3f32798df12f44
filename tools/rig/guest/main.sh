# SPDX-License-Identifier: GPL-2.0
#
# main.sh MODE OPTIONS: the guest's first process, once everything is mounted. If the
# guest is to have systemd, that takes its place, and runs this again as a service.

export PATH=/usr/sbin:/usr/bin HOME=/root LC_ALL=C OUT=/out
LIBRARY=/src/tools/tests/lib/all.sh

# with_library SCRIPT ARGUMENT...
with_library() {
	bash -c '. "$1"; shift; . "$0"' "$1" "$LIBRARY" "${@:2}"
}

mode_shell() {
	echo "The checkout is in /src, modprobe finds its modules, and the functions of"
	echo "tools/tests/lib are loaded. 'exit' ends the guest."
	setsid -c -w bash --rcfile "$LIBRARY" -i <>"/dev/$(</sys/class/tty/console/active)" >&0 2>&0
	return 0
}

mode_script() {
	stty -onlcr
	with_library /out/script && ! grep -qs ^fail /out/results
}

mode_test() {
	local command

	mapfile -d '' command </out/command
	CASE_PATTERN=${command[0]} SOAK=${command[1]} FUZZ_MINUTES=${command[2]} FUZZ_SEED=${command[3]} \
		with_library "${command[@]:4}" ||
		printf 'fail\tset-up\texit status %d\n' $? >>/out/results
	[[ -e /run/keep ]] || with_library tools/rig/guest/epilogue.sh
}

mode_hunt() {
	with_library tools/hunt/agent.sh
}

mode_peer() {
	with_library tools/rig/guest/peer.sh
}

# Opening a node such as /dev/loop-control is what loads its module.
start_udev() {
	kmod static-nodes --format=tmpfiles | systemd-tmpfiles --create --boot - &&
		/lib/systemd/systemd-udevd --daemon 2>/dev/null
}

# take_options WORDS
take_options() {
	[[ " $1 " != *' drop_in '* ]] || bash -c ". $LIBRARY; use_drop_in" || exit
	[[ " $1 " != *' udev '* ]] || start_udev || exit
}

cd /src || exit
take_options "${2:-}"
if (($$ == 1)) && [[ -b /dev/vdc ]]; then
	bash tools/rig/guest/disk.sh || exit
	if [[ -e /out/systemd ]]; then
		bash tools/rig/guest/systemd.sh "$1" || exit
		SYSTEMD_COLORS=0 exec /lib/systemd/systemd
	fi
fi
"mode_$1"
echo $? >/out/status
(($$ == 1)) || exit 0
echo 0 >/proc/sys/kernel/printk
exec busybox reboot -f -n
