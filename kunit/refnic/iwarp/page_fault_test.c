// SPDX-License-Identifier: GPL-2.0
/* Copies that answer "try later", as the fault rule page-fault makes them. */

#include <net/tcp.h>

#include "control.h"
#include "peer.h"
#include "signature.h"

#define BLOCKS		8
/* Runs of the engine that have a cause other than the core's kick at each tick. */
#define OTHER_RUNS	40

static const struct image_format protected = { TYPE1_IP, TYPE1 };

static u64 times_fired(struct fx *fx)
{
	const char *text = strstr(control_read(fx, "faults"), "fired=");
	u64 fired;

	KUNIT_ASSERT_NOT_NULL(fx->test, text);
	KUNIT_ASSERT_EQ(fx->test, kstrtou64(text + strlen("fired="), 10, &fired), 0);
	return fired;
}

/* The rule fires at every try. The engine keeps trying, but only when the core kicks it. */
static void expect_retries(struct fx *fx)
{
	unsigned long start;
	u64 before, tries;

	FX_AWAIT(fx->test, times_fired(fx), "the rule did not fire");
	start = jiffies;
	before = times_fired(fx);
	msleep(200);
	FX_AWAIT(fx->test, times_fired(fx) > before, "the copy was not repeated");
	tries = times_fired(fx) - before;
	KUNIT_EXPECT_LE(fx->test, tries, jiffies - start + OTHER_RUNS);
}

/* The memory at one end of a transfer: either an integrity MR, or a plain one. */
struct side {
	struct signed_mr *s;
	struct fx_buf *buf;
	struct ib_sge sge;
};

static struct side side_new(struct fx_end *end, struct image *image, bool protect, bool source)
{
	struct side side = { .sge.length = image->wire.len };
	struct ib_mr *mr;

	if (protect) {
		side.s = signed_new(end->fx, image);
		if (source)
			signed_load(side.s);
		signed_activate(side.s, end);
		side.sge.lkey = side.s->mr->lkey;
		return side;
	}
	side.buf = fx_blank_buf(end->fx, image->wire.len);
	if (source)
		memcpy(side.buf->data, image->wire.bytes, image->wire.len);
	mr = fx_register(end, side.buf, 0, image->wire.len, FX_ACCESS_RW);
	side.sge.addr = mr->iova;
	side.sge.lkey = mr->lkey;
	return side;
}

static const struct transfer_row {
	const char *name;
	enum ib_wr_opcode opcode;
	const char *rule;
	bool protect;
} transfer_rows[] = {
	{ "SEND out", IB_WR_SEND, "opcode=send way=out" },
	{ "SEND out, protected", IB_WR_SEND, "opcode=send way=out", true },
	{ "SEND in", IB_WR_SEND, "opcode=send way=in" },
	{ "SEND in, protected", IB_WR_SEND, "opcode=send way=in", true },
	{ "WRITE out", IB_WR_RDMA_WRITE, "opcode=write way=out" },
	{ "WRITE out, protected", IB_WR_RDMA_WRITE, "opcode=write way=out", true },
	{ "WRITE in", IB_WR_RDMA_WRITE, "opcode=write way=in" },
	{ "WRITE in, protected", IB_WR_RDMA_WRITE, "opcode=write way=in", true },
	{ "READ out", IB_WR_RDMA_READ, "opcode=read way=out" },
	{ "READ out, protected", IB_WR_RDMA_READ, "opcode=read way=out", true },
	{ "READ in", IB_WR_RDMA_READ, "opcode=read way=in" },
	{ "READ in, protected", IB_WR_RDMA_READ, "opcode=read way=in", true },
};

/* Returns the CQ on which the completion with id 1 shows that the data has been placed. */
static struct ib_cq *start_transfer(struct fx *fx, enum ib_wr_opcode opcode, struct side *a,
				    struct side *b)
{
	if (opcode != IB_WR_RDMA_READ)
		fx_post_recv(&fx->b, 1, &b->sge, opcode == IB_WR_SEND);
	fx_post_op(&fx->a, 1, opcode, &a->sge, 1, b->sge.addr, b->sge.lkey);
	if (opcode == IB_WR_RDMA_WRITE)
		fx_post_op(&fx->a, 2, IB_WR_SEND, NULL, 0, 0, 0);
	return opcode == IB_WR_RDMA_READ ? fx->a.send_cq : fx->b.recv_cq;
}

FX_ROWS(transfer_waits, fx_iwarp_types, transfer_rows);

