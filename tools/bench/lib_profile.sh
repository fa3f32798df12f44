# SPDX-License-Identifier: GPL-2.0
#
# Where the instructions of one job go. perf samples by the guest's clock, so a
# sample stands for a fixed number of instructions. Those that run with interrupts
# off are charged to the function that turns them on again.

. tools/bench/lib.sh

traffic_passed() {
	(($(veth_bytes) > $1))
}

# record_job JOB: samples from when the job is under way, and stops before it ends.
record_job() {
	local recorder load start

	rm -f /tmp/perf.*
	mkfifo /tmp/perf.{control,ack}
	perf record -q -a -e cpu-clock -c 20011 -B -N -D -1 \
		--control fifo:/tmp/perf.control,/tmp/perf.ack -o /tmp/perf.data 2>/dev/null &
	recorder=$!
	tell_perf ping
	start=$(veth_bytes)
	RUNTIME=500ms run_job "$1" >/dev/null &
	load=$!
	wait_for traffic_passed $((start + 100000))
	tell_perf enable
	nap 0.25
	tell_perf stop
	wait "$load" "$recorder"
}

tell_perf() {
	echo "$1" >/tmp/perf.control
	read -r </tmp/perf.ack
}

# profile JOB: on the open stack.
profile() {
	local per_io

	per_io=$(cost "$1")
	record_job "$1"
	echo "'$1': $per_io instructions per I/O"
	profile_by dso 0.3 "$per_io"
	profile_by sym,dso "${THRESHOLD:-0.3}" "$per_io"
}

# profile_by KEYS LEAST_PERCENT INSTRUCTIONS_PER_IO
profile_by() {
	echo
	perf report -q -i /tmp/perf.data --stdio --sort "$1" --percent-limit "$2" 2>/dev/null |
		awk -v total="$3" 'NF { $0 = sprintf("%9.0f %s", $1 * total / 100, $0); sub(/ +$/, ""); print }'
}
