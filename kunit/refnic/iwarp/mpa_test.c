// SPDX-License-Identifier: GPL-2.0
/* How an iWARP connection is made: MPA's frames, with the device on either side. */

#include "control.h"
#include "peer.h"

#include <net/inet_connection_sock.h>

static const struct frame usual_frame = USUAL_FRAME;

static void expect_depths(struct mock *mock, u8 ird, u8 ord)
{
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	KUNIT_ASSERT_EQ(mock->test, ib_query_qp(mock->fx->a.qp, &attr, 0, &init), 0);
	KUNIT_EXPECT_EQ(mock->test, attr.max_dest_rd_atomic, ird);
	KUNIT_EXPECT_EQ(mock->test, attr.max_rd_atomic, ord);
	KUNIT_EXPECT_EQ(mock->test, mock->param.responder_resources, ird);
	KUNIT_EXPECT_EQ(mock->test, mock->param.initiator_depth, ord);
}

/* The device's consumer always asks for an IRD and an ORD of 4. */
static const struct params_row {
	const char *name;
	struct frame peer, ours;
	u8 ird, ord;
	const char *param, *value;
	enum fx_family family;
} accept_rows[] = {
	{ "revision 1", { FRAME_CRC, 1 }, { FRAME_CRC, 1 }, 4, 4 },
	{ "revision 2 without depths", { FRAME_CRC, 2 }, { FRAME_CRC, 2 }, 4, 4 },
	{ "IPv6", USUAL_FRAME, USUAL_FRAME, 4, 4, .family = FX_IPV6 },
	{ "a smaller IRD lowers our ORD", { V2, 2, DEPTHS(2, 9) }, { V2, 2, DEPTHS(4, 2) }, 4, 2 },
	{ "IRD left open", { V2, 2, DEPTHS(0x3fff, 2) }, { V2, 2, DEPTHS(4, 0x3fff) }, 4, 4 },
	{ "ORD left open", { V2, 2, DEPTHS(2, 0x3fff) }, { V2, 2, DEPTHS(0x3fff, 2) }, 4, 2 },
	{ "only we ask for the CRC", { 0, 1 }, { FRAME_CRC, 1 }, 4, 4 },
	{ "only the peer asks for the CRC", { FRAME_CRC, 1 }, { FRAME_CRC, 1 }, 4, 4, "crc", "N" },
	{ "nobody asks for the CRC", { 0, 1 }, { 0, 1 }, 4, 4, "crc", "N" },
	{ "markers", { FRAME_MARKERS, 1 }, { FRAME_CRC, 1 }, 4, 4 },
	{ "large FPDUs", USUAL_REQUEST, USUAL_REQUEST, 4, 4 },
	{ "large FPDUs are off", USUAL_REQUEST, USUAL_FRAME, 4, 4, "large_fpdus", "N" },
	{ "reserved flags", { V2 | FRAME_REJECT | 7, 2, USUAL_DEPTHS }, USUAL_FRAME, 4, 4 },
}, connect_rows[] = {
	{ "revision 1", { FRAME_CRC, 1 }, { FRAME_CRC, 1 }, 4, 4, "mpa_revision", "1" },
	{ "answered with revision 1", { FRAME_CRC, 1 }, USUAL_REQUEST, 4, 4 },
	{ "IPv6", USUAL_FRAME, USUAL_REQUEST, 4, 4, .family = FX_IPV6 },
	{ "the Reply moves both depths", { V2, 2, DEPTHS(1, 9) }, USUAL_REQUEST, 9, 1 },
	{ "depths left open", { V2, 2, DEPTHS(0x3fff, 0x3fff) }, USUAL_REQUEST, 4, 4 },
	{ "only we ask for the CRC", { 0, 1 }, USUAL_REQUEST, 4, 4 },
	{ "only the peer asks for the CRC", { FRAME_CRC, 1 },
	  { FRAME_ENHANCED | FRAME_LARGE, 2, USUAL_DEPTHS }, 4, 4, "crc", "N" },
	{ "nobody asks for the CRC", { 0, 1 }, { FRAME_ENHANCED | FRAME_LARGE, 2, USUAL_DEPTHS },
	  4, 4, "crc", "N" },
	{ "markers", { FRAME_MARKERS, 1 }, USUAL_REQUEST, 4, 4 },
	{ "large FPDUs are off", USUAL_FRAME, USUAL_FRAME, 4, 4, "large_fpdus", "N" },
};

