# SPDX-License-Identifier: GPL-2.0
#
# awk -v dir=DIR -f workflows.awk action.yml ci.rst: writes workflows for actionlint, which
# reads no other files. One has the action's own steps, and one each example of the manual.

function begin_job(file)
{
	print "jobs:\n  job:\n    runs-on: ubuntu-24.04" >file
}

FILENAME == "action.yml" {
	file = dir "/action.yml"
	if (/^[a-z]+:/)
		section = $1
	if (/^inputs:/) {
		print "on:\n  workflow_call:\n    inputs:" >file
	} else if (section == "inputs:" && /^  [a-z]/) {
		print "    " $0 " {type: string}" >file
	} else if (/^outputs:/) {
		begin_job(file)
		print "    outputs:" >file
	} else if (section == "outputs:" && /^  [a-z]/) {
		output = $1
	} else if (section == "outputs:" && sub(/^    value:/, "")) {
		print "      " output $0 >file
	} else if (/^  steps:/) {
		print "  " $0 >file
	} else if (section == "runs:" && /^    /) {
		print >file
	}
	next
}

/^[^ ]/ {
	example = /::$/
	file = ""
}

# An example is a whole workflow, or only steps.
example && sub(/^    /, "") {
	if (!file) {
		file = dir "/example-" ++examples ".yml"
		indent = /^- / ? "    " : ""
		if (indent) {
			print "on: push" >file
			begin_job(file)
			print "    steps:" >file
		}
	}
	uses += sub(/OWNER\/refnic@[^ ]+/, "./")
	print indent $0 >file
}

END {
	if (!examples || uses < examples)
		print "the manual has " examples + 0 " examples, which use the action " uses + 0 " times"
}
