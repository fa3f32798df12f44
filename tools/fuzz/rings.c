// SPDX-License-Identifier: GPL-2.0
/*
 * A process on a link of the type rxe. It posts through its mapped rings, and overwrites any of
 * their bytes between two steps of the driver. RoCE's peer gives the requests something to do.
 */

#include "consumer/consumer.h"
#include "refnic/core/core.h"

#define SEND_OPCODES	(IB_WR_ATOMIC_WRITE + 1)

static struct uverbs_attr_bundle command;
static struct ib_mw *windows[ARRAY_SIZE(consumer.other_keys)];

static struct refnic_ring *cq_ring(void)
{
	return &to_refnic_cq(consumer.cq)->ring;
}

static struct refnic_ring *receive_ring(struct ib_qp *qp)
{
	return qp->srq ? &to_refnic_srq(qp->srq)->ring : &to_refnic_qp(qp)->rq;
}

static struct refnic_ring *take_ring(void)
{
	struct ib_qp *qp = take_qp();
	struct refnic_ring *rings[] = { &to_refnic_qp(qp)->sq.ring, receive_ring(qp), cq_ring() };

	return take_one_of(rings);
}

/* Returns the slot at the process's index, emptied, and moves that index on. */
static void *produce(const struct refnic_ring *ring)
{
	u32 *index = &ring->mapped->buf->producer_index;
	void *slot = refnic_mapped_slot(ring, *index);

	*index = (*index + 1) & ring->mask;
	return memset(slot, 0, ring->mapped->stride);
}

static void take_sges(struct rxe_dma_info *dma)
{
	dma->num_sge = (take_flags() + 1) % (MAX_SGES + 1);
	for (u32 i = 0; i < dma->num_sge; i++) {
		struct ib_sge range = take_any_range();

		dma->sge[i] = (struct rxe_sge) { range.addr, range.length, range.lkey };
	}
	dma->num_sge += take_deviation();
}

/* @key is that of a window. */
static void take_bind(struct rxe_send_wr *wr, const struct ib_sge *range, u32 *key)
{
	wr->wr.mw.addr = range->addr;
	wr->wr.mw.length = range->length;
	wr->wr.mw.mr_lkey = range->lkey;
	wr->wr.mw.access = (IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE) ^ take_flags();
	wr->wr.mw.mw_rkey = *key;
	*key += take_u8() % 2;
	wr->wr.mw.rkey = *key;
}

static void take_destination(struct rxe_send_wr *wr, const struct ib_qp *qp)
{
	struct ib_sge range = take_any_range();

	wr->ex.invalidate_rkey = range.lkey;
	if (qp->qp_type == IB_QPT_UD) {
		wr->wr.ud.remote_qpn = qp->qp_num;
		wr->wr.ud.remote_qkey = QKEY;
		wr->wr.ud.ah_num = to_refnic_ah(consumer.ah)->number ^ take_flags();
		memcpy(&wr->wr.ud.av.grh.dgid, &source_gid.gid, sizeof(source_gid.gid));
	} else if (wr->opcode == IB_WR_BIND_MW) {
		take_bind(wr, &range, &consumer.other_keys[take_u8() % ARRAY_SIZE(windows)]);
	} else if (wr->opcode == IB_WR_FLUSH) {
		wr->wr.flush.remote_addr = range.addr;
		wr->wr.flush.rkey = range.lkey;
		wr->wr.flush.type = IB_FLUSH_GLOBAL ^ take_flags();
	} else {
		wr->wr.rdma.remote_addr = range.addr;
		wr->wr.rdma.rkey = range.lkey;
		wr->wr.atomic.rkey = range.lkey;
	}
}

static void ring_doorbell(struct ib_qp *qp)
{
	ib_post_send(qp, NULL, NULL);
}

static void step_send(void)
{
	enum { INLINE = 0x03, PATCH = 0x0c, NO_DOORBELL = 0x30, BURST = 0xc0 };
	struct ib_qp *qp = take_qp();
	const struct refnic_ring *ring = &to_refnic_qp(qp)->sq.ring;
	struct rxe_send_wqe *wqe = produce(ring);
	u8 choices = take_flags();

	wqe->wr.opcode = take_u8() % SEND_OPCODES;
	wqe->wr.send_flags = IB_SEND_SIGNALED ^ take_flags();
	take_destination(&wqe->wr, qp);
	if (choices & INLINE)
		wqe->dma.length = take_number();
	else
		take_sges(&wqe->dma);
	if (choices & PATCH)
		take_patch(wqe, ring->mapped->stride);

	for (u8 copies = choices & BURST ? take_u8() % ring->depth : 0; copies; copies--) {
		ring_doorbell(qp);
		memcpy(produce(ring), wqe, ring->mapped->stride);
	}
	if (!(choices & NO_DOORBELL))
		ring_doorbell(qp);
}

static void bind_windows(void)
{
	struct ib_qp *qp = consumer.qps[QP_RC];

	for (size_t i = 0; i < ARRAY_SIZE(windows); i++) {
		struct rxe_send_wqe *wqe = produce(&to_refnic_qp(qp)->sq.ring);
		struct ib_sge range = take_range(true);

		wqe->wr.opcode = IB_WR_BIND_MW;
		take_bind(&wqe->wr, &range, &consumer.other_keys[i]);
	}
	ring_doorbell(qp);
}

