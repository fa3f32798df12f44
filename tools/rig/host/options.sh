# SPDX-License-Identifier: GPL-2.0
#
# What the user adds to a guest. It is checked before anything is built.

PACKAGE_NAME='[a-z0-9][a-z0-9.+-]+'
USER_PACKAGES=()

check_guest_options() {
	local package

	[[ -z ${RUN:-} || -f $RUN ]] || die "RUN=$RUN: no such file"
	[[ -z ${APT_SOURCES:-} || -f $APT_SOURCES ]] || die "APT_SOURCES=$APT_SOURCES: no such file"
	[[ ${DROP_IN:-0} == [01] ]] || die "DROP_IN=$DROP_IN: choose 0 or 1"
	[[ ${GDB:-0} == [01] ]] || die "GDB=$GDB: choose 0 or 1"
	[[ ${GDB:-} == 1 ]] || GDB=
	if [[ -n ${SHARE:-} ]]; then
		[[ -d $SHARE ]] || die "SHARE=$SHARE: no such folder"
		SHARE=$(realpath -- "$SHARE")
	fi
	IFS=$' \t\r\n,' read -r -d '' -a USER_PACKAGES <<<"${PACKAGES:-}" || true
	for package in "${USER_PACKAGES[@]}"; do
		[[ $package =~ ^($PACKAGE_NAME)?$ ]] || die "PACKAGES: '$package' is not the name of a package"
	done
}

# default_to_udev KERNEL: a user's script finds udevd on the kernel that stands for a host's.
default_to_udev() {
	[[ $1 != stock ]] || GUEST['udev']=1
}
