// SPDX-License-Identifier: GPL-2.0
/*
 * Keys: the only way from the wire to memory.
 *
 * Nothing holds on to an MR between two copies. Each copy looks its key up and
 * checks it anew, so an invalidation or a deregistration takes effect in the
 * middle of a message, and never waits for a peer.
 */

#include <linux/highmem.h>
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/rhashtable.h>

#include "core.h"

/* A copy between a buffer and the bytes from @offset on of some range. */
struct refnic_copy {
	int access;			/* the rights that it needs */
	u32 offset;
	u32 len;
	void *to;			/* out of memory, or */
	const void *from;		/* into it */
};

/* We chose it at random, so it is its own hash. */
static u32 refnic_key_hash(const void *index, u32 len, u32 seed)
{
	return *(const u32 *)index;
}

/* Indices are random, so an xarray would spend a node or two on each. */
static const struct rhashtable_params refnic_key_params = {
	.hashfn = refnic_key_hash,
	.key_len = sizeof_field(struct refnic_mr, index),
	.key_offset = offsetof(struct refnic_mr, index),
	.head_offset = offsetof(struct refnic_mr, node),
	.automatic_shrinking = true,
};

const char *refnic_fault_text(enum refnic_fault fault)
{
	static const char *const text[] = {
		[REFNIC_OK] = "no fault",
		[REFNIC_FAULT_KEY] = "the key is not valid",
		[REFNIC_FAULT_PD] = "the key belongs to another PD",
		[REFNIC_FAULT_ACCESS] = "the key does not grant this access",
		[REFNIC_FAULT_BOUNDS] = "the range lies outside the key's region",
		[REFNIC_FAULT_LENGTH] = "the message is longer than its buffer",
		[REFNIC_FAULT_STILL_VALID] = "the MR's earlier key is still valid",
		[REFNIC_FAULT_PERMANENT] = "the key is not one for fast registration",
		[REFNIC_FAULT_REMAPPED] = "the MR was mapped again before its registration ran",
		[REFNIC_FAULT_GEOMETRY] = "the mapping does not fit the registration",
	};

	return text[fault];
}
EXPORT_SYMBOL_NS_GPL(refnic_fault_text, REFNIC_INTERNAL);

int refnic_keys_init(struct refnic_dev *dev)
{
	return rhashtable_init(&dev->keys, &refnic_key_params);
}

void refnic_keys_destroy(struct refnic_dev *dev)
{
	rhashtable_destroy(&dev->keys);
}

/* A random index, so that one key tells a peer nothing about another. */
int refnic_key_publish(struct refnic_mr *mr)
{
	struct rhashtable *keys = &to_refnic_dev(mr->ibmr.device)->keys;
	int err;

	do {
		mr->index = get_random_u32_inclusive(1, (U32_MAX >> REFNIC_KEY_SHIFT) - 1);
		mr->key = mr->index << REFNIC_KEY_SHIFT | get_random_u8();
		mr->ibmr.lkey = mr->key;
		mr->ibmr.rkey = mr->key;
		err = rhashtable_lookup_insert_fast(keys, &mr->node, refnic_key_params);
	} while (err == -EEXIST);
	return err;
}

/* On return no copy is using the MR, and none will. */
void refnic_key_withdraw(struct refnic_mr *mr)
{
	rhashtable_remove_fast(&to_refnic_dev(mr->ibmr.device)->keys, &mr->node,
			       refnic_key_params);

	if (mr->ibmr.type == IB_MR_TYPE_DMA) {
		synchronize_rcu_expedited();
		return;
	}
	spin_lock_irq(&mr->lock);
	mr->state = REFNIC_MR_GONE;
	spin_unlock_irq(&mr->lock);
}

/* Under RCU. */
static enum refnic_fault refnic_key_find(struct ib_pd *pd, u32 key, struct refnic_mr **mr)
{
	u32 index = key >> REFNIC_KEY_SHIFT;

	*mr = rhashtable_lookup(&to_refnic_dev(pd->device)->keys, &index, refnic_key_params);
	if (!*mr)
		return REFNIC_FAULT_KEY;
	return (*mr)->ibmr.pd == pd ? REFNIC_OK : REFNIC_FAULT_PD;
}

