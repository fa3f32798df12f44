// SPDX-License-Identifier: GPL-2.0
/*
 * Address vectors, and the routes that they lead to.
 *
 * Packets go through the host's routing and neighbour tables, so the MAC
 * address in an address vector is not used.
 */

#include <net/ipv6.h>
#include <net/route.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "roce.h"

static const char *roce_path_check(const struct roce_path *path)
{
	bool ipv4 = ipv6_addr_v4mapped(&path->daddr);

	if (ipv4 != ipv6_addr_v4mapped(&path->saddr))
		return "one GID is IPv4 and the other IPv6";
	if (ipv4 ? ipv4_is_multicast(path->daddr.s6_addr32[3]) :
		   ipv6_addr_is_multicast(&path->daddr))
		return "there is no multicast";
	return NULL;
}

static struct refnic_address roce_address(const struct rdma_ah_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	struct refnic_address address = {
		.flow_label = grh->flow_label & IB_GRH_FLOWLABEL_MASK,
		.sgid_index = grh->sgid_index,
		.traffic_class = grh->traffic_class,
		/* To InfiniBand, 0 and 1 both mean this subnet only. */
		.hop_limit = grh->hop_limit ?: 1,
	};

	memcpy(address.dgid, &grh->dgid, sizeof(address.dgid));
	return address;
}

static int roce_path_fill(struct roce_path *path, const struct ib_gid_attr *gid,
			  const struct refnic_address *address)
{
	const char *why;

	path->gid = gid;
	memcpy(&path->saddr, &gid->gid, sizeof(path->saddr));
	memcpy(&path->daddr, address->dgid, sizeof(path->daddr));
	path->flow_label = address->flow_label;
	path->traffic_class = address->traffic_class;
	path->hop_limit = address->hop_limit;

	why = roce_path_check(path);
	if (why)
		ibdev_notice_ratelimited(gid->device, "address refused: %s\n", why);
	return why ? -EINVAL : 0;
}

/* ib_core has made sure that @attr has a GRH and a source GID. */
int roce_path_init(struct roce_path *path, const struct rdma_ah_attr *attr)
{
	struct refnic_address address = roce_address(attr);

	return roce_path_fill(path, rdma_ah_read_grh(attr)->sgid_attr, &address);
}

static int roce_path_check_netdev(const struct roce_path *path, enum ib_mtu mtu,
				  const struct net_device *netdev)
{
	unsigned int room = READ_ONCE(netdev->mtu);

	if (mtu <= (iboe_get_mtu(room) ?: IB_MTU_256))
		return 0;
	ibdev_notice_ratelimited(path->gid->device,
				 "path refused: a path MTU of %d does not fit the MTU of %s, %u\n",
				 ib_mtu_enum_to_int(mtu), netdev_name(netdev), room);
	return -EINVAL;
}

/* The source address may be that of a VLAN, whose MTU can be below the link's. */
int roce_path_check_mtu(const struct roce_path *path, enum ib_mtu mtu)
{
	const struct net_device *source;

	guard(rcu)();
	source = rdma_read_gid_attr_ndev_rcu(path->gid);
	return roce_path_check_netdev(path, mtu, to_refnic_dev(path->gid->device)->netdev) ?:
	       IS_ERR(source) ? 0 : roce_path_check_netdev(path, mtu, source);
}

/* The path of one datagram. Fails if its source GID has gone since the post. */
int roce_path_get(struct roce_path *path, struct ib_device *ibdev,
		  const struct refnic_address *address)
{
	const struct ib_gid_attr *gid = rdma_get_gid_attr(ibdev, REFNIC_PORT, address->sgid_index);
	int err;

	if (IS_ERR(gid))
		return PTR_ERR(gid);
	err = roce_path_fill(path, gid, address);
	if (err)
		rdma_put_gid_attr(gid);
	return err;
}

void roce_path_put(const struct roce_path *path)
{
	rdma_put_gid_attr(path->gid);
}

