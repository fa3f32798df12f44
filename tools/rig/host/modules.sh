# SPDX-License-Identifier: GPL-2.0
#
# Builds our modules outside the checkout, and lays out what a guest boots.

BOOT_MODULES=(
	# For the guest's root and the host's folders.
	virtio_pci virtio_blk ext4 overlay 9pnet_virtio 9p
	# Nearly every test needs these, and the snapshot has them for nothing.
	rdma_cm ib_uverbs iscsi_target_mod libiscsi sd_mod
)

# Empty, or what the guests' modules are instrumented for, with kbuild's variables.
INSTRUMENTED=
INSTRUMENTATION=()

# sources TEST...: prints the checkout's files that pass these tests of find's,
# each followed by a NUL.
sources() {
	find . -name .git -prune -o -type f ! -name '*.mod.c' \( "$@" \) -printf '%P\0' | sort -z
}

# kbuild 6.12 writes objects beside their sources, so it gets a tree of links.
link_sources() {
	local file files

	mapfile -d '' files < <(sources -name 'Kbuild*' -o -name Makefile -o -name '*.[ch]')
	mkdir -p "$1"
	(cd "$1" && dirname -z -- "${files[@]}" | xargs -0 mkdir -p)
	find "$1" -xtype l -delete
	for file in "${files[@]}"; do
		[[ -L $1/$file ]] || ln -s "$PWD/$file" "$1/$file"
	done
}

# kbuild DIR ARGUMENT...: builds the working directory's sources in DIR. Messages
# name the sources.
kbuild() {
	local dir=$1 drop_in=m

	! grep -qxE 'CONFIG_RDMA_(RXE|SIW)=y' "$KERNEL_BUILD/.config" || drop_in=n
	link_sources "$dir"
	resumable "$dir" make -s -C "$KERNEL_BUILD" M="$dir" -j"$(nproc)" CONFIG_REFNIC_DROP_IN=$drop_in \
		CONFIG_REFNIC_TEST_MODULES=m CONFIG_DEBUG_INFO_BTF_MODULES= "${@:2}" modules 2>&1 |
		sed -u "s|$dir/||g"
}

# copy_modules DIR: a guest would be slow to read their debug information.
copy_modules() (
	local object

	cd "$1" || return
	while read -r object; do
		cp "${object%.o}.ko" "$GUEST_DIR/symbols"
		"${CROSS_COMPILE}strip" --strip-debug -o "$OUR_MODULES/$(basename "$object" .o).ko" \
			"${object%.o}.ko"
	done <modules.order
)

# Its sources are the user's, so it is built afresh. It may use our include/.
build_own_module() (
	local dir=$WORK/objects-own

	[[ -f $MODULE/Kbuild || -f $MODULE/Makefile ]] ||
		die "MODULE=$MODULE: not a folder with a Kbuild or a Makefile"
	cd -- "$MODULE" || return
	rm -rf "$dir"
	kbuild "$dir" KCFLAGS="-g -I$1/include" KBUILD_EXTRA_SYMBOLS="$1/Module.symvers" >&2 ||
		die "MODULE=$MODULE does not build"
	copy_modules "$dir"
)

# build_objects DIR
build_objects() {
	# Enough for an oops, where the kernel's own options ask for no more.
	local lines=-g1

	! grep -qx CONFIG_DEBUG_INFO=y "$KERNEL_BUILD/.config" || lines=
	kbuild "$1" KCFLAGS="$lines" "${INSTRUMENTATION[@]}" >&2 || die "the modules do not build"
}

# Copies out of DIR under its lock, so that a later build cannot change a run.
build_and_copy() {
	build_objects "$1"
	copy_modules "$1"
	[[ -z ${MODULE:-} ]] || locked "$WORK/objects-own" build_own_module "$1"
}

copy_without_debug() {
	local name

	kbuild "$1" CONFIG_REFNIC_DEBUG=n CONFIG_RDMA_HANDOVER=n CONFIG_REFNIC_TEST_MODULES= >&2 ||
		die "the modules do not build with CONFIG_REFNIC_DEBUG=n"
	for name in core/refnic roce/refnic_roce iwarp/refnic_iwarp; do
		"${CROSS_COMPILE}strip" --strip-debug -o "$2/${name#*/}.ko" "$1/drivers/refnic/$name.ko"
	done
}

