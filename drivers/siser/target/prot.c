// SPDX-License-Identifier: GPL-2.0
/*
 * T10 protection of one command: what rdma_handover is to do, and how a failed
 * check is reported.
 *
 * The core's own plan, made by sbc_check_prot(), needs correcting. It trusts
 * RDPROTECT and WRPROTECT over the transfer length, and over what the transport
 * offered. With fabric_prot_type it expects tuples that the CDB did not announce,
 * and counts reference tags from 0. It also misses some commands altogether.
 */

#include "sisert.h"

#include <linux/t10-pi.h>
#include <scsi/scsi_common.h>
#include <scsi/scsi_proto.h>
#include <target/target_core_backend.h>

#define SISERT_ASC_PROTECTION	0x10
#define SISERT_PROT_DOUT	(TARGET_PROT_DOUT_INSERT | TARGET_PROT_DOUT_STRIP | \
				 TARGET_PROT_DOUT_PASS)

static const struct {
	const char *name;
	u8 ascq;
} sisert_tags[] = {
	[IB_SIG_BAD_GUARD]  = { "guard", 1 },
	[IB_SIG_BAD_APPTAG] = { "application", 2 },
	[IB_SIG_BAD_REFTAG] = { "reference", 3 },
};

static bool sisert_prot_is_short_cdb(const struct se_cmd *se)
{
	return se->t_task_cdb[0] == READ_6 || se->t_task_cdb[0] == WRITE_6;
}

/* Is RDPROTECT or WRPROTECT set? Only then do tuples travel. */
static bool sisert_prot_on_wire(const struct se_cmd *se)
{
	const u8 *cdb = se->t_task_cdb;

	return !sisert_prot_is_short_cdb(se) && cdb[cdb[0] == VARIABLE_LENGTH_CMD ? 10 : 1] >> 5;
}

static void sisert_prot_hide_from_core(struct se_cmd *se)
{
	se->prot_op = TARGET_PROT_NORMAL;
	se->prot_type = TARGET_DIF_TYPE0_PROT;
	se->prot_length = 0;
}

/* Otherwise WRITE(6) would leave the old tuples, and READ(6) check nothing. */
static void sisert_prot_adopt_short_cdb(struct se_cmd *se)
{
	se->prot_type = se->se_dev->dev_attrib.pi_prot_type;
	if (se->t_task_cdb[0] == WRITE_6) {
		se->prot_op = TARGET_PROT_DOUT_INSERT;
		return;
	}
	se->prot_op = TARGET_PROT_DIN_STRIP;
	se->prot_checks = TARGET_DIF_CHECK_GUARD;
	if (se->prot_type == TARGET_DIF_TYPE1_PROT)
		se->prot_checks |= TARGET_DIF_CHECK_REFTAG;
}

static void sisert_prot_describe(struct sisert_cmd *cmd, bool in_memory, bool on_wire)
{
	const struct se_cmd *se = to_se_cmd(cmd);
	struct rdma_handover_pi *pi = &cmd->pi;

	pi->in_memory = in_memory;
	pi->on_wire = on_wire;
	pi->interval = se->se_dev->dev_attrib.block_size;
	if (se->prot_type == TARGET_DIF_TYPE3_PROT) {
		pi->type = RDMA_HANDOVER_TYPE3;
		pi->ref_tag = U32_MAX;
	} else {
		pi->type = RDMA_HANDOVER_TYPE1;
		pi->ref_tag = lower_32_bits(se->t_task_lba);
	}
	if (se->prot_checks & TARGET_DIF_CHECK_GUARD)
		pi->checks |= IB_SIG_CHECK_GUARD;
	if (se->prot_checks & TARGET_DIF_CHECK_REFTAG)
		pi->checks |= IB_SIG_CHECK_REFTAG;
}

static sense_reason_t sisert_prot_refuse(struct sisert_conn *conn, const struct se_cmd *se,
					 sense_reason_t reason, const char *why)
{
	sisert_err(conn, "refusing SCSI opcode %#x on LUN %llu: %s\n", se->t_task_cdb[0],
		   se->orig_fe_lun, why);
	return reason;
}

/* What cannot be protected is refused: none of it may pass unchecked. */
static sense_reason_t sisert_prot_check_kind(struct sisert_conn *conn, const struct se_cmd *se,
					     bool on_wire)
{
	if (!(se->se_cmd_flags & SCF_SCSI_DATA_CDB))
		return sisert_prot_refuse(conn, se, TCM_INVALID_CDB_FIELD,
					  "no backstore protects WRITE SAME");
	if (on_wire && !conn->config.protect)
		return sisert_prot_refuse(conn, se, TCM_INVALID_CDB_FIELD,
					  "it asks for protection, but t10_pi was 0 at login");
	if (on_wire && se->data_length && se->prot_op == TARGET_PROT_NORMAL)
		return sisert_prot_refuse(conn, se, TCM_INVALID_CDB_FIELD,
					  "LIO cannot protect it");
	/* A block device makes its own tuples; backstores that keep them do not. */
	if (se->se_cmd_flags & SCF_COMPARE_AND_WRITE && se->se_dev->transport->init_prot)
		return sisert_prot_refuse(conn, se, TCM_UNSUPPORTED_SCSI_OPCODE,
					  "COMPARE AND WRITE would leave stale tuples");
	return TCM_NO_SENSE;
}

