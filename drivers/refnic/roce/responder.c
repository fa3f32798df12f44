// SPDX-License-Identifier: GPL-2.0
/*
 * The responder of a reliable connection.
 *
 * Requests are executed as they arrive, in the order of their PSNs, and only
 * once. Answers go out after the batch: first the replies to READs and atomics,
 * oldest first, and then one ACK or NAK for everything else.
 */

#include "roce.h"

static struct roce_reply *roce_reply_at(struct roce_responder *resp, u32 index)
{
	return &resp->replies[index % ARRAY_SIZE(resp->replies)];
}

/* The requester will go back to the expected PSN. Until then its packets mean nothing. */
static void roce_queue_nak(struct roce_responder *resp, u8 syndrome)
{
	roce_ack_queue(&resp->ack, syndrome);
	resp->nak_sent = true;
}

/*
 * Ends the connection, once the earlier requests have their answers. Our
 * consumer learns of it from the receive that the request was using, or from an
 * event if there is none. Returns false, as the request was not executed.
 */
static bool roce_refuse(struct roce_qp *qp, enum roce_syndrome nak, enum ib_wc_status status,
			const char *why)
{
	struct ib_wc wc = { .status = status, .opcode = IB_WC_RECV };
	struct roce_responder *resp = &qp->resp;

	refnic_qp_log(&qp->base, "refused a request of the peer: %s", why);
	roce_queue_nak(resp, nak);
	resp->failed = true;
	resp->raise_failure = !qp->base.recv.claimed;
	if (qp->base.recv.claimed)
		refnic_rq_complete(&qp->base, &wc, false);
	return false;
}

static bool roce_refuse_invalid(struct roce_qp *qp, const char *why)
{
	return roce_refuse(qp, ROCE_NAK_INVALID, IB_WC_REM_INV_REQ_ERR, why);
}

static bool roce_refuse_access(struct roce_qp *qp, enum refnic_fault fault)
{
	return roce_refuse(qp, ROCE_NAK_ACCESS, IB_WC_LOC_ACCESS_ERR, refnic_fault_text(fault));
}

static bool roce_claim_receive(struct roce_qp *qp)
{
	if (refnic_rq_claim(&qp->base))
		return true;
	refnic_check(qp->base.ibqp.pd, REFNIC_CHECK_NO_RECEIVE, refnic_qp_site(&qp->base));
	roce_queue_nak(&qp->resp, ROCE_KIND_RNR | qp->attr.min_rnr_timer);
	return false;
}

static void roce_complete_receive(struct roce_qp *qp, const struct roce_packet *pkt)
{
	struct ib_wc wc = {
		.opcode = pkt->traits & ROCE_SEND ? IB_WC_RECV : IB_WC_RECV_RDMA_WITH_IMM,
		.byte_len = qp->resp.offset + pkt->payload_len,
		.src_qp = qp->attr.dest_qp_num,
	};

	if (pkt->traits & ROCE_IMMEDIATE) {
		wc.wc_flags = IB_WC_WITH_IMM;
		wc.ex.imm_data = pkt->immediate;
	} else if (pkt->traits & ROCE_INVALIDATE) {
		wc.wc_flags = IB_WC_WITH_INVALIDATE;
		wc.ex.invalidate_rkey = pkt->key;
	}
	refnic_rq_complete(&qp->base, &wc, pkt->solicited);
}

static bool roce_execute_send(struct roce_qp *qp, const struct roce_packet *pkt)
{
	enum refnic_fault fault;

	if (!roce_claim_receive(qp))
		return false;

	fault = refnic_rq_write(&qp->base, qp->resp.offset, roce_payload(pkt));
	if (fault == REFNIC_FAULT_LENGTH)
		return roce_refuse(qp, ROCE_NAK_INVALID, IB_WC_LOC_LEN_ERR,
				   refnic_fault_text(fault));
	if (fault)
		return roce_refuse(qp, ROCE_NAK_OPERATION, IB_WC_LOC_PROT_ERR,
				   refnic_fault_text(fault));

	if (pkt->traits & ROCE_INVALIDATE) {
		fault = refnic_remote_invalidate(&qp->base, pkt->key);
		if (fault)
			return roce_refuse_access(qp, fault);
	}
	if (pkt->traits & ROCE_LAST)
		roce_complete_receive(qp, pkt);
	return true;
}

static struct ib_sge roce_packet_range(const struct roce_packet *pkt)
{
	return (struct ib_sge) { .addr = pkt->addr, .length = pkt->length, .lkey = pkt->key };
}

