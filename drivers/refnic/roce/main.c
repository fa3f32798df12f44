// SPDX-License-Identifier: GPL-2.0
/* The link type refnic_roce, and the one port of its devices. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>

#include "roce.h"

#define ROCE_MAX_GROUPS		8192
#define ROCE_MAX_MEMBERS	64

#define ROCE_UD_OPCODES	(BIT_ULL(IB_WR_SEND) | BIT_ULL(IB_WR_SEND_WITH_IMM))
#define ROCE_UC_OPCODES	(ROCE_UD_OPCODES | BIT_ULL(IB_WR_RDMA_WRITE) |			\
			 BIT_ULL(IB_WR_RDMA_WRITE_WITH_IMM))
#define ROCE_RC_OPCODES	(ROCE_UC_OPCODES | BIT_ULL(IB_WR_SEND_WITH_INV) |		\
			 BIT_ULL(IB_WR_RDMA_READ) | BIT_ULL(IB_WR_ATOMIC_CMP_AND_SWP) |	\
			 BIT_ULL(IB_WR_ATOMIC_FETCH_AND_ADD) |				\
			 BIT_ULL(IB_WR_ATOMIC_WRITE) | BIT_ULL(IB_WR_FLUSH))

const struct rdma_stat_desc roce_counters[ROCE_COUNTERS] = {
	REFNIC_CORE_COUNTER_NAMES,
	[ROCE_TX_PACKETS] = { "tx_packets" },
	[ROCE_TX_BYTES] = { "tx_bytes" },
	[ROCE_RX_PACKETS] = { "rx_packets" },
	[ROCE_RX_BYTES] = { "rx_bytes" },
	[ROCE_RETRANSMITTED] = { "retransmitted_packets" },
	[ROCE_TIMEOUTS] = { "timeouts" },
	[ROCE_PROBES] = { "probes" },
	[ROCE_DUPLICATES] = { "duplicate_requests" },
	[ROCE_TX_NAKS] = { "tx_naks" },
	[ROCE_RX_NAKS] = { "rx_naks" },
	[ROCE_TX_RNR_NAKS] = { "tx_rnr_naks" },
	[ROCE_RX_RNR_NAKS] = { "rx_rnr_naks" },
	[ROCE_ECN_MARKED] = { "np_ecn_marked_roce_packets" },
	[ROCE_CNPS_SENT] = { "np_cnp_sent" },
	[ROCE_CNPS_HANDLED] = { "rp_cnp_handled" },
	[ROCE_DROP_ICRC] = { "drop_icrc" },
	[ROCE_DROP_LENGTH] = { "drop_length" },
	[ROCE_DROP_IP_OPTIONS] = { "drop_ip_options" },
	[ROCE_DROP_IPSEC] = { "drop_ipsec" },
	[ROCE_DROP_VERSION] = { "drop_version" },
	[ROCE_DROP_PKEY] = { "drop_pkey" },
	[ROCE_DROP_QKEY] = { "drop_qkey" },
	[ROCE_DROP_NO_QP] = { "drop_no_qp" },
	[ROCE_DROP_QP_STATE] = { "drop_qp_state" },
	[ROCE_DROP_SOURCE] = { "drop_source" },
	[ROCE_DROP_OPCODE] = { "drop_opcode" },
	[ROCE_DROP_OUT_OF_SEQUENCE] = { "drop_out_of_sequence" },
	[ROCE_DROP_STALE] = { "drop_stale" },
	[ROCE_DROP_NO_RECEIVE] = { "drop_no_receive" },
	[ROCE_DROP_QUEUE_FULL] = { "drop_queue_full" },
	[ROCE_DROP_NO_MEMORY] = { "drop_no_memory" },
	[ROCE_DROP_NO_ROUTE] = { "drop_no_route" },
	[ROCE_DROP_CONGESTION] = { "drop_congestion" },
	[ROCE_DROP_INJECTED] = { "drop_injected" },
	[ROCE_DROP_MTU] = { "drop_mtu" },
	[ROCE_DROP_PAGE_FAULT] = { "drop_page_fault" },
	[ROCE_DROP_INVALID] = { "drop_invalid" },
	[ROCE_DROP_ACCESS] = { "drop_access" },
	[ROCE_INCOMPLETE_MESSAGES] = { "incomplete_messages" },
};

enum ib_mtu roce_active_mtu(struct ib_device *ibdev)
{
	return iboe_get_mtu(READ_ONCE(refnic_netdev(ibdev)->mtu)) ?: IB_MTU_256;
}

/* Each entry has three files in sysfs, so rxe's size makes a link slow to add. */
static int roce_gid_table_size(struct ib_device *ibdev)
{
	return roce_like_rxe(ibdev) ? 1024 : 256;
}

static void roce_query_port(struct ib_device *ibdev, struct ib_port_attr *attr)
{
	const struct roce_dev *dev = to_roce_dev(ibdev);

	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = roce_active_mtu(ibdev);
	attr->gid_tbl_len = roce_gid_table_size(ibdev);
	attr->ip_gids = true;
	attr->pkey_tbl_len = 1;
	attr->max_vl_num = 1;
	attr->port_cap_flags = IB_PORT_CM_SUP;
	attr->bad_pkey_cntr = atomic_read(&dev->bad_pkeys);
	attr->qkey_viol_cntr = atomic_read(&dev->bad_qkeys);
}

static int roce_get_port_immutable(struct ib_device *ibdev, u32 port,
				   struct ib_port_immutable *immutable)
{
	*immutable = (struct ib_port_immutable) {
		.core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP,
		.gid_tbl_len = roce_gid_table_size(ibdev),
		.pkey_tbl_len = 1,
		.max_mad_size = IB_MGMT_MAD_SIZE,
	};
	return 0;
}

