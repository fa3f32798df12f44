// SPDX-License-Identifier: GPL-2.0
/*
 * Copies between the wire and the memory behind a key.
 *
 * Nothing holds on to an MR between two copies. Each copy looks its key up and
 * checks it anew, so an invalidation or a deregistration takes effect in the
 * middle of a message, and never waits for a peer.
 */

#include <linux/highmem.h>
#include <linux/mm.h>

#include "pi/pieces.h"
#include "core.h"

/* A copy between a payload and the bytes from @offset on of some range. */
struct refnic_copy {
	struct refnic_qp *qp;
	enum refnic_op op;
	int access;			/* the rights that it needs */
	bool store;			/* into memory, or else out of it */
	u32 before;			/* the bytes of the message in earlier ranges */
	u32 offset;
	u32 len;
	struct pi_pieces wire;		/* moves on as it is copied */
};

static struct refnic_copy refnic_load(struct refnic_qp *qp, enum refnic_op op, int access,
				      u32 offset, struct refnic_payload to)
{
	return (struct refnic_copy) {
		.qp = qp,
		.op = op,
		.access = access,
		.offset = offset,
		.len = to.len,
		.wire = { .at = to.at, .left = to.piece, .piece = to.piece, .gap = to.gap },
	};
}

static struct refnic_copy refnic_store(struct refnic_qp *qp, enum refnic_op op, int access,
				       u32 offset, struct refnic_payload from)
{
	struct refnic_copy copy = refnic_load(qp, op, access, offset, from);

	copy.store = true;
	return copy;
}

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

static void refnic_copy_memory(void *mem, u32 len, struct refnic_copy *copy)
{
	if (copy->store)
		pi_pieces_get(&copy->wire, mem, len);
	else
		pi_pieces_put(&copy->wire, mem, len);
}

/* A DMA key reaches all of memory, so all that can be refused is what is none. */
static enum refnic_fault refnic_check_dma(u64 addr, const struct refnic_copy *copy)
{
	void *mem = ib_virt_dma_to_ptr(addr + copy->offset);

	for (size_t at = 0; at < copy->len; at += PAGE_SIZE - offset_in_page(mem + at))
		if (!refnic_in_linear_map(mem + at))
			return REFNIC_FAULT_BOUNDS;
	if ((copy->access & REFNIC_REMOTE_ACCESS) && copy->len)
		refnic_check(copy->qp->ibqp.pd, REFNIC_CHECK_GLOBAL_KEY, refnic_qp_site(copy->qp));
	return REFNIC_OK;
}

/* @at counts from the start of the first page. */
static void refnic_copy_pinned(struct page *const *pages, size_t at, struct refnic_copy *copy)
{
	for (u32 left = copy->len, len; left; left -= len, at += len) {
		struct page *page = pages[at >> PAGE_SHIFT];
		void *mem = kmap_local_page(page);

		len = min_t(u32, left, PAGE_SIZE - offset_in_page(at));
		refnic_copy_memory(mem + offset_in_page(at), len, copy);
		kunmap_local(mem);
		if (copy->store)
			flush_dcache_page(page);
	}
}

/* Likewise. */
static void refnic_copy_pages(const struct refnic_mapping *map, size_t at, struct refnic_copy *copy)
{
	size_t size = BIT(map->page_shift);

	for (u32 left = copy->len, len; left; left -= len, at += len) {
		size_t within = at & (size - 1);

		len = min_t(size_t, left, size - within);
		refnic_copy_memory(map->pages[at >> map->page_shift] + within, len, copy);
	}
}

