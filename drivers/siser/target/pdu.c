// SPDX-License-Identifier: GPL-2.0
/*
 * Incoming PDUs: checks, ordering, and all but SCSI commands.
 *
 * A fault in the iSER framing or in the order of PDUs ends the connection. A
 * well-framed PDU that cannot be served gets a Reject. That uses up no CmdSN,
 * so the session goes on only if the next numbered PDU reuses the number.
 *
 * A session has one connection, which loses nothing, so commands arrive in
 * CmdSN order and none ever has to be parked. The sequence is kept here, and LIO
 * sees every PDU as one that is due at once.
 */

#include "sisert.h"

#define SISERT_RESERVED_TTT	cpu_to_be32(ISCSI_RESERVED_TAG)

static u8 sisert_opcode(const struct sisert_rx *rx)
{
	return rx->pdu->bhs.opcode & ISCSI_OPCODE_MASK;
}

static u8 sisert_keys_allowed(const struct sisert_rx *rx)
{
	u8 flags = sisert_opcode(rx) == ISCSI_OP_SCSI_CMD ? rx->pdu->bhs.flags : 0;

	return (flags & ISCSI_FLAG_CMD_READ ? ISER_RSV : 0) |
	       (flags & ISCSI_FLAG_CMD_WRITE ? ISER_WSV : 0);
}

/* After this, every byte that the headers declare is known to have arrived. */
bool sisert_pdu_is_sound(struct sisert_conn *conn, const struct sisert_rx *rx)
{
	u32 declared;
	u8 flags;

	if (rx->length < sizeof(*rx->pdu)) {
		sisert_conn_fail(conn, "a message of %u bytes is shorter than its headers",
				 rx->length);
		return false;
	}

	flags = rx->pdu->iser.flags;
	declared = sizeof(*rx->pdu) + sisert_ahs_length(rx) + sisert_data_length(rx);
	if ((flags & GENMASK(7, 4)) != ISCSI_CTRL)
		sisert_conn_fail(conn, "iSER opcode %#x is not a control PDU", flags >> 4);
	else if (rx->length < declared || rx->length > ALIGN(declared, ISCSI_PAD_LEN))
		sisert_conn_fail(conn, "a PDU declares %u bytes but has %u", declared, rx->length);
	else if (flags & (ISER_RSV | ISER_WSV) & ~sisert_keys_allowed(rx))
		sisert_conn_fail(conn, "a PDU has a key for data that it does not move");
	else if (sisert_ahs_length(rx) && sisert_opcode(rx) != ISCSI_OP_SCSI_CMD)
		sisert_conn_fail(conn, "opcode %#x takes no additional header", sisert_opcode(rx));
	else
		return true;
	return false;
}

static int sisert_pdu_reject(struct sisert_conn *conn, struct iscsit_cmd *icmd,
			     struct sisert_rx *rx, u8 reason, const char *why)
{
	sisert_err(conn, "rejecting a PDU with opcode %#x: %s\n", sisert_opcode(rx), why);
	return iscsit_reject_cmd(icmd, reason, (u8 *)&rx->pdu->bhs);
}

static int sisert_pdu_nop_out(struct sisert_conn *conn, struct iscsit_cmd *icmd,
			      struct sisert_rx *rx)
{
	struct iscsi_nopout *nop = (struct iscsi_nopout *)&rx->pdu->bhs;
	u32 echo = min(sisert_data_length(rx), conn->lio->conn_ops->MaxRecvDataSegmentLength);

	if (nop->itt == RESERVED_ITT || nop->ttt != SISERT_RESERVED_TTT)
		return sisert_pdu_reject(conn, icmd, rx, ISCSI_REASON_PROTOCOL_ERROR,
					 "a ping needs a task tag and no transfer tag");
	if (iscsit_setup_nop_out(conn->lio, icmd, nop))
		return -EPROTO;

