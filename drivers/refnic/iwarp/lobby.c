// SPDX-License-Identifier: GPL-2.0
/*
 * The lobby holds the listeners, and every connection that has no QP.
 *
 * One work item serves them all, and never waits for a peer. Each connection
 * has a deadline, and when its stage is full the oldest makes way. So a silent
 * peer costs a socket for a while, and holds nobody up.
 *
 * iw_cm may drop a request without a word, or answer it after its listener and
 * even its device have gone. So it gets a ticket, and never a pointer.
 */

#include "iwarp.h"

#include <rdma/ib_addr.h>

#define LOBBY_ACCEPT_BUDGET	16
#define LOBBY_DISCARD_BUDGET	SZ_256K

static void iwarp_lobby_run(struct work_struct *work);

static DECLARE_DELAYED_WORK(lobby_work, iwarp_lobby_run);
/* Engines hand connections in without the lock, whose holder may be reclaiming memory. */
static LLIST_HEAD(lobby_arrivals);

static DEFINE_MUTEX(lobby_lock);
static LIST_HEAD(lobby_listeners);
static LIST_HEAD(lobby_conns);		/* oldest first */
static unsigned int lobby_count[IWARP_STAGES];
static unsigned long lobby_last_ticket;

#define lobby_log(conn, fmt, ...) \
	pr_notice_ratelimited("%pISpc: " fmt "\n", &(conn)->peer, ##__VA_ARGS__)

static void iwarp_lobby_stir(bool *stirred)
{
	WRITE_ONCE(*stirred, true);
	mod_delayed_work(system_dfl_wq, &lobby_work, 0);
}

static int iwarp_lobby_wake(struct wait_queue_entry *waiter, unsigned int mode, int flags,
			    void *key)
{
	iwarp_lobby_stir(waiter->private);
	return 0;
}

/* What stirs it from now on is seen either by the caller or by the next run. */
static bool iwarp_lobby_take(bool *stirred)
{
	if (!READ_ONCE(*stirred))
		return false;
	/* Before the caller looks at the socket, which a waker has changed before it stirs. */
	smp_store_mb(*stirred, false);
	return true;
}

static void iwarp_lobby_remove(struct iwarp_conn *conn)
{
	lockdep_assert_held(&lobby_lock);

	list_del(&conn->node);
	lobby_count[conn->stage]--;
	iwarp_conn_unwatch(conn);
}

static void iwarp_lobby_drop(struct iwarp_conn *conn)
{
	iwarp_lobby_remove(conn);
	iwarp_conn_free(conn);
}

static void iwarp_lobby_begin_stage(struct iwarp_conn *conn, enum iwarp_stage stage)
{
	const unsigned int seconds[IWARP_STAGES] = {
		[IWARP_GREETING] = READ_ONCE(iwarp_mpa_timeout),
		[IWARP_OFFERED] = IWARP_CONNECT_TIMEOUT,
		[IWARP_PARTING] = IWARP_PARTING_TIMEOUT,
	};

	lockdep_assert_held(&lobby_lock);

	lobby_count[stage]++;
	conn->stage = stage;
	conn->deadline = jiffies + seconds[stage] * HZ;
}

static void iwarp_lobby_end_greeting(struct iwarp_conn *conn, enum iwarp_stage next)
{
	lobby_count[IWARP_GREETING]--;
	conn->listener = NULL;
	iwarp_lobby_begin_stage(conn, next);
}

static void iwarp_lobby_admit(struct iwarp_conn *conn, enum iwarp_stage stage)
{
	iwarp_lobby_begin_stage(conn, stage);
	conn->stirred = true;
	iwarp_conn_watch(conn, iwarp_lobby_wake, &conn->stirred);
	list_add_tail(&conn->node, &lobby_conns);
}

/* rdma_cm finds no netdev for an IPv4 address in IPv6's clothing. */
static int iwarp_lobby_name(struct socket *sock, struct sockaddr_storage *addr, bool peer)
{
	const struct sockaddr_in6 *in6 = (void *)addr;
	int err = sock->ops->getname(sock, (struct sockaddr *)addr, peer);

	if (err < 0)
		return err;
	if (addr->ss_family == AF_INET6 && ipv6_addr_v4mapped(&in6->sin6_addr)) {
		const struct sockaddr_in in = {
			.sin_family = AF_INET,
			.sin_port = in6->sin6_port,
			.sin_addr.s_addr = in6->sin6_addr.s6_addr32[3],
		};

		*(struct sockaddr_in *)addr = in;
	}
	return 0;
}

static void iwarp_lobby_admit_arrivals(void)
{
	struct iwarp_conn *conn, *next;

	llist_for_each_entry_safe(conn, next, llist_del_all(&lobby_arrivals), arrival)
		iwarp_lobby_admit(conn, IWARP_PARTING);
}

/* Returns false if it stopped short, and has to be tried again. */
static bool iwarp_lobby_accept(struct iwarp_listener *listener)
{
	for (int budget = LOBBY_ACCEPT_BUDGET; budget; budget--) {
		struct iwarp_conn *conn;
		struct socket *sock;
		int err = kernel_accept(listener->sock, &sock, O_NONBLOCK);

		if (err)
			return err == -EAGAIN;
		conn = iwarp_conn_create(sock);
		if (!conn)
			return false;
		conn->listener = listener;
		if (iwarp_lobby_name(sock, &conn->peer, true))
			iwarp_conn_free(conn);
		else
			iwarp_lobby_admit(conn, IWARP_GREETING);
	}
	iwarp_lobby_stir(&listener->stirred);
	return true;
}

/* rdma_cm picks the device by the address, and would mix it up with the listener's. */
static bool iwarp_lobby_has_address(struct ib_device *ibdev, const struct sockaddr_storage *addr)
{
	struct rdma_dev_addr holder = { .net = iwarp_net(ibdev) };
	struct net_device *netdev;

	if (rdma_translate_ip((const struct sockaddr *)addr, &holder))
		return false;

	guard(rcu)();
	netdev = dev_get_by_index_rcu(holder.net, holder.bound_dev_if);
	return netdev && (rdma_vlan_dev_real_dev(netdev) ?: netdev) == to_refnic_dev(ibdev)->netdev;
}

/* Fails with -ENOMEM while the listener's backlog is full. */
static int iwarp_lobby_offer(struct iwarp_conn *conn, const char **why)
{
	const struct mpa_terms *request = &conn->theirs;
	struct iw_cm_id *id = conn->listener->id;
	struct iw_cm_event event = {
		.event = IW_CM_EVENT_CONNECT_REQUEST,
		.remote_addr = conn->peer,
		.private_data = request->private_length ? (void *)request->private_data : NULL,
		.private_data_len = request->private_length,
		.provider_data = (void *)(++lobby_last_ticket),
		.ird = min(request->ird, iwarp_read_depth(id->device)),
		.ord = min(request->ord, iwarp_read_depth(id->device)),
	};
	int err = iwarp_lobby_name(conn->sock, &event.local_addr, false);

	if (!err && !iwarp_lobby_has_address(id->device, &event.local_addr)) {
		*why = "it came in by one netdev for an address of another";
		return -EOPNOTSUPP;
	}
	err = err ?: id->event_handler(id, &event);
	if (err)
		return err;
	conn->ticket = lobby_last_ticket;
	iwarp_lobby_end_greeting(conn, IWARP_OFFERED);
	return 0;
}

/* Returns 0 for MPA, and -EREMOTE once the connection is no longer ours. */
static int iwarp_lobby_sort(struct iwarp_conn *conn)
{
	u8 first;
	int got;

	if (!conn->listener->shared || conn->frame_length)
		return 0;
	got = iwarp_conn_read(conn, &first, sizeof(first), MSG_PEEK);
	if (got < 0 || iwarp_mpa_could_begin(first))
		return min(got, 0);

	iwarp_conn_unwatch(conn);
	if (!iwarp_share_hand_over(conn->sock))
		lobby_log(conn, "dropped: it is not MPA, and no TCP service takes it");
	return -EREMOTE;
}

/* Returns 0 or -EAGAIN to stay, -ENOMEM to be tried again, and other errors to go. */
static int iwarp_lobby_greet(struct iwarp_conn *conn)
{
	const char *why = NULL;
	int err = iwarp_lobby_sort(conn) ?: iwarp_mpa_receive(conn, false, &why) ?:
		  iwarp_lobby_offer(conn, &why);

	if (why)
		lobby_log(conn, "refused: %s", why);
	if (err != -EOPNOTSUPP)
		return err;

	iwarp_mpa_refuse(conn, NULL, 0);
	iwarp_lobby_end_greeting(conn, IWARP_PARTING);
	iwarp_lobby_stir(&conn->stirred);
	return 0;
}

/*
 * Closing a socket with unread data resets it, and TCP then forgets what it has
 * not sent: a Terminate, or a message whose sender has had its completion. So
 * we discard what comes, until the peer has closed too. Returns as above.
 */
static int iwarp_lobby_see_off(struct iwarp_conn *conn)
{
	int sent, got;

	if (conn->sock->sk->sk_state == TCP_SYN_SENT)
		return -ENOTCONN;

	conn->batch_continues = false;
	sent = iwarp_conn_flush(conn);
	if (!sent && !(conn->sock->sk->sk_shutdown & SEND_SHUTDOWN))
		kernel_sock_shutdown(conn->sock, SHUT_WR);

	got = iwarp_conn_read(conn, NULL, LOBBY_DISCARD_BUDGET, MSG_TRUNC);
	if (got > 0)
		iwarp_lobby_stir(&conn->stirred);
	if (conn->starved)
		return -ENOMEM;
	return got > 0 || sent == -EAGAIN ? 0 : got;
}

static void iwarp_lobby_expire(struct iwarp_conn *conn, bool crowded)
{
	const char *what = "its MPA Request did not come";

	if (conn->stage == IWARP_PARTING)
		what = conn->sock->sk->sk_shutdown & SEND_SHUTDOWN ? NULL :
		       "it did not take our last bytes";
	else if (conn->theirs.revision)
		what = "no consumer answered its Request";
	if (what)
		lobby_log(conn, "dropped: %s %s", what,
			  crowded ? "before the room was needed" : "in time");
	/* Or TCP would keep its data for as long as the peer strings it along. */
	if (conn->stage == IWARP_PARTING)
		sock_no_linger(conn->sock->sk);
	iwarp_lobby_drop(conn);
}

/* Returns in how many jiffies the connection needs another look. */
static unsigned long iwarp_lobby_serve(struct iwarp_conn *conn)
{
	bool crowded = lobby_count[conn->stage] > IWARP_LOBBY_SIZE;
	unsigned long now = jiffies;
	int err = 0;

	if (iwarp_lobby_take(&conn->stirred) && conn->stage != IWARP_OFFERED)
		err = conn->stage == IWARP_GREETING ? iwarp_lobby_greet(conn) :
						      iwarp_lobby_see_off(conn);

	if (err && err != -EAGAIN && err != -ENOMEM) {
		iwarp_lobby_drop(conn);
	} else if (crowded || time_after_eq(now, conn->deadline)) {
		iwarp_lobby_expire(conn, crowded);
	} else if (err == -ENOMEM) {
		WRITE_ONCE(conn->stirred, true);
		return IWARP_RETRY_DELAY;
	} else {
		return conn->deadline - now;
	}
	return ULONG_MAX;
}

static void iwarp_lobby_run(struct work_struct *work)
{
	struct iwarp_listener *listener;
	struct iwarp_conn *conn, *next;
	unsigned long delay = ULONG_MAX;

	guard(mutex)(&lobby_lock);
	iwarp_lobby_admit_arrivals();

	list_for_each_entry(listener, &lobby_listeners, node) {
		if (!iwarp_lobby_take(&listener->stirred) || iwarp_lobby_accept(listener))
			continue;
		WRITE_ONCE(listener->stirred, true);
		delay = IWARP_RETRY_DELAY;
	}
	list_for_each_entry_safe(conn, next, &lobby_conns, node) {
		delay = min(delay, iwarp_lobby_serve(conn));
		cond_resched();
	}
	/* If a wake-up has queued the work again, that stands. */
	if (delay != ULONG_MAX)
		queue_delayed_work(system_dfl_wq, &lobby_work, delay);
}

void iwarp_lobby_add_listener(struct iwarp_listener *listener)
{
	guard(mutex)(&lobby_lock);
	list_add_tail(&listener->node, &lobby_listeners);
	init_waitqueue_func_entry(&listener->waiter, iwarp_lobby_wake);
	listener->waiter.private = &listener->stirred;
	add_wait_queue(&listener->sock->wq.wait, &listener->waiter);
	iwarp_lobby_stir(&listener->stirred);
}

/* On return its id gets no more events. Requests that it has had can still be accepted. */
void iwarp_lobby_remove_listener(struct iwarp_listener *listener)
{
	struct iwarp_conn *conn, *next;

	guard(mutex)(&lobby_lock);
	remove_wait_queue(&listener->sock->wq.wait, &listener->waiter);
	list_del(&listener->node);
	list_for_each_entry_safe(conn, next, &lobby_conns, node)
		if (conn->listener == listener)
			iwarp_lobby_drop(conn);
}

/* The caller becomes the owner of the request that @id stands for, unless that has expired. */
struct iwarp_conn *iwarp_lobby_claim(struct iw_cm_id *id)
{
	struct iwarp_conn *conn;

	guard(mutex)(&lobby_lock);
	list_for_each_entry(conn, &lobby_conns, node) {
		if (conn->stage != IWARP_OFFERED ||
		    conn->ticket != (unsigned long)id->provider_data)
			continue;
		iwarp_lobby_remove(conn);
		return conn;
	}
	return NULL;
}

/* Takes over @conn, to send what it holds and then close it. */
void iwarp_lobby_part(struct iwarp_conn *conn)
{
	iwarp_conn_unwatch(conn);
	llist_add(&conn->arrival, &lobby_arrivals);
	mod_delayed_work(system_dfl_wq, &lobby_work, 0);
}

/* No device is left, and so no listener and no QP. */
void iwarp_lobby_exit(void)
{
	struct iwarp_conn *conn, *next;

	disable_delayed_work_sync(&lobby_work);

	guard(mutex)(&lobby_lock);
	iwarp_lobby_admit_arrivals();
	list_for_each_entry_safe(conn, next, &lobby_conns, node) {
		if (conn->stage == IWARP_PARTING)
			iwarp_lobby_see_off(conn);
		iwarp_lobby_drop(conn);
	}
}
