// SPDX-License-Identifier: GPL-2.0
/*
 * Fairness between the LUNs of a session.
 *
 * A command that finds no free key, bounce memory or CmdSN is requeued, and the block
 * layer retries it every few milliseconds. Smaller commands of a busy LUN would take
 * whatever comes free in between, for ever. So its LUN joins the starved list, and no
 * other command is sent until the first LUN on the list has sent its requeued one.
 *
 * dm-multipath frees a requeued command and sends a new clone of it, perhaps down
 * another path. So a clone is recognised by its length, and its LUN keeps its place on
 * the list only briefly.
 */

#include "siser.h"
#include "scsi_private.h"

/* The first starved LUN stops blocking the others if no older command ends for this long. */
#define SISER_STALL_TIME	HZ
/* After this long it blocks them again, since newer commands may hold what it needs by now. */
#define SISER_STALL_RETRY	(10 * HZ)
/* How long a clone keeps its LUN's place: several of the block layer's retry intervals. */
#define SISER_CLONE_TIME	(HZ / 25)

static struct siser_lun *siser_first_starved(struct siser_queue *queue)
{
	lockdep_assert_held(&queue->lock);
	return list_first_entry_or_null(&queue->starved, struct siser_lun, starved_entry);
}

static void siser_begin_wait(struct siser_queue *queue)
{
	lockdep_assert_held(&queue->lock);
	WRITE_ONCE(queue->wait_start, jiffies);
	WRITE_ONCE(queue->last_progress, jiffies);
}

static void siser_leave_starved(struct siser_queue *queue, struct siser_lun *lun)
{
	bool was_first = siser_first_starved(queue) == lun;

	list_del_init(&lun->starved_entry);
	if (was_first && !list_empty(&queue->starved)) {
		siser_begin_wait(queue);
		blk_mq_run_hw_queues(siser_first_starved(queue)->sdev->request_queue, true);
	}
}

/* Could @sc be the command that its LUN is waiting to send? */
static bool siser_is_retry(const struct siser_lun *lun, struct scsi_cmnd *sc)
{
	return siser_scsi_was_requeued(sc) ||
	       (!list_empty(&lun->starved_entry) && siser_scsi_may_be_clone(sc) &&
		scsi_bufflen(sc) >= READ_ONCE(lun->starved_length));
}

static void siser_join_starved(struct siser_queue *queue, struct siser_lun *lun,
			       struct scsi_cmnd *sc, bool retry)
{
	unsigned long keep = siser_scsi_may_be_clone(sc) ? SISER_CLONE_TIME : SISER_STALL_TIME;

	spin_lock_bh(&queue->lock);
	if (list_empty(&lun->starved_entry)) {
		list_add_tail(&lun->starved_entry, &queue->starved);
		WRITE_ONCE(lun->starved_length, scsi_bufflen(sc));
		lun->starved_until = jiffies + keep;
		if (list_is_singular(&queue->starved))
			siser_begin_wait(queue);
	} else if (retry) {
		lun->starved_until = jiffies + keep;
	}
	spin_unlock_bh(&queue->lock);
}

/* The commands of a hung LUN will not free their resources soon, so waiting is useless. */
static bool siser_is_stalled(struct siser_queue *queue)
{
	lockdep_assert_held(&queue->lock);
	if (time_is_before_jiffies(READ_ONCE(queue->last_progress) + SISER_STALL_RETRY))
		siser_begin_wait(queue);
	return time_is_before_jiffies(READ_ONCE(queue->last_progress) + SISER_STALL_TIME);
}

static bool siser_must_wait(struct siser_queue *queue, struct siser_lun *lun, bool retry)
{
	struct siser_lun *first;

	lockdep_assert_held(&queue->lock);
	/* A requeued command can end without the driver being told, so entries expire. */
	while ((first = siser_first_starved(queue)) && time_is_before_jiffies(first->starved_until))
		siser_leave_starved(queue, first);

	if (!first || siser_is_stalled(queue))
		return false;
	if (first == lun)
		return !retry;

	blk_mq_run_hw_queues(first->sdev->request_queue, true);
	return true;
}

void siser_queue_remove(struct siser_queue *queue, struct siser_lun *lun)
{
	spin_lock_bh(&queue->lock);
	siser_leave_starved(queue, lun);
	spin_unlock_bh(&queue->lock);
}

void siser_queue_completed(struct siser_queue *queue, const struct scsi_cmnd *sc)
{
	if (unlikely(!list_empty(&queue->starved)) &&
	    time_before_eq(sc->jiffies_at_alloc, READ_ONCE(queue->wait_start)))
		WRITE_ONCE(queue->last_progress, jiffies);
}

static COMPAT_QC_STATUS siser_queue_in_turn(struct Scsi_Host *shost, struct siser_lun *lun,
					    struct scsi_cmnd *sc)
{
	struct siser_queue *queue = &siser_session_of(sc->device)->queue;
	COMPAT_QC_STATUS status = SCSI_MLQUEUE_TARGET_BUSY;
	bool retry = siser_is_retry(lun, sc), wait = false;

	if (unlikely(!list_empty(&queue->starved))) {
		spin_lock_bh(&queue->lock);
		wait = siser_must_wait(queue, lun, retry);
		spin_unlock_bh(&queue->lock);
	}

	/* The mark is cleared first, because a command that is sent may complete at any time. */
	siser_scsi_set_requeued(sc, false);
	if (likely(!wait))
		status = siser_submit(shost, sc);

	if (unlikely(status)) {
		siser_scsi_set_requeued(sc, true);
		siser_join_starved(queue, lun, sc, retry);
	} else if (unlikely(retry)) {
		siser_queue_remove(queue, lun);
	}
	return status;
}

COMPAT_QC_STATUS siser_queuecommand(struct Scsi_Host *shost, struct scsi_cmnd *sc)
{
	struct siser_lun *lun = sc->device->hostdata;

	/* The commands of a scan and of error handling bypass the starved list. */
	if (unlikely(!lun || siser_scsi_is_from_eh(sc)))
		return siser_submit(shost, sc);
	if (likely(!siser_disk_refuses(lun, sc)))
		return siser_queue_in_turn(shost, lun, sc);

	if (siser_scsi_was_requeued(sc))
		siser_queue_remove(&siser_session_of(sc->device)->queue, lun);
	/* The SCSI layer does not retry DID_ABORT, and multipath tries another path. */
	set_host_byte(sc, DID_ABORT);
	scsi_set_resid(sc, scsi_bufflen(sc));
	scsi_done(sc);
	return 0;
}
