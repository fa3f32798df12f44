// SPDX-License-Identifier: GPL-2.0
/*
 * sisert, from a received message up to LIO: the framing, the login keys, the Hello, the order of
 * PDUs, and the pages that it edits. A message lies in a buffer of its exact size.
 *
 * This file takes the place of LIO and of scsi.c, and checks what they are given.
 */

#include "siser/target/inquiry.h"
#include "siser/target/keys.h"
#include "siser/target/pdu.h"

#include "fuzz.h"

#define MAX_TASKS	32
#define MAX_ECHO	512
#define WINDOW		4

struct ratelimit_state sisert_log_limit;
int sisert_debug_level;

static struct sisert_conn conn;
static struct iscsi_sess_ops session_keys = { .TargetName = "iqn" };
static struct iscsi_conn_ops conn_keys = { .MaxRecvDataSegmentLength = MAX_ECHO };
static struct iscsit_session session = { .sess_ops = &session_keys };
static struct iscsit_conn lio = { .sess = &session, .conn_ops = &conn_keys, .context = &conn };
static struct iscsit_cmd *tasks[MAX_TASKS];
static u32 nr_tasks;
/* The message at hand, as it arrived. */
static union {
	struct siser_pdu pdu;
	u8 bytes[MAX_MESSAGE];
} arrived;

void sisert_conn_fail(struct sisert_conn *failed, const char *format, ...)
{
	set_bit(SISERT_FAILED, &failed->events);
}

void sisert_send_message(struct sisert_conn *to, const void *message, u32 size)
{
	check(arrived.pdu.iser.flags >> 4 == ISER_HELLO >> 4);
	check_initialized(message, size);
}

struct iscsit_cmd *iscsit_allocate_cmd(struct iscsit_conn *on, int state)
{
	const struct iscsi_scsi_req *request = (const void *)&arrived.pdu.bhs;
	size_t size = sizeof(struct iscsit_cmd) + sizeof(struct sisert_cmd);

	check(!sisert_failed(&conn) && lio.conn_state == TARG_CONN_STATE_LOGGED_IN);
	check(conn.keys.hello == SISERT_HELLO_OVER);
	if (request->opcode <= ISCSI_OP_SCSI_TMFUNC)
		check(be32_to_cpu(request->cmdsn) == session.exp_cmd_sn);
	if (nr_tasks == MAX_TASKS)
		return NULL;
	tasks[nr_tasks] = kzalloc(size, GFP_KERNEL);
	tasks[nr_tasks]->conn = on;
	tasks[nr_tasks]->init_task_tag = request->itt;
	tasks[nr_tasks]->targ_xfer_tag = 1;
	return tasks[nr_tasks++];
}

int iscsit_reject_cmd(struct iscsit_cmd *icmd, u8 reason, unsigned char *bhs)
{
	check_readable(bhs, ISCSI_HDR_LEN);
	return -1;
}

bool sisert_lio_track_reject(struct iscsit_cmd *icmd)
{
	return true;
}

void sisert_lio_advance_cmdsn(struct iscsit_cmd *icmd, bool numbered)
{
	session.exp_cmd_sn += numbered;
	atomic_add(numbered, &session.max_cmd_sn);
}

int iscsit_process_nop_out(struct iscsit_conn *on, struct iscsit_cmd *icmd,
			   struct iscsi_nopout *nop)
{
	check(!conn.discovery && icmd->buf_ptr_size <= MAX_ECHO);
	check_readable(icmd->buf_ptr, ALIGN(icmd->buf_ptr_size, ISCSI_PAD_LEN));
	check(!memcmp(icmd->buf_ptr, &arrived.pdu + 1, icmd->buf_ptr_size));
	return 0;
}

/* A normal session must learn of no other target. */
int sisert_lio_send_targets(struct iscsit_cmd *icmd, const char *name)
{
	check(conn.discovery || (name && (!*name || !strcmp(name, session_keys.TargetName))));
	return 0;
}

int iscsit_handle_logout_cmd(struct iscsit_conn *on, struct iscsit_cmd *icmd, unsigned char *bhs)
{
	on->conn_state = TARG_CONN_STATE_IN_LOGOUT;
	return 0;
}

void sisert_scsi_data_out(struct sisert_conn *on, const struct siser_pdu *pdu)
{
	check_readable(siser_pdu_data(pdu), siser_pdu_data_len(pdu));
}

/* LIO finds the part of a CDB beyond 16 bytes in the AHS. */
int sisert_scsi_command(struct sisert_conn *on, struct sisert_cmd *cmd, struct sisert_rx *rx)
{
	const struct iscsi_scsi_req *request = (const void *)&rx->pdu->bhs;
	u32 beyond = max(scsi_command_size(request->cdb), ISCSI_CDB_SIZE) - ISCSI_CDB_SIZE;

	check(!conn.discovery);
	check(!(rx->pdu->iser.flags & ISER_RSV) || (request->flags & ISCSI_FLAG_CMD_READ));
	check(!(rx->pdu->iser.flags & ISER_WSV) || (request->flags & ISCSI_FLAG_CMD_WRITE));
	sisert_scsi_data_out(on, rx->pdu);
	if (!sisert_pdu_has_whole_cdb(rx->pdu))
		return -1;
	check(!beyond || offsetof(struct iscsi_ecdb_ahdr, ecdb) + beyond <=
			 siser_pdu_ahs_len(rx->pdu));
	return 0;
}

