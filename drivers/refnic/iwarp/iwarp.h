/* SPDX-License-Identifier: GPL-2.0 */
/*
 * iWARP over the kernel's TCP. qp.c is the place to start: it follows an RDMA READ through
 * the other files, and describes the teardown of a QP.
 *
 * No socket callback is replaced. Whoever owns a socket has an entry on its wait queue, as
 * poll() does, and makes only calls that do not block.
 */
#ifndef REFNIC_IWARP_H
#define REFNIC_IWARP_H

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <net/sock.h>
#include <rdma/iw_cm.h>

#include "../debug/debug.h"
#include "wire.h"

#define IWARP_MAX_PRIVATE	U8_MAX	/* iw_cm's limit; MPA allows 512 bytes */
#define IWARP_MAX_FRAME		(sizeof(struct mpa_frame) + sizeof(__be32) + IWARP_MAX_PRIVATE)
#define IWARP_MAX_FPDU		SZ_64K
#define IWARP_MAX_CTRL_FPDU	(FPDU_SIZE(sizeof(struct rdmap_terminate)) + \
				 sizeof(struct mpa_marker))
#define IWARP_MAX_PENDING	1024	/* connections in each state without a QP */
#define IWARP_CM_TIMEOUT	30	/* seconds for a Reply, a consumer's answer or a close */
#define IWARP_BACKOFF		(HZ / 50)	/* after a lack of memory */
#define IWARP_PROXIES		32

enum iwarp_counter {
	IWARP_TX_FPDUS = REFNIC_CORE_COUNTERS,
	IWARP_TX_BYTES,
	IWARP_RX_FPDUS,
	IWARP_RX_BYTES,
	IWARP_CRC_ERRORS,
	IWARP_TX_TERMINATES,
	IWARP_RX_TERMINATES,
	IWARP_STREAMS_LOST,
	IWARP_COUNTERS
};

struct iwarp_proxy {
	struct ib_qp ibqp;
	struct mutex mutex;		/* keeps its QPs from being connected or freed */
	spinlock_t lock;		/* covers @qps */
	struct list_head qps;		/* those that have a connection */
};

struct iwarp_dev {
	struct iwarp_proxy proxies[IWARP_PROXIES];
	atomic_t proxy_refs;		/* that iw_cm holds */

	struct notifier_block vlan_notifier;
	struct netdev_net_notifier vlan_notifier_net;
	wait_queue_head_t vlan_wait;	/* woken when a VLAN comes or goes */

	struct ib_client client;	/* see removal.c */
	struct work_struct client_work;
	bool client_registered;
	bool client_added;
	bool removing;
};

/* How a link behaves on the wire, with or without a card model. */
struct iwarp_card {
	u8 revision;			/* the highest that it speaks */
	u8 flags;			/* which of MPA_CRC and MPA_LARGE_FPDUS it may ask for */
	u16 max_private;		/* in the peer's frame, with IRD and ORD; more is reset */
	u32 rtrs;			/* that it offers and takes */
	u32 preferred_rtr;		/* also sent with revision 1, and named if none matches */
	u32 fatal_rtrs;			/* it terminates if a Reply names one, even beside others */
	u32 unseen_rtrs;		/* an offer of only these is no offer to it */
	bool peer_to_peer;		/* it always asks for that mode, with an ORD for a READ */
	bool retry_needs_reset;		/* it does not try revision 1 after a close */
	bool raises_ird;		/* to the ORD of a Request */
	bool needs_peer_to_peer;	/* it resets a revision 2 frame without one of @rtrs */
	bool needs_ird;			/* it resets a Reply that leaves either IRD too low */
	bool needs_mulpdu;		/* an FPDU above a TCP segment is a CRC error */
	bool no_markers;

	/* What siw allows against the specifications, and programs have come to expect. */
	bool local_sink;		/* the sink of a READ needs only local write access */
	bool sends_first;		/* as the passive side, unless an RTR is due */
	bool ignores_attributes;	/* modify_qp skips what has no meaning on iWARP */
};

