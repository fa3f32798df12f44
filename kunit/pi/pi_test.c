// SPDX-License-Identifier: GPL-2.0
/* rdma_pi against the oracle. */

#include <linux/module.h>
#include <linux/unaligned.h>
#include <rdma/rdma_pi.h>

#include "pi/pieces.h"
#include "fixture.h"
#include "image.h"

#define MAX_ENTRIES	256
#define GAP		3

/* Where a list or a stream is split: after @first bytes, and then every @step. */
struct cuts {
	u32 first;
	u32 step;	/* 0: nowhere else */
};

struct plan {
	struct cuts data, meta, wire;
};

/* Entries with blank gaps around them, so that an overrun shows. */
struct list {
	struct kvec vec[MAX_ENTRIES];
	unsigned int count;
	u8 *arena;
};

struct bench {
	struct kunit *test;
	struct image *image;
	struct rdma_pi pi;
	struct list data, meta, wire;
};

static void list_alloc(struct kunit *test, struct list *list, const struct image_bytes *image)
{
	list->arena = kunit_kmalloc(test, image->len + (MAX_ENTRIES + 1) * GAP, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, list->arena);
}

static void list_lay(struct list *list, const struct image_bytes *image, struct cuts cuts,
		     bool filled)
{
	u8 *at = list->arena;
	u32 done = 0;

	for (list->count = 0; done < image->len; list->count++) {
		u32 len = image->len - done;

		if (!list->count)
			len = min(len, cuts.first);
		else if (cuts.step && list->count < MAX_ENTRIES - 1)
			len = min(len, cuts.step);
		memset(at, FX_BLANK, GAP);
		at += GAP;
		if (filled)
			memcpy(at, image->bytes + done, len);
		else
			memset(at, FX_BLANK, len);
		list->vec[list->count] = (struct kvec){ at, len };
		at += len;
		done += len;
	}
	memset(at, FX_BLANK, GAP);
}

static bool list_holds(struct kunit *test, const char *what, const struct list *list,
		       const struct image_bytes *image)
{
	const u8 *want = image->bytes;

	for (const struct kvec *vec = list->vec; vec < list->vec + list->count; vec++) {
		if (!fx_same(test, what, vec->iov_base, want, vec->iov_len) ||
		    memchr_inv(vec->iov_base - GAP, FX_BLANK, GAP) ||
		    memchr_inv(vec->iov_base + vec->iov_len, FX_BLANK, GAP))
			return false;
		want += vec->iov_len;
	}
	return true;
}

static struct bench *bench_new(struct kunit *test, const struct image_format *format,
			       unsigned int blocks)
{
	struct bench *b = kunit_kzalloc(test, sizeof(*b), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, b);
	b->test = test;
	b->image = image_new(test, format, blocks);
	list_alloc(test, &b->data, &b->image->data);
	list_alloc(test, &b->meta, &b->image->meta);
	list_alloc(test, &b->wire, &b->image->wire);
	return b;
}

/* Fills the side that the data comes from, and blanks the other. */
static void begin(struct bench *b, const struct plan *plan, bool from_wire)
{
	list_lay(&b->data, &b->image->data, plan->data, !from_wire);
	list_lay(&b->meta, &b->image->meta, plan->meta, !from_wire);
	list_lay(&b->wire, &b->image->wire, plan->wire, from_wire);
	KUNIT_ASSERT_EQ(b->test, rdma_pi_init(&b->pi, &b->image->attrs, b->data.vec, b->data.count,
					      b->meta.vec, b->meta.count), 0);
}

static void move(struct bench *b, bool from_wire, size_t offset, void *wire, size_t len)
{
	if (from_wire)
		rdma_pi_from_wire(&b->pi, offset, wire, len);
	else
		rdma_pi_to_wire(&b->pi, offset, wire, len);
}

/* For a wire that is laid out in one piece. */
static void move_range(struct bench *b, bool from_wire, size_t start, size_t end)
{
	move(b, from_wire, start, b->wire.vec[b->wire.count - 1].iov_base + start, end - start);
}

