// SPDX-License-Identifier: GPL-2.0
/* A listener: a socket, and a work item that accepts on it and passes on to conn.c. */

#include "iwarp.h"

#include <net/ip.h>
#include <net/ipv6.h>
#include <rdma/ib_addr.h>

/* Turns an IPv4-mapped address into IPv4, because rdma_cm finds no netdev for the former. */
static void iwarp_listen_getname(struct socket *sock, struct sockaddr_storage *addr, bool peer)
{
	const struct sockaddr_in6 *in6 = (void *)addr;
	struct sockaddr_in in = { .sin_family = AF_INET };

	/* With 2, as in accept(), this cannot fail even if the peer has reset the connection. */
	sock->ops->getname(sock, (struct sockaddr *)addr, peer ? 2 : 0);
	in.sin_port = in6->sin6_port;
	in.sin_addr.s_addr = in6->sin6_addr.s6_addr32[3];
	if (addr->ss_family == AF_INET6 && ipv6_addr_v4mapped(&in6->sin6_addr))
		*(struct sockaddr_in *)addr = in;
}

static int iwarp_listen_accept(struct iwarp_listener *listener, bool expired)
{
	struct iwarp_conn *conn;
	struct socket *sock;
	int err = kernel_accept(listener->sock, &sock, O_NONBLOCK);

	if (err)
		return err;
	refnic_sock_reclassify(sock);
	iwarp_socket_unbind(sock->sk, true);
	conn = iwarp_conn_create(sock, listener->id->device);
	if (!conn)
		return -ENOMEM;
	iwarp_listen_getname(sock, &conn->peer_addr, true);
	iwarp_listen_getname(sock, &conn->local_addr, false);
	iwarp_conn_await_request(conn, listener, expired ? 0 : iwarp_socket_time_left(sock->sk));
	return 0;
}

/* Goes once through the accept queue. What arrives meanwhile queues the work again. */
static void iwarp_listen_work(struct work_struct *work)
{
	struct iwarp_listener *listener = container_of(work, struct iwarp_listener, work.work);
	const struct sock *sk = listener->sock->sk;
	int err = 0;

	for (u32 left = READ_ONCE(sk->sk_ack_backlog); left && !err; left--) {
		bool expired = false;

		if (!listener->service || iwarp_share_steer(listener, &expired))
			err = iwarp_listen_accept(listener, expired);
		cond_resched();
	}
	if (READ_ONCE(sk->sk_ack_backlog))
		queue_delayed_work(iwarp_wq, &listener->work, err ? IWARP_BACKOFF : HZ / 4);
}

static int iwarp_listen_bind(struct iwarp_listener *listener, int ifindex)
{
	struct sockaddr_storage addr = listener->id->m_local_addr;
	const struct sockaddr_in in = *(struct sockaddr_in *)&addr;
	struct sockaddr_in6 *in6 = (void *)&addr;
	struct sock *sk = listener->sock->sk;
	/* Of two sockets on one port, TCP prefers the one bound to a netdev, then the newer. */
	int err = sock_bindtoindex(sk, ifindex, true);

	if (ifindex)
		ip_sock_set_freebind(sk);
	if (sk->sk_family != addr.ss_family) {
		*in6 = (struct sockaddr_in6) { .sin6_family = AF_INET6, .sin6_port = in.sin_port };
		ipv6_addr_set_v4mapped(in.sin_addr.s_addr, &in6->sin6_addr);
	}
	/*
	 * SK_FORCE_REUSE skips the check for conflicts. So an IPv6 listener that shares a port
	 * must not take IPv4 clients, which may be those of a third socket.
	 */
	if (sk->sk_family == AF_INET6 && (listener->id->afonly || listener->service))
		sk->sk_ipv6only = in.sin_family == AF_INET6;
	sk->sk_reuse = listener->service ? SK_FORCE_REUSE : SK_CAN_REUSE;

	/* On a shared port, the accept queue also holds the peers that have not yet spoken. */
	err = err ?: kernel_bind(listener->sock, (void *)&addr, rdma_addr_size((void *)&addr)) ?:
	      kernel_listen(listener->sock, 2 * IWARP_MAX_PENDING);
	sock_set_reuseaddr(sk);
	return err;
}

