// SPDX-License-Identifier: GPL-2.0
/*
 * DCQCN, the congestion control of RoCEv2 (Zhu et al., SIGCOMM 2015), for RC and UC.
 *
 * A switch whose queue grows marks packets by ECN. The QP that receives one, the notification
 * point, answers with a congestion notification packet (CNP). The QP that gets that, the
 * reaction point, cuts its rate by up to half, and raises it again while no more CNPs come:
 * first back towards the rate before the cut, then by a constant step, then by a growing one.
 *
 * The published constants suit one speed and a round trip of microseconds. Here the timer's period
 * and the step follow the QP's rate and round trip, and a cut starts from what the QP really sends.
 *
 * A QP has no rate limiter until its first CNP, nor once its rate is back at ROCE_LINE_RATE.
 */

#include "roce.h"

#define ROCE_CNP_INTERVAL	(50 * NSEC_PER_USEC)

/* In bytes a second. 25 Gbit/s is more than an engine sends. */
#define ROCE_LINE_RATE		(25000 * 125000U)
#define ROCE_MIN_RATE		125000U
/* The step is the geometric mean of this and the rate: 28 Mbit/s at the line rate. */
#define ROCE_STEP_RATE		4000UL
#define ROCE_ALPHA_ONE		1024U
#define ROCE_ALPHA_GAIN		16U
#define ROCE_FAST_RECOVERY	5U	/* periods */
#define ROCE_MAX_RECOVERY	8	/* the factor by which the target may exceed the rate */
#define ROCE_BYTE_COUNTER	SZ_64K
/* However slow a QP is, its periods stay short, or it could not catch up with faster ones. */
#define ROCE_MAX_CUT_INTERVAL	(4 * NSEC_PER_MSEC)
#define ROCE_MEASURE_TIME	(16 * NSEC_PER_MSEC)
/* For how long a QP may save up its rate, so that packets can share a timer and an skb. */
#define ROCE_BURST_TIME		(250 * NSEC_PER_USEC)

/* The notification point. A packet for @qp has arrived with the mark. */
void roce_dcqcn_on_mark(struct roce_qp *qp, const struct roce_packet *marked)
{
	struct roce_packet cnp = { .opcode = ROCE_OPCODE_CNP, .payload_len = ROCE_CNP_RESERVED };
	ktime_t now = ktime_get();

	roce_count(qp, ROCE_ECN_MARKED, marked->segs);
	/* A QP that sends only these would be slowed for what it has merely received. */
	if (marked->opcode == ROCE_OPCODE_CNP || marked->opcode == IB_OPCODE_RC_ACKNOWLEDGE)
		return;
	if (ktime_before(now, qp->dcqcn.next_cnp) || !roce_tx_begin(qp, &cnp))
		return;
	roce_wire_finish_cnp(&cnp);
	roce_tx_commit(qp, &cnp);
	roce_count(qp, ROCE_CNPS_SENT, 1);
	qp->dcqcn.next_cnp = ktime_add_ns(now, ROCE_CNP_INTERVAL);
}

static u64 roce_dcqcn_time_for(const struct roce_dcqcn *rp, u32 bytes)
{
	return div_u64((u64)bytes * NSEC_PER_SEC, rp->rate);
}

/* How long a cut takes to show. CNPs within that time tell of packets from before it. */
static u64 roce_dcqcn_cut_interval(const struct roce_qp *qp)
{
	u64 nsecs = roce_dcqcn_time_for(&qp->dcqcn, ROCE_BYTE_COUNTER);

	return max_t(u64, clamp_t(u64, nsecs, ROCE_CNP_INTERVAL, ROCE_MAX_CUT_INTERVAL),
		     qp->req.rtt.srtt);
}

/* A period has passed without a cut. The step grows once the byte counter agrees. */
static void roce_dcqcn_increase(struct roce_dcqcn *rp)
{
	u32 stage = min_t(u64, ++rp->periods, (rp->sent - rp->sent_at_cut) / ROCE_BYTE_COUNTER);
	u64 steps = stage > ROCE_FAST_RECOVERY ? stage - ROCE_FAST_RECOVERY : 1;

	rp->alpha -= DIV_ROUND_UP(rp->alpha, ROCE_ALPHA_GAIN);
	if (rp->periods > ROCE_FAST_RECOVERY)
		rp->target += min_t(u64, steps * int_sqrt64((u64)rp->target * ROCE_STEP_RATE),
				    ROCE_LINE_RATE - rp->target);
	rp->rate += DIV_ROUND_UP(rp->target - rp->rate, 2);
}

