// SPDX-License-Identifier: GPL-2.0
/*
 * RDMA WRITEs for a read, and RDMA READs for a write, through the connection's rdma_handover pool.
 *
 * Commands get the pool in order. One that is larger than conn->max_chunk is transferred in
 * chunks, one at a time. The SCSI Response is chained to the last RDMA WRITE, unless its status
 * depends on a check of the tuples that the device has yet to make.
 */

#include "sisert.h"
#include "timeout.h"

#define SISERT_ASC_INTERNAL_FAILURE	0x44

#define SISERT_MAP_RETRY_MS		10
#define SISERT_MAP_TIMEOUT		1	/* seconds */

/* The response to a larger transfer is always signalled, so that its pages are freed soon. */
#define SISERT_SMALL_TRANSFER		SZ_64K

/* Fails with -EBUSY while the pool has no room for the next chunk of @cmd. */
static int sisert_chunk_reserve(struct sisert_conn *conn, struct sisert_cmd *cmd)
{
	struct rdma_handover_buffer buffer = {
		.dir = sisert_is_write(cmd) ? DMA_FROM_DEVICE : DMA_TO_DEVICE,
		.pi = cmd->pi,
	};
	struct rdma_handover_io *io;

	if (cmd->pi.type == RDMA_HANDOVER_TYPE1)
		buffer.pi.ref_tag += cmd->transferred / cmd->pi.interval;

	sisert_lio_get_chunk(cmd, &buffer, conn->max_chunk);
	io = rdma_handover_reserve(conn->pool, &buffer);
	if (IS_ERR(io)) {
		sisert_lio_put_chunk(cmd);
		return PTR_ERR(io);
	}
	cmd->io = io;
	cmd->chunk = buffer.length - buffer.offset;
	return 0;
}

static bool sisert_chunk_is_last(struct sisert_cmd *cmd)
{
	return cmd->transferred + cmd->chunk == to_se_cmd(cmd)->data_length;
}

/* Fails @cmd alone. If it has a reservation in the pool, sisert_cmd_release() ends that. */
static void sisert_transfer_fail(struct sisert_conn *conn, struct sisert_cmd *cmd, int err)
{
	sisert_err(conn, "cannot transfer the data of task %#x: %pe\n",
		   (__force u32)to_iscsit_cmd(cmd)->init_task_tag, ERR_PTR(err));
	sisert_lio_set_sense(to_se_cmd(cmd), false, SISERT_ASC_INTERNAL_FAILURE, 0);
	list_add_tail(&cmd->node, &conn->responses);
	sisert_conn_wake(conn);
}

static void sisert_transfer_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct sisert_cmd *cmd = container_of(wc->wr_cqe, struct sisert_cmd, cqe);
	struct sisert_conn *conn = cq->cq_context;
	struct rdma_handover_error error;
	int err;

	/* A ping may be stuck behind a long transfer, so this counts as a sign of life. */
	conn->recv_wait = 0;
	conn->pinged = false;
	/* The send queue completes in order, so the SENDs before this transfer are done too. */
	sisert_send_complete(conn, cmd->tx_tail);

	list_del(&cmd->node);
	cmd->remote_addr += rdma_handover_wire_length(cmd->io);
	err = rdma_handover_finish(cmd->io, U32_MAX, &error);
	cmd->io = NULL;
	sisert_lio_put_chunk(cmd);

	if (err == -EILSEQ) {
		sisert_prot_report(conn, cmd, &error);
		list_add_tail(&cmd->node, &conn->responses);
	} else if (err) {
		sisert_transfer_fail(conn, cmd, err);
	} else if (!sisert_chunk_is_last(cmd)) {
		cmd->transferred += cmd->chunk;
		list_add(&cmd->node, &conn->rdma_pending);
	} else if (sisert_is_write(cmd)) {
		sisert_scsi_execute(cmd);
	} else {
		list_add_tail(&cmd->node, &conn->responses);
	}
}

