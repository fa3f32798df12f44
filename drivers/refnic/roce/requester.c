// SPDX-License-Identifier: GPL-2.0
/*
 * The requester of a reliable connection. It sends the requests of the send queue, and
 * completes them as the peer's responses arrive.
 *
 * A request gets a range of PSNs when it is first sent: one for each of its packets, or for
 * a READ, for each packet of the response. retry.c decides when to send a packet again.
 */

#include "message.h"
#include "requester.h"

#define ROCE_RNR_FOREVER	7

void roce_requester_start(struct roce_qp *qp, u32 psn)
{
	qp->req = (struct roce_requester) { .una = psn, .next = psn, .high = psn, .assigned = psn };
	roce_rtt_init(&qp->req.rtt);
	roce_cc_init(&qp->req.cc);
}

/* A probe goes alone. */
static u32 roce_window(const struct roce_requester *req)
{
	return unlikely(req->rtt.probe == ROCE_PROBE_SENT) ? 1 : req->cc.window;
}

/* The next packet asks for a response. One sample in a tick is enough while all goes well. */
static void roce_time_packet(struct roce_requester *req)
{
	struct roce_rtt *rtt = &req->rtt;

	if (rtt->timing || (req->next != req->high && req->timed_out))
		return;
	if (time_is_before_jiffies(rtt->sampled_at) || req->cc.in_recovery)
		roce_rtt_begin_sample(rtt, req->next);
}

/* Sends a SEND or a WRITE from its packet @index on. Returns the number of packets, or 0. */
static u32 roce_send_data(struct roce_qp *qp, struct refnic_send_wqe *wqe, u32 index)
{
	struct roce_requester *req = &qp->req;
	bool probe = req->rtt.probe == ROCE_PROBE_SENT;
	u32 packets = to_roce_wqe(wqe)->nr_psns, offset = index * qp->mtu;
	/* The last packet before a pause asks for an ACK too, or the pause would look like loss. */
	u32 quota = unlikely(probe) ? 1 : roce_dcqcn_quota(qp);
	u32 ack_end = min3(round_up(index + 1, req->cc.ack_interval), packets, index + quota);
	struct roce_packet pkt = roce_data_packet(qp, wqe, index, index + 1 == packets);
	enum refnic_mem_status err;

	req->paced = !quota;
	if (!quota)
		return 0;
	pkt.ack_request = index + 1 == ack_end;
	/* Middle packets are coalesced, up to the window or the next one that asks for an ACK. */
	if (index)
		pkt.segs = min(ack_end - 1 - index, req->cc.window - (req->next - req->una));
	if (!roce_tx_begin(qp, &pkt))
		return 0;
	err = refnic_sq_read(qp->ibqp, wqe, offset, roce_payload(&pkt));
	req->awaiting_page = err == REFNIC_MEM_AGAIN;
	if (err)
		return 0;
	roce_tx_commit(qp, &pkt);
	roce_dcqcn_charge(qp, &pkt);
	if (pkt.ack_request)
		roce_time_packet(req);
	return pkt.segs;
}

/* The 8 bytes of an atomic write are its payload. */
static bool roce_send_atomic_write(struct roce_qp *qp, struct refnic_send_wqe *wqe,
				   struct roce_packet *pkt)
{
	enum refnic_mem_status err;

	pkt->opcode = IB_OPCODE_RC_ATOMIC_WRITE;
	pkt->length = sizeof(u64);
	pkt->payload_len = sizeof(u64);
	if (!roce_tx_begin(qp, pkt))
		return false;
	err = refnic_sq_read(qp->ibqp, wqe, 0, roce_payload(pkt));
	qp->req.awaiting_page = err == REFNIC_MEM_AGAIN;
	if (!err)
		roce_tx_commit(qp, pkt);
	return !err;
}

