/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The iSER initiator. libiscsi owns sessions, tasks and sequence numbers, and
 * rdma_handover owns keys and protection. This module carries PDUs between
 * them and a queue pair.
 *
 * Locks, outermost first:
 *
 *   session->eh_mutex, link->setup_mutex (never held together)
 *   session->frwd_lock		the producer side of the send ring
 *   session->back_lock		the holds and the I/O of each posted task
 *
 * Sends and receives share one CQ, so their handlers never run concurrently.
 * Documentation/initiator.rst argues the teardown.
 */
#ifndef SISER_H
#define SISER_H

#undef pr_fmt
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/ratelimit.h>
#include <linux/sizes.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>
#include <rdma/rdma_handover.h>
#include <scsi/iser.h>
#include <scsi/libiscsi.h>

/* Tasks in a session. The QP is sized before iscsid names the real number. */
#define SISER_MAX_TASKS		512
/* Data-Out PDUs for one command. */
#define SISER_MAX_DATA_OUTS	256
/* With an unaligned start, this still fits the longest SCSI scatterlist. */
#define SISER_MAX_BYTES		((SG_MAX_SEGMENTS - 1) * SZ_4K)

#define SISER_MAX_SENDS		(2 * SISER_MAX_TASKS)
/* The header, and the three pages that 8 KiB of data can touch. */
#define SISER_SEND_SGES		4
#define SISER_RECV_BATCH	16
/* Receives beyond one per task: a batch that waits, and unexpected PDUs. */
#define SISER_SPARE_RECVS	(2 * SISER_RECV_BATCH)
#define SISER_MAX_RECVS		(SISER_MAX_TASKS + SISER_SPARE_RECVS)

/* What every SEND starts with, in either direction. */
struct siser_pdu {
	struct iser_ctrl iser;
	struct iscsi_hdr bhs;
} __packed __aligned(4);

/* Equal buffers that stay DMA-mapped for the life of a link. */
struct siser_arena {
	struct siser_chunk *chunks;
	unsigned int nr_chunks;
	unsigned int chunk_size;
	unsigned int slot_size;
	enum dma_data_direction dir;
};

/* The counters run freely; tx[n % size] is in use while done <= n < posted. */
struct siser_send_ring {
	struct siser_tx *tx;
	bool inline_headers;
	u32 max_sges;
	u32 size;
	u32 posted;
	u32 signalled;
	u32 done;		/* written by completions, without a lock */
	struct siser_arena headers;
	struct siser_arena text;
};

struct siser_recv_ring {
	struct siser_rx *rx;
	u32 size;
	struct siser_arena heads;
	struct siser_arena spill;
	struct ratelimit_state unasked;
};

enum siser_link_flag {
	SISER_LINK_ESTABLISHED,
	SISER_LINK_CLOSING,	/* close_work has been queued, once and for all */
	SISER_LINK_QUIET,	/* the end is expected: report it to nobody */
};

/*
 * One RDMA connection, inside an iscsi_endpoint. A session binds a new link at
 * each reconnection. The RDMA resources are built under setup_mutex, while the
 * link is not closing, and freed by close_work alone.
 */
struct siser_link {
	struct iscsi_conn *conn;
	struct ib_qp *qp;
	struct rdma_handover *pool;
	struct siser_realign *realign;
	struct siser_send_ring send;
	struct siser_recv_ring recv;
	atomic_t unanswered;	/* command and Data-Out PDUs of held tasks */
	unsigned int max_unanswered;
	bool stopped;		/* post nothing; set under both session locks */

	unsigned long flags;
	struct mutex setup_mutex;	/* see above */
	struct work_struct close_work;
	struct completion closed;
	wait_queue_head_t connect_wait;
	struct rdma_cm_id *cm_id;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct iscsi_endpoint *ep;
	struct list_head entry;
	struct sockaddr_storage portal;
	bool pi_offload;	/* as the parameter was: QP and pool must agree */
};

struct siser_session {
	struct siser_link *link;	/* written under both session locks */
	unsigned int reclaiming;	/* tasks that error handling waits for */
};

/* Why the device or the peer may still touch the memory of a command. */
enum siser_hold {
	SISER_HOLD_RESPONSE	= BIT(0),
	SISER_HOLD_SEND		= BIT(1),
	SISER_HOLD_KEY		= BIT(2),
};

/*
 * The private part of an iscsi_task. The submitter owns it until it sets @sent.
 * While @holds is not 0 the task has a reference of ours, which keeps libiscsi
 * from completing the command.
 */
struct siser_task {
	struct iscsi_hdr bhs;
	struct iscsi_task *task;
	struct siser_link *link;
	struct rdma_handover_io *io;
	struct ib_cqe key_cqe;
	unsigned int pdus;	/* 0 if the command has to be requeued */
	unsigned int holds;
	bool sent;
	bool send_only;
	bool realigned;
	bool reclaimed;
};

extern bool siser_pi_enable;
extern bool siser_pi_offload;
extern bool siser_always_register;
extern unsigned int siser_max_sectors;
extern unsigned int siser_max_lun;
extern int siser_debug_level;
extern struct iscsi_transport siser_transport;
extern struct scsi_transport_template *siser_scsi_transport;

