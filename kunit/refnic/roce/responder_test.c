// SPDX-License-Identifier: GPL-2.0
/* The mock peer sends requests, good and bad, to a QP. */

#include <linux/prandom.h>
#include <linux/udp.h>
#include <linux/unaligned.h>

#include "control.h"
#include "peer.h"

#define MTU	PEER_MTU

static void post_region(struct peer *peer, u64 id)
{
	struct ib_sge sge = { peer->mr->iova, PEER_REGION, peer->mr->lkey };

	fx_post_recv(&peer->fx->a, id, &sge, 1);
}

static void expect_written(struct peer *peer, u32 len)
{
	fx_expect_pieces(peer->region, &(struct fx_piece){ 0, len }, 1, peer->data->data);
}

/* Sends a request in sequence, and returns its ACK. */
static struct packet request_acked(struct peer *peer, struct packet request)
{
	peer_send(peer, request);
	return peer_expect_ack(peer, peer->psn++, ACK);
}

static void expect_read_responses(struct peer *peer, u32 psn, u32 offset, u32 len)
{
	for (u32 done = 0; done < len; done += MTU) {
		bool last = len - done <= MTU;
		u8 opcode = done ? (last ? RESPONSE(LAST) : RESPONSE(MIDDLE)) :
				   (last ? RESPONSE(ONLY) : RESPONSE(FIRST));
		struct packet response = peer_expect(peer, opcode, psn++);

		KUNIT_EXPECT_LE(peer->test, response.syndrome, ACK);
		KUNIT_ASSERT_EQ(peer->test, response.len, min(len - done, MTU));
		FX_EXPECT_SAME(peer->test, response.payload, peer->region->data + offset + done,
			       response.len);
	}
}

static void read_region(struct peer *peer, u32 offset, u32 len)
{
	peer_send(peer, peer_request(peer, RC(RDMA_READ_REQUEST), offset, len));
	expect_read_responses(peer, peer->psn, offset, len);
	peer->psn += DIV_ROUND_UP(len, MTU);
}

FX_ROWS(serves_requests, fx_wire_types, fx_family_rows);

/* The PSN wraps within the WRITE, and the MSN counts messages. */
static void serves_requests(struct kunit *test)
{
	const struct fx_family_row *row = fx_row(test);
	struct peer *peer = peer_connect(test, &(struct fx_path){ .family = row->family });
	u32 len = 4 * MTU + 5;
	struct packet packet;

	for (u32 offset = 0; offset < 4 * MTU; offset += MTU, peer->psn++) {
		packet = peer_request(peer, offset ? RC(RDMA_WRITE_MIDDLE) : RC(RDMA_WRITE_FIRST),
				      offset, MTU);
		packet.dma_len = len;
		packet.ack_request = false;
		peer_send(peer, packet);
	}
	packet = request_acked(peer, peer_request(peer, RC(RDMA_WRITE_LAST), 4 * MTU, 5));
	KUNIT_EXPECT_EQ(test, packet.msn, 1);
	read_region(peer, 1, 2 * MTU + 2);
	expect_written(peer, len);

	post_region(peer, 1);
	packet = peer_request(peer, RC(SEND_ONLY_WITH_IMMEDIATE), 0, 7);
	packet.immediate = 0x01020304;
	KUNIT_EXPECT_EQ(test, request_acked(peer, packet).msn, 3);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(fx_expect_wc(peer->fx, peer->fx->a.recv_cq, 1,
						       IB_WC_SUCCESS).ex.imm_data), 0x01020304);
	expect_written(peer, 7);
}

enum damage {
	BAD_ICRC,
	PAYLOAD_CHANGED,
	IP_ID_CHANGED,
	BAD_VERSION,
	OTHER_PARTITION,
	OTHER_QP,
	OTHER_SOURCE,
	UD_OPCODE,
	UC_OPCODE,
	CONGESTION_NOTICE,
	UDP_TOO_LONG,
	UDP_TOO_SHORT,
	ROUTED,
	LIMITED_MEMBER,
	ETHERNET_PADDING,
};

