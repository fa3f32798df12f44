# SPDX-License-Identifier: GPL-2.0
#
# The linters. Each passes only if it succeeds and has nothing to say.

LINTERS=(sparse checkpatch shellcheck)

# prepare_linter NAME
prepare_linter() {
	need_packages lint
	case $1 in
	checkpatch) need_kernel_source ;;
	sparse) need_kernel "${KERNEL:-debug}" ;;
	esac
}

# CamelCase is the kernel's own here: struct Scsi_Host, and all of LIO's parameters.
lint_checkpatch() {
	sources -name '*.[ch]' -o -name 'Kconfig*' |
		xargs -0 "$KERNEL_SOURCE/scripts/checkpatch.pl" --strict --no-tree --terse \
			--no-summary --show-types --ignore CAMELCASE --file
}

lint_shellcheck() {
	sources -name '*.sh' -o -perm -u+x | xargs -0 shellcheck --format=gcc
}

# Warnings are errors here, so a file that has one is compiled again next time.
lint_sparse() {
	local dir=$WORK/lint-${KERNEL:-debug}

	locked "$dir" kbuild "$dir" -k W=1 C=2 KCFLAGS=-Werror KDOC_WERROR=1
}
