// SPDX-License-Identifier: GPL-2.0
/*
 * Copies between the wire and the memory behind a key.
 *
 * Nothing holds on to a key between two copies. Each copy looks it up and checks it anew,
 * so an invalidation or a deregistration takes effect in the middle of a message, and never
 * waits for a peer.
 *
 * A copy takes its locks in this order: the device's atomic_lock, the key's lock, the lock of an
 * on-demand MR's page table, the MR's lock, and the lock of the link's fault rules.
 */

#include "../debug/hooks.h"
#include "odp.h"

/* A window serves only peers, and one of type 2 only the peer of the QP that bound it. */
static enum refnic_mem_status refnic_copy_check_window(const struct refnic_window *window,
						       const struct refnic_copy *copy)
{
	/* On iWARP the sink of a READ needs a peer's right, but a local request has named it. */
	if (!(copy->access & REFNIC_PEER_ACCESS) || (copy->op == IB_WC_RDMA_READ && copy->store))
		return REFNIC_MEM_KEY;
	if (window->type == IB_MW_TYPE_2 && window->qp_serial != copy->qp->serial)
		return REFNIC_MEM_PD;
	return REFNIC_MEM_OK;
}

static enum refnic_mem_status refnic_copy_check_key(const struct refnic_key *key, u32 value,
						    const struct refnic_copy *copy)
{
	if (READ_ONCE(key->state) != REFNIC_KEY_VALID || key->value != value)
		return REFNIC_MEM_KEY;
	if (copy->access & ~READ_ONCE(key->access))
		return REFNIC_MEM_ACCESS;
	return unlikely(key->window) ? refnic_copy_check_window(to_refnic_window(key), copy) :
				       REFNIC_MEM_OK;
}

static __always_inline enum refnic_mem_status refnic_copy_mr(struct refnic_mr *mr, size_t at,
							     struct refnic_copy *copy)
{
	enum refnic_mem_status err = REFNIC_MEM_OK;

	if (!refnic_hook_copy(mr, at, copy, &err))
		refnic_buffer_copy(mr, at, copy);
	return err;
}

/* Moves all of the copy or none. */
static noinline enum refnic_mem_status refnic_copy_on_demand(struct refnic_mr *mr, size_t at,
							     const struct ib_sge *range,
							     struct refnic_copy *copy)
{
	u32 rest = range->length - copy->offset - copy->len;
	enum refnic_mem_status err;

	refnic_page_table_lock(mr->odp);
	err = refnic_page_fault_check(mr->odp, at, rest, copy) ?: refnic_copy_mr(mr, at, copy);
	refnic_page_table_unlock(mr->odp);
	return err;
}

static enum refnic_mem_status refnic_copy_key(const struct refnic_key *key,
					      const struct ib_sge *range, struct refnic_copy *copy)
{
	enum refnic_mem_status err = refnic_copy_check_key(key, range->lkey, copy);
	size_t at = key->offset + (range->addr - key->iova) + copy->offset;
	struct refnic_mr *mr = key->mr;

	if (err)
		return err;
	if (!refnic_key_spans(key, range->addr, range->length))
		return REFNIC_MEM_BOUNDS;
	if (!copy->len)
		return REFNIC_MEM_OK;
	/* A DMA key reaches all of memory, so we can only refuse an address that is not memory. */
	if (mr->ibmr.type == IB_MR_TYPE_DMA &&
	    !refnic_dma_is_memory(to_refnic_dev(mr->ibmr.device), at, copy->len))
		return REFNIC_MEM_BOUNDS;
	if (refnic_mr_on_demand(mr))
		return refnic_copy_on_demand(mr, at, range, copy);
	return refnic_copy_mr(mr, at, copy);
}

/* Checks all of @range against its key, even if this copy moves only a part of it. */
static enum refnic_mem_status refnic_copy_range(struct ib_pd *pd, const struct ib_sge *range,
						struct refnic_copy *copy)
{
	enum refnic_mem_status err;
	struct refnic_key *key;

