// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a task.
 *
 * libiscsi completes a command when the last reference to its task goes. A
 * posted command keeps one of ours until the target has answered or dropped it,
 * no SEND reads its buffer, and its key is dead. These holds can end in almost
 * any order; the last one settles the command.
 */

#include <scsi/scsi_device.h>
#include <trace/events/siser.h>

#include "siser.h"

/* How long error handling waits for a key to die before the link does. */
#define SISER_RECLAIM_TIMEOUT	(5 * HZ)

static void siser_key_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct siser_task *st = container_of(wc->wr_cqe, struct siser_task, key_cqe);
	struct siser_link *link = cq->cq_context;

	if (unlikely(wc->status != IB_WC_SUCCESS)) {
		siser_link_fail_wc(link, "invalidation", wc);
		return;
	}

	spin_lock(&link->conn->session->back_lock);
	siser_task_drop(st, SISER_HOLD_KEY);
	spin_unlock(&link->conn->session->back_lock);
}

int siser_alloc_pdu(struct iscsi_task *task, u8 opcode)
{
	struct siser_task *st = task->dd_data;

	st->task = task;
	st->key_cqe.done = siser_key_done;
	task->hdr = &st->bhs;
	task->hdr_max = sizeof(st->bhs);
	return 0;
}

/*
 * iSCSI has no flow control for Data-Out PDUs, yet each takes one of the
 * target's receives until it has answered. So they count against the queue
 * depth like commands, except that a lone command always goes.
 */
static bool siser_admit(struct siser_link *link, unsigned int pdus)
{
	unsigned int unanswered = atomic_read(&link->unanswered);

	if (unanswered && unanswered + pdus > link->max_unanswered)
		return false;
	return siser_send_has_room(link, pdus);
}

static int siser_reserve(struct siser_task *st, const struct rdma_handover_buffer *buffer)
{
	struct rdma_handover_io *io = rdma_handover_reserve(st->link->pool, buffer);
	int err;

	if (IS_ERR(io))
		return PTR_ERR(io);

	err = rdma_handover_prepare(io);
	if (err)
		rdma_handover_release(io);
	else
		st->io = io;
	return err;
}

/* Makes the command's buffer ready to be lent to the target. */
static int siser_lend(struct siser_task *st)
{
	struct siser_realign *realign = st->link->realign;
	struct iscsi_task *task = st->task;
	struct scsi_cmnd *sc = task->sc;
	struct rdma_handover_buffer buffer = {
		.dir = sc->sc_data_direction,
		.data = scsi_sglist(sc),
		.data_nents = scsi_sg_count(sc),
		.length = scsi_bufflen(sc),
	};
	int err;

	if (task->protected)
		siser_protect_buffer(sc, &buffer);
	buffer.send_only = buffer.dir == DMA_TO_DEVICE &&
		task->imm_count + task->unsol_r2t.data_length == scsi_transfer_length(sc);
	st->send_only = buffer.send_only;

	st->realigned = realign && siser_realign_needed(realign, sc);
	if (likely(!st->realigned))
		return siser_reserve(st, &buffer);

	err = siser_realign_begin(realign, sc, &buffer);
	if (err)
		return err;

	err = siser_reserve(st, &buffer);
	if (err)
		siser_realign_end(realign, sc, 0);
	return err;
}

static int siser_prepare_command(struct siser_task *st)
{
	struct iscsi_task *task = st->task;
	unsigned int pdus = 1;
	int err;

	if (task->sc->sc_data_direction == DMA_TO_DEVICE && task->unsol_r2t.data_length)
		pdus += DIV_ROUND_UP(task->unsol_r2t.data_length, task->conn->max_xmit_dlength);
	if (!st->link || !siser_admit(st->link, pdus))
		return -EBUSY;
	if (!st->link->pool)
		return -EOPNOTSUPP;

	if (scsi_bufflen(task->sc)) {
		err = siser_lend(st);
		if (err)
			return err;
	}
	st->pdus = pdus;
	return 0;
}

