// SPDX-License-Identifier: GPL-2.0
/*
 * RDMAP and DDP on the way out, into the batches of batch.c.
 *
 * Messages do not interleave. Requests and Read Responses alternate. If a copy answers
 * REFNIC_MEM_AGAIN, nothing has advanced, and a later run frames the same segment again.
 */

#include "iwarp.h"

#define IWARP_TX_BUDGET		16	/* batches */

/* Writes to @next the header of the segment that follows one with @payload bytes. */
static void iwarp_put_next(void *next, const struct ddp_control *control, u32 payload)
{
	struct ddp_untagged *untagged = next;
	struct ddp_tagged *tagged = next;

	if (control->ddp & DDP_TAGGED) {
		*tagged = *(const struct ddp_tagged *)control;
		tagged->offset = cpu_to_be64(be64_to_cpu(tagged->offset) + payload);
	} else {
		*untagged = *(const struct ddp_untagged *)control;
		untagged->offset = cpu_to_be32(be32_to_cpu(untagged->offset) + payload);
	}
}

/*
 * Adds a segment to the batch for each piece of @payload. Those are in place, and so is the
 * first header. Returns true if they end the message, which has @length bytes.
 */
static bool iwarp_commit(struct iwarp_qp *qp, u32 header, const struct refnic_payload *payload,
			 u32 length)
{
	struct ddp_control *control = iwarp_batch_ulpdu(qp->conn);
	struct iwarp_stream *stream = &qp->stream;
	bool last = stream->tx_offset + payload->len == length;
	u32 left = payload->len;

	stream->tx_offset = last ? 0 : stream->tx_offset + payload->len;
	for (; left > payload->piece; left -= payload->piece) {
		void *next = (void *)control + payload->piece + payload->gap;

		iwarp_put_next(next, control, payload->piece);
		if (!iwarp_batch_add(qp, header + payload->piece))
			return false;
		control = next;
	}
	if (last)
		control->ddp |= DDP_LAST;
	return iwarp_batch_add(qp, header + left) && last;
}

/* Each of the next four writes the header of a segment, and returns its size. */
static u32 iwarp_put_tagged(struct ddp_tagged *header, enum rdmap_opcode opcode, u32 stag,
			    u64 offset)
{
	header->control = ddp_control(DDP_TAGGED, opcode);
	header->stag = cpu_to_be32(stag);
	header->offset = cpu_to_be64(offset);
	return sizeof(*header);
}

static u32 iwarp_put_untagged(struct ddp_untagged *header, const struct iwarp_stream *stream,
			      enum rdmap_opcode opcode, enum ddp_queue queue, u32 invalidate_stag)
{
	header->control = ddp_control(0, opcode);
	header->invalidate_stag = cpu_to_be32(invalidate_stag);
	header->queue = cpu_to_be32(queue);
	header->msn = cpu_to_be32(stream->tx_msn[queue]);
	header->offset = cpu_to_be32(stream->tx_offset);
	return sizeof(*header);
}

static u32 iwarp_put_send(struct ddp_untagged *header, const struct iwarp_stream *stream,
			  const struct refnic_send_wqe *wqe)
{
	u8 opcode = wqe->flags & IB_SEND_SOLICITED ? RDMAP_SEND_SOLICITED : RDMAP_SEND;
	bool invalidate = wqe->opcode == IB_WR_SEND_WITH_INV;

	/* The opcode after each kind of Send is its form with invalidation. */
	return iwarp_put_untagged(header, stream, opcode + invalidate, DDP_QUEUE_SEND,
				  invalidate ? wqe->invalidate_key : 0);
}

/* A Read Request has no payload that could fail, so this also counts it as sent. */
static u32 iwarp_put_read(struct rdmap_read_request *request, struct iwarp_stream *stream,
			  const struct ib_sge *sink, u32 key, u64 addr)
{
	iwarp_put_untagged(&request->ddp, stream, RDMAP_READ_REQUEST, DDP_QUEUE_READ, 0);
	request->sink_stag = cpu_to_be32(sink->lkey);
	request->sink_offset = cpu_to_be64(sink->addr);
	request->length = cpu_to_be32(sink->length);
	request->source_stag = cpu_to_be32(key);
	request->source_offset = cpu_to_be64(addr);
	stream->tx_msn[DDP_QUEUE_READ]++;
	stream->reads_out++;
	return sizeof(*request);
}

