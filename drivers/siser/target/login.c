// SPDX-License-Identifier: GPL-2.0
/*
 * Login. LIO negotiates, in its own threads, and the runner carries the PDUs.
 * They take turns: LIO is woken only for a request that has arrived, after the
 * previous response has left, so the two login buffers need no lock.
 */

#include "sisert.h"

#define SISERT_REFUSAL_TIMEOUT	(2 * HZ)

/*
 * One connection on a reliable transport: no PDU is lost, reordered or damaged,
 * so there is nothing to recover within a session.
 */
static const char * const sisert_fixed_keys[] = {
	"MaxConnections=1",
	"ErrorRecoveryLevel=0",
	"DataPDUInOrder=Yes",
	"DataSequenceInOrder=Yes",
	"HeaderDigest=None",
	"DataDigest=None",
};

static void sisert_login_expect(struct sisert_conn *conn)
{
	sisert_rx_recycle(conn, &conn->login.rx);
	sisert_recv_post(conn);
}

int sisert_login_init(struct sisert_conn *conn)
{
	int err;

	conn->login.reply_text = kmalloc(MAX_KEY_VALUE_PAIRS, GFP_KERNEL);
	if (!conn->login.reply_text)
		return -ENOMEM;

	err = sisert_rx_init(conn, &conn->login.rx, MAX_KEY_VALUE_PAIRS);
	if (err)
		return err;

	sisert_login_expect(conn);
	return 0;
}

void sisert_login_free(struct sisert_conn *conn)
{
	sisert_rx_free(conn, &conn->login.rx);
	kfree(conn->login.reply_text);
}

static bool sisert_login_is_last(const struct iscsi_login_rsp *reply)
{
	return reply->flags & ISCSI_FLAG_LOGIN_TRANSIT &&
	       ISCSI_LOGIN_NEXT_STAGE(reply->flags) == ISCSI_FULL_FEATURE_PHASE;
}

static void sisert_login_refuse(struct iscsi_login_rsp *reply, itt_t itt, u8 class, u8 detail)
{
	*reply = (struct iscsi_login_rsp) {
		.opcode = ISCSI_OP_LOGIN_RSP,
		.itt = itt,
		.status_class = class,
		.status_detail = detail,
	};
}

/* LIO believes whatever the initiator answers to a key that LIO proposed. */
static const char *sisert_login_objection(const struct sisert_conn *conn)
{
	const struct iscsi_sess_ops *session = conn->lio->sess->sess_ops;
	const struct iscsi_conn_ops *link = conn->lio->conn_ops;

	if (link->HeaderDigest || link->DataDigest)
		return "iSER has no digests";
	if (session->ErrorRecoveryLevel || session->MaxConnections > 1)
		return "ErrorRecoveryLevel must be 0 and MaxConnections 1";
	if (session->SessionType)
		return NULL;
	if (!session->RDMAExtensions)
		return "RDMAExtensions must be Yes";
	if (!session->DataPDUInOrder || !session->DataSequenceInOrder)
		return "DataPDUInOrder and DataSequenceInOrder must be Yes";
	if (conn->config.protect && (session->ImmediateData || !session->InitialR2T))
		return "protection needs ImmediateData=No and InitialR2T=Yes";
	return NULL;
}

static int sisert_login_equip(struct sisert_conn *conn)
{
	const struct iscsit_session *session = conn->lio->sess;
	struct rdma_handover *pool;

	if (!session->sess_ops->SessionType) {
		/* A command has one I/O at a time, and half of the pool is for large ones. */
		conn->config.max_ios = clamp(2 * session->cmdsn_window, 1, conn->config.max_ios);
		pool = rdma_handover_create(conn->qp, &conn->config);
		if (IS_ERR(pool))
			return PTR_ERR(pool);
		conn->pool = pool;
	}
	return sisert_recv_start(conn);
}

