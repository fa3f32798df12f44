// SPDX-License-Identifier: GPL-2.0
/*
 * The work on one block: computing its guards, checking the tuple of the source
 * domain, and generating or converting the tuple of the destination domain.
 */

#include <linux/bitops.h>
#include <linux/crc-t10dif.h>
#include <linux/unaligned.h>
#include <net/checksum.h>

#include "crc_copy.h"
#include "tuple.h"

struct pi_fields {
	u16 guard;
	u16 app;
	u32 ref;
};

static struct pi_fields pi_unpack(u64 tuple)
{
	return (struct pi_fields) { .guard = tuple >> 48, .app = tuple >> 32, .ref = tuple };
}

static u64 pi_pack(struct pi_fields fields)
{
	return (u64)fields.guard << 48 | (u64)fields.app << 32 | fields.ref;
}

static bool pi_same_guard(const struct ib_t10_dif_domain *a, const struct ib_t10_dif_domain *b)
{
	return a->bg_type == b->bg_type && a->bg == b->bg;
}

static bool pi_same_tags(const struct ib_t10_dif_domain *a, const struct ib_t10_dif_domain *b)
{
	return a->app_tag == b->app_tag && a->ref_tag == b->ref_tag &&
	       a->ref_remap == b->ref_remap;
}

/* Computing guards is most of the cost, so a guard that is only copied is not computed. */
void pi_flow_init(struct rdma_pi_flow *flow, const struct ib_t10_dif_domain *from,
		  const struct ib_t10_dif_domain *to, u8 check_mask)
{
	*flow = (struct rdma_pi_flow) { .from = from, .to = to };
	flow->need_to_sum = to && !(from && pi_same_guard(from, to));
	flow->need_from_sum = from && (flow->need_to_sum || (check_mask & IB_SIG_CHECK_GUARD));
	flow->unconverted = (from ?: to)->bg_type == IB_T10DIF_CRC &&
			    (flow->need_from_sum || flow->need_to_sum) &&
			    (!from || !to || (pi_same_guard(from, to) && pi_same_tags(from, to)));
	pi_guards_start(flow);
}

static u32 pi_sum_start(const struct ib_t10_dif_domain *domain)
{
	if (domain->bg_type == IB_T10DIF_CRC)
		return domain->bg;
	return (__force u16)cpu_to_be16(domain->bg);
}

static u32 pi_sum_add(const struct ib_t10_dif_domain *domain, u32 sum, u32 pos,
		      const void *data, u32 len)
{
	if (domain->bg_type == IB_T10DIF_CRC)
		return crc_t10dif_update(sum, data, len);
	return (__force u32)csum_block_add((__force __wsum)sum, csum_partial(data, len, 0), pos);
}

static u16 pi_sum_end(const struct ib_t10_dif_domain *domain, u32 sum)
{
	if (domain->bg_type == IB_T10DIF_CRC)
		return sum;
	return be16_to_cpu((__force __be16)csum_fold((__force __wsum)sum));
}

void pi_guards_start(struct rdma_pi_flow *flow)
{
	flow->pos = 0;
	if (flow->need_from_sum)
		flow->from_sum = pi_sum_start(flow->from);
	if (flow->need_to_sum)
		flow->to_sum = pi_sum_start(flow->to);
}

void pi_guards_add(struct rdma_pi_flow *flow, const void *data, u32 len)
{
	if (flow->need_from_sum)
		flow->from_sum = pi_sum_add(flow->from, flow->from_sum, flow->pos, data, len);
	if (flow->need_to_sum)
		flow->to_sum = pi_sum_add(flow->to, flow->to_sum, flow->pos, data, len);
	flow->pos += len;
}

static struct pi_fields pi_generate(const struct ib_t10_dif_domain *domain, size_t block, u32 sum)
{
	return (struct pi_fields) {
		.guard = pi_sum_end(domain, sum),
		.app = domain->app_tag,
		.ref = domain->ref_tag + (domain->ref_remap ? block : 0),
	};
}

static bool pi_escaped(const struct ib_t10_dif_domain *domain, struct pi_fields got)
{
	return domain->app_escape && got.app == U16_MAX &&
	       (!domain->ref_escape || got.ref == U32_MAX);
}

