# SPDX-License-Identifier: GPL-2.0
#
# What the benchmarks share. Under icount=1 the guest's clock advances one
# nanosecond for each instruction. See Documentation/performance.rst.
#
# A stack is named PAIR/LINK, and then any of these, each behind a slash:
#
#   PAIR       ours (siser and sisert), stock (ib_iser and ib_isert), or iscsi
#   LINK       refnic_roce, refnic_iwarp, rxe, siw, or tcp
#   pi         protection of type 1
#   digests    iSCSI's header and data digests
#   nocrc      no MPA CRC, as between two siw devices
#   mulpdu     FPDUs fit the TCP segments, as with any peer but refnic or siw
#   nogso      the netdevs neither segment nor merge
#   solicited  ImmediateData=No, which LIO forces when it protects
#   switch     the ends are joined by a bridge
#   virtio     the target is in a second guest

# Direction, KiB, queue depth.
JOBS=('read 4 1' 'read 4 32' 'write 4 32' 'read 256 8' 'write 256 8')
RUNTIME=400ms
BACKSTORE_MIB=128

declare -A INITIATORS=([ours]=siser [stock]=ib_iser [iscsi]=iscsi_tcp)
declare -A TARGETS=([ours]=sisert [stock]=ib_isert [iscsi]=iscsi_target_mod)
# By 'ROW:JOB'.
declare -A FIGURES
MISSES=()

