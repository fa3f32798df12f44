// SPDX-License-Identifier: GPL-2.0
/*
 * From a QP to the IP stack.
 *
 * The ICRC covers the IP header, so we write that ourselves. A packet holds a
 * copy of its payload and nothing of its QP: it may sit in a qdisc for ever.
 */

#include <linux/unaligned.h>
#include <net/ip.h>
#include <net/ipv6.h>

#include "roce.h"

#define ROCE_HEADROOM	(LL_MAX_HEADER + sizeof(struct ipv6hdr) + sizeof(struct udphdr))
/* Ticks for which a packet is offered again before it counts as lost. */
#define ROCE_MAX_STALLS	16

/*
 * The host has no room for a packet. Trying again at the next tick is much
 * quicker than a timeout at the requester, but must not go on for ever.
 * Returns true if the packet counts as lost instead.
 */
static bool roce_tx_stall(struct roce_qp *qp)
{
	if (qp->stalls == ROCE_MAX_STALLS)
		return true;
	qp->stalls++;
	refnic_engine_kick_at(&qp->base, jiffies + 1);
	return false;
}

/*
 * Writes the transport headers. Without memory @tx->payload is NULL. The caller
 * then copies nothing, and roce_tx_send() deals with the rest.
 */
void roce_tx_begin(struct roce_tx *tx, const struct roce_packet *pkt)
{
	unsigned int size = roce_wire_size(pkt);

	tx->payload = NULL;
	tx->skb = alloc_skb(ROCE_HEADROOM + size + ROCE_ICRC_SIZE, GFP_ATOMIC | __GFP_NOWARN);
	if (unlikely(!tx->skb))
		return;

	skb_reserve(tx->skb, ROCE_HEADROOM);
	tx->payload = roce_wire_encode(pkt, __skb_put(tx->skb, size + ROCE_ICRC_SIZE));
}

static void roce_tx_push_udp(struct sk_buff *skb, __be16 sport)
{
	struct udphdr *udp = __skb_push(skb, sizeof(*udp));

	skb_reset_transport_header(skb);
	udp->source = sport;
	udp->dest = htons(ROCE_V2_UDP_DPORT);
	udp->len = htons(skb->len);
	udp->check = 0;
}

static void roce_tx_push_ipv4(struct sk_buff *skb, const struct roce_path *path)
{
	struct iphdr *ip = __skb_push(skb, sizeof(*ip));

	skb->protocol = htons(ETH_P_IP);
	*ip = (struct iphdr) {
		.version = IPVERSION,
		.ihl = sizeof(*ip) / 4,
		.tos = path->traffic_class,
		.tot_len = htons(skb->len),
		/* A packet that is never fragmented needs no ID. */
		.frag_off = htons(IP_DF),
		.ttl = path->hop_limit,
		.protocol = IPPROTO_UDP,
	};
	ip->saddr = path->saddr.s6_addr32[3];
	ip->daddr = path->daddr.s6_addr32[3];
}

static void roce_tx_push_ipv6(struct sk_buff *skb, const struct roce_path *path)
{
	struct ipv6hdr *ip = __skb_push(skb, sizeof(*ip));

	skb->protocol = htons(ETH_P_IPV6);
	ip6_flow_hdr(ip, path->traffic_class, htonl(path->flow_label));
	ip->payload_len = htons(skb->len - sizeof(*ip));
	ip->nexthdr = IPPROTO_UDP;
	ip->hop_limit = path->hop_limit;
	ip->saddr = path->saddr;
	ip->daddr = path->daddr;
}

static void roce_tx_seal(struct sk_buff *skb, const struct roce_path *path, __be16 sport)
{
	unsigned int size = skb->len - ROCE_ICRC_SIZE;

	roce_tx_push_udp(skb, sport);
	if (ipv6_addr_v4mapped(&path->daddr))
		roce_tx_push_ipv4(skb, path);
	else
		roce_tx_push_ipv6(skb, path);
	skb_reset_network_header(skb);
	put_unaligned(roce_icrc(skb, size), (__le32 *)(skb_tail_pointer(skb) - ROCE_ICRC_SIZE));
}

static int roce_tx_output(struct roce_qp *qp, const struct roce_path *path, struct sk_buff *skb)
{
	u32 peer_qpn = be32_to_cpu(((const struct roce_bth *)skb->data)->qpn);
	__be16 sport = htons(rdma_get_udp_sport(path->flow_label, qp->base.ibqp.qp_num, peer_qpn));
	struct dst_entry *dst;
	struct net *net;

	guard(rcu)();
	dst = roce_path_route(path, sport, path == &qp->path ? &qp->route : NULL);
	if (unlikely(!dst)) {
		roce_drop(qp->base.ibqp.device, "there is no route to the peer");
		kfree_skb(skb);
		return -EHOSTUNREACH;
	}

	net = dev_net(dst->dev);
	skb_dst_set(skb, dst);
	roce_tx_seal(skb, path, sport);
	return roce_skb_ipv4(skb) ? ip_local_out(net, NULL, skb) : ip6_local_out(net, NULL, skb);
}

/*
 * Returns true if the packet is sent or lost, which look alike to the protocol.
 * False means that the engine will run again soon, and should offer it anew.
 */
bool roce_tx_send(struct roce_qp *qp, const struct roce_path *path, struct roce_tx *tx)
{
	int err = likely(tx->skb) ? roce_tx_output(qp, path, tx->skb) : -ENOBUFS;

	refnic_assert_engine(&qp->base);

	if (unlikely(err == NET_XMIT_DROP || err == -ENOBUFS))
		return roce_tx_stall(qp);
	qp->stalls = 0;
	return true;
}

/* Likewise, for a packet of a connection that has no payload. */
bool roce_tx_headers(struct roce_qp *qp, const struct roce_packet *pkt)
{
	struct roce_tx tx;

	roce_tx_begin(&tx, pkt);
	return roce_tx_send(qp, &qp->path, &tx);
}

/* Likewise, for a packet with the bytes of @wqe from @offset on. False also if @wqe failed. */
bool roce_tx_request(struct roce_qp *qp, const struct roce_path *path,
		     const struct roce_packet *pkt, struct refnic_send_wqe *wqe, u32 offset)
{
	struct roce_tx tx;

	roce_tx_begin(&tx, pkt);
	if (tx.payload && !refnic_sq_read(&qp->base, wqe, offset, tx.payload, pkt->payload_len)) {
		kfree_skb(tx.skb);
		return false;
	}
	return roce_tx_send(qp, path, &tx);
}
