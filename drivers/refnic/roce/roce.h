/* SPDX-License-Identifier: GPL-2.0 */
#ifndef REFNIC_ROCE_H
#define REFNIC_ROCE_H

#include <linux/bvec.h>
#include <linux/in6.h>
#include <linux/skbuff.h>
#include <net/dst_cache.h>

#include "../core/refnic.h"
#include "counters.h"
#include "reader.h"
#include "wire.h"

/* Packets for one run of an engine. The last train or burst may add to them. */
#define ROCE_TX_BUDGET		128
#define ROCE_RX_BUDGET		128
/* Packets that may wait behind the batch that an engine has taken. More are dropped. */
#define ROCE_RX_QUEUE_LIMIT	1024
#define ROCE_REORDER_TICKS	2

struct roce_dev {
	struct refnic_dev base;
	atomic_t bad_pkeys;
	atomic_t bad_qkeys;
};

/* One address of a device. */
struct roce_gid {
	struct hlist_node node;
	struct in6_addr addr;
	/* ib_core holds the netdev until a grace period after roce_del_gid(). */
	const struct net_device *netdev;
	struct roce_dev *dev;
	u16 vlan_id;
	struct dst_cache way_in;	/* from the peer that each CPU heard last */
	struct rcu_head rcu;
};

/* Where packets go. IPv4 addresses are in their mapped form, as in a GID. */
struct roce_path {
	const struct ib_gid_attr *gid;	/* ib_core holds a QP's */
	struct in6_addr saddr;
	struct in6_addr daddr;
	u32 flow_label;
	u8 traffic_class;
	u8 hop_limit;
};

struct roce_ah {
	struct refnic_ah base;
	struct rdma_ah_attr attr;
};

enum roce_probe {
	ROCE_NO_PROBE,
	ROCE_PROBE_SENT,
	ROCE_PROBE_ANSWERED,
};

struct roce_pace {
	u32 window;			/* most PSNs without an answer */
	u32 ack_interval;		/* a power of two */
	unsigned long calm_ticks;	/* of silence before a probe, unless @wary */
	bool wary;

	/* These change only while it is. Times are in nanoseconds. */
	bool timing;
	u8 backoff;
	enum roce_probe probe;
	u32 earned;			/* @window, but for its limit and for probes */
	u32 answered;			/* PSNs since that changed */
	s32 round_trip;
	s32 jitter;
	u32 timed_psn;
	ktime_t timed_at;
	ktime_t since;			/* the silence began */
};

/* acked <= next <= high <= assigned */
struct roce_requester {
	u32 acked;			/* oldest PSN without an answer */
	u32 next;			/* next to send; rewinds */
	u32 high;			/* first that was never sent */
	u32 assigned;			/* first that no request has yet */
	u32 reads;			/* READ and atomic packets in acked..next */
	u8 retries;			/* used since the last progress */
	u8 rnr_retries;
	bool rewound;			/* for the present gap in the responses */
	bool rnr_wait;
	unsigned long rnr_end;
	unsigned long since;		/* the ACK timeout began */
	struct roce_pace pace;
};

/* What the responder remembers of a READ or an atomic, to answer it again. */
struct roce_reply {
	u32 first_psn;
	u32 packets;
	u32 msn;
	bool atomic;
	u64 original;
	struct ib_sge asked;
	/* The answer that is being sent: all of @asked, or a part after a duplicate. */
	bool pending;
	u32 start_psn;
	u32 offset;
	struct ib_sge range;
};

/* The one ACK or NAK that the responder owes. */
struct roce_ack {
	bool due;
	u8 syndrome;
	bool may_wait;
	bool waiting;			/* until @deadline */
	bool unanswered;		/* no request of ours has followed the last SEND */
	bool lone;			/* and its ACK has gone without one */
	u8 turns;			/* SENDs in a row that one did follow */
	u32 told;			/* the expected PSN when the last one went out */
	unsigned long deadline;
};

struct roce_responder {
	u32 expected;			/* PSN */
	u32 msn;
	bool established;

	/* The SEND or WRITE that is arriving. */
	u16 message;			/* ROCE_SEND, ROCE_WRITE or 0 */
	u32 offset;
	struct ib_sge target;

	struct roce_ack ack;
	bool nak_sent;			/* later PSNs are dropped without another */
	bool failed;			/* the QP ends when the NAK is out */
	bool raise_failure;		/* no receive has reported it */

	/* Free-running indices of @replies: sending <= added, answered <= added. */
	u32 added;
	u32 answered;			/* first that was never sent whole */
	u32 sending;			/* none before it is pending */
	struct roce_reply replies[REFNIC_MAX_READS];
};

