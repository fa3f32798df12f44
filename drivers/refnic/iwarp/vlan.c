// SPDX-License-Identifier: GPL-2.0
/*
 * A wildcard listener on the VLANs of the link's netdev.
 *
 * Its socket is bound to that netdev, so that several links can have one port,
 * and so TCP gives it nothing from a VLAN. Each VLAN gets a socket of its own.
 * A work item keeps them in step: rdma_cm listens under a lock that it also
 * takes under the RTNL, so a notifier cannot wait for a listener to be made.
 */

#include "iwarp.h"

#include <rdma/ib_addr.h>

static DEFINE_MUTEX(vlan_lock);		/* for this list, and the @vlans of its members */
static LIST_HEAD(vlan_wildcards);

static struct net *iwarp_vlan_net(const struct iwarp_listener *parent)
{
	return sock_net(parent->sock->sk);
}

/* The first ifindex from @from on that is a VLAN of the link's netdev, or 0. */
static unsigned long iwarp_vlan_next(const struct iwarp_listener *parent, unsigned long from)
{
	const struct net_device *real = to_refnic_dev(parent->id->device)->netdev;
	const struct net_device *netdev;

	guard(rcu)();
	for_each_netdev_dump(iwarp_vlan_net(parent), netdev, from)
		if (rdma_vlan_dev_real_dev(netdev) == real)
			return from;
	return 0;
}

/* The work item may do anything, so the right to share a port is the parent's. */
static int iwarp_vlan_open(struct iwarp_listener *parent, unsigned long ifindex)
{
	struct iwarp_listener *listener;
	int err;

	listener = iwarp_listen_open(parent->id, iwarp_vlan_net(parent), ifindex, parent->shared);
	if (IS_ERR(listener))
		return PTR_ERR(listener);
	err = xa_insert(&parent->vlans, ifindex, listener, GFP_KERNEL);
	if (err)
		iwarp_listen_close(listener);
	return err;
}

static void iwarp_vlans_update(struct iwarp_listener *parent)
{
	struct iwarp_listener *listener;
	unsigned long ifindex;
	int err;

	lockdep_assert_held(&vlan_lock);

	xa_for_each(&parent->vlans, ifindex, listener)
		if (iwarp_vlan_next(parent, ifindex) != ifindex)
			iwarp_listen_close(xa_erase(&parent->vlans, ifindex));

	for (ifindex = 0; (ifindex = iwarp_vlan_next(parent, ifindex + 1));) {
		err = xa_load(&parent->vlans, ifindex) ? 0 : iwarp_vlan_open(parent, ifindex);
		if (err)
			ibdev_notice_ratelimited(parent->id->device,
						 "not listening on %pISpc on the VLAN with index %lu: %pe\n",
						 &parent->id->m_local_addr, ifindex, ERR_PTR(err));
	}
}

void iwarp_vlans_follow(struct iwarp_listener *parent)
{
	xa_init(&parent->vlans);

	guard(mutex)(&vlan_lock);
	list_add_tail(&parent->wildcard, &vlan_wildcards);
	iwarp_vlans_update(parent);
}

void iwarp_vlans_leave(struct iwarp_listener *parent)
{
	struct iwarp_listener *listener;
	unsigned long ifindex;

	guard(mutex)(&vlan_lock);
	list_del(&parent->wildcard);
	xa_for_each(&parent->vlans, ifindex, listener)
		iwarp_listen_close(listener);
	xa_destroy(&parent->vlans);
}

static void iwarp_vlans_update_all(struct work_struct *work)
{
	struct iwarp_listener *parent;

	guard(mutex)(&vlan_lock);
	list_for_each_entry(parent, &vlan_wildcards, wildcard)
		iwarp_vlans_update(parent);
}

static DECLARE_WORK(vlan_work, iwarp_vlans_update_all);

static int iwarp_vlan_event(struct notifier_block *nb, unsigned long event, void *info)
{
	if ((event == NETDEV_REGISTER || event == NETDEV_UNREGISTER) &&
	    is_vlan_dev(netdev_notifier_info_to_dev(info)))
		queue_work(system_dfl_wq, &vlan_work);
	return NOTIFY_DONE;
}

static struct notifier_block vlan_notifier = {
	.notifier_call = iwarp_vlan_event,
};

int __init iwarp_vlans_init(void)
{
	return register_netdevice_notifier(&vlan_notifier);
}

/* No device is left, and so no listener. */
void iwarp_vlans_exit(void)
{
	unregister_netdevice_notifier(&vlan_notifier);
	cancel_work_sync(&vlan_work);
}
