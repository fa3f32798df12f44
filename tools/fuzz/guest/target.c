// SPDX-License-Identifier: GPL-2.0
/*
 * sisert. The input's first byte chooses the login, its first message is the
 * connection's private data, and each later one is a PDU behind its iSER header.
 * The text of a login is LIO's to parse, so that comes from here.
 */

#include <sys/param.h>

#include "fuzz.h"

#define PORT		3260
#define PRIVATE_MAX	56
#define REPLY_MAX	9000
#define ISER_SIZE	28
#define BHS_SIZE	48
/* Many PDUs have no answer. */
#define REPLY_MS	30

enum login {
	LOGIN_PLAIN,		/* with immediate and unsolicited data */
	LOGIN_PROTECTED,
	LOGIN_DISCOVERY,
	LOGIN_NONE,
	LOGINS
};

#define KEYS	"InitiatorName=iqn.2026-12.org.example:fuzz HeaderDigest=None DataDigest=None " \
		"RDMAExtensions=Yes DefaultTime2Retain=0 InitiatorRecvDataSegmentLength=8192 " \
		"TargetRecvDataSegmentLength=1024 "
#define NORMAL	KEYS "SessionType=Normal InitialR2T=No ImmediateData=Yes FirstBurstLength=1024 " \
		"MaxBurstLength=65536 DefaultTime2Wait=0 MaxOutstandingR2T=1 " \
		"ErrorRecoveryLevel=0 TargetName=iqn.2026-12.org.example:"

static const char *const login_texts[] = {
	[LOGIN_PLAIN] = NORMAL "plain ",
	[LOGIN_PROTECTED] = NORMAL "protected ",
	[LOGIN_DISCOVERY] = KEYS "SessionType=Discovery ",
};

/* Straight to the full feature phase, whose first CmdSN is 0. */
static struct message login_request(const char *text)
{
	struct message message = { ISER_SIZE + BHS_SIZE + strlen(text), { 0x10 } };
	uint8_t *bhs = message.bytes + ISER_SIZE;

	bhs[0] = 0x43;
	bhs[1] = 0x87;
	bhs[6] = strlen(text) >> 8;
	bhs[7] = strlen(text);
	for (size_t i = 0; text[i]; i++)
		bhs[BHS_SIZE + i] = text[i] == ' ' ? '\0' : text[i];
	return message;
}

/* Returns false once the connection has ended. */
static bool exchange(struct rdma_cm_id *id, const struct message *message, int reply_ms)
{
	bool sent = false, answered = false;
	struct ibv_wc wc;

	memcpy(consumer.region, message->bytes, message->size);
	consumer_post(id->qp, IBV_WR_SEND, message->size);
	for (int ms = 0; !sent || (!answered && ms < reply_ms); ms++) {
		check(ms < STUCK_MS);
		if (consumer_event(1) != NO_EVENT)
			return false;
		while (ibv_poll_cq(consumer.cq, 1, &wc) == 1) {
			if (wc.status != IBV_WC_SUCCESS)
				return false;
			if (wc.opcode == IBV_WC_SEND) {
				sent = true;
			} else {
				answered = true;
				consumer_receive(id->qp, REPLY_MAX);
			}
		}
	}
	return true;
}

static bool log_in(struct rdma_cm_id *id, enum login login)
{
	struct message request;

	for (int i = 0; i < 4; i++)
		consumer_receive(id->qp, REPLY_MAX);
	if (login == LOGIN_NONE)
		return true;
	request = login_request(login_texts[login]);
	return exchange(id, &request, STUCK_MS);
}

static void target_run(struct input *input)
{
	enum login login = next_byte(input) % LOGINS;
	struct message message = {};
	struct rdma_cm_id *id;

	next_message(input, &message);
	message.size = MIN(message.size, PRIVATE_MAX);
	id = consumer_connect(PORT, &message);
	if (consumer_event(STUCK_MS) == RDMA_CM_EVENT_ESTABLISHED && log_in(id, login))
		while (next_message(input, &message) && exchange(id, &message, REPLY_MS))
			;
	consumer_disconnect(id);
	consumer_finish_input();
}

const struct subject target_subject = { "target", consumer_open, target_run };
