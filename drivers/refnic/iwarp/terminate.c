// SPDX-License-Identifier: GPL-2.0
/*
 * The ways in which a stream ends. Each only puts the QP in the error state. The
 * engine lets go of the connection when its run is over, and no lock is held.
 */

#include "iwarp.h"

static bool iwarp_error_is_protection(u16 error)
{
	u16 kind = error & (TERMINATE_LAYER | TERMINATE_TYPE);

	return kind == RDMAP_E_STAG || (kind == DDP_E_STAG && error != DDP_E_TAGGED_VERSION);
}

static enum ib_event_type iwarp_error_event(enum iwarp_error error)
{
	if (iwarp_error_is_protection(error))
		return IB_EVENT_QP_ACCESS_ERR;
	/* Type 0 is a fault of our own, or any of MPA's. */
	return FIELD_GET(TERMINATE_TYPE, error) ? IB_EVENT_QP_REQ_ERR : IB_EVENT_QP_FATAL;
}

/* Returns the length of the message. */
static u32 iwarp_terminate_quote(struct rdmap_terminate *msg, const struct iwarp_segment *seg)
{
	u32 quoted;

	if (!seg)
		return offsetof(struct rdmap_terminate, length);

	msg->contents = TERMINATE_HAS_LENGTH | TERMINATE_HAS_DDP;
	msg->length = cpu_to_be16(seg->length);
	quoted = ddp_header_size(seg->control);
	if (!(seg->control->ddp & DDP_TAGGED) && rdmap_opcode(seg->control) == RDMAP_READ_REQUEST &&
	    seg->length >= sizeof(struct rdmap_read_request)) {
		msg->contents |= TERMINATE_HAS_RDMAP;
		quoted = sizeof(struct rdmap_read_request);
	}
	memcpy(msg->headers, seg->control, quoted);
	return offsetof(struct rdmap_terminate, headers) + quoted;
}

/*
 * Tells the peer why the stream ends. @seg is to blame, and holds at least its
 * DDP header; or it is NULL. Without @why, a completion has told the consumer.
 */
void iwarp_terminate(struct iwarp_qp *qp, enum iwarp_error error,
		     const struct iwarp_segment *seg, const char *why)
{
	struct rdmap_terminate msg = {
		.ddp.control = ddp_control(DDP_LAST, RDMAP_TERMINATE),
		.ddp.queue = cpu_to_be32(DDP_QUEUE_TERMINATE),
		.ddp.msn = cpu_to_be32(DDP_FIRST_MSN),
		.error = cpu_to_be16(error),
	};

	if (qp->stream.explained)
		return;
	qp->stream.explained = true;

	if (why) {
		refnic_qp_log(&qp->base, "terminating the connection to %pISpc (%#06x): %s",
			      &qp->conn->peer, error, why);
		refnic_qp_raise(&qp->base, iwarp_error_event(error));
	}
	if (!qp->stream.muted) {
		refnic_count(qp->base.ibqp.device, IWARP_TX_TERMINATES, 1);
		iwarp_fpdu_note(qp, &msg, iwarp_terminate_quote(&msg, seg));
	}
	refnic_qp_set_state(&qp->base, IB_QPS_ERR);
}

/* RDMAP judges the source of a READ, and DDP the target of a tagged segment. */
static enum iwarp_error iwarp_fault_error(enum refnic_fault fault, bool tagged, u64 offset,
					  u32 length)
{
	switch (fault) {
	case REFNIC_FAULT_PD:
		return tagged ? DDP_E_OTHER_STREAM : RDMAP_E_OTHER_STREAM;
	case REFNIC_FAULT_ACCESS:
		return RDMAP_E_ACCESS;
	case REFNIC_FAULT_BOUNDS:
		if (length - 1 > U64_MAX - offset)
			return tagged ? DDP_E_WRAP : RDMAP_E_WRAP;
		return tagged ? DDP_E_BOUNDS : RDMAP_E_BOUNDS;
	default:
		return tagged ? DDP_E_STAG : RDMAP_E_STAG;
	}
}

