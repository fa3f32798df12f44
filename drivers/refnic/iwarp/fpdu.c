// SPDX-License-Identifier: GPL-2.0
/*
 * MPA's framing of the stream.
 *
 * An arriving FPDU is gathered whole, and its CRC checked, before DDP sees any
 * of it. So no byte is placed by a header that nobody has vouched for, and how
 * TCP cut the stream cannot matter. That costs a copy, which pays for itself:
 * the CRC and the placement are one call each, not one for each fragment.
 */

#include "iwarp.h"

#include <linux/unaligned.h>
#include <net/tcp.h>

#define IWARP_RX_BUDGET	SZ_512K

static struct crypto_shash *fpdu_crc32c;

int __init iwarp_fpdu_init(void)
{
	fpdu_crc32c = compat_crc_open("crc32c");
	return PTR_ERR_OR_ZERO(fpdu_crc32c);
}

void iwarp_fpdu_exit(void)
{
	compat_crc_close(fpdu_crc32c);
}

/* Of all that comes before the CRC in an FPDU of @size bytes. */
static u32 fpdu_crc(const void *fpdu, u32 size)
{
	return ~compat_crc32c(fpdu_crc32c, U32_MAX, fpdu, size - sizeof(__le32));
}

/* Puts length, padding and CRC around a ULPDU that is in place. Returns the size. */
u32 iwarp_fpdu_seal(struct iwarp_qp *qp, void *fpdu, u32 ulpdu_length)
{
	const struct iwarp_stream *stream = &qp->stream;
	u32 size = FPDU_SIZE(ulpdu_length);

	refnic_count(qp->base.ibqp.device, IWARP_TX_FPDUS, 1);
	refnic_count(qp->base.ibqp.device, IWARP_TX_BYTES, size);
	put_unaligned_be16(ulpdu_length, fpdu);
	/* Zeros for the padding, which is shorter than this. */
	put_unaligned_le32(0, fpdu + sizeof(__be16) + ulpdu_length);
	put_unaligned_le32(stream->crc ? fpdu_crc(fpdu, size) : 0, fpdu + size - sizeof(__le32));
	return size;
}

/* Queues the one RTR or the one Terminate of a connection. */
void iwarp_fpdu_note(struct iwarp_qp *qp, const void *ulpdu, u32 length)
{
	void *fpdu = iwarp_conn_note(qp->conn, FPDU_SIZE(length));

	memcpy(fpdu + sizeof(__be16), ulpdu, length);
	iwarp_fpdu_seal(qp, fpdu, length);
}

/* Returns true if a rule has ended the stream at this FPDU, which then goes no further. */
bool iwarp_fpdu_resets(struct iwarp_qp *qp, const struct ddp_control *control, enum refnic_way way)
{
	if (!refnic_injects(&qp->base, REFNIC_INJECT_RESET, iwarp_op(control), way, NULL))
		return false;
	refnic_qp_log(&qp->base, "resetting the connection: it was injected");
	qp->stream.resetting = true;
	iwarp_stream_lost(qp, -ECONNRESET);
	return true;
}

/* The size of the arriving FPDU, as far as it is known. None is empty. */
static u32 fpdu_expected(const struct iwarp_qp *qp)
{
	if (qp->stream.rx_length < sizeof(__be16))
		return FPDU_SIZE(0);
	return FPDU_SIZE(get_unaligned_be16(qp->rx_fpdu));
}

static void fpdu_deliver(struct iwarp_qp *qp, u32 size)
{
	const u8 *fpdu = qp->rx_fpdu;
	const struct iwarp_segment seg = {
		.control = (const void *)fpdu + sizeof(__be16),
		.length = get_unaligned_be16(fpdu),
	};

	qp->stream.rx_length = 0;
	qp->stream.muted = false;
	refnic_count(qp->base.ibqp.device, IWARP_RX_FPDUS, 1);
	refnic_count(qp->base.ibqp.device, IWARP_RX_BYTES, size);
	if (qp->stream.crc &&
	    fpdu_crc(fpdu, size) != get_unaligned_le32(fpdu + size - sizeof(__le32))) {
		refnic_count(qp->base.ibqp.device, IWARP_CRC_ERRORS, 1);
		iwarp_terminate(qp, MPA_E_CRC, NULL, "an FPDU has a wrong CRC");
	} else if (!iwarp_fpdu_resets(qp, seg.control, REFNIC_IN)) {
		iwarp_receive(qp, &seg);
	}
}

static int fpdu_gather(read_descriptor_t *desc, struct sk_buff *skb, unsigned int offset,
		       size_t len)
{
	struct iwarp_qp *qp = desc->arg.data;
	struct iwarp_stream *stream = &qp->stream;
	u32 used = 0;

	len = min(len, desc->count);
	while (used < len && iwarp_streaming(qp)) {
		u32 part = min_t(u32, len - used, fpdu_expected(qp) - stream->rx_length);

		if (skb_copy_bits(skb, offset + used, qp->rx_fpdu + stream->rx_length, part)) {
			iwarp_stream_lost(qp, -EFAULT);
			break;
		}
		used += part;
		stream->rx_length += part;

		if (fpdu_expected(qp) == stream->rx_length) {
			fpdu_deliver(qp, stream->rx_length);
		} else if (fpdu_expected(qp) > IWARP_MAX_FPDU) {
			stream->muted = false;
			iwarp_terminate(qp, MPA_E_LENGTH, NULL, "an FPDU is longer than 64 KiB");
		}
	}
	desc->count -= used;
	return used;
}

static bool fpdu_stream_ending(const struct iwarp_qp *qp, const struct sock *sk)
{
	return (READ_ONCE(sk->sk_shutdown) & RCV_SHUTDOWN) || qp->stream.tx_error;
}

/* Returns true if more is waiting. What came before a close is delivered before it. */
bool iwarp_fpdu_receive(struct iwarp_qp *qp)
{
	read_descriptor_t desc = { .arg.data = qp, .count = IWARP_RX_BUDGET };
	struct sock *sk = qp->conn->sock->sk;

	if (skb_queue_empty_lockless(&sk->sk_receive_queue) && !fpdu_stream_ending(qp, sk))
		return false;

	lock_sock(sk);
	tcp_read_sock(sk, &desc, fpdu_gather);
	/* tcp_read_sock() would stop at the urgent byte for ever. */
	if (tcp_sk(sk)->urg_data)
		iwarp_terminate(qp, RDMAP_E_STREAM, NULL, "the peer sent TCP urgent data");
	else if (desc.count && fpdu_stream_ending(qp, sk))
		iwarp_stream_lost(qp, qp->stream.tx_error ?: sock_error(sk));
	release_sock(sk);
	return !desc.count;
}
