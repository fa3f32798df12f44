# SPDX-License-Identifier: GPL-2.0
#
# Gives the runner the packages and modules that a link needs.

RELEASE=$(uname -r)
HEADERS=/lib/modules/$RELEASE/build
# "make uninstall" removes this folder.
INSTALLED=/lib/modules/$RELEASE/updates/refnic

have() {
	command -v "$1" >/dev/null
}

# Prints the packages that the runner lacks. Newer kernels of Ubuntu have no extra
# modules, so that package is asked for only if a module is missing.
missing_packages() {
	have modprobe || echo kmod
	have rdma || echo iproute2
	[[ -d /etc/libibverbs.d ]] || echo ibverbs-providers
	modprobe -q --dry-run -a "${KERNEL_MODULES[@]}" || echo "linux-modules-extra-$RELEASE"
	[[ ! -d ${PLAN[cache]} ]] || return 0
	have gcc || echo gcc
	have make || echo make
	[[ -f $HEADERS/Makefile ]] || echo "linux-headers-$RELEASE"
}

install_packages() {
	local packages

	mapfile -t packages < <(missing_packages)
	((${#packages[@]})) || return 0
	as_root apt-get -qq update || annotate warning 'some package lists are out of date'
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=300 \
		--no-install-recommends install "${packages[@]}" ||
		die "this runner lacks packages, and apt cannot install them: ${packages[*]}"
}

is_installed() {
	grep -qsxF "${PLAN[source]}" "$INSTALLED/source"
}

# refuse_other_modules MODULE: unloading one would delete links that somebody may be using.
refuse_other_modules() {
	[[ ! -e /sys/module/refnic ]] || is_installed ||
		die 'another build of refnic is loaded on this runner: unload its modules first'
	[[ ! -e /sys/module/$1 || -e /sys/module/refnic/holders/$1 ]] ||
		die "the kernel's own $1 is loaded on this runner: run 'sudo rmmod $1' first"
}

# A second link of another type adds its modules to those of the first.
install_modules() {
	local file found

	is_installed || as_root rm -f "$INSTALLED"/*.ko
	as_root install -D -m 644 -t "$INSTALLED" "${PLAN[cache]}"/*.ko
	as_root tee "$INSTALLED/source" <<<"${PLAN[source]}" >/dev/null
	as_root depmod "$RELEASE"
	for file in "$INSTALLED"/*.ko; do
		found=$(modinfo -n "$(basename "$file" .ko)")
		[[ $found -ef $file ]] ||
			die "modprobe prefers $found to $file: remove it, or have depmod.d search 'updates' first"
	done
}
