// SPDX-License-Identifier: GPL-2.0
/*
 * An iWARP QP: its states, and one run of its engine.
 *
 * Only a connection takes a QP to RTS, and leaving RTS ends the connection.
 */

#include "iwarp.h"

#include <net/tcp.h>

#define IWARP_OPCODES	(BIT_ULL(IB_WR_SEND) | BIT_ULL(IB_WR_SEND_WITH_INV) |		\
			 BIT_ULL(IB_WR_RDMA_WRITE) | BIT_ULL(IB_WR_RDMA_READ) |		\
			 BIT_ULL(IB_WR_RDMA_READ_WITH_INV))

#define IWARP_PATH_ATTRS (IB_QP_AV | IB_QP_ALT_PATH | IB_QP_DEST_QPN | IB_QP_PATH_MTU |	\
			  IB_QP_RQ_PSN | IB_QP_SQ_PSN)

static struct iwarp_qp *ibqp_to_iwarp(struct ib_qp *ibqp)
{
	return to_iwarp_qp(to_refnic_qp(ibqp));
}

int iwarp_qp_init(struct refnic_qp *base)
{
	struct iwarp_qp *qp = to_iwarp_qp(base);

	if (base->ibqp.qp_type != IB_QPT_RC)
		return -EOPNOTSUPP;

	base->opcodes = IWARP_OPCODES;
	base->engine_wq = iwarp_wq;
	qp->access = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE;
	/* An RNIC's QP is born idle, which the verbs call INIT. */
	base->state = IB_QPS_INIT;
	return iwarp_standin_create(qp);
}

/*
 * iw_cm calls this and takes its reference with interrupts off, which holds up a grace
 * period. It runs in the task that connects or accepts, which may name any number.
 */
struct ib_qp *iwarp_get_qp(struct ib_device *ibdev, int qpn)
{
	struct refnic_qp *qp = refnic_qp_find(to_refnic_dev(ibdev), qpn);

	if (qp && !refnic_qp_is_callers(qp)) {
		refnic_qp_log(qp, "connection refused: %s does not own the QP", current->comm);
		return NULL;
	}
	return qp ? to_iwarp_qp(qp)->standin : NULL;
}

void iwarp_qp_check_portable(struct refnic_qp *qp, const struct refnic_send_wqe *wqe)
{
	if (wqe->opcode == IB_WR_RDMA_READ_WITH_INV)
		refnic_check_wqe(qp, wqe, REFNIC_CHECK_NOT_ROCE);
}

void iwarp_qp_free(struct refnic_qp *base)
{
	struct iwarp_qp *qp = to_iwarp_qp(base);

	iwarp_standin_orphan(qp);
	refnic_engine_pause(base);
	refnic_qp_set_state(base, IB_QPS_RESET);
	iwarp_cm_close(qp);
	refnic_engine_resume(base);
}

/* Receiving comes first: it may add responses to send, or end the stream. */
bool iwarp_qp_progress(struct refnic_qp *base)
{
	struct iwarp_qp *qp = to_iwarp_qp(base);
	bool more = false;

	/* An injected event may have failed it, and a Reply must not undo that. */
	if (qp->connecting && base->state == IB_QPS_ERR)
		iwarp_cm_close(qp);
	if (qp->connecting)
		iwarp_cm_await_reply(qp);
	if (iwarp_streaming(qp))
		more = iwarp_fpdu_receive(qp);
	if (iwarp_streaming(qp))
		more |= iwarp_send(qp);
	if (!qp->conn || base->state != IB_QPS_ERR)
		return more;

	/* If nothing on the wire was to blame, a request or a CQ was. */
	iwarp_terminate(qp, RDMAP_E_LOCAL, NULL, NULL);
	if (qp->stream.resetting)
		tcp_abort(qp->conn->sock->sk, ECONNRESET);
	iwarp_cm_close(qp);
	return false;
}

static int iwarp_qp_refuse(struct iwarp_qp *qp, int err, const char *why)
{
	refnic_qp_log(&qp->base, "modification refused: %s", why);
	return err;
}

static int iwarp_qp_check_modify(struct iwarp_qp *qp, const struct ib_qp_attr *attr, int mask,
				 enum ib_qp_state next)
{
	enum ib_qp_state state = qp->base.state;

	if ((mask & IWARP_PATH_ATTRS) || (next == IB_QPS_RTS && state != next))
		return iwarp_qp_refuse(qp, -EOPNOTSUPP, "on iWARP only the RDMA CM connects a QP");
	if ((mask & IB_QP_CUR_STATE) && attr->cur_qp_state != state)
		return iwarp_qp_refuse(qp, -EINVAL, "the QP is in another state");
	if ((mask & IB_QP_PORT) && attr->port_num != REFNIC_PORT)
		return iwarp_qp_refuse(qp, -EINVAL, "the only port is 1");
	if (mask & IB_QP_CAP)
		return iwarp_qp_refuse(qp, -EINVAL, "a QP cannot be resized");
	if ((u32)next > IB_QPS_ERR || next == IB_QPS_SQE ||
	    ((next == IB_QPS_INIT || next == IB_QPS_RTR) && state > IB_QPS_RTR))
		return iwarp_qp_refuse(qp, -EINVAL, "the transition does not exist");
	return 0;
}

/* What else rdma_cm sets, such as the read depths, comes again with the connection. */
static int iwarp_qp_modify(struct iwarp_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	enum ib_qp_state next = mask & IB_QP_STATE ? attr->qp_state : qp->base.state;
	int err = iwarp_qp_check_modify(qp, attr, mask, next);

	if (err)
		return err;
	if (mask & IB_QP_ACCESS_FLAGS)
		qp->access = attr->qp_access_flags;

	/* This is how iw_cm asks for a graceful close, which ours always is. */
	if (next == IB_QPS_SQD)
		next = IB_QPS_ERR;
	refnic_qp_set_state(&qp->base, next);
	if (next == IB_QPS_ERR || next == IB_QPS_RESET)
		iwarp_cm_close(qp);
	return 0;
}

/* iw_cm ends a connection. If the QP has gone, so has that. */
static int iwarp_modify_standin(struct ib_qp *standin, const struct ib_qp_attr *attr, int mask)
{
	struct iwarp_qp *qp = iwarp_standin_enter(standin);
	int err;

	if (!qp)
		return 0;
	err = qp->conn ? iwarp_qp_modify(qp, attr, mask) : 0;
	iwarp_standin_leave(qp);
	return err;
}

int iwarp_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		    struct ib_udata *udata)
{
	struct iwarp_qp *qp = ibqp_to_iwarp(ibqp);
	int err;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return -EOPNOTSUPP;
	if (iwarp_is_standin(ibqp))
		return iwarp_modify_standin(ibqp, attr, mask);

	refnic_engine_pause(&qp->base);
	refnic_qp_note_holder(&qp->base);
	err = iwarp_qp_modify(qp, attr, mask);
	refnic_engine_resume(&qp->base);
	return err;
}

int iwarp_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_qp_init_attr *init)
{
	struct iwarp_qp *qp = ibqp_to_iwarp(ibqp);

	refnic_engine_pause(&qp->base);
	*attr = (struct ib_qp_attr) {
		.qp_access_flags = qp->access,
		.max_rd_atomic = qp->stream.ord,
		.max_dest_rd_atomic = qp->stream.ird,
		.path_mtu = ib_mtu_int_to_enum(READ_ONCE(to_refnic_dev(ibqp->device)->netdev->mtu)),
	};
	refnic_qp_query(&qp->base, attr, init);
	refnic_engine_resume(&qp->base);
	return 0;
}
