// SPDX-License-Identifier: GPL-2.0
/* The FPDUs that the device sends: their sizes, their place in TCP's segments, and markers. */

#include <linux/bitmap.h>
#include <linux/netdevice.h>
#include <net/ip.h>
#include <net/tcp.h>

#include "peer.h"

#define PEER_KEY	0x12345678
#define PEER_ADDR	0x11223344fffff000ULL
#define STREAM_SIZE	SZ_128K
#define LONGEST		36000

/* Where in the device's stream TCP began a segment, and where an FPDU began. */
struct tap {
	struct packet_type hook;
	__be16 port;
	u32 first_seq;
	DECLARE_BITMAP(segment_starts, STREAM_SIZE);
	DECLARE_BITMAP(fpdu_starts, STREAM_SIZE);
};

static int tap_packet(struct sk_buff *skb, struct net_device *netdev, struct packet_type *hook,
		      struct net_device *original)
{
	struct tap *tap = container_of(hook, struct tap, hook);
	struct {
		struct iphdr ip;
		struct tcphdr tcp;
	} head;

	if (!skb_copy_bits(skb, 0, &head, sizeof(head)) && head.ip.protocol == IPPROTO_TCP &&
	    head.tcp.dest == tap->port) {
		u32 len = skb->len - sizeof(head.ip) - __tcp_hdrlen(&head.tcp);
		u32 start = ntohl(head.tcp.seq) - tap->first_seq;

		for (u32 at = 0; at < len; at += skb_shinfo(skb)->gso_size ?: len)
			if (start + at < STREAM_SIZE)
				set_bit(start + at, tap->segment_starts);
	}
	consume_skb(skb);
	return NET_RX_SUCCESS;
}

KUNIT_DEFINE_ACTION_WRAPPER(remove_hook, dev_remove_pack, struct packet_type *);