/* Likewise, for an operation that changes the key's state. */
static enum refnic_fault refnic_key_find_mutable(struct ib_pd *pd, u32 key,
						 struct refnic_mr **mr)
{
	enum refnic_fault fault = refnic_key_find(pd, key, mr);

	if (!fault && ((*mr)->ibmr.type == IB_MR_TYPE_DMA || (*mr)->ibmr.type == IB_MR_TYPE_USER))
		return REFNIC_FAULT_PERMANENT;
	return fault;
}

static enum refnic_fault refnic_key_activate(struct refnic_mr *mr,
					     const struct refnic_send_wqe *wqe)
{
	bool integrity = wqe->opcode == IB_WR_REG_MR_INTEGRITY;
	const struct refnic_mapping *map = &mr->active;
	u64 length;

	lockdep_assert_held(&mr->lock);

	if (mr->state != REFNIC_MR_INVALID)
		return mr->state == REFNIC_MR_VALID ? REFNIC_FAULT_STILL_VALID : REFNIC_FAULT_KEY;
	if (wqe->reg.mapping != mr->staged_serial)
		return REFNIC_FAULT_REMAPPED;

	if (mr->active_serial != mr->staged_serial)
		swap(mr->active, mr->staged);
	mr->active_serial = mr->staged_serial;

	if (rdma_pi_init(&mr->stream, integrity ? wqe->sig_attrs : NULL, map->vec,
			 map->data_count, map->vec + map->data_count, map->meta_count))
		return REFNIC_FAULT_GEOMETRY;

	length = integrity ? rdma_pi_wire_length(&mr->stream) : wqe->reg.length;
	if (!integrity && length > map->length)
		return REFNIC_FAULT_GEOMETRY;

	mr->key = wqe->reg.key;
	mr->access = wqe->reg.access;
	mr->iova = wqe->reg.iova;
	mr->length = length;
	mr->state = REFNIC_MR_VALID;
	return REFNIC_OK;
}

enum refnic_fault refnic_key_register(struct ib_pd *pd, const struct refnic_send_wqe *wqe)
{
	enum refnic_fault fault;
	struct refnic_mr *mr;
	unsigned long flags;

	if (wqe->reg.key >> REFNIC_KEY_SHIFT != wqe->reg.mr_index)
		return REFNIC_FAULT_KEY;

	guard(rcu)();
	fault = refnic_key_find_mutable(pd, wqe->reg.key, &mr);
	if (fault)
		return fault;

	spin_lock_irqsave(&mr->lock, flags);
	fault = refnic_key_activate(mr, wqe);
	spin_unlock_irqrestore(&mr->lock, flags);
	return fault;
}

static enum refnic_fault refnic_key_deactivate(struct refnic_mr *mr, u32 key, bool by_peer)
{
	lockdep_assert_held(&mr->lock);

	/* After a flush the consumer cannot know whether its registration ran. */
	if (!by_peer && mr->state == REFNIC_MR_INVALID)
		return REFNIC_OK;
	if (mr->state == REFNIC_MR_GONE || mr->key != key)
		return REFNIC_FAULT_KEY;
	if (by_peer && !(mr->access & REFNIC_REMOTE_ACCESS))
		return REFNIC_FAULT_ACCESS;

	mr->state = REFNIC_MR_INVALID;
	return REFNIC_OK;
}

static enum refnic_fault refnic_key_end(struct ib_pd *pd, u32 key, bool by_peer)
{
	enum refnic_fault fault;
	struct refnic_mr *mr;
	unsigned long flags;

	guard(rcu)();
	fault = refnic_key_find_mutable(pd, key, &mr);
	if (fault)
		return fault;

	spin_lock_irqsave(&mr->lock, flags);
	fault = refnic_key_deactivate(mr, key, by_peer);
	spin_unlock_irqrestore(&mr->lock, flags);
	return fault;
}

enum refnic_fault refnic_key_invalidate(struct ib_pd *pd, u32 key)
{
	return refnic_key_end(pd, key, false);
}

