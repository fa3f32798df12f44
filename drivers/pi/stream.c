// SPDX-License-Identifier: GPL-2.0
/*
 * Copying ranges of the wire stream from memory (tx) and to memory (rx).
 *
 * Each direction remembers the offset at which it stopped, and the partial guards
 * of the block there. A range that starts at that offset continues them. Any other
 * range first computes the guards of the start of its block from memory.
 *
 * Most blocks are whole and contiguous in memory. A series of such blocks, a run,
 * takes a fast path in tuple.c that keeps no state within a block.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/minmax.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/string.h>

#include "compat.h"
#include "crc_copy.h"
#include "tuple.h"

#define PI_NONE	SIZE_MAX
/* A run may have the FPU, and then cannot be preempted. */
#define PI_MAX_RUN_BYTES	SZ_16K

#define pi_reject(fmt, ...) ({ pr_debug(fmt "\n", ##__VA_ARGS__); -EINVAL; })

/* Returns the memory at @offset, and shortens @len to what is contiguous. */
static __always_inline void *pi_list_at(struct rdma_pi_list *list, size_t offset, size_t *len)
{
	const struct kvec *entry = list->entry;
	size_t start = list->start;

	while (unlikely(offset < start))
		start -= (--entry)->iov_len;
	while (offset - start >= entry->iov_len)
		start += (entry++)->iov_len;
	list->entry = entry;
	list->start = start;

	*len = min(*len, entry->iov_len - (offset - start));
	return entry->iov_base + (offset - start);
}

/* Copies from @buf into the list if @store, and else from the list into @buf. */
static __always_inline void pi_list_copy(struct rdma_pi_list *list, size_t offset, void *buf,
					 size_t len, bool store)
{
	for (size_t n; (n = len); len -= n, offset += n, buf += n) {
		void *memory = pi_list_at(list, offset, &n);

		memcpy(store ? memory : buf, store ? buf : memory, n);
	}
}

static size_t pi_list_init(struct rdma_pi_list *list, const struct kvec *vec, unsigned int count)
{
	size_t length = 0;

	list->entry = vec;
	list->start = 0;
	for (unsigned int i = 0; i < count; i++)
		length += vec[i].iov_len;
	return length;
}

static size_t pi_data_offset(const struct rdma_pi *pi, const struct rdma_pi_flow *flow)
{
	return flow->block * pi->data_stride + flow->pos;
}

/* The memory tuple of @block is in a list of its own, or follows the block's data. */
static void pi_copy_tuple(struct rdma_pi *pi, size_t block, u8 *tuple, bool store)
{
	if (pi->data_stride == pi->interval)
		pi_list_copy(&pi->meta, block * RDMA_PI_TUPLE_SIZE, tuple, RDMA_PI_TUPLE_SIZE,
			     store);
	else
		pi_list_copy(&pi->data, block * pi->data_stride + pi->interval, tuple,
			     RDMA_PI_TUPLE_SIZE, store);
}

static void pi_sum_memory(struct rdma_pi *pi, struct rdma_pi_flow *flow, u32 end)
{
	while (flow->pos < end) {
		size_t n = end - flow->pos;
		const void *data = pi_list_at(&pi->data, pi_data_offset(pi, flow), &n);

		pi_guards_add(flow, data, n);
	}
}

static void pi_enter_block(struct rdma_pi_flow *flow, size_t block)
{
	flow->block = block;
	flow->tuple_bytes = 0;
	pi_guards_start(flow);
}

static void pi_seek(struct rdma_pi *pi, struct rdma_pi_flow *flow, size_t offset)
{
	u32 pos = offset % pi->wire_stride;

	pi_enter_block(flow, offset / pi->wire_stride);
	pi_sum_memory(pi, flow, min(pos, pi->interval));
	flow->pos = pos;
}

static bool pi_bad_range(const struct rdma_pi *pi, size_t offset, size_t len)
{
	return WARN_ON_ONCE(offset > pi->wire_length || len > pi->wire_length - offset);
}

static bool pi_starts_run(const struct rdma_pi *pi, const struct rdma_pi_flow *flow, size_t len)
{
	return !flow->pos && len >= pi->wire_stride && flow->unconverted;
}

/* Returns how many of the blocks in the next @len wire bytes form a run in memory. */
static size_t pi_memory_run(struct rdma_pi *pi, const struct rdma_pi_flow *flow, size_t len,
			    struct pi_run *run)
{
	bool has_tuples = flow == &pi->tx ? flow->from : flow->to;
	size_t bytes = min_t(size_t, len, PI_MAX_RUN_BYTES) / pi->wire_stride * pi->data_stride;
	size_t blocks;

