// SPDX-License-Identifier: GPL-2.0
/*
 * An MR of each kind, and the checks that nothing else is touched.
 *
 * Each piece of an MR is an allocation of its own, so ASan reports any byte beside it. It also
 * reports any byte of an MR whose key is invalid, or belongs to another PD.
 */

#include "consumer.h"

#define MAX_PIECES	5
#define MAX_REGION	(3 * PAGE_SIZE)
#define CONTENT		0x5a
/* ASan cannot poison less than this before a piece, so we look at those bytes ourselves. */
#define GRANULE		8

#define ACCESS_WRITE	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE)
#define ACCESS_ALL	(ACCESS_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC | \
			 IB_ACCESS_FLUSH_GLOBAL | IB_ACCESS_MW_BIND)

struct region {
	struct ib_mr *mr;
	u32 size;			/* on the wire */
	bool open;			/* the driver may touch its memory */
	int data_count, count;
	struct scatterlist pieces[MAX_PIECES + 1];	/* up to an empty one */
};

static const int accesses[REGIONS] = {
	[REGION_PAGES] = ACCESS_ALL,
	[REGION_SIGNATURE] = ACCESS_WRITE | IB_ACCESS_REMOTE_READ,
	[REGION_GAPS] = ACCESS_ALL,
	[REGION_PINNED] = ACCESS_ALL,
	[REGION_READ_ONLY] = IB_ACCESS_REMOTE_READ | IB_ACCESS_MW_BIND,
	[REGION_FOREIGN] = ACCESS_ALL,
	[REGION_WRITE_ONLY] = ACCESS_WRITE,
};

static struct region regions[REGIONS];
static struct signature signature;
static struct ib_pd *foreign_pd;

static u8 *piece_bytes(const struct scatterlist *sg)
{
	return (u8 *)sg_dma_address(sg);
}

static void region_add_piece(struct region *region, u32 offset, u32 size)
{
	struct scatterlist *sg = &region->pieces[region->count++];
	u8 *page = alloc_aligned(offset + size);

	__asan_poison_memory_region(page, offset + size);
	sg_dma_address(sg) = (uintptr_t)page + offset;
	sg_dma_len(sg) = size;
}

/* Adds @size bytes, in at most @most pieces. */
static void region_take_pieces(struct region *region, u32 size, int most)
{
	while (size) {
		u32 part = (--most && take_u8() % 2 ? take_number() % size : 0) ?: size;

		region_add_piece(region, take_u8() % 32, part);
		size -= part;
	}
}

static bool region_is_signature(const struct region *region)
{
	return region->mr->type == IB_MR_TYPE_INTEGRITY;
}

/* A process may send from any of its MRs, so nothing there is secret. */
static bool region_is_secret(const struct region *region)
{
	return region == &regions[REGION_WRITE_ONLY] && !consumer.udata;
}

static void region_open(struct region *region)
{
	u8 content[MAX_REGION], *next = content;

	memset(content, region_is_secret(region) ? UNINITIALIZED : CONTENT, sizeof(content));
	if (region_is_signature(region))
		signature_fill(&signature, content);
	for (struct scatterlist *sg = region->pieces; sg_dma_len(sg); sg++) {
		__asan_unpoison_memory_region(piece_bytes(sg), sg_dma_len(sg));
		memcpy(piece_bytes(sg), next, sg_dma_len(sg));
		next += sg_dma_len(sg);
	}
	region->open = true;
}

static void region_check(struct region *region, const u8 *content, size_t size)
{
	struct ib_mr_status status;

	if (!region_is_secret(region))
		check_initialized(content, size);
	if (region == &regions[REGION_READ_ONLY])
		check(*content == CONTENT && !memcmp(content, content + 1, size - 1));
	if (!region_is_signature(region))
		return;
	check(!ib_check_mr_status(region->mr, IB_MR_CHECK_SIG_STATUS, &status));
	if (!status.fail_status)
		signature_check(&signature, content);
}

static void region_close(struct region *region)
{
	u8 content[MAX_REGION], *next = content;

	if (!region->open)
		return;
	for (struct scatterlist *sg = region->pieces; sg_dma_len(sg); sg++) {
		u8 *bytes = piece_bytes(sg), *granule = PTR_ALIGN_DOWN(bytes, GRANULE);

		for (const u8 *before = granule; before < bytes; before++)
			check(*before == UNINITIALIZED);
		memcpy(next, bytes, sg_dma_len(sg));
		next += sg_dma_len(sg);
		__asan_poison_memory_region(granule, bytes + sg_dma_len(sg) - granule);
	}
	region_check(region, content, next - content);
	region->open = false;
}

static void region_create_pinned(struct region *region, enum region_kind kind)
{
	struct ib_pd *pd = kind == REGION_FOREIGN ? foreign_pd : consumer.pd;
	/* The first begins in the middle of a word, and the last ends with the address space. */
	u32 offset = kind == REGION_READ_ONLY ? PAGE_SIZE - 301 : PAGE_SIZE - 304;
	u64 iova;

	region->size = 1203;
	iova = kind == REGION_WRITE_ONLY ? -(u64)region->size : offset;
	region_add_piece(region, offset, region->size);
	region->mr = checked(ib_reg_user_mr(pd, sg_dma_address(region->pieces), region->size, iova,
					    accesses[kind]));
	if (kind != REGION_FOREIGN)
		region_open(region);
}

