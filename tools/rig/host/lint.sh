# SPDX-License-Identifier: GPL-2.0
#
# The linters. Each passes only if it succeeds and has nothing to say.

LINTERS=(sparse checkpatch shellcheck docs lintian)

# prepare_linter NAME
prepare_linter() {
	need_packages lint
	case $1 in
	checkpatch) need_debian_source ;;
	sparse) need_kernel "${KERNEL:-debug}" ;;
	docs) need_packages docs && need_debian_source ;;
	lintian) need_packages lintian && build_deb "$RUN_DIR" ;;
	esac
}

# Away from a .git, checkpatch learns the kernel's own CamelCase names from --root,
# and keeps the list where it runs. It is slow, so it is spared the files that passed.
lint_checkpatch() {
	local dir=$WORK/checkpatch sums=$RUN_DIR/checkpatch-sums

	mkdir -p "$dir"
	touch "$dir/passed"
	ln -sf -t "$dir" "$PWD"/*
	sources -name '*.[ch]' -o -name 'Kconfig*' | xargs -0 sha256sum -z | sort -z >"$sums"
	comm -z -23 "$sums" "$dir/passed" | cut -z -d ' ' -f 3- |
		env -C "$dir" xargs -0 -r "$DEBIAN_SOURCE/scripts/checkpatch.pl" --strict --terse \
			--no-summary --show-types --root="$DEBIAN_SOURCE" --file &&
		cp "$sums" "$dir/passed"
}

# The parts of the rig share variables, so they are checked as the rig sources them.
lint_shellcheck() {
	sources ! -path './tools/rig/host/*' ! -name rules \( -name '*.sh' -o -perm -u+x \) |
		xargs -0 shellcheck --check-sourced --format=gcc
}

# Warnings are errors here, so a file that has one is compiled again next time.
lint_sparse() {
	local dir=$WORK/lint-${KERNEL:-debug}$VARIANT test=$KERNEL_SOURCE/scripts/checker-valid.sh
	local sparse=2

	if [[ -x $test && $(cd "$RUN_DIR" && "$test" sparse) != 1 ]]; then
		record "$1" skip types "this sparse is too old for this kernel, so only W=1 is run"
		sparse=0
	fi
	locked "$dir" kbuild "$dir" -k W=1 C=$sparse KCFLAGS=-Werror KDOC_WERROR=1
}

lint_docs() {
	build_docs "$RUN_DIR/html"
}

lint_lintian() {
	lintian --allow-root --fail-on error,warning "$RUN_DIR"/refnic-dkms_*.deb
}
