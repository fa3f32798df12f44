# SPDX-License-Identifier: GPL-2.0
#
# Builds the fuzzer for the host, from the top of the checkout. The rig gives:
#
#   LINUX       the source of Linux
#   HEADERS     a build folder of that source, prepared with kernel/config
#   OUT         the folder for the objects and the program
#   COVERAGE    if set, the program counts the lines that it reaches

srctree := $(LINUX)
CONFIG_X86_64 := y
CONFIG_REFNIC_DEBUG := y
include Kbuild
include $(patsubst %,drivers/%/Kbuild,pi refnic/core refnic/roce refnic/iwarp)

# These serve only listeners, netdevs and administrators, which no input reaches.
unreached := iwarp/listen.o iwarp/share.o roce/pma.o

drivers := $(addprefix drivers/pi/,$(rdma_pi-y)) \
	$(addprefix drivers/refnic/,$(filter-out $(unreached),\
		$(subst core/../,,$(addprefix core/,$(refnic-y))) \
		$(addprefix roce/,$(refnic_roce-y)) $(addprefix iwarp/,$(refnic_iwarp-y)))) \
	$(patsubst %,drivers/siser/target/%.o,hello lio login pdu prot scsi) \
	$(patsubst %,drivers/siser/initiator/%.o,dma recv task)

lio := $(patsubst %,linux/drivers/target/%.o,iscsi/iscsi_target iscsi/iscsi_target_nego \
	target_core_sbc target_core_spc target_core_transport)

library := $(addprefix linux/,drivers/infiniband/core/verbs.o net/core/skbuff.o fs/seq_file.o \
	arch/x86/lib/csum-partial_64.o drivers/scsi/scsi_common.o \
	$(patsubst %,lib/%.o,ctype find_bit kasprintf kstrtox math/int_sqrt radix-tree random32 \
		rhashtable scatterlist seq_buf string_helpers xarray)) $(lio)

objects-of = $(patsubst %.c,%.o,$(wildcard $(1)/*.c))
subjects := $(call objects-of,tools/fuzz) $(call objects-of,tools/fuzz/target)
support := $(call objects-of,tools/fuzz/kernel) $(call objects-of,tools/fuzz/consumer)
objects := $(addprefix $(OUT)/,$(drivers) $(subjects) $(support) $(library))

kernel-includes := $(LINUX)/arch/x86/include $(HEADERS)/arch/x86/include/generated \
	$(LINUX)/include $(HEADERS)/include
# Of UBSan's checks, these are for what the kernel's C allows.
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-sanitize=alignment,null,nonnull-attribute,object-size,pointer-overflow,shift-base,function
# These take a quarter off the time of a build, which is most of that of the test fuzz/short.
QUICK := $(addprefix -mllvm ,-fast-isel -optimize-regalloc=false \
	-asan-instrumentation-with-call-threshold=0)
FLAGS := -std=gnu11 -O1 -gline-tables-only -fno-omit-frame-pointer -fno-pic -mno-red-zone -fno-builtin \
	-funsigned-char -fno-strict-aliasing -fno-strict-overflow -fno-delete-null-pointer-checks \
	$(SANITIZERS) -nostdinc -Itools/fuzz/kernel -Iinclude -Idrivers \
	$(addprefix -isystem ,$(kernel-includes) $(kernel-includes:=/uapi) \
		$(HEADERS)/include/generated/uapi) \
	-D__KERNEL__ -D__DISABLE_EXPORTS -DKBUILD_MODNAME='"fuzz"' -DKBUILD_MODFILE='"fuzz"' \
	-D__KBUILD_MODNAME=fuzz -DCONFIG_REFNIC_DEBUG -DHAVE_CRC32_OPTIMIZATIONS $(refnic-has) \
	-MMD -MP
# LIO needs this. CONFIG_TARGET_CORE would select it, but also sysfs, which the stand-in lacks.
FLAGS += -DCONFIG_SGL_ALLOC
# -fsanitize=fuzzer-no-link would need a precompiled header of its own.
GUIDED := -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp
ifdef COVERAGE
GUIDED := -fprofile-instr-generate -fcoverage-mapping
endif
# Clang refuses these from version 16 on, so what builds with an older one must be free of them.
ERRORS := $(addprefix -Werror=,implicit-function-declaration implicit-int int-conversion \
	incompatible-function-pointer-types)

$(addprefix $(OUT)/,$(drivers) $(subjects)): private OWN += $(GUIDED)
$(addprefix $(OUT)/,$(subjects) $(support)): private OWN += -Wall -Werror -Wno-pointer-sign -Wno-macro-redefined
$(addprefix $(OUT)/,$(drivers) $(library)): private OWN += -Wno-everything $(ERRORS)
$(addprefix $(OUT)/,$(library)): private OWN += -fno-sanitize=undefined
$(addprefix $(OUT)/,$(lio)): private OWN += -include tools/fuzz/target/replaced.h

no-ops := $(shell grep -v '^\#' tools/fuzz/kernel/no-ops)

all: $(OUT)/fuzzer $(OUT)/words

# libFuzzer's dictionary: the words of the rules, as their parser has them.
$(OUT)/words: $(wildcard drivers/refnic/*/debug.c drivers/refnic/debug/*.c) | $(OUT)/kernel.pch
	grep -hoE '"[a-z][a-z_-]*"' $^ | sort -u >$@

# What no input reaches stays undefined, so the stand-in does not need it. A call of such a
# function crashes at address 0.
$(OUT)/fuzzer: $(objects) tools/fuzz/kernel/no-ops
	clang -no-pie -fsanitize=fuzzer $(SANITIZERS) $(GUIDED) -o $@ $(objects) \
		$(no-ops:%=-Wl,--defsym=%=no_op) -Wl,--unresolved-symbols=ignore-all

$(OUT)/kernel.pch: tools/fuzz/kernel/kernel.h tools/fuzz/Makefile $(HEADERS)/.config
	mkdir -p $(sort $(dir $(objects)))
	clang $(FLAGS) -x c-header -o $@ $<

compile = clang $(FLAGS) $(QUICK) $(OWN) -include-pch $(OUT)/kernel.pch -c -o $@ $<

$(OUT)/linux/%.o: $(LINUX)/%.c $(OUT)/kernel.pch
	$(compile)

$(OUT)/%.o: %.c $(OUT)/kernel.pch
	$(compile)

.DELETE_ON_ERROR:
-include $(objects:.o=.d) $(OUT)/kernel.d
