// SPDX-License-Identifier: GPL-2.0
/*
 * What happens to one block: its guards are summed, the tuple that came with it
 * is checked, and the tuple that goes on with it is made.
 */

#include <linux/bitops.h>
#include <linux/crc-t10dif.h>
#include <linux/unaligned.h>
#include <net/checksum.h>

#include "tuple.h"

struct pi_fields {
	u16 guard;
	u16 app;
	u32 ref;
};

static struct pi_fields pi_unpack(const u8 *tuple)
{
	return (struct pi_fields) {
		.guard = get_unaligned_be16(tuple),
		.app = get_unaligned_be16(tuple + 2),
		.ref = get_unaligned_be32(tuple + 4),
	};
}

static void pi_pack(u8 *tuple, struct pi_fields fields)
{
	put_unaligned_be16(fields.guard, tuple);
	put_unaligned_be16(fields.app, tuple + 2);
	put_unaligned_be32(fields.ref, tuple + 4);
}

static bool pi_same_guard(const struct ib_t10_dif_domain *a,
			  const struct ib_t10_dif_domain *b)
{
	return a->bg_type == b->bg_type && a->bg == b->bg;
}

static bool pi_same_tags(const struct ib_t10_dif_domain *a, const struct ib_t10_dif_domain *b)
{
	return a->app_tag == b->app_tag && a->ref_tag == b->ref_tag &&
	       a->ref_remap == b->ref_remap;
}

/* Summing is most of the cost, so a guard that is only copied gets none. */
void pi_flow_init(struct rdma_pi_flow *flow, const struct ib_t10_dif_domain *from,
		  const struct ib_t10_dif_domain *to, u8 check_mask)
{
	*flow = (struct rdma_pi_flow) { .from = from, .to = to };
	flow->need_to_sum = to && !(from && pi_same_guard(from, to));
	flow->need_from_sum = from && (flow->need_to_sum ||
				       (check_mask & IB_SIG_CHECK_GUARD));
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
	return (__force u32)csum_block_add((__force __wsum)sum,
					   csum_partial(data, len, 0), pos);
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
		flow->from_sum = pi_sum_add(flow->from, flow->from_sum, flow->pos,
					    data, len);
	if (flow->need_to_sum)
		flow->to_sum = pi_sum_add(flow->to, flow->to_sum, flow->pos, data, len);
	flow->pos += len;
}

static struct pi_fields pi_generate(const struct ib_t10_dif_domain *domain,
				    size_t block, u32 sum)
{
	return (struct pi_fields) {
		.guard = pi_sum_end(domain, sum),
		.app = domain->app_tag,
		.ref = domain->ref_tag + (domain->ref_remap ? block : 0),
	};
}

static bool pi_exempt(const struct ib_t10_dif_domain *domain, struct pi_fields got)
{
	return domain->app_escape && got.app == U16_MAX &&
	       (!domain->ref_escape || got.ref == U32_MAX);
}

/* The bits of a tuple that are checked. */
static struct pi_fields pi_checked_bits(const struct ib_t10_dif_domain *domain,
					u8 check_mask)
{
	u8 tuple[RDMA_PI_TUPLE_SIZE];
	struct pi_fields bits;

	for (int i = 0; i < RDMA_PI_TUPLE_SIZE; i++)
		tuple[i] = check_mask & (0x80 >> i) ? 0xff : 0;
	bits = pi_unpack(tuple);
	bits.app &= domain->apptag_check_mask;
	return bits;
}

void pi_fail(struct rdma_pi *pi, size_t block, enum ib_sig_err_type type,
	     u32 expected, u32 actual)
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

/* Returns the wrong bits that a conversion must carry along. */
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
 * With all data of the block summed, check @in if the source domain has tuples,
 * and fill @out if the destination has.
 */
void pi_hand_over(struct rdma_pi *pi, const struct rdma_pi_flow *flow,
		  const u8 *in, u8 *out)
{
	struct pi_fields fields;

	if (!flow->from) {
		pi_pack(out, pi_generate(flow->to, flow->block, flow->to_sum));
		return;
	}

	fields = pi_unpack(in);
	if (!pi_exempt(flow->from, fields)) {
		struct pi_fields wrong = pi_check(pi, flow, fields);

		if (flow->to)
			fields = pi_convert(flow, fields, wrong);
	}
	if (flow->to)
		pi_pack(out, fields);
}

/* At least the bits that are checked. pi_check() knows exactly which are. */
static u64 pi_suspect_bits(u8 check_mask)
{
	return GENMASK_ULL(63, 48) | (check_mask & IB_SIG_CHECK_APPTAG ? GENMASK_ULL(47, 32) : 0) |
	       (check_mask & IB_SIG_CHECK_REFTAG ? GENMASK_ULL(31, 0) : 0);
}

