/* SPDX-License-Identifier: GPL-2.0 */
/*
 * iWARP over the kernel's TCP.
 *
 * A connection has one owner at a time, and only the owner touches its socket:
 *
 *	the lobby	until a consumer accepts it (passive side only)
 *	a QP's engine	from iw_connect() or iw_accept() until the QP leaves RTS
 *	the lobby	until the peer has had its last bytes; it alone frees
 *
 * No socket callback is replaced. The owner waits on the socket's own queue, as
 * poll() does, and every call into the socket is one that does not block.
 */
#ifndef REFNIC_IWARP_H
#define REFNIC_IWARP_H

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/llist.h>
#include <net/sock.h>
#include <rdma/iw_cm.h>

#include "../core/refnic.h"
#include "wire.h"

/* What iw_cm can carry. MPA allows 512 bytes. */
#define IWARP_MAX_PRIVATE	U8_MAX
#define IWARP_MAX_FRAME		(sizeof(struct mpa_frame) + sizeof(__be32) + IWARP_MAX_PRIVATE)
#define IWARP_MAX_FPDU		SZ_64K
#define IWARP_MIN_ULPDU		128
#define IWARP_LOBBY_SIZE	1024	/* connections at each stage */
#define IWARP_CONNECT_TIMEOUT	30	/* seconds, for a Reply to come or to be given */
#define IWARP_PARTING_TIMEOUT	30	/* seconds */
#define IWARP_RETRY_DELAY	(HZ / 50)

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

/* What one MPA frame says. */
struct mpa_terms {
	u8 revision;
	u8 flags;
	u32 mode;			/* MPA_PEER_TO_PEER and MPA_RTR_* */
	u16 ird;
	u16 ord;
	const void *private_data;
	u8 private_length;
};

enum iwarp_stage {
	IWARP_GREETING,			/* its Request is not yet with iw_cm */
	IWARP_OFFERED,			/* waits for iw_accept() or iw_reject() */
	IWARP_PARTING,
	IWARP_STAGES
};

struct iwarp_conn {
	struct socket *sock;
	struct wait_queue_entry waiter;
	struct sockaddr_storage peer;

	/* The peer's frame as it arrives, and what it says once it is whole. */
	u32 frame_length;
	union {
		struct mpa_frame frame;
		u8 frame_bytes[IWARP_MAX_FRAME];
	};
	struct mpa_terms theirs;

	/* What TCP has yet to take: FPDUs in a page, and then the note. */
	struct page_frag batch;
	u32 batch_sent;
	u32 batch_cut;			/* if after @batch_sent, a segment ends there */
	bool batch_continues;
	bool starved;			/* TCP had no memory: not before @retry_at */
	unsigned long retry_at;
	u32 note_length;
	u32 note_sent;
	u8 note[IWARP_MAX_FRAME + 2 * FPDU_SIZE(sizeof(struct rdmap_terminate))];

	/* The lobby's. */
	struct list_head node;
	struct llist_node arrival;
	struct iwarp_listener *listener;
	enum iwarp_stage stage;
	unsigned long ticket;
	unsigned long deadline;
	bool stirred;
};

struct iwarp_listener {
	struct iw_cm_id *id;
	struct socket *sock;
	struct wait_queue_entry waiter;
	bool shared;			/* with a TCP service: see share.c */

	/* Of a wildcard on the link's own netdev: see vlan.c. */
	struct list_head wildcard;
	struct xarray vlans;		/* a listener for each, by ifindex */

	/* The lobby's. */
	struct list_head node;
	bool stirred;
};

/* The state of one connection's DDP stream. */
struct iwarp_stream {
	bool crc;
	u32 ird;
	u32 ord;
	u32 max_ulpdu;
	bool muted;			/* passive, and the peer has sent nothing yet */
	bool mute_explained;
	bool rtr_send;			/* an empty first SEND takes no receive */
	bool rtr_read;			/* the first response belongs to no request */
	bool resetting;			/* an injected reset is due */
	bool explained;			/* the peer needs no Terminate, or has one */