/* The contents of an MPA Request or Reply. */
struct mpa_params {
	u8 revision;
	u8 flags;
	u32 mode;			/* MPA_PEER_TO_PEER and MPA_RTR_* */
	u16 ird;
	u16 ord;
	const void *private_data;
	u8 private_length;
};

enum iwarp_conn_state {
	IWARP_AWAIT_REQUEST,		/* its MPA Request is not yet with iw_cm */
	IWARP_AWAIT_ACCEPT,		/* the consumer has neither accepted nor rejected */
	IWARP_LINGER,			/* it sends what is left, until the peer closes too */
	IWARP_IN_USE,			/* by a QP, or by a call from iw_cm */
};

struct iwarp_conn {
	struct socket *sock;
	const struct iwarp_card *card;
	struct sockaddr_storage peer_addr;
	struct sockaddr_storage local_addr;	/* on the passive side only */

	/* The peer's MPA frame as it arrives, and its contents once it is whole. */
	u32 frame_length;
	union {
		struct mpa_frame frame;
		u8 frame_bytes[IWARP_MAX_FRAME];
	};
	struct mpa_params peer;

	/* What TCP has yet to take: a batch of FPDUs in a page, and then the control buffer. */
	struct page_frag batch;
	u32 batch_sent;
	u32 emss;			/* when the batch began; 0 if FPDUs may be large */
	u32 segment_room;		/* left in the batch's last TCP segment */
	bool batch_continues;		/* another batch follows at once */
	bool nomem;			/* TCP had no memory: send nothing before @retry_at */
	unsigned long retry_at;
	u32 ctrl_length;
	u32 ctrl_sent;
	u8 ctrl[IWARP_MAX_FRAME + 2 * IWARP_MAX_CTRL_FPDU];
#ifdef CONFIG_REFNIC_DEBUG
	u32 split_at;			/* if not 0, a TCP segment must end there in the batch */
	bool reset_due;
	bool frame_held;		/* the rules have seen the peer's frame, and it must wait */
	struct refnic_cm_faults frame_faults;
	ktime_t frame_due;
#endif

	/* Private to conn.c. */
	struct delayed_work work;
	struct wait_queue_entry wait;
	unsigned long handle;
	enum iwarp_conn_state state;
	struct list_head node;
	struct iw_cm_id *listen_id;
	bool shared_port;
	unsigned long deadline;
	const char *expiry;		/* for the log: why the wait was ended */
};

struct iwarp_listener {
	struct iw_cm_id *id;
	struct socket *sock;
	struct sock *service;		/* the TCP listener that shares the port, or NULL */
	struct delayed_work work;
	struct wait_queue_entry wait;

	/* Only in a listener that is bound to the link's own netdev: see vlan.c. */
	struct delayed_work vlan_work;
	struct wait_queue_entry vlan_wait;
	struct xarray vlans;		/* a listener for each VLAN, by ifindex */
	bool vlan_failed;
};

/* The state of one connection's RDMAP stream. */
struct iwarp_stream {
	bool crc;
	bool markers;			/* in what we send; we never ask for any */
	bool large_fpdus;		/* ours may exceed the MULPDU */
	u32 ird;
	u32 ord;
	u32 max_ulpdu;
	bool await_fpdu;		/* the passive side sends none first: RFC 5044, 7.1.2 */
	bool log_held;			/* a request that waits for that FPDU is to be logged */
	u32 first_message;		/* the mode and the possible RTR, until an FPDU has come */
	bool rtr_read;			/* the first Read Response answers our RTR */
	bool terminated;		/* a Terminate went either way, or TCP has ended */

	u32 rx_max_fpdu;
	u32 rx_length;			/* of the FPDU so far */
	bool rx_blocked;		/* the FPDU is whole, but its memory is not ready */
	bool rx_nomem;			/* there was no buffer for it */
	u32 rx_msn[DDP_QUEUES];
	u32 rx_send_offset;
	u32 rx_read_offset;

