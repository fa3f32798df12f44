// SPDX-License-Identifier: GPL-2.0
/*
 * Outgoing PDUs. Each takes the next slot of a ring that is mapped once, and
 * gets its StatSN at that moment, so the numbers leave in order. A completion
 * retires its own slot and all before it; most SENDs need none of their own.
 */

#include "sisert.h"

#include <linux/unaligned.h>
#include <trace/events/sisert.h>

#define SISERT_MAX_UNSIGNALLED	16

/* Sense data fits in here. Other data is rare, and is mapped when it is sent. */
struct sisert_tx_pdu {
	struct sisert_headers headers;
	u8 data[ALIGN(ISCSI_SENSE_BUFFER_LEN, ISCSI_PAD_LEN)];
} ____cacheline_aligned;

#define SISERT_TX_BYTES		(SISERT_MAX_SENDS * sizeof(struct sisert_tx_pdu))

static void sisert_send_unmap_data(struct sisert_conn *conn, struct sisert_tx *tx)
{
	if (tx->wr.num_sge > 1)
		ib_dma_unmap_single(conn->device, tx->sge[1].addr, tx->sge[1].length,
				    DMA_TO_DEVICE);
	tx->wr.num_sge = 1;
}

static void sisert_send_over(struct sisert_conn *conn, struct sisert_cmd *cmd,
			     const struct iscsi_hdr *sent)
{
	struct iscsit_cmd *icmd = to_iscsit_cmd(cmd);

	if (sent->opcode == ISCSI_OP_TEXT_RSP && sent->flags & ISCSI_FLAG_TEXT_CONTINUE) {
		/* LIO allocates a new buffer for each part. */
		kfree(icmd->buf_ptr);
		icmd->buf_ptr = NULL;
		conn->text_paused = true;
		return;
	}
	/* LIO ends the session of a connection that closes in this state. */
	if (sent->opcode == ISCSI_OP_LOGOUT_RSP && atomic_read(&conn->lio->conn_logout_remove))
		sisert_conn_close(conn);
	sisert_cmd_release(conn, cmd);
}

/* The device has finished with every slot that was taken before @until. */
void sisert_send_retire(struct sisert_conn *conn, u32 until)
{
	conn->stall.started = false;
	while ((s32)(until - conn->tx_head) > 0) {
		u32 slot = conn->tx_head++ % SISERT_MAX_SENDS;
		struct sisert_tx *tx = &conn->tx[slot];

		ib_dma_sync_single_for_cpu(conn->device, tx->sge[0].addr, tx->sge[0].length,
					   DMA_TO_DEVICE);
		sisert_send_unmap_data(conn, tx);
		if (tx->cmd)
			sisert_send_over(conn, tx->cmd, &conn->tx_pdus[slot].headers.bhs);
		else
			sisert_login_sent(conn);
	}
}

static void sisert_send_done(struct ib_cq *cq, struct ib_wc *wc)
{
	sisert_send_retire(cq->cq_context, container_of(wc->wr_cqe, struct sisert_tx, cqe)->number);
}

int sisert_send_init(struct sisert_conn *conn)
{
	struct sisert_tx_pdu *pdus = alloc_pages_exact(SISERT_TX_BYTES, GFP_KERNEL | __GFP_ZERO);

	if (!pdus)
		return -ENOMEM;

	for (int i = 0; i < SISERT_MAX_SENDS; i++)
		pdus[i].headers.iser.flags = ISCSI_CTRL;

	conn->tx_dma = ib_dma_map_single(conn->device, pdus, SISERT_TX_BYTES, DMA_TO_DEVICE);
	if (ib_dma_mapping_error(conn->device, conn->tx_dma)) {
		free_pages_exact(pdus, SISERT_TX_BYTES);
		return -EIO;
	}
	conn->tx_pdus = pdus;

	for (int i = 0; i < SISERT_MAX_SENDS; i++) {
		struct sisert_tx *tx = &conn->tx[i];

		tx->cqe.done = sisert_send_done;
		tx->wr.wr_cqe = &tx->cqe;
		tx->wr.sg_list = tx->sge;
		tx->wr.num_sge = 1;
		tx->sge[0].addr = conn->tx_dma + i * sizeof(*pdus);
		tx->sge[0].lkey = conn->pd->local_dma_lkey;
		tx->sge[1].lkey = conn->pd->local_dma_lkey;
	}
	return 0;
}

