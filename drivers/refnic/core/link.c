// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a device.
 *
 * A device ends by "rdma link del", with its netdev, with its type's
 * module, or because it failed to register. All four queue the same work item,
 * and only that frees anything. ib_core's own helpers for this select devices
 * by driver id, which ours share with real hardware.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/etherdevice.h>
#include <linux/if_vlan.h>
#include <linux/module.h>
#include <linux/netdevice.h>
#include <linux/random.h>
#include <linux/seq_buf.h>

#include "../debug/hooks.h"

static LIST_HEAD(refnic_links);
static DEFINE_SPINLOCK(refnic_links_lock);	/* covers the list */
static DEFINE_MUTEX(refnic_add_mutex);		/* makes a removal wait for the registration */
static struct workqueue_struct *refnic_remove_wq;

static void refnic_link_release(struct refnic_dev *dev)
{
	refnic_hook_release_link(dev);
	refnic_dma_exit(dev);
	xa_destroy(&dev->qps);
	xa_destroy(&dev->ahs);
	refnic_keys_destroy(dev);
	free_percpu(dev->counters);
	kfree(dev->priv);
	netdev_put(dev->netdev, &dev->netdev_tracker);
}

static void refnic_link_remove(struct work_struct *work)
{
	struct refnic_dev *dev = container_of(work, struct refnic_dev, remove_work);

	/* Waits for refnic_link_add() to be done with the device. */
	mutex_lock(&refnic_add_mutex);
	mutex_unlock(&refnic_add_mutex);

	/* If somebody else is unregistering the device, this waits for them. */
	ib_unregister_device(&dev->ibdev);
	if (dev->transport->dev_exit)
		dev->transport->dev_exit(&dev->ibdev);
	/* A packet on its way in may still be looking for its QP. */
	synchronize_rcu();

	spin_lock(&refnic_links_lock);
	list_del(&dev->node);
	spin_unlock(&refnic_links_lock);

	refnic_link_release(dev);
	put_device(&dev->ibdev.dev);
}

static void refnic_link_queue_removal(struct refnic_dev *dev)
{
	lockdep_assert_held(&refnic_links_lock);

	if (dev->removing)
		return;
	dev->removing = true;
	queue_work(refnic_remove_wq, &dev->remove_work);
}

/* Every consumer has been told to let go. ib_core warns of a leak too, but does not name it. */
static void refnic_report_leaks(struct refnic_dev *dev)
{
	for (enum refnic_object kind = 0; kind < REFNIC_OBJECT_KINDS; kind++)
		if (atomic_read(&dev->objects[kind]))
			ibdev_warn(&dev->ibdev, "a consumer has leaked %d of type %s\n",
				   atomic_read(&dev->objects[kind]), refnic_object_names[kind]);
}

static void refnic_dealloc_driver(struct ib_device *ibdev)
{
	refnic_report_leaks(to_refnic_dev(ibdev));
	/* This cannot wait for the work, since another device may take the name on return. */
	refnic_hook_remove_link(to_refnic_dev(ibdev));

	spin_lock(&refnic_links_lock);
	to_refnic_dev(ibdev)->unregistered = true;
	refnic_link_queue_removal(to_refnic_dev(ibdev));
	spin_unlock(&refnic_links_lock);
}

static const struct ib_device_ops refnic_link_verbs = {
	.dealloc_driver = refnic_dealloc_driver,
};

static ssize_t parent_show(struct device *device, struct device_attribute *attr, char *buf)
{
	const struct refnic_dev *dev = rdma_device_to_drv_device(device, struct refnic_dev, ibdev);

	return sysfs_emit(buf, "%s\n", dev->netdev->name);
}
static DEVICE_ATTR_RO(parent);

static struct attribute *refnic_rxe_attrs[] = { &dev_attr_parent.attr, NULL };
static const struct attribute_group refnic_rxe_group = { .attrs = refnic_rxe_attrs };

/* Scripts take a device with this file for an rxe link, and may delete it. So no other has it. */
static const struct ib_device_ops refnic_rxe_sysfs = {
	.device_group = &refnic_rxe_group,
};

static bool refnic_guid_taken(__be64 guid)
{
	struct refnic_dev *dev;

	lockdep_assert_held(&refnic_links_lock);

	list_for_each_entry(dev, &refnic_links, node)
		if (!dev->unregistered && dev->ibdev.node_guid == guid)
			return true;
	return false;
}

/*
 * Consumers tell devices apart by GUID, and the EUI-64 of the MAC address is
 * what rxe and siw use. Ours has the transport's tag in the middle, and a
 * serial number for netdevs that share an address, as those of a bond do.
 */
