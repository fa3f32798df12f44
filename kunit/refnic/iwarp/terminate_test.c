// SPDX-License-Identifier: GPL-2.0
/*
 * An iWARP stream that breaks the rules. Each error ends in its own Terminate and a
 * flushed QP. No byte is placed, not even by the valid WRITE that follows.
 */

#include <linux/unaligned.h>

#include "control.h"
#include "peer.h"

#define REGION	64
#define RECV_ID	1
#define READ_ID	2

/* The device has a receive posted, and a region that is open to the peer. */
struct scene {
	struct mock *mock;
	struct fx *fx;
	struct fx_buf *victim, *received;
	struct ib_mr *mr;
};

enum key_kind {
	NO_KEY,
	GOOD_KEY,
	STALE_KEY,
	OTHER_PD_KEY,
	LOCAL_KEY,	/* grants the peer nothing */
	SECOND_KEY,	/* as good as the first, but not the sink of the READ */
};

static const u8 junk[2 * REGION];

static struct scene set_scene(struct kunit *test)
{
	struct scene s = { mock_pair(test) };
	struct ib_sge sge;

	s.fx = s.mock->fx;
	s.victim = fx_random_buf(s.fx, REGION, 1);
	s.mr = fx_register(&s.fx->a, s.victim, 0, REGION, FX_ACCESS_RW);
	s.received = fx_random_buf(s.fx, REGION / 2, 2);
	sge = fx_sge(s.received, 0, REGION / 2);
	fx_post_recv(&s.fx->a, RECV_ID, &sge, 1);
	return s;
}

/* The sink of the READ is the first half of the region. */
static void start_read(const struct scene *s)
{
	struct ib_sge sge = { s->mr->iova, REGION / 2, s->mr->lkey };

	fx_post_op(&s->fx->a, READ_ID, IB_WR_RDMA_READ, &sge, 1, 0, 1);
	mock_expect_segment(s->mock, OP_READ);
}

static u32 make_key(const struct scene *s, enum key_kind key)
{
	switch (key) {
	case GOOD_KEY:
		return s->mr->rkey;
	case STALE_KEY:
		return s->mr->rkey ^ 1;
	case OTHER_PD_KEY:
		return fx_alloc_pd(s->fx)->local_dma_lkey;
	case LOCAL_KEY:
		return fx_register(&s->fx->a, s->victim, 0, REGION, IB_ACCESS_LOCAL_WRITE)->rkey;
	case SECOND_KEY:
		return fx_register(&s->fx->a, s->victim, 0, REGION, FX_ACCESS_RW)->rkey;
	default:
		return 0;
	}
}

static void put_sound_write(const struct scene *s)
{
	put_segment(&s->mock->out, &(struct segment){
		OP_WRITE, .stag = s->mr->rkey, .offset = s->mr->iova, .payload = junk, .len = 5
	});
}

static void expect_ended(const struct scene *s, enum ib_wc_status recv_status)
{
	fx_expect_wc(s->fx, s->fx->a.recv_cq, RECV_ID, recv_status ?: IB_WC_WR_FLUSH_ERR);
	fx_expect_qp_error(&s->fx->a);
	mock_await_event(s->mock, RDMA_CM_EVENT_DISCONNECTED);
	fx_expect_untouched(s->victim);
	/* A receive that overflows may have been filled. */
	if (recv_status != IB_WC_LOC_LEN_ERR)
		fx_expect_untouched(s->received);
}

/* The Terminate quotes the length and the headers of the FPDU in mock->out. */
static void expect_quoted(struct mock *mock, const struct segment *terminate, bool read)
{
	u32 quoted = 2 + (read ? 46 : mock->out.bytes[2] & 0x80 ? 14 : 18);
	const u8 *payload = terminate->payload;

	KUNIT_ASSERT_EQ(mock->test, terminate->len, 4 + quoted);
	KUNIT_EXPECT_EQ(mock->test, get_unaligned_be16(payload + 2), read ? 0xe000 : 0xc000);
	KUNIT_EXPECT_MEMEQ(mock->test, payload + 4, mock->out.bytes, quoted);
}

