/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The iSER initiator. libiscsi owns sessions, tasks and sequence numbers, and
 * rdma_handover owns keys and T10-PI. This module carries PDUs between them and a
 * queue pair. task.c follows a command from start to end, and conn.c argues the teardown.
 *
 * Locks, outermost first:
 *
 *   conn->setup_mutex		building the RDMA resources of a connection
 *   session->frwd_lock		submitting a task, and the producer side of the send ring
 *   session->back_lock		the pending events and the I/O of each sent task
 *
 * queue->lock and siser_conns_mutex are taken with none of these held.
 * Sends and receives share one CQ, so their handlers never run concurrently.
 */
#ifndef SISER_H
#define SISER_H

#undef pr_fmt
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/ratelimit.h>
#include <linux/sched/mm.h>
#include <linux/xarray.h>
#include <rdma/rdma_cm.h>
#include <rdma/rdma_handover.h>
#include <scsi/libiscsi.h>
#include <scsi/scsi_device.h>
#include <scsi/scsi_host.h>

#include "compat.h"
#include "capacity.h"
#include "response.h"

/* The most tasks of a session, if the device has room for them: see qp.c. */
#define SISER_MAX_TASKS		512
/* The most Data-Out PDUs of one command, if the send ring has twice as many slots. */
#define SISER_MAX_DATA_OUTS	256
/* The largest command. With an unaligned start, it still fits a SCSI scatterlist. */
#define SISER_MAX_BYTES		((SG_MAX_SEGMENTS - 1) * SZ_4K)

#define SISER_SENDS_PER_TASK	2
/* A SEND has an SGE for its headers, and three for the pages that 8 KiB of data can touch. */
#define SISER_SEND_SGES		4
/* With fewer SGEs than for headers, data and padding, a SEND carries no data of a command. */
#define SISER_MIN_DATA_SGES	3
#define SISER_RECV_SGES		2
#define SISER_RECV_BATCH	16
/* Receives beyond one per task: a batch that waits to be reposted, and unsolicited PDUs. */
#define SISER_SPARE_RECVS	(2 * SISER_RECV_BATCH)

/* The counters run freely; tx[n % size] is in use while done <= n < posted. */
struct siser_send_ring {
	struct siser_tx *tx;
	bool inline_headers;
	u32 max_sges;
	u32 size;
	u32 spare;		/* slots that commands leave free, and the most unsignalled */
	u32 posted;
	u32 signalled;		/* @posted at the last signalled SEND */
	u32 done;		/* written by completions, without a lock */
	struct siser_pdu *text;	/* a Login or Text Request, with its data */
	struct ib_sge text_sge;
};

struct siser_recv_ring {
	struct siser_rx *rx;
	u32 max_sges;
	u32 size;
	void *long_pdu;		/* shared by all receives, if they have two SGEs: see recv.c */
	struct ratelimit_state unsolicited;
};

enum siser_conn_flag {
	SISER_CONN_ESTABLISHED,
	SISER_CONN_CLOSING,		/* close_work is queued; never cleared */
	SISER_CONN_CLOSE_EXPECTED,	/* neither the log nor iscsid hears of the end */
};

/* An RDMA connection, in an iscsi_endpoint. Each reconnection binds a new one to @iscsi. */
struct siser_conn {
	struct iscsi_conn *iscsi;
	struct ib_qp *qp;
	struct rdma_handover *pool;
	struct siser_send_ring send;
	struct siser_recv_ring recv;
	atomic_t unanswered;	/* SCSI Command and Data-Out PDUs of tasks that have not ended */
	unsigned int max_unanswered;
	bool detached;		/* post nothing more; set under both session locks */

	unsigned long flags;
	struct mutex setup_mutex;	/* see conn.c */
	struct work_struct close_work;
	struct completion closed;
	wait_queue_head_t connect_wait;
	struct rdma_cm_id *cm_id;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct siser_dma_chunk *dma_chunks;
	unsigned int max_tasks;		/* that the QP has room for; a power of two */
	struct rdma_handover_config pool_config;
	struct iscsi_endpoint *ep;
	struct list_head entry;		/* in siser_conns */
	struct sockaddr_storage portal;
};

