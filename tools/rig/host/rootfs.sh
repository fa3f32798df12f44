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
	"$root/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" \
		--library-path "$root/usr/lib/x86_64-linux-gnu" "$root/usr/bin/python3" -I \
		-m compileall -q -f -s "$root" -p / --invalidation-mode unchecked-hash \
		"$root"/usr/lib/python3* "$root/$VERBS_TESTS"
}

make_rootfs() {
	local dir=$1 tmp=$RUN_DIR/rootfs

	need_lists
	download_with_dependencies "$tmp/debs" "${GUEST_PACKAGES[@]}"
	unpack_root "$tmp/root" "$tmp/debs"
	configure_root "$tmp/root"
	rm -rf "$dir"
	mkdir "$dir"
	cp "$tmp/root/bin/busybox" "$dir"
	mke2fs -q -t ext4 -b 4096 -O ^has_journal,^metadata_csum -d "$tmp/root" "$dir/disk.img" 1G
	rm -rf "$tmp"
}

# Sets $ROOTFS. Its name follows its recipe, so that checkouts which differ do
# not replace a disk under each other's guests.
need_rootfs() {
	ROOTFS=$CACHE/rootfs-$({
		echo "${GUEST_PACKAGES[@]}"
		declare -f unpack_root configure_root make_rootfs
	} | digest)
	cached "$ROOTFS" 1 step "unpacking the guests' programs" make_rootfs
}
