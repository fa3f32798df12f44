# SPDX-License-Identifier: GPL-2.0
#
# The guests' kernels. need_kernel turns a name into two folders, which are all
# that the rest of the rig knows of it:
#
#   $KERNEL_BUILD   what modules are built against
#   $KERNEL_BOOT    vmlinuz and lib/modules/RELEASE

# What Debian's image lacks is built from Debian's source, in this order.
STOCK_ADDITIONS=(drivers/infiniband/sw/siw drivers/infiniband/ulp/rtrs drivers/block/rnbd)
STOCK_ADDED_OPTIONS=(RDMA_SIW INFINIBAND_RTRS{,_CLIENT,_SERVER} BLK_DEV_RNBD_{CLIENT,SERVER})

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
	dpkg-deb --fsys-tarfile "$debs"/*.deb | tar -x -C "$boot" --wildcards './boot/vmlinuz-*' ./lib/modules
	mv "$boot"/boot/vmlinuz-* "$boot/vmlinuz"
	# An emulated guest would be slow to do this, and so would depmod, each time.
	find "$boot" -name '*.ko.xz' -print0 | xargs -0 -n 100 -P "$(nproc)" unxz
	depmod -b "$boot" "$(ls "$boot/lib/modules")"
}

unpack_stock_kernel() {
	need_lists
	rm -rf "$1"
	mkdir "$1"
	unpack_stock_headers "$1" "$RUN_DIR/headers"
	unpack_stock_image "$1/boot" "$RUN_DIR/image"
}

# add_to_stock_kernel DIR: a copy of $KERNEL_BOOT with the additions.
add_to_stock_kernel() {
	local work=$RUN_DIR/additions options=("${STOCK_ADDED_OPTIONS[@]/#/CONFIG_}") release

	mkdir "$work"
	env -C "$DEBIAN_SOURCE" cp -r --parents "${STOCK_ADDITIONS[@]}" "$work"
	printf 'obj-m += %s/\n' "${STOCK_ADDITIONS[@]}" >"$work/Kbuild"
	make -C "$KERNEL_BUILD" M="$work" -j"$(nproc)" CONFIG_DEBUG_INFO_BTF_MODULES= \
		KCFLAGS="-g0 -I$work/drivers/infiniband/ulp/rtrs" "${options[@]/%/=m}" modules
	rm -rf "$1"
	cp -al "$KERNEL_BOOT" "$1"
	release=$(ls "$1/lib/modules")
	env -C "$work" find drivers -name '*.ko' -exec cp --parents -t "$1/lib/modules/$release/kernel" {} +
	depmod -b "$1" "$release"
}

# configure_kernel DIR FRAGMENT...: kbuild takes a while to recover from new options,
# so it keeps the old ones while the fragments are the same.
configure_kernel() {
	local make=(make -C "$KERNEL_SOURCE" O="$1")

	if ! cat "${@:2}" | cmp -s - "$1/fragments"; then
		rm -f "$1/fragments"
		"${make[@]}" tinyconfig &&
			env -C "$1" "$KERNEL_SOURCE/scripts/kconfig/merge_config.sh" -m .config "${@:2}" ||
			return
	fi
	"${make[@]}" olddefconfig && cat "${@:2}" >"$1/fragments"
}

# make_kernel FRAGMENT... DIR
make_kernel() {
	local dir=${*: -1} fragments=("${@:1:$#-1}")
	local make=(make -C "$KERNEL_SOURCE" O="$dir" -j"$(nproc)") goals=("${IMAGE##*/}" modules)
	# kbuild expands these for each object.
	local -x KASAN_SANITIZE="\$(if \$(filter ${UNCHECKED[*]},\$@),n)"
	local -x UBSAN_SANITIZE=$KASAN_SANITIZE

	if grep -qx CONFIG_GDB_SCRIPTS=y "${fragments[@]}"; then
		goals+=(scripts_gdb)
	else
		# Enough for the files and lines of a report.
		make+=(KCFLAGS=-g1)
	fi
	rm -rf "${dir:?}/boot" &&
		configure_kernel "$dir" "${fragments[@]}" &&
		"${make[@]}" "${goals[@]}" &&
		"${make[@]}" INSTALL_MOD_PATH="$dir/boot" INSTALL_MOD_STRIP=1 modules_install &&
		cp "$dir/$IMAGE" "$dir/boot/vmlinuz"
}

# build_kernel FRAGMENT... DIR: takes up whatever an earlier build left in DIR.
build_kernel() {
	resumable "${*: -1}" make_kernel "$@"
}

# need_built_kernel NAME FRAGMENT...
need_built_kernel() {
	local name=$1 key file fragments=()

	# merge_config.sh splits its arguments at spaces, which a checkout's path may have.
	for file in "${@:2}" "${VARIANT_FRAGMENTS[@]}"; do
		fragments+=("$RUN_DIR/fragment-$name-${#fragments[@]}")
		cp -- "$file" "${fragments[-1]}"
	done
	need_packages kernel
	need_kernel_source
	KERNEL_BUILD=$CACHE/kernel-$name$VARIANT
	KERNEL_BOOT=$KERNEL_BUILD/boot
	key=$({ grep -h CONFIG_ "${fragments[@]}" && echo "${UNCHECKED[*]}"; } | digest)
	# Only kbuild can tell whether the user's tree has changed.
	cached "$KERNEL_BUILD" "$key${KSRC:+ $RUN_DIR}" \
		step "building the $name kernel, which is slow the first time" \
		build_kernel "${fragments[@]}"
}

# The folder's name follows its recipe, so that checkouts which differ do not replace a
# kernel under each other's guests. The demo is spared the additions, and their source.
need_stock_kernel() {
	local dir

	need_packages stock
	dir=$CACHE/kernel-stock-$(declare -f unpack_stock_{headers,image} | digest)
	cached "$dir" 1 step "unpacking Debian's Linux $SERIES" unpack_stock_kernel
	KERNEL_BUILD=$dir/build
	KERNEL_BOOT=$dir/boot
	((${#STOCK_ADDITIONS[@]})) || return 0
	dir+=/with-$(digest <<<"${STOCK_ADDED_OPTIONS[*]}")
	is_current "$dir" 1 || need_debian_source
	cached "$dir" 1 step "building siw and RNBD for it" add_to_stock_kernel
	KERNEL_BOOT=$dir
}

# need_kernel debug|bench|stock: Debian has no image for a variant, so the parts
# that tests use of Debian's are then built.
need_kernel() {
	case $1$VARIANT in
	stock) need_stock_kernel ;;
	"stock$VARIANT") need_built_kernel stock tools/rig/config/{base,stock}.config ;;
	"debug$VARIANT") need_built_kernel debug tools/rig/config/{base,debug}.config ;;
	"bench$VARIANT") need_built_kernel bench tools/rig/config/base.config ;;
	*) die "KERNEL=$1: choose debug, bench or stock" ;;
	esac
}