static struct mock *open_params(struct kunit *test, const struct params_row *row)
{
	struct mock *mock = mock_open(test, row->family);

	if (row->param)
		control_set_param(mock->fx, row->param, row->value);
	mock->out.crc = (row->peer.flags | row->ours.flags) & FRAME_CRC;
	return mock;
}

FX_ROWS(accept_params, fx_iwarp_types, accept_rows);

static void accept_params(struct kunit *test)
{
	const struct params_row *row = fx_row(test);
	struct mock *mock = open_params(test, row);

	mock_device_listens(mock);
	mock_tcp_connect(mock);
	mock_send_frame(mock, false, &row->peer);
	mock_device_accepts(mock, &mock_usual_param);
	mock_expect_frame(mock, true, &row->ours);
	expect_depths(mock, row->ird, row->ord);
	mock_exchange_messages(mock, 1);
}

FX_ROWS(connect_params, fx_iwarp_types, connect_rows);

static void connect_params(struct kunit *test)
{
	const struct params_row *row = fx_row(test);
	struct mock *mock = open_params(test, row);

	mock_device_connects(mock, &mock_usual_param);
	mock_expect_frame(mock, false, &row->ours);
	mock_send_frame(mock, true, &row->peer);
	mock_await_event(mock, RDMA_CM_EVENT_ESTABLISHED);
	expect_depths(mock, row->ird, row->ord);
	mock_exchange_messages(mock, 1);
}

FX_NO_ROWS(request_reaches_the_consumer, fx_iwarp_types);

/* The Request has the most private data there can be, and comes one byte at a time. */
static void request_reaches_the_consumer(struct kunit *test)
{
	struct frame frame = { V2, 2, DEPTHS(7, 9), U8_MAX };
	struct mock *mock = mock_open_listening(test);

	fx_fill(frame.data, frame.len, 1);
	put_frame(&mock->out, false, &frame);
	for (u32 i = 0; i < mock->out.len; i++) {
		KUNIT_ASSERT_EQ(test, READ_ONCE(mock->fx->a.cm_events), 0);
		mock_write(mock, mock->out.bytes + i, 1);
		mock_await_consumed(mock);
	}
	mock_await_event(mock, RDMA_CM_EVENT_CONNECT_REQUEST);
	KUNIT_EXPECT_EQ(test, mock->param.initiator_depth, 7);
	KUNIT_EXPECT_EQ(test, mock->param.responder_resources, 9);
	KUNIT_ASSERT_EQ(test, mock->param.private_data_len, frame.len);
	KUNIT_EXPECT_MEMEQ(test, mock->private_data, frame.data, frame.len);

	KUNIT_ASSERT_EQ(test, rdma_reject(mock->fx->a.id, "busy", 4, 0), 0);
	mock_expect_frame(mock, true, &(struct frame){ FRAME_REJECT | V2, 2, 0, 4, "busy" });
	mock_expect_close(mock);
}

FX_NO_ROWS(other_protocol_is_dropped, fx_iwarp_types);

/* The connection ends at its first wrong byte, long before the timeout. */
static void other_protocol_is_dropped(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);

	control_set_param(mock->fx, "mpa_timeout", "3600");
	mock_device_listens(mock);
	mock_tcp_connect(mock);
	mock_write(mock, "MPA ID Rep", 10);
	mock_expect_close(mock);
	mock_serve_one_more(mock);
}

/* Returns a TCP service in the kernel, which had the port before the device's listener. */
static struct socket *share_port(struct mock *mock)
{
	struct socket *service = mock_socket(mock);

	KUNIT_ASSERT_EQ(mock->test,
			kernel_bind(service, (void *)&mock->addr, sizeof(mock->addr)), 0);
	KUNIT_ASSERT_EQ(mock->test, kernel_listen(service, 1), 0);
	mock_device_listens(mock);
	return service;
}

static const struct port_row {
	const char *name;
	bool shared;
} port_rows[] = { { "own port" }, { "shared port", true } };

static void listen_on_port(struct mock *mock, const struct port_row *row)
{
	if (row->shared)
		share_port(mock);
	else
		mock_device_listens(mock);
}

