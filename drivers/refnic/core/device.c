// SPDX-License-Identifier: GPL-2.0
/* What a device reports about itself, and the table of its verbs. */

#include <linux/ethtool.h>
#include <linux/netdevice.h>
#include <linux/random.h>

#include "core.h"

/* An OUI with the bit for local administration, so it is no vendor's. */
#define REFNIC_VENDOR_ID	0x02524e

static int refnic_object_limit(const struct refnic_dev *dev, enum refnic_object kind)
{
	switch (kind) {
	case REFNIC_MR:
		/* A sixteenth of the key space, so a random index is mostly free. */
		return SZ_1M;
	case REFNIC_AH:
		return dev->transport->max_ah;
	default:
		return SZ_64K;
	}
}

const char *const refnic_object_names[REFNIC_OBJECT_KINDS] = {
	[REFNIC_PD] = "pd",	[REFNIC_CQ] = "cq",	[REFNIC_QP] = "qp",
	[REFNIC_SRQ] = "srq",	[REFNIC_MR] = "mr",	[REFNIC_AH] = "ah",
};

int refnic_object_get(struct ib_device *ibdev, enum refnic_object kind)
{
	struct refnic_dev *dev = to_refnic_dev(ibdev);
	int limit = refnic_object_limit(dev, kind);

	if (refnic_injects_on(ibdev, REFNIC_INJECT_FAIL_CREATE, kind))
		return -ENOMEM;
	if (atomic_add_unless(&dev->objects[kind], 1, limit))
		return 0;
	ibdev_notice_ratelimited(ibdev, "max_%s (%d) is reached\n", refnic_object_names[kind],
				 limit);
	return -ENOMEM;
}
EXPORT_SYMBOL_NS_GPL(refnic_object_get, REFNIC_INTERNAL);

void refnic_object_put(struct ib_device *ibdev, enum refnic_object kind)
{
	atomic_dec(&to_refnic_dev(ibdev)->objects[kind]);
}
EXPORT_SYMBOL_NS_GPL(refnic_object_put, REFNIC_INTERNAL);

static void refnic_report_signature(struct ib_device_attr *attr)
{
	attr->kernel_cap_flags |= IBK_INTEGRITY_HANDOVER;
	attr->sig_prot_cap = IB_PROT_T10DIF_TYPE_1 | IB_PROT_T10DIF_TYPE_2 | IB_PROT_T10DIF_TYPE_3;
	attr->sig_guard_cap = IB_GUARD_T10DIF_CRC | IB_GUARD_T10DIF_CSUM;
	attr->max_pi_fast_reg_page_list_len = attr->max_fast_reg_page_list_len;
}

static int refnic_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			       struct ib_udata *udata)
{
	const struct refnic_dev *dev = to_refnic_dev(ibdev);
	const struct refnic_transport *transport = dev->transport;
	const struct refnic_limits *limits = &dev->limits;

	*attr = (struct ib_device_attr) {
		.vendor_id = REFNIC_VENDOR_ID,
		.sys_image_guid = ibdev->node_guid,
		.device_cap_flags = IB_DEVICE_SYS_IMAGE_GUID | IB_DEVICE_PORT_ACTIVE_EVENT |
				    transport->cap_flags,
		.kernel_cap_flags = IBK_SG_GAPS_REG | IBK_ALLOW_USER_UNREG,
		.atomic_cap = transport->atomic_cap,

		.max_pd = refnic_object_limit(dev, REFNIC_PD),
		.max_cq = refnic_object_limit(dev, REFNIC_CQ),
		.max_qp = refnic_object_limit(dev, REFNIC_QP),
		.max_srq = refnic_object_limit(dev, REFNIC_SRQ),
		.max_mr = refnic_object_limit(dev, REFNIC_MR),
		.max_ah = refnic_object_limit(dev, REFNIC_AH),
		.max_pkeys = transport->max_pkeys,

		.max_cqe = REFNIC_MAX_CQE,
		.max_qp_wr = limits->queue_depth,
		.max_srq_wr = limits->queue_depth,
		.max_send_sge = limits->sges,
		.max_recv_sge = limits->sges,
		.max_srq_sge = limits->sges,
		.max_sge_rd = min_t(int, transport->max_sge_rd, limits->sges),
		.max_qp_rd_atom = limits->read_depth,
		.max_qp_init_rd_atom = limits->read_depth,
		.max_res_rd_atom = limits->read_depth * refnic_object_limit(dev, REFNIC_QP),

		.max_mr_size = U64_MAX,
		.page_size_cap = GENMASK_ULL(31, ilog2(REFNIC_MIN_PAGE_SIZE)),
		.max_fast_reg_page_list_len = limits->page_list,
		/* 4.096 us << 15 is 134 ms: an ACK waits for a CPU, not for a circuit. */
		.local_ca_ack_delay = 15,
	};
	/* The verbs have no flag for remote invalidation alone. */
	if (limits->remote_invalidate)
		attr->device_cap_flags |= IB_DEVICE_MEM_MGT_EXTENSIONS;
	if (limits->signature)
		refnic_report_signature(attr);
	return 0;
}

