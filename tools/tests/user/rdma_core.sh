# SPDX-License-Identifier: GPL-2.0
# rig: stock=1
#
# rdma-core's own tests, from python3-pyverbs.

. tools/tests/user/lib.sh

# What the plugin or the device has no verb for, and tests of other vendors' cards.
LACKING='MLX5 device|EFA device|PCI device must|cuda-python|dmabuf|Device memory|real time'
LACKING+='|Extended (CQ|QP)|extended attrs|Parent Domain|Rereg MR|memory window|Create MW|ODP'
LACKING+='|XRCD|UC QP|Raw Packet QP|QP type 8|Multicast'
# Those that want huge pages are tests of ODP and of parent domains.
LACKING+='|no huge pages'
SUITE=("${BOUNDED[@]}" python3 /usr/share/doc/rdma-core/tests/run_tests.py --dev solo -v)

# The tests of the connection manager look for the netdev beside a PCI parent in
# sysfs, and are skipped without one. This shows it to them, and to nobody else.
with_netdev_in_sysfs() {
	local real

	real=$(realpath /sys/class/infiniband/solo)
	rm -rf /tmp/class
	mkdir -p /tmp/class/solo/device/net/d0
	ln -s -t /tmp/class/solo "$real"/*
	unshare --mount bash -c 'mount --bind /tmp/class /sys/class/infiniband && exec "$@"' - "$@"
}

# passes NAME LEAST REASONS_TO_SKIP COMMAND...
passes() {
	local log=$OUT/$1.log passed unexplained

	"${@:4}" >/tmp/log 2>&1 || true
	cp /tmp/log "$log"
	assert_match "$(tail -n 5 /tmp/log)" 'Ran ([0-9]+) tests.*OK( .skipped=([0-9]+))?' \
		"the end of $1.log"
	passed=$((BASH_REMATCH[1] - BASH_REMATCH[3]))
	echo "$passed of ${BASH_REMATCH[1]} passed"
	assert test "$passed" -ge "$2"
	unexplained=$(grep -o 'skipped .*' /tmp/log | grep -vE "$3" | sort -u) || true
	assert_eq "$unexplained" '' 'what is skipped for no good reason'
}

# both_runs TYPE LEAST REASONS_TO_SKIP LEAST_OF_CM PATTERN_OF_CM
both_runs() {
	clear_network
	add_link solo "$1" d0
	test_case "$1: all" passes "$1" "$2" "$3|net interface" "${SUITE[@]}"
	test_case "$1: connection manager" passes "$1.cm" "$4" "$LACKING" \
		with_netdev_in_sysfs "${SUITE[@]}" --gid 0 -k "*.CMTestCase.test_rdmacm_$5"
}

modprobe dummy
ip -batch - <<-EOT
	link add d0 up type dummy
	address add 203.0.113.1/24 dev d0
EOT

both_runs refnic_roce 50 "$LACKING" 7 '*'
# iWARP has no UD and one GID. The tests that ask for a port with a GID of
# InfiniBand's kind would connect their QPs without the connection manager. Of
# that one's tests, the pattern leaves out those for UD and for an external QP,
# which waits for an event that only InfiniBand has, and a READ whose sink lacks
# remote write access.
both_runs refnic_iwarp 24 "$LACKING|UD QP|Create AH|gid indices|No supported port" \
	4 '*sync_[rwt]*[ce]'
