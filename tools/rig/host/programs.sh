# SPDX-License-Identifier: GPL-2.0
#
# The tests' own programs. The host compiles them, against the guests' libraries.

PROGRAMS=tools/tests/user/programs
WRITE_LOG=tools/tests/stress/write_log.c
DIRECT_IO=tools/tests/initiator/direct_io.c
SEND_DATAGRAMS=tools/tests/host/send_datagrams.c
JOIN_TUNS=tools/tests/drop_in/join_tuns.c
VERIFY_IO=tools/hunt/verify_io.c
SYSROOT_PACKAGES=(libc6-dev libibverbs-dev librdmacm-dev)
SYSROOT=$CACHE/sysroot-$(digest <<<"${SYSROOT_PACKAGES[*]}")
# Without -B, gcc would find the host's libraries first, beside its own.
PROGRAM_CC=(
	gcc --sysroot="$SYSROOT" -B "$SYSROOT/usr/lib/x86_64-linux-gnu"
	-O1 -Wall -Wextra -Werror -D_GNU_SOURCE -U_FORTIFY_SOURCE
)

# make_sysroot DIR
make_sysroot() {
	local debs=$RUN_DIR/sysroot link

	need_lists
	download_with_dependencies "$debs" "${SYSROOT_PACKAGES[@]}"
	rm -rf "$1"
	unpack_debs "$1" "$debs"
	# An absolute link would lead to the host's library.
	find "$1" -lname '/*' | while read -r link; do
		ln -sfn "$1$(readlink "$link")" "$link"
	done
}

# compile_program ARGUMENT... FILE
compile_program() {
	"${PROGRAM_CC[@]}" -o "${*: -1}" "${@:1:$#-1}" || die "${*: -1} does not build"
}

# add_program DIR NAME ARGUMENT...: compiles it again if an argument, a source or a header changed.
add_program() {
	local file=$WORK/programs/$2 word key

	key=$(for word in "${PROGRAM_CC[@]}" "${@:3}" "$PROGRAMS"/{,"$2"/}*.h; do
		echo "$word"
		[[ ! -f $word ]] || cat "$word"
	done | digest)
	cached "$file" "$key" compile_program "${@:3}"
	cp "$file" "$1"
}

# make_programs DIR: the guests have no compiler. A program of several files has a folder.
make_programs() {
	local source name verbs=("$PROGRAMS/pair.c" -pthread -lrdmacm -libverbs)

	cached "$SYSROOT" 1 step "unpacking the guests' headers and libraries" make_sysroot
	mkdir -p "$1" "$WORK/programs"
	for source in "$PROGRAMS"/{scenarios,random,verbs_*}.c; do
		name=$(basename "$source" .c)
		add_program "$1" "verbs_${name#verbs_}" "$source" "${verbs[@]}"
	done
	for source in "$PROGRAMS"/verbs_*/; do
		add_program "$1" "$(basename "$source")" "$source"*.c "${verbs[@]}"
	done
	add_program "$1" fast_clock.so -shared -fPIC "$PROGRAMS/fast_clock.c"
	add_program "$1" write_log -pthread "$WRITE_LOG"
	add_program "$1" join_tuns "$JOIN_TUNS"
	add_program "$1" direct_io "$DIRECT_IO"
	add_program "$1" verify_io "$VERIFY_IO"
	add_program "$1" send_datagrams "$SEND_DATAGRAMS" -libverbs
}
