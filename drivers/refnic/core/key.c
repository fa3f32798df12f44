// SPDX-License-Identifier: GPL-2.0
/* Keys, the only way from the wire to memory: finding one, and its life. */

#include <linux/random.h>
#include <linux/rhashtable.h>

#include "core.h"

/* We chose it at random, so it is its own hash. */
static u32 refnic_key_hash(const void *index, u32 len, u32 seed)
{
	return *(const u32 *)index;
}

static int refnic_key_differs(struct rhashtable_compare_arg *arg, const void *mr)
{
	return *(const u32 *)arg->key != ((const struct refnic_mr *)mr)->index;
}

/* Indices are random, so an xarray would spend a node or two on each. */
static const struct rhashtable_params refnic_key_params = {
	.hashfn = refnic_key_hash,
	.obj_cmpfn = refnic_key_differs,
	.key_len = sizeof_field(struct refnic_mr, index),
	.key_offset = offsetof(struct refnic_mr, index),
	.head_offset = offsetof(struct refnic_mr, node),
	/* One protected NVMe-oF queue makes 2,048 MRs, before a resize gets its turn. */
	.min_size = 4096,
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
		[REFNIC_FAULT_NO_INVALIDATE] = "the device was made without remote invalidation",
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
		mr->key = get_random_u32_inclusive(BIT(REFNIC_KEY_SHIFT),
						   U32_MAX - BIT(REFNIC_KEY_SHIFT));
		mr->index = mr->key >> REFNIC_KEY_SHIFT;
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
enum refnic_fault refnic_key_find(struct ib_pd *pd, u32 key, struct refnic_mr **mr)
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
					     const struct refnic_send_wqe *wqe, u32 qpn)
{
	bool integrity = wqe->opcode == IB_WR_REG_MR_INTEGRITY;
	const struct refnic_mapping *map = &mr->active;
	struct ib_sig_err unread;
	u64 length;

	lockdep_assert_held(&mr->lock);

	if (mr->state != REFNIC_MR_INVALID)
		return mr->state == REFNIC_MR_VALID ? REFNIC_FAULT_STILL_VALID : REFNIC_FAULT_KEY;
	if (wqe->reg.mapping != mr->staged_serial)
		return REFNIC_FAULT_REMAPPED;

	mr->site = (struct refnic_site) { wqe->site, qpn };
	if (integrity && refnic_mr_take_error(mr, &unread))
		refnic_check(mr->ibmr.pd, REFNIC_CHECK_UNREAD_ERROR, mr->site);
	if (mr->active_serial != mr->staged_serial)
		swap(mr->active, mr->staged);
	mr->active_serial = mr->staged_serial;

	if (mr->ibmr.type != IB_MR_TYPE_MEM_REG &&
	    rdma_pi_init(&mr->stream, integrity ? wqe->sig_attrs : NULL, map->vec,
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

enum refnic_fault refnic_key_register(struct refnic_qp *qp, const struct refnic_send_wqe *wqe)
{
	enum refnic_fault fault;
	struct refnic_mr *mr;
	unsigned long flags;

	if (wqe->reg.key >> REFNIC_KEY_SHIFT != wqe->reg.mr_index)
		return REFNIC_FAULT_KEY;

	guard(rcu)();
	fault = refnic_key_find_mutable(qp->ibqp.pd, wqe->reg.key, &mr);
	if (fault)
		return fault;

	spin_lock_irqsave(&mr->lock, flags);
	fault = refnic_key_activate(mr, wqe, qp->ibqp.qp_num);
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
	if (!to_refnic_dev(qp->ibqp.device)->limits.remote_invalidate)
		return REFNIC_FAULT_NO_INVALIDATE;
	return refnic_key_end(qp->ibqp.pd, key, true);
}
EXPORT_SYMBOL_NS_GPL(refnic_remote_invalidate, REFNIC_INTERNAL);
