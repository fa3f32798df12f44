// SPDX-License-Identifier: GPL-2.0
/* ECN marks and congestion notification packets (CNPs), as the mock peer sees them. */

#include <linux/delay.h>
#include <net/dsfield.h>
#include <net/inet_ecn.h>

#include "control.h"
#include "peer.h"

#define CNP		0x81
#define DSCP_BITS	0x68
#define PACKETS		(PEER_REGION / PEER_MTU)
/* What all but the first of them take at 1 Mbit/s, the lowest rate, is 57 ms. */
#define PACED_MS	10
/* The rate recovers if the guest stalls after a storm, so a case may try again. */
#define TRIES		4

static const u8 reserved[16];

static const struct service_row {
	const char *name;
	enum ib_qp_type type;
	u8 send;
	enum fx_family family;
} service_rows[] = {
	{ "RC", IB_QPT_RC, RC(SEND_ONLY) },
	{ "RC, IPv6", IB_QPT_RC, RC(SEND_ONLY), FX_IPV6 },
	{ "UC", IB_QPT_UC, UC(SEND_ONLY) },
};

static struct peer *connect_row(struct kunit *test)
{
	const struct service_row *row = fx_row(test);

	return peer_connect_as(test, row->type, &(struct fx_path){
		.family = row->family, .traffic_class = DSCP_BITS
	});
}

static u8 arrived_class(const struct peer *peer)
{
	const void *ip = peer->in.bytes;

	return peer->in.family == FX_IPV4 ? ipv4_get_dsfield(ip) : ipv6_get_dsfield(ip);
}

/* The ICRC does not cover the mark. */
static void send_marked(struct peer *peer, struct packet packet)
{
	void *ip = peer->out.bytes;

	peer_encode(peer, packet);
	peer_seal(peer);
	if (peer->out.family == FX_IPV4)
		ipv4_change_dsfield(ip, 0, INET_ECN_CE);
	else
		ipv6_change_dsfield(ip, 0, INET_ECN_CE);
	peer_transmit(peer, frame_size(&peer->out), frame_size(&peer->out));
}

static struct packet cnp(void)
{
	return (struct packet){ CNP, .payload = reserved, .len = sizeof(reserved) };
}

/* The QP sends nothing meanwhile, so it ends at the lowest rate. */
static void send_storm(struct peer *peer)
{
	u64 handled = control_counter(peer->fx, "rp_cnp_handled");

	for (int i = 0; i < 20; i++) {
		peer_send(peer, cnp());
		usleep_range(2000, 3000);
	}
	peer_send(peer, cnp());
	FX_AWAIT(peer->test, control_counter(peer->fx, "rp_cnp_handled") == handled + 21, "CNPs");
}

static void post_write(struct fx_end *end, struct peer *peer)
{
	struct ib_sge sge = fx_sge(peer->data, 0, PEER_REGION);

	fx_post_op(end, 1, IB_WR_RDMA_WRITE, &sge, 1, 0, 0);
}

/* Returns how many of a message's packets ask for an ACK. */
static unsigned int take_message(struct peer *peer, u32 psn)
{
	unsigned int requests = 0;

	for (u32 i = 0; i < PACKETS; i++) {
		struct packet packet = peer_receive(peer);

		KUNIT_ASSERT_EQ(peer->test, packet.psn, PSN(psn + i));
		requests += packet.ack_request;
	}
	return requests;
}

FX_ROWS(packets_are_ecn_capable, fx_refnic_roce_type, service_rows);

static void packets_are_ecn_capable(struct kunit *test)
{
	struct peer *peer = connect_row(test);

	fx_post_op(&peer->fx->a, 1, IB_WR_SEND, NULL, 0, 0, 0);
	peer_receive(peer);
	KUNIT_EXPECT_EQ(test, arrived_class(peer), DSCP_BITS | INET_ECN_ECT_0);
}

FX_ROWS(a_mark_gets_a_cnp, fx_refnic_roce_type, service_rows);

static void a_mark_gets_a_cnp(struct kunit *test)
{
	static const u8 bth[BTH_SIZE] = { CNP, 0, 0xff, 0xff, 0x40, 0x00, 0xc0, 0xde };
	const struct service_row *row = fx_row(test);
	struct peer *peer = connect_row(test);
	struct fx *fx = peer->fx;
	u64 marked = control_counter(fx, "np_ecn_marked_roce_packets");
	u64 sent = control_counter(fx, "np_cnp_sent");
	struct packet packet;

	fx_post_recv(&fx->a, 1, NULL, 0);
	send_marked(peer, peer_request(peer, row->send, 0, 0));
	packet = peer_receive(peer);
	KUNIT_EXPECT_MEMEQ(test, frame_bth(&peer->in), bth, sizeof(bth));
	KUNIT_ASSERT_EQ(test, packet.len, sizeof(reserved));
	KUNIT_EXPECT_MEMEQ(test, packet.payload, reserved, sizeof(reserved));

	fx_expect_wc(fx, fx->a.recv_cq, 1, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, control_counter(fx, "np_ecn_marked_roce_packets"), marked + 1);
	KUNIT_EXPECT_EQ(test, control_counter(fx, "np_cnp_sent"), sent + 1);
}

