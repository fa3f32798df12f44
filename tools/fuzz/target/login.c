// SPDX-License-Identifier: GPL-2.0
/* sisert's login phase. The input decides how LIO's negotiation turns out. */

#include "siser/target/keys.h"

#include "target.h"

static struct iscsi_login login;
static struct iscsi_portal_group group;
/* LIO has been woken for a request; the initiator waits for a response; LIO has given up. */
static bool lio_woken, response_due, lio_done;

void sisert_portal_queue_login(struct sisert_conn *queued)
{
	check(!conn.nexus.initiator[ISCSI_IQN_LEN - 1] && !conn.nexus.target[ISCSI_IQN_LEN - 1]);
	lio_woken = true;
}

bool sisert_portal_has_session(const struct sisert_conn *asking, __be16 tsih)
{
	return be16_to_cpu(tsih) == 1;
}

void sisert_conn_signal(struct sisert_conn *signalled, enum sisert_event event)
{
	set_bit(event, &signalled->events);
}

void sisert_conn_close(struct sisert_conn *closed)
{
	set_bit(SISERT_FAILED, &closed->events);
}

int sisert_recv_start(struct sisert_conn *started)
{
	return take_deviation() ? -ENOMEM : 0;
}

int iscsit_tx_login_rsp(struct iscsit_conn *on, u8 status_class, u8 status_detail)
{
	*(struct iscsi_login_rsp *)login.rsp = (struct iscsi_login_rsp) {
		.opcode = ISCSI_OP_LOGIN_RSP, .itt = on->login_itt,
		.status_class = status_class, .status_detail = status_detail,
	};
	return sisert_put_login_tx(on, &login, 0);
}

static void check_session(void)
{
	const struct iscsi_sess_ops *keys = lio.sess->sess_ops;

	check(!lio.conn_ops->HeaderDigest && !keys->ErrorRecoveryLevel);
	check(conn.discovery == keys->SessionType && (conn.discovery || keys->RDMAExtensions));
	check(conn.config.protect == !!group.tpg_attrib.t10_pi);
	check(conn.discovery || !conn.config.protect || (keys->InitialR2T && !keys->ImmediateData));
}

static void check_text(const struct sisert_text *text)
{
	check(text->length <= MAX_KEY_VALUE_PAIRS);
	check(!text->length || !text->bytes[text->length - 1]);
	check_initialized(text->bytes, text->length);
}

void sisert_send_login(struct sisert_conn *to)
{
	const struct iscsi_login_rsp *rsp = &conn.login.rsp;

	check(response_due);
	response_due = false;
	check(rsp->opcode == ISCSI_OP_LOGIN_RSP && rsp->itt == login.init_task_tag);
	check_text(&(struct sisert_text) { conn.login.rsp_text, ntoh24(rsp->dlength) });
	check((conn.phase == SISERT_FULL_FEATURE) == (login.login_complete && !rsp->status_class));
	if (conn.phase == SISERT_FULL_FEATURE)
		check_session();
	sisert_login_sent(to);
}

static void check_offer(const char *pair, const char *prefix, u32 limit)
{
	u32 offer;

	if (strstarts(pair, prefix))
		check(!kstrtou32(pair + strlen(prefix), 0, &offer) && offer <= limit);
}

/* LIO would agree to any length that it is shown. Only unsolicited data gets large buffers. */
static void check_offers(const struct sisert_text *request)
{
	bool solicited = lio.sess->sess_ops->SessionType || group.tpg_attrib.t10_pi;
	const char *pair = request->bytes;

	for (; pair < request->bytes + request->length; pair += strlen(pair) + 1) {
		check_offer(pair, "TargetRecvDataSegmentLength=", solicited ? SZ_8K : SZ_64K);
		check_offer(pair, "InitiatorRecvDataSegmentLength=", SZ_8K);
		check(!strstarts(pair, "MaxXmitDataSegmentLength="));
	}
}

/* LIO finds the portal group in the first request. */
static int locate_portal(void)
{
	lio.tpg = &group;
	group.tpg_attrib.t10_pi = take_u8() % 2;
	lio.sess->sess_ops->SessionType = take_u8() % 4 == 1;
	lio.sess->se_sess->sup_prot_ops = sisert_get_sup_prot_ops(&lio);
	return sisert_validate_params(&lio);
}

/* LIO takes any answer to a key that it has proposed. */
static void take_outcome(void)
{
	struct iscsi_sess_ops *keys = lio.sess->sess_ops;
	u8 flags = take_flags();

	keys->ImmediateData = !!(flags & BIT(0));
	keys->InitialR2T = !(flags & BIT(1));
	keys->RDMAExtensions = !(flags & BIT(2));
	keys->DataPDUInOrder = !(flags & BIT(3));
	keys->ErrorRecoveryLevel = !!(flags & BIT(4));
	lio.conn_ops->HeaderDigest = !!(flags & BIT(5));
}

