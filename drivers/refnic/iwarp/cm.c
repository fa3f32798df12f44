// SPDX-License-Identifier: GPL-2.0
/*
 * Gives a QP its connection, and takes it away. initiator.c and responder.c have the handshake.
 *
 * iw_cm enforces the order of its events with BUG(). A QP that has a connection owes its id
 * exactly one more event: CONNECT_REPLY while it is connecting, and otherwise CLOSE. Only the
 * owner of the engine sends either.
 */

#include "iwarp.h"

/* This fails only if iw_cm cannot copy the private data. */
int iwarp_cm_report(struct iwarp_qp *qp, enum iw_cm_event_type type, int status,
		    const struct mpa_params *reply)
{
	const struct ib_device_attr *attrs = &qp->ibqp->device->attrs;
	struct iw_cm_event event = {
		.event = type,
		.status = status,
		.local_addr = qp->id->m_local_addr,
		.remote_addr = qp->id->m_remote_addr,
		/* These are swapped, because rdma_cm takes @ird for the initiator depth. */
		.ird = qp->stream.ord,
		.ord = qp->stream.ird,
		.private_data = reply && reply->private_length ? (void *)reply->private_data : NULL,
		.private_data_len = reply ? reply->private_length : 0,
	};

	/* The consumer learns the depths that a Reply states: RFC 6581, 9.1. */
	if (reply && reply->ird != MPA_DEPTH_UNSTATED)
		event.ird = min_t(int, reply->ird, attrs->max_qp_init_rd_atom);
	if (reply && reply->ord != MPA_DEPTH_UNSTATED)
		event.ord = min_t(int, reply->ord, attrs->max_qp_rd_atom);
	return qp->id->event_handler(qp->id, &event);
}

/* Sends the last event, and lets go of the id and the connection. */
void iwarp_cm_detach(struct iwarp_qp *qp, int status, const struct mpa_params *reply)
{
	enum iw_cm_event_type type = qp->connecting ? IW_CM_EVENT_CONNECT_REPLY : IW_CM_EVENT_CLOSE;
	struct iwarp_proxy *proxy = iwarp_proxy_of(qp->ibqp->device, qp->ibqp->qp_num);

	refnic_assert_engine(qp->ibqp);

	if (iwarp_cm_report(qp, type, status, reply))
		iwarp_cm_report(qp, type, status, NULL);
	spin_lock(&proxy->lock);
	list_del(&qp->proxy_node);
	spin_unlock(&proxy->lock);
	qp->id->rem_ref(qp->id);

	remove_wait_queue(&qp->conn->sock->wq.wait, &qp->wait);
	iwarp_conn_close(qp->conn);
	iwarp_buffers_exit(qp);
	qp->conn = NULL;
	qp->connecting = false;
}

/* For a QP that has gone to the error or the reset state. It need not have a connection. */
void iwarp_cm_close(struct iwarp_qp *qp)
{
	if (qp->conn)
		iwarp_cm_detach(qp, qp->connecting ? -ECONNABORTED : 0, NULL);
}

static int iwarp_cm_wake(struct wait_queue_entry *wait, unsigned int mode, int flags, void *key)
{
	refnic_engine_kick(wait->private);
	return 0;
}

static int iwarp_cm_check(struct iwarp_qp *qp, const struct iw_cm_conn_param *param)
{
	const char *why = NULL;

	if (qp->conn || refnic_qp_state(qp->ibqp) > IB_QPS_RTR)
		why = "the QP has had a connection since it was last reset; reset it";
	else if (param->ird > qp->ibqp->device->attrs.max_qp_rd_atom)
		why = "responder_resources is above the device's max_qp_rd_atom";
	else if (param->ord > qp->ibqp->device->attrs.max_qp_init_rd_atom)
		why = "initiator_depth is above the device's max_qp_init_rd_atom";
	else if (param->private_data_len > IWARP_MAX_PRIVATE)
		why = "private data has at most 255 bytes";
	if (why)
		refnic_qp_log(qp->ibqp, "connection refused: %s", why);
	return why ? -EINVAL : 0;
}

