# SPDX-License-Identifier: GPL-2.0
# rig: stock=1 udev=1 cpus=1
#
# Runs the commands of Documentation/consumer-testing.rst. In its examples, a line
# that begins with "$ " is a command, and the others are a part of its output.
#
# On Debian's kernel, as the page says.

# Prints a letter and a line: C for a command, and O for output.
examples() {
	sed -n 's/^    \$ /C /p; s/^    \([^$ ]\)/O \1/p' Documentation/consumer-testing.rst
}

# Where the page says N, any number will do.
follows_the_page() {
	local kind line command

	while read -r -u 3 kind line; do
		if [[ $kind == O ]]; then
			line=${line//N/+([0-9])}
			# shellcheck disable=SC2053 # a pattern, on purpose
			[[ $(</tmp/said) == *$line* ]] || fail "'$command' said: $(</tmp/said)"
			continue
		fi
		command=$line
		echo "\$ $command"
		eval "$command" >/tmp/said 2>&1 || [[ $command == *'# fails' ]] ||
			fail "'$command' failed: $(</tmp/said)"
	done 3< <(examples)
	assert test -n "$command"
}

[[ -d /sys/kernel/tracing/events ]] || skip_test 'this kernel has no tracing'
shopt -s extglob
test_case 'the commands do what the page says' follows_the_page