/*
 * iSCSI has no flow control for Data-Out PDUs, yet each occupies one of the target's
 * receives until the command is answered. So they count against the queue depth like
 * commands. An idle connection takes any command, or a large one would never be sent.
 */
static inline bool siser_target_has_room(const struct siser_conn *conn, unsigned int pdus)
{
	unsigned int unanswered = atomic_read(&conn->unanswered);

	return !unanswered || unanswered + pdus <= conn->max_unanswered;
}

/* A LUN lasts as long as its session, so deleting its device does not reset @pi.required. */
struct siser_lun {
	struct scsi_device *sdev;
	struct siser_pi_state pi;	/* written under back_lock, once @sdev is configured */
	struct ratelimit_state refusals;
	struct delayed_work revalidate_work;	/* disabled while there is no @sdev */
	enum siser_protection scanned;		/* as of sd's last scan; the work item owns it */

	/* Under queue->lock. */
	struct list_head starved_entry;
	unsigned long starved_until;	/* the LUN leaves the list unless it retries by then */
	unsigned int starved_length;	/* of the command that was requeued */
};

struct siser_queue {
	spinlock_t lock;		/* @starved, and writes to @wait_start */
	struct list_head starved;	/* LUNs that have a requeued command */
	unsigned long wait_start;	/* when the first of them became the first */
	unsigned long last_progress;	/* when a command older than @wait_start last ended */
};

struct siser_session {
	struct siser_conn __rcu *conn;	/* written under both session locks */
	struct siser_queue queue;
	struct xarray luns;
	bool pi_require;		/* the module parameter at login */
	int saved_state;		/* under frwd_lock: see siser_iscsi_suppress_errors() */
};

static inline struct siser_session *siser_session_of(struct scsi_device *sdev)
{
	struct iscsi_session *session = starget_to_session(scsi_target(sdev))->dd_data;

	return session->dd_data;
}

/* The events that a sent command waits for: see task.c. */
enum siser_pending {
	SISER_PENDING_RESPONSE		= BIT(0),
	SISER_PENDING_SEND		= BIT(1),
	SISER_PENDING_INVALIDATE	= BIT(2),
	SISER_PENDING_VERIFY		= BIT(3),	/* alone, after the others */
};

/* Our part of a scsi_cmnd. libiscsi's must come first. */
struct siser_cmd {
	struct iscsi_cmd iscsi;
	struct siser_prepared *prepared;	/* valid only within siser_submit() */
};

/* Our part of an iscsi_task. The submitter owns it until it sets @sent. */
struct siser_task {
	struct iscsi_hdr bhs;
	struct iscsi_task *task;
	struct siser_conn *conn;
	struct rdma_handover_io *io;
	struct ib_cqe inv_cqe;
	unsigned int pdus;	/* how many to send; 0 if the command has to be requeued */
	unsigned int pending;
	bool sent;
	bool has_rkey;		/* the target moves some of the data by RDMA */
	bool aborted;		/* an error handler waits for the task to end */
};

extern bool siser_pi_enable;
extern bool siser_pi_offload;
extern bool siser_pi_require;
extern bool siser_always_register;
extern unsigned int siser_max_sectors;
extern unsigned int siser_max_lun;
extern int siser_debug_level;
extern struct iscsi_transport siser_transport;
extern struct scsi_transport_template *siser_scsi_transport;

enum siser_debug_level {
	SISER_DEBUG_CONN = 1,
	SISER_DEBUG_PDU,
};

#define siser_printk(func, conn, fmt, ...) func("%pISpc: " fmt, &(conn)->portal, ##__VA_ARGS__)

