// SPDX-License-Identifier: GPL-2.0
/* The mock iWARP peer's sockets, and the device's side of a connection with it. */

#include <net/tcp.h>
#include <rdma/ib_addr.h>

#include "peer.h"

/* Above the fixture's ports, and below the ephemeral range. */
#define FIRST_PORT	30000
#define PORTS		2000
#define BUFFER_SIZE	SZ_128K

struct fx_types fx_iwarp_types = { { "refnic_iwarp" }, 1 };

const struct rdma_conn_param mock_usual_param = {
	.responder_resources = FX_READS,
	.initiator_depth = FX_READS,
};

KUNIT_DEFINE_ACTION_WRAPPER(release_socket, sock_release, struct socket *);

struct mock *mock_open(struct kunit *test, enum fx_family family)
{
	struct mock *mock = kunit_kzalloc(test, sizeof(*mock), GFP_KERNEL);
	static unsigned int connections;

	KUNIT_ASSERT_NOT_NULL(test, mock);
	mock->test = test;
	mock->fx = fx_open(test);
	mock->in = kunit_kmalloc(test, BUFFER_SIZE, GFP_KERNEL);
	mock->out.bytes = kunit_kmalloc(test, BUFFER_SIZE, GFP_KERNEL);
	mock->out.crc = true;
	KUNIT_ASSERT_TRUE(test, mock->in && mock->out.bytes);

	rdma_gid2ip((struct sockaddr *)&mock->addr,
		    (const union ib_gid *)&mock->fx->link->near.addr[family]);
	((struct sockaddr_in *)&mock->addr)->sin_port = htons(FIRST_PORT + connections++ % PORTS);
	return mock;
}

static struct socket *adopt_socket(struct mock *mock, struct socket *sock)
{
	KUNIT_ASSERT_EQ(mock->test, kunit_add_action_or_reset(mock->test, release_socket, sock), 0);
	tcp_sock_set_nodelay(sock->sk);
	sock_set_reuseaddr(sock->sk);
	sock->sk->sk_rcvtimeo = fx_wait_seconds * HZ;
	sock->sk->sk_sndtimeo = fx_wait_seconds * HZ;
	return sock;
}

struct socket *mock_socket(struct mock *mock)
{
	struct socket *sock;

	KUNIT_ASSERT_EQ(mock->test, sock_create(mock->addr.ss_family, SOCK_STREAM, 0, &sock), 0);
	adopt_socket(mock, sock);
	KUNIT_ASSERT_EQ(mock->test, 0,
			sock->ops->setsockopt(sock, SOL_TCP, TCP_MAXSEG, KERNEL_SOCKPTR(&mock->mss),
					      sizeof(mock->mss)));
	return sock;
}

static int record_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct mock *mock = id->context;
	struct fx_end *end = &mock->fx->a;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST && cmpxchg(&end->id, NULL, id))
		return -EBUSY;
	if (event->event != RDMA_CM_EVENT_DISCONNECTED) {
		mock->status = event->status;
		mock->param = event->param.conn;
		if (mock->param.private_data_len)
			memcpy(mock->private_data, mock->param.private_data,
			       mock->param.private_data_len);
	}
	/* Pairs with mock_await_event(). */
	smp_mb__before_atomic();
	set_bit(event->event, &end->cm_events);
	return 0;
}

void mock_await_event(struct mock *mock, enum rdma_cm_event_type event)
{
	const unsigned long *events = &mock->fx->a.cm_events;

	FX_AWAIT(mock->test, test_bit_acquire(event, events), "no \"%s\"; saw %#lx, status %d",
		 rdma_event_msg(event), *events, mock->status);
}

static struct rdma_cm_id *create_id(struct mock *mock)
{
	struct rdma_cm_id *id;

	id = rdma_create_id(&init_net, record_event, mock, RDMA_PS_TCP, IB_QPT_RC);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(mock->test, id);
	return id;
}

void mock_device_listens(struct mock *mock)
{
	struct fx *fx = mock->fx;

	fx->listener = create_id(mock);
	KUNIT_ASSERT_EQ(mock->test, rdma_bind_addr(fx->listener, (void *)&mock->addr), 0);
	KUNIT_ASSERT_EQ(mock->test, rdma_listen(fx->listener, 1), 0);
}

