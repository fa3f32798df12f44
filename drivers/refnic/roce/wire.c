// SPDX-License-Identifier: GPL-2.0
/* Transport headers to and from their bytes. */

#include <linux/unaligned.h>

#include "wire.h"

#define ROCE_ONLY	(ROCE_FIRST | ROCE_LAST)
#define ROCE_DATA	(ROCE_RESPONSE | ROCE_READ)

const u16 roce_opcode_flags[U8_MAX + 1] = {
	[IB_OPCODE_RC_SEND_FIRST]		  = ROCE_SEND | ROCE_FIRST,
	[IB_OPCODE_RC_SEND_MIDDLE]		  = ROCE_SEND,
	[IB_OPCODE_RC_SEND_LAST]		  = ROCE_SEND | ROCE_LAST,
	[IB_OPCODE_RC_SEND_LAST_WITH_IMMEDIATE]	  = ROCE_SEND | ROCE_LAST | ROCE_IMMEDIATE,
	[IB_OPCODE_RC_SEND_LAST_WITH_INVALIDATE]  = ROCE_SEND | ROCE_LAST | ROCE_INVALIDATE,
	[IB_OPCODE_RC_SEND_ONLY]		  = ROCE_SEND | ROCE_ONLY,
	[IB_OPCODE_RC_SEND_ONLY_WITH_IMMEDIATE]	  = ROCE_SEND | ROCE_ONLY | ROCE_IMMEDIATE,
	[IB_OPCODE_RC_SEND_ONLY_WITH_INVALIDATE]  = ROCE_SEND | ROCE_ONLY | ROCE_INVALIDATE,

	[IB_OPCODE_RC_RDMA_WRITE_FIRST]		  = ROCE_WRITE | ROCE_FIRST | ROCE_RETH,
	[IB_OPCODE_RC_RDMA_WRITE_MIDDLE]	  = ROCE_WRITE,
	[IB_OPCODE_RC_RDMA_WRITE_LAST]		  = ROCE_WRITE | ROCE_LAST,
	[IB_OPCODE_RC_RDMA_WRITE_LAST_WITH_IMMEDIATE] = ROCE_WRITE | ROCE_LAST | ROCE_IMMEDIATE,
	[IB_OPCODE_RC_RDMA_WRITE_ONLY]		  = ROCE_WRITE | ROCE_ONLY | ROCE_RETH,
	[IB_OPCODE_RC_RDMA_WRITE_ONLY_WITH_IMMEDIATE] = ROCE_WRITE | ROCE_ONLY | ROCE_RETH |
							ROCE_IMMEDIATE,

	[IB_OPCODE_RC_RDMA_READ_REQUEST]	  = ROCE_READ | ROCE_ONLY | ROCE_RETH,
	[IB_OPCODE_RC_COMPARE_SWAP]		  = ROCE_ATOMIC | ROCE_ONLY | ROCE_ATOMIC_ETH,
	[IB_OPCODE_RC_FETCH_ADD]		  = ROCE_ATOMIC | ROCE_ONLY | ROCE_ATOMIC_ETH,
	[IB_OPCODE_RC_FLUSH]			  = ROCE_PLACEMENT | ROCE_ONLY | ROCE_FETH |
						    ROCE_RETH,
	[IB_OPCODE_RC_ATOMIC_WRITE]		  = ROCE_PLACEMENT | ROCE_ONLY | ROCE_RETH,

	[IB_OPCODE_RC_RDMA_READ_RESPONSE_FIRST]	  = ROCE_DATA | ROCE_FIRST | ROCE_AETH,
	[IB_OPCODE_RC_RDMA_READ_RESPONSE_MIDDLE]  = ROCE_DATA,
	[IB_OPCODE_RC_RDMA_READ_RESPONSE_LAST]	  = ROCE_DATA | ROCE_LAST | ROCE_AETH,
	[IB_OPCODE_RC_RDMA_READ_RESPONSE_ONLY]	  = ROCE_DATA | ROCE_ONLY | ROCE_AETH,
	[IB_OPCODE_RC_ACKNOWLEDGE]		  = ROCE_RESPONSE | ROCE_AETH,
	[IB_OPCODE_RC_ATOMIC_ACKNOWLEDGE]	  = ROCE_RESPONSE | ROCE_ATOMIC | ROCE_AETH |
						    ROCE_ATOMIC_ACK_ETH,

	[IB_OPCODE_UC_SEND_FIRST]		  = ROCE_SEND | ROCE_FIRST,
	[IB_OPCODE_UC_SEND_MIDDLE]		  = ROCE_SEND,
	[IB_OPCODE_UC_SEND_LAST]		  = ROCE_SEND | ROCE_LAST,
	[IB_OPCODE_UC_SEND_LAST_WITH_IMMEDIATE]	  = ROCE_SEND | ROCE_LAST | ROCE_IMMEDIATE,
	[IB_OPCODE_UC_SEND_ONLY]		  = ROCE_SEND | ROCE_ONLY,
	[IB_OPCODE_UC_SEND_ONLY_WITH_IMMEDIATE]	  = ROCE_SEND | ROCE_ONLY | ROCE_IMMEDIATE,

	[IB_OPCODE_UC_RDMA_WRITE_FIRST]		  = ROCE_WRITE | ROCE_FIRST | ROCE_RETH,
	[IB_OPCODE_UC_RDMA_WRITE_MIDDLE]	  = ROCE_WRITE,
	[IB_OPCODE_UC_RDMA_WRITE_LAST]		  = ROCE_WRITE | ROCE_LAST,
	[IB_OPCODE_UC_RDMA_WRITE_LAST_WITH_IMMEDIATE] = ROCE_WRITE | ROCE_LAST | ROCE_IMMEDIATE,
	[IB_OPCODE_UC_RDMA_WRITE_ONLY]		  = ROCE_WRITE | ROCE_ONLY | ROCE_RETH,
	[IB_OPCODE_UC_RDMA_WRITE_ONLY_WITH_IMMEDIATE] = ROCE_WRITE | ROCE_ONLY | ROCE_RETH |
							ROCE_IMMEDIATE,

	[IB_OPCODE_UD_SEND_ONLY]		  = ROCE_SEND | ROCE_ONLY | ROCE_DETH,
	[IB_OPCODE_UD_SEND_ONLY_WITH_IMMEDIATE]	  = ROCE_SEND | ROCE_ONLY | ROCE_DETH |
						    ROCE_IMMEDIATE,
};

