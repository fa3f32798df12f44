// SPDX-License-Identifier: GPL-2.0
/*
 * The window: how many PSNs a requester may have unacknowledged. It asks nothing of the peer
 * beyond the standard, and is the lower of two bounds.
 *
 * The path's bound is twice its bandwidth-delay product, and at least ROCE_BASE_WINDOW. The delay
 * is the shortest round trip of late. When that has not been seen for a while, either our own
 * packets are queueing or the path has changed, so the window shrinks for one round trip to see.
 *
 * cwnd is the bound that loss sets. Each loss cuts it, and acknowledgments let it grow. A QP is in
 * recovery from a loss until cwnd is twice the path's bound.
 */

#include "roce.h"

#define ROCE_MAX_WINDOW_BYTES		SZ_16M
#define ROCE_MAX_ACK_INTERVAL		64
#define ROCE_MIN_RTT_LIFE		NSEC_PER_SEC
#define ROCE_MIN_RTT_ROUNDS		32
/*
 * With go-back-N, each loss wastes a window of packets. Where the processor is the bottleneck,
 * that costs less than a small window would, so cwnd stays above a floor and grows as TCP's.
 */
#define ROCE_FAST_RTT			(500 * NSEC_PER_USEC)
#define ROCE_FAST_MIN_CWND		8
/* On a slow path, a loss halves a cwnd of this size or more. */
#define ROCE_SLOW_HALVING_CWND		64
#define ROCE_SLOW_MIN_DECREASE		3
/* It leaves cwnd at most so far above the bandwidth-delay product, so that QPs start out alike. */
#define ROCE_SLOW_MAX_QUEUED		16
/* cwnd grows twice as fast after each such time without loss, since the path must have room. */
#define ROCE_GROWTH_PERIOD		(2 * HZ)
#define ROCE_MIN_ACKS_PER_GAIN		12U

/* At least two packets of a window ask for an ACK, so that the window keeps moving. */
static void roce_cc_set_window(struct roce_cc *cc)
{
	cc->window = cc->in_recovery ? min(cc->cwnd, cc->bound) : cc->bound;
	cc->ack_interval = clamp_t(u32, rounddown_pow_of_two(cc->window) / 2, 1,
				   ROCE_MAX_ACK_INTERVAL);
}

void roce_cc_init(struct roce_cc *cc)
{
	*cc = (struct roce_cc) { .bound = ROCE_BASE_WINDOW, .target = ROCE_BASE_WINDOW };
	roce_cc_set_window(cc);
}

/* Something was lost, but perhaps only an ACK. */
void roce_cc_begin_recovery(struct roce_requester *req)
{
	struct roce_cc *cc = &req->cc;

	cc->in_recovery = true;
	cc->fast_path = req->rtt.srtt < ROCE_FAST_RTT;
	cc->cwnd = cc->window;
	cc->loss_at = jiffies;
	req->rtt.probe_start = ktime_get();
}

/*
 * A full queue may drop any QP's packet. So that an unlucky QP keeps its share, the part of cwnd
 * that a loss takes rises with cwnd.
 */
static u32 roce_cc_slow_cwnd_after_loss(const struct roce_cc *cc)
{
	u32 cwnd = cc->cwnd;
	u32 part = cwnd * min_t(u32, cwnd, ROCE_SLOW_HALVING_CWND) / (2 * ROCE_SLOW_HALVING_CWND);

	cwnd = max(cwnd - min(part + ROCE_SLOW_MIN_DECREASE, cwnd), cwnd / 2);
	return clamp(cwnd, 1U, cc->bdp + ROCE_SLOW_MAX_QUEUED);
}

void roce_cc_on_loss(struct roce_requester *req)
{
	struct roce_cc *cc = &req->cc;

	roce_cc_begin_recovery(req);
	if (cc->fast_path)
		cc->cwnd = max_t(u32, cc->cwnd / 2, ROCE_FAST_MIN_CWND);
	else
		cc->cwnd = roce_cc_slow_cwnd_after_loss(cc);
	cc->cwnd_cnt = 0;
	roce_cc_set_window(cc);
}

/*
 * On a slow path, cwnd gains a packet only when so many more than a window have been acknowledged,
 * which keeps the waste near 3 %. They rise with cwnd, so that QPs which share a queue gain about
 * equally in a round trip, or the largest would pull ahead. Below a window of 3 they are fewer, so
 * that a starved QP catches up. The limit spares paths that hold many packets.
 */
