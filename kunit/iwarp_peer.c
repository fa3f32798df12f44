// SPDX-License-Identifier: GPL-2.0
/* The mock iWARP peer's sockets, and the device's side of a connection with it. */

#include <linux/module.h>
#include <net/tcp.h>
#include <rdma/ib_addr.h>

#include "iwarp_peer.h"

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

struct saved_param {
	const struct kernel_param *kp;
	char value[16];
};

static void restore_param(void *context)
{
	const struct saved_param *saved = context;

	saved->kp->ops->set(saved->value, saved->kp);
}

/* Sets a parameter of the device's module until the case ends. */
void mock_set_param(struct mock *mock, const char *name, const char *value)
{
	struct saved_param *saved = kunit_kzalloc(mock->test, sizeof(*saved), GFP_KERNEL);
	const struct module *module = mock->fx->device->ops.owner;
	char *page = kunit_kzalloc(mock->test, PAGE_SIZE, GFP_KERNEL);

	KUNIT_ASSERT_TRUE(mock->test, saved && page);
	if (!module)
		kunit_skip(mock->test, "the parameters of a built-in driver are out of reach");
#ifdef CONFIG_MODULES
	for (unsigned int i = 0; i < module->num_kp; i++)
		if (!strcmp(module->kp[i].name, name))
			saved->kp = &module->kp[i];
#endif
	KUNIT_ASSERT_NOT_NULL(mock->test, saved->kp);
	saved->kp->ops->get(page, saved->kp);
	strscpy(saved->value, page);
	fx_defer(mock->fx, restore_param, saved);
	KUNIT_ASSERT_EQ(mock->test, saved->kp->ops->set(value, saved->kp), 0);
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
	return adopt_socket(mock, sock);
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
void mock_dial(struct mock *mock)
{
	mock->sock = mock_socket(mock);
	KUNIT_ASSERT_EQ(mock->test,
			kernel_connect(mock->sock, (void *)&mock->addr, sizeof(mock->addr), 0), 0);
}

/* Likewise, through the next connection that @listener accepts. */
void mock_answer(struct mock *mock, struct socket *listener)
{
	struct socket *sock;

	KUNIT_ASSERT_EQ(mock->test, kernel_accept(listener, &sock, 0), 0);
	mock->sock = adopt_socket(mock, sock);
}

/* Follows the mock's Request. */
void mock_device_accepts(struct mock *mock, const struct rdma_conn_param *param)
{
	struct rdma_conn_param copy = *param;
	struct fx_end *end = &mock->fx->a;
	int ret;

	mock_await_event(mock, RDMA_CM_EVENT_CONNECT_REQUEST);
	fx_create_qp(end, IB_QPT_RC, &(struct fx_config){});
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
	struct kunit *test = mock->test;
	struct socket *listener;

	listener = mock_socket(mock);
	KUNIT_ASSERT_EQ(test, kernel_bind(listener, (void *)addr, sizeof(mock->addr)), 0);
	KUNIT_ASSERT_EQ(test, kernel_listen(listener, 1), 0);

	end->id = create_id(mock);
	KUNIT_ASSERT_EQ(test, rdma_resolve_addr(end->id, NULL, addr, timeout_ms), 0);
	mock_await_event(mock, RDMA_CM_EVENT_ADDR_RESOLVED);
	KUNIT_ASSERT_EQ(test, rdma_resolve_route(end->id, timeout_ms), 0);
	mock_await_event(mock, RDMA_CM_EVENT_ROUTE_RESOLVED);
	fx_create_qp(end, IB_QPT_RC,
		     &(struct fx_config){ .create_flags = IB_QP_CREATE_INTEGRITY_EN });
	KUNIT_ASSERT_EQ(test, rdma_connect(end->id, &copy), 0);

	mock_answer(mock, listener);
}

/* A connection with the CRC on. The device is the active side, so either may send. */
void mock_connect(struct mock *mock)
{
	static const struct frame reply = USUAL_FRAME;

	mock_device_connects(mock, &mock_usual_param);
	mock_take_frame(mock, false);
	put_frame(&mock->out, true, &reply);
	mock_flush(mock);
	mock_await_event(mock, RDMA_CM_EVENT_ESTABLISHED);
}

struct mock *mock_pair(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);

	mock_connect(mock);
	return mock;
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

/* Waits until the device has read all that the mock has sent, over IPv4. */
void mock_await_consumed(struct mock *mock)
{
	const struct sock *ours = mock->sock->sk;
	struct sock *theirs;
	bool consumed;

	theirs = compat_tcp_lookup(inet_lookup_established, &init_net, ours->sk_rcv_saddr,
				   htons(ours->sk_num), ours->sk_daddr, ours->sk_dport, 0);
	KUNIT_ASSERT_NOT_NULL(mock->test, theirs);
	consumed = sk_fullsock(theirs) &&
		   fx_wait_for(READ_ONCE(tcp_sk(theirs)->copied_seq) == tcp_sk(ours)->write_seq);
	sock_gen_put(theirs);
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
