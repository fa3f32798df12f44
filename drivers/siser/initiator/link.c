// SPDX-License-Identifier: GPL-2.0
/*
 * The life of an RDMA connection, which iscsid sees as an endpoint.
 *
 * Whatever ends a link queues close_work, and only that frees its resources.
 * It needs nothing from iscsid or from the peer. It destroys the CM id last,
 * and the removal of a device waits for every CM id on it.
 */

#include <linux/sched/mm.h>
#include <rdma/ib_cm.h>

#include "siser.h"

#define SISER_RESOLVE_MS	2000
#define SISER_RETRY_COUNT	7
#define SISER_RNR_RETRY_FOREVER	7

/* Links whose endpoint has not been disconnected. */
static LIST_HEAD(siser_links);
static DEFINE_MUTEX(siser_links_mutex);
static struct workqueue_struct *siser_close_wq;

static bool siser_link_closing(const struct siser_link *link)
{
	return test_bit(SISER_LINK_CLOSING, &link->flags);
}

static bool siser_link_close(struct siser_link *link)
{
	if (test_and_set_bit(SISER_LINK_CLOSING, &link->flags))
		return false;

	queue_work(siser_close_wq, &link->close_work);
	wake_up(&link->connect_wait);
	return true;
}

/* Any context. Only the first reason is logged: the rest follow from it. */
void siser_link_fail(struct siser_link *link, const char *fmt, ...)
{
	struct va_format reason = { .fmt = fmt };
	va_list args;

	if (!siser_link_close(link) || test_bit(SISER_LINK_QUIET, &link->flags))
		return;

	va_start(args, fmt);
	reason.va = &args;
	siser_printk(pr_warn_ratelimited, link, "connection failed: %pV\n", &reason);
	va_end(args);
}

void siser_link_fail_wc(struct siser_link *link, const char *what,
			const struct ib_wc *wc)
{
	siser_link_fail(link, "%s: %s", what, ib_wc_status_msg(wc->status));
}

/* Afterwards no handler runs, and no key works: the PD has no other QP. */
static void siser_link_silence(struct siser_link *link)
{
	if (test_bit(SISER_LINK_ESTABLISHED, &link->flags))
		rdma_disconnect(link->cm_id);
	if (link->qp) {
		ib_drain_qp(link->qp);
		rdma_destroy_qp(link->cm_id);
	}
	if (link->cq)
		ib_free_cq(link->cq);
}

static void siser_link_free(struct siser_link *link)
{
	siser_realign_destroy(link->realign);
	rdma_handover_destroy(link->pool);
	siser_recv_destroy(link);
	siser_send_destroy(link);
	if (link->pd)
		ib_dealloc_pd(link->pd);
	if (link->cm_id)
		rdma_destroy_id(link->cm_id);
}

static void siser_link_close_work(struct work_struct *work)
{
	struct siser_link *link = container_of(work, struct siser_link, close_work);
	struct iscsi_conn *conn;

	/* A set-up step in progress ends first; later ones see that we close. */
	mutex_lock(&link->setup_mutex);
	conn = link->conn;
	mutex_unlock(&link->setup_mutex);

	if (conn)
		siser_session_detach(link);
	siser_link_silence(link);
	if (conn) {
		siser_tasks_release(conn->session);
		/* Not before the drain, which delivers the target's last PDU. */
		if (!test_bit(SISER_LINK_QUIET, &link->flags))
			iscsi_conn_failure(conn, ISCSI_ERR_CONN_FAILED);
	}
	siser_link_free(link);
	siser_debug(SISER_DEBUG_LINK, link, "closed\n");
	complete(&link->closed);
}

static void siser_qp_event(struct ib_event *event, void *context)
{
	switch (event->event) {
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
	case IB_EVENT_QP_ACCESS_ERR:
		siser_link_fail(context, "%s", ib_event_msg(event->event));
		break;
	default:
		break;
	}
}

