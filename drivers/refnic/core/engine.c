// SPDX-License-Identifier: GPL-2.0
/*
 * The engine of a QP.
 *
 * A work item never runs twice at once, and runs again if it was queued while
 * running. That is all the exclusion that the protocol needs. A kick carries no
 * reason: each run looks at every queue and deadline.
 */

#include <linux/interrupt.h>

#include "core.h"

void refnic_qp_raise(struct refnic_qp *qp, enum ib_event_type event)
{
	refnic_assert_engine(qp);
	__set_bit(event, &qp->events);
}
EXPORT_SYMBOL_NS_GPL(refnic_qp_raise, REFNIC_INTERNAL);

static void refnic_engine_deliver(struct ib_qp *ibqp, enum ib_event_type type)
{
	struct ib_event event = { .device = ibqp->device, .event = type };
	struct ib_srq *srq = ibqp->srq;

	if (type != IB_EVENT_SRQ_LIMIT_REACHED) {
		event.element.qp = ibqp;
		ibqp->event_handler(&event, ibqp->qp_context);
	} else if (srq->event_handler) {
		event.element.srq = srq;
		srq->event_handler(&event, srq->srq_context);
	}
}

static void refnic_engine_run(struct work_struct *work)
{
	struct refnic_qp *qp = container_of(work, struct refnic_qp, engine);
	struct ib_qp *ibqp = &qp->ibqp;
	unsigned long events;
	unsigned int event;
	bool more;

	lock_map_acquire_try(&qp->engine_map);
	if (unlikely(READ_ONCE(qp->alarms)))
		refnic_inject_take_alarms(qp);
	more = to_refnic_dev(ibqp->device)->transport->qp_progress(qp);
	refnic_qp_settle(qp);
	events = qp->events;
	qp->events = 0;
	lock_map_release(&qp->engine_map);

	/* Handlers expect an interrupt, on whose return the softirqs that they raise run. */
	local_bh_disable();
	refnic_cq_notify(ibqp->recv_cq);
	refnic_cq_notify(ibqp->send_cq);
	for_each_set_bit(event, &events, BITS_PER_LONG)
		refnic_engine_deliver(ibqp, event);
	local_bh_enable();

	/* To the back of the queue, so that other QPs get their turn. */
	if (more)
		queue_work(qp->engine_wq, work);
}

/* Any context. */
void refnic_engine_kick(struct refnic_qp *qp)
{
	/* A softirq raised from a task would wait for ksoftirqd. This runs it now. */
	bool run_now = in_task() && !irqs_disabled();

	if (run_now)
		local_bh_disable();
	queue_work(qp->engine_wq, &qp->engine);
	if (run_now)
		local_bh_enable();
}
EXPORT_SYMBOL_NS_GPL(refnic_engine_kick, REFNIC_INTERNAL);

static void refnic_engine_doorbell(struct work_struct *work)
{
	refnic_engine_kick(container_of(work, struct refnic_qp, doorbell));
}

/*
 * A kick for a post. A task in the kernel often has more to post, and sleeps
 * when it has none. A thread behind it then finds all of that as one batch. A
 * process may poll instead, and would keep such a thread waiting.
 */
void refnic_engine_ring(struct refnic_qp *qp)
{
	if (qp->doorbell_wq && in_task() && !refnic_qp_is_user(qp))
		queue_work(qp->doorbell_wq, &qp->doorbell);
	else
		refnic_engine_kick(qp);
}

/*
 * Asks for a run no later than @when. An earlier request wins and the later one
 * is forgotten, so each run asks again for the deadlines that it still has.
 */
void refnic_engine_kick_at(struct refnic_qp *qp, unsigned long when)
{
	timer_reduce(&qp->timer, when);
}
EXPORT_SYMBOL_NS_GPL(refnic_engine_kick_at, REFNIC_INTERNAL);

static void refnic_engine_timer(struct timer_list *timer)
{
	refnic_engine_kick(container_of(timer, struct refnic_qp, timer));
}

/* The same, for the engine, and for a wait of less than a tick. It costs more. */
void refnic_engine_kick_exactly(struct refnic_qp *qp, ktime_t when)
{
	struct hrtimer *timer = &qp->fine_timer;

	refnic_assert_engine(qp);

	if (!hrtimer_is_queued(timer) || ktime_before(when, hrtimer_get_expires(timer)))
		hrtimer_start(timer, when, HRTIMER_MODE_ABS);
}
EXPORT_SYMBOL_NS_GPL(refnic_engine_kick_exactly, REFNIC_INTERNAL);

static enum hrtimer_restart refnic_engine_fine_timer(struct hrtimer *timer)
{
	refnic_engine_kick(container_of(timer, struct refnic_qp, fine_timer));
	return HRTIMER_NORESTART;
}

/*
 * A card would have begun what was posted, and consumers do post a last word and hang
 * up. So a run that is due still happens. The caller may be a worker that reclaim
 * depends on, which must not flush a softirq's work, so it makes that run itself.
 */
static void refnic_engine_disable(struct refnic_qp *qp)
{
	bool softirq = qp->engine_wq == system_bh_wq;

	flush_work(&qp->doorbell);
	if (!softirq)
		flush_work(&qp->engine);
	if (disable_work_sync(&qp->engine) && softirq) {
		local_bh_disable();
		refnic_engine_run(&qp->engine);
		local_bh_enable();
	}
}

/* Makes the caller the engine's owner. Sleeps. */
void refnic_engine_pause(struct refnic_qp *qp)
{
	mutex_lock(&qp->pause_mutex);
	refnic_engine_disable(qp);
	lock_map_acquire_try(&qp->engine_map);
}
EXPORT_SYMBOL_NS_GPL(refnic_engine_pause, REFNIC_INTERNAL);

void refnic_engine_resume(struct refnic_qp *qp)
{
	/* Flush now: a drain posts straight after its move to the error state. */
	refnic_qp_settle(qp);
	lock_map_release(&qp->engine_map);
	enable_work(&qp->engine);
	mutex_unlock(&qp->pause_mutex);
	/* Stands for every kick that came while the work was disabled. */
	refnic_engine_kick(qp);
}
EXPORT_SYMBOL_NS_GPL(refnic_engine_resume, REFNIC_INTERNAL);

void refnic_engine_init(struct refnic_qp *qp)
{
	static struct lock_class_key key;

	__INIT_WORK_KEY(&qp->engine, refnic_engine_run, 0,
			to_refnic_dev(qp->ibqp.device)->transport->engine_key);
	INIT_WORK(&qp->doorbell, refnic_engine_doorbell);
	timer_setup(&qp->timer, refnic_engine_timer, 0);
	hrtimer_setup(&qp->fine_timer, refnic_engine_fine_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	mutex_init(&qp->pause_mutex);
	lockdep_init_map(&qp->engine_map, "refnic_engine", &key, 0);
}

/* On return the engine is not running, and neither a kick nor a timer starts it. */
void refnic_engine_stop(struct refnic_qp *qp)
{
	refnic_engine_disable(qp);
	disable_work_sync(&qp->doorbell);
	timer_shutdown_sync(&qp->timer);
	hrtimer_cancel(&qp->fine_timer);
}
