// SPDX-License-Identifier: GPL-2.0
/*
 * From a QP to the IP stack.
 *
 * A sender calls roce_tx_begin() for room and headers, copies the payload in, and calls
 * roce_tx_commit(). Packets collect in pages, one behind the other, and cross the stack as
 * one UDP GSO skb. That is sent when it can take no more, and at the end of the engine's run.
 *
 * Each packet has its own BTH and ICRC. The ICRC covers the IP header, so we write that
 * ourselves, and rely on segmentation to raise the IPv4 ID by one for each packet.
 *
 * An skb has a copy of its payload and no pointer to its QP, so it may sit in a qdisc for ever.
 */

#include <linux/hash.h>
#include <linux/unaligned.h>
#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/udp.h>

#include "roce.h"

/* Ticks for which an skb is offered to the stack again before its packets count as lost. */
#define ROCE_MAX_STALLS		16
#define ROCE_GSO_MAX_SEGS	64
#define ROCE_GSO_MAX_BYTES	(GSO_LEGACY_MAX_SIZE - LL_MAX_HEADER - sizeof(struct roce_outer))

/* An engine runs in a softirq, so it has its CPU's page to itself until the run ends. */
static DEFINE_PER_CPU(struct page_frag, roce_tx_pages);

static struct page_frag *roce_tx_page(const struct roce_tx *tx)
{
	return tx->page ?: this_cpu_ptr(&roce_tx_pages);
}

/* Unlike skb_page_frag_refill(), this can take more than one page from the reserves. */
static bool roce_tx_refill(struct page_frag *frag, unsigned int size, gfp_t reserves)
{
	const gfp_t gfp = __GFP_COMP | __GFP_NOWARN;
	struct page *page;

	if (frag->page && page_ref_count(frag->page) == 1)
		frag->offset = 0;
	if (frag->offset + size <= frag->size)
		return true;

	page = alloc_pages(gfp | GFP_NOWAIT | __GFP_NOMEMALLOC, SKB_FRAG_PAGE_ORDER) ?:
	       alloc_pages(gfp | GFP_ATOMIC | reserves, get_order(size));
	if (!page)
		return false;
	if (frag->page)
		put_page(frag->page);
	*frag = (struct page_frag) { .page = page, .size = page_size(page) };
	return true;
}

static void roce_outer_init(struct roce_outer *outer, const struct roce_path *path)
{
	outer->udp = (struct udphdr) { .source = path->sport, .dest = htons(ROCE_V2_UDP_DPORT) };
	outer->ipv4 = roce_path_ipv4(path);
	if (outer->ipv4) {
		outer->ip4 = (struct iphdr) {
			.version = IPVERSION,
			.ihl = sizeof(outer->ip4) / 4,
			.tos = path->traffic_class,
			.frag_off = htons(IP_DF),
			.ttl = path->hop_limit,
			.protocol = IPPROTO_UDP,
		};
		outer->ip4.saddr = path->saddr.s6_addr32[3];
		outer->ip4.daddr = path->daddr.s6_addr32[3];
		return;
	}
	ip6_flow_hdr(&outer->ip6, path->traffic_class, htonl(path->flow_label));
	outer->ip6.nexthdr = IPPROTO_UDP;
	outer->ip6.hop_limit = path->hop_limit;
	outer->ip6.saddr = path->saddr;
	outer->ip6.daddr = path->daddr;
}

/* A device's QPs take the CPUs in turn. An skb counts them from 1, and 0 means unset. */
void roce_tx_init(struct roce_qp *qp)
{
	unsigned int turn = atomic_inc_return(&to_roce_dev(qp->ibqp->device)->qps_created);

	qp->tx.sender_cpu = cpumask_local_spread(turn, NUMA_NO_NODE) + 1;
}

/* Drops the packets that have not been sent. The next ones take @path. */
void roce_tx_set_path(struct roce_qp *qp, const struct roce_path *path)
{
	struct roce_tx *tx = &qp->tx;

	roce_tx_discard(tx);
	if (memcmp(&qp->path, path, sizeof(*path)))
		roce_route_forget(&qp->route);
	qp->path = *path;
	tx->fragmenting = false;
	tx->fragmented = false;
	roce_outer_init(&tx->outer, path);
	roce_icrc_begin(&tx->icrc, &tx->outer);
}

void roce_tx_discard(struct roce_tx *tx)
{
	while (tx->nr_frags)
		put_page(tx->frags[--tx->nr_frags].bv_page);
	tx->first_id += tx->packets;
	tx->packets = 0;
	tx->length = 0;
	tx->room = 0;
}

