// SPDX-License-Identifier: GPL-2.0
/*
 * A consumer in the kernel. Each of its requests must complete once, and in order. A buffer
 * outside the regions has the exact size of its SGE, and is freed with the completion.
 */

#include <rdma/ib_mad.h>
#include <rdma/refnic_verbs.h>

#include "consumer.h"

#define MAX_BUFFER	20000
#define RECEIVE_SIZE	1600
#define RECEIVE_ID	BIT_ULL(32)

struct posted {
	bool signalled;
	u32 invalidated_key;		/* or 0 */
	u64 size;
	struct kvec buffers[MAX_SGES];
};

/* An unsignalled request stays here until a later one completes. */
struct queue {
	u32 head, tail;
	struct posted requests[2 * QUEUE_DEPTH];
};

union send_wr {
	struct ib_send_wr wr;
	struct ib_rdma_wr rdma;
	struct ib_atomic_wr atomic;
	struct ib_ud_wr ud;
	struct ib_reg_wr reg;
	struct refnic_flush_wr flush;
};

static struct queue sends[QP_KINDS], receives[QP_KINDS];
static struct ib_mr *dma_mr;
static bool drains;

static enum qp_kind kind_of(const struct ib_qp *qp)
{
	return (uintptr_t)qp->qp_context;
}

static void request_free(struct posted *request)
{
	for (int i = 0; i < MAX_SGES; i++) {
		check_initialized(request->buffers[i].iov_base, request->buffers[i].iov_len);
		free(request->buffers[i].iov_base);
	}
}

static struct posted *queue_pop(struct queue *queue)
{
	struct posted *request = &queue->requests[queue->head++ % ARRAY_SIZE(queue->requests)];

	request_free(request);
	return request;
}

static bool queue_is_full(const struct queue *queue)
{
	return queue->tail - queue->head == ARRAY_SIZE(queue->requests);
}

/* @err is the result of the request's post. */
static void queue_push(struct queue *queue, struct posted *request, int err)
{
	if (err)
		request_free(request);
	else
		queue->requests[queue->tail++ % ARRAY_SIZE(queue->requests)] = *request;
}

static void check_completion(const struct ib_wc *wc)
{
	struct queue *queue = &(wc->wr_id & RECEIVE_ID ? receives : sends)[kind_of(wc->qp)];
	const struct posted *request;

	check((u32)wc->wr_id - queue->head < queue->tail - queue->head);
	while (queue->head != (u32)wc->wr_id)
		check(!queue_pop(queue)->signalled);
	request = queue_pop(queue);
	if (wc->status != IB_WC_SUCCESS)
		return;
	check(request->signalled);
	check(wc->opcode != IB_WC_RECV || wc->byte_len <= request->size);
	region_invalidated(wc->wc_flags & IB_WC_WITH_INVALIDATE ? wc->ex.invalidate_rkey :
								  request->invalidated_key);
}

void consumer_poll(void)
{
	struct ib_wc wc;

	ib_req_notify_cq(consumer.cq, IB_CQ_NEXT_COMP);
	while (ib_poll_cq(consumer.cq, 1, &wc))
		check_completion(&wc);
}

static struct ib_sge make_buffer(struct kvec *buffer, u32 size)
{
	*buffer = (struct kvec) { malloc(size), size };
	payload_fill(buffer->iov_base, size);
	return (struct ib_sge) { (uintptr_t)buffer->iov_base, size, dma_mr->lkey };
}

/* Buffers share about @size bytes. The CPU copies inline data, so that cannot be in a region. */
static int take_sges(struct posted *request, struct ib_sge *sges, u32 size, bool is_inline)
{
	static const u8 counts[] = { 1, 1, 1, 1, 1, 2, MAX_SGES, 0 };
	u8 choices = take_u8();
	int count = size ? counts[choices % ARRAY_SIZE(counts)] : 0;

	for (int i = 0; i < count; i++) {
		if (is_inline || !(choices & BIT(7 - i)))
			sges[i] = make_buffer(&request->buffers[i],
					      (size / count + take_deviation()) % MAX_BUFFER);
		else
			sges[i] = take_range(true);
		request->size += sges[i].length;
	}
	return count;
}

