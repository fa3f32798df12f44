# SPDX-License-Identifier: GPL-2.0
#
# Boots guests. None has a route out: a guest has no network device, or one
# that leads to its peer through a local socket.

# What a script may change with a line such as "# rig: timeout=600 peer=1".
declare -A GUEST=(
	[timeout]=900 [memory]=1536 [cpus]=2 [peer]=0 [icount]=0 [loglevel]=5 [boots]=1
	[stock]=0 [bench]=0 [long]=0 [soak]=0 [compiler]=0 [e1000e]=0 [disk]=0 [systemd]=0
	[parallel]=0 [swiotlb]=1 [udev]=0 [packages]=''
)
DEBUGGER=()
KVM=
DISK_SIZE=256M
# A benchmark counts instructions from a real boot. A hunt wants that clock, but a snapshot too.
HUNTING=0

read_directives() {
	local word words

	read -r -a words <<<"$(sed -n 's/^# *rig://p' <"$1" | tr '\r\n' '  ')"
	for word in "${words[@]}"; do
		[[ $word =~ ^(packages)=(($PACKAGE_NAME,?)+)$ ||
			$word =~ ^([a-z0-9]+)=([0-9]+)$ && -v GUEST[${BASH_REMATCH[1]}] ]] ||
			die "$1: '$word' is neither packages=NAME,NAME nor NAME=NUMBER with one of: ${!GUEST[*]}"
		GUEST[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]}
	done
	((!GUEST[systemd])) || GUEST[disk]=1
}