/* The Terminate quotes what is left of the READ: RFC 5040, 4.8. */
static void iwarp_fail_response(struct iwarp_qp *qp, const struct rdmap_read_request *read,
				enum refnic_mem_status err)
{
	const struct ib_sge source = iwarp_read_source(read);
	struct rdmap_read_request rest = *read;
	const struct iwarp_segment seg = { .untagged = &rest.ddp, .length = sizeof(rest) };
	u32 done = qp->stream.tx_offset;

	rest.sink_offset = cpu_to_be64(be64_to_cpu(read->sink_offset) + done);
	rest.source_offset = cpu_to_be64(source.addr + done);
	rest.length = cpu_to_be32(source.length - done);
	iwarp_terminate_access(qp, &seg, &source, err);
}

static enum refnic_mem_status iwarp_frame_response(struct iwarp_qp *qp)
{
	struct iwarp_stream *stream = &qp->stream;
	const struct rdmap_read_request *read =
		&stream->reads[stream->reads_head % REFNIC_MAX_READS];
	const struct ib_sge source = iwarp_read_source(read);
	u32 header = iwarp_put_tagged(iwarp_batch_ulpdu(qp->conn), RDMAP_READ_RESPONSE,
				      be32_to_cpu(read->sink_stag),
				      be64_to_cpu(read->sink_offset) + stream->tx_offset);
	const struct refnic_payload payload =
		iwarp_batch_payload(qp, header, source.length - stream->tx_offset);
	enum refnic_mem_status err;

	err = refnic_remote_read(qp->ibqp, &source, stream->tx_offset, payload);
	if (!err) {
		stream->tx_responding = !iwarp_commit(qp, header, &payload, source.length);
		stream->reads_head += !stream->tx_responding;
	} else if (err != REFNIC_MEM_AGAIN) {
		iwarp_fail_response(qp, read, err);
	}
	return err;
}

/*
 * A SEND or a WRITE completes as soon as it is framed, before TCP or the peer has it. Requests
 * complete in order (RFC 5040, 5.5), so this stops at a READ or at one that is not yet framed.
 */
void iwarp_retire(struct iwarp_qp *qp)
{
	const struct refnic_send_wqe *wqe;

	while ((wqe = refnic_sq_oldest(qp->ibqp)) && to_iwarp_wqe(wqe)->framed &&
	       !refnic_wqe_is_read(wqe))
		refnic_sq_retire(qp->ibqp);
}

static enum refnic_mem_status iwarp_frame_request(struct iwarp_qp *qp, struct refnic_send_wqe *wqe)
{
	bool read = refnic_wqe_is_read(wqe), write = wqe->opcode == IB_WR_RDMA_WRITE;
	u32 header, length = read ? 0 : wqe->length;
	struct iwarp_stream *stream = &qp->stream;
	enum refnic_mem_status err = REFNIC_MEM_OK;
	void *ulpdu = iwarp_batch_ulpdu(qp->conn);
	struct refnic_payload payload;

	stream->tx_responding = false;
	to_iwarp_wqe(wqe)->msn = stream->tx_msn[DDP_QUEUE_READ];
	if (read)
		header = iwarp_put_read(ulpdu, stream, &wqe->remote.sink, wqe->remote.key,
					wqe->remote.addr);
	else if (write)
		header = iwarp_put_tagged(ulpdu, RDMAP_WRITE, wqe->remote.key,
					  wqe->remote.addr + stream->tx_offset);
	else
		header = iwarp_put_send(ulpdu, stream, wqe);

	payload = iwarp_batch_payload(qp, header, length - stream->tx_offset);
	if (payload.len)
		err = refnic_sq_read(qp->ibqp, wqe, stream->tx_offset, payload);
	/* A failed request fails the QP once the READs before it are answered. Responses go on. */
	if (err && err != REFNIC_MEM_AGAIN)
		stream->tx_offset = 0;
	if (err || !iwarp_commit(qp, header, &payload, length))
		return err;

	stream->tx_msn[DDP_QUEUE_SEND] += !read && !write;
	stream->tx_responding = true;
	to_iwarp_wqe(wqe)->framed = true;
	refnic_sq_advance(qp->ibqp);
	iwarp_retire(qp);
	return REFNIC_MEM_OK;
}