/* The QP then owns @conn, and owes @id an event. */
static void iwarp_cm_attach(struct iwarp_qp *qp, struct iwarp_conn *conn, struct iw_cm_id *id,
			    const struct iw_cm_conn_param *param)
{
	struct iwarp_proxy *proxy = iwarp_proxy_of(id->device, param->qpn);
	struct iwarp_stream *stream = &qp->stream;

	lockdep_assert_held(&proxy->mutex);

	iwarp_buffers_init(qp);
	memset(stream, 0, sizeof(*stream));
	stream->max_ulpdu = READ_ONCE(iwarp_max_ulpdu);
	stream->ird = param->ird;
	stream->ord = param->ord;
	memset32(stream->rx_msn, DDP_FIRST_MSN, DDP_QUEUES);
	memset32(stream->tx_msn, DDP_FIRST_MSN, DDP_QUEUES);

	id->add_ref(id);
	qp->id = id;
	qp->conn = conn;
	qp->wait = (struct wait_queue_entry) { .func = iwarp_cm_wake, .private = qp->ibqp };
	add_wait_queue(&conn->sock->wq.wait, &qp->wait);
	spin_lock(&proxy->lock);
	list_add_tail(&qp->proxy_node, &proxy->qps);
	spin_unlock(&proxy->lock);
}

static u8 iwarp_cm_flags(const struct iwarp_card *card)
{
	return card->flags & ((READ_ONCE(iwarp_crc) ? MPA_CRC : 0) |
			      (READ_ONCE(iwarp_large_fpdus) ? MPA_LARGE_FPDUS : 0));
}

/* Gives @conn to the QP that @param names, and has @start complete and queue our MPA frame. */
int iwarp_cm_start(struct iwarp_conn *conn, struct iw_cm_id *id,
		   const struct iw_cm_conn_param *param,
		   void (*start)(struct iwarp_qp *qp, struct mpa_params *ours))
{
	struct mpa_params ours = {
		.flags = iwarp_cm_flags(conn->card),
		.ird = param->ird,
		.ord = param->ord,
		.private_data = param->private_data,
		.private_length = param->private_data ? param->private_data_len : 0,
	};
	struct iwarp_qp *qp;
	int err;

	guard(mutex)(&iwarp_proxy_of(id->device, param->qpn)->mutex);
	qp = iwarp_qp_find(id->device, param->qpn);
	if (!qp)
		return -EINVAL;
	refnic_engine_pause(qp->ibqp);
	err = iwarp_cm_check(qp, param);
	if (!err) {
		iwarp_cm_attach(qp, conn, id, param);
		start(qp, &ours);
	}
	refnic_engine_resume(qp->ibqp);
	return err;
}

/* Sets up the stream from both frames: RFC 5044, 7.1.1. The peer's IRD limits our ORD. */
void iwarp_cm_negotiate(struct iwarp_qp *qp, const struct mpa_params *ours)
{
	const struct iwarp_conn *conn = qp->conn;
	const struct mpa_params *peer = &conn->peer;
	struct iwarp_stream *stream = &qp->stream;

	stream->crc = (ours->flags | peer->flags) & MPA_CRC;
	stream->markers = peer->flags & MPA_MARKERS;
	/* Markers serve a peer that places each TCP segment by itself. */
	stream->large_fpdus = (ours->flags & peer->flags & MPA_LARGE_FPDUS) && !stream->markers;
	stream->ird = ours->ird;
	stream->ord = min(ours->ord, peer->ird);
	stream->rx_max_fpdu = IWARP_MAX_FPDU;
	if (conn->card->needs_mulpdu)
		stream->rx_max_fpdu = clamp_t(u32, iwarp_socket_advertised_mss(conn->sock->sk),
					      FPDU_SIZE(MPA_MIN_ULPDU), IWARP_MAX_FPDU);
}