static unsigned int roce_header_size(u16 flags)
{
	unsigned int size = sizeof(struct roce_bth);

	if (flags < ROCE_DETH)
		return size;
	size += flags & ROCE_DETH ? sizeof(struct roce_deth) : 0;
	size += flags & ROCE_RETH ? sizeof(struct roce_reth) : 0;
	size += flags & ROCE_ATOMIC_ETH ? sizeof(struct roce_atomic_eth) : 0;
	size += flags & ROCE_ATOMIC_ACK_ETH ? sizeof(__be64) : 0;
	/* No opcode has more than one of these four headers, each of which is a word. */
	if (flags & (ROCE_FETH | ROCE_AETH | ROCE_IMMEDIATE | ROCE_INVALIDATE))
		size += sizeof(__be32);
	return size;
}

/* Returns the size of the packet, from the BTH to the end. */
unsigned int roce_wire_size(const struct roce_packet *pkt)
{
	return roce_header_size(roce_opcode_flags[pkt->opcode]) + ALIGN(pkt->payload_len, 4) +
	       ROCE_ICRC_SIZE;
}

static void roce_encode_extended(const struct roce_packet *pkt, u16 flags, void *at)
{
	if (unlikely(flags & ROCE_FETH)) {
		put_unaligned_be32(FIELD_PREP(ROCE_FETH_LEVEL, pkt->flush_level) |
				   FIELD_PREP(ROCE_FETH_TYPE, pkt->flush_type), at);
		at += sizeof(__be32);
	}
	if (flags & ROCE_DETH) {
		struct roce_deth *deth = at;

		deth->qkey = cpu_to_be32(pkt->qkey);
		deth->source_qpn = cpu_to_be32(pkt->source_qpn);
		at = deth + 1;
	} else if (flags & ROCE_RETH) {
		struct roce_reth *reth = at;

		reth->addr = cpu_to_be64(pkt->addr);
		reth->key = cpu_to_be32(pkt->key);
		reth->length = cpu_to_be32(pkt->length);
		at = reth + 1;
	} else if (flags & ROCE_ATOMIC_ETH) {
		struct roce_atomic_eth *eth = at;

		eth->addr = cpu_to_be64(pkt->addr);
		eth->key = cpu_to_be32(pkt->key);
		eth->swap_add = cpu_to_be64(pkt->operand);
		eth->compare = cpu_to_be64(pkt->compare);
	} else if (flags & ROCE_AETH) {
		put_unaligned_be32(FIELD_PREP(ROCE_AETH_SYNDROME, pkt->syndrome) |
				   (pkt->msn & ROCE_24_BITS), at);
		at += sizeof(__be32);
	}

	if (flags & ROCE_ATOMIC_ACK_ETH)
		put_unaligned_be64(pkt->operand, at);
	else if (flags & ROCE_IMMEDIATE)
		put_unaligned(pkt->immediate, (__be32 *)at);
	else if (flags & ROCE_INVALIDATE)
		put_unaligned_be32(pkt->key, at);
}

