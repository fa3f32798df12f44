// SPDX-License-Identifier: GPL-2.0
/*
 * iWARP, from the TCP socket to the MRs. The subject "mpa" makes up the handshake, in either
 * role, and "ddp" begins behind a valid one. The peer then makes up FPDUs, or sends the link's own
 * back to it. This file also plays iw_cm, which needs its events in order.
 */

#include "consumer/consumer.h"
#include "consumer/stream.h"
#include "refnic/iwarp/iwarp.h"

static struct {
	struct iw_cm_id id;
	struct rdma_cm_id parent;
	enum { CM_IDLE, CM_REQUESTED, CM_CONNECTING, CM_ESTABLISHED, CM_CLOSED } state;
	int references;
	bool passive;
} cm;

/* What is left of the latest RDMA WRITE. */
static struct ib_sge write_left;

static struct iwarp_qp *the_qp(void)
{
	return to_iwarp_qp(consumer.qps[QP_RC]);
}

static int cm_event(struct iw_cm_id *id, struct iw_cm_event *event)
{
	if (event->private_data_len)
		check_initialized(event->private_data, event->private_data_len);
	switch (event->event) {
	case IW_CM_EVENT_CONNECT_REQUEST:
		check(cm.state == CM_IDLE);
		id->provider_data = event->provider_data;
		cm.state = CM_REQUESTED;
		break;
	case IW_CM_EVENT_CLOSE:
		check(cm.state == CM_ESTABLISHED);
		cm.state = CM_CLOSED;
		break;
	default:
		check(event->event == (cm.passive ? IW_CM_EVENT_ESTABLISHED :
						    IW_CM_EVENT_CONNECT_REPLY));
		check(cm.state == CM_CONNECTING);
		cm.state = event->status ? CM_CLOSED : CM_ESTABLISHED;
	}
	return 0;
}

static void cm_get(struct iw_cm_id *id)
{
	cm.references++;
}

static void cm_put(struct iw_cm_id *id)
{
	check(cm.references--);
}

static void cm_connect(int (*verb)(struct iw_cm_id *id, struct iw_cm_conn_param *param))
{
	static const u8 private_data[IWARP_MAX_PRIVATE];
	u8 choices = take_flags();
	struct iw_cm_conn_param param = {
		.private_data = private_data,
		.private_data_len = choices & BIT(4) ? sizeof(private_data) : 0,
		.ord = 3 - choices % 4,
		.ird = 3 - choices / 4 % 4,
		.qpn = consumer.qps[QP_RC]->qp_num,
	};

	cm.state = CM_CONNECTING;
	if (verb(&cm.id, &param))
		cm.state = CM_CLOSED;
}

/* As listen.c does with a socket that it has accepted. */
static void tcp_accept(void)
{
	const struct iwarp_listener listener = { .id = &cm.id };
	struct socket *sock = iwarp_socket_create(&init_net, AF_INET, &cm.id);

	kernel_connect(sock, (void *)&cm.id.m_remote_addr, 0, 0);
	iwarp_conn_await_request(iwarp_conn_create(sock, consumer.device), &listener,
				 iwarp_socket_time_left(sock->sk));
}

static void open_connection(void)
{
	static const u16 mtus[] = { 1500, 9000, 576, 1283 };
	u8 choices = take_u8();

	iwarp_crc = !(choices & BIT(1));
	iwarp_peer_to_peer = choices & BIT(2);
	iwarp_mpa_revision = choices & BIT(3) ? 1 : 2;
	iwarp_max_ulpdu = choices & BIT(4) ? MPA_MIN_ULPDU : MPA_MAX_ULPDU;
	tcp_peer.mss = mtus[choices / 64] - sizeof(struct iphdr) - sizeof(struct tcphdr);
	stream_begin(&the_qp()->stream);
	write_left = (struct ib_sge) {};

	memset(&cm, 0, sizeof(cm));
	cm.passive = choices & BIT(0);
	cm.id = (struct iw_cm_id) {
		.device = consumer.device, .context = &cm.parent, .event_handler = cm_event,
		.add_ref = cm_get, .rem_ref = cm_put, .m_remote_addr.ss_family = AF_INET,
	};
	if (cm.passive)
		tcp_accept();
	else
		cm_connect(iwarp_connect);
}

static void step_settle(void)
{
	stream_deliver(0, 0);
	settle();
}

static void step_deliver_oddly(void)
{
	u32 segment = take_number();

	stream_deliver(segment, take_u8());
	settle();
}

static u32 take_mode(void)
{
	static const u32 modes[] = {
		0, 0, MPA_PEER_TO_PEER | MPA_RTR_WRITE, MPA_PEER_TO_PEER | MPA_RTR_READ,
		MPA_PEER_TO_PEER | MPA_RTR_SEND, MPA_PEER_TO_PEER | MPA_RTR_ANY,
	};

	return take_one_of(modes);
}

