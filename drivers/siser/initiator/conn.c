// SPDX-License-Identifier: GPL-2.0
/*
 * An RDMA connection, which iscsid sees as an endpoint.
 *
 * Each step that builds it (a CM event, the bind, the start) runs under setup_mutex,
 * and does nothing once the connection is closing.
 *
 * Whatever ends it (iscsid, a CM or QP event, a failed work request, a bad PDU) sets
 * SISER_CONN_CLOSING and queues close_work, once. Only that work item frees anything:
 *
 * 1. It takes and drops setup_mutex. Nothing is built afterwards.
 * 2. It detaches the session. No send is posted afterwards, and new commands are requeued.
 *    It waits for the submitters that are preparing a command without the session's locks.
 *    A running receive handler may still post, but the drain waits for it on the same CQ.
 * 3. It drains and destroys the QP, and frees the CQ. No completion or QP event is handled
 *    afterwards, and no key can be used, because the PD has no other QP.
 * 4. It ends the tasks, whose pages are safe now, and tells libiscsi of the failure.
 * 5. It frees the rest, and the CM id last.
 *
 * No step waits for iscsid or for the target. The removal of a device waits for its
 * CM ids, and so for step 5. siser_ep_disconnect() waits for step 5 too, and only
 * then may libiscsi fail the unanswered commands or free the session.
 */

#include <rdma/ib_cm.h>

#include "siser.h"

#define SISER_RESOLVE_MS	2000
#define SISER_RETRY_COUNT	7
#define SISER_RNR_RETRY_FOREVER	7

/* The connections whose endpoint has not been disconnected. */
static LIST_HEAD(siser_conns);
static DEFINE_MUTEX(siser_conns_mutex);
static struct workqueue_struct *siser_close_wq;

static bool siser_conn_closing(const struct siser_conn *conn)
{
	return test_bit(SISER_CONN_CLOSING, &conn->flags);
}

static bool siser_conn_close(struct siser_conn *conn)
{
	if (test_and_set_bit(SISER_CONN_CLOSING, &conn->flags))
		return false;

	queue_work(siser_close_wq, &conn->close_work);
	wake_up(&conn->connect_wait);
	return true;
}

/* Closes @conn from any context. Only the first reason is logged, as it causes the rest. */
void siser_conn_fail(struct siser_conn *conn, const char *fmt, ...)
{
	struct va_format reason = { .fmt = fmt };
	va_list args;

	if (!siser_conn_close(conn) || test_bit(SISER_CONN_CLOSE_EXPECTED, &conn->flags))
		return;

	va_start(args, fmt);
	reason.va = &args;
	siser_printk(pr_warn_ratelimited, conn, "connection failed: %pV\n", &reason);
	va_end(args);
}

/* While a session has no connection attached, its commands are requeued. */
void siser_conn_attach(struct siser_conn *conn, bool attach)
{
	struct iscsi_session *session = conn->iscsi->session;
	struct siser_session *ss = session->dd_data;

	spin_lock_bh(&session->frwd_lock);
	spin_lock(&session->back_lock);
	rcu_assign_pointer(ss->conn, attach ? conn : NULL);
	WRITE_ONCE(conn->detached, !attach);
	spin_unlock(&session->back_lock);
	spin_unlock_bh(&session->frwd_lock);
}

static void siser_conn_destroy_qp(struct siser_conn *conn)
{
	if (test_bit(SISER_CONN_ESTABLISHED, &conn->flags))
		rdma_disconnect(conn->cm_id);
	if (conn->qp) {
		ib_drain_qp(conn->qp);
		rdma_destroy_qp(conn->cm_id);
	}
	if (conn->cq)
		ib_free_cq(conn->cq);
}

static void siser_conn_free(struct siser_conn *conn)
{
	rdma_handover_destroy(conn->pool);
	siser_dma_free_all(conn);
	kvfree(conn->recv.rx);
	kvfree(conn->send.tx);
	if (conn->pd)
		ib_dealloc_pd(conn->pd);
	if (conn->cm_id)
		rdma_destroy_id(conn->cm_id);
}

static void siser_conn_close_work(struct work_struct *work)
{
	struct siser_conn *conn = container_of(work, struct siser_conn, close_work);
	struct iscsi_conn *iscsi;

	mutex_lock(&conn->setup_mutex);
	iscsi = conn->iscsi;
	mutex_unlock(&conn->setup_mutex);

	if (iscsi) {
		siser_conn_attach(conn, false);
		synchronize_rcu();
	}
	siser_conn_destroy_qp(conn);
	if (iscsi) {
		siser_tasks_cancel(iscsi->session);
		/* The drain has delivered the target's last PDU, such as a refusal of the login. */
		if (!test_bit(SISER_CONN_CLOSE_EXPECTED, &conn->flags))
			iscsi_conn_failure(iscsi, ISCSI_ERR_CONN_FAILED);
	}
	siser_conn_free(conn);
	siser_debug(SISER_DEBUG_CONN, conn, "closed\n");
	complete(&conn->closed);
}