static u32 roce_cc_slow_extra_acks(u32 cwnd)
{
	return min3(16 * (cwnd + 1), 8 * (cwnd + 5), 1024U);
}

static void roce_cc_grow_cwnd(struct roce_cc *cc, u32 count)
{
	unsigned long periods = (jiffies - cc->loss_at) / ROCE_GROWTH_PERIOD;
	u32 step = cc->cwnd + (cc->fast_path ? 0 : roce_cc_slow_extra_acks(cc->cwnd));

	if (step > ROCE_MIN_ACKS_PER_GAIN)
		step = max(step >> min(periods, BITS_PER_TYPE(step) - 1), ROCE_MIN_ACKS_PER_GAIN);
	cc->cwnd_cnt += count;
	cc->cwnd += cc->cwnd_cnt / step;
	cc->cwnd_cnt %= step;
	cc->in_recovery = cc->cwnd < 2 * max(cc->target, ROCE_BASE_WINDOW);
}

/* Returns false if the shortest round trip is too old to rely on. */
static bool roce_cc_track_min_rtt(struct roce_cc *cc, struct roce_rtt *rtt, u32 sample)
{
	if (cc->draining || !rtt->min_rtt || sample < rtt->min_rtt)
		rtt->min_rtt = sample;
	cc->draining = false;
	if (sample - rtt->min_rtt <= rtt->min_rtt / 8)
		cc->min_rtt_at = rtt->timed_at;
	return ktime_sub(rtt->timed_at, cc->min_rtt_at) <
	       max_t(s64, ROCE_MIN_RTT_LIFE, (s64)rtt->min_rtt * ROCE_MIN_RTT_ROUNDS);
}

/* @flight PSNs were sent within the round trip that has just been timed. */
static void roce_cc_measure_path(struct roce_qp *qp, u32 flight)
{
	struct roce_rtt *rtt = &qp->req.rtt;
	struct roce_cc *cc = &qp->req.cc;
	u32 sample = roce_rtt_end_sample(rtt);

	if (!roce_cc_track_min_rtt(cc, rtt, sample)) {
		/* Less than half, so that the queue is sure to empty. */
		cc->target = max(cc->bound, ROCE_BASE_WINDOW) * 3 / 8;
		cc->draining = true;
	} else {
		u32 bdp = div_u64((u64)flight * rtt->min_rtt, sample);
		u32 wanted = clamp(2 * bdp, ROCE_BASE_WINDOW, ROCE_MAX_WINDOW_BYTES / qp->mtu);
		bool queued = sample / 2 > rtt->min_rtt;

		/* Without a queue, a low figure says only that the consumer had little to send. */
		cc->bdp = queued ? bdp : max(bdp, cc->bdp);
		cc->target = queued ? wanted : max(wanted, cc->target);
	}
	cc->bound = min(cc->bound, cc->target);
}

/* The PSNs from the requester's @una to before @psn are being acknowledged. */
void roce_cc_on_ack(struct roce_qp *qp, u32 psn)
{
	struct roce_requester *req = &qp->req;
	struct roce_cc *cc = &req->cc;
	u32 count = psn - req->una;

	if (req->rtt.timing && roce_psn_before(req->rtt.timed_psn, psn))
		roce_cc_measure_path(qp, req->high - req->una);
	else if (likely(!cc->in_recovery && cc->bound == cc->target))
		return;

	/* In steps, as in TCP's slow start, since all at once would be one long burst. */
	cc->bound = min(cc->bound + count, cc->target);
	if (cc->in_recovery)
		roce_cc_grow_cwnd(cc, count);
	roce_cc_set_window(cc);
}

/* The PSNs that one READ request asks for, so that those which the QP allows fill the window. */
u32 roce_cc_read_part(const struct roce_qp *qp)
{
	const struct roce_cc *cc = &qp->req.cc;
	u32 part = 2 * cc->ack_interval, reads = qp->attr.max_rd_atomic ?: 1;

	if (unlikely(cc->window > ROCE_BASE_WINDOW))
		return max_t(u32, part, roundup_pow_of_two(cc->window / reads));
	/* A part arrives as one burst, which a full queue has less room for. */
	return unlikely(cc->in_recovery && !cc->fast_path && reads > 2) ? part / 2 : part;
}