	u32 tx_to_marker;		/* bytes until the next is due */
	u32 tx_msn[DDP_QUEUES];
	u32 tx_offset;			/* in the message that is being framed */
	bool tx_responding;		/* that message is a Read Response, or one is next */
	int tx_error;			/* why TCP takes no more */
	u32 reads_out;

	/* The peer's Read Requests that await their response. */
	u32 reads_head;
	u32 reads_tail;
	struct rdmap_read_request reads[REFNIC_MAX_READS];
};

/* All of it belongs to the owner of the engine. */
struct iwarp_qp {
	struct ib_qp *ibqp;
	int access;
	struct pid *owner;		/* the task that modified the QP last */

	/* The rest is valid while @conn is not NULL. */
	struct iwarp_conn *conn;
	struct iw_cm_id *id;
	struct list_head proxy_node;
	struct wait_queue_entry wait;
	u8 *rx_fpdu;			/* or NULL: see buffers.c */
	struct mem_cgroup *memcg;	/* a reference, for a process's QP */
	unsigned long used_at;		/* when a buffer last was */
	bool connecting;		/* the MPA Reply has not come */
	bool watching_removal;
	unsigned long connect_start;
	struct mpa_params request;	/* our latest */
	u8 request_data[IWARP_MAX_PRIVATE];
	struct iwarp_stream stream;
};

/* A DDP segment whose CRC is good. */
struct iwarp_segment {
	union {
		const struct ddp_control *control;
		const struct ddp_tagged *tagged;
		const struct ddp_untagged *untagged;
	};
	u32 length;
};

/* In the control block of a send request. */
struct iwarp_wqe {
	u32 msn;			/* of a READ */
	bool framed;
};

static inline struct iwarp_wqe *to_iwarp_wqe(const struct refnic_send_wqe *wqe)
{
	static_assert(sizeof(struct iwarp_wqe) <= sizeof(wqe->cb));
	return (struct iwarp_wqe *)wqe->cb;
}

#define to_iwarp_dev(ibdev)		((struct iwarp_dev *)refnic_dev_priv(ibdev))
#define to_iwarp_qp(ibqp)		((struct iwarp_qp *)refnic_qp_priv(ibqp))
#define iwarp_proxy_of(ibdev, qpn)	(&to_iwarp_dev(ibdev)->proxies[(u32)(qpn) % IWARP_PROXIES])
#define iwarp_net(ibdev)		dev_net(refnic_netdev(ibdev))
#define iwarp_in_rts(qp)		(refnic_qp_state((qp)->ibqp) == IB_QPS_RTS)

static inline struct ib_sge iwarp_read_source(const struct rdmap_read_request *request)
{
	return (struct ib_sge) {
		.addr = be64_to_cpu(request->source_offset),
		.length = be32_to_cpu(request->length),
		.lkey = be32_to_cpu(request->source_stag),
	};
}

/* Where the next ULPDU of the batch goes. */
static inline void *iwarp_batch_ulpdu(const struct iwarp_conn *conn)
{
	return page_address(conn->batch.page) + conn->batch.offset + sizeof(__be16);
}

/* main.c */
extern bool iwarp_crc, iwarp_large_fpdus, iwarp_peer_to_peer;
extern unsigned int iwarp_mpa_revision, iwarp_mpa_timeout, iwarp_max_ulpdu;
extern struct crypto_shash *iwarp_crc32c;
extern struct workqueue_struct *iwarp_wq;

/* batch.c */
bool iwarp_batch_begin(struct iwarp_qp *qp);
bool iwarp_batch_is_full(const struct iwarp_conn *conn);
struct refnic_payload iwarp_batch_payload(const struct iwarp_qp *qp, u32 header, u32 left);
bool iwarp_batch_add(struct iwarp_qp *qp, u32 length);