# Some virtual machines have /dev/kvm, but no hardware behind it.
host_has_kvm() {
	[[ -e /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo
}

# Sets KVM. Only QEMU can tell whether this user may use it, and whether it works.
probe_kvm() {
	local said

	KVM=0
	[[ $MACHINE == amd64 ]] && host_has_kvm || return 0
	if said=$(timeout 20 "$QEMU" -nodefaults -display none -S -accel kvm -cpu host \
		-monitor stdio 2>&1 <<<quit); then
		KVM=1
	else
		say "guests are emulated, because KVM does not work: ${said%%$'\n'*}"
	fi
}

use_kvm() {
	((KVM && !GUEST[icount]))
}

# A kernel with jump labels patches its own code whenever a static key changes. QEMU 7.2
# may then run the stale code on another host thread, and the guest dies of "Oops: int3".
# So one thread emulates all the processors of such a kernel.
tcg_threads() {
	if ((!GUEST[parallel])) && grep -qx CONFIG_JUMP_LABEL=y "$GUEST_DIR/symbols/kernel/.config"; then
		echo single
	else
		echo multi
	fi
}

# Prints QEMU's options for the hardware, one to a line. Emulation is the reason
# for most: "rep movsb" (ERMS, FSRM) moves a byte at a time, ACPI takes a minute
# to start under KASAN, a program at a new address starts slower, and a busy host
# stalls a guest for long.
machine_options() {
	local sleep=off board=pc,acpi=off console=ttyS0 nic=virtio-net-pci kernel=(
		loglevel=1 panic=-1 oops=panic printk.devkmsg=on hostname=guest
		mitigations=off no_timer_check tsc=reliable cryptomgr.notests pty.legacy_count=0
		norandmaps watchdog_thresh=60 rcupdate.rcu_cpu_stall_timeout=120
	)

	# Virtio devices map nothing, so this is for links with real_dma=1.
	((!GUEST[swiotlb])) || kernel+=(swiotlb=force)
	if [[ $MACHINE == arm64 ]]; then
		board=virt console=ttyAMA0
		# Unless it is asked for another size than the default, a small machine gets 1 or 2 MiB.
		kernel+=(swiotlb=65536)
		printf '%s\n' -accel tcg -smp "${GUEST[cpus]}" -cpu cortex-a72
	elif ((GUEST[icount])); then
		# A clock that leaps over idle time would run out on whoever waits for a peer.
		((!GUEST[peer])) || sleep=on
		# It also leaps while the guest waits for the host's disk. Ticks keep those leaps short.
		((!HUNTING)) || kernel+=(nohz=off)
		# A hunt adds links for each trial, and each would post 512 receives for the CM.
		((!HUNTING)) || kernel+=(ib_core.recv_queue_size=64)
		printf '%s\n' -accel tcg -smp 1 -icount "shift=0,sleep=$sleep" -cpu max,-erms,-fsrm
		[[ -z ${PLUGIN:-} ]] || printf '%s\n' -plugin "$PLUGIN"
	elif use_kvm; then
		printf '%s\n' -accel kvm -smp "sockets=${GUEST[cpus]}" -cpu host
	else
		printf '%s\n' -accel "tcg,thread=$(tcg_threads)" -smp "sockets=${GUEST[cpus]}" \
			-cpu max,-erms,-fsrm,-la57
	fi
	printf '%s\n' -machine "$board" -m "${GUEST[memory]}" -append "console=$console ${kernel[*]}" \
		-drive "file=$(root_disk),format=raw,if=virtio,readonly=on"
	((!GUEST[e1000e])) || nic=e1000e
	((!GUEST[peer])) || printf '%s\n' -device "$nic,netdev=wire,romfile=" \
		-device virtio-serial-pci -device virtserialport,chardev=control,nr=1
	# In a late slot, so that the other disks keep their names.
	((!GUEST[disk])) || printf '%s\n' -device virtio-blk-pci,drive=disk,addr=0x10
}

# qemu DIR ORDERS MODULE_TREE OPTION...: becomes QEMU. DIR is the guest's /out.
# Without the global state, a guest that was saved while stopped resumes by itself.
qemu() {
	local dir=$1 tree=$GUEST_DIR/$3 share=local,security_model=none,multidevs=remap machine
	local users=${SHARE:-$dir}

	((!GUEST[compiler])) || tree=$GUEST_DIR/plain
	mapfile -t machine < <(machine_options)
	printf '%-511s\n' "$2" >"$dir/orders"
	exec timeout --foreground -k 5 "${GUEST[timeout]}" \
		"$QEMU" -nodefaults -no-reboot -display none "${machine[@]}" \
		-global migration.store-global-state=off \
		-kernel "$tree/vmlinuz" -initrd "$GUEST_DIR/initramfs.cpio" \
		-drive "file=$dir/orders,format=raw,if=virtio,readonly=on" \
		-virtfs "$share,mount_tag=src,readonly=on,path=${PWD//,/,,}" \
		-virtfs "$share,mount_tag=modules,readonly=on,path=$tree/lib/modules" \
		-virtfs "$share,mount_tag=share,path=${users//,/,,}" \
		-virtfs "$share,mount_tag=out,path=$dir" "${@:4}"
}

# Types into QEMU's monitor, and gives up when QEMU no longer reads. Under
# emulation, a guest that runs while it is saved can come back with stale pages.
save_when_ready() {
	until grep -qs 'ready for the snapshot' "$1/console"; do
		sleep 0.5
		echo || return
	done
	printf '%s\n' stop 'migrate_set_parameter max-bandwidth 100G' \
		"migrate \"exec:cat >${2@Q} && touch ${1@Q}/saved\"" quit
}

take_snapshot() {
	local dir=$RUN_DIR/snapshot-$BASHPID ends=()

	mkdir "$dir"
	((!GUEST[peer])) || ends=(-netdev 'hubport,id=wire,hubid=0' -chardev 'null,id=control')
	((!GUEST[disk])) || ends+=(-drive "if=none,id=disk,driver=null-co,size=$DISK_SIZE,read-zeroes=on")
	save_when_ready "$dir" "$1" |
		qemu "$dir" '' plain "${ends[@]}" -serial "file:$dir/console" -monitor stdio \
			>/dev/null 2>"$dir/errors" || true
	cat "$dir/errors" "$dir/console"
	[[ -e $dir/saved ]]
}

# Sets START, the options that skip the boot. Emulated, a boot takes longer than
# most tests, so each kind of machine boots once and is then restored.
need_snapshot() {
	local file

	((!GUEST[compiler])) || need_compiler_disk
	need_installed_disk
	START=()
	! use_kvm && ((!GUEST[icount] || HUNTING)) || return 0
	file=$CACHE/snapshot-$({
		cat "$GUEST_DIR/digest"
		machine_options
		declare -f qemu save_when_ready
		"$QEMU" --version
	} | digest)
	cached "$file" 1 step 'booting a guest, once, to take a snapshot' take_snapshot
	touch "$file"
	find "$CACHE" -maxdepth 1 -name 'snapshot-*' ! -name '*.*' -mtime +7 -delete
	START=(-incoming "exec:cat ${file@Q}")
}

# print_orders MODE MODULE_TREE: for the guest's init. A peer without our modules has no drop-in.
print_orders() {
	local orders=("$1" "${GUEST[loglevel]}")

	[[ -z ${SHARE:-} ]] || orders+=(share)
	[[ ${DROP_IN:-0}/$2/${GUEST[compiler]} != 1/ours/0 ]] || orders+=(drop_in)
	((!GUEST[udev] || GUEST[systemd])) || orders+=(udev)
	echo "${orders[*]}"
}

# start_guest DIR MODE MODULE_TREE OPTION...: with the console on standard input
# and output. In a shell, ^C belongs to the guest.
start_guest() {
	local signals=on disk=() copy=

	[[ $2 != shell ]] || signals=off
	[[ $2 != @(shell|script) ]] || copy=,logfile=$1/console
	((!GUEST[systemd])) || : >"$1/systemd"
	if ((GUEST[disk])); then
		[[ -e $1/disk.ext4 ]] || mke2fs -q -t ext4 -b 4096 "$1/disk.ext4" "$DISK_SIZE" >/dev/null
		disk=(-drive "if=none,id=disk,format=raw,file=$1/disk.ext4")
	fi
	qemu "$1" "$(print_orders "$2" "$3")" "$3" "${START[@]}" "${disk[@]}" "${@:4}" \
		-chardev "stdio,id=console,signal=$signals$copy" -serial chardev:console
}

# run_guest DIR MODE OPTION...: a guest can still hang after it has left its status.
run_guest() {
	(start_guest "$1" "$2" ours "${DEBUGGER[@]}" "${@:3}") || rm -f "$1/status"
}

# run_guests DIR MODE: follows need_snapshot. A guest that ends in order leaves
# its status in DIR/status.
run_guests() {
	if ((GUEST[peer])); then
		run_pair "$1" "$2"
	else
		run_guest "$1" "$2"
	fi
}