static struct sisert_rx arrive(u32 size)
{
	return (struct sisert_rx) { .pdu = memcpy(malloc(size), &arrived, size), .length = size };
}

/* Adds "key=value", with a value that some key takes, or one from the input. */
static void take_pair(const char *key)
{
	static const char *const values[] = {
		"Yes", "No", "All", "", "iqn", "Discovery", "Other,RFC3720", "1", "0x40000", NULL,
	};
	const u8 *value = take_one_of(values);
	size_t size = value ? strlen(value) : take_text(&value);

	pdu_append(&arrived.pdu, key, strlen(key));
	pdu_append(&arrived.pdu, "=", 1);
	pdu_append(&arrived.pdu, value, size);
	if (take_u8() < 0xe0)
		pdu_append(&arrived.pdu, "", 1);
}

static const char *take_key(void)
{
	static const char *const others[] = { "InitiatorName", "TargetName", "SessionType" };
	u8 key = take_u8() % (SISERT_KEYS + ARRAY_SIZE(others));

	return key < SISERT_KEYS ? sisert_key_name(key) : others[key - SISERT_KEYS];
}

static void check_text(const struct sisert_text *text)
{
	check(text->length <= MAX_KEY_VALUE_PAIRS);
	check(!text->length || !text->bytes[text->length - 1]);
	check_initialized(text->bytes, text->length);
}

/* LIO would agree to any length that it is shown. */
static void check_offers(const struct sisert_text *request)
{
	const char *pair = request->bytes;
	u32 offer;

	for (; pair < request->bytes + request->length; pair += strlen(pair) + 1) {
		size_t key = str_has_prefix(pair, "TargetRecvDataSegmentLength=") ?:
			     str_has_prefix(pair, "InitiatorRecvDataSegmentLength=");

		check(!key || (!kstrtou32(pair + key, 0, &offer) && offer <= MAX_KEY_VALUE_PAIRS));
		check(!strstarts(pair, "MaxXmitDataSegmentLength="));
	}
}

static void sort_keys(const struct siser_pdu *pdu)
{
	struct sisert_text request = { malloc(MAX_KEY_VALUE_PAIRS) };
	struct sisert_text response = { malloc(MAX_KEY_VALUE_PAIRS) };
	struct sisert_nexus nexus = {};

	sisert_parse_nexus(&nexus, pdu);
	check(!nexus.initiator[ISCSI_IQN_LEN - 1] && !nexus.target[ISCSI_IQN_LEN - 1]);
	if (!sisert_keys_sort(&conn.keys, pdu, &request, &response)) {
		check_text(&request);
		check_text(&response);
		check_offers(&request);
	}
	free(request.bytes);
	free(response.bytes);
}

static void step_login(void)
{
	struct sisert_rx rx;

	take_pdu_headers(&arrived.pdu, ISCSI_OP_LOGIN, 0);
	for (u8 pairs = take_u8() % 8; pairs; pairs--)
		take_pair(take_key());
	rx = arrive(take_pdu_end(&arrived.pdu));
	if (sisert_pdu_validate(&conn, &rx))
		sort_keys(rx.pdu);
	free(rx.pdu);
}

static void process(struct sisert_rx rx)
{
	INIT_LIST_HEAD(&conn.received);
	list_add(&rx.node, &conn.received);
	sisert_pdu_process(&conn);
	free(rx.pdu);
}

static void step_message(void)
{
	u8 opcode = take_u8() % (ISCSI_OP_LOGOUT + 1);

	take_pdu_headers(&arrived.pdu, opcode, session.exp_cmd_sn);
	if (opcode == ISCSI_OP_TEXT && take_u8() % 4)
		take_pair("SendTargets");
	process(arrive(take_pdu_end(&arrived.pdu)));
}

static void step_hello(void)
{
	memset(&arrived, 0, sizeof(arrived));
	take_bytes(&arrived, sizeof(__be32));
	arrived.pdu.iser.flags = ISER_HELLO ^ take_flags();
	process(arrive((sizeof(struct iser_ctrl) + take_deviation()) % MAX_MESSAGE));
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

static void open_connection(void)
{
	conn = (struct sisert_conn) {
		.lio = &lio, .read_depth = 4, .discovery = take_u8() % 4 == 1,
		.keys.max_recv_data = MAX_KEY_VALUE_PAIRS,
		.rejects = { .burst = 8, .flags = RATELIMIT_MSG_ON_RELEASE },
	};
	INIT_LIST_HEAD(&conn.responses);
	lio.conn_state = TARG_CONN_STATE_LOGGED_IN;
	/* So that the CmdSN soon wraps. */
	session.exp_cmd_sn = U32_MAX - 1;
	atomic_set(&session.max_cmd_sn, session.exp_cmd_sn + WINDOW);
}

void fuzz_target(void)
{
	static const step_t steps[] = {
		step_message, step_message, step_message, step_text_sent, step_inquiry,
	};

	open_connection();
	for (u8 requests = take_u8() % 3; requests; requests--)
		step_login();
	if (take_u8() % 4 == 1)
		step_hello();
	while (input_left())
		take_one_of(steps)();
	while (nr_tasks) {
		kfree(tasks[--nr_tasks]->buf_ptr);
		kfree(tasks[nr_tasks]);
	}
}
