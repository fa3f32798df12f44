# SPDX-License-Identifier: GPL-2.0
#
# Where the instructions of one job go. A plugin in QEMU counts every one. perf in
# the guest would miss those that run with interrupts off, as many copies do.

# Lines of "ADDRESS t NAME [MODULE]" and "ADDRESS ~ PASSES INSTRUCTIONS", sorted,
# become a report. fio's I/Os each end in one call of aio_complete_rw().
sum_by_function() {
	awk '
		BEGIN { name = "(user space)"; module = "[user]" }
		$2 != "~" { start = $1 ""; name = $3; module = NF > 3 ? $4 : "[kernel]"; next }
		name == "aio_complete_rw" && $1 "" == start { ios += $3 }
		{ n = $3 * $4; total += n; modules[module] += n; functions[name " " module] += n }
		function table(sums, key) {
			print ""
			fflush()
			for (key in sums)
				if (sums[key] >= total / 500)
					printf "%9.0f %5.1f %%  %s\n", sums[key] / ios,
						100 * sums[key] / total, key | "sort -rn"
			close("sort -rn")
		}
		END {
			printf "%.0f instructions per I/O, over %d I/Os\n", total / ios, ios
			table(modules)
			table(functions)
		}'
}

# run_profile STACK JOB
run_profile() {
	local dir=$RUN_DIR/guest switch peer=0

	gcc -O2 -Wall -Werror -shared -fPIC -o "$RUN_DIR/count.so" tools/bench/count.c
	switch=$(awk '$3 == "ksys_sync" { print $1 }' "$KERNEL_BUILD/System.map")
	PLUGIN=$RUN_DIR/count.so,switch=$switch,counts=$RUN_DIR/counts
	[[ $1 != */virtio* ]] || peer=2
	printf '%s\n' "# rig: icount=1 loglevel=3 peer=$peer" '. tools/bench/lib_profile.sh' \
		"profile ${1@Q} ${2@Q}" >"$RUN_DIR/profile.sh"
	attend_guest "$RUN_DIR/profile.sh"
	sort "$dir/symbols" "$RUN_DIR/counts" | sum_by_function
}
