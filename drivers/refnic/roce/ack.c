// SPDX-License-Identifier: GPL-2.0
/*
 * When the responder's ACK or NAK goes out.
 *
 * One stands for a whole batch, and as a rule goes at once. But in a dialogue
 * each SEND is soon answered by a request of ours, and an ACK behind that costs
 * almost nothing. So once a kernel consumer has kept a dialogue up for long, the
 * ACK of a SEND waits for the answer. The first that waits in vain ends this.
 */

#include "roce.h"

#define ROCE_DIALOGUE_TURNS	64
#define ROCE_ACK_PATIENCE	2	/* ticks, the first of which has begun */
/* Far less than a requester's window, unless loss has cut it. A probe then ends the wait. */
#define ROCE_MAX_UNACKED	32

void roce_ack_queue(struct roce_ack *ack, u8 syndrome)
{
	ack->due = true;
	ack->may_wait = false;
	ack->syndrome = syndrome;
}

/* In place of the above, for the last packet of a SEND. */
void roce_ack_queue_turn(struct roce_ack *ack)
{
	if (ack->lone)
		ack->turns = 0;
	roce_ack_queue(ack, ROCE_ACK);
	ack->unanswered = true;
	ack->may_wait = ack->turns == ROCE_DIALOGUE_TURNS;
}

bool roce_ack_send_one(struct roce_qp *qp, u8 syndrome, u32 psn)
{
	struct roce_packet pkt = {
		.opcode = IB_OPCODE_RC_ACKNOWLEDGE,
		.syndrome = syndrome,
		.qpn = qp->attr.dest_qp_num,
		.psn = psn,
		.msn = qp->resp.msn,
	};

	if (!roce_tx_headers(qp, &pkt))
		return false;
	if (unlikely(syndrome != ROCE_ACK))
		refnic_count(qp->base.ibqp.device,
			     syndrome < ROCE_KIND_NAK ? ROCE_TX_RNR_NAKS : ROCE_TX_NAKS, 1);
	return true;
}

/* It must not overtake the reply to a READ or an atomic. */
static void roce_ack_send_now(struct roce_qp *qp)
{
	struct roce_responder *resp = &qp->resp;
	struct roce_ack *ack = &resp->ack;
	u32 psn = ack->syndrome == ROCE_ACK ? resp->expected - 1 : resp->expected;

	if (!ack->due || resp->sending != resp->added || !roce_ack_send_one(qp, ack->syndrome, psn))
		return;
	ack->due = false;
	ack->waiting = false;
	ack->told = resp->expected;
}

/* A request of ours has just been built, so the ACK can be the tail of its train. */
void roce_ack_follow_request(struct roce_qp *qp)
{
	struct roce_ack *ack = &qp->resp.ack;

	if (ack->unanswered && ack->turns < ROCE_DIALOGUE_TURNS && !refnic_qp_is_user(&qp->base))
		ack->turns++;
	ack->unanswered = false;
	ack->lone = false;
	if (ack->may_wait)
		roce_ack_send_now(qp);
}

void roce_ack_send_unless_waiting(struct roce_qp *qp)
{
	struct roce_ack *ack = &qp->resp.ack;

	if (!ack->due)
		return;
	if (ack->may_wait && qp->resp.expected - ack->told <= ROCE_MAX_UNACKED) {
		if (!ack->waiting)
			ack->deadline = jiffies + ROCE_ACK_PATIENCE;
		if (!ack->waiting || time_before(jiffies, ack->deadline)) {
			ack->waiting = true;
			refnic_engine_kick_at(&qp->base, ack->deadline);
			return;
		}
		ack->turns = 0;
	}
	ack->lone = ack->unanswered;
	roce_ack_send_now(qp);
}

/* For whoever has paused the engine, and may end the QP: what has arrived must not seem lost. */
void roce_ack_settle(struct roce_qp *qp)
{
	if (!qp->resp.ack.may_wait || !roce_qp_receiving(qp))
		return;
	local_bh_disable();
	roce_ack_send_now(qp);
	roce_tx_flush(qp);
	local_bh_enable();
}
