// SPDX-License-Identifier: GPL-2.0
/* Queue pairs: creation, states and destruction. */

#include "core.h"

#define REFNIC_QPNS	XA_LIMIT(2, 0xfffffe)

static int refnic_qp_check(struct ib_device *ibdev, const struct ib_qp_init_attr *init)
{
	const struct refnic_limits *limits = &to_refnic_dev(ibdev)->limits;
	/* ib_mad does not look at the limits, and a link cannot do without it. */
	u32 depth = init->qp_type == IB_QPT_GSI ? REFNIC_MAX_WR : limits->queue_depth;
	u32 sges = init->qp_type == IB_QPT_GSI ? REFNIC_MAX_SGE : limits->sges;
	const struct ib_qp_cap *cap = &init->cap;

	if (init->create_flags & ~(limits->signature ? IB_QP_CREATE_INTEGRITY_EN : 0))
		return -EOPNOTSUPP;
	if (!init->send_cq || init->send_cq->device != ibdev ||
	    !init->recv_cq || init->recv_cq->device != ibdev ||
	    (init->srq && init->srq->device != ibdev))
		return refnic_refuse(ibdev, "a QP needs its CQs and SRQ on its own device");
	if (cap->max_send_wr > depth || cap->max_recv_wr > depth)
		return refnic_refuse(ibdev, "queues of %u and %u requests: max_qp_wr is %u",
				     cap->max_send_wr, cap->max_recv_wr, depth);
	if (cap->max_send_sge > sges || cap->max_recv_sge > sges)
		return refnic_refuse(ibdev, "requests of %u and %u SGEs: the limit is %u",
				     cap->max_send_sge, cap->max_recv_sge, sges);
	if (cap->max_inline_data > REFNIC_MAX_INLINE)
		return refnic_refuse(ibdev, "%u bytes of inline data: the limit is %u",
				     cap->max_inline_data, REFNIC_MAX_INLINE);
	return 0;
}

/* A flush gives every request a completion, signalled or not. @sign is 1 or -1. */
static void refnic_qp_add_demand(struct refnic_qp *qp, int sign)
{
	atomic_add(sign * (int)qp->cap.max_send_wr, &to_refnic_cq(qp->ibqp.send_cq)->demand);
	atomic_add(sign * (int)qp->cap.max_recv_wr, &to_refnic_cq(qp->ibqp.recv_cq)->demand);
}

static bool refnic_cq_too_small(struct ib_cq *cq)
{
	return atomic_read(&to_refnic_cq(cq)->demand) > READ_ONCE(cq->cqe);
}

/* For the checker, while it is on. */
void refnic_qp_note_post(struct refnic_qp *qp, unsigned long site)
{
	WRITE_ONCE(qp->site, site);
	if (refnic_cq_too_small(qp->ibqp.send_cq) || refnic_cq_too_small(qp->ibqp.recv_cq))
		refnic_check(qp->ibqp.pd, REFNIC_CHECK_CQ_SMALL, refnic_qp_site(qp));
}

/*
 * A card needs no memory to send, and we do. The verbs cannot say that writeback
 * depends on a QP, but a consumer that knows it does makes the QP without I/O.
 */
static gfp_t refnic_qp_reserves(const struct ib_udata *udata)
{
	return !udata && current->flags & PF_MEMALLOC_NOIO ? __GFP_MEMALLOC : 0;
}

/* From here on, packets find the QP. */
static int refnic_qp_publish(struct refnic_dev *dev, struct refnic_qp *qp)
{
	int err;

	if (qp->ibqp.qp_type == IB_QPT_GSI) {
		qp->ibqp.qp_num = REFNIC_GSI_QPN;
		return xa_insert(&dev->qps, REFNIC_GSI_QPN, qp, GFP_KERNEL);
	}
	/* Cyclic, so that a late packet does not meet a new QP with the old number. */
	err = xa_alloc_cyclic(&dev->qps, &qp->ibqp.qp_num, qp, REFNIC_QPNS, &dev->next_qpn,
			      GFP_KERNEL);
	return min(err, 0);
}

static void refnic_qp_release(struct refnic_qp *qp)
{
	refnic_ring_free(&qp->rq);
	refnic_ring_free(&qp->sq.ring);
	refnic_label_detach(qp);
	put_pid(qp->holder);
	refnic_object_put(qp->ibqp.device, REFNIC_QP);
}

int refnic_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init,
		     struct ib_udata *udata)
{
	struct refnic_dev *dev = to_refnic_dev(ibqp->device);
	struct refnic_qp *qp = to_refnic_qp(ibqp);
	int err;

	if (init->srq) {
		init->cap.max_recv_wr = 0;
		init->cap.max_recv_sge = 0;
	}
	err = refnic_qp_check(ibqp->device, init) ?: refnic_object_get(ibqp->device, REFNIC_QP);
	if (err)
		return err;

	qp->cap = init->cap;
	qp->create_flags = init->create_flags;
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->reserves = refnic_qp_reserves(udata);
	qp->state = IB_QPS_RESET;
	refnic_engine_init(qp);

	err = refnic_label_attach(qp, udata) ?: refnic_sq_alloc(qp) ?: refnic_rq_alloc(qp) ?:
	      dev->transport->qp_init(qp);
	if (err)
		goto release;
	if (!dev->limits.remote_invalidate)
		qp->opcodes &= ~BIT_ULL(IB_WR_SEND_WITH_INV);
	err = refnic_qp_publish(dev, qp);
	if (err)
		goto free_transport;
	qp->label->qp_num = ibqp->qp_num;
	refnic_qp_add_demand(qp, 1);
	return 0;

free_transport:
	refnic_engine_stop(qp);
	dev->transport->qp_free(qp);
release:
	refnic_qp_release(qp);
	return err;
}

