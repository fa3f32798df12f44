// SPDX-License-Identifier: GPL-2.0
/*
 * From the IP stack to a QP's queue.
 *
 * rdma_rxe binds UDP port 4791 for the whole host as soon as it loads, so we
 * use no socket. A netfilter hook between the firewall and UDP takes the packets
 * that are for one of our GIDs, and leaves all others alone. A hook is also
 * given a GSO train whole, where a tunnel socket is not.
 */

#include <linux/netfilter.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <net/xfrm.h>

#include "roce.h"

/* Returns why the whole train is no good, if it is. Its packets are checked by their QP. */
static enum roce_counter roce_rx_check(struct sk_buff *skb, u32 stride)
{
	u32 udp_len = skb->len - skb_transport_offset(skb);

	/* UDP would have checked this, and we come before it. */
	if (roce_skb_ipv4(skb) ? !xfrm4_policy_check(NULL, XFRM_POLICY_IN, skb) :
				 !xfrm6_policy_check(NULL, XFRM_POLICY_IN, skb))
		return ROCE_DROP_IPSEC;
	if (roce_skb_ipv4(skb) && ip_hdrlen(skb) != sizeof(struct iphdr))
		return ROCE_DROP_IP_OPTIONS;
	if ((skb_is_gso(skb) && !(skb_shinfo(skb)->gso_type & SKB_GSO_UDP_L4)) ||
	    udp_len != ntohs(udp_hdr(skb)->len) || stride < ROCE_MIN_PACKET ||
	    stride > ROCE_MAX_PACKET || stride % 4)
		return ROCE_DROP_LENGTH;
	return ROCE_NOT_DROPPED;
}

/* The engine runs after this softirq, and so takes all of its packets as one batch. */
static enum roce_counter roce_rx_queue(struct refnic_qp *base, struct sk_buff *skb, u32 packets)
{
	struct roce_qp *qp = to_roce_qp(base);
	bool room;

	spin_lock_bh(&qp->rx_queue.lock);
	room = qp->rx_waiting < ROCE_RX_QUEUE_LIMIT;
	if (likely(room)) {
		qp->rx_waiting += packets;
		__skb_queue_tail(&qp->rx_queue, skb);
	}
	spin_unlock_bh(&qp->rx_queue.lock);
	if (unlikely(!room))
		return ROCE_DROP_QUEUE_FULL;

	refnic_engine_kick(base);
	return ROCE_NOT_DROPPED;
}

/* Gives @part of @skb, which may be NULL, to its QP. */
static void roce_rx_deliver(struct roce_dev *dev, struct sk_buff *skb,
			    const struct roce_skb_cb *part, u32 qpn, u32 packets)
{
	struct refnic_qp *qp = refnic_qp_find(&dev->base, qpn);
	enum roce_counter why = qp ? ROCE_DROP_NO_MEMORY : ROCE_DROP_NO_QP;

	refnic_count(&dev->base.ibdev, ROCE_RX_PACKETS, packets);
	refnic_count(&dev->base.ibdev, ROCE_RX_BYTES, part->end - part->offset);
	if (likely(qp && skb)) {
		*roce_skb_cb(skb) = *part;
		why = roce_rx_queue(qp, skb, packets);
	}
	if (unlikely(why)) {
		roce_drop(&dev->base.ibdev, why, packets);
		kfree_skb(skb);
	}
}

/* Extends @part over the packets that are for one QP, up to @most. Returns their number. */
static u32 roce_rx_measure(struct sk_buff *skb, struct roce_skb_cb *part, u32 most, u32 *qpn)
{
	struct roce_reader reader;
	u32 packets = 0;

	roce_reader_open(&reader, skb);
	for (part->end = part->offset; part->end < skb->len && packets < most; packets++) {
		u32 len = min(part->stride, skb->len - part->end);
		const struct roce_bth *bth = NULL;
		struct roce_bth spare;

		if (len >= ROCE_MIN_PACKET && len % 4 == 0)
			bth = roce_reader_get(&reader, part->end, sizeof(*bth), &spare);
		if (!bth || (packets && (be32_to_cpu(bth->qpn) & ROCE_24_BITS) != *qpn))
			break;
		*qpn = be32_to_cpu(bth->qpn) & ROCE_24_BITS;
		part->end += len;
	}
	roce_reader_close(&reader);
	return packets;
}

