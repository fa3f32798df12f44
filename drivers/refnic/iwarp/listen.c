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

/* To @ifindex, or without one to the netdev that has the address. */
static int iwarp_listen_confine(struct sock *sk, const struct sockaddr *addr, int ifindex)
{
	struct rdma_dev_addr holder = { .net = sock_net(sk), .bound_dev_if = ifindex };
	int err = ifindex ? 0 : rdma_translate_ip(addr, &holder);

	return err ?: sock_bindtoindex(sk, holder.bound_dev_if, true);
}

static int iwarp_listen_bind(struct iwarp_listener *listener, int ifindex)
{
	struct sockaddr *addr = (struct sockaddr *)&listener->id->m_local_addr;
	struct sock *sk = listener->sock->sk;
	int err = 0;

	/* Of two sockets on one port, TCP prefers the one that is bound to a netdev. */
	if (listener->shared || ifindex)
		err = iwarp_listen_confine(sk, addr, ifindex);
	/* What was forced in must not get in front of some other socket, for IPv4. */
	if (!err && addr->sa_family == AF_INET6 && (listener->id->afonly || listener->shared))
		err = ip6_sock_set_v6only(sk);

	sk->sk_reuse = listener->shared ? SK_FORCE_REUSE : SK_CAN_REUSE;
	err = err ?: kernel_bind(listener->sock, (void *)addr, rdma_addr_size(addr)) ?:
	      kernel_listen(listener->sock, IWARP_LOBBY_SIZE);
	sock_set_reuseaddr(sk);
	return err;
}

/* @ifindex is the netdev that a wildcard serves, and 0 for any other address. */
struct iwarp_listener *iwarp_listen_open(struct iw_cm_id *id, struct net *net, int ifindex,
					 bool may_share)
{
	struct iwarp_listener *listener __free(kfree) = kzalloc(sizeof(*listener), GFP_KERNEL);
	struct sockaddr *addr = (struct sockaddr *)&id->m_local_addr;
	int err;

	if (!listener)
		return ERR_PTR(-ENOMEM);
	listener->id = id;
	listener->shared = may_share && iwarp_share_possible(net, addr);
	listener->sock = iwarp_socket(net, id);
	if (IS_ERR(listener->sock))
		return ERR_CAST(listener->sock);

	err = iwarp_listen_bind(listener, ifindex);
	if (err) {
		sock_release(listener->sock);
		return ERR_PTR(err);
	}
	iwarp_lobby_add_listener(listener);
	return no_free_ptr(listener);
}

void iwarp_listen_close(struct iwarp_listener *listener)
{
	iwarp_lobby_remove_listener(listener);
	sock_release(listener->sock);
	kfree(listener);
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

/* Unlike a port that is taken, this is worth failing the listener of every device. */
static bool iwarp_listen_is_shortage(int err)
{
	return err == -ENOMEM || err == -ENOBUFS || err == -ENFILE;
}

/* @backlog is iw_cm's affair. Requests beyond it wait in the lobby. */
int iwarp_create_listen(struct iw_cm_id *id, int backlog)
{
	const struct net_device *netdev = to_refnic_dev(id->device)->netdev;
	struct sockaddr *addr = (struct sockaddr *)&id->m_local_addr;
	bool wildcard = iwarp_listen_is_wildcard(addr);
	struct iwarp_listener *listener;

	if (!iwarp_listen_is_for_us(id))
		return wildcard ? 0 : -EOPNOTSUPP;
	listener = iwarp_listen_open(id, dev_net(netdev), wildcard ? netdev->ifindex : 0, true);
	if (IS_ERR(listener)) {
		ibdev_notice_ratelimited(id->device, "not listening on %pISpc: %s (%pe)\n", addr,
					 PTR_ERR(listener) == -EADDRINUSE ?
					 "a TCP socket has the port" : "no socket", listener);
		return wildcard && !iwarp_listen_is_shortage(PTR_ERR(listener)) ? 0 :
		       PTR_ERR(listener);
	}
	id->provider_data = listener;
	if (wildcard)
		iwarp_vlans_follow(listener);
	return 0;
}

int iwarp_destroy_listen(struct iw_cm_id *id)
{
	struct iwarp_listener *listener = id->provider_data;

	if (!listener)
		return 0;
	if (iwarp_listen_is_wildcard((struct sockaddr *)&id->m_local_addr))
		iwarp_vlans_leave(listener);
	iwarp_listen_close(listener);
	return 0;
}
