# SPDX-License-Identifier: GPL-2.0
#
# The guest's first process. The kernel's command line sets rig_mode.

export PATH=/usr/sbin:/usr/bin HOME=/root LC_ALL=C OUT=/out
LIBRARY=/src/tools/tests/lib/all.sh

set_up_system() {
	mount -t proc proc /proc
	mount -t sysfs sys /sys
	mount -t debugfs debug /sys/kernel/debug
	[[ ! -d /sys/kernel/tracing ]] || mount -t tracefs trace /sys/kernel/tracing
	mkdir -p /dev/shm /dev/pts /run/lock /etc/target
	mount -t tmpfs tmp /tmp
	mount -t devpts pts /dev/pts
	ln -s /proc/self/fd /dev/fd
	ln -s fd/0 /dev/stdin
	ln -s fd/1 /dev/stdout
	ln -s fd/2 /dev/stderr
	echo guest >/proc/sys/kernel/hostname
	echo on >/proc/sys/kernel/printk_devkmsg
	ip link set lo up
	[[ -d /sys/kernel/config ]] || modprobe configfs
	mount -t configfs config /sys/kernel/config
	# The console was quiet for the boot. A report from then still counts.
	dmesg --level=emerg,alert,crit,err,warn | grep -A 40 -E 'BUG:|WARNING:|UBSAN:'
	echo "${rig_loglevel:?}" >/proc/sys/kernel/printk
}

# with_library SCRIPT ARGUMENT...
with_library() {
	bash -c '. "$1"; shift; . "$0"' "$1" "$LIBRARY" "${@:2}"
}

mode_shell() {
	echo "The checkout is in /src, modprobe finds its modules, and the functions of"
	echo "tools/tests/lib are loaded. 'exit' ends the guest."
	setsid -c -w bash --rcfile "$LIBRARY" -i <>/dev/ttyS0 >&0 2>&0
	return 0
}

mode_script() {
	stty -onlcr
	with_library /out/script && ! grep -qs ^fail /out/results
}

mode_test() {
	local command

	mapfile -d '' command </out/command
	CASE_PATTERN=${command[0]} with_library "${command[@]:1}" ||
		printf 'fail\tset-up\texit status %d\n' $? >>/out/results
	with_library tools/rig/guest/epilogue.sh
}

mode_peer() {
	echo peer >/proc/sys/kernel/hostname
	with_library tools/rig/guest/peer.sh
}

set_up_system
cd /src || exit
"mode_${rig_mode:?}"
echo $? >/out/status
echo 1 >/proc/sys/kernel/printk
busybox reboot -f