/* With @valid, only the flags and the RTR come from the input. */
static void add_frame(bool valid)
{
	struct {
		struct mpa_frame head;
		__be32 enhanced;
		u8 rest[MPA_MAX_PRIVATE];
	} frame = {};
	const char *key = cm.passive ? MPA_REQUEST_KEY : MPA_REPLY_KEY;
	u32 word = valid || take_u8() % 2 ? take_mode() : take_u32();
	u32 size = sizeof(frame.enhanced) + (valid || take_u8() % 2 ? 0 : take_number());

	memcpy(frame.head.key, key, sizeof(frame.head.key));
	payload_fill(frame.rest, sizeof(frame.rest));
	frame.head.flags = (take_u8() ^ MPA_ENHANCED) & ~(valid ? MPA_REJECT : 0);
	frame.head.revision = valid ? 2 : 2 + take_deviation();
	frame.head.private_length = cpu_to_be16(size);
	frame.enhanced = cpu_to_be32(word ^ FIELD_PREP(MPA_IRD, 3) ^ FIELD_PREP(MPA_ORD, 3));
	size = min_t(u32, sizeof(frame.head) + (u16)size, sizeof(frame));
	if (!valid && take_u8() % 4 == 1)
		take_patch(&frame, size);
	stream_add(&frame, size);
}

static void step_frame(void)
{
	add_frame(false);
}

static void step_answer(void)
{
	step_settle();
	if (cm.state != CM_REQUESTED)
		return;
	if (take_u8() != U8_MAX) {
		cm_connect(iwarp_accept);
		return;
	}
	cm.state = CM_CLOSED;
	iwarp_reject(&cm.id, "no", 2);
}

/* The rest of the sink of the oldest READ. */
static struct ib_sge expected_response(void)
{
	const struct refnic_send_wqe *wqe = refnic_sq_oldest(the_qp()->ibqp);
	struct ib_sge sink = wqe && refnic_wqe_is_read(wqe) ? wqe->remote.sink : (struct ib_sge) {};
	u32 done = the_qp()->stream.rx_read_offset;

	payload_seek(done);
	return (struct ib_sge) { sink.addr + done, sink.length - done, sink.lkey };
}

/* These two fill in a header, and return the size of a valid payload for it. */
static u32 take_tagged(struct ddp_tagged *header, enum rdmap_opcode opcode, u32 most)
{
	struct ib_sge range = write_left;

	if (opcode == RDMAP_READ_RESPONSE)
		range = expected_response();
	else if (!range.length)
		range = take_any_range();
	*header = (struct ddp_tagged) {
		ddp_control(DDP_TAGGED | (range.length <= most ? DDP_LAST : 0), opcode),
		cpu_to_be32(range.lkey), cpu_to_be64(range.addr),
	};
	most = min(most, range.length);
	if (opcode == RDMAP_WRITE)
		write_left = (struct ib_sge) { range.addr + most, range.length - most, range.lkey };
	return most;
}

static u32 take_untagged(struct ddp_untagged *header, enum rdmap_opcode opcode, u32 most)
{
	enum ddp_queue queue = opcode == RDMAP_READ_REQUEST ? DDP_QUEUE_READ :
			       opcode == RDMAP_TERMINATE ? DDP_QUEUE_TERMINATE : DDP_QUEUE_SEND;
	const struct iwarp_stream *stream = &the_qp()->stream;

	*header = (struct ddp_untagged) {
		.control = ddp_control(DDP_LAST, opcode),
		.queue = cpu_to_be32(queue),
		.msn = cpu_to_be32(stream->rx_msn[queue] + take_deviation()),
		.offset = cpu_to_be32(queue == DDP_QUEUE_SEND ? stream->rx_send_offset : 0),
	};
	if (opcode == RDMAP_SEND_INVALIDATE || opcode == RDMAP_SEND_SOLICITED_INVALIDATE)
		header->invalidate_stag = cpu_to_be32(take_any_range().lkey);
	return queue == DDP_QUEUE_SEND ? min(most, 600) : 0;
}

/* Fills in what RDMAP has behind DDP's header, and returns the size of all headers. */
static u32 take_rdmap(void *ulpdu, enum rdmap_opcode opcode)
{
	struct rdmap_read_request *request = ulpdu;
	struct ib_sge source;
	u32 size;

	if (opcode == RDMAP_TERMINATE) {
		size = take_u8() % (sizeof(struct rdmap_terminate) + 1);
		take_bytes(ulpdu + sizeof(struct ddp_untagged), size);
		return sizeof(struct ddp_untagged) + size;
	}
	if (opcode != RDMAP_READ_REQUEST)
		return ddp_header_size(ulpdu);
	source = take_any_range();
	*request = (struct rdmap_read_request) {
		.ddp = request->ddp,
		.length = cpu_to_be32(source.length),
		.source_stag = cpu_to_be32(source.lkey),
		.source_offset = cpu_to_be64(source.addr),
	};
	return sizeof(*request);
}