#define SEND(...)	{ OP_SEND, .msn = 1, .len = 8, __VA_ARGS__ }
#define TAGGED(op, ...)	{ op, .len = 8, __VA_ARGS__ }

/* The offset of a tagged segment is from the region's start, unless it is near the top. */
static const struct segment_row {
	const char *name;
	struct segment seg;
	enum key_kind key;
	u16 error;
	enum ib_wc_status recv_status;
} segment_rows[] = {
	{ "tagged, DDP version 0", TAGGED(OP_WRITE, .flip = 0x0100), GOOD_KEY, 0x1104 },
	{ "untagged, DDP version 3", SEND(.flip = 0x0200), NO_KEY, 0x1206 },
	{ "RDMAP version 0", SEND(.flip = 0x0040), NO_KEY, 0x0205 },
	{ "a tagged SEND", SEND(.flip = 0x8000), GOOD_KEY, 0x0206 },
	{ "an untagged WRITE", SEND(.flip = OP_SEND), NO_KEY, 0x0206 },
	{ "opcode 8", SEND(.flip = OP_SEND ^ 8), NO_KEY, 0x0206 },
	{ "a SEND on the queue for READs", SEND(.queue = 1), NO_KEY, 0x0206 },
	{ "a SEND on the queue for Terminates", SEND(.queue = 2), NO_KEY, 0x0206 },
	{ "queue 3", SEND(.queue = 3), NO_KEY, 0x1201 },
	{ "an old MSN", { OP_SEND, .msn = 0, .len = 8 }, NO_KEY, 0x1203 },
	{ "a later MSN", { OP_SEND, .msn = 2, .len = 8 }, NO_KEY, 0x1203 },
	{ "a SEND that skips a byte", SEND(.offset = 1), NO_KEY, 0x1204 },
	{ "a SEND one byte too long", { OP_SEND, .msn = 1, .len = REGION / 2 + 1 }, NO_KEY, 0x1205,
	  IB_WC_LOC_LEN_ERR },
	{ "invalidating a stale key", { OP_SEND_INV, .msn = 1 }, STALE_KEY, 0x0109,
	  IB_WC_LOC_ACCESS_ERR },

	{ "WRITE, stale key", TAGGED(OP_WRITE), STALE_KEY, 0x1100 },
	{ "WRITE, other PD", TAGGED(OP_WRITE), OTHER_PD_KEY, 0x1102 },
	{ "WRITE, no right", TAGGED(OP_WRITE), LOCAL_KEY, 0x0102 },
	{ "WRITE, past the end", TAGGED(OP_WRITE, .offset = REGION - 7), GOOD_KEY, 0x1101 },
	{ "WRITE, wraps", TAGGED(OP_WRITE, .offset = -7), GOOD_KEY, 0x1103 },

	{ "response, another key", TAGGED(OP_RESPONSE, .more = true), SECOND_KEY, 0x1100 },
	{ "response, another address", TAGGED(OP_RESPONSE, .more = true, .offset = 1), GOOD_KEY,
	  0x1101 },
	{ "response, too short", TAGGED(OP_RESPONSE), GOOD_KEY, 0x1101 },
	{ "response, too long", { OP_RESPONSE, true, .len = REGION / 2 + 1 }, GOOD_KEY, 0x1101 },

	{ "READ, a later MSN", { OP_READ, .msn = 2, .len = 28 }, NO_KEY, 0x1203 },
	{ "READ, at an offset", { OP_READ, .msn = 1, .offset = 4, .len = 28 }, NO_KEY, 0x1204 },
	{ "READ, too long", { OP_READ, .msn = 1, .len = 29 }, NO_KEY, 0x1205 },
	{ "READ, too short", { OP_READ, .msn = 1, .len = 27 }, NO_KEY, 0x0207 },
	{ "READ, not the last segment", { OP_READ, true, .msn = 1, .len = 28 }, NO_KEY, 0x0207 },
};