/* No timer runs for the periods. The line rate is never more than 2,000 of them away. */
static void roce_dcqcn_catch_up(struct roce_qp *qp, ktime_t now)
{
	struct roce_dcqcn *rp = &qp->dcqcn;

	while (rp->rate < ROCE_LINE_RATE && !ktime_before(now, rp->period_end)) {
		roce_dcqcn_increase(rp);
		rp->period_end = ktime_add_ns(rp->period_end, 2 * roce_dcqcn_cut_interval(qp));
	}
	/* A slow QP's CNPs are far apart, and it must be measured from one to the next. */
	rp->limited = rp->rate < ROCE_LINE_RATE ||
		      ktime_sub(now, rp->next_cut) < 4 * ROCE_MEASURE_TIME;
}

static void roce_dcqcn_begin_measuring(struct roce_dcqcn *rp, ktime_t now)
{
	rp->measured_at = now;
	rp->sent_at_measuring = rp->sent;
}

/* A cut of a rate that the QP is far from using would change nothing. */
static void roce_dcqcn_measure(struct roce_dcqcn *rp, ktime_t now)
{
	s64 nsecs = ktime_sub(now, rp->measured_at);
	u64 used;

	if (nsecs < ROCE_MEASURE_TIME)
		return;
	used = mul_u64_u64_div_u64(rp->sent - rp->sent_at_measuring, NSEC_PER_SEC, nsecs);
	rp->rate = min_t(u64, rp->rate, max_t(u64, 2 * used, ROCE_MIN_RATE));
	roce_dcqcn_begin_measuring(rp, now);
}

static void roce_dcqcn_cut(struct roce_dcqcn *rp)
{
	/* Cuts in a row answer one queue, which takes time to drain. So they keep the target. */
	if (rp->periods || rp->target / ROCE_MAX_RECOVERY > rp->rate)
		rp->target = rp->rate;
	rp->rate -= mul_u32_u32(rp->rate, rp->alpha) / (2 * ROCE_ALPHA_ONE);
	rp->rate = max(rp->rate, ROCE_MIN_RATE);
	rp->alpha += (ROCE_ALPHA_ONE - rp->alpha) / ROCE_ALPHA_GAIN;
	rp->periods = 0;
	rp->sent_at_cut = rp->sent;
}

/* The reaction point. However many CNPs come, this QP keeps ROCE_MIN_RATE, and no other slows. */
void roce_dcqcn_on_cnp(struct roce_qp *qp)
{
	struct roce_dcqcn *rp = &qp->dcqcn;
	ktime_t now = ktime_get();
	u64 interval;

	roce_count(qp, ROCE_CNPS_HANDLED, 1);
	if (rp->limited)
		roce_dcqcn_catch_up(qp, now);
	if (!rp->limited) {
		rp->limited = true;
		rp->rate = ROCE_LINE_RATE;
		rp->target = ROCE_LINE_RATE;
		rp->alpha = ROCE_ALPHA_ONE;
		roce_dcqcn_begin_measuring(rp, now);
	} else if (ktime_before(now, rp->next_cut)) {
		return;
	}

	roce_dcqcn_measure(rp, now);
	roce_dcqcn_cut(rp);
	interval = roce_dcqcn_cut_interval(qp);
	rp->next_cut = ktime_add_ns(now, interval);
	rp->period_end = ktime_add_ns(now, 2 * interval);
}

/* Returns how many packets the rate limiter lets go now. On 0, the engine will run again. */
u32 __roce_dcqcn_quota(struct roce_qp *qp)
{
	struct roce_dcqcn *rp = &qp->dcqcn;
	ktime_t now = ktime_get();

	roce_dcqcn_catch_up(qp, now);
	if (ktime_before(now, rp->next_send)) {
		refnic_engine_kick_at_ktime(qp->ibqp,
					    ktime_add_ns(rp->next_send, ROCE_BURST_TIME / 2));
		return 0;
	}
	rp->next_send = max(rp->next_send, ktime_sub_ns(now, ROCE_BURST_TIME));
	return div_u64(ktime_sub(now, rp->next_send), roce_dcqcn_time_for(rp, qp->mtu)) + 1;
}

/* Only the payload counts, so that no ACK delays the data. */
void __roce_dcqcn_charge(struct roce_dcqcn *rp, const struct roce_packet *pkt)
{
	rp->sent += pkt->segs * pkt->payload_len;
	rp->next_send += pkt->segs * roce_dcqcn_time_for(rp, pkt->payload_len);
	rp->requester_first = roce_opcode_flags[pkt->opcode] & ROCE_RESPONSE;
}
