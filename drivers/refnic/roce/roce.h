/* SPDX-License-Identifier: GPL-2.0 */
/*
 * RoCEv2: InfiniBand's transport protocol in UDP datagrams.
 *
 * The hook in rx.c queues an arriving skb to its QP, and kicks the QP's engine. All else
 * happens in a run of that engine, in a softirq: see roce_qp_progress(). An RDMA WRITE, which
 * is how an iSER target returns the data of a read, goes like this:
 *
 * 1. requester.c fetches the request from the core, and has its bytes copied into packets
 *    with refnic_sq_read(). tx.c sends those.
 * 2. At the peer, parse.c checks the packets, and responder.c stores their payload with
 *    refnic_remote_write(). ack.c acknowledges them.
 * 3. The ACK reaches requester.c, which completes the request.
 *
 * If a key is that of an integrity MR, the core checks, adds or strips T10-PI within those two
 * copies. The transport sees only a stream of bytes, and may go back to any offset in it.
 */
#ifndef REFNIC_ROCE_H
#define REFNIC_ROCE_H

#include <linux/bvec.h>
#include <linux/if_arp.h>
#include <linux/netfilter.h>
#include <linux/skbuff.h>
#include <net/ipv6.h>

#include "../debug/debug.h"
#include "counters.h"
#include "wire.h"

/*
 * One run of the engine receives about this many packets, and sends about as many each as
 * responder and as requester. It may exceed that to finish an skb or coalesced packets.
 */
#define ROCE_BUDGET	128
/* Packets that may wait behind the batch that an engine has taken. More are dropped. */
#define ROCE_RX_QUEUE_LIMIT	1024
/* The transmit path takes 32 KiB at a time, or one page if that is more. */
#define ROCE_SNDBUF_PAGES	(SZ_256K / MAX(SZ_32K, PAGE_SIZE))
/* The window of a new QP, and on a short path. */
#define ROCE_BASE_WINDOW	256U
/* No timeout may expire early: its conversion rounds down, and this tick has begun. */
#define ROCE_SPARE_TICKS	2

/* The hooks of vlan.c on a link's netdev. RTNL covers all changes. */
struct roce_vlan {
	struct list_head node;
	struct nf_hook_ops hooks[2];
	bool hooked;
};

/* What rescan.c keeps for a link whose netdev is not Ethernet. For other links it is zero. */
struct roce_rescan {
	struct ib_device *ibdev;
	struct notifier_block ipv4, ipv6;
	struct work_struct work;
};

#define ROCE_CM_CONNECTIONS	128

/* The newest connections, as the connection manager's REPs have shown them: see debug_cm.c. */
struct roce_cm_connections {
#ifdef CONFIG_REFNIC_DEBUG
	spinlock_t lock;		/* covers the rest */
	u32 count;			/* runs on, and so names the oldest entry */
	struct roce_cm_connection {
		struct in6_addr peer;
		u32 local_id, remote_id;	/* the communication IDs */
		u32 passive_qpn;
		bool passive;		/* which side this link is */
		u32 disconnecting_qpn;	/* our QP once it has sent a DREQ, or 0 */
	} entry[ROCE_CM_CONNECTIONS];
#endif
};

struct roce_dev {
	atomic_t bad_pkeys;
	atomic_t bad_qkeys;
	atomic_t qps_created;
	struct list_head gids;		/* under the same rules as the table in gid.c */
	u32 nr_groups;			/* under RTNL */
	struct roce_vlan vlan;
	struct roce_rescan rescan;
	struct roce_cm_connections connections;
};

/* One address of a device. IPv4 addresses are in their mapped form, here and in a path. */
struct roce_gid {
	struct hlist_node node;
	struct list_head dev_node;
	struct in6_addr addr;
	const struct net_device *netdev; /* ib_core holds it for a grace period after deletion */
	struct net *net;		/* where it needs the hooks, or NULL; not a reference */
	struct ib_device *ibdev;
	u16 vlan_id;			/* 0xffff if there is none */
	struct rcu_head rcu;
};

