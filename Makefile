# SPDX-License-Identifier: GPL-2.0
#
# For people. The kernel's build system reads Kbuild instead.

KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local

# Patterns and paths reach the scripts through the environment, unexpanded.
TEXT := T RUN STACK JOB KSRC CONFIG MODULE DESTDIR SUBJECT TRIAL KNOWN RESULTS
TEXT += PACKAGES SHARE DROP_IN APT_SOURCES SRC LINK
$(foreach name,$(TEXT),$(eval override $(name) := $$(value $(name))))
export $(TEXT) KDIR PREFIX KERNEL JOBS MINUTES SEED GDB RECORD

RIG := demo test soak hunt blktests fuzz coverage lint vm arm64 in-tree bench profile docs deb

.PHONY: modules install uninstall uninstall-drop-in clean help $(RIG)

modules:
	@test -f "$$KDIR/Makefile" || { \
		echo "No kernel build tree in $$KDIR: set KDIR, or see 'make help'." >&2; \
		exit 1; }
	@case $$(pwd -P) in *[[:space:]:]*) \
		echo "kbuild cannot build in '$$(pwd -P)': move it to a path without spaces or colons." >&2; \
		exit 1;; esac
	$(MAKE) -C "$$KDIR" M="$$(pwd -P)" modules

# Unless it is told otherwise, this keeps the drop-in or its absence.
install:
	@$(MAKE) --no-print-directory modules \
		CONFIG_REFNIC_DROP_IN="$${CONFIG_REFNIC_DROP_IN:-$$(tools/packaging/install choice)}"
	+@tools/packaging/install modules
	@tools/packaging/install files

uninstall:
	@tools/packaging/install remove

uninstall-drop-in:
	@tools/packaging/install remove_drop_in

$(RIG):
	@tools/rig/rig $(subst -,_,$@)

clean:
	@tools/rig/rig clean
	@if test -f "$$KDIR/Makefile"; then $(MAKE) -C "$$KDIR" M="$$(pwd -P)" clean; fi

help:
	@echo 'make           build the modules against KDIR'
	@echo 'make install   install them, with the headers and the manual'
	@echo 'make uninstall remove all that again'
	@echo 'make install CONFIG_REFNIC_DROP_IN=m'
	@echo "               also install rdma_rxe and siw of ours, ahead of the kernel's"
	@echo 'make uninstall-drop-in'
	@echo '               remove only those two'
	@echo 'make deb       build DKMS packages of refnic and of the drop-in'
	@echo 'make docs      build the manual as HTML'
	@echo 'make demo      show a protected disk catch a corrupted block, in a guest'
	@echo 'make test      run the linters, the KUnit suites and the system tests'
	@echo 'make soak      the same, with the long system tests too'
	@echo "make hunt      search for a consumer's bugs, with every fault at every place"
	@echo 'make blktests  run your checkout of blktests on the drop-in, or on a protected disk'
	@echo 'make fuzz      fuzz each parser, guided by coverage'
	@echo 'make coverage  run the tests, and count the lines of drivers/ that they reach'
	@echo 'make lint      run the linters alone'
	@echo 'make vm        open a shell in a guest that has the modules'
	@echo 'make arm64     run KUnit and protected I/O in an arm64 guest with 64 KiB pages'
	@echo "make in-tree   build as a part of a kernel tree, and run the kernel's kunit.py"
	@echo 'make bench     count instructions per I/O, and fail on a regression'
	@echo "make profile   show where one job's instructions go, by function"
	@echo "make clean     remove this checkout's objects, logs and findings; kernels stay cached"
	@echo
	@echo 'KDIR=dir       kernel build tree (default: that of the running kernel)'
	@echo 'CONFIG_PART=n  leave out that part of Kconfig, and those that need it'
	@echo 'DESTDIR=dir    install, uninstall: work under this folder'
	@echo 'PREFIX=dir     install, uninstall: for all but the modules (default: /usr/local)'
	@echo 'T=test[:case]  test, fuzz, bench: run only what matches these shell patterns'
	@echo 'JOBS=n         test, hunt, blktests: how many guests run at once (default: 2; 1 for test with T)'
	@echo 'KERNEL=name    test, vm, hunt: boot only debug, bench, or stock (Debian 6.12)'
	@echo 'KSRC=dir       test, vm, hunt: build the kernels from this source, out of place'
	@echo 'CONFIG=file    test, vm, hunt: with these options as well'
	@echo 'MODULE=dir     test, vm, hunt: build this module too, for the guest'
	@echo "PACKAGES='a b' test, vm, hunt: install these Debian 12 packages in the guest"
	@echo 'SHARE=dir      test, vm, hunt: this folder is /share in the guest, and writable'
	@echo "DROP_IN=1      test, vm, hunt: the guest's rdma_rxe and siw are ours (blktests: default)"
	@echo 'APT_SOURCES=f  a sources.list with your mirror of Debian 12 and its security updates'
	@echo 'RUN=script     test, vm: run this script, in place of the tests or the shell'
	@echo 'GDB=1          vm: let gdb attach'
	@echo 'MINUTES=n      hunt: its time; fuzz: the time for each parser (default: 10)'
	@echo 'SUBJECT=name   hunt: a script, or siser, iser, nvme, srp, nfs, rping or sample'
	@echo 'SEED=n         hunt, fuzz: seeds their choices (default: 1)'
	@echo 'KNOWN=file     hunt: the signatures of findings that are not to fail it'
	@echo 'RESULTS=dir    hunt: where it keeps findings, and goes on from (default: in the cache)'
	@echo "TRIAL='text'   hunt: run only this trial, as a finding's command does"
	@echo "SRC=dir        blktests: its checkout; T='nvme srp/002' chooses groups or tests"
	@echo 'LINK=type      blktests: only rxe or siw (default: both)'
	@echo 'RECORD=1       bench: record the figures, in place of judging them'
	@echo 'STACK=name     profile: pair and link (default: ours/refnic_roce)'
	@echo "JOB=words      profile: direction, KiB and depth (default: 'read 4 32')"
	@echo
	@echo 'See Documentation/install.rst and Documentation/testing.rst.'
