// SPDX-License-Identifier: GPL-2.0
/*
 * MPA handshakes that fail, what the device logs of them, and the Requests that it tries next.
 * The cases that read the log come first, and stay within its rate limits.
 */

#include <linux/tcp.h>

#include "peer.h"

/* A Request from its flags on, and its length. */
#define RAW_REQUEST(rest)	"MPA ID Req Frame" rest, 16 + sizeof(rest) - 1

/* Without a @reply, the device resets the connection. */
static const struct request_row {
	const char *name;
	const char *bytes;
	u32 len;
	const char *logged;
	struct frame reply;
} request_rows[] = {
	{ "a Reply", "MPA ID Rep Frame\0\1\0\0", 20, "what it sent is no MPA Request" },
	{ "revision 0", RAW_REQUEST("\0\0\0\0"), "its MPA revision is neither 1 nor 2" },
	{ "revision 3", RAW_REQUEST("\0\3\0\0"), "its MPA revision is neither 1 nor 2" },
	{ "no room for the depths", RAW_REQUEST("\x10\2\0\3"), "too short for IRD and ORD" },
	{ "513 bytes of private data", RAW_REQUEST("\0\1\2\1"), "longer than MPA allows" },
	{ "256 bytes of private data", RAW_REQUEST("\0\1\1\0"), "more than 255 bytes",
	  { FRAME_REJECT, 1 } },
	{ "512 bytes, peer to peer", RAW_REQUEST("\x10\2\2\0\x80\0\x40\0"), "more than 255 bytes",
	  { FRAME_REJECT | FRAME_ENHANCED, 2, MODE_P2P | MODE_READ | DEPTHS(1, 0) } },
};

FX_ROWS(request_refused, fx_iwarp_types, request_rows);

static void request_refused(struct kunit *test)
{
	const struct request_row *row = fx_row(test);
	struct mock *mock = mock_open_listening(test);
	struct kmsg_dump_iter log;

	mock_watch_log(test, &log);
	mock_write(mock, row->bytes, row->len);
	if (row->reply.revision) {
		mock_expect_frame(mock, true, &row->reply);
		mock_expect_close(mock);
	} else {
		mock_expect_reset(mock);
	}
	mock_expect_logged(test, &log, row->logged);
	KUNIT_EXPECT_EQ(test, READ_ONCE(mock->fx->a.cm_events), 0);
	mock_serve_one_more(mock);
}

FX_NO_ROWS(request_cut_short, fx_iwarp_types);

static void request_cut_short(struct kunit *test)
{
	struct mock *mock = mock_open_listening(test);
	struct kmsg_dump_iter log;

	mock_watch_log(test, &log);
	mock_write(mock, RAW_REQUEST("\0\1\0\2x"));
	mock_hang_up(mock, false);
	mock_expect_close(mock);
	mock_expect_logged(test, &log, "refused: it ended the connection within its MPA frame");
}

static const struct reject_row {
	const char *name;
	struct frame request, reply;
} reject_rows[] = {
	{ "revision 1", { FRAME_CRC, 1 }, { FRAME_REJECT | FRAME_CRC, 1 } },
	{ "peer to peer", { V2, 2, MODE_P2P | MODE_ANY | USUAL_DEPTHS },
	  { FRAME_REJECT | V2, 2, MODE_P2P | MODE_WRITE } },
	{ "depths left open", { V2, 2, DEPTHS(0x3fff, 0x3fff) },
	  { FRAME_REJECT | V2, 2, DEPTHS(0x3fff, 0x3fff) } },
};

FX_ROWS(consumer_rejects, fx_iwarp_types, reject_rows);

static void consumer_rejects(struct kunit *test)
{
	const struct reject_row *row = fx_row(test);
	struct mock *mock = mock_open_listening(test);
	struct kmsg_dump_iter log;

	mock_watch_log(test, &log);
	mock_send_frame(mock, false, &row->request);
	mock_await_event(mock, RDMA_CM_EVENT_CONNECT_REQUEST);
	KUNIT_ASSERT_EQ(test, rdma_reject(mock->fx->a.id, NULL, 0, 0), 0);
	mock_expect_frame(mock, true, &row->reply);
	mock_expect_close(mock);
	mock_expect_logged(test, &log, "refused: the consumer rejected its MPA Request");
}

FX_NO_ROWS(rtr_never_comes, fx_iwarp_types);