/* A multicast group, for as long as a QP of the device is attached to it. */
struct roce_group {
	struct hlist_node node;
	struct in6_addr addr;
	struct ib_device *ibdev;
	struct list_head members;
	struct in_device *in_dev;	/* a reference to where an IPv4 group was joined */
	struct inet6_dev *in6_dev;	/* and to where an IPv6 group was */
	struct rcu_head rcu;
};

struct roce_member {
	struct list_head node;
	struct ib_qp *ibqp;
	u32 attachments;		/* ib_core counts each, and wants a detach for each */
	struct rcu_head rcu;
};

struct roce_path {
	struct in6_addr saddr;
	struct in6_addr daddr;
	u32 qpn;			/* of the destination */
	u32 flow_label;
	u16 sgid_index;
	__be16 sport;
	u8 sl;				/* the service level */
	u8 traffic_class;
	u8 hop_limit;
};

struct roce_route {
	struct dst_entry *dst;		/* a reference, or NULL */
	struct net *net;		/* not a reference: see roce_route_get() */
	u64 generation;			/* from before the lookup */
	unsigned long expires;
	u32 cookie;			/* for dst_check() */
	bool encapsulated;		/* by IPsec, or by a tunnel's netdev */
};

/*
 * The probe timeout leads to SENT, and a response from there to ANSWERED or NEEDLESS. After
 * NEEDLESS, unacknowledged packets are IN_DOUBT until the next response, or a timeout shows them
 * lost. A rewind ends all of it.
 */
enum roce_probe {
	ROCE_NO_PROBE,
	ROCE_PROBE_SENT,
	/* These two last until the batch of responses has been received. */
	ROCE_PROBE_ANSWERED,
	ROCE_PROBE_NEEDLESS,
	ROCE_PROBE_IN_DOUBT,
};

struct roce_rtt {
	s32 srtt, rttvar;		/* the round-trip time and its deviation, in ns */
	u32 min_rtt;
	bool timing;			/* the response to @timed_psn will give a sample */
	u8 backoff;			/* doublings of the probe timeout */
	enum roce_probe probe;
	u32 timed_psn;
	ktime_t timed_at;
	ktime_t probe_start;		/* in recovery, when the probe timeout began */
	unsigned long sampled_at;
	unsigned long quiet_ticks;	/* the probe timeout outside recovery */
	unsigned long stretched_ticks;	/* the ACK timeout that the path calls for */
};

struct roce_cc {
	u32 window;			/* the most PSNs that may be unacknowledged */
	u32 ack_interval;		/* packets between two that ask for an ACK; a power of 2 */
	u32 bound;			/* the path's, on its way up to @target */
	u32 target;
	u32 bdp;			/* the bandwidth-delay product, in PSNs */
	ktime_t min_rtt_at;		/* when a round trip was last about as short */
	bool draining;			/* the next sample is the new shortest */
	bool in_recovery;		/* the rest counts only in recovery */
	bool fast_path;			/* the round trip was short at the last loss */
	u32 cwnd;
	u32 cwnd_cnt;			/* PSNs acknowledged since @cwnd changed */
	unsigned long loss_at;
};

/* Rates are in bytes a second. */
struct roce_dcqcn {
	ktime_t next_cnp;		/* the notification point sends none before */
	bool limited;			/* the rest counts only if so */
	bool requester_first;		/* the last packet was a response */
	u32 rate, target;
	u32 alpha;			/* about the share of periods that end in a cut */
	u32 periods;			/* since the last cut */
	u64 sent;			/* bytes, and what that was at two times */
	u64 sent_at_cut, sent_at_measuring;
	ktime_t measured_at;
	ktime_t period_end;
	ktime_t next_cut;
	ktime_t next_send;		/* when the bytes so far are due to have left */
};