/* Sends the one packet of a request that has a reply of @psns packets. */
static bool roce_send_request(struct roce_qp *qp, struct refnic_send_wqe *wqe, u32 offset, u32 psns)
{
	struct roce_packet pkt = {
		.ack_request = true,
		.psn = qp->req.next,
		.addr = wqe->remote.addr + offset,
		.key = wqe->remote.key,
	};

	if (wqe->opcode == IB_WR_RDMA_READ) {
		pkt.opcode = IB_OPCODE_RC_RDMA_READ_REQUEST;
		pkt.length = min(wqe->length - offset, psns * qp->mtu);
	} else if (wqe->opcode == IB_WR_ATOMIC_FETCH_AND_ADD) {
		pkt.opcode = IB_OPCODE_RC_FETCH_ADD;
		pkt.operand = wqe->remote.compare_add;
	} else if (wqe->opcode == IB_WR_ATOMIC_CMP_AND_SWP) {
		pkt.opcode = IB_OPCODE_RC_COMPARE_SWAP;
		pkt.operand = wqe->remote.swap;
		pkt.compare = wqe->remote.compare_add;
	} else if (wqe->opcode == IB_WR_FLUSH) {
		pkt.opcode = IB_OPCODE_RC_FLUSH;
		pkt.length = wqe->remote.flush.length;
		pkt.flush_type = wqe->remote.flush.type;
		pkt.flush_level = wqe->remote.flush.level;
	} else {
		return roce_send_atomic_write(qp, wqe, &pkt);
	}
	return roce_tx_headers(qp, &pkt);
}

/* Sends a READ, an atomic or a FLUSH. Returns the PSNs of its response, or 0. */
static u32 roce_send_rd_atomic(struct roce_qp *qp, struct refnic_send_wqe *wqe, u32 index)
{
	u32 psns = roce_read_part_end(to_roce_wqe(wqe), index) - index;

	if (!qp->attr.max_rd_atomic)
		refnic_sq_fail(qp->ibqp, wqe, IB_WC_LOC_QP_OP_ERR,
			       "max_rd_atomic is 0: connect with an initiator_depth of 1 or more");
	if (qp->req.rd_atomics >= qp->attr.max_rd_atomic ||
	    !roce_send_request(qp, wqe, index * qp->mtu, psns))
		return 0;
	qp->req.rd_atomics++;
	roce_time_packet(&qp->req);
	return psns;
}

/*
 * The response to a READ has no window, so a long READ is asked for in parts. Their size is
 * fixed here, because a retry must stay within a part that the responder remembers.
 */
static void roce_assign_psns(struct roce_qp *qp, struct refnic_send_wqe *wqe)
{
	*to_roce_wqe(wqe) = (struct roce_wqe) {
		.first_psn = qp->req.assigned,
		.nr_psns = roce_packet_count(qp, wqe->length),
		.read_part = roce_cc_read_part(qp),
	};
	qp->req.assigned = roce_wqe_end_psn(wqe);
}

/* Returns the number of packets that it has sent. */
static u32 roce_send_next(struct roce_qp *qp)
{
	struct refnic_send_wqe *wqe = refnic_sq_fetch(qp->ibqp);
	struct roce_requester *req = &qp->req;
	u32 index, psns, packets;
	bool rd_atomic;

	if (!wqe || req->next - req->una >= roce_window(req))
		return 0;
	if (!to_roce_wqe(wqe)->nr_psns)
		roce_assign_psns(qp, wqe);

	index = req->next - to_roce_wqe(wqe)->first_psn;
	rd_atomic = refnic_wqe_is_rd_atomic(wqe);
	psns = rd_atomic ? roce_send_rd_atomic(qp, wqe, index) : roce_send_data(qp, wqe, index);
	if (!psns)
		return 0;
	packets = rd_atomic ? 1 : psns;

	if (unlikely(req->next != req->high))
		roce_count(qp, ROCE_RETRANSMITTED, min(packets, req->high - req->next));
	if (req->una == req->high)
		roce_restart_timers(req);
	req->next += psns;
	if (roce_psn_before(req->high, req->next))
		req->high = req->next;
	if (req->next == roce_wqe_end_psn(wqe))
		refnic_sq_advance(qp->ibqp);
	return packets;
}

/* Returns true if it has used up its budget. */
bool roce_requester_send(struct roce_qp *qp)
{
	struct roce_requester *req = &qp->req;
	u32 packets = 0, sent;

	if (!refnic_state_sends(refnic_qp_state(qp->ibqp)))
		return false;

	roce_retry_check(qp);
	req->awaiting_page = false;
	req->paced = false;
	while (packets < ROCE_BUDGET && !req->backing_off && (sent = roce_send_next(qp))) {
		if (!packets)
			roce_ack_on_request(qp);
		packets += sent;
	}
	roce_retry_arm(qp);
	return packets >= ROCE_BUDGET;
}