/* From now on the mock speaks through a new connection to the device's listener. */
void mock_tcp_connect(struct mock *mock)
{
	mock->sock = mock_socket(mock);
	KUNIT_ASSERT_EQ(mock->test,
			kernel_connect(mock->sock, (void *)&mock->addr, sizeof(mock->addr), 0), 0);
}

/* From now on the mock speaks through the next connection that @listener accepts. */
void mock_tcp_accept(struct mock *mock, struct socket *listener)
{
	struct socket *sock;

	KUNIT_ASSERT_EQ(mock->test, kernel_accept(listener, &sock, 0), 0);
	mock->sock = adopt_socket(mock, sock);
}

static u32 mock_sges(const struct mock *mock)
{
	return min(FX_SGES, mock->fx->device->attrs.max_recv_sge);
}

/* The device accepts the Request that the mock has sent. */
void mock_device_accepts(struct mock *mock, const struct rdma_conn_param *param)
{
	struct rdma_conn_param copy = *param;
	struct fx_end *end = &mock->fx->a;
	int ret;

	mock_await_event(mock, RDMA_CM_EVENT_CONNECT_REQUEST);
	fx_create_qp(end, IB_QPT_RC, &(struct fx_config){ .sges = mock_sges(mock) });
	rdma_lock_handler(end->id);
	ret = rdma_accept(end->id, &copy);
	rdma_unlock_handler(end->id);
	KUNIT_ASSERT_EQ(mock->test, ret, 0);
	mock_await_event(mock, RDMA_CM_EVENT_ESTABLISHED);
}

/* The device's Request is the next thing to read. */
void mock_device_connects(struct mock *mock, const struct rdma_conn_param *param)
{
	int timeout_ms = fx_wait_seconds * MSEC_PER_SEC;
	struct sockaddr *addr = (void *)&mock->addr;
	struct rdma_conn_param copy = *param;
	struct fx_end *end = &mock->fx->a;
	struct fx_config config = { .sges = mock_sges(mock) };
	struct kunit *test = mock->test;

	mock->listener = mock_socket(mock);
	KUNIT_ASSERT_EQ(test, kernel_bind(mock->listener, (void *)addr, sizeof(mock->addr)), 0);
	KUNIT_ASSERT_EQ(test, kernel_listen(mock->listener, 1), 0);

	end->id = create_id(mock);
	KUNIT_ASSERT_EQ(test, rdma_resolve_addr(end->id, NULL, addr, timeout_ms), 0);
	mock_await_event(mock, RDMA_CM_EVENT_ADDR_RESOLVED);
	KUNIT_ASSERT_EQ(test, rdma_resolve_route(end->id, timeout_ms), 0);
	mock_await_event(mock, RDMA_CM_EVENT_ROUTE_RESOLVED);
	if (mock->fx->device->attrs.kernel_cap_flags & IBK_INTEGRITY_HANDOVER)
		config.create_flags = IB_QP_CREATE_INTEGRITY_EN;
	fx_create_qp(end, IB_QPT_RC, &config);
	KUNIT_ASSERT_EQ(test, rdma_connect(end->id, &copy), 0);

	mock_tcp_accept(mock, mock->listener);
}

/* The device is the active side, so either may send. */
void mock_connect_with(struct mock *mock, const struct frame *reply)
{
	mock_device_connects(mock, &mock_usual_param);
	mock_take_frame(mock, false);
	mock_send_frame(mock, true, reply);
	mock_await_event(mock, RDMA_CM_EVENT_ESTABLISHED);
}

void mock_connect(struct mock *mock)
{
	mock_connect_with(mock, &(struct frame)USUAL_FRAME);
}

struct mock *mock_pair(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);

	mock_connect(mock);
	return mock;
}

/* The mock has connected to the device's listener, and said nothing yet. */
struct mock *mock_open_listening(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);

	mock_device_listens(mock);
	mock_tcp_connect(mock);
	return mock;
}

/* The device's listener still works. */
void mock_serve_one_more(struct mock *mock)
{
	static const struct frame usual = USUAL_FRAME;

	mock_tcp_connect(mock);
	mock_send_frame(mock, false, &usual);
	mock_device_accepts(mock, &mock_usual_param);
	mock_expect_frame(mock, true, &usual);
	mock_exchange_messages(mock, 1);
}

