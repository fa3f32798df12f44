// SPDX-License-Identifier: GPL-2.0
/* sisert's SCSI commands, with their protection and their data. The framing is always valid. */

#include <linux/prandom.h>

#include "target.h"

#define BUFFER_ADDRESS	SZ_1G

/* The data of every write. The margin serves a Data-Out at a wrong offset. */
static u8 payload[LUN_MAX_DATA + MAX_MESSAGE];

/* Returns the transfer length that fits the CDB. */
static u32 take_rw_cdb(u8 *cdb, bool write)
{
	static const u8 opcodes[][2] = {
		{ READ_10, WRITE_10 }, { READ_6, WRITE_6 }, { READ_12, WRITE_12 },
		{ READ_16, WRITE_16 }, { VERIFY, WRITE_VERIFY },
	};
	u8 protect = take_u8() % 2 ? take_u8() % 8 : 0;
	u32 blocks = take_u8() % 4 + take_deviation();
	u64 lba = take_number();

	cdb[0] = opcodes[take_u8() % ARRAY_SIZE(opcodes)][write];
	cdb[1] = protect << 5;
	switch (scsi_command_size(cdb)) {
	case 6:
		put_unaligned_be16(lba, cdb + 2);
		cdb[4] = blocks;
		protect = 0;
		break;
	case 10:
		put_unaligned_be32(lba, cdb + 2);
		put_unaligned_be16(blocks, cdb + 7);
		break;
	case 12:
		put_unaligned_be32(lba, cdb + 2);
		put_unaligned_be32(blocks, cdb + 6);
		break;
	default:
		put_unaligned_be64(lba, cdb + 2);
		put_unaligned_be32(blocks, cdb + 10);
	}
	return blocks * (lun_block_size() + !!protect * sizeof(struct t10_pi_tuple));
}

/* Also returns the transfer length. */
static u32 take_other_cdb(u8 *cdb)
{
	static const struct {
		u8 cdb[ISCSI_CDB_SIZE];
		u32 bytes, blocks;
	} others[] = {
		{ { COMPARE_AND_WRITE, [13] = 1 }, .blocks = 2 },
		{ { WRITE_SAME, [8] = 1 }, .blocks = 1 },
		{ { WRITE_SAME_16, [13] = 1 }, .blocks = 1 },
		{ { MODE_SELECT, [4] = 32 }, 32 },
		{ { INQUIRY, [4] = 32 }, 32 },
		{ { INQUIRY, 1, 0xb0, [4] = 32 }, 32 },
		{ { SERVICE_ACTION_IN_16, SAI_READ_CAPACITY_16, [13] = 32 }, 32 },
		{ { MAINTENANCE_IN, MI_REPORT_SUPPORTED_OPERATION_CODES, [9] = 32 }, 32 },
	};
	u8 i = take_u8() % ARRAY_SIZE(others);

	memcpy(cdb, others[i].cdb, ISCSI_CDB_SIZE);
	return others[i].bytes + others[i].blocks * lun_block_size();
}

/* Sends @arrived, with the data at @offset: mostly none, or all of the @rest, or half of it. */
static void send_with_data(u32 offset, u32 rest)
{
	u32 lengths[] = { 0, rest, rest / 2 };

	pdu_append(&arrived.pdu, payload + offset % LUN_MAX_DATA,
		   (u32)(take_one_of(lengths) + take_deviation()));
	conn_receive(siser_pdu_len(&arrived.pdu));
}

static void begin_pdu(u8 opcode, u8 flags)
{
	arrived.pdu = (struct siser_pdu) {
		.iser.flags = ISCSI_CTRL,
		.bhs = { .opcode = opcode, .flags = flags, .itt = (__force itt_t)(take_u8() % 4) },
	};
}

