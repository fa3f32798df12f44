// SPDX-License-Identifier: GPL-2.0
/*
 * What a device can do for a configuration: the one place that reads its
 * capabilities. Sizes never depend on config->protect, which may be cleared
 * between sizing the QP and creating the pool.
 */

#include <linux/export.h>
#include <linux/minmax.h>

#include "handover.h"

#define HANDOVER_MAX_BYTES	SZ_64M
#define HANDOVER_MAX_IOS	SZ_64K
/* More would only make each entry of the send queue larger. */
#define HANDOVER_MAX_SGES	32
/* Invalidate the old key, register, and transfer or invalidate the new key. */
#define HANDOVER_MR_WRS		3

static const struct {
	u32 bytes;
	u32 share;	/* one I/O for so many of max_ios */
} handover_sizes[HANDOVER_MAX_CLASSES] = {
	{ SZ_64K, 1 },
	{ SZ_512K, 2 },
	{ SZ_4M, 16 },
	{ HANDOVER_MAX_BYTES, 64 },
};

static bool handover_has_offload(const struct ib_device_attr *caps)
{
	const int types = IB_PROT_T10DIF_TYPE_1 | IB_PROT_T10DIF_TYPE_2 |
			  IB_PROT_T10DIF_TYPE_3;
	const int guards = IB_GUARD_T10DIF_CRC | IB_GUARD_T10DIF_CSUM;

	return (caps->kernel_cap_flags & IBK_INTEGRITY_HANDOVER) &&
	       (caps->sig_prot_cap & types) == types &&
	       (caps->sig_guard_cap & guards) == guards;
}

static void handover_plan_protection(const struct ib_device_attr *caps,
				     const struct rdma_handover_config *config,
				     struct handover_plan *plan)
{
	if (!config->protect) {
		plan->protection = HANDOVER_PLAIN;
		plan->description = "off (not asked for)";
	} else if (!handover_has_offload(caps)) {
		plan->protection = HANDOVER_SOFTWARE;
		plan->description = "in software (the device has no T10-PI offload)";
	} else if (config->software) {
		plan->protection = HANDOVER_SOFTWARE;
		plan->description = "in software (the offload is turned off)";
	} else {
		plan->protection = HANDOVER_OFFLOAD;
		plan->description = "offloaded (the device has signature handover)";
	}
}

static bool handover_registers(const struct handover_plan *plan)
{
	return plan->role == RDMA_HANDOVER_INITIATOR || plan->iwarp;
}

/* The inverse of handover_entries(). */
static u32 handover_bytes(u32 entries)
{
	u32 wire = (clamp(entries, 1, handover_entries(HANDOVER_MAX_BYTES)) - 1) * SZ_4K;
	u32 blocks = wire / (RDMA_PI_MIN_INTERVAL + RDMA_PI_TUPLE_SIZE);

	return round_down(blocks * RDMA_PI_MIN_INTERVAL, PAGE_SIZE);
}

static void handover_plan_limits(const struct ib_device_attr *caps, u32 bytes,
				 struct handover_plan *plan)
{
	bytes = PAGE_ALIGN(min_t(u32, bytes, HANDOVER_MAX_BYTES));
	/* These need the whole buffer in one MR. A plain READ sink can be several. */
	if (plan->role == RDMA_HANDOVER_INITIATOR)
		bytes = min(bytes, handover_bytes(caps->max_fast_reg_page_list_len));
	if (handover_has_offload(caps))
		bytes = min(bytes, handover_bytes(caps->max_pi_fast_reg_page_list_len));

	plan->limits.max_bytes = bytes;
	plan->limits.max_segments = handover_entries(bytes);
	if (handover_registers(plan) && !plan->gaps)
		plan->limits.boundary_mask = PAGE_SIZE - 1;
}

/* Returns the send-queue slots of one I/O. */
static u32 handover_plan_class(const struct ib_device_attr *caps,
			       const struct handover_plan *plan,
			       struct handover_class *class)
{
	u32 reads;

	if (handover_registers(plan)) {
		class->mr_entries = min(class->entries, caps->max_fast_reg_page_list_len);
		class->mrs = DIV_ROUND_UP(class->entries, class->mr_entries);
	}
	if (plan->role == RDMA_HANDOVER_INITIATOR)
		return HANDOVER_MR_WRS;

