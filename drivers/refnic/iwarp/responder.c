// SPDX-License-Identifier: GPL-2.0
/* The passive side of MPA's handshake, from the consumer's answer on. conn.c reads the Request. */

#include "iwarp.h"

/* An IRD below the peer's ORD is no error, because the peer lowers its ORD: RFC 6581, 9.1. */
static void iwarp_send_reply(struct iwarp_qp *qp, struct mpa_params *ours)
{
	const struct mpa_params *request = &qp->conn->peer;
	struct iwarp_stream *stream = &qp->stream;

	if (!(request->flags & MPA_LARGE_FPDUS))
		ours->flags &= ~MPA_LARGE_FPDUS;
	if (qp->conn->card->raises_ird && request->ord != MPA_DEPTH_UNSTATED)
		ours->ird = clamp_t(int, request->ord, ours->ird,
				    qp->ibqp->device->attrs.max_qp_rd_atom);
	ours->ord = min(ours->ord, request->ird);
	iwarp_mpa_reply(qp->conn, ours);
	iwarp_cm_negotiate(qp, ours);

	stream->await_fpdu = ours->mode || !qp->conn->card->sends_first;
	/* If an RTR is on its way, the consumer may post first. */
	stream->log_held = !ours->mode;
	/* A card that cannot ask for peer-to-peer mode begins with an empty READ all the same. */
	stream->first_message = ours->flags & MPA_ENHANCED ? ours->mode : MPA_RTR_READ;
	refnic_qp_set_state(qp->ibqp, IB_QPS_RTS);
	iwarp_cm_report(qp, IW_CM_EVENT_ESTABLISHED, 0, NULL);
}

static void iwarp_refuse(struct iwarp_conn *conn, const char *why, const void *private_data,
			 u8 length)
{
	pr_notice_ratelimited("%pISpc: refused: %s\n", &conn->peer_addr, why);
	iwarp_mpa_reject(conn, private_data, length);
	iwarp_conn_close(conn);
}

int iwarp_accept(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	struct iwarp_conn *conn = iwarp_conn_claim(id);
	int err;

	if (!conn)
		return -ECONNRESET;
	iwarp_cma_restore_address(id, &conn->local_addr);
	err = iwarp_cm_start(conn, id, param, iwarp_send_reply);
	/* After a failure iw_cm makes no further call, so the peer gets its answer here. */
	if (err)
		iwarp_refuse(conn, "the consumer accepted with an unfit QP or parameters", NULL, 0);
	return err;
}

int iwarp_reject(struct iw_cm_id *id, const void *private_data, u8 length)
{
	struct iwarp_conn *conn = iwarp_conn_claim(id);

	if (conn)
		iwarp_refuse(conn, "the consumer rejected its MPA Request", private_data,
			     private_data ? length : 0);
	return 0;
}
