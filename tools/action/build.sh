# SPDX-License-Identifier: GPL-2.0
#
# Builds the modules that one type of link needs, and no others.

MODULE_SOURCES=(Kbuild Kbuild.external Makefile drivers include tools/action/build.sh)

# What Kbuild is told for each part. The drop-in needs both transports.
declare -A PART_OPTION=(
	[roce]=CONFIG_REFNIC_IWARP=n [iwarp]=CONFIG_REFNIC_ROCE=n [drop-in]=CONFIG_REFNIC_DROP_IN=m
)

# part_of LINK_TYPE
part_of() {
	case $1 in
	rxe | siw) echo drop-in ;;
	*) echo "${1#refnic_}" ;;
	esac
}

# make_modules LINK_TYPE KDIR: in the working directory. kbuild would obey a job's
# variables, such as ARCH, CC or MAKEFLAGS, which are meant for the user's own program.
make_modules() {
	env -i PATH="$PATH" make -j"$(nproc)" KDIR="$2" "${PART_OPTION[$(part_of "$1")]}" \
		CONFIG_RDMA_HANDOVER=n CONFIG_DEBUG_INFO_BTF_MODULES= modules
}

# build_modules LINK_TYPE KDIR DIR: makes DIR last, so that it is whole if it exists.
# kbuild writes beside the sources and takes no path with spaces, so it gets a copy.
build_modules() (
	local object

	COPY=$(mktemp -d /tmp/refnic-XXXXXX)
	trap 'rm -rf "$COPY"' EXIT
	copy_sources "$COPY" "${MODULE_SOURCES[@]}"
	cd "$COPY" || return
	make_modules "$1" "$2" || die "the modules do not build against $2: see the messages above"
	mkdir -p "$3.new"
	while read -r object; do
		strip --strip-debug -o "$3.new/$(basename "$object" .o).ko" "${object%.o}.ko"
	done <modules.order
	mv -T "$3.new" "$3"
)
