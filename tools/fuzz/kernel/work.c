// SPDX-License-Identifier: GPL-2.0
/*
 * Work items, timers and RCU. Nothing runs by itself: the fuzzer calls run_work() and
 * pass_time(), so an input always does the same.
 */

/* More runs than this, with no input and no time between them, never end. */
#define MAX_RUNS	10000
/* A timer that keeps starting itself would make a long wait slow, so after these it is late. */
#define MAX_EXPIRIES	50
#define MAX_TIMERS	32

/* What work->data holds, beside the bits of INIT_WORK(). */
#define WORK_SOFTIRQ	WORK_STRUCT_PENDING
#define WORK_DISABLED	BIT(WORK_OFFQ_DISABLE_SHIFT)

struct deadline {
	void *timer;
	void (*expire)(void *timer);
	ktime_t when;
};

typeof(jiffies) jiffies;
struct workqueue_struct *system_wq, *system_percpu_wq;
struct workqueue_struct *system_bh_wq = (void *)&system_bh_wq;

static LIST_HEAD(queued_work);
static struct work_struct *running_work;
static struct deadline deadlines[MAX_TIMERS];
static struct rcu_head *rcu_callbacks;
static ktime_t now;

struct workqueue_struct *alloc_workqueue(const char *name, unsigned int flags, int active, ...)
{
	return (void *)&queued_work;
}

static bool work_is_disabled(struct work_struct *work)
{
	return atomic_long_read(&work->data) & WORK_OFFQ_DISABLE_MASK;
}

bool queue_work_on(int cpu, struct workqueue_struct *wq, struct work_struct *work)
{
	if (work_is_disabled(work) || !list_empty(&work->entry))
		return false;
	if (wq == system_bh_wq)
		atomic_long_or(WORK_SOFTIRQ, &work->data);
	list_add_tail(&work->entry, &queued_work);
	return true;
}

bool cancel_work_sync(struct work_struct *work)
{
	bool queued = !list_empty(&work->entry);

	list_del_init(&work->entry);
	return queued;
}

bool disable_work_sync(struct work_struct *work)
{
	check(work != running_work);
	atomic_long_add(WORK_DISABLED, &work->data);
	return cancel_work_sync(work);
}

bool enable_work(struct work_struct *work)
{
	atomic_long_sub(WORK_DISABLED, &work->data);
	return !work_is_disabled(work);
}

bool flush_work(struct work_struct *work)
{
	int context = atomic_long_read(&work->data) & WORK_SOFTIRQ ? SOFTIRQ_OFFSET : 0;
	struct work_struct *waiting = running_work;

	might_sleep();
	check(work != running_work);
	if (!cancel_work_sync(work))
		return false;
	running_work = work;
	preempt_count_add(context);
	work->func(work);
	preempt_count_sub(context);
	running_work = waiting;
	/* Fails if the work item has left a lock held. */
	might_sleep();
	return true;
}

struct work_struct *current_work(void)
{
	return running_work;
}

void call_rcu(struct rcu_head *head, rcu_callback_t callback)
{
	*head = (struct rcu_head) { rcu_callbacks, callback };
	rcu_callbacks = head;
}

void synchronize_rcu(void)
{
	might_sleep();
	while (rcu_callbacks) {
		struct rcu_head *head = rcu_callbacks;

		rcu_callbacks = head->next;
		if (__is_kvfree_rcu_offset((unsigned long)head->func))
			kfree((void *)head - (unsigned long)head->func);
		else
			head->func(head);
	}
}

void run_work(void)
{
	for (int runs = 0; !list_empty(&queued_work); runs++) {
		check(runs < MAX_RUNS);
		flush_work(list_first_entry(&queued_work, struct work_struct, entry));
	}
	synchronize_rcu();
}

/* With NULL, finds a free entry. */
static struct deadline *deadline_of(const void *timer)
{
	for (struct deadline *each = deadlines; each < deadlines + MAX_TIMERS; each++)
		if (each->timer == timer)
			return each;
	return NULL;
}

static void deadline_set(void *timer, void (*expire)(void *timer), ktime_t when)
{
	struct deadline *deadline = checked(deadline_of(timer) ?: deadline_of(NULL));

	*deadline = (struct deadline) { timer, expire, when };
}

static bool deadline_cancel(const void *timer)
{
	struct deadline *deadline = deadline_of(timer);

	if (deadline)
		deadline->timer = NULL;
	return deadline;
}

