// SPDX-License-Identifier: GPL-2.0
/* Guarded buffers, and memory regions over them. */

#include <linux/prandom.h>
#include <linux/unaligned.h>

#include "fixture.h"

/* KASAN sees a stray access only beyond the allocation, and never a device's. */
#define GUARD_SIZE	PAGE_SIZE

KUNIT_DEFINE_ACTION_WRAPPER(dereg_mr, ib_dereg_mr, struct ib_mr *);

void fx_fill(void *data, size_t len, u32 seed)
{
	struct rnd_state state;

	prandom_seed_state(&state, seed);
	prandom_bytes_state(&state, data, len);
}

/* Unlike KUNIT_EXPECT_MEMEQ(), logs only the first place where long buffers differ. */
bool fx_same(struct kunit *test, const char *what, const void *got, const void *want, size_t len)
{
	const u8 *left = got, *right = want;
	size_t at = 0;
	int shown;

	while (len - at >= sizeof(u64) &&
	       get_unaligned((const u64 *)(got + at)) == get_unaligned((const u64 *)(want + at)))
		at += sizeof(u64);
	while (at < len && left[at] == right[at])
		at++;
	if (at == len)
		return true;
	shown = min_t(size_t, len - at, 8);
	kunit_err(test, "%s: at byte %zu of %zu is %*ph, expected %*ph\n",
		  what, at, len, shown, left + at, shown, right + at);
	return false;
}

bool fx_is_blank(const struct fx_buf *buf, size_t offset, size_t len)
{
	return !memchr_inv(buf->data + offset, FX_BLANK, len);
}

static void buf_free(void *context)
{
	struct fx_buf *buf = context;
	struct kunit *test = buf->fx->test;
	size_t size = buf->len + 2 * GUARD_SIZE;
	u8 *start = buf->data - GUARD_SIZE;

	ib_dma_unmap_single(buf->fx->device, buf->dma - GUARD_SIZE, size, DMA_BIDIRECTIONAL);
	KUNIT_EXPECT_NULL_MSG(test, memchr_inv(start, FX_BLANK, GUARD_SIZE),
			      "written before a buffer of %zu bytes", buf->len);
	KUNIT_EXPECT_TRUE_MSG(test, fx_is_blank(buf, buf->len, GUARD_SIZE),
			      "written after a buffer of %zu bytes", buf->len);
	free_pages_exact(start, size);
}

struct fx_buf *fx_blank_buf(struct fx *fx, size_t len)
{
	struct fx_buf *buf = kunit_kzalloc(fx->test, sizeof(*buf), GFP_KERNEL);
	size_t size = len + 2 * GUARD_SIZE;
	u8 *start;
	u64 dma;

	KUNIT_ASSERT_NOT_NULL(fx->test, buf);
	start = alloc_pages_exact(size, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(fx->test, start);
	memset(start, FX_BLANK, size);
	dma = ib_dma_map_single(fx->device, start, size, DMA_BIDIRECTIONAL);
	if (ib_dma_mapping_error(fx->device, dma)) {
		free_pages_exact(start, size);
		KUNIT_FAIL_AND_ABORT(fx->test, "cannot map %zu bytes", size);
	}
	*buf = (struct fx_buf){ fx, start + GUARD_SIZE, dma + GUARD_SIZE, len };
	fx_defer(fx, buf_free, buf);
	return buf;
}

struct fx_buf *fx_random_buf(struct fx *fx, size_t len, u32 seed)
{
	struct fx_buf *buf = fx_blank_buf(fx, len);

