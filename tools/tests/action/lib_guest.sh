# SPDX-License-Identifier: GPL-2.0
#
# Makes the guest stand for a hosted runner: a user with sudo, none of our modules, and no
# rdma_ucm until apt has installed the kernel's extra modules. sudo and apt are mocks.

. tools/tests/action/lib_runner.sh
. tools/tests/user/lib.sh

RELEASE=$(uname -r)
TREE=/lib/modules/$RELEASE
AS_USER=("${NOBODY[@]}")

# Leaves only the kernel's modules that a link needs, so that depmod is quick.
shrink_modules() {
	mkdir /tmp/{tree,all-modules}
	{
		modprobe --show-depends -a rdma_rxe rdma_ucm dummy
		# Newer kernels have these built in, or do without them.
		modprobe -q --show-depends -a crc-t10dif crypto-crc32 crypto-crc32c || true
	} | sed -n 's|^insmod .*/\(kernel/[^ ]*\).*|\1|p' | sort -u |
		env -C "$TREE" xargs cp --parents -t /tmp/tree modules.{order,builtin,builtin.modinfo}
	mv /tmp/tree/kernel/drivers/infiniband/core/rdma_ucm.ko /tmp
	mount --bind "$TREE" /tmp/all-modules
	mount --bind /tmp/tree "$TREE"
	rmmod rdma_ucm
	depmod
}

mock_sudo() {
	install -m 4755 /usr/bin/setpriv "$RUNNER/setpriv"
	mock sudo "exec $RUNNER/setpriv --reuid=0 --regid=0 --clear-groups env -i PATH=\"\$PATH\" \"\${@:2}\""
}

mock_apt() {
	: >/tmp/installed
	mock apt-get "[[ \$* == *' install '* ]] || exit 0
		all=\$*; echo \"\${all#* install }\" >>/tmp/installed
		[[ \$all == *' install linux-modules-extra-$RELEASE' ]] || exit 100
		cp /tmp/rdma_ucm.ko $TREE/kernel && depmod"
}

become_a_runner() {
	make_runner /tmp/runner /src
	chown -R 65534:65534 "$RUNNER"
	shrink_modules
	mock_sudo
	mock_apt
}

# The rig's own clean-up goes by the modules that the guest had.
stop_being_a_runner() {
	umount "$TREE"
}

# carries NODE_DESC: the runner's user moves data over the link that the outputs name.
carries() {
	local device=/sys/class/infiniband/${OUTPUT[name]} TARGET_IP=${OUTPUT[address]}

	assert_match "$(<"$device/node_desc")" "$1" 'the description'
	assert_match "$(rdma link show "${OUTPUT[name]}/1")" "ACTIVE .* netdev ${OUTPUT[netdev]} "
	rping_validates "${AS_USER[@]}"
}
