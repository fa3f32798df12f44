// SPDX-License-Identifier: GPL-2.0
/*
 * The engine's side of the send queue.
 *
 * Requests start in order and complete in order. Registrations and
 * invalidations take effect when they start, once, however often the transport
 * rewinds. A request that fails stops the queue behind it, and is reported when
 * those before it have completed.
 */

#include <trace/events/refnic.h>

#include "core.h"

int refnic_sq_alloc(struct refnic_qp *qp)
{
	size_t payload = max3((size_t)qp->cap.max_inline_data, sizeof(struct ib_sig_attrs),
			      qp->cap.max_send_sge * sizeof(struct ib_sge));

	spin_lock_init(&qp->sq.ring.lock);
	return refnic_ring_alloc(qp->ibqp.device, &qp->sq.ring, qp->cap.max_send_wr,
				 sizeof(struct refnic_send_wqe) + payload, refnic_qp_is_user(qp));
}

static struct refnic_send_wqe *refnic_sq_at(struct refnic_qp *qp, u32 index)
{
	return refnic_ring_slot(&qp->sq.ring, index);
}

static u32 refnic_sq_posted(struct refnic_qp *qp)
{
	/* Pairs with refnic_post_send(): the slots before it are filled. */
	return smp_load_acquire(&qp->sq.ring.tail);
}

static bool refnic_wqe_local(const struct refnic_send_wqe *wqe)
{
	return wqe->op == REFNIC_OP_REG || wqe->op == REFNIC_OP_INV;
}

static enum ib_wc_opcode refnic_wc_opcode(enum ib_wr_opcode opcode)
{
	switch (opcode) {
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		return IB_WC_RDMA_WRITE;
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
		return IB_WC_RDMA_READ;
	case IB_WR_ATOMIC_CMP_AND_SWP:
		return IB_WC_COMP_SWAP;
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		return IB_WC_FETCH_ADD;
	case IB_WR_REG_MR:
	case IB_WR_REG_MR_INTEGRITY:
		return IB_WC_REG_MR;
	case IB_WR_LOCAL_INV:
		return IB_WC_LOCAL_INV;
	default:
		return IB_WC_SEND;
	}
}

static void refnic_sq_complete(struct refnic_qp *qp, enum ib_wc_status status)
{
	struct refnic_sq *sq = &qp->sq;
	u32 head = sq->ring.head;
	const struct refnic_send_wqe *wqe = refnic_sq_at(qp, head);
	bool signal = status != IB_WC_SUCCESS || (wqe->flags & IB_SEND_SIGNALED);
	enum refnic_op op = wqe->op;
	struct ib_wc wc = {
		.wr_id = wqe->wr_id,
		.status = status,
		.opcode = refnic_wc_opcode(wqe->opcode),
		.byte_len = wqe->length,
	};

	if (sq->started == head)
		sq->started++;
	else
		sq->reads -= refnic_wqe_reads(wqe);
	if (sq->cursor == head)
		sq->cursor++;

	/*
	 * Pairs with refnic_post_send(). A consumer may use the slot again as
	 * soon as it sees the completion, so the slot goes first.
	 */
	smp_store_release(&sq->ring.head, head + 1);
	trace_refnic_complete(&qp->ibqp, &wc);
	if (signal)
		refnic_qp_complete(qp, op, &wc, false);
}

/* The oldest request that is on the wire, or NULL. */
struct refnic_send_wqe *refnic_sq_oldest(struct refnic_qp *qp)
{
	refnic_assert_engine(qp);

	if (!refnic_sq_running(qp) || qp->sq.ring.head == qp->sq.started)
		return NULL;
	return refnic_sq_at(qp, qp->sq.ring.head);
}
EXPORT_SYMBOL_NS_GPL(refnic_sq_oldest, REFNIC_INTERNAL);

/* Completes the oldest requests for as long as they need nothing from the peer. */
static void refnic_sq_reap(struct refnic_qp *qp)
{
	const struct refnic_send_wqe *wqe;

	while ((wqe = refnic_sq_oldest(qp))) {
		/* A datagram QP goes on receiving after a send has failed. */
		if (wqe->status != IB_WC_SUCCESS)
			refnic_qp_set_state(qp, qp->ibqp.qp_type == IB_QPT_RC ? IB_QPS_ERR :
										IB_QPS_SQE);
		else if (!refnic_wqe_local(wqe))
			return;
		refnic_sq_complete(qp, wqe->status);
	}
}