/*
 * RoCEv2 prefers no UDP checksum, but segmentation needs one. A single packet then needs one
 * too, because the peer's GRO would let it overtake the packets that it is holding back.
 */
static void roce_tx_offload(struct sk_buff *skb, const struct roce_tx *tx)
{
	const struct roce_outer *outer = &tx->outer;
	unsigned int len = ntohs(outer->udp.len);

	udp_hdr(skb)->check = outer->ipv4 ?
			      ~udp_v4_check(len, outer->ip4.saddr, outer->ip4.daddr, 0) :
			      ~udp_v6_check(len, &outer->ip6.saddr, &outer->ip6.daddr, 0);
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb->transport_header;
	skb->csum_offset = offsetof(struct udphdr, check);
	if (tx->packets == 1)
		return;
	skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
	skb_shinfo(skb)->gso_size = tx->gso_size;
	skb_shinfo(skb)->gso_segs = tx->packets;
}

/* @tx keeps its own references to the pages, so it can make another skb if this one is dropped. */
static struct sk_buff *roce_tx_make_skb(struct roce_tx *tx)
{
	struct roce_outer *outer = &tx->outer;
	struct sk_buff *skb = alloc_skb(LL_MAX_HEADER + sizeof(*outer), GFP_ATOMIC | __GFP_NOWARN);

	if (unlikely(!skb))
		return NULL;

	roce_outer_set_length(outer, tx->length);
	if (outer->ipv4)
		outer->ip4.id = htons(tx->first_id);
	skb_reserve(skb, LL_MAX_HEADER);
	__skb_put_data(skb, roce_outer_bytes(outer), roce_outer_size(outer));
	skb->protocol = outer->ipv4 ? htons(ETH_P_IP) : htons(ETH_P_IPV6);
	skb_reset_network_header(skb);
	skb_set_transport_header(skb, skb->len - sizeof(outer->udp));

	for (unsigned int i = 0, n = 0; i < tx->nr_frags; i++) {
		const struct bio_vec *frag = &tx->frags[i];

		/* A fragment is empty if a packet was begun in it and not committed. */
		if (!frag->bv_len)
			continue;
		get_page(frag->bv_page);
		skb_fill_page_desc_noacc(skb, n++, frag->bv_page, frag->bv_offset, frag->bv_len);
	}
	skb_len_add(skb, tx->length);
	if (tx->can_gso)
		roce_tx_offload(skb, tx);
	else
		skb->ignore_df = tx->fragmenting;
	return skb;
}

/*
 * A QP that used two transmit queues could overtake itself. Within the traffic class,
 * netdev_pick_tx() chooses by the skb's hash, and with XPS also by the CPU that sent it. So
 * each QP has fixed values for both, whichever CPU runs its engine. They stay with the skb
 * through a VLAN, a bond or a bridge.
 */
static void roce_tx_steer(const struct roce_qp *qp, struct sk_buff *skb)
{
	skb_set_hash(skb, hash_32(qp->ibqp->qp_num, 32), PKT_HASH_TYPE_L4);
#ifdef CONFIG_XPS
	/* Fragments do not inherit the CPU, so whole packets among them must do without it too. */
	skb->sender_cpu = qp->tx.fragmented ? 0 : qp->tx.sender_cpu;
#endif
	skb->priority = roce_route_priority(&qp->route, &qp->path);
	roce_vlan_set_sl(qp->ibqp->device, skb, qp->path.sl);
}

/* Consumes @skb, which passes the firewall as that of a socket would. */
int roce_tx_transmit(struct sk_buff *skb, const struct roce_route *route)
{
	guard(rcu)();
	skb_dst_set(skb, dst_clone(route->dst));
	return roce_skb_ipv4(skb) ? ip_local_out(route->net, NULL, skb) :
				    ip6_local_out(route->net, NULL, skb);
}

/* To the consumer this looks like a peer that does not answer, so the log gives the cause. */
static noinline enum roce_counter roce_tx_too_long(struct roce_qp *qp)
{
	guard(rcu)();
	refnic_qp_log(qp->ibqp,
		      "packets of %u bytes exceed the MTU of the route through %s, %u: restore the MTU, or connect again",
		      roce_outer_size(&qp->tx.outer) + qp->tx.gso_size,
		      netdev_name(qp->route.dst->dev), dst_mtu(qp->route.dst));
	return ROCE_DROP_MTU;
}

static enum roce_counter roce_tx_output(struct roce_qp *qp)
{
	struct ib_device *ibdev = qp->ibqp->device;
	struct roce_tx *tx = &qp->tx;
	struct sk_buff *skb;
	int err;