	if (echo) {
		icmd->buf_ptr = kzalloc(ALIGN(echo, ISCSI_PAD_LEN), GFP_KERNEL);
		if (!icmd->buf_ptr)
			return sisert_pdu_reject(conn, icmd, rx, ISCSI_REASON_BOOKMARK_NO_RESOURCES,
						 "no memory for its data");
		memcpy(icmd->buf_ptr, sisert_data(rx), echo);
		icmd->buf_ptr_size = echo;
	}
	nop->opcode |= ISCSI_OP_IMMEDIATE;
	return iscsit_process_nop_out(conn->lio, icmd, nop);
}

/* Returns LIO's flag for what @text asks, or 0. */
static u32 sisert_text_question(const char *text)
{
	if (!strcmp(text, "SendTargets=All"))
		return ICF_SENDTARGETS_ALL;
	if (strstarts(text, "SendTargets=iqn.") || strstarts(text, "SendTargets=eui."))
		return ICF_SENDTARGETS_SINGLE;
	return 0;
}

/* The answer avoids LIO's queue, which silently drops one that it has no memory for. */
static int sisert_pdu_text(struct sisert_conn *conn, struct iscsit_cmd *icmd, struct sisert_rx *rx)
{
	struct iscsi_text *text = (struct iscsi_text *)&rx->pdu->bhs;
	u32 question;

	if (text->ttt != SISERT_RESERVED_TTT)
		return sisert_pdu_reject(conn, icmd, rx, ISCSI_REASON_BOOKMARK_INVALID,
					 "it continues no Text exchange");
	if (iscsit_setup_text_cmd(conn->lio, icmd, text))
		return -EPROTO;

	icmd->text_in_ptr = kmemdup_nul(sisert_data(rx), sisert_data_length(rx), GFP_KERNEL);
	if (!icmd->text_in_ptr)
		return sisert_pdu_reject(conn, icmd, rx, ISCSI_REASON_BOOKMARK_NO_RESOURCES,
					 "no memory for its data");
	question = sisert_text_question(icmd->text_in_ptr);
	if (!question)
		return sisert_pdu_reject(conn, icmd, rx, ISCSI_REASON_PROTOCOL_ERROR,
					 "it is no SendTargets for all or for one name");
	icmd->cmd_flags |= question;

	/* A new request ends an exchange that the initiator left unfinished. */
	if (conn->text)
		sisert_cmd_release(conn, conn->text);
	conn->text = to_sisert_cmd(icmd);
	list_add_tail(&conn->text->node, &conn->responses);
	return 0;
}

static int sisert_pdu_task_management(struct sisert_conn *conn, struct iscsit_cmd *icmd,
				      struct sisert_rx *rx)
{
	rx->pdu->bhs.opcode |= ISCSI_OP_IMMEDIATE;
	return iscsit_handle_task_mgt_cmd(conn->lio, icmd, (u8 *)&rx->pdu->bhs);
}

static int sisert_pdu_logout(struct sisert_conn *conn, struct iscsit_cmd *icmd,
			     struct sisert_rx *rx)
{
	struct iscsi_hdr *bhs = &rx->pdu->bhs;

	if ((bhs->flags & ISCSI_FLAG_LOGOUT_REASON_MASK) > ISCSI_LOGOUT_REASON_RECOVERY)
		return sisert_pdu_reject(conn, icmd, rx, ISCSI_REASON_BOOKMARK_INVALID,
					 "unknown logout reason");

	bhs->opcode |= ISCSI_OP_IMMEDIATE;
	return iscsit_handle_logout_cmd(conn->lio, icmd, (u8 *)bhs);
}