static void change_content(struct peer *peer, enum damage damage)
{
	u8 *bth = frame_bth(&peer->out);

	switch (damage) {
	case BAD_VERSION:
		bth[BTH_FLAGS] |= 1;
		break;
	case OTHER_PARTITION:
		put_unaligned_be16(0x8001, bth + BTH_PKEY);
		break;
	case LIMITED_MEMBER:
		put_unaligned_be16(0x7fff, bth + BTH_PKEY);
		break;
	case OTHER_QP:
		bth[5] ^= 0x80;
		break;
	case UD_OPCODE:
		bth[0] = IB_OPCODE_UD_SEND_ONLY;
		break;
	case UC_OPCODE:
		bth[0] = IB_OPCODE_UC_RDMA_WRITE_ONLY;
		break;
	case CONGESTION_NOTICE:
		bth[0] = IB_OPCODE_CNP + 1;
		break;
	default:
		break;
	}
}

static void change_sealed(struct peer *peer, enum damage damage)
{
	struct frame *frame = &peer->out;
	struct udphdr *udp = (struct udphdr *)frame_udp(frame);
	bool ipv4 = frame->family == FX_IPV4;

	switch (damage) {
	case BAD_ICRC:
		frame->bytes[frame_size(frame) - 1] ^= 0x80;
		break;
	case PAYLOAD_CHANGED:
		frame_bth(frame)[frame->len - 4] ^= 1;
		break;
	case IP_ID_CHANGED:
		frame->bytes[4] ^= 0x10;
		break;
	case OTHER_SOURCE:
		frame->bytes[ipv4 ? 15 : 23] ^= 0x10;
		frame_set_icrc(frame);
		break;
	case UDP_TOO_LONG:
	case UDP_TOO_SHORT:
		udp->len = htons(damage == UDP_TOO_LONG ? ntohs(udp->len) + 4 : 4);
		frame_set_icrc(frame);
		break;
	case ROUTED:
		frame->bytes[1] ^= 0xe2;
		frame->bytes[ipv4 ? 8 : 7]--;
		frame_bth(frame)[BTH_CONGESTION] = 0xc0;
		break;
	default:
		break;
	}
	frame_set_ip_checksum(frame);
}

static void send_changed(struct peer *peer, struct packet packet, enum damage damage)
{
	u32 size;

	peer_encode(peer, packet);
	change_content(peer, damage);
	peer_seal(peer);
	change_sealed(peer, damage);
	size = frame_size(&peer->out) + (damage == ETHERNET_PADDING ? 6 : 0);
	peer_transmit(peer, size, size);
}

static const struct damage_row {
	const char *name;
	enum damage damage;
	enum fx_family family;
} drop_rows[] = {
	{ "bad ICRC", BAD_ICRC },
	{ "IPv6, bad ICRC", BAD_ICRC, FX_IPV6 },
	{ "payload changed", PAYLOAD_CHANGED },
	{ "IP identification changed", IP_ID_CHANGED },
	{ "header version 1", BAD_VERSION },
	{ "wrong P_Key", OTHER_PARTITION },
	{ "no such QP", OTHER_QP },
	{ "wrong source address", OTHER_SOURCE },
	{ "IPv6, wrong source address", OTHER_SOURCE, FX_IPV6 },
	{ "UD opcode", UD_OPCODE },
	{ "UC opcode", UC_OPCODE },
	{ "congestion notification", CONGESTION_NOTICE },
	{ "UDP length too long", UDP_TOO_LONG },
	{ "UDP length too short", UDP_TOO_SHORT },
}, accept_rows[] = {
	{ "changed by a router", ROUTED },
	{ "IPv6, changed by a router", ROUTED, FX_IPV6 },
	{ "limited member of the partition", LIMITED_MEMBER },
	{ "Ethernet padding", ETHERNET_PADDING },
};

FX_ROWS(drops_silently, fx_wire_types, drop_rows);

static void drops_silently(struct kunit *test)
{
	const struct damage_row *row = fx_row(test);
	struct peer *peer = peer_connect(test, &(struct fx_path){ .family = row->family });

	post_region(peer, 1);
	send_changed(peer, peer_request(peer, RC(RDMA_WRITE_ONLY), 0, 64), row->damage);
	peer_expect_silence(peer);
	fx_expect_no_wc(peer->fx, peer->fx->a.recv_cq);
	expect_written(peer, 0);
}

FX_ROWS(accepts, fx_wire_types, accept_rows);

