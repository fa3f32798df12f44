// SPDX-License-Identifier: GPL-2.0
/*
 * The send buffer of a UC QP. Like a socket's, it limits what the host holds of the QP's packets.
 *
 * A socket learns from a destructor that an skb has gone, but our skbs know nothing of their QP.
 * So the QP builds its packets in a ring of pages of its own, and uses a page again only when
 * it has the last reference. That covers the qdisc and the netdev, and behind lo or a veth also
 * the queue of the receiving QP. Nothing announces that a page is free, so the engine polls.
 *
 * lo and a veth deliver on the CPU that sent, so packets from another CPU could overtake, and
 * cost the message. There the engine sends from a new CPU only when all pages are free.
 */

#include "roce.h"

/* With all its pages, a QP fills half of a local peer's queue at most. */
#define ROCE_SNDBUF_PAGE_PACKETS	(ROCE_RX_QUEUE_LIMIT / 2 / ROCE_SNDBUF_PAGES)
#define ROCE_SNDBUF_MIN_POLL		(20 * NSEC_PER_USEC)
/* An idle QP then frees its pages, and one whose packets are stuck goes on with new ones. */
#define ROCE_SNDBUF_TIMEOUT		HZ

static bool roce_page_is_free(const struct page_frag *frag)
{
	return !frag->page || page_ref_count(frag->page) == 1;
}

static bool roce_sndbuf_is_empty(const struct roce_sndbuf *buf)
{
	for (unsigned int i = 0; i < ROCE_SNDBUF_PAGES; i++)
		if (!roce_page_is_free(&buf->pages[i]))
			return false;
	return true;
}

static bool roce_sndbuf_keeps_order(struct roce_sndbuf *buf)
{
	if (buf->cpu != smp_processor_id() && buf->cpu_delivers && !roce_sndbuf_is_empty(buf))
		return false;
	buf->cpu = smp_processor_id();
	return true;
}

/* The longer the host has taken, the longer the next wait. */
static void roce_sndbuf_poll(struct roce_qp *qp)
{
	struct roce_sndbuf *buf = &qp->sndbuf;
	ktime_t now = ktime_get();

	buf->waiting_since = buf->waiting_since ?: now;
	refnic_engine_kick_at_ktime(qp->ibqp, now + ROCE_SNDBUF_MIN_POLL +
				    ((now - buf->waiting_since) >> 2));
}

/* Makes the transmit path use a page that has room for a packet of @size bytes. */
static bool roce_sndbuf_reserve(struct roce_qp *qp, u32 size)
{
	struct roce_sndbuf *buf = &qp->sndbuf;
	struct page_frag *frag = qp->tx.page;

	if (frag && buf->packets < ROCE_SNDBUF_PAGE_PACKETS &&
	    frag->offset + ROCE_CRC_ALIGN + size <= frag->size)
		return true;
	if (!roce_tx_flush(qp))
		return false;

	/* The lowest free page, so that a QP with little in flight needs few. */
	for (frag = buf->pages; frag < buf->pages + ROCE_SNDBUF_PAGES; frag++) {
		if (roce_page_is_free(frag)) {
			frag->offset = 0;
			buf->packets = 0;
			qp->tx.page = frag;
			return true;
		}
	}
	return false;
}

/* As roce_tx_begin(). On false, the engine will run again. */
bool roce_sndbuf_begin(struct roce_qp *qp, struct roce_packet *pkt)
{
	struct roce_sndbuf *buf = &qp->sndbuf;

	if (!roce_sndbuf_keeps_order(buf) || !roce_sndbuf_reserve(qp, roce_wire_size(pkt))) {
		roce_sndbuf_poll(qp);
		return false;
	}
	buf->waiting_since = 0;
	buf->expires = jiffies + ROCE_SNDBUF_TIMEOUT;
	pkt->segs = min_t(u32, pkt->segs, ROCE_SNDBUF_PAGE_PACKETS - buf->packets);
	return roce_tx_begin(qp, pkt);
}

void roce_sndbuf_commit(struct roce_qp *qp, const struct roce_packet *pkt)
{
	roce_tx_commit(qp, pkt);
	qp->sndbuf.packets += pkt->segs;
}

/* Skbs and packets that have stalled keep their own references. */
void roce_sndbuf_release(struct roce_qp *qp)
{
	struct roce_sndbuf *buf = &qp->sndbuf;

	for (struct page_frag *frag = buf->pages; frag < buf->pages + ROCE_SNDBUF_PAGES; frag++)
		if (frag->page)
			put_page(frag->page);
	*buf = (struct roce_sndbuf) {};
	qp->tx.page = NULL;
}

/* After the requester, while the QP still has its route. One that waits has asked for a run. */
void roce_sndbuf_end_run(struct roce_qp *qp)
{
	if (!qp->tx.page)
		return;
	if (qp->route.dst)
		qp->sndbuf.cpu_delivers = roce_route_delivers_on_cpu(&qp->route);
	if (time_before(jiffies, qp->sndbuf.expires))
		refnic_engine_kick_at(qp->ibqp, qp->sndbuf.expires);
	else
		roce_sndbuf_release(qp);
}