	u32 rx_length;			/* of the FPDU so far */
	u32 rx_msn[DDP_QUEUES];
	u32 rx_send_offset;
	u32 rx_read_offset;

	u32 tx_msn[DDP_QUEUES];
	u32 tx_offset;			/* in the message that is being framed */
	bool tx_responding;		/* that is a Read Response, or it is their turn */
	int tx_error;			/* TCP takes no more */
	u32 reads_out;

	/* Read Requests that await their response. */
	u32 reads_head;
	u32 reads_tail;
	struct rdmap_read_request reads[REFNIC_MAX_READS];
};

struct iwarp_qp {
	struct refnic_qp base;
	struct ib_qp *standin;

	/* Owned by the engine. The next three come and go together. */
	struct iwarp_conn *conn;
	struct iw_cm_id *id;
	u8 *rx_fpdu;
	bool connecting;
	u32 offered_mode;		/* in the Request */
	unsigned long deadline;		/* for the Reply */
	int access;
	struct iwarp_stream stream;
};

/* A ULPDU whose CRC is good. */
struct iwarp_segment {
	union {
		const struct ddp_control *control;
		const struct ddp_tagged *tagged;
		const struct ddp_untagged *untagged;
	};
	u32 length;
};

struct iwarp_dev {
	struct refnic_dev base;
};

static inline struct iwarp_qp *to_iwarp_qp(struct refnic_qp *base)
{
	return container_of(base, struct iwarp_qp, base);
}

static inline bool iwarp_streaming(const struct iwarp_qp *qp)
{
	return qp->base.state == IB_QPS_RTS;
}

static inline u16 iwarp_read_depth(struct ib_device *ibdev)
{
	return to_refnic_dev(ibdev)->limits.read_depth;
}

static inline struct net *iwarp_net(struct ib_device *ibdev)
{
	return dev_net(to_refnic_dev(ibdev)->netdev);
}

/* main.c */
extern struct workqueue_struct *iwarp_wq;
extern bool iwarp_crc;
extern bool iwarp_peer_to_peer;
extern unsigned int iwarp_mpa_revision;
extern unsigned int iwarp_mpa_timeout;
extern unsigned int iwarp_max_ulpdu;

/* cm.c */
int iwarp_connect(struct iw_cm_id *id, struct iw_cm_conn_param *param);
int iwarp_accept(struct iw_cm_id *id, struct iw_cm_conn_param *param);
int iwarp_reject(struct iw_cm_id *id, const void *private_data, u8 length);
void iwarp_cm_await_reply(struct iwarp_qp *qp);
void iwarp_cm_close(struct iwarp_qp *qp);

/* conn.c */
struct socket *iwarp_socket(struct net *net, struct iw_cm_id *id);
struct iwarp_conn *iwarp_conn_create(struct socket *sock);
void iwarp_conn_dedicate(struct iwarp_conn *conn, bool reserves);
void iwarp_conn_free(struct iwarp_conn *conn);
void iwarp_conn_watch(struct iwarp_conn *conn, wait_queue_func_t wake, void *owner);
void iwarp_conn_unwatch(struct iwarp_conn *conn);
int iwarp_conn_read(struct iwarp_conn *conn, void *buf, u32 len, int flags);
void *iwarp_conn_note(struct iwarp_conn *conn, u32 len);
int iwarp_conn_flush(struct iwarp_conn *conn);

/* fpdu.c */
int iwarp_fpdu_init(void);
void iwarp_fpdu_exit(void);
bool iwarp_fpdu_resets(struct iwarp_qp *qp, const struct ddp_control *control, enum refnic_way way);
u32 iwarp_fpdu_seal(struct iwarp_qp *qp, void *fpdu, u32 ulpdu_length);
void iwarp_fpdu_note(struct iwarp_qp *qp, const void *ulpdu, u32 length);
bool iwarp_fpdu_receive(struct iwarp_qp *qp);

/* listen.c */
struct iwarp_listener *iwarp_listen_open(struct iw_cm_id *id, struct net *net, int ifindex,
					 bool may_share);
