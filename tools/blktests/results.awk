# SPDX-License-Identifier: GPL-2.0
#
# Turns the output of blktests into lines of a result, a name and a reason. A run ends with its
# status in brackets, and the first indented line after that gives the reason. Figures, and the
# headings and context of a diff, do not count.

function flush() {
	if (result)
		printf "%s\t%s\t%s\n", result, name, reason
	result = reason = ""
}

/^[^ ]/ {
	flush()
}

/^[^ ].* \[(passed|failed|not run)\]$/ {
	result = /passed\]$/ ? "pass" : /failed\]$/ ? "fail" : "skip"
	name = $0
	sub(/ *\[[a-z ]+\]$/, "", name)
}

/^    [^ ]/ && result && result != "pass" && !reason && !/  \.\.\.  |^    (---|\+\+\+|@@) / {
	reason = $0
	sub(/^ +/, "", reason)
}

END {
	flush()
}