static bool roce_execute_write(struct roce_qp *qp, const struct roce_packet *pkt)
{
	struct roce_responder *resp = &qp->resp;
	enum refnic_fault fault;
	u32 left;

	if (pkt->traits & ROCE_FIRST)
		resp->target = roce_packet_range(pkt);

	left = resp->target.length - resp->offset;
	if (pkt->traits & ROCE_LAST ? pkt->payload_len != left : roce_burst_bytes(pkt) >= left)
		return roce_refuse_invalid(qp, "a WRITE's packets do not add up to its length");
	if ((pkt->traits & ROCE_IMMEDIATE) && !roce_claim_receive(qp))
		return false;

	fault = refnic_remote_write(&qp->base, REFNIC_OP_WRITE, &resp->target, resp->offset,
				    roce_payload(pkt));
	if (fault)
		return roce_refuse_access(qp, fault);
	if (pkt->traits & ROCE_IMMEDIATE)
		roce_complete_receive(qp, pkt);
	return true;
}

static void roce_execute_data(struct roce_qp *qp, const struct roce_packet *pkt)
{
	struct roce_responder *resp = &qp->resp;

	if (!(pkt->traits & ROCE_SEND ? roce_execute_send(qp, pkt) : roce_execute_write(qp, pkt)))
		return;

	resp->expected += 1 + pkt->followers;
	if (pkt->traits & ROCE_LAST) {
		resp->message = 0;
		resp->offset = 0;
		resp->msn++;
	} else {
		resp->message = pkt->traits & (ROCE_SEND | ROCE_WRITE);
		resp->offset += roce_burst_bytes(pkt);
	}
	if (pkt->ack_request && (pkt->traits & ROCE_SEND) && (pkt->traits & ROCE_LAST))
		roce_ack_queue_turn(&resp->ack);
	else if (pkt->ack_request)
		roce_ack_queue(&resp->ack, ROCE_ACK);
}

static void roce_reply_restart(struct roce_reply *reply, u32 psn, const struct ib_sge *range)
{
	reply->pending = true;
	reply->start_psn = psn;
	reply->offset = 0;
	reply->range = *range;
}

static enum refnic_fault roce_execute_atomic(struct roce_qp *qp, const struct roce_packet *pkt,
					     u64 *original)
{
	const u64 *compare = pkt->opcode == IB_OPCODE_RC_COMPARE_SWAP ? &pkt->compare : NULL;

	return refnic_remote_atomic(&qp->base, pkt->key, pkt->addr, compare, pkt->operand,
				    original);
}

/* An atomic is carried out now. A READ's memory is read as its packets are sent. */
static void roce_execute_read_or_atomic(struct roce_qp *qp, const struct roce_packet *pkt)
{
	struct roce_responder *resp = &qp->resp;
	struct roce_reply reply = {
		.first_psn = resp->expected,
		.packets = roce_packet_count(qp, pkt->length),
		.msn = resp->msn + 1,
		.atomic = pkt->traits & ROCE_ATOMIC,
		.asked = roce_packet_range(pkt),
	};
	enum refnic_fault fault;

	fault = reply.atomic ? roce_execute_atomic(qp, pkt, &reply.original) :
			       refnic_remote_check(&qp->base, &reply.asked, IB_ACCESS_REMOTE_READ);
	if (fault) {
		roce_refuse_access(qp, fault);
		return;
	}

	roce_reply_restart(&reply, reply.first_psn, &reply.asked);
	/* This may replace a repeat in progress, which the requester then no longer needs. */
	if (resp->added - resp->sending == ARRAY_SIZE(resp->replies))
		resp->sending++;
	*roce_reply_at(resp, resp->added++) = reply;
	resp->expected += reply.packets;
	resp->msn++;
	/* The reply acknowledges all before it. */
	resp->ack.due = false;
	resp->ack.waiting = false;
}

static const char *roce_check_data(const struct roce_qp *qp, const struct roce_packet *pkt)
{
	if (pkt->traits & ROCE_LAST ? pkt->payload_len > qp->mtu : pkt->payload_len != qp->mtu)
		return "a packet's length does not fit the path MTU";
	if (!pkt->payload_len && !(pkt->traits & ROCE_FIRST))
		return "the last packet of a message is empty";
	if ((pkt->traits & ROCE_WRITE) && !(qp->attr.qp_access_flags & IB_ACCESS_REMOTE_WRITE))
		return "the QP does not allow WRITEs";
	return NULL;
}

