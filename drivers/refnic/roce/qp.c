// SPDX-License-Identifier: GPL-2.0
/* A RoCE QP: its attributes, and one run of its engine. */

#include "roce.h"

#include <linux/sched/mm.h>

#define ROCE_UD_OPCODES	(BIT_ULL(IB_WR_SEND) | BIT_ULL(IB_WR_SEND_WITH_IMM))
#define ROCE_RC_OPCODES	(ROCE_UD_OPCODES | BIT_ULL(IB_WR_SEND_WITH_INV) |		\
			 BIT_ULL(IB_WR_RDMA_WRITE) | BIT_ULL(IB_WR_RDMA_WRITE_WITH_IMM) |	\
			 BIT_ULL(IB_WR_RDMA_READ) | BIT_ULL(IB_WR_ATOMIC_CMP_AND_SWP) |	\
			 BIT_ULL(IB_WR_ATOMIC_FETCH_AND_ADD))

static bool roce_qp_connected(const struct roce_qp *qp)
{
	return qp->base.ibqp.qp_type == IB_QPT_RC;
}

int roce_qp_init(struct refnic_qp *base)
{
	struct roce_qp *qp = to_roce_qp(base);
	enum ib_qp_type type = base->ibqp.qp_type;

	if (type != IB_QPT_RC && type != IB_QPT_UD && type != IB_QPT_GSI)
		return -EOPNOTSUPP;

	base->opcodes = roce_qp_connected(qp) ? ROCE_RC_OPCODES : ROCE_UD_OPCODES;
	/* A softirq on the CPU that posted or received: no thread has to wake. */
	base->engine_wq = system_bh_wq;
	base->doorbell_wq = roce_doorbell_wq;
	skb_queue_head_init(&qp->rx_queue);
	__skb_queue_head_init(&qp->rx_batch);
	return dst_cache_init(&qp->route, GFP_KERNEL);
}

/* Adds the packets that have been queued to the engine's batch. */
static void roce_qp_take_batch(struct roce_qp *qp)
{
	spin_lock_bh(&qp->rx_queue.lock);
	skb_queue_splice_tail_init(&qp->rx_queue, &qp->rx_batch);
	qp->rx_waiting = 0;
	spin_unlock_bh(&qp->rx_queue.lock);
}

static void roce_qp_purge(struct roce_qp *qp)
{
	roce_qp_take_batch(qp);
	__skb_queue_purge(&qp->rx_batch);
	roce_tx_discard(qp);
	roce_faults_purge(qp);
}

void roce_qp_free(struct refnic_qp *base)
{
	struct roce_qp *qp = to_roce_qp(base);

	refnic_engine_pause(base);
	roce_ack_settle(qp);
	roce_qp_purge(qp);
	refnic_engine_resume(base);
	dst_cache_destroy(&qp->route);
}

void roce_qp_check_portable(struct refnic_qp *qp, const struct refnic_send_wqe *wqe)
{
	if (qp->ibqp.qp_type != IB_QPT_RC || wqe->op == REFNIC_OP_ATOMIC ||
	    wqe->opcode == IB_WR_SEND_WITH_IMM || wqe->opcode == IB_WR_RDMA_WRITE_WITH_IMM)
		refnic_check_wqe(qp, wqe, REFNIC_CHECK_NOT_IWARP);
	if (wqe->op != REFNIC_OP_READ || !wqe->num_sge)
		return;
	if (wqe->num_sge > 1)
		refnic_check_wqe(qp, wqe, REFNIC_CHECK_READ_SGES);
	if (refnic_remote_check(qp, wqe->sge, IB_ACCESS_REMOTE_WRITE) == REFNIC_FAULT_ACCESS)
		refnic_check_wqe(qp, wqe, REFNIC_CHECK_READ_SINK);
}

/* Returns why the packet is dropped, if it is. */
static enum roce_counter roce_qp_dispatch(struct roce_qp *qp, struct roce_packet *pkt,
					  const struct roce_arrival *in)
{
	if (!roce_qp_receiving(qp))
		return ROCE_DROP_QP_STATE;

	if (!roce_qp_connected(qp))
		roce_datagram_receive(qp, pkt, in);
	else if ((pkt->opcode & ROCE_OPCODE_SERVICE) != IB_OPCODE_RC)
		return ROCE_DROP_OPCODE;
	else if (pkt->traits & ROCE_RESPONSE)
		roce_requester_receive(qp, pkt);
	else
		roce_responder_receive(qp, pkt);
	return ROCE_NOT_DROPPED;
}

