# SPDX-License-Identifier: GPL-2.0
# shellcheck disable=SC2034 # the tests use them
#
# Other projects' programs on the fabric of net.sh. Many of them can fall back to TCP or to
# shared memory, so each case also reads the links' counters.

. tools/tests/user/lib.sh

HERE=tools/tests/programs
MIB=$((1 << 20))
# For programs that poll without a pause. They yield to the kernel's threads. They also share
# a processor, since the guest changes between tasks sooner than QEMU does between processors.
POLLING=(taskset -c 0 chrt --idle 0)
export TARGET_IP6

# on_links refnic_roce|refnic_iwarp|rxe: replaces the fabric. Here rxe is the drop-in's.
on_links() {
	LINK=$1
	[[ $LINK != rxe ]] || use_drop_in
	use_fabric "$LINK" "$LINK"
	[[ $LINK != rxe ]] || assert is_drop_in rdma_rxe
}

# link_case NAME COMMAND...
link_case() {
	test_case "$LINK: $1" "${@:2}"
}

# need_modules MODULE...: loads them, or skips the case.
need_modules() {
	local module

	for module; do
		loaded "$module" && continue
		modinfo -n "$module" &>/dev/null || skip "this kernel has no $module"
		modprobe "$module"
	done
}

# sum NUMBER...
sum() {
	local IFS=+

	echo $(("$*"))
}

# Replaces each value in COUNTED by how far that counter is beyond it.
subtract_counters() {
	local name value

	# sysfs repeats a value for 10 ms.
	nap 0.03
	for name in rdma{0,1}/{tx,rx}_bytes; do
		read -r value <"/sys/class/infiniband/${name%/*}/ports/1/hw_counters/${name#*/}"
		COUNTED[$name]=$((value - ${COUNTED[$name]:-0}))
	done
}

# count COMMAND...: runs it, and leaves in COUNTED what it added to the counters.
count() {
	declare -gA COUNTED=()
	subtract_counters
	"$@"
	subtract_counters
}

# assert_counted FROM TO BYTES: one link has sent at least so many, and the other received them.
assert_counted() {
	local name bytes

	for name in "$1/tx_bytes" "$2/rx_bytes"; do
		bytes=${COUNTED[$name]}
		((bytes >= $3)) || fail "$name grew by $bytes, which is less than $3"
		echo "$name grew by $bytes, for $3 of data"
	done
}

# crosses TO_SERVER TO_CLIENT COMMAND...: at least so many bytes must cross the links.
crosses() {
	count "${@:3}"
	assert_counted rdma1 rdma0 "$1"
	assert_counted rdma0 rdma1 "$2"
}

# alone COMMAND...: a program that must succeed. Its output is left in /tmp/client.
alone() {
	local status=0

	"${BOUNDED[@]}" "$@" >/tmp/client 2>&1 || status=$?
	((!status)) || fail "status $status: $(tail -n 30 /tmp/client)"
}

# run_python NAME ARGUMENT...
run_python() {
	alone python3 -I -S "$HERE/$1.py" "${@:2}"
}

# serve COMMAND...: starts a server that never ends by itself. It ends with the case.
serve() {
	"${BOUNDED[@]}" "$@" >/tmp/server 2>&1 &
	# shellcheck disable=SC2064 # this process, whatever starts later
	trap "kill $! || true; wait $! || true" EXIT
}