static int siser_conn_connect(struct siser_conn *conn)
{
	const struct ib_device_attr *caps = &conn->cm_id->device->attrs;
	struct iser_cm_hdr hdr = { .flags = ISER_ZBVA_NOT_SUP };
	struct rdma_conn_param param = {
		.private_data = &hdr,
		.private_data_len = sizeof(hdr),
		.responder_resources = min(caps->max_qp_rd_atom, U8_MAX),
		/* A zero-length RDMA READ may be the first message of an iWARP connection. */
		.initiator_depth = min(caps->max_qp_init_rd_atom, 1),
		.retry_count = SISER_RETRY_COUNT,
		.rnr_retry_count = SISER_RNR_RETRY_FOREVER,
	};

	/* The target must not invalidate the global rkey, and cannot tell it from others. */
	if (!siser_always_register)
		hdr.flags |= ISER_SEND_W_INV_NOT_SUP;
	return rdma_connect_locked(conn->cm_id, &param);
}

static void siser_conn_route_resolved(struct siser_conn *conn)
{
	/* An allocation must not wait for writeback, which may be waiting for this connection. */
	unsigned int noio = memalloc_noio_save();
	int err = 0;

	if (siser_qp_create(conn))
		err = siser_conn_connect(conn);
	else
		siser_conn_close(conn);
	memalloc_noio_restore(noio);
	if (err)
		siser_conn_fail(conn, "cannot connect through %s: %pe",
				dev_name(&conn->cm_id->device->dev), ERR_PTR(err));
}

static const char *siser_addr_error(const struct siser_conn *conn, int err)
{
	if (err == -ENETUNREACH || err == -EHOSTUNREACH)
		return "the first network namespace has no route to this address";
	if (err != -ETIMEDOUT)
		return "no RDMA device reaches this address; its netdev needs an active RDMA link";
	/* ndisc_solicit() needs a link-local source address, or that of a queued packet. */
	if (conn->portal.ss_family == AF_INET6)
		return "no neighbour answers (if the netdev has no link-local address, ping first)";
	return "no neighbour answers";
}

static int siser_cm_event(struct rdma_cm_id *cm_id, struct rdma_cm_event *event)
{
	struct siser_conn *conn = cm_id->context;
	int err;

	siser_debug(SISER_DEBUG_CONN, conn, "%s, status %d\n",
		    rdma_event_msg(event->event), event->status);
	guard(mutex)(&conn->setup_mutex);
	if (siser_conn_closing(conn))
		return 0;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		err = rdma_resolve_route(cm_id, SISER_RESOLVE_MS);
		if (err)
			siser_conn_fail(conn, "no route: %pe", ERR_PTR(err));
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		siser_conn_route_resolved(conn);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		set_bit(SISER_CONN_ESTABLISHED, &conn->flags);
		wake_up(&conn->connect_wait);
		break;
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_CONNECT_ERROR:
		siser_conn_fail(conn,
				"%s; has the target an RDMA link, and does its firewall pass UDP port 4791 (RoCE) or the portal's port (iWARP)?",
				rdma_event_msg(event->event));
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
		siser_conn_fail(conn, "%s: %pe", siser_addr_error(conn, event->status),
				ERR_PTR(event->status));
		break;
	case RDMA_CM_EVENT_REJECTED:
		siser_conn_fail(conn, "rejected (%s); is iSER enabled on this portal%s?",
				rdma_reject_msg(cm_id, event->status),
				event->status == IB_CM_REJ_CONSUMER_DEFINED ?
				", and is its MTU as large as ours" : "");
		break;
	default:
		siser_conn_fail(conn, "%s", rdma_event_msg(event->event));
	}
	return 0;
}

/* Discovery may return an IPv4-mapped address, which the connection manager cannot route. */
static void siser_conn_set_portal(struct siser_conn *conn, const struct sockaddr *portal)
{
	const struct sockaddr_in6 *in6 = (const void *)portal;
	struct sockaddr_in *in = (void *)&conn->portal;

	if (portal->sa_family == AF_INET6 && ipv6_addr_v4mapped(&in6->sin6_addr))
		*in = (struct sockaddr_in) {
			.sin_family = AF_INET,
			.sin_port = in6->sin6_port,
			.sin_addr.s_addr = in6->sin6_addr.s6_addr32[3],
		};
	else
		memcpy(&conn->portal, portal, rdma_addr_size(portal));
}

