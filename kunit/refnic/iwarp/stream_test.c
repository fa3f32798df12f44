// SPDX-License-Identifier: GPL-2.0
/* A valid iWARP stream, however it is cut: what arrives, and what is sent. */

#include <linux/delay.h>
#include <linux/unaligned.h>

#include "peer.h"
#include "signature.h"

#define PEER_KEY	0x12345678
#define PEER_ADDR	0x1122334455667788ULL

/* The device has read the first @cut bytes before it gets the rest. */
static void flush_in_two(struct mock *mock, u32 cut)
{
	mock_write(mock, mock->out.bytes, cut);
	mock_await_consumed(mock);
	mock_write(mock, mock->out.bytes + cut, mock->out.len - cut);
	mock->out.len = 0;
}

/* Gathers a tagged message, and checks that its segments follow each other. */
static void expect_tagged(struct mock *mock, u8 opcode, const u8 *want, u32 len, u32 max_payload)
{
	struct segment seg;
	u32 done = 0;

	do {
		seg = mock_expect_segment(mock, opcode);
		KUNIT_EXPECT_EQ(mock->test, seg.stag, PEER_KEY);
		KUNIT_EXPECT_EQ(mock->test, seg.offset, PEER_ADDR + done);
		KUNIT_ASSERT_LE(mock->test, seg.len, min(len - done, max_payload));
		FX_EXPECT_SAME(mock->test, seg.payload, want + done, seg.len);
		done += seg.len;
	} while (seg.more);
	KUNIT_EXPECT_EQ(mock->test, done, len);
}

/* Every kind of message, with every amount of padding. Together they fill the sink. */
static void put_every_message(struct mock *mock, u32 round, const u8 *data,
			      const struct ib_mr *mr)
{
	const struct segment segments[] = {
		{ OP_SEND, true, .msn = round, .payload = data, .len = 3 },
		{ OP_WRITE, .stag = mr->rkey, .offset = mr->iova + 8, .payload = data + 8,
		  .len = 6 },
		{ OP_RESPONSE, .stag = mr->rkey, .offset = mr->iova + 14, .payload = data + 14,
		  .len = 4 },
		{ OP_SEND_SE, .msn = round, .offset = 3, .payload = data + 3, .len = 5 },
	};

	for (int i = 0; i < ARRAY_SIZE(segments); i++)
		put_segment(&mock->out, &segments[i]);
	put_read(&mock->out, round, &(struct ib_sge){ PEER_ADDR, 18, PEER_KEY }, mr->rkey,
		 mr->iova);
}

FX_NO_ROWS(split_at_every_byte, fx_iwarp_types);

static void split_at_every_byte(struct kunit *test)
{
	struct mock *mock = mock_pair(test);
	struct fx *fx = mock->fx;
	struct fx_buf *sink = fx_blank_buf(fx, 18);
	struct ib_mr *mr = fx_register(&fx->a, sink, 0, 18, FX_ACCESS_RW);
	struct ib_sge recv = fx_sge(sink, 0, 8), read = { mr->iova + 14, 4, mr->lkey };
	u32 cut = 0, len;
	u8 data[18];

	do {
		fx_fill(data, sizeof(data), ++cut);
		fx_post_recv(&fx->a, cut, &recv, 1);
		fx_post_op(&fx->a, cut, IB_WR_RDMA_READ, &read, 1, PEER_ADDR, PEER_KEY);
		KUNIT_ASSERT_EQ(test, mock_expect_segment(mock, OP_READ).msn, cut);

		put_every_message(mock, cut, data, mr);
		len = mock->out.len;
		flush_in_two(mock, cut);

		expect_tagged(mock, OP_RESPONSE, data, sizeof(data), U32_MAX);
		fx_expect_wc(fx, fx->a.send_cq, cut, IB_WC_SUCCESS);
		KUNIT_ASSERT_EQ(test, 8,
				fx_expect_wc(fx, fx->a.recv_cq, cut, IB_WC_SUCCESS).byte_len);
		FX_EXPECT_SAME(test, sink->data, data, sizeof(data));
	} while (cut + 1 < len);
}

FX_NO_ROWS(largest_fpdu, fx_iwarp_types);

static void largest_fpdu(struct kunit *test)
{
	const u32 len = SZ_64K - 20;
	struct mock *mock = mock_pair(test);
	struct fx *fx = mock->fx;
	struct fx_buf *source = fx_random_buf(fx, len, 1), *sink = fx_blank_buf(fx, len);
	struct ib_mr *mr = fx_register(&fx->a, sink, 0, len, FX_ACCESS_RW);

	fx_post_recv(&fx->a, 1, NULL, 0);
	put_segment(&mock->out, &(struct segment){
		OP_WRITE, .stag = mr->rkey, .offset = mr->iova, .payload = source->data, .len = len
	});
	put_segment(&mock->out, &(struct segment){ OP_SEND, .msn = 1 });
	mock_flush(mock);
	fx_expect_wc(fx, fx->a.recv_cq, 1, IB_WC_SUCCESS);
	FX_EXPECT_SAME(test, sink->data, source->data, len);
}

