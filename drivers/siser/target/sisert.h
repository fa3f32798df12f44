/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SISERT_H
#define SISERT_H

/*
 * A connection is a single-threaded state machine. One work item, the runner,
 * polls its CQ, parses its PDUs and posts its work requests. Every other
 * context only sets an event bit or hands a command back, and wakes the runner.
 * Functions that take a connection belong to the runner unless they say
 * otherwise. Documentation/target.rst has the whole argument.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/inet.h>
#include <linux/llist.h>
#include <linux/ratelimit.h>
#include <linux/sizes.h>
#include <linux/workqueue.h>
#include <rdma/rdma_cm.h>
#include <rdma/rdma_handover.h>
#include <scsi/iscsi_proto.h>
#include <scsi/iser.h>
#include <target/iscsi/iscsi_transport.h>
#include <target/target_core_base.h>
#include <target/target_core_fabric.h>

#define SISERT_MAX_COMMAND	SZ_16M	/* data bytes of one SCSI command */
#define SISERT_MAX_SENDS	128	/* a power of two */
#define SISERT_MAX_RECVS	1024
#define SISERT_POLL_BATCH	16
#define SISERT_LOG_BURST	50	/* lines in DEFAULT_RATELIMIT_INTERVAL */

struct sisert_portal;
struct sisert_tx_pdu;

struct sisert_wait {
	unsigned long since;
	bool started;
};

/* The start of every message, in either direction. */
struct sisert_headers {
	struct iser_ctrl iser;
	struct iscsi_hdr bhs;
};

/* One receive buffer, mapped for the life of the connection. */
struct sisert_rx {
	struct ib_cqe cqe;
	struct ib_recv_wr wr;
	struct ib_sge sge;
	struct list_head node;		/* in conn->received */
	struct sisert_headers *pdu;
	u32 length;			/* of the message in it */
	bool lent;			/* to a backstore, with the data of a write */
};

/* One slot of the ring of SENDs. */
struct sisert_tx {
	struct ib_cqe cqe;
	struct ib_send_wr wr;
	struct ib_sge sge[2];
	struct sisert_cmd *cmd;		/* NULL for a Login Response */
	u32 number;			/* conn->tx_tail after it was taken */
};

/* Our part of a command. LIO allocates and clears it behind its own. */
struct sisert_cmd {
	union {
		struct list_head node;		/* in a queue of the runner */
		struct llist_node returned;	/* on the way to the runner */
	};
	struct ib_cqe cqe;
	struct rdma_handover_io *io;
	struct rdma_handover_pi pi;
	struct sisert_rx *rx;		/* the backstore reads from this */
	struct scatterlist rx_sg;
	unsigned long deadline;		/* for the last Data-Out */
	struct sisert_wait unwanted;	/* the core waits for this write to end */
	u64 remote_addr;		/* of the next byte to move */
	u32 rkey;
	u32 moved;			/* data bytes, without tuples */
	u32 piece;			/* those that @io moves */
	u32 tx_before;			/* conn->tx_tail when @io was posted */
	bool has_key;
	bool answered;			/* its response is in the ring */
	bool due;			/* at teardown: LIO is done with it */
	/* The core never got the command, so its reference is ours too. */
	bool unexecuted;
};

enum sisert_phase {
	SISERT_REQUESTED,
	SISERT_LOGIN,
	SISERT_FULL_FEATURE,
	SISERT_CLOSED,		/* no QP; commands are still coming back */
};

/* Bits of conn->events. */
enum sisert_event {
	SISERT_FAILED,		/* never cleared */
	SISERT_COMPLETIONS,
	SISERT_TICK,
	SISERT_GREETING,	/* the portal's login thread is using it */
	SISERT_LOGIN_REPLY,	/* set until login.reply has been sent */
	SISERT_LOGIN_WAITING,	/* LIO wants the next Login Request */
	SISERT_PARTING,		/* back to the portal, to deliver a refusal */
	SISERT_SESSION_READY,	/* LIO has registered the session */
};

struct sisert_login {
	struct sisert_rx rx;
	struct iscsi_login_rsp reply;
	void *reply_text;
	struct sisert_wait negotiation;
	bool offered;		/* the portal knows of the first request */
	bool has_request;
	bool reply_posted;
	bool woke_lio;
};

struct sisert_conn {
	/* Any context. */
	unsigned long events;
	struct llist_head returned;
	struct work_struct runner;
	struct work_struct release;
	struct timer_list timer;
	wait_queue_head_t wait;		/* for failure, and the login reply */