	if ((u64)copy->offset + copy->len > range->length)
		return REFNIC_MEM_LENGTH;
	/* The specification exempts an empty range from every check. */
	if (!range->length)
		return REFNIC_MEM_OK;

	guard(rcu)();
	err = refnic_key_find(pd, range->lkey, &key);
	if (err)
		return err;
	if (key->lockless)
		return refnic_copy_key(key, range, copy);

	read_lock_bh(&key->lock);
	err = refnic_copy_key(key, range, copy);
	read_unlock_bh(&key->lock);
	return err;
}

/* For the SGEs of a local request. @copy's offset counts from the start of the first. */
enum refnic_mem_status refnic_copy_sges(struct ib_pd *pd, const struct ib_sge *sge, u32 count,
					struct refnic_copy copy)
{
	for (u32 left = copy.len; left; copy.before += sge++->length, count--) {
		enum refnic_mem_status err;

		if (!count)
			return REFNIC_MEM_LENGTH;
		if (copy.offset >= sge->length) {
			copy.offset -= sge->length;
			continue;
		}

		copy.len = min(left, sge->length - copy.offset);
		err = refnic_copy_range(pd, sge, &copy);
		if (err)
			return err;

		left -= copy.len;
		copy.offset = 0;
	}
	return REFNIC_MEM_OK;
}

/* Moves nothing, and never answers REFNIC_MEM_AGAIN. */
enum refnic_mem_status refnic_remote_check(struct ib_qp *ibqp, const struct ib_sge *range,
					   int access)
{
	struct refnic_copy copy = { .qp = to_refnic_qp(ibqp), .access = access };

	return refnic_copy_range(ibqp->pd, range, &copy);
}
EXPORT_SYMBOL_NS_GPL(refnic_remote_check, REFNIC_INTERNAL);

enum refnic_mem_status refnic_remote_read(struct ib_qp *ibqp, const struct ib_sge *range,
					  u32 offset, struct refnic_payload to)
{
	struct refnic_copy copy = refnic_copy_init(ibqp, IB_WC_RDMA_READ, IB_ACCESS_REMOTE_READ,
						   false, offset, to);

	return refnic_copy_range(ibqp->pd, range, &copy);
}
EXPORT_SYMBOL_NS_GPL(refnic_remote_read, REFNIC_INTERNAL);

/* @op is a WRITE, or a READ whose response needs the same access right. */
enum refnic_mem_status refnic_remote_write(struct ib_qp *ibqp, enum ib_wc_opcode op,
					   const struct ib_sge *range, u32 offset,
					   struct refnic_payload from)
{
	struct refnic_copy copy = refnic_copy_init(ibqp, op, IB_ACCESS_REMOTE_WRITE, true, offset,
						   from);

	return refnic_copy_range(ibqp->pd, range, &copy);
}
EXPORT_SYMBOL_NS_GPL(refnic_remote_write, REFNIC_INTERNAL);

static enum refnic_mem_status refnic_copy_atomic(struct ib_qp *ibqp, u32 key, u64 addr, bool store,
						 u64 *value)
{
	const struct ib_sge range = { .addr = addr, .length = sizeof(*value), .lkey = key };
	struct refnic_copy copy = refnic_copy_init(ibqp, IB_WC_FETCH_ADD, IB_ACCESS_REMOTE_ATOMIC,
						   store, 0, refnic_flat(value, sizeof(*value)));

	return refnic_copy_range(ibqp->pd, &range, &copy);
}

/*
 * Swaps in @operand if memory equals *@compare, or adds it if @compare is NULL.
 * This is indivisible among the QPs of one device, which is IB_ATOMIC_HCA.
 */
