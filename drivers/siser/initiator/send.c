// SPDX-License-Identifier: GPL-2.0
/*
 * Sending PDUs. Headers are copied into a premapped ring, so a task can end and
 * be reused whether or not its SEND has completed. Only a SEND that reads the
 * command's own buffer holds its task, and only that one must be signalled.
 */

#include "siser.h"

#define CREATE_TRACE_POINTS
#include <trace/events/siser.h>

#define SISER_HEADER_SLOT	128
#define SISER_SIGNAL_EVERY	32
/* Room that commands leave for NOPs, task management and logout. */
#define SISER_CONTROL_SENDS	32

static_assert(sizeof(struct siser_pdu) <= SISER_HEADER_SLOT);

struct siser_tx {
	struct ib_send_wr wr;
	struct ib_sge sge[SISER_SEND_SGES];
	struct ib_cqe cqe;
	struct siser_pdu *pdu;
	struct siser_task *holder;
	u32 next;		/* the ring's position after this SEND */
};

static void siser_send_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct siser_tx *tx = container_of(wc->wr_cqe, struct siser_tx, cqe);
	struct siser_link *link = cq->cq_context;
	struct siser_task *holder = tx->holder;

	if (unlikely(wc->status != IB_WC_SUCCESS)) {
		siser_link_fail_wc(link, "send", wc);
		return;
	}

	/* Gives up @tx and all before it. Pairs with siser_send_free(). */
	smp_store_release(&link->send.done, tx->next);
	if (holder) {
		spin_lock(&link->conn->session->back_lock);
		siser_task_drop(holder, SISER_HOLD_SEND);
		spin_unlock(&link->conn->session->back_lock);
	}
}

int siser_send_create(struct siser_link *link, unsigned int tasks)
{
	struct siser_send_ring *ring = &link->send;
	unsigned int i;
	int err;

	ring->size = 2 * roundup_pow_of_two(umax(tasks, SISER_MAX_DATA_OUTS));
	ring->tx = kvcalloc(ring->size, sizeof(*ring->tx), GFP_KERNEL);
	if (!ring->tx)
		return -ENOMEM;

	err = siser_arena_create(&ring->headers, link->pd, ring->size,
				 SISER_HEADER_SLOT, DMA_TO_DEVICE);
	if (err)
		return err;

	for (i = 0; i < ring->size; i++) {
		struct siser_tx *tx = &ring->tx[i];

		tx->pdu = siser_arena_slot(&ring->headers, link->pd, i, &tx->sge[0]);
		tx->sge[0].length = sizeof(*tx->pdu);
		tx->cqe.done = siser_send_done;
		tx->wr.wr_cqe = &tx->cqe;
		tx->wr.opcode = IB_WR_SEND;
		tx->wr.sg_list = tx->sge;
	}
	return siser_arena_create(&ring->text, link->pd, 1,
				  ISCSI_DEF_MAX_RECV_SEG_LEN, DMA_TO_DEVICE);
}

void siser_send_destroy(struct siser_link *link)
{
	siser_arena_destroy(&link->send.text, link->pd);
	siser_arena_destroy(&link->send.headers, link->pd);
	kvfree(link->send.tx);
}

static u32 siser_send_free(struct siser_link *link)
{
	lockdep_assert_held(&link->conn->session->frwd_lock);
	/* Pairs with siser_send_done(). */
	return link->send.size - (link->send.posted - smp_load_acquire(&link->send.done));
}

bool siser_send_has_room(struct siser_link *link, unsigned int pdus)
{
	return siser_send_free(link) >= pdus + SISER_CONTROL_SENDS;
}

static struct siser_tx *siser_tx_begin(struct siser_link *link)
{
	struct siser_send_ring *ring = &link->send;
	struct siser_tx *tx = &ring->tx[ring->posted & (ring->size - 1)];

	tx->next = ++ring->posted;
	tx->holder = NULL;
	tx->wr.next = NULL;
	tx->wr.num_sge = 1;
	tx->wr.send_flags = 0;
	ib_dma_sync_single_for_cpu(link->qp->device, tx->sge[0].addr,
				   sizeof(*tx->pdu), DMA_TO_DEVICE);
	tx->pdu->iser = (struct iser_ctrl) { .flags = ISCSI_CTRL };
	return tx;
}

static void siser_tx_end(struct siser_link *link, struct siser_tx *tx)
{
	const struct iscsi_hdr *bhs = &tx->pdu->bhs;

	siser_debug(SISER_DEBUG_PDU, link, "sent opcode 0x%02x, ITT 0x%x, %u data bytes\n",
		    bhs->opcode & ISCSI_OPCODE_MASK, get_itt(bhs->itt), ntoh24(bhs->dlength));
	ib_dma_sync_single_for_device(link->qp->device, tx->sge[0].addr,
				      sizeof(*tx->pdu), DMA_TO_DEVICE);
}