#define siser_debug(level, conn, fmt, ...)				\
	do {								\
		if (unlikely(READ_ONCE(siser_debug_level) >= (level)))	\
			siser_printk(pr_info, conn, fmt, ##__VA_ARGS__);\
	} while (0)

/* conn.c */
int siser_conns_init(void);
void siser_conns_exit(void);
struct iscsi_endpoint *siser_ep_connect(struct Scsi_Host *shost,
					struct sockaddr *portal, int non_blocking);
int siser_ep_poll(struct iscsi_endpoint *ep, int timeout_ms);
int siser_ep_get_param(struct iscsi_endpoint *ep, enum iscsi_param param, char *buf);
void siser_ep_disconnect(struct iscsi_endpoint *ep);
struct siser_conn *siser_conn_lock(struct iscsi_endpoint *ep);
void siser_conn_attach(struct siser_conn *conn, bool attach);
__printf(2, 3) void siser_conn_fail(struct siser_conn *conn, const char *fmt, ...);

/* disk.c */
int siser_sdev_configure(struct scsi_device *sdev, struct queue_limits *limits);
void siser_sdev_destroy(struct scsi_device *sdev);
void siser_disks_revalidate(struct siser_session *ss);
void siser_disks_free(struct siser_session *ss);
void siser_disk_snoop_capacity(struct scsi_cmnd *sc, u32 length);
bool siser_disk_refuses(struct siser_lun *lun, struct scsi_cmnd *sc);

/* dma.c */
void *siser_dma_alloc(struct siser_conn *conn, struct ib_sge *sge, u32 size,
		      enum dma_data_direction dir);
void siser_dma_free_all(struct siser_conn *conn);

/* libiscsi_private.c */
void siser_iscsi_suppress_errors(struct iscsi_session *session);
void siser_iscsi_allow_errors(struct iscsi_session *session);
void siser_destroy_conn(struct iscsi_cls_conn *cls_conn);

/* map.c */
COMPAT_QC_STATUS siser_submit(struct Scsi_Host *shost, struct scsi_cmnd *sc);
int siser_map_data(struct siser_task *st);

/* prot.c */
void siser_prot_init_host(struct Scsi_Host *shost);
void siser_prot_init_buffer(struct scsi_cmnd *sc, struct rdma_handover_buffer *buffer);
u32 siser_prot_finish(struct scsi_cmnd *sc, struct rdma_handover_io *io);
u8 siser_check_protection(struct iscsi_task *task, sector_t *sector);

/* qp.c */
bool siser_qp_create(struct siser_conn *conn);
int siser_qp_limits(struct siser_conn *conn, u32 max_bytes, struct rdma_handover_limits *limits);
void siser_qp_report(const struct siser_conn *conn);

/* queue.c */
COMPAT_QC_STATUS siser_queuecommand(struct Scsi_Host *shost, struct scsi_cmnd *sc);
void siser_queue_completed(struct siser_queue *queue, const struct scsi_cmnd *sc);
void siser_queue_remove(struct siser_queue *queue, struct siser_lun *lun);

/* recv.c */
int siser_recv_create(struct siser_conn *conn, unsigned int tasks);
void siser_recv_start(struct siser_conn *conn);

/* send.c */
int siser_send_create(struct siser_conn *conn, unsigned int tasks);
bool siser_send_has_room(struct siser_conn *conn, unsigned int pdus);
void siser_send_command(struct siser_task *st);
void siser_send_control(struct siser_task *st);

/* session.c */
struct iscsi_cls_session *siser_create_session(struct iscsi_endpoint *ep, u16 cmds_max,
					       u16 queue_depth, u32 initial_cmdsn);
void siser_destroy_session(struct iscsi_cls_session *cls_session);
struct iscsi_cls_conn *siser_create_conn(struct iscsi_cls_session *cls_session, u32 cid);
int siser_bind_conn(struct iscsi_cls_session *cls_session, struct iscsi_cls_conn *cls_conn,
		    u64 ep_handle, int is_leading);
int siser_send_pdu(struct iscsi_cls_conn *cls_conn, struct iscsi_hdr *hdr, char *data, u32 size);
int siser_set_param(struct iscsi_cls_conn *cls_conn, enum iscsi_param param, char *buf, int len);
int siser_start_conn(struct iscsi_cls_conn *cls_conn);

/* task.c */
int siser_alloc_pdu(struct iscsi_task *task, u8 opcode);
int siser_init_task(struct iscsi_task *task);
int siser_xmit_task(struct iscsi_task *task);
void siser_cleanup_task(struct iscsi_task *task);
void siser_task_event(struct siser_task *st, unsigned int events);
int siser_task_response(struct siser_task *st, const struct ib_wc *wc, struct siser_pdu *pdu);
void siser_tasks_wait_aborted(struct iscsi_session *session);
void siser_tasks_cancel(struct iscsi_session *session);

#endif /* SISER_H */
