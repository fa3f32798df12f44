// SPDX-License-Identifier: GPL-2.0
/* Receive buffers: how many a session needs, and keeping them posted. */

#include "sisert.h"

/* Data starts on a sector boundary, so a backstore can use it where it lies. */
#define SISERT_RX_LEAD		(SZ_512 - sizeof(struct sisert_headers))
#define SISERT_MAX_AHS		(U8_MAX * 4)
#define SISERT_MAX_RECV_MEMORY	SZ_32M

/* Buffers beyond the CmdSN window: for immediate PDUs, and to post in batches. */
#define SISERT_IMMEDIATE_PDUS	16
#define SISERT_RECV_BATCH	16
#define SISERT_SPARE_RECVS	(SISERT_IMMEDIATE_PDUS + SISERT_RECV_BATCH)

static void sisert_rx_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct sisert_rx *rx = container_of(wc->wr_cqe, struct sisert_rx, cqe);
	struct sisert_conn *conn = cq->cq_context;

	rx->length = wc->byte_len;
	ib_dma_sync_single_for_cpu(conn->device, rx->sge.addr, rx->length, DMA_FROM_DEVICE);
	list_add_tail(&rx->node, &conn->received);
	conn->last_heard = jiffies;
	conn->pinged = false;
}

static u32 sisert_rx_room(u32 data_size)
{
	return sizeof(struct sisert_headers) + SISERT_MAX_AHS + ALIGN(data_size, ISCSI_PAD_LEN);
}

int sisert_rx_init(struct sisert_conn *conn, struct sisert_rx *rx, u32 data_size)
{
	u32 room = sisert_rx_room(data_size);
	void *memory;
	u64 dma;

	memory = alloc_pages_exact(SISERT_RX_LEAD + room, GFP_KERNEL | __GFP_NOWARN);
	if (!memory)
		return -ENOMEM;

	dma = ib_dma_map_single(conn->device, memory + SISERT_RX_LEAD, room, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(conn->device, dma)) {
		free_pages_exact(memory, SISERT_RX_LEAD + room);
		return -EIO;
	}

	*rx = (struct sisert_rx) {
		.cqe.done = sisert_rx_done,
		.wr = { .wr_cqe = &rx->cqe, .sg_list = &rx->sge, .num_sge = 1 },
		.sge = { .addr = dma, .length = room, .lkey = conn->pd->local_dma_lkey },
		.pdu = memory + SISERT_RX_LEAD,
		.length = room,
	};
	return 0;
}

void sisert_rx_free(struct sisert_conn *conn, struct sisert_rx *rx)
{
	if (!rx->pdu)
		return;

	ib_dma_unmap_single(conn->device, rx->sge.addr, rx->sge.length, DMA_FROM_DEVICE);
	free_pages_exact((void *)rx->pdu - SISERT_RX_LEAD, SISERT_RX_LEAD + rx->sge.length);
}

void sisert_recv_post(struct sisert_conn *conn)
{
	int err = conn->rx_idle ? ib_post_recv(conn->qp, conn->rx_idle, NULL) : 0;

	if (err)
		sisert_conn_fail(conn, "cannot post receives: %pe", ERR_PTR(err));
	conn->rx_idle = NULL;
	conn->rx_idle_count = 0;
}

/*
 * A command's buffers are recycled before its response opens the window, and
 * the spares cover those that wait here. So every PDU finds a receive.
 */
void sisert_rx_recycle(struct sisert_conn *conn, struct sisert_rx *rx)
{
	ib_dma_sync_single_for_device(conn->device, rx->sge.addr, rx->length, DMA_FROM_DEVICE);
	rx->wr.next = conn->rx_idle;
	conn->rx_idle = &rx->wr;
	if (++conn->rx_idle_count == SISERT_RECV_BATCH)
		sisert_recv_post(conn);
}

/* The longest data segment, and the most PDUs that one command can bring. */
static void sisert_recv_measure(const struct iscsit_conn *lio, u32 *data_size, u32 *per_command)
{
	const struct iscsi_sess_ops *ops = lio->sess->sess_ops;
	u32 segment = min(lio->conn_ops->MaxXmitDataSegmentLength, ops->FirstBurstLength);

	*data_size = MAX_KEY_VALUE_PAIRS;
	*per_command = 1;
	if (ops->SessionType || !segment)
		return;

	if (ops->ImmediateData || !ops->InitialR2T)
		*data_size = max(*data_size, segment);
	if (!ops->InitialR2T)
		*per_command += DIV_ROUND_UP(ops->FirstBurstLength, segment);
}

/* No response has announced LIO's window yet, so it can still be narrowed. */
static u32 sisert_recv_fit_window(struct sisert_conn *conn, u32 affordable)
{
	struct iscsit_session *session = conn->lio->sess;
	u32 window = session->sess_ops->SessionType ? 1 : session->cmdsn_window;

	if (window <= affordable)
		return window;

	sisert_info(conn, "the command window is %u, not %u, to fit the receive buffers\n",
		    affordable, window);
	atomic_sub(window - affordable, &session->max_cmd_sn);
	session->cmdsn_window = affordable;
	return affordable;
}

int sisert_recv_start(struct sisert_conn *conn)
{
	u32 data_size, per_command, most, count;

	sisert_recv_measure(conn->lio, &data_size, &per_command);
	most = min(conn->max_recvs, SISERT_MAX_RECV_MEMORY / sisert_rx_room(data_size));
	if (most < per_command + SISERT_SPARE_RECVS)
		return -E2BIG;

	count = sisert_recv_fit_window(conn, (most - SISERT_SPARE_RECVS) / per_command);
	count = count * per_command + SISERT_SPARE_RECVS;
	conn->rx = kvcalloc(count, sizeof(*conn->rx), GFP_KERNEL);
	if (!conn->rx)
		return -ENOMEM;

	for (; conn->rx_count < count; conn->rx_count++) {
		int err = sisert_rx_init(conn, &conn->rx[conn->rx_count], data_size);

		if (err)
			return err;
	}

	for (u32 i = 0; i < count; i++)
		sisert_rx_recycle(conn, &conn->rx[i]);
	sisert_recv_post(conn);
	return 0;
}

void sisert_recv_free(struct sisert_conn *conn)
{
	for (u32 i = 0; i < conn->rx_count; i++)
		sisert_rx_free(conn, &conn->rx[i]);
	kvfree(conn->rx);
}
