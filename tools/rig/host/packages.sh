# SPDX-License-Identifier: GPL-2.0
#
# Debian packages. Those for the host are installed, and none of them starts a service. Kernels
# and guests come from Debian 12, whatever the host is, through lists that the host's apt never sees.

SUITE=bookworm
KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

declare -A HOST_PACKAGES=(
	[apt]='debian-archive-keyring mmdebstrap procps xz-utils'
	[guest]='cpio e2fsprogs gcc kmod libc6-dev libelf-dev make'
	[stock]='gcc-12'
	[set-up]='fakeroot uidmap'
	[amd64]='qemu-system-x86'
	[arm64]='gcc-aarch64-linux-gnu qemu-system-arm'
	[kernel]='bc bison flex gcc kmod libc6-dev libelf-dev libssl-dev make perl python3'
	[hunt]='binutils python3 util-linux'
	[gdb]='gdb'
	[docs]='perl python3-sphinx'
	[deb]='build-essential debhelper dh-dkms'
	[lintian]='lintian'
	[lint]='perl shellcheck sparse'
	[mypy]='mypy'
	[capture]='tshark'
	[bench]='gnuplot-nox jq'
	[fuzz]='bc bison clang flex g++ libclang-rt-dev llvm make'
)

# Other distributions name their packages otherwise, so there a group is known by its programs.
declare -A HOST_PROGRAMS=(
	[apt]='apt-get dpkg-deb mmdebstrap pgrep xz'
	[guest]='cpio depmod gcc make mke2fs'
	[stock]='gcc-12'
	[set-up]='fakeroot newuidmap'
	[amd64]='qemu-system-x86_64'
	[arm64]='aarch64-linux-gnu-gcc qemu-system-aarch64'
	[kernel]='bc bison depmod flex gcc make perl python3'
	[hunt]='addr2line python3'
	[gdb]='gdb'
	[docs]='perl sphinx-build'
	[deb]='dh dh_dkms dpkg-buildpackage'
	[lintian]='lintian'
	[lint]='perl shellcheck sparse'
	[mypy]='mypy'
	[capture]='tshark'
	[bench]='gnuplot jq'
	[fuzz]='bc bison clang flex llvm-cov'
)

GUEST_PACKAGES=(
	bash busybox-static coreutils dash diffutils findutils grep mawk sed
	kmod mount procps util-linux
	ethtool iproute2 iputils-ping tcpdump wireguard-tools
	dbus libiscsi-bin open-iscsi targetcli-fb tgt
	e2fsprogs fio sg3-utils xfsprogs
	dmsetup mdadm nfs-kernel-server nvme-cli
	systemd udev
	ibverbs-providers ibverbs-utils perftest python3-pyverbs rdmacm-utils
	qperf
)

# What a test host has besides, for the tests that build and install in a guest.
COMPILER_PACKAGES=(dkms git gzip hostname libc-bin make openssl xz-utils)

as_root() {
	if ((EUID)); then
		sudo "$@"
	else
		"$@"
	fi
}

install_packages() {
	say "installing $*"
	as_root apt-get -qq update >&2 || say "some package lists are out of date"
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o Dpkg::Use-Pty=0 \
		-o DPkg::Lock::Timeout=300 --no-install-recommends install "$@" >&2
}