static void accepts(struct kunit *test)
{
	const struct damage_row *row = fx_row(test);
	struct peer *peer = peer_connect(test, &(struct fx_path){ .family = row->family });

	send_changed(peer, peer_request(peer, RC(RDMA_WRITE_ONLY), 0, 64), row->damage);
	peer_expect_ack(peer, peer->psn, ACK);
	expect_written(peer, 64);
}

FX_NO_ROWS(accepts_paged_skbs, fx_wire_types);

/* A netdev may end the linear part of an skb anywhere, even within the ICRC. */
static void accepts_paged_skbs(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);

	peer_encode(peer, peer_request(peer, RC(RDMA_WRITE_ONLY), 0, 21));
	for (u32 linear = 0; linear < frame_size(&peer->out); linear++) {
		peer_encode(peer, peer_request(peer, RC(RDMA_WRITE_ONLY), 0, 21));
		peer_seal(peer);
		peer_transmit(peer, frame_size(&peer->out), linear);
		peer_expect_ack(peer, peer->psn++, ACK);
		expect_written(peer, 21);
	}
}

static const struct opcode_row {
	const char *name;
	u8 opcode;
} truncation_rows[] = {
	{ "SEND with invalidate", RC(SEND_ONLY_WITH_INVALIDATE) },
	{ "WRITE with immediate", RC(RDMA_WRITE_ONLY_WITH_IMMEDIATE) },
	{ "READ", RC(RDMA_READ_REQUEST) },
	{ "atomic", RC(FETCH_ADD) },
	{ "FLUSH", RC(FLUSH) },
};

FX_ROWS(truncated_headers, fx_wire_types, truncation_rows);

/* At each length, with a right ICRC, the packet is dropped or is an invalid request. */
static void truncated_headers(struct kunit *test)
{
	const struct opcode_row *row = fx_row(test);
	struct peer *peer = peer_connect(test, NULL);
	struct packet reply;

	post_region(peer, 1);
	for (u32 len = 0;; len++) {
		peer_encode(peer, peer_request(peer, row->opcode, 0, 0));
		if (len == peer->out.len)
			break;
		peer->out.len = len;
		peer_finish(peer);
		peer_send(peer, peer_request(peer, RC(RDMA_WRITE_ONLY), 0, 0));
		reply = peer_expect(peer, RC(ACKNOWLEDGE), peer->psn++);
		if (reply.syndrome <= ACK) {
			fx_expect_no_wc(peer->fx, peer->fx->a.recv_cq);
			continue;
		}
		KUNIT_ASSERT_EQ_MSG(test, reply.syndrome, NAK_INVALID, "with %u bytes", len);
		peer_reconnect(peer);
		post_region(peer, 1);
	}
	peer_expect_silence(peer);
	expect_written(peer, 0);
}

#define NO_PACKET	0xff