static int refnic_link_choose_guid(struct refnic_dev *dev, const u8 *mac)
{
	u8 id[8] = { mac[0] ^ 2, mac[1], mac[2], dev->transport->guid_tag, 0,
		     mac[3], mac[4], mac[5] };
	__be64 guid;

	do {
		memcpy(&guid, id, sizeof(guid));
		if (!refnic_guid_taken(guid)) {
			dev->ibdev.node_guid = guid;
			return 0;
		}
	} while (++id[4]);

	pr_notice("%s: 256 links have its MAC address already: give it another\n",
		  netdev_name(dev->netdev));
	return -ENOSPC;
}

static int refnic_link_check_unique(const struct refnic_dev *new)
{
	struct refnic_dev *dev;

	lockdep_assert_held(&refnic_links_lock);

	list_for_each_entry(dev, &refnic_links, node) {
		if (dev->removing || dev->netdev != new->netdev ||
		    dev->transport != new->transport)
			continue;
		pr_notice("%s already has the %s link %s\n", netdev_name(dev->netdev),
			  dev->type->ops.type, dev_name(&dev->ibdev.dev));
		return -EEXIST;
	}
	return 0;
}

/* The device joins the list even if it is refused: its removal expects that. */
static int refnic_link_insert(struct refnic_dev *dev)
{
	u8 mac[ETH_ALEN] __aligned(2);
	int err;

	/* lo and tunnels have no address that would tell this host's GUID from its peer's. */
	memcpy(mac, dev->netdev->dev_addr, sizeof(mac));
	if (dev->netdev->addr_len != ETH_ALEN || is_zero_ether_addr(mac))
		eth_random_addr(mac);

	spin_lock(&refnic_links_lock);
	err = refnic_link_check_unique(dev) ?: refnic_link_choose_guid(dev, mac);
	list_add_tail(&dev->node, &refnic_links);
	spin_unlock(&refnic_links_lock);
	return err;
}

static void refnic_link_report_port(struct refnic_dev *dev, bool always)
{
	bool active = refnic_netdev_active(dev->netdev);

	lockdep_assert_held(&refnic_links_lock);

	if ((active != dev->port_active || always) &&
	    refnic_dev_raise(dev, active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR))
		dev->port_active = active;
}

/* ib_core gives the addresses of a VLAN to the RoCE device on its parent. rxe says -EPERM. */
static int refnic_link_check_netdev(const struct refnic_link_type *type,
				    const struct net_device *netdev)
{
	if (!is_vlan_dev(netdev) || type->transport->node_type == RDMA_NODE_RNIC)
		return 0;
	pr_notice("%s is a VLAN: add the link to %s, which serves its VLANs too\n",
		  netdev_name(netdev), netdev_name(vlan_dev_real_dev(netdev)));
	return type->drop_in ? -EPERM : -EOPNOTSUPP;
}

/* The parameters may have changed since, so the link itself shows what it was added with. */
static void refnic_link_describe(struct refnic_dev *dev)
{
	struct seq_buf desc;

	seq_buf_init(&desc, dev->ibdev.node_desc, sizeof(dev->ibdev.node_desc));
	seq_buf_puts(&desc, dev->type->ops.type);
	if (dev->type->drop_in)
		seq_buf_printf(&desc, " (%s)", dev->transport->name);
	if (dev->card != REFNIC_CARD_NONE)
		seq_buf_printf(&desc, " card=%s", refnic_card_names[dev->card]);
	if (dev->real_dma)
		seq_buf_puts(&desc, " real_dma=1");
}

/* On success, refnic_link_release() undoes this. */
static int refnic_link_init(struct refnic_dev *dev, const struct refnic_link_type *type,
			    struct net_device *netdev)
{
	const struct refnic_transport *transport = type->transport;
	struct ib_device *ibdev = &dev->ibdev;
	int err;

	dev->type = type;
	dev->transport = transport;
	err = refnic_limits_take(dev) ?: refnic_keys_init(dev);
	if (err)
		return err;

	dev->netdev = netdev;
	netdev_hold(netdev, &dev->netdev_tracker, GFP_KERNEL);
	xa_init_flags(&dev->qps, XA_FLAGS_ALLOC);
	refnic_ahs_init(dev);
	/* Packets for the QPs of an earlier device may still be on the wire. */
	dev->next_qpn = get_random_u16();
	spin_lock_init(&dev->atomic_lock);
	INIT_WORK(&dev->remove_work, refnic_link_remove);
	refnic_hook_add_link(dev);

	ibdev->node_type = transport->node_type;
	ibdev->phys_port_cnt = 1;
	/* A vector selects nothing here, but consumers keep one shared CQ for each. */
	ibdev->num_comp_vectors = num_possible_cpus();
	refnic_link_describe(dev);
	refnic_set_verbs(dev);
	if (type->drop_in == REFNIC_DROP_IN_RXE)
		ib_set_device_ops(ibdev, &refnic_rxe_sysfs);
	/* rdma-core's udev rule leaves such a name alone. */
	ib_mark_name_assigned_by_user(ibdev);

