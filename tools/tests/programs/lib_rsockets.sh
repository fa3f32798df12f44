# SPDX-License-Identifier: GPL-2.0

# streams rstream|riostream ADDRESS SIZE OPTION...: eight messages each way, which both ends verify.
streams() {
	local program=("${POLLING[@]}" "$1" -p "$PORT" -T verify -I 8 -C 1 -S "$3" "${@:4}")

	crosses $((8 * $3)) $((8 * $3)) both "${program[@]}" -b "$2" -- "${program[@]}" -s "$2"
	assert_said client 'custom +[0-9.km]+ +1 +8 '
}