	run->data = pi_list_at(&pi->data, pi_data_offset(pi, flow), &bytes);
	run->data_stride = pi->data_stride;
	blocks = bytes / pi->data_stride;
	if (!has_tuples || pi->data_stride != pi->interval) {
		run->tuples = run->data + pi->interval;
		run->tuple_stride = pi->data_stride;
		return blocks;
	}
	bytes = blocks * RDMA_PI_TUPLE_SIZE;
	run->tuples = pi_list_at(&pi->meta, flow->block * RDMA_PI_TUPLE_SIZE, &bytes);
	run->tuple_stride = RDMA_PI_TUPLE_SIZE;
	return bytes / RDMA_PI_TUPLE_SIZE;
}

/* Returns how many wire bytes the fast path has produced, which may be none. */
static size_t pi_tx_run(struct rdma_pi *pi, struct pi_pieces *wire, size_t len)
{
	struct pi_run memory;
	size_t blocks;

	if (!pi_starts_run(pi, &pi->tx, len))
		return 0;
	blocks = pi_memory_run(pi, &pi->tx, len, &memory);
	if (blocks)
		pi_read_run(pi, memory, wire, blocks);
	return blocks * pi->wire_stride;
}

static void pi_tx_end_block(struct rdma_pi *pi, struct rdma_pi_flow *tx)
{
	u8 tuple[RDMA_PI_TUPLE_SIZE];

	if (tx->from)
		pi_copy_tuple(pi, tx->block, tuple, false);
	pi_end_block(pi, tx, tuple, tx->tuple);
	tx->tuple_bytes = RDMA_PI_TUPLE_SIZE;
}

static size_t pi_tx_data(struct rdma_pi *pi, struct pi_pieces *pieces, size_t len)
{
	struct rdma_pi_flow *tx = &pi->tx;
	void *wire;

	len = min_t(size_t, len, pi->interval - tx->pos);
	wire = pi_pieces_take(pieces, &len);
	pi_list_copy(&pi->data, pi_data_offset(pi, tx), wire, len, false);
	pi_guards_add(tx, wire, len);
	if (!tx->to && tx->pos == pi->interval)
		pi_tx_end_block(pi, tx);
	return len;
}

static size_t pi_tx_tuple(struct rdma_pi *pi, struct pi_pieces *wire, size_t len)
{
	struct rdma_pi_flow *tx = &pi->tx;
	u32 at = tx->pos - pi->interval;

	if (!tx->tuple_bytes)
		pi_tx_end_block(pi, tx);
	len = min_t(size_t, len, RDMA_PI_TUPLE_SIZE - at);
	pi_pieces_put(wire, tx->tuple + at, len);
	tx->pos += len;
	return len;
}

/*
 * With no tuple on the wire, the peer can use part of a block and never ask for
 * the rest. So the block is checked now: its memory may be gone by rdma_pi_take_error().
 */
static void pi_tx_check_ahead(struct rdma_pi *pi)
{
	struct rdma_pi_flow ahead;

	if (pi->tx_checked == pi->tx.block)
		return;
	pi->tx_checked = pi->tx.block;
	ahead = pi->tx;
	pi_sum_memory(pi, &ahead, pi->interval);
	pi_tx_end_block(pi, &ahead);
}

static noinline void pi_tx(struct rdma_pi *pi, size_t offset, struct pi_pieces *wire, size_t len)
{
	struct rdma_pi_flow *tx = &pi->tx;

	if (offset != tx->offset) {
		pi->tx_checked = PI_NONE;
		pi_seek(pi, tx, offset);
	}
	tx->offset = offset + len;

	while (len) {
		size_t n = pi_tx_run(pi, wire, len);

		if (!n)
			n = tx->pos < pi->interval ? pi_tx_data(pi, wire, len) :
						     pi_tx_tuple(pi, wire, len);
		if (tx->pos == pi->wire_stride)
			pi_enter_block(tx, tx->block + 1);
		len -= n;
	}
	if (!tx->to && tx->pos && pi->check_mask)
		pi_tx_check_ahead(pi);
}

/* Copies a range of a stream that has no protection. */
static void pi_copy(struct rdma_pi *pi, size_t offset, struct pi_pieces *wire, size_t len,
		    bool store)
{
	for (size_t n; (n = len); len -= n, offset += n) {
		void *memory = pi_list_at(&pi->data, offset, &n);

		if (store)
			pi_pieces_get(wire, memory, n);
		else
			pi_pieces_put(wire, memory, n);
	}
}

