// SPDX-License-Identifier: GPL-2.0
/*
 * The requester of a reliable connection.
 *
 * Recovery is go-back-N, and no packet is kept for it. A request has a range of
 * PSNs, and the packet for any of them can be built from the request again.
 */

#include "roce.h"

#define ROCE_RNR_FOREVER	7

void roce_requester_start(struct roce_qp *qp, u32 psn)
{
	qp->req = (struct roce_requester) {
		.acked = psn, .next = psn, .high = psn, .assigned = psn,
	};
	roce_pace_init(&qp->req.pace);
}

static void roce_begin_waiting(struct roce_requester *req)
{
	req->since = jiffies;
	if (unlikely(req->pace.wary))
		req->pace.since = ktime_get();
}

static void roce_rewind(struct roce_qp *qp)
{
	qp->req.next = qp->req.acked;
	qp->req.reads = 0;
	refnic_sq_rewind(&qp->base);
}

static void roce_fail_oldest(struct roce_qp *qp, enum ib_wc_status status, const char *why)
{
	struct refnic_send_wqe *wqe = refnic_sq_oldest(&qp->base);

	if (wqe)
		refnic_sq_fail(&qp->base, wqe, status, why);
}

static void roce_retry(struct roce_qp *qp)
{
	if (qp->req.retries++ >= qp->attr.retry_cnt) {
		roce_fail_oldest(qp, IB_WC_RETRY_EXC_ERR, "the peer does not answer");
		return;
	}
	roce_pace_lost(&qp->req.pace);
	roce_rewind(qp);
	qp->req.since = jiffies;
}

/* The end of the part of a READ that packet @index belongs to. */
static u32 roce_read_part_end(const struct refnic_send_wqe *wqe, u32 index)
{
	return min(round_down(index, wqe->seq_part) + wqe->seq_part, wqe->seq_count);
}

static u8 roce_data_opcode(enum ib_wr_opcode opcode, bool first, bool last)
{
	bool write = opcode == IB_WR_RDMA_WRITE || opcode == IB_WR_RDMA_WRITE_WITH_IMM;
	u8 step;

	if (last && opcode == IB_WR_SEND_WITH_INV)
		return first ? IB_OPCODE_RC_SEND_ONLY_WITH_INVALIDATE :
			       IB_OPCODE_RC_SEND_LAST_WITH_INVALIDATE;

	/* The opcodes of a WRITE run parallel to those of a SEND. */
	if (!last)
		step = first ? IB_OPCODE_SEND_FIRST : IB_OPCODE_SEND_MIDDLE;
	else if (opcode == IB_WR_SEND_WITH_IMM || opcode == IB_WR_RDMA_WRITE_WITH_IMM)
		step = first ? IB_OPCODE_SEND_ONLY_WITH_IMMEDIATE :
			       IB_OPCODE_SEND_LAST_WITH_IMMEDIATE;
	else
		step = first ? IB_OPCODE_SEND_ONLY : IB_OPCODE_SEND_LAST;
	return step + (write ? IB_OPCODE_RC_RDMA_WRITE_FIRST : IB_OPCODE_RC_SEND_FIRST);
}

/* How many packets behind number @index are like it, and fit the window. */
static u32 roce_data_followers(const struct roce_qp *qp, const struct refnic_send_wqe *wqe,
			       u32 index)
{
	const struct roce_pace *pace = &qp->req.pace;
	u32 asks_for_ack = min(round_up(index + 1, pace->ack_interval), wqe->seq_count) - 1;

	if (!index || index == asks_for_ack)
		return 0;
	return min(asks_for_ack - index, pace->window - (qp->req.next - qp->req.acked)) - 1;
}

/* Each of these sends from req.next on, and returns the PSNs that it has covered, or 0. */
static u32 roce_send_data(struct roce_qp *qp, struct refnic_send_wqe *wqe, u32 index)
{
	bool last = index + 1 == wqe->seq_count;
	u32 offset = index * qp->mtu;
	struct roce_packet pkt = {
		.opcode = roce_data_opcode(wqe->opcode, !index, last),
		.solicited = last && (wqe->flags & IB_SEND_SOLICITED) &&
			     wqe->opcode != IB_WR_RDMA_WRITE,
		.ack_request = last || IS_ALIGNED(index + 1, qp->req.pace.ack_interval),
		.qpn = qp->attr.dest_qp_num,
		.psn = qp->req.next,
		.followers = roce_data_followers(qp, wqe, index),
		.addr = wqe->remote.addr,
		.key = wqe->opcode == IB_WR_SEND_WITH_INV ? wqe->invalidate_key : wqe->remote.key,
		.length = wqe->length,
		.immediate = wqe->imm_data,
		.payload_len = min(wqe->length - offset, qp->mtu),
	};

	return roce_tx_request(qp, &pkt, wqe, offset) ? 1 + pkt.followers : 0;
}

