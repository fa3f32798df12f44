// SPDX-License-Identifier: GPL-2.0
/*
 * How much a requester may leave unanswered, and how long it waits.
 *
 * Each loss halves the window, and each window that is answered adds a packet.
 *
 * A NAK needs a later packet to cause it, and the consumer's timeout is as a rule
 * half a second. So after a much shorter silence the requester probes: it repeats
 * its oldest packet alone, and the answer tells what else the peer lacks. A probe
 * uses up no retry.
 *
 * A QP that has met loss is wary until its window has grown to twice what it may
 * use. Only then does it read the clock, to time its round trips and its probes.
 */

#include "roce.h"

#define ROCE_MIN_WINDOW		8
#define ROCE_MAX_WINDOW		256
#define ROCE_CALM_WINDOW	(2 * ROCE_MAX_WINDOW)
#define ROCE_MAX_ACK_INTERVAL	64
#define ROCE_CALM_PATIENCE	(32 * NSEC_PER_MSEC)
#define ROCE_MIN_PATIENCE	(250 * NSEC_PER_USEC)
#define ROCE_MAX_BACKOFF	16

/* Two ACKs or more to a window, so that it keeps moving. */
static void roce_pace_set_window(struct roce_pace *pace, u32 window)
{
	pace->window = window;
	pace->ack_interval = clamp_t(u32, rounddown_pow_of_two(window) / 2, 1,
				     ROCE_MAX_ACK_INTERVAL);
}

static void roce_pace_grant(struct roce_pace *pace, u32 earned)
{
	pace->earned = earned;
	pace->answered = 0;
	pace->wary = earned < ROCE_CALM_WINDOW;
	roce_pace_set_window(pace, min(earned, ROCE_MAX_WINDOW));
}

static u64 roce_pace_patience(const struct roce_pace *pace)
{
	u64 estimate = pace->round_trip + 4ULL * pace->jitter;

	return (estimate ? max_t(u64, estimate, ROCE_MIN_PATIENCE) : ROCE_CALM_PATIENCE) <<
	       pace->backoff;
}

static void roce_pace_calm_down(struct roce_pace *pace)
{
	roce_pace_grant(pace, ROCE_CALM_WINDOW);
	pace->calm_ticks = nsecs_to_jiffies(max_t(u64, roce_pace_patience(pace),
						  ROCE_CALM_PATIENCE)) + 1;
}

void roce_pace_init(struct roce_pace *pace)
{
	*pace = (struct roce_pace) {};
	roce_pace_calm_down(pace);
}

/* An answer to a packet that was repeated could be to either copy, and is not timed. */
static void roce_pace_go_back(struct roce_pace *pace, u32 earned)
{
	roce_pace_grant(pace, earned);
	pace->timing = false;
	pace->probe = ROCE_NO_PROBE;
	pace->since = ktime_get();
}

void roce_pace_lost(struct roce_pace *pace)
{
	roce_pace_go_back(pace, max(min(pace->earned, ROCE_MAX_WINDOW) / 2, ROCE_MIN_WINDOW));
}

/* The window is not cut yet: the peer may only be slow, or its ACK lost. */
void roce_pace_probe(struct roce_pace *pace)
{
	roce_pace_go_back(pace, min(pace->earned, ROCE_MAX_WINDOW));
	roce_pace_set_window(pace, 1);
	pace->probe = ROCE_PROBE_SENT;
	pace->backoff = min(pace->backoff + 1, ROCE_MAX_BACKOFF);
}

/* The packet @psn of a wary QP has gone out for the first time. */
void roce_pace_time(struct roce_pace *pace, u32 psn)
{
	if (pace->timing)
		return;
	pace->timing = true;
	pace->timed_psn = psn;
	pace->timed_at = ktime_get();
}

static void roce_pace_learn(struct roce_pace *pace, s64 nsecs)
{
	s32 sample = clamp_t(s64, nsecs, 1, S32_MAX), error = sample - pace->round_trip;

	if (pace->round_trip) {
		pace->jitter += (abs(error) - pace->jitter) / 4;
		pace->round_trip += error / 8;
	} else {
		pace->jitter = sample / 2;
		pace->round_trip = sample;
	}
	pace->timing = false;
	pace->backoff = 0;
}

/* A wary QP has answers to @count more PSNs, and so to all before @acked. */
void roce_pace_advance(struct roce_pace *pace, u32 acked, u32 count)
{
	pace->since = ktime_get();
	if (pace->probe) {
		pace->probe = ROCE_PROBE_ANSWERED;
		return;
	}
	if (pace->timing && roce_psn_before(pace->timed_psn, acked))
		roce_pace_learn(pace, ktime_sub(pace->since, pace->timed_at));

	pace->answered += count;
	if (pace->answered < pace->earned)
		return;
	if (pace->earned + 1 < ROCE_CALM_WINDOW)
		roce_pace_grant(pace, pace->earned + 1);
	else
		roce_pace_calm_down(pace);
}

/* After the batch that answered a probe. @missing: the peer still lacks some packets. */
void roce_pace_end_probe(struct roce_pace *pace, bool missing)
{
	if (missing)
		roce_pace_lost(pace);
	else
		roce_pace_go_back(pace, pace->earned);
}

/* When a wary QP's silence has lasted too long. */
ktime_t roce_pace_deadline(const struct roce_pace *pace)
{
	return ktime_add_ns(pace->since, roce_pace_patience(pace));
}