/* The request that may go on the wire now, or NULL. The registrations before it have run. */
static struct refnic_send_wqe *iwarp_next_request(struct iwarp_qp *qp)
{
	struct refnic_send_wqe *wqe = refnic_sq_fetch(qp->ibqp);
	struct iwarp_stream *stream = &qp->stream;

	if (wqe && stream->await_fpdu) {
		if (stream->log_held)
			refnic_qp_log(qp->ibqp,
				      "a request is held: on iWARP the active side sends the first message");
		stream->log_held = false;
		return NULL;
	}
	if (!wqe || !refnic_wqe_is_read(wqe) || stream->reads_out < stream->ord)
		return wqe;
	if (!stream->ord)
		refnic_sq_fail(qp->ibqp, wqe, IB_WC_LOC_QP_OP_ERR,
			       "the connection was made with an ORD of 0");
	return NULL;
}

static bool iwarp_owes_response(const struct iwarp_qp *qp)
{
	return qp->stream.reads_head != qp->stream.reads_tail;
}

/* Returns true if the batch had to end while there was more that could be framed. */
static bool iwarp_fill_batch(struct iwarp_qp *qp)
{
	enum refnic_mem_status err;

	do {
		struct refnic_send_wqe *wqe = iwarp_next_request(qp);

		if (!iwarp_in_rts(qp) || (!wqe && !iwarp_owes_response(qp)))
			return false;
		if (iwarp_batch_is_full(qp->conn) || iwarp_split_is_due(qp->conn))
			return true;

		if (iwarp_owes_response(qp) && (!wqe || qp->stream.tx_responding))
			err = iwarp_frame_response(qp);
		else
			err = iwarp_frame_request(qp, wqe);
	} while (err != REFNIC_MEM_AGAIN);
	return false;
}

/* Returns true if the engine should run again. */
bool iwarp_send(struct iwarp_qp *qp)
{
	struct iwarp_conn *conn = qp->conn;
	int err = iwarp_conn_flush(conn);
	bool more = (iwarp_next_request(qp) || iwarp_owes_response(qp)) && iwarp_in_rts(qp);

	for (int budget = IWARP_TX_BUDGET; more && !err; budget--) {
		if (!budget)
			return true;
		more = iwarp_batch_begin(qp);
		if (more)
			more = iwarp_fill_batch(qp);
		else
			refnic_engine_kick_at(qp->ibqp, jiffies + IWARP_BACKOFF);
		/* If the batch that MSG_MORE promised is empty, this makes TCP send the last. */
		if (unlikely(conn->batch_continues && conn->batch_sent == conn->batch.offset))
			tcp_sock_set_nodelay(conn->sock->sk);
		conn->batch_continues = more;
		err = iwarp_conn_flush(conn);
	}
	if (unlikely(conn->nomem))
		refnic_engine_kick_at(qp->ibqp, conn->retry_at);
	if (!err || err == -EAGAIN)
		return false;

	/* The peer may have sent a Terminate, so the next run that can read does so first. */
	qp->stream.tx_error = err;
	return !qp->stream.rx_blocked && !qp->stream.rx_nomem;
}

/* Queues the empty first message that lets the passive side send: RFC 6581, 9.2. */
void iwarp_send_rtr(struct iwarp_qp *qp, u32 rtr)
{
	/* Nobody checks the key of an empty message, but 0 is special to some cards. */
	const struct ib_sge none = { .lkey = 1 };
	struct iwarp_stream *stream = &qp->stream;
	struct rdmap_read_request msg;
	u32 size;

	if (rtr == MPA_RTR_WRITE) {
		size = iwarp_put_tagged((void *)&msg, RDMAP_WRITE, none.lkey, 0);
	} else if (rtr == MPA_RTR_READ) {
		size = iwarp_put_read(&msg, stream, &none, none.lkey, 0);
		stream->rtr_read = true;
	} else {
		size = iwarp_put_untagged(&msg.ddp, stream, RDMAP_SEND, DDP_QUEUE_SEND, 0);
		stream->tx_msn[DDP_QUEUE_SEND]++;
	}
	msg.ddp.control.ddp |= DDP_LAST;
	iwarp_fpdu_queue_ctrl(qp, &msg, size);
}