static struct rdma_handover_config
siser_pool_config(const struct siser_link *link, u32 max_ios, u32 max_bytes)
{
	return (struct rdma_handover_config) {
		.role = RDMA_HANDOVER_INITIATOR,
		.port = link->cm_id->port_num,
		.max_ios = max_ios,
		.max_bytes = max_bytes,
		.protect = siser_pi_enable,
		.software = !link->pi_offload,
	};
}

static int siser_link_size(struct siser_link *link, u32 max_bytes,
			   struct ib_qp_init_attr *attr,
			   struct rdma_handover_limits *limits)
{
	struct rdma_handover_config config =
		siser_pool_config(link, SISER_MAX_TASKS, max_bytes);

	return rdma_handover_size_qp(link->cm_id->device, &config, attr, limits);
}

/* What the link's device would allow a pool that asks for @max_bytes. */
int siser_link_limits(struct siser_link *link, u32 max_bytes,
		      struct rdma_handover_limits *limits)
{
	struct ib_device *device = link->cm_id->device;
	struct ib_qp_init_attr unused = {};

	lockdep_assert_held(&link->setup_mutex);
	if (!ib_uses_virt_dma(device))
		max_bytes = min_t(size_t, max_bytes,
				  dma_max_mapping_size(device->dma_device) & PAGE_MASK);
	return siser_link_size(link, max_bytes, &unused, limits);
}

int siser_link_create_pool(struct siser_link *link, u32 max_ios, u32 max_bytes)
{
	struct rdma_handover_config config = siser_pool_config(link, max_ios, max_bytes);
	struct rdma_handover *pool;

	lockdep_assert_held(&link->setup_mutex);
	pool = rdma_handover_create(link->qp, &config);
	if (IS_ERR(pool))
		return PTR_ERR(pool);

	link->pool = pool;
	return 0;
}

static int siser_link_create_qp(struct siser_link *link)
{
	struct ib_device *device = link->cm_id->device;
	struct ib_qp_init_attr attr = {
		.event_handler = siser_qp_event,
		.qp_context = link,
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		/*
		 * A SEND that is not known to be complete may also pin two
		 * slots of the pool. Each queue has one more for the drain.
		 */
		.cap.max_send_wr = 3 * SISER_MAX_SENDS + 1,
		.cap.max_recv_wr = SISER_MAX_RECVS + 1,
		.cap.max_send_sge = min(device->attrs.max_send_sge, SISER_SEND_SGES),
		.cap.max_recv_sge = 2,
		/* Inline data goes by its CPU address, which only virtual DMA gives an SGE. */
		.cap.max_inline_data = ib_uses_virt_dma(device) ? sizeof(struct siser_pdu) : 0,
	};
	struct rdma_handover_limits limits;
	struct ib_pd *pd;
	struct ib_cq *cq;
	int err;

	link->send.max_sges = attr.cap.max_send_sge;
	err = siser_link_size(link, SISER_MAX_BYTES, &attr, &limits);
	if (err)
		return err;

	pd = ib_alloc_pd(device, siser_always_register ? 0 : IB_PD_UNSAFE_GLOBAL_RKEY);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	link->pd = pd;

	cq = ib_alloc_cq_any(device, link, attr.cap.max_send_wr + attr.cap.max_recv_wr,
			     IB_POLL_SOFTIRQ);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	link->cq = cq;

	attr.send_cq = cq;
	attr.recv_cq = cq;
	err = rdma_create_qp(link->cm_id, pd, &attr);
	if (err)
		return err;
	link->qp = link->cm_id->qp;
	link->send.inline_headers = ib_uses_virt_dma(device) &&
				    attr.cap.max_inline_data >= sizeof(struct siser_pdu);
	return 0;
}