static const char *roce_check_read_or_atomic(const struct roce_qp *qp,
					     const struct roce_packet *pkt)
{
	bool atomic = pkt->traits & ROCE_ATOMIC;
	int access = atomic ? IB_ACCESS_REMOTE_ATOMIC : IB_ACCESS_REMOTE_READ;

	if (pkt->payload_len)
		return "a READ or an atomic has a payload";
	if (!(qp->attr.qp_access_flags & access))
		return atomic ? "the QP does not allow atomics" : "the QP does not allow READs";
	if (qp->resp.added - qp->resp.answered >= qp->attr.max_dest_rd_atomic)
		return "more READs and atomics than max_dest_rd_atomic";
	if (atomic && !IS_ALIGNED(pkt->addr, sizeof(u64)))
		return "an atomic's address is not a multiple of 8";
	return NULL;
}

/* Returns what makes the request invalid, or NULL. */
static const char *roce_check_request(const struct roce_qp *qp, const struct roce_packet *pkt)
{
	if (!pkt->traits)
		return "its opcode is reserved or not implemented";
	if (pkt->traits & ROCE_FIRST ? qp->resp.message : !(pkt->traits & qp->resp.message))
		return "its opcode is out of sequence";
	if (pkt->length > REFNIC_MAX_MESSAGE)
		return "it is longer than max_msg_sz";
	if (pkt->traits & (ROCE_SEND | ROCE_WRITE))
		return roce_check_data(qp, pkt);
	return roce_check_read_or_atomic(qp, pkt);
}

static void roce_receive_expected(struct roce_qp *qp, const struct roce_packet *pkt)
{
	struct roce_responder *resp = &qp->resp;
	const char *why = roce_check_request(qp, pkt);

	/* The gap has closed, perhaps before its NAK was sent. */
	resp->nak_sent = false;
	resp->ack.syndrome = ROCE_ACK;

	if (why)
		roce_refuse_invalid(qp, why);
	else if (pkt->traits & (ROCE_SEND | ROCE_WRITE))
		roce_execute_data(qp, pkt);
	else
		roce_execute_read_or_atomic(qp, pkt);
}

/* A repeated READ may start at any packet of the first one, and asks for nothing new. */
static bool roce_duplicate_fits(const struct roce_qp *qp, const struct roce_reply *reply,
				const struct roce_packet *pkt, u32 psn)
{
	u32 skipped = (psn - reply->first_psn) * qp->mtu;

	if (reply->atomic)
		return pkt->traits & ROCE_ATOMIC;
	return (pkt->traits & ROCE_READ) && pkt->key == reply->asked.lkey &&
	       pkt->addr == reply->asked.addr + skipped &&
	       pkt->length <= reply->asked.length - skipped;
}

static void roce_repeat_reply(struct roce_qp *qp, const struct roce_packet *pkt, u32 psn)
{
	struct roce_responder *resp = &qp->resp;
	struct ib_sge range = roce_packet_range(pkt);

	for (u32 age = 1; age <= ARRAY_SIZE(resp->replies); age++) {
		struct roce_reply *reply = roce_reply_at(resp, resp->added - age);

		if (psn - reply->first_psn >= reply->packets)
			continue;
		if (!roce_duplicate_fits(qp, reply, pkt, psn))
			break;

		roce_reply_restart(reply, psn, &range);
		if (age > resp->added - resp->sending)
			resp->sending = resp->added - age;
		return;
	}
	roce_drop(qp->base.ibqp.device, ROCE_DROP_STALE, 1);
}

static void roce_receive_duplicate(struct roce_qp *qp, const struct roce_packet *pkt, u32 psn)
{
	struct roce_ack *ack = &qp->resp.ack;

	refnic_count(qp->base.ibqp.device, ROCE_DUPLICATES, 1 + pkt->followers);
	if (pkt->traits & (ROCE_READ | ROCE_ATOMIC))
		roce_repeat_reply(qp, pkt, psn);
	else if (!ack->due || ack->may_wait)
		roce_ack_queue(ack, ROCE_ACK);
}