enum refnic_fault refnic_remote_invalidate(struct refnic_qp *qp, u32 key)
{
	return refnic_key_end(qp->ibqp.pd, key, true);
}
EXPORT_SYMBOL_NS_GPL(refnic_remote_invalidate, REFNIC_INTERNAL);

static enum refnic_fault refnic_key_check(const struct refnic_mr *mr,
					  const struct ib_sge *range, int access)
{
	if (mr->state != REFNIC_MR_VALID || mr->key != range->lkey)
		return REFNIC_FAULT_KEY;
	if (access & ~mr->access)
		return REFNIC_FAULT_ACCESS;
	if (range->addr < mr->iova || range->length > mr->length ||
	    range->addr - mr->iova > mr->length - range->length)
		return REFNIC_FAULT_BOUNDS;
	return REFNIC_OK;
}

/* virt_addr_valid() alone also accepts the mapping of the kernel's image. */
static bool refnic_in_linear_map(const void *addr)
{
	return virt_addr_valid(addr) && __va(__pa(addr)) == addr;
}

/* A DMA key reaches all of memory, so all that can be refused is what is none. */
static enum refnic_fault refnic_copy_dma(u64 addr, const struct refnic_copy *copy)
{
	void *mem = ib_virt_dma_to_ptr(addr + copy->offset);

	for (size_t at = 0; at < copy->len; at += PAGE_SIZE - offset_in_page(mem + at))
		if (!refnic_in_linear_map(mem + at))
			return REFNIC_FAULT_BOUNDS;

	if (copy->to)
		memcpy(copy->to, mem, copy->len);
	else if (copy->from)
		memcpy(mem, copy->from, copy->len);
	return REFNIC_OK;
}

/* @at counts from the start of the first page. */
static void refnic_copy_pinned(struct page *const *pages, size_t at, const struct refnic_copy *copy)
{
	for (size_t done = 0, len; done < copy->len; done += len, at += len) {
		struct page *page = pages[at >> PAGE_SHIFT];

		len = min(copy->len - done, PAGE_SIZE - offset_in_page(at));
		if (copy->to)
			memcpy_from_page(copy->to + done, page, offset_in_page(at), len);
		else
			memcpy_to_page(page, offset_in_page(at), copy->from + done, len);
	}
}

static void refnic_copy_registered(struct refnic_mr *mr, u64 addr,
				   const struct refnic_copy *copy)
{
	size_t at = addr - mr->iova + copy->offset;

	lockdep_assert_held(&mr->lock);

	if (mr->pages)
		refnic_copy_pinned(mr->pages, mr->page_offset + at, copy);
	else if (copy->to)
		rdma_pi_to_wire(&mr->stream, at, copy->to, copy->len);
	else if (copy->from)
		rdma_pi_from_wire(&mr->stream, at, copy->from, copy->len);
}

/* Checks all of @range, so that a message which would overrun moves nothing. */
static enum refnic_fault refnic_key_copy(struct ib_pd *pd, const struct ib_sge *range,
					 const struct refnic_copy *copy)
{
	enum refnic_fault fault;
	struct refnic_mr *mr;
	unsigned long flags;

	if ((u64)copy->offset + copy->len > range->length)
		return REFNIC_FAULT_LENGTH;
	/* The specification exempts an empty range from every check. */
	if (!range->length)
		return REFNIC_OK;

	guard(rcu)();
	fault = refnic_key_find(pd, range->lkey, &mr);
	if (fault)
		return fault;
	if (mr->ibmr.type == IB_MR_TYPE_DMA)
		return refnic_key_check(mr, range, copy->access) ?:
		       refnic_copy_dma(range->addr, copy);

	spin_lock_irqsave(&mr->lock, flags);
	fault = refnic_key_check(mr, range, copy->access);
	if (!fault)
		refnic_copy_registered(mr, range->addr, copy);
	spin_unlock_irqrestore(&mr->lock, flags);
	return fault;
}