# has STACK WORD
has() {
	[[ /$1/ == */$2/* ]]
}

# flag STACK WORD: prints 1 or 0.
flag() {
	has "$@" && echo 1 || echo 0
}

link_of() {
	local rest=${1#*/}

	echo "${rest%%/*}"
}

# prepare_netdev STACK NETDEV LINK_NAME
prepare_netdev() {
	! has "$1" nogso || ethtool -K "$2" gso off gro off tso off tx-udp-segmentation off >/dev/null
	has "$1" tcp || add_link "$3" "$(link_of "$1")" "$2"
	! has "$1" nocrc || put /sys/module/refnic_iwarp/parameters/crc N
	! has "$1" mulpdu || put /sys/module/refnic_iwarp/parameters/large_fpdus N
}

# serve STACK [TARGET_OPTION...]
serve() {
	local target=${TARGETS[${1%%/*}]} options=("${@:2}")

	! has "$1" solicited || options+=(ImmediateData=No)
	load_target "$target"
	make_backstore ram mib="$BACKSTORE_MIB" pi_prot_type="$(flag "$1" pi)" pi_prot_verify=0
	if has "$1" tcp; then
		ISER=0 make_target "${options[@]}" ram
	else
		make_target t10_pi="$(flag "$1" pi)" "${options[@]}" ram
		assert_target "$target"
	fi
}

load_initiator_of() {
	start_iscsid 2>/dev/null
	if has "$1" tcp; then
		modprobe iscsi_tcp
	else
		load_initiator "${INITIATORS[${1%%/*}]}" pi_enable="$(flag "$1" pi)"
	fi
}

# attach STACK [LOGIN_OPTION...]: sets DISK.
attach() {
	local format=none iface=iser digests=()

	! has "$1" digests || digests=('node.conn[0].iscsi.'{Header,Data}Digest=CRC32C)
	! has "$1" tcp || iface=default
	! has "$1" pi || format=T10-DIF-TYPE1-CRC
	login iface="$iface" "${digests[@]}" "${@:2}" 2>/tmp/login.log || fail "$(</tmp/login.log)"
	DISK=$(find_disk)
	assert_eq "$(<"/sys/block/${DISK#/dev/}/integrity/format")" "$format" 'the protection'
	! has "$1" digests || assert grep -qx 1 /sys/class/iscsi_connection/*/data_digest
}

# The tuple of a block that was never written says "do not check me".
fill_disk() {
	! has "$1" pi || run_fio --filename="$DISK" --rw=write --bs=256k --iodepth=8 >/dev/null
}

check_name() {
	local ends='(ours|stock)/(refnic_roce|refnic_iwarp|rxe|siw)|iscsi/tcp'

	[[ $1 =~ ^($ends)(/(pi|digests|nocrc|mulpdu|nogso|solicited|switch|virtio))*$ ]] ||
		fail "'$1' is no stack: Documentation/performance.rst has their names"
}

# v0 and v1 each lead to a port of a bridge: s0 and s1.
make_switch() {
	put /proc/sys/net/ipv6/conf/default/accept_dad 0
	address_pair 'link add switch up type bridge' \
		'link add v'{'0 type veth peer name s0','1 type veth peer name s1'} \
		'link set '{s0,s1}' master switch up' 'link set '{v0,v1}' up'
}

# build_stack STACK: both ends in this guest, ready for a login.
build_stack() {
	if has "$1" switch; then
		make_switch
	else
		make_veth
	fi
	# The neighbours are permanent, since a stale one would add cost to every packet.
	ip neighbour replace "$TARGET_IP" dev v1 lladdr "$(</sys/class/net/v0/address)"
	ip neighbour replace "$INITIATOR_IP" dev v0 lladdr "$(</sys/class/net/v1/address)"
	prepare_netdev "$1" v0 rdma0
	prepare_netdev "$1" v1 rdma1
	serve "$1"
	load_initiator_of "$1"
}

on_target() {
	on_peer eval ". tools/bench/lib.sh; BACKSTORE_MIB=32; ${*@Q}"
}

join_target() {
	join_peer
	ethtool -K eth0 rx-udp-gro-forwarding on
	on_peer ethtool -K eth0 rx-udp-gro-forwarding on
}

open_stack() {
	check_name "$1"
	if has "$1" virtio; then
		on_target prepare_netdev "$1" eth0 rdma0
		on_target serve "$1" portal="$PEER_IP:3260"
		prepare_netdev "$1" eth0 rdma0
		load_initiator_of "$1"
		attach "$1" portal="$PEER_IP:3260"
	else
		build_stack "$1"
		attach "$1"
	fi
	fill_disk "$1"
}

close_stack() {
	logout_all 2>/dev/null
	teardown
}

# run_fio OPTION...: prints one line of terse output.
run_fio() {
	fio --output-format=terse --terse-version=3 --name=global --direct=1 --ioengine=libaio \
		--randseed=1 --group_reporting --name=cost "$@"
}

# job_options 'DIRECTION KIB DEPTH': prints fio's, one to a line.
job_options() {
	[[ $1 =~ ^(read|write)\ ([0-9]+)\ ([0-9]+)$ ]] || fail "'$1' is no job, such as 'read 4 32'"
	printf '%s\n' --rw="rand${BASH_REMATCH[1]}" --bs="${BASH_REMATCH[2]}k" \
		--iodepth="${BASH_REMATCH[3]}" --time_based --runtime="$RUNTIME"
}

# run_job JOB [FIO_OPTION...]: on $DISK. Prints the KiB that it moved, and the KiB a second.
run_job() {
	local options fields line

	line=$(job_options "$1")
	mapfile -t options <<<"$line"
	line=$(run_fio --filename="$DISK" "${options[@]}" "${@:2}")
	IFS=';' read -r -a fields <<<"$line"
	# One of the two directions is idle.
	((fields[6] + fields[47])) || fail "no I/O completed: $line"
	echo $((fields[5] + fields[46])) $((fields[6] + fields[47]))
}

veth_bytes() {
	echo $(($(net_counter v0 tx_bytes) + $(net_counter v1 tx_bytes)))
}

# cost JOB [FIO_OPTION...]: prints the nanoseconds, and so the instructions, of one I/O.
cost() {
	local job before result

	read -r -a job <<<"$1"
	before=$(veth_bytes)
	result=$(run_job "$@")
	(($(veth_bytes) - before > ${result% *} * 1024)) || fail 'the data did not cross the veth pair'
	echo $((1000000000 * job[1] / ${result#* }))
}

# decimal NUMERATOR DENOMINATOR DIGITS
decimal() {
	awk -v n="$1" -v d="$2" "BEGIN { printf \"%.$3f\", n / d }"
}

# print_row LABEL CELL...
print_row() {
	printf '%-62s' "$1"
	printf '%11s' "${@:2}"
	echo
}

# print_heading TITLE
print_heading() {
	echo
	print_row '' '4k read' '4k read' '4k write' '256k read' '256k write'
	print_row "$1" 'depth '{1,32,32,8,8}
}

# note_figure ROW JOB VALUE UNIT: the rig turns the file into JSON.
note_figure() {
	FIGURES[$1:$2]=$3
	printf '%s\t%s\t%s\t%s\n' "$@" >>"$OUT/figures"
}

# print_figures ROW: in thousands.
print_figures() {
	local cells=() job

	for job in "${JOBS[@]}"; do
		cells+=("$(decimal "${FIGURES[$1:$job]}" 1000 1)")
	done
	print_row "$1" "${cells[@]}"
}

# measure_jobs STACK: on the open stack.
measure_jobs() {
	local job value

	for job in "${JOBS[@]}"; do
		value=$(cost "$job")
		note_figure "$1" "$job" "$value" instructions
	done
	print_figures "$1"
}

# measure STACK...
measure() {
	local stack

	for stack; do
		open_stack "$stack"
		measure_jobs "$stack"
		close_stack
	done
}

# compare ROW PEER PERCENT [PERCENT_AT_256K]: prints the ratios, and marks those above the aim.
compare() {
	local cells=() job limit ours theirs

	for job in "${JOBS[@]}"; do
		limit=$3 ours=${FIGURES[$1:$job]} theirs=${FIGURES[$2:$job]}
		[[ $job != *' 256 '* ]] || limit=${4:-$3}
		cells+=("$(decimal "$ours" "$theirs" 2)")
		((ours * 100 > theirs * limit)) || continue
		cells[-1]="*${cells[-1]}"
		MISSES+=("$1 takes over $limit % of $2 for '$job'")
	done
	print_row "$1 : $2 ($3${4:+, $4} %)" "${cells[@]}"
}

# Ends a benchmark. A missed aim is no failure: the rig judges by recorded.txt.
report_misses() {
	((${#MISSES[@]})) || return 0
	printf '\n'
	printf '* missed aim: %s\n' "${MISSES[@]}"
}

# From Linux 6.14 on, these are part of the CRC libraries.
! modinfo crc32-pclmul &>/dev/null || modprobe -a crc32-pclmul crc32c-intel crct10dif-pclmul