/* Writes the headers and the padding. Returns the place for the payload. */
void *roce_wire_encode(const struct roce_packet *pkt, u32 qpn, struct roce_bth *bth)
{
	u16 flags = roce_opcode_flags[pkt->opcode];
	void *payload = (void *)bth + roce_header_size(flags);
	unsigned int pad = -pkt->payload_len & 3;

	bth->opcode = pkt->opcode;
	bth->flags = ROCE_BTH_MIGRATED | FIELD_PREP(ROCE_BTH_PAD, pad) |
		     (pkt->solicited ? ROCE_BTH_SOLICITED : 0);
	bth->pkey = cpu_to_be16(ROCE_PKEY);
	bth->qpn = cpu_to_be32(qpn & ROCE_24_BITS);
	bth->psn = cpu_to_be32((pkt->psn & ROCE_24_BITS) |
			       (pkt->ack_request ? ROCE_BTH_ACK_REQUEST : 0));
	roce_encode_extended(pkt, flags, bth + 1);
	if (pad)
		memset(payload + pkt->payload_len, 0, pad);
	return payload;
}

/* Follows roce_wire_encode(). */
void roce_wire_finish_cnp(const struct roce_packet *pkt)
{
	struct roce_bth *bth = (struct roce_bth *)pkt->payload - 1;

	bth->flags = 0;
	bth->qpn |= cpu_to_be32(ROCE_BTH_BECN);
	memset(bth + 1, 0, ROCE_CNP_RESERVED);
}

static void roce_decode_extended(struct roce_packet *pkt, const void *at)
{
	if (unlikely(pkt->flags & ROCE_FETH)) {
		pkt->flush_level = FIELD_GET(ROCE_FETH_LEVEL, get_unaligned_be32(at));
		pkt->flush_type = FIELD_GET(ROCE_FETH_TYPE, get_unaligned_be32(at));
		at += sizeof(__be32);
	}
	if (pkt->flags & ROCE_DETH) {
		const struct roce_deth *deth = at;

		pkt->qkey = be32_to_cpu(deth->qkey);
		pkt->source_qpn = be32_to_cpu(deth->source_qpn) & ROCE_24_BITS;
		at = deth + 1;
	} else if (pkt->flags & ROCE_RETH) {
		const struct roce_reth *reth = at;

		pkt->addr = be64_to_cpu(reth->addr);
		pkt->key = be32_to_cpu(reth->key);
		pkt->length = be32_to_cpu(reth->length);
		at = reth + 1;
	} else if (pkt->flags & ROCE_ATOMIC_ETH) {
		const struct roce_atomic_eth *eth = at;

		pkt->addr = be64_to_cpu(eth->addr);
		pkt->key = be32_to_cpu(eth->key);
		pkt->operand = be64_to_cpu(eth->swap_add);
		pkt->compare = be64_to_cpu(eth->compare);
	} else if (pkt->flags & ROCE_AETH) {
		pkt->syndrome = FIELD_GET(ROCE_AETH_SYNDROME, get_unaligned_be32(at));
		at += sizeof(__be32);
	}

	if (pkt->flags & ROCE_ATOMIC_ACK_ETH)
		pkt->operand = get_unaligned_be64(at);
	else if (pkt->flags & ROCE_IMMEDIATE)
		pkt->immediate = get_unaligned((const __be32 *)at);
	else if (pkt->flags & ROCE_INVALIDATE)
		pkt->key = get_unaligned_be32(at);
}

/* Returns false if @size is too short for the headers and padding that the BTH announces. */
bool roce_wire_decode(struct roce_packet *pkt, const struct roce_bth *bth, unsigned int size)
{
	unsigned int pad = FIELD_GET(ROCE_BTH_PAD, bth->flags);
	u16 flags = roce_opcode_flags[bth->opcode];
	unsigned int headers = roce_header_size(flags);

	if (size < headers + pad + ROCE_ICRC_SIZE)
		return false;

	*pkt = (struct roce_packet) {
		.opcode = bth->opcode,
		.flags = flags,
		.solicited = bth->flags & ROCE_BTH_SOLICITED,
		.ack_request = be32_to_cpu(bth->psn) & ROCE_BTH_ACK_REQUEST,
		.psn = be32_to_cpu(bth->psn) & ROCE_24_BITS,
		.segs = 1,
		.size = size,
		.stride = size,
		.payload = (const void *)bth + headers,
		.payload_len = size - headers - pad - ROCE_ICRC_SIZE,
	};
	roce_decode_extended(pkt, bth + 1);
	return true;
}

/*
 * The wait that an RNR NAK asks for. The codes run 10, 20, 30, 40, 60, 80,
 * 120 us and so on, doubling every second step, and 0 stands for the 32nd.
 */
unsigned int roce_rnr_usecs(u8 syndrome)
{
	unsigned int code = FIELD_GET(ROCE_SYNDROME_VALUE, syndrome) ?: 32;

	if (code == 1)
		return 10;
	return (code & 1 ? 15 : 10) << (code / 2);
}
