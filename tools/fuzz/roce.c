// SPDX-License-Identifier: GPL-2.0
/*
 * RoCE, from the netfilter hook to the MRs. The peer makes up packets, or sends the link's own
 * back to it. Each QP names itself as its destination, so those are valid requests and responses.
 */

#include <rdma/ib_cm.h>
#include <rdma/ib_mad.h>

#include "consumer/consumer.h"
#include "consumer/datagram.h"
#include "refnic/roce/roce.h"

/* So that a PSN soon wraps. */
#define FIRST_PSN	(ROCE_24_BITS - 4)
#define ALL_ACCESS	(IB_ACCESS_SUPPORTED | IB_ACCESS_FLUSH_GLOBAL | IB_ACCESS_FLUSH_PERSISTENT)
#define RC_OPCODES	32
#define MAX_PACKETS	40

static struct ib_qp_attr attributes;
static u32 requests_ahead, responses_ahead;
/* What is left of the latest message. */
static u32 message_left;

static int connect_qp(struct ib_qp *qp)
{
	static const int paths = IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN;
	static const int masks[][IB_QPS_RTS + 1] = {
		[IB_QPT_RC] = {
			0, IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS,
			paths | IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER,
			IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
			IB_QP_MAX_QP_RD_ATOMIC,
		},
		[IB_QPT_UC] = {
			0, IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS, paths, IB_QP_SQ_PSN,
		},
		[IB_QPT_UD] = { 0, IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY, 0, IB_QP_SQ_PSN },
		[IB_QPT_GSI] = { 0, IB_QP_PKEY_INDEX | IB_QP_QKEY, 0, IB_QP_SQ_PSN },
	};
	struct ib_qp_attr attr = attributes;
	int err = 0;

	attr.dest_qp_num = qp->qp_num;
	for (attr.qp_state = IB_QPS_INIT; attr.qp_state <= IB_QPS_RTS && !err; attr.qp_state++)
		err = roce_modify_qp(qp, &attr, IB_QP_STATE | masks[qp->qp_type][attr.qp_state],
				     NULL);
	return err;
}

static void add_gid(void)
{
	source_gid = (struct ib_gid_attr) { .device = consumer.device, .port_num = REFNIC_PORT };
	RCU_INIT_POINTER(source_gid.ndev, &netdev);
	memcpy(&source_gid.gid, &network.ours, sizeof(network.ours));
	check(!roce_add_gid(&source_gid, &source_gid_context));
}

static void create_ah(struct rdma_ah_attr *attr)
{
	struct rdma_ah_init_attr init = { .ah_attr = attr };

	consumer.ah = rdma_zalloc_drv_obj(consumer.device, ib_ah);
	consumer.ah->device = consumer.device;
	consumer.ah->pd = consumer.pd;
	atomic_inc(&consumer.pd->usecnt);
	check(!consumer.device->ops.create_ah(consumer.ah, &init, consumer.udata));
}

void roce_peer_open(void)
{
	u8 choices = take_u8(), limits = take_flags();

	attributes = (struct ib_qp_attr) {
		.port_num = REFNIC_PORT, .qkey = QKEY, .rq_psn = FIRST_PSN, .sq_psn = FIRST_PSN,
		.qp_access_flags = ALL_ACCESS & ~take_deviation(),
		.path_mtu = IB_MTU_256 + (choices & BIT(0) ? choices / 32 % 5 : 0),
		.timeout = choices & BIT(1) ? 0 : 12,
		.max_rd_atomic = 3 - limits % 4, .max_dest_rd_atomic = 3 - limits / 4 % 4,
		.retry_cnt = limits & BIT(4) ? 1 : 7, .rnr_retry = limits & BIT(5) ? 1 : 7,
		.min_rnr_timer = 12,
		.ah_attr.grh = { .sgid_attr = &source_gid, .hop_limit = 64 },
	};
	network_open(choices & BIT(2));
	add_gid();
	memcpy(&attributes.ah_attr.grh.dgid, &network.peer, sizeof(network.peer));
	create_ah(&attributes.ah_attr);
	for (enum qp_kind kind = 0; kind < QP_KINDS; kind++)
		check(!consumer.qps[kind] || !connect_qp(consumer.qps[kind]));
	requests_ahead = 0;
	responses_ahead = 0;
	message_left = 0;
}

static void step_settle(void)
{
	network_deliver();
	settle();
	requests_ahead = 0;
	responses_ahead = 0;
}

