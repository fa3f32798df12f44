// SPDX-License-Identifier: GPL-2.0
/*
 * Receiving PDUs, and checking them before libiscsi believes them.
 *
 * Only Login and Text responses are long, and only one is due at a time. So
 * each receive has a short buffer of its own, followed by one that all share.
 */

#include "siser.h"

#define SISER_HEAD_SIZE		SZ_1K
#define SISER_MAX_HEAD_DATA	(SISER_HEAD_SIZE - sizeof(struct siser_pdu))
#define SISER_MAX_PDU_SIZE	(sizeof(struct siser_pdu) + ISCSI_DEF_MAX_RECV_SEG_LEN)
#define SISER_UNASKED_BURST	50

struct siser_rx {
	struct ib_recv_wr wr;
	struct ib_sge sge[2];
	struct ib_cqe cqe;
	struct siser_pdu *pdu;
};

/* Returns the most data that a PDU may carry, or -1 if iSER has no such PDU. */
static int siser_data_limit(const struct iscsi_hdr *bhs)
{
	switch (bhs->opcode & ISCSI_OPCODE_MASK) {
	case ISCSI_OP_LOGIN_RSP:
	case ISCSI_OP_TEXT_RSP:
		return ISCSI_DEF_MAX_RECV_SEG_LEN;
	case ISCSI_OP_SCSI_CMD_RSP:
	case ISCSI_OP_SCSI_TMFUNC_RSP:
	case ISCSI_OP_LOGOUT_RSP:
	case ISCSI_OP_NOOP_IN:
	case ISCSI_OP_ASYNC_EVENT:
	case ISCSI_OP_REJECT:
		return SISER_MAX_HEAD_DATA;
	default:
		return -1;
	}
}

/* Returns what is wrong with a received PDU, or NULL. */
static const char *siser_pdu_fault(const struct siser_pdu *pdu, const struct ib_wc *wc)
{
	const struct iscsi_hdr *bhs = &pdu->bhs;
	int len, limit;

	if (wc->byte_len < sizeof(*pdu))
		return "is shorter than its headers";
	if ((pdu->iser.flags & GENMASK(7, 4)) != ISCSI_CTRL)
		return "is not an iSCSI control PDU";

	len = ntoh24(bhs->dlength);
	limit = siser_data_limit(bhs);
	if (limit < 0)
		return "has an opcode that iSER targets do not send";
	if (bhs->hlength)
		return "has an additional header";
	if (len > wc->byte_len - sizeof(*pdu))
		return "is shorter than its data segment";
	if (len > limit)
		return "has too long a data segment";
	if (wc->wc_flags & IB_WC_WITH_INVALIDATE &&
	    (bhs->opcode & ISCSI_OPCODE_MASK) != ISCSI_OP_SCSI_CMD_RSP)
		return "invalidates a key but ends no command";
	return NULL;
}

/* Joins the two parts of a long PDU in the shared buffer. */
static struct siser_pdu *siser_join_spill(struct siser_link *link, const struct siser_rx *rx)
{
	struct ib_sge whole;
	void *joined = siser_arena_slot(&link->recv.spill, link->pd, 0, &whole);

	ib_dma_sync_single_for_cpu(link->qp->device, rx->sge[1].addr,
				   rx->sge[1].length, DMA_FROM_DEVICE);
	return memcpy(joined, rx->pdu, SISER_HEAD_SIZE);
}

/* Finds the task that waits for this response, and takes back_lock either way. */
static struct siser_task *siser_lock_task(struct iscsi_conn *conn, itt_t itt)
	__acquires(&conn->session->back_lock)
{
	struct iscsi_session *session = conn->session;
	struct iscsi_task *task = iscsi_itt_to_task(conn, itt);
	struct siser_task *st = task ? task->dd_data : NULL;

	/* A response can overtake the submitter, which still has frwd_lock. */
	if (unlikely(st && !READ_ONCE(st->sent))) {
		spin_lock(&session->frwd_lock);
		spin_unlock(&session->frwd_lock);
	}

	spin_lock(&session->back_lock);
	/* Pairs with siser_xmit_task(). */
	if (!st || !smp_load_acquire(&st->sent) || task->state != ISCSI_TASK_RUNNING)
		return NULL;
	return st;
}

