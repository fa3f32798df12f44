// SPDX-License-Identifier: GPL-2.0
/*
 * Commands on their way back from LIO, and their end.
 *
 * At any time a command is either with LIO or in exactly one place here: one of
 * the connection's lists, a slot of the send ring, or the paused Text exchange.
 * LIO gives each back at most once, and only sisert_cmd_release() ends one. So
 * neither an abort nor a close can free memory that the device still uses.
 */

#include "sisert.h"

/*
 * Any context. The connection cannot go away meanwhile: teardown waits for the
 * core's reference to the command, and comes after LIO's transmit thread.
 */
int sisert_queue_response(struct iscsit_conn *lio, struct iscsit_cmd *icmd)
{
	struct sisert_conn *conn = lio->context;

	if (llist_add(&to_sisert_cmd(icmd)->returned, &conn->returned))
		sisert_conn_wake(conn);
	return 0;
}

int sisert_response_queue(struct iscsit_conn *lio, struct iscsit_cmd *icmd, int state)
{
	return sisert_queue_response(lio, icmd);
}

/*
 * LIO does ping once when nopin_timeout is turned on under a session. The runner
 * has that job, so call it off. We cause nothing else that comes this way.
 */
int sisert_immediate_queue(struct iscsit_conn *lio, struct iscsit_cmd *icmd, int state)
{
	if (state != ISTATE_SEND_NOPIN_WANT_RESPONSE) {
		sisert_conn_fail(lio->context, "LIO queued a PDU in state %d", state);
		return -EINVAL;
	}

	timer_delete_sync(&lio->nopin_response_timer);
	icmd->immediate_cmd = 1;
	icmd->i_state = ISTATE_REMOVE;
	return sisert_queue_response(lio, icmd);
}

/* The core is about to drop our reference, so take another for the runner. */
void sisert_aborted_task(struct iscsit_conn *lio, struct iscsit_cmd *icmd)
{
	kref_get(&icmd->se_cmd.cmd_kref);
	icmd->i_state = ISTATE_REMOVE;
	sisert_queue_response(lio, icmd);
}

void sisert_cmd_release(struct sisert_conn *conn, struct sisert_cmd *cmd)
{
	struct iscsit_cmd *icmd = to_iscsit_cmd(cmd);

	if (cmd->io)
		rdma_handover_release(cmd->io);
	if (cmd == conn->text) {
		conn->text = NULL;
		conn->text_paused = false;
	}

	spin_lock_bh(&conn->lio->cmd_lock);
	list_del_init(&icmd->i_conn_node);
	spin_unlock_bh(&conn->lio->cmd_lock);

	if (!icmd->se_cmd.se_tfo) {
		iscsit_release_cmd(icmd);
		return;
	}
	if (cmd->unexecuted)
		target_put_sess_cmd(&icmd->se_cmd);
	transport_generic_free_cmd(&icmd->se_cmd, 0);
}

static void sisert_cmd_route(struct sisert_conn *conn, struct sisert_cmd *cmd)
{
	struct iscsit_cmd *icmd = to_iscsit_cmd(cmd);

	if (cmd->rx) {
		cmd->rx->lent = false;
		sisert_rx_recycle(conn, cmd->rx);
		cmd->rx = NULL;
	}

	switch (icmd->i_state) {
	case ISTATE_REMOVE:
		/* No response will give its place in the window back. */
		iscsit_increment_maxcmdsn(icmd, conn->lio->sess);
		sisert_cmd_release(conn, cmd);
		break;
	case ISTATE_SEND_DATAIN:
		list_add_tail(&cmd->node,
			      icmd->se_cmd.data_length ? &conn->transfers : &conn->responses);
		break;
	case ISTATE_SEND_TASKMGTRSP:
	case ISTATE_SEND_LOGOUTRSP:
		list_add_tail(&cmd->node, &conn->barriers);
		break;
	default:
		list_add_tail(&cmd->node, &conn->responses);
	}
}

void sisert_cmd_collect(struct sisert_conn *conn)
{
	struct sisert_cmd *cmd, *next;

	if (llist_empty(&conn->returned))
		return;

	llist_for_each_entry_safe(cmd, next, llist_reverse_order(llist_del_all(&conn->returned)),
				  returned)
		sisert_cmd_route(conn, cmd);
}

/* A logout aborts nothing, and task management nothing that the backstore has finished. */
static bool sisert_cmd_holds_up(struct iscsit_cmd *older, const struct iscsit_cmd *barrier)
{
	if (older->iscsi_opcode != ISCSI_OP_SCSI_CMD || to_sisert_cmd(older)->answered)
		return false;
	return barrier->iscsi_opcode == ISCSI_OP_LOGOUT ||
	       READ_ONCE(older->se_cmd.transport_state) & CMD_T_COMPLETE;
}

