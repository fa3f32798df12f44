# SPDX-License-Identifier: GPL-2.0
#
# Whose modules rdma_rxe and siw are, and so whose links "type rxe" and "type siw" are.
# A guest begins with the kernel's. The choice outlasts a case, and teardown keeps it.

# Their links go with them. But under lockdep, each QP of Linux 7.3's rxe pins its module
# until the QP's socket is freed.
unload_rxe_and_siw() {
	local link module

	for link in /sys/class/infiniband/*; do
		[[ $(<"$link/node_desc") != rxe ]] || rdma link delete "${link##*/}"
	done
	for module in rdma_rxe siw; do
		! loaded $module || wait_for rmmod $module
	done
}

use_drop_in() {
	local index indexes=(/lib/modules/*/updates/modules.*.bin)

	((${#indexes[@]})) || fail 'this guest has no drop-in: is rxe or siw built into its kernel?'
	unload_rxe_and_siw
	[[ ! -e /run/drop_in ]] || return 0
	for index in "${indexes[@]}"; do
		mount --bind "$index" "${index/updates\//}"
	done
	: >/run/drop_in
}

use_kernel_drivers() {
	unload_rxe_and_siw
	[[ -e /run/drop_in ]] || return 0
	# udevd keeps them mapped.
	umount --lazy /lib/modules/*/modules.{dep,alias}.bin
	rm /run/drop_in
}

# is_drop_in rdma_rxe|siw: is the loaded module ours? The kernel's does not need refnic.
is_drop_in() {
	[[ -e /sys/module/refnic/holders/$1 ]]
}