/* The last response is still unsent, so it can still become a refusal. */
static void sisert_login_open_session(struct sisert_conn *conn)
{
	const char *name = conn->lio->sess->sess_ops->InitiatorName;
	struct iscsi_login_rsp *reply = &conn->login.reply;
	const char *objection;
	int err;

	conn->config.protect = conn->lio->sess->se_sess->sup_prot_ops != TARGET_PROT_NORMAL;
	objection = sisert_login_objection(conn);
	if (objection) {
		sisert_err(conn, "login refused: %s\n", objection);
		sisert_login_refuse(reply, reply->itt, ISCSI_STATUS_CLS_INITIATOR_ERR,
				    ISCSI_LOGIN_STATUS_INIT_ERR);
		return;
	}

	err = sisert_login_equip(conn);
	if (err) {
		sisert_err(conn, "login refused: no buffers for the session: %pe\n", ERR_PTR(err));
		sisert_login_refuse(reply, reply->itt, ISCSI_STATUS_CLS_TARGET_ERR,
				    ISCSI_LOGIN_STATUS_NO_RESOURCES);
		return;
	}

	conn->phase = SISERT_FULL_FEATURE;
	conn->last_heard = jiffies;
	sisert_portal_admit(conn, conn->lio->sess->sess_ops->SessionType);
	if (conn->pool)
		sisert_info(conn, "%*pE on %s: protection %s\n", (int)strlen(name), name,
			    dev_name(&conn->device->dev),
			    conn->config.protect ? rdma_handover_describe(conn->pool) :
						   "off (t10_pi is 0)");
}

/* Receives go first: on iWARP a message that finds none ends the connection. */
static void sisert_login_reply(struct sisert_conn *conn)
{
	const struct iscsi_login_rsp *reply = &conn->login.reply;

	if (sisert_login_is_last(reply)) {
		/* A command must not arrive before LIO knows the session. */
		if (!test_bit_acquire(SISERT_SESSION_READY, &conn->events))
			return;
		sisert_login_open_session(conn);
	} else if (!reply->status_class) {
		sisert_login_expect(conn);
	}
	conn->login.reply_posted = true;
	sisert_send_login(conn);
}

void sisert_login_sent(struct sisert_conn *conn)
{
	if (conn->login.reply.status_class)
		sisert_conn_close(conn);

	conn->login.reply_posted = false;
	clear_bit_unlock(SISERT_LOGIN_REPLY, &conn->events);
}

/* For the next request, or to let LIO find that the connection has failed. */
void sisert_login_wake_lio(struct sisert_conn *conn)
{
	if (test_bit_acquire(SISERT_GREETING, &conn->events) ||
	    !test_and_clear_bit(SISERT_LOGIN_WAITING, &conn->events))
		return;

	conn->login.has_request = false;
	conn->login.woke_lio = true;
	/* LIO's login timer uses this queue, and only one queue excludes itself. */
	schedule_delayed_work(&conn->lio->login_work, 0);
}

static void sisert_login_receive(struct sisert_conn *conn)
{
	list_del(&conn->login.rx.node);
	if (!sisert_pdu_is_sound(conn, &conn->login.rx))
		return;

	if (conn->login.offered) {
		conn->login.has_request = true;
	} else {
		conn->login.offered = true;
		sisert_portal_offer(conn);
	}
}

void sisert_login_advance(struct sisert_conn *conn)
{
	if (!list_empty(&conn->received))
		sisert_login_receive(conn);

	if (test_bit_acquire(SISERT_LOGIN_REPLY, &conn->events)) {
		if (!conn->login.reply_posted)
			sisert_login_reply(conn);
	} else if (conn->login.has_request) {
		sisert_login_wake_lio(conn);
	}
}

/* The rest runs in LIO's threads. */