enum refnic_mem_status refnic_remote_atomic(struct ib_qp *ibqp, u32 key, u64 addr,
					    const u64 *compare, u64 operand, u64 *original)
{
	struct refnic_dev *dev = to_refnic_dev(ibqp->device);
	enum refnic_mem_status err;

	spin_lock_bh(&dev->atomic_lock);
	err = refnic_copy_atomic(ibqp, key, addr, false, original);
	if (!err && (!compare || *compare == *original)) {
		operand += compare ? 0 : *original;
		err = refnic_copy_atomic(ibqp, key, addr, true, &operand);
	}
	spin_unlock_bh(&dev->atomic_lock);
	return err;
}
EXPORT_SYMBOL_NS_GPL(refnic_remote_atomic, REFNIC_INTERNAL);

/* Stores the 8 bytes of @value as they lie in memory. */
enum refnic_mem_status refnic_remote_atomic_write(struct ib_qp *ibqp, u32 key, u64 addr, u64 value)
{
	const struct ib_sge range = { .addr = addr, .length = sizeof(value), .lkey = key };
	struct refnic_copy copy = refnic_copy_init(ibqp, IB_WC_ATOMIC_WRITE, IB_ACCESS_REMOTE_WRITE,
						   true, 0, refnic_flat(&value, sizeof(value)));
	struct refnic_dev *dev = to_refnic_dev(ibqp->device);
	enum refnic_mem_status err;

	/* Between the load and the store of another QP's atomic, this one would be lost. */
	spin_lock_bh(&dev->atomic_lock);
	err = refnic_copy_range(ibqp->pd, &range, &copy);
	spin_unlock_bh(&dev->atomic_lock);
	return copy.misaligned ? REFNIC_MEM_MISALIGNED : err;
}
EXPORT_SYMBOL_NS_GPL(refnic_remote_atomic_write, REFNIC_INTERNAL);

static enum refnic_mem_status refnic_flush_check(const struct refnic_key *key,
						 const struct ib_sge *range, u8 level,
						 const struct refnic_copy *copy)
{
	enum refnic_mem_status err = refnic_copy_check_key(key, range->lkey, copy);

	lockdep_assert_held_read(&key->lock);

	if (err)
		return err;
	if (level != IB_FLUSH_MR && !refnic_key_spans(key, range->addr, range->length))
		return REFNIC_MEM_BOUNDS;
	if ((copy->access & IB_ACCESS_FLUSH_PERSISTENT) && !READ_ONCE(key->mr->persistent))
		return REFNIC_MEM_VOLATILE;
	return REFNIC_MEM_OK;
}

/*
 * @type has bits of enum ib_placement_type. Each store to persistent memory has been written
 * back already, so this touches no page, and never answers REFNIC_MEM_AGAIN.
 */
enum refnic_mem_status refnic_remote_flush(struct ib_qp *ibqp, const struct ib_sge *range,
					   u8 type, u8 level)
{
	struct refnic_copy copy = { .qp = to_refnic_qp(ibqp), .op = IB_WC_FLUSH };
	enum refnic_mem_status err;
	struct refnic_key *key;

	if (type & IB_FLUSH_GLOBAL)
		copy.access |= IB_ACCESS_FLUSH_GLOBAL;
	if (type & IB_FLUSH_PERSISTENT)
		copy.access |= IB_ACCESS_FLUSH_PERSISTENT;
	/* A FLUSH that needed no right would tell a peer the bounds of any MR. */
	if (!copy.access)
		return REFNIC_MEM_ACCESS;

	guard(rcu)();
	err = refnic_key_find(ibqp->pd, range->lkey, &key);
	if (err)
		return err;
	read_lock_bh(&key->lock);
	err = refnic_flush_check(key, range, level, &copy);
	read_unlock_bh(&key->lock);

	/* Every CPU and device sees the earlier stores before it can see the response. */
	mb();
	return err;
}
EXPORT_SYMBOL_NS_GPL(refnic_remote_flush, REFNIC_INTERNAL);
