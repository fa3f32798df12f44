// SPDX-License-Identifier: GPL-2.0
/* A connection of sisert's, and LIO's tasks on it. A message lies in a buffer of its exact size. */

#include "target.h"

#define MAX_TASKS	32
#define MAX_ECHO	512
#define WINDOW		4

struct ratelimit_state sisert_log_limit;
int sisert_debug_level;
struct workqueue_struct *sisert_slow_wq, *sisert_sync_wq;

union message arrived;
struct sisert_conn conn;
struct iscsit_conn lio;

static struct iscsi_sess_ops session_keys;
static struct iscsi_conn_ops conn_keys;
static struct se_session core_session;
static struct iscsit_session session = { .sess_ops = &session_keys, .se_sess = &core_session };
static struct iscsit_cmd *tasks[MAX_TASKS];
static u32 nr_tasks;

void sisert_conn_fail(struct sisert_conn *failed, const char *format, ...)
{
	set_bit(SISERT_FAILED, &failed->events);
}

struct iscsit_cmd *iscsit_allocate_cmd(struct iscsit_conn *on, int state)
{
	const struct iscsi_scsi_req *request = (const void *)&arrived.pdu.bhs;
	struct iscsit_cmd *icmd;

	check(!sisert_failed(&conn) && lio.conn_state == TARG_CONN_STATE_LOGGED_IN);
	check(conn.keys.hello == SISERT_HELLO_OVER);
	if (request->opcode <= ISCSI_OP_SCSI_TMFUNC)
		check(be32_to_cpu(request->cmdsn) == session.exp_cmd_sn);
	if (nr_tasks == MAX_TASKS)
		return NULL;

	icmd = kzalloc(sizeof(*icmd) + sizeof(struct sisert_cmd), GFP_KERNEL);
	icmd->conn = on;
	icmd->init_task_tag = request->itt;
	icmd->targ_xfer_tag = 1;
	INIT_LIST_HEAD(&icmd->i_conn_node);
	tasks[nr_tasks++] = icmd;
	return icmd;
}

void conn_open(void)
{
	static struct ib_device device = { .dev.init_name = "fuzz" };
	static struct ib_qp qp;

	conn = (struct sisert_conn) {
		.lio = &lio, .device = &device, .qp = &qp, .read_depth = 4,
		.rejects = { .burst = 8, .flags = RATELIMIT_MSG_ON_RELEASE },
	};
	INIT_LIST_HEAD(&conn.received);
	INIT_LIST_HEAD(&conn.unsolicited);
	INIT_LIST_HEAD(&conn.rdma_pending);
	INIT_LIST_HEAD(&conn.responses);
	lio = (struct iscsit_conn) { .sess = &session, .conn_ops = &conn_keys, .context = &conn };
	INIT_LIST_HEAD(&lio.conn_cmd_list);

	conn_keys = (struct iscsi_conn_ops) {
		.MaxRecvDataSegmentLength = MAX_ECHO, .MaxXmitDataSegmentLength = SZ_8K,
	};
	session_keys = (struct iscsi_sess_ops) {
		.TargetName = "iqn", .RDMAExtensions = 1, .InitialR2T = 1,
		.DataPDUInOrder = 1, .DataSequenceInOrder = 1,
	};
	core_session = (struct se_session) {};
	/* So that the CmdSN soon wraps. */
	session.exp_cmd_sn = U32_MAX - 1;
}

/* Chooses among the outcomes of a login that sisert_check_keys() accepts. */
void conn_open_session(void)
{
	static const u32 bursts[] = { SZ_64K, SZ_8K, SZ_1K, 512 };
	static const enum target_prot_type types[] = {
		TARGET_DIF_TYPE0_PROT, TARGET_DIF_TYPE1_PROT, TARGET_DIF_TYPE3_PROT,
	};
	enum { PROTECT = 1, NO_IMMEDIATE = 2, INITIAL_R2T = 4, WHOLE_BUFFER = 8 };
	u8 choices = take_u8();

	conn_open();
	lio.conn_state = TARG_CONN_STATE_LOGGED_IN;
	conn.keys.whole_buffer = choices & WHOLE_BUFFER;
	conn.config.protect = choices & PROTECT;
	session_keys.ImmediateData = !(choices & (PROTECT | NO_IMMEDIATE));
	session_keys.InitialR2T = !!(choices & (PROTECT | INITIAL_R2T));
	session_keys.FirstBurstLength = take_one_of(bursts);
	if (conn.config.protect) {
		core_session.sup_prot_ops = TARGET_PROT_ALL;
		core_session.sess_prot_type = take_one_of(types);
	}
	lun_open();
}

struct siser_pdu *conn_copy_arrived(u32 size)
{
	return kmemdup(&arrived, size, GFP_KERNEL);
}

static void free_rx(struct sisert_rx *rx)
{
	kfree(rx->pdu);
	kfree(rx);
}

/* The first @size bytes of @arrived reach the full feature phase. */
void conn_receive(u32 size)
{
	struct sisert_rx *rx = kzalloc(sizeof(*rx), GFP_KERNEL);

	rx->pdu = conn_copy_arrived(size);
	rx->length = size;
	atomic_set(&session.max_cmd_sn, session.exp_cmd_sn + WINDOW);
	list_add(&rx->node, &conn.received);
	sisert_pdu_process(&conn);
	run_work();

	/* A message that has to wait is dropped. */
	INIT_LIST_HEAD(&conn.received);
	if (!rx->in_place)
		free_rx(rx);
}

/* A normal session must learn of no other target. */
static void check_send_targets(const char *text)
{
	check(!text || conn.discovery || !strcmp(text, "SendTargets=") ||
	      !strcmp(text, "SendTargets=iqn"));
}

static void free_cmd(struct iscsit_cmd *icmd)
{
	struct sisert_rx *rx = to_sisert_cmd(icmd)->rx;

	check_send_targets(icmd->text_in_ptr);
	if (icmd->iscsi_opcode == ISCSI_OP_SCSI_CMD)
		lun_release(&icmd->se_cmd);
	if (rx)
		free_rx(rx);
	kfree(icmd->text_in_ptr);
	kfree(icmd->buf_ptr);
	kfree(icmd);
}

/* A SCSI command that is neither finished nor waiting for data would never get a response. */
void conn_close(void)
{
	size_t waiting = list_count_nodes(&conn.unsolicited) + list_count_nodes(&conn.rdma_pending);
	size_t unfinished = 0;

	while (nr_tasks) {
		struct iscsit_cmd *icmd = tasks[--nr_tasks];

		if (icmd->iscsi_opcode == ISCSI_OP_SCSI_CMD)
			unfinished += !lun_is_finished(&icmd->se_cmd);
		free_cmd(icmd);
	}
	check(sisert_failed(&conn) || unfinished == waiting);
}