static bool arrived(struct bench *b, bool from_wire)
{
	if (!from_wire)
		return list_holds(b->test, "wire", &b->wire, &b->image->wire);
	return list_holds(b->test, "data", &b->data, &b->image->data) &&
	       list_holds(b->test, "tuples", &b->meta, &b->image->meta);
}

static bool is_clean(struct bench *b)
{
	struct ib_sig_err err;

	return !rdma_pi_take_error(&b->pi, &err);
}

/* Moves the whole stream, with one call for each piece of the wire. */
static void run(struct bench *b, const struct plan *plan, bool from_wire)
{
	size_t offset = 0;

	begin(b, plan, from_wire);
	for (unsigned int i = 0; i < b->wire.count; offset += b->wire.vec[i++].iov_len)
		move(b, from_wire, offset, b->wire.vec[i].iov_base, b->wire.vec[i].iov_len);
}

static void assert_both_ways(struct bench *b, const struct plan *plan)
{
	for (int from_wire = 0; from_wire < 2; from_wire++) {
		run(b, plan, from_wire);
		KUNIT_ASSERT_TRUE_MSG(b->test, arrived(b, from_wire) && is_clean(b),
				      "%s wire; cuts: data %u+%u, tuples %u+%u, wire %u+%u",
				      from_wire ? "from" : "to", plan->data.first, plan->data.step,
				      plan->meta.first, plan->meta.step,
				      plan->wire.first, plan->wire.step);
	}
}

/* The check value of CRC-16/T10-DIF, and the worked example of RFC 1071. */
static void oracle_knows_its_vectors(struct kunit *test)
{
	static const u8 words[] = { 0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7 };

	KUNIT_EXPECT_EQ(test, oracle_guard(IB_T10DIF_CRC, 0, "123456789", 9), 0xd0db);
	KUNIT_EXPECT_EQ(test, oracle_guard(IB_T10DIF_CSUM, 0, words, 8), 0xffff - 0xddf2);
}

static const struct format_row {
	const char *name;
	struct image_format format;
} format_rows[] = {
	{ "no protection", { UNPROTECTED, UNPROTECTED } },
	{ "plain memory, type 1 wire", { UNPROTECTED, TYPE1 } },
	{ "plain memory, type 3 IP wire", { UNPROTECTED, TYPE3_IP } },
	{ "type 2 memory, plain wire", { TYPE2, UNPROTECTED } },
	{ "interleaved IP memory, plain wire", { TYPE1_IP, UNPROTECTED, true } },
	{ "type 1 passed", { TYPE1, TYPE1 } },
	{ "type 3 passed, interleaved", { TYPE3, TYPE3, true } },
	{ "IP memory, CRC wire", { TYPE1_IP, TYPE1 } },
	{ "seeds, interleaved", { TYPE1_SEEDED, TYPE1_IP_SEEDED, true } },
	{ "type 3 memory, type 2 wire", { TYPE3, TYPE2 } },
	{ "seed alone differs, 520 bytes", { TYPE1, TYPE1_SEEDED, false, 520 } },
	{ "1024 bytes", { TYPE1, UNPROTECTED, false, 1024 } },
	{ "2048 bytes", { UNPROTECTED, TYPE2, false, 2048 } },
	{ "4096 bytes", { TYPE1_IP, TYPE1, false, 4096 } },
	{ "4096 bytes passed", { TYPE1, TYPE1, false, 4096 } },
	{ "520 bytes passed", { TYPE1, TYPE1, false, 520 } },
	{ "a seed passed", { TYPE1_SEEDED, TYPE1_SEEDED } },
};

KUNIT_ARRAY_PARAM_DESC(format, format_rows, name);

