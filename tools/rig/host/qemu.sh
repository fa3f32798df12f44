# SPDX-License-Identifier: GPL-2.0
#
# Boots guests. None has a route out: a guest has no network device, or one
# that leads to its peer through a local socket.

# What a script may change with a line such as "# rig: timeout=600 peer=1".
declare -A GUEST=([timeout]=900 [memory]=1536 [cpus]=2 [peer]=0 [icount]=0 [loglevel]=5)

read_directives() {
	local word words

	read -r -a words <<<"$(sed -n 's/^# rig: //p' "$1" | tr '\n' ' ')"
	for word in "${words[@]}"; do
		[[ $word =~ ^([a-z]+)=([0-9]+)$ && -v GUEST[${BASH_REMATCH[1]}] ]] ||
			die "$1: '$word' is not NAME=NUMBER with a name from: ${!GUEST[*]}"
		GUEST[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]}
	done
}

# Emulated, "rep movsb" moves one byte at a time, hence no ERMS and no FSRM.
cpu_options() {
	if ((GUEST[icount])); then
		echo -accel tcg -smp 1 -icount shift=0,sleep=off -cpu max,-erms,-fsrm
	elif [[ -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
		echo -accel kvm -smp "${GUEST[cpus]}" -cpu host
	else
		echo -accel tcg -smp "${GUEST[cpus]}" -cpu max,-erms,-fsrm,-la57
	fi
}

# qemu DIR MODE MODULE_TREE OPTION...: becomes QEMU, with the console on
# standard input and output. DIR is the guest's /out.
qemu() {
	local dir=$1 mode=$2 tree=$RUN_DIR/$3 cpu signals=on
	local share=local,security_model=none,multidevs=remap

	read -r -a cpu <<<"$(cpu_options)"
	[[ $mode != shell ]] || signals=off
	exec timeout --foreground -k 5 "${GUEST[timeout]}" \
		qemu-system-x86_64 -nodefaults -no-reboot -display none \
		"${cpu[@]}" -m "${GUEST[memory]}" \
		-chardev stdio,id=console,signal="$signals" -serial chardev:console \
		-kernel "$tree/vmlinuz" -initrd "$RUN_DIR/initramfs.cpio" \
		-append "console=ttyS0 loglevel=1 panic=-1 oops=panic mitigations=off \
			 no_timer_check tsc=reliable cryptomgr.notests \
			 rig_mode=$mode rig_loglevel=${GUEST[loglevel]}" \
		-drive "file=$ROOTFS/disk.img,format=raw,if=virtio,readonly=on" \
		-virtfs "$share,mount_tag=src,readonly=on,path=${PWD//,/,,}" \
		-virtfs "$share,mount_tag=modules,readonly=on,path=$tree/lib/modules" \
		-virtfs "$share,mount_tag=out,path=$dir" "${@:4}"
}

# Prints QEMU's options for one end of a wire and of a line for commands.
link_options() {
	local sockets=$1 server=$2 mac=$3

	printf '%s\n' \
		-netdev "stream,id=wire,server=$server,addr.type=unix,addr.path=$sockets/wire" \
		-device "virtio-net-pci,netdev=wire,romfile=,mac=$mac" \
		-chardev "socket,id=control,path=$sockets/control,server=$server${4:-}" \
		-device virtio-serial-pci -device virtserialport,chardev=control,nr=1
}

# The peer has none of our modules, and does what on_peer tells it.
run_pair() {
	local dir=$1 sockets options peer

	# The path of a socket is limited to 107 bytes, which the cache may exceed.
	sockets=$(mktemp -d /tmp/refnic-XXXXXX)
	mkdir "$dir/peer"
	mapfile -t options < <(link_options "$sockets" on 02:00:00:00:00:02 ,wait=off)
	qemu "$dir/peer" peer plain "${options[@]}" </dev/null >"$dir/peer/console" 2>&1 &
	peer=$!
	until [[ -S $sockets/wire && -S $sockets/control ]] || ! kill -0 "$peer"; do
		sleep 0.1
	done
	mapfile -t options < <(link_options "$sockets" off 02:00:00:00:00:01)
	(qemu "$dir" "$2" ours "${options[@]}") || true
	kill "$peer" 2>/dev/null || true
	wait "$peer" || true
	rm -rf "$sockets"
}

# run_guests DIR MODE: a guest that ends in order leaves its status in DIR/status.
run_guests() {
	if ((GUEST[peer])); then
		run_pair "$1" "$2"
	else
		(qemu "$1" "$2" ours) || true
	fi
}
