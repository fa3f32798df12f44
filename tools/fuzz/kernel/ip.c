// SPDX-License-Identifier: GPL-2.0
/* One netdev with one route, and the two ends of the IP stack. */

#include <linux/igmp.h>
#include <net/ip6_fib.h>
#include <net/ipv6_stubs.h>

struct net init_net = { .ns.count = REFCOUNT_INIT(1) };
struct net_device netdev = {
	.name = "fuzz", .ifindex = 2, .type = ARPHRD_ETHER, .addr_len = ETH_ALEN, .mtu = 9000,
	.dev_addr = "\2\0\0\0\0\1", .wanted_features = NETIF_F_GSO, .dev_refcnt = REFCOUNT_INIT(1),
};

int (*ip_transmit)(struct sk_buff *skb);
const struct ipv6_stub *ipv6_stub;
const __u8 ip_tos2prio[16];
struct static_key_false memalloc_socks_key;

static const struct nf_hook_ops *local_in;
static struct notifier_block *first_notifier;
static struct dst_entry route;

static unsigned int route_mtu(const struct dst_entry *dst)
{
	return netdev.mtu;
}

struct rtable *ip_route_output_flow(struct net *net, struct flowi4 *flow, const struct sock *sk)
{
	return dst_rtable(dst_clone(&route));
}

static struct dst_entry *route_ipv6(struct net *net, const struct sock *sk, struct flowi6 *flow,
				    const struct in6_addr *final)
{
	return dst_clone(&route);
}

/* The first reference is our own. */
void dst_release(struct dst_entry *dst)
{
	check(!dst || atomic_dec_return(&dst->__rcuref.refcnt) >= 0);
}

void ip_net_init(void)
{
	static const struct ipv6_stub stub = { .ipv6_dst_lookup_flow = route_ipv6 };
	static struct dst_ops ops = { .mtu = route_mtu };
	static struct in_device in_dev = { .refcnt = REFCOUNT_INIT(1) };

	ipv6_stub = &stub;
	route.dev = &netdev;
	route.ops = &ops;
	RCU_INIT_POINTER(netdev.ip_ptr, &in_dev);
}

int rtnl_is_locked(void)
{
	return true;
}

struct net_device *dev_get_by_index_rcu(struct net *net, int ifindex)
{
	return &netdev;
}

void ip_mc_inc_group(struct in_device *in_dev, __be32 address)
{
	static struct ip_mc_list membership;

	membership.multiaddr = address;
	RCU_INIT_POINTER(in_dev->mc_list, &membership);
}

int ip_local_out(struct net *net, struct sock *sk, struct sk_buff *skb)
{
	return ip_transmit(skb);
}

int ip6_local_out(struct net *net, struct sock *sk, struct sk_buff *skb) __alias(ip_local_out);

int nf_register_net_hook(struct net *net, const struct nf_hook_ops *ops)
{
	local_in = ops;
	return 0;
}

/* Consumes @skb, whose data begins with its IP header. */
void ip_receive(struct sk_buff *skb)
{
	const struct nf_hook_state state = { .in = &netdev, .net = &init_net };

	preempt_count_add(SOFTIRQ_OFFSET);
	if (local_in->hook(NULL, skb, &state) != NF_STOLEN)
		kfree_skb(skb);
	preempt_count_sub(SOFTIRQ_OFFSET);
}

/* Only the core's notifier hears of the netdev's end. It is the first. */
int register_netdevice_notifier(struct notifier_block *notifier)
{
	first_notifier = first_notifier ?: notifier;
	return 0;
}

void unregister_netdev(struct net_device *dev)
{
	struct netdev_notifier_info info = { .dev = dev };

	first_notifier->notifier_call(first_notifier, NETDEV_UNREGISTER, &info);
	run_work();
	check(!atomic_read(&route.__rcuref.refcnt) && refcount_read(&dev->dev_refcnt) == 1);
}