	/* During a stall the route may have changed, even to one that takes no GSO skb. */
	if (unlikely(tx->stalls || !qp->route.dst)) {
		enum roce_counter why = roce_route_get(&qp->route, ibdev, &qp->path);

		if (why || (qp->route.encapsulated && tx->packets > 1))
			return why ?: ROCE_DROP_NO_ROUTE;
	}
	skb = roce_tx_make_skb(tx);
	if (unlikely(!skb))
		return ROCE_DROP_NO_MEMORY;
	roce_tx_steer(qp, skb);

	/* A qdisc may have the skb segmented later, when PF_MEMALLOC is no longer set. */
	if (skb_is_gso(skb) && !(qp->route.dst->dev->features & NETIF_F_GSO_UDP_L4) &&
	    refnic_qp_memalloc(qp->ibqp))
		skb->pfmemalloc = true;
	err = refnic_has_faults(ibdev) ? roce_debug_transmit(qp, skb) :
					 roce_tx_transmit(skb, &qp->route);
	if (unlikely(err == NET_XMIT_DROP || err == -ENOBUFS))
		return ROCE_DROP_CONGESTION;
	if (unlikely(err == -EMSGSIZE))
		return roce_tx_too_long(qp);
	roce_count(qp, ROCE_TX_PACKETS, tx->packets);
	roce_count(qp, ROCE_TX_BYTES, tx->length);
	return ROCE_NOT_DROPPED;
}

/*
 * The stack may have delivered a part of an skb that it refused: a group's local copy, or the
 * first segments. Only RC can tell that it gets those a second time.
 */
static bool roce_tx_may_repeat(const struct roce_qp *qp)
{
	return qp->ibqp->qp_type == IB_QPT_RC ||
	       (qp->tx.packets == 1 && !roce_addr_multicast(&qp->path.daddr));
}

/*
 * Returns true if the packets are sent or lost, which is the same to the protocol. If the
 * host has no room for them, they stall until the next tick, which is much quicker than a
 * timeout at the requester. Those that must not be repeated are lost, and the next ones wait.
 */
bool roce_tx_flush(struct roce_qp *qp)
{
	struct roce_tx *tx = &qp->tx;
	enum roce_counter why = tx->packets ? roce_tx_output(qp) : ROCE_NOT_DROPPED;

	refnic_assert_engine(qp->ibqp);

	if (unlikely(why == ROCE_DROP_CONGESTION || why == ROCE_DROP_NO_MEMORY) &&
	    tx->stalls < ROCE_MAX_STALLS) {
		tx->stalls += !tx->stalls || time_after(jiffies, tx->stalled_at);
		tx->stalled_at = jiffies;
		tx->room = 0;
		if (why == ROCE_DROP_CONGESTION && !roce_tx_may_repeat(qp)) {
			roce_drop(qp->ibqp->device, why, tx->packets);
			roce_tx_discard(tx);
		}
		refnic_engine_kick_at(qp->ibqp, jiffies + 1);
		return false;
	}
	if (unlikely(why))
		roce_drop(qp->ibqp->device, why, tx->packets);
	else if (tx->packets)
		tx->stalls = 0;
	roce_tx_discard(tx);
	return true;
}

/* Must be called before BH are on again: see roce_route_get() and roce_tx_pages. */
void roce_tx_finish(struct roce_qp *qp)
{
	roce_tx_flush(qp);
	if (unlikely(!net_eq(qp->route.net, &init_net)))
		roce_route_forget(&qp->route);
}

/* The ICRC covers IPv4's DF flag, which the peer will not find on a reassembled packet. */
static noinline void roce_tx_plan_fragments(struct roce_qp *qp)
{
	const struct roce_route *route = &qp->route;
	struct roce_tx *tx = &qp->tx;

	tx->fragmenting = route->dst && roce_route_may_fragment(route, &qp->path) &&
			  roce_outer_size(&tx->outer) + tx->gso_size > dst_mtu(route->dst);
	tx->fragmented |= tx->fragmenting;
	if (!tx->outer.ipv4)
		return;
	tx->outer.ip4.frag_off = tx->fragmenting ? 0 : htons(IP_DF);
	roce_icrc_begin(&tx->icrc, &tx->outer);
	/* Reassembly goes by addresses and ID, so all senders must share the kernel's counter. */
	if (tx->fragmenting) {
		__ip_select_ident(route->net, &tx->outer.ip4, 1);
		tx->first_id = ntohs(tx->outer.ip4.id);
	}
}

/*
 * IPsec takes no UDP GSO, not from a socket either. A netdev gets single packets only if both
 * offloads were turned off. One that merely lacks them is cheaper with late segmentation.
 */