static void region_create_pages(struct region *region)
{
	region->mr = checked(ib_alloc_mr(consumer.pd, IB_MR_TYPE_MEM_REG, MAX_PIECES));
	region_add_piece(region, PAGE_SIZE - 1000, 1000);
	region_add_piece(region, 0, PAGE_SIZE);
	region_add_piece(region, 0, 1001);
	region->size = 1000 + PAGE_SIZE + 1001;
}

static void region_create_gaps(struct region *region)
{
	region->mr = checked(ib_alloc_mr(consumer.pd, IB_MR_TYPE_SG_GAPS, MAX_PIECES));
	region->size = 1500;
	region_take_pieces(region, region->size, MAX_PIECES);
}

static void region_create_signature(struct region *region)
{
	region->mr = checked(ib_alloc_mr_integrity(consumer.pd, MAX_PIECES, MAX_PIECES));
	region->size = signature.wire_size;
	region_take_pieces(region, signature.data_size, MAX_PIECES - 2);
	region->data_count = region->count;
	region_take_pieces(region, signature.meta_size, 2);
}

/* A process has only pinned MRs, and a card model may lack some kinds. */
void regions_create(void)
{
	u64 capabilities = consumer.device->attrs.kernel_cap_flags;

	foreign_pd = checked(ib_alloc_pd(consumer.device, 0));
	take_signature(&signature);
	for (enum region_kind kind = 0; kind < REGIONS; kind++) {
		struct region *region = &regions[kind];

		*region = (struct region) {};
		if (kind >= FAST_REGIONS || consumer.udata)
			region_create_pinned(region, kind);
		else if (kind == REGION_SIGNATURE && (capabilities & IBK_INTEGRITY_HANDOVER))
			region_create_signature(region);
		else if (kind == REGION_GAPS && (capabilities & IBK_SG_GAPS_REG))
			region_create_gaps(region);
		else
			region_create_pages(region);
	}
}

void regions_destroy(void)
{
	for (struct region *region = regions; region < regions + REGIONS; region++) {
		region_close(region);
		check(!ib_dereg_mr(region->mr));
		for (struct scatterlist *sg = region->pieces; sg_dma_len(sg); sg++)
			free(PTR_ALIGN_DOWN(piece_bytes(sg), PAGE_SIZE));
	}
	ib_dealloc_pd(foreign_pd);
}

/* Returns false if the MR is registered already, or a rule has made the mapping fail. */
bool region_prepare(enum region_kind kind, struct ib_reg_wr *wr)
{
	struct region *region = &regions[kind];
	struct ib_mr *mr = region->mr;
	int result;

	if (region->open)
		return false;
	if (region_is_signature(region)) {
		*mr->sig_attrs = signature.attrs;
		result = ib_map_mr_sg_pi(mr, region->pieces, region->data_count, NULL,
					 region->pieces + region->data_count,
					 region->count - region->data_count, NULL, PAGE_SIZE);
	} else {
		result = ib_map_mr_sg(mr, region->pieces, region->count, NULL, PAGE_SIZE);
		/* The address of an allocation would differ from one run to the next. */
		mr->iova = SZ_1M + offset_in_page(mr->iova);
	}
	check(result >= 0 || consumer.has_rules);
	if (result < 0)
		return false;

	region_open(region);
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	*wr = (struct ib_reg_wr) { .mr = mr, .key = mr->rkey, .access = accesses[kind] };
	wr->wr.opcode = region_is_signature(region) ? IB_WR_REG_MR_INTEGRITY : IB_WR_REG_MR;
	return true;
}

/* A completion has said that @key is invalid. */
void region_invalidated(u32 key)
{
	for (struct region *region = regions; region < regions + FAST_REGIONS; region++)
		if (region->mr->rkey == key)
			region_close(region);
}

u32 region_key(enum region_kind kind)
{
	return regions[kind].mr->rkey;
}

/* A range in a region, or near it. A local one is never in memory that has to stay secret. */
struct ib_sge take_range(bool local)
{
	enum { LATER = BIT(7), SHORTER = BIT(6), IN_THIRDS = BIT(5) };
	static const enum region_kind kinds[] = {
		REGION_PAGES, REGION_SIGNATURE, REGION_GAPS, REGION_PINNED, REGION_SIGNATURE,
		REGION_PAGES, REGION_SIGNATURE, REGION_GAPS, REGION_PINNED, REGION_SIGNATURE,
		REGION_PAGES, REGION_SIGNATURE, REGION_SIGNATURE,
		REGION_READ_ONLY, REGION_FOREIGN, REGION_WRITE_ONLY,
	};
	u8 choices = take_u8();
	const struct region *region = &regions[kinds[choices % ARRAY_SIZE(kinds)]];
	u32 unit = choices & IN_THIRDS ? region->size / 3 : 1;
	u64 offset = choices & LATER ? take_number() * unit % region->size : 0;
	u32 size = region->size - offset;

	if (local && region_is_secret(region))
		region = &regions[REGION_PINNED];
	if (choices & SHORTER)
		size = take_number() * unit % (size + 1);
	offset += take_deviation();
	payload_seek(offset);
	size += take_deviation();
	return (struct ib_sge) { region->mr->iova + offset, size, region->mr->rkey };
}

/* The key may also be one that is no region's. */
struct ib_sge take_any_range(void)
{
	struct ib_sge range = take_range(false);
	u8 choice = (u8)~take_u8() / 8;

	if (choice < ARRAY_SIZE(consumer.other_keys))
		range.lkey = consumer.other_keys[choice];
	else if (choice == ARRAY_SIZE(consumer.other_keys))
		range.lkey = take_u8() % 2 ? foreign_pd->local_dma_lkey : range.lkey - 1;
	return range;
}