FX_ROWS(silent_peer_is_dropped, fx_iwarp_types, port_rows);

static void silent_peer_is_dropped(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);
	unsigned long start = jiffies;

	control_set_param(mock->fx, "mpa_timeout", "1");
	listen_on_port(mock, fx_row(test));
	mock_tcp_connect(mock);
	mock_write(mock, "MPA", 3);
	mock_expect_close(mock);
	KUNIT_EXPECT_GE(test, jiffies - start, HZ);

	start = jiffies;
	mock_tcp_connect(mock);
	mock_expect_close(mock);
	KUNIT_EXPECT_GE(test, jiffies - start, HZ);
}

FX_ROWS(silent_peers_hold_nobody_up, fx_iwarp_types, port_rows);

/* Once there are more than the device will hold, it drops the oldest. */
static void silent_peers_hold_nobody_up(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);
	struct socket *oldest;

	control_set_param(mock->fx, "mpa_timeout", "3600");
	listen_on_port(mock, fx_row(test));
	mock_tcp_connect(mock);
	oldest = mock->sock;
	mock_expect_silence(mock);
	for (int i = 0; i < 1024; i++)
		mock_tcp_connect(mock);
	mock->sock = oldest;
	mock_expect_close(mock);
	mock_serve_one_more(mock);
}

FX_NO_ROWS(request_outlives_its_listener, fx_iwarp_types);

static void request_outlives_its_listener(struct kunit *test)
{
	struct mock *mock = mock_open_listening(test);
	struct socket *silent = mock->sock;
	struct fx *fx = mock->fx;

	mock_tcp_connect(mock);
	mock_send_frame(mock, false, &usual_frame);
	mock_await_event(mock, RDMA_CM_EVENT_CONNECT_REQUEST);
	rdma_destroy_id(fx->listener);
	fx->listener = NULL;
	mock_device_accepts(mock, &mock_usual_param);
	mock_expect_frame(mock, true, &usual_frame);
	mock_exchange_messages(mock, 1);

	mock->sock = silent;
	mock_expect_close(mock);
}

FX_NO_ROWS(destroy_while_connecting, fx_iwarp_types);

/* Destroying the QP does not wait for the Reply. */
static void destroy_while_connecting(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);

	mock_device_connects(mock, &mock_usual_param);
	mock_take_frame(mock, false);
	fx_destroy_qp(&mock->fx->a);
	mock_await_event(mock, RDMA_CM_EVENT_CONNECT_ERROR);
	KUNIT_EXPECT_EQ(test, mock->status, -ECONNABORTED);
	mock_expect_close(mock);
}

FX_NO_ROWS(destroy_before_the_event, fx_iwarp_types);

/* The event waits for a lock that the consumer holds, so the QP must not wait for iw_cm. */
static void destroy_before_the_event(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);
	struct fx_end *end = &mock->fx->a;

	mock_device_connects(mock, &mock_usual_param);
	mock_take_frame(mock, false);
	put_frame(&mock->out, true, &usual_frame);

	rdma_lock_handler(end->id);
	mock_flush(mock);
	KUNIT_EXPECT_TRUE(test, fx_wait_for(fx_qp_state(end) == IB_QPS_RTS));
	fx_destroy_qp(end);
	rdma_unlock_handler(end->id);

	mock_await_event(mock, RDMA_CM_EVENT_DISCONNECTED);
	mock_expect_close(mock);
}

FX_NO_ROWS(disconnect_comes_late, fx_iwarp_types);