/* What the ICRCs of packets with the same outer headers have in common. */
struct roce_icrc {
	struct roce_outer masked;
	/* The last packet's size and base header, without its PSN, and their sum. */
	u32 size;
	u32 sum;
	u64 bth_start;
};

/* The packets that have been built and not yet given to the IP stack. */
struct roce_train {
	const struct roce_path *path;
	struct roce_outer outer;
	struct roce_icrc icrc;
	struct dst_entry *route;
	u32 stride;			/* the size of its first packet */
	u32 length;
	u32 building;			/* the size of the packets that are begun */
	u32 room;			/* 0 once it is closed, and between runs */
	u16 first_id;			/* IDs run on, in case GRO joins two trains */
	u8 packets;
	u8 stalls;			/* ticks in a row in which the host had no room */
	u8 nr_runs;
	bool coupling;			/* the route takes more than one packet at a time */
	unsigned long stalled_at;
	struct bio_vec runs[4];
};

/* A packet that waits for the next one to overtake it. */
struct roce_held {
	struct sk_buff *skb;
	unsigned long until;
};

/* The engine owns all of it, except @rx_queue and @rx_waiting, under the queue's lock. */
struct roce_qp {
	struct refnic_qp base;
	struct sk_buff_head rx_queue;
	u32 rx_waiting;			/* packets */
	struct sk_buff_head rx_batch;

	struct ib_qp_attr attr;
	u32 mtu;
	unsigned long timeout_ticks;
	struct roce_path path;
	struct dst_cache route;
	struct roce_train train;
	struct roce_held held[2];	/* by enum refnic_way */

	struct roce_requester req;
	struct roce_responder resp;
};

/* The part of an arriving train that is for one QP. */
struct roce_skb_cb {
	u32 offset;
	u32 end;
	u32 stride;
	u16 index;			/* in the train, of the packet at @offset */
	u16 vlan_id;			/* ROCE_NO_VLAN if there is none */
};

/* A part of a train while its engine reads it. */
struct roce_arrival {
	struct roce_skb_cb part;	/* what is left */
	struct roce_reader reader;
	struct roce_outer outer;
	struct roce_icrc icrc;
	u16 first_id;
	/* Of the packet that was taken last. */
	u16 id;
	u32 size;			/* from the base header up to the ICRC */
};

#define ROCE_NO_VLAN	0xffff

static inline struct roce_skb_cb *roce_skb_cb(struct sk_buff *skb)
{
	return (struct roce_skb_cb *)skb->cb;
}

static inline bool roce_skb_ipv4(const struct sk_buff *skb)
{
	return skb->protocol == htons(ETH_P_IP);
}

static inline struct roce_dev *to_roce_dev(struct ib_device *ibdev)
{
	return container_of(ibdev, struct roce_dev, base.ibdev);
}

static inline struct roce_qp *to_roce_qp(struct refnic_qp *qp)
{
	return container_of(qp, struct roce_qp, base);
}

static inline struct roce_ah *to_roce_ah(struct ib_ah *ibah)
{
	return container_of(ibah, struct roce_ah, base.ibah);
}

static inline bool roce_qp_receiving(const struct roce_qp *qp)
{
	return qp->base.state >= IB_QPS_RTR && qp->base.state != IB_QPS_ERR;
}

/* An empty message takes one packet too. */
static inline u32 roce_packet_count(const struct roce_qp *qp, u32 length)
{
	return DIV_ROUND_UP(length, qp->mtu) ?: 1;
}

static inline u32 roce_burst_bytes(const struct roce_packet *pkt)
{
	return (1 + pkt->followers) * pkt->payload_len;
}

/* Between two payloads of a burst lie an ICRC and a base header. */
static inline struct refnic_payload roce_payload(const struct roce_packet *pkt)
{
	return (struct refnic_payload) {
		.at = (void *)pkt->payload,
		.len = roce_burst_bytes(pkt),
		.piece = pkt->payload_len,
		.gap = ROCE_MIN_PACKET,
	};
}

/* Returns the PSN of @pkt, once a burst that begins before @wanted has been cut to begin there. */
static inline u32 roce_burst_trim(struct roce_packet *pkt, u32 wanted)
{
	u32 psn = roce_psn_unwrap(pkt->psn, wanted), known = wanted - psn;

	if (likely(!known) || known > pkt->followers)
		return psn;
	pkt->followers -= known;
	pkt->payload += known * (pkt->payload_len + ROCE_MIN_PACKET);
	return wanted;
}

static __always_inline bool roce_faults_armed(const struct roce_qp *qp)
{
	return refnic_armed(to_refnic_dev(qp->base.ibqp.device), REFNIC_PACKET_FAULTS);
}

