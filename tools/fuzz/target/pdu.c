// SPDX-License-Identifier: GPL-2.0
/* sisert's full feature phase: the framing, the Hello, the order of PDUs, and edited pages. */

#include "siser/target/inquiry.h"

#include "target.h"

void sisert_send_message(struct sisert_conn *to, const void *message, u32 size)
{
	check(arrived.pdu.iser.flags >> 4 == ISER_HELLO >> 4);
	check_initialized(message, size);
}

int iscsit_process_nop_out(struct iscsit_conn *on, struct iscsit_cmd *icmd,
			   struct iscsi_nopout *nop)
{
	check(!conn.discovery && icmd->buf_ptr_size <= on->conn_ops->MaxRecvDataSegmentLength);
	check_readable(icmd->buf_ptr, ALIGN(icmd->buf_ptr_size, ISCSI_PAD_LEN));
	check(!memcmp(icmd->buf_ptr, &arrived.pdu + 1, icmd->buf_ptr_size));
	return 0;
}

int iscsit_handle_logout_cmd(struct iscsit_conn *on, struct iscsit_cmd *icmd, unsigned char *bhs)
{
	on->conn_state = TARG_CONN_STATE_IN_LOGOUT;
	return 0;
}

static void step_message(void)
{
	u8 opcode = take_u8() % (ISCSI_OP_LOGOUT + 1);

	take_pdu_headers(&arrived.pdu, opcode, lio.sess->exp_cmd_sn);
	if (opcode == ISCSI_OP_TEXT && take_u8() % 4)
		take_pair(&arrived.pdu, "SendTargets");
	conn_receive(take_pdu_end(&arrived.pdu));
}

static void step_hello(void)
{
	memset(&arrived, 0, sizeof(arrived));
	take_bytes(&arrived, sizeof(__be32));
	arrived.pdu.iser.flags = ISER_HELLO ^ take_flags();
	conn_receive((sizeof(struct iser_ctrl) + take_deviation()) % MAX_MESSAGE);
}

static void step_text_sent(void)
{
	conn.text_paused = conn.text;
}

/* The initiator chooses the CDB, and with it how much of the page there is. */
static void step_inquiry(void)
{
	static const u8 cdbs[][3] = {
		{ INQUIRY }, { INQUIRY, SISERT_EVPD, SISERT_EXTENDED_VPD },
		{ INQUIRY, SISERT_EVPD, SISERT_LIMITS_VPD },
		{ SERVICE_ACTION_IN_16, SAI_READ_CAPACITY_16 },
	};
	u8 cdb[ISCSI_CDB_SIZE] = {}, size = take_u8() % 32, *page = malloc(size);
	struct scatterlist sg;
	struct se_cmd se = {
		.t_task_cdb = cdb, .t_data_sg = &sg, .t_data_nents = 1, .data_length = size,
	};

	memcpy(cdb, cdbs[take_u8() % ARRAY_SIZE(cdbs)], sizeof(*cdbs));
	take_bytes(memset(page, 0, size), min(size, 16));
	sg_init_one(&sg, page, size);
	if (sisert_reports_prot(cdb))
		sisert_inquiry_edit(&se, take_u8() % (TARGET_DIF_TYPE3_PROT + 1));
	else if (sisert_reports_limits(cdb))
		sisert_inquiry_limit(&se, SISERT_MAX_COMMAND / SECTOR_SIZE);
	free(page);
}

void fuzz_target(void)
{
	static const step_t steps[] = {
		step_message, step_message, step_message, step_text_sent, step_inquiry,
	};
	static const enum sisert_hello_state hellos[] = {
		SISERT_HELLO_OPTIONAL, SISERT_HELLO_OVER, SISERT_HELLO_REQUIRED,
	};

	conn_open_session();
	conn.discovery = take_u8() % 4 == 1;
	conn.keys.hello = take_one_of(hellos);
	if (take_u8() % 4 == 1)
		step_hello();
	while (input_left())
		take_one_of(steps)();
	conn_close();
}
