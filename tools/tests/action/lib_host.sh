# SPDX-License-Identifier: GPL-2.0
#
# A runner on the host. Its action is a small copy, in which the step that loads modules and the
# rig only write down that they were called.

. tools/tests/action/lib_runner.sh

# Where the rig's stand-in leaves its command and its variables.
CALLED=$OUT/runner/called

# [MACHINE=name] [SYSTEM=name] use_kernel RELEASE
use_kernel() {
	mock uname "case \$1 in -s) echo ${SYSTEM:-Linux} ;; -r) echo $1 ;; *) echo ${MACHINE:-x86_64} ;; esac"
}

copy_action() {
	mkdir -p "$ACTION"/{drivers,include,kunit,tools/rig,tools/hunt/subjects}
	cp --parents -t "$ACTION" action.yml Kbuild* Makefile tools/action/* tools/hunt/subjects/{iser,lib*}.sh
	echo 'int one;' >"$ACTION/drivers/one.c"
	printf '#!/bin/bash\n: >%q\n' "$CALLED" >"$ACTION/tools/action/link"
	cat >"$ACTION/tools/rig/rig" <<-EOT
		#!/bin/bash
		COMMAND=\$* RIG=\$0 env -0 >${CALLED@Q}
		[[ ! -e \$HOME/../rig.sh ]] || . "\$HOME/../rig.sh"
	EOT
	chmod +x "$ACTION/tools/rig/rig"
}

# on_host NAME COMMAND...: a case with a runner of its own.
on_host() {
	test_case "$1" with_runner "${@:2}"
	rm -rf "$OUT/runner"
}

with_runner() {
	make_runner "$OUT/runner" "$OUT/runner/the action"
	copy_action
	use_kernel 6.17.0-1008-azure
	mock sudo 'exit 1'
	: >"$WORKSPACE/test.sh"
	"$@"
}

# rig_got NAME: prints that variable of the rig's.
rig_got() {
	sed -z -n "s/^$1=//p" "$CALLED" | tr -d '\0'
}

# refuses REGEX NAME=VALUE...: before anything is done.
refuses() {
	rm -f "$CALLED"
	is_refused "$@"
	assert test ! -e "$CALLED"
	assert_eq "${SAVED[*]}" '' 'what was saved'
}
