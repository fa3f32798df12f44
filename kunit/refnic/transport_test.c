// SPDX-License-Identifier: GPL-2.0
/*
 * Where RoCE and iWARP differ: one case for each row of the table in
 * Documentation/transports.rst, in its order.
 */

#include <rdma/ib_cache.h>

#include "iwarp/peer.h"

FX_NO_ROWS(node_type, fx_verbs_types);

static void node_type(struct kunit *test)
{
	struct fx *fx = fx_open(test);
	bool iwarp = fx_iwarp(fx);

	KUNIT_EXPECT_EQ(test, fx->device->node_type, iwarp ? RDMA_NODE_RNIC : RDMA_NODE_IB_CA);
	KUNIT_EXPECT_EQ(test, rdma_node_get_transport(fx->device->node_type),
			iwarp ? RDMA_TRANSPORT_IWARP : RDMA_TRANSPORT_IB);
	KUNIT_EXPECT_NE(test, rdma_protocol_roce(fx->device, FX_PORT), iwarp);
}

static bool has_gid(struct fx *fx, const void *gid)
{
	union ib_gid entry;

	for (int i = 0; i < fx->device->port_data[FX_PORT].immutable.gid_tbl_len; i++)
		if (!rdma_query_gid(fx->device, FX_PORT, i, &entry) &&
		    !memcmp(&entry, gid, sizeof(entry)))
			return true;
	return false;
}

FX_NO_ROWS(gid, fx_verbs_types);

static void gid(struct kunit *test)
{
	struct fx *fx = fx_open(test);
	const struct fx_side *near = &fx->link->near;
	union ib_gid mac = {};

	memcpy(&mac, near->mac, ETH_ALEN);
	KUNIT_EXPECT_EQ(test, has_gid(fx, &mac), fx_iwarp(fx));
	KUNIT_EXPECT_EQ(test, has_gid(fx, &near->addr[FX_IPV4]), !fx_iwarp(fx));
}

FX_NO_ROWS(lid_and_lmc, fx_verbs_types);

static void lid_and_lmc(struct kunit *test)
{
	struct fx *fx = fx_open(test);
	struct ib_port_attr port;

	KUNIT_ASSERT_EQ(test, ib_query_port(fx->device, FX_PORT, &port), 0);
	KUNIT_EXPECT_EQ(test, rdma_port_get_link_layer(fx->device, FX_PORT),
			IB_LINK_LAYER_ETHERNET);
	KUNIT_EXPECT_EQ(test, port.lid, 0);
	KUNIT_EXPECT_EQ(test, port.lmc, 0);
}

static void force_rts(struct fx *fx)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RTS };

	fx_create_qp(&fx->a, IB_QPT_RC, &(struct fx_config){});
	fx_set_state(&fx->a, IB_QPS_RTR);
	KUNIT_EXPECT_LT(fx->test, ib_modify_qp(fx->a.qp, &attr, IB_QP_STATE), 0);
	KUNIT_EXPECT_NE(fx->test, fx_qp_state(&fx->a), IB_QPS_RTS);
}

FX_NO_ROWS(making_a_connection, fx_verbs_types);

/* Every other case shows the RDMA CM. */
static void making_a_connection(struct kunit *test)
{
	struct fx *fx = fx_open(test);

	KUNIT_EXPECT_EQ(test, rdma_cap_iw_cm(fx->device, FX_PORT), fx_iwarp(fx));
	KUNIT_EXPECT_EQ(test, rdma_cap_ib_cm(fx->device, FX_PORT), !fx_iwarp(fx));
	if (fx_iwarp(fx)) {
		force_rts(fx);
		return;
	}
	fx_create_qp(&fx->a, IB_QPT_RC, &(struct fx_config){});
	fx_create_qp(&fx->b, IB_QPT_RC, &(struct fx_config){});
	fx_advance(&fx->a, &(struct fx_path){ .dest_qpn = fx->b.qp->qp_num }, IB_QPS_RTS);
	fx_advance(&fx->b, &(struct fx_path){ .dest_qpn = fx->a.qp->qp_num }, IB_QPS_RTS);
	fx_round_trip(fx);
}

static void passive_side_sends(struct fx *fx)
{
	fx_connect(fx, &(struct fx_config){});
	fx_post_recv(&fx->a, 1, NULL, 0);
	fx_post_op(&fx->b, 2, IB_WR_SEND, NULL, 0, 0, 0);
}

