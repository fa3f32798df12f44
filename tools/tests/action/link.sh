# SPDX-License-Identifier: GPL-2.0
# rig: cpus=1 stock=1
#
# The action gives a runner a link that its user can use. This guest stands for the runner, and
# the cache has the modules that the rig has built. action/build starts from an empty one.
#
# On Debian's kernel, because it has an rxe of its own, which must not serve.

. tools/tests/action/lib_guest.sh

# warm_cache LINK_TYPE MODULE...: as an earlier job would have left it.
warm_cache() {
	local module

	GITHUB_ACTION_PATH=/src GITHUB_OUTPUT=/tmp/plan RUNNER_TEMP=$RUNNER/temp INPUT_LINK=$1 tools/action/plan
	CONTEXT=([path]=$(sed -n 's/^cache=//p' /tmp/plan) [key]=$(sed -n 's/^cache-prefix=//p' /tmp/plan)warm)
	mkdir "${CONTEXT[path]}"
	for module in rdma_pi refnic "${@:2}"; do
		cp /tmp/all-modules/[eu]*/"$module.ko" "${CONTEXT[path]}"
	done
	STEP=([with.path]=${CONTEXT[path]} [with.key]=${CONTEXT[key]})
	save_cache
	next_job
	rm /tmp/plan
}

adds_rxe() {
	local pingpong

	use_action link=rxe
	carries '^rxe \(refnic_roce\)$'
	assert_eq "$(</tmp/installed)" "linux-modules-extra-$RELEASE" 'what apt installed'
	assert_eq "${OUTPUT[gid-index]}" "$(gid_index "${OUTPUT[name]}" "${OUTPUT[address]}")" 'the index'
	pingpong=("${AS_USER[@]}" ibv_rc_pingpong -p "$PORT" -n 4 -d "${OUTPUT[name]}" -g "${OUTPUT[gid-index]}")
	both "${pingpong[@]}" -- "${pingpong[@]}" "${OUTPUT[address]}"
}

adds_a_second_link() {
	has_link rdma0 || use_action link=rxe
	use_action link=siw
	assert_eq "${OUTPUT[name]} ${OUTPUT[netdev]} ${OUTPUT[address]}" 'rdma1 refnic1 192.0.2.2' 'the outputs'
	carries '^siw \(refnic_iwarp\)$'
	is_refused 'already has an RDMA device' link=siw name=rdma1
}

takes_its_inputs() {
	ip -batch - <<-EOT
		link add eth7 up type dummy
		address add 198.51.100.7/24 dev eth7
	EOT
	use_action link=refnic_roce name=mine netdev=eth7 card=mlx5
	assert_eq "${OUTPUT[name]} ${OUTPUT[netdev]} ${OUTPUT[address]}" 'mine eth7 198.51.100.7' 'the outputs'
	carries refnic
	assert_match "$(ibv_devinfo -v -d mine)" 'max_qp_wr:[[:space:]]+8192'
}

leaves_no_device() {
	local before

	before=$(echo /sys/class/{net,infiniband}/*)
	is_refused 'the kernel refuses a link .*cxgb4' link=refnic_roce card=cxgb4
	assert_eq "$(echo /sys/class/{net,infiniband}/*)" "$before" 'the devices'
}

refuses_another_build() {
	loaded refnic || use_action link=refnic_roce
	sed -i 's/^/old/' "$TREE/updates/refnic/source"
	is_refused 'another build of refnic is loaded' link=refnic_roce
	sed -i 's/^old//' "$TREE/updates/refnic/source"
}

# With this order, the link would be the kernel's rxe.
says_that_depmod_disagrees() {
	unload_rxe_and_siw
	install -D /dev/stdin /etc/depmod.d/order.conf <<<'search kernel updates'
	is_refused 'modprobe prefers [^ ]*/kernel/[^ ]*/rdma_rxe.ko' link=rxe
	rm /etc/depmod.d/order.conf
}

keeps_the_kernels_rxe() {
	unload_rxe_and_siw
	modprobe -a udp_tunnel ip6_udp_tunnel
	insmod "$TREE/kernel/drivers/infiniband/sw/rxe/rdma_rxe.ko"
	is_refused "the kernel's own rdma_rxe is loaded" link=rxe
	rmmod rdma_rxe
}

# This guest has no compiler.
names_missing_packages() {
	is_refused "apt cannot install them: .*gcc make linux-headers-${RELEASE//+/.}" link=refnic_iwarp
	assert_eq "${SAVED[*]}" '' 'what was saved'
}

opens_kvm() {
	ACTION=/tmp/action
	mkdir -p $ACTION/{drivers,include,kunit,tools/rig}
	cp --parents -t $ACTION action.yml Kbuild* Makefile tools/action/*
	printf '#!/bin/sh\ntest -w /dev/kvm\n' | install /dev/stdin $ACTION/tools/rig/rig
	install -m 660 /dev/null /dev/kvm
	use_action run=/src/Makefile
	assert grep -qr '"kvm", MODE="0666"' /run/udev/rules.d
}

become_a_runner
warm_cache rxe refnic_{roce,iwarp} rdma_rxe siw
warm_cache refnic_roce refnic_roce

test_case 'an rxe link is ours, and works for the user' adds_rxe
test_case 'a second link gets its own name and address' adds_a_second_link
test_case 'name, netdev and card are followed' takes_its_inputs
test_case 'a link that is refused leaves no device' leaves_no_device
test_case 'another build of refnic is not mixed in' refuses_another_build
test_case 'it says when depmod prefers another' says_that_depmod_disagrees
test_case "the kernel's rxe is not unloaded" keeps_the_kernels_rxe
test_case 'packages that cannot be installed are named' names_missing_packages
test_case 'the user gets KVM' opens_kvm
stop_being_a_runner
