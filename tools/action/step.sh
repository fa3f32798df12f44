# SPDX-License-Identifier: GPL-2.0
#
# What all steps of action.yml share. The first one checks the inputs and writes
# the plan, and the others read only that.

set -euo pipefail
shopt -s nullglob inherit_errexit
PATH=$PATH:/usr/sbin:/sbin
export LC_ALL=C
umask 022

# The inputs under their own names, and what follows from them.
declare -A PLAN

# annotate error|warning MESSAGE: the runner takes a line that begins with "::" for a
# command, so the message must stay on one.
annotate() {
	local message=${2//%/%25}

	message=${message//$'\r'/%0D}
	printf '::%s title=refnic::%s\n' "$1" "${message//$'\n'/%0A}" >&2
}

die() {
	annotate error "$*"
	exit 1
}

# set_output NAME VALUE
set_output() {
	[[ $2 != *[[:cntrl:]]* ]] || die "the output $1 would have a control character: ${2@Q}"
	printf '%s=%s\n' "$1" "$2" >>"$GITHUB_OUTPUT"
}

# write_plan FILE
write_plan() {
	local name

	for name in "${!PLAN[@]}"; do
		printf '%s\0' "$name" "${PLAN[$name]}"
	done >"$1"
}

read_plan() {
	local name value

	while IFS= read -r -d '' name && IFS= read -r -d '' value; do
		PLAN[$name]=$value
	done <"${PLAN_FILE:?}"
}

digest() {
	sha256sum | cut -c -16
}

# with_sources PATH... -- COMMAND...: adds the files under these paths of the action to the
# command. A checkout that is used as the action may also hold what a build has left.
with_sources() (
	local paths=()

	while [[ $1 != -- ]]; do
		paths+=("$1")
		shift
	done
	cd "$GITHUB_ACTION_PATH"
	find "${paths[@]}" -type f ! -regex '.*\.\(o\|ko\|mod\|mod\.c\|cmd\|order\|pyc\)' -print0 |
		sort -z | xargs -0 "${@:2}"
)

# digest_sources PATH...: of their names and contents.
digest_sources() {
	with_sources "$@" -- sha256sum | digest
}

# copy_sources DIR PATH...
copy_sources() {
	with_sources "${@:2}" -- cp --parents -t "$1"
}

# Nobody is there to type a password.
as_root() {
	if ((EUID)); then
		sudo -n "$@"
	else
		"$@"
	fi
}