static void send_too_early(struct fx *fx)
{
	passive_side_sends(fx);
	/* In several sleeps, so that one stall of an emulator cannot use up the time. */
	for (int i = 0; i < 5; i++)
		msleep(20);
	fx_expect_no_wc(fx, fx->a.recv_cq);
	fx_expect_no_wc(fx, fx->b.send_cq);
	fx_round_trip(fx);
}

FX_NO_ROWS(first_message, fx_verbs_types);

static void first_message(struct kunit *test)
{
	struct fx *fx = fx_open(test);

	if (fx_iwarp(fx))
		send_too_early(fx);
	else
		passive_side_sends(fx);
	fx_expect_wc(fx, fx->a.recv_cq, 1, IB_WC_SUCCESS);
}

FX_NO_ROWS(first_message_peer_to_peer, fx_iwarp_types);

static void first_message_peer_to_peer(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);

	control_set_param(mock->fx, "peer_to_peer", "Y");
	passive_side_sends(mock->fx);
	fx_expect_wc(mock->fx, mock->fx->a.recv_cq, 1, IB_WC_SUCCESS);
}

FX_NO_ROWS(disconnect, fx_verbs_types);

static void disconnect(struct kunit *test)
{
	struct fx *fx = fx_pair(test, NULL);

	fx_round_trip(fx);
	fx_post_recv(&fx->b, 1, NULL, 0);
	KUNIT_ASSERT_EQ(test, rdma_disconnect(fx->a.id), 0);
	FX_AWAIT(test, test_bit(RDMA_CM_EVENT_DISCONNECTED, &fx->b.cm_events), "still connected");
	if (!fx_iwarp(fx)) {
		KUNIT_EXPECT_EQ(test, fx_qp_state(&fx->b), IB_QPS_RTS);
		fx_expect_no_wc(fx, fx->b.recv_cq);
		KUNIT_EXPECT_EQ(test, rdma_disconnect(fx->b.id), 0);
	}
	fx_expect_wc(fx, fx->b.recv_cq, 1, IB_WC_WR_FLUSH_ERR);
	fx_destroy_qp(&fx->b);
	KUNIT_EXPECT_EQ(test, fx->b.events & ~BIT(IB_EVENT_COMM_EST), 0);
}

struct read {
	struct fx_buf *source, *sink;
	struct ib_mr *from, *to;
};

static struct read prepare_read(struct fx *fx, int sink_access)
{
	struct read read = { fx_random_buf(fx, 64, 1), fx_blank_buf(fx, 64) };

	fx_connect(fx, &(struct fx_config){});
	read.from = fx_register(&fx->b, read.source, 0, 64, IB_ACCESS_REMOTE_READ);
	read.to = fx_register(&fx->a, read.sink, 0, 64, sink_access);
	return read;
}

/* Reads all of the source into as many equal parts of the sink. */
static int post_read(struct fx *fx, const struct read *read, enum ib_wr_opcode opcode, int parts)
{
	struct ib_sge sges[] = {
		{ read->to->iova, 64 / parts, read->to->lkey },
		{ read->to->iova + 32, 32, read->to->lkey },
	};
	struct ib_rdma_wr wr = {
		.wr = { .wr_id = 1, .opcode = opcode, .sg_list = sges, .num_sge = parts,
			.send_flags = IB_SEND_SIGNALED },
		.remote_addr = read->from->iova,
		.rkey = read->from->rkey,
	};

	return ib_post_send(fx->a.qp, &wr.wr, NULL);
}

static void expect_read(struct fx *fx, const struct read *read)
{
	KUNIT_EXPECT_EQ(fx->test, fx_expect_wc(fx, fx->a.send_cq, 1, IB_WC_SUCCESS).opcode,
			IB_WC_RDMA_READ);
	FX_EXPECT_SAME(fx->test, read->sink->data, read->source->data, 64);
}

static void read_into_local_sink(struct fx *fx)
{
	struct read read = prepare_read(fx, IB_ACCESS_LOCAL_WRITE);

	KUNIT_ASSERT_EQ(fx->test, post_read(fx, &read, IB_WR_RDMA_READ, 1), 0);
	if (!fx_iwarp(fx)) {
		expect_read(fx, &read);
		return;
	}
	fx_expect_wc(fx, fx->a.send_cq, 1, IB_WC_LOC_PROT_ERR);
	KUNIT_EXPECT_TRUE(fx->test, fx_is_blank(read.sink, 0, 64));
}

