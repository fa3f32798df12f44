# SPDX-License-Identifier: GPL-2.0

subdir-ccflags-y += -I$(src)/include -I$(src)/drivers

# Out of tree nothing reads Kconfig, so apply its dependencies here: a part is
# built as a module if the kernel has every option in its list.
ifneq ($(KBUILD_EXTMOD),)
refnic-if = $(if $(strip $(foreach o,$(1),$(if $(CONFIG_$(o)),,$(o)))),,m)

export CONFIG_RDMA_PI := $(call refnic-if,CRC_T10DIF)
export CONFIG_REFNIC := $(call refnic-if,RDMA_PI INFINIBAND INFINIBAND_VIRT_DMA)
export CONFIG_REFNIC_ROCE := $(call refnic-if,REFNIC INET NETFILTER CRC32 CRYPTO_HASH DST_CACHE)
export CONFIG_REFNIC_IWARP := $(call refnic-if,REFNIC INET INFINIBAND_ADDR_TRANS CRYPTO_CRC32C)
export CONFIG_RDMA_HANDOVER := $(if $(CONFIG_HIGHMEM),,$(call refnic-if,RDMA_PI INFINIBAND))
export CONFIG_SISER := $(call refnic-if,RDMA_HANDOVER INFINIBAND_ADDR_TRANS SCSI_ISCSI_ATTRS)
export CONFIG_SISERT := $(call refnic-if,RDMA_HANDOVER INFINIBAND_ADDR_TRANS ISCSI_TARGET)
export CONFIG_RDMA_HANDOVER_SAMPLE := $(call refnic-if,RDMA_HANDOVER INFINIBAND_ADDR_TRANS)
export CONFIG_REFNIC_KUNIT_TEST := $(call refnic-if,KUNIT RDMA_HANDOVER INFINIBAND_ADDR_TRANS VETH)
endif

obj-$(CONFIG_RDMA_PI) += drivers/pi/
obj-$(CONFIG_REFNIC) += drivers/refnic/core/
obj-$(CONFIG_REFNIC_ROCE) += drivers/refnic/roce/
obj-$(CONFIG_REFNIC_IWARP) += drivers/refnic/iwarp/
obj-$(CONFIG_RDMA_HANDOVER) += drivers/handover/
obj-$(CONFIG_SISER) += drivers/siser/initiator/
obj-$(CONFIG_SISERT) += drivers/siser/target/
obj-$(CONFIG_RDMA_HANDOVER_SAMPLE) += tools/sample/
obj-$(CONFIG_REFNIC_KUNIT_TEST) += kunit/

# Modules that only the system tests load. The rig asks for them.
obj-$(CONFIG_REFNIC_TEST_MODULES) += tools/tests/modules/