/* Every byte of 512-byte blocks. Of longer ones, every byte near a tuple and a sample between. */
static u32 next_cut(const struct bench *b, const struct image_bytes *side, u32 cut)
{
	u32 stride = side->len / b->image->blocks, within = cut % stride;

	if (b->image->format.interval == 512 || within < 16 || within + 24 >= stride)
		return cut + 1;
	return cut + min(61, stride - 24 - within);
}

static void stream_split_anywhere(struct kunit *test)
{
	const struct format_row *row = test->param_value;
	struct bench *b = bench_new(test, &row->format, 2);

	for (u32 cut = 0; cut <= b->image->wire.len; cut = next_cut(b, &b->image->wire, cut))
		assert_both_ways(b, &(struct plan){ .wire.first = cut });
	KUNIT_EXPECT_EQ(test, rdma_pi_wire_length(&b->pi), b->image->wire.len);
}

/* The tuple list takes each of its cuts in turn beside those of the data list. */
static void lists_split_anywhere(struct kunit *test)
{
	const struct format_row *row = test->param_value;
	struct bench *b = bench_new(test, &row->format, 2);
	u32 turn = 0;

	for (u32 cut = 0; cut <= b->image->data.len; cut = next_cut(b, &b->image->data, cut))
		assert_both_ways(b, &(struct plan){
			.data.first = cut,
			.meta.first = turn++ % (b->image->meta.len + 1),
		});
}

/* One call covers all pieces, as for a burst of packets. Each size cuts blocks elsewhere. */
static void across_gaps(struct kunit *test)
{
	static const u32 sizes[] = { 131, 256, 515, 520, 1024 };
	const struct format_row *row = test->param_value;
	struct bench *b = bench_new(test, &row->format, 5);

	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		u32 size = sizes[i / 2];
		bool from_wire = i % 2;
		struct pi_pieces wire = { b->wire.arena + GAP, size, size, GAP };

		begin(b, &(struct plan){ .wire = { size, size } }, from_wire);
		(from_wire ? rdma_pi_from_pieces : rdma_pi_to_pieces)(&b->pi, 0, &wire,
								      b->image->wire.len);
		KUNIT_ASSERT_TRUE_MSG(test, arrived(b, from_wire) && is_clean(b),
				      "%s pieces of %u", from_wire ? "from" : "to", size);
	}
}

static void everything_in_pieces(struct kunit *test)
{
	static const u32 steps[] = { 1, 7, 255, 1024 };
	const struct format_row *row = test->param_value;
	struct bench *b = bench_new(test, &row->format, 5);
	u32 stride = b->image->wire.len / 5;

	/* Each run of small pieces begins shortly before the end of a block. */
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		for (size_t j = 0; j < ARRAY_SIZE(steps); j++)
			assert_both_ways(b, &(struct plan){
				.data = { stride - 99, steps[i] },
				.meta = { i, steps[j] },
				.wire = { stride - 100, steps[j] },
			});
}

/* A retransmission starts where it likes, on a stream that has seen nothing. */
static void read_from_any_offset(struct kunit *test)
{
	const struct format_row *row = test->param_value;
	struct bench *b = bench_new(test, &row->format, 2);
	u32 len = b->image->wire.len;

	for (u32 cut = 0; cut <= b->image->wire.len; cut = next_cut(b, &b->image->wire, cut)) {
		begin(b, &(struct plan){ .data.first = 300, .meta.first = 11 }, false);
		move_range(b, false, cut, len);
		move_range(b, false, 0, cut);
		KUNIT_ASSERT_TRUE_MSG(test, arrived(b, false) && is_clean(b), "from %u", cut);
	}
}