void sisert_send_free(struct sisert_conn *conn)
{
	if (!conn->tx_pdus)
		return;

	/* A Login Response at most: commands have left the ring already. */
	sisert_send_retire(conn, conn->tx_tail);
	ib_dma_unmap_single(conn->device, conn->tx_dma, SISERT_TX_BYTES, DMA_TO_DEVICE);
	free_pages_exact(conn->tx_pdus, SISERT_TX_BYTES);
}

static struct sisert_tx *sisert_send_take(struct sisert_conn *conn, struct sisert_cmd *cmd,
					  struct sisert_tx_pdu **pdu)
{
	u32 slot = conn->tx_tail++ % SISERT_MAX_SENDS;
	struct sisert_tx *tx = &conn->tx[slot];

	tx->cmd = cmd;
	tx->number = conn->tx_tail;
	tx->wr.next = NULL;
	tx->wr.opcode = IB_WR_SEND;
	tx->sge[0].length = sizeof(struct sisert_headers);
	*pdu = &conn->tx_pdus[slot];
	memset(&(*pdu)->headers.bhs, 0, ISCSI_HDR_LEN);
	return tx;
}

static struct ib_send_wr *sisert_send_seal(struct sisert_conn *conn, struct sisert_tx *tx,
					   bool signal)
{
	signal |= ++conn->tx_unsignalled == SISERT_MAX_UNSIGNALLED;
	if (signal)
		conn->tx_unsignalled = 0;
	tx->wr.send_flags = signal ? IB_SEND_SIGNALED : 0;
	/* siw fails an inline SEND that invalidates. */
	if (tx->wr.opcode == IB_WR_SEND && tx->wr.num_sge == 1 &&
	    tx->sge[0].length <= conn->max_inline)
		tx->wr.send_flags |= IB_SEND_INLINE;

	ib_dma_sync_single_for_device(conn->device, tx->sge[0].addr, tx->sge[0].length,
				      DMA_TO_DEVICE);
	return &tx->wr;
}

/* Attaches the data that @bhs declares, without padding, which iSER leaves optional. */
static void sisert_send_attach(struct sisert_conn *conn, struct sisert_tx *tx,
			       const struct iscsi_hdr *bhs, void *data)
{
	struct ib_sge *sge = &tx->sge[1];

	sge->length = ntoh24(bhs->dlength);
	if (!sge->length)
		return;

	sge->addr = ib_dma_map_single(conn->device, data, sge->length, DMA_TO_DEVICE);
	if (ib_dma_mapping_error(conn->device, sge->addr))
		sisert_conn_fail(conn, "cannot map the data of a PDU");
	else
		tx->wr.num_sge = 2;
}

static void sisert_send_add_sense(struct sisert_tx *tx, struct sisert_tx_pdu *pdu,
				  const struct se_cmd *se)
{
	u32 sense = min_t(u32, se->scsi_sense_length, TRANSPORT_SENSE_BUFFER);
	u32 length = sizeof(__be16) + sense;

	put_unaligned_be16(sense, pdu->data);
	memcpy_and_pad(pdu->data + sizeof(__be16), sizeof(pdu->data) - sizeof(__be16),
		       se->sense_buffer, sense, 0);
	hton24(pdu->headers.bhs.dlength, length);
	tx->sge[0].length += ALIGN(length, ISCSI_PAD_LEN);
}

static void sisert_send_status(struct sisert_conn *conn, struct sisert_tx *tx,
			       struct sisert_tx_pdu *pdu)
{
	struct sisert_cmd *cmd = tx->cmd;
	struct iscsit_cmd *icmd = to_iscsit_cmd(cmd);
	bool sense = icmd->se_cmd.se_cmd_flags & (SCF_TRANSPORT_TASK_SENSE |
						  SCF_EMULATED_TASK_SENSE);

	if (sense)
		sisert_prot_set_residual(cmd);
	iscsit_build_rsp_pdu(icmd, conn->lio, true, (struct iscsi_scsi_rsp *)&pdu->headers.bhs);
	if (sense)
		sisert_send_add_sense(tx, pdu, &icmd->se_cmd);

	trace_sisert_response(conn->qp->qp_num, (__force u32)icmd->init_task_tag,
			      icmd->se_cmd.scsi_status, tx->wr.wr_id);

