// SPDX-License-Identifier: GPL-2.0
/*
 * RDMAP and DDP on the way out.
 *
 * Messages are copied into a page as finished FPDUs, as many as fit, and TCP
 * takes references to that page. This is the only copy, the CRC covers bytes
 * that cannot change, and a request's memory is free once it has been framed.
 * A page is filled only when TCP has taken all of the last one.
 *
 * Messages do not interleave. Requests and Read Responses take turns.
 */

#include "iwarp.h"

#define IWARP_TX_BUDGET		16	/* pages */
/* A longer message does not begin in less room than this. */
#define IWARP_MIN_ROOM		FPDU_SIZE(512)

static void *iwarp_next_fpdu(const struct iwarp_conn *conn)
{
	return page_address(conn->batch.page) + conn->batch.offset;
}

static void *iwarp_next_ulpdu(const struct iwarp_qp *qp)
{
	return iwarp_next_fpdu(qp->conn) + sizeof(__be16);
}

static u32 iwarp_room(const struct iwarp_conn *conn)
{
	return conn->batch.size - conn->batch.offset;
}

/* How much of a message of @length bytes goes into the next segment. */
static u32 iwarp_next_payload(const struct iwarp_qp *qp, u32 header, u32 length)
{
	u32 ulpdu = iwarp_room(qp->conn) - sizeof(__be16) - sizeof(__le32);

	return min(length - qp->stream.tx_offset, min(ulpdu, qp->stream.max_ulpdu) - header);
}

/* Returns true if the FPDU of @size bytes that has just been sealed is not to be sent. */
static bool iwarp_inject(struct iwarp_qp *qp, u32 size)
{
	const struct ddp_control *control = iwarp_next_ulpdu(qp);
	u32 bytes;

	if (refnic_injects(&qp->base, REFNIC_INJECT_SPLIT, iwarp_op(control), REFNIC_OUT, &bytes))
		qp->conn->batch_cut = qp->conn->batch.offset + min(bytes, size - 1);
	return iwarp_fpdu_resets(qp, control, REFNIC_OUT);
}

/* Seals a segment whose header and payload are in place. Returns true if it was the last. */
static bool iwarp_commit(struct iwarp_qp *qp, u32 header, u32 payload, u32 length)
{
	struct ddp_control *control = iwarp_next_ulpdu(qp);
	struct iwarp_stream *stream = &qp->stream;
	bool last = stream->tx_offset + payload == length;
	u32 size;

	if (last)
		control->ddp |= DDP_LAST;
	stream->tx_offset = last ? 0 : stream->tx_offset + payload;
	size = iwarp_fpdu_seal(qp, iwarp_next_fpdu(qp->conn), header + payload);
	if (refnic_armed(to_refnic_dev(qp->base.ibqp.device), REFNIC_STREAM_FAULTS) &&
	    iwarp_inject(qp, size))
		return false;
	qp->conn->batch.offset += size;
	return last;
}

static struct ddp_tagged iwarp_tagged(enum rdmap_opcode opcode, u32 stag, u64 offset)
{
	return (struct ddp_tagged) {
		.control = ddp_control(DDP_TAGGED, opcode),
		.stag = cpu_to_be32(stag),
		.offset = cpu_to_be64(offset),
	};
}

static struct ddp_untagged iwarp_untagged(const struct iwarp_stream *stream,
					  enum rdmap_opcode opcode, enum ddp_queue queue)
{
	return (struct ddp_untagged) {
		.control = ddp_control(0, opcode),
		.queue = cpu_to_be32(queue),
		.msn = cpu_to_be32(stream->tx_msn[queue]),
		.offset = cpu_to_be32(stream->tx_offset),
	};
}

static void iwarp_frame_response(struct iwarp_qp *qp)
{
	struct iwarp_stream *stream = &qp->stream;
	const struct rdmap_read_request *read =
		&stream->reads[stream->reads_head % REFNIC_MAX_READS];
	const struct ib_sge source = iwarp_read_source(read);
	struct ddp_tagged *header = iwarp_next_ulpdu(qp);
	u32 payload = iwarp_next_payload(qp, sizeof(*header), source.length);
	enum refnic_fault fault;

	*header = iwarp_tagged(RDMAP_READ_RESPONSE, be32_to_cpu(read->sink_stag),
			       be64_to_cpu(read->sink_offset) + stream->tx_offset);
	fault = refnic_remote_read(&qp->base, &source, stream->tx_offset,
				   refnic_flat(header + 1, payload));
	if (fault) {
		iwarp_terminate_read(qp, read, fault);
		return;
	}
	stream->tx_responding = !iwarp_commit(qp, sizeof(*header), payload, source.length);
	stream->reads_head += !stream->tx_responding;
}