static int siser_link_request(struct siser_link *link)
{
	struct iser_cm_hdr hello = { .flags = ISER_ZBVA_NOT_SUP };
	struct rdma_conn_param param = {
		.private_data = &hello,
		.private_data_len = sizeof(hello),
		.responder_resources = min(link->cm_id->device->attrs.max_qp_rd_atom, U8_MAX),
		/* For the zero-length READ that may open an iWARP connection. */
		.initiator_depth = 1,
		.retry_count = SISER_RETRY_COUNT,
		.rnr_retry_count = SISER_RNR_RETRY_FOREVER,
	};

	/* The target cannot tell the key to all memory from any other. */
	if (!siser_always_register)
		hello.flags |= ISER_SEND_W_INV_NOT_SUP;
	return rdma_connect_locked(link->cm_id, &param);
}

static void siser_link_route_resolved(struct siser_link *link)
{
	unsigned int noio;
	int err;

	/* Writeback may be waiting for this very connection. */
	noio = memalloc_noio_save();
	err = siser_link_create_qp(link);
	if (!err)
		err = siser_link_request(link);
	memalloc_noio_restore(noio);
	if (err)
		siser_link_fail(link, "cannot set up a queue pair on %s: %pe",
				dev_name(&link->cm_id->device->dev), ERR_PTR(err));
}

static void siser_link_advance(struct siser_link *link, enum rdma_cm_event_type event)
{
	int err;

	guard(mutex)(&link->setup_mutex);
	if (siser_link_closing(link))
		return;

	if (event == RDMA_CM_EVENT_ADDR_RESOLVED) {
		err = rdma_resolve_route(link->cm_id, SISER_RESOLVE_MS);
		if (err)
			siser_link_fail(link, "no route: %pe", ERR_PTR(err));
	} else if (event == RDMA_CM_EVENT_ROUTE_RESOLVED) {
		siser_link_route_resolved(link);
	} else {
		set_bit(SISER_LINK_ESTABLISHED, &link->flags);
		wake_up(&link->connect_wait);
	}
}

static const char *siser_unresolved(const struct siser_link *link, int err)
{
	if (err == -ENETUNREACH || err == -EHOSTUNREACH)
		return "the first network namespace has no route to this address";
	if (err != -ETIMEDOUT)
		return "no RDMA device reaches this address";
	/* The connection manager has no packet whose source address would do instead. */
	if (link->portal.ss_family == AF_INET6)
		return "no neighbour answers (if the netdev has no link-local address, ping first)";
	return "no neighbour answers";
}

static int siser_cm_event(struct rdma_cm_id *cm_id, struct rdma_cm_event *event)
{
	struct siser_link *link = cm_id->context;

	siser_debug(SISER_DEBUG_LINK, link, "%s, status %d\n",
		    rdma_event_msg(event->event), event->status);
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
	case RDMA_CM_EVENT_ESTABLISHED:
		siser_link_advance(link, event->event);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
		siser_link_fail(link, "%s: %pe", siser_unresolved(link, event->status),
				ERR_PTR(event->status));
		break;
	case RDMA_CM_EVENT_REJECTED:
		siser_link_fail(link, "rejected (%s); is iSER enabled on this portal%s?",
				rdma_reject_msg(cm_id, event->status),
				event->status == IB_CM_REJ_CONSUMER_DEFINED ?
				", and is its MTU as large as ours" : "");
		break;
	default:
		siser_link_fail(link, "%s", rdma_event_msg(event->event));
	}
	return 0;
}

static int siser_link_resolve(struct siser_link *link)
{
	struct rdma_cm_id *cm_id;

	cm_id = rdma_create_id(&init_net, siser_cm_event, link, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(cm_id))
		return PTR_ERR(cm_id);

	/* An event may start to close the link before this call is done. */
	guard(mutex)(&link->setup_mutex);
	link->cm_id = cm_id;
	return rdma_resolve_addr(cm_id, NULL, (struct sockaddr *)&link->portal,
				 SISER_RESOLVE_MS);
}

/* Never blocks: iscsid polls for the result in either case. */
struct iscsi_endpoint *siser_ep_connect(struct Scsi_Host *shost,
					struct sockaddr *portal, int non_blocking)
{
	struct iscsi_endpoint *ep;
	struct siser_link *link;
	int err;

