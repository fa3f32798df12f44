// SPDX-License-Identifier: GPL-2.0
/*
 * From a QP to the IP stack.
 *
 * Packets are built one behind the other in pages, and cross the stack as one
 * UDP GSO train: all of one size, but for a shorter last one. Each has its own
 * base header and ICRC. That covers the IP header, so we write this ourselves,
 * and count on segmentation to raise the IPv4 ID by one for each packet.
 *
 * A train holds a copy of its payload and nothing of its QP: it may sit in a
 * qdisc for ever.
 */

#include <linux/unaligned.h>
#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/ipv6.h>
#include <net/udp.h>

#include "roce.h"

/* Ticks for which a train is offered again before it counts as lost. */
#define ROCE_MAX_STALLS		16
#define ROCE_TRAIN_PACKETS	64
#define ROCE_TRAIN_BYTES	(GSO_LEGACY_MAX_SIZE - LL_MAX_HEADER - sizeof(struct roce_outer))
/* The CRC instructions want what follows a base header on such a boundary. */
#define ROCE_CRC_ALIGN		16

/* Engines run in a softirq, so one at a time builds in a CPU's page. */
static DEFINE_PER_CPU(struct page_frag, roce_tx_pages);

static bool roce_tx_replace_page(struct page_frag *frag, unsigned int size, gfp_t reserves)
{
	const gfp_t gfp = __GFP_COMP | __GFP_NOWARN;
	struct page *page = alloc_pages(gfp | GFP_NOWAIT | __GFP_NOMEMALLOC, SKB_FRAG_PAGE_ORDER) ?:
			    alloc_pages(gfp | GFP_ATOMIC | reserves,
					get_order(ROCE_CRC_ALIGN + size));

	if (!page)
		return false;
	if (frag->page)
		put_page(frag->page);
	*frag = (struct page_frag) { .page = page, .size = page_size(page) };
	return true;
}

/* Makes room for a packet of @size bytes that begins a new run. */
static bool roce_tx_make_room(struct page_frag *frag, unsigned int size, gfp_t reserves)
{
	if (frag->page && page_ref_count(frag->page) == 1)
		frag->offset = 0;
	if (frag->offset + ROCE_CRC_ALIGN + size > frag->size &&
	    !roce_tx_replace_page(frag, size, reserves))
		return false;

	frag->offset = ALIGN(frag->offset + sizeof(struct roce_bth), ROCE_CRC_ALIGN) -
		       sizeof(struct roce_bth);
	return true;
}