/* The request that refnic_sq_oldest() gave has succeeded on the wire. */
void refnic_sq_retire(struct refnic_qp *qp)
{
	struct refnic_send_wqe *wqe = refnic_sq_at(qp, qp->sq.ring.head);
	enum refnic_fault fault = REFNIC_OK;

	refnic_assert_engine(qp);

	if (wqe->opcode == IB_WR_RDMA_READ_WITH_INV)
		fault = refnic_key_invalidate(qp->ibqp.pd, wqe->sge[0].lkey);
	if (unlikely(fault)) {
		refnic_sq_fail(qp, wqe, IB_WC_MW_BIND_ERR, refnic_fault_text(fault));
		return;
	}
	refnic_sq_complete(qp, IB_WC_SUCCESS);
	refnic_sq_reap(qp);
}
EXPORT_SYMBOL_NS_GPL(refnic_sq_retire, REFNIC_INTERNAL);

/* @wqe has started. It may be gone on return. */
void refnic_sq_fail(struct refnic_qp *qp, struct refnic_send_wqe *wqe,
		    enum ib_wc_status status, const char *why)
{
	refnic_qp_log(qp, "%s in a request with opcode %u: %s", ib_wc_status_msg(status),
		      wqe->opcode, why);
	wqe->status = status;
	refnic_sq_reap(qp);
}
EXPORT_SYMBOL_NS_GPL(refnic_sq_fail, REFNIC_INTERNAL);

static bool refnic_sq_uses_key(struct refnic_qp *qp, u32 key)
{
	for (u32 index = qp->sq.ring.head; index != qp->sq.started; index++) {
		const struct refnic_send_wqe *wqe = refnic_sq_at(qp, index);

		for (u32 i = 0; i < wqe->num_sge; i++)
			if (wqe->sge[i].lkey == key)
				return true;
	}
	return false;
}

static bool refnic_sq_fenced(struct refnic_qp *qp, const struct refnic_send_wqe *wqe)
{
	if (wqe->opcode != IB_WR_LOCAL_INV)
		return (wqe->flags & IB_SEND_FENCE) && qp->sq.reads;
	if (wqe->flags & IB_SEND_FENCE)
		return qp->sq.ring.head != qp->sq.started;
	/* An earlier request needs its key until it completes: it may be sent again. */
	return refnic_sq_uses_key(qp, wqe->invalidate_key);
}

static void refnic_sq_execute_local(struct refnic_qp *qp, struct refnic_send_wqe *wqe)
{
	enum refnic_fault fault;

	if (wqe->opcode == IB_WR_LOCAL_INV)
		fault = refnic_key_invalidate(qp->ibqp.pd, wqe->invalidate_key);
	else
		fault = refnic_key_register(qp, wqe);

	/* Linux's name for the specification's memory management operation error. */
	if (fault)
		refnic_sq_fail(qp, wqe, IB_WC_MW_BIND_ERR, refnic_fault_text(fault));
	else
		refnic_sq_reap(qp);
}

/* Returns true if a rule has put an end to @wqe. */
static bool refnic_sq_inject(struct refnic_qp *qp, struct refnic_send_wqe *wqe)
{
	u32 value;

	if (refnic_injects(qp, REFNIC_INJECT_RAISE, wqe->op, REFNIC_OUT, &value)) {
		refnic_inject_raise(to_refnic_dev(qp->ibqp.device), qp->ibqp.qp_num, value);
		if (READ_ONCE(qp->alarms)) {
			refnic_inject_take_alarms(qp);
			return true;
		}
	}
	if (!refnic_injects(qp, REFNIC_INJECT_COMPLETE, wqe->op, REFNIC_OUT, &value))
		return false;
	refnic_sq_fail(qp, wqe, value, "it was injected");
	return true;
}