/* A good first packet of the opcode @after may precede the bad one. */
static const struct refusal_row {
	const char *name;
	u8 after;
	u8 opcode;
	u32 len;
	u32 dma_len;	/* in whichever packet has the RETH */
	int offset;
	u32 rkey_flip;
	u8 pad;
	int deny;
} invalid_rows[] = {
	{ "reserved opcode", NO_PACKET, 0x1f, 8 },
	{ "SEND middle with no first", NO_PACKET, RC(SEND_MIDDLE), MTU },
	{ "WRITE last with no first", NO_PACKET, RC(RDMA_WRITE_LAST), 8 },
	{ "WRITE first twice", RC(RDMA_WRITE_FIRST), RC(RDMA_WRITE_FIRST), MTU, 3 * MTU },
	{ "SEND last ends a WRITE", RC(RDMA_WRITE_FIRST), RC(SEND_LAST), 8, MTU + 8 },
	{ "READ within a WRITE", RC(RDMA_WRITE_FIRST), RC(RDMA_READ_REQUEST), 0, 2 * MTU },
	{ "WRITE last ends a SEND", RC(SEND_FIRST), RC(RDMA_WRITE_LAST), 8 },
	{ "first packet too short", NO_PACKET, RC(RDMA_WRITE_FIRST), MTU - 4, 3 * MTU },
	{ "first packet padded", NO_PACKET, RC(RDMA_WRITE_FIRST), MTU, 3 * MTU, .pad = 1 },
	{ "first packet exceeds the length", NO_PACKET, RC(RDMA_WRITE_FIRST), MTU, 8 },
	{ "middle packet too short", RC(SEND_FIRST), RC(SEND_MIDDLE), MTU - 4 },
	{ "middle packet exceeds the length", RC(RDMA_WRITE_FIRST), RC(RDMA_WRITE_MIDDLE), MTU,
	  MTU + 8 },
	{ "last packet empty", RC(SEND_FIRST), RC(SEND_LAST), 0 },
	{ "last packet exceeds the length", RC(RDMA_WRITE_FIRST), RC(RDMA_WRITE_LAST), 9, MTU + 8 },
	{ "last packet comes early", RC(RDMA_WRITE_FIRST), RC(RDMA_WRITE_LAST), MTU, 3 * MTU },
	{ "only packet exceeds the MTU", NO_PACKET, RC(RDMA_WRITE_ONLY), MTU + 4, MTU + 4 },
	{ "only packet exceeds the length", NO_PACKET, RC(RDMA_WRITE_ONLY), 9, 8 },
	{ "only packet falls short", NO_PACKET, RC(RDMA_WRITE_ONLY), 7, 8 },
	{ "payload with length 0", NO_PACKET, RC(RDMA_WRITE_ONLY), 8, 0 },
	{ "READ of more than 2 GiB", NO_PACKET, RC(RDMA_READ_REQUEST), 0, SZ_2G + 1 },
	{ "misaligned atomic", NO_PACKET, RC(FETCH_ADD), .offset = 4 },
}, access_rows[] = {
	{ "WRITE, wrong key", NO_PACKET, RC(RDMA_WRITE_ONLY), 8, 8, .rkey_flip = 1 },
	{ "READ, wrong key", NO_PACKET, RC(RDMA_READ_REQUEST), 0, 8, .rkey_flip = 0x100 },
	{ "atomic, wrong key", NO_PACKET, RC(FETCH_ADD), .rkey_flip = 0x80000000 },
	{ "WRITE that will overrun", NO_PACKET, RC(RDMA_WRITE_FIRST), MTU, PEER_REGION + 1 },
	{ "READ that will overrun", NO_PACKET, RC(RDMA_READ_REQUEST), 0, PEER_REGION, 1 },
	{ "READ from before the region", NO_PACKET, RC(RDMA_READ_REQUEST), 0, 8, -1 },
	{ "READ of 8 MiB", NO_PACKET, RC(RDMA_READ_REQUEST), 0, SZ_8M },
	{ "atomic after the region", NO_PACKET, RC(FETCH_ADD), .offset = PEER_REGION },
}, disabled_rows[] = {
	{ "WRITE", NO_PACKET, RC(RDMA_WRITE_ONLY), 8, 8, .deny = IB_ACCESS_REMOTE_WRITE },
	{ "READ", NO_PACKET, RC(RDMA_READ_REQUEST), 0, 8, .deny = IB_ACCESS_REMOTE_READ },
	{ "atomic", NO_PACKET, RC(FETCH_ADD), .deny = IB_ACCESS_REMOTE_ATOMIC },
};

/*
 * Returns the NAK's syndrome. The QP fails, and says why in the completion of
 * a receive that was in use, or else in an event.
 */
static u8 refuse(struct kunit *test)
{
	const struct refusal_row *row = fx_row(test);
	struct peer *peer = peer_connect(test, &(struct fx_path){ .deny = row->deny });
	struct fx *fx = peer->fx;
	struct packet packet;
	struct ib_wc wc;

	post_region(peer, 1);
	if (row->after != NO_PACKET) {
		packet = peer_request(peer, row->after, 0, MTU);
		packet.dma_len = row->dma_len;
		request_acked(peer, packet);
	}
	packet = peer_request(peer, row->opcode, 0, row->len);
	packet.va += row->offset;
	packet.rkey ^= row->rkey_flip;
	packet.dma_len = row->dma_len;
	peer_encode(peer, packet);
	frame_bth(&peer->out)[BTH_FLAGS] |= row->pad << 4;
	peer_finish(peer);

	packet = peer_expect(peer, RC(ACKNOWLEDGE), peer->psn);
	KUNIT_ASSERT_GT(test, packet.syndrome, NAK_SEQUENCE);
	fx_expect_qp_error(&fx->a);
	wc = fx_next_wc(fx, fx->a.recv_cq);
	if (row->after == RC(SEND_FIRST)) {
		KUNIT_EXPECT_TRUE_MSG(test, wc.status == IB_WC_REM_INV_REQ_ERR ||
				      wc.status == IB_WC_LOC_LEN_ERR, "%s",
				      ib_wc_status_msg(wc.status));
	} else {
		KUNIT_EXPECT_EQ(test, wc.status, IB_WC_WR_FLUSH_ERR);
		fx_expect_event(fx, &fx->a.events, packet.syndrome == NAK_ACCESS ?
				IB_EVENT_QP_ACCESS_ERR : IB_EVENT_QP_REQ_ERR);
	}
	expect_written(peer, row->after == NO_PACKET ? 0 : MTU);
	return packet.syndrome;
}

