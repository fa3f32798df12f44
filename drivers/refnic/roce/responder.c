// SPDX-License-Identifier: GPL-2.0
/*
 * The responder of a reliable connection. It executes the peer's requests as they arrive,
 * in the order of their PSNs, and only once.
 *
 * Responses go out after the batch of arriving packets: first the replies to READs and
 * atomics, oldest first, and then one ACK or NAK for everything else. A READ's memory is read
 * only as its reply is sent, so a duplicate request needs no copy of the data.
 * The reply to an atomic write or a FLUSH is that of an empty READ.
 *
 * If a page is not present, a SEND, a WRITE or an atomic is deferred. If the page takes long, the
 * request gets a "receiver not ready" (RNR) NAK, and is sent again. The reply to a READ waits, and
 * so do the responses behind it.
 */

#include <linux/unaligned.h>

#include "message.h"

static struct roce_reply *roce_reply_at(struct roce_responder *resp, u32 index)
{
	return &resp->replies[index % ARRAY_SIZE(resp->replies)];
}

/* The requester will go back to the expected PSN. Until then its packets are dropped. */
static void roce_queue_nak(struct roce_responder *resp, u8 syndrome)
{
	roce_ack_queue(&resp->ack, syndrome);
	resp->nak_pending = true;
}

/* Asks for the request again later. Returns false, because the request was not executed. */
static bool roce_not_ready(struct roce_qp *qp)
{
	roce_queue_nak(&qp->resp, ROCE_KIND_RNR | (qp->attr.min_rnr_timer & ROCE_SYNDROME_VALUE));
	return false;
}

/* An RNR NAK at once would end a connection whose rnr_retry is 0. Returns false. */
static bool roce_await_page(struct roce_qp *qp)
{
	qp->resp.deferred = roce_qp_may_defer(qp, qp->resp.epsn);
	return !qp->resp.deferred && roce_not_ready(qp);
}

/*
 * Ends the connection, once the earlier requests have their responses. The consumer learns
 * of it from the receive that the request was using, or from an event if there is none.
 * Returns false, because the request was not executed.
 */
static bool roce_refuse(struct roce_qp *qp, enum roce_syndrome nak, enum ib_wc_status status,
			const char *why)
{
	struct ib_wc wc = { .status = status, .opcode = IB_WC_RECV };
	struct roce_responder *resp = &qp->resp;

	refnic_qp_log(qp->ibqp, "refused a request of the peer: %s", why);
	roce_queue_nak(resp, nak);
	resp->failed = true;
	resp->raise_failure = !refnic_rq_complete(qp->ibqp, &wc, false);
	return false;
}

/* Returns true if an access through the peer's key has succeeded, and else queues a NAK. */
static bool roce_check_access(struct roce_qp *qp, enum refnic_mem_status err)
{
	if (likely(!err))
		return true;
	if (err == REFNIC_MEM_AGAIN)
		return roce_await_page(qp);
	if (err == REFNIC_MEM_MISALIGNED)
		return roce_refuse(qp, ROCE_NAK_INVALID, IB_WC_REM_INV_REQ_ERR,
				   refnic_mem_strerror(err));
	return roce_refuse(qp, ROCE_NAK_ACCESS, IB_WC_LOC_ACCESS_ERR, refnic_mem_strerror(err));
}

static bool roce_claim_receive(struct roce_qp *qp)
{
	if (refnic_rq_claim(qp->ibqp))
		return true;
	roce_debug_no_receive(qp);
	return roce_not_ready(qp);
}

static bool roce_execute_send(struct roce_qp *qp, const struct roce_packet *pkt)
{
	enum refnic_mem_status err;

	if (!roce_claim_receive(qp))
		return false;

	err = refnic_rq_write(qp->ibqp, qp->resp.offset, roce_payload(pkt));
	if (err == REFNIC_MEM_AGAIN)
		return roce_await_page(qp);
	if (err == REFNIC_MEM_LENGTH)
		return roce_refuse(qp, ROCE_NAK_INVALID, IB_WC_LOC_LEN_ERR,
				   refnic_mem_strerror(err));
	if (err)
		return roce_refuse(qp, ROCE_NAK_OPERATION, IB_WC_LOC_PROT_ERR,
				   refnic_mem_strerror(err));

	if ((pkt->flags & ROCE_INVALIDATE) &&
	    !roce_check_access(qp, refnic_remote_invalidate(qp->ibqp, pkt->key)))
		return false;
	if (pkt->flags & ROCE_LAST)
		roce_complete_receive(qp, pkt);
	return true;
}

