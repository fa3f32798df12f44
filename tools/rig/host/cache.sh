# SPDX-License-Identifier: GPL-2.0
#
# The cache. All checkouts share its kernels and images; each has a folder of
# its own, $WORK, for objects and logs.

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/refnic
PATH=$PATH:/usr/sbin:/sbin
export LC_ALL=C
umask 022

# Variables on our own make's command line must not reach the kernel's.
unset MAKEFLAGS MAKELEVEL MFLAGS MAKEOVERRIDES

say() {
	printf '# %s\n' "$*" >&2
}

die() {
	printf 'rig: %s\n' "$*" >&2
	exit 1
}

digest() {
	sha256sum | cut -c -12
}

WORK=$CACHE/checkout-$(pwd -P | digest)

# Prints the ids of a process's descendants.
descendants() {
	local child

	for child in $(pgrep -P "$1"); do
		echo "$child"
		descendants "$child"
	done
}

end_run() {
	# shellcheck disable=SC2046 # one word for each process
	kill $(descendants $$) 2>/dev/null || true
	rm -rf -- "$RUN_DIR"
}

# Makes $RUN_DIR, which lasts as long as this command.
begin_run() {
	[[ $CACHE != *[[:space:]:,]* ]] ||
		die "the kernel cannot be built in '$CACHE': set XDG_CACHE_HOME to a path without spaces, colons or commas"
	mkdir -p "$WORK"
	RUN_DIR=$(mktemp -d "$WORK/run-XXXXXX")
	trap end_run EXIT
}

# locked PATH COMMAND...: runs COMMAND while no other rig works on PATH.
locked() (
	exec 9>"$1.lock"
	if ! flock -n 9; then
		say "waiting for another run to finish with $1"
		flock 9
	fi
	"${@:2}"
)

is_current() {
	[[ -e $1 && -f $1.stamp && $(<"$1.stamp") == "$2" ]]
}

refresh() {
	is_current "$1" "$2" && return
	rm -f "$1.stamp"
	"${@:3}" "$1"
	echo "$2" >"$1.stamp"
}

# cached PATH KEY COMMAND...: runs "COMMAND... PATH" unless PATH was made for
# KEY. The stamp is written last, so an interrupted step simply runs again.
cached() {
	is_current "$1" "$2" || locked "$1" refresh "$@"
}

# step TITLE COMMAND...: runs a long command, showing its latest line now and
# then, and the end of its output if it fails.
step() {
	local title=$1 log=$RUN_DIR/step-$BASHPID.log start=$SECONDS pid

	say "$title"
	"${@:2}" >"$log" 2>&1 </dev/null &
	pid=$!
	until timeout 20 tail --pid="$pid" -s 0.1 -f /dev/null; do
		say "  $((SECONDS - start)) s: $(tail -n 1 "$log" | cut -c -70)"
	done
	wait "$pid" && return
	tail -n 30 "$log" >&2
	die "failed: $title"
}