/* This plays iw_cm_disconnect(), which holds no reference and may be preempted. */
static void disconnect_comes_late(struct kunit *test)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_SQD };
	struct mock *mock = mock_pair(test), *next;
	struct fx_end *end = &mock->fx->a;
	struct ib_qp *held;

	scoped_guard(rcu)
		held = end->qp->device->ops.iw_get_qp(end->qp->device, end->qp->qp_num);
	KUNIT_ASSERT_NOT_NULL(test, held);
	fx_destroy_qp(end);
	mock_await_event(mock, RDMA_CM_EVENT_DISCONNECTED);

	next = mock_pair(test);
	KUNIT_EXPECT_EQ(test, ib_modify_qp(held, &attr, IB_QP_STATE), 0);
	KUNIT_EXPECT_EQ(test, fx_qp_state(&next->fx->a), IB_QPS_RTS);

	/* The late call may even go through the very proxy of a live connection. */
	end = &next->fx->a;
	held = end->qp->device->ops.iw_get_qp(end->qp->device, end->qp->qp_num);
	KUNIT_ASSERT_NOT_NULL(test, held);
	KUNIT_EXPECT_EQ(test, ib_modify_qp(held, &attr, IB_QP_STATE), 0);
	KUNIT_EXPECT_EQ(test, fx_qp_state(end), IB_QPS_RTS);
	KUNIT_EXPECT_EQ(test, rdma_disconnect(end->id), 0);
	KUNIT_EXPECT_EQ(test, fx_qp_state(end), IB_QPS_ERR);
}

#ifdef CONFIG_DEBUG_LOCK_ALLOC
static const struct side_row {
	const char *name;
	bool passive;
} side_rows[] = { { "active" }, { "passive", true } };

FX_ROWS(socket_has_our_lock_class, fx_iwarp_types, side_rows);

/* TCP may keep a released socket for longer than our modules, so that has the usual class. */
static void socket_has_our_lock_class(struct kunit *test)
{
	const struct side_row *row = fx_row(test);
	struct mock *mock = row->passive ? mock_open(test, FX_IPV4) : mock_pair(test);
	struct lock_class_key *usual;
	struct sock *sk;

	if (row->passive) {
		mock_device_listens(mock);
		mock_serve_one_more(mock);
	}
	usual = mock->sock->sk->sk_lock.dep_map.key;
	sk = mock_device_sock(mock);
	KUNIT_EXPECT_STREQ(test, sk->sk_lock.dep_map.name, "sk_lock-AF_INET-refnic");
	kernel_sock_shutdown(mock->sock, SHUT_RDWR);
	KUNIT_EXPECT_TRUE(test, fx_wait_for(sock_flag(sk, SOCK_DEAD)));
	KUNIT_EXPECT_PTR_EQ(test, sk->sk_lock.dep_map.key, usual);
	sock_put(sk);
}
#endif

FX_NO_ROWS(dual_stack_listener, fx_iwarp_types);

static void dual_stack_listener(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);
	struct sockaddr_storage ipv4 = mock->addr;

	*(struct sockaddr_in6 *)&mock->addr = (struct sockaddr_in6){
		.sin6_family = AF_INET6, .sin6_port = ((struct sockaddr_in *)&ipv4)->sin_port,
	};
	mock_device_listens(mock);
	mock->addr = ipv4;
	mock_serve_one_more(mock);
}

FX_NO_ROWS(other_port_space, fx_iwarp_types);

/* Such a listener would get the requests for whoever has that port in RDMA_PS_TCP. */
static void other_port_space(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);
	struct rdma_cm_id *id = rdma_create_id(&init_net, NULL, NULL, RDMA_PS_IB, IB_QPT_RC);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, id);
	KUNIT_EXPECT_EQ(test, rdma_bind_addr(id, (struct sockaddr *)&mock->addr), 0);
	KUNIT_EXPECT_EQ(test, rdma_listen(id, 1), -EOPNOTSUPP);
	rdma_destroy_id(id);
}

static const struct rtr_row {
	const char *name;
	u32 offered, chosen;
} passive_rtr_rows[] = {
	{ "WRITE", MODE_ANY, MODE_WRITE },
	{ "READ", MODE_SEND | MODE_READ, MODE_READ },
	{ "SEND", MODE_SEND, MODE_SEND },
};

FX_ROWS(peer_to_peer_passive, fx_iwarp_types, passive_rtr_rows);

