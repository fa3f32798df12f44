// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a task. A protected READ goes like this:
 *
 * 1. siser_queuecommand() passes the command to libiscsi, which calls siser_init_task().
 *    In map.c, rdma_handover maps the data and the tuples under one key.
 * 2. siser_xmit_task() posts the key's registration and the SCSI Command PDU, which
 *    advertises the key. The target writes the blocks, each with its tuple, by RDMA.
 * 3. siser_task_response() gets the SCSI Response. If that did not invalidate the key,
 *    siser_task_event() posts a local invalidation, which ends in siser_inv_done().
 * 4. Now the target cannot change the data any more, so siser_task_end() calls
 *    siser_prot_finish(). That fetches the result of the checks that the device made as the
 *    data arrived or, without offload, makes them now. libiscsi then completes the command.
 *
 * A sent command waits for up to three events, which are the bits of st->pending:
 *
 *   RESPONSE	the SCSI Response, or task management that ends the command
 *   SEND	the completion of its last SEND, if that reads the command's buffer
 *   INVALIDATE	the invalidation of its key, if the target got one
 *
 * Until the last of them we keep a reference to the task, so libiscsi cannot complete
 * the command and free its pages. If the connection fails, siser_tasks_cancel() stands
 * in for the missing events once the QP is gone.
 */

#include <linux/wait_bit.h>
#include <trace/events/siser.h>

#include "siser.h"
#include "scsi_private.h"

/* How long an error handler waits for an invalidation before it fails the connection. */
#define SISER_ABORT_TIMEOUT	(5 * HZ)

static void siser_inv_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct siser_task *st = container_of(wc->wr_cqe, struct siser_task, inv_cqe);
	struct siser_conn *conn = cq->cq_context;

	if (unlikely(wc->status != IB_WC_SUCCESS)) {
		siser_conn_fail(conn, "invalidation: %s", ib_wc_status_msg(wc->status));
		return;
	}

	spin_lock(&conn->iscsi->session->back_lock);
	siser_task_event(st, SISER_PENDING_INVALIDATE);
	spin_unlock(&conn->iscsi->session->back_lock);
}

int siser_alloc_pdu(struct iscsi_task *task, u8 opcode)
{
	struct siser_task *st = task->dd_data;

	st->task = task;
	st->inv_cqe.done = siser_inv_done;
	task->hdr = &st->bhs;
	task->hdr_max = sizeof(st->bhs);
	return 0;
}

/* Whatever was negotiated, an initiator may leave all of a write for the target to solicit. */
static void siser_drop_unsolicited(struct siser_task *st)
{
	st->task->imm_count = 0;
	st->task->unsol_r2t.data_length = 0;
	st->bhs.flags |= ISCSI_FLAG_CMD_FINAL;
	zero_data(st->bhs.dlength);
}

static int siser_prepare_command(struct siser_task *st)
{
	struct iscsi_task *task = st->task;
	unsigned int pdus = 1;
	int err;

	if (!st->conn)
		return -EBUSY;
	if (unlikely(st->conn->send.max_sges < SISER_MIN_DATA_SGES))
		siser_drop_unsolicited(st);
	if (task->sc->sc_data_direction == DMA_TO_DEVICE && task->unsol_r2t.data_length)
		pdus += DIV_ROUND_UP(task->unsol_r2t.data_length, task->conn->max_xmit_dlength);
	if (!siser_target_has_room(st->conn, pdus) || !siser_send_has_room(st->conn, pdus))
		return -EBUSY;
	if (!st->conn->pool)
		return -EOPNOTSUPP;

	err = scsi_bufflen(task->sc) ? siser_map_data(st) : 0;
	if (!err)
		st->pdus = pdus;
	return err;
}

/*
 * iscsi_queuecommand() fails a command if this fails, and requeues it if siser_xmit_task()
 * does. It calls both without dropping frwd_lock, so a shortage is reported by the latter.
 */
int siser_init_task(struct iscsi_task *task)
{
	struct iscsi_session *session = task->conn->session;
	struct siser_session *ss = session->dd_data;
	struct siser_task *st = task->dd_data;
	int err;

	lockdep_assert_held(&session->frwd_lock);
	st->conn = rcu_dereference_protected(ss->conn, true);
	st->pdus = 0;
	st->has_rkey = false;
	if (!task->sc)
		return st->conn ? 0 : -ENOTCONN;

	err = siser_prepare_command(st);
	if (likely(!err) || err == -EBUSY)
		return 0;

	pr_err_ratelimited("%s: cannot map %u bytes in %u segments: %pe\n",
			   dev_name(&task->sc->device->sdev_gendev), scsi_bufflen(task->sc),
			   scsi_sg_count(task->sc), ERR_PTR(err));
	/* -EIO is a shortage of DMA mappings, which passes. */
	return err == -EIO ? 0 : err;
}