/* Completes the oldest requests, up to one that is a READ or not yet framed. */
void iwarp_retire(struct iwarp_qp *qp)
{
	const struct refnic_send_wqe *wqe;

	while ((wqe = refnic_sq_oldest(&qp->base)) && wqe->seq_count && !refnic_wqe_reads(wqe))
		refnic_sq_retire(&qp->base);
}

static void iwarp_request_framed(struct iwarp_qp *qp, struct refnic_send_wqe *wqe)
{
	wqe->seq_count = 1;
	qp->stream.tx_responding = true;
	refnic_sq_advance(&qp->base);
	iwarp_retire(qp);
}

/* Returns true if that was the last segment. */
static bool iwarp_frame_payload(struct iwarp_qp *qp, struct refnic_send_wqe *wqe, u32 header)
{
	u32 payload = iwarp_next_payload(qp, header, wqe->length);

	if (refnic_sq_read(&qp->base, wqe, qp->stream.tx_offset,
			   refnic_flat(iwarp_next_ulpdu(qp) + header, payload)))
		return iwarp_commit(qp, header, payload, wqe->length);

	/* The QP fails once the READs before this are answered. Responses go on till then. */
	qp->stream.tx_offset = 0;
	return false;
}

static void iwarp_frame_write(struct iwarp_qp *qp, struct refnic_send_wqe *wqe)
{
	struct ddp_tagged *header = iwarp_next_ulpdu(qp);

	*header = iwarp_tagged(RDMAP_WRITE, wqe->remote.key,
			       wqe->remote.addr + qp->stream.tx_offset);
	if (iwarp_frame_payload(qp, wqe, sizeof(*header)))
		iwarp_request_framed(qp, wqe);
}

static void iwarp_frame_send(struct iwarp_qp *qp, struct refnic_send_wqe *wqe)
{
	enum rdmap_opcode opcode = wqe->flags & IB_SEND_SOLICITED ? RDMAP_SEND_SOLICITED :
								    RDMAP_SEND;
	bool invalidate = wqe->opcode == IB_WR_SEND_WITH_INV;
	struct ddp_untagged *header = iwarp_next_ulpdu(qp);

	/* Each kind of Send is followed by its form with invalidation. */
	*header = iwarp_untagged(&qp->stream, opcode + invalidate, DDP_QUEUE_SEND);
	if (invalidate)
		header->invalidate_stag = cpu_to_be32(wqe->invalidate_key);
	if (!iwarp_frame_payload(qp, wqe, sizeof(*header)))
		return;
	qp->stream.tx_msn[DDP_QUEUE_SEND]++;
	iwarp_request_framed(qp, wqe);
}

static struct rdmap_read_request iwarp_read_request(struct iwarp_stream *stream,
						    const struct ib_sge *sink, u32 key, u64 addr)
{
	struct rdmap_read_request request = {
		.ddp = iwarp_untagged(stream, RDMAP_READ_REQUEST, DDP_QUEUE_READ),
		.sink_stag = cpu_to_be32(sink->lkey),
		.sink_offset = cpu_to_be64(sink->addr),
		.length = cpu_to_be32(sink->length),
		.source_stag = cpu_to_be32(key),
		.source_offset = cpu_to_be64(addr),
	};

	request.ddp.control.ddp |= DDP_LAST;
	stream->tx_msn[DDP_QUEUE_READ]++;
	stream->reads_out++;
	return request;
}

static void iwarp_frame_read(struct iwarp_qp *qp, struct refnic_send_wqe *wqe)
{
	const struct ib_sge sink = wqe->num_sge ? wqe->sge[0] : (struct ib_sge) {};
	struct rdmap_read_request *request = iwarp_next_ulpdu(qp);

	wqe->first_seq = qp->stream.tx_msn[DDP_QUEUE_READ];
	*request = iwarp_read_request(&qp->stream, &sink, wqe->remote.key, wqe->remote.addr);
	if (iwarp_commit(qp, sizeof(*request), 0, 0))
		iwarp_request_framed(qp, wqe);
}