/* The PSNs before @psn are acknowledged. The new ones all lie in the oldest request, @wqe. */
static void roce_advance(struct roce_qp *qp, const struct refnic_send_wqe *wqe, u32 psn)
{
	struct roce_requester *req = &qp->req;

	if (unlikely(req->cc.in_recovery || req->rtt.backoff))
		roce_rtt_on_progress(&req->rtt);
	roce_cc_on_ack(qp, psn);
	req->una = psn;
	req->retries = 0;
	req->rnr_retries = 0;
	req->gap_seen = false;
	req->backing_off = false;
	req->timer_start = jiffies;

	/* A response to a packet from before a rewind saves sending that packet again. */
	if (roce_psn_before(req->next, psn))
		req->next = psn;
	if (psn == roce_wqe_end_psn(wqe))
		refnic_sq_retire(qp->ibqp);
}

/*
 * Any response shows that the peer has executed all PSNs before @psn, which completes SENDs
 * and WRITEs. A READ or an atomic among them has lost its response. The requester then goes
 * back, but only once, because each response that is on its way will show the same gap.
 */
static bool roce_acknowledge(struct roce_qp *qp, u32 psn)
{
	while (qp->req.una != psn) {
		const struct refnic_send_wqe *wqe = refnic_sq_oldest(qp->ibqp);
		u32 end;

		if (!wqe || refnic_wqe_is_rd_atomic(wqe)) {
			if (!qp->req.gap_seen && !qp->req.backing_off) {
				qp->req.gap_seen = true;
				qp->req.beyond_gap = qp->req.una;
				roce_retry(qp);
			}
			return false;
		}
		end = roce_wqe_end_psn(wqe);
		roce_advance(qp, wqe, roce_psn_before(psn, end) ? psn : end);
	}
	return true;
}

static void roce_receive_rnr_nak(struct roce_qp *qp, u8 syndrome)
{
	if (qp->req.backing_off)
		return;
	if (qp->attr.rnr_retry != ROCE_RNR_FOREVER && qp->req.rnr_retries++ >= qp->attr.rnr_retry)
		roce_fail_oldest(qp, IB_WC_RNR_RETRY_EXC_ERR,
				 "the peer has no receive posted, or a page fault: an rnr_retry of 7 waits for ever");
	else
		roce_back_off(qp, 1 + usecs_to_jiffies(roce_rnr_usecs(syndrome)));
}

static void roce_receive_nak(struct roce_qp *qp, u8 syndrome)
{
	if (syndrome == ROCE_NAK_INVALID)
		roce_fail_oldest(qp, IB_WC_REM_INV_REQ_ERR, "the peer refused it: see its log");
	else if (syndrome == ROCE_NAK_ACCESS)
		roce_fail_oldest(qp, IB_WC_REM_ACCESS_ERR,
				 "the peer refused its key or range: see its log");
	else if (syndrome == ROCE_NAK_OPERATION)
		roce_fail_oldest(qp, IB_WC_REM_OP_ERR,
				 "the peer could not carry it out: see its log");
	else if (!qp->req.backing_off)
		roce_retry(qp);
}

/* An ACK names the last PSN that was executed, and a NAK the first that was not. */
static enum roce_counter roce_receive_ack(struct roce_qp *qp, const struct roce_packet *pkt)
{
	u8 syndrome = pkt->syndrome & (ROCE_SYNDROME_KIND | ROCE_SYNDROME_VALUE);
	u8 kind = syndrome & ROCE_SYNDROME_KIND;

	if (kind == ROCE_KIND_RNR || kind == ROCE_KIND_NAK)
		roce_count(qp, kind == ROCE_KIND_RNR ? ROCE_RX_RNR_NAKS : ROCE_RX_NAKS, 1);
	if (kind == ROCE_KIND_RESERVED || syndrome > ROCE_NAK_OPERATION)
		return ROCE_DROP_OPCODE;

	if (!roce_acknowledge(qp, kind == ROCE_KIND_ACK ? pkt->psn + 1 : pkt->psn))
		return ROCE_NOT_DROPPED;
	if (kind == ROCE_KIND_RNR)
		roce_receive_rnr_nak(qp, syndrome);
	else if (kind == ROCE_KIND_NAK)
		roce_receive_nak(qp, syndrome);
	return ROCE_NOT_DROPPED;
}