void roce_responder_receive(struct roce_qp *qp, struct roce_packet *pkt)
{
	struct roce_responder *resp = &qp->resp;
	u32 psn = roce_burst_trim(pkt, resp->expected);

	if (unlikely(resp->failed)) {
		roce_drop(qp->base.ibqp.device, ROCE_DROP_QP_STATE, 1 + pkt->followers);
		return;
	}
	if (unlikely(qp->base.state == IB_QPS_RTR) && !resp->established) {
		resp->established = true;
		refnic_qp_raise(&qp->base, IB_EVENT_COMM_EST);
	}

	if (likely(psn == resp->expected)) {
		roce_receive_expected(qp, pkt);
	} else if (roce_psn_before(resp->expected, psn)) {
		roce_drop(qp->base.ibqp.device, ROCE_DROP_OUT_OF_SEQUENCE, 1 + pkt->followers);
		if (!resp->nak_sent)
			roce_queue_nak(resp, ROCE_NAK_SEQUENCE);
	} else {
		roce_receive_duplicate(qp, pkt, psn);
	}
}

static void roce_responder_end(struct roce_qp *qp)
{
	if (qp->resp.raise_failure)
		refnic_qp_raise(&qp->base, qp->resp.ack.syndrome == ROCE_NAK_ACCESS ?
					   IB_EVENT_QP_ACCESS_ERR : IB_EVENT_QP_REQ_ERR);
	refnic_qp_set_state(&qp->base, IB_QPS_ERR);
}

/*
 * The key of a READ died after the READ was accepted. If this is a repeat, the
 * requester may have had it all long ago, and a stray duplicate must not end the
 * connection. Even a NAK would: rxe applies it to whichever READ it is receiving.
 */
static void roce_reply_refused(struct roce_qp *qp, struct roce_reply *reply, u32 psn,
			       enum refnic_fault fault)
{
	struct roce_responder *resp = &qp->resp;

	reply->pending = false;
	if (resp->sending != resp->answered) {
		roce_drop(qp->base.ibqp.device, ROCE_DROP_STALE, 1);
		return;
	}
	roce_ack_send_one(qp, ROCE_NAK_ACCESS, psn);
	roce_refuse_access(qp, fault);
	roce_responder_end(qp);
}

static u8 roce_reply_opcode(const struct roce_reply *reply, bool last)
{
	if (reply->atomic)
		return IB_OPCODE_RC_ATOMIC_ACKNOWLEDGE;
	if (reply->offset)
		return last ? IB_OPCODE_RC_RDMA_READ_RESPONSE_LAST :
			      IB_OPCODE_RC_RDMA_READ_RESPONSE_MIDDLE;
	return last ? IB_OPCODE_RC_RDMA_READ_RESPONSE_ONLY : IB_OPCODE_RC_RDMA_READ_RESPONSE_FIRST;
}

/* Sends the reply's next packets. Returns how many, or 0 if the responder cannot go on now. */
static u32 roce_send_reply(struct roce_qp *qp, struct roce_reply *reply)
{
	u32 left = reply->range.length - reply->offset;
	struct roce_packet pkt = {
		.opcode = roce_reply_opcode(reply, left <= qp->mtu),
		.syndrome = ROCE_ACK,
		.qpn = qp->attr.dest_qp_num,
		.psn = reply->start_psn + reply->offset / qp->mtu,
		.followers = reply->offset && left > qp->mtu ? (left - 1) / qp->mtu - 1 : 0,
		.msn = reply->msn,
		.operand = reply->original,
		.payload_len = min(left, qp->mtu),
	};
	enum refnic_fault fault;

	if (!roce_tx_begin(qp, &pkt))
		return 0;
	fault = refnic_remote_read(&qp->base, &reply->range, reply->offset, roce_payload(&pkt));
	if (unlikely(fault)) {
		roce_reply_refused(qp, reply, pkt.psn, fault);
		return qp->base.state != IB_QPS_ERR;
	}
	roce_tx_commit(qp, &pkt);

	reply->offset += roce_burst_bytes(&pkt);
	reply->pending = reply->offset < reply->range.length;
	return 1 + pkt.followers;
}

bool roce_responder_send(struct roce_qp *qp)
{
	struct roce_responder *resp = &qp->resp;
	u32 packets = 0, sent;

	while (resp->sending != resp->added) {
		struct roce_reply *reply = roce_reply_at(resp, resp->sending);

		if (!reply->pending) {
			if (resp->answered == resp->sending++)
				resp->answered++;
			continue;
		}
		if (packets >= ROCE_TX_BUDGET)
			return true;
		sent = roce_send_reply(qp, reply);
		if (!sent)
			return false;
		packets += sent;
	}

	roce_ack_send_unless_waiting(qp);
	if (resp->failed && !resp->ack.due)
		roce_responder_end(qp);
	return false;
}
