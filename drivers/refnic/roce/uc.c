// SPDX-License-Identifier: GPL-2.0
/*
 * Unreliable connections (UC): SENDs and WRITEs that nobody acknowledges or sends again.
 *
 * A request is complete once its packets are built. With no window to hold the requester back,
 * the send buffer does that.
 *
 * The responder takes the first packet of a message at any PSN. It gives up a message at the
 * first packet that is missing or refused, and drops the rest. What was placed stays, but the
 * consumer sees no completion: a receive that the message had claimed takes the next one.
 * Only a receive that cannot take its message ends the QP.
 */

#include "message.h"

/* Sends the request's next packets. Returns how many, or 0 if it has failed or has to wait. */
static u32 roce_uc_send_next(struct roce_qp *qp, struct refnic_send_wqe *wqe)
{
	u32 *sent = wqe->cb, left = roce_packet_count(qp, wqe->length) - *sent;
	u32 quota = roce_dcqcn_quota(qp);
	struct roce_packet pkt = roce_data_packet(qp, wqe, *sent, left == 1);

	pkt.opcode |= IB_OPCODE_UC;
	/* Middle packets are coalesced. */
	pkt.segs = *sent ? min(left - 1, quota) : 1;
	if (!quota || !roce_sndbuf_begin(qp, &pkt) ||
	    refnic_sq_read(qp->ibqp, wqe, *sent * qp->mtu, roce_payload(&pkt)))
		return 0;
	roce_sndbuf_commit(qp, &pkt);
	roce_dcqcn_charge(qp, &pkt);

	qp->req.next += pkt.segs;
	*sent += pkt.segs;
	if (pkt.segs == left)
		refnic_sq_retire(qp->ibqp);
	return pkt.segs;
}

/* Returns true if it has used up its budget. */
bool roce_uc_send(struct roce_qp *qp)
{
	struct refnic_send_wqe *wqe;
	u32 packets = 0, sent;

	while (packets < ROCE_BUDGET && (wqe = refnic_sq_fetch(qp->ibqp)) &&
	       (sent = roce_uc_send_next(qp, wqe)))
		packets += sent;
	roce_sndbuf_end_run(qp);
	return packets >= ROCE_BUDGET;
}

static void roce_uc_abandon_message(struct roce_qp *qp)
{
	if (qp->resp.message)
		roce_count(qp, ROCE_INCOMPLETE_MESSAGES, 1);
	qp->resp.message = 0;
	qp->resp.offset = 0;
}

/* The peer never learns of this, so the log is the only place that names the cause. */
static enum roce_counter roce_uc_refuse(struct roce_qp *qp, enum roce_counter counter,
					const char *why)
{
	refnic_qp_log(qp->ibqp, "dropped a request of the peer: %s", why);
	return counter;
}

static void roce_uc_fail_receive(struct roce_qp *qp, enum refnic_mem_status err)
{
	struct ib_wc wc = {
		.status = err == REFNIC_MEM_LENGTH ? IB_WC_LOC_LEN_ERR : IB_WC_LOC_PROT_ERR,
		.opcode = IB_WC_RECV,
	};

	refnic_qp_log(qp->ibqp, "a receive failed: %s", refnic_mem_strerror(err));
	refnic_qp_set_state(qp->ibqp, IB_QPS_ERR);
	refnic_rq_complete(qp->ibqp, &wc, false);
}

static enum roce_counter roce_uc_execute(struct roce_qp *qp, const struct roce_packet *pkt)
{
	bool needs_receive = pkt->flags & (ROCE_SEND | ROCE_IMMEDIATE);
	const char *why = roce_check_data(qp, pkt);
	enum refnic_mem_status err;

	if (pkt->length > REFNIC_MAX_MESSAGE)
		why = "it is longer than max_msg_sz";
	if (why)
		return roce_uc_refuse(qp, ROCE_DROP_INVALID, why);
	if (needs_receive && !refnic_rq_claim(qp->ibqp))
		return ROCE_DROP_NO_RECEIVE;

	if (pkt->flags & ROCE_SEND)
		err = refnic_rq_write(qp->ibqp, qp->resp.offset, roce_payload(pkt));
	else
		err = roce_place_write(qp, pkt);
	if (err == REFNIC_MEM_AGAIN)
		return ROCE_DEFERRED;
	if (err && (pkt->flags & ROCE_WRITE))
		return roce_uc_refuse(qp, ROCE_DROP_ACCESS, refnic_mem_strerror(err));

	if (err)
		roce_uc_fail_receive(qp, err);
	else if (needs_receive && (pkt->flags & ROCE_LAST))
		roce_complete_receive(qp, pkt);
	roce_advance_message(&qp->resp, pkt);
	return ROCE_NOT_DROPPED;
}

enum roce_counter roce_uc_receive(struct roce_qp *qp, const struct roce_packet *pkt)
{
	enum roce_counter why = ROCE_DROP_OUT_OF_SEQUENCE;
	struct roce_responder *resp = &qp->resp;

	if ((pkt->opcode & ROCE_OPCODE_SERVICE) != IB_OPCODE_UC || !pkt->flags)
		return ROCE_DROP_OPCODE;
	roce_note_request(qp);

	if (pkt->flags & ROCE_FIRST) {
		roce_uc_abandon_message(qp);
		resp->epsn = pkt->psn;
	}
	if (pkt->psn == (resp->epsn & ROCE_24_BITS) && (pkt->flags & (ROCE_FIRST | resp->message)))
		why = roce_uc_execute(qp, pkt);
	if (why && why != ROCE_DEFERRED)
		roce_uc_abandon_message(qp);
	return why;
}