	/* ib_iser can flag a key that it has left at 0. */
	if (conn->invalidate && cmd->rkey) {
		tx->wr.opcode = IB_WR_SEND_WITH_INV;
		tx->wr.ex.invalidate_rkey = cmd->rkey;
	}
}

static void sisert_send_text(struct sisert_conn *conn, struct sisert_tx *tx, struct iscsi_hdr *bhs)
{
	struct iscsit_cmd *icmd = to_iscsit_cmd(tx->cmd);
	int length;

	length = iscsit_build_text_rsp(icmd, conn->lio, (struct iscsi_text_rsp *)bhs,
				       ISCSI_INFINIBAND);
	if (length < 0) {
		sisert_conn_fail(conn, "cannot list the targets: %pe", ERR_PTR(length));
		return;
	}
	if (bhs->flags & ISCSI_FLAG_CMD_FINAL)
		bhs->ttt = cpu_to_be32(ISCSI_RESERVED_TAG);
	sisert_send_attach(conn, tx, bhs, icmd->buf_ptr);
}

static void sisert_send_control(struct sisert_conn *conn, struct sisert_tx *tx,
				struct iscsi_hdr *bhs)
{
	struct iscsit_cmd *icmd = to_iscsit_cmd(tx->cmd);

	switch (icmd->iscsi_opcode) {
	case ISCSI_OP_NOOP_OUT:
	case ISCSI_OP_NOOP_IN:
		iscsit_build_nopin_rsp(icmd, conn->lio, (struct iscsi_nopin *)bhs,
				       icmd->iscsi_opcode == ISCSI_OP_NOOP_OUT);
		sisert_send_attach(conn, tx, bhs, icmd->buf_ptr);
		break;
	case ISCSI_OP_SCSI_TMFUNC:
		iscsit_build_task_mgt_rsp(icmd, conn->lio, (struct iscsi_tm_rsp *)bhs);
		break;
	case ISCSI_OP_TEXT:
		sisert_send_text(conn, tx, bhs);
		break;
	case ISCSI_OP_LOGOUT:
		iscsit_build_logout_rsp(icmd, conn->lio, (struct iscsi_logout_rsp *)bhs);
		break;
	default:
		iscsit_build_reject(icmd, conn->lio, (struct iscsi_reject *)bhs);
		sisert_send_attach(conn, tx, bhs, icmd->buf_ptr);
	}
}

/* Needs sisert_can_send(). The command is the ring's from here on. */
struct ib_send_wr *sisert_send_build(struct sisert_conn *conn, struct sisert_cmd *cmd, bool signal)
{
	struct sisert_tx_pdu *pdu;
	struct sisert_tx *tx = sisert_send_take(conn, cmd, &pdu);

	cmd->answered = true;
	if (to_iscsit_cmd(cmd)->iscsi_opcode == ISCSI_OP_SCSI_CMD)
		sisert_send_status(conn, tx, pdu);
	else
		sisert_send_control(conn, tx, &pdu->headers.bhs);
	return sisert_send_seal(conn, tx, signal);
}

static void sisert_send_post(struct sisert_conn *conn, struct ib_send_wr *first)
{
	int err = sisert_failed(conn) ? 0 : ib_post_send(conn->qp, first, NULL);

	if (err)
		sisert_conn_fail(conn, "cannot post a SEND: %pe", ERR_PTR(err));
}

/* As many as the ring takes, in one post with one completion. */
void sisert_send_responses(struct sisert_conn *conn)
{
	struct ib_send_wr *first = NULL, **link = &first;
	struct sisert_cmd *cmd;

	while (!list_empty(&conn->responses) && sisert_can_send(conn)) {
		cmd = list_first_entry(&conn->responses, struct sisert_cmd, node);
		list_del(&cmd->node);
		*link = sisert_send_build(conn, cmd, list_empty(&conn->responses));
		link = &(*link)->next;
	}
	if (first)
		sisert_send_post(conn, first);
}

/* The ring is empty during login. */
void sisert_send_login(struct sisert_conn *conn)
{
	struct sisert_tx_pdu *pdu;
	struct sisert_tx *tx = sisert_send_take(conn, NULL, &pdu);

	memcpy(&pdu->headers.bhs, &conn->login.reply, ISCSI_HDR_LEN);
	sisert_send_attach(conn, tx, &pdu->headers.bhs, conn->login.reply_text);
	sisert_send_post(conn, sisert_send_seal(conn, tx, true));
}
