// SPDX-License-Identifier: GPL-2.0
/* How long a peer may keep us, or others, waiting. The runner looks once a second. */

#include "sisert.h"

/* In seconds. Others wait behind the first two, removal from configfs among them. */
#define SISERT_ABORT_TIMEOUT		5
#define SISERT_NEGOTIATION_TIMEOUT	7
#define SISERT_DISCOVERY_IDLE		45
#define SISERT_STALL_TIMEOUT		60

static bool sisert_older_than(unsigned long stamp, unsigned int seconds)
{
	return time_after(jiffies, stamp + seconds * HZ);
}

/* The first call starts @wait. */
static bool sisert_waited(struct sisert_wait *wait, unsigned int seconds)
{
	if (!wait->started)
		*wait = (struct sisert_wait) { .started = true, .since = jiffies };
	return sisert_older_than(wait->since, seconds);
}

/* LIO pings only over TCP. Do it here, with the ACL's timeouts. */
static void sisert_watch_idleness(struct sisert_conn *conn)
{
	struct se_node_acl *acl = conn->lio->sess->se_sess->se_node_acl;
	const struct iscsi_node_attrib *attrib = &to_iscsi_nacl(acl)->node_attrib;
	u32 patience = READ_ONCE(attrib->nopin_response_timeout);
	u32 idle = READ_ONCE(attrib->nopin_timeout);

	if (conn->pinged) {
		if (sisert_older_than(conn->ping_time, patience))
			sisert_conn_fail(conn, "no answer to a NOP-In in %u s", patience);
	} else if (idle && sisert_older_than(conn->last_heard, idle)) {
		conn->pinged = true;
		conn->ping_time = jiffies;
		sisert_pdu_ping(conn);
	}
}

/* A peer may talk but take nothing. */
static void sisert_watch_send_queue(struct sisert_conn *conn)
{
	if (conn->tx_head == conn->tx_tail && list_empty(&conn->moving))
		return;

	if (sisert_waited(&conn->stall, SISERT_STALL_TIMEOUT))
		sisert_conn_fail(conn, "the peer took nothing for %d s", SISERT_STALL_TIMEOUT);
}

static void sisert_watch_login(struct sisert_conn *conn)
{
	if (!conn->login.offered) {
		if (sisert_older_than(conn->last_heard, TA_LOGIN_TIMEOUT))
			sisert_conn_fail(conn, "no Login Request in %d s", TA_LOGIN_TIMEOUT);
	} else if (test_bit(SISERT_LOGIN_WAITING, &conn->events)) {
		if (sisert_waited(&conn->login.negotiation, SISERT_NEGOTIATION_TIMEOUT))
			sisert_conn_fail(conn, "the login was not finished in %d s",
					 SISERT_NEGOTIATION_TIMEOUT);
	}
}

static void sisert_watch_discovery(struct sisert_conn *conn)
{
	if (sisert_older_than(conn->last_heard, SISERT_DISCOVERY_IDLE))
		sisert_conn_fail(conn, "discovery was idle for %d s", SISERT_DISCOVERY_IDLE);
}

static void sisert_watch_unsolicited(struct sisert_conn *conn)
{
	struct sisert_cmd *oldest;

	/* If a backstore held the runner up, the data may be waiting in the CQ. */
	oldest = list_first_entry_or_null(&conn->unsolicited, struct sisert_cmd, node);
	if (oldest && time_after(jiffies, oldest->deadline) &&
	    !test_bit(SISERT_COMPLETIONS, &conn->events))
		sisert_conn_fail(conn, "the unsolicited data of task %#x did not come",
				 (__force u32)to_iscsit_cmd(oldest)->init_task_tag);
}

/* Until a write is executed, an abort or the removal of its LUN waits for it. */
static bool sisert_write_is_unwanted(struct sisert_cmd *cmd)
{
	struct se_cmd *se = to_se_cmd(cmd);

	return cmd->unexecuted && se->lun_ref_active &&
	       (READ_ONCE(se->transport_state) & CMD_T_ABORTED ||
		percpu_ref_is_dying(&se->se_lun->lun_ref));
}

static void sisert_watch_writes(struct sisert_conn *conn, struct list_head *queue)
{
	struct sisert_cmd *cmd;

	list_for_each_entry(cmd, queue, node) {
		if (sisert_write_is_unwanted(cmd) &&
		    sisert_waited(&cmd->unwanted, SISERT_ABORT_TIMEOUT))
			sisert_conn_fail(conn, "task %#x held up an abort or a removal for %d s",
					 (__force u32)to_iscsit_cmd(cmd)->init_task_tag,
					 SISERT_ABORT_TIMEOUT);
	}
}

void sisert_watch(struct sisert_conn *conn)
{
	timer_reduce(&conn->timer, round_jiffies_up(jiffies + HZ / 2));
	sisert_watch_send_queue(conn);

	if (conn->phase == SISERT_LOGIN) {
		sisert_watch_login(conn);
	} else if (conn->lio->sess->sess_ops->SessionType) {
		sisert_watch_discovery(conn);
	} else {
		sisert_watch_idleness(conn);
		sisert_watch_unsolicited(conn);
		sisert_watch_writes(conn, &conn->unsolicited);
		sisert_watch_writes(conn, &conn->transfers);
		sisert_watch_writes(conn, &conn->moving);
	}
}