/*
 * libiscsi fails a command if this fails, and requeues it if siser_xmit_task()
 * does. It calls both without dropping frwd_lock in between.
 */
int siser_init_task(struct iscsi_task *task)
{
	struct iscsi_session *session = task->conn->session;
	struct siser_session *ss = session->dd_data;
	struct siser_task *st = task->dd_data;
	int err;

	lockdep_assert_held(&session->frwd_lock);
	st->link = ss->link;
	st->pdus = 0;
	if (!task->sc)
		return st->link ? 0 : -ENOTCONN;

	err = siser_prepare_command(st);
	if (likely(!err) || err == -EBUSY)
		return 0;

	pr_err_ratelimited("%s: cannot lend %u bytes in %u segments to the target: %pe\n",
			   dev_name(&task->sc->device->sdev_gendev), scsi_bufflen(task->sc),
			   scsi_sg_count(task->sc), ERR_PTR(err));
	/* DMA mappings run short only for a while. */
	return err == -EIO ? 0 : err;
}

int siser_xmit_task(struct iscsi_task *task)
{
	struct siser_task *st = task->dd_data;

	if (task->sc) {
		if (!st->pdus)
			return -EBUSY;

		iscsi_get_task(task);
		st->holds = SISER_HOLD_RESPONSE;
		if (st->io && !st->send_only)
			st->holds |= SISER_HOLD_KEY;
		atomic_add(st->pdus, &st->link->unanswered);
		siser_send_command(st);
	} else {
		siser_send_control(st);
		/* Nothing answers the answer to a ping, and its header is copied. */
		if (st->bhs.itt == RESERVED_ITT) {
			iscsi_put_task(task);
			return 0;
		}
	}
	/* Hands the task to the receive path. Pairs with siser_lock_task(). */
	smp_store_release(&st->sent, true);
	return 0;
}

void siser_cleanup_task(struct iscsi_task *task)
{
	struct siser_task *st = task->dd_data;

	WRITE_ONCE(st->sent, false);
}

static void siser_take_back(struct siser_task *st, bool deliver)
{
	struct iscsi_conn *conn = st->task->conn;
	struct scsi_cmnd *sc = st->task->sc;
	u32 moved = 0;

	if (deliver)
		moved = siser_protect_finish(sc, st->io);
	else
		rdma_handover_release(st->io);
	st->io = NULL;

	if (unlikely(st->realigned))
		siser_realign_end(st->link->realign, sc, moved);
	if (sc->sc_data_direction == DMA_TO_DEVICE)
		conn->txdata_octets += moved;
	else
		conn->rxdata_octets += moved;
}

static void siser_settle(struct siser_task *st)
{
	struct iscsi_session *session = st->task->conn->session;
	struct siser_session *ss = session->dd_data;

	if (st->io)
		siser_take_back(st, st->task->state == ISCSI_TASK_COMPLETED);
	atomic_sub(st->pdus, &st->link->unanswered);
	if (unlikely(st->reclaimed)) {
		st->reclaimed = false;
		WRITE_ONCE(ss->reclaiming, ss->reclaiming - 1);
		wake_up(&session->ehwait);
	}
	__iscsi_put_task(st->task);
}

/* Returns true if the key is dead. If not, key_cqe or the teardown follows. */
static bool siser_revoke(struct siser_task *st, const struct ib_wc *response)
{
	int err;

	/* A closing link may post nothing, but a response has done the work. */
	if (unlikely(st->link->stopped && !response))
		return false;

	err = rdma_handover_invalidate(st->io, response, &st->key_cqe);
	if (err == -EPROTO)
		siser_link_fail(st->link, "the response to ITT 0x%x invalidates another's key",
				st->task->itt);
	else if (err && err != -EINPROGRESS)
		siser_link_fail(st->link, "cannot invalidate a key: %pe", ERR_PTR(err));
	return !err;
}

