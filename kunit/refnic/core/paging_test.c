// SPDX-License-Identifier: GPL-2.0
/*
 * The MRs of a process: on-demand paging, prefetch and reregistration. The case's own thread is
 * that process. It has exited by the time that its MRs are deregistered.
 */

#include <linux/mman.h>
#include <linux/uaccess.h>
#include <rdma/ib_user_ioctl_verbs.h>

#include "control.h"

#define PAGES		48
#define SIZE		(PAGES * PAGE_SIZE)
#define OFFSET		1000		/* of the MR in its first page */
#define LEN		(SIZE - 2 * OFFSET)
#define IOVA		(0x7000000 + OFFSET)
#define ON_DEMAND	(FX_ACCESS_RW | IB_ACCESS_ON_DEMAND)

#define PREFETCH	IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH
#define PREFETCH_WRITE	IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE
#define NO_FAULT	IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT
#define WAIT		IB_UVERBS_ADVISE_MR_FLAG_FLUSH

struct scene {
	struct fx *fx;
	unsigned long start;		/* of the mapping */
	struct ib_mr *mr;
	struct fx_buf *buf;		/* the other end's memory */
	struct ib_mr *buf_mr;
};

/* What a transfer does with the MR. */
struct use {
	const char *name;
	enum ib_wr_opcode opcode;
	bool local;			/* the request names the MR in its SGE */
	enum ib_wc_status refused;	/* its status on RoCE if the MR has no pages */
};

static const struct use uses[] = {
	{ "the target of a WRITE", IB_WR_RDMA_WRITE, false, IB_WC_REM_ACCESS_ERR },
	{ "the source of a READ", IB_WR_RDMA_READ, false, IB_WC_REM_ACCESS_ERR },
	{ "a receive", IB_WR_SEND, false, IB_WC_REM_OP_ERR },
	{ "the source of a WRITE", IB_WR_RDMA_WRITE, true, IB_WC_LOC_PROT_ERR },
	{ "the sink of a READ", IB_WR_RDMA_READ, true, IB_WC_LOC_PROT_ERR },
	{ "the source of a SEND", IB_WR_SEND, true, IB_WC_LOC_PROT_ERR },
};

static const struct use *const peer_writes = &uses[0], *const peer_reads = &uses[1];

static const char *lacks_paging(struct ib_device *device, const void *row)
{
	return device->attrs.kernel_cap_flags & IBK_ON_DEMAND_PAGING ? NULL : "on-demand paging";
}

static unsigned long map(struct kunit *test, unsigned long at, size_t size, int prot)
{
	unsigned long start = kunit_vm_mmap(test, NULL, at, size, prot,
					    MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), 0);

	KUNIT_ASSERT_TRUE(test, start && !IS_ERR_VALUE(start));
	return start;
}

static u8 __user *bytes_of(const struct scene *s)
{
	return (u8 __user *)s->start + OFFSET;
}

static struct scene open_scene(struct fx *fx, int access)
{
	struct scene s = { .fx = fx, .buf = fx_blank_buf(fx, LEN) };

	s.start = map(fx->test, 0, SIZE, PROT_READ | PROT_WRITE);
	s.mr = fx_adopt_mr(fx, ib_reg_user_mr(fx->pd, s.start + OFFSET, LEN, IOVA, access));
	s.buf_mr = fx_register(&fx->b, s.buf, 0, LEN, FX_ACCESS_RW);
	return s;
}

static bool stores(const struct use *use)
{
	return use->local == (use->opcode == IB_WR_RDMA_READ);
}

/* Gives the request's SGE in @sge[0], and the other end's range in @sge[1]. */
static void ranges_of(const struct scene *s, const struct use *use, struct ib_sge *sge)
{
	sge[!use->local] = (struct ib_sge) { IOVA, LEN, s->mr->lkey };
	sge[use->local] = (struct ib_sge) { s->buf_mr->iova, LEN, s->buf_mr->lkey };
}

/* Moves new bytes through all of the MR, and returns how many page faults that took. */
static u64 transfer(const struct scene *s, const struct use *use)
{
	struct kunit *test = s->fx->test;
	u64 faults = control_counter(s->fx, "page_faults");
	u8 *bytes = kunit_kmalloc(test, LEN, GFP_KERNEL);
	struct ib_sge sge[2];

	KUNIT_ASSERT_NOT_NULL(test, bytes);
	fx_fill(stores(use) ? s->buf->data : bytes, LEN, ++s->buf->seed);
	if (!stores(use))
		KUNIT_ASSERT_EQ(test, copy_to_user(bytes_of(s), bytes, LEN), 0);
	ranges_of(s, use, sge);
	fx_transfer(s->fx, use->opcode, sge, 1, sge[1].addr, sge[1].lkey);
	if (stores(use))
		KUNIT_ASSERT_EQ(test, copy_from_user(bytes, bytes_of(s), LEN), 0);
	FX_EXPECT_SAME(test, bytes, s->buf->data, LEN);
	kunit_kfree(test, bytes);
	return control_counter(s->fx, "page_faults") - faults;
}