FX_ROWS(invalid_request, fx_wire_types, invalid_rows);

static void invalid_request(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, refuse(test), NAK_INVALID);
}

FX_ROWS(access_error, fx_wire_types, access_rows);

static void access_error(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, refuse(test), NAK_ACCESS);
}

FX_ROWS(disabled_on_the_qp, fx_wire_types, disabled_rows);

/* An operation that the QP does not allow may count as an invalid request or an access error. */
static void disabled_on_the_qp(struct kunit *test)
{
	KUNIT_EXPECT_LE(test, refuse(test), NAK_ACCESS);
}

static const struct revoke_row {
	const char *name;
	bool register_again;
} revoke_rows[] = {
	{ "invalidated", false },
	{ "registered again", true },
};

FX_ROWS(key_dies_within_a_write, fx_wire_types, revoke_rows);

/* A peer cannot keep a key alive by leaving a message unfinished. */
static void key_dies_within_a_write(struct kunit *test)
{
	const struct revoke_row *row = fx_row(test);
	struct peer *peer = peer_connect(test, NULL);
	struct packet first = peer_request(peer, RC(RDMA_WRITE_FIRST), 0, MTU);

	first.dma_len = MTU + 8;
	request_acked(peer, first);
	fx_invalidate(&peer->fx->a, peer->mr->rkey);
	if (row->register_again) {
		fx_map(peer->mr, peer->region, 0, PEER_REGION);
		fx_activate(&peer->fx->a, peer->mr, FX_ACCESS_RW);
	}
	peer_send(peer, peer_request(peer, RC(RDMA_WRITE_LAST), MTU, 8));
	peer_expect_ack(peer, peer->psn, NAK_ACCESS);
	expect_written(peer, MTU);
}

FX_NO_ROWS(one_nak_per_gap, fx_wire_types);

static void one_nak_per_gap(struct kunit *test)
{
	static const u32 leaps[] = { 1, 0x7ffff0, 2 };
	struct peer *peer = peer_connect(test, NULL);

	for (size_t gap = 0; gap < ARRAY_SIZE(leaps); gap++) {
		struct packet early = peer_request(peer, RC(RDMA_WRITE_ONLY), 0, 8);

		early.psn += leaps[gap];
		peer_send(peer, early);
		peer_expect_ack(peer, peer->psn, NAK_SEQUENCE);
		for (int i = 0; i < 3; i++, early.psn++)
			peer_send(peer, early);
		peer_expect_silence(peer);
	}
	expect_written(peer, 0);
}

FX_NO_ROWS(rnr_nak, fx_wire_types);

/* The rest of the refused message draws no sequence NAK. */
static void rnr_nak(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	struct packet first = peer_request(peer, RC(SEND_FIRST), 0, MTU);
	struct packet last = peer_request(peer, RC(SEND_LAST), MTU, 1);

	first.ack_request = false;
	last.psn++;
	peer_send(peer, first);
	peer_send(peer, last);
	peer_expect_ack(peer, first.psn, RNR_NAK | FX_RNR_TIMER);
	post_region(peer, 1);
	peer_send(peer, first);
	peer_send(peer, last);
	peer_expect_ack(peer, last.psn, ACK);
	fx_expect_wc(peer->fx, peer->fx->a.recv_cq, 1, IB_WC_SUCCESS);
	expect_written(peer, MTU + 1);
}