/* A negative result means that @icmd has become a Reject. */
static int sisert_pdu_serve(struct sisert_conn *conn, struct iscsit_cmd *icmd, struct sisert_rx *rx)
{
	u8 opcode = sisert_opcode(rx);

	if (conn->lio->sess->sess_ops->SessionType &&
	    opcode != ISCSI_OP_TEXT && opcode != ISCSI_OP_LOGOUT)
		return sisert_pdu_reject(conn, icmd, rx, ISCSI_REASON_PROTOCOL_ERROR,
					 "this is a discovery session");

	switch (opcode) {
	case ISCSI_OP_SCSI_CMD:
		return sisert_scsi_command(conn, to_sisert_cmd(icmd), rx);
	case ISCSI_OP_NOOP_OUT:
		return sisert_pdu_nop_out(conn, icmd, rx);
	case ISCSI_OP_SCSI_TMFUNC:
		return sisert_pdu_task_management(conn, icmd, rx);
	case ISCSI_OP_TEXT:
		return sisert_pdu_text(conn, icmd, rx);
	case ISCSI_OP_LOGOUT:
		return sisert_pdu_logout(conn, icmd, rx);
	default:
		return sisert_pdu_reject(conn, icmd, rx, ISCSI_REASON_CMD_NOT_SUPPORTED,
					 "not supported");
	}
}

static bool sisert_pdu_is_numbered(const struct sisert_rx *rx)
{
	switch (rx->pdu->bhs.opcode & (ISCSI_OPCODE_MASK | ISCSI_OP_IMMEDIATE)) {
	case ISCSI_OP_SCSI_CMD:
	case ISCSI_OP_NOOP_OUT:
	case ISCSI_OP_SCSI_TMFUNC:
	case ISCSI_OP_TEXT:
	case ISCSI_OP_LOGOUT:
		return true;
	default:
		return false;
	}
}

static bool sisert_pdu_is_due(struct sisert_conn *conn, const struct sisert_rx *rx)
{
	u32 number = be32_to_cpu(((struct iscsi_scsi_req *)&rx->pdu->bhs)->cmdsn);
	u32 last = atomic_read(&conn->lio->sess->max_cmd_sn);
	u32 next = conn->lio->sess->exp_cmd_sn;

	if (iscsi_sna_lt(number, next) || iscsi_sna_gt(number, last))
		sisert_err(conn, "ignoring CmdSN %u: the window is %u to %u\n", number, next, last);
	else if (number != next)
		sisert_conn_fail(conn, "CmdSN %u skips %u", number, next);
	else
		return true;
	return false;
}

/* A numbered command uses up its number, and its response opens the window. */
static void sisert_pdu_count(struct sisert_conn *conn, struct iscsit_cmd *icmd, bool numbered)
{
	icmd->immediate_cmd = !numbered;
	if (numbered)
		conn->lio->sess->exp_cmd_sn++;
}

static bool sisert_pdu_continues_text(struct sisert_conn *conn, const struct sisert_rx *rx)
{
	const struct iscsi_hdr *bhs = &rx->pdu->bhs;
	const struct iscsit_cmd *icmd;

	if (!conn->text || sisert_opcode(rx) != ISCSI_OP_TEXT)
		return false;

	icmd = to_iscsit_cmd(conn->text);
	return bhs->itt == icmd->init_task_tag && be32_to_cpu(bhs->ttt) == icmd->targ_xfer_tag &&
	       !sisert_data_length(rx);
}

/*
 * LIO leaves most Rejects on no list, where teardown would miss one that it then
 * fails to queue. Without memory for the Reject itself, it drops only one of the
 * command's two references, and the connection could never be closed.
 */
static void sisert_pdu_track_reject(struct sisert_conn *conn, struct iscsit_cmd *icmd)
{
	if (!list_empty(&icmd->i_conn_node))
		return;

	if (icmd->buf_ptr) {
		spin_lock_bh(&conn->lio->cmd_lock);
		list_add_tail(&icmd->i_conn_node, &conn->lio->conn_cmd_list);
		spin_unlock_bh(&conn->lio->cmd_lock);
		return;
	}
	if (icmd->se_cmd.se_tfo)
		target_put_sess_cmd(&icmd->se_cmd);
	sisert_conn_fail(conn, "no memory for a Reject");
}