/* The bits of a tuple that are checked. Bit 7 of @check_mask stands for its first byte. */
static struct pi_fields pi_checked_bits(const struct ib_t10_dif_domain *domain, u8 check_mask)
{
	struct pi_fields bits;
	u64 mask = 0;

	for (int i = 0; i < RDMA_PI_TUPLE_SIZE; i++)
		mask |= check_mask & BIT(i) ? 0xffULL << i * BITS_PER_BYTE : 0;
	bits = pi_unpack(mask);
	bits.app &= domain->apptag_check_mask;
	return bits;
}

void pi_fail(struct rdma_pi *pi, size_t block, enum ib_sig_err_type type, u32 expected, u32 actual)
{
	if (pi->failed)
		return;
	pi->failed = true;
	pi->error = (struct ib_sig_err) {
		.err_type = type,
		.expected = expected,
		.actual = actual,
		.sig_err_offset = (u64)block * (pi->interval + RDMA_PI_TUPLE_SIZE),
	};
}

/* Records a mismatch. Returns the wrong bits, which a converted tuple must keep wrong. */
static struct pi_fields pi_check(struct rdma_pi *pi, const struct rdma_pi_flow *flow,
				 struct pi_fields got)
{
	struct pi_fields want = pi_generate(flow->from, flow->block, flow->from_sum);
	struct pi_fields checked, wrong = {
		.guard = flow->need_from_sum ? want.guard ^ got.guard : 0,
		.app = want.app ^ got.app,
		.ref = want.ref ^ got.ref,
	};

	if (likely(!wrong.guard && !wrong.app && !wrong.ref))
		return wrong;

	checked = pi_checked_bits(flow->from, pi->check_mask);
	wrong.app &= checked.app;
	wrong.ref &= checked.ref;
	if (wrong.guard & checked.guard)
		pi_fail(pi, flow->block, IB_SIG_BAD_GUARD, want.guard, got.guard);
	else if (wrong.ref)
		pi_fail(pi, flow->block, IB_SIG_BAD_REFTAG, want.ref, got.ref);
	else if (wrong.app)
		pi_fail(pi, flow->block, IB_SIG_BAD_APPTAG, want.app, got.app);
	return wrong;
}

static struct pi_fields pi_convert(const struct rdma_pi_flow *flow,
				   struct pi_fields got, struct pi_fields wrong)
{
	const struct ib_t10_dif_domain *from = flow->from, *to = flow->to;
	struct pi_fields fresh = pi_generate(to, flow->block, flow->to_sum);

	if (flow->need_to_sum)
		got.guard = fresh.guard ^ wrong.guard;
	if (from->app_tag != to->app_tag)
		got.app = fresh.app ^ wrong.app;
	if (from->ref_tag != to->ref_tag || from->ref_remap != to->ref_remap)
		got.ref = fresh.ref ^ wrong.ref;
	return got;
}

/*
 * Called when the guards cover the whole block. Checks @in if the source domain
 * has tuples, and fills @out if the destination domain has.
 */
void pi_end_block(struct rdma_pi *pi, const struct rdma_pi_flow *flow, const u8 *in, u8 *out)
{
	struct pi_fields fields = flow->from ? pi_unpack(get_unaligned_be64(in)) :
					       pi_generate(flow->to, flow->block, flow->to_sum);

	if (flow->from && !pi_escaped(flow->from, fields)) {
		struct pi_fields wrong = pi_check(pi, flow, fields);

		if (flow->to)
			fields = pi_convert(flow, fields, wrong);
	}
	if (flow->to)
		put_unaligned_be64(pi_pack(fields), out);
}

/* A superset of the checked bits, for the fast path. pi_check() applies the exact mask. */
static u64 pi_compare_mask(u8 check_mask)
{
	return GENMASK_ULL(63, 48) | (check_mask & IB_SIG_CHECK_APPTAG ? GENMASK_ULL(47, 32) : 0) |
	       (check_mask & IB_SIG_CHECK_REFTAG ? GENMASK_ULL(31, 0) : 0);
}

static noinline void pi_mismatch(struct rdma_pi *pi, struct rdma_pi_flow *flow, u16 guard,
				 u64 tuple)
{
	struct pi_fields got = pi_unpack(tuple);

	flow->from_sum = guard;
	if (!pi_escaped(flow->from, got))
		pi_check(pi, flow, got);
}

