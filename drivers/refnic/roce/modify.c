// SPDX-License-Identifier: GPL-2.0
/*
 * The attributes of a RoCE QP: modify_qp and query_qp.
 *
 * A refnic_roce link refuses what the verbs forbid, as a card would. Programs that grew up on rxe
 * rely on its leniency, so a link that stands in for rxe also takes what can do no harm.
 */

#include "roce.h"

/* rxe changes any attribute in any state. No packet in flight depends on these. */
#define ROCE_ANY_STATE_ATTRS							\
	(IB_QP_CUR_STATE | IB_QP_ACCESS_FLAGS | IB_QP_PKEY_INDEX | IB_QP_PORT |	\
	 IB_QP_QKEY | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |	\
	 IB_QP_MIN_RNR_TIMER | IB_QP_PATH_MIG_STATE | IB_QP_EN_SQD_ASYNC_NOTIFY)

/* These functions return the rule that is broken, or NULL. */
static const char *roce_qp_check_values(const struct roce_qp *qp, const struct ib_qp_attr *attr,
					int mask)
{
	if ((mask & IB_QP_PORT) && attr->port_num != REFNIC_PORT)
		return "the only port is 1";
	if ((mask & IB_QP_PATH_MTU) &&
	    (attr->path_mtu < IB_MTU_256 || attr->path_mtu > IB_MTU_4096))
		return "a path MTU is from 256 to 4096 bytes";
	if ((mask & IB_QP_MAX_QP_RD_ATOMIC) &&
	    attr->max_rd_atomic > qp->ibqp->device->attrs.max_qp_init_rd_atom)
		return "max_rd_atomic is above the device's max_qp_init_rd_atom";
	if ((mask & IB_QP_TIMEOUT) && attr->timeout > 31)
		return "a timer's code is at most 31";
	return NULL;
}

/* The values that rxe takes. They are then cut to size where they are used, or have no use. */
static const char *roce_qp_check_strictly(const struct roce_qp *qp, const struct ib_qp_attr *attr,
					  int mask)
{
	if ((mask & IB_QP_PKEY_INDEX) && attr->pkey_index)
		return "the only P_Key index is 0";
	if ((mask & IB_QP_DEST_QPN) && attr->dest_qp_num > ROCE_24_BITS)
		return "a QP number has 24 bits";
	if ((mask & IB_QP_MAX_DEST_RD_ATOMIC) &&
	    attr->max_dest_rd_atomic > qp->ibqp->device->attrs.max_qp_rd_atom)
		return "max_dest_rd_atomic is above the device's max_qp_rd_atom";
	if ((mask & IB_QP_MIN_RNR_TIMER) && attr->min_rnr_timer > 31)
		return "a timer's code is at most 31";
	if (((mask & IB_QP_RETRY_CNT) && attr->retry_cnt > 7) ||
	    ((mask & IB_QP_RNR_RETRY) && attr->rnr_retry > 7))
		return "a retry count is at most 7";
	if ((mask & IB_QP_PATH_MIG_STATE) && attr->path_mig_state != IB_MIG_MIGRATED)
		return "there is no path migration";
	return NULL;
}

static const char *roce_qp_check_transition(const struct roce_qp *qp, int mask,
					    enum ib_qp_state next)
{
	enum ib_qp_state state = refnic_qp_state(qp->ibqp);

	if (roce_like_rxe(qp->ibqp->device) && !(mask & ~ROCE_ANY_STATE_ATTRS))
		return NULL;
	if ((u32)next > IB_QPS_ERR || !ib_modify_qp_is_ok(state, next, qp->ibqp->qp_type, mask))
		return "the transition does not exist, or takes other attributes";
	if (state == IB_QPS_SQD && next == IB_QPS_SQD && refnic_sq_oldest(qp->ibqp))
		return "the send queue is still draining: wait for IB_EVENT_SQ_DRAINED";
	return NULL;
}

static const char *roce_qp_check_modify(const struct roce_qp *qp, const struct ib_qp_attr *attr,
					int mask, enum ib_qp_state next)
{
	if ((mask & IB_QP_CUR_STATE) && attr->cur_qp_state != refnic_qp_state(qp->ibqp))
		return "the QP is in another state: query it";
	return roce_qp_check_transition(qp, mask, next) ?: roce_qp_check_values(qp, attr, mask) ?:
	       roce_like_rxe(qp->ibqp->device) ? NULL : roce_qp_check_strictly(qp, attr, mask);
}