	reads = plan->iwarp ? class->mrs : DIV_ROUND_UP(class->entries, plan->read_sges);
	class->rdma_wrs = max(reads, DIV_ROUND_UP(class->entries, plan->write_sges));
	return max3(class->rdma_wrs, 2 * class->mrs, HANDOVER_MR_WRS);
}

static void handover_plan_classes(const struct ib_device_attr *caps, u32 max_ios,
				  struct handover_plan *plan)
{
	u32 bytes;

	do {
		u32 i = plan->nr_classes++;
		struct handover_class *class = &plan->classes[i];

		bytes = min(handover_sizes[i].bytes, plan->limits.max_bytes);
		class->entries = handover_entries(bytes);
		class->count = DIV_ROUND_UP(max_ios, handover_sizes[i].share);
		plan->send_wrs += class->count * handover_plan_class(caps, plan, class);
	} while (bytes < plan->limits.max_bytes);
}

static int handover_check_config(struct ib_device *device,
				 const struct rdma_handover_config *config)
{
	if (config->role != RDMA_HANDOVER_INITIATOR && config->role != RDMA_HANDOVER_TARGET)
		return handover_refuse(device, -EINVAL, "unknown role %u", config->role);
	if (!rdma_is_port_valid(device, config->port))
		return handover_refuse(device, -EINVAL, "no port %u", config->port);
	if (!config->max_ios || config->max_ios > HANDOVER_MAX_IOS)
		return handover_refuse(device, -EINVAL, "max_ios %u is not within 1 to %u",
				       config->max_ios, HANDOVER_MAX_IOS);
	if (!config->max_bytes)
		return handover_refuse(device, -EINVAL, "max_bytes is 0");
	return 0;
}

int handover_make_plan(struct ib_device *device, const struct rdma_handover_config *config,
		       struct handover_plan *plan)
{
	const struct ib_device_attr *caps = &device->attrs;
	int err = handover_check_config(device, config);

	if (err)
		return err;

	*plan = (struct handover_plan) {
		.role = config->role,
		.iwarp = rdma_protocol_iwarp(device, config->port),
		.gaps = caps->kernel_cap_flags & IBK_SG_GAPS_REG,
	};
	if (handover_registers(plan) &&
	    (!(caps->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) ||
	     !caps->max_fast_reg_page_list_len))
		return handover_refuse(device, -EOPNOTSUPP, "no fast registration");

	handover_plan_protection(caps, config, plan);
	handover_plan_limits(caps, config->max_bytes, plan);
	if (!plan->limits.max_bytes)
		return handover_refuse(device, -EOPNOTSUPP, "an MR cannot hold one page");
	plan->write_sges = clamp(caps->max_send_sge, 1, HANDOVER_MAX_SGES);
	plan->read_sges = clamp_t(int, caps->max_sge_rd, 1, plan->write_sges);
	handover_plan_classes(caps, config->max_ios, plan);
	return 0;
}

int rdma_handover_size_qp(struct ib_device *device,
			  const struct rdma_handover_config *config,
			  struct ib_qp_init_attr *attr,
			  struct rdma_handover_limits *limits)
{
	struct handover_plan plan;
	int err = handover_make_plan(device, config, &plan);
	u64 send_wrs;

	if (err)
		return err;

	send_wrs = (u64)attr->cap.max_send_wr + plan.send_wrs;
	if (send_wrs > device->attrs.max_qp_wr)
		return handover_refuse(device, -E2BIG,
				       "%u I/Os need %llu send WRs, but a QP has at most %d",
				       config->max_ios, send_wrs, device->attrs.max_qp_wr);

	attr->cap.max_send_wr = send_wrs;
	if (plan.role == RDMA_HANDOVER_TARGET)
		attr->cap.max_send_sge = max(attr->cap.max_send_sge, plan.write_sges);
	if (plan.protection == HANDOVER_OFFLOAD)
		attr->create_flags |= IB_QP_CREATE_INTEGRITY_EN;
	*limits = plan.limits;
	return 0;
}
EXPORT_SYMBOL_GPL(rdma_handover_size_qp);