	if (portal->sa_family != AF_INET && portal->sa_family != AF_INET6)
		return ERR_PTR(-EAFNOSUPPORT);

	ep = iscsi_create_endpoint(sizeof(*link));
	if (!ep)
		return ERR_PTR(-ENOMEM);

	link = ep->dd_data;
	link->ep = ep;
	link->pi_offload = READ_ONCE(siser_pi_offload);
	memcpy(&link->portal, portal, rdma_addr_size(portal));
	mutex_init(&link->setup_mutex);
	INIT_WORK(&link->close_work, siser_link_close_work);
	init_completion(&link->closed);
	init_waitqueue_head(&link->connect_wait);
	scoped_guard(mutex, &siser_links_mutex)
		list_add(&link->entry, &siser_links);

	err = siser_link_resolve(link);
	if (err) {
		siser_link_fail(link, "cannot resolve the address: %pe", ERR_PTR(err));
		siser_ep_disconnect(ep);
		return ERR_PTR(err);
	}
	return ep;
}

/* A handle from user space may be stale, or belong to another transport. */
static struct siser_link *siser_link_find(const struct iscsi_endpoint *ep)
{
	struct siser_link *link;

	guard(mutex)(&siser_links_mutex);
	list_for_each_entry(link, &siser_links, entry)
		if (link->ep == ep)
			return link;
	return NULL;
}

/* Returns NULL unless @ep is connected. It then stays whole until unlocked. */
struct siser_link *siser_link_lock(struct iscsi_endpoint *ep)
{
	struct siser_link *link = siser_link_find(ep);

	if (!link)
		return NULL;

	mutex_lock(&link->setup_mutex);
	if (test_bit(SISER_LINK_ESTABLISHED, &link->flags) && !siser_link_closing(link))
		return link;

	mutex_unlock(&link->setup_mutex);
	return NULL;
}

void siser_link_unlock(struct siser_link *link)
{
	mutex_unlock(&link->setup_mutex);
}

int siser_ep_poll(struct iscsi_endpoint *ep, int timeout_ms)
{
	struct siser_link *link = siser_link_find(ep);

	if (!link)
		return -EINVAL;

	wait_event_interruptible_timeout(link->connect_wait, READ_ONCE(link->flags),
					 msecs_to_jiffies(max(timeout_ms, 0)));
	if (siser_link_closing(link))
		return -ECONNREFUSED;
	return test_bit(SISER_LINK_ESTABLISHED, &link->flags);
}

int siser_ep_get_param(struct iscsi_endpoint *ep, enum iscsi_param param, char *buf)
{
	struct siser_link *link = ep->dd_data;

	return iscsi_conn_get_addr_param(&link->portal, param, buf);
}

/* On return nothing of the link touches a task, its pages or the session. */
void siser_ep_disconnect(struct iscsi_endpoint *ep)
{
	struct siser_link *link = siser_link_find(ep);

	if (!link)
		return;

	scoped_guard(mutex, &siser_links_mutex)
		list_del(&link->entry);
	set_bit(SISER_LINK_QUIET, &link->flags);
	siser_link_close(link);
	/* Not a flush: whoever closed the link may not have queued the work yet. */
	wait_for_completion(&link->closed);
	iscsi_destroy_endpoint(ep);
}

int __init siser_links_init(void)
{
	/* No rescuer: closing flushes work of the RDMA core, which has none. */
	siser_close_wq = alloc_workqueue("siser_close", WQ_UNBOUND, 0);
	return siser_close_wq ? 0 : -ENOMEM;
}

void siser_links_exit(void)
{
	struct siser_link *link, *next;

	/* An iscsid that dies while it connects leaves an endpoint with no session. */
	list_for_each_entry_safe(link, next, &siser_links, entry)
		siser_ep_disconnect(link->ep);
	destroy_workqueue(siser_close_wq);
}