static const struct opcode_row duplicate_rows[] = {
	{ "SEND", RC(SEND_ONLY) },
	{ "WRITE", RC(RDMA_WRITE_ONLY) },
	{ "WRITE with immediate", RC(RDMA_WRITE_ONLY_WITH_IMMEDIATE) },
};

FX_ROWS(duplicate_is_only_acked, fx_wire_types, duplicate_rows);

/* The ACK may name any PSN from the duplicate's to the latest. */
static void duplicate_is_only_acked(struct kunit *test)
{
	const struct opcode_row *row = fx_row(test);
	struct peer *peer = peer_connect(test, NULL);
	struct packet request = peer_request(peer, row->opcode, 0, 64), ack;

	post_region(peer, 1);
	post_region(peer, 2);
	request_acked(peer, request);
	if (row->opcode != RC(RDMA_WRITE_ONLY))
		fx_expect_wc(peer->fx, peer->fx->a.recv_cq, 1, IB_WC_SUCCESS);
	expect_written(peer, 64);
	for (int i = 0; i < 4; i++)
		request_acked(peer, peer_request(peer, RC(RDMA_WRITE_ONLY), 0, 0));

	peer_send(peer, request);
	ack = peer_receive(peer);
	KUNIT_EXPECT_EQ(test, ack.opcode, RC(ACKNOWLEDGE));
	KUNIT_EXPECT_LE(test, ack.syndrome, ACK);
	KUNIT_EXPECT_LE(test, PSN(ack.psn - request.psn), 4);
	peer_expect_silence(peer);
	fx_expect_no_wc(peer->fx, peer->fx->a.recv_cq);
	expect_written(peer, 0);
}

static const struct replay_row {
	const char *name;
	u32 from_packet;
} replay_rows[] = {
	{ "whole", 0 },
	{ "from the middle", 1 },
	{ "last packet", 3 },
};

FX_ROWS(duplicate_read, fx_wire_types, replay_rows);

/* A duplicate READ reads memory again and starts a new sequence, even after other READs. */
static void duplicate_read(struct kunit *test)
{
	const struct replay_row *row = fx_row(test);
	struct peer *peer = peer_connect(test, NULL);
	u32 skip = row->from_packet * MTU, len = 3 * MTU + 10;
	struct packet again = peer_request(peer, RC(RDMA_READ_REQUEST), skip, len - skip);

	again.psn += row->from_packet;
	read_region(peer, 0, len);
	for (int i = 1; i < FX_READS; i++)
		read_region(peer, 0, 8);
	memcpy(peer->region->data, peer->data->data, PEER_REGION);
	peer_send(peer, again);
	expect_read_responses(peer, again.psn, skip, len - skip);
	peer_expect_silence(peer);
}

enum forgery {
	DEAD_KEY,
	BEYOND_REGION,
	NOT_A_READ,
};

static const struct forgery_row {
	const char *name;
	enum forgery forgery;
} forgery_rows[] = {
	{ "key invalidated since", DEAD_KEY },
	{ "beyond the region", BEYOND_REGION },
	{ "of a WRITE, with a wrong key", NOT_A_READ },
};

FX_ROWS(forged_duplicate_read, fx_wire_types, forgery_rows);

/* An old PSN is no way around the checks. It may be dropped or refused. */
static void forged_duplicate_read(struct kunit *test)
{
	const struct forgery_row *row = fx_row(test);
	struct peer *peer = peer_connect(test, NULL);
	struct packet again = peer_request(peer, RC(RDMA_READ_REQUEST), 0, 64);

	if (row->forgery == NOT_A_READ) {
		request_acked(peer, peer_request(peer, RC(RDMA_WRITE_ONLY), 0, 64));
		again.rkey ^= 1;
	} else {
		read_region(peer, 0, 64);
	}
	if (row->forgery == DEAD_KEY)
		fx_invalidate(&peer->fx->a, peer->mr->rkey);
	else if (row->forgery == BEYOND_REGION)
		again.va += PEER_REGION - 63;
	peer_send(peer, again);
	peer_send(peer, peer_request(peer, RC(RDMA_WRITE_ONLY), 0, 0));
	KUNIT_EXPECT_EQ(test, peer_receive(peer).opcode, RC(ACKNOWLEDGE));
}

FX_NO_ROWS(stray_duplicate_read, fx_refnic_roce_type);