static sense_reason_t sisert_prot_check_size(struct sisert_conn *conn, struct se_cmd *se,
					     bool on_wire, u32 expected_length)
{
	u32 block_size = se->se_dev->dev_attrib.block_size;
	u32 tuple_bytes = se->data_length / block_size * sizeof(struct t10_pi_tuple);
	bool cdb_writes = se->prot_op & SISERT_PROT_DOUT;

	if (on_wire && expected_length != se->data_length + tuple_bytes)
		return sisert_prot_refuse(conn, se, TCM_INVALID_FIELD_IN_COMMAND_IU,
					  "the transfer length is not that of its blocks and tuples");
	if (se->prot_op == TARGET_PROT_NORMAL || !se->data_length) {
		sisert_prot_hide_from_core(se);
		return TCM_NO_SENSE;
	}
	if (se->data_length % block_size)
		return sisert_prot_refuse(conn, se, TCM_INVALID_FIELD_IN_COMMAND_IU,
					  "a part of a block cannot be checked");
	if (se->data_direction != (cdb_writes ? DMA_TO_DEVICE : DMA_FROM_DEVICE))
		return sisert_prot_refuse(conn, se, TCM_INVALID_FIELD_IN_COMMAND_IU,
					  "the CDB and the PDU disagree on the direction");
	se->prot_length = tuple_bytes;
	return TCM_NO_SENSE;
}

/* Runs after the core has parsed the CDB, and before it allocates memory. */
sense_reason_t sisert_prot_plan(struct sisert_conn *conn, struct sisert_cmd *cmd,
				u32 expected_length)
{
	struct se_cmd *se = to_se_cmd(cmd);
	bool in_memory = se->se_dev->dev_attrib.pi_prot_type;
	sense_reason_t reason;
	bool on_wire;

	if (!(se->se_cmd_flags & SCF_SCSI_DATA_CDB) && se->prot_op == TARGET_PROT_NORMAL)
		return TCM_NO_SENSE;

	on_wire = sisert_prot_on_wire(se);
	if (!in_memory && !on_wire) {
		sisert_prot_hide_from_core(se);
		return TCM_NO_SENSE;
	}
	if (sisert_prot_is_short_cdb(se))
		sisert_prot_adopt_short_cdb(se);

	reason = sisert_prot_check_kind(conn, se, on_wire) ?:
		 sisert_prot_check_size(conn, se, on_wire, expected_length);
	/* Without t10_pi, the core itself makes and checks the stored tuples. */
	if (reason || se->prot_op == TARGET_PROT_NORMAL || !conn->config.protect)
		return reason;

	sisert_prot_describe(cmd, in_memory, on_wire);
	if (!in_memory)
		sisert_prot_hide_from_core(se);
	return TCM_NO_SENSE;
}

/* The core is done with a read by now, and its LUN may be gone: leave both alone. */
void sisert_prot_report(struct sisert_conn *conn, struct sisert_cmd *cmd,
			const struct rdma_handover_error *error)
{
	struct se_cmd *se = to_se_cmd(cmd);
	u64 lba = se->t_task_lba + cmd->moved / cmd->pi.interval + error->block;

	pr_err_ratelimited("%s: protection error on %s: %s tag, LUN %llu, LBA %llu, expected 0x%04x, found 0x%04x\n",
			   conn->peer, sisert_is_write(cmd) ? "write" : "read",
			   sisert_tags[error->tag].name, se->orig_fe_lun, lba, error->expected,
			   error->actual);

	/* Fixed-format sense data has only 32 bits for the LBA. */
	sisert_scsi_set_sense(cmd, lba > U32_MAX, SISERT_ASC_PROTECTION,
			      sisert_tags[error->tag].ascq);
	scsi_set_sense_information(se->sense_buffer, se->scsi_sense_length, lba);
}

/*
 * sd takes the blocks before a reported LBA as done, up to the residual, but the
 * whole command has failed, whoever found the fault. libiscsi refuses a residual
 * that counts the tuples.
 */
void sisert_prot_set_residual(struct sisert_cmd *cmd)
{
	struct se_cmd *se = to_se_cmd(cmd);
	struct scsi_sense_hdr sense;

	if (!scsi_normalize_sense(se->sense_buffer, se->scsi_sense_length, &sense) ||
	    sense.asc != SISERT_ASC_PROTECTION)
		return;

	if (!(se->se_cmd_flags & SCF_UNDERFLOW_BIT))
		se->residual_count = 0;
	se->residual_count += se->data_length;
	se->se_cmd_flags = (se->se_cmd_flags & ~SCF_OVERFLOW_BIT) | SCF_UNDERFLOW_BIT;
}
