# SPDX-License-Identifier: GPL-2.0
#
# For people. The kernel's build system reads Kbuild instead.

KDIR ?= /lib/modules/$(shell uname -r)/build

# Patterns and paths reach the rig through the environment, unexpanded.
override T := $(value T)
override RUN := $(value RUN)
override STACK := $(value STACK)
override JOB := $(value JOB)
export T RUN STACK JOB KERNEL JOBS MINUTES

.PHONY: modules demo test soak fuzz coverage lint vm bench profile clean help

modules:
	@test -f "$(KDIR)/Makefile" || { \
		echo "No kernel build tree in $(KDIR): set KDIR, or see 'make help'." >&2; \
		exit 1; }
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)" modules

demo test soak fuzz coverage lint vm bench profile:
	@tools/rig/rig $@

clean:
	@tools/rig/rig clean
	@if test -f "$(KDIR)/Makefile"; then $(MAKE) -C "$(KDIR)" M="$(CURDIR)" clean; fi

help:
	@echo 'make          build the modules against KDIR'
	@echo 'make demo     show a protected disk catch a corrupted block, in a guest'
	@echo 'make test     run the linters, the KUnit suites and the system tests'
	@echo 'make soak     the same, with the long system tests too'
	@echo 'make fuzz     fuzz each parser, guided by coverage'
	@echo 'make coverage run the tests, and count the lines of drivers/ that they reach'
	@echo 'make lint     run the linters alone'
	@echo 'make vm       open a shell in a guest that has the modules'
	@echo 'make bench    count instructions per I/O, against the in-tree drivers'
	@echo "make profile  show where one job's instructions go, by function"
	@echo "make clean    remove this checkout's objects and logs; kernels stay cached"
	@echo
	@echo 'KDIR=dir      kernel build tree (default: that of the running kernel)'
	@echo 'T=test[:case] test, fuzz, bench: run only what matches these shell patterns'
	@echo 'JOBS=n        test: how many tests run at once (default: 2, or 1 with T)'
	@echo 'KERNEL=name   test, vm: boot only debug, bench, or stock (Debian 6.12)'
	@echo 'MINUTES=n     fuzz: the time for each parser (default: 10)'
	@echo 'RUN=script    vm: run this script in the guest instead of a shell'
	@echo 'STACK=name    profile: pair and link (default: ours/refnic_roce)'
	@echo "JOB=words     profile: direction, KiB and depth (default: 'read 4 32')"
	@echo
	@echo 'See Documentation/testing.rst.'