# add_without_debug KERNEL: follows prepare_guest. Adds a second build of the NIC.
add_without_debug() (
	local objects=$WORK/objects-$1$VARIANT-without-debug dir

	need_kernel "$1"
	dir=$(echo "$RUN_DIR/guest-$1"/ours/lib/modules/*)/without_debug
	mkdir "$dir"
	locked "$objects" copy_without_debug "$objects" "$dir"
)

make_initramfs() {
	local dir=$GUEST_DIR/initramfs module n=100
	local show=(modprobe -C /dev/null -d "$GUEST_DIR/plain" -S "$RELEASE" --show-depends)

	mkdir -p "$dir/modules"
	cp "$ROOTFS/busybox" tools/rig/guest/init "$dir"
	# Where a kernel has this driver, ext4 needs it.
	{ "${show[@]}" -q crc32c_generic || true; "${show[@]}" -a "${BOOT_MODULES[@]}"; } |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
		while read -r module; do
			cp "$module" "$dir/modules/$((n++))-${module##*/}"
		done
	(cd "$dir" && find . | cpio --quiet -o -H newc -R 0:0) >"$GUEST_DIR/initramfs.cpio"
	cat "$KERNEL_BOOT/vmlinuz" "$dir/init" "$dir"/modules/* | digest >"$GUEST_DIR/digest"
}

# Indexes "ours" twice. The drop-in's modules are only in the index that use_drop_in mounts.
index_ours() {
	local tree=lib/modules/$RELEASE with=$GUEST_DIR/with-drop-in

	if [[ ! -e $OUR_MODULES/rdma_rxe.ko ]]; then
		depmod -b "$GUEST_DIR/ours" "$RELEASE"
		return
	fi
	cp -al "$GUEST_DIR/ours" "$with"
	rm "$OUR_MODULES"/{rdma_rxe,siw}.ko
	mkdir "$with/$tree/updates"
	mv "$with/$tree"/extra/{rdma_rxe,siw}.ko "$with/$tree/updates"
	depmod -b "$with" "$RELEASE" &
	depmod -b "$GUEST_DIR/ours" "$RELEASE"
	wait $!
	mv "$with/$tree"/modules.{dep,alias}.bin "$with/$tree/updates"
	mv "$with/$tree/updates" "$GUEST_DIR/ours/$tree"
	rm -r "$with"
}

# use_guest KERNEL: what the next guests boot.
use_guest() {
	GUEST_DIR=$RUN_DIR/guest-$1
}

# prepare_guest KERNEL: fills $GUEST_DIR with an initramfs and two module trees:
# "plain" is the kernel's own, and "ours" adds this checkout's, and its programs.
prepare_guest() {
	local tree objects=$WORK/objects-$1$VARIANT${INSTRUMENTED:+-$INSTRUMENTED} groups=stock

	[[ $1$VARIANT == stock ]] || groups=kernel
	need_packages guest $MACHINE $groups
	[[ -n $KVM ]] || probe_kvm
	need_installed_disk
	need_rootfs
	need_kernel "$1"
	RELEASE=$(ls "$KERNEL_BOOT/lib/modules")
	use_guest "$1"
	mkdir -p "$GUEST_DIR/symbols"
	ln -s "$KERNEL_BUILD" "$GUEST_DIR/symbols/kernel"
	for tree in plain ours; do
		cp -al "$KERNEL_BOOT" "$GUEST_DIR/$tree"
		cp "$KERNEL_BUILD/.config" "$GUEST_DIR/$tree/lib/modules/$RELEASE/config"
	done
	OUR_MODULES=$GUEST_DIR/ours/lib/modules/$RELEASE/extra
	say "building the modules for Linux $RELEASE ($1)"
	mkdir "$OUR_MODULES"
	locked "$objects" build_and_copy "$objects"
	[[ $MACHINE != amd64 ]] || make_programs "$OUR_MODULES/../programs"
	index_ours
	make_initramfs
}
