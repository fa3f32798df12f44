// SPDX-License-Identifier: GPL-2.0
/* The one task: its context, its log, its random numbers, and its copies to user space. */

#include <linux/prandom.h>
#include <linux/sched/signal.h>

#define STDERR	2

struct pcpu_hot pcpu_hot;
struct cpuinfo_x86 boot_cpu_data;
bool static_key_initialized = true;
struct cpumask __cpu_possible_mask = { { 1 } };

static unsigned long interrupt_flags = ARCH_IRQ_ENABLED;
static struct rnd_state random_state;
static bool logging;

/* The handlers of libFuzzer and ASan save the input. A WARN() reaches them as SIGILL. */
const char *__asan_default_options(void)
{
	return "handle_sigill=1:detect_leaks=0:quarantine_size_mb=16:max_malloc_fill_size=65536";
}

void check_failed(const char *file, int line, const char *condition)
{
	dprintf(STDERR, "%s:%d: check failed: %s\n", file, line, condition);
	abort();
}

void task_init(void)
{
	static struct mm_struct mm = { .mm_count = ATOMIC_INIT(1) };
	static struct signal_struct signal = { .rlim[RLIMIT_MEMLOCK].rlim_cur = SZ_1M };
	static struct task_struct task = { .flags = PF_KTHREAD, .mm = &mm, .signal = &signal };

	pcpu_hot.current_task = &task;
	pcpu_hot.preempt_count = PREEMPT_ENABLED;
	logging = getenv("FUZZ_LOG");
}

unsigned long arch_local_save_flags(void)
{
	return interrupt_flags;
}

void arch_local_irq_restore(unsigned long flags)
{
	interrupt_flags = flags;
}

void __local_bh_enable_ip(unsigned long ip, unsigned int count)
{
	check(!irqs_disabled());
	preempt_count_sub(count);
}

void __might_resched(const char *file, int line, unsigned int offsets)
{
	if (preempt_count() || irqs_disabled())
		check_failed(file, line, "the context may sleep");
}

void __might_sleep(const char *file, int line)
{
	__might_resched(file, line, 0);
}

/* There is no other task that could unlock it. */
void mutex_lock(struct mutex *mutex)
{
	might_sleep();
	check(!atomic_long_xchg(&mutex->owner, 1));
}

void mutex_unlock(struct mutex *mutex)
{
	check(atomic_long_xchg(&mutex->owner, 0));
}

void __mutex_init(struct mutex *mutex, const char *name, struct lock_class_key *key)
{
	atomic_long_set(&mutex->owner, 0);
}

/* The C library does not know the kernel's extensions of %p, and prints the pointer. */
int _printk(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (logging)
		vdprintf(STDERR, format, args);
	va_end(args);
	return 0;
}

void __warn_printk(const char *format, ...) __alias(_printk);

void ibdev_notice(const struct ib_device *ibdev, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (logging)
		vdprintf(STDERR, format, args);
	va_end(args);
}

void ibdev_info(const struct ib_device *ibdev, const char *format, ...) __alias(ibdev_notice);
void ibdev_warn(const struct ib_device *ibdev, const char *format, ...) __alias(ibdev_notice);

/* The clock stands still here, so an interval never ends. A limit on the log is left out. */
int ___ratelimit(struct ratelimit_state *limit, const char *function)
{
	return !(limit->flags & RATELIMIT_MSG_ON_RELEASE) || limit->printed++ < limit->burst;
}

/* Each input meets the same keys and QP numbers. */
void random_restart(void)
{
	prandom_seed_state(&random_state, 1);
}

u32 get_random_u32(void)
{
	return prandom_u32_state(&random_state);
}

u16 get_random_u16(void)
{
	return get_random_u32();
}

unsigned long _copy_to_user(void __user *to, const void *from, unsigned long size)
{
	memcpy((__force void *)to, from, size);
	return 0;
}

unsigned long _copy_from_user(void *to, const void __user *from, unsigned long size)
{
	memcpy(to, (__force const void *)from, size);
	return 0;
}

void iov_iter_kvec(struct iov_iter *iter, unsigned int direction, const struct kvec *vec,
		   unsigned long count, size_t size)
{
	check(count == 1);
	*iter = (struct iov_iter) { .iter_type = ITER_UBUF, .ubuf = vec->iov_base, .count = size };
}

void iov_iter_bvec(struct iov_iter *iter, unsigned int direction, const struct bio_vec *vec,
		   unsigned long count, size_t size)
{
	iov_iter_kvec(iter, direction, &(struct kvec) { bvec_virt((void *)vec) }, count, size);
}

size_t _copy_from_iter(void *to, size_t size, struct iov_iter *iter)
{
	memcpy(to, iter->ubuf + iter->iov_offset, size);
	iter->iov_offset += size;
	iter->count -= size;
	return size;
}

/* lib/string.c would replace the functions that ASan and libFuzzer watch. */
ssize_t sized_strscpy(char *to, const char *from, size_t size)
{
	size_t length = snprintf(to, size, "%s", from);

	return length < size ? length : -E2BIG;
}

/* @name is that of a module's parameter. */
void set_parameter(const char *name, const char *value)
{
	const struct kernel_param *param = __start___param;

	while (strcmp(param->name + strlen(MODULE_PARAM_PREFIX), name))
		check(++param < __stop___param);
	check(!param->ops->set(value, param));
}

/* What the linker puts in place of each function in the file no-ops. */
long no_op(void)
{
	return 0;
}