/* Returns a listener for the netdev @ifindex, or for all if that is 0. @service may be NULL. */
struct iwarp_listener *iwarp_listen_open(struct iw_cm_id *id, struct net *net, int ifindex,
					 struct sock *service)
{
	struct iwarp_listener *listener __free(kfree) = kzalloc(sizeof(*listener), GFP_KERNEL);
	/* An IPv6 service can take IPv4 clients, but only on sockets of its own family. */
	int family = service ? service->sk_family : id->m_local_addr.ss_family;
	int err;

	if (!listener)
		return ERR_PTR(-ENOMEM);
	listener->id = id;
	listener->service = service;
	listener->sock = iwarp_socket_create(net, family, id);
	if (IS_ERR(listener->sock))
		return ERR_CAST(listener->sock);

	err = iwarp_listen_bind(listener, ifindex);
	if (err) {
		refnic_sock_release(listener->sock);
		return ERR_PTR(err);
	}
	if (service)
		sock_hold(service);
	INIT_DELAYED_WORK(&listener->work, iwarp_listen_work);
	iwarp_wait_add(&listener->sock->wq.wait, &listener->wait, &listener->work);
	return no_free_ptr(listener);
}

void iwarp_listen_close(struct iwarp_listener *listener)
{
	remove_wait_queue(&listener->sock->wq.wait, &listener->wait);
	disable_delayed_work_sync(&listener->work);
	refnic_sock_release(listener->sock);
	if (listener->service)
		sock_put(listener->service);
	kfree(listener);
}

/* If other sockets have the port too, it is ours only on the link's netdev and its VLANs. */
static int iwarp_listen_start(struct iw_cm_id *id, int scope)
{
	const struct net_device *netdev = refnic_netdev(id->device);
	struct net *net = dev_net(netdev);
	struct sock *service = iwarp_share_get_service(net, (void *)&id->m_local_addr, scope);
	bool bound = !scope && (service || iwarp_cma_is_wildcard(id));
	struct iwarp_listener *listener;

	listener = iwarp_listen_open(id, net, bound ? netdev->ifindex : scope, service);
	if (service)
		sock_put(service);
	if (IS_ERR(listener))
		return PTR_ERR(listener);

	id->provider_data = listener;
	if (bound)
		iwarp_vlans_start(listener);
	return 0;
}

/*
 * iw_cm enforces @backlog, and requests beyond it wait in conn.c. If one device refuses a
 * wildcard listener, rdma_cm fails it on all. So only a lack of resources refuses one here.
 */
int iwarp_create_listen(struct iw_cm_id *id, int backlog)
{
	const struct sockaddr_in6 *in6 = (const void *)&id->m_local_addr;
	bool wildcard = iwarp_cma_is_wildcard(id);
	int err, scope = 0;

	if (in6->sin6_family == AF_INET6 && (ipv6_addr_type(&in6->sin6_addr) & IPV6_ADDR_LINKLOCAL))
		scope = in6->sin6_scope_id;
	if (!iwarp_cma_is_for_us(id) || (scope && !iwarp_serves_netdev(id->device, scope)))
		return wildcard ? 0 : -EOPNOTSUPP;

	err = iwarp_listen_start(id, scope);
	if (err)
		ibdev_notice_ratelimited(id->device, "not listening on %pISpc: %s (%pe)\n",
					 &id->m_local_addr, err != -EADDRINUSE ? "no socket" :
					 "a TCP socket has the port; choose another", ERR_PTR(err));
	return !wildcard || err == -ENOMEM || err == -ENOBUFS || err == -ENFILE ? err : 0;
}

int iwarp_destroy_listen(struct iw_cm_id *id)
{
	struct iwarp_listener *listener = id->provider_data;

	if (!listener)
		return 0;
	iwarp_vlans_stop(listener);
	iwarp_listen_close(listener);
	iwarp_conns_forget_listener(id);
	return 0;
}
