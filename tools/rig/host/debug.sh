# SPDX-License-Identifier: GPL-2.0
#
# Files and lines for a kernel's reports, and gdb. $GUEST_DIR/symbols has our modules
# and the user's as they were before they were stripped, and a link to the kernel's
# build folder.

KERNEL_REPORTS='BUG:|WARNING:|UBSAN:|Oops|Kernel panic|kernel BUG|general protection fault'
KERNEL_REPORTS+='|INFO: (task|rcu|trying|possible)|waiting for .* to become free'
KERNEL_REPORTS+='|list_(add|del) corruption'
KERNEL_REPORTS="\\[ *[0-9]+\\.[0-9]{6}\\].*($KERNEL_REPORTS)"
REPORT_LINES=60

# decode_report LOG: prints the kernel's first report in it, if there is one, without
# registers, code and stale frames. A kernel without symbols keeps its offsets.
decode_report() {
	local symbols=$GUEST_DIR/symbols vmlinux=/dev/null report

	report=$(grep -a -m 1 -A 200 -E "$KERNEL_REPORTS" "$1") || return 0
	need_kernel_source
	[[ -z ${KSRC:-}${CONFIG:-}${GDB:-} ]] || vmlinux=$(realpath "$symbols/kernel/vmlinux")
	sed -E '/\] +(\? |Code:|(R[^I]\w|RIP: 0033|[CF]S|CR2|PKRU): )/d; /end trace/q' <<<"$report" |
		sed -n "1,${REPORT_LINES}p" |
		DEBUGINFOD_URLS='' "$KERNEL_SOURCE/scripts/decode_stacktrace.sh" \
			"$vmlinux" "$KERNEL_SOURCE" "$symbols" 2>/dev/null |
		sed -E "s|$WORK/objects-[^/]*/(\./)?||g"
}

# Sets DEBUGGER, QEMU's options for gdb. The socket is for this user alone.
offer_gdb() {
	local symbols=$GUEST_DIR/symbols socket=$SOCKETS/gdb

	need_packages gdb
	# Or gdb would first come upon the stripped copies that guests load.
	sed "s|\(.*\)o$|$KERNEL_BUILD/\1ko|" "$KERNEL_BUILD/modules.order" | xargs ln -s -t "$symbols"
	DEBUGGER=(-gdb "unix:$socket,server=on,wait=off")
	cat >"$WORK/gdbinit" <<-EOT
		set auto-load python-scripts off
		cd $KERNEL_BUILD
		file vmlinux
		source vmlinux-gdb.py
		target remote $socket
		lx-symbols $symbols
	EOT
	say "to attach: gdb -x $WORK/gdbinit"
}