/* It stalls at its third segment, within a block, and then once at each of the others. */
static void transfer_waits(struct kunit *test)
{
	const struct transfer_row *row = fx_row(test);
	struct image *image = image_new(test, &protected, BLOCKS);
	struct mock *mock = mock_open(test, FX_IPV4);
	bool read = row->opcode == IB_WR_RDMA_READ;
	struct side a, b, *sink = read ? &a : &b;
	struct fx *fx = mock->fx;
	struct ib_cq *cq;
	u64 sent, received;

	control_set_param(mock->fx, "max_ulpdu", "400");
	fx_connect(fx, &(struct fx_config){ .create_flags = IB_QP_CREATE_INTEGRITY_EN });
	a = side_new(&fx->a, image, row->protect, !read);
	b = side_new(&fx->b, image, row->protect, read);
	sent = control_counter(fx, "tx_fpdus");
	received = control_counter(fx, "rx_fpdus");

	control_inject(fx, "page-fault %s nth=3 every=1", row->rule);
	cq = start_transfer(fx, row->opcode, &a, &b);
	expect_retries(fx);
	fx_expect_no_wc(fx, cq);
	control_inject(fx, "page-fault %s every=2", row->rule);
	fx_expect_wc(fx, cq, 1, IB_WC_SUCCESS);
	KUNIT_EXPECT_GE(test, times_fired(fx), 8);

	/* Eleven segments have data. A READ has its request too, and a WRITE our empty SEND. */
	KUNIT_EXPECT_EQ(test, control_counter(fx, "tx_fpdus") - sent,
			11 + (row->opcode != IB_WR_SEND));
	KUNIT_EXPECT_EQ(test, control_counter(fx, "rx_fpdus") - received,
			11 + (row->opcode != IB_WR_SEND));
	if (row->protect) {
		signed_expect_stored(sink->s);
		signed_expect_clean(a.s);
		signed_expect_clean(b.s);
	} else {
		FX_EXPECT_SAME(test, sink->buf->data, image->wire.bytes, image->wire.len);
	}
}

static const struct repeat_row {
	const char *name;
	bool corrupt;
} repeat_rows[] = { { "good data" }, { "a bad guard", true } };

FX_ROWS(protected_bytes_are_placed_twice, fx_iwarp_types, repeat_rows);

/* The last segment ends a block in one SGE, and stalls in the next, so it is placed again. */
static void protected_bytes_are_placed_twice(struct kunit *test)
{
	const struct repeat_row *row = fx_row(test);
	struct mock *mock = mock_pair(test);
	struct fx *fx = mock->fx;
	struct image *image = image_new(test, &protected, 2);
	struct side sink = side_new(&fx->a, image, true, false);
	struct fx_buf *tail = fx_blank_buf(fx, 4);
	struct ib_sge sges[] = { sink.sge, fx_sge(tail, 0, 4) };
	const u32 cut = 700, len = image->wire.len;
	u8 *message = kunit_kmalloc(test, len + 4, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, message);
	if (row->corrupt)
		image_flip(image, true, 1, GUARD_BITS(1));
	memcpy(message, image->wire.bytes, len);
	memcpy(message + len, "tail", 4);

	control_inject(fx, "page-fault opcode=send way=in nth=3");
	fx_post_recv(&fx->a, 1, sges, ARRAY_SIZE(sges));
	put_segment(&mock->out,
		    &(struct segment){ OP_SEND, true, .msn = 1, .payload = message, .len = cut });
	put_segment(&mock->out, &(struct segment){
		OP_SEND, .msn = 1, .offset = cut, .payload = message + cut, .len = len + 4 - cut
	});
	mock_flush(mock);
	KUNIT_EXPECT_EQ(test, fx_expect_wc(fx, fx->a.recv_cq, 1, IB_WC_SUCCESS).byte_len, len + 4);
	KUNIT_EXPECT_EQ(test, times_fired(fx), 1);
	FX_EXPECT_SAME(test, tail->data, "tail", 4);
	if (row->corrupt) {
		signed_expect_error(sink.s, IB_SIG_BAD_GUARD, 1);
	} else {
		signed_expect_clean(sink.s);
		signed_expect_stored(sink.s);
	}
}

static const struct ending_row {
	const char *name;
	bool reset;
} ending_rows[] = { { "a close" }, { "a reset", true } };

FX_ROWS(stream_ends_behind_the_fpdu, fx_iwarp_types, ending_rows);

/* The message is still delivered, also if the device finds that it cannot send. */
static void stream_ends_behind_the_fpdu(struct kunit *test)
{
	const struct ending_row *row = fx_row(test);
	struct mock *mock = mock_pair(test);
	struct fx *fx = mock->fx;
	struct fx_buf *sink = fx_blank_buf(fx, 4);
	struct ib_sge sge = fx_sge(sink, 0, 4);

	control_inject(fx, "page-fault qp=%u way=in", fx->a.qp->qp_num);
	fx_post_recv(&fx->a, 1, &sge, 1);
	put_segment(&mock->out,
		    &(struct segment){ OP_SEND, .msn = 1, .payload = "last", .len = 4 });
	mock_flush(mock);
	mock_await_consumed(mock);
	if (row->reset)
		tcp_abort(mock->sock->sk, ECONNABORTED);
	else
		kernel_sock_shutdown(mock->sock, SHUT_WR);
	fx_post_op(&fx->a, 2, IB_WR_SEND, NULL, 0, 0, 0);
	expect_retries(fx);

	control_inject(fx, "%s", "\n");
	fx_expect_wc(fx, fx->a.recv_cq, 1, IB_WC_SUCCESS);
	FX_EXPECT_SAME(test, sink->data, "last", 4);
	fx_expect_qp_error(&fx->a);
}

static struct kunit_case page_fault_cases[] = {
	FX_CASE(transfer_waits),
	FX_CASE(protected_bytes_are_placed_twice),
	FX_CASE(stream_ends_behind_the_fpdu),
	{}
};

static struct kunit_suite page_fault_suite = {
	.name = "iwarp_page_fault",
	.test_cases = page_fault_cases,
};

kunit_test_suite(page_fault_suite);