/* The sender goes back and repeats itself, by distances that end in every part of a block. */
static void replays(struct kunit *test)
{
	static const u32 distances[] = { 1, 4, 8, 9, 100, 520, 521, 1100 };
	const struct format_row *row = test->param_value;
	struct bench *b = bench_new(test, &row->format, 4);
	u32 len = b->image->wire.len, edge = len / 4 * 3;

	for (int from_wire = 0; from_wire < 2; from_wire++) {
		for (u32 turn = edge - 10; turn <= edge + 2; turn++) {
			for (size_t i = 0; i < ARRAY_SIZE(distances); i++) {
				begin(b, &(struct plan){ .data = { 1, 700 } }, from_wire);
				move_range(b, from_wire, 0, turn);
				move_range(b, from_wire, turn - distances[i], len);
				KUNIT_ASSERT_TRUE_MSG(test, arrived(b, from_wire) && is_clean(b),
						      "from wire %d, at %u back by %u",
						      from_wire, turn, distances[i]);
			}
		}
	}
}

static void blocks_in_any_order(struct kunit *test)
{
	static const u32 order[] = { 3, 0, 4, 2, 0, 1 };
	const struct format_row *row = test->param_value;
	struct bench *b = bench_new(test, &row->format, 5);
	u32 stride = b->image->wire.len / 5;

	for (int from_wire = 0; from_wire < 2; from_wire++) {
		begin(b, &(struct plan){ .data = { 1, 700 }, .meta = { 3, 7 } }, from_wire);
		for (size_t i = 0; i < ARRAY_SIZE(order); i++)
			move_range(b, from_wire, order[i] * stride, (order[i] + 1) * stride);
		KUNIT_EXPECT_TRUE_MSG(test, arrived(b, from_wire) && is_clean(b),
				      "from wire %d", from_wire);
	}
}

static const struct constant_row {
	const char *name;
	enum image_domain domain;
	u8 fill;
} constant_rows[] = {
	{ "zeros, CRC", TYPE1, 0x00 },
	{ "zeros, seeded CRC", TYPE1_SEEDED, 0x00 },
	{ "zeros, IP", TYPE1_IP, 0x00 },
	{ "ones, IP", TYPE1_IP, 0xff },
};

KUNIT_ARRAY_PARAM_DESC(constant, constant_rows, name);

/* One's complement has two zeros, and random data meets neither. */
static void constant_blocks(struct kunit *test)
{
	const struct constant_row *row = test->param_value;
	struct bench *b = bench_new(test, &(struct image_format){ UNPROTECTED, row->domain }, 1);
	struct image *image = b->image;

	memset(image->data.bytes, row->fill, 512);
	memset(image->wire.bytes, row->fill, 512);
	oracle_protect(&image->attrs.wire.sig.dif, image->data.bytes, 1, image->wire.bytes + 512);
	for (u32 cut = 0; cut < 4; cut++)
		assert_both_ways(b, &(struct plan){ .data.first = cut, .wire = { cut, 255 } });
}

/* The ways in which a tuple is checked: strip and pass, from either side. */
static const struct route {
	struct image_format format;
	bool from_wire;
} routes[] = {
	{ { TYPE2, UNPROTECTED }, false },
	{ { TYPE2, TYPE2, true }, false },
	{ { UNPROTECTED, TYPE2 }, true },
	{ { TYPE2, TYPE2 }, true },
};

#define CLEAN		-1
#define BAD_BLOCK	2

/* These make the tags of BAD_BLOCK all ones, in the domain TYPE2. */
#define APP_ESCAPE	APP_BITS(0x5ac3 ^ 0xffff)
#define REF_ESCAPE	REF_BITS(1 ^ 0xffffffff)

