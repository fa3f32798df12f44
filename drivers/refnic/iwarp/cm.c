// SPDX-License-Identifier: GPL-2.0
/*
 * Giving a QP its connection, and taking it away.
 *
 * iw_cm enforces the order of its events with BUG(). A QP that has an id owes
 * it exactly one more: a Reply while it is connecting, and otherwise a Close.
 * Only the engine's owner sends either.
 */

#include "iwarp.h"

#include <rdma/ib_addr.h>

static int iwarp_cm_wake(struct wait_queue_entry *waiter, unsigned int mode, int flags, void *key)
{
	refnic_engine_kick(waiter->private);
	return 0;
}

/* iw_cm has a work item ready for each of these events. It may fail to copy private data. */
static int iwarp_cm_report(struct iwarp_qp *qp, enum iw_cm_event_type type, int status,
			   const struct mpa_terms *reply)
{
	struct iw_cm_event event = {
		.event = type,
		.status = status,
		.local_addr = qp->id->m_local_addr,
		.remote_addr = qp->id->m_remote_addr,
		/* As the peer would put them: rdma_cm takes @ird for the initiator depth. */
		.ird = qp->stream.ord,
		.ord = qp->stream.ird,
	};

	if (reply && reply->private_length) {
		event.private_data = (void *)reply->private_data;
		event.private_data_len = reply->private_length;
	}
	return qp->id->event_handler(qp->id, &event);
}

static void iwarp_cm_detach(struct iwarp_qp *qp)
{
	qp->id->rem_ref(qp->id);
	iwarp_lobby_part(qp->conn);
	kvfree(qp->rx_fpdu);
	qp->id = NULL;
	qp->conn = NULL;
	qp->rx_fpdu = NULL;
	qp->connecting = false;
}

static void iwarp_cm_fail_connect(struct iwarp_qp *qp, int status, const struct mpa_terms *reply)
{
	if (iwarp_cm_report(qp, IW_CM_EVENT_CONNECT_REPLY, status, reply))
		iwarp_cm_report(qp, IW_CM_EVENT_CONNECT_REPLY, status, NULL);
	iwarp_cm_detach(qp);
}

/* The QP has gone to the error or the reset state. */
void iwarp_cm_close(struct iwarp_qp *qp)
{
	refnic_assert_engine(&qp->base);

	if (qp->connecting) {
		iwarp_cm_fail_connect(qp, -ECONNABORTED, NULL);
	} else if (qp->conn) {
		iwarp_cm_report(qp, IW_CM_EVENT_CLOSE, 0, NULL);
		iwarp_cm_detach(qp);
	}
}

static int iwarp_cm_check(struct iwarp_qp *qp, const struct iw_cm_conn_param *param)
{
	const char *why = NULL;

	if (qp->conn || qp->base.state > IB_QPS_RTR)
		why = "the QP has had a connection since it was last reset";
	else if (max(param->ird, param->ord) > iwarp_read_depth(qp->base.ibqp.device))
		why = "a read depth is above the device's max_qp_rd_atom";
	else if (param->private_data_len > IWARP_MAX_PRIVATE)
		why = "private data has at most 255 bytes";
	if (why)
		refnic_qp_log(&qp->base, "connection refused: %s", why);
	return why ? -EINVAL : 0;
}

/* On success the QP owns @conn, and owes @id an event. */
static int iwarp_cm_attach(struct iwarp_qp *qp, struct iwarp_conn *conn, struct iw_cm_id *id,
			   const struct iw_cm_conn_param *param)
{
	struct iwarp_stream *stream = &qp->stream;
	int err = iwarp_cm_check(qp, param);

	if (err)
		return err;
	/* Writeback may be waiting for this QP, whose engine we have paused. */
	qp->rx_fpdu = kvmalloc(IWARP_MAX_FPDU,
			       GFP_NOIO | (refnic_qp_is_user(&qp->base) ? __GFP_ACCOUNT : 0));
	if (!qp->rx_fpdu)
		return -ENOMEM;
	iwarp_conn_dedicate(conn, qp->base.reserves);

	memset(stream, 0, sizeof(*stream));
	stream->crc = READ_ONCE(iwarp_crc);
	stream->max_ulpdu = READ_ONCE(iwarp_max_ulpdu);
	stream->ird = param->ird;
	stream->ord = param->ord;
	for (int queue = 0; queue < DDP_QUEUES; queue++) {
		stream->rx_msn[queue] = DDP_FIRST_MSN;
		stream->tx_msn[queue] = DDP_FIRST_MSN;
	}

	id->add_ref(id);
	qp->id = id;
	qp->conn = conn;
	iwarp_conn_watch(conn, iwarp_cm_wake, &qp->base);
	return 0;
}