static void expect_refused(const struct scene *s, const struct use *use)
{
	struct fx *fx = s->fx;
	struct ib_sge sge[2];

	ranges_of(s, use, sge);
	if (use->opcode == IB_WR_SEND)
		fx_post_recv(&fx->b, 1, &sge[1], 1);
	fx_post_op(&fx->a, 2, use->opcode, sge, 1, sge[1].addr, sge[1].lkey);
	if (use->local || !fx_iwarp(fx))
		fx_expect_wc(fx, fx->a.send_cq, 2, use->refused);
	if (!use->local && use->opcode == IB_WR_SEND)
		fx_expect_wc(fx, fx->b.recv_cq, 1, IB_WC_LOC_PROT_ERR);
	fx_expect_qp_error(use->local ? &fx->a : &fx->b);
}

FX_ROWS_UNLESS(faults_pages_in, fx_refnic_types, uses, lacks_paging);

static void faults_pages_in(struct kunit *test)
{
	struct scene s = open_scene(fx_pair(test, NULL), ON_DEMAND);
	u64 invalidated;

	KUNIT_EXPECT_GT(test, transfer(&s, fx_row(test)), 0);
	KUNIT_EXPECT_EQ(test, transfer(&s, fx_row(test)), 0);
	KUNIT_EXPECT_EQ(test, atomic64_read(&current->mm->pinned_vm), 0);

	/* The bytes must go to the pages that are there now, and only those fault again. */
	invalidated = control_counter(s.fx, "invalidated_pages");
	map(test, s.start + 20 * PAGE_SIZE, 3 * PAGE_SIZE, PROT_READ | PROT_WRITE);
	KUNIT_EXPECT_EQ(test, control_counter(s.fx, "invalidated_pages") - invalidated, 3);
	KUNIT_EXPECT_GT(test, transfer(&s, fx_row(test)), 0);
}

FX_ROWS_UNLESS(fails_without_a_page, fx_refnic_types, uses, lacks_paging);

static void fails_without_a_page(struct kunit *test)
{
	struct scene s = open_scene(fx_pair(test, NULL), ON_DEMAND);
	u64 failed = control_counter(s.fx, "failed_page_faults");

	transfer(&s, fx_row(test));
	KUNIT_ASSERT_EQ(test, vm_munmap(s.start + 30 * PAGE_SIZE, PAGE_SIZE), 0);
	expect_refused(&s, fx_row(test));
	KUNIT_EXPECT_GT(test, control_counter(s.fx, "failed_page_faults"), failed);
}

FX_NO_ROWS_UNLESS(writes_no_read_only_page, fx_refnic_types, lacks_paging);

/* The READ enters the zero page, which the WRITE must not take for its own. */
static void writes_no_read_only_page(struct kunit *test)
{
	struct scene s = open_scene(fx_pair(test, NULL), ON_DEMAND);
	struct ib_sge sge[2];

	map(test, s.start, SIZE, PROT_READ);
	ranges_of(&s, peer_reads, sge);
	fx_transfer(s.fx, IB_WR_RDMA_READ, sge, 1, sge[1].addr, sge[1].lkey);
	KUNIT_EXPECT_NULL(test, memchr_inv(s.buf->data, 0, LEN));
	expect_refused(&s, peer_writes);
}

FX_NO_ROWS_UNLESS(faults_ahead_in_its_message, fx_refnic_roce_type, lacks_paging);

static void faults_ahead_in_its_message(struct kunit *test)
{
	struct scene s = open_scene(fx_pair(test, NULL), ON_DEMAND);
	struct ib_sge sge = fx_sge(s.buf, 0, 1), room = { IOVA, LEN, s.mr->lkey };
	u64 invalidated = control_counter(s.fx, "invalidated_pages");

	/* One byte in a long receive takes one page. */
	fx_post_recv(&s.fx->b, 1, &room, 1);
	fx_post_op(&s.fx->a, 2, IB_WR_SEND, &sge, 1, 0, 0);
	fx_expect_wc(s.fx, s.fx->b.recv_cq, 1, IB_WC_SUCCESS);
	fx_expect_wc(s.fx, s.fx->a.send_cq, 2, IB_WC_SUCCESS);
	map(test, s.start, SIZE, PROT_READ | PROT_WRITE);
	KUNIT_EXPECT_EQ(test, control_counter(s.fx, "invalidated_pages") - invalidated, 1);

	/* A fault goes 2 MiB ahead, which is less than the MR where pages are large. */
	KUNIT_EXPECT_EQ(test, transfer(&s, peer_writes), DIV_ROUND_UP(SIZE, SZ_2M));
}