/* buffers.c */
void iwarp_buffers_init(struct iwarp_qp *qp);
bool iwarp_buffers_alloc_rx(struct iwarp_qp *qp);
void iwarp_buffers_expire(struct iwarp_qp *qp);
void iwarp_buffers_exit(struct iwarp_qp *qp);

/* cards.c */
const struct iwarp_card *iwarp_card_of(struct ib_device *ibdev);

/* cm.c */
int iwarp_cm_start(struct iwarp_conn *conn, struct iw_cm_id *id,
		   const struct iw_cm_conn_param *param,
		   void (*start)(struct iwarp_qp *qp, struct mpa_params *ours));
void iwarp_cm_negotiate(struct iwarp_qp *qp, const struct mpa_params *ours);
int iwarp_cm_report(struct iwarp_qp *qp, enum iw_cm_event_type type, int status,
		    const struct mpa_params *reply);
void iwarp_cm_detach(struct iwarp_qp *qp, int status, const struct mpa_params *reply);
void iwarp_cm_close(struct iwarp_qp *qp);

/* cma.c */
bool iwarp_cma_is_for_us(const struct iw_cm_id *listener);
bool iwarp_cma_is_wildcard(const struct iw_cm_id *listener);
bool iwarp_cma_steer_address(struct ib_device *ibdev, struct sockaddr_storage *addr, bool replace);
void iwarp_cma_restore_address(struct iw_cm_id *id, const struct sockaddr_storage *addr);

/* conn.c */
struct iwarp_conn *iwarp_conn_create(struct socket *sock, struct ib_device *ibdev);
void iwarp_conn_await_request(struct iwarp_conn *conn, const struct iwarp_listener *listener,
			      long timeout);
struct iwarp_conn *iwarp_conn_claim(const struct iw_cm_id *id);
void iwarp_conn_close(struct iwarp_conn *conn);
void iwarp_conns_forget_listener(const struct iw_cm_id *id);
void iwarp_conns_exit(void);

/* debug.c. The first two return true if a rule has reset the connection at this FPDU. */
extern const struct refnic_debug_ops iwarp_debug_ops;
bool iwarp_inject_rx(struct iwarp_qp *qp, const struct ddp_control *control);
bool iwarp_inject_tx(struct iwarp_qp *qp, const struct ddp_control *control, u32 size);
int iwarp_inject_split(struct iwarp_conn *conn);
#ifdef CONFIG_REFNIC_DEBUG
#define iwarp_split_is_due(conn)	unlikely((conn)->split_at)
void iwarp_inject_close(struct iwarp_conn *conn);
int iwarp_inject_request(struct iwarp_conn *conn, const char **why);
int iwarp_inject_reply(struct iwarp_qp *qp);
#else
#define iwarp_split_is_due(...)		false
#define iwarp_inject_close(...)		do { } while (0)
#define iwarp_inject_request(...)	0
#define iwarp_inject_reply(...)		0
#endif

/* fpdu.c */
u32 iwarp_fpdu_finish(struct iwarp_qp *qp, void *fpdu, u32 ulpdu_length);
void iwarp_fpdu_queue_ctrl(struct iwarp_qp *qp, const void *ulpdu, u32 length);
bool iwarp_fpdu_receive(struct iwarp_qp *qp);

/* initiator.c */
int iwarp_connect(struct iw_cm_id *id, struct iw_cm_conn_param *param);
void iwarp_await_reply(struct iwarp_qp *qp);

/* listen.c */
struct iwarp_listener *iwarp_listen_open(struct iw_cm_id *id, struct net *net, int ifindex,
					 struct sock *service);
void iwarp_listen_close(struct iwarp_listener *listener);
int iwarp_create_listen(struct iw_cm_id *id, int backlog);
int iwarp_destroy_listen(struct iw_cm_id *id);