/* Its PSNs are in the order una <= next <= high <= assigned. */
struct roce_requester {
	u32 una;			/* the oldest that is unacknowledged */
	u32 next;			/* the next to send; a retry moves it back to @una */
	u32 high;			/* the first that was never sent */
	u32 assigned;			/* the first that no request has yet */
	u32 beyond_gap;			/* of the last response, while @gap_seen */
	u32 before_probe;		/* what @next was */
	u32 rd_atomics;			/* READ and atomic requests from @una to @next */
	u8 retries, rnr_retries;	/* used since @una last moved */
	bool gap_seen;			/* it has gone back for a missing response */
	bool timed_out;			/* what it sends again may also be on its way still */
	bool awaiting_page;		/* no timer runs until the core kicks the engine */
	bool paced;			/* the rate limiter has ended the last run */
	bool backing_off;		/* it sends nothing until @back_off_end */
	unsigned long back_off_end;
	unsigned long timer_start;	/* when the ACK timeout began */
	struct roce_rtt rtt;
	struct roce_cc cc;
};

/* What the responder remembers of a READ, an atomic or a FLUSH, to answer a duplicate. */
struct roce_reply {
	u32 first_psn;
	u32 packets;
	u32 msn;
	u8 opcode;			/* of the request */
	bool atomic;
	u64 original;			/* the result of an atomic */
	struct ib_sge requested;	/* empty unless it is a READ */
	bool pending;			/* @range is being sent, and has reached @offset */
	struct ib_sge range;		/* @requested, or the part that a duplicate asked for */
	u32 start_psn;			/* of @range */
	u32 offset;
};

/* The one ACK or NAK that the responder owes. */
struct roce_ack {
	bool due;
	u8 syndrome;
	bool may_delay;
	bool delayed;			/* until @deadline */
	bool unanswered;		/* no request of ours has followed the peer's last SEND */
	bool acked_unanswered;		/* and that SEND's ACK has been sent alone */
	u8 pingpong;			/* SENDs in a row that a request of ours did follow */
	u32 acked_epsn;			/* the expected PSN when the last ACK was sent */
	unsigned long deadline;
};

struct roce_responder {
	u32 epsn;			/* the PSN that it expects */
	u32 msn;			/* counts the messages that it has executed */
	bool established;		/* a request has arrived */
	u16 message;			/* ROCE_SEND or ROCE_WRITE within one of those, or 0 */
	u32 offset;			/* in that message */
	struct ib_sge target;		/* of that WRITE */
	struct roce_ack ack;
	bool deferred;			/* the request at hand has met a page fault */
	bool nak_pending;		/* the requester has yet to go back to @epsn */
	bool failed;			/* the QP enters the error state once the NAK is sent */
	bool raise_failure;		/* with an event, since no receive has reported it */

	u32 max_replies;		/* that may be unanswered */
	/* Free-running indices of the ring: sending <= added, and answered <= added. */
	u32 added;
	u32 answered;			/* the first that was never sent whole */
	u32 sending;			/* none before it is pending */
	struct roce_reply replies[REFNIC_MAX_READS];
};

/* What the ICRCs of packets with the same IP and UDP headers have in common. */
struct roce_icrc {
	struct roce_outer masked;
	u32 size;			/* of the last packet */
	u64 bth_start;			/* its BTH, up to the PSN */
	u32 sum;			/* of its headers, with an ID and a PSN of 0 */
};

/* The packets that have been built for the next skb. */
struct roce_tx {
	struct roce_outer outer;
	struct roce_icrc icrc;
	u32 gso_size;			/* the size of the first packet */
	u32 length;			/* of all packets */
	u32 room;			/* bytes that may be added; 0 between runs */
	u16 first_id;			/* IPv4 IDs run on, in case GRO joins two skbs */
	u8 packets;
	u8 stalls;			/* ticks in a row in which the host had no room */
	u8 nr_frags;
	bool can_gso;
	bool fragmenting;		/* the one packet exceeds the MTU of the route */
	bool fragmented;		/* some packet on this path did */
	u32 sender_cpu;			/* for each skb: see roce_tx_steer() */
	unsigned long stalled_at;
	struct page_frag *page;		/* one of the send buffer's, or NULL for the CPU's */
	struct bio_vec frags[4];	/* each holds a reference to its page */
};