/* ack.c */
void roce_ack_queue(struct roce_ack *ack, u8 syndrome);
void roce_ack_queue_turn(struct roce_ack *ack);
bool roce_ack_send_one(struct roce_qp *qp, u8 syndrome, u32 psn);
void roce_ack_follow_request(struct roce_qp *qp);
void roce_ack_send_unless_waiting(struct roce_qp *qp);
void roce_ack_settle(struct roce_qp *qp);

/* arrival.c */
int roce_arrival_init(void);
void roce_arrival_exit(void);
void roce_arrival_open(struct roce_arrival *in, struct sk_buff *skb);
enum roce_counter roce_arrival_next(struct roce_arrival *in, struct roce_dev *dev,
				    struct roce_packet *pkt);

/* datagram.c */
bool roce_datagram_send(struct roce_qp *qp);
void roce_datagram_receive(struct roce_qp *qp, const struct roce_packet *pkt,
			   const struct roce_arrival *in);

/* faults.c */
void roce_faults_apply(struct roce_qp *qp, enum refnic_way way, struct sk_buff *skb, u32 offset,
		       u32 end, struct sk_buff_head *out);
struct sk_buff *roce_faults_overdue(struct roce_qp *qp, enum refnic_way way);
void roce_faults_purge(struct roce_qp *qp);

/* gid.c */
int roce_add_gid(const struct ib_gid_attr *attr, void **context);
int roce_del_gid(const struct ib_gid_attr *attr, void **context);
struct roce_gid *roce_gid_find(const struct in6_addr *addr, const struct net_device *ingress);

/* icrc.c */
int roce_icrc_init(void);
void roce_icrc_exit(void);
void roce_icrc_begin(struct roce_icrc *icrc, const struct roce_outer *outer);
__le32 roce_icrc(struct roce_icrc *icrc, u16 id, const struct roce_bth *bth, unsigned int size);

/* main.c */
extern struct workqueue_struct *roce_doorbell_wq;
enum ib_mtu roce_active_mtu(struct ib_device *ibdev);

/* pace.c */
void roce_pace_init(struct roce_pace *pace);
void roce_pace_lost(struct roce_pace *pace);
void roce_pace_probe(struct roce_pace *pace);
void roce_pace_time(struct roce_pace *pace, u32 psn);
void roce_pace_advance(struct roce_pace *pace, u32 acked, u32 count);
void roce_pace_end_probe(struct roce_pace *pace, bool missing);
ktime_t roce_pace_deadline(const struct roce_pace *pace);

/* path.c */
int roce_path_init(struct roce_path *path, const struct rdma_ah_attr *attr);
int roce_path_check_mtu(const struct roce_path *path, enum ib_mtu mtu);
int roce_path_get(struct roce_path *path, struct ib_device *ibdev,
		  const struct refnic_address *address);
void roce_path_put(const struct roce_path *path);
bool roce_path_brought(const struct roce_path *path, const struct roce_outer *outer);
struct dst_entry *roce_path_route(const struct roce_path *path, __be16 sport,
				  struct dst_cache *cache);
int roce_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init, struct ib_udata *udata);
int roce_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr);
int roce_destroy_ah(struct ib_ah *ibah, u32 flags);

/* qp.c */
int roce_qp_init(struct refnic_qp *base);
bool roce_qp_progress(struct refnic_qp *base);
void roce_qp_check_portable(struct refnic_qp *qp, const struct refnic_send_wqe *wqe);
void roce_qp_free(struct refnic_qp *base);
int roce_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_udata *udata);
int roce_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		  struct ib_qp_init_attr *init);

/* requester.c */
void roce_requester_start(struct roce_qp *qp, u32 psn);
bool roce_requester_send(struct roce_qp *qp);
void roce_requester_receive(struct roce_qp *qp, struct roce_packet *pkt);

/* responder.c */
bool roce_responder_send(struct roce_qp *qp);
void roce_responder_receive(struct roce_qp *qp, struct roce_packet *pkt);

/* rx.c */
int roce_rx_init(void);
void roce_rx_exit(void);

/* tx.c */
void roce_tx_aim(struct roce_qp *qp, const struct roce_path *path, u32 peer_qpn);
bool roce_tx_begin(struct roce_qp *qp, struct roce_packet *pkt);
void roce_tx_commit(struct roce_qp *qp, const struct roce_packet *pkt);
bool roce_tx_headers(struct roce_qp *qp, struct roce_packet *pkt);
bool roce_tx_request(struct roce_qp *qp, struct roce_packet *pkt, struct refnic_send_wqe *wqe,
		     u32 offset);
bool roce_tx_flush(struct roce_qp *qp);
void roce_tx_discard(struct roce_qp *qp);
int roce_tx_transmit(struct sk_buff *skb);
void roce_tx_exit(void);

#endif /* REFNIC_ROCE_H */
