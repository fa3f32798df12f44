// SPDX-License-Identifier: GPL-2.0
/*
 * An iWARP QP: its states, and one run of its engine. Only a connection takes a QP to RTS,
 * and leaving RTS ends the connection.
 *
 * A run first receives and then sends. For an RDMA READ, send.c frames a Read Request. At the
 * peer, fpdu.c gathers it, receive.c checks and queues it, and send.c frames the response with
 * refnic_remote_read(). Back here, receive.c places each segment with refnic_remote_write(),
 * and the last completes the READ. If a key is an integrity MR's, the core checks, adds or
 * strips protection information within those copies. A transport sees only offsets on the wire.
 *
 * A connection ends in iwarp_cm_close(), which the owner of the engine calls once the QP has
 * left RTS: after an error, in modify_qp, for iw_cm (proxy.c), or in iwarp_qp_exit(). Then
 * neither iw_cm nor the socket can reach the QP, and conn.c sends what is left. So destroying
 * a QP waits for neither iw_cm nor the peer.
 */

#include "iwarp.h"

#include <linux/sched/signal.h>

#define IWARP_PATH_ATTRS (IB_QP_AV | IB_QP_ALT_PATH | IB_QP_DEST_QPN | IB_QP_PATH_MTU |	\
			  IB_QP_RQ_PSN | IB_QP_SQ_PSN)
#define IWARP_ONLY_CM_CONNECTS "on iWARP only the RDMA CM connects a QP"

int iwarp_qp_init(struct ib_qp *ibqp)
{
	struct iwarp_qp *qp = to_iwarp_qp(ibqp);

	qp->ibqp = ibqp;
	qp->access = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE;
	return 0;
}

/*
 * Finds the QP for a connect or an accept. User space can pass any QP number, so this checks
 * the owner. A user QP must belong to the calling process. A kernel QP needs a kernel thread,
 * or the task that modified it last: a mount connects from a process, in which rdma_cm has just
 * modified the QP. The result stays valid only under its proxy's mutex.
 */
struct iwarp_qp *iwarp_qp_find(struct ib_device *ibdev, u32 qpn)
{
	struct ib_qp *ibqp;

	guard(rcu)();
	ibqp = refnic_qp_find(ibdev, qpn);
	if (!ibqp)
		return NULL;
	if (ibqp->uobject ? same_thread_group(ibqp->res.task, current) :
	    (current->flags & PF_KTHREAD) ||
	    READ_ONCE(to_iwarp_qp(ibqp)->owner) == task_pid(current))
		return to_iwarp_qp(ibqp);
	refnic_qp_log(ibqp, "connection refused: %s does not own the QP", current->comm);
	return NULL;
}

/*
 * No lookup finds the QP any more, and the mutex waits for a connect, an accept or a disconnect
 * that has found it. The reset discards the QP's requests, so that none of them completes.
 */
void iwarp_qp_exit(struct ib_qp *ibqp)
{
	struct iwarp_qp *qp = to_iwarp_qp(ibqp);

	guard(mutex)(&iwarp_proxy_of(ibqp->device, ibqp->qp_num)->mutex);
	refnic_engine_pause(ibqp);
	refnic_qp_modify(ibqp, IB_QPS_RESET, false);
	iwarp_cm_close(qp);
	refnic_engine_resume(ibqp);
	put_pid(qp->owner);
}

/* Receiving comes first, because it may add responses to send, or end the stream. */
bool iwarp_qp_progress(struct ib_qp *ibqp)
{
	struct iwarp_qp *qp = to_iwarp_qp(ibqp);
	bool more = false;

	if (qp->conn && refnic_qp_memalloc(ibqp))
		iwarp_socket_set_memalloc(qp->conn->sock->sk);
	/* The core may have failed the QP, and a Reply must not undo that. */
	if (qp->connecting && refnic_qp_state(ibqp) == IB_QPS_ERR)
		iwarp_cm_close(qp);
	if (qp->connecting)
		iwarp_await_reply(qp);
	if (iwarp_in_rts(qp))
		more = iwarp_fpdu_receive(qp);
	if (iwarp_in_rts(qp))
		more |= iwarp_send(qp);
	if (iwarp_in_rts(qp))
		iwarp_buffers_expire(qp);
	if (!qp->conn || refnic_qp_state(ibqp) != IB_QPS_ERR)
		return more;

	/* If the stream has not been terminated, a request or a CQ has failed the QP. */
	iwarp_terminate(qp, RDMAP_E_LOCAL, NULL, NULL);
	iwarp_inject_close(qp->conn);
	iwarp_cm_close(qp);
	return false;
}

