# SPDX-License-Identifier: GPL-2.0
#
# awk -v benchmark=NAME -v record=0|1 -f recorded.awk FIGURES RECORDED
#
# Prints each figure of a run that differs from the recorded one by more than the tolerance,
# and fails if any is worse or missing. With record=1, prints RECORDED with the run's values.

function complain(text)
{
	printf "%s:%d: %s\n", FILENAME, FNR, text >"/dev/stderr"
	failed = 1
}

function judge(name, recorded, tolerance,	change, worse)
{
	change = 100 * (value[name] - recorded) / recorded
	worse = unit[name] == "percent" || unit[name] == "IOPS" ? -change : change
	if (worse <= tolerance && -worse <= tolerance)
		return
	printf "%s: %s: %s %s against %s (%+.1f %%, and %s %% is tolerated)\n",
	       (worse > 0 ? "regression" : "improvement, to be recorded"), name, value[name],
	       unit[name], recorded, change, tolerance
	if (worse > 0)
		failed = 1
}

function is_number(text)
{
	return text ~ /^[0-9]+(\.[0-9]+)?$/
}

FILENAME == ARGV[1] {
	split($0, field, "\t")
	value[field[1] ": " field[2]] = field[3]
	unit[field[1] ": " field[2]] = field[4]
	next
}

{
	sub(/\r$/, "")
	line = $0
	if (NF)
		$1 = $1
}

NF && !/^#/ {
	if (split($0, field, / ?\| ?/) != 5 || !is_number(field[4]) || !(field[4] + 0) ||
	    !is_number(field[5])) {
		complain("not BENCHMARK | ROW | JOB | VALUE ABOVE ZERO | TOLERANCE")
	} else if (field[1] == benchmark) {
		name = field[2] ": " field[3]
		judged++
		if (!(name in value))
			complain("the run gave no figure for " name)
		else if (record)
			line = field[1] " | " field[2] " | " field[3] " | " value[name] " | " field[5]
		else
			judge(name, field[4], field[5] + 0)
	}
}

record {
	print line
}

END {
	if (!record && !judged)
		print benchmark ": no figure is recorded, so none is judged"
	else if (!record && !failed)
		print benchmark ": no regression in " judged " figures"
	exit failed
}
