// SPDX-License-Identifier: GPL-2.0
/*
 * SCSI commands, from their PDU until the target core gets them.
 *
 * A write stays with the runner until all of its data is in place and verified:
 * immediate data, then unsolicited Data-Out PDUs, then RDMA READs.
 */

#include "sisert.h"

#include <scsi/scsi_common.h>
#include <scsi/scsi_proto.h>

#define CREATE_TRACE_POINTS
#include <trace/events/sisert.h>

#define SISERT_DATA_OUT_TIMEOUT	(30 * HZ)

/* The sense key is ABORTED COMMAND: the transport gave up, not the medium. */
void sisert_scsi_set_sense(struct sisert_cmd *cmd, bool descriptor, u8 asc, u8 ascq)
{
	struct se_cmd *se = to_se_cmd(cmd);

	memset(se->sense_buffer, 0, TRANSPORT_SENSE_BUFFER);
	scsi_build_sense_buffer(descriptor, se->sense_buffer, ABORTED_COMMAND, asc, ascq);
	se->scsi_sense_length = TRANSPORT_SENSE_BUFFER;
	se->scsi_status = SAM_STAT_CHECK_CONDITION;
	se->se_cmd_flags |= SCF_EMULATED_TASK_SENSE;
}

static void sisert_scsi_refuse(struct sisert_conn *conn, struct sisert_cmd *cmd)
{
	struct iscsit_cmd *icmd = to_iscsit_cmd(cmd);

	/* If LIO cannot queue the response, it has at least built the sense data. */
	if (transport_send_check_condition_and_sense(&icmd->se_cmd, icmd->sense_reason, 0))
		sisert_queue_response(conn->lio, icmd);
}

static void sisert_scsi_execute_work(struct work_struct *work)
{
	target_execute_cmd(container_of(work, struct se_cmd, work));
}

/* For a write that has all of its data. */
void sisert_scsi_execute(struct sisert_cmd *cmd)
{
	struct se_cmd *se = to_se_cmd(cmd);

	cmd->unexecuted = false;
	if (se->se_cmd_flags & SCF_SCSI_DATA_CDB) {
		target_execute_cmd(se);
		return;
	}
	/*
	 * UNMAP and its kind are slow, and PREEMPT AND ABORT even waits for
	 * commands that only the runner can end.
	 */
	INIT_WORK(&se->work, sisert_scsi_execute_work);
	queue_work(sisert_slow_wq, &se->work);
}

/* The initiator has sent all that it will send unasked. */
static void sisert_scsi_solicit(struct sisert_conn *conn, struct sisert_cmd *cmd)
{
	struct iscsit_cmd *icmd = to_iscsit_cmd(cmd);

	if (icmd->sense_reason)
		sisert_scsi_refuse(conn, cmd);
	else if (cmd->moved == icmd->se_cmd.data_length)
		sisert_scsi_execute(cmd);
	else
		list_add_tail(&cmd->node, &conn->transfers);
}

/* LIO calls this from transport_generic_new_cmd(), whose caller is us. */
int sisert_get_dataout(struct iscsit_conn *lio, struct iscsit_cmd *icmd, bool recovery)
{
	return 0;
}

static void sisert_scsi_place(struct sisert_cmd *cmd, const struct sisert_rx *rx)
{
	struct se_cmd *se = to_se_cmd(cmd);
	u32 length = sisert_data_length(rx);

	if (length && !cmd->rx && !to_iscsit_cmd(cmd)->sense_reason)
		sg_pcopy_from_buffer(se->t_data_sg, se->t_data_nents, sisert_data(rx), length,
				     cmd->moved);
	cmd->moved += length;
}

/* A plain write that came whole needs neither pages nor a copy. */
static void sisert_scsi_try_in_place(struct sisert_cmd *cmd, struct sisert_rx *rx)
{
	struct se_cmd *se = to_se_cmd(cmd);

	if (sisert_data_length(rx) != se->data_length || sisert_ahs_length(rx) ||
	    (se->se_cmd_flags & (SCF_SCSI_DATA_CDB | SCF_COMPARE_AND_WRITE)) != SCF_SCSI_DATA_CDB)
		return;

	sg_init_one(&cmd->rx_sg, sisert_data(rx), se->data_length);
	se->t_data_sg = &cmd->rx_sg;
	se->t_data_nents = 1;
	se->se_cmd_flags |= SCF_PASSTHROUGH_SG_TO_MEM_NOALLOC;
	cmd->rx = rx;
	rx->lent = true;
}

static void sisert_scsi_write(struct sisert_conn *conn, struct sisert_cmd *cmd,
			      struct sisert_rx *rx, u32 expected_length)
{
	struct iscsit_cmd *icmd = to_iscsit_cmd(cmd);

	if (!icmd->sense_reason) {
		sisert_scsi_try_in_place(cmd, rx);
		icmd->sense_reason = transport_generic_new_cmd(&icmd->se_cmd);
	}
	sisert_scsi_place(cmd, rx);

	if (!icmd->unsolicited_data) {
		sisert_scsi_solicit(conn, cmd);
		return;
	}
	/* Even a refusal waits: its response kills the key that Data-Outs use. */
	icmd->seq_end_offset = min(expected_length, conn->lio->sess->sess_ops->FirstBurstLength);
	cmd->deadline = jiffies + SISERT_DATA_OUT_TIMEOUT;
	list_add_tail(&cmd->node, &conn->unsolicited);
	if (conn->lio->sess->sess_ops->InitialR2T)
		sisert_conn_fail(conn, "a write announces unsolicited data, but InitialR2T is Yes");
}