static const struct advice_row {
	const char *name;
	enum ib_uverbs_advise_mr_advice advice;
	u32 flags;
	bool touched;			/* the process has written the pages before */
	unsigned int entered;
	bool writable;
} advice_rows[] = {
	{ "for reading", PREFETCH, WAIT, true, PAGES },
	{ "for writing", PREFETCH_WRITE, WAIT, false, PAGES, true },
	{ "for reading, in the background", PREFETCH, 0, true, PAGES },
	{ "for writing, in the background", PREFETCH_WRITE, 0, false, PAGES, true },
	{ "no fault, with the pages there", NO_FAULT, WAIT, true, PAGES, true },
	{ "no fault, without them", NO_FAULT, WAIT, false, 0 },
};

FX_ROWS_UNLESS(takes_advice, fx_refnic_roce_type, advice_rows, lacks_paging);

static void takes_advice(struct kunit *test)
{
	const struct advice_row *row = fx_row(test);
	struct scene s = open_scene(fx_pair(test, NULL), ON_DEMAND);
	u64 entered = control_counter(s.fx, "prefetched_pages") + row->entered;
	struct ib_sge halves[] = {
		{ IOVA, LEN / 2, s.mr->lkey }, { IOVA + LEN / 2, LEN / 2, s.mr->lkey },
	};

	if (row->touched)
		KUNIT_ASSERT_EQ(test, clear_user(bytes_of(&s), LEN), 0);
	KUNIT_ASSERT_EQ(test, ib_advise_mr(s.fx->pd, row->advice, row->flags, halves, 2), 0);
	if (!row->flags)
		FX_AWAIT(test, control_counter(s.fx, "prefetched_pages") >= entered, "no prefetch");
	KUNIT_EXPECT_EQ(test, control_counter(s.fx, "prefetched_pages"), entered);

	if (row->entered)
		KUNIT_EXPECT_EQ(test, transfer(&s, peer_reads), 0);
	KUNIT_EXPECT_EQ(test, !transfer(&s, peer_writes), row->writable);
}

static const struct bad_advice_row {
	const char *name;
	int access;
	enum ib_uverbs_advise_mr_advice advice;
	u32 flags;
	s64 offset;			/* in the MR, of a range of one byte */
	int result;
	u32 key_change;
	bool unmapped;
} bad_advice_rows[] = {
	{ "a pinned MR", IB_ACCESS_REMOTE_READ, PREFETCH, WAIT, 0, -EINVAL },
	{ "an old key", ON_DEMAND, PREFETCH, 0, 0, -EINVAL, 1 },
	{ "unknown advice", ON_DEMAND, NO_FAULT + 1, WAIT, 0, -EOPNOTSUPP },
	{ "writing in a read-only MR", IB_ACCESS_ON_DEMAND, PREFETCH_WRITE, WAIT, 0, -EPERM },
	{ "the start of the first page", ON_DEMAND, PREFETCH, WAIT, -OFFSET },
	{ "the page before", ON_DEMAND, PREFETCH, WAIT, -OFFSET - 1, -EFAULT },
	{ "the page behind", ON_DEMAND, PREFETCH, WAIT, SIZE - OFFSET, -EFAULT },
	{ "the page behind, in the background", ON_DEMAND, PREFETCH, 0, SIZE - OFFSET },
	{ "a hole", ON_DEMAND, PREFETCH, WAIT, 0, -EFAULT, .unmapped = true },
	{ "a hole, with no fault", ON_DEMAND, NO_FAULT, WAIT, 0, .unmapped = true },
};

FX_ROWS_UNLESS(judges_advice, fx_refnic_roce_type, bad_advice_rows, lacks_paging);

static void judges_advice(struct kunit *test)
{
	const struct bad_advice_row *row = fx_row(test);
	struct fx *fx = fx_open(test);
	unsigned long start = map(test, 0, SIZE + 2 * PAGE_SIZE, PROT_READ) + PAGE_SIZE;
	struct ib_mr *mr = ib_reg_user_mr(fx->pd, start + OFFSET, LEN, IOVA, row->access);
	struct ib_sge sge = { IOVA + row->offset, 1, fx_adopt_mr(fx, mr)->lkey ^ row->key_change };

	if (row->unmapped)
		KUNIT_ASSERT_EQ(test, vm_munmap(start, PAGE_SIZE), 0);
	KUNIT_EXPECT_EQ(test, ib_advise_mr(fx->pd, row->advice, row->flags, &sge, 1), row->result);
}