struct roce_sndbuf {
	struct page_frag pages[ROCE_SNDBUF_PAGES];
	u32 packets;			/* in the page that is being filled */
	int cpu;			/* that sent last */
	bool cpu_delivers;		/* the route leads through lo or a veth */
	ktime_t waiting_since;		/* or 0 */
	unsigned long expires;
};

/* How long the packet @psn of an RC QP may stay deferred. */
struct roce_page_wait {
	bool running;
	u32 psn;
	unsigned long end;
};

/* The engine owns all of it, except @rx_queue and @rx_waiting, under the queue's lock. */
struct roce_qp {
	struct ib_qp *ibqp;
	struct sk_buff_head rx_queue;
	u32 rx_waiting;			/* the packets in @rx_queue */
	struct sk_buff_head rx_batch;	/* what the engine has taken from @rx_queue */
	struct sk_buff *rx_deferred;	/* comes before @rx_batch, and waits for a page */
	struct roce_page_wait page_wait;

	struct ib_qp_attr attr;
	u32 mtu;			/* the path MTU, in bytes */
	unsigned long timeout_ticks;	/* the ACK timeout */
	struct roce_path path;		/* on a UD QP, that of the last datagram */
	struct roce_route route;
	struct roce_tx tx;
	struct roce_dcqcn dcqcn;
	struct roce_sndbuf sndbuf;	/* only UC uses it */
	struct roce_requester req;
	struct roce_responder resp;
#ifdef CONFIG_REFNIC_DEBUG
	/* For each direction, the packet that the fault "reorder" holds back. */
	struct { struct sk_buff *skb; unsigned long until; } delayed[2];
#endif
};

/* The part of an arriving skb that is for one QP. */
struct roce_skb_cb {
	u32 offset, end;
	u32 gso_size;
	u16 index;			/* in the skb, of the packet at @offset */
	u16 seen;			/* packets below this index have come to the QP before */
	u16 vlan_id;			/* of the GID */
	u8 sl;				/* the priority in its VLAN tag */
};

struct roce_reader {
	struct skb_seq_state seq;
	const u8 *block;		/* the skb's bytes from @start to @end */
	u32 start, end;
	bool in_place;			/* nobody else can write to the skb's pages */
};

/* An arriving skb while its engine reads it. */
struct roce_parser {
	struct roce_skb_cb part;	/* what is left */
	struct roce_reader reader;
	struct roce_outer outer;
	struct roce_icrc icrc;
	bool marked;			/* by ECN, as having met congestion */
	u16 first_id, id;		/* the IPv4 IDs of the skb and of the latest packet */
};

static inline struct roce_skb_cb *roce_skb_cb(struct sk_buff *skb)
{
	return (struct roce_skb_cb *)skb->cb;
}

static inline bool roce_skb_ipv4(const struct sk_buff *skb)
{
	return skb->protocol == htons(ETH_P_IP);
}

static inline bool roce_path_ipv4(const struct roce_path *path)
{
	return ipv6_addr_v4mapped(&path->daddr);
}

static inline bool roce_addr_multicast(const struct in6_addr *addr)
{
	return ipv6_addr_v4mapped(addr) ? ipv4_is_multicast(addr->s6_addr32[3]) :
					  ipv6_addr_is_multicast(addr);
}

static inline struct roce_dev *to_roce_dev(struct ib_device *ibdev)
{
	return refnic_dev_priv(ibdev);
}

static inline struct roce_qp *to_roce_qp(struct ib_qp *ibqp)
{
	return refnic_qp_priv(ibqp);
}

/* Whether the link stands in for rxe, and so takes some things that a card would refuse. */
static inline bool roce_like_rxe(struct ib_device *ibdev)
{
	return refnic_drop_in(ibdev) == REFNIC_DROP_IN_RXE;
}

static inline void roce_count(const struct roce_qp *qp, enum roce_counter counter, u32 n)
{
	refnic_count(qp->ibqp->device, counter, n);
}