void iwarp_terminate_read(struct iwarp_qp *qp, const struct rdmap_read_request *request,
			  enum refnic_fault fault)
{
	const struct iwarp_segment seg = { .untagged = &request->ddp, .length = sizeof(*request) };
	const struct ib_sge source = iwarp_read_source(request);

	iwarp_terminate(qp, iwarp_fault_error(fault, false, source.addr, source.length), &seg,
			refnic_fault_text(fault));
}

void iwarp_terminate_tagged(struct iwarp_qp *qp, const struct iwarp_segment *seg,
			    enum refnic_fault fault)
{
	iwarp_terminate(qp, iwarp_fault_error(fault, true, be64_to_cpu(seg->tagged->offset),
					      seg->length - sizeof(*seg->tagged)),
			seg, refnic_fault_text(fault));
}

static const char *iwarp_error_text(u16 error)
{
	if (iwarp_error_is_protection(error))
		return "a key, range or access right was refused";

	switch (error) {
	case RDMAP_E_LOCAL:
	case DDP_E_LOCAL:
		return "it had a fault of its own";
	case DDP_E_NO_BUFFER:
		return "it had no receive posted or no room for a READ, and iWARP does not retry";
	case DDP_E_TOO_LONG:
		return "a message was longer than its receive";
	case MPA_E_CRC:
		return "it saw a wrong CRC";
	default:
		return "it found the protocol broken";
	}
}

/* Only a READ can be blamed: anything else completed when it was sent. */
static bool iwarp_terminate_blames(const struct iwarp_segment *seg,
				   const struct refnic_send_wqe *wqe)
{
	const struct rdmap_terminate *msg = (const void *)seg->control;
	const struct ddp_untagged *quoted = (const void *)msg->headers;

	return wqe && refnic_wqe_is_read(wqe) && wqe->seq_count &&
	       seg->length >= offsetof(struct rdmap_terminate, headers) + sizeof(*quoted) &&
	       (msg->contents & TERMINATE_HAS_DDP) && !(quoted->control.ddp & DDP_TAGGED) &&
	       be32_to_cpu(quoted->queue) == DDP_QUEUE_READ &&
	       be32_to_cpu(quoted->msn) == wqe->first_seq;
}

/* A Terminate is never answered, however malformed. */
void iwarp_terminate_receive(struct iwarp_qp *qp, const struct iwarp_segment *seg)
{
	const struct rdmap_terminate *msg = (const void *)seg->control;
	struct refnic_send_wqe *oldest = refnic_sq_oldest(&qp->base);
	u16 error = RDMAP_E_STREAM;

	if (seg->length >= offsetofend(struct rdmap_terminate, error))
		error = be16_to_cpu(msg->error);

	qp->stream.explained = true;
	refnic_count(qp->base.ibqp.device, IWARP_RX_TERMINATES, 1);
	refnic_qp_log(&qp->base, "%pISpc terminated the connection (%#06x): %s", &qp->conn->peer,
		      error, iwarp_error_text(error));
	if (iwarp_terminate_blames(seg, oldest))
		refnic_sq_fail(&qp->base, oldest,
			       iwarp_error_is_protection(error) ? IB_WC_REM_ACCESS_ERR :
								  IB_WC_REM_INV_REQ_ERR,
			       "the peer refused it");
	refnic_qp_raise(&qp->base, IB_EVENT_QP_FATAL);
	refnic_qp_set_state(&qp->base, IB_QPS_ERR);
}

/* TCP has ended. A close or a reset is how a peer disconnects, and no error. */
void iwarp_stream_lost(struct iwarp_qp *qp, int err)
{
	if (!iwarp_streaming(qp))
		return;

	qp->stream.explained = true;
	if (err)
		refnic_count(qp->base.ibqp.device, IWARP_STREAMS_LOST, 1);
	if (err && err != -ECONNRESET && err != -EPIPE) {
		refnic_qp_log(&qp->base, "lost the connection to %pISpc: %pe", &qp->conn->peer,
			      ERR_PTR(err));
		refnic_qp_raise(&qp->base, IB_EVENT_QP_FATAL);
	}
	refnic_qp_set_state(&qp->base, IB_QPS_ERR);
}