/* A duplicate arrives after its key was invalidated. A NAK would fail rxe's next READ. */
static void stray_duplicate_read(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	struct packet again = peer_request(peer, RC(RDMA_READ_REQUEST), 0, 2 * MTU);

	read_region(peer, 0, 2 * MTU);
	fx_invalidate(&peer->fx->a, peer->mr->rkey);
	peer_send(peer, again);
	peer_expect_silence(peer);
}

FX_NO_ROWS(duplicate_atomic, fx_wire_types);

/* Each duplicate is answered with the saved result, and no atomic is executed twice. */
static void duplicate_atomic(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	u64 *counter = (u64 *)peer->region->data;

	*counter = 0x0102030405060700;
	for (int round = 0; round < 2; round++) {
		peer->psn = PEER_PSN;
		for (u64 i = 0; i < FX_READS; i++) {
			peer_send(peer, peer_request(peer, RC(FETCH_ADD), 0, 8));
			KUNIT_EXPECT_EQ(test, peer_expect(peer, RC(ATOMIC_ACKNOWLEDGE),
							  peer->psn++).original,
					0x0102030405060700 + i);
		}
	}
	peer_expect_silence(peer);
	KUNIT_EXPECT_EQ(test, *counter, 0x0102030405060700 + FX_READS);
}

static const struct fx_types e810_type = { { "refnic_roce/card=e810" }, 1 };

FX_NO_ROWS(atomic_on_a_card_without, e810_type);

static void atomic_on_a_card_without(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);

	peer_send(peer, peer_request(peer, RC(FETCH_ADD), 0, 8));
	peer_expect_ack(peer, peer->psn, NAK_INVALID);
	KUNIT_EXPECT_TRUE(test, fx_is_blank(peer->region, 0, peer->region->len));
}

FX_NO_ROWS(unequal_read_depths, e810_type);

/* This card answers 127 READs at once, but sends 128. */
static void unequal_read_depths(struct kunit *test)
{
	struct fx_path path = { .dest_qpn = PEER_QPN };
	struct fx *fx = fx_open(test);
	struct ib_qp_attr attr;
	int mask;

	fx_create_qp(&fx->a, IB_QPT_RC, &(struct fx_config){});
	fx_advance(&fx->a, &path, IB_QPS_INIT);
	mask = fx_path_attr(&fx->a, &path, IB_QPS_RTR, &attr);
	attr.max_dest_rd_atomic = 128;
	KUNIT_EXPECT_EQ(test, ib_modify_qp(fx->a.qp, &attr, mask), -EINVAL);
	attr.max_dest_rd_atomic = 127;
	KUNIT_ASSERT_EQ(test, ib_modify_qp(fx->a.qp, &attr, mask), 0);

	mask = fx_path_attr(&fx->a, &path, IB_QPS_RTS, &attr);
	attr.max_rd_atomic = 129;
	KUNIT_EXPECT_EQ(test, ib_modify_qp(fx->a.qp, &attr, mask), -EINVAL);
	attr.max_rd_atomic = 128;
	KUNIT_EXPECT_EQ(test, ib_modify_qp(fx->a.qp, &attr, mask), 0);
}

FX_NO_ROWS(ack_follows_read_responses, fx_wire_types);

static void ack_follows_read_responses(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);

	peer_send(peer, peer_request(peer, RC(RDMA_READ_REQUEST), 0, PEER_REGION));
	peer->psn += PEER_REGION / MTU;
	peer_send(peer, peer_request(peer, RC(RDMA_WRITE_ONLY), 0, 0));
	expect_read_responses(peer, PEER_PSN, 0, PEER_REGION);
	peer_expect_ack(peer, peer->psn, ACK);
}

FX_NO_ROWS(random_requests, fx_wire_types);