int sisert_put_login_tx(struct iscsit_conn *lio, struct iscsi_login *login, u32 length)
{
	struct sisert_conn *conn = lio->context;
	struct iscsi_login_rsp *reply = &conn->login.reply;
	bool refusal;

	if (length > MAX_KEY_VALUE_PAIRS || test_bit_acquire(SISERT_LOGIN_REPLY, &conn->events))
		return -EINVAL;

	memcpy(reply, login->rsp, sizeof(*reply));
	memcpy(conn->login.reply_text, login->rsp_buf, length);
	refusal = reply->status_class;
	if (!refusal && !login->login_complete)
		set_bit(SISERT_LOGIN_WAITING, &conn->events);
	sisert_conn_signal(conn, SISERT_LOGIN_REPLY);
	if (!refusal)
		return 0;

	/*
	 * LIO closes the connection next, but the initiator should learn why. The
	 * portal's only login thread must not wait for a peer that takes nothing.
	 */
	if (test_bit(SISERT_GREETING, &conn->events))
		set_bit(SISERT_PARTING, &conn->events);
	else
		wait_event_timeout(conn->wait, sisert_failed(conn), SISERT_REFUSAL_TIMEOUT);
	return 0;
}

static void sisert_login_note_first(struct iscsi_login *login)
{
	const struct iscsi_login_req *request = (struct iscsi_login_req *)login->req;

	login->leading_connection = 1;
	login->init_task_tag = request->itt;
	login->cid = be16_to_cpu(request->cid);
	login->cmd_sn = be32_to_cpu(request->cmdsn);
	login->initial_exp_statsn = be32_to_cpu(request->exp_statsn);
	login->current_stage = ISCSI_LOGIN_CURRENT_STAGE(request->flags);
	login->version_max = request->max_version;
	login->version_min = request->min_version;
	memcpy(login->isid, request->isid, sizeof(login->isid));
	login->conn->login_itt = request->itt;
}

/* Never waits: LIO gets here only when a request has arrived, or none will. */
int sisert_get_login_rx(struct iscsit_conn *lio, struct iscsi_login *login)
{
	const struct iscsi_login_req *request = (struct iscsi_login_req *)login->req;
	struct sisert_conn *conn = lio->context;
	const struct sisert_rx *rx = &conn->login.rx;

	if (sisert_failed(conn))
		return -ECONNRESET;

	memcpy(login->req, &rx->pdu->bhs, ISCSI_HDR_LEN);
	if (login->first_request)
		sisert_login_note_first(login);
	if (iscsi_target_check_login_request(lio, login) < 0)
		return -EPROTO;

	/* The session could even be a TCP one, whose commands have no room for us. */
	if (login->first_request && request->tsih) {
		sisert_err(conn, "login refused: a session has only one connection\n");
		sisert_login_refuse((struct iscsi_login_rsp *)login->rsp, request->itt,
				    ISCSI_STATUS_CLS_INITIATOR_ERR,
				    ISCSI_LOGIN_STATUS_CONN_ADD_FAILED);
		sisert_put_login_tx(lio, login, 0);
		return -EOPNOTSUPP;
	}

	memcpy_and_pad(login->req_buf, MAX_KEY_VALUE_PAIRS, sisert_data(rx),
		       sisert_data_length(rx), 0);
	return 0;
}

int sisert_validate_params(struct iscsit_conn *lio)
{
	for (int i = 0; i < ARRAY_SIZE(sisert_fixed_keys); i++)
		if (iscsi_change_param_sprintf(lio, "%s", sisert_fixed_keys[i]))
			return -ENOMEM;
	return 0;
}

/* rdma_handover can do all of them, on any device. */
enum target_prot_op sisert_get_sup_prot_ops(struct iscsit_conn *lio)
{
	return lio->tpg->tpg_attrib.t10_pi ? TARGET_PROT_ALL : TARGET_PROT_NORMAL;
}

/* LIO's receive thread. When this returns, LIO closes the connection. */
void sisert_get_rx_pdu(struct iscsit_conn *lio)
{
	struct sisert_conn *conn = lio->context;

	sisert_conn_signal(conn, SISERT_SESSION_READY);
	wait_event_interruptible(conn->wait, sisert_failed(conn));
}
