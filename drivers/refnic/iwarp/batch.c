// SPDX-License-Identifier: GPL-2.0
/*
 * A batch of FPDUs, and how large each may be: RFC 5044, 4.5 and 5.1.
 *
 * Messages are copied into a page as finished FPDUs, as many as fit, and TCP takes references
 * to that batch. This is the only copy, the CRC covers bytes that cannot change, and a request's
 * memory is free once it has been framed. A batch begins only when TCP has taken all of the last.
 *
 * Unless both ends have agreed on large FPDUs, every TCP segment holds whole ones. TCP cuts a
 * batch at each multiple of the EMSS, so an FPDU ends there too. MSG_EOR makes the next batch begin
 * a segment, even if TCP has cut this one elsewhere, as it does to make room for SACK blocks.
 */

#include "iwarp.h"

#include <linux/tcp.h>

/* In less room than this, no large FPDU and no TCP segment begins. */
#define IWARP_MIN_ROOM		FPDU_SIZE(512)
/* The rest of a TCP segment is used only if the least MULPDU fits there, with a marker. */
#define IWARP_MIN_REST		(FPDU_SIZE(MPA_MIN_ULPDU) + sizeof(struct mpa_marker))

static u32 batch_page_room(const struct iwarp_conn *conn)
{
	return conn->batch.size - conn->batch.offset;
}

/* A new page is better than a short TCP segment, but it may have only 4 KiB. */
static u32 batch_room_to_begin(const struct iwarp_conn *conn)
{
	return clamp_t(u32, conn->emss, IWARP_MIN_ROOM, SZ_4K);
}

/* Returns false if there is no memory. */
bool iwarp_batch_begin(struct iwarp_qp *qp)
{
	struct iwarp_conn *conn = qp->conn;
	const struct sock *sk = conn->sock->sk;
	bool ready;

	qp->used_at = jiffies;
	conn->emss = qp->stream.large_fpdus ? 0 : READ_ONCE(tcp_sk(sk)->mss_cache);
	conn->segment_room = conn->emss;
	ready = skb_page_frag_refill(batch_room_to_begin(conn), &conn->batch, sk->sk_allocation);
	conn->batch_sent = conn->batch.offset;
	return ready;
}

bool iwarp_batch_is_full(const struct iwarp_conn *conn)
{
	if (conn->segment_room == conn->emss)
		return batch_page_room(conn) < batch_room_to_begin(conn);
	return min(batch_page_room(conn), conn->segment_room) < IWARP_MIN_REST;
}

/* The most bytes that the next ULPDU may have. */
static u32 batch_mulpdu(const struct iwarp_qp *qp)
{
	const struct iwarp_conn *conn = qp->conn;
	int room = batch_page_room(conn), overhead = sizeof(__be16) + sizeof(__le32);

	if (conn->emss)
		room = min_t(int, room, conn->segment_room);
	if (qp->stream.markers)
		overhead += DIV_ROUND_UP(room, MPA_MARKER_INTERVAL) * sizeof(struct mpa_marker);
	return clamp_t(int, round_down(room, 4) - overhead, MPA_MIN_ULPDU, qp->stream.max_ulpdu);
}

/*
 * Where the next of a message's @left bytes go, behind a header of @header bytes. If each FPDU
 * is one whole TCP segment, a single copy fills many. A fault rule sees them one at a time.
 */
struct refnic_payload iwarp_batch_payload(const struct iwarp_qp *qp, u32 header, u32 left)
{
	u32 piece = batch_mulpdu(qp) - header, size = FPDU_SIZE(header + piece), count = 1;

	if (size == qp->conn->emss && !qp->stream.markers && !refnic_has_faults(qp->ibqp->device))
		count = batch_page_room(qp->conn) / size;
	return (struct refnic_payload) {
		.at = iwarp_batch_ulpdu(qp->conn) + header,
		.len = min(left, count * piece),
		.piece = piece,
		.gap = size - piece,
	};
}

/* Adds the ULPDU that is in place. Returns false if a fault rule has reset the connection. */
bool iwarp_batch_add(struct iwarp_qp *qp, u32 length)
{
	struct iwarp_conn *conn = qp->conn;
	void *ulpdu = iwarp_batch_ulpdu(conn);
	/* A marker may move the header. */
	const struct ddp_control control = *(struct ddp_control *)ulpdu;
	u32 size = iwarp_fpdu_finish(qp, ulpdu - sizeof(__be16), length);

	if (refnic_has_faults(qp->ibqp->device) && iwarp_inject_tx(qp, &control, size))
		return false;
	conn->batch.offset += size;
	/* Wireshark decodes an FPDU with markers only if it is alone in its packet. */
	if (qp->stream.markers)
		conn->segment_room = 0;
	else if (size == conn->segment_room)
		conn->segment_room = conn->emss;
	else
		conn->segment_room -= min(size, conn->segment_room);
	return true;
}