static u8 take_opcode(const struct ib_qp *qp)
{
	static const u8 usual[] = {
		IB_OPCODE_RDMA_WRITE_FIRST, IB_OPCODE_SEND_FIRST, IB_OPCODE_RDMA_READ_REQUEST,
		IB_OPCODE_RDMA_READ_RESPONSE_FIRST, IB_OPCODE_ACKNOWLEDGE,
	};
	u8 choice = take_u8();

	if (choice >= 0xf0)
		return choice % 2 ? ROCE_OPCODE_CNP : take_u8();
	if (qp->qp_type == IB_QPT_RC)
		return choice < 0x80 ? usual[choice % ARRAY_SIZE(usual)] : choice % RC_OPCODES;
	if (qp->qp_type == IB_QPT_UC)
		return IB_OPCODE_UC + choice % (IB_OPCODE_RDMA_WRITE_ONLY_WITH_IMMEDIATE + 1);
	return IB_OPCODE_UD_SEND_ONLY + choice % 2;
}

/* Counts the packets that the engines have yet to see, so that their PSNs follow each other. */
static u32 *packets_ahead(const struct roce_packet *pkt)
{
	return pkt->flags & ROCE_RESPONSE ? &responses_ahead : &requests_ahead;
}

static u32 expected_psn(const struct roce_qp *qp, const struct roce_packet *pkt)
{
	return (pkt->flags & ROCE_RESPONSE ? qp->req.una : qp->resp.epsn) + *packets_ahead(pkt);
}

/* The size of the message that a first packet begins, unless that has an RETH. */
static u32 take_message_size(const struct roce_packet *pkt, struct ib_qp *qp)
{
	const struct refnic_send_wqe *read = refnic_sq_oldest(qp);

	payload_seek(0);
	if (pkt->flags & ROCE_RESPONSE)
		return read ? read->length : 0;
	return qp->qp_type == IB_QPT_GSI ? IB_MGMT_MAD_SIZE : take_number() % 2000;
}

static void take_extended_headers(struct roce_packet *pkt, struct ib_qp *qp)
{
	struct ib_sge range = {};

	if (pkt->flags & (ROCE_RETH | ROCE_ATOMIC_ETH | ROCE_INVALIDATE))
		range = take_any_range();
	if (pkt->opcode == IB_OPCODE_RC_ATOMIC_WRITE)
		range.length = sizeof(u64);
	if (pkt->flags & ROCE_FIRST)
		message_left = pkt->flags & ROCE_RETH ? range.length : take_message_size(pkt, qp);
	if (pkt->flags & ROCE_AETH)
		pkt->syndrome = take_flags() ^ (take_u8() % 4 ? 0 : ROCE_KIND_NAK);
	if (pkt->flags & ROCE_FETH) {
		pkt->flush_type = IB_FLUSH_GLOBAL ^ take_flags() % 16;
		pkt->flush_level = take_flags() % 4;
	}
	pkt->addr = range.addr;
	pkt->key = range.lkey;
	pkt->length = range.length;
	pkt->operand = 1;
	pkt->qkey = qp->qp_type == IB_QPT_GSI ? IB_QP1_QKEY : QKEY;
}

static bool has_payload(const struct roce_packet *pkt)
{
	if (pkt->flags & ROCE_RESPONSE)
		return pkt->flags & ROCE_READ;
	return (pkt->flags & (ROCE_SEND | ROCE_WRITE)) || pkt->opcode == IB_OPCODE_RC_ATOMIC_WRITE;
}

/* A packet with a wrong ICRC has a payload that must never show in memory. */
static void encode(struct packet *packet, const struct roce_packet *pkt, u32 qpn)
{
	void *payload = roce_wire_encode(pkt, qpn, (void *)packet->bytes);
	struct ib_mad_hdr *mad = payload;

	packet->size = roce_wire_size(pkt);
	payload_fill(payload, pkt->payload_len);
	if (packet->corrupt) {
		memset(payload, UNINITIALIZED, pkt->payload_len);
	} else if (qpn == REFNIC_GSI_QPN && pkt->payload_len >= sizeof(*mad)) {
		mad->mgmt_class = IB_MGMT_CLASS_CM;
		mad->attr_id = cpu_to_be16(be16_to_cpu(CM_REQ_ATTR_ID) + take_u8() % 8);
	}
}