/* Takes over @skb, and returns how many packets it had. */
static unsigned int roce_qp_receive_train(struct roce_qp *qp, struct sk_buff *skb)
{
	struct ib_device *ibdev = qp->base.ibqp.device;
	struct roce_arrival in;
	unsigned int packets;

	roce_arrival_open(&in, skb);
	packets = DIV_ROUND_UP(in.part.end - in.part.offset, in.part.stride);
	if (roce_qp_connected(qp) && !roce_path_brought(&qp->path, &in.outer)) {
		roce_drop(ibdev, ROCE_DROP_SOURCE, packets);
		in.part.offset = in.part.end;
	}
	while (in.part.offset < in.part.end) {
		u16 first = in.part.index;
		struct roce_packet pkt;
		enum roce_counter why = roce_arrival_next(&in, to_roce_dev(ibdev), &pkt) ?:
					roce_qp_dispatch(qp, &pkt, &in);

		if (unlikely(why))
			roce_drop(ibdev, why, (u16)(in.part.index - first));
	}
	roce_reader_close(&in.reader);
	consume_skb(skb);
	return packets;
}

static unsigned int roce_qp_receive_faulty(struct roce_qp *qp, struct sk_buff *skb)
{
	struct sk_buff_head survivors;

	__skb_queue_head_init(&survivors);
	roce_faults_apply(qp, REFNIC_IN, skb, roce_skb_cb(skb)->offset, roce_skb_cb(skb)->end,
			  &survivors);
	while ((skb = __skb_dequeue(&survivors)))
		roce_qp_receive_train(qp, skb);
	return 1;
}

static void roce_qp_release_held(struct roce_qp *qp)
{
	struct sk_buff *in = roce_faults_overdue(qp, REFNIC_IN);
	struct sk_buff *out = roce_faults_overdue(qp, REFNIC_OUT);

	if (in)
		roce_qp_receive_train(qp, in);
	if (out)
		roce_tx_transmit(out);
}

static bool roce_qp_receive(struct roce_qp *qp)
{
	for (unsigned int packets = 0; packets < ROCE_RX_BUDGET;) {
		struct sk_buff *skb;

		/* A packet that this misses comes with a kick of its own. */
		if (skb_queue_empty(&qp->rx_batch) && !skb_queue_empty_lockless(&qp->rx_queue))
			roce_qp_take_batch(qp);

		skb = __skb_dequeue(&qp->rx_batch);
		if (!skb)
			return false;
		packets += roce_faults_armed(qp) ? roce_qp_receive_faulty(qp, skb) :
						   roce_qp_receive_train(qp, skb);
	}
	return true;
}

static bool roce_qp_send(struct roce_qp *qp)
{
	bool more;

	if (!roce_qp_receiving(qp))
		return false;
	if (!roce_qp_connected(qp))
		return roce_datagram_send(qp);

	more = roce_responder_send(qp);
	return roce_requester_send(qp) || more;
}

/* Receiving comes first, so that an ACK which has arrived beats its timeout. */
bool roce_qp_progress(struct refnic_qp *base)
{
	/* The stack allocates too: for a route or a neighbour, and to cut a train up. */
	unsigned int flags = memalloc_flags_save(base->reserves ? PF_MEMALLOC : 0);
	struct roce_qp *qp = to_roce_qp(base);
	bool more = roce_qp_receive(qp);

	if (unlikely(qp->held[REFNIC_IN].skb || qp->held[REFNIC_OUT].skb))
		roce_qp_release_held(qp);
	more |= roce_qp_send(qp);
	roce_tx_flush(qp);
	memalloc_flags_restore(flags);
	return more;
}

/* Returns which attribute is out of range, or NULL. */
static const char *roce_qp_check_values(struct roce_qp *qp, const struct ib_qp_attr *attr,
					int mask)
{
	unsigned int reads = to_refnic_dev(qp->base.ibqp.device)->limits.read_depth;

	if ((mask & IB_QP_PORT) && attr->port_num != REFNIC_PORT)
		return "the only port is 1";
	if ((mask & IB_QP_PKEY_INDEX) && attr->pkey_index)
		return "the only P_Key index is 0";
	if ((mask & IB_QP_PATH_MTU) &&
	    (attr->path_mtu < IB_MTU_256 || attr->path_mtu > IB_MTU_4096))
		return "a path MTU is from 256 to 4096 bytes";
	if ((mask & IB_QP_DEST_QPN) && attr->dest_qp_num > ROCE_24_BITS)
		return "a QP number has 24 bits";
	if (((mask & IB_QP_MAX_QP_RD_ATOMIC) && attr->max_rd_atomic > reads) ||
	    ((mask & IB_QP_MAX_DEST_RD_ATOMIC) && attr->max_dest_rd_atomic > reads))
		return "a read depth is above the device's max_qp_rd_atom";
	if (((mask & IB_QP_TIMEOUT) && attr->timeout > 31) ||
	    ((mask & IB_QP_MIN_RNR_TIMER) && attr->min_rnr_timer > 31))
		return "a timer's code is at most 31";
	if (((mask & IB_QP_RETRY_CNT) && attr->retry_cnt > 7) ||
	    ((mask & IB_QP_RNR_RETRY) && attr->rnr_retry > 7))
		return "a retry count is at most 7";
	if ((mask & IB_QP_PATH_MIG_STATE) && attr->path_mig_state != IB_MIG_MIGRATED)
		return "there is no path migration";
	return NULL;
}

