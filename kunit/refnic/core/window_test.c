// SPDX-License-Identifier: GPL-2.0
/*
 * Memory windows. The kernel has no verbs for them, so these call the device as ib_uverbs does.
 * End b has the memory and binds the windows, and end a is its peer.
 */

#include <rdma/refnic_verbs.h>

#include "refnic/core/memory.h"

#include "control.h"

#define MR_OFFSET	100		/* in the buffer */
#define MR_LEN		9000
#define WINDOW_OFFSET	3004		/* in the MR */
#define WINDOW_LEN	5000
#define MR_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_MW_BIND)
#define READ_WRITE	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE)

struct scene {
	struct fx *fx;
	struct fx_buf *buf;
	struct ib_mr *mr;
	struct ib_mw *mw;
	struct refnic_bind bind;	/* a good one, until a case spoils it */
};

static void free_mw(void *data)
{
	struct ib_mw *mw = data;

	mw->device->ops.dealloc_mw(mw);
	kfree(mw);
}

static int try_alloc_mw(struct fx *fx, struct ib_pd *pd, enum ib_mw_type type, struct ib_mw **mw)
{
	int err;

	*mw = rdma_zalloc_drv_obj(fx->device, ib_mw);
	KUNIT_ASSERT_NOT_NULL(fx->test, *mw);
	**mw = (struct ib_mw) { .device = fx->device, .pd = pd, .type = type };
	err = fx->device->ops.alloc_mw(*mw, NULL);
	if (err)
		kfree(*mw);
	else
		fx_defer(fx, free_mw, *mw);
	return err;
}

static struct ib_mw *alloc_mw(struct fx *fx, struct ib_pd *pd, enum ib_mw_type type)
{
	struct ib_mw *mw;

	KUNIT_ASSERT_EQ(fx->test, try_alloc_mw(fx, pd, type, &mw), 0);
	return mw;
}

static struct scene open_scene(struct fx *fx, enum ib_mw_type type, int mr_access)
{
	struct scene s = { .fx = fx, .buf = fx_blank_buf(fx, MR_OFFSET + MR_LEN) };

	s.mr = fx_register(&fx->b, s.buf, MR_OFFSET, MR_LEN, mr_access);
	s.mw = alloc_mw(fx, fx->b.qp->pd, type);
	s.bind = (struct refnic_bind) {
		.addr = s.mr->iova + WINDOW_OFFSET,
		.length = WINDOW_LEN,
		.mr_key = s.mr->lkey,
		.mw_key = s.mw->rkey,
		.key = ib_inc_rkey(s.mw->rkey),
		.access = READ_WRITE,
	};
	return s;
}

static void post_bind(struct fx_end *end, const struct refnic_bind *bind, enum ib_wc_status status)
{
	const struct refnic_bind_wr wr = {
		.wr = { .wr_id = 1, .opcode = IB_WR_BIND_MW, .send_flags = IB_SEND_SIGNALED },
		.bind = *bind,
	};
	struct ib_wc wc;

	fx_post(end, &wr.wr);
	wc = fx_expect_wc(end->fx, end->send_cq, 1, status);
	KUNIT_EXPECT_EQ(end->fx->test, wc.opcode, IB_WC_BIND_MW);
}

/* Returns the window's new key, and makes the scene ready for another bind. */
static u32 bind_on(struct scene *s, struct fx_end *end)
{
	post_bind(end, &s->bind, IB_WC_SUCCESS);
	s->bind.mw_key = (s->bind.mw_key & ~0xff) | (s->bind.key & 0xff);
	s->bind.key = ib_inc_rkey(s->bind.mw_key);
	return s->bind.mw_key;
}

static u32 bind(struct scene *s)
{
	return bind_on(s, &s->fx->b);
}

static void send_invalidate(struct fx *fx, u32 key)
{
	fx_post_recv(&fx->b, 2, NULL, 0);
	fx_post_op(&fx->a, 3, IB_WR_SEND_WITH_INV, NULL, 0, 0, key);
}

