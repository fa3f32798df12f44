/* SPDX-License-Identifier: GPL-2.0 */
#ifndef REFNIC_KUNIT_IWARP_PEER_H
#define REFNIC_KUNIT_IWARP_PEER_H

/*
 * A mock iWARP peer: a TCP socket that says whatever a case tells it to. It lays
 * out every byte by itself, and shares no definition with the driver. The
 * device's end of the connection is fx->a.
 */

#include <linux/kmsg_dump.h>

#include "control.h"

extern struct fx_types fx_iwarp_types;

/* The flags of an MPA frame, and the bits beside IRD and ORD in revision 2 */
#define FRAME_MARKERS	0x80
#define FRAME_CRC	0x40
#define FRAME_REJECT	0x20
#define FRAME_ENHANCED	0x10
#define FRAME_LARGE	0x08
#define MODE_P2P	0x80000000
#define MODE_SEND	0x40000000
#define MODE_WRITE	0x00008000
#define MODE_READ	0x00004000
#define MODE_ANY	(MODE_SEND | MODE_WRITE | MODE_READ)
#define DEPTHS(ird, ord) ((ird) << 16 | (ord))

struct frame {
	u8 flags;
	u8 revision;
	u32 word;		/* if FRAME_ENHANCED */
	u16 len;		/* of the private data after that */
	u8 data[256];
};

#define V2		(FRAME_CRC | FRAME_ENHANCED)
#define USUAL_DEPTHS	DEPTHS(FX_READS, FX_READS)
#define USUAL_FRAME	{ V2, 2, USUAL_DEPTHS }
/* What a kernel QP on a link without a card model sends first. */
#define USUAL_REQUEST	{ V2 | FRAME_LARGE, 2, USUAL_DEPTHS }

enum { OP_WRITE, OP_READ, OP_RESPONSE, OP_SEND, OP_SEND_INV, OP_SEND_SE, OP_TERMINATE = 7 };

/* A DDP segment, in which zero is the usual value. */
struct segment {
	u8 opcode;
	bool more;		/* it is not the last of its message */
	u16 flip;		/* these bits of the two control bytes */
	u32 stag;		/* the target of a tagged one; otherwise to invalidate */
	u64 offset;
	u32 queue;		/* set by put_segment() for OP_READ and OP_TERMINATE */
	u32 msn;
	const void *payload;
	u32 len;
};

/* Bytes for the wire. */
struct stream {
	u8 *bytes;
	u32 len;
	bool crc;
};

struct mock {
	struct kunit *test;
	struct fx *fx;
	struct sockaddr_storage addr;	/* of whoever listens */
	struct socket *sock;
	struct socket *listener;	/* that the device connects to */
	int mss;			/* for the mock's next sockets, unless it is 0 */
	struct stream out;
	u8 *in;				/* the last FPDU from the device, without markers */
	u32 taken;			/* bytes of FPDUs from the device, with markers */
	bool markers;			/* the mock's frame has asked for them */

	/* The last event from rdma_cm that can have parameters. */
	int status;
	struct rdma_conn_param param;
	u8 private_data[U8_MAX];
};

/* wire.c */
void put_bytes(struct stream *out, const void *bytes, u32 len);
void put_frame(struct stream *out, bool reply, const struct frame *frame);
void put_fpdu(struct stream *out, const void *ulpdu, u32 len);
void put_segment(struct stream *out, const struct segment *seg);
void put_read(struct stream *out, u32 msn, const struct ib_sge *sink, u32 key, u64 addr);
struct frame mock_take_frame(struct mock *mock, bool reply);
void mock_send_frame(struct mock *mock, bool reply, const struct frame *frame);
void mock_expect_frame(struct mock *mock, bool reply, const struct frame *want);
struct segment mock_take_segment(struct mock *mock);
struct segment mock_expect_segment(struct mock *mock, u8 opcode);
struct segment mock_expect_terminate(struct mock *mock, u16 error);
void mock_exchange_messages(struct mock *mock, u32 msn);
void mock_answer_rtr(struct mock *mock, u32 rtr);

/* peer.c */
struct mock *mock_open(struct kunit *test, enum fx_family family);
struct socket *mock_socket(struct mock *mock);
void mock_device_listens(struct mock *mock);
void mock_tcp_connect(struct mock *mock);
void mock_tcp_accept(struct mock *mock, struct socket *listener);
void mock_await_event(struct mock *mock, enum rdma_cm_event_type event);
void mock_device_accepts(struct mock *mock, const struct rdma_conn_param *param);
void mock_device_connects(struct mock *mock, const struct rdma_conn_param *param);
void mock_connect_with(struct mock *mock, const struct frame *reply);
void mock_connect(struct mock *mock);
struct mock *mock_pair(struct kunit *test);
struct mock *mock_open_listening(struct kunit *test);
void mock_serve_one_more(struct mock *mock);
void mock_write(struct mock *mock, const void *bytes, u32 len);
void mock_flush(struct mock *mock);
struct sock *mock_device_sock(struct mock *mock);
void mock_await_consumed(struct mock *mock);
void mock_read(struct mock *mock, void *bytes, u32 len);
void mock_expect_silence(struct mock *mock);
void mock_expect_close(struct mock *mock);
void mock_expect_reset(struct mock *mock);
void mock_hang_up(struct mock *mock, bool reset);
void mock_watch_log(struct kunit *test, struct kmsg_dump_iter *log);
void mock_expect_logged(struct kunit *test, struct kmsg_dump_iter *log, const char *text);

extern const struct rdma_conn_param mock_usual_param;

#endif /* REFNIC_KUNIT_IWARP_PEER_H */
