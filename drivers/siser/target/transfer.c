// SPDX-License-Identifier: GPL-2.0
/*
 * Moving data. Commands take their turn at the rdma_handover pool, and one that
 * is larger than the pool allows moves piece by piece. The response follows the
 * last RDMA WRITE in the same post, unless a verdict on the data is still out.
 */

#include "sisert.h"

#include <linux/t10-pi.h>

#define SISERT_ASC_INTERNAL_FAILURE	0x44

/* A transfer that is larger gets its own completion, to free its memory soon. */
#define SISERT_SMALL_TRANSFER		SZ_64K

/*
 * The entry of the tuple list in which the current piece starts. LIO's lists
 * are arrays of single pages.
 */
static struct scatterlist *sisert_piece_tuples(struct sisert_cmd *cmd, u32 *skip)
{
	u32 offset = cmd->moved / cmd->pi.interval * sizeof(struct t10_pi_tuple);

	*skip = offset_in_page(offset);
	return &to_se_cmd(cmd)->t_prot_sg[offset >> PAGE_SHIFT];
}

/* A list must start at the first tuple, so trim that entry while the piece moves. */
static void sisert_piece_trim_tuples(struct sisert_cmd *cmd, bool trim)
{
	struct scatterlist *sg;
	u32 skip;

	if (!cmd->pi.in_memory || !cmd->moved)
		return;

	sg = sisert_piece_tuples(cmd, &skip);
	sg->offset += trim ? skip : -skip;
	sg->length -= trim ? skip : -skip;
}

static int sisert_piece_reserve(struct sisert_conn *conn, struct sisert_cmd *cmd)
{
	struct se_cmd *se = to_se_cmd(cmd);
	u32 start = round_down(cmd->moved, PAGE_SIZE);
	struct rdma_handover_buffer buffer = {
		.dir = sisert_is_write(cmd) ? DMA_FROM_DEVICE : DMA_TO_DEVICE,
		.data = &se->t_data_sg[start >> PAGE_SHIFT],
		.length = min(se->data_length - start, conn->max_piece),
		.offset = cmd->moved - start,
		.pi = cmd->pi,
	};
	struct rdma_handover_io *io;

	buffer.data_nents = DIV_ROUND_UP(buffer.length, PAGE_SIZE);
	if (cmd->pi.in_memory) {
		u32 skip, bytes = buffer.length / cmd->pi.interval * sizeof(struct t10_pi_tuple);

		buffer.meta = sisert_piece_tuples(cmd, &skip);
		buffer.meta_nents = DIV_ROUND_UP(skip + bytes, PAGE_SIZE);
	}
	if (cmd->pi.type == RDMA_HANDOVER_TYPE1)
		buffer.pi.ref_tag += cmd->moved / cmd->pi.interval;

	sisert_piece_trim_tuples(cmd, true);
	io = rdma_handover_reserve(conn->pool, &buffer);
	if (IS_ERR(io)) {
		sisert_piece_trim_tuples(cmd, false);
		return PTR_ERR(io);
	}
	cmd->io = io;
	cmd->piece = buffer.length - buffer.offset;
	return 0;
}

static bool sisert_piece_is_last(struct sisert_cmd *cmd)
{
	return cmd->moved + cmd->piece == to_se_cmd(cmd)->data_length;
}

static void sisert_transfer_give_up(struct sisert_conn *conn, struct sisert_cmd *cmd, int err)
{
	sisert_err(conn, "cannot move the data of task %#x: %pe\n",
		   (__force u32)to_iscsit_cmd(cmd)->init_task_tag, ERR_PTR(err));
	sisert_scsi_set_sense(cmd, false, SISERT_ASC_INTERNAL_FAILURE, 0);
	list_add_tail(&cmd->node, &conn->responses);
	sisert_conn_wake(conn);
}

static void sisert_transfer_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct sisert_cmd *cmd = container_of(wc->wr_cqe, struct sisert_cmd, cqe);
	struct sisert_conn *conn = cq->cq_context;
	struct rdma_handover_error error;
	bool last = sisert_piece_is_last(cmd);
	int err;

	/* A ping may be stuck behind a long transfer, so this counts as an answer. */
	conn->last_heard = jiffies;
	conn->pinged = false;
	sisert_send_retire(conn, cmd->tx_before);

	list_del(&cmd->node);
	cmd->remote_addr += rdma_handover_wire_length(cmd->io);
	err = rdma_handover_finish(cmd->io, U32_MAX, &error);
	cmd->io = NULL;
	sisert_piece_trim_tuples(cmd, false);

	if (err == -EILSEQ) {
		sisert_prot_report(conn, cmd, &error);
		list_add_tail(&cmd->node, &conn->responses);
	} else if (err) {
		sisert_transfer_give_up(conn, cmd, err);
	} else if (!last) {
		cmd->moved += cmd->piece;
		list_add(&cmd->node, &conn->transfers);
	} else if (sisert_is_write(cmd)) {
		sisert_scsi_execute(cmd);
	} else {
		list_add_tail(&cmd->node, &conn->responses);
	}
}

/* @followed promises another transfer, whose completion will cover this one. */
static void sisert_transfer_post(struct sisert_conn *conn, struct sisert_cmd *cmd, bool followed)
{
	struct ib_send_wr *response = NULL;
	struct ib_cqe *cqe = NULL;
	int err;

	if (sisert_piece_is_last(cmd) && sisert_can_send(conn) &&
	    rdma_handover_can_chain(cmd->io)) {
		response = sisert_send_build(conn, cmd,
					     !followed || cmd->piece > SISERT_SMALL_TRANSFER);
	} else {
		cqe = &cmd->cqe;
		cqe->done = sisert_transfer_done;
		cmd->tx_before = conn->tx_tail;
		list_add_tail(&cmd->node, &conn->moving);
	}

	err = rdma_handover_transfer(cmd->io, cmd->remote_addr, cmd->rkey, cqe, response);
	if (err)
		sisert_conn_fail(conn, "cannot post a transfer: %pe", ERR_PTR(err));
}

/* Takes the first command out of the line, prepared, if it can start. */
static struct sisert_cmd *sisert_transfer_next(struct sisert_conn *conn)
{
	struct sisert_cmd *cmd, *next;
	int err;

	list_for_each_entry_safe(cmd, next, &conn->transfers, node) {
		if (!cmd->has_key) {
			sisert_conn_fail(conn, "a %s has no key for its data",
					 sisert_is_write(cmd) ? "write" : "read");
			break;
		}

		err = sisert_piece_reserve(conn, cmd);
		if (err == -EBUSY)
			break;

		list_del(&cmd->node);
		err = err ?: rdma_handover_prepare(cmd->io);
		if (!err)
			return cmd;
		/* Its reservation ends with the command. */
		sisert_transfer_give_up(conn, cmd, err);
	}
	return NULL;
}

/* Posts all that can be posted. Whatever frees a resource runs this again. */
void sisert_transmit(struct sisert_conn *conn)
{
	sisert_cmd_collect(conn);

	do {
		struct sisert_cmd *cmd, *next;

		if (sisert_failed(conn))
			return;

		sisert_send_responses(conn);
		for (cmd = sisert_transfer_next(conn); cmd; cmd = next) {
			next = sisert_transfer_next(conn);
			sisert_transfer_post(conn, cmd, next);
		}
	} while (sisert_cmd_pass_barrier(conn));
}