/* The Reject of an immediate PDU ends the task that the rejected header names. */
static itt_t siser_answered_itt(const struct iscsi_hdr *bhs)
{
	const struct iscsi_reject *reject = (const struct iscsi_reject *)bhs;

	if (unlikely((bhs->opcode & ISCSI_OPCODE_MASK) == ISCSI_OP_REJECT) &&
	    reject->reason == ISCSI_REASON_IMM_CMD_REJECT &&
	    ntoh24(bhs->dlength) >= sizeof(*bhs))
		return bhs[1].itt;
	return bhs->itt;
}

/* Returns an enum iscsi_err. */
static int siser_dispatch(struct siser_link *link, struct siser_pdu *pdu,
			  const struct ib_wc *wc)
{
	struct iscsi_conn *conn = link->conn;
	struct iscsi_hdr *bhs = &pdu->bhs;
	u8 opcode = bhs->opcode & ISCSI_OPCODE_MASK;
	itt_t itt = siser_answered_itt(bhs);
	struct siser_task *st = siser_lock_task(conn, itt);
	char *data = (char *)(pdu + 1);
	u32 len = ntoh24(bhs->dlength);
	int err;

	if (st && st->task->sc && opcode == ISCSI_OP_SCSI_CMD_RSP)
		err = siser_task_respond(st, wc, bhs, data, len);
	else if (st || itt == RESERVED_ITT)
		err = __iscsi_complete_pdu(conn, bhs, data, len);
	else
		err = ISCSI_ERR_BAD_ITT;
	spin_unlock(&conn->session->back_lock);

	/* The target hangs up next, and iscsid has no need to hear of it. */
	if (unlikely(opcode == ISCSI_OP_LOGOUT_RSP && !err &&
		     READ_ONCE(conn->session->state) == ISCSI_STATE_LOGGING_OUT))
		set_bit(SISER_LINK_QUIET, &link->flags);
	return err;
}

/* libiscsi logs each Reject, and each ping that finds no free task, without a limit. */
static bool siser_is_flooded(struct siser_link *link, const struct iscsi_hdr *bhs)
{
	u8 opcode = bhs->opcode & ISCSI_OPCODE_MASK;
	bool ping = opcode == ISCSI_OP_NOOP_IN && bhs->ttt != cpu_to_be32(ISCSI_RESERVED_TAG);

	return (ping || opcode == ISCSI_OP_REJECT) && !__ratelimit(&link->recv.unasked);
}

static void siser_receive(struct siser_link *link, const struct siser_rx *rx,
			  const struct ib_wc *wc)
{
	const char *fault = siser_pdu_fault(rx->pdu, wc);
	const struct iscsi_hdr *bhs = &rx->pdu->bhs;
	u32 len = ntoh24(bhs->dlength);
	int err;

	if (unlikely(fault)) {
		siser_link_fail(link, "a PDU of %u bytes %s", wc->byte_len, fault);
		return;
	}
	if (unlikely(siser_is_flooded(link, bhs))) {
		siser_link_fail(link, "the target keeps sending Rejects or pings");
		return;
	}

	siser_debug(SISER_DEBUG_PDU, link, "got opcode 0x%02x, ITT 0x%x, %u data bytes\n",
		    bhs->opcode & ISCSI_OPCODE_MASK, get_itt(bhs->itt), len);
	if (likely(len <= SISER_MAX_HEAD_DATA)) {
		err = siser_dispatch(link, rx->pdu, wc);
	} else {
		err = siser_dispatch(link, siser_join_spill(link, rx), wc);
		ib_dma_sync_single_for_device(link->qp->device, rx->sge[1].addr,
					      rx->sge[1].length, DMA_FROM_DEVICE);
	}
	if (unlikely(err))
		siser_link_fail(link, "a PDU with opcode 0x%02x and ITT 0x%x %s",
				bhs->opcode & ISCSI_OPCODE_MASK, (__force u32)bhs->itt,
				err == ISCSI_ERR_BAD_ITT ? "answers no request" :
							   "breaks the protocol");
}