static noinline void pi_examine(struct rdma_pi *pi, struct rdma_pi_flow *flow, u16 guard,
				u64 tuple)
{
	struct pi_fields got = { tuple >> 48, tuple >> 32, tuple };

	flow->from_sum = guard;
	if (!pi_exempt(flow->from, got))
		pi_check(pi, flow, got);
}

/* Moves bytes of a block, and sums the wire's copy: nobody else changes that, and it is cached. */
static __always_inline u16 pi_move_bytes(void *wire, void *memory, size_t len, u16 guard,
					 bool store)
{
	memcpy(store ? memory : wire, store ? wire : memory, len);
	return crc_t10dif_update(guard, wire, len);
}

static __always_inline u16 pi_move_split(struct pi_pieces *wire, void *memory, size_t len,
					 u16 guard, bool store)
{
	for (size_t n; (n = len); len -= n, memory += n) {
		void *bytes = pi_pieces_take(wire, &n);

		guard = pi_move_bytes(bytes, memory, n, guard, store);
	}
	return guard;
}

/* Checks the tuple at @from if the flow has any there, and passes it or a new one on to @to. */
static __always_inline void pi_pass_tuple(struct rdma_pi *pi, struct rdma_pi_flow *flow, u64 want,
					  u64 suspect, const void *from, void *to)
{
	u64 tuple = flow->from ? get_unaligned_be64(from) : want;

	if (unlikely((tuple ^ want) & suspect))
		pi_examine(pi, flow, want >> 48, tuple);
	if (flow->to)
		put_unaligned_be64(tuple, to);
}

/* One block whose bytes on the wire are not in one piece. */
static __always_inline void pi_move_cut_block(struct rdma_pi *pi, struct rdma_pi_flow *flow,
					      const struct pi_run *run, struct pi_pieces *wire,
					      u64 tags, u64 suspect, bool store)
{
	size_t tuple_bytes = pi->wire_stride - pi->interval, len = tuple_bytes;
	u16 seed = (flow->from ?: flow->to)->bg;
	u64 guard = pi_move_split(wire, run->data, pi->interval, seed, store);
	bool whole = wire->left >= tuple_bytes;
	u8 spare[RDMA_PI_TUPLE_SIZE];
	void *theirs = whole ? pi_pieces_take(wire, &len) : spare;

	if (store && unlikely(!whole))
		pi_pieces_get(wire, spare, tuple_bytes);
	pi_pass_tuple(pi, flow, guard << 48 | tags, suspect, store ? theirs : run->tuples,
		      store ? run->tuples : theirs);
	if (!store && unlikely(!whole))
		pi_pieces_put(wire, spare, tuple_bytes);
}

/* The usual case: copies whole blocks of an unconverted flow, and leaves it after the last. */
static __always_inline void pi_move_run(struct rdma_pi *pi, struct pi_run run,
					struct pi_pieces *wire, size_t blocks, bool store)
{
	struct rdma_pi_flow *flow = store ? &pi->rx : &pi->tx;
	const struct ib_t10_dif_domain *domain = flow->from ?: flow->to;
	const u64 suspect = pi_suspect_bits(pi->check_mask), app = (u64)domain->app_tag << 32;
	const size_t interval = pi->interval, stride = pi->wire_stride, end = flow->block + blocks;
	const u32 seed = domain->bg, step = domain->ref_remap;
	u32 ref = pi_generate(domain, flow->block, 0).ref;

	for (; flow->block != end; flow->block++, ref += step) {
		void *at = wire->at;

		if (likely(wire->left > stride)) {
			u64 guard = pi_move_bytes(at, run.data, interval, seed, store);

			wire->at = at + stride;
			wire->left -= stride;
			pi_pass_tuple(pi, flow, guard << 48 | app | ref, suspect,
				      store ? at + interval : run.tuples,
				      store ? run.tuples : at + interval);
		} else {
			pi_move_cut_block(pi, flow, &run, wire, app | ref, suspect, store);
		}
		run.data += run.data_stride;
		run.tuples += run.tuple_stride;
	}
	pi_guards_start(flow);
}

void pi_send_run(struct rdma_pi *pi, struct pi_run from, struct pi_pieces *to, size_t blocks)
{
	pi_move_run(pi, from, to, blocks, false);
}

void pi_store_run(struct rdma_pi *pi, struct pi_pieces *from, struct pi_run to, size_t blocks)
{
	pi_move_run(pi, to, from, blocks, true);
}