static inline bool roce_qp_receiving(const struct roce_qp *qp)
{
	enum ib_qp_state state = refnic_qp_state(qp->ibqp);

	return state >= IB_QPS_RTR && state != IB_QPS_ERR;
}

/* An empty message takes one packet too. */
static inline u32 roce_packet_count(const struct roce_qp *qp, u32 length)
{
	return DIV_ROUND_UP(length, qp->mtu) ?: 1;
}

/* At least an ICRC and a BTH lie between the payloads of coalesced packets. */
static inline struct refnic_payload roce_payload(const struct roce_packet *pkt)
{
	return (struct refnic_payload) {
		.at = (void *)pkt->payload,
		.len = pkt->segs * pkt->payload_len,
		.piece = pkt->payload_len,
		.gap = pkt->stride - pkt->payload_len,
	};
}

/* Extends the PSN to 32 bits. If a coalesced packet has the PSN @wanted, skips those before it. */
static inline void roce_packet_trim(struct roce_packet *pkt, u32 wanted)
{
	u32 skip = wanted - roce_psn_unwrap(pkt->psn, wanted);

	pkt->psn = wanted - skip;
	if (unlikely(skip && skip < pkt->segs)) {
		pkt->psn = wanted;
		pkt->segs -= skip;
		pkt->payload += skip * pkt->stride;
	}
}

/* ack.c */
void roce_ack_queue(struct roce_ack *ack, u8 syndrome);
void roce_ack_queue_for_send(struct roce_ack *ack);
bool roce_ack_send_one(struct roce_qp *qp, u8 syndrome, u32 psn);
void roce_ack_on_request(struct roce_qp *qp);
void roce_ack_send_or_delay(struct roce_qp *qp);
void roce_ack_flush(struct roce_qp *qp);

/* congestion.c */
void roce_cc_init(struct roce_cc *cc);
void roce_cc_begin_recovery(struct roce_requester *req);
void roce_cc_on_loss(struct roce_requester *req);
void roce_cc_on_ack(struct roce_qp *qp, u32 psn);
u32 roce_cc_read_part(const struct roce_qp *qp);

/* datagram.c */
bool roce_datagram_send(struct roce_qp *qp);
enum roce_counter roce_datagram_receive(struct roce_qp *qp, const struct roce_packet *pkt,
					const struct roce_parser *in);

/* dcqcn.c */
void roce_dcqcn_on_mark(struct roce_qp *qp, const struct roce_packet *marked);
void roce_dcqcn_on_cnp(struct roce_qp *qp);
u32 __roce_dcqcn_quota(struct roce_qp *qp);
void __roce_dcqcn_charge(struct roce_dcqcn *rp, const struct roce_packet *pkt);

/* How many packets with a payload the QP may send now. On 0, the engine will run again. */
static inline u32 roce_dcqcn_quota(struct roce_qp *qp)
{
	return unlikely(qp->dcqcn.limited) ? __roce_dcqcn_quota(qp) : U16_MAX;
}

static inline void roce_dcqcn_charge(struct roce_qp *qp, const struct roce_packet *pkt)
{
	if (unlikely(qp->dcqcn.limited))
		__roce_dcqcn_charge(&qp->dcqcn, pkt);
}

/* debug.c. The first two functions are called only if refnic_has_faults(). */
extern const struct refnic_debug_ops roce_debug_ops;
unsigned int roce_debug_receive(struct roce_qp *qp, struct sk_buff *skb);
int roce_debug_transmit(struct roce_qp *qp, struct sk_buff *skb);
#ifdef CONFIG_REFNIC_DEBUG
void roce_debug_run(struct roce_qp *qp);
void roce_debug_purge(struct roce_qp *qp);
void roce_debug_no_receive(struct roce_qp *qp);
#else
static inline void roce_debug_run(struct roce_qp *qp) {}
static inline void roce_debug_purge(struct roce_qp *qp) {}
static inline void roce_debug_no_receive(struct roce_qp *qp) {}
#endif