static bool roce_result_fits(const struct roce_qp *qp, const struct refnic_send_wqe *wqe,
			     const struct roce_packet *pkt, u32 index)
{
	const struct roce_wqe *psns = to_roce_wqe(wqe);
	bool last = index + pkt->segs >= roce_read_part_end(psns, index);

	if ((pkt->syndrome & ROCE_SYNDROME_KIND) != ROCE_KIND_ACK)
		return false;
	if (pkt->flags & ROCE_ATOMIC)
		return refnic_wqe_is_atomic(wqe) && !pkt->payload_len;
	if (unlikely(wqe->opcode != IB_WR_RDMA_READ))
		return refnic_wqe_is_placement(wqe) && !pkt->payload_len &&
		       pkt->opcode == IB_OPCODE_RC_RDMA_READ_RESPONSE_ONLY;
	/*
	 * After a retry from the middle of a part, the specification begins with a first packet
	 * and rxe with a middle one. Both are accepted, since the PSN says where the data goes.
	 */
	return (!IS_ALIGNED(index, psns->read_part) || (pkt->flags & ROCE_FIRST)) &&
	       last == !!(pkt->flags & ROCE_LAST) &&
	       pkt->payload_len == min(wqe->length - index * qp->mtu, qp->mtu);
}

/*
 * Responses beyond a gap rise until those to the retry begin. If these too begin beyond the gap,
 * their first is lost as well. Going back once more uses no retry, and leaves the timer running.
 */
static void roce_watch_gap(struct roce_qp *qp, u32 psn)
{
	struct roce_requester *req = &qp->req;

	if (roce_psn_before(psn, req->beyond_gap) && !req->backing_off) {
		roce_cc_on_loss(req);
		roce_rewind(qp);
	}
	req->beyond_gap = psn;
}

/* Stores the data of a READ or the original value of an atomic. Other responses are empty. */
static enum roce_counter roce_receive_result(struct roce_qp *qp, const struct roce_packet *pkt)
{
	bool atomic = pkt->flags & ROCE_ATOMIC;
	struct refnic_send_wqe *wqe;
	enum refnic_mem_status err;
	u32 index;

	if (!roce_acknowledge(qp, pkt->psn)) {
		roce_watch_gap(qp, pkt->psn);
		return ROCE_DROP_OUT_OF_SEQUENCE;
	}
	wqe = refnic_sq_oldest(qp->ibqp);
	if (!wqe)
		return ROCE_NOT_DROPPED;

	index = pkt->psn - to_roce_wqe(wqe)->first_psn;
	if (!roce_result_fits(qp, wqe, pkt, index)) {
		refnic_sq_fail(qp->ibqp, wqe, IB_WC_BAD_RESP_ERR,
			       "the response has the wrong opcode or length");
		return ROCE_NOT_DROPPED;
	}
	err = refnic_sq_write(qp->ibqp, wqe, index * qp->mtu,
			      atomic ? refnic_flat(&pkt->operand, sizeof(u64)) : roce_payload(pkt));
	if (unlikely(err == REFNIC_MEM_AGAIN)) {
		if (roce_qp_may_defer(qp, pkt->psn))
			return ROCE_DEFERRED;
		/* A response cannot be refused, so it is dropped and asked for again. */
		qp->req.gap_seen = true;
		qp->req.beyond_gap = qp->req.una;
		roce_back_off(qp, 1);
		return ROCE_DROP_PAGE_FAULT;
	}
	if (err)
		return ROCE_NOT_DROPPED;

	/* A rewind has reset the count, which then covers only the requests before @next. */
	if ((atomic || (pkt->flags & ROCE_LAST)) && roce_psn_before(pkt->psn, qp->req.next))
		qp->req.rd_atomics--;
	roce_advance(qp, wqe, pkt->psn + pkt->segs);
	return ROCE_NOT_DROPPED;
}

enum roce_counter roce_requester_receive(struct roce_qp *qp, struct roce_packet *pkt)
{
	struct roce_requester *req = &qp->req;

	roce_packet_trim(pkt, req->una);
	if (!refnic_state_sends(refnic_qp_state(qp->ibqp)))
		return ROCE_DROP_STALE;
	if (pkt->psn - req->una >= req->high - req->una) {
		/* The responses that we await are queued behind the reply to a needless retry. */
		if ((pkt->flags & ROCE_READ) && roce_psn_before(pkt->psn, req->una))
			roce_restart_timers(req);
		return ROCE_DROP_STALE;
	}
	return pkt->opcode == IB_OPCODE_RC_ACKNOWLEDGE ? roce_receive_ack(qp, pkt) :
							 roce_receive_result(qp, pkt);
}