static void post_receive(struct ib_qp *qp, struct posted *request, struct ib_sge *sges, int count)
{
	struct queue *queue = &receives[kind_of(qp)];
	struct ib_recv_wr wr = { .wr_id = RECEIVE_ID | queue->tail, .sg_list = sges, count };

	request->signalled = true;
	queue_push(queue, request, queue_is_full(queue) ?: ib_post_recv(qp, &wr, NULL));
}

static void step_receive(void)
{
	struct ib_qp *qp = take_qp();
	struct ib_sge sges[MAX_SGES];
	struct posted request = {};

	post_receive(qp, &request, sges, take_sges(&request, sges, RECEIVE_SIZE, false));
}

static void post_send(struct ib_qp *qp, struct posted *request, struct ib_send_wr *wr)
{
	struct queue *queue = &sends[kind_of(qp)];

	wr->wr_id = queue->tail;
	request->signalled = wr->send_flags & IB_SEND_SIGNALED;
	queue_push(queue, request, queue_is_full(queue) ?: ib_post_send(qp, wr, NULL));
}

/* Returns the size that suits the request. */
static u32 take_destination(const struct ib_qp *qp, union send_wr *send)
{
	struct ib_sge range = take_any_range();

	if (qp->qp_type == IB_QPT_UD || qp->qp_type == IB_QPT_GSI) {
		send->ud.ah = consumer.ah;
		send->ud.remote_qpn = qp->qp_num;
		send->ud.remote_qkey = qp->qp_type == IB_QPT_GSI ? IB_QP1_QKEY : QKEY;
		return IB_MGMT_MAD_SIZE;
	}
	if (send->wr.opcode == IB_WR_FLUSH) {
		send->flush = (struct refnic_flush_wr) {
			send->wr, range.addr, range.length, range.lkey, IB_FLUSH_GLOBAL
		};
		return 0;
	}
	if (send->wr.opcode == IB_WR_ATOMIC_CMP_AND_SWP ||
	    send->wr.opcode == IB_WR_ATOMIC_FETCH_AND_ADD) {
		send->atomic.remote_addr = range.addr;
		send->atomic.rkey = range.lkey;
		return sizeof(u64);
	}
	send->rdma.remote_addr = range.addr;
	send->rdma.rkey = range.lkey;
	send->wr.ex.invalidate_rkey = range.lkey;
	return send->wr.opcode == IB_WR_ATOMIC_WRITE ? sizeof(u64) : range.length;
}

static void step_send(void)
{
	static const enum ib_wr_opcode opcodes[] = {
		IB_WR_SEND, IB_WR_RDMA_READ, IB_WR_RDMA_WRITE, IB_WR_RDMA_READ, IB_WR_SEND_WITH_INV,
		IB_WR_SEND_WITH_IMM, IB_WR_RDMA_WRITE_WITH_IMM, IB_WR_RDMA_READ_WITH_INV,
		IB_WR_ATOMIC_CMP_AND_SWP, IB_WR_ATOMIC_FETCH_AND_ADD, IB_WR_ATOMIC_WRITE,
		IB_WR_FLUSH,
	};
	static const u8 flags[] = {
		IB_SEND_SIGNALED, 0, IB_SEND_SIGNALED | IB_SEND_SOLICITED,
		IB_SEND_SIGNALED | IB_SEND_FENCE, IB_SEND_INLINE,
	};
	struct ib_qp *qp = take_qp();
	struct ib_sge sges[MAX_SGES];
	struct posted request = {};
	union send_wr send;

	memset(&send, 0, sizeof(send));
	send.wr.opcode = take_one_of(opcodes);
	send.wr.send_flags = take_one_of(flags);
	send.wr.sg_list = sges;
	send.wr.num_sge = take_sges(&request, sges, take_destination(qp, &send),
				    send.wr.send_flags & IB_SEND_INLINE);
	post_send(qp, &request, &send.wr);
}