int siser_xmit_task(struct iscsi_task *task)
{
	struct siser_task *st = task->dd_data;

	if (task->sc) {
		if (!st->pdus)
			return -EBUSY;

		iscsi_get_task(task);
		st->pending = SISER_PENDING_RESPONSE;
		if (st->has_rkey)
			st->pending |= SISER_PENDING_INVALIDATE;
		atomic_add(st->pdus, &st->conn->unanswered);
		siser_send_command(st);
	} else {
		siser_send_control(st);
		/* The answer to a target's NOP-In gets no response, so its task ends here. */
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
	struct scsi_cmnd *sc = task->sc;

	WRITE_ONCE(st->sent, false);
	/*
	 * The SCSI layer counts a lost connection, or a reset for another command, against
	 * a command's few retries. A burst of those would fail I/O on a healthy disk.
	 */
	if (sc && unlikely(sc->result) &&
	    (get_host_byte(sc) == DID_TRANSPORT_DISRUPTED || task->state == ISCSI_TASK_ABRT_TMF))
		siser_scsi_restore_retries(sc);
}

/*
 * Verifying a read takes time for each block, so a completion handler drops the lock for it. The
 * teardown waits for the handler, and an error handler for the event that is pending meanwhile.
 */
static u32 siser_verify(struct siser_task *st)
	__must_hold(&st->task->conn->session->back_lock)
{
	struct iscsi_session *session = st->task->conn->session;
	struct scsi_cmnd *sc = st->task->sc;
	u32 length;

	if (!st->task->protected || sc->sc_data_direction != DMA_FROM_DEVICE || st->aborted ||
	    st->conn->detached)
		return siser_prot_finish(sc, st->io);

	st->pending = SISER_PENDING_VERIFY;
	spin_unlock(&session->back_lock);
	length = siser_prot_finish(sc, st->io);
	spin_lock(&session->back_lock);
	st->pending = 0;
	return length;
}

static void siser_finish_data(struct siser_task *st)
{
	struct scsi_cmnd *sc = st->task->sc;
	u32 length = siser_verify(st);

	if (unlikely(sc->cmnd[0] == READ_CAPACITY || sc->cmnd[0] == SERVICE_ACTION_IN_16))
		siser_disk_snoop_capacity(sc, length);
	if (sc->sc_data_direction == DMA_TO_DEVICE)
		st->task->conn->txdata_octets += length;
	else
		st->task->conn->rxdata_octets += length;
}

/* Neither the device nor the target can touch the command's memory any more. */
static void siser_task_end(struct siser_task *st)
{
	struct siser_session *ss = st->task->conn->session->dd_data;

	if (st->io && st->task->state == ISCSI_TASK_COMPLETED)
		siser_finish_data(st);
	else if (st->io)
		rdma_handover_release(st->io);
	st->io = NULL;

	atomic_sub(st->pdus, &st->conn->unanswered);
	siser_queue_completed(&ss->queue, st->task->sc);
	if (unlikely(st->aborted)) {
		st->aborted = false;
		wake_up_var(ss);
	}
	__iscsi_put_task(st->task);
}

/* Returns true if the key is invalid. If not, siser_inv_done() or the teardown follows. */
static bool siser_invalidate(struct siser_task *st, const struct ib_wc *response)
{
	int err;

	/* A closing connection posts nothing, but a remote invalidation needs no post. */
	if (unlikely(st->conn->detached && !response))
		return false;

	err = rdma_handover_invalidate(st->io, response, &st->inv_cqe);
	if (err == -EPROTO)
		siser_conn_fail(st->conn, "the response to ITT 0x%x invalidates another task's key",
				st->task->itt);
	else if (err && err != -EINPROGRESS)
		siser_conn_fail(st->conn, "cannot invalidate a key: %pe", ERR_PTR(err));
	return !err;
}

/* Takes @events off st->pending. The last event ends the task, and may drop the lock for that. */
void siser_task_event(struct siser_task *st, unsigned int events)
{
	lockdep_assert_held(&st->task->conn->session->back_lock);
	if (!(st->pending & events))
		return;

	st->pending &= ~events;
	/* The key is invalidated last, because a SEND may read the buffer through it. */
	if (st->pending == SISER_PENDING_INVALIDATE && siser_invalidate(st, NULL))
		st->pending = 0;
	if (!st->pending)
		siser_task_end(st);
}

/* Handles the SCSI Response to a running command. Returns an enum iscsi_err. */
int siser_task_response(struct siser_task *st, const struct ib_wc *wc, struct siser_pdu *pdu)
{
	struct iscsi_scsi_rsp rsp = *(struct iscsi_scsi_rsp *)&pdu->bhs;
	unsigned int events = SISER_PENDING_RESPONSE;
	struct scsi_cmnd *sc = st->task->sc;
	int err;

	trace_siser_response(wc->qp->qp_num, (__force u32)rsp.itt, rsp.cmd_status, wc->wr_id);
	if (wc->wc_flags & IB_WC_WITH_INVALIDATE) {
		if (!st->io || !siser_invalidate(st, wc))
			return ISCSI_ERR_PROTO;
		events |= SISER_PENDING_INVALIDATE;
	}

	if (st->task->protected && sc->prot_flags & SCSI_PROT_TRANSFER_PI)
		siser_response_fix_residual(&rsp, scsi_transfer_length(sc), scsi_prot_interval(sc));
	err = __iscsi_complete_pdu(st->task->conn, (struct iscsi_hdr *)&rsp, siser_pdu_data(pdu),
				   siser_pdu_data_len(pdu));
	if (!err)
		siser_task_event(st, events);
	return err;
}

/* No response will come for the tasks that libiscsi has ended, so invalidate their keys. */
static void siser_mark_aborted(struct iscsi_session *session)
{
	/* frwd_lock keeps out the submitters, which own their tasks. */
	spin_lock_bh(&session->frwd_lock);
	spin_lock(&session->back_lock);
	for (int i = 0; i < session->cmds_max; i++) {
		struct siser_task *st = session->cmds[i]->dd_data;

		if (st->pending && iscsi_task_is_completed(st->task)) {
			st->aborted = true;
			siser_task_event(st, SISER_PENDING_RESPONSE);
		}
	}
	spin_unlock(&session->back_lock);
	spin_unlock_bh(&session->frwd_lock);
}

static bool siser_has_aborted(struct iscsi_session *session)
{
	bool found = false;

	spin_lock_bh(&session->back_lock);
	for (int i = 0; i < session->cmds_max; i++)
		found |= ((struct siser_task *)session->cmds[i]->dd_data)->aborted;
	spin_unlock_bh(&session->back_lock);
	return found;
}

/*
 * After a successful abort or reset, the SCSI layer reuses the commands without waiting
 * for them to complete. So the error handler waits here until their keys are invalid.
 */
void siser_tasks_wait_aborted(struct iscsi_session *session)
{
	struct siser_session *ss = session->dd_data;
	struct siser_conn *conn;

	/* iscsi_conn_teardown() takes this mutex, so the session outlives a reset by ioctl. */
	guard(mutex)(&session->eh_mutex);
	siser_mark_aborted(session);
	if (wait_var_event_timeout(ss, !siser_has_aborted(session), SISER_ABORT_TIMEOUT))
		return;

	spin_lock_bh(&session->back_lock);
	conn = rcu_dereference_protected(ss->conn, lockdep_is_held(&session->back_lock));
	if (conn)
		siser_conn_fail(conn, "an aborted command's key was not invalidated in time");
	spin_unlock_bh(&session->back_lock);
	wait_var_event(ss, !siser_has_aborted(session));
}

/* Ends every task once the QP is gone. libiscsi later fails those that got no response. */
void siser_tasks_cancel(struct iscsi_session *session)
{
	for (int i = 0; i < session->cmds_max; i++) {
		struct iscsi_task *task = session->cmds[i];
		struct siser_task *st = task->dd_data;

		spin_lock_bh(&session->back_lock);
		/* Data under a key that was never invalidated cannot be verified, so retry. */
		if (st->pending & SISER_PENDING_INVALIDATE && task->state == ISCSI_TASK_COMPLETED) {
			rdma_handover_release(st->io);
			st->io = NULL;
			task->sc->result = DID_TRANSPORT_DISRUPTED << 16;
			scsi_set_resid(task->sc, scsi_bufflen(task->sc));
		}
		if (st->pending)
			siser_task_event(st, st->pending);
		spin_unlock_bh(&session->back_lock);
	}
}