static void step_command(void)
{
	enum { WRITES = 0x01, MORE = 0x02, IMMEDIATE = 0x1c, OTHER = 0x60, PATCH = 0x80 };
	struct iscsi_scsi_req *request = (void *)&arrived.pdu.bhs;
	u8 choices = take_u8();
	bool write = choices & WRITES;
	u32 length;

	begin_pdu(ISCSI_OP_SCSI_CMD | ((choices & IMMEDIATE) == IMMEDIATE ? ISCSI_OP_IMMEDIATE : 0),
		  take_flags() ^ ((write ? ISCSI_FLAG_CMD_WRITE : ISCSI_FLAG_CMD_READ) |
				  (choices & MORE ? 0 : ISCSI_FLAG_CMD_FINAL)));
	arrived.pdu.iser.flags |= request->flags & ISCSI_FLAG_CMD_WRITE ? ISER_WSV : 0;
	arrived.pdu.iser.flags |= request->flags & ISCSI_FLAG_CMD_READ ? ISER_RSV : 0;
	arrived.pdu.iser.write_va = cpu_to_be64(BUFFER_ADDRESS);
	request->cmdsn = cpu_to_be32(lio.sess->exp_cmd_sn);
	int_to_scsilun(take_deviation(), &request->lun);

	length = (choices & OTHER) == OTHER ? take_other_cdb(request->cdb) :
					      take_rw_cdb(request->cdb, write ^ !!take_deviation());
	length += take_deviation();
	request->data_length = cpu_to_be32(length);
	if (choices & PATCH)
		take_patch(request->cdb, ISCSI_CDB_SIZE);
	send_with_data(0, length);
}

static struct sisert_cmd *oldest(struct list_head *queue)
{
	return list_first_entry_or_null(queue, struct sisert_cmd, node);
}

/* Mostly the next part of the oldest write that waits for one. */
static void step_data_out(void)
{
	struct sisert_cmd *cmd = oldest(&conn.unsolicited);
	struct iscsi_data *data = (void *)&arrived.pdu.bhs;
	u32 offset = (cmd ? cmd->transferred : 0) + take_deviation();

	begin_pdu(ISCSI_OP_SCSI_DATA_OUT, take_u8() % 2 ? 0 : ISCSI_FLAG_CMD_FINAL);
	if (cmd && !take_deviation())
		data->itt = to_iscsit_cmd(cmd)->init_task_tag;
	data->ttt = cpu_to_be32(ISCSI_RESERVED_TAG + take_deviation());
	data->datasn = cpu_to_be32((cmd ? cmd->datasn : 0) + take_deviation());
	data->offset = cpu_to_be32(offset);
	send_with_data(offset, cmd ? cmd->first_burst - offset : 0);
}

/* Takes the place of transfer.c: the RDMA READ of a write ends, perhaps with a bad guard. */
static void step_rdma_read(void)
{
	struct sisert_cmd *cmd = oldest(&conn.rdma_pending);
	struct se_cmd *se;

	if (!cmd)
		return;
	se = to_se_cmd(cmd);
	list_del(&cmd->node);
	check(conn.read_depth && cmd->transferred < se->data_length);
	check(cmd->remote_addr == BUFFER_ADDRESS + (conn.keys.whole_buffer ? cmd->transferred : 0));
	sg_pcopy_from_buffer(se->t_data_sg, se->t_data_nents, payload + cmd->transferred,
			     se->data_length - cmd->transferred, cmd->transferred);

	if (cmd->pi.checks && take_u8() % 2) {
		sisert_prot_report(&conn, cmd, &(struct rdma_handover_error) {});
		check(se->scsi_status == SAM_STAT_CHECK_CONDITION);
		lun_finish(se);
	} else {
		sisert_scsi_execute(cmd);
		run_work();
	}
}

void fuzz_commands(void)
{
	static const step_t steps[] = { step_command, step_data_out, step_rdma_read };
	static struct rnd_state random;

	if (!random.s1) {
		prandom_seed_state(&random, 1);
		prandom_bytes_state(&random, payload, sizeof(payload));
	}
	conn_open_session();
	conn.keys.hello = SISERT_HELLO_OVER;
	conn.read_depth = !take_deviation();
	lun_expects = payload;
	while (input_left() && !sisert_failed(&conn))
		take_one_of(steps)();
	conn_close();
}