/* Nearly right packets never get past the region's ends, and leave the QP usable. */
static void random_requests(struct kunit *test)
{
	static const u32 lengths[] = { 0, 1, 8, MTU - 1, MTU, MTU, MTU, MTU + 4, 2 * MTU, U32_MAX };
	struct peer *peer = peer_connect(test, NULL);
	struct rnd_state random;

	prandom_seed_state(&random, 1);
	for (int round = 0; round < 64; round++) {
		post_region(peer, round);
		for (int i = 0; i < 4; i++, peer->psn++) {
			u32 dice = prandom_u32_state(&random);
			struct packet packet = peer_request(peer, dice % 0x18, 0, 0);

			packet.len = lengths[(dice >> 5) % 8];
			packet.dma_len = lengths[(dice >> 8) % ARRAY_SIZE(lengths)];
			packet.va += PEER_REGION - lengths[(dice >> 16) % 9] + (dice >> 24) % 3 - 1;
			packet.psn -= dice >> 30 == 0;
			peer_send(peer, packet);
		}
		peer_reconnect(peer);
	}
	peer_expect_silence(peer);
	KUNIT_EXPECT_TRUE(test, fx_is_blank(peer->region, 2 * MTU + 4, PEER_REGION / 2 - 8));
}

static const struct datagram_row {
	const char *name;
	u8 opcode;
	u32 qkey;
	u16 pkey;
	u32 len;
	u32 cut;
} datagram_rows[] = {
	{ "wrong Q_Key", IB_OPCODE_UD_SEND_ONLY, FX_QKEY ^ 0x80000000, 0xffff, 8 },
	{ "wrong P_Key", IB_OPCODE_UD_SEND_ONLY, FX_QKEY, 0x8001, 8 },
	{ "RC opcode", RC(SEND_ONLY), FX_QKEY, 0xffff, 8 },
	{ "truncated DETH", IB_OPCODE_UD_SEND_ONLY, FX_QKEY, 0xffff, 0, 4 },
	{ "truncated immediate", IB_OPCODE_UD_SEND_ONLY_WITH_IMMEDIATE, FX_QKEY, 0xffff, 0, 4 },
};

FX_ROWS(drops_datagram, fx_wire_types, datagram_rows);

/* The one receive goes to the good datagram that follows. */
static void drops_datagram(struct kunit *test)
{
	const struct datagram_row *row = fx_row(test);
	struct peer *peer = peer_open(test, FX_IPV4);
	struct fx *fx = peer->fx;
	struct ib_sge sge = fx_sge(fx_blank_buf(fx, 128), 0, 128);
	struct packet packet = {
		row->opcode, .qkey = row->qkey, .source_qpn = PEER_QPN,
		.payload = "twenty bytes of text", .len = row->len,
	};
	struct ib_wc wc;

	fx_create_qp(&fx->a, IB_QPT_UD, &(struct fx_config){});
	fx_advance(&fx->a, &(struct fx_path){}, IB_QPS_RTS);
	fx_post_recv(&fx->a, 1, &sge, 1);
	peer_encode(peer, packet);
	put_unaligned_be16(row->pkey, frame_bth(&peer->out) + BTH_PKEY);
	peer->out.len -= row->cut;
	peer_finish(peer);

	packet.opcode = IB_OPCODE_UD_SEND_ONLY;
	packet.qkey = FX_QKEY;
	packet.len = 20;
	peer_send(peer, packet);
	wc = fx_expect_wc(fx, fx->a.recv_cq, 1, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wc.byte_len, sizeof(struct ib_grh) + 20);
	KUNIT_EXPECT_EQ(test, wc.src_qp, PEER_QPN);
}

static struct kunit_case responder_cases[] = {
	FX_CASE(serves_requests),
	FX_CASE(drops_silently),
	FX_CASE(accepts),
	FX_CASE(accepts_paged_skbs),
	FX_CASE(truncated_headers),
	FX_CASE(invalid_request),
	FX_CASE(access_error),
	FX_CASE(disabled_on_the_qp),
	FX_CASE(key_dies_within_a_write),
	FX_CASE(one_nak_per_gap),
	FX_CASE(rnr_nak),
	FX_CASE(duplicate_is_only_acked),
	FX_CASE(duplicate_read),
	FX_CASE(forged_duplicate_read),
	FX_CASE(stray_duplicate_read),
	FX_CASE(duplicate_atomic),
	FX_CASE(atomic_on_a_card_without),
	FX_CASE(unequal_read_depths),
	FX_CASE(ack_follows_read_responses),
	FX_CASE(random_requests),
	FX_CASE(drops_datagram),
	{}
};

static struct kunit_suite responder_suite = {
	.name = "roce_responder",
	.test_cases = responder_cases,
};

kunit_test_suite(responder_suite);