static enum refnic_fault refnic_sges_copy(struct ib_pd *pd, const struct ib_sge *sge,
					  u32 count, struct refnic_copy *copy)
{
	for (u32 left = copy->len; left; sge++, count--) {
		enum refnic_fault fault;

		if (!count)
			return REFNIC_FAULT_LENGTH;
		if (copy->offset >= sge->length) {
			copy->offset -= sge->length;
			continue;
		}

		copy->len = min(left, sge->length - copy->offset);
		fault = refnic_key_copy(pd, sge, copy);
		if (fault)
			return fault;

		left -= copy->len;
		copy->offset = 0;
		if (copy->to)
			copy->to += copy->len;
		else
			copy->from += copy->len;
	}
	return REFNIC_OK;
}

enum refnic_fault refnic_sges_read(struct ib_pd *pd, const struct ib_sge *sge, u32 count,
				   u32 offset, void *buf, u32 len)
{
	struct refnic_copy copy = { .offset = offset, .len = len, .to = buf };

	return refnic_sges_copy(pd, sge, count, &copy);
}

enum refnic_fault refnic_sges_write(struct ib_pd *pd, const struct ib_sge *sge, u32 count,
				    u32 offset, const void *buf, u32 len)
{
	struct refnic_copy copy = {
		.access = IB_ACCESS_LOCAL_WRITE, .offset = offset, .len = len, .from = buf,
	};

	return refnic_sges_copy(pd, sge, count, &copy);
}

enum refnic_fault refnic_remote_check(struct refnic_qp *qp, const struct ib_sge *range,
				      int access)
{
	struct refnic_copy copy = { .access = access };

	return refnic_key_copy(qp->ibqp.pd, range, &copy);
}
EXPORT_SYMBOL_NS_GPL(refnic_remote_check, REFNIC_INTERNAL);

enum refnic_fault refnic_remote_read(struct refnic_qp *qp, const struct ib_sge *range,
				     u32 offset, void *buf, u32 len)
{
	struct refnic_copy copy = {
		.access = IB_ACCESS_REMOTE_READ, .offset = offset, .len = len, .to = buf,
	};

	return refnic_key_copy(qp->ibqp.pd, range, &copy);
}
EXPORT_SYMBOL_NS_GPL(refnic_remote_read, REFNIC_INTERNAL);

enum refnic_fault refnic_remote_write(struct refnic_qp *qp, const struct ib_sge *range,
				      u32 offset, const void *buf, u32 len)
{
	struct refnic_copy copy = {
		.access = IB_ACCESS_REMOTE_WRITE, .offset = offset, .len = len, .from = buf,
	};

	return refnic_key_copy(qp->ibqp.pd, range, &copy);
}
EXPORT_SYMBOL_NS_GPL(refnic_remote_write, REFNIC_INTERNAL);

/*
 * Swaps in @operand if memory equals *@compare, or adds it if @compare is NULL.
 * This is indivisible among the QPs of one device, which is IB_ATOMIC_HCA.
 */
enum refnic_fault refnic_remote_atomic(struct refnic_qp *qp, u32 key, u64 addr,
				       const u64 *compare, u64 operand, u64 *original)
{
	const struct ib_sge range = { .addr = addr, .length = sizeof(u64), .lkey = key };
	struct refnic_copy load = {
		.access = IB_ACCESS_REMOTE_ATOMIC, .len = sizeof(u64), .to = original,
	};
	struct refnic_copy store = {
		.access = IB_ACCESS_REMOTE_ATOMIC, .len = sizeof(u64), .from = &operand,
	};
	struct refnic_dev *dev = to_refnic_dev(qp->ibqp.device);
	enum refnic_fault fault;

	spin_lock_bh(&dev->atomic_lock);
	fault = refnic_key_copy(qp->ibqp.pd, &range, &load);
	if (!fault && (!compare || *compare == *original)) {
		operand += compare ? 0 : *original;
		fault = refnic_key_copy(qp->ibqp.pd, &range, &store);
	}
	spin_unlock_bh(&dev->atomic_lock);
	return fault;
}
EXPORT_SYMBOL_NS_GPL(refnic_remote_atomic, REFNIC_INTERNAL);