static const struct check_row {
	const char *name;
	u64 flip;
	int result;
	u8 unchecked;
	u16 app_ignored;
	bool app_escape, ref_escape;
} check_rows[] = {
	{ "guard", GUARD_BITS(0x0100), IB_SIG_BAD_GUARD },
	{ "application tag", APP_BITS(0x8000), IB_SIG_BAD_APPTAG },
	{ "reference tag", REF_BITS(0x00010000), IB_SIG_BAD_REFTAG },
	{ "guard first", GUARD_BITS(1) | APP_BITS(1) | REF_BITS(1), IB_SIG_BAD_GUARD },
	{ "reference tag second", APP_BITS(1) | REF_BITS(1), IB_SIG_BAD_REFTAG },
	{ "nothing checked", U64_MAX, CLEAN, .unchecked = 0xff },
	{ "ignored application bits", APP_BITS(0x0ff0), CLEAN, .app_ignored = 0x0ff0 },
	{ "other application bits", APP_BITS(0x1000), IB_SIG_BAD_APPTAG, .app_ignored = 0x0ff0 },
	{ "escape not enabled", APP_ESCAPE | REF_ESCAPE | GUARD_BITS(1), IB_SIG_BAD_GUARD },
	{ "application escape", APP_ESCAPE | GUARD_BITS(1) | REF_BITS(4), CLEAN,
	  .app_escape = true },
	{ "application escape, one bit short", APP_ESCAPE ^ APP_BITS(0x0100), IB_SIG_BAD_APPTAG,
	  .app_escape = true },
	{ "both escapes", APP_ESCAPE | REF_ESCAPE | GUARD_BITS(1), CLEAN,
	  .app_escape = true, .ref_escape = true },
	{ "both escapes, application tag alone", APP_ESCAPE | GUARD_BITS(1), IB_SIG_BAD_GUARD,
	  .app_escape = true, .ref_escape = true },
	{ "both escapes, reference tag alone", REF_ESCAPE, IB_SIG_BAD_REFTAG,
	  .app_escape = true, .ref_escape = true },
	{ "reference escape alone", APP_ESCAPE | REF_ESCAPE, IB_SIG_BAD_REFTAG,
	  .ref_escape = true },
};

KUNIT_ARRAY_PARAM_DESC(check, check_rows, name);

static u32 field_of(u64 tuple, enum ib_sig_err_type type)
{
	if (type == IB_SIG_BAD_REFTAG)
		return lower_32_bits(tuple);
	return (tuple >> (type == IB_SIG_BAD_GUARD ? 48 : 32)) & 0xffff;
}

/* Good or bad, the data arrives, and a tuple that is passed on is unchanged. */
static void check_one(struct bench *b, const struct check_row *row, bool from_wire, u32 cut)
{
	struct image *image = b->image;
	struct ib_sig_domain *source = from_wire ? &image->attrs.wire : &image->attrs.mem;
	u64 good = get_unaligned_be64(image_tuple(image, from_wire, BAD_BLOCK));
	struct kunit *test = b->test;
	struct ib_sig_err err = {};

	image->attrs.check_mask = ~row->unchecked;
	source->sig.dif.apptag_check_mask = ~row->app_ignored;
	source->sig.dif.app_escape = row->app_escape;
	source->sig.dif.ref_escape = row->ref_escape;
	image_flip(image, false, BAD_BLOCK, row->flip);
	image_flip(image, true, BAD_BLOCK, row->flip);
	run(b, &(struct plan){ .wire.first = cut, .meta = { 1, 5 } }, from_wire);
	KUNIT_ASSERT_TRUE(test, arrived(b, from_wire));
	KUNIT_ASSERT_EQ_MSG(test, rdma_pi_take_error(&b->pi, &err), row->result != CLEAN,
			    "from wire %d, cut %u, flipped %#llx, mask %#x",
			    from_wire, cut, row->flip, image->attrs.check_mask);
	if (row->result != CLEAN) {
		image_expect_error(test, image, &err, row->result, BAD_BLOCK);
		KUNIT_EXPECT_EQ(test, err.expected, field_of(good, row->result));
		KUNIT_EXPECT_EQ(test, err.actual, field_of(good ^ row->flip, row->result));
		KUNIT_EXPECT_TRUE_MSG(test, is_clean(b), "taking the error must clear it");
	}
	image_flip(image, false, BAD_BLOCK, row->flip);
	image_flip(image, true, BAD_BLOCK, row->flip);
}

