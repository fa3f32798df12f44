// SPDX-License-Identifier: GPL-2.0
/*
 * The doorbell of a process.
 *
 * A process may poll and never sleep, so its post starts the engine at once. But then each
 * small message crosses the network stack alone, and has an ACK of its own. So when a process
 * posts in a burst, the doorbell waits for more requests, and they share one skb.
 *
 * A burst is a row of posts that ask for no completion, and follow each other more quickly than
 * the engine sends one. A post that asks for a completion rings at once, and so does any that
 * comes after a pause, unless a batch has just gone. A request is at most REFNIC_BURST_DELAY late.
 */

#include <linux/sched/clock.h>

#include "core.h"

#define REFNIC_BURST_THRESHOLD	8	/* posts that ring at once, before the first waits */
#define REFNIC_BURST_BATCH	16
#define REFNIC_BURST_DELAY	(50 * NSEC_PER_USEC)
/* A process that is preempted in a burst shows twice: to the timer, and at its next post. */
#define REFNIC_BURST_PAUSES	2

/* @posts lies above the threshold by the pauses that a burst may still outlast. */
static void refnic_burst_confirm(struct refnic_burst *burst)
{
	burst->posts = REFNIC_BURST_THRESHOLD + REFNIC_BURST_PAUSES;
}

static void refnic_burst_pause(struct refnic_burst *burst)
{
	burst->posts = burst->posts > REFNIC_BURST_THRESHOLD ? burst->posts - 1 : 0;
}

/* The process has stopped posting, unless so many wait that it is only too slow for a batch. */
static enum hrtimer_restart refnic_burst_timer(struct hrtimer *timer)
{
	struct refnic_qp *qp = container_of(timer, struct refnic_qp, burst.timer);
	struct refnic_burst *burst = &qp->burst;
	unsigned long flags;

	spin_lock_irqsave(&burst->lock, flags);
	if (burst->waiting) {
		burst->sent_batch = burst->waiting >= REFNIC_BURST_THRESHOLD;
		if (burst->sent_batch)
			refnic_burst_confirm(burst);
		else
			refnic_burst_pause(burst);
		burst->waiting = 0;
		refnic_engine_kick(&qp->ibqp);
	}
	spin_unlock_irqrestore(&burst->lock, flags);
	return HRTIMER_NORESTART;
}

/* Counts a post, and returns for how many posts the doorbell rings now. */
static u32 refnic_burst_add(struct refnic_burst *burst, bool urgent, u64 now)
{
	bool paused;
	u32 due;

	lockdep_assert_held(&burst->lock);

	/* A pause behind a batch may be the time that a peer on this host took for it. */
	paused = !burst->sent_batch &&
		 now - READ_ONCE(burst->last_post) > READ_ONCE(burst->run_time);
	if (paused)
		refnic_burst_pause(burst);
	else if (!urgent && burst->posts < REFNIC_BURST_THRESHOLD)
		burst->posts++;

	due = ++burst->waiting;
	burst->sent_batch = false;
	if (due == REFNIC_BURST_BATCH)
		refnic_burst_confirm(burst);
	if (urgent || paused || burst->posts < REFNIC_BURST_THRESHOLD ||
	    due == REFNIC_BURST_BATCH) {
		burst->sent_batch = due > 1;
		burst->waiting = 0;
		return due;
	}
	if (due == 1)
		hrtimer_start(&burst->timer, REFNIC_BURST_DELAY, HRTIMER_MODE_REL);
	return 0;
}

/* With @urgent, somebody will wait for a request of this post. The times are only a guide. */
void refnic_burst_ring(struct refnic_qp *qp, bool urgent)
{
	struct refnic_burst *burst = &qp->burst;
	u64 start, end;
	u32 due;

	start = local_clock();
	end = start;
	spin_lock_irq(&burst->lock);
	due = refnic_burst_add(burst, urgent, start);
	spin_unlock_irq(&burst->lock);
	if (due) {
		refnic_engine_kick(&qp->ibqp);
		/* An engine's thread that is about to displace us is part of the post's cost. */
		if (qp->engine_wq != system_bh_wq)
			cond_resched();
		end = local_clock();
	}
	if (due == 1)
		WRITE_ONCE(burst->run_time, end - start);
	WRITE_ONCE(burst->last_post, end);
}

/* Rings for the requests that wait. */
void refnic_burst_flush(struct refnic_qp *qp)
{
	bool waiting;

	scoped_guard(spinlock_irqsave, &qp->burst.lock)
		waiting = qp->burst.waiting;
	if (waiting)
		refnic_engine_kick(&qp->ibqp);
}

void refnic_burst_init(struct refnic_burst *burst)
{
	spin_lock_init(&burst->lock);
	hrtimer_setup(&burst->timer, refnic_burst_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
}

/* Only posts start the timer, and the consumer has given up the QP. */
void refnic_burst_exit(struct refnic_burst *burst)
{
	hrtimer_cancel(&burst->timer);
}