# need_programs GROUP...
need_programs() {
	local group program missing=()

	for group; do
		for program in ${HOST_PROGRAMS[$group]}; do
			command -v "$program" >/dev/null || missing+=("$program")
		done
	done
	[[ -f $KEYRING ]] || missing+=("$KEYRING")
	((!${#missing[@]})) || die "please install what provides: ${missing[*]}"
}

# need_packages GROUP...: makes sure that the host has those groups' packages.
need_packages() {
	local group package installed missing=()

	if [[ ! -e /etc/debian_version ]] || ! command -v apt-get >/dev/null; then
		need_programs apt "$@"
		return
	fi
	installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n')
	for group in apt "$@"; do
		for package in ${HOST_PACKAGES[$group]}; do
			[[ $'\n'$installed$'\n' == *$'\n'"installed $package"$'\n'* ]] || missing+=("$package")
		done
	done
	((!${#missing[@]})) || locked "$CACHE/install" install_packages "${missing[@]}" ||
		die "please install these packages: ${missing[*]}"
}

# apt with sources of its own and nothing installed: it needs no root, and it resolves dependencies
# in full whatever the host has. Sources may hold a password, so they stay out of the cache.
private_apt() {
	local dir=$RUN_DIR/apt

	"$1" -q -o Dir::Etc::SourceList="$dir/sources.list" -o Dir::Etc::SourceParts=/dev/null \
		-o Dir::Etc::Preferences=/dev/null -o Dir::Etc::PreferencesParts=/dev/null \
		-o Dir::Etc::TrustedParts="$dir/keys" -o APT::Default-Release= \
		-o Dir::State::lists="$dir/lists" -o Dir::State::status=/dev/null \
		-o Dir::Cache="$dir" -o Dir::Cache::pkgcache=pkgcache.bin -o Debug::NoLocking=true \
		-o APT::Architecture="$MACHINE" -o APT::Architectures="$MACHINE" \
		-o APT::Sandbox::User="$(id -un)" -o APT::Install-Recommends=false "${@:2}"
}

# mmdebstrap knows where a release and its security updates are.
print_default_sources() {
	local root=$RUN_DIR/skeleton

	mmdebstrap --quiet --mode=chrootless --variant=extract --skip=update,cleanup,check/chrootless \
		$SUITE "$root" >&2 || die "mmdebstrap does not know where Debian $SUITE is"
	cat "$root/etc/apt/sources.list"
}

update_lists() {
	mkdir -p "$1"/{keys,lists/partial,archives/partial}
	ln -sf $KEYRING "$1/keys"
	if [[ -n ${APT_SOURCES:-} ]]; then
		tr -d '\r' <"$APT_SOURCES"
	else
		print_default_sources
	fi >"$1/sources.list"
	# One unreachable source need not matter.
	private_apt apt-get update >&2 || true
	is_known bash || die "cannot read the lists of Debian 12: see above, or name a mirror in APT_SOURCES"
}

# Mirrors drop old versions, so each run that downloads reads the lists afresh.
need_lists() {
	cached "$RUN_DIR/apt" 1 update_lists
}

# dependency PACKAGE PATTERN: prints the direct dependency that matches.
dependency() {
	private_apt apt-cache depends "$1" | sed -n 's/^ *Depends: //p' | grep -- "$2" ||
		die "cannot find $1, which is among Debian 12's security updates"
}

is_known() {
	[[ $(private_apt apt-cache -o APT::Cmd::Pattern-Only=true show "$1" 2>/dev/null) == Package:* ]]
}

# check_known PACKAGE...
check_known() {
	local package

	need_lists
	for package; do
		is_known "$package" || die "PACKAGES: Debian 12 has no package '$package'"
	done
}

# download DIR PACKAGE...
download() (
	mkdir -p "$1"
	cd "$1" && private_apt apt-get download "${@:2}"
)

# download_with_dependencies DIR PACKAGE...
download_with_dependencies() {
	mkdir -p "$1/partial"
	private_apt apt-get -y --download-only -o Dir::Cache::archives="$1" install "${@:2}"
}

# unpack_debs ROOT DEBS
unpack_debs() {
	local dir deb

	for dir in bin sbin lib lib64; do
		mkdir -p "$1/usr/$dir"
		ln -s "usr/$dir" "$1/$dir"
	done
	for deb in "$2"/*.deb; do
		echo "unpacking ${deb##*/}"
		dpkg-deb --fsys-tarfile "$deb" |
			tar -x -C "$1" --keep-directory-symlink --exclude=./usr/share/{doc,info,locale,man}
	done
}