static int iwarp_qp_refuse(struct iwarp_qp *qp, int err, const char *why)
{
	refnic_qp_log(qp->ibqp, "modification refused: %s", why);
	return err;
}

/* The other attributes that rdma_cm sets, such as read depths, come again with the connection. */
static int iwarp_qp_modify(struct iwarp_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	enum ib_qp_state state = refnic_qp_state(qp->ibqp);
	enum ib_qp_state next = mask & IB_QP_STATE ? attr->qp_state : state;

	if ((mask & IWARP_PATH_ATTRS) || (next == IB_QPS_RTS && state != next))
		return iwarp_qp_refuse(qp, -EOPNOTSUPP, IWARP_ONLY_CM_CONNECTS);
	if ((mask & IB_QP_CUR_STATE) && attr->cur_qp_state != state)
		return iwarp_qp_refuse(qp, -EINVAL, "the QP is in another state");
	if ((mask & IB_QP_PORT) && attr->port_num != REFNIC_PORT)
		return iwarp_qp_refuse(qp, -EINVAL, "the only port is 1");
	if (mask & IB_QP_CAP)
		return iwarp_qp_refuse(qp, -EINVAL, "a QP cannot be resized");
	if ((u32)next > IB_QPS_ERR || next == IB_QPS_SQE ||
	    ((next == IB_QPS_INIT || next == IB_QPS_RTR) && state > IB_QPS_RTR))
		return iwarp_qp_refuse(qp, -EINVAL, "the transition does not exist");

	if (mask & IB_QP_ACCESS_FLAGS)
		qp->access = attr->qp_access_flags;
	/* On iWARP, SQD asks for a graceful close, which ours always is. */
	if (next == IB_QPS_SQD)
		next = IB_QPS_ERR;
	refnic_qp_modify(qp->ibqp, next, false);
	if (next == IB_QPS_ERR || next == IB_QPS_RESET)
		iwarp_cm_close(qp);
	return 0;
}

/*
 * As siw, this takes only the state and the access flags, and succeeds without a transition that
 * iWARP lacks. But siw also ignores a reset, after which a consumer may free its buffers.
 */
static int iwarp_qp_modify_as_siw(struct iwarp_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct ib_qp_attr taken = { .qp_access_flags = attr->qp_access_flags };
	enum ib_qp_state state = refnic_qp_state(qp->ibqp);
	int err;

	taken.qp_state = mask & IB_QP_STATE ? attr->qp_state : state;
	switch (taken.qp_state) {
	case IB_QPS_RTS:
		if (state < IB_QPS_RTS)
			return iwarp_qp_refuse(qp, -EINVAL, IWARP_ONLY_CM_CONNECTS);
		fallthrough;
	case IB_QPS_INIT:
	case IB_QPS_RTR:
		taken.qp_state = state;
		break;
	case IB_QPS_SQD:
	case IB_QPS_SQE:
		taken.qp_state = state == IB_QPS_RTS ? IB_QPS_ERR : state;
		break;
	default:
		break;
	}

	err = iwarp_qp_modify(qp, &taken, IB_QP_STATE | (mask & IB_QP_ACCESS_FLAGS));
	if (taken.qp_state == IB_QPS_RESET)
		refnic_qp_modify(qp->ibqp, IB_QPS_INIT, false);
	return err;
}

int iwarp_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	int err;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return -EOPNOTSUPP;
	if (ibqp->qp_type == IB_QPT_DRIVER)
		return iwarp_proxy_modify(ibqp);
	if (refnic_fail_modify(ibqp, attr, mask))
		return -ENOMEM;

	refnic_engine_pause(ibqp);
	put_pid(xchg(&to_iwarp_qp(ibqp)->owner, get_pid(task_pid(current))));
	if (iwarp_card_of(ibqp->device)->ignores_attributes)
		err = iwarp_qp_modify_as_siw(to_iwarp_qp(ibqp), attr, mask);
	else
		err = iwarp_qp_modify(to_iwarp_qp(ibqp), attr, mask);
	refnic_engine_resume(ibqp);
	return err;
}

int iwarp_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_qp_init_attr *init)
{
	struct iwarp_qp *qp = to_iwarp_qp(ibqp);

	refnic_engine_pause(ibqp);
	*attr = (struct ib_qp_attr) {
		.qp_access_flags = qp->access,
		.max_rd_atomic = qp->stream.ord,
		.max_dest_rd_atomic = qp->stream.ird,
		.path_mtu = ib_mtu_int_to_enum(READ_ONCE(refnic_netdev(ibqp->device)->mtu)),
	};
	refnic_qp_query(ibqp, attr, init);
	refnic_engine_resume(ibqp);
	return 0;
}