/* mpa.c */
int iwarp_mpa_receive(struct iwarp_conn *conn, const char *key, const char **why);
void iwarp_mpa_send(struct iwarp_conn *conn, const char *key, const struct mpa_params *params);
u32 iwarp_mpa_choose_rtr(const struct iwarp_card *card, u32 mode);
void iwarp_mpa_reply(struct iwarp_conn *conn, struct mpa_params *ours);
void iwarp_mpa_reject(struct iwarp_conn *conn, const void *private_data, u8 length);

/* proxy.c */
void iwarp_proxies_init(struct ib_device *ibdev);
struct ib_qp *iwarp_proxy_find(struct ib_device *ibdev, int qpn);
void iwarp_proxy_get(struct ib_qp *ibqp);
void iwarp_proxy_put(struct ib_qp *ibqp);
int iwarp_proxy_modify(struct ib_qp *ibqp);

/* qp.c */
int iwarp_qp_init(struct ib_qp *ibqp);
struct iwarp_qp *iwarp_qp_find(struct ib_device *ibdev, u32 qpn);
bool iwarp_qp_progress(struct ib_qp *ibqp);
void iwarp_qp_exit(struct ib_qp *ibqp);
int iwarp_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata);
int iwarp_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_qp_init_attr *init);

/* receive.c, send.c */
void iwarp_receive(struct iwarp_qp *qp, const struct iwarp_segment *seg);
bool iwarp_send(struct iwarp_qp *qp);
void iwarp_send_rtr(struct iwarp_qp *qp, u32 rtr);
void iwarp_retire(struct iwarp_qp *qp);

/* removal.c */
void iwarp_removal_init(struct iwarp_dev *dev);
void iwarp_removal_exit(struct iwarp_dev *dev);

/* responder.c */
int iwarp_accept(struct iw_cm_id *id, struct iw_cm_conn_param *param);
int iwarp_reject(struct iw_cm_id *id, const void *private_data, u8 length);

/* share.c */
struct sock *iwarp_share_get_service(struct net *net, const struct sockaddr *addr, int scope);
bool iwarp_share_steer(struct iwarp_listener *listener, bool *expired);

/* socket.c */
void iwarp_wait_add(wait_queue_head_t *queue, struct wait_queue_entry *wait,
		    struct delayed_work *work);
struct socket *iwarp_socket_create(struct net *net, int family, const struct iw_cm_id *id);
void iwarp_socket_unbind(struct sock *sk, bool lock);
long iwarp_socket_idle_time(const struct sock *sk);
long iwarp_socket_time_left(const struct sock *sk);
void iwarp_socket_set_memalloc(struct sock *sk);
u32 iwarp_socket_advertised_mss(const struct sock *sk);
void iwarp_socket_reset(struct socket *sock);
void iwarp_conn_reset(struct iwarp_conn *conn);
int iwarp_conn_read(struct iwarp_conn *conn, void *buf, u32 len, int flags);
void *iwarp_conn_put_ctrl(struct iwarp_conn *conn, u32 len);
int iwarp_conn_send_batch(struct iwarp_conn *conn, u32 end, unsigned int flags);
int iwarp_conn_flush(struct iwarp_conn *conn);

/* terminate.c */
void iwarp_terminate(struct iwarp_qp *qp, enum iwarp_error error,
		     const struct iwarp_segment *seg, const char *why);
void iwarp_terminate_access(struct iwarp_qp *qp, const struct iwarp_segment *seg,
			    const struct ib_sge *range, enum refnic_mem_status err);
void iwarp_terminate_receive(struct iwarp_qp *qp, const struct iwarp_segment *seg);
void iwarp_stream_lost(struct iwarp_qp *qp, int err);

/* vlan.c */
bool iwarp_serves_netdev(struct ib_device *ibdev, int ifindex);
int iwarp_vlan_event(struct notifier_block *nb, unsigned long event, void *info);
void iwarp_vlans_start(struct iwarp_listener *parent);
void iwarp_vlans_stop(struct iwarp_listener *parent);

#endif /* REFNIC_IWARP_H */
