// SPDX-License-Identifier: GPL-2.0
/*
 * The round-trip time of a requester, and the timeouts that follow from it.
 *
 * Only a later packet can cause a NAK, so the loss of the last ones would have to wait for
 * the consumer's ACK timeout, which is usually half a second. After a much shorter probe
 * timeout the requester therefore sends its oldest packet again, alone. Such a probe uses up
 * no retry.
 *
 * A response that comes one round trip after the probe is the probe's own, and shows what else
 * the peer lacks. One that comes at any other time was only late, because the path has grown
 * longer or the peer was busy. The requester then goes on from where it was.
 */

#include "roce.h"

#define ROCE_MIN_RTO		(250 * NSEC_PER_USEC)
/* Until a packet has been lost, silence more likely means a busy peer. */
#define ROCE_QUIET_RTO		(32 * NSEC_PER_MSEC)
/* The probe timeout then exceeds the longest ACK timeout. */
#define ROCE_MAX_BACKOFF	21
/* The specification lets the ACK timeout take up to four times what the QP's attribute says. */
#define ROCE_MAX_TIMEOUT_FACTOR	4

/* The longest that a response should take. */
static u64 roce_rtt_rto(const struct roce_rtt *rtt)
{
	u64 margin = max_t(u64, 4ULL * rtt->rttvar, rtt->srtt / 2);

	return rtt->srtt ? max_t(u64, rtt->srtt + margin, ROCE_MIN_RTO) : ROCE_QUIET_RTO;
}

static void roce_rtt_set_backoff(struct roce_rtt *rtt, u8 backoff)
{
	u64 quiet = max_t(u64, roce_rtt_rto(rtt), ROCE_QUIET_RTO);

	rtt->backoff = min(backoff, ROCE_MAX_BACKOFF);
	rtt->quiet_ticks = nsecs_to_jiffies(quiet << rtt->backoff) + 1;
}

void roce_rtt_init(struct roce_rtt *rtt)
{
	*rtt = (struct roce_rtt) { .sampled_at = jiffies - 1 };
	roce_rtt_set_backoff(rtt, 0);
}

/* The packet @psn, which asks for a response, is being sent, and no copy of it is on its way. */
void roce_rtt_begin_sample(struct roce_rtt *rtt, u32 psn)
{
	rtt->timing = true;
	rtt->timed_psn = psn;
	rtt->timed_at = ktime_get();
}

/* Only a response lengthens the ACK timeout. Silence alone may be a dead peer. */
static void roce_rtt_stretch_timeout(struct roce_rtt *rtt)
{
	rtt->stretched_ticks = nsecs_to_jiffies(2 * roce_rtt_rto(rtt) << rtt->backoff);
}

/* Returns the sample, in ns. */
u32 roce_rtt_end_sample(struct roce_rtt *rtt)
{
	s32 sample = clamp_t(s64, ktime_sub(ktime_get(), rtt->timed_at), 1, S32_MAX);
	s32 error = sample - rtt->srtt;

	if (rtt->srtt) {
		rtt->rttvar += (abs(error) - rtt->rttvar) / 4;
		rtt->srtt += error / 8;
	} else {
		rtt->rttvar = sample / 2;
		rtt->srtt = sample;
	}
	rtt->timing = false;
	rtt->sampled_at = jiffies;
	roce_rtt_set_backoff(rtt, 0);
	roce_rtt_stretch_timeout(rtt);
	return sample;
}

/* A probe or the ACK timeout has expired. Until the next sample, each doubles the wait. */
void roce_rtt_on_timeout(struct roce_rtt *rtt)
{
	rtt->timing = false;
	roce_rtt_set_backoff(rtt, rtt->backoff + 1);
}

void roce_rtt_begin_probe(struct roce_rtt *rtt)
{
	roce_rtt_on_timeout(rtt);
	rtt->probe = ROCE_PROBE_SENT;
	rtt->probe_start = ktime_get();
}

/* Whether a response, @nsecs after the probe, is neither too early nor too late to be its own. */
static bool roce_rtt_answers_probe(const struct roce_rtt *rtt, s64 nsecs)
{
	return rtt->srtt && nsecs + ROCE_MIN_RTO >= rtt->min_rtt / 2 && nsecs <= roce_rtt_rto(rtt);
}

/* A response has acknowledged something, after a timeout or a loss. */
void roce_rtt_on_progress(struct roce_rtt *rtt)
{
	ktime_t now = ktime_get();

	if (rtt->probe == ROCE_PROBE_SENT)
		rtt->probe = roce_rtt_answers_probe(rtt, ktime_sub(now, rtt->probe_start)) ?
			     ROCE_PROBE_ANSWERED : ROCE_PROBE_NEEDLESS;
	else if (rtt->probe == ROCE_PROBE_IN_DOUBT)
		rtt->probe = ROCE_NO_PROBE;
	rtt->probe_start = now;
	if (rtt->backoff)
		roce_rtt_stretch_timeout(rtt);
}

/* When the next probe is due, if packets have been lost lately. */
ktime_t roce_rtt_probe_deadline(const struct roce_rtt *rtt)
{
	return ktime_add_ns(rtt->probe_start, roce_rtt_rto(rtt) << rtt->backoff);
}

unsigned long roce_rtt_ack_timeout(const struct roce_qp *qp)
{
	unsigned long ticks = qp->req.rtt.stretched_ticks;

	if (likely(ticks <= qp->timeout_ticks))
		return qp->timeout_ticks;
	return max(qp->timeout_ticks,
		   min(ticks, ROCE_MAX_TIMEOUT_FACTOR * (qp->timeout_ticks - ROCE_SPARE_TICKS)));
}
