// SPDX-License-Identifier: GPL-2.0
/* What loss and delay do to a requester's window and probes, as the mock peer sees them. */

#include <linux/delay.h>

#include "control.h"
#include "peer.h"

#define MTU		256
#define MESSAGE		(600 * MTU)
/* 69 s, so whatever is repeated sooner is a probe. */
#define LONG_TIMEOUT	24

static struct peer *start_write(struct kunit *test, u32 len, u8 timeout, u8 retries)
{
	struct peer *peer = peer_connect(test, &(struct fx_path){
		.mtu = IB_MTU_256, .timeout = timeout, .retries = retries
	});
	struct ib_sge sge = fx_sge(fx_random_buf(peer->fx, len, 1), 0, len);

	fx_post_op(&peer->fx->a, 1, IB_WR_RDMA_WRITE, &sge, 1, 0, 0);
	return peer;
}

/* Exactly @count packets from number @first on, of which one at least asks for an ACK. */
static void expect_window(struct peer *peer, u32 first, u32 count)
{
	bool asked = false;

	for (u32 i = first; i < first + count; i++) {
		struct packet packet = peer_receive(peer);

		KUNIT_ASSERT_EQ(peer->test, packet.psn, PSN(DEVICE_PSN + i));
		asked |= packet.ack_request;
	}
	KUNIT_EXPECT_TRUE(peer->test, asked);
	peer_expect_silence(peer);
}

FX_NO_ROWS(window_halves_and_grows, fx_refnic_roce_type);

static void window_halves_and_grows(struct kunit *test)
{
	static const u32 windows[] = { 128, 64, 32, 16, 8, 8 };
	struct peer *peer = start_write(test, MESSAGE, 0, 7);
	u32 sent = 8;

	expect_window(peer, 0, 256);
	for (size_t i = 0; i < ARRAY_SIZE(windows); i++) {
		peer_acknowledge(peer, DEVICE_PSN, NAK_SEQUENCE);
		expect_window(peer, 0, windows[i]);
	}
	for (u32 window = 9; window < 12; sent += window++) {
		peer_acknowledge(peer, DEVICE_PSN + sent - 1, ACK);
		expect_window(peer, sent, window);
	}
}

FX_NO_ROWS(read_keeps_to_the_window, fx_refnic_roce_type);

/* Five losses leave a window of 8 packets. */
static void read_keeps_to_the_window(struct kunit *test)
{
	struct peer *peer = start_write(test, 1, 0, 7);
	struct ib_sge sink = fx_sge(peer->region, 0, 20 * MTU);

	expect_window(peer, 0, 1);
	for (int i = 0; i < 5; i++) {
		peer_acknowledge(peer, DEVICE_PSN, NAK_SEQUENCE);
		expect_window(peer, 0, 1);
	}
	peer_acknowledge(peer, DEVICE_PSN, ACK);
	fx_expect_wc(peer->fx, peer->fx->a.send_cq, 1, IB_WC_SUCCESS);

	fx_post_op(&peer->fx->a, 2, IB_WR_RDMA_READ, &sink, 1, 0, 0);
	KUNIT_EXPECT_EQ(test, peer_expect(peer, RC(RDMA_READ_REQUEST), DEVICE_PSN + 1).dma_len,
			8 * MTU);
	peer_expect_silence(peer);
}

static const struct slow_row {
	const char *name;
	u32 flight;			/* in the round trip that is timed */
	u32 windows[6];			/* after each loss */
} slow_rows[] = {
	{ "it has no floor", 1, { 17, 12, 8, 5, 2 } },
	{ "a large window grows no faster", 120, { 128, 64 } },
};

FX_ROWS(window_on_a_slow_path, fx_refnic_roce_type, slow_rows);

/*
 * The first WRITE shows what a long path holds, and the empty one after it must not lower that.
 * After the losses, three acknowledged windows are too few for growth.
 */