static int siser_conn_resolve(struct siser_conn *conn)
{
	struct rdma_cm_id *cm_id;

	cm_id = rdma_create_id(&init_net, siser_cm_event, conn, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(cm_id))
		return PTR_ERR(cm_id);

	/* An event may start to close the connection before rdma_resolve_addr() returns. */
	guard(mutex)(&conn->setup_mutex);
	conn->cm_id = cm_id;
	return rdma_resolve_addr(cm_id, NULL, (struct sockaddr *)&conn->portal,
				 SISER_RESOLVE_MS);
}

/* Never blocks, whatever @non_blocking says: iscsid always polls for the result. */
struct iscsi_endpoint *siser_ep_connect(struct Scsi_Host *shost,
					struct sockaddr *portal, int non_blocking)
{
	struct iscsi_endpoint *ep;
	struct siser_conn *conn;
	int err;

	if (portal->sa_family != AF_INET && portal->sa_family != AF_INET6)
		return ERR_PTR(-EAFNOSUPPORT);

	ep = iscsi_create_endpoint(sizeof(*conn));
	if (!ep)
		return ERR_PTR(-ENOMEM);

	conn = ep->dd_data;
	conn->ep = ep;
	conn->pool_config = (struct rdma_handover_config) {
		.role = RDMA_HANDOVER_INITIATOR,
		.max_ios = 1,	/* qp.c counts the pool's WRs with the SENDs that they serve */
		.max_bytes = SISER_MAX_BYTES,
		.protect = siser_pi_enable,
		.software = !READ_ONCE(siser_pi_offload),
	};
	siser_conn_set_portal(conn, portal);
	mutex_init(&conn->setup_mutex);
	INIT_WORK(&conn->close_work, siser_conn_close_work);
	init_completion(&conn->closed);
	init_waitqueue_head(&conn->connect_wait);
	scoped_guard(mutex, &siser_conns_mutex)
		list_add(&conn->entry, &siser_conns);

	err = siser_conn_resolve(conn);
	if (err) {
		siser_conn_fail(conn, "cannot resolve the address: %pe", ERR_PTR(err));
		siser_ep_disconnect(ep);
		return ERR_PTR(err);
	}
	return ep;
}

/* A handle from user space may be stale, or belong to another transport. */
static struct siser_conn *siser_conn_find(const struct iscsi_endpoint *ep)
{
	struct siser_conn *conn;

	guard(mutex)(&siser_conns_mutex);
	list_for_each_entry(conn, &siser_conns, entry)
		if (conn->ep == ep)
			return conn;
	return NULL;
}

/* Returns the connection with setup_mutex held, or NULL unless @ep is connected. */
struct siser_conn *siser_conn_lock(struct iscsi_endpoint *ep)
{
	struct siser_conn *conn = siser_conn_find(ep);

	if (!conn)
		return NULL;

	mutex_lock(&conn->setup_mutex);
	if (test_bit(SISER_CONN_ESTABLISHED, &conn->flags) && !siser_conn_closing(conn))
		return conn;

	mutex_unlock(&conn->setup_mutex);
	return NULL;
}

int siser_ep_poll(struct iscsi_endpoint *ep, int timeout_ms)
{
	struct siser_conn *conn = siser_conn_find(ep);

	if (!conn)
		return -EINVAL;

	wait_event_interruptible_timeout(conn->connect_wait, READ_ONCE(conn->flags),
					 msecs_to_jiffies(max(timeout_ms, 0)));
	if (siser_conn_closing(conn))
		return -ECONNREFUSED;
	return test_bit(SISER_CONN_ESTABLISHED, &conn->flags);
}

int siser_ep_get_param(struct iscsi_endpoint *ep, enum iscsi_param param, char *buf)
{
	struct siser_conn *conn = ep->dd_data;

	return iscsi_conn_get_addr_param(&conn->portal, param, buf);
}

/* On return the connection no longer touches a task, its pages or the session. */
void siser_ep_disconnect(struct iscsi_endpoint *ep)
{
	struct siser_conn *conn = siser_conn_find(ep);

	if (!conn)
		return;

	scoped_guard(mutex, &siser_conns_mutex)
		list_del(&conn->entry);
	set_bit(SISER_CONN_CLOSE_EXPECTED, &conn->flags);
	siser_conn_close(conn);
	/* flush_work() would miss a closer that has set the flag but not yet queued the work. */
	wait_for_completion(&conn->closed);
	iscsi_destroy_endpoint(ep);
}

int __init siser_conns_init(void)
{
	/* WQ_MEM_RECLAIM is not allowed, as closing flushes RDMA core workqueues that lack it. */
	siser_close_wq = alloc_workqueue("siser_close", WQ_UNBOUND, 0);
	return siser_close_wq ? 0 : -ENOMEM;
}

void siser_conns_exit(void)
{
	struct siser_conn *conn, *next;

	/* An iscsid that dies while it connects leaves an endpoint with no session. */
	list_for_each_entry_safe(conn, next, &siser_conns, entry)
		siser_ep_disconnect(conn->ep);
	destroy_workqueue(siser_close_wq);
}
