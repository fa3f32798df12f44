/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A RoCEv2 packet is IP, UDP, the base transport header (BTH), the extended headers that the
 * opcode calls for, the payload padded to four bytes, and the invariant CRC (ICRC).
 */
#ifndef REFNIC_ROCE_WIRE_H
#define REFNIC_ROCE_WIRE_H

#include <linux/bitfield.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/sizes.h>
#include <linux/udp.h>
#include <net/inet_ecn.h>
#include <rdma/ib_pack.h>

#define ROCE_ICRC_SIZE		4
/* The CRC instructions want what follows a BTH so aligned, which saves 8 % of a 256 KiB read. */
#define ROCE_CRC_ALIGN		16
#define ROCE_24_BITS		GENMASK(23, 0)
/* The one partition, with full membership. */
#define ROCE_PKEY		0xffff
#define ROCE_PKEY_PARTITION	GENMASK(14, 0)
#define ROCE_OPCODE_SERVICE	GENMASK(7, 5)

struct roce_bth {
	u8 opcode;
	u8 flags;
	__be16 pkey;
	__be32 qpn;			/* the top byte has the congestion bits */
	__be32 psn;			/* the top byte has ROCE_BTH_ACK_REQUEST */
} __packed;

#define ROCE_BTH_SOLICITED	BIT(7)
#define ROCE_BTH_MIGRATED	BIT(6)
#define ROCE_BTH_PAD		GENMASK(5, 4)
#define ROCE_BTH_VERSION	GENMASK(3, 0)
#define ROCE_BTH_BECN		BIT(30)
#define ROCE_BTH_ACK_REQUEST	BIT(31)

/* A congestion notification packet (CNP) has only reserved bytes behind its BTH. */
#define ROCE_OPCODE_CNP		0x81
#define ROCE_CNP_RESERVED	16

/* The IP and UDP headers. Either version of IP ends where UDP begins. */
struct roce_outer {
	union {
		struct ipv6hdr ip6;
		struct {
			u8 unused[sizeof(struct ipv6hdr) - sizeof(struct iphdr)];
			struct iphdr ip4;
		};
	};
	struct udphdr udp;
	struct roce_bth bth;		/* only the ICRC uses it */
	bool ipv4;
};

static inline unsigned int roce_outer_size(const struct roce_outer *outer)
{
	return (outer->ipv4 ? sizeof(outer->ip4) : sizeof(outer->ip6)) + sizeof(outer->udp);
}

static inline const void *roce_outer_bytes(const struct roce_outer *outer)
{
	return (const void *)outer + (outer->ipv4 ? offsetof(struct roce_outer, ip4) : 0);
}

static inline bool roce_outer_is_marked(const struct roce_outer *outer)
{
	return INET_ECN_is_ce(outer->ipv4 ? outer->ip4.tos : ipv6_get_dsfield(&outer->ip6));
}

/* @length is that of the UDP payload. */
static inline void roce_outer_set_length(struct roce_outer *outer, unsigned int length)
{
	outer->udp.len = htons(sizeof(outer->udp) + length);
	if (outer->ipv4)
		outer->ip4.tot_len = htons(roce_outer_size(outer) + length);
	else
		outer->ip6.payload_len = outer->udp.len;
}

struct roce_deth {
	__be32 qkey;
	__be32 source_qpn;
} __packed;

/* The FLUSH extended header (FETH) is one word: a selectivity level and the placement types. */
#define ROCE_FETH_LEVEL		GENMASK(5, 4)
#define ROCE_FETH_TYPE		GENMASK(3, 0)

struct roce_reth {
	__be64 addr;
	__be32 key;
	__be32 length;
} __packed;

struct roce_atomic_eth {
	__be64 addr;
	__be32 key;
	__be64 swap_add;
	__be64 compare;
} __packed;

/* Sizes of the UDP payload. A WRITE with immediate data has the longest headers. */
#define ROCE_MIN_PACKET		(sizeof(struct roce_bth) + ROCE_ICRC_SIZE)
#define ROCE_MAX_PACKET \
	(ROCE_MIN_PACKET + sizeof(struct roce_reth) + sizeof(__be32) + SZ_4K)

/* The ACK extended header (AETH) is a syndrome and a message sequence number (MSN). */
#define ROCE_AETH_SYNDROME	GENMASK(31, 24)
#define ROCE_SYNDROME_KIND	GENMASK(6, 5)
#define ROCE_SYNDROME_VALUE	GENMASK(4, 0)

