# SPDX-License-Identifier: GPL-2.0
# rig: icount=1 timeout=3600 loglevel=3
#
# Instructions per message of perftest, for both ends and the wire together. See
# Documentation/performance.rst.

. tools/bench/lib.sh
. tools/tests/user/lib.sh

VERBS=(write read send)
declare -A MESSAGES=([64]=4000 [65536]=300)
# In percent of the kernel's rxe.
declare -A DROP_IN_AIMS=([64]=60 [65536]=30)
COLUMNS_FORMAT='%-36s%10s%10s%10s%10s%10s%10s\n'

# follow VERB SERVER: copies the client's output. The server of a READ or a WRITE
# has nothing to do, but would spin on the one processor, so it is stopped meanwhile.
follow() {
	local line

	while IFS= read -r line; do
		case $1:$line in
		send:*) ;;
		*'#bytes'*) kill -STOP "$2" ;;
		*:\ [0-9]*) kill -CONT "$2" ;;
		esac
		echo "$line"
	done
}

# message_cost VERB BYTES. At idle priority, a program that polls yields to any
# kernel thread at once.
message_cost() {
	local program=(chrt --idle 0 "ib_$1_bw" -R -F -p "$PORT" -s "$2" -n "${MESSAGES[$2]}" --noPeak)
	local before server rate outputs=(/tmp/client)

	[[ $1 != send ]] || program+=(--events --rx-depth=4096)
	before=$(veth_bytes)
	"${program[@]}" -d rdma0 >/tmp/server 2>&1 &
	server=$!
	wait_for listening "$PORT"
	stdbuf -oL "${program[@]}" -d rdma1 "$TARGET_IP" 2>/dev/null | follow "$1" "$server" >/tmp/client
	wait "$server"
	(($(veth_bytes) - before > $2 * MESSAGES[$2])) || fail 'the data did not cross the veth pair'

	# Both ends time a SEND. The first to finish spins, and so delays the other's last reading.
	[[ $1 != send ]] || outputs+=(/tmp/server)
	rate=$(awk -v size="$2" '$1 == size && $5 > most { most = $5 } END { print most }' "${outputs[@]}")
	assert_match "$rate" '[1-9]' 'the rate in millions of messages a second'
	decimal 1000 "$rate" 0
}

# median_cost VERB BYTES: SENDs and their receiver take turns differently from run to run.
median_cost() {
	local runs=1 run

	[[ $1 != send ]] || runs=5
	for ((run = 0; run < runs; run++)); do
		message_cost "$@"
		echo
	done | sort -n | sed -n $((runs / 2 + 1))p
}

# measure_link ROW TYPE
measure_link() {
	local size verb value cells=()

	use_fabric "$2" "$2"
	for size in 64 65536; do
		for verb in "${VERBS[@]}"; do
			value=$(median_cost "$verb" "$size")
			note_figure "$1" "$verb $size" "$value" instructions
			cells+=("$(decimal "$value" 1000 1)")
		done
	done
	# shellcheck disable=SC2059 # one format for every row
	printf "$COLUMNS_FORMAT" "$1" "${cells[@]}"
}

echo "Linux $(uname -r), MTU 1500"
# shellcheck disable=SC2059 # one format for every row
printf "$COLUMNS_FORMAT" '' '64 B'{,,} '64 KiB'{,,} \
	'Thousand instructions per message' "${VERBS[@]}" "${VERBS[@]}"
for type in rxe siw refnic_roce refnic_iwarp; do
	measure_link "$type" "$type"
done
use_drop_in
measure_link drop-in/rxe rxe

for type in refnic_roce refnic_iwarp; do
	for peer in rxe siw; do
		for verb in "${VERBS[@]}"; do
			((${FIGURES[$type:$verb 65536]} < ${FIGURES[$peer:$verb 65536]})) ||
				MISSES+=("$type is not cheaper than $peer for a $verb of 64 KiB")
		done
	done
done
for verb in "${VERBS[@]}"; do
	((${FIGURES[refnic_iwarp:$verb 64]} <= ${FIGURES[siw:$verb 64]})) ||
		MISSES+=("refnic_iwarp costs more than siw for a $verb of 64 bytes")
done
for size in "${!DROP_IN_AIMS[@]}"; do
	for verb in "${VERBS[@]}"; do
		job="$verb $size"
		((100 * ${FIGURES[drop-in/rxe:$job]} <= DROP_IN_AIMS[$size] * ${FIGURES[rxe:$job]})) ||
			MISSES+=("an rxe link costs over ${DROP_IN_AIMS[$size]} % of rxe for a $job")
	done
done
report_misses