/* Mostly one that does not end the stream. */
static enum rdmap_opcode take_opcode(void)
{
	u8 choice = take_u8();

	if (choice >= 0xa0)
		return choice % (RDMAP_TERMINATE + 1);
	if (choice % 2 && the_qp()->stream.reads_out)
		return RDMAP_READ_RESPONSE;
	return choice < 0x70 ? RDMAP_WRITE : RDMAP_READ_REQUEST;
}

/* An FPDU with a wrong CRC has a payload that must never show in memory. */
static void step_fpdu(void)
{
	enum {
		NOT_LAST = BIT(0), PATCH = BIT(1), RESIZE = BIT(2), CORRUPT = BIT(3),
		LATER = BIT(4) | BIT(5),
	};
	enum rdmap_opcode opcode = take_opcode();
	u8 choices = take_flags();
	u32 most = take_u8() % 2 ? take_number() % SZ_16K : SZ_16K, headers, size;
	bool corrupt = (choices & CORRUPT) && the_qp()->stream.crc;
	static u8 ulpdu[MAX_ULPDU];

	if (opcode == RDMAP_WRITE || opcode == RDMAP_READ_RESPONSE)
		size = take_tagged((void *)ulpdu, opcode, most);
	else
		size = take_untagged((void *)ulpdu, opcode, most);
	headers = take_rdmap(ulpdu, opcode);
	size += headers;
	if (choices & RESIZE)
		size = (u16)(size + take_number());
	if (size > headers && corrupt)
		memset(ulpdu + headers, UNINITIALIZED, size - headers);
	else if (size > headers)
		payload_fill(ulpdu + headers, size - headers);
	ulpdu[0] ^= choices & NOT_LAST ? DDP_LAST : 0;
	if (choices & PATCH)
		take_patch(ulpdu, size);
	stream_add_fpdu(ulpdu, size, corrupt);
	if (!(choices & LATER))
		step_settle();
}

static void step_converse(void)
{
	step_settle();
	for (u8 trips = take_u8() % 4 + 1; trips; trips--) {
		stream_check_sent(true);
		step_settle();
	}
}

static void step_forget_sent(void)
{
	stream_check_sent(false);
}

static void step_tcp(void)
{
	u8 choice = take_u8() % 16;

	if (!tcp_peer.sock)
		return;
	if (choice < 13)
		tcp_peer.window = choice % 2 ? take_number() : U32_MAX;
	else if (choice == 13)
		tcp_sk(tcp_peer.sock->sk)->urg_data = TCP_URG_VALID;
	else
		tcp_peer_close(choice == 14 ? 0 : ECONNRESET);
	tcp_peer_wake();
}

void iwarp_peer_step(void)
{
	static const step_t steps[] = {
		step_fpdu, step_fpdu, step_fpdu, step_fpdu, step_fpdu, step_settle,
		step_deliver_oddly, step_converse, step_forget_sent, step_tcp, step_wait,
	};

	take_one_of(steps)();
}

void iwarp_peer_open(void)
{
	open_connection();
	add_frame(true);
	step_answer();
}

/* Also closes the consumer. A connection without a QP has to end by itself. */
void iwarp_peer_close(void)
{
	step_settle();
	stream_check_sent(false);
	consumer_close();
	iwarp_conns_forget_listener(&cm.id);
	pass_time((IWARP_CM_TIMEOUT + 1) * NSEC_PER_SEC);
	check(!tcp_peer.sock && !cm.references);
	check(cm.state != CM_CONNECTING && cm.state != CM_ESTABLISHED);
}

void fuzz_mpa(void)
{
	static const step_t steps[] = {
		step_frame, step_frame, step_answer, step_deliver_oddly, step_tcp, step_wait,
		iwarp_peer_step, consumer_step,
	};

	consumer_open(&refnic_iwarp_transport);
	open_connection();
	while (input_left())
		take_one_of(steps)();
	iwarp_peer_close();
	link_remove();
}

void fuzz_ddp(void)
{
	static const step_t steps[] = { iwarp_peer_step, iwarp_peer_step, consumer_step };

	consumer_open(&refnic_iwarp_transport);
	iwarp_peer_open();
	consumer_start();
	while (input_left())
		take_one_of(steps)();
	iwarp_peer_close();
	link_remove();
}