static u32 roce_send_read(struct roce_qp *qp, const struct refnic_send_wqe *wqe, u32 index)
{
	u32 packets = roce_read_part_end(wqe, index) - index;
	u32 offset = index * qp->mtu;
	struct roce_packet pkt = {
		.opcode = IB_OPCODE_RC_RDMA_READ_REQUEST,
		.ack_request = true,
		.qpn = qp->attr.dest_qp_num,
		.psn = qp->req.next,
		.addr = wqe->remote.addr + offset,
		.key = wqe->remote.key,
		.length = min(wqe->length - offset, packets * qp->mtu),
	};

	return roce_tx_headers(qp, &pkt) ? packets : 0;
}

static u32 roce_send_atomic(struct roce_qp *qp, const struct refnic_send_wqe *wqe)
{
	bool add = wqe->opcode == IB_WR_ATOMIC_FETCH_AND_ADD;
	struct roce_packet pkt = {
		.opcode = add ? IB_OPCODE_RC_FETCH_ADD : IB_OPCODE_RC_COMPARE_SWAP,
		.ack_request = true,
		.qpn = qp->attr.dest_qp_num,
		.psn = qp->req.next,
		.addr = wqe->remote.addr,
		.key = wqe->remote.key,
		.operand = add ? wqe->remote.compare_add : wqe->remote.swap,
		.compare = add ? 0 : wqe->remote.compare_add,
	};

	return roce_tx_headers(qp, &pkt);
}

static u32 roce_send_read_or_atomic(struct roce_qp *qp, struct refnic_send_wqe *wqe, u32 index)
{
	u32 psns;

	if (!qp->attr.max_rd_atomic) {
		refnic_sq_fail(&qp->base, wqe, IB_WC_LOC_QP_OP_ERR, "max_rd_atomic is 0");
		return 0;
	}
	if (qp->req.reads >= qp->attr.max_rd_atomic)
		return 0;

	psns = wqe->opcode == IB_WR_RDMA_READ ? roce_send_read(qp, wqe, index) :
						roce_send_atomic(qp, wqe);
	if (psns)
		qp->req.reads++;
	return psns;
}

/*
 * Nothing slows down the answer to a READ, so a long one is asked for in parts.
 * Their size is fixed now: a retry must stay inside what the responder remembers.
 */
static void roce_assign_psns(struct roce_qp *qp, struct refnic_send_wqe *wqe)
{
	wqe->first_seq = qp->req.assigned;
	wqe->seq_count = roce_packet_count(qp, wqe->length);
	wqe->seq_part = 2 * qp->req.pace.ack_interval;
	qp->req.assigned += wqe->seq_count;
}

/* Returns the packets that it has sent. */
static u32 roce_send_next(struct roce_qp *qp)
{
	struct roce_requester *req = &qp->req;
	struct refnic_send_wqe *wqe = refnic_sq_fetch(&qp->base);
	u32 index, psns;

	if (!wqe || req->next - req->acked >= req->pace.window)
		return 0;
	if (!wqe->seq_count)
		roce_assign_psns(qp, wqe);

	index = req->next - wqe->first_seq;
	psns = refnic_wqe_reads(wqe) ? roce_send_read_or_atomic(qp, wqe, index) :
				       roce_send_data(qp, wqe, index);
	if (!psns)
		return 0;

	if (unlikely(req->next != req->high))
		refnic_count(qp->base.ibqp.device, ROCE_RETRANSMITTED,
			     refnic_wqe_reads(wqe) ? 1 : min(psns, req->high - req->next));
	else if (unlikely(req->pace.wary))
		roce_pace_time(&req->pace, req->next);
	if (req->acked == req->high)
		roce_begin_waiting(req);
	req->next += psns;
	if (roce_psn_before(req->high, req->next))
		req->high = req->next;
	if (index + psns == wqe->seq_count)
		refnic_sq_advance(&qp->base);
	return refnic_wqe_reads(wqe) ? 1 : psns;
}

/* A timeout of 0 is none, and then nothing is repeated unless the peer asks for it. */
static bool roce_deadline_runs(const struct roce_qp *qp)
{
	return qp->req.acked != qp->req.high && (qp->req.rnr_wait || qp->attr.timeout);
}

static bool roce_probe_due(const struct roce_requester *req)
{
	if (likely(!req->pace.wary))
		return time_after_eq(jiffies, req->since + req->pace.calm_ticks);
	return !ktime_before(ktime_get(), roce_pace_deadline(&req->pace));
}