static bool refnic_sq_start_next(struct refnic_qp *qp)
{
	struct refnic_sq *sq = &qp->sq;
	struct refnic_send_wqe *wqe;

	if (qp->state != IB_QPS_RTS || sq->started == refnic_sq_posted(qp))
		return false;
	wqe = refnic_sq_at(qp, sq->started);
	if (refnic_sq_fenced(qp, wqe))
		return false;

	sq->started++;
	sq->reads += refnic_wqe_reads(wqe);

	if (refnic_sq_inject(qp, wqe))
		return true;
	if (static_branch_unlikely(&refnic_checking))
		to_refnic_dev(qp->ibqp.device)->transport->check_portable(qp, wqe);

	if (refnic_wqe_local(wqe))
		refnic_sq_execute_local(qp, wqe);
	else if (wqe->length > REFNIC_MAX_MESSAGE)
		refnic_sq_fail(qp, wqe, IB_WC_LOC_LEN_ERR, "it is longer than max_msg_sz");
	else if (refnic_wqe_is_atomic(wqe) && wqe->length != sizeof(u64))
		refnic_sq_fail(qp, wqe, IB_WC_LOC_LEN_ERR, "an atomic's result has 8 bytes");
	return true;
}

/* The request to send from, the same one until refnic_sq_advance(), or NULL. */
struct refnic_send_wqe *refnic_sq_fetch(struct refnic_qp *qp)
{
	struct refnic_sq *sq = &qp->sq;

	refnic_assert_engine(qp);

	while (refnic_sq_running(qp)) {
		struct refnic_send_wqe *wqe = refnic_sq_at(qp, sq->cursor);

		if (sq->cursor == sq->started) {
			if (!refnic_sq_start_next(qp))
				break;
		} else if (wqe->status != IB_WC_SUCCESS) {
			break;
		} else if (refnic_wqe_local(wqe)) {
			sq->cursor++;
		} else {
			return wqe;
		}
	}
	return NULL;
}
EXPORT_SYMBOL_NS_GPL(refnic_sq_fetch, REFNIC_INTERNAL);

void refnic_sq_advance(struct refnic_qp *qp)
{
	refnic_assert_engine(qp);
	qp->sq.cursor++;
}
EXPORT_SYMBOL_NS_GPL(refnic_sq_advance, REFNIC_INTERNAL);

/* The next fetch gives the oldest request again. */
void refnic_sq_rewind(struct refnic_qp *qp)
{
	refnic_assert_engine(qp);
	qp->sq.cursor = qp->sq.ring.head;
}
EXPORT_SYMBOL_NS_GPL(refnic_sq_rewind, REFNIC_INTERNAL);

static bool refnic_sq_moved(struct refnic_qp *qp, struct refnic_send_wqe *wqe,
			    enum refnic_fault fault)
{
	if (unlikely(fault))
		refnic_sq_fail(qp, wqe, IB_WC_LOC_PROT_ERR, refnic_fault_text(fault));
	return !fault;
}

/* Copies out a part of the request's payload. If that fails, so has the request. */
bool refnic_sq_read(struct refnic_qp *qp, struct refnic_send_wqe *wqe, u32 offset,
		    struct refnic_payload to)
{
	/* Inline data is no longer than the smallest packet, so it is wanted in one piece. */
	if (wqe->flags & IB_SEND_INLINE) {
		memcpy(to.at, wqe->inline_data + offset, to.len);
		return true;
	}
	return refnic_sq_moved(qp, wqe, refnic_wqe_read(qp, wqe, offset, to));
}
EXPORT_SYMBOL_NS_GPL(refnic_sq_read, REFNIC_INTERNAL);

/* Stores a part of the result of a READ or an atomic, likewise. */
bool refnic_sq_write(struct refnic_qp *qp, struct refnic_send_wqe *wqe, u32 offset,
		     struct refnic_payload from)
{
	return refnic_sq_moved(qp, wqe, refnic_wqe_write(qp, wqe, offset, from));
}
EXPORT_SYMBOL_NS_GPL(refnic_sq_write, REFNIC_INTERNAL);

/* What is posted meanwhile kicks the engine, and is flushed by its next run. */
void refnic_sq_flush(struct refnic_qp *qp)
{
	u32 posted = refnic_sq_posted(qp);

	refnic_assert_engine(qp);

	while (qp->sq.ring.head != posted)
		refnic_sq_complete(qp, IB_WC_WR_FLUSH_ERR);
}

void refnic_sq_reset(struct refnic_qp *qp)
{
	struct refnic_sq *sq = &qp->sq;

	refnic_assert_engine(qp);

	spin_lock_irq(&sq->ring.lock);
	sq->ring.head = sq->ring.tail;
	sq->cursor = sq->ring.tail;
	sq->started = sq->ring.tail;
	sq->reads = 0;
	spin_unlock_irq(&sq->ring.lock);
}
