# SPDX-License-Identifier: GPL-2.0
#
# The guests' kernels. need_kernel turns a name into two folders, which are all
# that the rest of the rig knows of it:
#
#   $KERNEL_BUILD   what modules are built against
#   $KERNEL_BOOT    vmlinuz and lib/modules/RELEASE

SERIES=6.12
KERNEL_SOURCE=$CACHE/linux-source-$SERIES

# Debian ships some 4,000 modules. Indexing these few takes under a second.
STOCK_MODULES=(
	arch/x86/crypto crypto lib
	drivers/{block,nvme,target,uio,virtio}
	drivers/infiniband/{core,sw,ulp/iser,ulp/isert,ulp/srp,ulp/srpt}
	drivers/md/dm-{mod,multipath,round-robin}.ko.xz
	drivers/net/bonding drivers/net/{dummy,macvlan,net_failover,tun,veth,virtio_net}.ko.xz
	drivers/scsi/{'*iscsi*','scsi_*',sd_mod,sg}.ko.xz
	fs/{9p,configfs,ext4,jbd2,mbcache.ko.xz,netfs,overlayfs}
	fs/{lockd,nfs,nfs_common,nfsd,xfs}
	net/{802,8021q,9p,bridge,core,dns_resolver,llc,sched,sunrpc,tls} 'net/ipv?/*udp_tunnel.ko.xz'
)

# Compiled without KASAN's and UBSAN's checks. An emulated guest spends most of its
# time here, starting programs or inside another checker, and our modules hand
# these none of their memory. Locks, timers, work items and lists stay checked.
UNCHECKED=(
	arch/% fs/% mm/%
	kernel/{entry,module,rcu,trace}/% kernel/{extable,fork,stacktrace}.o
	kernel/locking/lockdep.o kernel/sched/{build_policy,core,fair}.o
	kernel/time/{hrtimer,tick-%,timekeeping}.o lib/{maple_tree,rbtree}.o
)

unpack_stock_headers() {
	local dir=$1 debs=$2 headers deb

	headers=$(dependency "linux-headers-$SERIES-amd64" ^linux-headers)
	download "$debs" "$headers" "$(dependency "$headers" -common)" \
		"$(dependency "$headers" ^linux-kbuild)"
	for deb in "$debs"/*.deb; do
		dpkg-deb -x "$deb" "$dir"
	done
	ln -s "usr/src/$headers" "$dir/build"
	sed -i "s|/usr/src/|$dir&|" "$dir/build/Makefile"
	# With vmlinux in sight, kbuild would want pahole for BTF.
	rm -f "$dir/build/vmlinux"
}

unpack_stock_image() {
	local boot=$1 debs=$2

	download "$debs" "$(dependency "linux-image-$SERIES-amd64" ^linux-image)"
	mkdir "$boot"
	dpkg-deb --fsys-tarfile "$debs"/*.deb |
		tar -x -C "$boot" --wildcards --no-wildcards-match-slash './boot/vmlinuz-*' \
			'./lib/modules/*/modules.*' "${STOCK_MODULES[@]/#/./lib/modules/*/kernel/}"
	mv "$boot"/boot/vmlinuz-* "$boot/vmlinuz"
	find "$boot" -name '*.ko.xz' -exec unxz {} +
}

unpack_stock_kernel() {
	need_lists
	rm -rf "$1"
	mkdir "$1"
	unpack_stock_headers "$1" "$RUN_DIR/headers"
	unpack_stock_image "$1/boot" "$RUN_DIR/image"
}

unpack_source() {
	need_lists
	download "$RUN_DIR/source" "linux-source-$SERIES"
	rm -rf "$1"
	echo "unpacking into $1"
	dpkg-deb --fsys-tarfile "$RUN_DIR"/source/*.deb |
		tar -x -O "./usr/src/linux-source-$SERIES.tar.xz" | tar -x -J -C "$CACHE"
}

need_kernel_source() {
	cached "$KERNEL_SOURCE" 1 step "fetching the source of Linux $SERIES" unpack_source
}

# build_kernel FRAGMENT... DIR: takes up whatever an earlier build left in DIR.
build_kernel() {
	local dir=${*: -1} fragments=("${@:1:$#-1}")
	local make=(make -C "$KERNEL_SOURCE" O="$dir" -j"$(nproc)")
	# kbuild expands these for each object.
	local -x KASAN_SANITIZE="\$(if \$(filter ${UNCHECKED[*]},\$@),n)"
	local -x UBSAN_SANITIZE=$KASAN_SANITIZE

	"${make[@]}" tinyconfig
	(cd "$dir" && "$KERNEL_SOURCE/scripts/kconfig/merge_config.sh" -m .config "${fragments[@]}")
	"${make[@]}" olddefconfig
	"${make[@]}" bzImage modules
	rm -rf "${dir:?}/boot"
	"${make[@]}" INSTALL_MOD_PATH="$dir/boot" modules_install
	cp "$dir/arch/x86/boot/bzImage" "$dir/boot/vmlinuz"
}

# need_built_kernel NAME FRAGMENT...
need_built_kernel() {
	local name=$1 key fragment fragments=()

	# merge_config.sh splits its arguments at spaces, which a checkout's path may have.
	for fragment in "${@:2}"; do
		cp "tools/rig/config/$fragment.config" "$RUN_DIR"
		fragments+=("$RUN_DIR/$fragment.config")
	done
	need_packages kernel
	need_kernel_source
	KERNEL_BUILD=$CACHE/kernel-$name
	KERNEL_BOOT=$KERNEL_BUILD/boot
	key=$({ grep -h CONFIG_ "${fragments[@]}" && echo "${UNCHECKED[*]}"; } | digest)
	cached "$KERNEL_BUILD" "$key" \
		step "building the $name kernel, once: 15 to 25 minutes on two cores" \
		build_kernel "${fragments[@]}"
}

# The folder's name follows the list of modules, so that checkouts which differ
# do not replace a kernel under each other's guests.
need_stock_kernel() {
	local dir

	dir=$CACHE/kernel-stock-$(digest <<<"${STOCK_MODULES[*]}")
	cached "$dir" 1 step "unpacking Debian's Linux $SERIES" unpack_stock_kernel
	KERNEL_BUILD=$dir/build
	KERNEL_BOOT=$dir/boot
}

# need_kernel debug|bench|stock
need_kernel() {
	case $1 in
	debug) need_built_kernel debug base debug ;;
	bench) need_built_kernel bench base ;;
	stock) need_stock_kernel ;;
	*) die "KERNEL=$1: choose debug, bench or stock" ;;
	esac
}