static void iwarp_frame_request(struct iwarp_qp *qp, struct refnic_send_wqe *wqe)
{
	qp->stream.tx_responding = false;
	if (refnic_wqe_is_read(wqe))
		iwarp_frame_read(qp, wqe);
	else if (wqe->opcode == IB_WR_RDMA_WRITE)
		iwarp_frame_write(qp, wqe);
	else
		iwarp_frame_send(qp, wqe);
}

static void iwarp_log_muted(struct iwarp_qp *qp)
{
	if (qp->stream.mute_explained)
		return;
	qp->stream.mute_explained = true;
	refnic_qp_log(&qp->base,
		      "a request is held: on iWARP the active side sends the first message");
}

/* The request that may go on the wire now, or NULL. Registrations before it have run. */
static struct refnic_send_wqe *iwarp_next_request(struct iwarp_qp *qp)
{
	struct refnic_send_wqe *wqe = refnic_sq_fetch(&qp->base);
	struct iwarp_stream *stream = &qp->stream;

	if (!wqe)
		return NULL;
	if (stream->muted) {
		iwarp_log_muted(qp);
		return NULL;
	}
	if (!refnic_wqe_is_read(wqe) || stream->reads_out < stream->ord)
		return wqe;
	if (!stream->ord)
		refnic_sq_fail(&qp->base, wqe, IB_WC_LOC_QP_OP_ERR,
			       "the connection was made with an ORD of 0");
	return NULL;
}

static bool iwarp_owes_response(const struct iwarp_qp *qp)
{
	return qp->stream.reads_head != qp->stream.reads_tail;
}

static bool iwarp_has_work(struct iwarp_qp *qp)
{
	return (iwarp_next_request(qp) || iwarp_owes_response(qp)) && iwarp_streaming(qp);
}

/* Returns true if the batch had to end before the work ran out. */
static bool iwarp_fill_batch(struct iwarp_qp *qp)
{
	for (;;) {
		struct refnic_send_wqe *wqe = iwarp_next_request(qp);

		if (!iwarp_streaming(qp) || (!wqe && !iwarp_owes_response(qp)))
			return false;
		if (iwarp_room(qp->conn) < IWARP_MIN_ROOM || unlikely(qp->conn->batch_cut))
			return true;

		if (iwarp_owes_response(qp) && (!wqe || qp->stream.tx_responding))
			iwarp_frame_response(qp);
		else
			iwarp_frame_request(qp, wqe);
	}
}

static bool iwarp_begin_batch(struct iwarp_qp *qp)
{
	struct iwarp_conn *conn = qp->conn;
	bool ready = skb_page_frag_refill(IWARP_MIN_ROOM, &conn->batch,
					  conn->sock->sk->sk_allocation);

	conn->batch_sent = conn->batch.offset;
	conn->batch_cut = 0;
	if (!ready)
		refnic_engine_kick_at(&qp->base, jiffies + IWARP_RETRY_DELAY);
	return ready;
}

/* Returns true if the engine should run again. */
bool iwarp_send(struct iwarp_qp *qp)
{
	int err = iwarp_conn_flush(qp->conn);

	for (int budget = IWARP_TX_BUDGET; iwarp_has_work(qp) && !err; budget--) {
		if (!budget)
			return true;
		if (!iwarp_begin_batch(qp))
			return false;
		qp->conn->batch_continues = iwarp_fill_batch(qp);
		err = iwarp_conn_flush(qp->conn);
	}
	if (unlikely(qp->conn->starved))
		refnic_engine_kick_at(&qp->base, qp->conn->retry_at);
	if (!err || err == -EAGAIN)
		return false;

	/* The peer may have said why, so the next run reads what is left before it gives up. */
	qp->stream.tx_error = err;
	return true;
}

/* The empty first message that lets the passive side speak, in peer-to-peer mode. */
void iwarp_send_rtr(struct iwarp_qp *qp, u32 mode)
{
	/* Nobody checks the key of an empty message, but 0 is special to some cards. */
	const struct ib_sge nothing = { .lkey = 1 };

	if (mode & MPA_RTR_WRITE) {
		struct ddp_tagged write = iwarp_tagged(RDMAP_WRITE, nothing.lkey, 0);

		write.control.ddp |= DDP_LAST;
		iwarp_fpdu_note(qp, &write, sizeof(write));
	} else {
		struct rdmap_read_request read;

		read = iwarp_read_request(&qp->stream, &nothing, nothing.lkey, 0);
		qp->stream.rtr_read = true;
		iwarp_fpdu_note(qp, &read, sizeof(read));
	}
}
