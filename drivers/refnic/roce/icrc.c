// SPDX-License-Identifier: GPL-2.0
/*
 * The invariant CRC: Ethernet's CRC-32 over the packet from its IP header on,
 * with ones in the fields that a router may change.
 *
 * The packets of a train differ in their IP and UDP headers only by the IPv4 ID.
 * A CRC is linear, so those headers are summed once, and a table adds each ID.
 */

#include <linux/crc32.h>
#include <linux/ip.h>
#include <net/ipv6.h>

#include "../crc.h"
#include "roce.h"

static struct crypto_shash *roce_crc32;
static u32 roce_icrc_seed __ro_after_init;
/* What each byte of an ID has added to the sum by the end of the UDP header. */
static u32 roce_icrc_ids[sizeof(__be16)][U8_MAX + 1] __ro_after_init;

void roce_icrc_begin(struct roce_icrc *icrc, const struct roce_outer *outer)
{
	struct roce_outer *masked = &icrc->masked;

	icrc->size = 0;
	*masked = *outer;
	masked->udp.check = CSUM_MANGLED_0;
	if (masked->ipv4) {
		masked->ip4.tos = U8_MAX;
		masked->ip4.ttl = U8_MAX;
		masked->ip4.check = CSUM_MANGLED_0;
		masked->ip4.id = 0;
	} else {
		ip6_flow_hdr(&masked->ip6, U8_MAX, IPV6_FLOWLABEL_MASK);
		masked->ip6.hop_limit = U8_MAX;
	}
}

static void roce_icrc_sum_outer(struct roce_icrc *icrc, unsigned int size)
{
	struct roce_outer *masked = &icrc->masked;

	roce_outer_set_length(masked, size + ROCE_ICRC_SIZE);
	icrc->size = size;
	icrc->sum = crc32_le(roce_icrc_seed, roce_outer_bytes(masked), roce_outer_size(masked));
}

/* Of a packet with @size bytes from its base header up to the ICRC. IPv6 has no @id. */
__le32 roce_icrc(struct roce_icrc *icrc, u16 id, const struct roce_bth *bth, unsigned int size)
{
	struct roce_bth masked __aligned(4) = *bth;
	u32 crc;

	if (size != icrc->size)
		roce_icrc_sum_outer(icrc, size);
	crc = icrc->sum;
	if (icrc->masked.ipv4)
		crc ^= roce_icrc_ids[0][id >> 8] ^ roce_icrc_ids[1][id & U8_MAX];

	masked.qpn |= cpu_to_be32((u32)~ROCE_24_BITS);
	crc = crc32_le(crc, (const u8 *)&masked, sizeof(masked));
	return cpu_to_le32(~refnic_crc(roce_crc32, crc, bth + 1, size - sizeof(*bth)));
}

int __init roce_icrc_init(void)
{
	const size_t after_id = sizeof(struct iphdr) - offsetofend(struct iphdr, id) +
				sizeof(struct udphdr);
	/* Eight bytes of ones stand for InfiniBand's local route header. */
	const u64 lrh = U64_MAX;

	roce_icrc_seed = crc32_le(U32_MAX, (const u8 *)&lrh, sizeof(lrh));
	for (unsigned int value = 0; value <= U8_MAX; value++) {
		const u8 byte = value;

		roce_icrc_ids[0][value] = crc32_le_shift(crc32_le(0, &byte, 1), after_id + 1);
		roce_icrc_ids[1][value] = crc32_le_shift(crc32_le(0, &byte, 1), after_id);
	}

	roce_crc32 = refnic_crc_open("crc32");
	return PTR_ERR_OR_ZERO(roce_crc32);
}

void roce_icrc_exit(void)
{
	crypto_free_shash(roce_crc32);
}
