// SPDX-License-Identifier: GPL-2.0
/*
 * One port for a TCP service and its RDMA form.
 *
 * LIO listens for iSCSI on a portal's port before it will listen there for iSER,
 * and nvmet may do the like. An RNIC has a TCP of its own for that. We bind in
 * front of the service instead, and look at the first byte of each connection.
 * One that is not MPA goes unread into the service's accept queue, just as TCP
 * moves connections between listeners that reuse a port.
 *
 * That is sound only if the client speaks first, and never with MPA's "M". It
 * holds for iSCSI, NVMe, RPC and SMB. A process may speak anything, so we share
 * only with a socket that has no file, and only when an administrator listens.
 */

#include "iwarp.h"

#include <net/inet6_hashtables.h>
#include <net/tcp.h>

/* A listener that shares is bound to a netdev, so this passes it by. Under RCU. */
static struct sock *iwarp_share_lookup(struct net *net, const struct sockaddr *addr)
{
	const struct sockaddr_in6 *in6 = (const void *)addr;
	const struct sockaddr_in *in = (const void *)addr;

	if (addr->sa_family == AF_INET)
		return compat_tcp_lookup(__inet_lookup_listener, net, NULL, 0, 0, 0,
					 in->sin_addr.s_addr, ntohs(in->sin_port), 0, 0);
#if IS_ENABLED(CONFIG_IPV6)
	return compat_tcp_lookup(inet6_lookup_listener, net, NULL, 0, &in6addr_any, 0,
				 &in6->sin6_addr, ntohs(in6->sin6_port), 0, 0);
#else
	return NULL;
#endif
}

/* The service on @addr, if it is the kernel's and can accept a plain socket. Under RCU. */
static struct sock *iwarp_share_service(struct net *net, const struct sockaddr *addr)
{
	struct sock *sk = iwarp_share_lookup(net, addr);
	const struct socket *sock = sk ? READ_ONCE(sk->sk_socket) : NULL;

	if (!sock || sock->file || sk->sk_family != addr->sa_family || inet_csk_has_ulp(sk))
		return NULL;
	return sk;
}

bool iwarp_share_possible(struct net *net, const struct sockaddr *addr)
{
	guard(rcu)();
	return iwarp_share_service(net, addr) && ns_capable_noaudit(net->user_ns, CAP_NET_ADMIN);
}

/*
 * An entry for the accept queue, which TCP frees. It exports nothing that makes one.
 * Lockless lookups may still be passing through the common part, so that is not
 * cleared, but made to match no packet.
 */
static struct request_sock *iwarp_share_new_entry(struct sock *service, struct sock *child)
{
	const struct request_sock_ops *ops = service->sk_prot->rsk_prot;
	struct request_sock *req = kmem_cache_alloc(ops->slab, GFP_ATOMIC | __GFP_NOWARN);

	if (!req)
		return NULL;
	memset_after(tcp_rsk(req), 0, req.req.__req_common);
	req_to_sk(req)->sk_portpair = 0;
	req->rsk_listener = NULL;
	req->rsk_ops = ops;
	req->sk = child;
	return req;
}

static void iwarp_share_undo_accept(struct socket *sock)
{
	struct sock *child = sock->sk;

	/* Not its spinlock: siw takes other sockets' callback locks with softirqs on. */
	lock_sock(child);
	write_lock_bh(&child->sk_callback_lock);
	sk_set_socket(child, NULL);
	RCU_INIT_POINTER(child->sk_wq, NULL);
	write_unlock_bh(&child->sk_callback_lock);
	sock->sk = NULL;
	release_sock(child);
}

static void iwarp_share_append(struct request_sock_queue *queue, struct request_sock *req)
{
	struct request_sock **end = queue->rskq_accept_head ? &queue->rskq_accept_tail->dl_next :
							      &queue->rskq_accept_head;

	lockdep_assert_held(&queue->rskq_lock);

	/* A lookup that gets a reference checks the ports again. */
	smp_wmb();
	refcount_set(&req->rsk_refcnt, 1);
	WRITE_ONCE(*end, req);
	queue->rskq_accept_tail = req;
}

/* A service that closes leaves TCP_LISTEN before it empties the queue under this lock. */
static bool iwarp_share_enqueue(struct sock *service, struct sock *child)
{
	struct request_sock_queue *queue = &inet_csk(service)->icsk_accept_queue;
	struct request_sock *req = NULL;

	spin_lock(&queue->rskq_lock);
	if (inet_sk_state_load(service) == TCP_LISTEN && !sk_acceptq_is_full(service))
		req = iwarp_share_new_entry(service, child);
	if (req) {
		iwarp_share_append(queue, req);
		sk_acceptq_added(service);
	}
	spin_unlock(&queue->rskq_lock);
	return req;
}

/* If this returns true, @child may be gone already. */
static bool iwarp_share_offer(struct sock *child, const struct sockaddr *local)
{
	struct sock *service;
	bool taken;

	guard(rcu)();
	local_bh_disable();
	service = iwarp_share_service(sock_net(child), local);
	taken = service && iwarp_share_enqueue(service, child);
	if (taken)
		service->sk_data_ready(service);
	local_bh_enable();
	return taken;
}

/*
 * Gives the connection of @sock to the service, if that has room. The caller
 * has read nothing and is not on the wait queue. It still releases @sock.
 */
bool iwarp_share_hand_over(struct socket *sock)
{
	struct sock *child = sock->sk;
	struct sockaddr_storage local;

	if (kernel_getsockname(sock, (struct sockaddr *)&local) < 0)
		return false;

	/* A service that closes destroys what it has queued, whoever has locked that. */
	iwarp_share_undo_accept(sock);
	if (iwarp_share_offer(child, (struct sockaddr *)&local))
		return true;

	lock_sock(child);
	sock_graft(child, sock);
	release_sock(child);
	return false;
}
