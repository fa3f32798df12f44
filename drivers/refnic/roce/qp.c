// SPDX-License-Identifier: GPL-2.0
/*
 * A RoCE QP: one run of its engine, and its teardown.
 *
 * Before it calls roce_qp_exit(), the core has taken the QP out of its table, stopped the
 * engine and its timers, and waited for an RCU grace period. So the hook in rx.c can queue no
 * more skbs. Skbs that were sent hold only pages of their own, and need no wait. What is left
 * is to send a delayed ACK, and to free the queued skbs, the unsent packets, the send
 * buffer and the route. The engine is paused for that only to become its owner. Resuming does
 * not restart it.
 */

#include <linux/sched/mm.h>

#include "roce.h"

#define ROCE_MAX_PAGE_WAIT	(HZ / 10)

static bool roce_qp_connected(const struct roce_qp *qp)
{
	return qp->ibqp->qp_type == IB_QPT_RC || qp->ibqp->qp_type == IB_QPT_UC;
}

int roce_qp_init(struct ib_qp *ibqp)
{
	struct roce_qp *qp = to_roce_qp(ibqp);

	qp->ibqp = ibqp;
	roce_tx_init(qp);
	skb_queue_head_init(&qp->rx_queue);
	__skb_queue_head_init(&qp->rx_batch);
	return 0;
}

/* Adds the packets that have been queued to the engine's batch. */
static void roce_qp_take_batch(struct roce_qp *qp)
{
	spin_lock_bh(&qp->rx_queue.lock);
	skb_queue_splice_tail_init(&qp->rx_queue, &qp->rx_batch);
	qp->rx_waiting = 0;
	spin_unlock_bh(&qp->rx_queue.lock);
}

void roce_qp_purge(struct roce_qp *qp)
{
	roce_qp_take_batch(qp);
	__skb_queue_purge(&qp->rx_batch);
	kfree_skb(qp->rx_deferred);
	qp->rx_deferred = NULL;
	qp->page_wait.running = false;
	roce_tx_discard(&qp->tx);
	roce_sndbuf_release(qp);
	roce_route_forget(&qp->route);
	roce_debug_purge(qp);
}

void roce_qp_exit(struct ib_qp *ibqp)
{
	struct roce_qp *qp = to_roce_qp(ibqp);

	refnic_engine_pause(ibqp);
	roce_ack_flush(qp);
	roce_qp_purge(qp);
	refnic_engine_resume(ibqp);
}

static enum roce_counter roce_qp_dispatch(struct roce_qp *qp, struct roce_packet *pkt,
					  const struct roce_parser *in)
{
	if (!roce_qp_receiving(qp))
		return ROCE_DROP_QP_STATE;
	if (!roce_qp_connected(qp))
		return roce_datagram_receive(qp, pkt, in);
	if (unlikely(in->marked) && in->part.index > in->part.seen)
		roce_dcqcn_on_mark(qp, pkt);
	if (unlikely(pkt->opcode == ROCE_OPCODE_CNP)) {
		if (INET_ECN_is_not_ect(qp->path.traffic_class))
			return ROCE_DROP_OPCODE;
		roce_dcqcn_on_cnp(qp);
		return ROCE_NOT_DROPPED;
	}
	if (qp->ibqp->qp_type == IB_QPT_UC)
		return roce_uc_receive(qp, pkt);
	if ((pkt->opcode & ROCE_OPCODE_SERVICE) != IB_OPCODE_RC)
		return ROCE_DROP_OPCODE;
	return pkt->flags & ROCE_RESPONSE ? roce_requester_receive(qp, pkt) :
					    roce_responder_receive(qp, pkt);
}

/*
 * Whether an RC packet that has met a page fault may wait for the page. The peer hears nothing
 * meanwhile, so the wait is half of what a peer with our own timeout and retries would bear.
 */
bool roce_qp_may_defer(struct roce_qp *qp, u32 psn)
{
	struct roce_page_wait *wait = &qp->page_wait;
	unsigned long ticks = ROCE_MAX_PAGE_WAIT;

	if (qp->attr.timeout)
		ticks = min(ticks, qp->timeout_ticks * (qp->attr.retry_cnt + 1) / 2);
	if (!wait->running || wait->psn != psn)
		*wait = (struct roce_page_wait) { .psn = psn, .end = jiffies + ticks };
	wait->running = time_before(jiffies, wait->end);
	if (wait->running)
		refnic_engine_kick_at(qp->ibqp, wait->end);
	return wait->running;
}

