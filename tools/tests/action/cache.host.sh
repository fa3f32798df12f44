# SPDX-License-Identifier: GPL-2.0
#
# What the action builds, and what it keeps from one job to the next.
# shellcheck disable=SC2016 # for the rig's stand-in

. tools/tests/action/lib_host.sh

# rig_does SCRIPT
rig_does() {
	echo "cd ~/.cache/refnic; $1" >"$RUNNER/rig.sh"
}

saves_after_a_failure() {
	rig_does 'echo 1 >kernel.stamp; exit 7'
	try_action run=test.sh
	assert_eq "$ACTION_STATUS" 7 "the step's status"
	next_job
	rig_does 'test -e kernel.stamp'
	use_action run=test.sh
}

saves_only_what_is_new() {
	rig_does 'echo 1 >kernel.stamp; echo "$PWD/run-$$" >apt.stamp; echo $$ >log'
	use_action run=test.sh
	assert_eq ${#SAVED[@]} 1 'the number of new entries'
	next_job
	use_action run=test.sh
	assert_eq ${#SAVED[@]} 0 'the number of new entries'
	next_job
	rig_does 'echo 2 >kernel.stamp'
	use_action run=test.sh
	assert_eq ${#SAVED[@]} 1 'the number of new entries'
	next_job
	rig_does 'test ! -e kernel.stamp'
	use_action run=test.sh kernel=stock
}

# The stand-in compiles as make would: if the source is newer than the object.
goes_by_the_text() {
	rig_does '[[ ! ${0%/tools/*}/drivers/one.c -nt object ]] || { echo built; touch object; }'
	use_action run=test.sh
	assert_match "$SAID" built
	next_job
	touch "$ACTION"/drivers/one.{c,o}
	use_action run=test.sh
	assert not grep built "$RUNNER/log"
	next_job
	echo 'int two;' >"$ACTION/drivers/one.c"
	touch -d 2020-01-01 "$ACTION/drivers/one.c"
	use_action run=test.sh
	assert_match "$SAID" built
}

continues_a_hunt() {
	local job

	rig_does 'mkdir -p "$RESULTS"; printf x >>"$RESULTS/journal"; exit 1'
	for job in x xx xxx; do
		next_job
		try_action subject=iser
		assert_eq "$(<"${OUTPUT[results]}/journal")" $job 'the journal'
	done
	try_action subject=iser seed=2
	assert_eq "$(<"${OUTPUT[results]}/journal")" x "another hunt's journal"
	try_action subject=iser results=mine
	assert_eq "${SAVED[*]}" '' "what was saved of the user's folder"
}

# key_of LINK_TYPE
key_of() {
	use_action link="$1"
	echo "${CONTEXT[steps.plan.outputs.cache-prefix]}"
}

names_the_modules() {
	local keys=()

	keys+=("$(key_of refnic_roce)" "$(key_of refnic_iwarp)" "$(key_of rxe)")
	assert_eq "$(key_of siw)" "${keys[-1]}" "the key for siw"
	use_kernel 6.17.0-1009-azure
	keys+=("$(key_of rxe)")
	echo 'int two;' >"$ACTION/drivers/one.c"
	keys+=("$(key_of rxe)")
	assert_eq "$(printf '%s\n' "${keys[@]}" | sort -u | wc -l)" 5 'the number of keys'
}

# builds LINK_TYPE FOLDERS: in place of a build, Kbuild says what it has chosen.
builds() {
	. tools/action/build.sh
	cp Kbuild* Makefile "$RUNNER/temp"
	cd "$RUNNER/temp" || return
	printf '%s\n' 'ifdef need-modorder' '$(error chosen: $(strip $(obj-m)))' endif >>Kbuild
	assert_match "$(MAKEFLAGS=CONFIG_REFNIC=n make_modules "$1" "$KERNEL_BUILD" 2>&1 || true)" \
		"chosen: drivers/pi/ drivers/refnic/core/ $2\\.  Stop"
}

on_host 'the cache is saved after a failure' saves_after_a_failure
on_host 'it is saved only if it has something new' saves_only_what_is_new
on_host "objects follow the sources' text, not their times" goes_by_the_text
on_host 'a hunt continues in the next job' continues_a_hunt
on_host 'modules are cached by kernel, part and source' names_the_modules
on_host 'refnic_roce builds only its parts' builds refnic_roce drivers/refnic/roce/
on_host 'refnic_iwarp builds only its parts' builds refnic_iwarp drivers/refnic/iwarp/
on_host 'rxe builds the drop-in, and no iSER' builds rxe \
	'drivers/refnic/roce/ drivers/refnic/iwarp/ drivers/refnic/dropin/'
