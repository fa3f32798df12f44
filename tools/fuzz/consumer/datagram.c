// SPDX-License-Identifier: GPL-2.0
/*
 * Puts the peer's packets into skbs, in batches as GRO makes them. Takes the link's skbs apart as
 * GSO does, and checks each packet. The ICRC shares no code with the driver's.
 */

#include <linux/crc32.h>

#include "consumer.h"
#include "datagram.h"

#define MAX_BATCH	64
#define MAX_BATCH_SIZE	60000
#define MAX_SENT	64

/* The ways in which an skb can differ from the usual one. */
enum {
	SAME_IDS	= BIT(0),
	SHARED_PAGES	= BIT(1),
	MARKED		= BIT(2),
	FRAGMENTED	= BIT(3),
	MISDIRECTED	= BIT(4),	/* to the group in place of the host, or the reverse */
	PATCHED		= BIT(5),	/* in its IP and UDP headers */
	MISCUT		= BIT(6),	/* its gso_size is not that of its packets */
	PACKET_BUFFERS	= BIT(7),	/* each packet is a fragment, as from a netdev's driver */
};

struct network network;

static struct packet batch[MAX_BATCH], sent[MAX_SENT];
static u32 batch_count, batch_size, sent_head, sent_tail;
static u8 datagram[SZ_64K];

/* @outer has the headers of the skb, and @index is the packet's distance from its first ID. */
static __le32 icrc_of(struct roce_outer outer, u32 index, const u8 *packet, u32 size)
{
	const u64 route_header = U64_MAX;
	u32 crc = crc32_le(U32_MAX, (const u8 *)&route_header, sizeof(route_header));

	roce_outer_set_length(&outer, size);
	if (outer.ipv4) {
		be16_add_cpu(&outer.ip4.id, index);
		outer.ip4.tos = U8_MAX;
		outer.ip4.ttl = U8_MAX;
		outer.ip4.check = CSUM_MANGLED_0;
	} else {
		*(__be32 *)&outer.ip6 |= IPV6_FLOWINFO_MASK;
		outer.ip6.hop_limit = U8_MAX;
	}
	outer.udp.check = CSUM_MANGLED_0;
	memcpy(&outer.bth, packet, sizeof(outer.bth));
	outer.bth.qpn |= cpu_to_be32(~ROCE_24_BITS);
	crc = crc32_le(crc, roce_outer_bytes(&outer), roce_outer_size(&outer) + sizeof(outer.bth));
	return cpu_to_le32(~crc32_le(crc, packet + sizeof(outer.bth), size - ROCE_MIN_PACKET));
}

static void keep_sent(const struct roce_outer *outer, u32 index, const u8 *bytes, u32 size)
{
	struct packet *packet = &sent[sent_tail % MAX_SENT];

	check(size >= ROCE_MIN_PACKET && size <= ROCE_MAX_PACKET && size % 4 == 0);
	check_initialized(bytes, size);
	check(consumer.has_rules || icrc_of(*outer, index, bytes, size) ==
	      get_unaligned((const __le32 *)(bytes + size - ROCE_ICRC_SIZE)));
	if (sent_tail - sent_head == MAX_SENT)
		return;
	packet->size = size;
	memcpy(packet->bytes, bytes, size);
	sent_tail++;
}

static int transmit(struct sk_buff *skb)
{
	struct roce_outer outer = { .ipv4 = skb->protocol == htons(ETH_P_IP) };
	u32 headers = roce_outer_size(&outer), size = skb->len - headers;
	u32 each = skb_shinfo(skb)->gso_size ?: size;

	check(skb->len <= U16_MAX);
	check(!skb_copy_bits(skb, 0, (void *)roce_outer_bytes(&outer), headers));
	check(!skb_copy_bits(skb, headers, datagram, size));
	check(ntohs(outer.udp.len) == sizeof(outer.udp) + size);
	kfree_skb(skb);
	if (network.refusals) {
		network.refusals--;
		return NET_XMIT_DROP;
	}
	for (u32 at = 0; at < size; at += each)
		keep_sent(&outer, at / each, datagram + at, min(each, size - at));
	return NET_XMIT_SUCCESS;
}

/* Returns the oldest packet that the link has sent, or NULL. */
const struct packet *network_next_sent(void)
{
	return sent_head == sent_tail ? NULL : &sent[sent_head++ % MAX_SENT];
}

void network_open(bool ipv6)
{
	network = (struct network) { .ipv6 = ipv6 };
	ipv6_addr_set_v4mapped(htonl(0xc0000201), &network.ours);
	ipv6_addr_set_v4mapped(htonl(0xc0000202), &network.peer);
	ipv6_addr_set_v4mapped(htonl(0xe9fc0001), &network.group);
	if (ipv6) {
		network.ours.s6_addr32[0] = htonl(0x20010db8);
		network.peer.s6_addr32[0] = htonl(0x20010db8);
	}
	ip_transmit = transmit;
	batch_count = 0;
	batch_size = 0;
	sent_head = sent_tail;
}