static void add_packet(struct roce_packet *pkt, const struct ib_qp *qp, u32 mtu, u8 oddities)
{
	enum {
		ACK_REQUEST = BIT(0), RESIZE = BIT(1), PATCH = BIT(2), CUT = BIT(3), LOST = BIT(4),
		CORRUPT = BIT(5), SOLICITED = BIT(6), MULTICAST = BIT(7),
	};
	static struct packet packet;

	pkt->ack_request = oddities & ACK_REQUEST;
	pkt->solicited = oddities & SOLICITED;
	pkt->payload_len = has_payload(pkt) ? min(mtu, message_left) : 0;
	if (oddities & RESIZE)
		pkt->payload_len = (pkt->payload_len + take_number()) % (SZ_4K + 8);
	message_left -= min(message_left, pkt->payload_len);
	packet.corrupt = oddities & CORRUPT;
	encode(&packet, pkt, oddities & MULTICAST ? IB_MULTICAST_QPN : qp->qp_num);
	if (oddities & PATCH)
		take_patch(packet.bytes, packet.size);
	if (oddities & CUT)
		packet.size -= take_u8() % packet.size;
	if (!(oddities & LOST))
		network_add(&packet);
	pkt->psn++;
	++*packets_ahead(pkt);
}

static void set_opcode(struct roce_packet *pkt, u8 opcode)
{
	pkt->opcode = opcode;
	pkt->flags = roce_opcode_flags[opcode];
}

/*
 * One packet. If it is a first one, the rest of its message follows, with the next two opcodes.
 * At most one of the packets is odd, and the message may stop there.
 */
static void step_message(void)
{
	struct ib_qp *qp = take_qp();
	u32 mtu = to_roce_qp(qp)->mtu ?: SZ_4K;
	u8 first = take_opcode(qp), oddities = take_flags(), odd = take_u8();
	struct roce_packet pkt = {};
	u32 count = 1;

	set_opcode(&pkt, first);
	pkt.psn = expected_psn(to_roce_qp(qp), &pkt) + take_deviation();
	take_extended_headers(&pkt, qp);
	if ((pkt.flags & (ROCE_FIRST | ROCE_LAST)) == ROCE_FIRST)
		count = min(DIV_ROUND_UP(message_left, mtu), MAX_PACKETS) ?: 1;
	for (u32 i = 0; i < count; i++) {
		add_packet(&pkt, qp, mtu, i == odd % count ? oddities : 0);
		if (i == odd % count && odd >= 0xe0)
			return;
		set_opcode(&pkt, first + (message_left > mtu ? 1 : 2));
	}
}

/* Returns up to 8 of the link's packets. The input says which of them are lost. */
static void step_reflect(void)
{
	u8 count = take_u8() % 8 + 1, lost = take_flags();
	const struct packet *packet;

	for (; count-- && (packet = network_next_sent()); lost >>= 1)
		if (!(lost & 1))
			network_add(packet);
}

/* Plays a faultless network for some round trips. */
static void step_converse(void)
{
	const struct packet *packet;

	step_settle();
	for (u8 trips = take_u8() % 4 + 1; trips; trips--) {
		while ((packet = network_next_sent()))
			network_add(packet);
		step_settle();
	}
}

static void step_congest(void)
{
	network.refusals = take_flags() % 32;
}

/* Gives the rest of the input a QP that works. */
static void step_reconnect(void)
{
	struct ib_qp *qp = take_qp();

	step_settle();
	if (refnic_qp_state(qp) != IB_QPS_ERR)
		return;
	check(!move_qp(qp, IB_QPS_RESET));
	if (!consumer.udata)
		consumer_forget(qp);
	check(!connect_qp(qp) || consumer.has_rules);
}

void roce_peer_step(void)
{
	static const step_t steps[] = {
		step_message, step_message, step_message, step_message, step_settle,
		step_reconnect, network_deliver_oddly, step_reflect, step_converse, step_wait,
		step_congest,
	};

	take_one_of(steps)();
	if (!input_left())
		step_settle();
}

void fuzz_roce(void)
{
	static const step_t steps[] = { roce_peer_step, roce_peer_step, consumer_step };
	union ib_gid group;
	bool member;

	consumer_open(&refnic_roce_transport);
	roce_peer_open();
	memcpy(&group, &network.group, sizeof(group));
	member = !roce_attach_mcast(consumer.qps[QP_UD], &group, 0);
	consumer_start();
	while (input_left())
		take_one_of(steps)();
	check(!member || !roce_detach_mcast(consumer.qps[QP_UD], &group, 0));
	consumer_close();
	link_remove();
}