static void checks(struct kunit *test)
{
	for (const struct route *route = routes; route < routes + ARRAY_SIZE(routes); route++) {
		struct bench *b = bench_new(test, &route->format, 4);
		u32 end = b->image->wire.len / 4 * (BAD_BLOCK + 1);

		for (u32 cut = end - ORACLE_TUPLE - 1; cut <= end; cut++)
			check_one(b, test->param_value, route->from_wire, cut);
	}
}

/* Bit 7 of the mask stands for the first byte of the tuple. */
static void check_mask_selects_bytes(struct kunit *test)
{
	for (const struct route *route = routes; route < routes + ARRAY_SIZE(routes); route++) {
		struct bench *b = bench_new(test, &route->format, 3);

		for (int bit = 0; bit < ORACLE_TUPLE; bit++) {
			struct check_row row = {
				.flip = 0x10ULL << 8 * bit, .result = CLEAN, .unchecked = BIT(bit),
			};

			check_one(b, &row, route->from_wire, 0);
			row.unchecked = ~row.unchecked;
			row.result = bit < 4 ? IB_SIG_BAD_REFTAG :
				      bit < 6 ? IB_SIG_BAD_APPTAG : IB_SIG_BAD_GUARD;
			check_one(b, &row, route->from_wire, 0);
		}
	}
}

/* Whichever byte of a block changes, its guard fails, and the first such block is reported. */
static void bad_data(struct kunit *test)
{
	const struct format_row *row = test->param_value;
	struct bench *b = bench_new(test, &row->format, 3);
	u32 last = b->image->format.interval - 1;
	const u32 places[] = { 0, 1, last / 2, last };

	for (int from_wire = 0; from_wire < 2; from_wire++) {
		bool checked = from_wire ? row->format.wire : row->format.mem;

		for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
			struct ib_sig_err err = {};

			image_block(b->image, from_wire, 1)[places[i]] ^= 0x04;
			image_block(b->image, from_wire, 2)[0] ^= 0x80;
			run(b, &(struct plan){ .wire = { 1, 333 } }, from_wire);
			KUNIT_ASSERT_EQ(test, rdma_pi_take_error(&b->pi, &err), checked);
			if (checked)
				image_expect_error(test, b->image, &err, IB_SIG_BAD_GUARD, 1);
			image_block(b->image, from_wire, 1)[places[i]] ^= 0x04;
			image_block(b->image, from_wire, 2)[0] ^= 0x80;
		}
	}
}

static const struct conversion_row {
	const char *name;
	u64 flip;
	u8 unchecked;
	u64 passed_on;
} conversion_rows[] = {
	{ "bad guard", GUARD_BITS(0x0410), 0, GUARD_BITS(0x0410) },
	{ "bad guard, unchecked", GUARD_BITS(0x0410), IB_SIG_CHECK_GUARD, GUARD_BITS(0x0410) },
	{ "bad tags", APP_BITS(2) | REF_BITS(0x300), 0, APP_BITS(2) | REF_BITS(0x300) },
	{ "bad tags, unchecked", APP_BITS(2) | REF_BITS(0x300), 0x3f, 0 },
};

KUNIT_ARRAY_PARAM_DESC(conversion, conversion_rows, name);

/* The two domains agree in no field. */
static void conversion_hides_no_error(struct kunit *test)
{
	const struct conversion_row *row = test->param_value;

	for (int from_wire = 0; from_wire < 2; from_wire++) {
		struct bench *b = bench_new(test, &(struct image_format){ TYPE3_IP, TYPE2 }, 3);

		b->image->attrs.check_mask = ~row->unchecked;
		image_flip(b->image, from_wire, 1, row->flip);
		image_flip(b->image, !from_wire, 1, row->passed_on);
		run(b, &(struct plan){}, from_wire);
		KUNIT_EXPECT_TRUE(test, arrived(b, from_wire));
		KUNIT_EXPECT_EQ(test, is_clean(b), !!row->unchecked);
	}
}