/* debug_cm.c. The last two are for each message of the GSI QP, once it has been copied. */
void roce_debug_disconnect(struct ib_qp *ibqp);
#ifdef CONFIG_REFNIC_DEBUG
void roce_debug_cm_init(struct ib_device *ibdev);
void roce_debug_cm_sent(struct roce_qp *qp, const struct roce_packet *pkt);
bool roce_debug_cm_arrived(struct roce_qp *qp, const struct roce_packet *pkt,
			   const struct roce_outer *outer);
#else
#define roce_debug_cm_init(...)		((void)0)
#define roce_debug_cm_sent(...)		((void)0)
#define roce_debug_cm_arrived(...)	false
#endif

/* gid.c */
int roce_add_gid(const struct ib_gid_attr *attr, void **context);
int roce_del_gid(const struct ib_gid_attr *attr, void **context);
void roce_gid_net_exit(struct net *net);
struct roce_gid *roce_gid_find(const struct in6_addr *addr, struct net_device *ingress,
			       bool decrypted);
struct roce_gid *roce_gid_find_any(const struct net_device *netdev);
struct roce_gid *roce_gid_find_on(struct ib_device *ibdev, const struct net_device *netdev);

/* icrc.c */
int roce_icrc_init(void);
void roce_icrc_exit(void);
void roce_icrc_begin(struct roce_icrc *icrc, const struct roce_outer *outer);
__le32 roce_icrc(struct roce_icrc *icrc, u16 id, const struct roce_bth *bth, unsigned int size);

/* main.c */
enum ib_mtu roce_active_mtu(struct ib_device *ibdev);

/* modify.c */
int roce_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata);
int roce_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		  struct ib_qp_init_attr *init);

/* multicast.c */
int roce_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
int roce_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
struct roce_group *roce_group_next(const struct in6_addr *addr, struct roce_group *prev);

/* parse.c */
int roce_parse_init(void);
void roce_parse_exit(void);
u32 roce_parse_qpn(struct sk_buff *skb, struct roce_skb_cb *part, u32 most, u32 *qpn);
void roce_parse_begin(struct roce_parser *in, struct sk_buff *skb);
enum roce_counter roce_parse_next(struct roce_parser *in, struct ib_device *ibdev,
				  struct roce_packet *pkt);
void roce_parse_end(struct roce_parser *in);

/* path.c */
int roce_path_connect(struct roce_path *path, const struct ib_qp *ibqp,
		      const struct rdma_ah_attr *attr, u32 peer_qpn, enum ib_mtu mtu);
int roce_path_of_datagram(struct roce_path *path, const struct ib_qp *ibqp,
			  const struct refnic_send_wqe *wqe);
bool roce_path_matches(const struct roce_path *path, const struct roce_outer *outer);
int roce_check_ah(const struct rdma_ah_attr *attr);

/* pma.c */
int roce_process_mad(struct ib_device *ibdev, int flags, u32 port, const struct ib_wc *wc,
		     const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		     size_t *out_size, u16 *out_pkey_index);

/* qp.c */
int roce_qp_init(struct ib_qp *ibqp);
bool roce_qp_progress(struct ib_qp *ibqp);
unsigned int roce_qp_receive_skb(struct roce_qp *qp, struct sk_buff *skb);
bool roce_qp_may_defer(struct roce_qp *qp, u32 psn);
void roce_qp_exit(struct ib_qp *ibqp);
void roce_qp_purge(struct roce_qp *qp);

/* requester.c */
void roce_requester_start(struct roce_qp *qp, u32 psn);
bool roce_requester_send(struct roce_qp *qp);
enum roce_counter roce_requester_receive(struct roce_qp *qp, struct roce_packet *pkt);

/* rescan.c */
void roce_rescan_init(struct ib_device *ibdev);
int roce_rescan_enable(struct ib_device *ibdev);
void roce_rescan_exit(struct ib_device *ibdev);
bool roce_netdev_has_address(const struct net_device *netdev, const struct in6_addr *addr);

/* Whether ib_core ignores the events of this netdev. */
static inline bool roce_needs_rescan(const struct net_device *netdev)
{
	return netdev->type != ARPHRD_ETHER;
}