FX_ROWS(bad_segment, fx_iwarp_types, segment_rows);

static void bad_segment(struct kunit *test)
{
	const struct segment_row *row = fx_row(test);
	struct scene s = set_scene(test);
	struct segment seg = row->seg;

	seg.payload = junk;
	seg.stag = make_key(&s, row->key);
	start_read(&s);
	if ((seg.opcode == OP_WRITE || seg.opcode == OP_RESPONSE) && seg.offset <= REGION)
		seg.offset += s.mr->iova;
	put_segment(&s.mock->out, &seg);
	put_sound_write(&s);
	mock_flush(s.mock);

	seg = mock_expect_terminate(s.mock, row->error);
	expect_quoted(s.mock, &seg, false);
	fx_expect_wc(s.fx, s.fx->a.send_cq, READ_ID, IB_WC_WR_FLUSH_ERR);
	expect_ended(&s, row->recv_status);
}

static const struct read_row {
	const char *name;
	enum key_kind key;
	s64 offset;
	u16 error;
} read_rows[] = {
	{ "stale key", STALE_KEY, 0, 0x0100 },
	{ "other PD", OTHER_PD_KEY, 0, 0x0103 },
	{ "no right", LOCAL_KEY, 0, 0x0102 },
	{ "past the end", GOOD_KEY, REGION - 7, 0x0101 },
	{ "wraps", GOOD_KEY, -7, 0x0104 },
};

FX_ROWS(bad_read, fx_iwarp_types, read_rows);

static void bad_read(struct kunit *test)
{
	const struct read_row *row = fx_row(test);
	struct scene s = set_scene(test);
	struct segment terminate;

	put_read(&s.mock->out, 1, &(struct ib_sge){ .length = 8 }, make_key(&s, row->key),
		 row->offset + (row->offset < 0 ? 0 : s.mr->iova));
	put_sound_write(&s);
	mock_flush(s.mock);

	terminate = mock_expect_terminate(s.mock, row->error);
	expect_quoted(s.mock, &terminate, true);
	fx_expect_event(s.fx, &s.fx->a.events, IB_EVENT_QP_ACCESS_ERR);
	expect_ended(&s, 0);
}

FX_NO_ROWS(key_dies_before_the_response, fx_iwarp_types);

/* The two messages arrive together, so the READ was valid when it was accepted. */
static void key_dies_before_the_response(struct kunit *test)
{
	struct scene s = set_scene(test);
	struct segment terminate;

	put_read(&s.mock->out, 1, &(struct ib_sge){ .length = 8 }, s.mr->rkey, s.mr->iova);
	put_segment(&s.mock->out, &(struct segment){ OP_SEND_INV, .stag = s.mr->rkey, .msn = 1 });
	mock_flush(s.mock);

	terminate = mock_expect_terminate(s.mock, 0x0100);
	expect_quoted(s.mock, &terminate, true);
	fx_expect_wc(s.fx, s.fx->a.recv_cq, RECV_ID, IB_WC_SUCCESS);
	fx_expect_qp_error(&s.fx->a);
}

FX_NO_ROWS(key_dies_within_the_response, fx_iwarp_types);

/* The response stalls after two segments of 114 bytes. The Terminate quotes what is left. */
static void key_dies_within_the_response(struct kunit *test)
{
	const struct ib_sge sink = { 0x1000, 500, 7 }, rest = { 0x1000 + 228, 500 - 228, 7 };
	struct mock *mock = mock_open(test, FX_IPV4);
	struct fx *fx = mock->fx;
	struct segment terminate;
	struct ib_mr *mr;

	control_set_param(mock->fx, "max_ulpdu", "128");
	mock_connect(mock);
	mr = fx_register(&fx->a, fx_blank_buf(fx, sink.length), 0, sink.length, FX_ACCESS_RW);
	control_inject(fx, "page-fault opcode=read way=out nth=3 every=1");
	put_read(&mock->out, 1, &sink, mr->rkey, mr->iova);
	mock_flush(mock);
	mock_expect_segment(mock, OP_RESPONSE);
	mock_expect_segment(mock, OP_RESPONSE);

	fx_post_recv(&fx->a, RECV_ID, NULL, 0);
	put_segment(&mock->out, &(struct segment){ OP_SEND_INV, .stag = mr->rkey, .msn = 1 });
	mock_flush(mock);
	terminate = mock_expect_terminate(mock, 0x0100);
	put_read(&mock->out, 1, &rest, mr->rkey, mr->iova + 228);
	expect_quoted(mock, &terminate, true);
}

