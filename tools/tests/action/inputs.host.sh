# SPDX-License-Identifier: GPL-2.0
#
# The action refuses bad inputs and unfit runners with the reason, and passes the rest on as text.
# shellcheck disable=SC2016 # text that must not be expanded

. tools/tests/action/lib_host.sh

HOSTILE='$(touch hit) `touch hit` $(shell touch hit); touch hit "'\'' * a[$(touch hit)] %0A \n='

needs_one_use() {
	refuses 'exactly one .* Given: none'
	refuses 'exactly one .* Given: none' link=$' \r\n'
	refuses 'exactly one .* Given: link run' link=rxe run=test.sh
	refuses 'minutes .* goes with subject, not with run' run=test.sh minutes=5
	refuses 'kernel .* goes with run or subject, not with link' link=rxe kernel=stock
}

names_the_cause() {
	refuses "link is 'roce': choose refnic_roce" link=roce
	refuses 'no such netdev' link=rxe netdev=refnic-none
	refuses 'up to 15' link=rxe name=-help
	refuses 'up to 15' link=rxe name=sixteen-letters0
	refuses 'work space/none.sh.: no such file' run=none.sh
	refuses 'no such folder' run=test.sh share=test.sh
	refuses 'choose debug, bench or stock' run=test.sh kernel=6.12
	refuses 'choose true or false' run=test.sh drop-in=maybe
	refuses 'not names of Debian packages' run=test.sh packages='fio -oDebug'
	refuses 'kbuild needs a path of' run=test.sh ksrc=.
	refuses 'not a whole number' subject=iser minutes=010
	refuses "none of refnic's subjects" subject=mine
}

# with_use NAME: prints an input that it goes with.
with_use() {
	case $1 in
	name | netdev | card) echo link=rxe ;;
	link | run | subject) echo trial= ;;
	*) echo subject=iser ;;
	esac
}

inputs_of_action() {
	section inputs | sed -n 's/^  \([a-z-]*\):$/\1/p'
}

# That each is named also shows that action.yml passes it on under the right name.
refuses_commands() {
	local name

	for name in $(inputs_of_action); do
		refuses "the input $name is " "$(with_use "$name")" "$name=$HOSTILE"$'\e\r\n::warning::hit'
	done
	assert_eq "$(find "$RUNNER" -name hit)" '' 'what was run'
}

agrees_with_the_scripts() {
	local name

	assert_eq "$(inputs_of_action | sort)" \
		"$(. tools/action/inputs.sh && printf '%s\n' "${!INPUTS[@]}" | sort)" 'the list of inputs'
	for name in $(inputs_of_action) $(section outputs | sed -n 's/^  \([a-z-]*\):$/\1/p'); do
		assert grep -qF "\`\`$name\`\`" Documentation/ci.rst
	done
}

passes_text_on() {
	local name

	mkdir "$WORKSPACE/$HOSTILE"
	: >"$WORKSPACE/$HOSTILE/f"
	use_action {subject,config,known,apt-sources}="$HOSTILE/f" {module,share,results,trial}="$HOSTILE"
	for name in SUBJECT CONFIG KNOWN APT_SOURCES; do
		assert_eq "$(rig_got $name)" "$WORKSPACE/$HOSTILE/f" $name
	done
	for name in MODULE SHARE RESULTS; do
		assert_eq "$(rig_got $name)" "$WORKSPACE/$HOSTILE" $name
	done
	assert_eq "$(rig_got TRIAL)" "$HOSTILE" TRIAL
	assert_eq "${OUTPUT[results]}" "$WORKSPACE/$HOSTILE" 'the output'
	assert_eq "$(find "$RUNNER" -name hit)" '' 'what was run'
}

# rig_has NAME=VALUE...
rig_has() {
	local pair

	for pair; do
		assert_eq "$(rig_got "${pair%%=*}")" "${pair#*=}" "${pair%%=*}"
	done
}

ignores_spacing() {
	use_action run=$'\n test.sh\r\n' kernel=$'stock\n' drop-in=' True' \
		packages=$'fio,\tg++\r\n\r\n  libfabric1\n' ksrc=' /usr/ '
	rig_has COMMAND=vm RUN="$WORKSPACE/test.sh" KERNEL=stock DROP_IN=1 KSRC=/usr \
		PACKAGES='fio g++ libfabric1'
	use_action subject=$'iser\r\n' minutes=' 5' jobs=$'3\n' seed='0 ' drop-in=false \
		trial=$'refnic_roce;\r\n  rdma0 drop\n'
	rig_has COMMAND=hunt SUBJECT=iser MINUTES=5 JOBS=3 SEED=0 DROP_IN= TRIAL='refnic_roce; rdma0 drop'
}

ignores_the_job() {
	JOB_ENV=({CONFIG,JOBS,KERNEL,GDB,RUN}"=release")
	use_action subject=iser
	rig_has {CONFIG,JOBS,KERNEL,GDB,RUN}=
}

knows_old_kernels() {
	local release

	for release in 6.8.0-1044-azure 6.11.11 5.15.0-1074-azure; do
		use_kernel $release
		refuses "needs Linux 6.12 or later, and this runner has $release.* input run" link=rxe
	done
	use_action run=test.sh
	for release in 6.12-rc1 6.12.0 6.100.1+deb 7.0.0-1004-azure; do
		use_kernel $release
		rm "$CALLED"
		use_action link=siw
		assert test -e "$CALLED"
	done
}

knows_other_runners() {
	MACHINE=aarch64 use_kernel 6.17.0
	refuses 'needs an x86-64 runner, and this one is aarch64' run=test.sh
	SYSTEM=Darwin use_kernel 24.0.0
	refuses 'needs a Linux runner' link=rxe
}

on_host 'exactly one use is given' needs_one_use
on_host 'a bad input is named, with the cause' names_the_cause
on_host 'no input can run a command' refuses_commands
on_host 'action.yml, the scripts and the manual agree' agrees_with_the_scripts
on_host 'paths and trials stay text' passes_text_on
on_host 'spacing and line ends mean nothing' ignores_spacing
on_host "the job's variables do not reach the rig" ignores_the_job
on_host 'a kernel that is too old is told so' knows_old_kernels
on_host 'so is a runner of another kind' knows_other_runners
