# SPDX-License-Identifier: GPL-2.0
#
# The guests' root: a read-only disk of unpacked packages, the same under every
# kernel.

VERBS_TESTS=usr/share/doc/rdma-core/tests

unpack_root() {
	local root=$1 dir deb

	for dir in bin sbin lib lib64; do
		mkdir -p "$root/usr/$dir"
		ln -s "usr/$dir" "$root/$dir"
	done
	for deb in "$2"/*.deb; do
		echo "unpacking ${deb##*/}"
		dpkg-deb --fsys-tarfile "$deb" |
			tar -x -C "$root" --keep-directory-symlink \
				--exclude=./usr/share/{doc,info,locale,man}
	done
	# rdma-core's own tests come as documentation, and partly compressed.
	dpkg-deb --fsys-tarfile "$2"/python3-pyverbs_*.deb | tar -x -C "$root" "./$VERBS_TESTS"
	gunzip -r "$root/$VERBS_TESTS"
}

# Does the little that we need of the packages' installation scripts.
configure_root() {
	local root=$1

	mkdir -p "$root"/{dev,proc,sys,run,tmp,mnt,root,src,out,var/tmp,usr/lib/modules}
	ln -s mawk "$root/usr/bin/awk"
	rm -rf "${root:?}/var/run"
	ln -s /run "$root/var/run"
	ln -s /proc/mounts "$root/etc/mtab"
	printf '%s\n' root:x:0:0::/root:/bin/bash messagebus:x:100:100::/:/bin/false \
		>"$root/etc/passwd"
	printf '%s\n' root:x:0: messagebus:x:100: >"$root/etc/group"
	echo '127.0.0.1 localhost guest peer' >"$root/etc/hosts"

	# Without byte code, targetcli would compile its libraries on every boot.
	[[ $MACHINE == amd64 ]] || return 0
	"$root/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" \
		--library-path "$root/usr/lib/x86_64-linux-gnu" "$root/usr/bin/python3" -I \
		-m compileall -q -f -s "$root" -p / --invalidation-mode unchecked-hash \
		"$root"/usr/lib/python3* "$root/$VERBS_TESTS"
}

# register_packages ROOT DEBS: so that dpkg takes them for installed.
register_packages() {
	local deb

	mkdir -p "$1"/var/lib/dpkg/{info,updates}
	for deb in "$2"/*.deb; do
		dpkg-deb -f "$deb" | sed '1a Status: install ok installed'
		echo
		: >"$1/var/lib/dpkg/info/$(dpkg-deb -W --showformat "\${binary:Package}" "$deb").list"
	done >"$1/var/lib/dpkg/status"
	echo 1 >"$1/var/lib/dpkg/info/format"
}

# make_rootfs PACKAGE... DIR
make_rootfs() {
	local dir=${*: -1} tmp=$RUN_DIR/rootfs

	need_lists
	download_with_dependencies "$tmp/debs" "${@:1:$#-1}"
	unpack_root "$tmp/root" "$tmp/debs"
	configure_root "$tmp/root"
	[[ $* != *dkms* ]] || register_packages "$tmp/root" "$tmp/debs"
	rm -rf "$dir"
	mkdir "$dir"
	cp "$tmp/root/bin/busybox" "$dir"
	mke2fs -q -t ext4 -b 4096 -O ^has_journal,^metadata_csum -d "$tmp/root" "$dir/disk.img" 2G
	rm -rf "$tmp"
}

# Sets $ROOTFS. Its name follows its recipe, so that checkouts which differ do
# not replace a disk under each other's guests.
need_rootfs() {
	ROOTFS=$CACHE/rootfs-$({
		echo $MACHINE "${GUEST_PACKAGES[@]}"
		declare -f unpack_root configure_root register_packages make_rootfs
	} | digest)
	cached "$ROOTFS" 1 step "unpacking the guests' programs" make_rootfs "${GUEST_PACKAGES[@]}"
}

# Sets $COMPILER_ROOTFS. Its headers must be those of Debian's kernel as it was cached.
need_compiler_disk() {
	local packages=("${COMPILER_PACKAGES[@]}")

	packages+=("linux-headers-$(basename "$GUEST_DIR"/plain/lib/modules/*/)")
	COMPILER_ROOTFS=$ROOTFS-compiler-$(digest <<<"${packages[*]}")
	cached "$COMPILER_ROOTFS" 1 step 'unpacking a compiler for guests' make_rootfs \
		"${GUEST_PACKAGES[@]}" "${packages[@]}"
}

root_disk() {
	if [[ ${GUEST[compiler]} != 0 ]]; then
		echo "$COMPILER_ROOTFS/disk.img"
	else
		echo "$ROOTFS/disk.img"
	fi
}