static bool sisert_cmd_overtakes(struct iscsit_conn *lio, const struct iscsit_cmd *barrier)
{
	struct iscsit_cmd *older;
	bool overtakes = false;

	spin_lock_bh(&lio->cmd_lock);
	list_for_each_entry(older, &lio->conn_cmd_list, i_conn_node) {
		if (older == barrier || overtakes)
			break;
		overtakes = sisert_cmd_holds_up(older, barrier);
	}
	spin_unlock_bh(&lio->cmd_lock);
	return overtakes;
}

/*
 * The answer to task management or a logout lets the initiator take back the
 * memory of older tasks, so none of their data or responses may follow it.
 */
bool sisert_cmd_pass_barrier(struct sisert_conn *conn)
{
	struct sisert_cmd *cmd = list_first_entry_or_null(&conn->barriers, struct sisert_cmd, node);

	if (!cmd || sisert_cmd_overtakes(conn->lio, to_iscsit_cmd(cmd)))
		return false;

	list_move_tail(&cmd->node, &conn->responses);
	return true;
}

static void sisert_cmd_release_list(struct sisert_conn *conn, struct list_head *list)
{
	struct sisert_cmd *cmd, *next;

	list_for_each_entry_safe(cmd, next, list, node)
		sisert_cmd_release(conn, cmd);
	INIT_LIST_HEAD(list);
}

/* The QP is gone. */
void sisert_cmd_release_held(struct sisert_conn *conn)
{
	sisert_send_retire(conn, conn->tx_tail);
	sisert_cmd_release_list(conn, &conn->unsolicited);
	sisert_cmd_release_list(conn, &conn->transfers);
	sisert_cmd_release_list(conn, &conn->moving);
	sisert_cmd_release_list(conn, &conn->barriers);
	sisert_cmd_release_list(conn, &conn->responses);
	if (conn->text_paused)
		sisert_cmd_release(conn, conn->text);
}

/* LIO frees the emptied entries of its queue after teardown. */
static void sisert_cmd_adopt_unsent(struct sisert_conn *conn)
{
	struct iscsit_conn *lio = conn->lio;
	struct iscsi_queue_req *entry;

	spin_lock_bh(&lio->response_queue_lock);
	list_for_each_entry(entry, &lio->response_queue_list, qr_list) {
		if (!entry->cmd)
			continue;
		atomic_dec(&entry->cmd->response_queue_count);
		llist_add(&to_sisert_cmd(entry->cmd)->returned, &conn->returned);
		entry->cmd = NULL;
	}
	spin_unlock_bh(&lio->response_queue_lock);
}

/*
 * LIO forgets a Reject or the answer to task management if it cannot allocate an
 * entry of its queue. The core lets go only after that, so one that the core has
 * let go of is either on its way to us already, or never will be.
 */
static void sisert_cmd_mark_due(struct iscsit_conn *lio)
{
	struct iscsit_cmd *icmd;

	spin_lock_bh(&lio->cmd_lock);
	list_for_each_entry(icmd, &lio->conn_cmd_list, i_conn_node)
		to_sisert_cmd(icmd)->due = kref_read(&icmd->se_cmd.cmd_kref) == 1 &&
					   (icmd->iscsi_opcode == ISCSI_OP_SCSI_TMFUNC ||
					    icmd->iscsi_opcode == ISCSI_OP_REJECT);
	spin_unlock_bh(&lio->cmd_lock);
}

static void sisert_cmd_release_forgotten(struct sisert_conn *conn)
{
	struct iscsit_cmd *icmd;
	LIST_HEAD(forgotten);

	spin_lock_bh(&conn->lio->cmd_lock);
	list_for_each_entry(icmd, &conn->lio->conn_cmd_list, i_conn_node)
		if (to_sisert_cmd(icmd)->due)
			list_add_tail(&to_sisert_cmd(icmd)->node, &forgotten);
	spin_unlock_bh(&conn->lio->cmd_lock);
	sisert_cmd_release_list(conn, &forgotten);
}

/* The QP and LIO's transmit thread are gone. */
void sisert_cmd_release_returned(struct sisert_conn *conn)
{
	struct sisert_cmd *cmd, *next;

	sisert_cmd_mark_due(conn->lio);
	sisert_cmd_adopt_unsent(conn);
	llist_for_each_entry_safe(cmd, next, llist_del_all(&conn->returned), returned)
		sisert_cmd_release(conn, cmd);
	sisert_cmd_release_forgotten(conn);
}