/* The consumer sends first, with an IRD of 0, and never learns of the RTR. */
static void peer_to_peer_passive(struct kunit *test)
{
	const struct rtr_row *row = fx_row(test);
	struct mock *mock = mock_open_listening(test);
	bool by_read = row->chosen == MODE_READ;
	struct fx *fx = mock->fx;

	mock_send_frame(mock, false,
			&(struct frame){ V2, 2, MODE_P2P | row->offered | DEPTHS(1, 1) });
	mock_device_accepts(mock, &(struct rdma_conn_param){});
	mock_expect_frame(mock, true,
			  &(struct frame){ V2, 2, MODE_P2P | row->chosen | DEPTHS(by_read, 0) });
	fx_post_recv(&fx->a, 1, NULL, 0);
	fx_post_op(&fx->a, 2, IB_WR_SEND, NULL, 0, 0, 0);
	mock_expect_silence(mock);

	if (by_read)
		put_read(&mock->out, 1, &(struct ib_sge){}, 0, 0);
	else
		put_segment(&mock->out, &(struct segment){
			row->chosen == MODE_SEND ? OP_SEND : OP_WRITE, .msn = 1
		});
	mock_flush(mock);
	mock_expect_segment(mock, OP_SEND);
	if (by_read)
		KUNIT_EXPECT_EQ(test, mock_expect_segment(mock, OP_RESPONSE).len, 0);
	fx_expect_no_wc(fx, fx->a.recv_cq);

	put_segment(&mock->out,
		    &(struct segment){ OP_SEND, .msn = 1 + (row->chosen == MODE_SEND) });
	mock_flush(mock);
	fx_expect_wc(fx, fx->a.recv_cq, 1, IB_WC_SUCCESS);
}

/* The consumer asks for an ORD of 0. Without a @rtr the device sends nothing first. */
static const struct reply_row {
	const char *name;
	struct frame reply;
	u32 rtr;
} reply_rows[] = {
	{ "WRITE", { V2, 2, MODE_P2P | MODE_ANY }, MODE_WRITE },
	{ "READ", { V2, 2, MODE_P2P | MODE_SEND | MODE_READ }, MODE_READ },
	{ "SEND", { V2, 2, MODE_P2P | MODE_SEND }, MODE_SEND },
	{ "client and server", { V2, 2, MODE_ANY } },
	{ "revision 1", { FRAME_CRC, 1 }, MODE_WRITE },
	{ "with markers", { V2 | FRAME_MARKERS, 2, MODE_P2P | MODE_READ }, MODE_READ },
};

FX_ROWS(peer_to_peer_active, fx_iwarp_types, reply_rows);

static void peer_to_peer_active(struct kunit *test)
{
	const struct reply_row *row = fx_row(test);
	struct mock *mock = mock_open(test, FX_IPV4);

	control_set_param(mock->fx, "peer_to_peer", "Y");
	mock_device_connects(mock, &(struct rdma_conn_param){});
	mock_expect_frame(mock, false, &(struct frame){ V2 | FRAME_LARGE, 2, MODE_P2P | MODE_ANY });
	mock_send_frame(mock, true, &row->reply);
	mock_answer_rtr(mock, row->rtr);
}

FX_NO_ROWS(peer_to_peer_unasked, fx_iwarp_types);

static void peer_to_peer_unasked(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);

	mock_connect_with(mock, &(struct frame){ V2, 2, MODE_P2P | MODE_READ | USUAL_DEPTHS });
	mock_answer_rtr(mock, MODE_READ);
}

static const struct first_read_row {
	const char *name;
	struct frame request;
	u32 length;
	int answered;
} first_read_rows[] = {
	{ "revision 1", { FRAME_CRC, 1 }, 0, 1 },
	{ "revision 1, not empty", { FRAME_CRC, 1 }, 1 },
	{ "client and server", USUAL_FRAME },
};

FX_ROWS(first_read_without_an_ird, fx_iwarp_types, first_read_rows);

static void first_read_without_an_ird(struct kunit *test)
{
	const struct first_read_row *row = fx_row(test);
	struct mock *mock = mock_open_listening(test);

	mock_send_frame(mock, false, &row->request);
	mock_device_accepts(mock, &(struct rdma_conn_param){});
	mock_take_frame(mock, true);
	for (int i = 0; i <= row->answered; i++) {
		put_read(&mock->out, 1 + i, &(struct ib_sge){ .length = row->length }, 1, 1);
		mock_flush(mock);
		if (i < row->answered)
			KUNIT_EXPECT_EQ(test, mock_expect_segment(mock, OP_RESPONSE).len, 0);
	}
	mock_expect_terminate(mock, 0x1202);
}

FX_NO_ROWS(consumer_learns_the_reply, fx_iwarp_types);

