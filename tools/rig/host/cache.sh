# SPDX-License-Identifier: GPL-2.0
#
# The cache. All checkouts share its kernels and images; each has a folder of
# its own, $WORK, for objects and logs.

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/refnic
# A step that failed may have deleted this much again.
FULL_KIB=$((200 * 1024))
PATH=$PATH:/usr/sbin:/sbin
export LC_ALL=C
umask 022

# Variables on our own make's command line must not reach the kernel's.
unset MAKEFLAGS MAKELEVEL MFLAGS MAKEOVERRIDES DESTDIR PREFIX
export -n CONFIG MODULE GDB JOBS LINK SRC
# A kernel's scripts would leave their byte code in its source.
export PYTHONDONTWRITEBYTECODE=1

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

# Programs seldom say so clearly, least of all into a log on that disk.
blame_full_disk() {
	(($(df --output=avail -k "$CACHE" | tail -n 1) > FULL_KIB)) ||
		say "the disk that holds $CACHE is full: make room, or set XDG_CACHE_HOME, and run this again"
}

end_run() {
	local status=$?

	# shellcheck disable=SC2046 # one word for each process
	kill $(descendants $$) 2>/dev/null || true
	((!status)) || blame_full_disk
	rm -rf -- "$RUN_DIR" "$SOCKETS"
}

# Makes $RUN_DIR and $SOCKETS, which last as long as this command. The path of a
# socket is limited to 107 bytes, which the cache may exceed.
begin_run() {
	[[ $CACHE != *[[:space:]:,]* ]] ||
		die "the kernel cannot be built in '$CACHE': set XDG_CACHE_HOME to a path without spaces, colons or commas"
	mkdir -p "$WORK"
	RUN_DIR=$(mktemp -d "$WORK/run-XXXXXX")
	SOCKETS=$(mktemp -d /tmp/refnic-XXXXXX)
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

# resumable DIR COMMAND...: runs a kbuild in DIR. One that was killed, or ran out of
# room, may have left half a file that looks new. kbuild makes a file again when the
# record of its command is gone, so those of the last minute are deleted.
resumable() {
	local last

	mkdir -p "$1"
	if [[ -e $1/unfinished ]]; then
		last=$(find "$1" -type f -printf '%Ts\n' | sort -n | tail -n 1)
		find "$1" -name '.*.cmd' -newermt "@$((last - 60))" -delete
	fi
	: >"$1/unfinished"
	"${@:2}" || return
	rm "$1/unfinished"
}