static int roce_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	if (index)
		return -EINVAL;
	*pkey = ROCE_PKEY;
	return 0;
}

static const struct ib_device_ops roce_verbs = {
	.owner = THIS_MODULE,

	.get_port_immutable = roce_get_port_immutable,
	.query_pkey = roce_query_pkey,
	.process_mad = roce_process_mad,
	.add_gid = roce_add_gid,
	.del_gid = roce_del_gid,
	.enable_driver = roce_rescan_enable,

	.modify_qp = roce_modify_qp,
	.query_qp = roce_query_qp,
	.attach_mcast = roce_attach_mcast,
	.detach_mcast = roce_detach_mcast,
};

static int roce_check_link(const char *name, struct net_device *netdev)
{
	struct ib_device *rxe = ib_device_get_by_netdev(netdev, RDMA_DRIVER_RXE);

	/* Nothing in a packet says which of two devices it is for, and we would take them all. */
	if (rxe) {
		pr_notice("%s already has the rxe link %s, and can carry only one RoCE device: use or delete that link\n",
			  netdev_name(netdev), dev_name(&rxe->dev));
		ib_device_put(rxe);
		return -EEXIST;
	}

	return 0;
}

static int roce_dev_init(struct ib_device *ibdev)
{
	INIT_LIST_HEAD(&to_roce_dev(ibdev)->gids);
	roce_vlan_init(ibdev);
	roce_rescan_init(ibdev);
	roce_debug_cm_init(ibdev);
	return 0;
}

static void roce_dev_exit(struct ib_device *ibdev)
{
	roce_rescan_exit(ibdev);
	roce_vlan_exit(ibdev);
}

const struct refnic_transport refnic_roce_transport = {
	.name = KBUILD_MODNAME,
	.verbs = &roce_verbs,
	.debug = PTR_IF(IS_ENABLED(CONFIG_REFNIC_DEBUG), &roce_debug_ops),
	.node_type = RDMA_NODE_IB_CA,
	.guid_tag = 'R',
	.cap_flags = IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_BAD_PKEY_CNTR |
		     IB_DEVICE_BAD_QKEY_CNTR,
	.atomic_cap = IB_ATOMIC_HCA,
	.max_sge_rd = REFNIC_MAX_SGE,
	.max_pkeys = 1,
	.max_mcast_grp = ROCE_MAX_GROUPS,
	.max_mcast_qp_attach = ROCE_MAX_MEMBERS,
	.counters = roce_counters,
	.nr_counters = ROCE_COUNTERS,
	.opcodes = {
		[IB_QPT_RC] = ROCE_RC_OPCODES,
		[IB_QPT_UC] = ROCE_UC_OPCODES,
		[IB_QPT_UD] = ROCE_UD_OPCODES,
		[IB_QPT_GSI] = ROCE_UD_OPCODES,
	},
	.initial_state = IB_QPS_RESET,
	.dev_size = sizeof(struct roce_dev),
	.qp_size = sizeof(struct roce_qp),
	.check_link = roce_check_link,
	.dev_init = roce_dev_init,
	.dev_exit = roce_dev_exit,
	.query_port = roce_query_port,
	.check_ah = roce_check_ah,
	.qp_init = roce_qp_init,
	.qp_progress = roce_qp_progress,
	.qp_exit = roce_qp_exit,
};
EXPORT_SYMBOL_NS_GPL(refnic_roce_transport, REFNIC_INTERNAL);

static int roce_newlink(const char *name, struct net_device *netdev);

static struct refnic_link_type roce_link_type = {
	.ops = { .type = KBUILD_MODNAME, .newlink = roce_newlink },
	.transport = &refnic_roce_transport,
};

static int roce_newlink(const char *name, struct net_device *netdev)
{
	return refnic_link_add(&roce_link_type, name, netdev);
}

static int roce_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	roce_route_netdev_event(event);
	roce_vlan_netdev_event(event);
	return NOTIFY_DONE;
}

/* Neither of these has any state or any effect on the host while there is no link. */
static struct pernet_operations roce_pernet_ops = { .pre_exit = roce_gid_net_exit };
static struct notifier_block roce_netdev_notifier = { .notifier_call = roce_netdev_event };

static int __init roce_init(void)
{
	int err;

	err = roce_icrc_init();
	if (err)
		return err;
	err = roce_parse_init();
	if (err)
		goto exit_icrc;
	err = register_pernet_subsys(&roce_pernet_ops);
	if (err)
		goto exit_parse;
	err = register_netdevice_notifier(&roce_netdev_notifier);
	if (err)
		goto unregister_pernet;
	refnic_link_type_register(&roce_link_type);
	return 0;

unregister_pernet:
	unregister_pernet_subsys(&roce_pernet_ops);
exit_parse:
	roce_parse_exit();
exit_icrc:
	roce_icrc_exit();
	return err;
}
module_init(roce_init);

static void __exit roce_exit(void)
{
	refnic_link_type_unregister(&roce_link_type);
	unregister_netdevice_notifier(&roce_netdev_notifier);
	unregister_pernet_subsys(&roce_pernet_ops);
	roce_tx_exit();
	roce_parse_exit();
	roce_icrc_exit();
}
module_exit(roce_exit);

MODULE_DESCRIPTION("Reference RDMA NIC: RoCEv2");
MODULE_LICENSE("GPL");
MODULE_ALIAS_RDMA_LINK("refnic_roce");
MODULE_IMPORT_NS(REFNIC_INTERNAL);
MODULE_WEAKDEP("crypto-crc32");
