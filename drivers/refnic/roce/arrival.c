// SPDX-License-Identifier: GPL-2.0
/*
 * Taking an arriving skb apart. It is a train of packets behind one pair of IP
 * and UDP headers, as GSO or GRO made it. A lone packet is a train of one.
 */

#include <linux/unaligned.h>

#include "roce.h"

/* The CRC instructions want what follows a base header on a boundary of 16. */
struct roce_spare {
	u8 unused[16 - sizeof(struct roce_bth)];
	u8 bytes[ROCE_MAX_PACKET];
} __aligned(16);

/* For the engine that is running on the CPU. */
static struct roce_spare __percpu *roce_spares;

void roce_arrival_open(struct roce_arrival *in, struct sk_buff *skb)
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
	roce_icrc_begin(&in->icrc, outer);
	roce_reader_open(&in->reader, skb);
}

/* GRO joins packets whose IDs rise and packets whose IDs are equal, and forgets which. */
static __always_inline bool roce_arrival_icrc_fits(struct roce_arrival *in,
						   const struct roce_bth *bth, u16 index)
{
	__le32 icrc = get_unaligned((const __le32 *)((const void *)bth + in->size));

	in->id = in->first_id + index;
	if (likely(roce_icrc(&in->icrc, in->id, bth, in->size) == icrc))
		return true;
	in->id = in->first_id;
	return index && in->outer.ipv4 && roce_icrc(&in->icrc, in->id, bth, in->size) == icrc;
}

static bool roce_bth_equal(const struct roce_bth *a, const struct roce_bth *b)
{
	return a->opcode == b->opcode && a->flags == b->flags && a->pkey == b->pkey &&
	       a->qpn == b->qpn && a->psn == b->psn;
}

/* Adds to @pkt the good packets that follow it in memory and in sequence. */
static void roce_arrival_take_burst(struct roce_arrival *in, const struct roce_bth *first,
				    struct roce_packet *pkt)
{
	struct roce_skb_cb *part = &in->part;
	u32 end = min(part->end, in->reader.end);

	while (part->offset + part->stride <= end) {
		const struct roce_bth want = roce_wire_follower(first, pkt->followers + 1);
		const struct roce_bth *bth = (const void *)first +
					     (pkt->followers + 1) * part->stride;

		if (!roce_bth_equal(bth, &want) || !roce_arrival_icrc_fits(in, bth, part->index))
			return;
		pkt->followers++;
		part->index++;
		part->offset += part->stride;
	}
}

/*
 * Takes the next packet or burst. Returns why it is no good, if it is. The UDP checksum is
 * not looked at: RoCEv2 may leave it zero, and the ICRC covers more.
 */
enum roce_counter roce_arrival_next(struct roce_arrival *in, struct roce_dev *dev,
				    struct roce_packet *pkt)
{
	struct roce_skb_cb *part = &in->part;
	u32 len = min_t(u32, part->stride, part->end - part->offset);
	const struct roce_bth *bth;
	u16 index = part->index++;

	bth = roce_reader_get(&in->reader, part->offset, len, this_cpu_ptr(roce_spares)->bytes);
	part->offset += len;
	in->size = len - ROCE_ICRC_SIZE;

	if (unlikely(!bth))
		return ROCE_DROP_NO_MEMORY;
	if (!roce_arrival_icrc_fits(in, bth, index))
		return ROCE_DROP_ICRC;
	if (bth->flags & ROCE_BTH_VERSION)
		return ROCE_DROP_VERSION;
	if ((be16_to_cpu(bth->pkey) ^ ROCE_PKEY) & ROCE_PKEY_PARTITION) {
		atomic_inc(&dev->bad_pkeys);
		return ROCE_DROP_PKEY;
	}
	if (!roce_wire_decode(pkt, bth, in->size))
		return ROCE_DROP_LENGTH;
	if (roce_wire_leads_burst(pkt, in->size))
		roce_arrival_take_burst(in, bth, pkt);
	return ROCE_NOT_DROPPED;
}

int __init roce_arrival_init(void)
{
	roce_spares = alloc_percpu(struct roce_spare);
	return roce_spares ? 0 : -ENOMEM;
}

void roce_arrival_exit(void)
{
	free_percpu(roce_spares);
}
