# SPDX-License-Identifier: GPL-2.0
# rig: cpus=1 soak=86400
#
# sisert with LIO, and siser with libiscsi, against tools/fuzz/guest. "make fuzz" mutates the
# seeds for $FUZZ_MINUTES, and otherwise each is tried once. The kernel's checkers and the
# fuzzer's own checks judge. The input that stopped a guest is left in $OUT/last.

. tools/tests/stress/lib.sh
. tools/tests/stress/lib_seeds.sh

FUZZER=/lib/modules/$(uname -r)/programs/fuzzer
SEEDS=/tmp/seeds
export INITIATOR_IP TARGET_IP FUZZ_LAST=$OUT/last

# seed WORD...: each is hex digits, or NEXT or RKEY.
seed() {
	local word text=''

	for word; do
		[[ ! $word =~ ^[0-9a-f]+$ ]] || word=${word//??/\\x&}
		text+=$word
	done
	SEEDED=$((SEEDED + 1))
	printf %b "$text" >"$SEEDS/$SEEDED"
}

# fuzz SUBJECT
fuzz() {
	local options=(-timeout=0 -rss_limit_mb=0 -seed="$FUZZ_SEED" -max_len=1500 -len_control=0 -reload=0)

	rm -rf $SEEDS
	mkdir $SEEDS
	SEEDED=0
	"seed_$1"
	export FUZZ_SUBJECT=$1
	if ((FUZZ_MINUTES)); then
		mkdir "$OUT/$1"
		"$FUZZER" "${options[@]}" -max_total_time=$((FUZZ_MINUTES * 60)) "$OUT/$1" $SEEDS
	else
		"$FUZZER" "${options[@]}" $SEEDS/*
	fi
}

# shellcheck disable=SC2153 # the library sets it
on_the_target() {
	make_fabric refnic_roce
	ping -q -c 1 "$TARGET_IP" >/dev/null
	load_target sisert
	make_backstore plain mib=1
	make_backstore protected mib=1 pi_prot_type=1
	make_target iqn="${TARGET_IQN%:*}:plain" InitialR2T=No default_cmdsn_depth=4 plain
	make_target iqn="${TARGET_IQN%:*}:protected" t10_pi=1 default_cmdsn_depth=4 protected
	fuzz target
	assert_logged 'fuzz on rdma0: protection'
}

on_the_initiator() {
	modprobe -a inject_pdu sg
	load_target sisert
	load_initiator siser max_sectors=64
	open_protected_disk refnic_roce
	put "/sys/block/${DISK#/dev/}/device/timeout" 1
	FUZZ_DISK=$DISK FUZZ_GENERIC=$(generic_device "$DISK") fuzz initiator
	assert_logged 'siser: '
}

fuzz_case() {
	test_case "$@"
	clear_storage
	clear_network
}

modprobe -a fuzz_cover rdma_ucm
put /proc/sys/kernel/panic_on_warn 1
((!FUZZ_MINUTES)) || quieten_console
fuzz_case lio on_the_target
fuzz_case libiscsi on_the_initiator
