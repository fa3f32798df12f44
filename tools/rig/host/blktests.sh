# SPDX-License-Identifier: GPL-2.0
#
# Runs the user's checkout of blktests. Each of its tests gets a guest for each type of link, so
# one that crashes the kernel costs no other. tools/blktests/guest.sh is the guest's half.

check_blktests() {
	[[ -n ${SRC:-} ]] || die 'make blktests needs SRC=, with your checkout of blktests'
	[[ -x $SRC/check && -d $SRC/tests/nvme ]] || die "SRC=$SRC: not a checkout of blktests"
	# The host's C library may be newer than the guest's.
	[[ -x $SRC/src/openclose && $(readelf -l -- "$SRC/src/openclose") != *INTERP* ]] ||
		die "SRC=$SRC: first run 'make clean; make LDFLAGS=-static' there"
	[[ ${LINK:-rxe} == @(rxe|siw) ]] || die "LINK=$LINK: choose rxe or siw"
}

# select_blktests GROUP|GROUP/NUMBER: the RDMA groups make their own devices. Of the others,
# only the tests that take a disk have anything to do with us.
select_blktests() {
	local pattern='[0-9][0-9][0-9]' entry=test_device before=${#TESTS[@]} file link

	[[ $1 =~ ^[a-z0-9-]+(/([0-9]{3})?)?$ ]] || die "T: '$1' is neither GROUP nor GROUP/NUMBER"
	pattern=${BASH_REMATCH[2]:-$pattern}
	[[ ${1%/*} != @(nvme|srp|rnbd) ]] || entry='test'
	for file in "$SRC/tests/${1%/*}"/$pattern; do
		grep -qs "^$entry *()" -- "$file" || continue
		for link in ${LINK:-rxe siw}; do
			TESTS+=("blktests/${1%/*}/${file##*/}/$link")
		done
	done
	((${#TESTS[@]} > before)) || die "T: '$1' has no test with a function $entry()"
}

run_blktests() {
	local word words copy

	check_blktests
	KERNEL=${KERNEL:-stock} DROP_IN=${DROP_IN:-1} TESTS=()
	IFS=$' \t\r\n' read -r -d '' -a words <<<"${T:-nvme srp rnbd}" || true
	for word in "${words[@]}"; do
		select_blktests "$word"
	done
	((${#TESTS[@]})) || die "T names no group"
	mapfile -t TESTS < <(printf '%s\n' "${TESTS[@]}" | sort -u)
	choose_jobs 2
	begin_run
	read_directives tools/blktests/guest.sh
	prepare_guest "$KERNEL"
	copy=$OUR_MODULES/../blktests
	mkdir "$copy"
	tar -c -C "$SRC" --exclude=./.git --exclude=./results . | tar -x -C "$copy"
	run_tests
}