/* @more promises another transfer at once, whose completion will cover a chained response. */
static void sisert_transfer_post(struct sisert_conn *conn, struct sisert_cmd *cmd, bool more)
{
	struct ib_send_wr *response = NULL;
	struct ib_cqe *cqe = NULL;
	int err;

	if (sisert_chunk_is_last(cmd) && sisert_can_send(conn) &&
	    rdma_handover_can_chain(cmd->io)) {
		response = sisert_send_build(conn, cmd,
					     !more || cmd->chunk > SISERT_SMALL_TRANSFER);
	} else {
		cqe = &cmd->cqe;
		cqe->done = sisert_transfer_done;
		cmd->tx_tail = conn->tx_tail;
		list_add_tail(&cmd->node, &conn->rdma_posted);
	}

	err = rdma_handover_transfer(cmd->io, cmd->remote_addr, cmd->rkey, cqe, response);
	if (err)
		sisert_conn_fail(conn, "cannot post a transfer: %pe", ERR_PTR(err));
}

/*
 * DMA mappings are short, as when swiotlb is full. Returns whether @cmd is to wait for other
 * transfers to end. Nothing tells us when those of other connections do, hence the timer.
 */
static bool sisert_transfer_await_mapping(struct sisert_conn *conn, struct sisert_cmd *cmd)
{
	rdma_handover_release(cmd->io);
	cmd->io = NULL;
	sisert_lio_put_chunk(cmd);
	if (sisert_timed_out(&conn->timer, &conn->map_wait, SISERT_MAP_TIMEOUT))
		return false;
	timer_reduce(&conn->timer, jiffies + msecs_to_jiffies(SISERT_MAP_RETRY_MS));
	return true;
}

/*
 * BUSY says that nothing was done, and the initiator repeats the command. That would be untrue if
 * a tape has moved on, or if REQUEST SENSE has cleared a unit attention.
 */
static void sisert_transfer_give_up(struct sisert_conn *conn, struct sisert_cmd *cmd)
{
	if (!cmd->unexecuted && (cmd->backstore.kind == SISERT_PASSTHROUGH ||
				 to_se_cmd(cmd)->t_task_cdb[0] == REQUEST_SENSE)) {
		sisert_transfer_fail(conn, cmd, -EIO);
		return;
	}
	sisert_err(conn, "task %#x gets BUSY: DMA mappings have been short for %d s; enlarge swiotlb or lower sg_tablesize\n",
		   (__force u32)to_iscsit_cmd(cmd)->init_task_tag, SISERT_MAP_TIMEOUT);
	sisert_lio_set_busy(to_se_cmd(cmd));
	list_add_tail(&cmd->node, &conn->responses);
	sisert_conn_wake(conn);
}

/* Dequeues and returns the oldest pending command, with its chunk mapped, if there is room. */
static struct sisert_cmd *sisert_transfer_next(struct sisert_conn *conn)
{
	struct sisert_cmd *cmd, *next;
	int err;

	list_for_each_entry_safe(cmd, next, &conn->rdma_pending, node) {
		if (!cmd->has_key) {
			sisert_conn_fail(conn, "a %s has no key for its data",
					 sisert_is_write(cmd) ? "write" : "read");
			break;
		}

		err = sisert_chunk_reserve(conn, cmd) ?: rdma_handover_prepare(cmd->io);
		if (err == -EBUSY || (err == -EIO && sisert_transfer_await_mapping(conn, cmd)))
			break;

		list_del(&cmd->node);
		/* Commands that have waited together give up together. A later one waits anew. */
		if (likely(!err) || list_empty(&conn->rdma_pending))
			conn->map_wait = 0;
		if (likely(!err))
			return cmd;
		if (err == -EIO)
			sisert_transfer_give_up(conn, cmd);
		else
			sisert_transfer_fail(conn, cmd, err);
	}
	return NULL;
}

void sisert_transfer_start(struct sisert_conn *conn)
{
	struct sisert_cmd *cmd, *next;

	for (cmd = sisert_transfer_next(conn); cmd; cmd = next) {
		next = sisert_transfer_next(conn);
		sisert_transfer_post(conn, cmd, next);
	}
}