/* Under RCU. Whether the GID @addr of @netdev has outlived its address. */
static inline bool roce_gid_is_stale(const struct net_device *netdev, const struct in6_addr *addr)
{
	return unlikely(roce_needs_rescan(netdev)) && !roce_netdev_has_address(netdev, addr);
}

/* responder.c */
bool roce_responder_send(struct roce_qp *qp);
enum roce_counter roce_responder_receive(struct roce_qp *qp, struct roce_packet *pkt);

/* route.c */
enum roce_counter roce_route_get(struct roce_route *route, struct ib_device *ibdev,
				 const struct roce_path *path);
void roce_route_forget(struct roce_route *route);
bool roce_route_may_fragment(const struct roce_route *route, const struct roce_path *path);
bool roce_route_delivers_on_cpu(const struct roce_route *route);
bool roce_netdev_has_tunnel(struct net_device *netdev);
u32 roce_route_priority(const struct roce_route *route, const struct roce_path *path);
void roce_route_netdev_event(unsigned long event);

/* rtt.c */
void roce_rtt_init(struct roce_rtt *rtt);
void roce_rtt_begin_sample(struct roce_rtt *rtt, u32 psn);
u32 roce_rtt_end_sample(struct roce_rtt *rtt);
void roce_rtt_on_timeout(struct roce_rtt *rtt);
void roce_rtt_begin_probe(struct roce_rtt *rtt);
void roce_rtt_on_progress(struct roce_rtt *rtt);
ktime_t roce_rtt_probe_deadline(const struct roce_rtt *rtt);
unsigned long roce_rtt_ack_timeout(const struct roce_qp *qp);

/* rx.c */
int roce_rx_register_hooks(struct net *net);
void roce_rx_unregister_hooks(struct net *net);

/* sndbuf.c */
bool roce_sndbuf_begin(struct roce_qp *qp, struct roce_packet *pkt);
void roce_sndbuf_commit(struct roce_qp *qp, const struct roce_packet *pkt);
void roce_sndbuf_release(struct roce_qp *qp);
void roce_sndbuf_end_run(struct roce_qp *qp);

/* tx.c */
void roce_tx_init(struct roce_qp *qp);
void roce_tx_set_path(struct roce_qp *qp, const struct roce_path *path);
bool roce_tx_begin(struct roce_qp *qp, struct roce_packet *pkt);
void roce_tx_commit(struct roce_qp *qp, const struct roce_packet *pkt);
bool roce_tx_headers(struct roce_qp *qp, struct roce_packet *pkt);
bool roce_tx_flush(struct roce_qp *qp);
void roce_tx_finish(struct roce_qp *qp);
void roce_tx_discard(struct roce_tx *tx);
int roce_tx_transmit(struct sk_buff *skb, const struct roce_route *route);
void roce_tx_exit(void);

/* uc.c */
bool roce_uc_send(struct roce_qp *qp);
enum roce_counter roce_uc_receive(struct roce_qp *qp, const struct roce_packet *pkt);

/* vlan.c */
#if defined(CONFIG_NETFILTER_EGRESS) && defined(CONFIG_NETFILTER_INGRESS) && \
	defined(CONFIG_NET_SCHED)
void roce_vlan_init(struct ib_device *ibdev);
void roce_vlan_exit(struct ib_device *ibdev);
void roce_vlan_netdev_event(unsigned long event);
void roce_vlan_set_sl(struct ib_device *ibdev, struct sk_buff *skb, u8 sl);
u8 roce_vlan_get_sl(const struct sk_buff *skb);
#else
static inline void roce_vlan_init(struct ib_device *ibdev) {}
static inline void roce_vlan_exit(struct ib_device *ibdev) {}
static inline void roce_vlan_netdev_event(unsigned long event) {}
static inline void roce_vlan_set_sl(struct ib_device *ibdev, struct sk_buff *skb, u8 sl) {}
static inline u8 roce_vlan_get_sl(const struct sk_buff *skb) { return 0; }
#endif

#endif /* REFNIC_ROCE_H */
