// SPDX-License-Identifier: GPL-2.0
/*
 * Turns an address vector into a path, and refuses one that cannot work. Packets go through
 * the host's routing and neighbour tables, so the vector's MAC address is not used.
 */

#include <linux/moduleparam.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "roce.h"

static bool roce_ecn = true;
module_param_named(ecn, roce_ecn, bool, 0644);
MODULE_PARM_DESC(ecn, "New RC and UC connections are ECN-capable, and obey CNPs (default: Y)");

static int roce_path_refuse(struct ib_device *ibdev, const char *why)
{
	ibdev_notice_ratelimited(ibdev, "address refused: %s\n", why);
	return -EINVAL;
}

static int roce_path_fill(struct roce_path *path, const struct ib_gid_attr *gid,
			  const struct ib_global_route *address, u8 sl)
{
	/* Paths are compared as bytes, padding included. */
	memset(path, 0, sizeof(*path));
	path->sgid_index = gid->index;
	memcpy(&path->saddr, &gid->gid, sizeof(path->saddr));
	memcpy(&path->daddr, &address->dgid, sizeof(path->daddr));
	path->flow_label = address->flow_label & IB_GRH_FLOWLABEL_MASK;
	path->sl = sl;
	path->traffic_class = address->traffic_class;
	/* To InfiniBand, 0 and 1 both mean this subnet only. */
	path->hop_limit = address->hop_limit ?: 1;

	if (roce_path_ipv4(path) != ipv6_addr_v4mapped(&path->saddr))
		return roce_path_refuse(gid->device, "one GID is IPv4 and the other IPv6");
	return 0;
}

static void roce_path_set_qpn(struct roce_path *path, const struct ib_qp *ibqp, u32 peer_qpn)
{
	path->qpn = peer_qpn;
	path->sport = htons(rdma_get_udp_sport(path->flow_label, ibqp->qp_num, peer_qpn));
}

static int roce_path_check_netdev(struct ib_device *ibdev, enum ib_mtu mtu,
				  const struct net_device *netdev)
{
	unsigned int room = READ_ONCE(netdev->mtu);

	if (mtu <= (iboe_get_mtu(room) ?: IB_MTU_256))
		return 0;
	ibdev_notice_ratelimited(ibdev,
				 "path refused: a path MTU of %d does not fit the MTU of %s, %u: give both ends the same MTU\n",
				 ib_mtu_enum_to_int(mtu), netdev_name(netdev), room);
	return -EINVAL;
}

/* The source address may be that of a VLAN, whose MTU can be below that of the link's netdev. */
static int roce_path_check_netdevs(const struct ib_gid_attr *gid, enum ib_mtu mtu)
{
	const struct net_device *source;

	guard(rcu)();
	source = rdma_read_gid_attr_ndev_rcu(gid);
	return roce_path_check_netdev(gid->device, mtu, refnic_netdev(gid->device)) ?:
	       IS_ERR(source) ? 0 : roce_path_check_netdev(gid->device, mtu, source);
}

static unsigned int roce_path_largest_packet(const struct roce_path *path, enum ib_mtu mtu)
{
	return (roce_path_ipv4(path) ? sizeof(struct iphdr) : sizeof(struct ipv6hdr)) +
	       sizeof(struct udphdr) + ROCE_MAX_PACKET - SZ_4K + ib_mtu_enum_to_int(mtu);
}

/* Without this check the connection would seem to work, until its first long message. */
static int roce_path_check_route(const struct roce_path *path, struct ib_device *ibdev,
				 enum ib_mtu mtu)
{
	struct roce_route route = {};
	unsigned int room = UINT_MAX;

	local_bh_disable();
	if (!roce_route_get(&route, ibdev, path) && !roce_route_may_fragment(&route, path))
		room = dst_mtu(route.dst);
	roce_route_forget(&route);
	local_bh_enable();

	if (roce_path_largest_packet(path, mtu) <= room)
		return 0;
	ibdev_notice_ratelimited(ibdev,
				 "path refused: a path MTU of %d does not fit the route to %pI6c, whose MTU is %u: raise that, or lower the netdev's to it\n",
				 ib_mtu_enum_to_int(mtu), &path->daddr, room);
	return -EINVAL;
}

int roce_path_connect(struct roce_path *path, const struct ib_qp *ibqp,
		      const struct rdma_ah_attr *attr, u32 peer_qpn, enum ib_mtu mtu)
{
	int err = roce_path_fill(path, attr->grh.sgid_attr, &attr->grh, attr->sl);

	if (err)
		return err;
	if (roce_addr_multicast(&path->daddr))
		return roce_path_refuse(ibqp->device, "only datagrams go to a multicast group");
	roce_path_set_qpn(path, ibqp, peer_qpn);
	if (READ_ONCE(roce_ecn))
		path->traffic_class = (path->traffic_class & ~INET_ECN_MASK) | INET_ECN_ECT_0;
	/* On rxe any MTU works within the host, and for short messages. tx.c logs the others. */
	if (roce_like_rxe(ibqp->device))
		return 0;
	return roce_path_check_netdevs(attr->grh.sgid_attr, mtu) ?:
	       roce_path_check_route(path, ibqp->device, mtu);
}

/* Fails if the source GID has gone since the post. */
int roce_path_of_datagram(struct roce_path *path, const struct ib_qp *ibqp,
			  const struct refnic_send_wqe *wqe)
{
	const struct ib_gid_attr *gid;
	int err;

	gid = rdma_get_gid_attr(ibqp->device, REFNIC_PORT, wqe->ud.sgid_index);
	if (IS_ERR(gid))
		return PTR_ERR(gid);
	err = roce_path_fill(path, gid, &wqe->ud.grh, wqe->ud.sl);
	rdma_put_gid_attr(gid);
	roce_path_set_qpn(path, ibqp, wqe->ud.qpn);
	return err;
}

/* Whether a packet with these headers came from the far end of @path to the near one. */
bool roce_path_matches(const struct roce_path *path, const struct roce_outer *outer)
{
	if (outer->ipv4 != roce_path_ipv4(path))
		return false;
	if (outer->ipv4)
		return outer->ip4.saddr == path->daddr.s6_addr32[3] &&
		       outer->ip4.daddr == path->saddr.s6_addr32[3];
	return ipv6_addr_equal(&outer->ip6.saddr, &path->daddr) &&
	       ipv6_addr_equal(&outer->ip6.daddr, &path->saddr);
}

/* ib_core has made sure that @attr has a GRH and a source GID. */
int roce_check_ah(const struct rdma_ah_attr *attr)
{
	struct roce_path path;

	return roce_path_fill(&path, attr->grh.sgid_attr, &attr->grh, attr->sl);
}