/* @at counts from the start of the MR. */
static __always_inline void refnic_copy_bytes(struct refnic_mr *mr, size_t at,
					      struct refnic_copy *copy)
{
	if (mr->ibmr.type == IB_MR_TYPE_DMA)
		refnic_copy_memory(ib_virt_dma_to_ptr(at), copy->len, copy);
	else if (mr->ibmr.type == IB_MR_TYPE_USER)
		refnic_copy_pinned(mr->pages, mr->page_offset + at, copy);
	else if (mr->ibmr.type == IB_MR_TYPE_MEM_REG)
		refnic_copy_pages(&mr->active, mr->active.page_offset + at, copy);
	else if (copy->store)
		rdma_pi_from_pieces(&mr->stream, at, &copy->wire, copy->len);
	else
		rdma_pi_to_pieces(&mr->stream, at, &copy->wire, copy->len);
}

/* The byte is wrong before the protection check on its way in, and after it on its way out. */
static void refnic_copy_flipped_byte(struct refnic_mr *mr, size_t at, struct refnic_copy *copy,
				     u8 mask)
{
	u8 byte;
	struct refnic_copy one = { .store = copy->store, .len = 1, .wire = { &byte, 1 } };

	if (copy->store) {
		pi_pieces_get(&copy->wire, &byte, 1);
		byte ^= mask;
	}
	refnic_copy_bytes(mr, at, &one);
	if (!copy->store) {
		byte ^= mask;
		pi_pieces_put(&copy->wire, &byte, 1);
	}
}

/* The first flip that lies at or after @from, with all that share its byte; or else @end. */
static struct refnic_flip refnic_next_flip(const struct refnic_flip *flips, unsigned int count,
					   u32 from, u32 end)
{
	struct refnic_flip next = { .at = end };

	for (unsigned int i = 0; i < count; i++) {
		if (flips[i].at == next.at)
			next.mask ^= flips[i].mask;
		else if (flips[i].at >= from && flips[i].at < next.at)
			next = flips[i];
	}
	return next;
}

static struct refnic_extent refnic_copy_extent(const struct refnic_mr *mr, size_t at,
					       const struct refnic_copy *copy)
{
	bool blocks = mr->ibmr.type == IB_MR_TYPE_INTEGRITY && mr->stream.interval;

	return (struct refnic_extent) {
		.start = mr->ibmr.type == IB_MR_TYPE_DMA ? copy->before + copy->offset : at,
		.len = copy->len,
		.interval = blocks ? mr->stream.interval : RDMA_PI_MIN_INTERVAL,
		.stride = blocks ? mr->stream.wire_stride : RDMA_PI_MIN_INTERVAL,
	};
}

static noinline void refnic_copy_with_flips(struct refnic_mr *mr, size_t at,
					    struct refnic_copy *copy)
{
	const struct refnic_extent extent = refnic_copy_extent(mr, at, copy);
	const struct refnic_occasion occasion = {
		REFNIC_INJECT_FLIP, copy->qp->ibqp.qp_num, copy->op,
		copy->store ? REFNIC_IN : REFNIC_OUT
	};
	struct refnic_flip flips[REFNIC_MAX_RULES], flip;
	unsigned int count;

	count = refnic_inject_flips(to_refnic_dev(mr->ibmr.device), &occasion, &extent, flips);
	for (u32 done = 0; done < extent.len; done = flip.at + 1) {
		flip = refnic_next_flip(flips, count, done, extent.len);
		copy->len = flip.at - done;
		refnic_copy_bytes(mr, at + done, copy);
		if (flip.at < extent.len)
			refnic_copy_flipped_byte(mr, at + flip.at, copy, flip.mask);
	}
	copy->len = extent.len;
}

/* The range at @addr has passed its checks. Unless the MR is for DMA, its lock is held. */
static void refnic_copy_checked(struct refnic_mr *mr, u64 addr, struct refnic_copy *copy)
{
	size_t at = addr - mr->iova + copy->offset;

	if (refnic_armed(to_refnic_dev(mr->ibmr.device), BIT(REFNIC_INJECT_FLIP)) &&
	    copy->op != REFNIC_OP_ATOMIC)
		refnic_copy_with_flips(mr, at, copy);
	else
		refnic_copy_bytes(mr, at, copy);
}

