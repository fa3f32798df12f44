# SPDX-License-Identifier: GPL-2.0
#
# Which lines of drivers/ the tests have reached. Each boot leaves gcov's counts
# in a folder beside the test's log, under the path of the objects.

# annotate_test OBJECTS TEST: prints gcov's listings.
annotate_test() {
	local counts files

	for counts in "$WORK/logs/$2"/counts-*"$1"; do
		[[ -d $counts ]] || continue
		mapfile -t files < <(find "$counts" -name '*.gcda' -printf '%P\n')
		cp -r "$counts/drivers" "$1"
		env -C "$1" gcov --stdout "${files[@]}" 2>/dev/null
	done
}

# sum_lines OBJECTS FILE: prints a table by folder, and writes the other lines to FILE.
sum_lines() {
	awk -F : -v prefix="$1/" -v missed="$2" '
		$2 == 0 && $3 == "Source" { file = index($4, prefix "drivers/") ? substr($4, length(prefix) + 1) : "" }
		!file || $1 !~ /[0-9#]/ || NF < 3 { next }
		{ line = file ":" ($2 + 0); reached[line] += $1 !~ /#/; text[line] = substr($0, 17) }
		function row(name, hits, all) {
			return sprintf("# %-26s %5d of %5d lines %5.1f %%", name, hits, all, 100 * hits / all)
		}
		END {
			printf "" >missed
			for (line in reached) {
				folder = line
				sub(/\/[^\/]*$/, "", folder)
				lines[folder]++; hits[folder] += reached[line] > 0
				all++; all_hits += reached[line] > 0
				if (!reached[line])
					print line ":" text[line] >missed
			}
			for (folder in lines)
				print row(folder, hits[folder], lines[folder]) | "sort"
			close("sort")
			if (all)
				print row("all", all_hits, all)
		}'
}

report_coverage() {
	local objects=$WORK/objects-$KERNEL$VARIANT-gcov missed=$WORK/not-covered name

	for name in "${TESTS[@]}"; do
		annotate_test "$objects" "$name"
	done | sum_lines "$objects" "$missed"
	sort -t : -k 1,1 -k 2,2n -o "$missed" "$missed"
	say "the other lines are in $missed"
}
