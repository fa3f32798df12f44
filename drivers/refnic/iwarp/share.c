// SPDX-License-Identifier: GPL-2.0
/*
 * One port for a TCP service and its RDMA form.
 *
 * LIO listens for iSCSI on a portal's port before it will listen there for iSER. An RNIC has
 * a TCP of its own for that. We bind in front of the service instead, and leave a connection
 * in our accept queue until its first byte has come. Unless that begins an MPA Request, the
 * connection moves to the service's accept queue. TCP makes and frees every request_sock.
 *
 * The client must speak first, and never with MPA's "M", as in iSCSI, NVMe, RPC and SMB. A
 * process may speak anything, so only a socket without a file counts as a service.
 *
 * No exported function moves a connection. The service accepts before the first byte, so we
 * cannot pick from its queue; tcp_migrate_req needs SO_REUSEPORT on the service; and a relay
 * would hide the client's address, and end its session when this module is unloaded.
 *
 * So this file relies on TCP's accept queue: that inet_csk_reqsk_queue_add() appends as we
 * do; that inet_csk_accept() and inet_csk_listen_stop() alone remove, under the listener's
 * lock; and that they use a request's rsk_listener only during a Fast Open handshake. A socket
 * of another struct proto is never moved. kunit/iwarp_mpa and iwarp/portal test this file.
 */

#include "iwarp.h"

#include <net/inet6_hashtables.h>
#include <net/tcp.h>

/* If the queue gains a member, check whether iwarp_share_append() has to maintain it. */
static_assert(sizeof(struct request_sock_queue) ==
	      ALIGN(offsetofend(struct request_sock_queue, young), sizeof(void *)) +
	      2 * sizeof(struct request_sock *) + sizeof(struct fastopen_queue));

static struct sock *iwarp_share_lookup(struct net *net, const struct sockaddr *addr, int scope)
{
	const struct sockaddr_in *in = (const void *)addr;

#if IS_ENABLED(CONFIG_IPV6)
	if (addr->sa_family == AF_INET6)
		return compat_tcp_lookup(inet6_lookup_listener, net, NULL, 0, &in6addr_any, 0,
					 &((const struct sockaddr_in6 *)addr)->sin6_addr,
					 ntohs(in->sin_port), scope, 0);
#endif
	return compat_tcp_lookup(__inet_lookup_listener, net, NULL, 0, 0, 0, in->sin_addr.s_addr,
				 ntohs(in->sin_port), 0, 0);
}

/*
 * Returns the service on @addr with a reference, if it is the kernel's, takes plain sockets,
 * and the caller is an administrator. @scope is the netdev of a link-local address, or 0.
 */
struct sock *iwarp_share_get_service(struct net *net, const struct sockaddr *addr, int scope)
{
	const struct socket *sock;
	struct sock *sk;

	guard(rcu)();
	sk = iwarp_share_lookup(net, addr, scope);
	sock = sk ? READ_ONCE(sk->sk_socket) : NULL;
	if (!sock || sock->file || inet_csk_has_ulp(sk) ||
	    !ns_capable_noaudit(net->user_ns, CAP_NET_ADMIN))
		return NULL;
	return refcount_inc_not_zero(&sk->sk_refcnt) ? sk : NULL;
}

/* Returns the first byte of a queued connection, -ECONNRESET, or -EAGAIN and later wakes @wq. */
static int iwarp_share_peek(struct sock *child, struct socket_wq *wq)
{
	const struct sk_buff *skb;
	int first = -EAGAIN;
	u8 byte;

	spin_lock_bh(&child->sk_lock.slock);
	if (!sock_owned_by_user(child) && !rcu_access_pointer(tcp_sk(child)->fastopen_rsk)) {
		skb = skb_peek(&child->sk_receive_queue);
		if (skb && !skb_copy_bits(skb, 0, &byte, sizeof(byte)))
			first = byte;
		else if (child->sk_shutdown & RCV_SHUTDOWN)
			first = -ECONNRESET;
	}
	rcu_assign_pointer(child->sk_wq, first == -EAGAIN ? wq : NULL);
	if (first >= 0)
		iwarp_socket_unbind(child, false);
	spin_unlock_bh(&child->sk_lock.slock);
	return first;
}