static void roce_qp_store(struct ib_qp_attr *to, const struct ib_qp_attr *from, int mask)
{
	if (mask & IB_QP_ACCESS_FLAGS)
		to->qp_access_flags = from->qp_access_flags;
	if (mask & IB_QP_PKEY_INDEX)
		to->pkey_index = from->pkey_index;
	if (mask & IB_QP_PATH_MIG_STATE)
		to->path_mig_state = from->path_mig_state;
	if (mask & IB_QP_EN_SQD_ASYNC_NOTIFY)
		to->en_sqd_async_notify = from->en_sqd_async_notify;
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
		/* ib_core owns the reference to the GID, and a query must not hand it out. */
		to->ah_attr.grh.sgid_attr = NULL;
	}
}

static void roce_qp_reset(struct roce_qp *qp)
{
	roce_qp_purge(qp);
	memset(&qp->attr, 0, sizeof(qp->attr));
	memset(&qp->dcqcn, 0, sizeof(qp->dcqcn));
	memset(&qp->resp, 0, sizeof(qp->resp));
	roce_requester_start(qp, 0);
}

static int roce_qp_set_path(struct roce_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	enum ib_mtu mtu = mask & IB_QP_PATH_MTU ? attr->path_mtu : qp->attr.path_mtu;
	u32 peer_qpn = mask & IB_QP_DEST_QPN ? attr->dest_qp_num : qp->attr.dest_qp_num;
	struct roce_path path;
	int err = roce_path_connect(&path, qp->ibqp, &attr->ah_attr, peer_qpn, mtu);

	if (!err)
		roce_tx_set_path(qp, &path);
	return err;
}

/* rxe's responder takes any number of READs at once, unless it is told to take none. */
static u32 roce_qp_max_replies(const struct roce_qp *qp)
{
	struct ib_device *ibdev = qp->ibqp->device;

	if (roce_like_rxe(ibdev) && qp->attr.max_dest_rd_atomic)
		return ibdev->attrs.max_qp_rd_atom;
	return qp->attr.max_dest_rd_atomic;
}

static int roce_qp_modify(struct roce_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	enum ib_qp_state next = mask & IB_QP_STATE ? attr->qp_state : refnic_qp_state(qp->ibqp);
	const char *why = roce_qp_check_modify(qp, attr, mask, next);
	int err;

	if (why) {
		refnic_qp_log(qp->ibqp, "modification refused: %s", why);
		return -EINVAL;
	}
	err = mask & IB_QP_AV ? roce_qp_set_path(qp, attr, mask) : 0;
	if (err)
		return err;

	roce_qp_store(&qp->attr, attr, mask);
	if (mask & IB_QP_PATH_MTU)
		qp->mtu = ib_mtu_enum_to_int(attr->path_mtu);
	if (mask & IB_QP_TIMEOUT)
		qp->timeout_ticks = nsecs_to_jiffies(4096ULL << attr->timeout) + ROCE_SPARE_TICKS;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		qp->resp.max_replies = roce_qp_max_replies(qp);
	if (mask & IB_QP_RQ_PSN)
		qp->resp.epsn = attr->rq_psn;
	if (mask & IB_QP_SQ_PSN)
		roce_requester_start(qp, attr->sq_psn);
	if ((mask & IB_QP_STATE) && next == IB_QPS_RESET)
		roce_qp_reset(qp);

	refnic_qp_modify(qp->ibqp, next,
			 next == IB_QPS_SQD && (mask & IB_QP_EN_SQD_ASYNC_NOTIFY) &&
			 attr->en_sqd_async_notify);
	return 0;
}

int roce_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_udata *udata)
{
	struct roce_qp *qp = to_roce_qp(ibqp);
	int err;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return -EOPNOTSUPP;
	if (refnic_fail_modify(ibqp, attr, mask))
		return -ENOMEM;

	refnic_engine_pause(ibqp);
	roce_ack_flush(qp);
	err = roce_qp_modify(qp, attr, mask);
	refnic_engine_resume(ibqp);
	return err;
}

int roce_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		  struct ib_qp_init_attr *init)
{
	struct roce_qp *qp = to_roce_qp(ibqp);

	refnic_engine_pause(ibqp);
	*attr = qp->attr;
	attr->rq_psn = qp->resp.epsn & ROCE_24_BITS;
	attr->sq_psn = qp->req.next & ROCE_24_BITS;
	refnic_qp_query(ibqp, attr, init);
	refnic_engine_resume(ibqp);
	return 0;
}