static void window_on_a_slow_path(struct kunit *test)
{
	const struct slow_row *row = fx_row(test);
	struct peer *peer = start_write(test, row->flight * MTU, 0, 7);
	struct ib_sge sge = fx_sge(fx_random_buf(peer->fx, MESSAGE, 1), 0, MESSAGE);
	u32 sent = row->flight, window = 256;

	expect_window(peer, 0, sent);
	msleep(500);
	peer_acknowledge(peer, DEVICE_PSN + sent - 1, ACK);
	fx_expect_wc(peer->fx, peer->fx->a.send_cq, 1, IB_WC_SUCCESS);
	/* A new tick begins, in which the QP takes another sample. */
	msleep(20);
	fx_post_op(&peer->fx->a, 1, IB_WR_RDMA_WRITE, NULL, 0, 0, 0);
	peer_receive(peer);
	peer_acknowledge(peer, DEVICE_PSN + sent++, ACK);
	fx_expect_wc(peer->fx, peer->fx->a.send_cq, 1, IB_WC_SUCCESS);

	fx_post_op(&peer->fx->a, 2, IB_WR_RDMA_WRITE, &sge, 1, 0, 0);
	expect_window(peer, sent, window);
	for (const u32 *next = row->windows; *next; next++) {
		window = *next;
		peer_acknowledge(peer, DEVICE_PSN + sent, NAK_SEQUENCE);
		expect_window(peer, sent, window);
	}
	for (int i = 0; i < 3; i++) {
		sent += window;
		peer_acknowledge(peer, DEVICE_PSN + sent - 1, ACK);
		expect_window(peer, sent, window);
	}
}

FX_NO_ROWS(window_follows_the_path, fx_refnic_roce_type);

/* It doubles while the round trip stays short, and falls back when that shows a queue. */
static void window_follows_the_path(struct kunit *test)
{
	ktime_t start = ktime_get();
	struct peer *peer = start_write(test, 2 * MESSAGE, 0, 7);
	s64 first_ms;

	expect_window(peer, 0, 256);
	/* A new tick begins, in which the QP takes another sample. */
	msleep(20);
	peer_acknowledge(peer, DEVICE_PSN + 255, ACK);
	FX_AWAIT(test, !skb_queue_empty_lockless(&peer->captured), "the device sends nothing");
	first_ms = ktime_ms_delta(ktime_get(), start);

	expect_window(peer, 256, 512);
	msleep(4 * first_ms);
	peer_acknowledge(peer, DEVICE_PSN + 767, ACK);
	for (u32 i = 768; i < 768 + 3 * 512 / 8; i++)
		KUNIT_ASSERT_EQ(test, peer_receive(peer).psn, PSN(DEVICE_PSN + i));
}

FX_NO_ROWS(jitter_leaves_a_window, fx_refnic_roce_type);

/* Each long round trip on a quiet QP shrinks the window for a while, but never from less. */
static void jitter_leaves_a_window(struct kunit *test)
{
	struct peer *peer = peer_connect(test, &(struct fx_path){ .mtu = IB_MTU_256 });
	struct ib_sge sge = fx_sge(fx_random_buf(peer->fx, MESSAGE, 1), 0, MESSAGE);
	static const u32 pauses_ms[] = { 1050, 0, 1050 };
	u32 sent = 0;

	for (; sent <= ARRAY_SIZE(pauses_ms); sent++) {
		u32 pause = sent ? pauses_ms[sent - 1] : 0;

		msleep(pause + 10);
		fx_post_op(&peer->fx->a, 1, IB_WR_RDMA_WRITE, NULL, 0, 0, 0);
		peer_receive(peer);
		if (pause)
			msleep(50);
		peer_acknowledge(peer, DEVICE_PSN + sent, ACK);
		fx_expect_wc(peer->fx, peer->fx->a.send_cq, 1, IB_WC_SUCCESS);
	}
	fx_post_op(&peer->fx->a, 2, IB_WR_RDMA_WRITE, &sge, 1, 0, 0);
	for (u32 i = 0; i < 3 * 256 / 8; i++)
		KUNIT_ASSERT_EQ(test, peer_receive(peer).psn, PSN(DEVICE_PSN + sent + i));
}

