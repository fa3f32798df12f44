// SPDX-License-Identifier: GPL-2.0
/*
 * Posting to the send queue.
 *
 * A request may live on its poster's stack, so all of it is copied. What can be
 * judged from the request alone is refused here. Keys depend on the requests
 * before it, so the engine judges those.
 */

#include <linux/uaccess.h>

#include "core.h"

#define CREATE_TRACE_POINTS
#include <trace/events/refnic.h>

#define REFNIC_USER_SEND_FLAGS \
	(IB_SEND_FENCE | IB_SEND_SIGNALED | IB_SEND_SOLICITED | IB_SEND_INLINE)

#define refnic_refuse_wr(qp, fmt, ...) \
	({ refnic_qp_log(qp, "post refused: " fmt, ##__VA_ARGS__); -EINVAL; })

static int refnic_check_inline(struct refnic_qp *qp, u64 length)
{
	if (length > qp->cap.max_inline_data)
		return refnic_refuse_wr(qp, "%llu inline bytes, but max_inline_data is %u", length,
					qp->cap.max_inline_data);
	return 0;
}

static u64 refnic_wr_length(const struct ib_send_wr *wr)
{
	u64 length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	return length;
}

static int refnic_copy_sges(struct refnic_qp *qp, struct refnic_send_wqe *wqe,
			    const struct ib_send_wr *wr)
{
	int max_sge_rd = qp->ibqp.device->attrs.max_sge_rd;

	if (wr->num_sge < 0 || wr->num_sge > qp->cap.max_send_sge)
		return refnic_refuse_wr(qp, "%d SGEs, but max_send_sge is %u", wr->num_sge,
					qp->cap.max_send_sge);
	if (refnic_wqe_is_read(wqe) && wr->num_sge > max_sge_rd)
		return refnic_refuse_wr(qp, "a READ with %d SGEs, but max_sge_rd is %d",
					wr->num_sge, max_sge_rd);
	if (wr->opcode == IB_WR_RDMA_READ_WITH_INV && wr->num_sge != 1)
		return refnic_refuse_wr(qp, "a READ with invalidate needs one SGE, for the key");

	/* Too long a message is a completion error, which the engine reports. */
	wqe->length = min_t(u64, refnic_wr_length(wr), U32_MAX);

	if ((wqe->flags & IB_SEND_INLINE) && refnic_wqe_reads(wqe))
		return refnic_refuse_wr(qp, "a READ or an atomic cannot be inline");
	if (wqe->flags & IB_SEND_INLINE)
		return refnic_check_inline(qp, wqe->length);

	wqe->num_sge = wr->num_sge;
	for (int i = 0; i < wr->num_sge; i++)
		wqe->sge[i] = wr->sg_list[i];
	return 0;
}

static int refnic_copy_datagram(struct refnic_qp *qp, struct refnic_send_wqe *wqe,
				const struct ib_ud_wr *wr)
{
	if (!wr->ah || wr->ah->pd != qp->ibqp.pd)
		return refnic_refuse_wr(qp, "a datagram needs an address handle of the QP's PD");

	wqe->ud.address = container_of(wr->ah, struct refnic_ah, ibah)->address;
	wqe->ud.qpn = wr->remote_qpn;
	wqe->ud.qkey = wr->remote_qkey;
	return 0;
}

static const char *refnic_opcode_feature(enum ib_wr_opcode opcode)
{
	switch (opcode) {
	case IB_WR_SEND_WITH_IMM:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		return "immediate data";
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		return "atomics";
	case IB_WR_RDMA_READ_WITH_INV:
		return "READ with invalidate";
	default:
		return "such request";
	}
}

static int refnic_copy_transfer(struct refnic_qp *qp, struct refnic_send_wqe *wqe,
				const struct ib_send_wr *wr)
{
	int err;

	if ((u32)wr->opcode >= BITS_PER_TYPE(qp->opcodes) || !(qp->opcodes & BIT_ULL(wr->opcode)))
		return refnic_refuse_wr(qp, "this kind of %s QP has no %s (opcode %u)",
					to_refnic_dev(qp->ibqp.device)->transport->link.type,
					refnic_opcode_feature(wr->opcode), wr->opcode);

	err = refnic_copy_sges(qp, wqe, wr);
	if (err)
		return err;

	switch (wr->opcode) {
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		wqe->remote.addr = atomic_wr(wr)->remote_addr;
		wqe->remote.key = atomic_wr(wr)->rkey;
		wqe->remote.compare_add = atomic_wr(wr)->compare_add;
		wqe->remote.swap = atomic_wr(wr)->swap;
		return 0;
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		wqe->remote.addr = rdma_wr(wr)->remote_addr;
		wqe->remote.key = rdma_wr(wr)->rkey;
		return 0;
	default:
		return qp->ibqp.qp_type == IB_QPT_RC ? 0 : refnic_copy_datagram(qp, wqe, ud_wr(wr));
	}
}

/* Consumers set the iova and the signature attributes after they map. */
static int refnic_copy_registration(struct refnic_qp *qp, struct refnic_send_wqe *wqe,
				    const struct ib_reg_wr *wr)
{
	bool integrity = wr->wr.opcode == IB_WR_REG_MR_INTEGRITY;
	struct ib_mr *mr = wr->mr;

	if (!mr || mr->device != qp->ibqp.device)
		return refnic_refuse_wr(qp, "a registration needs an MR of this device");
	if (integrity ? mr->type != IB_MR_TYPE_INTEGRITY : mr->type == IB_MR_TYPE_INTEGRITY)
		return refnic_refuse_wr(qp, "integrity MRs and IB_WR_REG_MR_INTEGRITY go together");
	if (!refnic_access_valid(wr->access))
		return refnic_refuse_wr(qp, "access %#x is unknown, or lacks local write",
					wr->access);

	if (integrity) {
		if (!(qp->create_flags & IB_QP_CREATE_INTEGRITY_EN))
			return refnic_refuse_wr(qp, "the QP lacks IB_QP_CREATE_INTEGRITY_EN");
		if (wr->wr.num_sge || (wr->access & IB_ACCESS_REMOTE_ATOMIC))
			return refnic_refuse_wr(qp, "a handover has no SGEs and no atomic access");
		wqe->sig_attrs[0] = *mr->sig_attrs;
	}

	wqe->reg.mr_index = to_refnic_mr(mr)->index;
	wqe->reg.mapping = READ_ONCE(to_refnic_mr(mr)->staged_serial);
	wqe->reg.key = wr->key;
	wqe->reg.access = wr->access;
	wqe->reg.iova = mr->iova;
	wqe->reg.length = mr->length;
	return 0;
}

static int refnic_copy_request(struct refnic_qp *qp, struct refnic_send_wqe *wqe,
			       const struct ib_send_wr *wr)
{
	enum ib_qp_state state = READ_ONCE(qp->state);

	memset(wqe, 0, sizeof(*wqe));
	wqe->wr_id = wr->wr_id;
	wqe->opcode = wr->opcode;
	wqe->op = refnic_op_of(wr->opcode);
	wqe->flags = wr->send_flags | (qp->signal_all ? IB_SEND_SIGNALED : 0);
	/* Or the immediate data, with which it shares a union. */
	wqe->invalidate_key = wr->ex.invalidate_rkey;

	/* It will only be flushed, and ib_drain_sq() posts a WRITE to any kind of QP. */
	if (state == IB_QPS_ERR)
		return 0;
	if (state < IB_QPS_RTS)
		return refnic_refuse_wr(qp, "the QP is not ready to send");
	if (refnic_injects(qp, REFNIC_INJECT_FAIL_POST, wqe->op, REFNIC_OUT, NULL))
		return -ENOMEM;
	if (qp->ibqp.qp_type != IB_QPT_RC)
		return refnic_copy_transfer(qp, wqe, wr);

	switch (wr->opcode) {
	case IB_WR_REG_MR:
	case IB_WR_REG_MR_INTEGRITY:
		return refnic_copy_registration(qp, wqe, reg_wr(wr));
	case IB_WR_LOCAL_INV:
		return 0;
	default:
		return refnic_copy_transfer(qp, wqe, wr);
	}
}

static void refnic_copy_inline(struct refnic_send_wqe *wqe, const struct ib_send_wr *wr,
			       const u8 *gathered)
{
	u8 *to = wqe->inline_data;

	if (gathered) {
		memcpy(to, gathered, wqe->length);
		return;
	}
	for (int i = 0; i < wr->num_sge; i++) {
		memcpy(to, ib_virt_dma_to_ptr(wr->sg_list[i].addr), wr->sg_list[i].length);
		to += wr->sg_list[i].length;
	}
}

/* The key that a trace shows: the one that the request makes, ends or uses at the peer. */
static u32 refnic_wqe_key(const struct refnic_send_wqe *wqe)
{
	if (wqe->op == REFNIC_OP_REG)
		return wqe->reg.key;
	if (wqe->opcode == IB_WR_LOCAL_INV || wqe->opcode == IB_WR_SEND_WITH_INV)
		return wqe->invalidate_key;
	return wqe->op == REFNIC_OP_SEND ? 0 : wqe->remote.key;
}

static int refnic_post_to_full_queue(struct refnic_qp *qp)
{
	refnic_check(qp->ibqp.pd, REFNIC_CHECK_QUEUE_FULL, refnic_qp_site(qp));
	return -ENOMEM;
}

/*
 * Queues the requests from @wr up to @end. Inline data is in @gathered, or with
 * NULL at the kernel addresses in the SGEs.
 */
static int refnic_post_chain(struct refnic_qp *qp, const struct ib_send_wr *wr,
			     const struct ib_send_wr *end, const u8 *gathered, unsigned long site,
			     const struct ib_send_wr **bad_wr)
{
	struct refnic_ring *ring = &qp->sq.ring;
	unsigned long flags;
	int err = 0;
	u32 tail;

	spin_lock_irqsave(&ring->lock, flags);
	for (tail = ring->tail; wr != end; wr = wr->next, tail++) {
		struct refnic_send_wqe *wqe = refnic_ring_slot(ring, tail);

		/* Pairs with refnic_sq_complete(): the engine has left the slot. */
		if (tail - smp_load_acquire(&ring->head) >= ring->depth)
			err = refnic_post_to_full_queue(qp);
		else
			err = refnic_copy_request(qp, wqe, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
		if ((wqe->flags & IB_SEND_INLINE) && wqe->length)
			refnic_copy_inline(wqe, wr, gathered);
		wqe->site = site;
		if (trace_refnic_post_send_enabled())
			trace_refnic_post_send(&qp->ibqp, wr, wqe->length, refnic_wqe_key(wqe));
	}
	/* Pairs with refnic_sq_posted(): the slots are filled. */
	smp_store_release(&ring->tail, tail);
	spin_unlock_irqrestore(&ring->lock, flags);
	return err;
}

/* ib_uverbs has copied the request and its SGEs, but has checked only the opcode. */
static int refnic_gather_user(struct refnic_qp *qp, const struct ib_send_wr *wr, u8 *to)
{
	if (wr->send_flags & ~REFNIC_USER_SEND_FLAGS)
		return refnic_refuse_wr(qp, "flags %#x are unknown", wr->send_flags);
	if (!(wr->send_flags & IB_SEND_INLINE))
		return 0;
	if (refnic_check_inline(qp, refnic_wr_length(wr)))
		return -EINVAL;

	for (int i = 0; i < wr->num_sge; i++) {
		if (copy_from_user(to, u64_to_user_ptr(wr->sg_list[i].addr), wr->sg_list[i].length))
			return -EFAULT;
		to += wr->sg_list[i].length;
	}
	return 0;
}

/* One request at a time, since reading its inline data may sleep. */
static int refnic_post_user(struct refnic_qp *qp, const struct ib_send_wr *wr, unsigned long site,
			    const struct ib_send_wr **bad_wr)
{
	u8 gathered[REFNIC_MAX_INLINE];
	int err = 0;

	for (; wr && !err; wr = wr->next) {
		err = refnic_gather_user(qp, wr, gathered) ?:
		      refnic_post_chain(qp, wr, wr->next, gathered, site, bad_wr);
		if (err)
			*bad_wr = wr;
	}
	return err;
}

int refnic_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad_wr)
{
	struct refnic_qp *qp = to_refnic_qp(ibqp);
	int err;

	if (static_branch_unlikely(&refnic_checking))
		refnic_qp_note_post(qp, _RET_IP_);
	if (refnic_qp_is_user(qp))
		err = refnic_post_user(qp, wr, _RET_IP_, bad_wr);
	else
		err = refnic_post_chain(qp, wr, NULL, NULL, _RET_IP_, bad_wr);
	refnic_engine_ring(qp);
	return err;
}