static void invalidate_by_peer(struct fx *fx, u32 key)
{
	send_invalidate(fx, key);
	fx_expect_wc(fx, fx->a.send_cq, 3, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(fx->test, key,
			fx_expect_wc(fx, fx->b.recv_cq, 2, IB_WC_SUCCESS).ex.invalidate_rkey);
}

/* The peer writes all of the window at @addr, and reads it back. */
static void expect_served(struct scene *s, u64 addr, u32 key)
{
	const struct fx_piece place = { MR_OFFSET + WINDOW_OFFSET, WINDOW_LEN };
	struct fx *fx = s->fx;
	struct fx_buf *from = fx_random_buf(fx, WINDOW_LEN, key);
	struct fx_buf *to = fx_blank_buf(fx, WINDOW_LEN);
	struct ib_mr *sink = fx_register(&fx->a, to, 0, WINDOW_LEN, fx_sink_access(fx));
	struct ib_sge sge = fx_sge(from, 0, WINDOW_LEN);

	fx_transfer(fx, IB_WR_RDMA_WRITE, &sge, 1, addr, key);
	sge = (struct ib_sge) { sink->iova, WINDOW_LEN, sink->lkey };
	fx_transfer(fx, IB_WR_RDMA_READ, &sge, 1, addr, key);
	FX_EXPECT_SAME(fx->test, to->data, from->data, WINDOW_LEN);
	fx_expect_pieces(s->buf, &place, 1, from->data);
}

static const struct serve_row {
	const char *name;
	enum ib_mw_type type;
	int access;			/* besides reading and writing */
	u32 key_change;
} serve_rows[] = {
	{ "type 1", IB_MW_TYPE_1 },
	{ "type 2", IB_MW_TYPE_2 },
	{ "zero-based", IB_MW_TYPE_2, IB_ZERO_BASED },
	{ "the flags of an MR", IB_MW_TYPE_2, MR_ACCESS | IB_ACCESS_ON_DEMAND },
	{ "a key with another index", IB_MW_TYPE_2, 0, 0x123400 },
};

FX_ROWS(serves_its_range, fx_refnic_types, serve_rows);

static void serves_its_range(struct kunit *test)
{
	const struct serve_row *row = fx_row(test);
	struct scene s = open_scene(fx_pair(test, NULL), row->type, MR_ACCESS);
	u64 addr = row->access & IB_ZERO_BASED ? 0 : s.bind.addr;
	u64 binds = control_counter(s.fx, "window_binds");
	u32 key;

	s.bind.access |= row->access;
	s.bind.key ^= row->key_change;
	key = bind(&s);
	expect_served(&s, addr, key);

	/* The second bind keeps the key as it is. */
	if (row->type == IB_MW_TYPE_2)
		fx_invalidate(&s.fx->b, key);
	s.bind.key = key;
	expect_served(&s, addr, bind(&s));
	KUNIT_EXPECT_EQ(test, control_counter(s.fx, "window_binds") - binds, 2);
}

enum reach {
	NEVER_BOUND, BYTE_BEFORE, BYTE_BEHIND, ONLY_READABLE, EARLIER_KEY, EMPTIED, INVALIDATED,
	INVALIDATED_ON_OTHER_QP, INVALIDATED_BY_PEER, DEALLOCATED, OTHER_QP, BEHIND_ZERO_BASED,
};

static const struct reach_row {
	const char *name;
	enum ib_mw_type type;
	enum reach how;
} reach_rows[] = {
	{ "type 1, never bound", IB_MW_TYPE_1, NEVER_BOUND },
	{ "type 2, never bound", IB_MW_TYPE_2, NEVER_BOUND },
	{ "the byte before", IB_MW_TYPE_1, BYTE_BEFORE },
	{ "the byte behind", IB_MW_TYPE_1, BYTE_BEHIND },
	{ "the byte behind a zero-based one", IB_MW_TYPE_2, BEHIND_ZERO_BASED },
	{ "a right of the MR alone", IB_MW_TYPE_1, ONLY_READABLE },
	{ "the key of an earlier bind", IB_MW_TYPE_1, EARLIER_KEY },
	{ "after a bind of no bytes", IB_MW_TYPE_1, EMPTIED },
	{ "invalidated", IB_MW_TYPE_2, INVALIDATED },
	{ "invalidated on another QP", IB_MW_TYPE_2, INVALIDATED_ON_OTHER_QP },
	{ "invalidated by the peer", IB_MW_TYPE_2, INVALIDATED_BY_PEER },
	{ "deallocated", IB_MW_TYPE_2, DEALLOCATED },
	{ "type 2, bound to another QP", IB_MW_TYPE_2, OTHER_QP },
};

/* Returns the byte that the peer must not write, with its key. */
static struct ib_sge out_of_reach(struct scene *s, enum reach how)
{
	struct ib_sge at = { s->bind.addr, 1, s->mw->rkey };
	struct fx *fx = s->fx;

	if (how == ONLY_READABLE)
		s->bind.access = IB_ACCESS_REMOTE_READ;
	if (how == BEHIND_ZERO_BASED)
		s->bind.access |= IB_ZERO_BASED;
	if (how != NEVER_BOUND)
		at.lkey = bind_on(s, how == OTHER_QP ? &fx->a : &fx->b);

	if (how == BYTE_BEFORE || how == BYTE_BEHIND)
		at.addr += how == BYTE_BEFORE ? -1 : WINDOW_LEN;
	if (how == BEHIND_ZERO_BASED)
		at.addr = WINDOW_LEN;
	if (how == EARLIER_KEY)
		bind(s);
	if (how == EMPTIED) {
		s->bind.length = 0;
		s->bind.mr_key = 0;
		at.lkey = bind(s);
	}
	if (how == INVALIDATED || how == INVALIDATED_ON_OTHER_QP)
		fx_invalidate(how == INVALIDATED ? &fx->b : &fx->a, at.lkey);
	if (how == INVALIDATED_BY_PEER)
		invalidate_by_peer(fx, at.lkey);
	if (how == DEALLOCATED)
		kunit_release_action(fx->test, free_mw, s->mw);
	return at;
}

FX_ROWS(refuses_the_peer, fx_refnic_types, reach_rows);

static void refuses_the_peer(struct kunit *test)
{
	const struct reach_row *row = fx_row(test);
	struct fx *fx = fx_pair(test, NULL);
	struct scene s = open_scene(fx, row->type, MR_ACCESS | READ_WRITE);
	struct ib_sge from = fx_sge(fx_random_buf(fx, 1, 1), 0, 1);
	struct ib_sge to = out_of_reach(&s, row->how);

	fx_post_op(&fx->a, 4, IB_WR_RDMA_WRITE, &from, 1, to.addr, to.lkey);
	if (!fx_iwarp(fx))
		fx_expect_wc(fx, fx->a.send_cq, 4, IB_WC_REM_ACCESS_ERR);
	fx_expect_qp_error(&fx->b);
	KUNIT_EXPECT_TRUE(test, fx_is_blank(s.buf, 0, s.buf->len));
}

FX_NO_ROWS(type_1_serves_any_qp, fx_refnic_types);

static void type_1_serves_any_qp(struct kunit *test)
{
	struct scene s = open_scene(fx_pair(test, NULL), IB_MW_TYPE_1, MR_ACCESS);

	expect_served(&s, s.bind.addr, bind_on(&s, &s.fx->a));
}

enum spoil {
	AS_GIVEN, TWICE, OLD_MW_KEY, OLD_MR_KEY, INVALID_MR, MR_AS_WINDOW, WINDOW_AS_MR,
	FOREIGN_WINDOW, FOREIGN_MR,
};

static const struct bind_row {
	const char *name;
	enum ib_mw_type type;
	int mr_access;
	int access;
	s64 offset;			/* in the MR */
	u64 length;
	enum spoil how;
} bind_rows[] = {
	{ "an MR without the right", IB_MW_TYPE_1, IB_ACCESS_LOCAL_WRITE, READ_WRITE, 0, 8 },
	{ "writing in a read-only MR", IB_MW_TYPE_1, IB_ACCESS_MW_BIND, READ_WRITE, 0, 8 },
	{ "atomics in one", IB_MW_TYPE_1, IB_ACCESS_MW_BIND, IB_ACCESS_REMOTE_ATOMIC, 0, 8 },
	{ "unknown rights", IB_MW_TYPE_1, MR_ACCESS, BIT(12), 0, 8 },
	{ "a byte before the MR", IB_MW_TYPE_1, MR_ACCESS, READ_WRITE, -1, 8 },
	{ "a byte behind it", IB_MW_TYPE_1, MR_ACCESS, READ_WRITE, 1, MR_LEN },
	{ "a length that wraps", IB_MW_TYPE_1, MR_ACCESS, READ_WRITE, 8, U64_MAX },
	{ "zero-based, behind the MR", IB_MW_TYPE_2, MR_ACCESS, IB_ZERO_BASED, 1, MR_LEN },
	{ "type 1, zero-based", IB_MW_TYPE_1, MR_ACCESS, IB_ZERO_BASED, 0, 8 },
	{ "type 2, no bytes", IB_MW_TYPE_2, MR_ACCESS, READ_WRITE, 0, 0 },
	{ "type 2, still bound", IB_MW_TYPE_2, MR_ACCESS, READ_WRITE, 0, 8, TWICE },
	{ "an old key of the window", IB_MW_TYPE_1, MR_ACCESS, READ_WRITE, 0, 8, OLD_MW_KEY },
	{ "an old key of the MR", IB_MW_TYPE_1, MR_ACCESS, READ_WRITE, 0, 8, OLD_MR_KEY },
	{ "an invalidated MR", IB_MW_TYPE_1, MR_ACCESS, READ_WRITE, 0, 8, INVALID_MR },
	{ "an MR as the window", IB_MW_TYPE_1, MR_ACCESS, READ_WRITE, 0, 8, MR_AS_WINDOW },
	{ "a window as the MR", IB_MW_TYPE_1, MR_ACCESS, READ_WRITE, 0, 8, WINDOW_AS_MR },
	{ "a window of another PD", IB_MW_TYPE_1, MR_ACCESS, READ_WRITE, 0, 8, FOREIGN_WINDOW },
	{ "an MR of another PD", IB_MW_TYPE_1, MR_ACCESS, READ_WRITE, 0, 8, FOREIGN_MR },
};

static void spoil_bind(struct scene *s, enum spoil how)
{
	struct fx *fx = s->fx;
	struct ib_mr *mr;

	if (how == TWICE || how == WINDOW_AS_MR)
		bind(s);
	if (how == WINDOW_AS_MR)
		s->bind.mr_key = s->bind.mw_key;
	if (how == OLD_MW_KEY)
		s->bind.mw_key ^= 1;
	if (how == OLD_MR_KEY)
		s->bind.mr_key ^= 1;
	if (how == INVALID_MR)
		fx_invalidate(&fx->b, s->mr->lkey);
	if (how == MR_AS_WINDOW)
		s->bind.mw_key = s->mr->lkey;
	if (how == FOREIGN_WINDOW)
		s->bind.mw_key = alloc_mw(fx, fx->a.qp->pd, IB_MW_TYPE_1)->rkey;
	if (how == FOREIGN_MR) {
		mr = fx_register(&fx->a, s->buf, MR_OFFSET, MR_LEN, MR_ACCESS);
		s->bind.mr_key = mr->lkey;
	}
}

static struct fx *pair_with_two_pds(struct kunit *test)
{
	struct fx *fx = fx_open(test);

	fx_connect(fx, &(struct fx_config) { .b_pd = fx_alloc_pd(fx) });
	return fx;
}

FX_ROWS(refuses_a_bind, fx_refnic_roce_type, bind_rows);

static void refuses_a_bind(struct kunit *test)
{
	const struct bind_row *row = fx_row(test);
	struct scene s = open_scene(pair_with_two_pds(test), row->type, row->mr_access);

	s.bind.access = row->access;
	s.bind.addr = s.mr->iova + row->offset;
	s.bind.length = row->length;
	spoil_bind(&s, row->how);
	post_bind(&s.fx->b, &s.bind, IB_WC_MW_BIND_ERR);
	fx_expect_qp_error(&s.fx->b);
	KUNIT_EXPECT_EQ(test, to_refnic_mr(s.mr)->windows,
			row->how == TWICE || row->how == WINDOW_AS_MR);
}

static const struct invalidate_row {
	const char *name;
	enum ib_mw_type type;
	bool by_peer;
	u32 key_change;
	bool other_qp;
	bool the_mr;
} invalidate_rows[] = {
	{ "type 1", IB_MW_TYPE_1 },
	{ "type 1, by the peer", IB_MW_TYPE_1, true },
	{ "an old key", IB_MW_TYPE_2, false, 1 },
	{ "by the peer of another QP", IB_MW_TYPE_2, true, .other_qp = true },
	{ "its MR", IB_MW_TYPE_2, .the_mr = true },
	{ "its MR, by the peer", IB_MW_TYPE_2, true, .the_mr = true },
};

FX_ROWS(refuses_an_invalidation, fx_refnic_types, invalidate_rows);

static void refuses_an_invalidation(struct kunit *test)
{
	const struct invalidate_row *row = fx_row(test);
	struct fx *fx = fx_pair(test, NULL);
	struct scene s = open_scene(fx, row->type, MR_ACCESS | READ_WRITE);
	u32 key = bind_on(&s, row->other_qp ? &fx->a : &fx->b) ^ row->key_change;

	if (row->the_mr)
		key = s.mr->rkey;
	if (row->by_peer) {
		send_invalidate(fx, key);
		fx_expect_wc(fx, fx->b.recv_cq, 2, IB_WC_LOC_ACCESS_ERR);
	} else {
		fx_post_op(&fx->b, 5, IB_WR_LOCAL_INV, NULL, 0, 0, key);
		fx_expect_wc(fx, fx->b.send_cq, 5, IB_WC_MW_BIND_ERR);
	}
	KUNIT_EXPECT_EQ(test, to_refnic_mr(s.mr)->windows, 1);
}

FX_NO_ROWS(holds_its_mr, fx_refnic_types);

static void holds_its_mr(struct kunit *test)
{
	struct fx *fx = fx_pair(test, NULL);
	struct scene other = open_scene(fx, IB_MW_TYPE_2, MR_ACCESS);
	struct scene s = open_scene(fx, IB_MW_TYPE_1, MR_ACCESS);
	u32 key = bind(&s);

	KUNIT_ASSERT_EQ(test, fx->device->ops.dereg_mr(s.mr, NULL), -EINVAL);
	expect_served(&s, s.bind.addr, key);

	/* A bind elsewhere lets go of the first MR. */
	s.bind.mr_key = other.mr->lkey;
	s.bind.addr = other.bind.addr;
	s.buf = other.buf;
	expect_served(&s, s.bind.addr, bind(&s));
	fx_invalidate(&fx->b, s.mr->lkey);

	/* A window of type 2B outlives its QP, and holds the MR until it is deallocated. */
	bind(&other);
	kunit_release_action(test, free_mw, s.mw);
	fx_destroy_qp(&fx->b);
	KUNIT_ASSERT_EQ(test, fx->device->ops.dereg_mr(other.mr, NULL), -EINVAL);
	kunit_release_action(test, free_mw, other.mw);
	KUNIT_EXPECT_EQ(test, to_refnic_mr(other.mr)->windows, 0);
}

static const struct local_row {
	const char *name;
	enum ib_wr_opcode opcode;
} local_rows[] = {
	{ "the source of a WRITE", IB_WR_RDMA_WRITE },
	{ "the sink of a READ", IB_WR_RDMA_READ },
};

FX_ROWS(has_no_local_key, fx_refnic_types, local_rows);

static void has_no_local_key(struct kunit *test)
{
	const struct local_row *row = fx_row(test);
	struct fx *fx = fx_pair(test, NULL);
	struct ib_mr *far = fx_register(&fx->b, fx_random_buf(fx, 8, 1), 0, 8, FX_ACCESS_RW);
	struct scene s = open_scene(fx, IB_MW_TYPE_1, MR_ACCESS);
	struct ib_sge sge = { s.bind.addr, 8 };

	s.bind.access |= IB_ACCESS_LOCAL_WRITE;
	sge.lkey = bind(&s);
	fx_post_op(&fx->a, 6, row->opcode, &sge, 1, far->iova, far->rkey);
	fx_expect_wc(fx, fx->a.send_cq, 6, IB_WC_LOC_PROT_ERR);
	KUNIT_EXPECT_TRUE(test, fx_is_blank(s.buf, 0, s.buf->len));
}

static const struct placement_row {
	const char *name;
	int access;			/* of the window, which is zero-based */
	u32 shift;			/* of its start, away from an aligned word */
	u8 flush;			/* 0 for an atomic write */
	u8 level;
	u64 addr;
	enum ib_wc_status status;
} placement_rows[] = {
	{ "atomic write", IB_ACCESS_REMOTE_WRITE, .addr = 8 },
	{ "atomic write to no word", IB_ACCESS_REMOTE_WRITE, 4, .addr = 8,
	  .status = IB_WC_REM_INV_REQ_ERR },
	{ "atomic write across pages", IB_ACCESS_REMOTE_WRITE, 4,
	  .addr = SZ_4K - MR_OFFSET - WINDOW_OFFSET - 8, .status = IB_WC_REM_INV_REQ_ERR },
	{ "FLUSH", IB_ACCESS_FLUSH_GLOBAL, 0, IB_FLUSH_GLOBAL, IB_FLUSH_RANGE, WINDOW_LEN - 8 },
	{ "FLUSH behind it", IB_ACCESS_FLUSH_GLOBAL, 0, IB_FLUSH_GLOBAL, IB_FLUSH_RANGE,
	  WINDOW_LEN - 7, IB_WC_REM_ACCESS_ERR },
	{ "FLUSH of all", IB_ACCESS_FLUSH_GLOBAL, 0, IB_FLUSH_GLOBAL, IB_FLUSH_MR, U64_MAX },
	{ "FLUSH without the right", READ_WRITE, 0, IB_FLUSH_GLOBAL, IB_FLUSH_MR, 0,
	  IB_WC_REM_ACCESS_ERR },
	{ "persistent FLUSH of RAM", IB_ACCESS_FLUSH_PERSISTENT, 0, IB_FLUSH_PERSISTENT,
	  IB_FLUSH_MR, 0, IB_WC_REM_ACCESS_ERR },
};

FX_ROWS(takes_placement, fx_refnic_roce_type, placement_rows);

static void takes_placement(struct kunit *test)
{
	const struct placement_row *row = fx_row(test);
	struct fx *fx = fx_open(test);
	struct fx_buf *word = fx_random_buf(fx, 8, 1);
	struct ib_sge sge = fx_sge(word, 0, 8);
	struct refnic_flush_wr flush = {
		.wr = { .wr_id = 7, .opcode = IB_WR_FLUSH, .send_flags = IB_SEND_SIGNALED },
		.remote_addr = row->addr, .length = 8, .type = row->flush, .level = row->level,
	};
	struct fx_piece place = { MR_OFFSET + WINDOW_OFFSET + row->addr, 8 };
	struct scene s;

	fx_connect(fx, &(struct fx_config) {});
	s = open_scene(fx, IB_MW_TYPE_2, MR_ACCESS);
	s.bind.access = row->access | IB_ZERO_BASED;
	s.bind.addr += row->shift;
	flush.rkey = bind(&s);
	if (row->flush)
		fx_post(&fx->a, &flush.wr);
	else
		fx_post_op(&fx->a, 7, IB_WR_ATOMIC_WRITE, &sge, 1, row->addr, flush.rkey);
	fx_expect_wc(fx, fx->a.send_cq, 7, row->status);
	fx_expect_pieces(s.buf, &place, !row->flush && !row->status, word->data);
}

FX_NO_ROWS(meets_injected_faults, fx_refnic_types);

static void meets_injected_faults(struct kunit *test)
{
	struct fx *fx = fx_pair(test, NULL);
	struct scene s;
	struct ib_mw *mw;

	control_inject(fx, "fail-create object=mw nth=2\ncomplete opcode=bind status=fatal_err");
	s = open_scene(fx, IB_MW_TYPE_1, MR_ACCESS);
	KUNIT_EXPECT_EQ(test, try_alloc_mw(fx, fx->pd, IB_MW_TYPE_1, &mw), -ENOMEM);
	post_bind(&fx->b, &s.bind, IB_WC_FATAL_ERR);
	KUNIT_EXPECT_EQ(test, to_refnic_mr(s.mr)->windows, 0);
}

static struct kunit_case window_cases[] = {
	FX_CASE(serves_its_range),
	FX_CASE(refuses_the_peer),
	FX_CASE(type_1_serves_any_qp),
	FX_CASE(refuses_a_bind),
	FX_CASE(refuses_an_invalidation),
	FX_CASE(holds_its_mr),
	FX_CASE(has_no_local_key),
	FX_CASE(takes_placement),
	FX_CASE(meets_injected_faults),
	{}
};

static struct kunit_suite window_suite = {
	.name = "memory_windows",
	.test_cases = window_cases,
};

kunit_test_suite(window_suite);