/*
 * Keeps an skb whose packet @index has met a page fault, and so holds up all behind it. The next
 * run begins with that packet. Only an injected fault can bring a second such skb.
 */
static noinline void roce_qp_defer(struct roce_qp *qp, struct sk_buff *skb, u16 index)
{
	struct roce_skb_cb *part = roce_skb_cb(skb);

	if (qp->rx_deferred) {
		roce_drop(qp->ibqp->device, ROCE_DROP_PAGE_FAULT, 1);
		kfree_skb(skb);
		return;
	}
	part->offset += (u16)(index - part->index) * part->gso_size;
	part->index = index;
	qp->rx_deferred = skb;
}

/* Consumes @skb, and returns how many packets it had for the QP. */
unsigned int roce_qp_receive_skb(struct roce_qp *qp, struct sk_buff *skb)
{
	struct ib_device *ibdev = qp->ibqp->device;
	struct roce_parser in;
	unsigned int packets;

	roce_parse_begin(&in, skb);
	packets = DIV_ROUND_UP(in.part.end - in.part.offset, in.part.gso_size);
	if (roce_qp_connected(qp) && !roce_path_matches(&qp->path, &in.outer)) {
		roce_drop(ibdev, ROCE_DROP_SOURCE, packets);
		in.part.offset = in.part.end;
	}
	while (in.part.offset < in.part.end) {
		u16 first = in.part.index;
		struct roce_packet pkt;
		enum roce_counter why = roce_parse_next(&in, ibdev, &pkt) ?:
					roce_qp_dispatch(qp, &pkt, &in);

		if (likely(!why))
			continue;
		if (why == ROCE_DEFERRED) {
			roce_parse_end(&in);
			roce_skb_cb(skb)->seen = in.part.index;
			roce_qp_defer(qp, skb, first);
			return packets;
		}
		roce_drop(ibdev, why, (u16)(in.part.index - first));
	}
	roce_parse_end(&in);
	consume_skb(skb);
	return packets;
}

/* Returns true if it has used up its budget. */
static bool roce_qp_receive(struct roce_qp *qp)
{
	struct sk_buff *skb = qp->rx_deferred;
	unsigned int packets = 0;

	if (unlikely(skb)) {
		qp->rx_deferred = NULL;
		packets = roce_qp_receive_skb(qp, skb);
		if (!qp->rx_deferred)
			qp->page_wait.running = false;
	}
	while (likely(!qp->rx_deferred)) {
		if (packets >= ROCE_BUDGET)
			return true;
		/* If the lockless test misses a new skb, that skb's kick causes another run. */
		if (skb_queue_empty(&qp->rx_batch) && !skb_queue_empty_lockless(&qp->rx_queue))
			roce_qp_take_batch(qp);

		skb = __skb_dequeue(&qp->rx_batch);
		if (!skb)
			return false;
		packets += refnic_has_faults(qp->ibqp->device) ? roce_debug_receive(qp, skb) :
								 roce_qp_receive_skb(qp, skb);
	}
	return false;
}

static bool roce_qp_send(struct roce_qp *qp)
{
	bool more = false;

	if (qp->ibqp->qp_type != IB_QPT_RC)
		return roce_qp_connected(qp) ? roce_uc_send(qp) : roce_datagram_send(qp);
	if (!roce_qp_receiving(qp))
		return false;

	/* The two share the rate limiter, and a peer's READs must not starve the requester. */
	if (unlikely(qp->dcqcn.limited && qp->dcqcn.requester_first))
		more = roce_requester_send(qp);
	more |= roce_responder_send(qp);
	return roce_requester_send(qp) || more;
}

/* One run. It receives first, so that no timeout expires whose ACK is already in the queue. */
bool roce_qp_progress(struct ib_qp *ibqp)
{
	/* The IP stack needs the reserves too: for a route, a neighbour, or segmentation. */
	unsigned int flags = memalloc_flags_save(refnic_qp_memalloc(ibqp) ? PF_MEMALLOC : 0);
	struct roce_qp *qp = to_roce_qp(ibqp);
	bool more = roce_qp_receive(qp);

	roce_debug_run(qp);
	more |= roce_qp_send(qp);
	roce_tx_finish(qp);
	memalloc_flags_restore(flags);
	return more;
}
