// SPDX-License-Identifier: GPL-2.0
/*
 * A connection has three large buffers: one that gathers an arriving FPDU, the page of its
 * batches, and the page into which its socket has copied the MPA frame. It gets each when it has
 * a use for it, and frees them once it has been idle.
 */

#include "iwarp.h"

#include <linux/memcontrol.h>
#include <linux/sched/mm.h>

#define IWARP_IDLE_TIME	HZ

/* In the task that connects the QP, whose memory cgroup is to pay for a process's buffer. */
void iwarp_buffers_init(struct iwarp_qp *qp)
{
	qp->used_at = jiffies;
	qp->memcg = qp->ibqp->uobject ? get_mem_cgroup_from_mm(current->mm) : NULL;
}

/* On false the data stays in the socket, and the engine will run again. */
bool iwarp_buffers_alloc_rx(struct iwarp_qp *qp)
{
	/* Writeback may be waiting for this QP, or for the worker that runs it. */
	unsigned int flags = memalloc_flags_save(refnic_qp_memalloc(qp->ibqp) ? PF_MEMALLOC :
										PF_MEMALLOC_NOIO);
	struct mem_cgroup *old = set_active_memcg(qp->memcg);

	qp->rx_fpdu = kvmalloc(IWARP_MAX_FPDU,
			       GFP_KERNEL | __GFP_NOWARN | (qp->memcg ? __GFP_ACCOUNT : 0));
	set_active_memcg(old);
	memalloc_flags_restore(flags);
	qp->stream.rx_nomem = !qp->rx_fpdu;
	if (qp->rx_fpdu)
		return true;
	refnic_qp_log(qp->ibqp, "arriving data waits: there is no memory for its buffer");
	refnic_engine_kick_at(qp->ibqp, jiffies + IWARP_BACKOFF);
	return false;
}

static void iwarp_buffers_free_rx(struct iwarp_qp *qp)
{
	kvfree(qp->rx_fpdu);
	qp->rx_fpdu = NULL;
}

/* Skbs keep their own references. */
static void iwarp_buffers_free_frag(struct page_frag *frag)
{
	if (frag->page)
		put_page(frag->page);
	*frag = (struct page_frag) {};
}

/* At the end of each run. A QP that reclaim depends on keeps what it has. */
void iwarp_buffers_expire(struct iwarp_qp *qp)
{
	struct iwarp_conn *conn = qp->conn;
	struct sock *sk = conn->sock->sk;

	if ((!qp->rx_fpdu && !conn->batch.page && !sk->sk_frag.page) ||
	    refnic_qp_memalloc(qp->ibqp))
		return;
	if (time_before(jiffies, qp->used_at + IWARP_IDLE_TIME)) {
		refnic_engine_kick_at(qp->ibqp, qp->used_at + IWARP_IDLE_TIME);
		return;
	}

	if (!qp->stream.rx_length && !qp->stream.rx_blocked)
		iwarp_buffers_free_rx(qp);
	if (conn->batch_sent == conn->batch.offset) {
		iwarp_buffers_free_frag(&conn->batch);
		conn->batch_sent = 0;
	}
	lock_sock(sk);
	iwarp_buffers_free_frag(&sk->sk_frag);
	release_sock(sk);
}

/* The batch is the connection's, which may still have to send it. */
void iwarp_buffers_exit(struct iwarp_qp *qp)
{
	iwarp_buffers_free_rx(qp);
	mem_cgroup_put(qp->memcg);
}
