// SPDX-License-Identifier: GPL-2.0
/* The link type refnic_iwarp, its parameters, and the one port of its devices. */

#include "iwarp.h"

#include <linux/etherdevice.h>
#include <linux/module.h>

struct workqueue_struct *iwarp_wq;

static const struct rdma_stat_desc iwarp_counters[IWARP_COUNTERS] = {
	REFNIC_CORE_COUNTER_NAMES,
	[IWARP_TX_FPDUS] = { "tx_fpdus" },
	[IWARP_TX_BYTES] = { "tx_bytes" },
	[IWARP_RX_FPDUS] = { "rx_fpdus" },
	[IWARP_RX_BYTES] = { "rx_bytes" },
	[IWARP_CRC_ERRORS] = { "crc_errors" },
	[IWARP_TX_TERMINATES] = { "tx_terminates" },
	[IWARP_RX_TERMINATES] = { "rx_terminates" },
	[IWARP_STREAMS_LOST] = { "streams_lost" },
};

/* Each connection reads the parameters when it is made. */
bool iwarp_crc = true;
module_param_named(crc, iwarp_crc, bool, 0644);
MODULE_PARM_DESC(crc, "Ask for MPA's CRC; it is on if either end asks (default Y)");

bool iwarp_peer_to_peer;
module_param_named(peer_to_peer, iwarp_peer_to_peer, bool, 0644);
MODULE_PARM_DESC(peer_to_peer,
		 "Offer that either side may send first, for kernel consumers too (default N)");

unsigned int iwarp_mpa_revision = 2;
static struct refnic_range iwarp_revisions = { &iwarp_mpa_revision, 1, 2 };
module_param_cb(mpa_revision, &refnic_range_ops, &iwarp_revisions, 0644);
MODULE_PARM_DESC(mpa_revision, "MPA revision to connect with; both are accepted (default 2)");

unsigned int iwarp_mpa_timeout = 10;
static struct refnic_range iwarp_timeouts = { &iwarp_mpa_timeout, 1, 3600 };
module_param_cb(mpa_timeout, &refnic_range_ops, &iwarp_timeouts, 0644);
MODULE_PARM_DESC(mpa_timeout, "Seconds that a peer has to send its Request (default 10)");

unsigned int iwarp_max_ulpdu = MPA_MAX_ULPDU;
static struct refnic_range iwarp_ulpdus = { &iwarp_max_ulpdu, IWARP_MIN_ULPDU, MPA_MAX_ULPDU };
module_param_cb(max_ulpdu, &refnic_range_ops, &iwarp_ulpdus, 0644);
MODULE_PARM_DESC(max_ulpdu, "Most bytes in a DDP segment that we send (128 to the default, 64768)");

/* ib_core has filled in the MTU. */
static int iwarp_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	refnic_port_query(ibdev, attr);
	attr->gid_tbl_len = 1;
	attr->max_vl_num = 1;
	attr->port_cap_flags = IB_PORT_CM_SUP;
	return 0;
}

static int iwarp_get_port_immutable(struct ib_device *ibdev, u32 port,
				    struct ib_port_immutable *immutable)
{
	*immutable = (struct ib_port_immutable) {
		.core_cap_flags = RDMA_CORE_PORT_IWARP,
		.gid_tbl_len = 1,
	};
	return 0;
}

static int iwarp_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	*gid = (union ib_gid) {};
	ether_addr_copy(gid->raw, to_refnic_dev(ibdev)->netdev->dev_addr);
	return 0;
}

static const struct ib_device_ops iwarp_verbs = {
	.owner = THIS_MODULE,

	.query_port = iwarp_query_port,
	.get_port_immutable = iwarp_get_port_immutable,
	.query_gid = iwarp_query_gid,

	.modify_qp = iwarp_modify_qp,
	.query_qp = iwarp_query_qp,

	.iw_get_qp = iwarp_get_qp,
	.iw_add_ref = iwarp_standin_get,
	.iw_rem_ref = iwarp_standin_put,
	.iw_connect = iwarp_connect,
	.iw_accept = iwarp_accept,
	.iw_reject = iwarp_reject,
	.iw_create_listen = iwarp_create_listen,
	.iw_destroy_listen = iwarp_destroy_listen,

	INIT_RDMA_OBJ_SIZE(ib_qp, iwarp_qp, base.ibqp),
};

static int iwarp_newlink(const char *name, struct net_device *netdev);

static struct lock_class_key iwarp_engine_key;

static struct refnic_transport iwarp_transport = {
	.link = { .type = "refnic_iwarp", .newlink = iwarp_newlink },
	.verbs = &iwarp_verbs,
	.node_type = RDMA_NODE_RNIC,
	.guid_tag = 'W',
	.atomic_cap = IB_ATOMIC_NONE,
	.max_sge_rd = 1,
	.engine_key = &iwarp_engine_key,
	.counters = iwarp_counters,
	.nr_counters = IWARP_COUNTERS,
	.wire_faults = REFNIC_STREAM_FAULTS,
	.check_portable = iwarp_qp_check_portable,
	.qp_init = iwarp_qp_init,
	.qp_progress = iwarp_qp_progress,
	.qp_free = iwarp_qp_free,
};

/* The size of iw_cm's buffer. With a longer name it would fail every call, and not say why. */
#define IWARP_NAME_SIZE	32

static int iwarp_newlink(const char *name, struct net_device *netdev)
{
	struct iwarp_dev *dev;

	if (strlen(name) >= IWARP_NAME_SIZE) {
		pr_notice("the name of an iWARP link has at most %d characters\n",
			  IWARP_NAME_SIZE - 1);
		return -ENAMETOOLONG;
	}

	dev = ib_alloc_device(iwarp_dev, base.ibdev);
	if (!dev)
		return -ENOMEM;
	strscpy(dev->base.ibdev.iw_ifname, netdev->name);
	/* Our ports are the host's own, so there is nothing for iwpmd to reserve. */
	dev->base.ibdev.iw_driver_flags = IW_F_NO_PORT_MAP;
	return refnic_link_add(&dev->base, &iwarp_transport, name, netdev);
}

static int __init iwarp_init(void)
{
	int err = iwarp_fpdu_init();

	if (err)
		return err;
	/* Per CPU and of normal priority, so one worker runs an engine and then its consumer. */
	iwarp_wq = alloc_workqueue("refnic_iwarp", WQ_MEM_RECLAIM | WQ_PERCPU, 0);
	if (!iwarp_wq) {
		err = -ENOMEM;
		goto exit_fpdu;
	}
	err = iwarp_vlans_init();
	if (err)
		goto destroy_wq;
	refnic_transport_register(&iwarp_transport);
	return 0;

destroy_wq:
	destroy_workqueue(iwarp_wq);
exit_fpdu:
	iwarp_fpdu_exit();
	return err;
}
module_init(iwarp_init);

static void __exit iwarp_exit(void)
{
	refnic_transport_unregister(&iwarp_transport);
	iwarp_vlans_exit();
	iwarp_lobby_exit();
	destroy_workqueue(iwarp_wq);
	iwarp_standin_exit();
	iwarp_fpdu_exit();
}
module_exit(iwarp_exit);

MODULE_DESCRIPTION("Reference RDMA NIC: iWARP");
MODULE_LICENSE("GPL");
MODULE_ALIAS_RDMA_LINK("refnic_iwarp");
MODULE_IMPORT_NS(REFNIC_INTERNAL);
MODULE_SOFTDEP("pre: crc32c");