bool refnic_netdev_active(const struct net_device *netdev)
{
	return netif_running(netdev) && netif_carrier_ok(netdev);
}

/* Fills in what follows from the netdev. The rest is the transport's. */
void refnic_port_query(struct ib_device *ibdev, struct ib_port_attr *attr)
{
	const struct net_device *netdev = to_refnic_dev(ibdev)->netdev;

	if (refnic_netdev_active(netdev)) {
		attr->state = IB_PORT_ACTIVE;
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	} else {
		attr->state = IB_PORT_DOWN;
		attr->phys_state = netif_running(netdev) ? IB_PORT_PHYS_STATE_POLLING :
							   IB_PORT_PHYS_STATE_DISABLED;
	}
	attr->max_msg_sz = REFNIC_MAX_MESSAGE;
	attr->phys_mtu = READ_ONCE(netdev->mtu);

	/* These stay if the netdev is on its way out and cannot be asked. */
	attr->active_speed = IB_SPEED_SDR;
	attr->active_width = IB_WIDTH_1X;
	/* Of a netdev that has no speed ib_core would warn, each time that a process asks. */
	if (netdev->ethtool_ops->get_link_ksettings)
		ib_get_eth_speed(ibdev, REFNIC_PORT, &attr->active_speed, &attr->active_width);
}
EXPORT_SYMBOL_NS_GPL(refnic_port_query, REFNIC_INTERNAL);

static enum rdma_link_layer refnic_get_link_layer(struct ib_device *ibdev, u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

static int refnic_alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return refnic_object_get(pd->device, REFNIC_PD);
}

static int refnic_dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	refnic_object_put(pd->device, REFNIC_PD);
	return 0;
}

static const struct ib_device_ops refnic_verbs = {
	.query_device = refnic_query_device,
	.get_link_layer = refnic_get_link_layer,
	.alloc_hw_port_stats = refnic_alloc_hw_port_stats,
	.get_hw_stats = refnic_get_hw_stats,
	.alloc_ucontext = refnic_alloc_ucontext,
	.dealloc_ucontext = refnic_dealloc_ucontext,
	.disassociate_ucontext = refnic_disassociate_ucontext,
	.alloc_pd = refnic_alloc_pd,
	.dealloc_pd = refnic_dealloc_pd,

	.create_cq = refnic_create_cq,
	.destroy_cq = refnic_destroy_cq,
	.resize_user_cq = refnic_resize_cq,
	.poll_cq = refnic_poll_cq,
	.req_notify_cq = refnic_req_notify_cq,

	.create_qp = refnic_create_qp,
	.destroy_qp = refnic_destroy_qp,
	.post_send = refnic_post_send,
	.post_recv = refnic_post_recv,

	.create_srq = refnic_create_srq,
	.modify_srq = refnic_modify_srq,
	.query_srq = refnic_query_srq,
	.destroy_srq = refnic_destroy_srq,
	.post_srq_recv = refnic_post_srq_recv,

	.get_dma_mr = refnic_get_dma_mr,
	.alloc_mr = refnic_alloc_mr,
	.alloc_mr_integrity = refnic_alloc_mr_integrity,
	.reg_user_mr = refnic_reg_user_mr,
	.dereg_mr = refnic_dereg_mr,
	.map_mr_sg = refnic_map_mr_sg,
	.map_mr_sg_pi = refnic_map_mr_sg_pi,
	.check_mr_status = refnic_check_mr_status,

	INIT_RDMA_OBJ_SIZE(ib_ucontext, refnic_context, ibcontext),
	INIT_RDMA_OBJ_SIZE(ib_pd, refnic_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_cq, refnic_cq, ibcq),
	INIT_RDMA_OBJ_SIZE(ib_srq, refnic_srq, ibsrq),
};

void refnic_device_set_verbs(struct refnic_dev *dev)
{
	struct ib_device *ibdev = &dev->ibdev;

	ibdev->node_type = dev->transport->node_type;
	ibdev->phys_port_cnt = 1;
	/* A vector selects nothing here, but consumers keep one shared CQ for each. */
	ibdev->num_comp_vectors = num_possible_cpus();
	strscpy(ibdev->node_desc, dev->transport->link.type);
	/* Packets for the QPs of an earlier device may still be on the wire. */
	dev->next_qpn = get_random_u16();

	refnic_limits_take(&dev->limits);
	refnic_plugin_choose(ibdev);
	ib_set_device_ops(ibdev, &refnic_verbs);
	ib_set_device_ops(ibdev, dev->transport->verbs);
}