FX_ROWS(a_mark_counts_once_while_its_packet_waits, fx_refnic_roce_type, service_rows);

static void a_mark_counts_once_while_its_packet_waits(struct kunit *test)
{
	const struct service_row *row = fx_row(test);
	struct peer *peer = connect_row(test);
	struct ib_sge sge = fx_sge(peer->data, 0, 8);
	struct fx *fx = peer->fx;
	u64 marked = control_counter(fx, "np_ecn_marked_roce_packets");

	control_inject(fx, "page-fault way=in nth=1");
	fx_post_recv(&fx->a, 1, &sge, 1);
	send_marked(peer, peer_request(peer, row->send, 0, sge.length));
	fx_expect_wc(fx, fx->a.recv_cq, 1, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, control_counter(fx, "np_ecn_marked_roce_packets"), marked + 1);
}

FX_NO_ROWS(marked_cnps_and_acks_get_none, fx_refnic_roce_type);

static void marked_cnps_and_acks_get_none(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);

	send_marked(peer, cnp());
	send_marked(peer, (struct packet){ RC(ACKNOWLEDGE), .syndrome = ACK });
	peer_expect_silence(peer);
}

FX_ROWS(cnps_slow_requests, fx_refnic_roce_type, service_rows);

static void cnps_slow_requests(struct kunit *test)
{
	struct peer *peer = connect_row(test);
	s64 ms = 0;

	for (u32 try = 0; try < TRIES && ms < PACED_MS; try++) {
		ktime_t start;

		send_storm(peer);
		start = ktime_get();
		post_write(&peer->fx->a, peer);
		take_message(peer, DEVICE_PSN + try * PACKETS);
		ms = ktime_ms_delta(ktime_get(), start);
	}
	KUNIT_EXPECT_GE(test, ms, PACED_MS);
}

static void send_read(struct peer *peer)
{
	peer_send(peer, peer_request(peer, RC(RDMA_READ_REQUEST), 0, PEER_REGION));
	peer->psn += PACKETS;
}

FX_NO_ROWS(cnps_slow_responses, fx_refnic_roce_type);

static void cnps_slow_responses(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	s64 ms = 0;

	for (u32 try = 0; try < TRIES && ms < PACED_MS; try++) {
		ktime_t start;

		send_storm(peer);
		start = ktime_get();
		send_read(peer);
		take_message(peer, PEER_PSN + try * PACKETS);
		ms = ktime_ms_delta(ktime_get(), start);
	}
	KUNIT_EXPECT_GE(test, ms, PACED_MS);
}

FX_NO_ROWS(reads_leave_the_requester_a_turn, fx_refnic_roce_type);

static void reads_leave_the_requester_a_turn(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	struct ib_sge sge = fx_sge(peer->data, 0, 1);
	unsigned int reads = 0;
	u8 opcode;

	send_storm(peer);
	send_read(peer);
	send_read(peer);
	peer_expect(peer, RESPONSE(FIRST), PEER_PSN);
	fx_post_op(&peer->fx->a, 1, IB_WR_SEND, &sge, 1, 0, 0);
	while ((opcode = peer_receive(peer).opcode) != RC(SEND_ONLY)) {
		peer_send(peer, cnp());
		if (opcode == RESPONSE(LAST)) {
			KUNIT_ASSERT_LT(test, reads++, 2 * FX_READS);
			send_read(peer);
		}
	}
}

/* A QP that has to pause within a message asks for an ACK before it does. */
static bool writes_at_once(struct fx_end *end, struct peer *peer, u32 *psn)
{
	unsigned int requests;

	post_write(end, peer);
	requests = take_message(peer, *psn);
	*psn += PACKETS;
	peer_send(peer, (struct packet){
		RC(ACKNOWLEDGE), .qpn = end->qp->qp_num, .psn = *psn - 1, .syndrome = ACK
	});
	fx_expect_wc(peer->fx, end->send_cq, 1, IB_WC_SUCCESS);
	return requests == 1;
}

FX_NO_ROWS(a_storm_slows_one_qp_for_a_while, fx_refnic_roce_type);

static void a_storm_slows_one_qp_for_a_while(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	u32 psn = DEVICE_PSN, other_psn = DEVICE_PSN;
	struct fx *fx = peer->fx;
	bool slowed = false;

	fx_create_qp(&fx->b, IB_QPT_RC, &(struct fx_config){});
	fx_advance(&fx->b, &peer->path, IB_QPS_RTS);
	for (u32 try = 0; try < TRIES && !slowed; try++) {
		send_storm(peer);
		slowed = !writes_at_once(&fx->a, peer, &psn);
		KUNIT_EXPECT_TRUE(test, writes_at_once(&fx->b, peer, &other_psn));
	}
	KUNIT_EXPECT_TRUE(test, slowed);
	FX_AWAIT(test, writes_at_once(&fx->a, peer, &psn), "the rate stays low");
}