/* GRO knows only UDP flows, so the packets of several QPs can share a train. */
static void roce_rx_sort(struct roce_dev *dev, struct sk_buff *skb, struct roce_skb_cb *part)
{
	u32 most = refnic_armed(&dev->base, REFNIC_PACKET_FAULTS) ? 1 : U32_MAX;
	u32 packets, qpn;

	while ((packets = roce_rx_measure(skb, part, most, &qpn))) {
		if (likely(part->end == skb->len)) {
			roce_rx_deliver(dev, skb, part, qpn, packets);
			return;
		}
		roce_rx_deliver(dev, skb_clone(skb, GFP_ATOMIC), part, qpn, packets);
		part->offset = part->end;
		part->index += packets;
	}
	roce_drop(&dev->base.ibdev, ROCE_DROP_LENGTH, 1);
	kfree_skb(skb);
}

/* The route, and a socket that early demux found, are borrowed under RCU. */
static void roce_rx_detach(struct sk_buff *skb)
{
	skb_orphan(skb);
	skb_dst_drop(skb);
	skb_ext_reset(skb);
	nf_reset_ct(skb);
	skb->dev = NULL;
}

/* Returns the offset of the UDP header, or 0 if the packet has none that we would read. */
static unsigned int roce_rx_find_udp(const struct sk_buff *skb)
{
	if (roce_skb_ipv4(skb))
		return ip_hdr(skb)->protocol == IPPROTO_UDP && !ip_is_fragment(ip_hdr(skb)) ?
		       skb_network_offset(skb) + ip_hdrlen(skb) : 0;
	/* A mapped address would pass for an IPv4 peer, or find an IPv4 GID and its route. */
	if (ipv6_hdr(skb)->nexthdr != IPPROTO_UDP || ipv6_addr_v4mapped(&ipv6_hdr(skb)->saddr) ||
	    ipv6_addr_v4mapped(&ipv6_hdr(skb)->daddr))
		return 0;
	return skb_network_offset(skb) + sizeof(struct ipv6hdr);
}

/* The GID that the packet is for, or NULL if it is none of our business. */
static struct roce_gid *roce_rx_claim(struct sk_buff *skb, const struct net_device *ingress)
{
	unsigned int offset = roce_rx_find_udp(skb);
	struct in6_addr daddr;

	if (!offset || !pskb_may_pull(skb, offset + sizeof(struct udphdr)) ||
	    ((const struct udphdr *)(skb->data + offset))->dest != htons(ROCE_V2_UDP_DPORT))
		return NULL;

	skb_set_transport_header(skb, offset);
	if (roce_skb_ipv4(skb))
		ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, &daddr);
	else
		daddr = ipv6_hdr(skb)->daddr;
	return roce_gid_find(&daddr, ingress);
}

/* A route that the stack has just looked up is only borrowed. One of ours has a reference. */
static void roce_rx_remember_route(struct roce_gid *gid, const struct sk_buff *skb)
{
	if (!skb_dst_is_noref(skb) || skb->dev != gid->netdev || !dst_hold_safe(skb_dst(skb)))
		return;
	local_bh_disable();
	if (roce_skb_ipv4(skb))
		dst_cache_set_ip4(&gid->way_in, skb_dst(skb), ip_hdr(skb)->saddr);
#if IS_ENABLED(CONFIG_IPV6)
	else
		dst_cache_set_ip6(&gid->way_in, skb_dst(skb), &ipv6_hdr(skb)->saddr);
#endif
	local_bh_enable();
	dst_release(skb_dst(skb));
}