static struct roce_outer outer_from_peer(u8 oddities)
{
	bool multicast = roce_bth_qpn((void *)batch[0].bytes) == IB_MULTICAST_QPN;
	const struct in6_addr *to = multicast == !(oddities & MISDIRECTED) ? &network.group :
									     &network.ours;
	struct roce_outer outer = { .ipv4 = !network.ipv6, .udp.dest = htons(ROCE_V2_UDP_DPORT) };
	u8 traffic_class = oddities & MARKED ? INET_ECN_CE : INET_ECN_ECT_0;

	if (outer.ipv4) {
		outer.ip4 = (struct iphdr) {
			.version = 4, .ihl = 5, .tos = traffic_class, .id = htons(U16_MAX - 1),
			.protocol = IPPROTO_UDP,
		};
		outer.ip4.saddr = network.peer.s6_addr32[3];
		outer.ip4.daddr = to->s6_addr32[3];
	} else {
		ip6_flow_hdr(&outer.ip6, traffic_class, 0);
		outer.ip6.nexthdr = IPPROTO_UDP;
		outer.ip6.saddr = network.peer;
		outer.ip6.daddr = *to;
	}
	roce_outer_set_length(&outer, batch_size);
	if (oddities & PATCHED)
		take_patch((void *)roce_outer_bytes(&outer), roce_outer_size(&outer));
	return outer;
}

static void datagram_fill(const struct roce_outer *outer, bool same_ids)
{
	u8 *bytes = datagram;

	for (u32 i = 0; i < batch_count; bytes += batch[i++].size) {
		u32 size = batch[i].size;

		memcpy(bytes, batch[i].bytes, size);
		if (size >= ROCE_MIN_PACKET)
			put_unaligned(icrc_of(*outer, same_ids ? 0 : i, bytes, size) ^
				      cpu_to_le32(batch[i].corrupt),
				      (__le32 *)(bytes + size - ROCE_ICRC_SIZE));
	}
}

/* The fragments lie in one page, with poison between them. */
static void skb_add_fragments(struct sk_buff *skb, const u8 *bytes, u32 size, u32 each)
{
	u32 stride = ALIGN(each + 1, 16);
	struct page *page = alloc_pages(GFP_KERNEL, get_order(DIV_ROUND_UP(size, each) * stride));

	__asan_poison_memory_region(page_address(page), page_size(page));
	for (u32 i = 0; i * each < size; i++) {
		u32 part = min(each, size - i * each);

		__asan_unpoison_memory_region(page_address(page) + i * stride, part);
		memcpy(page_address(page) + i * stride, bytes + i * each, part);
		get_page(page);
		skb_add_rx_frag(skb, i, page, i * stride, part, part);
	}
	put_page(page);
}

static struct sk_buff *skb_build(const struct roce_outer *outer, u8 oddities)
{
	u32 linear = oddities & PACKET_BUFFERS ? 0 : batch_size, each = batch[0].size;
	struct sk_buff *skb;

	if (oddities & FRAGMENTED) {
		linear = take_number() % batch_size;
		each = take_number() % batch_size;
	}
	skb = alloc_skb(roce_outer_size(outer) + linear, GFP_KERNEL);
	skb->protocol = htons(outer->ipv4 ? ETH_P_IP : ETH_P_IPV6);
	skb_reset_network_header(skb);
	skb_put_data(skb, roce_outer_bytes(outer), roce_outer_size(outer));
	skb_put_data(skb, datagram, linear);
	if (linear < batch_size)
		skb_add_fragments(skb, datagram + linear, batch_size - linear,
				  max_t(u32, each, DIV_ROUND_UP(batch_size, MAX_SKB_FRAGS)));
	if (oddities & SHARED_PAGES)
		skb_shinfo(skb)->flags |= SKBFL_SHARED_FRAG;
	return skb;
}

static void deliver(u8 oddities)
{
	struct roce_outer outer;
	struct sk_buff *skb;

	if (!batch_size)
		return;
	outer = outer_from_peer(oddities);
	datagram_fill(&outer, oddities & SAME_IDS);
	skb = skb_build(&outer, oddities);
	if (batch_count > 1 || (oddities & MISCUT)) {
		skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
		skb_shinfo(skb)->gso_size = oddities & MISCUT ? take_number() : batch[0].size;
		skb_shinfo(skb)->gso_segs = batch_count;
	}
	batch_count = 0;
	batch_size = 0;
	ip_receive(skb);
}

void network_deliver(void)
{
	deliver(0);
}

void network_deliver_oddly(void)
{
	deliver(take_flags());
}

/* The packets of a batch have one size, except that the last may be shorter. */
void network_add(const struct packet *packet)
{
	if (batch_count && (batch_count == MAX_BATCH || packet->size > batch[0].size ||
			    batch[batch_count - 1].size < batch[0].size ||
			    batch_size + packet->size > MAX_BATCH_SIZE))
		network_deliver();
	if (!packet->size)
		return;
	memcpy(&batch[batch_count++], packet, offsetof(struct packet, bytes) + packet->size);
	batch_size += packet->size;
}
