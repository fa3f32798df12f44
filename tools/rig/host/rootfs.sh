# SPDX-License-Identifier: GPL-2.0
#
# The guests' root: a read-only disk, the same under every kernel. Our own packages are only
# unpacked, which is quick, and works for any machine and user. With more packages, all are
# installed as on a host.

VERBS_TESTS=usr/share/doc/rdma-core/tests
INSTALLED_ROOTFS=

unpack_root() {
	local root=$1

	unpack_debs "$@"
	# rdma-core's own tests come as documentation, and partly compressed.
	dpkg-deb --fsys-tarfile "$2"/python3-pyverbs_*.deb | tar -x -C "$root" "./$VERBS_TESTS"
	gunzip -r "$root/$VERBS_TESTS"
}

# Does the little that we need of the packages' installation scripts.
configure_root() {
	local root=$1

	mkdir -p "$root"/{dev,proc,sys,run,tmp,mnt,root,var/tmp}
	ln -s mawk "$root/usr/bin/awk"
	rm -rf "${root:?}/var/run"
	ln -s /run "$root/var/run"
	ln -s /proc/mounts "$root/etc/mtab"
	printf '%s\n' root:x:0:0::/root:/bin/bash messagebus:x:100:100::/:/bin/false \
		>"$root/etc/passwd"
	printf '%s\n' root:x:0: messagebus:x:100: >"$root/etc/group"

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

# make_disk ROOT DIR
make_disk() {
	local kib

	mkdir -p "$1"/{boot,out,share,src,usr/lib/modules}
	echo '127.0.0.1 localhost guest peer' >"$1/etc/hosts"
	rm -rf "$2"
	mkdir "$2"
	cp "$1/bin/busybox" "$2"
	read -r kib _ < <(du -sk --apparent-size "$1")
	mke2fs -q -t ext4 -b 4096 -O ^has_journal,^metadata_csum -d "$1" "$2/disk.img" \
		$((2 * kib / 1024 + 1024))M
}

# make_rootfs PACKAGE... DIR
make_rootfs() {
	local dir=${*: -1} tmp=$RUN_DIR/rootfs

	need_lists
	download_with_dependencies "$tmp/debs" "${@:1:$#-1}"
	unpack_root "$tmp/root" "$tmp/debs"
	configure_root "$tmp/root"
	[[ $* != *dkms* ]] || register_packages "$tmp/root" "$tmp/debs"
	make_disk "$tmp/root" "$dir"
	rm -rf "$tmp"
}

# Installs in a chroot, as root or in a user namespace. Nothing is to start at boot.
# apt's settings may hold the passwords of a proxy or a mirror, so they stay off the command line.
bootstrap() {
	local settings=$RUN_DIR/apt-$BASHPID.conf

	(umask 077 && apt-config dump Acquire >"$settings")
	# shellcheck disable=SC2016 # for mmdebstrap's shell
	mmdebstrap --variant=essential --include="$*" --keyring="$KEYRING" \
		--setup-hook="upload $settings /etc/apt/apt.conf.d/99host" --dpkgopt=force-unsafe-io \
		--customize-hook="gunzip -r \"\$1/$VERBS_TESTS\"" \
		--customize-hook='rm -r "$1"/etc/systemd/system/*.wants' \
		"$SUITE" - - <"$RUN_DIR/apt/sources.list"
}

# install_rootfs PACKAGE... DIR: fakeroot lets the files keep their owners. apt's settings stay out.
install_rootfs() {
	local dir=${*: -1} root=$RUN_DIR/installed-$BASHPID

	mkdir "$root"
	bootstrap "${GUEST_PACKAGES[@]}" "${@:1:$#-1}" |
		fakeroot -s "$root.owners" tar -x -p -C "$root" --exclude='./dev/*' --exclude=./etc/apt
	fakeroot -i "$root.owners" bash -ec "$(declare -f make_disk); make_disk ${root@Q} ${dir@Q}"
	rm -rf "$root"
}

# Sets $ROOTFS. Its name follows its recipe, so that checkouts which differ do
# not replace a disk under each other's guests.
need_rootfs() {
	ROOTFS=$CACHE/rootfs-$({
		echo $MACHINE "${GUEST_PACKAGES[@]}"
		declare -f unpack_debs unpack_root make_disk configure_root register_packages make_rootfs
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

# Sets INSTALLED_ROOTFS, if the user or the guest's script asks for packages.
need_installed_disk() {
	local packages

	mapfile -t packages < <(printf '%s\n' "${USER_PACKAGES[@]}" "${GUEST[packages]//,/$'\n'}" |
		sed '/^$/d' | sort -u)
	INSTALLED_ROOTFS=
	((${#packages[@]})) || return 0
	[[ $MACHINE == amd64 ]] || die "PACKAGES: only x86-64 guests can have more packages"
	[[ ${GUEST[compiler]} == 0 ]] || die "PACKAGES: a guest with compiler=1 cannot have more packages"
	INSTALLED_ROOTFS=$CACHE/rootfs-installed-$({
		echo "${GUEST_PACKAGES[@]}" "${packages[@]}"
		declare -f bootstrap install_rootfs make_disk
	} | digest)
	if ! is_current "$INSTALLED_ROOTFS" 1; then
		need_packages guest set-up
		check_known "${packages[@]}"
		cached "$INSTALLED_ROOTFS" 1 step "installing for guests: ${packages[*]}" \
			install_rootfs "${packages[@]}"
	fi
}

root_disk() {
	if [[ ${GUEST[compiler]} != 0 ]]; then
		echo "$COMPILER_ROOTFS/disk.img"
	else
		echo "${INSTALLED_ROOTFS:-$ROOTFS}/disk.img"
	fi
}
