# SPDX-License-Identifier: GPL-2.0
# rig: stock=1 udev=1 memory=3072 swiotlb=0 timeout=1800
# rig: packages=bc,blktrace,bsdextrautils,gawk,multipath-tools,pciutils,psmisc,xxd
#
# guest.sh GROUP/NUMBER/LINK: one test of blktests. Each of its runs becomes a case, and its own
# files are left in $OUT/blktests.

TEST=${1%/*}
LINK=${1##*/}
RESULTS=/tmp/blktests

# Sizes that suit emulation. The checkout's file "config" overrides them.
export NVMET_TRTYPES=rdma NVME_IMG_SIZE=350m NVME_NUM_ITER=20 TIMEOUT=10 NORMAL_USER=nobody
[[ $LINK != rxe ]] || export USE_RXE=1

# blktests stumbles over the "+" in the release of Debian's kernels, when it compares versions.
uname() {
	if [[ ${FUNCNAME[1]:-} == _have_kver ]]; then
		command uname "$@" | tr + -
	else
		command uname "$@"
	fi
}
export -f uname

# blktests adds a link to each netdev, and wants to unload LIO, which the snapshot has loaded.
offer_netdev() {
	ip link add eth0 up type dummy
	ip address add "$TARGET_IP/24" dev eth0
	modprobe -r iscsi_target_mod
}

offer_protected_disk() {
	make_fabric "$LINK"
	load_target sisert
	load_initiator siser
	make_backstore ram mib=512 pi_prot_type=1 pi_prot_verify=0
	make_target t10_pi=1 ram
	login
	TEST_DEVS=$(find_disk)
	assert_protected "$TEST_DEVS"
	export TEST_DEVS DEVICE_ONLY=1
}

record_runs() {
	local result name reason

	while IFS=$'\t' read -r result name reason; do
		record "$result" "$name" "$reason"
	done < <(awk -f tools/blktests/results.awk /tmp/output)
}

case $TEST in
nvme/* | srp/* | rnbd/*) offer_netdev ;;
*) offer_protected_disk ;;
esac

# It fails if a test did, which its output says too.
env -C "/lib/modules/$(uname -r)/blktests" ./check --output=$RESULTS "$TEST" </dev/null 2>&1 |
	tee /tmp/output || true
cp -r $RESULTS "$OUT"
record_runs
