# SPDX-License-Identifier: GPL-2.0
#
# Builds what a hunt boots, and hands over to tools/hunt.

SUBJECTS=tools/hunt/subjects

list_subjects() {
	basename -s .sh "$SUBJECTS"/*.sh | grep -v '^lib' | paste -s -d ' '
}

# Sets SUBJECT_FILE. A word is one of ours, and anything with a slash or a dot is a path.
find_subject() {
	[[ -n ${SUBJECT:-} ]] || die "make hunt needs SUBJECT=, with a script or one of: $(list_subjects)"
	SUBJECT_FILE=$SUBJECT
	[[ $SUBJECT == *[./]* ]] || SUBJECT_FILE=$SUBJECTS/$SUBJECT.sh
	[[ -f $SUBJECT_FILE && $SUBJECT != lib* || -f $SUBJECT ]] ||
		die "SUBJECT=$SUBJECT: no such script, and none of: $(list_subjects)"
	[[ -f $SUBJECT_FILE ]] || SUBJECT_FILE=$SUBJECT
}

# need_number NAME DEFAULT LOWEST HIGHEST
need_number() {
	local -n number=$1

	number=${number:-$2}
	[[ $number =~ ^(0|[1-9][0-9]{0,8})$ && $number -ge $3 && $number -le $4 ]] ||
		die "$1=$number: not a number from $3 to $4"
}

# Prints the words of a command that runs the same subject on the same kernel.
hunt_command() {
	local name

	printf '%s\0' make hunt
	for name in SUBJECT KERNEL KSRC CONFIG MODULE PACKAGES SHARE DROP_IN; do
		[[ -z ${!name:-} ]] || printf '%s\0' "$name=${!name}"
	done
}

# A finding of an earlier build may have been fixed since.
build_digest() {
	find "$GUEST_DIR/ours" -name '*.ko' -o -name vmlinuz | sort |
		xargs -d '\n' cat -- "$SUBJECT_FILE" | digest
}

# The guest's clock counts instructions, and leaps over idle time. So a timeout costs nearly
# nothing, and a busy host causes none.
use_hunting_guest() {
	GUEST+=([icount]=1 [cpus]=1 [memory]=768 [loglevel]=7 [timeout]=$((MINUTES * 60 + 1800)))
	read_directives "$SUBJECT_FILE"
	((!GUEST[peer] && !GUEST[disk] && !GUEST[compiler])) ||
		die "$SUBJECT_FILE: a subject can set only cpus, memory, icount, swiotlb, udev and packages"
	HUNTING=1
	need_snapshot
}

# The hunt starts guests and decodes reports with the rig's own functions.
save_rig() {
	declare -p GUEST START GUEST_DIR QEMU MACHINE ROOTFS HUNTING WORK KERNEL_SOURCE KERNEL_BUILD
	declare -p KVM INSTALLED_ROOTFS
	echo "SHARE=${SHARE:+${SHARE@Q}}"
	declare -f
}

run_hunt() {
	local name command

	find_subject
	need_number MINUTES 10 1 10080
	need_number SEED 1 0 999999999
	need_number JOBS 2 1 256
	[[ -z ${KNOWN:-} || -f $KNOWN ]] || die "KNOWN=$KNOWN: no such file"
	begin_run
	need_packages hunt
	prepare_guest "${KERNEL:-debug}"
	need_kernel_source
	use_hunting_guest
	save_rig >"$RUN_DIR/rig.sh"
	mapfile -d '' command < <(hunt_command)
	name=$(basename -s .sh -- "$SUBJECT_FILE")-$(printf '%s\0' "${command[@]}" | digest)

	# The hunt has findings to save before the rig may clean up.
	trap : INT
	python3 tools/hunt --functions="$RUN_DIR/rig.sh" --subject="$SUBJECT_FILE" \
		--results="${RESULTS:-$WORK/hunts/$name}" --seconds=$((MINUTES * 60)) --seed="$SEED" \
		--jobs="$JOBS" --reports="$KERNEL_REPORT_WORDS" --build="$(build_digest)" \
		--known="${KNOWN:-}" --trial="${TRIAL:-}" -- "${command[@]}"
}
