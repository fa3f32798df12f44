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
#include <linux/netfilter_ipv4.h>
#include <linux/netfilter_ipv6.h>
#include <linux/unaligned.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <net/xfrm.h>

#include "roce.h"

/* A WRITE with immediate data has the longest headers that come with a payload. */
#define ROCE_MAX_UDP_LEN (sizeof(struct udphdr) + sizeof(struct roce_bth) + \
			  sizeof(struct roce_reth) + sizeof(__be32) + SZ_4K + ROCE_ICRC_SIZE)

static void roce_rx_addresses(const struct sk_buff *skb, struct in6_addr *saddr,
			      struct in6_addr *daddr)
{
	if (roce_skb_ipv4(skb)) {
		ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, saddr);
		ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, daddr);
	} else {
		*saddr = ipv6_hdr(skb)->saddr;
		*daddr = ipv6_hdr(skb)->daddr;
	}
}

/* Whether the packet came from the far end of @path to the near one. */
bool roce_rx_from_path(const struct sk_buff *skb, const struct roce_path *path)
{
	struct in6_addr saddr, daddr;

	roce_rx_addresses(skb, &saddr, &daddr);
	return ipv6_addr_equal(&saddr, &path->daddr) && ipv6_addr_equal(&daddr, &path->saddr);
}

/*
 * Returns why the packet is no good, or NULL. The UDP checksum is not looked
 * at: RoCEv2 leaves it zero, and the ICRC covers more.
 */
static const char *roce_rx_check(struct roce_dev *dev, struct sk_buff *skb)
{
	unsigned int udp_len = skb->len - skb_transport_offset(skb);
	const struct roce_bth *bth;
	unsigned int size;

	/* UDP would have checked this, and we come before it. */
	if (roce_skb_ipv4(skb) ? !xfrm4_policy_check(NULL, XFRM_POLICY_IN, skb) :
				 !xfrm6_policy_check(NULL, XFRM_POLICY_IN, skb))
		return "the IPsec policy forbids it";
	if (roce_skb_ipv4(skb) && ip_hdrlen(skb) != sizeof(struct iphdr))
		return "it has IP options";
	if (udp_len < sizeof(struct udphdr) + sizeof(*bth) + ROCE_ICRC_SIZE || udp_len % 4 ||
	    udp_len > ROCE_MAX_UDP_LEN || udp_len != ntohs(udp_hdr(skb)->len))
		return "its length is wrong";
	if (skb_linearize(skb))
		return "out of memory";

	bth = roce_skb_bth(skb);
	size = udp_len - sizeof(struct udphdr) - ROCE_ICRC_SIZE;
	if (roce_icrc(skb, size) != get_unaligned((const __le32 *)((const void *)bth + size)))
		return "its ICRC is wrong";
	if (bth->flags & ROCE_BTH_VERSION)
		return "its header version is unknown";
	if ((be16_to_cpu(bth->pkey) ^ ROCE_PKEY) & ROCE_PKEY_PARTITION) {
		atomic_inc(&dev->bad_pkeys);
		return "it is for another partition";
	}

	roce_skb_cb(skb)->size = size;
	return NULL;
}

/* The engine runs after this softirq, and so takes all of its packets as one batch. */
static const char *roce_rx_enqueue(struct roce_dev *dev, struct sk_buff *skb, u16 vlan_id)
{
	u32 qpn = be32_to_cpu(roce_skb_bth(skb)->qpn) & ROCE_24_BITS;
	struct refnic_qp *qp = refnic_qp_find(&dev->base, qpn);
	struct sk_buff_head *queue;

	if (!qp)
		return "no QP has that number";
	queue = &to_roce_qp(qp)->rx_queue;
	if (skb_queue_len_lockless(queue) >= ROCE_RX_QUEUE_LIMIT)
		return "the QP's queue is full";

	/* The route, and a socket that early demux found, are borrowed under RCU. */
	skb_orphan(skb);
	skb_dst_drop(skb);
	skb_ext_reset(skb);
	nf_reset_ct(skb);
	skb->dev = NULL;
	roce_skb_cb(skb)->vlan_id = vlan_id;
	skb_queue_tail(queue, skb);
	refnic_engine_kick(qp);
	return NULL;
}

/* @offset is that of the UDP header. */
static unsigned int roce_rx_udp(struct sk_buff *skb, const struct net_device *ingress,
				unsigned int offset)
{
	struct in6_addr saddr, daddr;
	struct roce_dev *dev;
	const char *why;
	u16 vlan_id;

	if (!pskb_may_pull(skb, offset + sizeof(struct udphdr)) ||
	    ((const struct udphdr *)(skb->data + offset))->dest != htons(ROCE_V2_UDP_DPORT))
		return NF_ACCEPT;

	roce_rx_addresses(skb, &saddr, &daddr);
	dev = roce_gid_find(&daddr, ingress, &vlan_id);
	if (!dev)
		return NF_ACCEPT;

	skb_set_transport_header(skb, offset);
	why = roce_rx_check(dev, skb) ?: roce_rx_enqueue(dev, skb, vlan_id);
	if (why) {
		roce_drop(&dev->base.ibdev, why);
		kfree_skb(skb);
	}
	return NF_STOLEN;
}

static unsigned int roce_rx_ipv4(void *priv, struct sk_buff *skb,
				 const struct nf_hook_state *state)
{
	if (ip_hdr(skb)->protocol != IPPROTO_UDP)
		return NF_ACCEPT;
	return roce_rx_udp(skb, state->in, skb_network_offset(skb) + ip_hdrlen(skb));
}

static unsigned int roce_rx_ipv6(void *priv, struct sk_buff *skb,
				 const struct nf_hook_state *state)
{
	/* A mapped source would pass for an IPv4 peer. */
	if (ipv6_hdr(skb)->nexthdr != IPPROTO_UDP || ipv6_addr_v4mapped(&ipv6_hdr(skb)->saddr))
		return NF_ACCEPT;
	return roce_rx_udp(skb, state->in, skb_network_offset(skb) + sizeof(struct ipv6hdr));
}

static const struct nf_hook_ops roce_hooks[] = {
	{
		.hook = roce_rx_ipv4,
		.pf = NFPROTO_IPV4,
		.hooknum = NF_INET_LOCAL_IN,
		.priority = NF_IP_PRI_LAST,
	}, {
		.hook = roce_rx_ipv6,
		.pf = NFPROTO_IPV6,
		.hooknum = NF_INET_LOCAL_IN,
		.priority = NF_IP6_PRI_LAST,
	},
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