/* A WRITE of three packets has gone out, and then its first packet @probes times more. */
static struct peer *await_probes(struct kunit *test, u8 retries, unsigned int probes)
{
	struct peer *peer = start_write(test, 3 * MTU, LONG_TIMEOUT, retries);

	for (u32 i = 0; i < 3; i++)
		KUNIT_ASSERT_EQ(test, peer_receive(peer).psn, PSN(DEVICE_PSN + i));
	while (probes--) {
		struct packet probe = peer_expect(peer, RC(RDMA_WRITE_FIRST), DEVICE_PSN);

		KUNIT_EXPECT_TRUE(test, probe.ack_request);
	}
	return peer;
}

FX_NO_ROWS(probe_finds_lost_packets, fx_refnic_roce_type);

/* There are more probes than retries. A slow guest may send yet more before it hears the ACK. */
static void probe_finds_lost_packets(struct kunit *test)
{
	struct peer *peer = await_probes(test, 1, 3);
	struct packet packet;

	peer_acknowledge(peer, DEVICE_PSN, ACK);
	do
		packet = peer_receive(peer);
	while (packet.psn == DEVICE_PSN);
	KUNIT_EXPECT_EQ(test, packet.psn, PSN(DEVICE_PSN + 1));
	peer_expect(peer, RC(RDMA_WRITE_LAST), DEVICE_PSN + 2);
	peer_acknowledge(peer, DEVICE_PSN + 2, ACK);
	fx_expect_wc(peer->fx, peer->fx->a.send_cq, 1, IB_WC_SUCCESS);
}

FX_NO_ROWS(probe_finds_a_lost_ack, fx_refnic_roce_type);

static void probe_finds_a_lost_ack(struct kunit *test)
{
	struct peer *peer = await_probes(test, 7, 1);
	struct packet packet;

	peer_acknowledge(peer, DEVICE_PSN + 2, ACK);
	fx_expect_wc(peer->fx, peer->fx->a.send_cq, 1, IB_WC_SUCCESS);
	while (peer_poll(peer, &packet))
		KUNIT_EXPECT_EQ(test, packet.psn, DEVICE_PSN);
	peer_expect_silence(peer);
}

FX_NO_ROWS(late_ack_repeats_nothing, fx_refnic_roce_type);

/* With no round trip known, the ACK may be that of the first copy, and more may follow it. */
static void late_ack_repeats_nothing(struct kunit *test)
{
	struct peer *peer = await_probes(test, 7, 4);

	peer_acknowledge(peer, DEVICE_PSN, ACK);
	peer_expect_silence(peer);
	peer_acknowledge(peer, DEVICE_PSN + 2, ACK);
	fx_expect_wc(peer->fx, peer->fx->a.send_cq, 1, IB_WC_SUCCESS);
	fx_post_op(&peer->fx->a, 2, IB_WR_SEND, NULL, 0, 0, 0);
	peer_expect(peer, RC(SEND_ONLY), DEVICE_PSN + 3);
}

static struct kunit_case congestion_cases[] = {
	FX_CASE(window_halves_and_grows),
	FX_CASE(read_keeps_to_the_window),
	FX_CASE(window_on_a_slow_path),
	FX_CASE(window_follows_the_path),
	FX_CASE(jitter_leaves_a_window),
	FX_CASE(probe_finds_lost_packets),
	FX_CASE(probe_finds_a_lost_ack),
	FX_CASE(late_ack_repeats_nothing),
	{}
};

static struct kunit_suite congestion_suite = {
	.name = "roce_congestion",
	.test_cases = congestion_cases,
};

kunit_test_suite(congestion_suite);