/* Of a chain only the last SEND is signalled, and only now and then. A bare one is inline. */
static void siser_tx_signal(struct siser_link *link, struct siser_tx *last)
{
	if (last->holder || last->next - link->send.signalled >= SISER_SIGNAL_EVERY) {
		last->wr.send_flags = IB_SEND_SIGNALED;
		link->send.signalled = last->next;
	}
	if (last->wr.num_sge == 1 && link->send.inline_headers)
		last->wr.send_flags |= IB_SEND_INLINE;
}

static int siser_tx_add_data(struct siser_tx *tx, const struct siser_task *st,
			     u32 offset, u32 length)
{
	int sges = rdma_handover_sges(st->io, offset, length, &tx->sge[1],
				      st->link->send.max_sges - 1);

	if (sges < 0)
		return sges;

	tx->wr.num_sge += sges;
	return 0;
}

static void siser_advertise(const struct siser_task *st, struct iser_ctrl *iser)
{
	const struct iscsi_task *task = st->task;
	u64 addr;
	u32 key = rdma_handover_key(st->io, &addr);

	if (task->sc->sc_data_direction == DMA_FROM_DEVICE) {
		iser->flags |= ISER_RSV;
		iser->read_stag = cpu_to_be32(key);
		iser->read_va = cpu_to_be64(addr);
	} else {
		/* Targets take the address as that of the first solicited byte. */
		addr += task->imm_count + task->unsol_r2t.data_length;
		iser->flags |= ISER_WSV;
		iser->write_stag = cpu_to_be32(key);
		iser->write_va = cpu_to_be64(addr);
	}
}

static int siser_build_command(struct siser_task *st, struct siser_tx *tx)
{
	u32 immediate = st->task->imm_count;

	tx->pdu->bhs = st->bhs;
	if (st->io && !st->send_only)
		siser_advertise(st, &tx->pdu->iser);
	siser_tx_end(st->link, tx);
	return immediate ? siser_tx_add_data(tx, st, 0, immediate) : 0;
}

static int siser_build_data_out(struct siser_task *st, struct siser_tx *tx)
{
	struct iscsi_r2t_info *burst = &st->task->unsol_r2t;
	u32 offset = burst->data_offset + burst->sent;

	iscsi_prep_data_out_pdu(st->task, burst, (struct iscsi_data *)&tx->pdu->bhs);
	burst->sent += burst->data_count;
	siser_tx_end(st->link, tx);
	return siser_tx_add_data(tx, st, offset, burst->data_count);
}

/*
 * Posts the registration, the command and its Data-Out PDUs as one chain. Part
 * of a chain may run after an error, so then the task is left to the teardown.
 */
void siser_send_command(struct siser_task *st)
{
	struct siser_link *link = st->link;
	struct siser_tx *first = siser_tx_begin(link);
	struct siser_tx *last = first;
	unsigned int i;
	int err;

	err = siser_build_command(st, first);
	for (i = 1; !err && i < st->pdus; i++) {
		struct siser_tx *tx = siser_tx_begin(link);

		err = siser_build_data_out(st, tx);
		last->wr.next = &tx->wr;
		last = tx;
	}
	if (last->wr.num_sge > 1) {
		last->holder = st;
		st->holds |= SISER_HOLD_SEND;
	}
	siser_tx_signal(link, last);
	trace_siser_command(link->qp->qp_num, (__force u32)st->bhs.itt, st->io, first->wr.wr_id);

	if (!err)
		err = st->io ? rdma_handover_post(st->io, &first->wr) :
			       ib_post_send(link->qp, &first->wr, NULL);
	if (unlikely(err))
		siser_link_fail(link, "cannot post a command: %pe", ERR_PTR(err));
}

/*
 * One buffer serves all Login and Text requests. The next one follows the
 * response to the last, and by then the target would discard a retransmission.
 */
static void siser_tx_add_text(struct siser_link *link, struct siser_tx *tx,
			      const struct iscsi_task *task)
{
	struct ib_device *device = link->qp->device;
	struct ib_sge *sge = &tx->sge[1];
	void *text = siser_arena_slot(&link->send.text, link->pd, 0, sge);

	sge->length = task->data_count;
	ib_dma_sync_single_for_cpu(device, sge->addr, sge->length, DMA_TO_DEVICE);
	memcpy(text, task->data, sge->length);
	ib_dma_sync_single_for_device(device, sge->addr, sge->length, DMA_TO_DEVICE);
	tx->wr.num_sge = 2;
}

/* As above, a failure is the link's: the task is sent as far as libiscsi knows. */
void siser_send_control(struct siser_task *st)
{
	struct siser_link *link = st->link;
	struct siser_tx *tx;
	int err;

	if (!siser_send_free(link)) {
		siser_link_fail(link, "the target takes no more PDUs");
		return;
	}

	tx = siser_tx_begin(link);
	tx->pdu->bhs = st->bhs;
	if (st->task->data_count)
		siser_tx_add_text(link, tx, st->task);
	siser_tx_end(link, tx);
	siser_tx_signal(link, tx);

	err = ib_post_send(link->qp, &tx->wr, NULL);
	if (err)
		siser_link_fail(link, "cannot post a control PDU: %pe", ERR_PTR(err));
}