FX_NO_ROWS(long_pauses, fx_iwarp_types);

/* An idle QP frees its buffers, but not one that holds a part of an FPDU. */
static void long_pauses(struct kunit *test)
{
	static const u32 cuts[] = { 60, 0 };
	struct mock *mock = mock_pair(test);
	struct fx *fx = mock->fx;

	mock_exchange_messages(mock, 1);
	for (u32 i = 0; i < ARRAY_SIZE(cuts); i++) {
		struct fx_buf *source = fx_random_buf(fx, 100, i), *sink = fx_blank_buf(fx, 100);
		struct ib_sge sge = fx_sge(sink, 0, 100);

		fx_post_recv(&fx->a, 1, &sge, 1);
		put_segment(&mock->out, &(struct segment){
			OP_SEND, .msn = 2 + i, .payload = source->data, .len = 100
		});
		mock_write(mock, mock->out.bytes, cuts[i]);
		msleep(1200);
		/* A buffer that was freed must not come back with its bytes. */
		for (int taken = 0; taken < 16; taken++)
			KUNIT_ASSERT_NOT_NULL(test, kunit_kzalloc(test, SZ_64K, GFP_KERNEL));
		mock_write(mock, mock->out.bytes + cuts[i], mock->out.len - cuts[i]);
		mock->out.len = 0;
		fx_expect_wc(fx, fx->a.recv_cq, 1, IB_WC_SUCCESS);

		fx_post_op(&fx->a, 2, IB_WR_SEND, &sge, 1, 0, 0);
		FX_EXPECT_SAME(test, mock_expect_segment(mock, OP_SEND).payload, source->data, 100);
		fx_expect_wc(fx, fx->a.send_cq, 2, IB_WC_SUCCESS);
	}
}

static const struct image_format protected = { TYPE1_IP, TYPE1 };

/* Sends the wire's side of an image as two FPDUs, and cuts the stream within the second. */
static void write_image(struct mock *mock, struct signed_mr *s, u32 cut, u32 msn)
{
	const struct image_bytes *wire = &s->image->wire;
	struct fx *fx = mock->fx;
	u32 first;

	signed_activate(s, &fx->a);
	fx_post_recv(&fx->a, 1, NULL, 0);
	put_segment(&mock->out, &(struct segment){
		OP_WRITE, true, .stag = s->mr->rkey, .payload = wire->bytes, .len = cut
	});
	first = mock->out.len;
	put_segment(&mock->out, &(struct segment){
		OP_WRITE, .stag = s->mr->rkey, .offset = cut, .payload = wire->bytes + cut,
		.len = wire->len - cut
	});
	put_segment(&mock->out, &(struct segment){ OP_SEND_INV, .stag = s->mr->rkey, .msn = msn });
	flush_in_two(mock, first + 16 + 3);
	fx_expect_wc(fx, fx->a.recv_cq, 1, IB_WC_SUCCESS);
}

FX_NO_ROWS(tuple_split_on_arrival, fx_iwarp_types);

static void tuple_split_on_arrival(struct kunit *test)
{
	struct mock *mock = mock_pair(test);
	struct signed_mr *s = signed_new(mock->fx, image_new(test, &protected, 2));
	u32 msn = 1;

	for (u32 cut = 507; cut <= 521; cut++) {
		write_image(mock, s, cut, msn++);
		signed_expect_clean(s);
		signed_expect_stored(s);
	}
	image_flip(s->image, true, 0, REF_BITS(1));
	for (u32 cut = 507; cut <= 521; cut++) {
		write_image(mock, s, cut, msn++);
		signed_expect_error(s, IB_SIG_BAD_REFTAG, 0);
	}
}

static const struct limit_row {
	const char *name;
	const char *max_ulpdu;
	u32 payload;
} limit_rows[] = {
	{ "in a block", "128", 114 },
	{ "in the guard", "527", 513 },
	{ "in the reference tag", "532", 518 },
};

FX_ROWS(tuple_split_on_departure, fx_iwarp_types, limit_rows);

static void tuple_split_on_departure(struct kunit *test)
{
	const struct limit_row *row = fx_row(test);
	struct mock *mock = mock_open(test, FX_IPV4);
	struct fx *fx = mock->fx;
	struct signed_mr *s = signed_new(fx, image_new(test, &protected, 3));
	const struct image_bytes *wire = &s->image->wire;
	struct ib_sge sge = { 0, wire->len };

	control_set_param(mock->fx, "max_ulpdu", row->max_ulpdu);
	mock_connect(mock);
	signed_load(s);
	signed_activate(s, &fx->a);
	sge.lkey = s->mr->lkey;

	fx_post_op(&fx->a, 1, IB_WR_RDMA_WRITE, &sge, 1, PEER_ADDR, PEER_KEY);
	expect_tagged(mock, OP_WRITE, wire->bytes, wire->len, row->payload);
	put_read(&mock->out, 1, &(struct ib_sge){ PEER_ADDR, wire->len, PEER_KEY }, sge.lkey, 0);
	mock_flush(mock);
	expect_tagged(mock, OP_RESPONSE, wire->bytes, wire->len, row->payload);
	signed_expect_clean(s);
}

