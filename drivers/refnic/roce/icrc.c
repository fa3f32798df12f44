// SPDX-License-Identifier: GPL-2.0
/*
 * The invariant CRC: Ethernet's CRC-32 over the packet from its IP header on,
 * with ones in the fields that a router may change.
 */

#include <crypto/hash.h>
#include <linux/crc32.h>
#include <linux/ip.h>
#include <net/ipv6.h>

#include "roce.h"

/* The CPU's CRC-32 instructions are reachable only through the crypto API. */
static struct crypto_shash *roce_crc32;

struct roce_masked {
	union {
		struct ipv6hdr ip6;
		struct {
			u8 unused[sizeof(struct ipv6hdr) - sizeof(struct iphdr)];
			struct iphdr ip4;
		};
	};
	struct udphdr udp;
	struct roce_bth bth;
};

/* Returns where the masked headers begin. They end with @masked. */
static const void *roce_icrc_mask(struct roce_masked *masked, const struct sk_buff *skb)
{
	masked->udp = *udp_hdr(skb);
	masked->udp.check = CSUM_MANGLED_0;
	masked->bth = *roce_skb_bth(skb);
	masked->bth.qpn |= cpu_to_be32((u32)~ROCE_24_BITS);

	if (roce_skb_ipv4(skb)) {
		masked->ip4 = *ip_hdr(skb);
		masked->ip4.tos = U8_MAX;
		masked->ip4.ttl = U8_MAX;
		masked->ip4.check = CSUM_MANGLED_0;
		return &masked->ip4;
	}

	masked->ip6 = *ipv6_hdr(skb);
	ip6_flow_hdr(&masked->ip6, U8_MAX, IPV6_FLOWLABEL_MASK);
	masked->ip6.hop_limit = U8_MAX;
	return &masked->ip6;
}

/* Of a linear packet with @size bytes from its base header up to the ICRC. */
__le32 roce_icrc(const struct sk_buff *skb, unsigned int size)
{
	SHASH_DESC_ON_STACK(desc, roce_crc32);
	struct roce_masked masked;
	const void *start = roce_icrc_mask(&masked, skb);
	__le32 crc;

	/* These cannot fail for a checksum whose key is set. */
	desc->tfm = roce_crc32;
	crypto_shash_init(desc);
	crypto_shash_update(desc, start, (const void *)(&masked + 1) - start);
	crypto_shash_finup(desc, (const u8 *)(roce_skb_bth(skb) + 1),
			   size - sizeof(struct roce_bth), (u8 *)&crc);
	return ~crc;
}

int __init roce_icrc_init(void)
{
	/* Eight bytes of ones stand for InfiniBand's local route header. */
	const u64 lrh = U64_MAX;
	__le32 seed = cpu_to_le32(crc32_le(U32_MAX, (const u8 *)&lrh, sizeof(lrh)));
	int err;

	roce_crc32 = crypto_alloc_shash("crc32", 0, 0);
	if (IS_ERR(roce_crc32)) {
		pr_err(KBUILD_MODNAME ": no crc32 algorithm: CONFIG_CRYPTO_CRC32 is needed\n");
		return PTR_ERR(roce_crc32);
	}

	err = crypto_shash_setkey(roce_crc32, (const u8 *)&seed, sizeof(seed));
	if (err)
		crypto_free_shash(roce_crc32);
	return err;
}

void roce_icrc_exit(void)
{
	crypto_free_shash(roce_crc32);
}