static void iwarp_cm_send_frame(struct iwarp_qp *qp, bool reply, struct mpa_terms *terms,
				const struct iw_cm_conn_param *param)
{
	const struct mpa_terms *theirs = &qp->conn->theirs;

	terms->flags |= qp->stream.crc ? MPA_CRC : 0;
	/* A peer that leaves a depth to the consumers is answered in kind. */
	terms->ird = theirs->ord == MPA_DEPTH_UNSTATED ? theirs->ord : qp->stream.ird;
	terms->ord = theirs->ird == MPA_DEPTH_UNSTATED ? theirs->ird : qp->stream.ord;
	terms->private_data = param->private_data;
	terms->private_length = param->private_data ? param->private_data_len : 0;
	iwarp_mpa_send(qp->conn, reply, terms);
}

/* Either end can ask for the CRC, and we send no more READs at once than the peer can hold. */
static void iwarp_cm_adopt_terms(struct iwarp_qp *qp)
{
	const struct mpa_terms *theirs = &qp->conn->theirs;

	qp->stream.crc |= !!(theirs->flags & MPA_CRC);
	qp->stream.ord = min_t(u32, qp->stream.ord, theirs->ird);
}

/* iw_cm has looked the QP up too, but does not pass it on. */
static struct ib_qp *iwarp_cm_find_standin(struct iw_cm_id *id, u32 qpn)
{
	struct ib_qp *standin;

	guard(rcu)();
	standin = iwarp_get_qp(id->device, qpn);
	if (standin)
		iwarp_standin_get(standin);
	return standin;
}

typedef int iwarp_cm_step(struct iwarp_qp *qp, struct iwarp_conn *conn, struct iw_cm_id *id,
			  const struct iw_cm_conn_param *param);

/* Runs @step as the owner of the engine of the QP that @param names. */
static int iwarp_cm_with_qp(iwarp_cm_step *step, struct iwarp_conn *conn, struct iw_cm_id *id,
			    const struct iw_cm_conn_param *param)
{
	struct ib_qp *standin = iwarp_cm_find_standin(id, param->qpn);
	struct iwarp_qp *qp;
	int err = -EINVAL;

	if (!standin)
		return err;
	qp = iwarp_standin_enter(standin);
	if (qp) {
		err = step(qp, conn, id, param);
		iwarp_standin_leave(qp);
	}
	iwarp_standin_put(standin);
	return err;
}

/* The active side */

static int iwarp_cm_request(struct iwarp_qp *qp, struct iwarp_conn *conn, struct iw_cm_id *id,
			    const struct iw_cm_conn_param *param)
{
	struct mpa_terms terms = { .revision = READ_ONCE(iwarp_mpa_revision) };
	int err = iwarp_cm_attach(qp, conn, id, param);

	if (err)
		return err;
	if (terms.revision == 2)
		terms.flags = MPA_ENHANCED;
	/* Programs that were written for InfiniBand, such as ucmatose, let the server begin. */
	if (terms.revision == 2 && (READ_ONCE(iwarp_peer_to_peer) || refnic_qp_is_user(&qp->base)))
		terms.mode = MPA_PEER_TO_PEER | MPA_RTR_WRITE | (param->ord ? MPA_RTR_READ : 0);

	/* iw_cm grants these by attributes that librdmacm applies only when it accepts. */
	if (refnic_qp_is_user(&qp->base))
		qp->access |= IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE;

	qp->connecting = true;
	qp->offered_mode = terms.mode;
	qp->deadline = jiffies + IWARP_CONNECT_TIMEOUT * HZ;
	iwarp_cm_send_frame(qp, false, &terms, param);
	return 0;
}