/* Checks all of @range, so that a message which would overrun moves nothing. */
static enum refnic_fault refnic_key_copy(struct ib_pd *pd, const struct ib_sge *range,
					 struct refnic_copy *copy)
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
	if (mr->ibmr.type == IB_MR_TYPE_DMA) {
		fault = refnic_key_check(mr, range, copy->access) ?:
			refnic_check_dma(range->addr, copy);
		if (!fault)
			refnic_copy_checked(mr, range->addr, copy);
		return fault;
	}

	spin_lock_irqsave(&mr->lock, flags);
	fault = refnic_key_check(mr, range, copy->access);
	if (!fault)
		refnic_copy_checked(mr, range->addr, copy);
	spin_unlock_irqrestore(&mr->lock, flags);
	return fault;
}

static enum refnic_fault refnic_sges_copy(struct ib_pd *pd, const struct ib_sge *sge,
					  u32 count, struct refnic_copy *copy)
{
	for (u32 left = copy->len; left; copy->before += sge++->length, count--) {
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
	}
	return REFNIC_OK;
}

enum refnic_fault refnic_wqe_read(struct refnic_qp *qp, const struct refnic_send_wqe *wqe,
				  u32 offset, struct refnic_payload to)
{
	struct refnic_copy copy = refnic_load(qp, wqe->op, 0, offset, to);

	return refnic_sges_copy(qp->ibqp.pd, wqe->sge, wqe->num_sge, &copy);
}

enum refnic_fault refnic_wqe_write(struct refnic_qp *qp, const struct refnic_send_wqe *wqe,
				   u32 offset, struct refnic_payload from)
{
	struct refnic_copy copy = refnic_store(qp, wqe->op, IB_ACCESS_LOCAL_WRITE, offset, from);

	return refnic_sges_copy(qp->ibqp.pd, wqe->sge, wqe->num_sge, &copy);
}

enum refnic_fault refnic_recv_write(struct refnic_qp *qp, u32 offset, struct refnic_payload from)
{
	struct refnic_copy copy = refnic_store(qp, REFNIC_OP_SEND, IB_ACCESS_LOCAL_WRITE, offset,
					       from);

	return refnic_sges_copy(qp->ibqp.srq ? qp->ibqp.srq->pd : qp->ibqp.pd, qp->recv.sge,
				qp->recv.num_sge, &copy);
}

enum refnic_fault refnic_remote_check(struct refnic_qp *qp, const struct ib_sge *range,
				      int access)
{
	struct refnic_copy copy = { .qp = qp, .access = access };

	return refnic_key_copy(qp->ibqp.pd, range, &copy);
}
EXPORT_SYMBOL_NS_GPL(refnic_remote_check, REFNIC_INTERNAL);

enum refnic_fault refnic_remote_read(struct refnic_qp *qp, const struct ib_sge *range,
				     u32 offset, struct refnic_payload to)
{
	struct refnic_copy copy = refnic_load(qp, REFNIC_OP_READ, IB_ACCESS_REMOTE_READ, offset,
					      to);

	return refnic_key_copy(qp->ibqp.pd, range, &copy);
}
EXPORT_SYMBOL_NS_GPL(refnic_remote_read, REFNIC_INTERNAL);

/* @op is a WRITE, or a READ whose response needs the same right. */
enum refnic_fault refnic_remote_write(struct refnic_qp *qp, enum refnic_op op,
				      const struct ib_sge *range, u32 offset,
				      struct refnic_payload from)
{
	struct refnic_copy copy = refnic_store(qp, op, IB_ACCESS_REMOTE_WRITE, offset, from);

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
	struct refnic_copy load = refnic_load(qp, REFNIC_OP_ATOMIC, IB_ACCESS_REMOTE_ATOMIC, 0,
					      refnic_flat(original, sizeof(u64)));
	struct refnic_copy store = refnic_store(qp, REFNIC_OP_ATOMIC, IB_ACCESS_REMOTE_ATOMIC, 0,
						refnic_flat(&operand, sizeof(u64)));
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