static void step_doorbell(void)
{
	ring_doorbell(take_qp());
}

static void step_receive(void)
{
	struct rxe_recv_wqe *wqe = produce(receive_ring(take_qp()));

	take_sges(&wqe->dma);
}

static void step_poll(void)
{
	struct rxe_queue_buf *buf = cq_ring()->mapped->buf;

	buf->consumer_index = buf->producer_index;
	ib_req_notify_cq(consumer.cq, take_u8() % 2 ? IB_CQ_SOLICITED : IB_CQ_NEXT_COMP);
}

static void step_overwrite_header(void)
{
	struct rxe_queue_buf *buf = take_ring()->mapped->buf;
	u32 *fields[] = {
		&buf->producer_index, &buf->consumer_index, &buf->index_mask, &buf->log2_elem_size,
	};
	u32 *field = take_one_of(fields);

	*field += take_number();
}

/* The slots before the process's index are those that the driver has yet to read. */
static void step_overwrite_slot(void)
{
	const struct refnic_ring *ring = take_ring();

	take_patch(refnic_mapped_slot(ring, ring->mapped->buf->producer_index - 1 - take_u8()),
		   ring->mapped->stride);
}

static void step_resize(void)
{
	struct ib_srq_attr attr = { .max_wr = take_number() };

	if (!consumer.srq || take_u8() % 2) {
		refnic_resize_cq(consumer.cq, attr.max_wr, consumer.udata);
		return;
	}
	attr.srq_limit = take_u8();
	consumer.device->ops.modify_srq(consumer.srq, &attr, take_u8() % 4, consumer.udata);
}

/* What ib_uverbs does to make an object. */
#define new_object(type) ({						\
	struct type *__object = rdma_zalloc_drv_obj(consumer.device, type);	\
									\
	__object->device = consumer.device;				\
	__object;							\
})

static void open_context(void)
{
	static union {
		struct rxe_create_qp_resp qp;
		struct mminfo srq;
	} response;
	static struct rxe_modify_srq_cmd request;

	request.mmap_info_addr = (uintptr_t)&response.srq;
	command.driver_udata = (struct ib_udata) {
		(void __user *)&request, (void __user *)&response, sizeof(request), sizeof(response)
	};
	command.context = new_object(ib_ucontext);
	consumer.udata = &command.driver_udata;
	check(!refnic_alloc_ucontext(command.context, consumer.udata));
}

static void process_open(void)
{
	u8 choices = take_u8();
	struct ib_cq_init_attr cq_attr = { .cqe = choices & BIT(0) ? 3 : 8 * QUEUE_DEPTH };
	struct ib_srq_init_attr srq_attr = { .attr = { QUEUE_DEPTH, MAX_SGES } };

	open_context();
	consumer.pd = new_object(ib_pd);
	check(!consumer.device->ops.alloc_pd(consumer.pd, consumer.udata));
	consumer.cq = new_object(ib_cq);
	check(!refnic_create_cq(consumer.cq, &cq_attr, &command));
	if (choices & BIT(1))
		consumer.srq = checked(ib_create_srq_user(consumer.pd, &srq_attr, NULL,
							  consumer.udata));
	for (size_t i = 0; i < ARRAY_SIZE(windows); i++) {
		windows[i] = new_object(ib_mw);
		windows[i]->pd = consumer.pd;
		windows[i]->type = IB_MW_TYPE_1 + i;
		check(!consumer.device->ops.alloc_mw(windows[i], consumer.udata));
		consumer.other_keys[i] = windows[i]->rkey;
	}
	regions_create();
	qps_create();
}

static void process_close(void)
{
	check_initialized(cq_ring()->mapped->buf, cq_ring()->mapped->size);
	qps_destroy();
	for (size_t i = 0; i < ARRAY_SIZE(windows); i++) {
		check(!consumer.device->ops.dealloc_mw(windows[i]));
		kfree(windows[i]);
	}
	regions_destroy();
	check(!consumer.srq || !ib_destroy_srq_user(consumer.srq, consumer.udata));
	check(!ib_destroy_cq_user(consumer.cq, consumer.udata));
	check(!ib_dealloc_pd_user(consumer.pd, consumer.udata));
	refnic_dealloc_ucontext(command.context);
	kfree(command.context);
	check(!atomic64_read(&current->mm->pinned_vm));
}

void fuzz_rings(void)
{
	static const step_t steps[] = {
		step_send, step_send, step_send, step_receive, step_doorbell, step_poll,
		step_overwrite_header, step_overwrite_slot, step_resize, step_modify_qp,
		roce_peer_step, roce_peer_step, roce_peer_step, settle,
	};

	link_add(&refnic_roce_transport, REFNIC_DROP_IN_RXE, REFNIC_CARD_NONE);
	process_open();
	roce_peer_open();
	bind_windows();
	while (input_left())
		take_one_of(steps)();
	settle();
	process_close();
	link_remove();
}