/* rdma_cm chose the port from a space of its own, so TCP may be using it. */
static int iwarp_cm_bind(struct socket *sock, const struct sockaddr_storage *addr)
{
	struct sockaddr_storage local = *addr;
	int size = rdma_addr_size((struct sockaddr *)&local);
	int err = kernel_bind(sock, (void *)&local, size);

	if (err != -EADDRINUSE)
		return err;
	/* Both families have the port in the same place. */
	((struct sockaddr_in *)&local)->sin_port = 0;
	return kernel_bind(sock, (void *)&local, size);
}

static int iwarp_cm_dial(struct iwarp_conn *conn, struct iw_cm_id *id)
{
	struct sockaddr *peer = (struct sockaddr *)&conn->peer;
	int err;

	conn->peer = id->m_remote_addr;
	err = iwarp_cm_bind(conn->sock, &id->m_local_addr) ?:
	      kernel_connect(conn->sock, (void *)peer, rdma_addr_size(peer), O_NONBLOCK);
	return err == -EINPROGRESS ? 0 : err;
}

int iwarp_connect(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	struct socket *sock = iwarp_socket(iwarp_net(id->device), id);
	struct iwarp_conn *conn;
	int err;

	if (IS_ERR(sock))
		return PTR_ERR(sock);
	conn = iwarp_conn_create(sock);
	if (!conn)
		return -ENOMEM;

	err = iwarp_cm_dial(conn, id) ?: iwarp_cm_with_qp(iwarp_cm_request, conn, id, param);
	if (err)
		iwarp_lobby_part(conn);
	return err;
}

/* The Reply accepts. If we cannot meet its terms, the peer hears that in a Terminate. */
static int iwarp_cm_settle_reply(struct iwarp_qp *qp)
{
	const struct mpa_terms *reply = &qp->conn->theirs;
	u32 mode = reply->mode & qp->offered_mode;
	int err;

	iwarp_cm_adopt_terms(qp);
	if (reply->ord != MPA_DEPTH_UNSTATED &&
	    reply->ord > iwarp_read_depth(qp->base.ibqp.device)) {
		iwarp_terminate(qp, MPA_E_IRD, NULL, "the peer's ORD is above any IRD of ours");
		return -EPROTO;
	}
	if (reply->mode && !(mode & MPA_RTR_ANY)) {
		iwarp_terminate(qp, MPA_E_RTR, NULL, "the peer wants an RTR that we did not offer");
		return -EPROTO;
	}

	if (reply->ord != MPA_DEPTH_UNSTATED)
		qp->stream.ird = max_t(u32, qp->stream.ird, reply->ord);
	if (mode)
		iwarp_send_rtr(qp, mode);
	/* The consumer may post as soon as it hears. */
	refnic_qp_set_state(&qp->base, IB_QPS_RTS);
	err = iwarp_cm_report(qp, IW_CM_EVENT_CONNECT_REPLY, 0, reply);
	qp->connecting = err;
	return err;
}

/* Removal waits for consumers, which may wait for a Reply. ib_core tells a provider last. */
static bool iwarp_cm_device_is_leaving(struct iwarp_qp *qp)
{
	return mutex_is_locked(&qp->base.ibqp.device->unregistration_lock);
}