void siser_task_drop(struct siser_task *st, unsigned int holds)
{
	lockdep_assert_held(&st->task->conn->session->back_lock);
	if (!(st->holds & holds))
		return;

	st->holds &= ~holds;
	/* The key goes last, because a SEND may have to read the buffer through it. */
	if (st->holds == SISER_HOLD_KEY && siser_revoke(st, NULL))
		st->holds = 0;
	if (!st->holds)
		siser_settle(st);
}

/* Handles the SCSI Response to a running command. Returns an enum iscsi_err. */
int siser_task_respond(struct siser_task *st, const struct ib_wc *wc,
		       struct iscsi_hdr *bhs, char *data, u32 len)
{
	struct iscsi_scsi_rsp rsp = *(struct iscsi_scsi_rsp *)bhs;
	unsigned int holds = SISER_HOLD_RESPONSE;
	struct iscsi_task *task = st->task;
	int err;

	trace_siser_response(wc->qp->qp_num, (__force u32)rsp.itt, rsp.cmd_status, wc->wr_id);
	if (wc->wc_flags & IB_WC_WITH_INVALIDATE) {
		if (!st->io || !siser_revoke(st, wc))
			return ISCSI_ERR_PROTO;
		holds |= SISER_HOLD_KEY;
	}

	if (task->protected)
		siser_protect_residual(task->sc, &rsp);
	err = __iscsi_complete_pdu(task->conn, (struct iscsi_hdr *)&rsp, data, len);
	if (!err)
		siser_task_drop(st, holds);
	return err;
}

static void siser_mark_ended_tasks(struct iscsi_session *session)
{
	struct siser_session *ss = session->dd_data;
	int i;

	/* frwd_lock keeps out the submitters, which own their tasks. */
	spin_lock_bh(&session->frwd_lock);
	spin_lock(&session->back_lock);
	for (i = 0; i < session->cmds_max; i++) {
		struct siser_task *st = session->cmds[i]->dd_data;

		if (!st->holds || !iscsi_task_is_completed(st->task))
			continue;

		st->reclaimed = true;
		WRITE_ONCE(ss->reclaiming, ss->reclaiming + 1);
		siser_task_drop(st, SISER_HOLD_RESPONSE);
	}
	spin_unlock(&session->back_lock);
	spin_unlock_bh(&session->frwd_lock);
}

/*
 * After task management has succeeded, the SCSI layer takes the commands back
 * without waiting for them to complete. So wait here until their keys are dead.
 */
void siser_tasks_reclaim(struct iscsi_session *session)
{
	struct siser_session *ss = session->dd_data;

	guard(mutex)(&session->eh_mutex);
	siser_mark_ended_tasks(session);

	if (!wait_event_timeout(session->ehwait, !READ_ONCE(ss->reclaiming),
				SISER_RECLAIM_TIMEOUT)) {
		spin_lock_bh(&session->back_lock);
		if (ss->link)
			siser_link_fail(ss->link, "an aborted command's key did not die in time");
		spin_unlock_bh(&session->back_lock);
		wait_event(session->ehwait, !READ_ONCE(ss->reclaiming));
	}

	/* The waker is done with its command only when it drops the lock. */
	spin_lock_bh(&session->back_lock);
	spin_unlock_bh(&session->back_lock);
}

/* A key that outlived its QP is harmless, but leaves no verdict on the data. */
static void siser_abandon(struct siser_task *st)
{
	struct scsi_cmnd *sc = st->task->sc;

	if (st->holds & SISER_HOLD_KEY && st->task->state == ISCSI_TASK_COMPLETED) {
		siser_take_back(st, false);
		sc->result = DID_TRANSPORT_DISRUPTED << 16;
		scsi_set_resid(sc, scsi_bufflen(sc));
	}
	siser_task_drop(st, st->holds);
}

/* With the QP gone, nothing is left to wait for. libiscsi fails the unanswered. */
void siser_tasks_release(struct iscsi_session *session)
{
	int i;

	for (i = 0; i < session->cmds_max; i++) {
		struct siser_task *st = session->cmds[i]->dd_data;

		spin_lock_bh(&session->back_lock);
		if (st->holds)
			siser_abandon(st);
		spin_unlock_bh(&session->back_lock);
	}
}