static bool roce_execute_write(struct roce_qp *qp, const struct roce_packet *pkt)
{
	if ((pkt->flags & ROCE_IMMEDIATE) && !roce_claim_receive(qp))
		return false;
	if (!roce_check_access(qp, roce_place_write(qp, pkt)))
		return false;
	if (pkt->flags & ROCE_IMMEDIATE)
		roce_complete_receive(qp, pkt);
	return true;
}

static void roce_execute_data(struct roce_qp *qp, const struct roce_packet *pkt)
{
	struct roce_responder *resp = &qp->resp;

	if (!(pkt->flags & ROCE_SEND ? roce_execute_send(qp, pkt) : roce_execute_write(qp, pkt)))
		return;

	roce_advance_message(resp, pkt);
	if (pkt->ack_request && (pkt->flags & ROCE_SEND) && (pkt->flags & ROCE_LAST))
		roce_ack_queue_for_send(&resp->ack);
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

/* Does all that comes before the reply, and notes in @reply what that has to carry. */
static enum refnic_mem_status roce_prepare_reply(struct roce_qp *qp, const struct roce_packet *pkt,
						 struct roce_reply *reply)
{
	const u64 *compare = pkt->opcode == IB_OPCODE_RC_COMPARE_SWAP ? &pkt->compare : NULL;
	struct ib_sge range = roce_packet_range(pkt);

	if (pkt->flags & ROCE_READ) {
		reply->requested = range;
		reply->packets = roce_packet_count(qp, pkt->length);
		return refnic_remote_check(qp->ibqp, &range, IB_ACCESS_REMOTE_READ);
	}
	if (pkt->flags & ROCE_ATOMIC)
		return refnic_remote_atomic(qp->ibqp, pkt->key, pkt->addr, compare, pkt->operand,
					    &reply->original);
	if (pkt->flags & ROCE_FETH)
		return refnic_remote_flush(qp->ibqp, &range, pkt->flush_type, pkt->flush_level);
	/* Unlike the operand of an atomic, these are bytes, whose order stays. */
	return refnic_remote_atomic_write(qp->ibqp, pkt->key, pkt->addr,
					  get_unaligned((const u64 *)pkt->payload));
}

static void roce_execute_rd_atomic(struct roce_qp *qp, const struct roce_packet *pkt)
{
	struct roce_responder *resp = &qp->resp;
	struct roce_reply reply = {
		.first_psn = resp->epsn,
		.packets = 1,
		.msn = resp->msn + 1,
		.opcode = pkt->opcode,
		.atomic = pkt->flags & ROCE_ATOMIC,
	};

	if (!roce_check_access(qp, roce_prepare_reply(qp, pkt, &reply)))
		return;

	roce_reply_restart(&reply, reply.first_psn, &reply.requested);
	/* In a full ring, this replaces a reply to a duplicate, which the requester has had. */
	if (resp->added - resp->sending == ARRAY_SIZE(resp->replies))
		resp->sending++;
	*roce_reply_at(resp, resp->added++) = reply;
	resp->epsn += reply.packets;
	resp->msn++;
	/* The reply acknowledges all earlier requests, so no ACK is needed. */
	resp->ack.due = false;
	resp->ack.delayed = false;
}

static const char *roce_check_atomic_write(const struct roce_qp *qp, const struct roce_packet *pkt)
{
	if (!(qp->ibqp->device->attrs.device_cap_flags & IB_DEVICE_ATOMIC_WRITE))
		return "this device has no atomic write";
	if (pkt->length != sizeof(u64) || pkt->payload_len != sizeof(u64))
		return "an atomic write does not have 8 bytes";
	if (!IS_ALIGNED(pkt->addr, sizeof(u64)))
		return "an atomic write's address is not a multiple of 8";
	if (!(qp->attr.qp_access_flags & IB_ACCESS_REMOTE_WRITE))
		return "the QP does not allow WRITEs: see its qp_access_flags";
	return NULL;
}

static const char *roce_check_flush(const struct roce_qp *qp, const struct roce_packet *pkt)
{
	int access = (pkt->flush_type & IB_FLUSH_GLOBAL ? IB_ACCESS_FLUSH_GLOBAL : 0) |
		     (pkt->flush_type & IB_FLUSH_PERSISTENT ? IB_ACCESS_FLUSH_PERSISTENT : 0);

	if (!(qp->ibqp->device->attrs.device_cap_flags & IB_DEVICE_FLUSH_GLOBAL))
		return "this device has no FLUSH";
	if (pkt->payload_len)
		return "a FLUSH has a payload";
	if (!access || (pkt->flush_type & ~(IB_FLUSH_GLOBAL | IB_FLUSH_PERSISTENT)) ||
	    pkt->flush_level > IB_FLUSH_MR)
		return "a FLUSH has a reserved placement type or selectivity level";
	if (access & ~qp->attr.qp_access_flags)
		return "the QP does not allow this type of FLUSH: see its qp_access_flags";
	return NULL;
}

static const char *roce_check_resources(const struct roce_qp *qp)
{
	if (qp->resp.added - qp->resp.answered >= qp->resp.max_replies)
		return "more READs and atomics than max_dest_rd_atomic: lower its initiator_depth";
	return NULL;
}

static const char *roce_check_rd_atomic(const struct roce_qp *qp, const struct roce_packet *pkt)
{
	bool atomic = pkt->flags & ROCE_ATOMIC;
	int access = atomic ? IB_ACCESS_REMOTE_ATOMIC : IB_ACCESS_REMOTE_READ;

	if (pkt->payload_len)
		return "a READ or an atomic has a payload";
	if (atomic && qp->ibqp->device->attrs.atomic_cap == IB_ATOMIC_NONE)
		return "this device has no atomics";
	if (!(qp->attr.qp_access_flags & access))
		return atomic ? "the QP does not allow atomics: see responder_resources" :
				"the QP does not allow READs: see responder_resources";
	if (atomic && !IS_ALIGNED(pkt->addr, sizeof(u64)))
		return "an atomic's address is not a multiple of 8";
	return NULL;
}

/* Returns what makes the request invalid, or NULL. */
static const char *roce_check_request(const struct roce_qp *qp, const struct roce_packet *pkt)
{
	if (!pkt->flags)
		return "its opcode is reserved or not implemented";
	if (pkt->flags & ROCE_FIRST ? qp->resp.message : !(pkt->flags & qp->resp.message))
		return "its opcode is out of sequence";
	if (pkt->length > REFNIC_MAX_MESSAGE)
		return "it is longer than max_msg_sz";
	if (pkt->flags & (ROCE_SEND | ROCE_WRITE))
		return roce_check_data(qp, pkt);
	if (!(pkt->flags & ROCE_PLACEMENT))
		return roce_check_rd_atomic(qp, pkt) ?: roce_check_resources(qp);
	if (pkt->flags & ROCE_FETH)
		return roce_check_flush(qp, pkt) ?: roce_check_resources(qp);
	return roce_check_atomic_write(qp, pkt) ?: roce_check_resources(qp);
}

static enum roce_counter roce_receive_expected(struct roce_qp *qp, const struct roce_packet *pkt)
{
	struct roce_responder *resp = &qp->resp;
	const char *why = roce_check_request(qp, pkt);

	/* The gap has closed, perhaps before its NAK was sent. */
	resp->nak_pending = false;
	resp->ack.syndrome = ROCE_ACK;
	resp->deferred = false;

	if (why)
		roce_refuse(qp, ROCE_NAK_INVALID, IB_WC_REM_INV_REQ_ERR, why);
	else if (pkt->flags & (ROCE_SEND | ROCE_WRITE))
		roce_execute_data(qp, pkt);
	else
		roce_execute_rd_atomic(qp, pkt);
	return resp->deferred ? ROCE_DEFERRED : ROCE_NOT_DROPPED;
}

/* A duplicate READ may start at any packet of the original, and must ask for nothing new. */
static bool roce_duplicate_fits(const struct roce_qp *qp, const struct roce_reply *reply,
				const struct roce_packet *pkt)
{
	u32 skipped = (pkt->psn - reply->first_psn) * qp->mtu;

	if (pkt->opcode != reply->opcode)
		return false;
	if (!(pkt->flags & ROCE_READ))
		return true;
	return pkt->key == reply->requested.lkey &&
	       pkt->addr == reply->requested.addr + skipped &&
	       pkt->length <= reply->requested.length - skipped;
}

static enum roce_counter roce_repeat_reply(struct roce_qp *qp, const struct roce_packet *pkt)
{
	struct roce_responder *resp = &qp->resp;
	struct ib_sge range = roce_packet_range(pkt);

	for (u32 age = 1; age <= ARRAY_SIZE(resp->replies); age++) {
		struct roce_reply *reply = roce_reply_at(resp, resp->added - age);

		if (pkt->psn - reply->first_psn >= reply->packets)
			continue;
		if (!roce_duplicate_fits(qp, reply, pkt))
			break;

		roce_reply_restart(reply, pkt->psn,
				   pkt->flags & ROCE_READ ? &range : &reply->requested);
		if (age > resp->added - resp->sending)
			resp->sending = resp->added - age;
		return ROCE_NOT_DROPPED;
	}
	return ROCE_DROP_STALE;
}

static enum roce_counter roce_receive_duplicate(struct roce_qp *qp, const struct roce_packet *pkt)
{
	struct roce_ack *ack = &qp->resp.ack;

	roce_count(qp, ROCE_DUPLICATES, pkt->segs);
	if (pkt->flags & (ROCE_READ | ROCE_ATOMIC | ROCE_PLACEMENT))
		return roce_repeat_reply(qp, pkt);
	/* The requester has missed an ACK, so send one at once, unless a NAK is due. */
	if (!ack->due || ack->may_delay)
		roce_ack_queue(ack, ROCE_ACK);
	return ROCE_NOT_DROPPED;
}

enum roce_counter roce_responder_receive(struct roce_qp *qp, struct roce_packet *pkt)
{
	struct roce_responder *resp = &qp->resp;

	roce_packet_trim(pkt, resp->epsn);
	if (unlikely(resp->failed))
		return ROCE_DROP_QP_STATE;
	roce_note_request(qp);

	if (likely(pkt->psn == resp->epsn))
		return roce_receive_expected(qp, pkt);
	if (!roce_psn_before(resp->epsn, pkt->psn))
		return roce_receive_duplicate(qp, pkt);
	if (!resp->nak_pending)
		roce_queue_nak(resp, ROCE_NAK_SEQUENCE);
	return ROCE_DROP_OUT_OF_SEQUENCE;
}

static void roce_responder_end(struct roce_qp *qp)
{
	if (qp->resp.raise_failure)
		refnic_qp_raise(qp->ibqp, qp->resp.ack.syndrome == ROCE_NAK_ACCESS ?
					  IB_EVENT_QP_ACCESS_ERR : IB_EVENT_QP_REQ_ERR);
	refnic_qp_set_state(qp->ibqp, IB_QPS_ERR);
}

/*
 * The key of a READ was invalidated after the READ was accepted. If the reply is one to a
 * duplicate, the requester may have had the data long ago, and a stray packet must not end
 * the connection. Even a NAK would end it, because rxe applies that to its present READ.
 */
static void roce_reply_refused(struct roce_qp *qp, struct roce_reply *reply, u32 psn,
			       enum refnic_mem_status err)
{
	struct roce_responder *resp = &qp->resp;

	reply->pending = false;
	if (resp->sending != resp->answered) {
		roce_drop(qp->ibqp->device, ROCE_DROP_STALE, 1);
		return;
	}
	roce_ack_send_one(qp, ROCE_NAK_ACCESS, psn);
	roce_check_access(qp, err);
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
	u32 quota = left ? roce_dcqcn_quota(qp) : 1;
	struct roce_packet pkt = {
		.opcode = roce_reply_opcode(reply, left <= qp->mtu),
		.syndrome = ROCE_ACK,
		.psn = reply->start_psn + reply->offset / qp->mtu,
		.segs = reply->offset ? min((left - 1) / qp->mtu, quota) : 1,
		.msn = reply->msn,
		.operand = reply->original,
		.payload_len = min(left, qp->mtu),
	};
	enum refnic_mem_status err;

	if (!quota || !roce_tx_begin(qp, &pkt))
		return 0;
	err = refnic_remote_read(qp->ibqp, &reply->range, reply->offset, roce_payload(&pkt));
	if (unlikely(err == REFNIC_MEM_AGAIN))
		return 0;
	if (unlikely(err)) {
		roce_reply_refused(qp, reply, pkt.psn, err);
		return refnic_qp_state(qp->ibqp) != IB_QPS_ERR;
	}
	roce_tx_commit(qp, &pkt);
	roce_dcqcn_charge(qp, &pkt);

	reply->offset += roce_payload(&pkt).len;
	reply->pending = reply->offset < reply->range.length;
	return pkt.segs;
}

/* Returns true if it has used up its budget. */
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
		if (packets >= ROCE_BUDGET)
			return true;
		sent = roce_send_reply(qp, reply);
		if (!sent)
			return false;
		packets += sent;
	}

	roce_ack_send_or_delay(qp);
	if (resp->failed && !resp->ack.due)
		roce_responder_end(qp);
	return false;
}