/* The event has the peer's depths, although neither of them changes ours. */
static void consumer_learns_the_reply(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);

	mock_connect_with(mock, &(struct frame){ V2, 2, DEPTHS(9, 1) });
	KUNIT_EXPECT_EQ(test, mock->param.initiator_depth, 9);
	KUNIT_EXPECT_EQ(test, mock->param.responder_resources, 1);
}

enum arrival { ARRIVAL_NONE, ARRIVAL_UNLOCKED, ARRIVAL_LOCKED };

static void record_arrival(struct sock *service)
{
	const struct sock *child = inet_csk(service)->icsk_accept_queue.rskq_accept_tail->sk;
	enum arrival *arrival = service->sk_user_data;

	WRITE_ONCE(*arrival, sock_owned_by_user_nocheck(child) ? ARRIVAL_LOCKED : ARRIVAL_UNLOCKED);
}

FX_ROWS(port_is_shared, fx_iwarp_types, fx_family_rows);

/* The service loses no connection and no byte, not even of a client that speaks late. */
static void port_is_shared(struct kunit *test)
{
	const struct fx_family_row *row = fx_row(test);
	enum arrival *arrival = kunit_kzalloc(test, sizeof(*arrival), GFP_KERNEL);
	struct mock *mock = mock_open(test, row->family);
	struct socket *service = share_port(mock), *client;
	char got[5];

	KUNIT_ASSERT_NOT_NULL(test, arrival);
	mock_tcp_connect(mock);
	client = mock->sock;
	mock_serve_one_more(mock);

	mock->sock = client;
	mock_write(mock, "hello", 5);
	mock_tcp_accept(mock, service);
	mock_read(mock, got, 5);
	KUNIT_EXPECT_MEMEQ(test, got, "hello", 5);
	mock_write(mock, "there", 5);
	mock->sock = client;
	mock_read(mock, got, 5);
	KUNIT_EXPECT_MEMEQ(test, got, "there", 5);

	/* A connection that is never accepted ends with the service, which may close at once. */
	service->sk->sk_user_data = arrival;
	service->sk->sk_data_ready = record_arrival;
	mock_tcp_connect(mock);
	mock_write(mock, "hello", 5);
	FX_AWAIT(test, READ_ONCE(*arrival), "it was not handed over");
	KUNIT_EXPECT_EQ(test, *arrival, ARRIVAL_UNLOCKED);
	kernel_sock_shutdown(service, SHUT_RDWR);
	mock_expect_close(mock);
	mock_tcp_connect(mock);
	mock_write(mock, "hello", 5);
	mock_expect_close(mock);
}

FX_NO_ROWS(fatal_event_while_connecting, fx_iwarp_types);

/* The stream has not begun, so no Terminate belongs in it. */
static void fatal_event_while_connecting(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);

	mock_device_connects(mock, &mock_usual_param);
	mock_take_frame(mock, false);
	control_inject(mock->fx, "raise event=qp-fatal qp=%u", mock->fx->a.qp->qp_num);
	mock_await_event(mock, RDMA_CM_EVENT_CONNECT_ERROR);
	mock_expect_close(mock);
}

static struct kunit_case mpa_cases[] = {
	FX_CASE(accept_params),
	FX_CASE(connect_params),
	FX_CASE(request_reaches_the_consumer),
	FX_CASE(other_protocol_is_dropped),
	FX_CASE(silent_peer_is_dropped),
	FX_CASE(silent_peers_hold_nobody_up),
	FX_CASE(request_outlives_its_listener),
	FX_CASE(destroy_while_connecting),
	FX_CASE(destroy_before_the_event),
	FX_CASE(disconnect_comes_late),
#ifdef CONFIG_DEBUG_LOCK_ALLOC
	FX_CASE(socket_has_our_lock_class),
#endif
	FX_CASE(dual_stack_listener),
	FX_CASE(other_port_space),
	FX_CASE(peer_to_peer_passive),
	FX_CASE(peer_to_peer_active),
	FX_CASE(peer_to_peer_unasked),
	FX_CASE(first_read_without_an_ird),
	FX_CASE(consumer_learns_the_reply),
	FX_CASE(fatal_event_while_connecting),
	FX_CASE(port_is_shared),
	{}
};

static struct kunit_suite mpa_suite = {
	.name = "iwarp_mpa",
	.test_cases = mpa_cases,
};

kunit_test_suite(mpa_suite);
