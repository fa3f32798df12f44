# SPDX-License-Identifier: GPL-2.0
# rig: icount=1 timeout=3600 loglevel=3
# shellcheck disable=SC2034 # the arrays are passed by name
#
# What protection in software adds to an I/O and to an idle session. See
# Documentation/protection-cost.rst.

. tools/bench/lib.sh

MAX_PERCENT=35
MAX_EXTRA_KIB=$((16 * 1024))

declare -A SESSION_KIB

free_kib() {
	put /proc/sys/vm/drop_caches 3
	awk '$1 == "MemFree:" { print $2 }' /proc/meminfo
}

# open_session INITIATOR TARGET LINK PROTECTION_TYPE: sets DISK and SESSION_KIB.
#
# LIO turns immediate data off when it protects, so the other rows do without it too.
open_session() {
	local before

	start_iscsid 2>/dev/null
	make_fabric "$3"
	load_target "$2"
	load_initiator "$1" pi_enable=$(($4 > 0))
	make_backstore ram mib=32 pi_prot_type="$4" pi_prot_verify=0
	make_target t10_pi=$(($4 > 0)) ImmediateData=No ram
	assert_target "$2"
	dmesg --clear
	before=$(free_kib)
	login 2>/tmp/login.log || fail "$(</tmp/login.log)"
	DISK=$(find_disk)
	SESSION_KIB[$1/$3/$4]=$((before - $(free_kib)))
	((!$4)) || assert_logged '(protection in software.*){2}'
}

close_session() {
	logout_all 2>/dev/null
	teardown
}

# measure_jobs ARRAY LINK PROTECTION_TYPE LABEL
measure_jobs() {
	local -n figures=$1
	local cells=() job value

	open_session siser sisert "$2" "$3"
	prepare_disk "$DISK" "$3"
	for job in "${JOBS[@]}"; do
		# shellcheck disable=SC2086 # three words
		value=$(cost "$DISK" $job)
		figures+=("$value")
		cells+=("$(decimal "$value" 1000 1)")
	done
	# shellcheck disable=SC2059 # one format for every row
	printf "$ROW" "$4" "${cells[@]}"
	close_session
}

# compare_jobs LINK
compare_jobs() {
	local plain=() protected=() i

	measure_jobs plain "$1" 0 "siser + sisert on $1, ImmediateData=No"
	measure_jobs protected "$1" 1 "siser + sisert on $1, type 1 in software"
	print_ratios '  protected, as a share of unprotected' protected plain
	for i in "${!JOBS[@]}"; do
		((protected[i] * 100 <= plain[i] * (100 + MAX_PERCENT))) ||
			MISSES+=("protection adds over $MAX_PERCENT % to '${JOBS[i]}' on $1;")
	done
}

# compare_memory LINK: after compare_jobs, which has weighed our sessions.
compare_memory() {
	local theirs ours=${SESSION_KIB[siser/$1/0]} guarded=${SESSION_KIB[siser/$1/1]}

	open_session ib_iser ib_isert "$1" 0
	close_session
	theirs=${SESSION_KIB[ib_iser/$1/0]}
	printf '%-48s%12s%12s%12s\n' "$1" "$(decimal "$theirs" 1024 1)" \
		"$(decimal "$ours" 1024 1)" "$(decimal "$guarded" 1024 1)"
	((guarded - theirs <= MAX_EXTRA_KIB)) ||
		MISSES+=("a session on $1 holds over $MAX_EXTRA_KIB KiB more than an in-tree one;")
}

MISSES=()
print_heading
compare_jobs rxe
compare_jobs siw

printf '\n%-48s%12s%12s%12s\n' 'MiB in an idle session, both ends together' in-tree ours protected
compare_memory rxe
compare_memory siw

((!${#MISSES[@]})) || fail "${MISSES[*]}"
