# SPDX-License-Identifier: GPL-2.0
#
# What kernels are built from, and for which machine. Any choice but the default is
# a variant, whose kernels and objects have folders of their own.

SERIES=6.12
# The linters and the manual keep to this one, whatever KSRC says.
DEBIAN_SOURCE=$CACHE/linux-source-$SERIES
KERNEL_SOURCE=$DEBIAN_SOURCE
VARIANT=
VARIANT_FRAGMENTS=()

# By Debian's name for it.
MACHINE=amd64
IMAGE=arch/x86/boot/bzImage
QEMU=qemu-system-x86_64
export ARCH=x86 CROSS_COMPILE=

use_arm64() {
	MACHINE=arm64 IMAGE=arch/arm64/boot/Image QEMU=qemu-system-aarch64
	ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-
	VARIANT=-arm64
	VARIANT_FRAGMENTS+=(tools/rig/config/arm64.config)
}

use_own_tree() {
	local version

	[[ -f $KSRC/Kbuild && -d $KSRC/drivers/infiniband ]] ||
		die "KSRC=$KSRC: not the source of a Linux kernel"
	KERNEL_SOURCE=$(realpath -- "$KSRC")
	[[ $KERNEL_SOURCE != *[[:space:]:]* ]] ||
		die "KSRC=$KSRC: kbuild takes no source whose path has spaces or colons"
	[[ ! -e $KSRC/.config && ! -e $KSRC/include/config ]] ||
		die "KSRC=$KSRC has been built in place, so kbuild will not build it elsewhere: use a 'git worktree' of it, or run 'make mrproper' there"
	version=$(make -s -C "$KERNEL_SOURCE" kernelversion)
	printf '%s\n' $SERIES "$version" | sort -C -V ||
		die "KSRC=$KSRC is Linux $version, and refnic needs $SERIES or later"
}

# Follows KSRC, CONFIG and GDB.
choose_variant() {
	[[ -n ${KSRC:-}${CONFIG:-}${GDB:-} ]] || return 0
	[[ -z ${KSRC:-} ]] || use_own_tree
	[[ -z ${CONFIG:-} || -f $CONFIG ]] || die "CONFIG=$CONFIG: no such file"
	VARIANT+=-$(digest <<<"$KERNEL_SOURCE ${CONFIG:+$(realpath -- "$CONFIG")}")
	VARIANT_FRAGMENTS+=(tools/rig/config/symbols.config ${CONFIG:+"$CONFIG"})
}

unpack_source() {
	need_lists
	download "$RUN_DIR/source" "linux-source-$SERIES"
	rm -rf "$1"
	echo "unpacking into $1"
	dpkg-deb --fsys-tarfile "$RUN_DIR"/source/*.deb |
		tar -x -O "./usr/src/linux-source-$SERIES.tar.xz" | tar -x -J -C "$CACHE"
}

need_debian_source() {
	cached "$DEBIAN_SOURCE" 1 step "fetching the source of Linux $SERIES" unpack_source
}

need_kernel_source() {
	[[ -n ${KSRC:-} ]] || need_debian_source
}
