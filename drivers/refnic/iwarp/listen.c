// SPDX-License-Identifier: GPL-2.0
/* The socket of a listener. The lobby accepts on it. */

#include "iwarp.h"

#include <net/ipv6.h>
#include <rdma/ib_addr.h>
#include <rdma/rdma_cm.h>

/* rdma_cm gives such a listener to every device, and fails it for all if one refuses. */
static bool iwarp_listen_is_wildcard(const struct sockaddr *addr)
{
	const struct sockaddr_in6 *in6 = (const void *)addr;
	const struct sockaddr_in *in = (const void *)addr;

	if (addr->sa_family == AF_INET)
		return ipv4_is_zeronet(in->sin_addr.s_addr) ||
		       ipv4_is_loopback(in->sin_addr.s_addr);
	return ipv6_addr_any(&in6->sin6_addr) || ipv6_addr_loopback(&in6->sin6_addr);
}

/* The device's netdev for a wildcard, and otherwise the one that has the address. */
static int iwarp_listen_confine(struct iwarp_listener *listener, const struct sockaddr *addr)
{
	struct ib_device *ibdev = listener->id->device;
	struct rdma_dev_addr holder = { .net = iwarp_net(ibdev) };
	int err = 0;

	if (iwarp_listen_is_wildcard(addr))
		holder.bound_dev_if = to_refnic_dev(ibdev)->netdev->ifindex;
	else
		err = rdma_translate_ip(addr, &holder);
	return err ?: sock_bindtoindex(listener->sock->sk, holder.bound_dev_if, true);
}

static int iwarp_listen_bind(struct iwarp_listener *listener, struct sockaddr *addr)
{
	struct sock *sk = listener->sock->sk;
	int err = 0;

	listener->shared = iwarp_share_possible(sock_net(sk), addr);
	/* Of two sockets on one port, TCP prefers the one that is bound to a netdev. */
	if (listener->shared || iwarp_listen_is_wildcard(addr))
		err = iwarp_listen_confine(listener, addr);
	/* What was forced in must not get in front of some other socket, for IPv4. */
	if (!err && addr->sa_family == AF_INET6 && (listener->id->afonly || listener->shared))
		err = ip6_sock_set_v6only(sk);

	sk->sk_reuse = listener->shared ? SK_FORCE_REUSE : SK_CAN_REUSE;
	err = err ?: kernel_bind(listener->sock, addr, rdma_addr_size(addr)) ?:
	      kernel_listen(listener->sock, IWARP_LOBBY_SIZE);
	sock_set_reuseaddr(sk);
	return err;
}

static int iwarp_listen_open(struct iw_cm_id *id, struct sockaddr *addr)
{
	struct iwarp_listener *listener __free(kfree) = kzalloc(sizeof(*listener), GFP_KERNEL);
	int err;

	if (!listener)
		return -ENOMEM;
	listener->id = id;
	listener->sock = iwarp_socket(id);
	if (IS_ERR(listener->sock))
		return PTR_ERR(listener->sock);

	err = iwarp_listen_bind(listener, addr);
	if (err) {
		sock_release(listener->sock);
		return err;
	}
	iwarp_lobby_add_listener(listener);
	id->provider_data = no_free_ptr(listener);
	return 0;
}

/*
 * rdma_cm, the only user of iw_cm, gives every device the wildcard listeners of all
 * namespaces and port spaces. Its id is the context, and says which this is.
 */
static bool iwarp_listen_is_for_us(const struct iw_cm_id *id)
{
	const struct rdma_cm_id *parent = id->context;

	return parent->ps == RDMA_PS_TCP &&
	       net_eq(parent->route.addr.dev_addr.net, iwarp_net(id->device));
}

/* @backlog is iw_cm's affair. Requests beyond it wait in the lobby. */
int iwarp_create_listen(struct iw_cm_id *id, int backlog)
{
	struct sockaddr *addr = (struct sockaddr *)&id->m_local_addr;
	int err;

	if (!iwarp_listen_is_for_us(id))
		return iwarp_listen_is_wildcard(addr) ? 0 : -EOPNOTSUPP;
	err = iwarp_listen_open(id, addr);
	if (!err)
		return 0;
	ibdev_notice_ratelimited(id->device, "not listening on %pISpc: %s (%pe)\n", addr,
				 err == -EADDRINUSE ? "a TCP socket has the port" : "no socket",
				 ERR_PTR(err));
	return iwarp_listen_is_wildcard(addr) ? 0 : err;
}

int iwarp_destroy_listen(struct iw_cm_id *id)
{
	struct iwarp_listener *listener = id->provider_data;

	if (!listener)
		return 0;
	iwarp_lobby_remove_listener(listener);
	sock_release(listener->sock);
	kfree(listener);
	return 0;
}
