# SPDX-License-Identifier: GPL-2.0
# rig: compiler=1 stock=1 long=1 cpus=1 timeout=7200
#
# With an empty cache, the action builds what one link needs, and the next job builds nothing.
# This guest stands for the runner.
#
# On Debian's kernel, because the modules are built against its headers.

. tools/tests/action/lib_guest.sh

builds_once() {
	JOB_ENV=(ARCH=arm64 CC=no-such-cc)
	use_action link=refnic_iwarp
	assert_eq "$(cd "$TREE/updates/refnic" && echo *.ko)" 'rdma_pi.ko refnic.ko refnic_iwarp.ko' 'the modules'
	assert_eq ${#SAVED[@]} 1 'the number of new entries'
	carries refnic

	rmmod refnic_iwarp refnic rdma_pi
	rm -r "$TREE"/{build,updates}
	next_job
	mock make 'exit 1'
	use_action link=refnic_iwarp
	assert_eq ${#SAVED[@]} 0 'the number of new entries'
	carries refnic
	rmmod refnic_iwarp refnic rdma_pi
}

become_a_runner
ln -s "/usr/src/linux-headers-$RELEASE" "$TREE/build"
test_case 'it builds one transport, once' builds_once
stop_being_a_runner