void rdma_pi_to_pieces(struct rdma_pi *pi, size_t offset, struct pi_pieces *wire, size_t len)
{
	if (pi_bad_range(pi, offset, len)) {
		for (size_t n; (n = len); len -= n) {
			void *bytes = pi_pieces_take(wire, &n);

			memset(bytes, 0, n);
		}
	} else if (!pi->interval) {
		pi_copy(pi, offset, wire, len, false);
	} else if (len) {
		pi_tx(pi, offset, wire, len);
	}
}
EXPORT_SYMBOL_NS_GPL(rdma_pi_to_pieces, REFNIC_INTERNAL);

void rdma_pi_to_wire(struct rdma_pi *pi, size_t offset, void *wire, size_t len)
{
	struct pi_pieces whole = { .at = wire, .left = len };

	rdma_pi_to_pieces(pi, offset, &whole, len);
}
EXPORT_SYMBOL_GPL(rdma_pi_to_wire);

static void pi_rx_incomplete(struct rdma_pi *pi, size_t block)
{
	/* Nothing is lost if there was no tuple to check and none to store. */
	if (block != PI_NONE && (pi->check_mask || pi->rx.to))
		pi_fail(pi, block, IB_SIG_BAD_GUARD, 0, 0);
}

/*
 * A sender that retransmits from an earlier offset will come to the open block again,
 * so the block is remembered instead of failed. Only one block can be remembered.
 */
static void pi_rx_leave_block(struct rdma_pi *pi)
{
	if (pi->rx_open.block == PI_NONE)
		return;
	pi_rx_incomplete(pi, pi->rx_left.block);
	pi->rx_left = pi->rx_open;
	pi->rx_open.block = PI_NONE;
}

static bool pi_rx_is_complete(const struct rdma_pi *pi, size_t block)
{
	return block >= pi->rx_first && block < pi->rx_end &&
	       block != pi->rx_open.block && block != pi->rx_left.block;
}

/* Makes @block the open one, with the bytes that it has received before. */
static void pi_rx_open_block(struct rdma_pi *pi, size_t block)
{
	struct rdma_pi_partial open = { .block = block };

	if (pi->rx_left.block == block) {
		open = pi->rx_left;
		pi->rx_left.block = PI_NONE;
	} else if (pi_rx_is_complete(pi, block)) {
		open.bytes = pi->wire_stride;
	}
	pi_rx_leave_block(pi);
	pi->rx_open = open;
}

static void pi_rx_close_block(struct rdma_pi *pi, size_t block)
{
	if (block < pi->rx_first || block > pi->rx_end) {
		pi->rx_first = block;
		pi->rx_end = block;
	}
	pi->rx_end = max(pi->rx_end, block + 1);
	pi->rx_open.block = PI_NONE;
}

static void pi_rx_seek(struct rdma_pi *pi, size_t offset)
{
	struct rdma_pi_flow *rx = &pi->rx;
	u8 tuple_bytes = rx->tuple_bytes;
	size_t block = rx->block;

	pi_seek(pi, rx, offset);
	if (rx->block == block && rx->pos > pi->interval)
		rx->tuple_bytes = tuple_bytes;
}

static size_t pi_rx_data(struct rdma_pi *pi, struct pi_pieces *pieces, size_t len)
{
	struct rdma_pi_flow *rx = &pi->rx;
	void *wire;

	len = min_t(size_t, len, pi->interval - rx->pos);
	wire = pi_pieces_take(pieces, &len);
	pi_list_copy(&pi->data, pi_data_offset(pi, rx), wire, len, true);
	pi_guards_add(rx, wire, len);
	return len;
}

static size_t pi_rx_tuple(struct rdma_pi *pi, struct pi_pieces *pieces, size_t len)
{
	struct rdma_pi_flow *rx = &pi->rx;
	u32 at = rx->pos - pi->interval;
	const void *wire;

	len = min_t(size_t, len, RDMA_PI_TUPLE_SIZE - at);
	wire = pi_pieces_take(pieces, &len);
	if (at <= rx->tuple_bytes) {
		memcpy(rx->tuple + at, wire, len);
		rx->tuple_bytes = at + len;
	}
	rx->pos += len;
	return len;
}

/* Skips the retransmitted tail of a tuple, if its block has already been checked. */
static size_t pi_rx_skip_repeat(struct rdma_pi *pi, struct pi_pieces *wire, size_t len)
{
	struct rdma_pi_flow *rx = &pi->rx;
	u8 tail[RDMA_PI_TUPLE_SIZE];

	if (rx->pos <= pi->interval || !pi_rx_is_complete(pi, rx->block))
		return 0;
	len = min_t(size_t, len, pi->wire_stride - rx->pos);
	pi_pieces_get(wire, tail, len);
	rx->pos += len;
	if (rx->pos == pi->wire_stride)
		pi_enter_block(rx, rx->block + 1);
	return len;
}