void iwarp_listen_close(struct iwarp_listener *listener);
int iwarp_create_listen(struct iw_cm_id *id, int backlog);
int iwarp_destroy_listen(struct iw_cm_id *id);

/* lobby.c */
void iwarp_lobby_add_listener(struct iwarp_listener *listener);
void iwarp_lobby_remove_listener(struct iwarp_listener *listener);
struct iwarp_conn *iwarp_lobby_claim(struct iw_cm_id *id);
void iwarp_lobby_part(struct iwarp_conn *conn);
void iwarp_lobby_exit(void);

/* mpa.c */
int iwarp_mpa_receive(struct iwarp_conn *conn, bool reply, const char **why);
void iwarp_mpa_send(struct iwarp_conn *conn, bool reply, const struct mpa_terms *terms);
void iwarp_mpa_refuse(struct iwarp_conn *conn, const void *private_data, u8 length);
bool iwarp_mpa_could_begin(u8 byte);

/* qp.c */
int iwarp_qp_init(struct refnic_qp *base);
bool iwarp_qp_progress(struct refnic_qp *base);
void iwarp_qp_check_portable(struct refnic_qp *qp, const struct refnic_send_wqe *wqe);
void iwarp_qp_free(struct refnic_qp *base);
struct ib_qp *iwarp_get_qp(struct ib_device *ibdev, int qpn);
int iwarp_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		    struct ib_udata *udata);
int iwarp_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_qp_init_attr *init);

/* receive.c */
void iwarp_receive(struct iwarp_qp *qp, const struct iwarp_segment *seg);

/* send.c */
bool iwarp_send(struct iwarp_qp *qp);
void iwarp_send_rtr(struct iwarp_qp *qp, u32 mode);
void iwarp_retire(struct iwarp_qp *qp);

/* share.c */
bool iwarp_share_possible(struct net *net, const struct sockaddr *addr);
bool iwarp_share_hand_over(struct socket *sock);

/* standin.c */
int iwarp_standin_create(struct iwarp_qp *qp);
bool iwarp_is_standin(const struct ib_qp *ibqp);
void iwarp_standin_get(struct ib_qp *ibqp);
void iwarp_standin_put(struct ib_qp *ibqp);
struct iwarp_qp *iwarp_standin_enter(struct ib_qp *ibqp);
void iwarp_standin_leave(struct iwarp_qp *qp);
void iwarp_standin_orphan(struct iwarp_qp *qp);
void iwarp_standin_exit(void);

/* terminate.c */
void iwarp_terminate(struct iwarp_qp *qp, enum iwarp_error error,
		     const struct iwarp_segment *seg, const char *why);
void iwarp_terminate_read(struct iwarp_qp *qp, const struct rdmap_read_request *request,
			  enum refnic_fault fault);
void iwarp_terminate_tagged(struct iwarp_qp *qp, const struct iwarp_segment *seg,
			    enum refnic_fault fault);
void iwarp_terminate_receive(struct iwarp_qp *qp, const struct iwarp_segment *seg);
void iwarp_stream_lost(struct iwarp_qp *qp, int err);

/* vlan.c */
void iwarp_vlans_follow(struct iwarp_listener *parent);
void iwarp_vlans_leave(struct iwarp_listener *parent);
int iwarp_vlans_init(void);
void iwarp_vlans_exit(void);

static inline enum refnic_op iwarp_op(const struct ddp_control *control)
{
	enum rdmap_opcode opcode = rdmap_opcode(control);

	if (opcode >= RDMAP_TERMINATE)
		return REFNIC_OP_OTHER;
	if (opcode >= RDMAP_SEND)
		return REFNIC_OP_SEND;
	return opcode == RDMAP_WRITE ? REFNIC_OP_WRITE : REFNIC_OP_READ;
}

static inline struct ib_sge iwarp_read_source(const struct rdmap_read_request *request)
{
	return (struct ib_sge) {
		.addr = be64_to_cpu(request->source_offset),
		.length = be32_to_cpu(request->length),
		.lkey = be32_to_cpu(request->source_stag),
	};
}

#endif /* REFNIC_IWARP_H */
