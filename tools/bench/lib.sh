# SPDX-License-Identifier: GPL-2.0
#
# What the benchmarks share. The guest's clock advances one nanosecond for each
# instruction. See Documentation/performance.rst.

# Direction, KiB, queue depth.
JOBS=('read 4 1' 'read 4 32' 'write 4 32' 'read 256 8' 'write 256 8')
ROW='%-48s%12s%12s%12s%12s%12s\n'

# run_fio DISK OPTION...: prints one line of terse output.
run_fio() {
	fio --name=cost --filename="$1" --direct=1 --ioengine=libaio --randseed=1 \
		--output-format=terse --terse-version=3 "${@:2}"
}

veth_bytes() {
	echo $(($(net_counter v0 tx_bytes) + $(net_counter v1 tx_bytes)))
}

# cost DISK DIRECTION KIB DEPTH: prints instructions per I/O.
cost() {
	local before line fields kib kib_per_second

	before=$(veth_bytes)
	line=$(run_fio "$1" --rw="rand$2" --bs="$3k" --iodepth="$4" --time_based --runtime=400ms)
	IFS=';' read -r -a fields <<<"$line"
	# One of the two directions is idle.
	kib=$((fields[5] + fields[46]))
	kib_per_second=$((fields[6] + fields[47]))
	((kib_per_second)) || fail "no I/O completed: $line"
	(($(veth_bytes) - before > kib * 1024)) || fail 'the data did not cross the veth pair'
	echo $((1000000000 * $3 / kib_per_second))
}

# connect INITIATOR TARGET LINK PROTECTION_TYPE
connect() {
	start_iscsid 2>/dev/null
	make_fabric "$3"
	load_target "$2"
	load_initiator "$1" pi_enable=$(($4 > 0))
	make_backstore ram mib=128 pi_prot_type="$4" pi_prot_verify=0
	make_target t10_pi=$(($4 > 0)) ram
	assert_target "$2"
	login 2>/tmp/login.log || fail "$(</tmp/login.log)"
}

# prepare_disk DISK PROTECTION_TYPE
prepare_disk() {
	local format=none

	((!$2)) || format=T10-DIF-TYPE$2-CRC
	assert_eq "$(<"/sys/block/${1#/dev/}/integrity/format")" "$format" 'the protection'
	# The tuple of a block that was never written says "do not check me".
	((!$2)) || run_fio "$1" --rw=write --bs=256k --iodepth=8 >/dev/null
}

# measure ARRAY INITIATOR TARGET LINK PROTECTION_TYPE: prints a row as well.
measure() {
	local -n costs=$1
	local label="$2 + $3 on $4" cells=() disk job value

	((!$5)) || label+=", type $5"
	connect "${@:2}"
	disk=$(find_disk)
	prepare_disk "$disk" "$5"
	for job in "${JOBS[@]}"; do
		# shellcheck disable=SC2086 # three words
		value=$(cost "$disk" $job)
		costs+=("$value")
		cells+=("$(decimal "$value" 1000 1)")
	done
	# shellcheck disable=SC2059 # one format for every row
	printf "$ROW" "$label" "${cells[@]}"
	logout_all 2>/dev/null
	teardown
}

# decimal NUMERATOR DENOMINATOR DIGITS
decimal() {
	awk -v n="$1" -v d="$2" "BEGIN { printf \"%.$3f\", n / d }"
}

# print_ratios LABEL ARRAY BASELINE_ARRAY
print_ratios() {
	local -n values=$2 bases=$3
	local cells=() i

	for i in "${!values[@]}"; do
		cells+=("$(decimal "${values[i]}" "${bases[i]}" 2)")
	done
	# shellcheck disable=SC2059 # one format for every row
	printf "$ROW" "$1" "${cells[@]}"
}

# assert_cheaper LABEL ARRAY BASELINE_ARRAY
assert_cheaper() {
	local -n values=$2 bases=$3
	local i

	for i in "${!JOBS[@]}"; do
		((values[i] < bases[i])) || fail "$1 is not the cheaper for job '${JOBS[i]}'"
	done
}

print_heading() {
	echo "Linux $(uname -r), MTU 1500"
	# shellcheck disable=SC2059 # one format for every row
	printf "$ROW" '' '4k read' '4k read' '4k write' '256k read' '256k write' \
		'Thousand instructions per I/O' 'depth '{1,32,32,8,8}
}

modprobe -a crc32-pclmul crc32c-intel crct10dif-pclmul