static void rtr_never_comes(struct kunit *test)
{
	struct mock *mock = mock_open_listening(test);
	struct kmsg_dump_iter log;

	mock_watch_log(test, &log);
	mock_send_frame(mock, false, &(struct frame){ V2, 2, MODE_P2P | MODE_READ });
	mock_device_accepts(mock, &mock_usual_param);
	mock_take_frame(mock, true);
	mock_hang_up(mock, true);
	mock_expect_logged(test, &log, "ended the connection before its RTR");
}

static const struct reply_row {
	const char *name;
	struct frame reply;
	int status;
	const char *logged;
	u16 terminate;
} reply_rows[] = {
	{ "rejected", { FRAME_REJECT, 1, 0, 3, "why" }, -ECONNREFUSED, "it rejected our" },
	{ "rejected without a word", { FRAME_REJECT | V2, 2 }, -ECONNREFUSED, "it rejected our" },
	{ "rejected at length", { FRAME_REJECT | V2, 2, 0, 256 }, -ECONNREFUSED,
	  "it rejected our" },
	{ "revision 3", { 0, 3 }, -EPROTO, "its MPA revision is neither 1 nor 2" },
	{ "256 bytes of private data", { V2, 2, 0, 256 }, -EOPNOTSUPP, "more than 255 bytes",
	  0x2005 },
	{ "an ORD of 129", { V2, 2, DEPTHS(4, 129) }, -EPROTO, "above any IRD of ours", 0x2006 },
	{ "no RTR", { V2, 2, MODE_P2P }, -EPROTO, "takes none of our RTRs", 0x2007 },
	{ "no RTR, with markers", { V2 | FRAME_MARKERS, 2, MODE_P2P }, -EPROTO,
	  "takes none of our RTRs", 0x2007 },
};

FX_ROWS(connect_fails, fx_iwarp_types, reply_rows);

static void connect_fails(struct kunit *test)
{
	const struct reply_row *row = fx_row(test);
	struct mock *mock = mock_open(test, FX_IPV4);
	u32 private_len = row->reply.len <= U8_MAX ? row->reply.len : 0;
	struct fx *fx = mock->fx;
	struct kmsg_dump_iter log;

	mock_watch_log(test, &log);
	mock_device_connects(mock, &mock_usual_param);
	fx_post_recv(&fx->a, 1, NULL, 0);
	mock_take_frame(mock, false);
	mock_send_frame(mock, true, &row->reply);

	mock_await_event(mock, row->status == -ECONNREFUSED ? RDMA_CM_EVENT_REJECTED :
							      RDMA_CM_EVENT_CONNECT_ERROR);
	KUNIT_EXPECT_EQ(test, mock->status, row->status);
	KUNIT_ASSERT_EQ(test, mock->param.private_data_len, private_len);
	KUNIT_EXPECT_MEMEQ(test, mock->private_data, row->reply.data, private_len);
	fx_expect_wc(fx, fx->a.recv_cq, 1, IB_WC_WR_FLUSH_ERR);
	mock_expect_logged(test, &log, row->logged);
	if (row->terminate)
		mock_expect_terminate(mock, row->terminate);
	else
		mock_expect_close(mock);
}

static const struct ending_row {
	const char *name;
	const char *logged;
	int retries;
	u32 reply_bytes;
	bool stop_listening;
} ending_rows[] = {
	{ "after each Request", "it ended the connection without an MPA Reply", 2 },
	{ "within the Reply", "it ended the connection within its MPA frame", 0, 3 },
	{ "and stops listening", "nothing listens there", .stop_listening = true },
};

FX_ROWS(peer_hangs_up, fx_iwarp_types, ending_rows);

static void peer_hangs_up(struct kunit *test)
{
	const struct ending_row *row = fx_row(test);
	struct mock *mock = mock_open(test, FX_IPV4);
	struct kmsg_dump_iter log;

	mock_watch_log(test, &log);
	mock_device_connects(mock, &mock_usual_param);
	if (row->stop_listening)
		kernel_sock_shutdown(mock->listener, SHUT_RDWR);
	for (int i = 0; i <= row->retries; i++) {
		if (i)
			mock_tcp_accept(mock, mock->listener);
		mock_take_frame(mock, false);
		mock_write(mock, "MPA", row->reply_bytes);
		mock_hang_up(mock, false);
	}
	mock_await_event(mock, RDMA_CM_EVENT_REJECTED);
	mock_expect_logged(test, &log, row->logged);
}

