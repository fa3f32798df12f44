// SPDX-License-Identifier: GPL-2.0
/*
 * MPA's framing of the stream into FPDUs: RFC 5044, 4.1 to 4.4.
 *
 * An arriving FPDU is gathered whole, and its CRC checked, before DDP sees any of it. So a
 * corrupt header places no byte, and it cannot matter how TCP cut the stream. That costs a
 * copy, but the CRC and the placement are then one call each, and not one for each fragment.
 *
 * If its memory is not ready, the FPDU stays in the buffer, and the socket is not read until
 * it has been placed. TCP's window holds the peer back meanwhile.
 */

#include "iwarp.h"

#include <linux/unaligned.h>
#include <net/tcp.h>

#define IWARP_RX_BUDGET	SZ_512K

/* Covers all that comes before the CRC in an FPDU of @size bytes. */
static u32 fpdu_crc(const void *fpdu, u32 size)
{
	return ~compat_crc32c(iwarp_crc32c, U32_MAX, fpdu, size - sizeof(__le32));
}

/*
 * Spreads an FPDU of @size bytes around the markers that fall into it, and returns its new size.
 * A marker just before the FPDU is part of it, and one just behind is part of the next.
 */
static u32 fpdu_add_markers(struct iwarp_stream *stream, void *fpdu, u32 size)
{
	const u32 between = MPA_MARKER_INTERVAL - sizeof(struct mpa_marker);
	u32 first = stream->tx_to_marker, end = size;
	u32 count = first < size ? DIV_ROUND_UP(size - first, between) : 0;
	/* Each marker points back to the length field. */
	u32 length_at = first ? 0 : sizeof(struct mpa_marker);

	for (u32 i = count; i--;) {
		u32 from = first + i * between, at = first + i * MPA_MARKER_INTERVAL;
		struct mpa_marker *marker = fpdu + at;

		memmove(marker + 1, fpdu + from, end - from);
		*marker = (struct mpa_marker) { 0, cpu_to_be16(at ? at - length_at : 0) };
		end = from;
	}
	stream->tx_to_marker = first + count * between - size;
	return size + count * sizeof(struct mpa_marker);
}

/* Adds length, padding, markers and CRC to a ULPDU that is in place. Returns the FPDU's size. */
u32 iwarp_fpdu_finish(struct iwarp_qp *qp, void *fpdu, u32 ulpdu_length)
{
	u32 size = FPDU_SIZE(ulpdu_length);

	put_unaligned_be16(ulpdu_length, fpdu);
	/* This clears the padding, which has at most three bytes. */
	put_unaligned_le32(0, fpdu + sizeof(__be16) + ulpdu_length);
	if (unlikely(qp->stream.markers))
		size = fpdu_add_markers(&qp->stream, fpdu, size);
	put_unaligned_le32(qp->stream.crc ? fpdu_crc(fpdu, size) : 0, fpdu + size - sizeof(__le32));
	refnic_count(qp->ibqp->device, IWARP_TX_FPDUS, 1);
	refnic_count(qp->ibqp->device, IWARP_TX_BYTES, size);
	return size;
}

/* Queues the one RTR or the one Terminate of a connection. */
void iwarp_fpdu_queue_ctrl(struct iwarp_qp *qp, const void *ulpdu, u32 length)
{
	u8 fpdu[IWARP_MAX_CTRL_FPDU];
	u32 size;

	memcpy(fpdu + sizeof(__be16), ulpdu, length);
	size = iwarp_fpdu_finish(qp, fpdu, length);
	memcpy(iwarp_conn_put_ctrl(qp->conn, size), fpdu, size);
}

/* The size of the arriving FPDU, or the least that it can have while its length is unknown. */
static u32 fpdu_expected(const struct iwarp_qp *qp)
{
	if (qp->stream.rx_length < sizeof(__be16))
		return FPDU_SIZE(0);
	return FPDU_SIZE(get_unaligned_be16(qp->rx_fpdu));
}

