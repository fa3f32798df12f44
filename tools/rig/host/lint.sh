# SPDX-License-Identifier: GPL-2.0
#
# The linters. Each passes only if it succeeds and has nothing to say.

LINTERS=(sparse checkpatch shellcheck ruff mypy actionlint docs lintian layers)
# The linters that Debian 12 does not have, and their versions.
declare -A CONDA_FORGE=([ruff]=0.16.9 [actionlint]=1.7.12)

# conda_prefix NAME
conda_prefix() {
	echo "$CACHE/$1-${CONDA_FORGE[$1]}"
}

# fetch_linter NAME DIR
fetch_linter() {
	rm -rf "$2"
	micromamba create --yes --quiet --root-prefix "$RUN_DIR/mamba" --always-copy --prefix "$2" \
		--override-channels --channel conda-forge "$1=${CONDA_FORGE[$1]}" >"$RUN_DIR/$1.log" 2>&1 || exit
}

# Nothing else in the rig needs more than apt. So such a linter comes from conda-forge if the
# host has micromamba, and otherwise the host's own is used, if it has one.
need_linter() {
	command -v micromamba >/dev/null || return 0
	cached "$(conda_prefix "$1")" 1 fetch_linter "$1" ||
		say "cannot fetch $1: $(tail -n 1 "$RUN_DIR/$1.log")"
}

# find_linter NAME DIR: prints its path, or records in DIR that it is skipped.
find_linter() {
	PATH=$(conda_prefix "$1")/bin:$PATH command -v "$1" && return
	record "$2" skip "$1" "Debian 12 has no $1: install it, or micromamba to fetch it"
	return 1
}

# prepare_linter NAME
prepare_linter() {
	need_packages lint
	case $1 in
	checkpatch) need_debian_source ;;
	sparse | layers) need_kernel "${KERNEL:-debug}" ;;
	ruff | actionlint) need_linter "$1" ;;
	mypy) need_packages mypy ;;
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

lint_ruff() {
	local ruff

	ruff=$(find_linter ruff "$1") || return 0
	sources -name '*.py' | xargs -0 "$ruff" check --quiet --no-cache --target-version py311
}

# actionlint knows the inputs and outputs of an action only if it is in the workflow's repository.
lint_actionlint() {
	local actionlint dir=$RUN_DIR/actionlint

	actionlint=$(find_linter actionlint "$1") || return 0
	mkdir -p "$dir"/{.git,.github/workflows} &&
		cp action.yml "$dir" &&
		awk -v dir="$dir/.github/workflows" -f tools/action/workflows.awk \
			action.yml Documentation/ci.rst &&
		env -C "$dir" "$actionlint" -oneline -no-color
}

lint_mypy() {
	sources -name '*.py' ! -name 'test_*' | xargs -0 mypy --strict --no-error-summary --cache-dir "$WORK/mypy"
}

# use_lint_kernel DIR: another test's kernel may have been prepared since, and Debian's has no
# KUnit. With KSRC this can report progress, which must not count as a linter's message.
use_lint_kernel() {
	need_kernel "${KERNEL:-debug}" 2>"$1/kernel.log"
}

# Warnings are errors here, so a file that has one is compiled again next time.
lint_sparse() {
	local dir=$WORK/lint-${KERNEL:-debug}$VARIANT test=$KERNEL_SOURCE/scripts/checker-valid.sh
	local sparse=2

	use_lint_kernel "$1"
	if [[ -x $test && $(cd "$RUN_DIR" && "$test" sparse) != 1 ]]; then
		record "$1" skip types "this sparse is too old for this kernel, so only W=1 is run"
		sparse=0
	fi
	locked "$dir" kbuild "$dir" -k W=1 C=$sparse KCFLAGS=-Werror KDOC_WERROR=1
}

# Each object of the core may use only the symbols of those that are linked before it.
lint_layers() (
	local dir=$WORK/objects-${KERNEL:-debug}$VARIANT files

	use_lint_kernel "$1"
	locked "$dir" build_objects "$dir" || return
	# Since Linux 6.13 the paths in this list are relative.
	cd "$dir" || return
	mapfile -t files <drivers/refnic/core/refnic.mod
	"${CROSS_COMPILE}nm" -gPA "${files[@]}" | sed 's|^[^ ]*/refnic/||; s|^core/\.\./||' | awk '
		$3 == "U" { user[$2] = user[$2] " " $1; next }
		$2 in user { print substr(user[$2], 2), "uses", $2, "of a higher layer,", $1 }'
)

lint_docs() {
	build_docs "$RUN_DIR/html"
}

lint_lintian() {
	lintian --allow-root --fail-on error,warning "$RUN_DIR"/refnic-*dkms_*.deb
}