FX_NO_ROWS(late_close_is_no_refusal, fx_iwarp_types);

/* The device's socket is made to believe that its Request left eleven seconds ago. */
static void late_close_is_no_refusal(struct kunit *test)
{
	struct mock *mock = mock_open(test, FX_IPV4);
	struct sock *sk;

	mock_device_connects(mock, &mock_usual_param);
	mock_take_frame(mock, false);
	sk = mock_device_sock(mock);
	lock_sock(sk);
	tcp_sk(sk)->lsndtime -= 11 * HZ;
	release_sock(sk);
	sock_put(sk);
	mock_hang_up(mock, false);
	mock_await_event(mock, RDMA_CM_EVENT_REJECTED);
}

enum refusal { BY_RESET, BY_CLOSE, BY_REJECT };

#define FIRST		{ V2 | FRAME_LARGE, 2, USUAL_DEPTHS, 2, "hi" }
#define PEER_TO_PEER(f)	{ V2 | (f), 2, MODE_P2P | MODE_ANY | USUAL_DEPTHS, 2, "hi" }
#define REVISION_1	{ FRAME_CRC, 1, 0, 2, "hi" }

/* The mock refuses each of the device's @requests but the last. */
static const struct retry_row {
	const char *name;
	enum refusal refusal;
	struct frame requests[3], reply;
	u32 rtr;
	bool peer_to_peer;
	enum fx_family family;
} retry_rows[] = {
	{ "peer-to-peer mode", BY_RESET, { FIRST, PEER_TO_PEER(0) },
	  { V2, 2, MODE_P2P | MODE_READ | USUAL_DEPTHS }, MODE_READ },
	{ "revision 1, by resets", BY_RESET, { FIRST, PEER_TO_PEER(0), REVISION_1 }, { 0, 1 } },
	{ "revision 1, by closes over IPv6", BY_CLOSE, { FIRST, PEER_TO_PEER(0), REVISION_1 },
	  { 0, 1 }, .family = FX_IPV6 },
	{ "revision 1, by a rejection", BY_REJECT, { FIRST, REVISION_1 }, { 0, 1 } },
	{ "revision 1, of a QP that wants an RTR", BY_CLOSE,
	  { PEER_TO_PEER(FRAME_LARGE), REVISION_1 }, { 0, 1 }, MODE_WRITE, true },
};

FX_ROWS(peer_insists_on, fx_iwarp_types, retry_rows);

static void peer_insists_on(struct kunit *test)
{
	const struct retry_row *row = fx_row(test);
	struct rdma_conn_param param = mock_usual_param;
	struct mock *mock = mock_open(test, row->family);
	char private_data[] = "hi";

	param.private_data = private_data;
	param.private_data_len = 2;
	control_set_param(mock->fx, "peer_to_peer", row->peer_to_peer ? "Y" : "N");
	mock_device_connects(mock, &param);
	memzero_explicit(private_data, sizeof(private_data));

	mock_expect_frame(mock, false, &row->requests[0]);
	for (int i = 1; i < ARRAY_SIZE(row->requests) && row->requests[i].revision; i++) {
		if (row->refusal == BY_REJECT)
			mock_send_frame(mock, true, &(struct frame){ FRAME_REJECT, 1 });
		else
			mock_hang_up(mock, row->refusal == BY_RESET);
		mock_tcp_accept(mock, mock->listener);
		mock_expect_frame(mock, false, &row->requests[i]);
	}
	mock_send_frame(mock, true, &row->reply);
	mock_answer_rtr(mock, row->rtr);
}

/* Earlier suites may have used up the driver's rate limits. */
static int await_rate_limits(struct kunit_suite *suite)
{
	msleep(jiffies_to_msecs(DEFAULT_RATELIMIT_INTERVAL));
	return 0;
}

static struct kunit_case refusal_cases[] = {
	FX_CASE(request_refused),
	FX_CASE(request_cut_short),
	FX_CASE(consumer_rejects),
	FX_CASE(rtr_never_comes),
	FX_CASE(connect_fails),
	FX_CASE(peer_hangs_up),
	FX_CASE(late_close_is_no_refusal),
	FX_CASE(peer_insists_on),
	{}
};

static struct kunit_suite refusal_suite = {
	.name = "iwarp_refusal",
	.suite_init = await_rate_limits,
	.test_cases = refusal_cases,
};

kunit_test_suite(refusal_suite);