static void siser_post_batch(struct siser_link *link, struct siser_rx *first)
{
	int err = ib_post_recv(link->qp, &first->wr, NULL);

	if (unlikely(err))
		siser_link_fail(link, "cannot post receives: %pe", ERR_PTR(err));
}

static void siser_recv_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct siser_rx *rx = container_of(wc->wr_cqe, struct siser_rx, cqe);
	struct siser_link *link = cq->cq_context;

	if (unlikely(wc->status != IB_WC_SUCCESS)) {
		siser_link_fail_wc(link, "receive", wc);
		return;
	}

	ib_dma_sync_single_for_cpu(cq->device, rx->sge[0].addr, SISER_HEAD_SIZE,
				   DMA_FROM_DEVICE);
	siser_receive(link, rx, wc);
	ib_dma_sync_single_for_device(cq->device, rx->sge[0].addr, SISER_HEAD_SIZE,
				      DMA_FROM_DEVICE);

	/* Receives complete in order, so the last of a chain frees all of it. */
	if (!rx->wr.next && !READ_ONCE(link->stopped))
		siser_post_batch(link, rx - (SISER_RECV_BATCH - 1));
}

static void siser_rx_init(struct siser_link *link, unsigned int index)
{
	struct siser_rx *rx = &link->recv.rx[index];

	rx->pdu = siser_arena_slot(&link->recv.heads, link->pd, index, &rx->sge[0]);
	siser_arena_slot(&link->recv.spill, link->pd, 0, &rx->sge[1]);
	rx->sge[1].addr += SISER_HEAD_SIZE;
	rx->sge[1].length -= SISER_HEAD_SIZE;
	rx->cqe.done = siser_recv_done;
	rx->wr.wr_cqe = &rx->cqe;
	rx->wr.sg_list = rx->sge;
	rx->wr.num_sge = ARRAY_SIZE(rx->sge);
	if ((index + 1) % SISER_RECV_BATCH)
		rx->wr.next = &rx[1].wr;
}

int siser_recv_create(struct siser_link *link, unsigned int tasks)
{
	struct siser_recv_ring *ring = &link->recv;
	unsigned int i;
	int err;

	ratelimit_state_init(&ring->unasked, DEFAULT_RATELIMIT_INTERVAL, SISER_UNASKED_BURST);
	ratelimit_set_flags(&ring->unasked, RATELIMIT_MSG_ON_RELEASE);
	ring->size = round_up(tasks + SISER_SPARE_RECVS, SISER_RECV_BATCH);
	ring->rx = kvcalloc(ring->size, sizeof(*ring->rx), GFP_KERNEL);
	if (!ring->rx)
		return -ENOMEM;

	err = siser_arena_create(&ring->heads, link->pd, ring->size, SISER_HEAD_SIZE,
				 DMA_FROM_DEVICE) ?:
	      siser_arena_create(&ring->spill, link->pd, 1, SISER_MAX_PDU_SIZE,
				 DMA_FROM_DEVICE);
	if (err)
		return err;

	for (i = 0; i < ring->size; i++)
		siser_rx_init(link, i);
	return 0;
}

/* All receives are posted before the first Login request: iWARP has no retry. */
void siser_recv_start(struct siser_link *link)
{
	unsigned int i;

	for (i = 0; i < link->recv.size; i += SISER_RECV_BATCH)
		siser_post_batch(link, &link->recv.rx[i]);
}

void siser_recv_destroy(struct siser_link *link)
{
	siser_arena_destroy(&link->recv.spill, link->pd);
	siser_arena_destroy(&link->recv.heads, link->pd);
	kvfree(link->recv.rx);
}
