// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a device.
 *
 * A device ends by "rdma link del", with its netdev, with its transport's
 * module, or because it failed to register. All four queue the same work item,
 * and only that frees anything. ib_core's own helpers for this select devices
 * by driver id, which ours share with real hardware.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/module.h>
#include <linux/netdevice.h>
#include <net/sock.h>

#include "core.h"

static LIST_HEAD(refnic_links);
static DEFINE_SPINLOCK(refnic_links_lock);
/* Held while a device is being added, which its removal has to wait for. */
static DEFINE_MUTEX(refnic_add_mutex);
static struct workqueue_struct *refnic_remove_wq;

static void refnic_link_remove(struct work_struct *work)
{
	struct refnic_dev *dev = container_of(work, struct refnic_dev, remove_work);

	mutex_lock(&refnic_add_mutex);
	mutex_unlock(&refnic_add_mutex);

	/* If somebody else is unregistering the device, this waits for them. */
	ib_unregister_device(&dev->ibdev);
	/* A packet on its way in may still be looking for its QP. */
	synchronize_rcu();

	spin_lock(&refnic_links_lock);
	list_del(&dev->link);
	spin_unlock(&refnic_links_lock);

	xa_destroy(&dev->qps);
	refnic_keys_destroy(dev);
	free_percpu(dev->counters);
	netdev_put(dev->netdev, &dev->netdev_tracker);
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

static void refnic_dealloc_driver(struct ib_device *ibdev)
{
	/* Now, because another device may take the name once this has returned. */
	refnic_debugfs_remove(to_refnic_dev(ibdev));

	spin_lock(&refnic_links_lock);
	to_refnic_dev(ibdev)->unregistered = true;
	refnic_link_queue_removal(to_refnic_dev(ibdev));
	spin_unlock(&refnic_links_lock);
}

static const struct ib_device_ops refnic_link_verbs = {
	.enable_driver = refnic_debugfs_add,
	.dealloc_driver = refnic_dealloc_driver,
};

static bool refnic_guid_taken(__be64 guid)
{
	struct refnic_dev *dev;

	lockdep_assert_held(&refnic_links_lock);

	list_for_each_entry(dev, &refnic_links, link)
		if (!dev->unregistered && dev->ibdev.node_guid == guid)
			return true;
	return false;
}

/*
 * Consumers tell devices apart by GUID, and the EUI-64 of the MAC address is
 * what rxe and siw use. Ours has the transport's tag in the middle, and a
 * serial number for netdevs that share an address, as those of a bond do.
 */
static int refnic_link_choose_guid(struct refnic_dev *dev)
{
	const u8 *mac = dev->netdev->dev_addr;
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

	pr_notice("%s: 256 links have its MAC address already\n", netdev_name(dev->netdev));
	return -ENOSPC;
}

static int refnic_link_check_unique(const struct refnic_dev *new)
{
	struct refnic_dev *dev;

	lockdep_assert_held(&refnic_links_lock);

	list_for_each_entry(dev, &refnic_links, link) {
		if (dev->removing || dev->netdev != new->netdev ||
		    dev->transport != new->transport)
			continue;
		pr_notice("%s already has the %s link %s\n", netdev_name(dev->netdev),
			  dev->transport->link.type, dev_name(&dev->ibdev.dev));
		return -EEXIST;
	}
	return 0;
}

/* The device joins the list even if it is refused: its removal expects that. */
static int refnic_link_enlist(struct refnic_dev *dev)
{
	int err;

	spin_lock(&refnic_links_lock);
	err = refnic_link_check_unique(dev) ?: refnic_link_choose_guid(dev);
	list_add_tail(&dev->link, &refnic_links);
	spin_unlock(&refnic_links_lock);
	return err;
}

/* Returns false if the device is not registered. */
bool refnic_link_raise(struct refnic_dev *dev, enum ib_event_type type)
{
	struct ib_event event = {
		.device = &dev->ibdev,
		.element.port_num = REFNIC_PORT,
		.event = type,
	};

	if (!ib_device_try_get(&dev->ibdev))
		return false;
	ib_dispatch_event(&event);
	ib_device_put(&dev->ibdev);
	return true;
}

static void refnic_link_report_port(struct refnic_dev *dev, bool always)
{
	bool active = refnic_netdev_active(dev->netdev);

	lockdep_assert_held(&refnic_links_lock);

	if ((active != dev->port_active || always) &&
	    refnic_link_raise(dev, active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR))
		dev->port_active = active;
}

/* ib_core would give such a device no GIDs, or the connection manager would not choose it. */
static int refnic_link_check_netdev(const struct net_device *netdev)
{
	if (netdev->type != ARPHRD_ETHER) {
		pr_notice("%s is not an Ethernet device\n", netdev_name(netdev));
		return -EOPNOTSUPP;
	}
	if (is_vlan_dev(netdev)) {
		pr_notice("%s is a VLAN: add the link to %s, which serves its VLANs too\n",
			  netdev_name(netdev), netdev_name(vlan_dev_real_dev(netdev)));
		return -EOPNOTSUPP;
	}
	return 0;
}

/* Takes over @dev, fresh from ib_alloc_device(), whether it succeeds or not. */
int refnic_link_add(struct refnic_dev *dev, const struct refnic_transport *transport,
		    const char *name, struct net_device *netdev)
{
	struct ib_device *ibdev = &dev->ibdev;
	int err;

	dev->counters = __alloc_percpu(transport->nr_counters * sizeof(u64), sizeof(u64));
	err = dev->counters ? refnic_link_check_netdev(netdev) ?: refnic_keys_init(dev) : -ENOMEM;
	if (err) {
		free_percpu(dev->counters);
		ib_dealloc_device(ibdev);
		return err;
	}

	dev->transport = transport;
	dev->netdev = netdev;
	netdev_hold(netdev, &dev->netdev_tracker, GFP_KERNEL);
	xa_init_flags(&dev->qps, XA_FLAGS_ALLOC);
	spin_lock_init(&dev->atomic_lock);
	spin_lock_init(&dev->debug_lock);
	mutex_init(&dev->debug_mutex);
	INIT_WORK(&dev->remove_work, refnic_link_remove);
	get_device(&ibdev->dev);
	refnic_device_set_verbs(dev);
	ib_set_device_ops(ibdev, &refnic_link_verbs);

	guard(mutex)(&refnic_add_mutex);
	err = refnic_link_enlist(dev) ?:
	      ib_device_set_netdev(ibdev, netdev, REFNIC_PORT) ?:
	      ib_register_device(ibdev, name, NULL);
	if (err) {
		ib_dealloc_device(ibdev);
		return err;
	}

	/* ib_core has cached a state, and a change since then could not be reported. */
	spin_lock(&refnic_links_lock);
	refnic_link_report_port(dev, true);
	spin_unlock(&refnic_links_lock);
	return 0;
}
EXPORT_SYMBOL_NS_GPL(refnic_link_add, REFNIC_INTERNAL);

static int refnic_netdev_event(struct notifier_block *nb, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	struct refnic_dev *dev;

	spin_lock(&refnic_links_lock);
	list_for_each_entry(dev, &refnic_links, link) {
		if (dev->netdev != netdev)
			continue;
		if (event == NETDEV_UNREGISTER)
			refnic_link_queue_removal(dev);
		else if (event == NETDEV_CHANGEADDR)
			refnic_link_raise(dev, IB_EVENT_GID_CHANGE);
		else
			refnic_link_report_port(dev, false);
	}
	spin_unlock(&refnic_links_lock);
	return NOTIFY_DONE;
}

static struct notifier_block refnic_netdev_notifier = {
	.notifier_call = refnic_netdev_event,
};

void refnic_transport_register(struct refnic_transport *transport)
{
	rdma_link_register(&transport->link);
}
EXPORT_SYMBOL_NS_GPL(refnic_transport_register, REFNIC_INTERNAL);

/* On return the transport has no device, and none of its verbs is running. */
void refnic_transport_unregister(struct refnic_transport *transport)
{
	struct refnic_dev *dev;

	rdma_link_unregister(&transport->link);

	spin_lock(&refnic_links_lock);
	list_for_each_entry(dev, &refnic_links, link)
		if (dev->transport == transport)
			refnic_link_queue_removal(dev);
	spin_unlock(&refnic_links_lock);

	flush_workqueue(refnic_remove_wq);
}
EXPORT_SYMBOL_NS_GPL(refnic_transport_unregister, REFNIC_INTERNAL);

static int __init refnic_init(void)
{
	int err;

	refnic_remove_wq = alloc_workqueue("refnic_remove", WQ_UNBOUND, 0);
	if (!refnic_remove_wq)
		return -ENOMEM;

	err = register_netdevice_notifier(&refnic_netdev_notifier);
	if (err) {
		destroy_workqueue(refnic_remove_wq);
		return err;
	}
	refnic_debugfs_init();
	/*
	 * Lets netdevs receive into the reserves, for the QPs that may need them. To do
	 * that for each would patch the kernel's busiest code at every login, which
	 * can crash a guest whose CPUs QEMU emulates.
	 */
	static_branch_inc(&memalloc_socks_key);
	return 0;
}
module_init(refnic_init);

static void __exit refnic_exit(void)
{
	static_branch_dec(&memalloc_socks_key);
	unregister_netdevice_notifier(&refnic_netdev_notifier);
	destroy_workqueue(refnic_remove_wq);
	refnic_debugfs_exit();
}
module_exit(refnic_exit);

MODULE_DESCRIPTION("Reference RDMA NIC: verbs objects, keys, queues and completions");
MODULE_LICENSE("GPL");
MODULE_IMPORT_NS(REFNIC_INTERNAL);