static void pi_rx_end_block(struct rdma_pi *pi)
{
	struct rdma_pi_flow *rx = &pi->rx;
	u8 tuple[RDMA_PI_TUPLE_SIZE];

	if (pi->rx_open.bytes != pi->wire_stride ||
	    (rx->from && rx->tuple_bytes != RDMA_PI_TUPLE_SIZE))
		return;

	pi_end_block(pi, rx, rx->tuple, tuple);
	if (rx->to)
		pi_copy_tuple(pi, rx->block, tuple, true);
	pi_rx_close_block(pi, rx->block);
}

/* Returns how many wire bytes the fast path has consumed: none while a block is incomplete. */
static size_t pi_rx_run(struct rdma_pi *pi, struct pi_pieces *wire, size_t len)
{
	struct rdma_pi_flow *rx = &pi->rx;
	struct pi_run memory;
	size_t blocks;

	if (!pi_starts_run(pi, rx, len) || pi->rx_open.block != PI_NONE ||
	    pi->rx_left.block != PI_NONE)
		return 0;
	blocks = pi_memory_run(pi, rx, len, &memory);
	if (!blocks)
		return 0;

	pi_rx_close_block(pi, rx->block);
	pi_write_run(pi, wire, memory, blocks);
	pi->rx_end = max(pi->rx_end, rx->block);
	return blocks * pi->wire_stride;
}

static noinline void pi_rx(struct rdma_pi *pi, size_t offset, struct pi_pieces *wire, size_t len)
{
	struct rdma_pi_flow *rx = &pi->rx;

	if (offset != rx->offset)
		pi_rx_seek(pi, offset);
	rx->offset = offset + len;
	/* The memory is about to change, which makes the partial guards of tx stale. */
	pi->tx.offset = PI_NONE;

	for (size_t done = pi_rx_skip_repeat(pi, wire, len); done < len;) {
		size_t run = pi_rx_run(pi, wire, len - done);
		u32 start = rx->pos;

		if (run) {
			done += run;
			continue;
		}
		if (start < pi->interval)
			done += pi_rx_data(pi, wire, len - done);
		else
			done += pi_rx_tuple(pi, wire, len - done);

		if (pi->rx_open.block != rx->block)
			pi_rx_open_block(pi, rx->block);
		if (start <= pi->rx_open.bytes)
			pi->rx_open.bytes = max(pi->rx_open.bytes, rx->pos);
		if (rx->pos == pi->wire_stride) {
			pi_rx_end_block(pi);
			pi_enter_block(rx, rx->block + 1);
		}
	}
}

void rdma_pi_from_pieces(struct rdma_pi *pi, size_t offset, struct pi_pieces *wire, size_t len)
{
	if (pi_bad_range(pi, offset, len))
		return;
	if (!pi->interval)
		pi_copy(pi, offset, wire, len, true);
	else if (len)
		pi_rx(pi, offset, wire, len);
}
EXPORT_SYMBOL_NS_GPL(rdma_pi_from_pieces, REFNIC_INTERNAL);

void rdma_pi_from_wire(struct rdma_pi *pi, size_t offset, const void *wire, size_t len)
{
	struct pi_pieces whole = { .at = (void *)wire, .left = len };

	rdma_pi_from_pieces(pi, offset, &whole, len);
}
EXPORT_SYMBOL_GPL(rdma_pi_from_wire);

bool rdma_pi_take_error(struct rdma_pi *pi, struct ib_sig_err *err)
{
	if (!pi->interval)
		return false;

	pi_rx_incomplete(pi, min(pi->rx_left.block, pi->rx_open.block));
	pi->rx_left.block = PI_NONE;
	pi->rx_open.block = PI_NONE;
	pi->tx_checked = PI_NONE;
	if (!pi->failed)
		return false;
	pi->failed = false;
	*err = pi->error;
	return true;
}
EXPORT_SYMBOL_GPL(rdma_pi_take_error);