static void roce_check_deadlines(struct roce_qp *qp)
{
	struct roce_requester *req = &qp->req;

	if (unlikely(req->rnr_wait)) {
		req->rnr_wait = time_before(jiffies, req->rnr_end);
		roce_begin_waiting(req);
	} else if (time_after_eq(jiffies, req->since + qp->timeout_ticks)) {
		refnic_count(qp->base.ibqp.device, ROCE_TIMEOUTS, 1);
		roce_retry(qp);
	} else if (qp->attr.retry_cnt && roce_probe_due(req)) {
		refnic_count(qp->base.ibqp.device, ROCE_PROBES, 1);
		roce_pace_probe(&req->pace);
		roce_rewind(qp);
	}
}

static void roce_await_deadlines(struct roce_qp *qp)
{
	const struct roce_requester *req = &qp->req;
	unsigned long ticks = qp->timeout_ticks;

	if (unlikely(req->rnr_wait)) {
		refnic_engine_kick_at(&qp->base, req->rnr_end);
		return;
	}
	if (qp->attr.retry_cnt && req->pace.wary)
		refnic_engine_kick_exactly(&qp->base, roce_pace_deadline(&req->pace));
	else if (qp->attr.retry_cnt)
		ticks = min(ticks, req->pace.calm_ticks);
	refnic_engine_kick_at(&qp->base, req->since + ticks);
}

bool roce_requester_send(struct roce_qp *qp)
{
	struct roce_requester *req = &qp->req;
	u32 packets = 0, sent;

	if (!refnic_sq_running(&qp->base))
		return false;

	if (unlikely(req->pace.probe == ROCE_PROBE_ANSWERED))
		roce_pace_end_probe(&req->pace, req->acked != req->high);
	if (roce_deadline_runs(qp))
		roce_check_deadlines(qp);
	while (packets < ROCE_TX_BUDGET && !req->rnr_wait && (sent = roce_send_next(qp))) {
		if (!packets)
			roce_ack_follow_request(qp);
		packets += sent;
	}
	if (roce_deadline_runs(qp))
		roce_await_deadlines(qp);
	return packets >= ROCE_TX_BUDGET;
}

/* Every PSN before @psn has its answer. They all lie in the oldest request, @wqe. */
static void roce_advance(struct roce_qp *qp, const struct refnic_send_wqe *wqe, u32 psn)
{
	struct roce_requester *req = &qp->req;

	if (unlikely(req->pace.wary))
		roce_pace_advance(&req->pace, psn, psn - req->acked);
	req->acked = psn;
	req->retries = 0;
	req->rnr_retries = 0;
	req->rewound = false;
	req->rnr_wait = false;
	req->since = jiffies;

	/* An answer to what was sent before a rewind saves sending it again. */
	if (roce_psn_before(req->next, psn))
		req->next = psn;
	if (psn == wqe->first_seq + wqe->seq_count)
		refnic_sq_retire(&qp->base);
}

/*
 * Any response says that the peer has executed all before @psn. That completes
 * SENDs and WRITEs. Returns false at a READ or an atomic, whose response is lost.
 */
static bool roce_acknowledge(struct roce_qp *qp, u32 psn)
{
	while (qp->req.acked != psn) {
		const struct refnic_send_wqe *wqe = refnic_sq_oldest(&qp->base);
		u32 end;

		if (!wqe || refnic_wqe_reads(wqe))
			return false;
		end = wqe->first_seq + wqe->seq_count;
		roce_advance(qp, wqe, roce_psn_before(psn, end) ? psn : end);
	}
	return true;
}

/* Each response that is still on its way will show the same gap. */
static void roce_response_lost(struct roce_qp *qp)
{
	if (qp->req.rewound || qp->req.rnr_wait)
		return;
	qp->req.rewound = true;
	roce_retry(qp);
}

static void roce_receive_rnr(struct roce_qp *qp, u8 syndrome)
{
	struct roce_requester *req = &qp->req;

	if (req->rnr_wait)
		return;
	if (qp->attr.rnr_retry != ROCE_RNR_FOREVER && req->rnr_retries++ >= qp->attr.rnr_retry) {
		roce_fail_oldest(qp, IB_WC_RNR_RETRY_EXC_ERR, "the peer has no receive posted");
		return;
	}

	req->retries = 0;
	req->rnr_wait = true;
	req->pace.timing = false;
	req->rnr_end = jiffies + 1 + usecs_to_jiffies(roce_rnr_usecs(syndrome));
	roce_rewind(qp);
}

static void roce_receive_nak(struct roce_qp *qp, u8 syndrome)
{
	switch (syndrome) {
	case ROCE_NAK_SEQUENCE:
		if (!qp->req.rnr_wait)
			roce_retry(qp);
		break;
	case ROCE_NAK_INVALID:
		roce_fail_oldest(qp, IB_WC_REM_INV_REQ_ERR, "the peer refused it");
		break;
	case ROCE_NAK_ACCESS:
		roce_fail_oldest(qp, IB_WC_REM_ACCESS_ERR, "the peer refused its key or range");
		break;
	case ROCE_NAK_OPERATION:
		roce_fail_oldest(qp, IB_WC_REM_OP_ERR, "the peer could not carry it out");
		break;
	}
}

