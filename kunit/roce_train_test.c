// SPDX-License-Identifier: GPL-2.0
/* Trains of packets, to and from the mock peer, and the ACK that rides in one. */

#include <linux/udp.h>
#include <linux/unaligned.h>
#include <net/ip.h>
#include <net/ipv6.h>

#include "peer.h"

#define MTU		PEER_MTU
#define PACKETS		(PEER_REGION / MTU)
#define DIALOGUE	64
/* The most that one run of an engine sends: its budget, and a last burst. */
#define LONGEST_RUN	(128 + 64)

struct train {
	struct peer *peer;
	bool equal_ids;
	u32 count, stride, outer, len;
	u8 bytes[(PACKETS + 1) * 1100];
};

static struct train *train_new(struct peer *peer)
{
	struct train *train = kunit_kzalloc(peer->test, sizeof(*train), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(peer->test, train);
	train->peer = peer;
	return train;
}

/* Each packet has the ICRC that it would have after segmentation. */
static void train_add(struct train *train, struct packet packet)
{
	u16 id = 0xfffe + (train->equal_ids ? 0 : train->count);
	struct frame *frame = &train->peer->out;

	peer_encode(train->peer, packet);
	peer_seal(train->peer);
	if (frame->family == FX_IPV4)
		((struct iphdr *)frame->bytes)->id = htons(id);
	frame_set_icrc(frame);
	if (!train->count++) {
		train->outer = frame_bth(frame) - frame->bytes;
		train->len = train->outer;
		train->stride = frame->len + ICRC_SIZE;
		memcpy(train->bytes, frame->bytes, train->outer);
	}
	memcpy(train->bytes + train->len, frame_bth(frame), frame->len + ICRC_SIZE);
	train->len += frame->len + ICRC_SIZE;
}

static void train_set_lengths(struct train *train)
{
	struct udphdr *udp = (struct udphdr *)(train->bytes + train->outer) - 1;
	struct iphdr *ip = (struct iphdr *)train->bytes;

	udp->len = htons(train->len - train->outer + sizeof(*udp));
	if (train->peer->out.family == FX_IPV6) {
		((struct ipv6hdr *)train->bytes)->payload_len = udp->len;
		return;
	}
	ip->tot_len = htons(train->len);
	ip_send_check(ip);
}

/* Hands it to the device's netdev as GRO would, with all but @linear bytes in pages. */
static void train_arrives(struct train *train, u32 linear)
{
	struct peer *peer = train->peer;
	struct sk_buff *skb;
	int error;

	linear = clamp(linear, train->outer, train->len);
	skb = alloc_skb_with_frags(ETH_HLEN + linear, train->len - linear, 0, &error, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(peer->test, skb);
	memset(skb->data, 0, ETH_HLEN);
	skb_reset_mac_header(skb);
	skb_reserve(skb, ETH_HLEN);
	skb_put(skb, linear);
	skb->data_len = train->len - linear;
	skb->len = train->len;
	train_set_lengths(train);
	skb_store_bits(skb, 0, train->bytes, train->len);
	skb->dev = peer->near;
	skb->protocol = htons(peer->out.family == FX_IPV4 ? ETH_P_IP : ETH_P_IPV6);
	skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
	skb_shinfo(skb)->gso_size = train->stride;
	skb_shinfo(skb)->gso_segs = train->count;
	KUNIT_ASSERT_EQ(peer->test, netif_rx(skb), NET_RX_SUCCESS);
	train->count = 0;
}

/* Packets @first to @end of a SEND that fills the region, but for its last five bytes. */
static void train_add_send(struct train *train, u32 first, u32 end)
{
	for (u32 i = first; i < end; i++) {
		bool last = i == PACKETS - 1;
		u8 opcode = last ? RC(SEND_LAST) : i ? RC(SEND_MIDDLE) : RC(SEND_FIRST);
		struct packet packet = peer_request(train->peer, opcode, i * MTU, MTU - 5 * last);

		packet.psn += i;
		packet.ack_request = last;
		train_add(train, packet);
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
} layout_rows[] = {
	{ "in one piece", FX_IPV4, U32_MAX },
	{ "in pages", FX_IPV4 },
	{ "cut in a base header", FX_IPV4, 28 + 1040 + 6 },
	{ "with equal IDs", FX_IPV4, U32_MAX, true },
	{ "IPv6", FX_IPV6, 2000 },
};

FX_ROWS(train_is_received, fx_wire_types, layout_rows);

/* Both the PSN and the ID wrap within it. */
static void train_is_received(struct kunit *test)
{
	const struct layout_row *row = fx_row(test);
	struct peer *peer = peer_connect(test, &(struct fx_path){ .family = row->family });
	struct train *train = train_new(peer);

	train->equal_ids = row->equal_ids;
	post_region(peer);
	train_add_send(train, 0, PACKETS);
	train_arrives(train, row->linear);
	expect_whole_send(peer);
}

FX_NO_ROWS(damage_within_a_burst, fx_wire_types);

/* What comes before it counts. The retransmission begins earlier than it needs to. */
static void damage_within_a_burst(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	struct train *train = train_new(peer);

	post_region(peer);
	train_add_send(train, 0, PACKETS);
	train->bytes[train->outer + 4 * train->stride + 100] ^= 1;
	train_arrives(train, U32_MAX);
	peer_expect_ack(peer, peer->psn + 4, NAK_SEQUENCE);
	KUNIT_EXPECT_TRUE(test, fx_is_blank(peer->region, 4 * MTU, 4 * MTU));

	train_add_send(train, 2, PACKETS);
	train_arrives(train, U32_MAX);
	expect_whole_send(peer);
}

FX_NO_ROWS(gap_within_a_burst, fx_wire_types);

static void gap_within_a_burst(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	struct train *train = train_new(peer);

	post_region(peer);
	train_add_send(train, 0, 3);
	train_add_send(train, 4, PACKETS);
	train_arrives(train, U32_MAX);
	peer_expect_ack(peer, peer->psn + 3, NAK_SEQUENCE);
	expect_stored(peer, 3 * MTU);
}

FX_NO_ROWS(burst_overruns_its_write, fx_wire_types);

static void burst_overruns_its_write(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	struct packet packet = peer_request(peer, RC(RDMA_WRITE_FIRST), 0, MTU);
	struct train *train = train_new(peer);

	packet.dma_len = 3 * MTU;
	peer_send(peer, packet);
	peer_expect_ack(peer, packet.psn, ACK);
	packet.opcode = RC(RDMA_WRITE_MIDDLE);
	packet.ack_request = false;
	while (++packet.psn < peer->psn + 4)
		train_add(train, packet);
	train_arrives(train, U32_MAX);
	peer_expect_ack(peer, peer->psn + 1, NAK_INVALID);
	expect_stored(peer, MTU);
}

FX_NO_ROWS(train_for_several_qps, fx_wire_types);

/* The other QP does not exist, and the train ends in a scrap. */
static void train_for_several_qps(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	struct packet other = peer_request(peer, RC(SEND_ONLY), MTU, MTU);
	struct train *train = train_new(peer);

	other.qpn = peer->fx->a.qp->qp_num + 1;
	post_region(peer);
	train_add(train, other);
	train_add_send(train, 0, 3);
	train_add(train, other);
	train_add_send(train, 3, 5);
	train->len += 8;
	train_arrives(train, U32_MAX);
	FX_AWAIT(test, !fx_is_blank(peer->region, 4 * MTU, MTU), "the fifth packet");

	train_add_send(train, 5, PACKETS);
	train_arrives(train, U32_MAX);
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

FX_ROWS(lone_packet_is_summed_like_a_train, fx_wire_types, offload_rows);

/* GRO lets a packet without a checksum pass those that it holds. */
static void lone_packet_is_summed_like_a_train(struct kunit *test)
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
	struct train *train = train_new(peer);
	u32 before = 0;

	fx_create_qp(&fx->b, IB_QPT_RC, &(struct fx_config){});
	fx_advance(&fx->b, &peer->path, IB_QPS_RTS);
	large.va = mr->iova;
	large.rkey = mr->rkey;
	large.dma_len = bulk->len;
	small.qpn = fx->b.qp->qp_num;
	train_add(train, large);
	train_add(train, small);
	train_arrives(train, U32_MAX);

	while (peer_receive(peer).opcode != RESPONSE(ONLY))
		before++;
	KUNIT_EXPECT_GT(test, before, 0);
	KUNIT_EXPECT_LE(test, before, LONGEST_RUN);
}

/* The peer's SEND, up to its completion. */
static void peer_speaks(struct peer *peer)
{
	fx_post_recv(&peer->fx->a, 1, NULL, 0);
	peer_send(peer, peer_request(peer, RC(SEND_ONLY), 0, 0));
	fx_expect_wc(peer->fx, peer->fx->a.recv_cq, 1, IB_WC_SUCCESS);
}

static void finish_turn(struct peer *peer, u32 turn)
{
	peer_acknowledge(peer, DEVICE_PSN + turn, ACK);
	fx_expect_wc(peer->fx, peer->fx->a.send_cq, 2, IB_WC_SUCCESS);
}

static struct peer *open_dialogue(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);

	for (u32 turn = 0; turn < DIALOGUE; turn++) {
		peer_speaks(peer);
		peer_expect_ack(peer, peer->psn++, ACK);
		fx_post_op(&peer->fx->a, 2, IB_WR_SEND, NULL, 0, 0, 0);
		peer_expect(peer, RC(SEND_ONLY), DEVICE_PSN + turn);
		finish_turn(peer, turn);
	}
	return peer;
}

/*
 * A SEND is posted, but fenced behind a READ. That READ's response then comes in
 * one train with the peer's SEND, so the answer is ready in the same run.
 */
static void expect_in_one_run(struct peer *peer, bool answer_first)
{
	struct ib_send_wr answer = { .opcode = IB_WR_SEND, .send_flags = IB_SEND_FENCE };
	struct train *train = train_new(peer);

	fx_post_recv(&peer->fx->a, 1, NULL, 0);
	fx_post_op(&peer->fx->a, 2, IB_WR_RDMA_READ, NULL, 0, 0, 0);
	fx_post(&peer->fx->a, &answer);
	peer_expect(peer, RC(RDMA_READ_REQUEST), DEVICE_PSN + DIALOGUE);
	train_add(train, (struct packet){ RESPONSE(ONLY), .psn = DEVICE_PSN + DIALOGUE });
	train_add(train, peer_request(peer, RC(SEND_ONLY), 0, 0));
	train_arrives(train, U32_MAX);

	if (!answer_first)
		peer_expect_ack(peer, peer->psn, ACK);
	peer_expect(peer, RC(SEND_ONLY), DEVICE_PSN + DIALOGUE + 1);
	if (answer_first)
		peer_expect_ack(peer, peer->psn, ACK);
}

FX_NO_ROWS(ack_follows_the_answer, fx_wire_types);

static void ack_follows_the_answer(struct kunit *test)
{
	expect_in_one_run(open_dialogue(test), true);
}

FX_NO_ROWS(ack_gives_up_waiting, fx_wire_types);

static void ack_gives_up_waiting(struct kunit *test)
{
	struct peer *peer = open_dialogue(test);

	peer_speaks(peer);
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
	struct peer *peer = open_dialogue(test);

	peer_speaks(peer);
	if (row->destroy)
		fx_destroy_qp(&peer->fx->a);
	else
		fx_set_state(&peer->fx->a, IB_QPS_ERR);
	peer_expect_ack(peer, peer->psn, ACK);
}

FX_ROWS(last_word_is_sent, fx_wire_types, ending_rows);

/* As ib_isert does when it refuses a login. */
static void last_word_is_sent(struct kunit *test)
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

/* IPv6 to the mapped form of an IPv4 GID must not be given the route of its last peer. */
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

static struct kunit_case train_cases[] = {
	FX_CASE(train_is_received),
	FX_CASE(damage_within_a_burst),
	FX_CASE(gap_within_a_burst),
	FX_CASE(burst_overruns_its_write),
	FX_CASE(train_for_several_qps),
	FX_CASE(message_is_sent),
	FX_CASE(lone_packet_is_summed_like_a_train),
	FX_CASE(bulk_lets_another_qp_pass),
	FX_CASE(ack_follows_the_answer),
	FX_CASE(ack_gives_up_waiting),
	FX_CASE(ack_outlives_its_qp),
	FX_CASE(last_word_is_sent),
	FX_CASE(mapped_destination),
	{}
};

static struct kunit_suite train_suite = {
	.name = "roce_train",
	.test_cases = train_cases,
};

kunit_test_suite(train_suite);