/* Whether a packet with these headers came from the far end of @path to the near one. */
bool roce_path_brought(const struct roce_path *path, const struct roce_outer *outer)
{
	if (outer->ipv4 != ipv6_addr_v4mapped(&path->daddr))
		return false;
	if (outer->ipv4)
		return outer->ip4.saddr == path->daddr.s6_addr32[3] &&
		       outer->ip4.daddr == path->saddr.s6_addr32[3];
	return ipv6_addr_equal(&outer->ip6.saddr, &path->daddr) &&
	       ipv6_addr_equal(&outer->ip6.daddr, &path->saddr);
}

static struct dst_entry *roce_route_ipv4(const struct roce_path *path, __be16 sport,
					 const struct net_device *netdev,
					 struct dst_cache *cache)
{
	struct flowi4 flow = {
		.flowi4_oif = netdev->ifindex,
		.flowi4_proto = IPPROTO_UDP,
		.saddr = path->saddr.s6_addr32[3],
		.daddr = path->daddr.s6_addr32[3],
		.fl4_sport = sport,
		.fl4_dport = htons(ROCE_V2_UDP_DPORT),
	};
	struct rtable *rt = ip_route_output_key(dev_net(netdev), &flow);

	if (IS_ERR(rt))
		return NULL;
	if (cache)
		dst_cache_set_ip4(cache, &rt->dst, flow.saddr);
	return &rt->dst;
}

static struct dst_entry *roce_route_ipv6(const struct roce_path *path, __be16 sport,
					 const struct net_device *netdev,
					 struct dst_cache *cache)
{
#if IS_ENABLED(CONFIG_IPV6)
	struct flowi6 flow = {
		.flowi6_oif = netdev->ifindex,
		.flowi6_proto = IPPROTO_UDP,
		.saddr = path->saddr,
		.daddr = path->daddr,
		.fl6_sport = sport,
		.fl6_dport = htons(ROCE_V2_UDP_DPORT),
	};
	struct dst_entry *dst = compat_ip6_dst_lookup_flow(dev_net(netdev), NULL, &flow, NULL);

	if (IS_ERR(dst))
		return NULL;
	/* With a source address, IPv6 takes the netdev only as a preference. */
	if (dst->dev != netdev && !(dst->dev->flags & IFF_LOOPBACK)) {
		dst_release(dst);
		return NULL;
	}
	/* An IPv6 route points into its namespace, which the QP may outlive. */
	if (cache && net_eq(dev_net(netdev), &init_net))
		dst_cache_set_ip6(cache, dst, &flow.saddr);
	return dst;
#else
	return NULL;
#endif
}

/* With BH off, under RCU. Returns a reference, or NULL. @cache may be NULL. */
struct dst_entry *roce_path_route(const struct roce_path *path, __be16 sport,
				  struct dst_cache *cache)
{
	struct dst_entry *dst = cache ? dst_cache_get(cache) : NULL;
	const struct net_device *netdev;

	if (likely(dst))
		return dst;

	netdev = rdma_read_gid_attr_ndev_rcu(path->gid);
	if (IS_ERR(netdev))
		return NULL;
	if (ipv6_addr_v4mapped(&path->daddr))
		return roce_route_ipv4(path, sport, netdev, cache);
	return roce_route_ipv6(path, sport, netdev, cache);
}

/* May be called in atomic context. */
int roce_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	struct roce_ah *ah = to_roce_ah(ibah);
	struct roce_path path;

	ah->base.address = roce_address(init->ah_attr);
	ah->attr = *init->ah_attr;
	ah->attr.grh.sgid_attr = NULL;
	return roce_path_init(&path, init->ah_attr) ?: refnic_object_get(ibah->device, REFNIC_AH);
}

int roce_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	*attr = to_roce_ah(ibah)->attr;
	return 0;
}

int roce_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	refnic_object_put(ibah->device, REFNIC_AH);
	return 0;
}