	dev->counters = __alloc_percpu(transport->nr_counters * sizeof(u64), sizeof(u64));
	dev->priv = kzalloc(transport->dev_size, GFP_KERNEL);
	err = dev->counters && dev->priv ? refnic_dma_init(dev) : -ENOMEM;
	if (!err && transport->dev_init)
		err = transport->dev_init(ibdev);
	if (err)
		refnic_link_release(dev);
	return err;
}

int refnic_link_add(const struct refnic_link_type *type, const char *name,
		    struct net_device *netdev)
{
	struct refnic_dev *dev = ib_alloc_device(refnic_dev, ibdev);
	struct ib_device *ibdev;
	int err;

	if (!dev)
		return -ENOMEM;
	ibdev = &dev->ibdev;
	err = type->transport->check_link(name, netdev) ?:
	      refnic_link_check_netdev(type, netdev) ?:
	      refnic_link_init(dev, type, netdev);
	if (err) {
		ib_dealloc_device(ibdev);
		return err;
	}

	/* From here on, ib_dealloc_device() queues the removal, which drops this reference. */
	get_device(&ibdev->dev);
	ib_set_device_ops(ibdev, &refnic_link_verbs);

	guard(mutex)(&refnic_add_mutex);
	err = refnic_link_insert(dev) ?:
	      ib_device_set_netdev(ibdev, netdev, REFNIC_PORT) ?:
	      ib_register_device(ibdev, name, dev->dma);
	if (err) {
		ib_dealloc_device(ibdev);
		return err;
	}

	refnic_dma_announce(dev);
	/* ib_core has cached a state, and a change since then could not be reported. */
	spin_lock(&refnic_links_lock);
	refnic_link_report_port(dev, true);
	spin_unlock(&refnic_links_lock);
	refnic_report_precedence(dev);
	return 0;
}
EXPORT_SYMBOL_NS_GPL(refnic_link_add, REFNIC_INTERNAL);

static int refnic_netdev_event(struct notifier_block *nb, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	struct refnic_dev *dev;

	spin_lock(&refnic_links_lock);
	list_for_each_entry(dev, &refnic_links, node) {
		if (dev->netdev != netdev)
			continue;
		if (event == NETDEV_UNREGISTER)
			refnic_link_queue_removal(dev);
		else if (event == NETDEV_CHANGEADDR)
			refnic_dev_raise(dev, IB_EVENT_GID_CHANGE);
		else
			refnic_link_report_port(dev, false);
	}
	spin_unlock(&refnic_links_lock);
	return NOTIFY_DONE;
}

static struct notifier_block refnic_netdev_notifier = {
	.notifier_call = refnic_netdev_event,
};

void refnic_link_type_register(struct refnic_link_type *type)
{
	rdma_link_register(&type->ops);
}
EXPORT_SYMBOL_NS_GPL(refnic_link_type_register, REFNIC_INTERNAL);

/* On return the type has no device, and none of its verbs is running. */
void refnic_link_type_unregister(struct refnic_link_type *type)
{
	struct refnic_dev *dev;

	rdma_link_unregister(&type->ops);

	spin_lock(&refnic_links_lock);
	list_for_each_entry(dev, &refnic_links, node)
		if (dev->type == type)
			refnic_link_queue_removal(dev);
	spin_unlock(&refnic_links_lock);

	flush_workqueue(refnic_remove_wq);
}
EXPORT_SYMBOL_NS_GPL(refnic_link_type_unregister, REFNIC_INTERNAL);

static int __init refnic_init(void)
{
	int err;

	refnic_remove_wq = alloc_workqueue("refnic_remove", WQ_UNBOUND, 0);
	if (!refnic_remove_wq)
		return -ENOMEM;

	err = refnic_workqueues_init();
	if (err)
		goto destroy_wq;
	err = register_netdevice_notifier(&refnic_netdev_notifier);
	if (err)
		goto exit_workqueues;
	err = refnic_hook_init();
	if (err)
		goto unregister_notifier;
	return 0;

unregister_notifier:
	unregister_netdevice_notifier(&refnic_netdev_notifier);
exit_workqueues:
	refnic_workqueues_exit();
destroy_wq:
	destroy_workqueue(refnic_remove_wq);
	return err;
}
module_init(refnic_init);

static void __exit refnic_exit(void)
{
	unregister_netdevice_notifier(&refnic_netdev_notifier);
	destroy_workqueue(refnic_remove_wq);
	refnic_hook_exit();
	refnic_memalloc_exit();
	refnic_workqueues_exit();
}
module_exit(refnic_exit);

MODULE_DESCRIPTION("Reference RDMA NIC: verbs objects, keys, queues and completions");
MODULE_LICENSE("GPL");
MODULE_IMPORT_NS(REFNIC_INTERNAL);