static void conversion_copies_exempt_tuples(struct kunit *test)
{
	for (int from_wire = 0; from_wire < 2; from_wire++) {
		struct bench *b = bench_new(test, &(struct image_format){ TYPE3_IP, TYPE2 }, 3);

		b->image->attrs.mem.sig.dif.app_escape = true;
		b->image->attrs.wire.sig.dif.app_escape = true;
		put_unaligned_be64(0x1234ffff56789abc, image_tuple(b->image, false, 1));
		put_unaligned_be64(0x1234ffff56789abc, image_tuple(b->image, true, 1));
		run(b, &(struct plan){}, from_wire);
		KUNIT_EXPECT_TRUE(test, arrived(b, from_wire) && is_clean(b));
	}
}

static const struct incomplete_row {
	const char *name;
	struct fx_piece ranges[2];
} incomplete_rows[] = {
	{ "ends within the data", { { 0, 520 + 1 } } },
	{ "ends before the tuple", { { 0, 520 + 512 } } },
	{ "ends within the tuple", { { 0, 520 + 519 } } },
	{ "abandoned for the next block", { { 0, 520 + 100 }, { 2 * 520, 520 } } },
	{ "a hole in the data", { { 0, 520 + 100 }, { 520 + 200, 320 } } },
	{ "a hole in the tuple", { { 0, 520 + 513 }, { 520 + 515, 5 } } },
	{ "rewritten in part", { { 0, 3 * 520 }, { 520 + 7, 1 } } },
};

KUNIT_ARRAY_PARAM_DESC(incomplete, incomplete_rows, name);

/* Bytes that no tuple has covered are never reported as clean. */
static void incomplete_block(struct kunit *test)
{
	const struct incomplete_row *row = test->param_value;
	struct bench *b = bench_new(test, &(struct image_format){ UNPROTECTED, TYPE1 }, 3);
	struct ib_sig_err err;

	begin(b, &(struct plan){}, true);
	for (const struct fx_piece *range = row->ranges; range < row->ranges + 2; range++)
		move_range(b, true, range->offset, range->offset + range->len);
	KUNIT_ASSERT_TRUE(test, rdma_pi_take_error(&b->pi, &err));
	image_expect_error(test, b->image, &err, IB_SIG_BAD_GUARD, 1);
}

/* Here no guard would notice, and a tuple made over the hole would be valid. */
static void hole_with_no_guard_check(struct kunit *test)
{
	static const struct image_format formats[] = { { TYPE1, UNPROTECTED }, { TYPE1, TYPE1 } };
	static const struct fx_piece holes[] = { { 100, 100 }, { 0, 511 }, { 0, 1 } };

	for (size_t f = 0; f < ARRAY_SIZE(formats); f++) {
		struct bench *b = bench_new(test, &formats[f], 3);
		u32 len = b->image->wire.len;

		b->image->attrs.check_mask = IB_SIG_CHECK_REFTAG;
		for (size_t i = 0; i < ARRAY_SIZE(holes); i++) {
			u32 start = len / 3 + holes[i].offset;
			struct ib_sig_err err;

			begin(b, &(struct plan){}, true);
			move_range(b, true, 0, start);
			move_range(b, true, start + holes[i].len, len);
			KUNIT_ASSERT_TRUE(test, rdma_pi_take_error(&b->pi, &err));
			image_expect_error(test, b->image, &err, IB_SIG_BAD_GUARD, 1);
		}
	}
}

static void one_list_given_twice(struct kunit *test)
{
	struct bench *b = bench_new(test, &(struct image_format){ TYPE1_IP, TYPE1, true }, 3);

	begin(b, &(struct plan){ .data.first = 600 }, false);
	KUNIT_ASSERT_EQ(test, rdma_pi_init(&b->pi, &b->image->attrs, b->data.vec, b->data.count,
					   b->data.vec, b->data.count), 0);
	move_range(b, false, 0, b->image->wire.len);
	KUNIT_EXPECT_TRUE(test, arrived(b, false) && is_clean(b));
}

