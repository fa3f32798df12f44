// SPDX-License-Identifier: GPL-2.0
/* GSO skbs to and from the mock peer, coalesced packets, and the delayed ACK that shares an skb. */

#include <linux/udp.h>
#include <linux/unaligned.h>
#include <net/ip.h>
#include <net/ipv6.h>

#include "peer.h"

#define MTU		PEER_MTU
#define PACKETS		(PEER_REGION / MTU)
#define PINGPONG	64
/* The most that one run of an engine sends: its budget, and the rest of a GSO skb. */
#define LONGEST_RUN	(128 + 64)

struct gso {
	struct peer *peer;
	bool equal_ids;
	const u16 *places;	/* of each packet in one page, as GRO leaves them; or NULL */
	u32 count, size, outer, len;
	u8 bytes[(PACKETS + 1) * 1100];
};

static struct gso *gso_new(struct peer *peer)
{
	struct gso *gso = kunit_kzalloc(peer->test, sizeof(*gso), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(peer->test, gso);
	gso->peer = peer;
	return gso;
}

/* Each packet has the ICRC that it would have after segmentation. */
static void gso_add(struct gso *gso, struct packet packet)
{
	u16 id = 0xfffe + (gso->equal_ids ? 0 : gso->count);
	struct frame *frame = &gso->peer->out;

	peer_encode(gso->peer, packet);
	peer_seal(gso->peer);
	if (frame->family == FX_IPV4)
		((struct iphdr *)frame->bytes)->id = htons(id);
	frame_set_icrc(frame);
	if (!gso->count++) {
		gso->outer = frame_bth(frame) - frame->bytes;
		gso->len = gso->outer;
		gso->size = frame->len + ICRC_SIZE;
		memcpy(gso->bytes, frame->bytes, gso->outer);
	}
	memcpy(gso->bytes + gso->len, frame_bth(frame), frame->len + ICRC_SIZE);
	gso->len += frame->len + ICRC_SIZE;
}

static void gso_set_lengths(struct gso *gso)
{
	struct udphdr *udp = (struct udphdr *)(gso->bytes + gso->outer) - 1;
	struct iphdr *ip = (struct iphdr *)gso->bytes;

	udp->len = htons(gso->len - gso->outer + sizeof(*udp));
	if (gso->peer->out.family == FX_IPV6) {
		((struct ipv6hdr *)gso->bytes)->payload_len = udp->len;
		return;
	}
	ip->tot_len = htons(gso->len);
	ip_send_check(ip);
}

/* Moves each packet, which the linear part had, to a fragment of its own. */
static void gso_scatter(struct gso *gso, struct sk_buff *skb)
{
	struct page *page = alloc_pages(GFP_KERNEL | __GFP_COMP, get_order(SZ_16K));

	KUNIT_ASSERT_NOT_NULL(gso->peer->test, page);
	skb_trim(skb, gso->outer);
	for (u32 i = 0; i < gso->count; i++) {
		u32 len = min(gso->size, gso->len - skb->len);

		memcpy(page_address(page) + gso->places[i], gso->bytes + skb->len, len);
		get_page(page);
		skb_add_rx_frag(skb, i, page, gso->places[i], len, len);
	}
	put_page(page);
}

/* Hands the packets to the device's netdev as GRO would. All but @linear bytes are in pages. */
static void gso_arrives(struct gso *gso, u32 linear)
{
	struct peer *peer = gso->peer;
	struct sk_buff *skb;
	int error;

	linear = clamp(linear, gso->outer, gso->len);
	skb = alloc_skb_with_frags(ETH_HLEN + linear, gso->len - linear, 0, &error, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(peer->test, skb);
	memset(skb->data, 0, ETH_HLEN);
	skb_reset_mac_header(skb);
	skb_reserve(skb, ETH_HLEN);
	skb_put(skb, linear);
	skb->data_len = gso->len - linear;
	skb->len = gso->len;
	gso_set_lengths(gso);
	skb_store_bits(skb, 0, gso->bytes, gso->len);
	if (gso->places)
		gso_scatter(gso, skb);
	skb->dev = peer->near;
	skb->protocol = htons(peer->out.family == FX_IPV4 ? ETH_P_IP : ETH_P_IPV6);
	skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
	skb_shinfo(skb)->gso_size = gso->size;
	skb_shinfo(skb)->gso_segs = gso->count;
	KUNIT_ASSERT_EQ(peer->test, netif_rx(skb), NET_RX_SUCCESS);
	gso->count = 0;
}

/* Packets @first to @end of a SEND that fills the region, but for its last five bytes. */
static void gso_add_send(struct gso *gso, u32 first, u32 end)
{
	for (u32 i = first; i < end; i++) {
		bool last = i == PACKETS - 1;
		u8 opcode = last ? RC(SEND_LAST) : i ? RC(SEND_MIDDLE) : RC(SEND_FIRST);
		struct packet packet = peer_request(gso->peer, opcode, i * MTU, MTU - 5 * last);

		packet.psn += i;
		packet.ack_request = last;
		gso_add(gso, packet);
	}
}

static void post_region(struct peer *peer)
{
	struct ib_sge sge = { peer->mr->iova, PEER_REGION, peer->mr->lkey };

	fx_post_recv(&peer->fx->a, 1, &sge, 1);
}

static void expect_stored(struct peer *peer, u32 len)
{
	fx_expect_pieces(peer->region, &(struct fx_piece){ 0, len }, 1, peer->data->data);
}

static void expect_whole_send(struct peer *peer)
{
	struct ib_wc wc = fx_expect_wc(peer->fx, peer->fx->a.recv_cq, 1, IB_WC_SUCCESS);

	KUNIT_EXPECT_EQ(peer->test, wc.byte_len, PEER_REGION - 5);
	expect_stored(peer, PEER_REGION - 5);
	peer_expect_ack(peer, peer->psn + PACKETS - 1, ACK);
}

static const struct layout_row {
	const char *name;
	enum fx_family family;
	u32 linear;
	bool equal_ids;
	u16 places[PACKETS];
} layout_rows[] = {
	{ "in one piece", FX_IPV4, U32_MAX },
	{ "in pages", FX_IPV4 },
	{ "cut in a BTH", FX_IPV4, 28 + 1040 + 6 },
	{ "with equal IDs", FX_IPV4, U32_MAX, true },
	{ "IPv6", FX_IPV6, 2000 },
	{ "equally far apart", FX_IPV4, U32_MAX,
	  .places = { 0, 1600, 3200, 4800, 6400, 8000, 9600, 11200 } },
	{ "at any distance", FX_IPV4, U32_MAX,
	  .places = { 0, 1600, 3200, 6400, 4800, 8000, 9100, 12000 } },
};

FX_ROWS(gso_skb_is_received, fx_wire_types, layout_rows);

/* Both the PSN and the IPv4 ID wrap within the skb. */
static void gso_skb_is_received(struct kunit *test)
{
	const struct layout_row *row = fx_row(test);
	struct peer *peer = peer_connect(test, &(struct fx_path){ .family = row->family });
	struct gso *gso = gso_new(peer);

	gso->equal_ids = row->equal_ids;
	gso->places = row->places[1] ? row->places : NULL;
	post_region(peer);
	gso_add_send(gso, 0, PACKETS);
	gso_arrives(gso, row->linear);
	expect_whole_send(peer);
}

FX_NO_ROWS(damage_among_middle_packets, fx_wire_types);

/* The packets before the damaged one are stored. The retransmission repeats two of them. */
static void damage_among_middle_packets(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	struct gso *gso = gso_new(peer);

	post_region(peer);
	gso_add_send(gso, 0, PACKETS);
	gso->bytes[gso->outer + 4 * gso->size + 100] ^= 1;
	gso_arrives(gso, U32_MAX);
	peer_expect_ack(peer, peer->psn + 4, NAK_SEQUENCE);
	KUNIT_EXPECT_TRUE(test, fx_is_blank(peer->region, 4 * MTU, 4 * MTU));

	gso_add_send(gso, 2, PACKETS);
	gso_arrives(gso, U32_MAX);
	expect_whole_send(peer);
}

FX_NO_ROWS(gap_among_middle_packets, fx_wire_types);

static void gap_among_middle_packets(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	struct gso *gso = gso_new(peer);

	post_region(peer);
	gso_add_send(gso, 0, 3);
	gso_add_send(gso, 4, PACKETS);
	gso_arrives(gso, U32_MAX);
	peer_expect_ack(peer, peer->psn + 3, NAK_SEQUENCE);
	expect_stored(peer, 3 * MTU);
}

FX_NO_ROWS(middle_packets_overrun_a_write, fx_wire_types);

static void middle_packets_overrun_a_write(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	struct packet packet = peer_request(peer, RC(RDMA_WRITE_FIRST), 0, MTU);
	struct gso *gso = gso_new(peer);

	packet.dma_len = 3 * MTU;
	peer_send(peer, packet);
	peer_expect_ack(peer, packet.psn, ACK);
	packet.opcode = RC(RDMA_WRITE_MIDDLE);
	packet.ack_request = false;
	while (++packet.psn < peer->psn + 4)
		gso_add(gso, packet);
	gso_arrives(gso, U32_MAX);
	peer_expect_ack(peer, peer->psn + 1, NAK_INVALID);
	expect_stored(peer, MTU);
}

FX_NO_ROWS(gso_skb_for_several_qps, fx_wire_types);

/* The other QP does not exist, and the skb ends in eight bytes that are no packet. */
static void gso_skb_for_several_qps(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	struct packet other = peer_request(peer, RC(SEND_ONLY), MTU, MTU);
	struct gso *gso = gso_new(peer);

	other.qpn = peer->fx->a.qp->qp_num + 1;
	post_region(peer);
	gso_add(gso, other);
	gso_add_send(gso, 0, 3);
	gso_add(gso, other);
	gso_add_send(gso, 3, 5);
	gso->len += 8;
	gso_arrives(gso, U32_MAX);
	FX_AWAIT(test, !fx_is_blank(peer->region, 4 * MTU, MTU), "the fifth packet");

	gso_add_send(gso, 5, PACKETS);
	gso_arrives(gso, U32_MAX);
	expect_whole_send(peer);
}

static void set_features(struct net_device *netdev, netdev_features_t wanted)
{
	rtnl_lock();
	netdev->wanted_features = wanted;
	netdev_update_features(netdev);
	rtnl_unlock();
}

static const struct offload_row {
	const char *name;
	netdev_features_t off;
	u32 skbs;
	bool summed;
} offload_rows[] = {
	{ "offloads on", 0, 1, true },
	{ "offloads off", NETIF_F_GSO | NETIF_F_GSO_UDP_L4, PACKETS, false },
	{ "no gathering", NETIF_F_SG | NETIF_F_GSO_UDP_L4, PACKETS, true },
};

/* Sends @len bytes with the row's offloads, which must reach the tap as @skbs. */
static struct peer *send_with_offloads(struct kunit *test, u32 len, u32 skbs)
{
	const struct offload_row *row = fx_row(test);
	struct peer *peer = peer_connect(test, NULL);
	netdev_features_t usual = peer->near->wanted_features;
	struct ib_sge sge = fx_sge(peer->data, 0, len);
	bool sent;

	set_features(peer->near, usual & ~row->off);
	fx_post_op(&peer->fx->a, 1, IB_WR_SEND, &sge, 1, 0, 0);
	sent = fx_wait_for(skb_queue_len_lockless(&peer->captured) >= skbs);
	/* This waits for the engine. */
	fx_qp_state(&peer->fx->a);
	set_features(peer->near, usual);
	KUNIT_ASSERT_TRUE(test, sent);
	KUNIT_EXPECT_EQ(test, skb_queue_len(&peer->captured), skbs);
	return peer;
}

FX_ROWS(single_packet_has_a_checksum_like_gso, fx_wire_types, offload_rows);

/* GRO lets a packet without a checksum pass those that it holds. */
static void single_packet_has_a_checksum_like_gso(struct kunit *test)
{
	const struct offload_row *row = fx_row(test);
	struct peer *peer = send_with_offloads(test, 4, 1);

	peer_expect(peer, RC(SEND_ONLY), DEVICE_PSN);
	KUNIT_EXPECT_EQ(test, !!((struct udphdr *)frame_udp(&peer->in))->check, row->summed);
}

FX_ROWS(message_is_sent, fx_wire_types, offload_rows);

/* The peer checks the ICRC of each packet as segmentation leaves it. */
static void message_is_sent(struct kunit *test)
{
	const struct offload_row *row = fx_row(test);
	struct peer *peer = send_with_offloads(test, PEER_REGION, row->skbs);

	for (u32 i = 0; i < PACKETS; i++) {
		struct packet packet = peer_receive(peer);

		KUNIT_ASSERT_EQ(test, packet.psn, PSN(DEVICE_PSN + i));
		FX_EXPECT_SAME(test, packet.payload, peer->data->data + i * MTU, MTU);
	}
}

FX_NO_ROWS(bulk_lets_another_qp_pass, fx_wire_types);

/* The answer to a READ has no window, so only the budget interrupts it. */
static void bulk_lets_another_qp_pass(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	struct fx *fx = peer->fx;
	struct fx_buf *bulk = fx_random_buf(fx, 2 * LONGEST_RUN * MTU, 1);
	struct ib_mr *mr = fx_register(&fx->a, bulk, 0, bulk->len, FX_ACCESS_RW);
	struct packet small = peer_request(peer, RC(RDMA_READ_REQUEST), 0, 0), large = small;
	struct gso *gso = gso_new(peer);
	u32 before = 0;

	fx_create_qp(&fx->b, IB_QPT_RC, &(struct fx_config){});
	fx_advance(&fx->b, &peer->path, IB_QPS_RTS);
	large.va = mr->iova;
	large.rkey = mr->rkey;
	large.dma_len = bulk->len;
	small.qpn = fx->b.qp->qp_num;
	gso_add(gso, large);
	gso_add(gso, small);
	gso_arrives(gso, U32_MAX);

	while (peer_receive(peer).opcode != RESPONSE(ONLY))
		before++;
	KUNIT_EXPECT_GT(test, before, 0);
	KUNIT_EXPECT_LE(test, before, LONGEST_RUN);
}

/* Returns once the peer's SEND has completed its receive. */
static void receive_one(struct peer *peer)
{
	fx_post_recv(&peer->fx->a, 1, NULL, 0);
	peer_send(peer, peer_request(peer, RC(SEND_ONLY), 0, 0));
	fx_expect_wc(peer->fx, peer->fx->a.recv_cq, 1, IB_WC_SUCCESS);
}

static void complete_answer(struct peer *peer, u32 exchange)
{
	peer_acknowledge(peer, DEVICE_PSN + exchange, ACK);
	fx_expect_wc(peer->fx, peer->fx->a.send_cq, 2, IB_WC_SUCCESS);
}

static struct peer *enter_pingpong(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);

	for (u32 exchange = 0; exchange < PINGPONG; exchange++) {
		receive_one(peer);
		peer_expect_ack(peer, peer->psn++, ACK);
		fx_post_op(&peer->fx->a, 2, IB_WR_SEND, NULL, 0, 0, 0);
		peer_expect(peer, RC(SEND_ONLY), DEVICE_PSN + exchange);
		complete_answer(peer, exchange);
	}
	return peer;
}

/*
 * A SEND is posted, but fenced behind a READ. That READ's response then comes in
 * one skb with the peer's SEND, so the answer is ready in the same run.
 */
static void expect_in_one_run(struct peer *peer, bool answer_first)
{
	struct ib_send_wr answer = { .opcode = IB_WR_SEND, .send_flags = IB_SEND_FENCE };
	struct gso *gso = gso_new(peer);

	fx_post_recv(&peer->fx->a, 1, NULL, 0);
	fx_post_op(&peer->fx->a, 2, IB_WR_RDMA_READ, NULL, 0, 0, 0);
	fx_post(&peer->fx->a, &answer);
	peer_expect(peer, RC(RDMA_READ_REQUEST), DEVICE_PSN + PINGPONG);
	gso_add(gso, (struct packet){ RESPONSE(ONLY), .psn = DEVICE_PSN + PINGPONG });
	gso_add(gso, peer_request(peer, RC(SEND_ONLY), 0, 0));
	gso_arrives(gso, U32_MAX);

	if (!answer_first)
		peer_expect_ack(peer, peer->psn, ACK);
	peer_expect(peer, RC(SEND_ONLY), DEVICE_PSN + PINGPONG + 1);
	if (answer_first)
		peer_expect_ack(peer, peer->psn, ACK);
}

FX_NO_ROWS(ack_is_delayed, fx_wire_types);

static void ack_is_delayed(struct kunit *test)
{
	expect_in_one_run(enter_pingpong(test), true);
}

FX_NO_ROWS(ack_delay_expires, fx_wire_types);

static void ack_delay_expires(struct kunit *test)
{
	struct peer *peer = enter_pingpong(test);

	receive_one(peer);
	peer_expect_ack(peer, peer->psn++, ACK);
	expect_in_one_run(peer, false);
}

static const struct ending_row {
	const char *name;
	bool destroy;
} ending_rows[] = {
	{ "error state" },
	{ "destruction", true },
};

FX_ROWS(ack_outlives_its_qp, fx_wire_types, ending_rows);

static void ack_outlives_its_qp(struct kunit *test)
{
	const struct ending_row *row = fx_row(test);
	struct peer *peer = enter_pingpong(test);

	receive_one(peer);
	if (row->destroy)
		fx_destroy_qp(&peer->fx->a);
	else
		fx_set_state(&peer->fx->a, IB_QPS_ERR);
	peer_expect_ack(peer, peer->psn, ACK);
}

FX_ROWS(last_request_is_sent, fx_wire_types, ending_rows);

/* A consumer may post and end the QP at once, as ib_isert does when it refuses a login. */
static void last_request_is_sent(struct kunit *test)
{
	const struct ending_row *row = fx_row(test);
	struct peer *peer = peer_connect(test, NULL);

	fx_post_op(&peer->fx->a, 1, IB_WR_SEND, NULL, 0, 0, 0);
	if (row->destroy)
		fx_destroy_qp(&peer->fx->a);
	else
		fx_set_state(&peer->fx->a, IB_QPS_ERR);
	peer_expect(peer, RC(SEND_ONLY), DEVICE_PSN);
}

FX_NO_ROWS(mapped_destination, fx_wire_types);

/* IPv6 to the mapped form of an IPv4 GID must not be taken for IPv4. */
static void mapped_destination(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	const struct fx_link *link = peer->fx->link;
	struct in6_addr from = { .s6_addr32[0] = link->far.addr[FX_IPV4].s6_addr32[3] };
	u64 before;

	peer_expect_silence(peer);
	before = fx_snmp(init_net.mib.ip_statistics, IPSTATS_MIB_REASMREQDS);
	/* Read as IPv4, a header with this next header and hop limit is a fragment's. */
	peer->out.family = FX_IPV6;
	peer_encode(peer, peer_request(peer, RC(SEND_ONLY), 0, 0));
	frame_seal(&peer->out, &from, &link->near.addr[FX_IPV4]);
	peer_transmit(peer, frame_size(&peer->out), frame_size(&peer->out));
	peer->out.family = FX_IPV4;
	peer_expect_silence(peer);
	KUNIT_EXPECT_EQ(test, fx_snmp(init_net.mib.ip_statistics, IPSTATS_MIB_REASMREQDS), before);
}

static struct kunit_case gso_cases[] = {
	FX_CASE(gso_skb_is_received),
	FX_CASE(damage_among_middle_packets),
	FX_CASE(gap_among_middle_packets),
	FX_CASE(middle_packets_overrun_a_write),
	FX_CASE(gso_skb_for_several_qps),
	FX_CASE(message_is_sent),
	FX_CASE(single_packet_has_a_checksum_like_gso),
	FX_CASE(bulk_lets_another_qp_pass),
	FX_CASE(ack_is_delayed),
	FX_CASE(ack_delay_expires),
	FX_CASE(ack_outlives_its_qp),
	FX_CASE(last_request_is_sent),
	FX_CASE(mapped_destination),
	{}
};

static struct kunit_suite gso_suite = {
	.name = "roce_gso",
	.test_cases = gso_cases,
};

kunit_test_suite(gso_suite);