static bool roce_tx_can_gso(const struct roce_route *route)
{
	const struct net_device *netdev = route->dst->dev;

	return !route->encapsulated &&
	       ((netdev->wanted_features & NETIF_F_GSO) || (netdev->features & NETIF_F_GSO_UDP_L4));
}

/* The first packet sets the size of all that follow, except that the last may be shorter. */
static void roce_tx_start_skb(struct roce_qp *qp, u32 size)
{
	struct ib_device *ibdev = qp->ibqp->device;
	struct roce_tx *tx = &qp->tx;

	guard(rcu)();
	tx->gso_size = size;
	tx->can_gso = !roce_route_get(&qp->route, ibdev, &qp->path) &&
		      roce_tx_can_gso(&qp->route) && !refnic_has_faults(ibdev);
	if (unlikely(qp->route.encapsulated || tx->fragmenting))
		roce_tx_plan_fragments(qp);
	tx->room = tx->can_gso ? min_t(u32, ROCE_GSO_MAX_SEGS * size, ROCE_GSO_MAX_BYTES) : size;
}

/* Makes sure that the last fragment can grow by @size bytes, which then lie at @page's offset. */
static bool roce_tx_reserve(struct roce_qp *qp, struct page_frag *page, u32 size)
{
	struct roce_tx *tx = &qp->tx;
	bool fits = page->offset + size <= page->size;

	if (size > tx->room || size > tx->gso_size ||
	    (!fits && tx->nr_frags == ARRAY_SIZE(tx->frags))) {
		if (!roce_tx_flush(qp))
			return false;
		roce_tx_start_skb(qp, size);
	}
	if (fits && tx->nr_frags)
		return true;

	if (!roce_tx_refill(page, ROCE_CRC_ALIGN + size,
			    refnic_qp_memalloc(qp->ibqp) ? __GFP_MEMALLOC : 0)) {
		refnic_engine_kick_at(qp->ibqp, jiffies + 1);
		return false;
	}
	page->offset = ALIGN(page->offset + sizeof(struct roce_bth), ROCE_CRC_ALIGN) -
		       sizeof(struct roce_bth);
	get_page(page->page);
	bvec_set_page(&tx->frags[tx->nr_frags++], page->page, 0, page->offset);
	return true;
}

/*
 * Writes the transport headers, sets @pkt->payload, and lowers @pkt->segs to the room that
 * there is. The caller need not commit. On false, the engine will run again in a tick.
 */
bool roce_tx_begin(struct roce_qp *qp, struct roce_packet *pkt)
{
	struct page_frag *page = roce_tx_page(&qp->tx);
	struct roce_tx *tx = &qp->tx;

	lockdep_assert_in_softirq();

	pkt->size = roce_wire_size(pkt);
	pkt->stride = pkt->size;
	if (!roce_tx_reserve(qp, page, pkt->size))
		return false;
	if (pkt->segs > 1 && pkt->size == tx->gso_size)
		pkt->segs = min(pkt->segs, min(tx->room, page->size - page->offset) / pkt->size);
	else
		pkt->segs = 1;
	pkt->payload = roce_wire_encode(pkt, qp->path.qpn, page_address(page->page) + page->offset);
	return true;
}

/* Gives each of the coalesced packets its BTH and its ICRC. */
void roce_tx_commit(struct roce_qp *qp, const struct roce_packet *pkt)
{
	struct page_frag *page = roce_tx_page(&qp->tx);
	const struct roce_bth *first = page_address(page->page) + page->offset;
	u32 size = pkt->size, length = pkt->segs * size;
	struct roce_tx *tx = &qp->tx;

	for (u32 i = 0; i < pkt->segs; i++) {
		struct roce_bth *bth = (void *)first + i * size;

		if (i) {
			*bth = *first;
			bth->psn = roce_bth_psn_after(first, i);
		}
		put_unaligned(roce_icrc(&tx->icrc, tx->first_id + tx->packets++, bth, size),
			      (__le32 *)((void *)bth + size - ROCE_ICRC_SIZE));
	}
	page->offset += length;
	tx->frags[tx->nr_frags - 1].bv_len += length;
	tx->length += length;
	tx->room = size == tx->gso_size ? tx->room - length : 0;
}

/* Begins and commits a packet that has no payload. */
bool roce_tx_headers(struct roce_qp *qp, struct roce_packet *pkt)
{
	if (!roce_tx_begin(qp, pkt))
		return false;
	roce_tx_commit(qp, pkt);
	return true;
}

void roce_tx_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		if (per_cpu(roce_tx_pages, cpu).page)
			put_page(per_cpu(roce_tx_pages, cpu).page);
}