static struct deadline *deadline_first(ktime_t end)
{
	struct deadline *first = NULL;

	for (struct deadline *each = deadlines; each < deadlines + MAX_TIMERS; each++)
		if (each->timer && each->when <= (first ? first->when : end))
			first = each;
	return first;
}

static void clock_set(ktime_t when)
{
	now = max(now, when);
	jiffies = now / TICK_NSEC;
}

void pass_time(u64 nanoseconds)
{
	ktime_t end = now + nanoseconds;
	struct deadline *first;

	run_work();
	for (int expiries = 0; (first = deadline_first(end)); expiries++) {
		check(expiries < MAX_RUNS);
		clock_set(expiries < MAX_EXPIRIES ? first->when : end);
		preempt_count_add(SOFTIRQ_OFFSET);
		first->expire(xchg(&first->timer, NULL));
		preempt_count_sub(SOFTIRQ_OFFSET);
		run_work();
	}
	clock_set(end);
}

/* Between inputs, when no timer may be left. */
void clock_restart(void)
{
	check(!deadline_first(KTIME_MAX));
	now = 0;
	clock_set(NSEC_PER_SEC);
}

ktime_t ktime_get(void)
{
	return now;
}

u64 local_clock(void)
{
	return now;
}

unsigned long nsecs_to_jiffies(u64 nanoseconds)
{
	return nanoseconds / TICK_NSEC;
}

unsigned long __msecs_to_jiffies(const unsigned int milliseconds)
{
	return _msecs_to_jiffies(milliseconds);
}

unsigned long __usecs_to_jiffies(const unsigned int microseconds)
{
	return _usecs_to_jiffies(microseconds);
}

void init_timer_key(struct timer_list *timer, void (*function)(struct timer_list *timer),
		    unsigned int flags, const char *name, struct lock_class_key *key)
{
	*timer = (struct timer_list) { .function = function };
}

static void timer_expire(void *expired)
{
	struct timer_list *timer = expired;

	timer->function(timer);
}

/* As in the kernel, a time that has passed means the next tick. */
int timer_reduce(struct timer_list *timer, unsigned long expires)
{
	ktime_t when = max(expires, jiffies + 1) * TICK_NSEC;
	const struct deadline *old = deadline_of(timer);

	if (timer->function && (!old || when < old->when))
		deadline_set(timer, timer_expire, when);
	return !!old;
}

int timer_shutdown_sync(struct timer_list *timer)
{
	timer->function = NULL;
	return deadline_cancel(timer);
}

void delayed_work_timer_fn(struct timer_list *timer)
{
	queue_work(NULL, &container_of(timer, struct delayed_work, timer)->work);
}

bool queue_delayed_work_on(int cpu, struct workqueue_struct *wq, struct delayed_work *work,
			   unsigned long delay)
{
	if (work_is_disabled(&work->work) || !list_empty(&work->work.entry) ||
	    deadline_of(&work->timer))
		return false;
	return delay ? !timer_reduce(&work->timer, jiffies + delay) : queue_work(wq, &work->work);
}

bool mod_delayed_work_on(int cpu, struct workqueue_struct *wq, struct delayed_work *work,
			 unsigned long delay)
{
	bool pending = deadline_cancel(&work->timer) || cancel_work_sync(&work->work);

	queue_delayed_work(wq, work, delay);
	return pending;
}

bool disable_delayed_work(struct delayed_work *work)
{
	atomic_long_add(WORK_DISABLED, &work->work.data);
	return deadline_cancel(&work->timer) || cancel_work_sync(&work->work);
}

void hrtimer_init(struct hrtimer *timer, clockid_t clock, enum hrtimer_mode mode)
{
	memset(timer, 0, sizeof(*timer));
}

static void hrtimer_expire(void *expired)
{
	struct hrtimer *timer = expired;

	timer->state = HRTIMER_STATE_INACTIVE;
	check(timer->function(timer) == HRTIMER_NORESTART);
}

void hrtimer_start_range_ns(struct hrtimer *timer, ktime_t when, u64 slack,
			    const enum hrtimer_mode mode)
{
	hrtimer_set_expires(timer, mode & HRTIMER_MODE_REL ? now + when : when);
	timer->state = HRTIMER_STATE_ENQUEUED;
	deadline_set(timer, hrtimer_expire, hrtimer_get_expires(timer));
}

int hrtimer_cancel(struct hrtimer *timer)
{
	timer->state = HRTIMER_STATE_INACTIVE;
	return deadline_cancel(timer);
}