/* LIO's text is empty, or about as long as a response can be. */
static int respond(const struct iscsi_login_req *request)
{
	u32 length = take_u8() % 2 ? MAX_KEY_VALUE_PAIRS - take_u8() : 0;
	struct iscsi_login_rsp *rsp = (void *)login.rsp;

	*rsp = (struct iscsi_login_rsp) {
		.opcode = ISCSI_OP_LOGIN_RSP, .flags = request->flags, .itt = login.init_task_tag,
	};
	hton24(rsp->dlength, length);
	if (request->flags & ISCSI_FLAG_LOGIN_TRANSIT)
		login.current_stage = ISCSI_LOGIN_NEXT_STAGE(request->flags);
	login.login_complete = login.current_stage == ISCSI_FULL_FEATURE_PHASE;
	if (login.login_complete)
		take_outcome();
	return sisert_put_login_tx(&lio, &login, ALIGN(length, ISCSI_PAD_LEN));
}

static int negotiate(void)
{
	const struct iscsi_login_req *request = (const void *)login.req;
	bool first = !lio.tpg;
	int err;

	err = sisert_get_login_rx(&lio, &login);
	if (!err && first)
		err = locate_portal();
	if (err)
		return err;

	check(!first || !request->tsih);
	if (login.current_stage == ISCSI_OP_PARMS_NEGOTIATION_STAGE) {
		struct sisert_text text = { login.req_buf, ntoh24(request->dlength) };

		check_text(&text);
		check_offers(&text);
	}
	return respond(request);
}

static void wake_lio(struct work_struct *work)
{
	lio_woken = true;
}

static const char *take_key(void)
{
	static const char *const others[] = { "InitiatorName", "TargetName", "SessionType" };
	u8 key = take_u8() % (SISERT_KEYS + ARRAY_SIZE(others));

	return key < SISERT_KEYS ? sisert_key_name(key) : others[key - SISERT_KEYS];
}

/* Returns the size of @arrived, which mostly goes on from the stage that LIO is in. */
static u32 take_request(void)
{
	static const u8 transits[] = {
		0, ISCSI_FLAG_LOGIN_TRANSIT | ISCSI_FLAG_LOGIN_NEXT_STAGE1,
		ISCSI_FLAG_LOGIN_TRANSIT | ISCSI_FLAG_LOGIN_NEXT_STAGE3,
	};
	struct iscsi_login_req *request = (void *)&arrived.pdu.bhs;
	u8 stage = lio.tpg ? login.current_stage : take_u8() % 2;

	memset(&arrived.pdu, 0, sizeof(arrived.pdu));
	arrived.pdu.iser.flags = ISCSI_CTRL;
	request->opcode = (ISCSI_OP_LOGIN | ISCSI_OP_IMMEDIATE) ^ take_deviation();
	request->flags = (stage << 2 | take_one_of(transits)) ^ take_deviation();
	request->itt = (__force itt_t)take_deviation();
	request->tsih = cpu_to_be16(take_deviation());
	for (u8 pairs = take_u8() % 8; pairs; pairs--)
		take_pair(&arrived.pdu, take_key());
	return take_pdu_end(&arrived.pdu);
}

static void step_request(void)
{
	struct sisert_rx *rx = &conn.login.rx;

	rx->length = take_request();
	rx->pdu = conn_copy_arrived(rx->length);
	list_add(&rx->node, &conn.received);
	response_due = true;
	lio_woken = false;
	sisert_login_advance(&conn);
	run_work();

	if (lio_woken)
		lio_done = negotiate();
	if (login.login_complete)
		set_bit(SISERT_SESSION_READY, &conn.events);
	if (!sisert_failed(&conn))
		sisert_login_advance(&conn);
	check(!response_due || lio_done || sisert_failed(&conn));
	kfree(rx->pdu);
}

void fuzz_login(void)
{
	conn_open();
	login = (struct iscsi_login) {
		.conn = &lio, .req_buf = kzalloc(MAX_KEY_VALUE_PAIRS, GFP_KERNEL),
		.rsp_buf = kzalloc(MAX_KEY_VALUE_PAIRS, GFP_KERNEL),
	};
	lio.conn_login = &login;
	INIT_DELAYED_WORK(&lio.login_work, wake_lio);
	lio_done = false;
	check(!sisert_login_init(&conn));
	conn.phase = SISERT_LOGIN;

	while (input_left() && conn.phase == SISERT_LOGIN && !lio_done && !sisert_failed(&conn))
		step_request();
	kfree(conn.login.rsp_text);
	kfree(login.req_buf);
	kfree(login.rsp_buf);
}