/* Moves a block's data, and returns its guard: that of the wire's copy, which cannot change. */
static __always_inline u16 pi_move_data(struct pi_pieces *wire, void *memory, size_t interval,
					u16 guard, bool store)
{
	for (size_t n; (n = interval); interval -= n, memory += n) {
		void *bytes = pi_pieces_take(wire, &n);

		memcpy(store ? memory : bytes, store ? bytes : memory, n);
		guard = crc_t10dif_update(guard, bytes, n);
	}
	return guard;
}

/* The same in one pass. A chunk that spans two packets goes through the stack. */
static __always_inline u16 pi_move_chunks(struct pi_pieces *wire, void *memory, size_t rest,
					  bool store)
{
	for (size_t n; rest; rest -= n, memory += n) {
		n = round_down(min(rest, wire->left), PI_CRC_CHUNK);
		if (likely(n)) {
			void *bytes = pi_pieces_take(wire, &n);

			pi_crc_copy(store ? memory : bytes, store ? bytes : memory, n, rest);
		} else {
			u8 chunk[PI_CRC_CHUNK];

			n = sizeof(chunk);
			if (store)
				pi_pieces_get(wire, chunk, n);
			pi_crc_copy(store ? memory : chunk, store ? chunk : memory, n, rest);
			if (!store)
				pi_pieces_put(wire, chunk, n);
		}
	}
	return pi_crc_finish();
}

/* Checks the tuple at @from against @want, or generates it, and stores it at @to if due. */
static __always_inline void pi_pass_tuple(struct rdma_pi *pi, struct rdma_pi_flow *flow, u64 want,
					  u64 mask, const void *from, void *to)
{
	u64 tuple = flow->from ? get_unaligned_be64(from) : want;

	if (unlikely((tuple ^ want) & mask))
		pi_mismatch(pi, flow, want >> 48, tuple);
	if (flow->to)
		put_unaligned_be64(tuple, to);
}

/* As pi_pass_tuple(), between @memory and the wire, where the tuple may span two packets. */
static __always_inline void pi_move_tuple(struct rdma_pi *pi, struct rdma_pi_flow *flow, u64 want,
					  u64 mask, struct pi_pieces *wire, void *memory,
					  bool store)
{
	size_t n = pi->wire_stride - pi->interval;
	u8 copy[RDMA_PI_TUPLE_SIZE];
	bool whole = wire->left >= n;
	void *tuple = likely(whole) ? pi_pieces_take(wire, &n) : copy;

	if (store && unlikely(!whole))
		pi_pieces_get(wire, copy, sizeof(copy));
	pi_pass_tuple(pi, flow, want, mask, store ? tuple : memory, store ? memory : tuple);
	if (!store && unlikely(!whole))
		pi_pieces_put(wire, copy, sizeof(copy));
}

/* The fast path: copies whole blocks whose tuples need no conversion, and advances the flow. */
static __always_inline void pi_move_run(struct rdma_pi *pi, struct pi_run run,
					struct pi_pieces *wire, size_t blocks, bool store)
{
	struct rdma_pi_flow *flow = store ? &pi->rx : &pi->tx;
	const struct ib_t10_dif_domain *domain = flow->from ?: flow->to;
	const u64 mask = pi_compare_mask(pi->check_mask), app = (u64)domain->app_tag << 32;
	const size_t interval = pi->interval, end = flow->block + blocks;
	const bool one_pass = pi_crc_begin(domain);
	u32 ref = pi_generate(domain, flow->block, 0).ref;
	struct pi_pieces at = *wire;

	for (; flow->block != end; flow->block++, ref += domain->ref_remap) {
		u64 guard = likely(one_pass) ? pi_move_chunks(&at, run.data, interval, store) :
			    pi_move_data(&at, run.data, interval, domain->bg, store);

		pi_move_tuple(pi, flow, guard << 48 | app | ref, mask, &at, run.tuples, store);
		run.data += run.data_stride;
		run.tuples += run.tuple_stride;
	}
	if (one_pass)
		pi_crc_end();
	*wire = at;
	pi_guards_start(flow);
}

void pi_read_run(struct rdma_pi *pi, struct pi_run from, struct pi_pieces *to, size_t blocks)
{
	pi_move_run(pi, from, to, blocks, false);
}

void pi_write_run(struct rdma_pi *pi, struct pi_pieces *from, struct pi_run to, size_t blocks)
{
	pi_move_run(pi, to, from, blocks, true);
}
