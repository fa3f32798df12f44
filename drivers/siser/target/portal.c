// SPDX-License-Identifier: GPL-2.0
/*
 * Portals: listening, and the ownership of connections.
 *
 * A portal owns a connection from the request until LIO's login thread takes
 * it. LIO owns it from then on, unless it refuses the first Login Request and
 * gives it back. LIO is offered only connections whose first request has
 * arrived, so that thread never waits for their peers. It does wait for a portal
 * group that another login holds, so each host gets one login at a time.
 */

#include "sisert.h"

#define SISERT_BACKLOG		128
#define SISERT_HOST_BACKLOG	(SISERT_BACKLOG / 2)
#define SISERT_MAX_DISCOVERIES	64
#define SISERT_RELISTEN_DELAY	HZ

struct sisert_portal {
	struct sockaddr *addr;
	struct delayed_work relisten;
	struct mutex listen_lock;	/* for @listener; no handler takes it */
	struct rdma_cm_id *listener;

	/* Under sisert_portal_lock. */
	struct list_head silent;
	struct list_head ready;
	unsigned int backlog;		/* entries in those two */
	struct sisert_conn *greeted;	/* the login thread has it */
};

/* One for all portals, so that a connection can outlive its own. */
static DEFINE_MUTEX(sisert_portal_lock);
static DECLARE_WAIT_QUEUE_HEAD(sisert_login_threads);

/* Under that lock: what LIO has from peers that may have no credentials. */
static LIST_HEAD(sisert_negotiations);
static LIST_HEAD(sisert_discoveries);

static void sisert_portal_unlink(struct sisert_conn *conn)
{
	struct sisert_portal *portal = conn->portal;

	lockdep_assert_held(&sisert_portal_lock);

	if (portal->greeted == conn) {
		portal->greeted = NULL;
	} else {
		list_del(&conn->portal_node);
		portal->backlog--;
	}
	conn->portal = NULL;
}

static void sisert_portal_drop(struct sisert_conn *conn)
{
	sisert_portal_unlink(conn);
	sisert_conn_release(conn);
}

/* The oldest silent peer makes way, or silence could lock everybody out. */
static bool sisert_portal_make_room(struct sisert_portal *portal)
{
	struct sisert_conn *oldest;

	lockdep_assert_held(&sisert_portal_lock);

	if (portal->backlog < SISERT_BACKLOG)
		return true;

	oldest = list_first_entry_or_null(&portal->silent, struct sisert_conn, portal_node);
	if (!oldest) {
		pr_err_ratelimited("%pISpc: connection refused: %d logins are waiting\n",
				   portal->addr, SISERT_BACKLOG);
		return false;
	}
	sisert_conn_fail(oldest, "it is not logging in, and the portal needs room");
	sisert_portal_drop(oldest);
	return true;
}

static int sisert_portal_connect_request(struct sisert_portal *portal, struct rdma_cm_id *id,
					 const struct rdma_conn_param *request)
{
	struct sisert_conn *conn;

	guard(mutex)(&sisert_portal_lock);
	if (!sisert_portal_make_room(portal))
		return -EBUSY;

	conn = sisert_conn_create(id, request);
	if (!conn)
		return -ENOMEM;

	conn->portal = portal;
	list_add_tail(&conn->portal_node, &portal->silent);
	portal->backlog++;
	sisert_conn_wake(conn);
	return 0;
}

/* An error for a connect request makes the CM reject it and free its id. */
static int sisert_portal_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct sisert_portal *portal = id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		return sisert_portal_connect_request(portal, id, &event->param.conn);
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
	case RDMA_CM_EVENT_ADDR_CHANGE:
		pr_info("%pISpc: %s; listening again as soon as possible\n", portal->addr,
			rdma_event_msg(event->event));
		mod_delayed_work(sisert_slow_wq, &portal->relisten, 0);
		return 0;
	default:
		return 0;
	}
}

static void sisert_portal_unlisten(struct sisert_portal *portal)
{
	lockdep_assert_held(&portal->listen_lock);

	if (portal->listener)
		rdma_destroy_id(portal->listener);
	portal->listener = NULL;
}