enum roce_syndrome {
	ROCE_KIND_ACK		= 0x00,
	ROCE_KIND_RNR		= 0x20,	/* the value is the time to wait */
	ROCE_KIND_RESERVED	= 0x40,
	ROCE_KIND_NAK		= 0x60,
	ROCE_ACK		= 0x1f,	/* with no credit count */
	ROCE_NAK_SEQUENCE	= 0x60,
	ROCE_NAK_INVALID	= 0x61,
	ROCE_NAK_ACCESS		= 0x62,
	ROCE_NAK_OPERATION	= 0x63,
};

/* What an opcode means. One that we do not implement has no flag. */
enum roce_opcode_flag {
	ROCE_SEND		= BIT(0),
	ROCE_WRITE		= BIT(1),
	ROCE_READ		= BIT(2),
	ROCE_ATOMIC		= BIT(3),
	ROCE_PLACEMENT		= BIT(4),	/* an atomic write, or with ROCE_FETH a FLUSH */
	ROCE_RESPONSE		= BIT(5),
	ROCE_FIRST		= BIT(6),
	ROCE_LAST		= BIT(7),
	/* Its extended headers, in the order of the wire. */
	ROCE_DETH		= BIT(8),
	ROCE_FETH		= BIT(9),
	ROCE_RETH		= BIT(10),
	ROCE_ATOMIC_ETH		= BIT(11),
	ROCE_AETH		= BIT(12),
	ROCE_ATOMIC_ACK_ETH	= BIT(13),
	ROCE_IMMEDIATE		= BIT(14),
	ROCE_INVALIDATE		= BIT(15),
};

/*
 * The transport headers of a packet. The opcode says which members are valid.
 *
 * Most of a long message is middle packets that differ only in their PSN. Where @segs of them
 * lie equally far apart, they are coalesced: one of these stands for all, which then take
 * one key lookup and one step of the protocol. That saves 28 % of the instructions of
 * a 256 KiB read.
 */
struct roce_packet {
	u8 opcode;
	u8 syndrome;
	u16 flags;			/* enum roce_opcode_flag */
	bool solicited;
	bool ack_request;
	u8 flush_type;			/* enum ib_placement_type */
	u8 flush_level;			/* enum ib_selectivity_level */
	u32 psn;
	u32 segs;			/* a sender may leave it 0, for 1 */
	u32 size;			/* of each packet, from the BTH to the end */
	u32 stride;			/* from each of them to the next, in memory */
	u32 msn;
	u32 qkey;
	u32 source_qpn;
	u32 key;			/* for RDMA, an atomic or an invalidation */
	u32 length;			/* of the whole RDMA operation */
	__be32 immediate;
	u32 payload_len;		/* of each packet */
	u64 addr;
	u64 operand;			/* in an atomic's response, the original value */
	u64 compare;
	const void *payload;
};

/*
 * A QP counts packet sequence numbers (PSNs) in 32 bits, so that they compare without masks.
 * This returns the one nearest to @near that has the low 24 bits of @psn.
 */
static inline u32 roce_psn_unwrap(u32 psn, u32 near)
{
	return near + sign_extend32(psn - near, 23);
}

static inline bool roce_psn_before(u32 a, u32 b)
{
	return (s32)(a - b) < 0;
}

static inline u32 roce_bth_qpn(const struct roce_bth *bth)
{
	return be32_to_cpu(bth->qpn) & ROCE_24_BITS;
}

/* The PSN field of the @n-th packet behind @bth, if that packet asks for no ACK. */
static inline __be32 roce_bth_psn_after(const struct roce_bth *bth, u32 n)
{
	return cpu_to_be32((be32_to_cpu(bth->psn) + n) & ROCE_24_BITS);
}

extern const u16 roce_opcode_flags[U8_MAX + 1];

unsigned int roce_wire_size(const struct roce_packet *pkt);
void *roce_wire_encode(const struct roce_packet *pkt, u32 qpn, struct roce_bth *bth);
void roce_wire_finish_cnp(const struct roce_packet *pkt);
bool roce_wire_decode(struct roce_packet *pkt, const struct roce_bth *bth, unsigned int size);
unsigned int roce_rnr_usecs(u8 syndrome);

#endif /* REFNIC_ROCE_WIRE_H */