	/* Under the portal lock. @lio is constant while LIO owns us. */
	struct sisert_portal *portal;
	struct list_head portal_node;
	struct list_head stranger_node;	/* while it negotiates or discovers */
	struct iscsit_conn *lio;

	/* Constant once the connection is accepted. */
	struct rdma_cm_id *id;
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct rdma_handover_config config;
	u32 max_piece;
	u32 max_recvs;
	u32 max_inline;
	u8 read_depth;
	bool invalidate;
	union ib_gid host;		/* the peer's address, of either family */
	char peer[INET6_ADDRSTRLEN + sizeof("[]:65535")];

	/* The runner's alone. */
	enum sisert_phase phase;
	struct sisert_login login;
	struct rdma_handover *pool;
	unsigned long last_heard;
	unsigned long ping_time;
	bool pinged;
	struct sisert_wait stall;	/* for a send completion */
	struct ratelimit_state rejects;

	struct sisert_rx *rx;
	u32 rx_count;
	u32 rx_idle_count;
	struct ib_recv_wr *rx_idle;	/* not yet posted again */
	struct list_head received;

	struct list_head unsolicited;	/* wait for Data-Out, oldest first */
	struct list_head transfers;	/* wait for the pool */
	struct list_head moving;	/* wait for their RDMA to complete */
	struct list_head barriers;	/* wait for the responses to older tasks */
	struct list_head responses;	/* wait for a slot of the ring */
	struct sisert_cmd *text;	/* the open Text exchange */
	bool text_paused;		/* it waits for the initiator */

	struct sisert_tx_pdu *tx_pdus;
	u64 tx_dma;
	u32 tx_head;			/* oldest SEND not known to be over */
	u32 tx_tail;
	u32 tx_unsignalled;
	struct sisert_tx tx[SISERT_MAX_SENDS];

	struct ib_wc wc[SISERT_POLL_BATCH];
};

static inline struct sisert_cmd *to_sisert_cmd(struct iscsit_cmd *icmd)
{
	return iscsit_priv_cmd(icmd);
}

static inline struct iscsit_cmd *to_iscsit_cmd(struct sisert_cmd *cmd)
{
	return (struct iscsit_cmd *)cmd - 1;
}

static inline struct se_cmd *to_se_cmd(struct sisert_cmd *cmd)
{
	return &to_iscsit_cmd(cmd)->se_cmd;
}

static inline bool sisert_is_write(struct sisert_cmd *cmd)
{
	return to_iscsit_cmd(cmd)->data_direction == DMA_TO_DEVICE;
}

static inline bool sisert_failed(const struct sisert_conn *conn)
{
	return test_bit(SISERT_FAILED, &conn->events);
}

static inline u32 sisert_data_length(const struct sisert_rx *rx)
{
	return ntoh24(rx->pdu->bhs.dlength);
}

static inline u32 sisert_ahs_length(const struct sisert_rx *rx)
{
	return rx->pdu->bhs.hlength * 4;
}

static inline void *sisert_data(const struct sisert_rx *rx)
{
	return (void *)(rx->pdu + 1) + sisert_ahs_length(rx);
}

/* main.c */
extern int sisert_debug_level;
extern bool sisert_pi_offload;
extern unsigned int sisert_sg_tablesize;
extern struct workqueue_struct *sisert_wq;
extern struct workqueue_struct *sisert_slow_wq;

bool sisert_may_log(void);