/* All registrations and invalidations go through one QP, which keeps them in order. */
static void post_registration(enum region_kind kind)
{
	struct ib_reg_wr reg;

	if (region_prepare(kind, &reg))
		post_send(consumer.qps[QP_RC], &(struct posted) {}, &reg.wr);
}

static void step_register(void)
{
	post_registration(take_u8() % FAST_REGIONS);
}

static void step_invalidate(void)
{
	struct posted request = { .invalidated_key = region_key(take_u8() % FAST_REGIONS) };
	struct ib_send_wr wr = {
		.opcode = IB_WR_LOCAL_INV,
		.send_flags = IB_SEND_SIGNALED,
		.ex.invalidate_rkey = request.invalidated_key,
	};

	post_send(consumer.qps[QP_RC], &request, &wr);
}

void consumer_step(void)
{
	static const step_t steps[] = {
		step_send, step_send, step_send, step_receive, step_receive, step_register,
		step_invalidate, step_modify_qp,
	};

	take_one_of(steps)();
}

void consumer_open(const struct refnic_transport *transport)
{
	const struct ib_cq_init_attr cq_attr = { .cqe = QP_KINDS * 4 * QUEUE_DEPTH };
	enum refnic_drop_in drop_in = transport == &refnic_roce_transport ? REFNIC_DROP_IN_RXE :
									    REFNIC_DROP_IN_SIW;
	u8 choices = take_u8(), card = choices % 16;

	if (card == REFNIC_CARDS)
		link_add(transport, drop_in, REFNIC_CARD_NONE);
	else
		link_add(transport, REFNIC_DROP_IN_NONE, card < REFNIC_CARDS ? card : 0);
	drains = !(choices & BIT(7));
	consumer.pd = checked(ib_alloc_pd(consumer.device, 0));
	consumer.cq = checked(ib_create_cq(consumer.device, NULL, NULL, NULL, &cq_attr));
	dma_mr = consumer.pd->__internal_mr;
	consumer.other_keys[0] = dma_mr->lkey;
	memset(sends, 0, sizeof(sends));
	memset(receives, 0, sizeof(receives));
	regions_create();
	qps_create();
}

/* Once the QPs are connected. Any other receive comes from the input. */
void consumer_start(void)
{
	for (enum region_kind kind = 0; kind < FAST_REGIONS; kind++)
		post_registration(kind);
	for (enum qp_kind kind = 0; kind < QP_KINDS; kind++) {
		struct posted request = { .size = RECEIVE_SIZE };
		struct ib_sge sge;

		if (!consumer.qps[kind])
			continue;
		sge = make_buffer(request.buffers, request.size);
		post_receive(consumer.qps[kind], &request, &sge, 1);
	}
	settle();
}

/* A rule may hold a completion back for ten minutes. */
static void drain(void)
{
	for (enum qp_kind kind = 0; kind < QP_KINDS; kind++)
		if (consumer.qps[kind] && refnic_qp_state(consumer.qps[kind]) != IB_QPS_RESET)
			check(!move_qp(consumer.qps[kind], IB_QPS_ERR));
	pass_time(consumer.has_rules ? 601 * NSEC_PER_SEC : 0);
	consumer_poll();
}

static void queue_empty(struct queue *queue, bool drained)
{
	while (queue->head != queue->tail)
		check(!queue_pop(queue)->signalled || !drained);
}

/* For a QP that has been reset, which discards its requests and their completions. */
void consumer_forget(const struct ib_qp *qp)
{
	queue_empty(&sends[kind_of(qp)], false);
	queue_empty(&receives[kind_of(qp)], false);
}

void consumer_close(void)
{
	if (drains)
		drain();
	qps_destroy();
	for (enum qp_kind kind = 0; kind < QP_KINDS; kind++) {
		queue_empty(&sends[kind], drains);
		queue_empty(&receives[kind], drains);
	}
	regions_destroy();
	ib_destroy_cq(consumer.cq);
	ib_dealloc_pd(consumer.pd);
}
