# SPDX-License-Identifier: GPL-2.0
#
# Flattens the KTAP of one KUnit suite. Rows are indented by 8, cases by 4 and
# the suite by 0. A case or the suite counts only if nothing below it speaks
# for it.

function record(name)
{
	printf "%s\t%s\t%s\n", result, prefix name, reason
	recorded++
	if (result == "fail")
		failures++
}

/^ +# Subtest: / && /^        / {
	table = $3
}

/^ *(not )?ok [0-9]+/ {
	match($0, /^ */)
	depth = RLENGTH
	result = $1 == "ok" ? "pass" : "fail"
	reason = ""
	sub(/^ *(not )?ok [0-9]+ */, "")
	if (match($0, / *# SKIP */)) {
		result = "skip"
		reason = substr($0, RSTART + RLENGTH)
		$0 = substr($0, 1, RSTART - 1)
	}
	if (depth == 8) {
		record(table ": " $0)
		rows++
		failed_rows += result == "fail"
	} else if (depth == 4) {
		if (!rows || (result == "fail" && !failed_rows))
			record($0)
		rows = failed_rows = 0
	} else if (!recorded || (result == "fail" && !failures)) {
		record($0)
	}
}