static void roce_outer_init(struct roce_outer *outer, const struct roce_path *path, __be16 sport)
{
	outer->udp = (struct udphdr) { .source = sport, .dest = htons(ROCE_V2_UDP_DPORT) };
	outer->ipv4 = ipv6_addr_v4mapped(&path->daddr);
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

/* The packets that follow, up to the next call, go along @path to QP @peer_qpn. */
void roce_tx_aim(struct roce_qp *qp, const struct roce_path *path, u32 peer_qpn)
{
	struct roce_train *train = &qp->train;
	u16 sport = rdma_get_udp_sport(path->flow_label, qp->base.ibqp.qp_num, peer_qpn);

	roce_tx_discard(qp);
	train->path = path;
	roce_outer_init(&train->outer, path, htons(sport));
	roce_icrc_begin(&train->icrc, &train->outer);
}

void roce_tx_discard(struct roce_qp *qp)
{
	struct roce_train *train = &qp->train;

	while (train->nr_runs)
		put_page(train->runs[--train->nr_runs].bv_page);
	dst_release(train->route);
	train->route = NULL;
	train->first_id += train->packets;
	train->packets = 0;
	train->length = 0;
	train->room = 0;
}

/*
 * RoCEv2 prefers no UDP checksum, but segmentation needs one. Then a lone packet
 * needs one too, or it would overtake the train that the peer's GRO holds back.
 */
static void roce_tx_offload(struct sk_buff *skb, const struct roce_train *train)
{
	const struct roce_outer *outer = &train->outer;
	unsigned int len = ntohs(outer->udp.len);

	udp_hdr(skb)->check = outer->ipv4 ?
			      ~udp_v4_check(len, outer->ip4.saddr, outer->ip4.daddr, 0) :
			      ~udp_v6_check(len, &outer->ip6.saddr, &outer->ip6.daddr, 0);
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb->transport_header;
	skb->csum_offset = offsetof(struct udphdr, check);
	if (train->packets == 1)
		return;
	skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
	skb_shinfo(skb)->gso_size = train->stride;
	skb_shinfo(skb)->gso_segs = train->packets;
}

/* The train keeps its own references, so it can be offered again. */
static struct sk_buff *roce_tx_make_skb(struct roce_train *train)
{
	struct roce_outer *outer = &train->outer;
	struct sk_buff *skb = alloc_skb(LL_MAX_HEADER + sizeof(*outer), GFP_ATOMIC | __GFP_NOWARN);

	if (unlikely(!skb))
		return NULL;

	roce_outer_set_length(outer, train->length);
	if (outer->ipv4)
		outer->ip4.id = htons(train->first_id);
	skb_reserve(skb, LL_MAX_HEADER);
	__skb_put_data(skb, roce_outer_bytes(outer), roce_outer_size(outer));
	skb->protocol = outer->ipv4 ? htons(ETH_P_IP) : htons(ETH_P_IPV6);
	skb_reset_network_header(skb);
	skb_set_transport_header(skb, skb->len - sizeof(outer->udp));

	for (unsigned int i = 0; i < train->nr_runs && train->runs[i].bv_len; i++) {
		const struct bio_vec *run = &train->runs[i];

		get_page(run->bv_page);
		skb_fill_page_desc_noacc(skb, i, run->bv_page, run->bv_offset, run->bv_len);
	}
	skb_len_add(skb, train->length);
	if (train->coupling)
		roce_tx_offload(skb, train);
	return skb;
}

/* Takes over @skb, which has its route. */
int roce_tx_transmit(struct sk_buff *skb)
{
	struct net *net;

	guard(rcu)();
	net = dev_net(skb_dst(skb)->dev);
	return roce_skb_ipv4(skb) ? ip_local_out(net, NULL, skb) : ip6_local_out(net, NULL, skb);
}

/* A rule has counted the packet, so it is never offered again. */
static int roce_tx_transmit_faulty(struct roce_qp *qp, struct sk_buff *skb)
{
	struct sk_buff_head survivors;

	__skb_queue_head_init(&survivors);
	roce_faults_apply(qp, REFNIC_OUT, skb, skb_headlen(skb), skb->len, &survivors);
	while ((skb = __skb_dequeue(&survivors)))
		roce_tx_transmit(skb);
	return 0;
}

/* To the consumer this looks like a peer that does not answer, so the log has to tell. */
static noinline enum roce_counter roce_tx_too_long(struct roce_qp *qp)
{
	const struct roce_train *train = &qp->train;

	guard(rcu)();
	refnic_qp_log(&qp->base, "packets of %u bytes exceed the MTU of the route through %s, %u",
		      roce_outer_size(&train->outer) + train->stride,
		      netdev_name(train->route->dev), dst_mtu(train->route));
	return ROCE_DROP_MTU;
}

/* Returns why the train has not gone, if it has not. */
static enum roce_counter roce_tx_output(struct roce_qp *qp)
{
	struct roce_train *train = &qp->train;
	struct sk_buff *skb;
	int err;

	if (unlikely(!train->route))
		return ROCE_DROP_NO_ROUTE;
	skb = roce_tx_make_skb(train);
	if (unlikely(!skb))
		return ROCE_DROP_NO_MEMORY;

	/* A qdisc may hold the train, and have it cut up later. The mark is not inherited. */
	if (qp->base.reserves && skb_is_gso(skb) &&
	    !(train->route->dev->features & NETIF_F_GSO_UDP_L4))
		skb->pfmemalloc = true;
	skb_dst_set(skb, dst_clone(train->route));
	err = roce_faults_armed(qp) ? roce_tx_transmit_faulty(qp, skb) : roce_tx_transmit(skb);
	if (unlikely(err)) {
		if (err == NET_XMIT_DROP || err == -ENOBUFS)
			return ROCE_DROP_CONGESTION;
		if (err == -EMSGSIZE)
			return roce_tx_too_long(qp);
	}
	refnic_count(qp->base.ibqp.device, ROCE_TX_PACKETS, train->packets);
	refnic_count(qp->base.ibqp.device, ROCE_TX_BYTES, train->length);
	return ROCE_NOT_DROPPED;
}

/*
 * Returns true if the train is sent or lost, which look alike to the protocol.
 * If the host has no room for it, it waits for the next tick. That is much
 * quicker than a timeout at the requester, but must not go on for ever.
 */
bool roce_tx_flush(struct roce_qp *qp)
{
	struct roce_train *train = &qp->train;
	enum roce_counter why;

	refnic_assert_engine(&qp->base);

	if (train->packets) {
		why = roce_tx_output(qp);
		if (likely(!why)) {
			train->stalls = 0;
		} else if (why == ROCE_DROP_NO_ROUTE || why == ROCE_DROP_MTU ||
			   train->stalls == ROCE_MAX_STALLS) {
			roce_drop(qp->base.ibqp.device, why, train->packets);
		} else {
			train->stalls += !train->stalls || time_after(jiffies, train->stalled_at);
			train->stalled_at = jiffies;
			train->room = 0;
			refnic_engine_kick_at(&qp->base, jiffies + 1);
			return false;
		}
	}
	roce_tx_discard(qp);
	return true;
}

/*
 * Packets travel alone only if someone has turned both offloads off. A netdev that
 * cannot gather has no GSO either, but cutting a train up is still the cheaper way.
 */
static bool roce_tx_takes_trains(const struct net_device *netdev)
{
	return (netdev->wanted_features & NETIF_F_GSO) || (netdev->features & NETIF_F_GSO_UDP_L4);
}

static void roce_tx_start_train(struct roce_qp *qp, unsigned int size)
{
	struct roce_train *train = &qp->train;
	const struct dst_entry *route;

	guard(rcu)();
	train->route = roce_path_route(train->path, train->outer.udp.source,
				       train->path == &qp->path ? &qp->route : NULL);
	train->stride = size;
	route = train->route;
	train->coupling = route && !dst_xfrm(route) && !roce_faults_armed(qp) &&
			  roce_tx_takes_trains(route->dev);
	train->room = train->coupling ? min_t(size_t, ROCE_TRAIN_PACKETS * size, ROCE_TRAIN_BYTES) :
					size;
}

/* Makes sure that the train's last run can grow by @size bytes. */
static bool roce_tx_board(struct roce_qp *qp, struct page_frag *frag, unsigned int size)
{
	struct roce_train *train = &qp->train;
	bool fits = frag->offset + size <= frag->size;

	if (size > train->room || size > train->stride ||
	    (!fits && train->nr_runs == ARRAY_SIZE(train->runs))) {
		if (!roce_tx_flush(qp))
			return false;
		roce_tx_start_train(qp, size);
	}
	if (fits && train->nr_runs)
		return true;

	if (!roce_tx_make_room(frag, size, qp->base.reserves)) {
		refnic_engine_kick_at(&qp->base, jiffies + 1);
		return false;
	}
	get_page(frag->page);
	bvec_set_page(&train->runs[train->nr_runs++], frag->page, 0, frag->offset);
	return true;
}

/*
 * Writes the transport headers, and cuts a burst down to the room that there is.
 * The caller fills in the payload and commits, or just walks away. False means
 * that the engine will run again soon, and should offer the packet anew.
 */
bool roce_tx_begin(struct roce_qp *qp, struct roce_packet *pkt)
{
	struct page_frag *frag = this_cpu_ptr(&roce_tx_pages);
	unsigned int size = roce_wire_size(pkt) + ROCE_ICRC_SIZE;
	struct roce_train *train = &qp->train;

	lockdep_assert_in_softirq();

	if (!roce_tx_board(qp, frag, size))
		return false;
	if (pkt->followers && size == train->stride)
		pkt->followers = min(pkt->followers,
				     min(train->room, frag->size - frag->offset) / size - 1);
	else
		pkt->followers = 0;
	train->building = size;
	pkt->payload = roce_wire_encode(pkt, page_address(frag->page) + frag->offset);
	return true;
}

void roce_tx_commit(struct roce_qp *qp, const struct roce_packet *pkt)
{
	struct page_frag *frag = this_cpu_ptr(&roce_tx_pages);
	const struct roce_bth *first = page_address(frag->page) + frag->offset;
	struct roce_train *train = &qp->train;
	u32 size = train->building, length = (1 + pkt->followers) * size;

	for (u32 i = 0; i <= pkt->followers; i++) {
		struct roce_bth *bth = (void *)first + i * size;

		if (i)
			*bth = roce_wire_follower(first, i);
		put_unaligned(roce_icrc(&train->icrc, train->first_id + train->packets++, bth,
					size - ROCE_ICRC_SIZE),
			      (__le32 *)((void *)bth + size - ROCE_ICRC_SIZE));
	}
	frag->offset += length;
	train->runs[train->nr_runs - 1].bv_len += length;
	train->length += length;
	train->room = size == train->stride ? train->room - length : 0;
}

/* Both steps, for a packet that has no payload. */
bool roce_tx_headers(struct roce_qp *qp, struct roce_packet *pkt)
{
	if (!roce_tx_begin(qp, pkt))
		return false;
	roce_tx_commit(qp, pkt);
	return true;
}

/* Both steps, with the bytes of @wqe from @offset on. False also if @wqe failed. */
bool roce_tx_request(struct roce_qp *qp, struct roce_packet *pkt, struct refnic_send_wqe *wqe,
		     u32 offset)
{
	if (!roce_tx_begin(qp, pkt) || !refnic_sq_read(&qp->base, wqe, offset, roce_payload(pkt)))
		return false;
	roce_tx_commit(qp, pkt);
	return true;
}

/* No QP is left. */
void roce_tx_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		if (per_cpu(roce_tx_pages, cpu).page)
			put_page(per_cpu(roce_tx_pages, cpu).page);
}