#define sisert_log_if(condition, print, conn, fmt, ...)				\
	do {									\
		if (unlikely(condition))					\
			print("%s: " fmt, (conn)->peer, ##__VA_ARGS__);		\
	} while (0)

#define sisert_err(...)		sisert_log_if(sisert_may_log(), pr_err, __VA_ARGS__)
#define sisert_info(...)	sisert_log_if(sisert_may_log(), pr_info, __VA_ARGS__)
#define sisert_debug(level, ...) \
	sisert_log_if(READ_ONCE(sisert_debug_level) >= (level), pr_info, __VA_ARGS__)

/* portal.c */
int sisert_setup_np(struct iscsi_np *np, struct sockaddr_storage *addr);
int sisert_accept_np(struct iscsi_np *np, struct iscsit_conn *lio);
void sisert_free_np(struct iscsi_np *np);
void sisert_free_conn(struct iscsit_conn *lio);
void sisert_portal_offer(struct sisert_conn *conn);
void sisert_portal_admit(struct sisert_conn *conn, bool discovery);
void sisert_portal_withdraw(struct sisert_conn *conn);

/* conn.c; all of these may be called by any context that owns or pins @conn */
struct sisert_conn *sisert_conn_create(struct rdma_cm_id *id,
				       const struct rdma_conn_param *request);
void sisert_conn_wake(struct sisert_conn *conn);
void sisert_conn_signal(struct sisert_conn *conn, enum sisert_event event);
void sisert_conn_close(struct sisert_conn *conn);
__printf(2, 3) void sisert_conn_fail(struct sisert_conn *conn, const char *fmt, ...);
void sisert_conn_release(struct sisert_conn *conn);
void sisert_wait_conn(struct iscsit_conn *lio);

/* watch.c */
void sisert_watch(struct sisert_conn *conn);

/* login.c */
int sisert_login_init(struct sisert_conn *conn);
void sisert_login_free(struct sisert_conn *conn);
void sisert_login_advance(struct sisert_conn *conn);
void sisert_login_sent(struct sisert_conn *conn);
void sisert_login_wake_lio(struct sisert_conn *conn);
int sisert_get_login_rx(struct iscsit_conn *lio, struct iscsi_login *login);
int sisert_put_login_tx(struct iscsit_conn *lio, struct iscsi_login *login, u32 length);
int sisert_validate_params(struct iscsit_conn *lio);
enum target_prot_op sisert_get_sup_prot_ops(struct iscsit_conn *lio);
void sisert_get_rx_pdu(struct iscsit_conn *lio);

/* recv.c */
int sisert_rx_init(struct sisert_conn *conn, struct sisert_rx *rx, u32 data_size);
void sisert_rx_free(struct sisert_conn *conn, struct sisert_rx *rx);
void sisert_rx_recycle(struct sisert_conn *conn, struct sisert_rx *rx);
void sisert_recv_post(struct sisert_conn *conn);
int sisert_recv_start(struct sisert_conn *conn);
void sisert_recv_free(struct sisert_conn *conn);

/* pdu.c */
bool sisert_pdu_is_sound(struct sisert_conn *conn, const struct sisert_rx *rx);
void sisert_pdu_process(struct sisert_conn *conn);
void sisert_pdu_ping(struct sisert_conn *conn);

/* scsi.c */
int sisert_scsi_command(struct sisert_conn *conn, struct sisert_cmd *cmd,
			struct sisert_rx *rx);
void sisert_scsi_data_out(struct sisert_conn *conn, const struct sisert_rx *rx);
void sisert_scsi_execute(struct sisert_cmd *cmd);
void sisert_scsi_set_sense(struct sisert_cmd *cmd, bool descriptor, u8 asc, u8 ascq);
int sisert_get_dataout(struct iscsit_conn *lio, struct iscsit_cmd *icmd, bool recovery);

/* prot.c */
sense_reason_t sisert_prot_plan(struct sisert_conn *conn, struct sisert_cmd *cmd,
				u32 expected_length);
void sisert_prot_report(struct sisert_conn *conn, struct sisert_cmd *cmd,
			const struct rdma_handover_error *error);
void sisert_prot_set_residual(struct sisert_cmd *cmd);

/* cmd.c */
int sisert_queue_response(struct iscsit_conn *lio, struct iscsit_cmd *icmd);
int sisert_response_queue(struct iscsit_conn *lio, struct iscsit_cmd *icmd, int state);
int sisert_immediate_queue(struct iscsit_conn *lio, struct iscsit_cmd *icmd, int state);
void sisert_aborted_task(struct iscsit_conn *lio, struct iscsit_cmd *icmd);
void sisert_cmd_collect(struct sisert_conn *conn);
bool sisert_cmd_pass_barrier(struct sisert_conn *conn);
void sisert_cmd_release(struct sisert_conn *conn, struct sisert_cmd *cmd);
void sisert_cmd_release_held(struct sisert_conn *conn);
void sisert_cmd_release_returned(struct sisert_conn *conn);

/* transfer.c */
void sisert_transmit(struct sisert_conn *conn);

/* send.c */
int sisert_send_init(struct sisert_conn *conn);
void sisert_send_free(struct sisert_conn *conn);
struct ib_send_wr *sisert_send_build(struct sisert_conn *conn, struct sisert_cmd *cmd,
				     bool signal);
void sisert_send_responses(struct sisert_conn *conn);
void sisert_send_login(struct sisert_conn *conn);
void sisert_send_retire(struct sisert_conn *conn, u32 until);

static inline bool sisert_can_send(const struct sisert_conn *conn)
{
	return conn->tx_tail - conn->tx_head < SISERT_MAX_SENDS;
}

#endif /* SISERT_H */