FX_NO_ROWS(a_limited_qp_still_times_out, fx_refnic_roce_type);

/* The peer answers each READ without its first response, and keeps the rate limiter on. */
static bool answer_badly(struct peer *peer, struct ib_wc *wc)
{
	struct packet packet;

	if (peer_poll(peer, &packet)) {
		peer_send(peer, cnp());
		for (u32 i = 1; i < 3; i++)
			peer_send(peer, (struct packet){
				RESPONSE(MIDDLE), .psn = DEVICE_PSN + i,
				.payload = peer->data->data, .len = PEER_MTU
			});
	}
	return ib_poll_cq(peer->fx->a.send_cq, 1, wc) == 1;
}

static void a_limited_qp_still_times_out(struct kunit *test)
{
	struct peer *peer = peer_connect(test, &(struct fx_path){ .timeout = 15, .retries = 1 });
	struct ib_sge sink = fx_sge(peer->region, 0, PEER_REGION);
	struct ib_wc wc;

	fx_post_op(&peer->fx->a, 1, IB_WR_RDMA_READ, &sink, 1, 0, 0);
	FX_AWAIT(test, answer_badly(peer, &wc), "the READ goes on");
	KUNIT_EXPECT_EQ(test, wc.status, IB_WC_RETRY_EXC_ERR);
}

FX_NO_ROWS(waits_behind_slow_duplicates, fx_refnic_roce_type);

/* The peer's rate limiter spreads a needless reply over 3 s. The ACK timeout is 2.1 s. */
static void waits_behind_slow_duplicates(struct kunit *test)
{
	struct peer *peer = peer_connect(test, &(struct fx_path){ .timeout = 19 });
	unsigned long end = jiffies + 3 * HZ;
	struct packet duplicate = {
		RESPONSE(MIDDLE), .psn = DEVICE_PSN - 1, .payload = peer->data->data,
		.len = PEER_MTU,
	};

	fx_post_op(&peer->fx->a, 1, IB_WR_SEND, NULL, 0, 0, 0);
	peer_expect(peer, RC(SEND_ONLY), DEVICE_PSN);
	while (time_before(jiffies, end)) {
		peer_send(peer, duplicate);
		msleep(30);
	}
	peer_acknowledge(peer, DEVICE_PSN, ACK);
	fx_expect_wc(peer->fx, peer->fx->a.send_cq, 1, IB_WC_SUCCESS);
}

FX_NO_ROWS(without_ecn, fx_refnic_roce_type);

static void without_ecn(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);
	u64 handled = control_counter(peer->fx, "rp_cnp_handled");

	control_set_param(peer->fx, "ecn", "N");
	peer_reconnect(peer);
	peer_send(peer, cnp());
	peer_expect_silence(peer);
	KUNIT_EXPECT_EQ(test, arrived_class(peer), INET_ECN_NOT_ECT);
	KUNIT_EXPECT_EQ(test, control_counter(peer->fx, "rp_cnp_handled"), handled);
}

FX_NO_ROWS(the_fault_marks, fx_refnic_roce_type);

static void the_fault_marks(struct kunit *test)
{
	struct peer *peer = peer_connect(test, NULL);

	control_inject(peer->fx, "mark way=out opcode=send nth=2");
	for (u32 i = 0; i < 3; i++) {
		fx_post_op(&peer->fx->a, i, IB_WR_SEND, NULL, 0, 0, 0);
		peer_expect(peer, RC(SEND_ONLY), DEVICE_PSN + i);
		KUNIT_EXPECT_EQ(test, arrived_class(peer), i == 1 ? INET_ECN_CE : INET_ECN_ECT_0);
	}
}

static struct kunit_case dcqcn_cases[] = {
	FX_CASE(packets_are_ecn_capable),
	FX_CASE(a_mark_gets_a_cnp),
	FX_CASE(a_mark_counts_once_while_its_packet_waits),
	FX_CASE(marked_cnps_and_acks_get_none),
	FX_CASE(cnps_slow_requests),
	FX_CASE(cnps_slow_responses),
	FX_CASE(reads_leave_the_requester_a_turn),
	FX_CASE(a_storm_slows_one_qp_for_a_while),
	FX_CASE(a_limited_qp_still_times_out),
	FX_CASE(waits_behind_slow_duplicates),
	FX_CASE(without_ecn),
	FX_CASE(the_fault_marks),
	{}
};

static struct kunit_suite dcqcn_suite = {
	.name = "roce_dcqcn",
	.test_cases = dcqcn_cases,
};

kunit_test_suite(dcqcn_suite);