FX_NO_ROWS(sink_of_a_read, fx_verbs_types);

static void sink_of_a_read(struct kunit *test)
{
	read_into_local_sink(fx_open(test));
}

static void read_into_two_sges(struct fx *fx)
{
	struct read read = prepare_read(fx, fx_sink_access(fx));

	KUNIT_EXPECT_EQ(fx->test, fx->device->attrs.max_sge_rd == 1, fx_iwarp(fx));
	KUNIT_ASSERT_EQ(fx->test, post_read(fx, &read, IB_WR_RDMA_READ, 2),
			fx_iwarp(fx) ? -EINVAL : 0);
	if (!fx_iwarp(fx))
		expect_read(fx, &read);
}

FX_NO_ROWS(sges_in_a_read, fx_verbs_types);

static void sges_in_a_read(struct kunit *test)
{
	read_into_two_sges(fx_open(test));
}

static void use_atomics_and_immediates(struct fx *fx)
{
	static const enum ib_wr_opcode opcodes[] = {
		IB_WR_SEND_WITH_IMM, IB_WR_RDMA_WRITE_WITH_IMM,
		IB_WR_ATOMIC_CMP_AND_SWP, IB_WR_ATOMIC_FETCH_AND_ADD,
	};
	struct ib_sge sge = fx_sge(fx_blank_buf(fx, 8), 0, 8);
	struct ib_mr *mr;

	KUNIT_EXPECT_EQ(fx->test, fx->device->attrs.atomic_cap == IB_ATOMIC_NONE, fx_iwarp(fx));
	fx_connect(fx, &(struct fx_config){});
	mr = fx_register(&fx->b, fx_blank_buf(fx, 8), 0, 8,
			 FX_ACCESS_RW | (fx_iwarp(fx) ? 0 : IB_ACCESS_REMOTE_ATOMIC));

	for (u64 id = 0; id < ARRAY_SIZE(opcodes); id++) {
		struct ib_send_wr wr = {
			.wr_id = id, .opcode = opcodes[id], .sg_list = &sge, .num_sge = id >= 2,
			.send_flags = fx_iwarp(fx) ? 0 : IB_SEND_SIGNALED,
		};
		struct ib_atomic_wr atomic = { wr, .remote_addr = mr->iova, .rkey = mr->rkey };
		struct ib_rdma_wr write = { wr, .remote_addr = mr->iova, .rkey = mr->rkey };

		fx_post_recv(&fx->b, id, NULL, 0);
		KUNIT_ASSERT_EQ(fx->test, ib_post_send(fx->a.qp, id >= 2 ? &atomic.wr : &write.wr,
						       NULL), fx_iwarp(fx) ? -EINVAL : 0);
		if (!fx_iwarp(fx))
			fx_expect_wc(fx, fx->a.send_cq, id, IB_WC_SUCCESS);
	}
}

FX_NO_ROWS(atomics_and_immediate_data, fx_verbs_types);

static void atomics_and_immediate_data(struct kunit *test)
{
	use_atomics_and_immediates(fx_open(test));
}

FX_NO_ROWS(meaning_of_a_send_completion, fx_verbs_types);

static void meaning_of_a_send_completion(struct kunit *test)
{
	struct fx *fx = fx_pair(test, NULL);
	struct fx_buf *source = fx_random_buf(fx, SZ_16K, 1), *sink = fx_blank_buf(fx, SZ_16K);
	struct ib_mr *mr = fx_register(&fx->b, sink, 0, SZ_16K, FX_ACCESS_RW);
	struct ib_sge sge = fx_sge(source, 0, SZ_16K);

	/* On both, the buffer may be used again. Only on RoCE has the data arrived. */
	fx_post_op(&fx->a, 1, IB_WR_RDMA_WRITE, &sge, 1, mr->iova, mr->rkey);
	fx_expect_wc(fx, fx->a.send_cq, 1, IB_WC_SUCCESS);
	memset(source->data, 0, SZ_16K);
	if (fx_iwarp(fx))
		fx_round_trip(fx);
	sink->seed = source->seed;
	fx_expect_untouched(sink);

	/* So on iWARP even a WRITE that the peer refuses succeeds. */
	sge.length = 8;
	fx_post_op(&fx->a, 2, IB_WR_RDMA_WRITE, &sge, 1, mr->iova + SZ_16K, mr->rkey);
	fx_expect_wc(fx, fx->a.send_cq, 2, fx_iwarp(fx) ? IB_WC_SUCCESS : IB_WC_REM_ACCESS_ERR);
	fx_expect_qp_error(&fx->a);
}