enum siser_debug_level {
	SISER_DEBUG_LINK = 1,
	SISER_DEBUG_PDU,
};

#define siser_printk(func, link, fmt, ...) \
	func("%pISpc: " fmt, &(link)->portal, ##__VA_ARGS__)

#define siser_debug(level, link, fmt, ...)				\
	do {								\
		if (unlikely(READ_ONCE(siser_debug_level) >= (level)))	\
			siser_printk(pr_info, link, fmt, ##__VA_ARGS__);\
	} while (0)

/* arena.c */
int siser_arena_create(struct siser_arena *arena, struct ib_pd *pd,
		       unsigned int slots, unsigned int slot_size,
		       enum dma_data_direction dir);
void siser_arena_destroy(struct siser_arena *arena, struct ib_pd *pd);
void *siser_arena_slot(const struct siser_arena *arena, const struct ib_pd *pd,
		       unsigned int index, struct ib_sge *sge);

/* link.c */
int siser_links_init(void);
void siser_links_exit(void);
struct iscsi_endpoint *siser_ep_connect(struct Scsi_Host *shost,
					struct sockaddr *portal, int non_blocking);
int siser_ep_poll(struct iscsi_endpoint *ep, int timeout_ms);
int siser_ep_get_param(struct iscsi_endpoint *ep, enum iscsi_param param, char *buf);
void siser_ep_disconnect(struct iscsi_endpoint *ep);
struct siser_link *siser_link_lock(struct iscsi_endpoint *ep);
void siser_link_unlock(struct siser_link *link);
int siser_link_limits(struct siser_link *link, u32 max_bytes,
		      struct rdma_handover_limits *limits);
int siser_link_create_pool(struct siser_link *link, u32 max_ios, u32 max_bytes);
__printf(2, 3) void siser_link_fail(struct siser_link *link, const char *fmt, ...);
void siser_link_fail_wc(struct siser_link *link, const char *what,
			const struct ib_wc *wc);

/* protect.c */
void siser_protect_host(struct Scsi_Host *shost);
void siser_protect_buffer(struct scsi_cmnd *sc, struct rdma_handover_buffer *buffer);
void siser_protect_residual(struct scsi_cmnd *sc, struct iscsi_scsi_rsp *rsp);
u32 siser_protect_finish(struct scsi_cmnd *sc, struct rdma_handover_io *io);
u8 siser_protect_check(struct iscsi_task *task, sector_t *sector);

/* realign.c */
struct siser_realign *siser_realign_create(u32 max_bytes, unsigned long boundary_mask);
void siser_realign_destroy(struct siser_realign *realign);
bool siser_realign_needed(const struct siser_realign *realign, struct scsi_cmnd *sc);
int siser_realign_begin(struct siser_realign *realign, struct scsi_cmnd *sc,
			struct rdma_handover_buffer *buffer);
void siser_realign_end(struct siser_realign *realign, struct scsi_cmnd *sc, u32 moved);

/* recv.c */
int siser_recv_create(struct siser_link *link, unsigned int tasks);
void siser_recv_start(struct siser_link *link);
void siser_recv_destroy(struct siser_link *link);

/* send.c */
int siser_send_create(struct siser_link *link, unsigned int tasks);
void siser_send_destroy(struct siser_link *link);
bool siser_send_has_room(struct siser_link *link, unsigned int pdus);
void siser_send_command(struct siser_task *st);
void siser_send_control(struct siser_task *st);

/* session.c */
struct iscsi_cls_session *siser_create_session(struct iscsi_endpoint *ep, u16 cmds_max,
					       u16 queue_depth, u32 initial_cmdsn);
void siser_destroy_session(struct iscsi_cls_session *cls_session);
struct iscsi_cls_conn *siser_create_conn(struct iscsi_cls_session *cls_session, u32 cid);
void siser_destroy_conn(struct iscsi_cls_conn *cls_conn);
int siser_bind_conn(struct iscsi_cls_session *cls_session, struct iscsi_cls_conn *cls_conn,
		    u64 ep_handle, int is_leading);
int siser_set_param(struct iscsi_cls_conn *cls_conn, enum iscsi_param param,
		    char *buf, int buflen);
int siser_start_conn(struct iscsi_cls_conn *cls_conn);
void siser_session_detach(struct siser_link *link);

/* task.c */
int siser_alloc_pdu(struct iscsi_task *task, u8 opcode);
int siser_init_task(struct iscsi_task *task);
int siser_xmit_task(struct iscsi_task *task);
void siser_cleanup_task(struct iscsi_task *task);
void siser_task_drop(struct siser_task *st, unsigned int holds);
int siser_task_respond(struct siser_task *st, const struct ib_wc *wc,
		       struct iscsi_hdr *bhs, char *data, u32 len);
void siser_tasks_reclaim(struct iscsi_session *session);
void siser_tasks_release(struct iscsi_session *session);

#endif /* SISER_H */