/*
 * Returns false if the PDU must wait. Tags come back through the runner, so
 * sleeping for one here would be for ever. The core may also free one without
 * telling us, hence the timer.
 */
static bool sisert_pdu_start_task(struct sisert_conn *conn, struct sisert_rx *rx, bool numbered)
{
	struct iscsit_cmd *icmd;

	/* A request can overtake the completion of the response before it. */
	if (sisert_opcode(rx) == ISCSI_OP_TEXT && conn->text && !conn->text_paused)
		return false;

	if (sisert_pdu_continues_text(conn, rx)) {
		conn->text_paused = false;
		sisert_pdu_count(conn, to_iscsit_cmd(conn->text), numbered);
		list_add_tail(&conn->text->node, &conn->responses);
		return true;
	}

	icmd = iscsit_allocate_cmd(conn->lio, TASK_RUNNING);
	if (!icmd) {
		timer_reduce(&conn->timer, jiffies + 1);
		return false;
	}
	/* Only the runner releases a command that LIO took, so @icmd is still ours. */
	if (sisert_pdu_serve(conn, icmd, rx) >= 0) {
		sisert_pdu_count(conn, icmd, numbered);
		return true;
	}
	sisert_pdu_track_reject(conn, icmd);
	/* LIO logs each of its own, without a limit. */
	if (!__ratelimit(&conn->rejects))
		sisert_conn_fail(conn, "its PDUs keep being rejected");
	return true;
}

static bool sisert_pdu_handle(struct sisert_conn *conn, struct sisert_rx *rx)
{
	const struct iscsi_hdr *bhs = &rx->pdu->bhs;
	bool numbered;

	if (!sisert_pdu_is_sound(conn, rx))
		return true;

	sisert_debug(2, conn, "opcode %#x, flags %#x, task %#x, %u data bytes\n", sisert_opcode(rx),
		     bhs->flags, (__force u32)bhs->itt, sisert_data_length(rx));

	if (sisert_opcode(rx) == ISCSI_OP_SCSI_DATA_OUT) {
		sisert_scsi_data_out(conn, rx);
		return true;
	}
	/* No task starts after a logout, and a NOP-Out without a tag is none. */
	if (conn->lio->conn_state != TARG_CONN_STATE_LOGGED_IN ||
	    (bhs->opcode == (ISCSI_OP_NOOP_OUT | ISCSI_OP_IMMEDIATE) && bhs->itt == RESERVED_ITT))
		return true;

	numbered = sisert_pdu_is_numbered(rx);
	if (numbered && !sisert_pdu_is_due(conn, rx))
		return true;
	return sisert_pdu_start_task(conn, rx, numbered);
}

void sisert_pdu_process(struct sisert_conn *conn)
{
	while (!list_empty(&conn->received) && !sisert_failed(conn)) {
		struct sisert_rx *rx = list_first_entry(&conn->received, struct sisert_rx, node);

		if (!sisert_pdu_handle(conn, rx))
			return;

		list_del(&rx->node);
		if (!rx->lent)
			sisert_rx_recycle(conn, rx);

		/* A backstore that sleeps must not hold up finished commands. */
		if (!llist_empty(&conn->returned))
			sisert_transmit(conn);
	}
}

/* Without a tag there is no ping, and the peer that took them all times out. */
void sisert_pdu_ping(struct sisert_conn *conn)
{
	struct iscsit_cmd *icmd = iscsit_allocate_cmd(conn->lio, TASK_RUNNING);

	if (!icmd)
		return;

	icmd->iscsi_opcode = ISCSI_OP_NOOP_IN;
	icmd->i_state = ISTATE_SEND_NOPIN_WANT_RESPONSE;
	icmd->init_task_tag = RESERVED_ITT;
	icmd->targ_xfer_tag = session_get_next_ttt(conn->lio->sess);
	list_add_tail(&to_sisert_cmd(icmd)->node, &conn->responses);
}
