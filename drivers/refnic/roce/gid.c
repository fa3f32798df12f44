// SPDX-License-Identifier: GPL-2.0
/*
 * Which device an arriving packet is for.
 *
 * ib_core keeps each device's GID table in step with the addresses of its
 * netdev, and of the VLANs and other netdevs on top of it. This is the reverse
 * map, of all our devices.
 */

#include <linux/hashtable.h>
#include <net/ipv6.h>
#include <rdma/ib_cache.h>

#include "roce.h"

static DEFINE_HASHTABLE(roce_gids, 8);
static DEFINE_SPINLOCK(roce_gids_lock);	/* for writers; readers use RCU */

static struct hlist_head *roce_gid_bucket(const struct in6_addr *addr)
{
	return &roce_gids[hash_32(ipv6_addr_hash(addr), HASH_BITS(roce_gids))];
}

/*
 * If two devices have the address, the connection manager takes the older one,
 * whichever got the address first. So a bucket is in the order of the devices.
 */
static void roce_gid_insert(struct roce_gid *new)
{
	struct hlist_head *bucket = roce_gid_bucket(&new->addr);
	struct roce_gid *gid;

	lockdep_assert_held(&roce_gids_lock);

	hlist_for_each_entry(gid, bucket, node) {
		if (gid->dev->base.ibdev.index > new->dev->base.ibdev.index) {
			hlist_add_before_rcu(&new->node, &gid->node);
			return;
		}
	}
	hlist_add_tail_rcu(&new->node, bucket);
}

int roce_add_gid(const struct ib_gid_attr *attr, void **context)
{
	struct roce_gid *gid;
	u16 vlan_id;
	int err;

	err = rdma_read_gid_l2_fields(attr, &vlan_id, NULL);
	if (err)
		return err;
	gid = kzalloc(sizeof(*gid), GFP_KERNEL);
	if (!gid)
		return -ENOMEM;
	err = dst_cache_init(&gid->way_in, GFP_KERNEL);
	if (err) {
		kfree(gid);
		return err;
	}

	memcpy(&gid->addr, &attr->gid, sizeof(gid->addr));
	gid->netdev = rcu_dereference_protected(attr->ndev, true);
	gid->dev = to_roce_dev(attr->device);
	gid->vlan_id = vlan_id;
	*context = gid;
	spin_lock(&roce_gids_lock);
	roce_gid_insert(gid);
	spin_unlock(&roce_gids_lock);
	return 0;
}

static void roce_gid_free(struct rcu_head *rcu)
{
	struct roce_gid *gid = container_of(rcu, struct roce_gid, rcu);

	dst_cache_destroy(&gid->way_in);
	kfree(gid);
}

int roce_del_gid(const struct ib_gid_attr *attr, void **context)
{
	struct roce_gid *gid = *context;

	spin_lock(&roce_gids_lock);
	hlist_del_rcu(&gid->node);
	spin_unlock(&roce_gids_lock);
	call_rcu(&gid->rcu, roce_gid_free);
	return 0;
}

/*
 * Like a card, a device hears only its own netdev, although the host would take
 * the address on any. What the host sends to itself comes through loopback.
 */
static bool roce_gid_hears(const struct roce_gid *gid, const struct net_device *ingress)
{
	return gid->netdev == ingress ||
	       ((ingress->flags & IFF_LOOPBACK) && net_eq(dev_net(gid->netdev), dev_net(ingress)));
}

/* Under RCU, for as long as the GID or its device is used. */
struct roce_gid *roce_gid_find(const struct in6_addr *addr, const struct net_device *ingress)
{
	struct roce_gid *gid;

	hlist_for_each_entry_rcu(gid, roce_gid_bucket(addr), node)
		if (ipv6_addr_equal(&gid->addr, addr) && roce_gid_hears(gid, ingress))
			return gid;
	return NULL;
}