static const struct register_row {
	const char *name;
	int access;
	u64 length;
	int result;
	bool at_zero;
} register_rows[] = {
	{ "no bytes", FX_ACCESS_RW },
	{ "no bytes, on demand", ON_DEMAND },
	{ "a terabyte that is not mapped", ON_DEMAND, SZ_1T },
	{ "past the last address", ON_DEMAND, U64_MAX - 1, -EINVAL },
	{ "implicit paging", ON_DEMAND, U64_MAX, -EOPNOTSUPP, true },
	{ "FLUSH and windows", FX_ACCESS_RW | IB_ACCESS_FLUSH_GLOBAL | IB_ACCESS_MW_BIND, 1 },
	{ "a persistent FLUSH of RAM", FX_ACCESS_RW | IB_ACCESS_FLUSH_PERSISTENT, 1, -EINVAL },
};

static const char *lacks_for_register(struct ib_device *device, const void *row)
{
	const struct register_row *reg = row;

	return reg->access & IB_ACCESS_ON_DEMAND ? lacks_paging(device, row) : NULL;
}

FX_ROWS_UNLESS(registers, fx_refnic_roce_type, register_rows, lacks_for_register);

static void registers(struct kunit *test)
{
	const struct register_row *row = fx_row(test);
	struct fx *fx = fx_open(test);
	unsigned long start = map(test, 0, PAGE_SIZE, PROT_READ | PROT_WRITE);
	struct ib_mr *mr = ib_reg_user_mr(fx->pd, row->at_zero ? 0 : start, row->length, 0,
					  row->access);

	KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(mr), row->result);
	if (!IS_ERR(mr))
		fx_adopt_mr(fx, mr);
}

static int rereg(const struct scene *s, int flags, int access, struct ib_pd *pd)
{
	return PTR_ERR_OR_ZERO(s->fx->device->ops.rereg_user_mr(s->mr, flags, 0, 0, 0, access, pd,
								NULL));
}

static const struct rereg_row {
	const char *name;
	int flags;
} rereg_rows[] = {
	{ "the rights", IB_MR_REREG_ACCESS },
	{ "the PD", IB_MR_REREG_PD },
};

FX_ROWS(reregisters, fx_refnic_types, rereg_rows);

static void reregisters(struct kunit *test)
{
	const struct rereg_row *row = fx_row(test);
	struct fx *fx = fx_pair(test, NULL);
	struct ib_pd *other = fx_alloc_pd(fx);
	struct scene s = open_scene(fx, IB_ACCESS_LOCAL_WRITE);

	KUNIT_ASSERT_EQ(test, rereg(&s, IB_MR_REREG_PD, 0, other), 0);
	KUNIT_ASSERT_EQ(test, 0,
			rereg(&s, IB_MR_REREG_PD | IB_MR_REREG_ACCESS, FX_ACCESS_RW, fx->pd));
	transfer(&s, peer_writes);
	KUNIT_ASSERT_EQ(test, rereg(&s, row->flags, IB_ACCESS_LOCAL_WRITE, other), 0);
	expect_refused(&s, peer_writes);
}

FX_NO_ROWS(refuses_to_reregister, fx_refnic_roce_type);

static void refuses_to_reregister(struct kunit *test)
{
	struct scene s = open_scene(fx_pair(test, NULL), IB_ACCESS_REMOTE_READ);
	struct ib_pd *pd = s.fx->pd;

	KUNIT_EXPECT_EQ(test, rereg(&s, IB_MR_REREG_ACCESS, FX_ACCESS_RW, pd), -EACCES);
	KUNIT_EXPECT_EQ(test, rereg(&s, IB_MR_REREG_ACCESS, IB_ACCESS_REMOTE_WRITE, pd), -EINVAL);
	KUNIT_EXPECT_EQ(test, rereg(&s, IB_MR_REREG_ACCESS, IB_ACCESS_FLUSH_PERSISTENT, pd),
			-EINVAL);
	KUNIT_EXPECT_EQ(test, rereg(&s, IB_MR_REREG_TRANS, 0, pd), -EOPNOTSUPP);
	expect_refused(&s, peer_writes);
}

static struct kunit_case paging_cases[] = {
	FX_CASE(faults_pages_in),
	FX_CASE(fails_without_a_page),
	FX_CASE(writes_no_read_only_page),
	FX_CASE(faults_ahead_in_its_message),
	FX_CASE(takes_advice),
	FX_CASE(judges_advice),
	FX_CASE(registers),
	FX_CASE(reregisters),
	FX_CASE(refuses_to_reregister),
	{}
};

static struct kunit_suite paging_suite = {
	.name = "memory_paging",
	.test_cases = paging_cases,
};

kunit_test_suite(paging_suite);