/* A listener that closes leaves TCP_LISTEN before it empties its queue under this lock. */
static bool iwarp_share_append(struct sock *sk, struct request_sock *req)
{
	struct request_sock_queue *queue = &inet_csk(sk)->icsk_accept_queue;
	bool listens;

	spin_lock(&queue->rskq_lock);
	listens = inet_sk_state_load(sk) == TCP_LISTEN;
	if (listens) {
		req->dl_next = NULL;
		WRITE_ONCE(*(queue->rskq_accept_head ? &queue->rskq_accept_tail->dl_next :
						       &queue->rskq_accept_head), req);
		queue->rskq_accept_tail = req;
		sk_acceptq_added(sk);
	}
	spin_unlock(&queue->rskq_lock);
	return listens;
}

/* Moves the head of @sk's queue to @service, or else to the tail of its own queue. */
static void iwarp_share_requeue(struct sock *sk, struct sock *service)
{
	struct request_sock *req = reqsk_queue_remove(&inet_csk(sk)->icsk_accept_queue, sk);

	guard(rcu)();
	local_bh_disable();
	if (service && iwarp_share_append(service, req))
		service->sk_data_ready(service);
	else
		iwarp_share_append(sk, req);
	local_bh_enable();
}

/* Requeueing mixes new peers among old ones, so the head may not have waited longest. */
static bool iwarp_share_is_oldest(struct request_sock_queue *queue, const struct sock *child)
{
	u32 since = READ_ONCE(tcp_sk(child)->lsndtime);
	const struct request_sock *req;

	spin_lock_bh(&queue->rskq_lock);
	for (req = queue->rskq_accept_head; req; req = req->dl_next)
		if (before(READ_ONCE(tcp_sk(req->sk)->lsndtime), since))
			break;
	spin_unlock_bh(&queue->rskq_lock);
	return !req;
}

static bool iwarp_share_must_drop(struct sock *sk, const struct sock *child)
{
	return iwarp_socket_time_left(child) <= 0 ||
	       (READ_ONCE(sk->sk_ack_backlog) > IWARP_MAX_PENDING &&
		iwarp_share_is_oldest(&inet_csk(sk)->icsk_accept_queue, child));
}

/*
 * Returns true if the caller is to accept the head of the queue, and otherwise moves it away.
 * *@expired is set if that peer has sent nothing, and is out of time or the oldest of too many.
 */
bool iwarp_share_steer(struct iwarp_listener *listener, bool *expired)
{
	struct sock *sk = listener->sock->sk, *service = listener->service, *child;
	struct request_sock_queue *queue = &inet_csk(sk)->icsk_accept_queue;
	bool accept;
	int first;

	lock_sock(sk);
	spin_lock_bh(&queue->rskq_lock);
	child = queue->rskq_accept_head ? queue->rskq_accept_head->sk : NULL;
	spin_unlock_bh(&queue->rskq_lock);

	first = child ? iwarp_share_peek(child, &listener->sock->wq) : -ECONNRESET;
	*expired = first == -EAGAIN && iwarp_share_must_drop(sk, child);
	/* What the service cannot take is accepted too, and then refused because it is not MPA. */
	accept = first == -EAGAIN ? *expired :
		 first < 0 || first == MPA_REQUEST_KEY[0] || child->sk_prot != service->sk_prot ||
		 inet_sk_state_load(service) != TCP_LISTEN || sk_acceptq_is_full(service);
	if (!accept)
		iwarp_share_requeue(sk, first == -EAGAIN ? NULL : service);
	release_sock(sk);
	return accept;
}