static void send_without_receive(struct fx *fx)
{
	fx_connect(fx, &(struct fx_config){});
	fx_post_op(&fx->a, 1, IB_WR_SEND, NULL, 0, 0, 0);
	if (fx_iwarp(fx)) {
		fx_expect_qp_error(&fx->a);
		fx_expect_qp_error(&fx->b);
		return;
	}
	msleep(100);
	fx_expect_no_wc(fx, fx->a.send_cq);
	fx_post_recv(&fx->b, 2, NULL, 0);
	fx_expect_wc(fx, fx->b.recv_cq, 2, IB_WC_SUCCESS);
	fx_expect_wc(fx, fx->a.send_cq, 1, IB_WC_SUCCESS);
}

FX_NO_ROWS(no_receive_posted, fx_verbs_types);

static void no_receive_posted(struct kunit *test)
{
	send_without_receive(fx_open(test));
}

static const char *lacks_read_inv(struct ib_device *device, const void *row)
{
	return rdma_cap_read_inv(device, FX_PORT) ? NULL : "READ with invalidate";
}

FX_NO_ROWS_UNLESS(read_with_invalidate, fx_verbs_types, lacks_read_inv);

/* The sink's key is dead by the time of the completion. */
static void read_with_invalidate(struct kunit *test)
{
	struct fx *fx = fx_open(test);
	struct read read;
	struct ib_sge sge;

	read = prepare_read(fx, fx_sink_access(fx));
	KUNIT_ASSERT_EQ(test, post_read(fx, &read, IB_WR_RDMA_READ_WITH_INV, 1), 0);
	expect_read(fx, &read);

	sge = fx_sge(fx_random_buf(fx, 8, 2), 0, 8);
	fx_post_op(&fx->b, 2, IB_WR_RDMA_WRITE, &sge, 1, read.to->iova, read.to->rkey);
	fx_expect_qp_error(&fx->a);
	FX_EXPECT_SAME(test, read.sink->data, read.source->data, 64);
}

static const struct rule_row {
	const char *name;
	void (*offend)(struct fx *fx);
	const char *text;
} rule_rows[] = {
	{ "making a connection", force_rts, "on iWARP only the RDMA CM connects a QP" },
	{ "first message", send_too_early, "on iWARP the active side sends the first message" },
	{ "sink of a READ", read_into_local_sink, "the sink of an RDMA READ needs remote write" },
	{ "SGEs in a READ", read_into_two_sges, "a READ with 2 SGEs, but max_sge_rd is 1" },
	{ "atomics", use_atomics_and_immediates, "QP has no atomics" },
	{ "immediate data", use_atomics_and_immediates, "QP has no immediate data" },
	{ "no receive posted", send_without_receive, "no receive posted, and iWARP has no RNR" },
};

FX_ROWS(log_names_the_rule, fx_iwarp_types, rule_rows);

static void log_names_the_rule(struct kunit *test)
{
	const struct rule_row *row = fx_row(test);
	struct fx *fx = fx_open(test);
	struct kmsg_dump_iter iter;

	/* Earlier cases may have used up the driver's rate limits. */
	if (row == rule_rows)
		msleep(jiffies_to_msecs(DEFAULT_RATELIMIT_INTERVAL));
	mock_watch_log(test, &iter);
	row->offend(fx);
	mock_expect_logged(test, &iter, row->text);
}

static struct kunit_case transport_cases[] = {
	FX_CASE(node_type),
	FX_CASE(gid),
	FX_CASE(lid_and_lmc),
	FX_CASE(making_a_connection),
	FX_CASE(first_message),
	FX_CASE(first_message_peer_to_peer),
	FX_CASE(disconnect),
	FX_CASE(sink_of_a_read),
	FX_CASE(sges_in_a_read),
	FX_CASE(atomics_and_immediate_data),
	FX_CASE(meaning_of_a_send_completion),
	FX_CASE(no_receive_posted),
	FX_CASE(read_with_invalidate),
	FX_CASE(log_names_the_rule),
	{}
};

static struct kunit_suite transport_suite = {
	.name = "transport",
	.test_cases = transport_cases,
};

kunit_test_suite(transport_suite);