static int sisert_portal_listen(struct sisert_portal *portal)
{
	struct rdma_cm_id *id;
	int err;

	guard(mutex)(&portal->listen_lock);
	sisert_portal_unlisten(portal);

	id = rdma_create_id(&init_net, sisert_portal_event, portal, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	portal->listener = id;

	/* 0.0.0.0 and [::] may be two portals with one port. */
	err = rdma_set_afonly(id, 1);
	if (!err)
		err = rdma_bind_addr(id, portal->addr);
	if (!err)
		err = rdma_listen(id, SISERT_BACKLOG);
	if (err) {
		sisert_portal_unlisten(portal);
		return err;
	}
	pr_info("%pISpc: listening\n", portal->addr);
	return 0;
}

/* No event says that an address has a device again, so keep trying. */
static void sisert_portal_relisten(struct work_struct *work)
{
	struct sisert_portal *portal = container_of(work, struct sisert_portal, relisten.work);

	if (sisert_portal_listen(portal))
		queue_delayed_work(sisert_slow_wq, &portal->relisten, SISERT_RELISTEN_DELAY);
}

/*
 * LIO's login thread goes on using a connection after it has sent the first
 * response. Only its next call into the portal shows that it has let go.
 */
static void sisert_portal_end_greeting(struct sisert_portal *portal)
{
	struct sisert_conn *conn;

	guard(mutex)(&sisert_portal_lock);
	conn = portal->greeted;
	if (!conn)
		return;

	sisert_portal_unlink(conn);
	clear_bit_unlock(SISERT_GREETING, &conn->events);
	sisert_conn_wake(conn);
}

static void sisert_portal_destroy(struct sisert_portal *portal)
{
	struct sisert_conn *conn, *next;

	disable_delayed_work_sync(&portal->relisten);
	scoped_guard(mutex, &portal->listen_lock)
		sisert_portal_unlisten(portal);
	sisert_portal_end_greeting(portal);

	scoped_guard(mutex, &sisert_portal_lock) {
		list_splice_init(&portal->ready, &portal->silent);
		list_for_each_entry_safe(conn, next, &portal->silent, portal_node)
			sisert_portal_drop(conn);
	}
	mutex_destroy(&portal->listen_lock);
	kfree(portal);
}

static const char *sisert_listen_error(int err)
{
	switch (err) {
	case -ENODEV:
	case -EADDRNOTAVAIL:
		return "no RDMA device has this address in the first network namespace";
	case -EADDRINUSE:
		return "the port is taken; for siw, create the portal under 'unshare --net'";
	default:
		return "the connection manager refused";
	}
}

int sisert_setup_np(struct iscsi_np *np, struct sockaddr_storage *addr)
{
	struct sisert_portal *portal = kzalloc(sizeof(*portal), GFP_KERNEL);
	int err;

	if (!portal)
		return -ENOMEM;

	np->np_sockaddr = *addr;
	portal->addr = (struct sockaddr *)&np->np_sockaddr;
	INIT_DELAYED_WORK(&portal->relisten, sisert_portal_relisten);
	mutex_init(&portal->listen_lock);
	INIT_LIST_HEAD(&portal->silent);
	INIT_LIST_HEAD(&portal->ready);

	err = sisert_portal_listen(portal);
	if (err) {
		pr_err("%pISpc: cannot listen: %s (%pe)\n", portal->addr,
		       sisert_listen_error(err), ERR_PTR(err));
		sisert_portal_destroy(portal);
		return err;
	}
	np->np_context = portal;
	return 0;
}

/* LIO has stopped the login thread. Sessions do not depend on their portal. */
void sisert_free_np(struct iscsi_np *np)
{
	sisert_portal_destroy(np->np_context);
	np->np_context = NULL;
}

static bool sisert_same_host(const struct sisert_conn *a, const struct sisert_conn *b)
{
	return !memcmp(&a->host, &b->host, sizeof(a->host));
}

static bool sisert_host_negotiates(const struct sisert_conn *conn)
{
	const struct sisert_conn *other;

	lockdep_assert_held(&sisert_portal_lock);

	list_for_each_entry(other, &sisert_negotiations, stranger_node)
		if (sisert_same_host(conn, other))
			return true;
	return false;
}

static struct sisert_conn *sisert_portal_next_login(struct sisert_portal *portal)
{
	struct sisert_conn *conn;

	list_for_each_entry(conn, &portal->ready, portal_node)
		if (!sisert_host_negotiates(conn))
			return conn;
	return NULL;
}

static bool sisert_portal_hand_to_lio(struct sisert_portal *portal, struct iscsit_conn *lio)
{
	struct sisert_conn *conn;

	guard(mutex)(&sisert_portal_lock);
	conn = sisert_portal_next_login(portal);
	if (!conn)
		return false;

	list_del(&conn->portal_node);
	portal->backlog--;
	list_add_tail(&conn->stranger_node, &sisert_negotiations);
	portal->greeted = conn;
	set_bit(SISERT_GREETING, &conn->events);

	conn->lio = lio;
	lio->context = conn;
	lio->login_family = portal->addr->sa_family;
	lio->login_sockaddr = conn->id->route.addr.dst_addr;
	lio->local_sockaddr = conn->id->route.addr.src_addr;
	return true;
}

int sisert_accept_np(struct iscsi_np *np, struct iscsit_conn *lio)
{
	struct sisert_portal *portal = np->np_context;
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	bool handed;

	sisert_portal_end_greeting(portal);
	add_wait_queue(&sisert_login_threads, &wait);
	for (;;) {
		handed = sisert_portal_hand_to_lio(portal, lio);
		/* LIO sends a signal to reset or stop this thread. */
		if (handed || signal_pending(current))
			break;
		wait_woken(&wait, TASK_INTERRUPTIBLE, MAX_SCHEDULE_TIMEOUT);
	}
	remove_wait_queue(&sisert_login_threads, &wait);
	return handed ? 0 : -EINTR;
}

/* Nothing that is ready makes way, so one host must not fill the backlog. */
static bool sisert_host_has_room(const struct sisert_conn *conn)
{
	const struct sisert_conn *other;
	unsigned int waiting = 0;

	lockdep_assert_held(&sisert_portal_lock);

	list_for_each_entry(other, &conn->portal->ready, portal_node)
		waiting += sisert_same_host(conn, other);
	return waiting < SISERT_HOST_BACKLOG;
}

/* The first Login Request has arrived. */
void sisert_portal_offer(struct sisert_conn *conn)
{
	guard(mutex)(&sisert_portal_lock);
	if (!conn->portal)
		return;

	if (!sisert_host_has_room(conn)) {
		sisert_conn_fail(conn, "%d logins from this address are waiting",
				 SISERT_HOST_BACKLOG);
		return;
	}
	list_move_tail(&conn->portal_node, &conn->portal->ready);
	wake_up(&sisert_login_threads);
}

static void sisert_portal_forget(struct sisert_conn *conn)
{
	lockdep_assert_held(&sisert_portal_lock);

	list_del_init(&conn->stranger_node);
	wake_up(&sisert_login_threads);
}

/* The login has succeeded. */
void sisert_portal_admit(struct sisert_conn *conn, bool discovery)
{
	struct sisert_conn *oldest;

	guard(mutex)(&sisert_portal_lock);
	sisert_portal_forget(conn);
	if (!discovery)
		return;

	list_add_tail(&conn->stranger_node, &sisert_discoveries);
	if (list_count_nodes(&sisert_discoveries) <= SISERT_MAX_DISCOVERIES)
		return;

	oldest = list_first_entry(&sisert_discoveries, struct sisert_conn, stranger_node);
	sisert_portal_forget(oldest);
	sisert_conn_fail(oldest, "there are %d newer discovery sessions", SISERT_MAX_DISCOVERIES);
}

/* The connection has failed. If LIO owns it, LIO will release it. */
void sisert_portal_withdraw(struct sisert_conn *conn)
{
	guard(mutex)(&sisert_portal_lock);
	if (conn->portal && !conn->lio)
		sisert_portal_drop(conn);
}

/* It counts as silent until its refusal has left, or it has to make way. */
static void sisert_portal_take_back(struct sisert_conn *conn)
{
	struct sisert_portal *portal = conn->portal;

	lockdep_assert_held(&sisert_portal_lock);

	portal->greeted = NULL;
	conn->lio = NULL;
	list_add_tail(&conn->portal_node, &portal->silent);
	portal->backlog++;
	sisert_conn_wake(conn);
}

/*
 * No connection can join a session later, so LIO must not keep it for one. Its timer
 * for that would also start when a new login replaces the session, and can deadlock.
 * This must follow the last command, since from now on no login waits for the session.
 */
static void sisert_forgo_retention(struct iscsit_session *session)
{
	atomic_set(&session->session_continuation, 1);
	if (!atomic_read(&session->session_logout))
		atomic_set(&session->session_fall_back_to_erl0, 1);
}

void sisert_free_conn(struct iscsit_conn *lio)
{
	struct sisert_conn *conn = lio->context;

	if (lio->sess)
		sisert_forgo_retention(lio->sess);

	guard(mutex)(&sisert_portal_lock);
	sisert_portal_forget(conn);
	if (test_bit(SISERT_PARTING, &conn->events)) {
		sisert_portal_take_back(conn);
		return;
	}
	if (conn->portal)
		sisert_portal_unlink(conn);
	sisert_conn_release(conn);
}