static const struct first_row {
	const char *name;
	const char *fpdu;
	bool terminate;
} first_rows[] = {
	{ "a wrong CRC", "\0\0\0\0\0\0\0\0" },
	{ "too long", "\xff\xfb\0\0\0\0\0\0" },
	{ "valid for MPA", "\0\0\0\0\xc7\x4b\x67\x48", true },
};

FX_ROWS(bad_first_fpdu, fx_iwarp_types, first_rows);

/* The passive side sends no FPDU until one has passed MPA's checks, not even a Terminate. */
static void bad_first_fpdu(struct kunit *test)
{
	const struct first_row *row = fx_row(test);
	struct mock *mock = mock_open_listening(test);

	mock_send_frame(mock, false, &(struct frame)USUAL_FRAME);
	mock_device_accepts(mock, &mock_usual_param);
	mock_take_frame(mock, true);
	mock_write(mock, row->fpdu, 8);
	if (row->terminate)
		mock_expect_terminate(mock, 0x0207);
	else
		mock_expect_close(mock);
	fx_expect_qp_error(&mock->fx->a);
}

static void put_short_segment(const struct scene *s)
{
	put_fpdu(&s->mock->out, "\xc1\x40ghijklmnopq", 13);
}

static void put_empty_fpdu(const struct scene *s)
{
	put_fpdu(&s->mock->out, NULL, 0);
}

static void put_huge_length(const struct scene *s)
{
	put_bytes(&s->mock->out, "\xff\xfb", 2);
}

static void put_unasked_response(const struct scene *s)
{
	put_segment(&s->mock->out, &(struct segment){
		OP_RESPONSE, .stag = s->mr->rkey, .offset = s->mr->iova, .payload = junk, .len = 8
	});
}

static void put_too_many_reads(const struct scene *s)
{
	for (u32 msn = 1; msn <= FX_READS + 1; msn++)
		put_read(&s->mock->out, msn, &(struct ib_sge){}, 0, 0);
}

static const struct stream_row {
	const char *name;
	void (*put)(const struct scene *s);
	u16 error;
} stream_rows[] = {
	{ "a segment shorter than its header", put_short_segment, 0x0207 },
	{ "an empty FPDU", put_empty_fpdu, 0x0207 },
	{ "an FPDU of more than 64 KiB", put_huge_length, 0x2002 },
	{ "a response to no READ", put_unasked_response, 0x0206 },
	{ "more READs than the IRD", put_too_many_reads, 0x1202 },
};

FX_ROWS(bad_stream, fx_iwarp_types, stream_rows);

static void bad_stream(struct kunit *test)
{
	const struct stream_row *row = fx_row(test);
	struct scene s = set_scene(test);

	row->put(&s);
	put_sound_write(&s);
	mock_flush(s.mock);
	mock_expect_terminate(s.mock, row->error);
	expect_ended(&s, 0);
}

FX_NO_ROWS(bad_crc_at_every_byte, fx_iwarp_types);

/* One wrong bit anywhere after the length, with the stream cut just before it. */
static void bad_crc_at_every_byte(struct kunit *test)
{
	for (u32 at = 2, len = U32_MAX; at < len; at++) {
		struct scene s = set_scene(test);
		struct stream *out = &s.mock->out;

		put_sound_write(&s);
		len = out->len;
		out->bytes[at] ^= BIT(at % 8);
		put_sound_write(&s);
		mock_write(s.mock, out->bytes, at);
		mock_await_consumed(s.mock);
		mock_write(s.mock, out->bytes + at, out->len - at);

		KUNIT_EXPECT_EQ(test, mock_expect_terminate(s.mock, 0x2002).len, 4);
		fx_expect_event(s.fx, &s.fx->a.events, IB_EVENT_QP_FATAL);
		expect_ended(&s, 0);
	}
}