static bool refnic_qp_forget_completions(struct refnic_qp *qp)
{
	bool sends = refnic_cq_forget(qp->ibqp.send_cq, qp->label);

	return refnic_cq_forget(qp->ibqp.recv_cq, qp->label) || sends;
}

/* A process cannot drain a QP as it dies, and loses nothing by that. */
static void refnic_qp_leave_queues(struct refnic_qp *qp)
{
	bool undrained = refnic_qp_forget_completions(qp) || qp->recv.claimed ||
			 qp->sq.ring.head != qp->sq.ring.tail || qp->rq.head != qp->rq.tail;

	if (undrained && !refnic_qp_is_user(qp))
		refnic_check(qp->ibqp.pd, REFNIC_CHECK_UNDRAINED, refnic_qp_site(qp));
	refnic_qp_add_demand(qp, -1);
}

/*
 * Three things can reach a QP without its consumer: a packet's lookup, the
 * engine and the timer. Packets in flight hold nothing of it.
 */
int refnic_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct refnic_dev *dev = to_refnic_dev(ibqp->device);
	struct refnic_qp *qp = to_refnic_qp(ibqp);

	xa_erase(&dev->qps, ibqp->qp_num);
	refnic_engine_stop(qp);
	/* ib_core frees the QP on return, so the wait cannot be left to call_rcu(). */
	synchronize_rcu_expedited();

	refnic_qp_leave_queues(qp);
	dev->transport->qp_free(qp);
	/* That may have flushed, and a delay that was cut short may have hidden others'. */
	refnic_qp_forget_completions(qp);
	local_bh_disable();
	refnic_cq_notify(ibqp->recv_cq);
	refnic_cq_notify(ibqp->send_cq);
	local_bh_enable();
	refnic_qp_release(qp);
	return 0;
}

/* The caller has checked the transition. What it flushes is left to the run's end. */
void refnic_qp_set_state(struct refnic_qp *qp, enum ib_qp_state state)
{
	refnic_assert_engine(qp);

	if (state == qp->state)
		return;
	WRITE_ONCE(qp->state, state);
	qp->report_drained = false;

	if (state == IB_QPS_ERR && qp->ibqp.srq)
		refnic_qp_raise(qp, IB_EVENT_QP_LAST_WQE_REACHED);
	if (state == IB_QPS_RESET) {
		refnic_sq_reset(qp);
		refnic_rq_reset(qp);
		refnic_qp_forget_completions(qp);
	}
}
EXPORT_SYMBOL_NS_GPL(refnic_qp_set_state, REFNIC_INTERNAL);

static bool refnic_qp_draining(const struct refnic_qp *qp)
{
	return qp->state == IB_QPS_SQD && qp->sq.ring.head != qp->sq.started;
}

/* Does what the state demands of the queues, whenever an owner lets go. */
void refnic_qp_settle(struct refnic_qp *qp)
{
	refnic_assert_engine(qp);

	if (qp->state == IB_QPS_SQE || qp->state == IB_QPS_ERR)
		refnic_sq_flush(qp);
	if (qp->state == IB_QPS_ERR)
		refnic_rq_flush(qp);
	if (qp->report_drained && !refnic_qp_draining(qp)) {
		qp->report_drained = false;
		refnic_qp_raise(qp, IB_EVENT_SQ_DRAINED);
	}
}

void refnic_qp_complete(struct refnic_qp *qp, enum refnic_op op, struct ib_wc *wc, bool solicited)
{
	struct ib_cq *cq = op == REFNIC_OP_RECV ? qp->ibqp.recv_cq : qp->ibqp.send_cq;
	u32 ms;

	if (refnic_injects(qp, REFNIC_INJECT_DELAY, op, REFNIC_IN, &ms))
		refnic_cq_freeze(cq, ms);
	wc->qp = qp->label;
	wc->port_num = REFNIC_PORT;
	if (likely(refnic_cq_add(cq, wc, solicited)) || qp->state == IB_QPS_ERR)
		return;

	refnic_qp_log(qp, "a completion was lost: all %d entries of the CQ are in use", cq->cqe);
	refnic_qp_raise(qp, IB_EVENT_QP_FATAL);
	refnic_qp_set_state(qp, IB_QPS_ERR);
}

/* Fills in the attributes that the core keeps. */
void refnic_qp_query(struct refnic_qp *qp, struct ib_qp_attr *attr,
		     struct ib_qp_init_attr *init)
{
	const struct ib_qp *ibqp = &qp->ibqp;

	refnic_assert_engine(qp);

	attr->qp_state = qp->state;
	attr->cur_qp_state = qp->state;
	attr->sq_draining = refnic_qp_draining(qp);
	attr->cap = qp->cap;
	attr->port_num = REFNIC_PORT;

	*init = (struct ib_qp_init_attr) {
		.event_handler = ibqp->registered_event_handler,
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.cap = qp->cap,
		.sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = ibqp->qp_type,
		.create_flags = qp->create_flags,
		.port_num = REFNIC_PORT,
	};
}
EXPORT_SYMBOL_NS_GPL(refnic_qp_query, REFNIC_INTERNAL);