/* Returns 0 once the Reply is whole. Sending fails with -EAGAIN until TCP has connected. */
static int iwarp_cm_exchange_frames(struct iwarp_qp *qp)
{
	const char *why = NULL;
	int err = iwarp_conn_flush(qp->conn) ?: iwarp_mpa_receive(qp->conn, true, &why);

	if (err == -EAGAIN && iwarp_cm_device_is_leaving(qp)) {
		why = "the device is being removed";
		err = -ENODEV;
	} else if (err == -EAGAIN && time_after_eq(jiffies, qp->deadline)) {
		why = "no MPA Reply in " __stringify(IWARP_CONNECT_TIMEOUT) " s";
		err = -ETIMEDOUT;
	}
	if (why)
		refnic_qp_log(&qp->base, "cannot connect to %pISpc: %s", &qp->conn->peer, why);
	return err;
}

void iwarp_cm_await_reply(struct iwarp_qp *qp)
{
	const struct mpa_terms *reply = &qp->conn->theirs;
	int err = iwarp_cm_exchange_frames(qp);
	bool rejected;

	if (err == -EAGAIN) {
		refnic_engine_kick_at(&qp->base,
				      qp->conn->starved ? qp->conn->retry_at : jiffies + HZ);
		return;
	}
	rejected = !err && (reply->flags & MPA_REJECT);
	err = err ?: rejected ? -ECONNREFUSED : iwarp_cm_settle_reply(qp);
	if (!err)
		return;
	/* As after a reject on InfiniBand, the receives that were posted come back. */
	refnic_qp_set_state(&qp->base, IB_QPS_ERR);
	iwarp_cm_fail_connect(qp, err, rejected ? reply : NULL);
}

/* The passive side */

/* An empty WRITE costs neither end a resource. If nothing is offered, we name our choice. */
static u32 iwarp_cm_choose_mode(u32 offer)
{
	if (!offer)
		return 0;
	if ((offer & MPA_RTR_WRITE) || !(offer & MPA_RTR_ANY))
		return MPA_PEER_TO_PEER | MPA_RTR_WRITE;
	return MPA_PEER_TO_PEER | (offer & MPA_RTR_READ ?: MPA_RTR_SEND);
}

/* An IRD below the peer's ORD is no error: the peer lowers its ORD to what we reply. */
static int iwarp_cm_reply(struct iwarp_qp *qp, struct iwarp_conn *conn, struct iw_cm_id *id,
			  const struct iw_cm_conn_param *param)
{
	struct mpa_terms terms = {
		.revision = conn->theirs.revision,
		.flags = conn->theirs.flags & MPA_ENHANCED,
		.mode = iwarp_cm_choose_mode(conn->theirs.mode),
	};
	struct iwarp_stream *stream = &qp->stream;
	int err = iwarp_cm_attach(qp, conn, id, param);

	if (err)
		return err;
	iwarp_cm_adopt_terms(qp);
	stream->muted = true;
	/* An RTR is on its way, and a request that waits for it has broken no rule. */
	stream->mute_explained = terms.mode;
	stream->rtr_send = terms.mode & MPA_RTR_SEND;
	if (terms.mode & MPA_RTR_READ)
		stream->ird = max(stream->ird, 1U);

	iwarp_cm_send_frame(qp, true, &terms, param);
	refnic_qp_set_state(&qp->base, IB_QPS_RTS);
	iwarp_cm_report(qp, IW_CM_EVENT_ESTABLISHED, 0, NULL);
	return 0;
}

static void iwarp_cm_refuse(struct iwarp_conn *conn, const void *private_data, u8 length)
{
	iwarp_mpa_refuse(conn, private_data, private_data ? length : 0);
	iwarp_lobby_part(conn);
}

/* After a failure iw_cm makes no further call, so the peer gets its answer here. */
int iwarp_accept(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	struct iwarp_conn *conn = iwarp_lobby_claim(id);
	int err;

	if (!conn)
		return -ECONNRESET;
	err = iwarp_cm_with_qp(iwarp_cm_reply, conn, id, param);
	if (err)
		iwarp_cm_refuse(conn, NULL, 0);
	return err;
}

int iwarp_reject(struct iw_cm_id *id, const void *private_data, u8 length)
{
	struct iwarp_conn *conn = iwarp_lobby_claim(id);

	if (conn)
		iwarp_cm_refuse(conn, private_data, length);
	return 0;
}