/* The device has sent its Request, and no FPDU. */
static struct tap *tap_stream(struct mock *mock)
{
	struct tap *tap = kunit_kzalloc(mock->test, sizeof(*tap), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(mock->test, tap);
	tap->hook.type = htons(ETH_P_IP);
	tap->hook.dev = init_net.loopback_dev;
	tap->hook.func = tap_packet;
	tap->port = inet_sk(mock->sock->sk)->inet_sport;
	tap->first_seq = tcp_sk(mock->sock->sk)->rcv_nxt;
	dev_add_pack(&tap->hook);
	KUNIT_ASSERT_EQ(mock->test, 0,
			kunit_add_action_or_reset(mock->test, remove_hook, &tap->hook));
	return tap;
}

/* Gathers a message that must equal @want, and returns the length of its largest ULPDU. */
static u32 take_message(struct mock *mock, struct tap *tap, u8 opcode, const u8 *want, u32 len)
{
	u64 base = opcode == OP_SEND ? 0 : PEER_ADDR;
	u32 done = 0, largest = 0;
	struct segment seg;

	do {
		KUNIT_ASSERT_LT(mock->test, mock->taken, STREAM_SIZE);
		set_bit(mock->taken, tap->fpdu_starts);
		seg = mock_expect_segment(mock, opcode);
		KUNIT_EXPECT_EQ(mock->test, seg.stag, opcode == OP_SEND ? 0 : PEER_KEY);
		KUNIT_ASSERT_EQ(mock->test, seg.offset, base + done);
		KUNIT_ASSERT_LE(mock->test, seg.len, len - done);
		FX_EXPECT_SAME(mock->test, seg.payload, want + done, seg.len);
		done += seg.len;
		largest = max(largest, seg.len + (opcode == OP_SEND ? 18 : 14));
	} while (seg.more);
	KUNIT_EXPECT_EQ(mock->test, done, len);
	return largest;
}

/*
 * With an EMSS of 1448, the first leaves too little of its TCP segment for another FPDU, the
 * third exactly fills two, and the last crosses from one batch to the next.
 */
static const struct message {
	u8 opcode;
	u32 len;
} messages[] = {
	{ OP_SEND, 1400 }, { OP_WRITE, 1428 }, { OP_WRITE, 2 * 1428 }, { OP_SEND, 0 },
	{ OP_WRITE, 101 }, { OP_SEND, 5002 }, { OP_SEND, 703 }, { OP_WRITE, LONGEST },
};

/* One post, so that the messages share their batches. */
static void post_messages(struct fx *fx, const struct fx_buf *source)
{
	struct request {
		struct ib_rdma_wr rdma;
		struct ib_sge sge;
	} *requests = kunit_kcalloc(fx->test, ARRAY_SIZE(messages), sizeof(*requests), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(fx->test, requests);
	for (int i = 0; i < ARRAY_SIZE(messages); i++) {
		requests[i].sge = fx_sge(source, 0, messages[i].len);
		requests[i].rdma = (struct ib_rdma_wr){
			.wr.next = i + 1 < ARRAY_SIZE(messages) ? &requests[i + 1].rdma.wr : NULL,
			.wr.opcode = messages[i].opcode == OP_SEND ? IB_WR_SEND : IB_WR_RDMA_WRITE,
			.wr.sg_list = &requests[i].sge,
			.wr.num_sge = 1,
			.remote_addr = PEER_ADDR,
			.rkey = PEER_KEY,
		};
	}
	fx_post(&fx->a, &requests->rdma.wr);
}

/* A @mulpdu of 0 means that FPDUs may be large. */
static const struct size_row {
	const char *name;
	u32 emss;
	u8 flags;
	u32 mulpdu;
	const char *param, *value;
} size_rows[] = {
	{ "MTU 1500", 1448, 0, 1442 },
	{ "MTU 9000", 8948, 0, 8942 },
	{ "an EMSS that is no multiple of 4", 1399, 0, 1390 },
	{ "an EMSS below the least MULPDU", 100, 0, 128 },
	{ "max_ulpdu below the MULPDU", 1448, 0, 500, "max_ulpdu", "500" },
	{ "markers", 1448, FRAME_MARKERS, 1430 },
	{ "markers, and large FPDUs agreed", 1024, FRAME_MARKERS | FRAME_LARGE, 1010 },
	{ "large FPDUs agreed", 1448, FRAME_LARGE },
	{ "large FPDUs not offered", 1448, FRAME_LARGE, 1442, "large_fpdus", "N" },
};

FX_ROWS(fpdus_fit_the_segments, fx_iwarp_types, size_rows);

static void fpdus_fit_the_segments(struct kunit *test)
{
	const struct size_row *row = fx_row(test);
	struct mock *mock = mock_open(test, FX_IPV4);
	struct fx_buf *source = fx_random_buf(mock->fx, LONGEST, 1);
	u32 largest = 0, response;
	struct ib_mr *mr;
	struct tap *tap;

	if (row->param)
		control_set_param(mock->fx, row->param, row->value);
	mock->mss = row->emss + (init_net.ipv4.sysctl_tcp_timestamps ? TCPOLEN_TSTAMP_ALIGNED : 0);
	mock_connect_with(mock, &(struct frame){ V2 | row->flags, 2, USUAL_DEPTHS });
	mr = fx_register(&mock->fx->a, source, 0, LONGEST, FX_ACCESS_RW);
	tap = tap_stream(mock);

	post_messages(mock->fx, source);
	for (const struct message *m = messages; m < messages + ARRAY_SIZE(messages); m++)
		largest = max(largest, take_message(mock, tap, m->opcode, source->data, m->len));
	put_read(&mock->out, 1, &(struct ib_sge){ PEER_ADDR, 10000, PEER_KEY }, mr->rkey, mr->iova);
	mock_flush(mock);
	response = take_message(mock, tap, OP_RESPONSE, source->data, 10000);
	kunit_release_action(test, remove_hook, &tap->hook);

	if (!row->mulpdu) {
		KUNIT_EXPECT_GT(test, largest, row->emss);
		return;
	}
	KUNIT_EXPECT_EQ(test, largest, row->mulpdu);
	KUNIT_EXPECT_LE(test, response, row->mulpdu);
	KUNIT_EXPECT_GE(test, bitmap_weight(tap->segment_starts, STREAM_SIZE),
			mock->taken / row->emss);
	if (row->mulpdu < row->emss)
		KUNIT_EXPECT_TRUE(test, bitmap_subset(tap->segment_starts, tap->fpdu_starts,
						      STREAM_SIZE));
}

FX_NO_ROWS(marker_at_every_place, fx_iwarp_types);

/* The FPDUs have 28 bytes, and 508 lie between two markers. So those fall at every fourth byte. */
static void marker_at_every_place(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);
	struct fx *fx = mock->fx;
	struct fx_buf *source = fx_random_buf(fx, 3, 1);
	struct ib_sge sge = fx_sge(source, 0, 3);

	mock_connect_with(mock, &(struct frame){ V2 | FRAME_MARKERS, 2, USUAL_DEPTHS });
	for (u32 msn = 1; msn <= 128; msn++) {
		struct segment seg;

		fx_post_op(&fx->a, msn, IB_WR_SEND, &sge, 1, 0, 0);
		seg = mock_expect_segment(mock, OP_SEND);
		KUNIT_ASSERT_EQ(test, seg.msn, msn);
		KUNIT_ASSERT_EQ(test, seg.len, 3);
		FX_EXPECT_SAME(test, seg.payload, source->data, 3);
		fx_expect_wc(fx, fx->a.send_cq, msn, IB_WC_SUCCESS);
	}
	KUNIT_EXPECT_EQ(test, mock->taken, 128 * 28 + 8 * 4);
}

static struct kunit_case framing_cases[] = {
	FX_CASE(fpdus_fit_the_segments),
	FX_CASE(marker_at_every_place),
	{}
};

static struct kunit_suite framing_suite = {
	.name = "iwarp_framing",
	.test_cases = framing_cases,
};

kunit_test_suite(framing_suite);
