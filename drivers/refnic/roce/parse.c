// SPDX-License-Identifier: GPL-2.0
/*
 * Takes an arriving skb apart, and checks what every packet must have: ICRC, version, P_Key
 * and length. GSO or GRO may have put many packets behind one IP and UDP header. They all
 * have @gso_size bytes, except that the last may be shorter.
 *
 * A packet is read in place if it lies in one piece and nobody can write to it. Otherwise it
 * is copied first, so that what is used is what was checked. Copying every packet would add
 * 35 % to the instructions of a 256 KiB read.
 */

#include <linux/unaligned.h>

#include "roce.h"

struct roce_bounce {
	u8 padding[ROCE_CRC_ALIGN - sizeof(struct roce_bth)];
	u8 bytes[ROCE_MAX_PACKET];
};

/* An engine runs in a softirq, so it has its CPU's buffer to itself. */
static struct roce_bounce __percpu *roce_bounce;

static void roce_reader_open(struct roce_reader *reader, struct sk_buff *skb)
{
	skb_prepare_seq_read(skb, 0, skb->len, &reader->seq);
	reader->end = 0;
	reader->in_place = !skb_has_shared_frag(skb);
}

static void roce_reader_advance(struct roce_reader *reader, u32 offset)
{
	reader->start = offset;
	reader->end = offset + skb_seq_read(offset, &reader->block, &reader->seq);
}

/* Like skb_header_pointer(), but it copies no page fragment needlessly. @offset only rises. */
static __always_inline const void *roce_reader_get(struct roce_reader *reader, u32 offset, u32 len,
						   void *buffer)
{
	if (offset + len > reader->end && reader->in_place)
		roce_reader_advance(reader, offset);
	if (likely(offset + len <= reader->end))
		return reader->block + (offset - reader->start);
	return skb_copy_bits(reader->seq.root_skb, offset, buffer, len) ? NULL : buffer;
}

/* Extends @part over at most @most packets that are for one QP, and returns their number. */
u32 roce_parse_qpn(struct sk_buff *skb, struct roce_skb_cb *part, u32 most, u32 *qpn)
{
	struct roce_reader reader;
	u32 packets = 0;

	roce_reader_open(&reader, skb);
	for (part->end = part->offset; part->end < skb->len && packets < most; packets++) {
		u32 len = min(part->gso_size, skb->len - part->end);
		const struct roce_bth *bth = NULL;
		struct roce_bth buffer;

		if (len >= ROCE_MIN_PACKET && len % 4 == 0)
			bth = roce_reader_get(&reader, part->end, sizeof(*bth), &buffer);
		if (!bth || (packets && roce_bth_qpn(bth) != *qpn))
			break;
		*qpn = roce_bth_qpn(bth);
		part->end += len;
	}
	skb_abort_seq_read(&reader.seq);
	return packets;
}

void roce_parse_begin(struct roce_parser *in, struct sk_buff *skb)
{
	struct roce_outer *outer = &in->outer;

	in->part = *roce_skb_cb(skb);
	outer->udp = *udp_hdr(skb);
	outer->ipv4 = roce_skb_ipv4(skb);
	if (outer->ipv4)
		outer->ip4 = *ip_hdr(skb);
	else
		outer->ip6 = *ipv6_hdr(skb);
	in->first_id = outer->ipv4 ? ntohs(outer->ip4.id) : 0;
	in->marked = roce_outer_is_marked(outer);
	roce_icrc_begin(&in->icrc, outer);
	roce_reader_open(&in->reader, skb);
}

void roce_parse_end(struct roce_parser *in)
{
	skb_abort_seq_read(&in->reader.seq);
}

/* The ICRC covers the IPv4 ID. GRO joins packets with rising or equal IDs, so try both. */
static __always_inline bool roce_parse_icrc(struct roce_parser *in, const struct roce_bth *bth,
					    u32 size, u16 index)
{
	__le32 icrc = get_unaligned((const __le32 *)((const void *)bth + size - ROCE_ICRC_SIZE));

	in->id = in->first_id + index;
	if (likely(roce_icrc(&in->icrc, in->id, bth, size) == icrc))
		return true;
	in->id = in->first_id;
	return index && in->outer.ipv4 && roce_icrc(&in->icrc, in->id, bth, size) == icrc;
}