FX_NO_ROWS(urgent_data, fx_iwarp_types);

static void urgent_data(struct kunit *test)
{
	struct scene s = set_scene(test);
	struct msghdr msg = { .msg_flags = MSG_OOB };
	struct kvec vec = { (void *)junk, 1 };

	KUNIT_ASSERT_EQ(test, kernel_sendmsg(s.mock->sock, &msg, &vec, 1, 1), 1);
	mock_expect_terminate(s.mock, 0x0207);
	expect_ended(&s, 0);
}

FX_NO_ROWS(close_within_an_fpdu, fx_iwarp_types);

static void close_within_an_fpdu(struct kunit *test)
{
	struct scene s = set_scene(test);

	start_read(&s);
	put_sound_write(&s);
	mock_write(s.mock, s.mock->out.bytes, s.mock->out.len - 1);
	kernel_sock_shutdown(s.mock->sock, SHUT_WR);
	mock_expect_close(s.mock);
	fx_expect_wc(s.fx, s.fx->a.send_cq, READ_ID, IB_WC_WR_FLUSH_ERR);
	expect_ended(&s, 0);
}

/* The untagged header of the Read Request with that MSN, after its length. */
#define QUOTE(msn)	"\xc0\0\0\x2e\x41\x41\0\0\0\0\0\0\0\1\0\0\0" msn "\0\0\0\0"

static const struct terminate_row {
	const char *name;
	const char *payload;
	u32 len;
	enum ib_wc_status read_status;
} terminate_rows[] = {
	{ "empty", "", 0, IB_WC_WR_FLUSH_ERR },
	{ "no header", "\x20\x02\0\0", 4, IB_WC_WR_FLUSH_ERR },
	{ "our READ, no right", "\x01\x02" QUOTE("\1"), 24, IB_WC_REM_ACCESS_ERR },
	{ "our READ, no room", "\x12\x02" QUOTE("\1"), 24, IB_WC_REM_INV_REQ_ERR },
	{ "another READ", "\x01\x02" QUOTE("\2"), 24, IB_WC_WR_FLUSH_ERR },
	{ "a header that is cut short", "\x01\x02" QUOTE("\1"), 23, IB_WC_WR_FLUSH_ERR },
};

FX_ROWS(peer_terminates, fx_iwarp_types, terminate_rows);

/* A Terminate gets none in return. */
static void peer_terminates(struct kunit *test)
{
	const struct terminate_row *row = fx_row(test);
	struct scene s = set_scene(test);

	start_read(&s);
	put_segment(&s.mock->out, &(struct segment){
		OP_TERMINATE, .msn = 1, .payload = row->payload, .len = row->len
	});
	put_sound_write(&s);
	mock_flush(s.mock);
	mock_expect_close(s.mock);
	fx_expect_wc(s.fx, s.fx->a.send_cq, READ_ID, row->read_status);
	fx_expect_event(s.fx, &s.fx->a.events, IB_EVENT_QP_FATAL);
	expect_ended(&s, 0);
}

static struct kunit_case terminate_cases[] = {
	FX_CASE(bad_segment),
	FX_CASE(bad_read),
	FX_CASE(key_dies_before_the_response),
	FX_CASE(key_dies_within_the_response),
	FX_CASE(bad_first_fpdu),
	FX_CASE(bad_stream),
	FX_CASE(bad_crc_at_every_byte),
	FX_CASE(urgent_data),
	FX_CASE(close_within_an_fpdu),
	FX_CASE(peer_terminates),
	{}
};

static struct kunit_suite terminate_suite = {
	.name = "iwarp_terminate",
	.test_cases = terminate_cases,
};

kunit_test_suite(terminate_suite);