static const char *roce_qp_check_modify(struct roce_qp *qp, const struct ib_qp_attr *attr,
					int mask, enum ib_qp_state next)
{
	enum ib_qp_state state = qp->base.state;

	if ((mask & IB_QP_CUR_STATE) && attr->cur_qp_state != state)
		return "the QP is in another state";
	if ((u32)next > IB_QPS_ERR || !ib_modify_qp_is_ok(state, next, qp->base.ibqp.qp_type, mask))
		return "the transition does not exist, or takes other attributes";
	if (state == IB_QPS_SQD && next == IB_QPS_SQD && refnic_sq_oldest(&qp->base))
		return "the send queue is still draining";
	return roce_qp_check_values(qp, attr, mask);
}

static void roce_qp_store(struct ib_qp_attr *to, const struct ib_qp_attr *from, int mask)
{
	if (mask & IB_QP_ACCESS_FLAGS)
		to->qp_access_flags = from->qp_access_flags;
	if (mask & IB_QP_QKEY)
		to->qkey = from->qkey;
	if (mask & IB_QP_PATH_MTU)
		to->path_mtu = from->path_mtu;
	if (mask & IB_QP_DEST_QPN)
		to->dest_qp_num = from->dest_qp_num;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		to->max_rd_atomic = from->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		to->max_dest_rd_atomic = from->max_dest_rd_atomic;
	if (mask & IB_QP_TIMEOUT)
		to->timeout = from->timeout;
	if (mask & IB_QP_MIN_RNR_TIMER)
		to->min_rnr_timer = from->min_rnr_timer;
	if (mask & IB_QP_RETRY_CNT)
		to->retry_cnt = from->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		to->rnr_retry = from->rnr_retry;
	if (mask & IB_QP_AV) {
		to->ah_attr = from->ah_attr;
		/* The reference is ib_core's, and a query hands out none. */
		to->ah_attr.grh.sgid_attr = NULL;
	}
}

static void roce_qp_reset(struct roce_qp *qp)
{
	roce_qp_purge(qp);
	memset(&qp->attr, 0, sizeof(qp->attr));
	memset(&qp->resp, 0, sizeof(qp->resp));
	roce_requester_start(qp, 0);
}

static int roce_qp_set_path(struct roce_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	enum ib_mtu mtu = mask & IB_QP_PATH_MTU ? attr->path_mtu : qp->attr.path_mtu;
	struct roce_path path;
	int err = roce_path_init(&path, &attr->ah_attr) ?: roce_path_check_mtu(&path, mtu);

	if (err)
		return err;
	qp->path = path;
	dst_cache_reset_now(&qp->route);
	return 0;
}

static int roce_qp_modify(struct roce_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	enum ib_qp_state next = mask & IB_QP_STATE ? attr->qp_state : qp->base.state;
	const char *why = roce_qp_check_modify(qp, attr, mask, next);
	int err;

	if (why) {
		refnic_qp_log(&qp->base, "modification refused: %s", why);
		return -EINVAL;
	}
	err = mask & IB_QP_AV ? roce_qp_set_path(qp, attr, mask) : 0;
	if (err)
		return err;

	roce_qp_store(&qp->attr, attr, mask);
	if (mask & IB_QP_AV)
		roce_tx_aim(qp, &qp->path, qp->attr.dest_qp_num);
	if (mask & IB_QP_PATH_MTU)
		qp->mtu = ib_mtu_enum_to_int(attr->path_mtu);
	/* 4.096 us times a power of two, and never less: the conversion and this tick both cut. */
	if (mask & IB_QP_TIMEOUT)
		qp->timeout_ticks = nsecs_to_jiffies(4096ULL << attr->timeout) + 2;
	if (mask & IB_QP_RQ_PSN)
		qp->resp.expected = attr->rq_psn;
	if (mask & IB_QP_SQ_PSN)
		roce_requester_start(qp, attr->sq_psn);
	if (next == IB_QPS_RESET)
		roce_qp_reset(qp);

	refnic_qp_set_state(&qp->base, next);
	if (mask & IB_QP_EN_SQD_ASYNC_NOTIFY)
		qp->base.report_drained = attr->en_sqd_async_notify;
	return 0;
}

int roce_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_udata *udata)
{
	struct roce_qp *qp = to_roce_qp(to_refnic_qp(ibqp));
	int err;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return -EOPNOTSUPP;

	refnic_engine_pause(&qp->base);
	roce_ack_settle(qp);
	err = roce_qp_modify(qp, attr, mask);
	refnic_engine_resume(&qp->base);
	return err;
}

int roce_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		  struct ib_qp_init_attr *init)
{
	struct roce_qp *qp = to_roce_qp(to_refnic_qp(ibqp));

	refnic_engine_pause(&qp->base);
	*attr = qp->attr;
	attr->rq_psn = qp->resp.expected & ROCE_24_BITS;
	attr->sq_psn = qp->req.next & ROCE_24_BITS;
	refnic_qp_query(&qp->base, attr, init);
	refnic_engine_resume(&qp->base);
	return 0;
}