FX_NO_ROWS(sizes_around_a_segment, fx_iwarp_types);

/* A segment has room for 110 bytes of a SEND, and for 114 of a WRITE or a Read Response. */
static void sizes_around_a_segment(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);

	control_set_param(mock->fx, "max_ulpdu", "128");
	fx_connect(mock->fx, &(struct fx_config){ .create_flags = IB_QP_CREATE_INTEGRITY_EN });
	signed_carry_sizes(mock->fx, 109, 115);
}

FX_NO_ROWS(reads_keep_to_the_ord, fx_iwarp_types);

/* What follows a READ is sent before the response, and completes after it. */
static void reads_keep_to_the_ord(struct kunit *test)
{
	struct mock *mock = mock_pair(test);
	struct fx *fx = mock->fx;
	struct ib_mr *mr = fx_register(&fx->a, fx_blank_buf(fx, 8), 0, 8, FX_ACCESS_RW);
	struct ib_sge sge = { mr->iova, 8, mr->lkey };
	const u8 *request;

	for (u64 id = 0; id <= FX_READS; id++) {
		fx_post_op(&fx->a, 2 * id, IB_WR_RDMA_READ, &sge, 1, PEER_ADDR, PEER_KEY);
		fx_post_op(&fx->a, 2 * id + 1, IB_WR_SEND, NULL, 0, 0, 0);
	}
	for (int i = 0; i < FX_READS; i++) {
		mock_expect_segment(mock, OP_READ);
		mock_expect_segment(mock, OP_SEND);
	}
	mock_expect_silence(mock);
	fx_expect_no_wc(fx, fx->a.send_cq);

	put_segment(&mock->out, &(struct segment){
		OP_RESPONSE, .stag = sge.lkey, .offset = sge.addr, .payload = "12345678", .len = 8
	});
	mock_flush(mock);
	request = mock_expect_segment(mock, OP_READ).payload;
	KUNIT_EXPECT_EQ(test, get_unaligned_be32(request), sge.lkey);
	KUNIT_EXPECT_EQ(test, get_unaligned_be64(request + 4), sge.addr);
	KUNIT_EXPECT_EQ(test, get_unaligned_be32(request + 12), 8);
	KUNIT_EXPECT_EQ(test, get_unaligned_be32(request + 16), PEER_KEY);
	KUNIT_EXPECT_EQ(test, get_unaligned_be64(request + 20), PEER_ADDR);
	fx_expect_wc(fx, fx->a.send_cq, 0, IB_WC_SUCCESS);
	fx_expect_wc(fx, fx->a.send_cq, 1, IB_WC_SUCCESS);
	fx_expect_no_wc(fx, fx->a.send_cq);
}

FX_NO_ROWS(read_without_an_ord, fx_iwarp_types);

/* The READ could never be sent, so it fails at once. */
static void read_without_an_ord(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);
	struct fx *fx = mock->fx;

	mock_connect_with(mock, &(struct frame){ FRAME_ENHANCED, 2, DEPTHS(0, 0) });
	fx_post_op(&fx->a, 1, IB_WR_RDMA_READ, NULL, 0, 0, 0);
	fx_expect_wc(fx, fx->a.send_cq, 1, IB_WC_LOC_QP_OP_ERR);
	mock_expect_terminate(mock, 0x0000);
}

FX_NO_ROWS(completed_means_delivered, fx_iwarp_types);

/*
 * The peer reads nothing until the QP has gone, and keeps talking. A plain close
 * would then reset the connection, and lose what TCP had not yet sent.
 */
static void completed_means_delivered(struct kunit *test)
{
	struct mock *mock = mock_pair(test);
	struct fx *fx = mock->fx;
	struct fx_buf *source = fx_random_buf(fx, SZ_64K, 1);
	struct ib_sge sge = fx_sge(source, 0, SZ_64K);

	mock->out.crc = false;
	for (u64 id = 0; id < 4; id++) {
		fx_post_op(&fx->a, id, IB_WR_RDMA_WRITE, &sge, 1, PEER_ADDR, PEER_KEY);
		fx_expect_wc(fx, fx->a.send_cq, id, IB_WC_SUCCESS);
	}
	fx_destroy_qp(&fx->a);
	msleep(50);
	mock_write(mock, "late", 4);
	msleep(50);

	for (u64 id = 0; id < 4; id++)
		expect_tagged(mock, OP_WRITE, source->data, SZ_64K, U32_MAX);
	mock_expect_close(mock);
}

static struct kunit_case stream_cases[] = {
	FX_CASE(split_at_every_byte),
	FX_CASE(largest_fpdu),
	FX_CASE(long_pauses),
	FX_CASE(tuple_split_on_arrival),
	FX_CASE(tuple_split_on_departure),
	FX_CASE(sizes_around_a_segment),
	FX_CASE(reads_keep_to_the_ord),
	FX_CASE(read_without_an_ord),
	FX_CASE(completed_means_delivered),
	{}
};

static struct kunit_suite stream_suite = {
	.name = "iwarp_stream",
	.test_cases = stream_cases,
};

kunit_test_suite(stream_suite);
