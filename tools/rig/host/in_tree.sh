# SPDX-License-Identifier: GPL-2.0
#
# The checkout as a part of a kernel tree, built in and run by the kernel's kunit.py.

HOME_IN_TREE=drivers/infiniband/refnic

# graft TREE: the kernel's files are hard links where they can be, and sed replaces
# the two that change. Times are kept, so the next build is a short one.
graft() {
	local parent=$1/${HOME_IN_TREE%/*} copy=--link

	rm -rf "$1"
	mkdir "$1"
	[[ $(stat -c %d "$1") == "$(stat -c %d "$KERNEL_SOURCE")" ]] || copy=--reflink=auto
	cp -a $copy "$KERNEL_SOURCE"/* "$1"
	mkdir -p "$1/$HOME_IN_TREE"
	sources -name 'K*' -o -name .kunitconfig -o -name '*.[ch]' |
		xargs -0 cp -p --parents -t "$1/$HOME_IN_TREE"
	sed -i "\$a source \"$HOME_IN_TREE/Kconfig\"" "$parent/Kconfig"
	sed -i '$a obj-y += refnic/' "$parent/Makefile"
}

graft_and_run() {
	graft "$1/linux"
	resumable "$1/build" env -C "$1/linux" -u ARCH tools/testing/kunit/kunit.py run \
		--arch=x86_64 --kunitconfig="$HOME_IN_TREE" --build_dir="$1/build" --timeout=1800
}

run_in_tree() {
	local dir=$WORK/in-tree$VARIANT

	need_packages kernel
	need_packages amd64
	need_kernel_source
	mkdir -p "$dir"
	locked "$dir" graft_and_run "$dir"
}