static struct sisert_cmd *sisert_scsi_find_unsolicited(struct sisert_conn *conn, itt_t itt)
{
	struct sisert_cmd *cmd;

	list_for_each_entry(cmd, &conn->unsolicited, node)
		if (to_iscsit_cmd(cmd)->init_task_tag == itt)
			return cmd;
	return NULL;
}

void sisert_scsi_data_out(struct sisert_conn *conn, const struct sisert_rx *rx)
{
	const struct iscsi_data *data = (struct iscsi_data *)&rx->pdu->bhs;
	struct sisert_cmd *cmd = sisert_scsi_find_unsolicited(conn, data->itt);
	u32 offset = be32_to_cpu(data->offset);
	u32 length = sisert_data_length(rx);
	struct iscsit_cmd *icmd;

	/* It may belong to a command that was rejected or ignored. */
	if (!cmd) {
		sisert_err(conn, "ignoring Data-Out: task %#x awaits none\n",
			   (__force u32)data->itt);
		return;
	}

	icmd = to_iscsit_cmd(cmd);
	if (data->ttt != cpu_to_be32(ISCSI_RESERVED_TAG) || offset != cmd->moved ||
	    be32_to_cpu(data->datasn) != icmd->data_sn++) {
		sisert_conn_fail(conn, "Data-Out at offset %u is out of sequence", offset);
		return;
	}
	if (length > icmd->seq_end_offset - offset) {
		sisert_conn_fail(conn, "Data-Out of %u bytes at offset %u exceeds the first burst",
				 length, offset);
		return;
	}

	sisert_scsi_place(cmd, rx);
	if (data->flags & ISCSI_FLAG_CMD_FINAL) {
		list_del(&cmd->node);
		sisert_scsi_solicit(conn, cmd);
	}
}

/* LIO copies as much of a CDB as the CDB itself claims. */
static bool sisert_scsi_cdb_is_whole(const struct sisert_rx *rx)
{
	const struct iscsi_scsi_req *request = (struct iscsi_scsi_req *)&rx->pdu->bhs;
	const struct iscsi_ecdb_ahdr *ahs = (void *)(rx->pdu + 1);
	u32 extension = 0;

	if (sisert_ahs_length(rx)) {
		/* The length in the AHS counts its reserved byte. */
		extension = be16_to_cpu(ahs->ahslength) - 1;
		if (extension > sisert_ahs_length(rx) - offsetof(struct iscsi_ecdb_ahdr, ecdb))
			return false;
	}
	return scsi_command_size(request->cdb) <= ISCSI_CDB_SIZE + extension;
}

/* A write's address is that of its first solicited byte, as Linux has it. */
static void sisert_scsi_note_key(struct sisert_cmd *cmd, const struct iser_ctrl *iser)
{
	if (iser->flags & ISER_RSV) {
		cmd->rkey = be32_to_cpu(iser->read_stag);
		cmd->remote_addr = be64_to_cpu(iser->read_va);
	} else if (iser->flags & ISER_WSV) {
		cmd->rkey = be32_to_cpu(iser->write_stag);
		cmd->remote_addr = be64_to_cpu(iser->write_va);
	}
	cmd->has_key = iser->flags & (ISER_RSV | ISER_WSV);
}

static sense_reason_t sisert_scsi_check(struct sisert_conn *conn, struct sisert_cmd *cmd,
					u32 expected_length)
{
	u32 length = to_se_cmd(cmd)->data_length;

	if (length > SISERT_MAX_COMMAND) {
		sisert_err(conn, "refusing a command of %u bytes: the limit is %u\n", length,
			   SISERT_MAX_COMMAND);
		return TCM_INVALID_CDB_FIELD;
	}
	return sisert_prot_plan(conn, cmd, expected_length);
}

/* A negative result means that the command has become a Reject. */
int sisert_scsi_command(struct sisert_conn *conn, struct sisert_cmd *cmd, struct sisert_rx *rx)
{
	struct iscsi_scsi_req *request = (struct iscsi_scsi_req *)&rx->pdu->bhs;
	u32 expected_length = be32_to_cpu(request->data_length);
	struct iscsit_cmd *icmd = to_iscsit_cmd(cmd);

	if (!sisert_scsi_cdb_is_whole(rx)) {
		sisert_err(conn, "rejecting a command: its CDB is incomplete\n");
		return iscsit_reject_cmd(icmd, ISCSI_REASON_BOOKMARK_INVALID, (u8 *)request);
	}
	if (sisert_data_length(rx) && !(request->flags & ISCSI_FLAG_CMD_WRITE)) {
		sisert_err(conn, "rejecting a command: it has data but is no write\n");
		return iscsit_reject_cmd(icmd, ISCSI_REASON_PROTOCOL_ERROR, (u8 *)request);
	}
	if (iscsit_setup_scsi_cmd(conn->lio, icmd, (u8 *)request))
		return -EPROTO;

	cmd->unexecuted = true;
	sisert_scsi_note_key(cmd, &rx->pdu->iser);
	trace_sisert_command(conn->qp->qp_num, (__force u32)request->itt, cmd->rkey, rx->wr.wr_id);
	if (!icmd->sense_reason)
		icmd->sense_reason = sisert_scsi_check(conn, cmd, expected_length);

	if (sisert_is_write(cmd)) {
		sisert_scsi_write(conn, cmd, rx, expected_length);
	} else if (icmd->sense_reason) {
		sisert_scsi_refuse(conn, cmd);
	} else {
		cmd->unexecuted = false;
		target_submit(&icmd->se_cmd);
	}
	return 0;
}