static bool roce_can_coalesce(const struct roce_packet *pkt)
{
	return (pkt->flags & (ROCE_SEND | ROCE_WRITE | ROCE_READ)) &&
	       !(pkt->flags & (ROCE_FIRST | ROCE_LAST)) && !pkt->ack_request &&
	       pkt->size == pkt->payload_len + ROCE_MIN_PACKET;
}

/* The next packet, if it is as long as the last and can be read in place. */
static __always_inline const struct roce_bth *roce_parse_peek(struct roce_parser *in)
{
	struct roce_reader *reader = &in->reader;
	u32 offset = in->part.offset, end = offset + in->part.gso_size;

	if (end > in->part.end)
		return NULL;
	/* With high memory, the last fragment would no longer be mapped. */
	if (offset == reader->end && !IS_ENABLED(CONFIG_HIGHMEM))
		roce_reader_advance(reader, offset);
	return end <= reader->end ? (const void *)reader->block + (offset - reader->start) : NULL;
}

/*
 * Adds to @pkt the good middle packets that follow it in sequence, at equal distances in memory.
 * After GRO each lies in a buffer of its own, but a driver often cuts those from one large page.
 */
static void roce_parse_coalesce(struct roce_parser *in, const struct roce_bth *first,
				struct roce_packet *pkt)
{
	const struct roce_bth *bth = roce_parse_peek(in);
	unsigned long stride = (unsigned long)bth - (unsigned long)first;
	struct roce_skb_cb *part = &in->part;

	if (!bth || stride < pkt->size || stride > SZ_64K)
		return;
	pkt->stride = stride;
	for (; bth == (const void *)first + pkt->segs * stride; bth = roce_parse_peek(in)) {
		if (bth->opcode != first->opcode || bth->flags != first->flags ||
		    bth->pkey != first->pkey || bth->qpn != first->qpn ||
		    bth->psn != roce_bth_psn_after(first, pkt->segs) ||
		    !roce_parse_icrc(in, bth, pkt->size, part->index))
			return;
		part->offset += pkt->size;
		part->index++;
		pkt->segs++;
	}
}

/* The UDP checksum is not checked, because RoCEv2 may leave it zero and the ICRC covers more. */
enum roce_counter roce_parse_next(struct roce_parser *in, struct ib_device *ibdev,
				  struct roce_packet *pkt)
{
	struct roce_skb_cb *part = &in->part;
	u32 size = min(part->gso_size, part->end - part->offset);
	const struct roce_bth *bth;
	u16 index = part->index++;

	bth = roce_reader_get(&in->reader, part->offset, size, this_cpu_ptr(roce_bounce)->bytes);
	part->offset += size;

	if (unlikely(!bth))
		return ROCE_DROP_NO_MEMORY;
	if (!roce_parse_icrc(in, bth, size, index))
		return ROCE_DROP_ICRC;
	if (bth->flags & ROCE_BTH_VERSION)
		return ROCE_DROP_VERSION;
	if ((be16_to_cpu(bth->pkey) ^ ROCE_PKEY) & ROCE_PKEY_PARTITION) {
		atomic_inc(&to_roce_dev(ibdev)->bad_pkeys);
		return ROCE_DROP_PKEY;
	}
	if (!roce_wire_decode(pkt, bth, size))
		return ROCE_DROP_LENGTH;
	if (roce_can_coalesce(pkt))
		roce_parse_coalesce(in, bth, pkt);
	return ROCE_NOT_DROPPED;
}

int __init roce_parse_init(void)
{
	roce_bounce = __alloc_percpu(sizeof(struct roce_bounce), ROCE_CRC_ALIGN);
	return roce_bounce ? 0 : -ENOMEM;
}

void roce_parse_exit(void)
{
	free_percpu(roce_bounce);
}
