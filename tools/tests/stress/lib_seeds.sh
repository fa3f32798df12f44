# SPDX-License-Identifier: GPL-2.0
#
# Valid inputs for the fuzzer to start from. Each subject's file in tools/fuzz/guest
# says how it reads them.

printf -v Z4 %08x 0
Z8=$Z4$Z4
printf -v Z256 %0512x 0

# iser_pdu ISER_FLAGS OPCODE_AND_FLAGS WORD5 TAIL [DATA]: sets PDU, with CmdSN 0.
iser_pdu() {
	local tail=$4$Z8$Z8 data=${5:-}

	PDU=("${1}000000" RKEY "$Z8" RKEY "$Z8" "${2}0000$(printf %08x $((${#data} / 2)))"
		"$Z8" 00000001 "$3" "$Z8" "${tail:0:32}" "$data")
}

# seed_pdu LOGIN ARGUMENT...
seed_pdu() {
	iser_pdu "${@:2}"
	seed "$1" c0000000 NEXT "${PDU[@]}"
}

seed_target() {
	local write

	seed_pdu 00 14 01c0 00000200 28000000000000000100
	seed_pdu 00 18 01a0 00000400 2a000000000000000200 "$Z256$Z256"
	seed_pdu 01 14 01c0 00000208 28200000000000000100
	seed_pdu 01 18 01a0 00000208 2a200000000000000100
	seed_pdu 00 10 4080 ffffffff '' "$Z8"
	seed_pdu 00 10 4281 00000001 ''
	seed_pdu 01 10 4680 "$Z4" ''
	seed_pdu 02 10 0480 ffffffff '' 53656e64546172676574733d416c6c00
	seed_pdu 03 10 4387 "$Z4" '' 613d6200
	iser_pdu 10 0120 00000200 2a000000000000000100 "$Z256"
	write=("${PDU[@]}")
	iser_pdu 10 0580 ffffffff "$Z8"00000100 "$Z256"
	seed 00 "$Z4" NEXT "${write[@]}" NEXT "${PDU[@]}"
}

# What to XOR onto a good response: nothing, a residual, a protection error, a Reject.
seed_initiator() {
	local iser=${Z256:0:56} rest=${Z256:0:72} command

	for command in 00 01 02 03; do
		seed $command "$iser" "$Z8" "$rest" "$Z4"
		seed $command "$iser" 00020000 "$Z4" "$rest" 00000200
		seed $command "$iser" 00000002 00000014 "$rest" "$Z4" \
			0012 f0000b 00000001 0a "$Z4" 1001 "$Z4"
	done
	seed 00 "$iser" 1e000600 00000030 "$rest" "$Z4" "${Z256:0:96}"
}