/* Returns a reference, or NULL. */
static struct dst_entry *roce_rx_recall_route(struct roce_gid *gid, const struct sk_buff *skb)
{
	struct dst_entry *route = NULL;
	struct in6_addr peer;
	bool same = false;

	if (roce_skb_ipv4(skb)) {
		route = (struct dst_entry *)dst_cache_get_ip4(&gid->way_in, &peer.s6_addr32[0]);
		same = route && peer.s6_addr32[0] == ip_hdr(skb)->saddr;
#if IS_ENABLED(CONFIG_IPV6)
	} else {
		route = dst_cache_get_ip6(&gid->way_in, &peer);
		same = route && ipv6_addr_equal(&peer, &ipv6_hdr(skb)->saddr);
#endif
	}
	if (same)
		return route;
	dst_release(route);
	return NULL;
}

/* Saves the lookup of the input route, as early demux does for a connected socket. */
static unsigned int roce_rx_early(void *priv, struct sk_buff *skb,
				  const struct nf_hook_state *state)
{
	struct roce_gid *gid = skb_dst(skb) ? NULL : roce_rx_claim(skb, state->in);

	if (!gid || skb->dev != gid->netdev)
		return NF_ACCEPT;
	/* A packet that comes back from NFQUEUE may be in a task. */
	local_bh_disable();
	skb_dst_set(skb, roce_rx_recall_route(gid, skb));
	local_bh_enable();
	return NF_ACCEPT;
}

static unsigned int roce_rx_take(void *priv, struct sk_buff *skb, const struct nf_hook_state *state)
{
	struct roce_gid *gid = roce_rx_claim(skb, state->in);
	struct roce_skb_cb part = {};
	enum roce_counter why;

	if (!gid)
		return NF_ACCEPT;

	part.vlan_id = gid->vlan_id;
	part.offset = skb_transport_offset(skb) + sizeof(struct udphdr);
	part.stride = skb_shinfo(skb)->gso_size ?: skb->len - part.offset;
	why = roce_rx_check(skb, part.stride);
	if (unlikely(why)) {
		roce_drop(&gid->dev->base.ibdev, why, skb_shinfo(skb)->gso_segs ?: 1);
		kfree_skb(skb);
		return NF_STOLEN;
	}
	roce_rx_remember_route(gid, skb);
	roce_rx_detach(skb);
	roce_rx_sort(gid->dev, skb, &part);
	return NF_STOLEN;
}

#define ROCE_HOOK(function, family, place) \
	{ .hook = (function), .pf = (family), .hooknum = (place), .priority = INT_MAX }

static const struct nf_hook_ops roce_hooks[] = {
	ROCE_HOOK(roce_rx_early, NFPROTO_IPV4, NF_INET_PRE_ROUTING),
	ROCE_HOOK(roce_rx_early, NFPROTO_IPV6, NF_INET_PRE_ROUTING),
	ROCE_HOOK(roce_rx_take, NFPROTO_IPV4, NF_INET_LOCAL_IN),
	ROCE_HOOK(roce_rx_take, NFPROTO_IPV6, NF_INET_LOCAL_IN),
};

static int __net_init roce_rx_net_init(struct net *net)
{
	return nf_register_net_hooks(net, roce_hooks, ARRAY_SIZE(roce_hooks));
}

static void __net_exit roce_rx_net_exit(struct net *net)
{
	nf_unregister_net_hooks(net, roce_hooks, ARRAY_SIZE(roce_hooks));
}

/* Every namespace has the hooks: a netdev on top of a link's may be in any of them. */
static struct pernet_operations roce_rx_pernet = {
	.init = roce_rx_net_init,
	.pre_exit = roce_rx_net_exit,
};

int __init roce_rx_init(void)
{
	return register_pernet_subsys(&roce_rx_pernet);
}

/* A grace period follows pre_exit, so no hook is running on return. */
void roce_rx_exit(void)
{
	unregister_pernet_subsys(&roce_rx_pernet);
}
