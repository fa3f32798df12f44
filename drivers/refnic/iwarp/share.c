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
	struct inet_hashinfo *table = net->ipv4.tcp_death_row.hashinfo;
	const struct sockaddr_in6 *in6 = (const void *)addr;
	const struct sockaddr_in *in = (const void *)addr;

	if (addr->sa_family == AF_INET)
		return __inet_lookup_listener(net, table, NULL, 0, 0, 0, in->sin_addr.s_addr,
					      ntohs(in->sin_port), 0, 0);
#if IS_ENABLED(CONFIG_IPV6)
	return inet6_lookup_listener(net, table, NULL, 0, &in6addr_any, 0, &in6->sin6_addr,
				     ntohs(in6->sin6_port), 0, 0);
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

/* Takes over @req. If the service has closed meanwhile, TCP resets the connection. */
static void iwarp_share_enqueue(struct sock *service, struct request_sock *req,
				struct socket *sock)
{
	struct sock *child = sock->sk;

	lockdep_assert(lockdep_sock_is_held(child));

	/* Undo the accept. */
	write_lock_bh(&child->sk_callback_lock);
	sk_set_socket(child, NULL);
	RCU_INIT_POINTER(child->sk_wq, NULL);
	write_unlock_bh(&child->sk_callback_lock);
	sock->sk = NULL;

	tcp_rsk(req)->tfo_listener = false;
	refcount_set(&req->rsk_refcnt, 1);
	if (inet_csk_reqsk_queue_add(service, req, child))
		service->sk_data_ready(service);
	else
		reqsk_put(req);
}

/*
 * Gives the connection of @sock to the service, if that has room. The caller
 * has read nothing and is not on the wait queue. It still releases @sock.
 */
bool iwarp_share_hand_over(struct socket *sock)
{
	struct request_sock *req = NULL;
	struct sock *child = sock->sk;
	struct sockaddr_storage local;
	struct sock *service;

	if (kernel_getsockname(sock, (struct sockaddr *)&local) < 0)
		return false;

	sock_hold(child);
	/* Not its spinlock: siw takes other sockets' callback locks with softirqs on. */
	lock_sock(child);
	rcu_read_lock();
	local_bh_disable();

	service = iwarp_share_service(sock_net(child), (struct sockaddr *)&local);
	if (service && !sk_acceptq_is_full(service))
		req = inet_reqsk_alloc(service->sk_prot->rsk_prot, service, false);
	if (req)
		iwarp_share_enqueue(service, req, sock);

	local_bh_enable();
	rcu_read_unlock();
	release_sock(child);
	sock_put(child);
	return req;
}