	buf->seed = seed;
	fx_fill(buf->data, len, seed);
	return buf;
}

/* Expects a buffer from fx_random_buf() to hold what it did at first. */
void fx_expect_untouched(const struct fx_buf *buf)
{
	struct kunit *test = buf->fx->test;
	u8 *first = kunit_kmalloc(test, buf->len, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, first);
	fx_fill(first, buf->len, buf->seed);
	FX_EXPECT_SAME(test, buf->data, first, buf->len);
}

struct ib_sge fx_sge(const struct fx_buf *buf, size_t offset, u32 len)
{
	return (struct ib_sge){ buf->dma + offset, len, buf->fx->pd->local_dma_lkey };
}

/* A scatterlist that is already mapped, with one entry for each piece. */
struct scatterlist *fx_sg(const struct fx_buf *buf, const struct fx_piece *pieces,
			  unsigned int count)
{
	struct kunit *test = buf->fx->test;
	struct scatterlist *sg = kunit_kcalloc(test, count, sizeof(*sg), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, sg);
	sg_init_table(sg, count);
	for (unsigned int i = 0; i < count; i++) {
		KUNIT_ASSERT_LE(test, pieces[i].offset + pieces[i].len, buf->len);
		sg_set_buf(&sg[i], buf->data + pieces[i].offset, pieces[i].len);
		sg_dma_address(&sg[i]) = buf->dma + pieces[i].offset;
		sg_dma_len(&sg[i]) = pieces[i].len;
	}
	return sg;
}

/* Copies the pieces, in order, into one array. Returns its length in @len. */
u8 *fx_gather(const struct fx_buf *buf, const struct fx_piece *pieces, unsigned int count,
	      u32 *len)
{
	u8 *flat = kunit_kmalloc(buf->fx->test, buf->len, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(buf->fx->test, flat);
	for (*len = 0; count--; *len += pieces++->len)
		memcpy(flat + *len, buf->data + pieces->offset, pieces->len);
	return flat;
}

/* Expects @want in the pieces and nothing between them. Leaves @buf blank. */
void fx_expect_pieces(const struct fx_buf *buf, const struct fx_piece *pieces,
		      unsigned int count, const u8 *want)
{
	for (; count--; want += pieces++->len) {
		FX_EXPECT_SAME(buf->fx->test, buf->data + pieces->offset, want, pieces->len);
		memset(buf->data + pieces->offset, FX_BLANK, pieces->len);
	}
	KUNIT_EXPECT_TRUE_MSG(buf->fx->test, fx_is_blank(buf, 0, buf->len),
			      "written outside the pieces");
}

/* Takes the result of ib_alloc_mr() or ib_alloc_mr_integrity(). */
struct ib_mr *fx_adopt_mr(struct fx *fx, struct ib_mr *mr)
{
	if (IS_ERR(mr))
		fx_require(fx, fx->device->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS,
			   "fast registration");
	KUNIT_ASSERT_NOT_ERR_OR_NULL(fx->test, mr);
	fx_defer(fx, dereg_mr, mr);
	return mr;
}

void fx_dereg_mr(struct fx *fx, struct ib_mr *mr)
{
	kunit_release_action(fx->test, dereg_mr, mr);
}

/* Some cards have no page size between 4 KiB and 2 MiB. */
static u32 mr_page_size(const struct ib_device *device)
{
	return device->attrs.page_size_cap & PAGE_SIZE ? PAGE_SIZE : SZ_4K;
}

void fx_map(struct ib_mr *mr, const struct fx_buf *buf, u32 offset, u32 len)
{
	struct scatterlist *sg = fx_sg(buf, &(struct fx_piece){ offset, len }, 1);

	KUNIT_ASSERT_EQ(buf->fx->test, ib_map_mr_sg(mr, sg, 1, NULL, mr_page_size(mr->device)), 1);
}

/* A valid fast-register MR over part of @buf, which begins at mr->iova. */
struct ib_mr *fx_register(struct fx_end *end, const struct fx_buf *buf, u32 offset, u32 len,
			  int access)
{
	struct fx *fx = end->fx;
	u32 entries = DIV_ROUND_UP(len, mr_page_size(fx->device)) + 1;
	struct ib_mr *mr;

	mr = fx_adopt_mr(fx, ib_alloc_mr(end->qp->pd, IB_MR_TYPE_MEM_REG, entries));
	fx_map(mr, buf, offset, len);
	fx_activate(end, mr, access);
	return mr;
}

/* The rights that the sink of an RDMA READ needs. */
int fx_sink_access(const struct fx *fx)
{
	return IB_ACCESS_LOCAL_WRITE | (fx_iwarp(fx) ? IB_ACCESS_REMOTE_WRITE : 0);
}
