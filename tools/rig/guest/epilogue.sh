# SPDX-License-Identifier: GPL-2.0
#
# Follows every test: everything must come apart, and leave no memory behind.

KMEMLEAK=/sys/kernel/debug/kmemleak
GCOV=/sys/kernel/debug/gcov

# kmemleak reports an object that is 5 s old and did not change between two scans.
find_leaks() {
	local leaks age

	[[ -e $KMEMLEAK ]] || return 0
	sleep 5 &
	age=$!
	echo scan >"$KMEMLEAK"
	wait "$age"
	echo scan >"$KMEMLEAK"
	leaks=$(<"$KMEMLEAK")
	[[ -n $leaks ]] || return 0
	echo "$leaks"
	fail "kmemleak found $(grep -c '^unreferenced' <<<"$leaks") objects"
}

# The kernel keeps the counts of instrumented modules that have been unloaded. A test
# may boot more than once.
save_coverage() {
	[[ -d $GCOV ]] || return 0
	env -C "$GCOV" find . -path '*/drivers/*' -name '*.gcda' -type f \
		-exec cp --parents -t "$(mktemp -d "$OUT/counts-XXXXXX")" {} +
}

must_hold 'modules unload' teardown
must_hold coverage save_coverage
must_hold 'memory leaks' find_leaks