/* An ACK names the last PSN that was executed, and a NAK the first that was not. */
static void roce_receive_ack(struct roce_qp *qp, const struct roce_packet *pkt, u32 psn)
{
	u8 syndrome = pkt->syndrome & (ROCE_SYNDROME_KIND | ROCE_SYNDROME_VALUE);
	u8 kind = syndrome & ROCE_SYNDROME_KIND;

	if (kind == ROCE_KIND_RNR || kind == ROCE_KIND_NAK)
		refnic_count(qp->base.ibqp.device,
			     kind == ROCE_KIND_RNR ? ROCE_RX_RNR_NAKS : ROCE_RX_NAKS, 1);

	if (kind == ROCE_KIND_RESERVED || syndrome > ROCE_NAK_OPERATION)
		roce_drop(qp->base.ibqp.device, ROCE_DROP_OPCODE, 1);
	else if (!roce_acknowledge(qp, psn + (kind == ROCE_KIND_ACK)))
		roce_response_lost(qp);
	else if (kind == ROCE_KIND_RNR)
		roce_receive_rnr(qp, syndrome);
	else if (kind == ROCE_KIND_NAK)
		roce_receive_nak(qp, syndrome);
}

/*
 * After a retry in the middle of a part, the specification starts again with a
 * first packet, and rxe goes on with a middle one. The PSN places either.
 */
static bool roce_read_response_fits(const struct roce_qp *qp, const struct refnic_send_wqe *wqe,
				    const struct roce_packet *pkt, u32 index)
{
	bool last = index + pkt->followers + 1 >= roce_read_part_end(wqe, index);

	return wqe->opcode == IB_WR_RDMA_READ &&
	       (!IS_ALIGNED(index, wqe->seq_part) || (pkt->traits & ROCE_FIRST)) &&
	       last == !!(pkt->traits & ROCE_LAST) &&
	       pkt->payload_len == min(wqe->length - index * qp->mtu, qp->mtu);
}

static bool roce_result_fits(const struct roce_qp *qp, const struct refnic_send_wqe *wqe,
			     const struct roce_packet *pkt, u32 index)
{
	if ((pkt->syndrome & ROCE_SYNDROME_KIND) != ROCE_KIND_ACK)
		return false;
	if (pkt->traits & ROCE_READ)
		return roce_read_response_fits(qp, wqe, pkt, index);
	return refnic_wqe_reads(wqe) && wqe->opcode != IB_WR_RDMA_READ && !pkt->payload_len;
}

/* The data of a READ, or the original value of an atomic. */
static void roce_receive_result(struct roce_qp *qp, const struct roce_packet *pkt, u32 psn)
{
	bool atomic = pkt->traits & ROCE_ATOMIC;
	struct refnic_send_wqe *wqe;
	u32 index;

	if (!roce_acknowledge(qp, psn)) {
		roce_drop(qp->base.ibqp.device, ROCE_DROP_OUT_OF_SEQUENCE, 1 + pkt->followers);
		roce_response_lost(qp);
		return;
	}
	wqe = refnic_sq_oldest(&qp->base);
	if (!wqe)
		return;

	index = psn - wqe->first_seq;
	if (!roce_result_fits(qp, wqe, pkt, index)) {
		refnic_sq_fail(&qp->base, wqe, IB_WC_BAD_RESP_ERR,
			       "the response has the wrong opcode or length");
		return;
	}
	if (!refnic_sq_write(&qp->base, wqe, index * qp->mtu,
			     atomic ? refnic_flat(&pkt->operand, sizeof(pkt->operand)) :
				      roce_payload(pkt)))
		return;

	/* After a rewind, only what has been asked for again is counted. */
	if ((atomic || (pkt->traits & ROCE_LAST)) && roce_psn_before(psn, qp->req.next))
		qp->req.reads--;
	roce_advance(qp, wqe, psn + pkt->followers + 1);
}

void roce_requester_receive(struct roce_qp *qp, struct roce_packet *pkt)
{
	const struct roce_requester *req = &qp->req;
	u32 psn = roce_burst_trim(pkt, req->acked);

	if (!refnic_sq_running(&qp->base) || psn - req->acked >= req->high - req->acked)
		roce_drop(qp->base.ibqp.device, ROCE_DROP_STALE, 1 + pkt->followers);
	else if (pkt->opcode == IB_OPCODE_RC_ACKNOWLEDGE)
		roce_receive_ack(qp, pkt, psn);
	else
		roce_receive_result(qp, pkt, psn);
}