void mock_write(struct mock *mock, const void *bytes, u32 len)
{
	struct msghdr msg = { .msg_flags = MSG_NOSIGNAL | MSG_EOR };
	struct kvec vec = { (void *)bytes, len };

	KUNIT_ASSERT_EQ(mock->test, kernel_sendmsg(mock->sock, &msg, &vec, 1, len), len);
}

/* Sends what has been put into mock->out. */
void mock_flush(struct mock *mock)
{
	mock_write(mock, mock->out.bytes, mock->out.len);
	mock->out.len = 0;
}

/* Returns the device's end of an IPv4 connection, which the caller must pass to sock_put(). */
struct sock *mock_device_sock(struct mock *mock)
{
	const struct sock *ours = mock->sock->sk;
	struct sock *sk;

	sk = compat_tcp_lookup(inet_lookup_established, &init_net, ours->sk_rcv_saddr,
			       htons(ours->sk_num), ours->sk_daddr, ours->sk_dport, 0);
	KUNIT_ASSERT_NOT_NULL(mock->test, sk);
	if (!sk_fullsock(sk)) {
		sock_gen_put(sk);
		KUNIT_FAIL_AND_ABORT(mock->test, "the device's end is not connected");
	}
	return sk;
}

/* Waits until the device has read all that the mock has sent, over IPv4. */
void mock_await_consumed(struct mock *mock)
{
	struct sock *sk = mock_device_sock(mock);
	u32 sent = tcp_sk(mock->sock->sk)->write_seq;
	bool consumed = fx_wait_for(READ_ONCE(tcp_sk(sk)->copied_seq) == sent);

	sock_put(sk);
	KUNIT_ASSERT_TRUE(mock->test, consumed);
}

static int receive(struct mock *mock, void *bytes, u32 len, int flags)
{
	struct kvec vec = { bytes, len };
	struct msghdr msg = {};

	return kernel_recvmsg(mock->sock, &msg, &vec, 1, len, flags);
}

void mock_read(struct mock *mock, void *bytes, u32 len)
{
	if (len)
		KUNIT_ASSERT_EQ(mock->test, receive(mock, bytes, len, MSG_WAITALL), len);
}

/* Nothing marks the moment at which the device has decided not to send. */
void mock_expect_silence(struct mock *mock)
{
	u8 byte;

	msleep(50);
	KUNIT_EXPECT_EQ(mock->test, receive(mock, &byte, 1, MSG_DONTWAIT | MSG_PEEK), -EAGAIN);
}

/* The device sends nothing more, and closes or resets. */
void mock_expect_close(struct mock *mock)
{
	u8 byte;
	int got = receive(mock, &byte, 1, 0);

	KUNIT_EXPECT_TRUE_MSG(mock->test, !got || got == -ECONNRESET, "got %d", got);
}

/* The device sends nothing more, and resets. */
void mock_expect_reset(struct mock *mock)
{
	u8 byte;

	KUNIT_EXPECT_EQ(mock->test, receive(mock, &byte, 1, 0), -ECONNRESET);
}

void mock_hang_up(struct mock *mock, bool reset)
{
	struct sockaddr none = { .sa_family = AF_UNSPEC };

	KUNIT_ASSERT_EQ(mock->test, 0,
			reset ? kernel_connect(mock->sock, (void *)&none, sizeof(none), 0) :
				kernel_sock_shutdown(mock->sock, SHUT_WR));
}

/* The driver logs each message ten times in five seconds, which the caller must allow for. */
void mock_watch_log(struct kunit *test, struct kmsg_dump_iter *log)
{
	if (!IS_ENABLED(CONFIG_PRINTK))
		kunit_skip(test, "the kernel has no log");
	kmsg_dump_rewind(log);
	log->cur_seq = log->next_seq;
}

static bool logged(struct kmsg_dump_iter *log, const char *text)
{
	char line[256];
	size_t len;

	while (kmsg_dump_get_line(log, false, line, sizeof(line), &len))
		if (strnstr(line, text, len))
			return true;
	return false;
}

/* Reads on in the kernel's log. */
void mock_expect_logged(struct kunit *test, struct kmsg_dump_iter *log, const char *text)
{
	FX_AWAIT(test, logged(log, text), "the log lacks \"%s\"", text);
}
