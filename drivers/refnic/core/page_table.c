// SPDX-License-Identifier: GPL-2.0
/*
 * The page table of an MR with on-demand paging. It holds no references: an entry is safe because
 * the notifier takes it out, and waits for the copies, before the kernel changes the page's PTE.
 * The table takes about 9 bytes for each page in use, and up to 576 a level for an isolated page.
 *
 * ib_umem_odp does not fit. Its table is under a mutex, which a softirq cannot take, it allocates
 * an entry for every page at once and charges nobody, and in Linux 6.12 it maps pages for DMA.
 * Nor does hmm_range_fault(), which is for devices: it gives out pages that the CPU cannot reach,
 * such as those of memfd_secret(), and leaves a writable page clean. get_user_pages_remote()
 * refuses the first and dirties the second, and nothing cleans a page without notifying us.
 */

#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "odp.h"

/* The most pages that are entered or taken out under one hold of the lock. */
#define REFNIC_PAGE_BATCH	64

/* The tag of an entry whose page may be written. */
#define REFNIC_PAGE_WRITABLE	1

/* Returns how many it took out. */
static unsigned int refnic_page_table_erase(struct refnic_odp *odp, struct refnic_pages pages)
{
	unsigned int count = 0;
	unsigned long index;
	void *entry;

	lockdep_assert_held(&odp->table.xa_lock);

	write_lock(&odp->copies);
	xa_for_each_range(&odp->table, index, entry, pages.first, pages.end - 1) {
		__xa_erase(&odp->table, index);
		if (++count == REFNIC_PAGE_BATCH)
			break;
	}
	write_unlock(&odp->copies);
	return count;
}

/* It needs only spinning locks, so it also serves the OOM reaper, which must not block. */
static bool refnic_page_table_invalidate(struct mmu_interval_notifier *notifier,
					 const struct mmu_notifier_range *range, unsigned long seq)
{
	struct refnic_odp *odp = container_of(notifier, struct refnic_odp, notifier);
	const struct refnic_pages pages = {
		.first = (max(range->start, odp->start) - odp->start) >> PAGE_SHIFT,
		.end = ((range->end - 1 - odp->start) >> PAGE_SHIFT) + 1,
	};
	unsigned int count;

	do {
		xa_lock_bh(&odp->table);
		mmu_interval_set_seq(notifier, seq);
		count = refnic_page_table_erase(odp, pages);
		xa_unlock_bh(&odp->table);

		refnic_count(odp->mr->ibmr.device, REFNIC_INVALIDATED_PAGES, count);
		if (mmu_notifier_range_blockable(range))
			cond_resched();
	} while (count == REFNIC_PAGE_BATCH);
	return true;
}

static const struct mmu_interval_notifier_ops refnic_page_table_ops = {
	.invalidate = refnic_page_table_invalidate,
};

/* For the memory of the calling process. */
int refnic_page_table_init(struct refnic_odp *odp)
{
	xa_init_flags(&odp->table, XA_FLAGS_LOCK_BH | XA_FLAGS_ACCOUNT);
	rwlock_init(&odp->copies);
	return mmu_interval_notifier_insert(&odp->notifier, current->mm, odp->start,
					    odp->nr_pages << PAGE_SHIFT, &refnic_page_table_ops);
}

/* No copy is running, and nothing is filling the table. */
void refnic_page_table_exit(struct refnic_odp *odp)
{
	const struct refnic_pages all = { 0, odp->nr_pages };
	unsigned int count;

	mmu_interval_notifier_remove(&odp->notifier);
	/* xa_destroy() would free a table of any size with interrupts off. */
	do {
		xa_lock_bh(&odp->table);
		count = refnic_page_table_erase(odp, all);
		xa_unlock_bh(&odp->table);
		cond_resched();
	} while (count == REFNIC_PAGE_BATCH);
	xa_destroy(&odp->table);
}

/* Fails with -EAGAIN if there was an invalidation since @seq, which may have outdated @found. */
static int refnic_page_table_enter(struct refnic_odp *odp, unsigned long first,
				   struct page **found, long count, bool write, unsigned long seq)
{
	XA_STATE(xas, &odp->table, first);
	long done = 0;