/* Returns the interval, 0 for a domain without tuples, or an error. */
static int pi_domain_interval(const struct ib_sig_domain *domain, const char *name)
{
	const struct ib_t10_dif_domain *dif = &domain->sig.dif;

	if (domain->sig_type == IB_SIG_TYPE_NONE)
		return 0;
	if (domain->sig_type != IB_SIG_TYPE_T10_DIF)
		return pi_reject("%s domain: unknown signature type %u", name, domain->sig_type);
	if (dif->bg_type != IB_T10DIF_CRC && dif->bg_type != IB_T10DIF_CSUM)
		return pi_reject("%s domain: unknown guard type %u", name, dif->bg_type);
	if (dif->pi_interval < RDMA_PI_MIN_INTERVAL || dif->pi_interval > RDMA_PI_MAX_INTERVAL)
		return pi_reject("%s domain: interval %u is not within %u to %u", name,
				 dif->pi_interval, RDMA_PI_MIN_INTERVAL, RDMA_PI_MAX_INTERVAL);
	return dif->pi_interval;
}

static void pi_init_flows(struct rdma_pi *pi, const struct ib_sig_attrs *attrs)
{
	const struct ib_t10_dif_domain *mem = NULL, *wire = NULL;

	if (attrs->mem.sig_type == IB_SIG_TYPE_T10_DIF) {
		pi->mem = attrs->mem.sig.dif;
		mem = &pi->mem;
	}
	if (attrs->wire.sig_type == IB_SIG_TYPE_T10_DIF) {
		pi->wire = attrs->wire.sig.dif;
		wire = &pi->wire;
	}
	pi->check_mask = attrs->check_mask;
	pi_flow_init(&pi->tx, mem, wire, pi->check_mask);
	pi_flow_init(&pi->rx, wire, mem, pi->check_mask);
	pi->tx_checked = PI_NONE;
	pi->rx_open.block = PI_NONE;
	pi->rx_left.block = PI_NONE;
	pi->rx_first = 0;
	pi->rx_end = 0;
	pi->failed = false;
}

static int pi_init_blocks(struct rdma_pi *pi, const struct ib_sig_attrs *attrs,
			  size_t length, const struct kvec *meta, unsigned int meta_count)
{
	int mem = pi_domain_interval(&attrs->mem, "memory");
	int wire = pi_domain_interval(&attrs->wire, "wire");
	u32 interval = mem ?: wire;
	size_t blocks;

	if (mem < 0 || wire < 0)
		return -EINVAL;
	if (mem && wire && mem != wire)
		return pi_reject("intervals differ: %d in memory, %d on the wire", mem, wire);

	pi->wire_stride = interval + (wire ? RDMA_PI_TUPLE_SIZE : 0);
	pi->data_stride = interval + (mem && !meta_count ? RDMA_PI_TUPLE_SIZE : 0);
	blocks = length / pi->data_stride;
	if (length % pi->data_stride)
		return pi_reject("%zu data bytes are not whole blocks of %u", length,
				 pi->data_stride);
	if (mem && meta_count) {
		size_t meta_length = pi_list_init(&pi->meta, meta, meta_count);

		if (meta_length != blocks * RDMA_PI_TUPLE_SIZE)
			return pi_reject("%zu tuple bytes do not match %zu blocks",
					 meta_length, blocks);
	}

	pi_init_flows(pi, attrs);
	pi->interval = interval;
	pi->wire_length = blocks * pi->wire_stride;
	return 0;
}

int rdma_pi_init(struct rdma_pi *pi, const struct ib_sig_attrs *attrs,
		 const struct kvec *data, unsigned int data_count,
		 const struct kvec *meta, unsigned int meta_count)
{
	size_t length = pi_list_init(&pi->data, data, data_count);

	pi->interval = 0;
	if (!attrs || (attrs->mem.sig_type == IB_SIG_TYPE_NONE &&
		       attrs->wire.sig_type == IB_SIG_TYPE_NONE)) {
		pi->wire_length = length;
		return 0;
	}

	pi->wire_length = 0;
	if (attrs->mem.sig_type != IB_SIG_TYPE_NONE && meta_count &&
	    meta_count == data_count && !memcmp(meta, data, data_count * sizeof(*data)))
		meta_count = 0;
	return pi_init_blocks(pi, attrs, length, meta, meta_count);
}
EXPORT_SYMBOL_GPL(rdma_pi_init);

/* The kernel's CRC library changes to a faster driver when one appears. */
static int __init rdma_pi_module_init(void)
{
	compat_crc_load("crct10dif");
	pi_crc_init();
	return 0;
}
module_init(rdma_pi_module_init);

/* A module with an init function and no exit function cannot be unloaded. */
static void __exit rdma_pi_module_exit(void)
{
}
module_exit(rdma_pi_module_exit);

MODULE_DESCRIPTION("T10-PI over scattered memory, for RDMA");
MODULE_LICENSE("GPL");
MODULE_WEAKDEP("crypto-crct10dif");