#define DIF(interval) { IB_SIG_TYPE_T10_DIF, { { .pi_interval = (interval) } } }

static const struct geometry_row {
	const char *name;
	struct ib_sig_domain mem, wire;
	size_t data_len, meta_len;
	size_t wire_len;	/* 0: refused */
} geometry_rows[] = {
	{ "tuple list unused", {}, DIF(512), 1024, 5, 1040 },
	{ "interleaved, stripped", DIF(4096), {}, 2 * 4104, 0, 8192 },
	{ "interval 0", {}, DIF(0), 1024 },
	{ "interval too short", {}, DIF(256), 1024 },
	{ "interval too long", DIF(8192), {}, 8192, 8 },
	{ "intervals differ", DIF(512), DIF(4096), 4096, 64 },
	{ "part of a block", {}, DIF(512), 1023 },
	{ "part of an interleaved block", DIF(512), DIF(512), 1024 },
	{ "a tuple short", DIF(512), DIF(512), 1024, 8 },
	{ "part of a tuple", DIF(512), {}, 1024, 17 },
	{ "16-byte tuples", DIF(512), DIF(512), 1024, 32 },
	{ "unknown signature type", { 2, { { .pi_interval = 512 } } }, {}, 1024, 16 },
	{ "unknown guard type", {}, { IB_SIG_TYPE_T10_DIF, { { 2, 512 } } }, 1024 },
};

KUNIT_ARRAY_PARAM_DESC(geometry, geometry_rows, name);

/* Describing a buffer touches none of it, so the lists point nowhere. */
static void geometry(struct kunit *test)
{
	const struct geometry_row *row = test->param_value;
	struct ib_sig_attrs attrs = { .mem = row->mem, .wire = row->wire };
	struct kvec data = { ZERO_SIZE_PTR, row->data_len }, meta = { NULL, row->meta_len };
	struct rdma_pi pi;

	memset(&pi, 0xff, sizeof(pi));
	KUNIT_EXPECT_EQ(test, rdma_pi_init(&pi, &attrs, &data, 1, &meta, !!row->meta_len),
			row->wire_len ? 0 : -EINVAL);
	KUNIT_EXPECT_EQ(test, rdma_pi_wire_length(&pi), row->wire_len);
}

static struct kunit_case pi_cases[] = {
	KUNIT_CASE(oracle_knows_its_vectors),
	KUNIT_CASE_PARAM(stream_split_anywhere, format_gen_params),
	KUNIT_CASE_PARAM(lists_split_anywhere, format_gen_params),
	KUNIT_CASE_PARAM(across_gaps, format_gen_params),
	KUNIT_CASE_PARAM(everything_in_pieces, format_gen_params),
	KUNIT_CASE_PARAM(read_from_any_offset, format_gen_params),
	KUNIT_CASE_PARAM(replays, format_gen_params),
	KUNIT_CASE_PARAM(blocks_in_any_order, format_gen_params),
	KUNIT_CASE_PARAM(constant_blocks, constant_gen_params),
	KUNIT_CASE_PARAM(checks, check_gen_params),
	KUNIT_CASE(check_mask_selects_bytes),
	KUNIT_CASE_PARAM(bad_data, format_gen_params),
	KUNIT_CASE_PARAM(conversion_hides_no_error, conversion_gen_params),
	KUNIT_CASE(conversion_copies_exempt_tuples),
	KUNIT_CASE_PARAM(incomplete_block, incomplete_gen_params),
	KUNIT_CASE(hole_with_no_guard_check),
	KUNIT_CASE(one_list_given_twice),
	KUNIT_CASE_PARAM(geometry, geometry_gen_params),
	{}
};

static struct kunit_suite pi_suite = {
	.name = "rdma_pi",
	.test_cases = pi_cases,
};

kunit_test_suite(pi_suite);

MODULE_IMPORT_NS(REFNIC_INTERNAL);