static void fpdu_place(struct iwarp_qp *qp)
{
	const struct iwarp_segment seg = {
		.control = (const void *)qp->rx_fpdu + sizeof(__be16),
		.length = get_unaligned_be16(qp->rx_fpdu),
	};

	qp->stream.rx_blocked = false;
	iwarp_receive(qp, &seg);
}

/* Runs once for each FPDU, however often its placement is repeated. */
static void fpdu_arrived(struct iwarp_qp *qp, u32 size)
{
	const void *fpdu = qp->rx_fpdu;

	qp->stream.rx_length = 0;
	refnic_count(qp->ibqp->device, IWARP_RX_FPDUS, 1);
	refnic_count(qp->ibqp->device, IWARP_RX_BYTES, size);
	if (qp->stream.crc &&
	    fpdu_crc(fpdu, size) != get_unaligned_le32(fpdu + size - sizeof(__le32))) {
		refnic_count(qp->ibqp->device, IWARP_CRC_ERRORS, 1);
		iwarp_terminate(qp, MPA_E_CRC, NULL, "an FPDU has a wrong CRC");
		return;
	}
	qp->stream.await_fpdu = false;
	if (!refnic_has_faults(qp->ibqp->device) || !iwarp_inject_rx(qp, fpdu + sizeof(__be16)))
		fpdu_place(qp);
}

/* MPA has no code for this. We cannot check the CRC, and irdma reports it in that way too. */
static void fpdu_refuse_length(struct iwarp_qp *qp)
{
	iwarp_terminate(qp, MPA_E_CRC, NULL, qp->conn->card->needs_mulpdu ?
			"an FPDU is longer than a TCP segment, which this card model refuses" :
			"an FPDU is longer than 64 KiB");
}

static int fpdu_gather(read_descriptor_t *desc, struct sk_buff *skb, unsigned int offset,
		       size_t len)
{
	struct iwarp_qp *qp = desc->arg.data;
	struct iwarp_stream *stream = &qp->stream;
	u32 used = 0;

	len = min(len, desc->count);
	while (used < len && iwarp_in_rts(qp) && !stream->rx_blocked) {
		u32 part = min_t(u32, len - used, fpdu_expected(qp) - stream->rx_length);

		if (skb_copy_bits(skb, offset + used, qp->rx_fpdu + stream->rx_length, part)) {
			iwarp_stream_lost(qp, -EFAULT);
			break;
		}
		used += part;
		stream->rx_length += part;

		if (fpdu_expected(qp) == stream->rx_length)
			fpdu_arrived(qp, stream->rx_length);
		else if (fpdu_expected(qp) > stream->rx_max_fpdu)
			fpdu_refuse_length(qp);
	}
	desc->count -= used;
	return used;
}

static bool fpdu_stream_ending(const struct iwarp_qp *qp, const struct sock *sk)
{
	return (READ_ONCE(sk->sk_shutdown) & RCV_SHUTDOWN) || qp->stream.tx_error;
}

/* Returns true if more is waiting. What came before a close is placed before the QP fails. */
bool iwarp_fpdu_receive(struct iwarp_qp *qp)
{
	read_descriptor_t desc = { .arg.data = qp, .count = IWARP_RX_BUDGET };
	struct sock *sk = qp->conn->sock->sk;

	if (unlikely(qp->stream.rx_blocked)) {
		fpdu_place(qp);
		return !qp->stream.rx_blocked;
	}
	if (skb_queue_empty_lockless(&sk->sk_receive_queue) && !fpdu_stream_ending(qp, sk))
		return false;
	if (unlikely(!qp->rx_fpdu) && !iwarp_buffers_alloc_rx(qp))
		return false;

	qp->used_at = jiffies;
	lock_sock(sk);
	tcp_read_sock(sk, &desc, fpdu_gather);
	/* tcp_read_sock() would stop at the urgent byte for ever. */
	if (tcp_sk(sk)->urg_data)
		iwarp_terminate(qp, RDMAP_E_STREAM, NULL, "the peer sent TCP urgent data");
	else if (desc.count && fpdu_stream_ending(qp, sk) && !qp->stream.rx_blocked)
		iwarp_stream_lost(qp, qp->stream.tx_error ?: sock_error(sk));
	release_sock(sk);
	return !desc.count;
}
