// SPDX-License-Identifier: GPL-2.0
/*
 * The requester's timers, probes and retries. Recovery is go-back-N, and no packet is kept for
 * it, because the packet for any PSN can be built from its request again.
 *
 * If a page of a request's memory is not present, the requester waits. That is not the
 * peer's doing, so it uses up no retries. Nor do ACKs that are held up behind a deferred packet.
 */

#include "requester.h"

void roce_restart_timers(struct roce_requester *req)
{
	req->timer_start = jiffies;
	if (unlikely(req->cc.in_recovery))
		req->rtt.probe_start = ktime_get();
}

void roce_rewind(struct roce_qp *qp)
{
	qp->req.next = qp->req.una;
	qp->req.rd_atomics = 0;
	qp->req.timed_out = false;
	qp->req.rtt.timing = false;
	qp->req.rtt.probe = ROCE_NO_PROBE;
	refnic_sq_rewind(qp->ibqp);
}

void roce_fail_oldest(struct roce_qp *qp, enum ib_wc_status status, const char *why)
{
	struct refnic_send_wqe *wqe = refnic_sq_oldest(qp->ibqp);

	if (wqe)
		refnic_sq_fail(qp->ibqp, wqe, status, why);
}

void roce_retry(struct roce_qp *qp)
{
	if (qp->req.retries++ >= qp->attr.retry_cnt) {
		roce_fail_oldest(qp, IB_WC_RETRY_EXC_ERR,
				 "the peer does not answer: check the firewall for UDP port 4791, the MTU, and the drop_ counters of both ends");
		return;
	}
	roce_cc_on_loss(&qp->req);
	roce_rewind(qp);
	qp->req.timer_start = jiffies;
}

/* Goes back to the oldest packet, and sends nothing for @ticks. The peer has just answered. */
void roce_back_off(struct roce_qp *qp, unsigned long ticks)
{
	qp->req.retries = 0;
	qp->req.backing_off = true;
	qp->req.back_off_end = jiffies + ticks;
	roce_rewind(qp);
}

/* An ACK timeout of 0 means none, and then a packet is sent again only if the peer asks. */
static bool roce_timers_run(const struct roce_qp *qp)
{
	return qp->req.una != qp->req.high && (qp->req.backing_off || qp->attr.timeout);
}

static bool roce_probe_due(const struct roce_requester *req)
{
	if (likely(!req->cc.in_recovery))
		return time_after_eq(jiffies, req->timer_start + req->rtt.quiet_ticks);
	return !ktime_before(ktime_get(), roce_rtt_probe_deadline(&req->rtt));
}

static void roce_begin_probe(struct roce_qp *qp)
{
	struct roce_requester *req = &qp->req;

	roce_count(qp, ROCE_PROBES, 1);
	if (req->rtt.probe != ROCE_PROBE_SENT)
		req->before_probe = req->next;
	roce_rewind(qp);
	req->timed_out = true;
	roce_rtt_begin_probe(&req->rtt);
}

/* Goes forward to @psn without sending, which undoes a rewind. */
static void roce_skip_to(struct roce_qp *qp, u32 psn)
{
	struct roce_requester *req = &qp->req;
	const struct refnic_send_wqe *wqe;

	while (roce_psn_before(req->next, psn) && (wqe = refnic_sq_fetch(qp->ibqp))) {
		const struct roce_wqe *psns = to_roce_wqe(wqe);
		u32 index = req->next - psns->first_psn;

		if (refnic_wqe_is_rd_atomic(wqe)) {
			req->next += roce_read_part_end(psns, index) - index;
			req->rd_atomics++;
		} else {
			req->next += min(psns->nr_psns - index, psn - req->next);
		}
		if (req->next == roce_wqe_end_psn(wqe))
			refnic_sq_advance(qp->ibqp);
	}
}

/* Follows the batch of responses that has ended the silence. */
static void roce_end_probe(struct roce_qp *qp)
{
	struct roce_requester *req = &qp->req;
	bool lacking = roce_psn_before(req->una, req->before_probe);

	if (req->rtt.probe == ROCE_PROBE_NEEDLESS) {
		req->rtt.probe = lacking ? ROCE_PROBE_IN_DOUBT : ROCE_NO_PROBE;
		roce_skip_to(qp, req->before_probe);
		return;
	}
	req->rtt.probe = ROCE_NO_PROBE;
	req->timed_out = false;
	if (lacking)
		roce_cc_on_loss(req);
	else
		roce_cc_begin_recovery(req);
}

/* Whether the silence is our own doing. */
static bool roce_holds_back(const struct roce_qp *qp)
{
	const struct roce_requester *req = &qp->req;

	return req->backing_off || req->awaiting_page || qp->rx_deferred ||
	       (req->paced && req->next == req->una);
}

static void roce_check_timers(struct roce_qp *qp)
{
	struct roce_requester *req = &qp->req;

	if (unlikely(roce_holds_back(qp))) {
		req->backing_off &= time_before(jiffies, req->back_off_end);
		roce_restart_timers(req);
	} else if (time_after_eq(jiffies, req->timer_start + roce_rtt_ack_timeout(qp))) {
		roce_count(qp, ROCE_TIMEOUTS, 1);
		roce_retry(qp);
		roce_rtt_on_timeout(&req->rtt);
		req->timed_out = true;
	} else if (!qp->attr.retry_cnt || !roce_probe_due(req)) {
		return;
	} else if (req->rtt.probe == ROCE_PROBE_IN_DOUBT) {
		roce_cc_on_loss(req);
		roce_rewind(qp);
		req->timed_out = true;
	} else {
		roce_begin_probe(qp);
	}
}

/* Before the requester sends. */
void roce_retry_check(struct roce_qp *qp)
{
	if (unlikely(qp->req.rtt.probe == ROCE_PROBE_ANSWERED ||
		     qp->req.rtt.probe == ROCE_PROBE_NEEDLESS))
		roce_end_probe(qp);
	if (roce_timers_run(qp))
		roce_check_timers(qp);
}

/* After the requester has sent. */
void roce_retry_arm(struct roce_qp *qp)
{
	const struct roce_requester *req = &qp->req;
	unsigned long ticks;

	if (!roce_timers_run(qp) || req->awaiting_page)
		return;
	if (unlikely(req->backing_off)) {
		refnic_engine_kick_at(qp->ibqp, req->back_off_end);
		return;
	}
	ticks = roce_rtt_ack_timeout(qp);
	if (qp->attr.retry_cnt && req->cc.in_recovery)
		refnic_engine_kick_at_ktime(qp->ibqp, roce_rtt_probe_deadline(&req->rtt));
	else if (qp->attr.retry_cnt)
		ticks = min(ticks, req->rtt.quiet_ticks);
	refnic_engine_kick_at(qp->ibqp, req->timer_start + ticks);
}
