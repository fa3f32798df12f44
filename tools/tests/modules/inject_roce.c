// SPDX-License-Identifier: GPL-2.0
/*
 * Test only: damage RoCEv2 packets in a way that their ICRC does not show, as
 * a faulty adapter or gateway would. Only an end-to-end check can catch that.
 *
 * While @mask is not 0, each IPv4 RoCEv2 packet that arrives in the first
 * network namespace is searched for the eight characters of @marker. The byte
 * that lies @offset after the start of the marker, in the same packet, is XORed
 * with @mask. Choosing by content needs no state, so it leaves other I/O alone
 * and hits a retransmission just like the original.
 */

#include <linux/crc32.h>
#include <linux/ip.h>
#include <linux/module.h>
#include <linux/netfilter.h>
#include <linux/netfilter_ipv4.h>
#include <linux/udp.h>
#include <linux/unaligned.h>
#include <net/ip.h>
#include <rdma/ib_pack.h>
#include <rdma/ib_verbs.h>

#define MARKER_LEN	8
#define ICRC_LEN	4

static char marker[MARKER_LEN + 1];
module_param_string(marker, marker, sizeof(marker), 0600);
MODULE_PARM_DESC(marker, "Eight characters that identify the packet");

static unsigned short offset;
module_param(offset, ushort, 0600);
MODULE_PARM_DESC(offset, "Distance from the marker's start to the damaged byte");

static unsigned char mask;
module_param(mask, byte, 0600);
MODULE_PARM_DESC(mask, "Bits to flip; 0 lets everything pass");

static bool hit;
module_param(hit, bool, 0600);
MODULE_PARM_DESC(hit, "Set when a packet is damaged");

static bool is_roce(const struct sk_buff *skb)
{
	const struct iphdr *ip = ip_hdr(skb);
	const struct udphdr *udp;
	struct udphdr copy;

	if (ip->protocol != IPPROTO_UDP || ip_is_fragment(ip) ||
	    skb->len < ip_hdrlen(skb) + sizeof(*udp) + IB_BTH_BYTES + ICRC_LEN)
		return false;

	udp = skb_header_pointer(skb, ip_hdrlen(skb), sizeof(copy), &copy);
	return udp && udp->dest == htons(ROCE_V2_UDP_DPORT);
}

static u8 *find_victim(u8 *payload, const u8 *icrc)
{
	unsigned int distance = READ_ONCE(offset);
	unsigned int span = max(distance + 1, MARKER_LEN);

	for (u8 *p = payload; icrc - p >= span; p++)
		if (*p == marker[0] && !memcmp(p, marker, MARKER_LEN))
			return p + distance;
	return NULL;
}

/*
 * A CRC is linear: the ICRC changes by the CRC of the change alone. So there is
 * no second ICRC routine here that could share a mistake with the device's.
 */
static void flip_under_icrc(u8 *victim, u8 bits, u8 *icrc)
{
	static const u8 unchanged;
	u32 change = crc32_le(0, &bits, 1);

	for (const u8 *p = victim + 1; p < icrc; p++)
		change = crc32_le(change, &unchanged, 1);

	*victim ^= bits;
	put_unaligned_le32(get_unaligned_le32(icrc) ^ change, icrc);
}

static unsigned int inject_wire_hook(void *priv, struct sk_buff *skb,
				     const struct nf_hook_state *state)
{
	u8 bits = READ_ONCE(mask);
	struct udphdr *udp;
	u8 *victim, *icrc;

	if (!bits || !is_roce(skb))
		return NF_ACCEPT;

	/* Across a veth pair the fragments may be the sender's own buffer. */
	if (skb_ensure_writable(skb, skb->len))
		return NF_DROP;

	udp = (struct udphdr *)(skb->data + ip_hdrlen(skb));
	icrc = skb_tail_pointer(skb) - ICRC_LEN;
	victim = find_victim((u8 *)(udp + 1) + IB_BTH_BYTES, icrc);
	if (victim) {
		flip_under_icrc(victim, bits, icrc);
		udp->check = 0;
		WRITE_ONCE(hit, true);
	}
	return NF_ACCEPT;
}

/* PRE_ROUTING comes before both refnic_roce's hook and rxe's socket. */
static const struct nf_hook_ops inject_wire_ops = {
	.hook		= inject_wire_hook,
	.pf		= NFPROTO_IPV4,
	.hooknum	= NF_INET_PRE_ROUTING,
	.priority	= NF_IP_PRI_MANGLE,
};

static int __init inject_wire_init(void)
{
	return nf_register_net_hook(&init_net, &inject_wire_ops);
}

static void __exit inject_wire_exit(void)
{
	nf_unregister_net_hook(&init_net, &inject_wire_ops);
	synchronize_net();
}

module_init(inject_wire_init);
module_exit(inject_wire_exit);

MODULE_DESCRIPTION("Test only: damage RoCEv2 payload beneath the ICRC");
MODULE_LICENSE("GPL");
