# SPDX-License-Identifier: GPL-2.0
#
# A host on which something is amiss is told what, and keeps a sound cache. Only one
# small file is ever compiled.

COPY=$OUT/copy
OBJECT=drivers/pi/tuple.o

# refuses REGEX COMMAND...: and says so once.
refuses() {
	local said

	if said=$("${@:2}" 2>&1); then
		fail "should have failed: ${*:2}"
	fi
	echo "$said"
	assert_eq "$(grep -cE -- "$1" <<<"$said")" 1 "the number of lines with '$1'"
}

make_copy() {
	make -C "$COPY" KDIR="$KERNEL_BUILD" "$@"
}

make_object() {
	make -s -C "$KERNEL_BUILD" M="$COPY" "$@" $OBJECT
}

has_spaces() {
	mkdir "$OUT/a parent"
	cp Makefile "$OUT/a parent"
	refuses 'move it to a path without spaces' make -C "$OUT/a parent" KDIR="$KERNEL_BUILD"
}

leaves_out() {
	assert_match "$(make_object CONFIG_ISCSI_TARGET= CONFIG_SISER=n 2>&1)" \
		'refnic leaves out SISERT, for want of CONFIG_ISCSI_TARGET$'
	assert_match "$(make_object CONFIG_ISCSI_TCP= CONFIG_INFINIBAND_ISER= 2>&1)" \
		'refnic leaves out SISER, for want of CONFIG_ISCSI_TCP$'
}

# The mocks know of no package, and can install none.
lacks_packages() {
	local program

	mkdir "$OUT/bin"
	ln -s /bin/true "$OUT/bin/dpkg-query"
	for program in apt-get sudo; do
		ln -s /bin/false "$OUT/bin/$program"
	done
	PATH=$OUT/bin:$PATH refuses 'please install these packages: .*gcc' make demo
}

lacks_apt() {
	mkdir "$OUT/no apt"
	ln -s -t "$OUT/no apt" /usr/bin/*
	rm "$OUT/no apt"/{apt-get,cpio}
	PATH="$OUT/no apt" refuses 'please install what provides: apt-get .*cpio' make demo
}

# refuses_blktests REGEX PROGRAM VARIABLE...: that program stands for the checkout's helpers.
refuses_blktests() {
	mkdir -p "$OUT/suite"/{src,tests/nvme}
	cp /bin/true "$OUT/suite/check"
	cp "$2" "$OUT/suite/src/openclose"
	refuses "$1" make blktests SRC="$OUT/suite" "${@:3}"
}

# refuses_tree REGEX FOLDER PATCHLEVEL [FILE]
refuses_tree() {
	local tree=$OUT/$2

	mkdir -p "$tree/drivers/infiniband"
	touch "$tree"/{Kbuild,"${4:-Kbuild}"}
	printf 'kernelversion:\n\t@echo 6.%s.0\n' "$3" >"$tree/Makefile"
	refuses "$1" make vm KSRC="$tree"
}

fills_the_disk() {
	unshare -r -m true || skip 'a small disk needs user namespaces'
	mkdir "$OUT/small"
	# shellcheck disable=SC2016 # for the inner shell
	XDG_CACHE_HOME=$OUT/small refuses 'the disk that holds .* is full' unshare -r -m sh -c '
		mount -t tmpfs -o size=64k small "$XDG_CACHE_HOME"
		make demo && exit
		! find "$XDG_CACHE_HOME" -name "rootfs*.stamp" | grep . && exit 1'
}

is_killed() {
	make_object && : >"$COPY/$OBJECT" && kill -KILL $BASHPID
}

takes_up_a_build() {
	. tools/rig/host/cache.sh
	assert_fails resumable "$COPY" is_killed
	assert test ! -s "$COPY/$OBJECT"
	resumable "$COPY" make_object
	assert test -s "$COPY/$OBJECT"
}

unset T RUN KSRC CONFIG KERNEL PACKAGES
mkdir "$COPY"
cp -r Kbuild* Makefile drivers include "$COPY"

test_case 'a path with spaces' has_spaces
test_case 'no compiler' refuses 'refnic needs no-such-cc' make_copy CC=no-such-cc
test_case 'an old kernel' refuses 'refnic needs Linux 6.12 or later' make_copy VERSION=6 PATCHLEVEL=9
test_case 'a kernel without RDMA' refuses 'needs a kernel with CONFIG_INFINIBAND\.' \
	make_copy CONFIG_INFINIBAND=
test_case 'a kernel without LIO' leaves_out
test_case 'packages that cannot be installed' lacks_packages
test_case 'a host without apt' lacks_apt
test_case 'an unknown package' refuses "has no package 'no.such'" make vm PACKAGES=$' gawk\r\n\tno.such '
# shellcheck disable=SC2016 # it is to stay text
test_case 'text for a package' refuses "'.\(x\);' is not the name of a package" make vm PACKAGES='$(x);'
test_case 'a word for GDB' refuses 'GDB=no: choose 0 or 1' make vm GDB=no
test_case 'a missing folder' refuses 'SHARE=no where: no such folder' make vm SHARE='no where'
test_case 'SRC is not blktests' refuses 'not a checkout of blktests' make blktests SRC="$OUT"
test_case 'blktests is not static' refuses_blktests 'make LDFLAGS=-static' /bin/true
test_case 'blktests lacks the test' refuses_blktests "'nvme/001' has no test" /sbin/ldconfig T=nvme/001
test_case 'KSRC is no kernel' refuses 'not the source of a Linux kernel' make vm KSRC="$OUT"
test_case 'KSRC is old' refuses_tree 'is Linux 6.9.0, and refnic needs 6.12' old 9
test_case 'KSRC was built in place' refuses_tree 'has been built in place' built 12 .config
test_case 'KSRC has spaces' refuses_tree 'whose path has spaces' 'a tree' 12
test_case 'a full disk' fills_the_disk
test_case 'a build that was killed' takes_up_a_build
rm -rf "$COPY"