	do {
		xas_lock_bh(&xas);
		if (mmu_interval_read_retry(&odp->notifier, seq))
			xas_set_err(&xas, -EAGAIN);
		while (done < count && !xas_error(&xas)) {
			void *entry = xa_tag_pointer(found[done], write ? REFNIC_PAGE_WRITABLE : 0);

			xas_set(&xas, first + done);
			/* An entry that is there has the same page, and may have more rights. */
			if (write || !xas_load(&xas))
				xas_store(&xas, entry);
			done += !xas_error(&xas);
		}
		xas_unlock_bh(&xas);
	} while (xas_nomem(&xas, GFP_KERNEL));
	return xas_error(&xas);
}

/* Enters some pages from the start of @pages. Returns how many, or an error. */
static long refnic_page_table_fill_batch(struct refnic_odp *odp, struct refnic_pages pages,
					 unsigned int flags)
{
	unsigned long seq = mmu_interval_read_begin(&odp->notifier);
	struct mm_struct *mm = odp->notifier.mm;
	struct page *found[REFNIC_PAGE_BATCH];
	long count;
	int err;

	/* The lock is never dropped in between, so a userfaultfd fails us and cannot hold us. */
	if (mmap_read_lock_killable(mm))
		return -EINTR;
	count = get_user_pages_remote(mm, odp->start + (pages.first << PAGE_SHIFT),
				      min(pages.end - pages.first, ARRAY_SIZE(found)), flags, found,
				      NULL);
	mmap_read_unlock(mm);
	if (count <= 0)
		return count == -ENOMEM || count == -EINTR ? count : -EFAULT;

	for (long i = 0; i < count && (flags & FOLL_WRITE); i++)
		if (READ_ONCE(odp->mr->persistent) && !refnic_page_is_persistent(found[i]))
			WRITE_ONCE(odp->mr->persistent, false);
	err = refnic_page_table_enter(odp, pages.first, found, count, flags & FOLL_WRITE, seq);
	release_pages(found, count);
	return err ?: count;
}

static long refnic_page_table_fill_all(struct refnic_odp *odp, struct refnic_pages pages,
				       unsigned int flags)
{
	long entered = 0;

	while (pages.first < pages.end) {
		long count;

		if (READ_ONCE(odp->closing))
			return -ECANCELED;
		if (fatal_signal_pending(current))
			return -EINTR;

		count = refnic_page_table_fill_batch(odp, pages, flags);
		if (count > 0) {
			pages.first += count;
			entered += count;
		} else if (count == -EFAULT && (flags & FOLL_NOFAULT)) {
			pages.first++;
		} else if (count != -EAGAIN) {
			return count;
		}
		cond_resched();
	}
	return entered;
}

/*
 * Faults @pages in and enters them, for writing with FOLL_WRITE. With FOLL_NOFAULT it passes over
 * those that the process does not have. Returns how many it entered, or an error. Sleeps.
 */
long refnic_page_table_fill(struct refnic_odp *odp, struct refnic_pages pages, unsigned int flags)
{
	struct mm_struct *mm = odp->notifier.mm;
	struct mem_cgroup *memcg, *outer;
	long entered;

	/* The process may have exited while a child of it keeps the MR. */
	if (!mmget_not_zero(mm))
		return -EFAULT;

	/* The process pays for this table and for its own, although a worker makes them. */
	memcg = get_mem_cgroup_from_mm(mm);
	outer = set_active_memcg(memcg);
	entered = refnic_page_table_fill_all(odp, pages, flags);
	set_active_memcg(outer);
	mem_cgroup_put(memcg);

	/* The last reference tears the process down, which is no work for our caller. */
	mmput_async(mm);
	return entered;
}

/* The first of @pages that the table lacks for this access, or their end. */
unsigned long refnic_page_table_missing(struct refnic_odp *odp, struct refnic_pages pages,
					bool write)
{
	lockdep_assert_held_read(&odp->copies);

	for (; pages.first < pages.end; pages.first++) {
		void *entry = xa_load(&odp->table, pages.first);

		if (!entry || (write && xa_pointer_tag(entry) != REFNIC_PAGE_WRITABLE))
			break;
	}
	return pages.first;
}

struct page *refnic_page_table_get(struct refnic_odp *odp, unsigned long index)
{
	lockdep_assert_held_read(&odp->copies);
	return xa_untag_pointer(xa_load(&odp->table, index));
}
