/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the files of the core share, and transports do not see.
 *
 * The core is built in layers, and a file calls only those that Kbuild lists before it:
 *
 *	link		link.c precedence.c verbs.c plugin.c	a device's life, and its verbs
 *	consumer	qp.c rxe_post.c post.c			what consumers call on a QP
 *	engine		engine.c				one run, pause and resume
 *	work queues	sq.c srq.c rq.c state.c			what transports call on a QP
 *	memory		the files of memory.h
 *	objects		cq.c ah.c context.c memalloc.c burst.c doorbell.c rxe_abi.c,
 *			and the files of ring.h
 *	device		device.c counters.c dma.c limits.c cards.c lock_class.c trace.c
 *
 * The core calls up only through struct refnic_transport and the consumers' handlers.
 * Fault injection and the checker come in through debug/hooks.h.
 */
#ifndef REFNIC_CORE_H
#define REFNIC_CORE_H

#include <linux/dma-direct.h>
#include <linux/hrtimer.h>
#include <linux/rhashtable-types.h>
#include <linux/slab.h>
#include <linux/timer.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "memory.h"
#include "ring.h"
#include "transport.h"
#include "../debug/types.h"

#define REFNIC_MAX_WR		32768
#define REFNIC_MAX_CQE		SZ_1M
#define REFNIC_MAX_INLINE	256
#define REFNIC_MAX_MR_ENTRIES	8192
#define REFNIC_PAGE_SIZES	GENMASK(31, 12)

/* The most requests of a queue that one run flushes. Only the drop-in's queues can have more. */
#define REFNIC_FLUSH_BUDGET	((u32)REFNIC_MAX_WR)

#define REFNIC_USER_SEND_FLAGS \
	(IB_SEND_FENCE | IB_SEND_SIGNALED | IB_SEND_SOLICITED | IB_SEND_INLINE)

enum refnic_object {
	REFNIC_PD,
	REFNIC_CQ,
	REFNIC_QP,
	REFNIC_SRQ,
	REFNIC_MR,
	REFNIC_AH,
	REFNIC_MW,
	REFNIC_OBJECT_KINDS
};

/* The sizes, in bytes, for a card whose send queue holds fewer requests the larger they are. */
struct refnic_sq_space {
	unsigned int size;
	unsigned int header;		/* of each request */
	unsigned int inline_header;
	unsigned int sge;
	unsigned int align;
	unsigned int integrity;		/* the least request of a QP with signature handover */
};

/* A card model, and a link's copy of it. What a parameter can override is an unsigned int. */
struct refnic_limits {
	unsigned int node_types;	/* BIT(enum rdma_node_type) */

	/* What the device reports. Its transport may allow less. */
	unsigned int queue_depth;
	unsigned int cq_entries;
	unsigned int send_sges;
	unsigned int recv_sges;
	unsigned int srq_sges;		/* 0 if there are no SRQs */
	unsigned int read_sges;
	unsigned int fast_read_sges;	/* max_sgl_rd, which is only advice */
	unsigned int inline_bytes;
	unsigned int ird;
	unsigned int ord;
	unsigned int page_list;
	unsigned int page_sizes;
	unsigned int signature;
	unsigned int remote_invalidate;
	bool gaps;
	bool atomics;
	bool unreliable_connection;
	bool multicast;
	bool windows;
	bool on_demand;
	bool placement;			/* atomic write and FLUSH */

	/* What a process gets although it has asked for less. */
	bool whole_rings;		/* queues with a power of two of entries */
	unsigned int free_sges;
	unsigned int free_inline_bytes;

	/* What the card refuses although no attribute says so. Zero refuses nothing. */
	bool needs_both_queues;		/* a max_send_wr or max_recv_wr of 0 */
	bool needs_read_sge;		/* a READ without an SGE */
	bool needs_status_check;	/* an integrity MR whose last status was not read */
	bool no_inline_registration;	/* IB_SEND_INLINE on a registration */
	unsigned int pi_intervals;	/* any interval but these powers of two */
	const struct refnic_sq_space *sq_space;

	int depth_error;		/* for a queue beyond max_qp_wr, if not -EINVAL */
};

struct refnic_dev {
	struct ib_device ibdev;
	const struct refnic_link_type *type;
	const struct refnic_transport *transport;
	void *priv;			/* the transport's */
	struct net_device *netdev;
	struct xarray qps;
	u32 next_qpn;
	atomic64_t qp_serials;
	struct xarray ahs;		/* those that have a number, under its own lock */
	struct rhashtable keys;
	atomic_t objects[REFNIC_OBJECT_KINDS];
	spinlock_t atomic_lock;		/* makes remote atomics indivisible */
	enum refnic_card card;
	struct refnic_limits limits;
	bool real_dma;
	struct device *dma;		/* NULL unless @real_dma */
	u64 __percpu *counters;
	struct refnic_dev_debug debug;

	netdevice_tracker netdev_tracker;
	struct work_struct remove_work;
	/* Under refnic_links_lock. */
	struct list_head node;
	bool removing;
	bool unregistered;
	bool port_active;
};

struct refnic_context {
	struct ib_ucontext ibcontext;
	spinlock_t lock;		/* covers the list */
	struct list_head free_proxies;
};

struct refnic_pd {
	struct ib_pd ibpd;
};

struct refnic_ah {
	struct ib_ah ibah;
	struct rdma_ah_attr attr;
	u16 sgid_index;			/* which @attr has only 8 bits for */
	u32 number;			/* its name in a mapped send queue, or 0 */
};

struct refnic_cq {
	struct ib_cq ibcq;
	/* Of struct ib_wc. The ring's lock covers the ring and all that follows. */
	struct refnic_ring ring;
	enum ib_cq_notify_flags armed;
	bool handler_due;
	bool handler_running;
	bool withheld;			/* a mapped ring has entries that it does not show */
	bool overrun;
	bool overrun_due;
	struct refnic_cq_debug debug;
};

struct refnic_srq {
	struct ib_srq ibsrq;
	struct refnic_ring ring;
	u32 max_sge;
	u32 limit;			/* under the ring's lock; 0 when disarmed */
};

/* A slot of the send queue. */
struct refnic_sqe {
	struct refnic_send_wqe wqe;
	u64 wr_id;
	struct refnic_site site;	/* of its post */
	enum ib_wc_opcode op;
	enum ib_wc_status status;
	union {
		DECLARE_FLEX_ARRAY(struct ib_sge, sge);
		DECLARE_FLEX_ARRAY(u8, inline_data);
		DECLARE_FLEX_ARRAY(struct refnic_reg, reg);
		DECLARE_FLEX_ARRAY(struct refnic_bind, bind);
	};
};

/*
 * head <= cursor <= started <= tail. The ring's lock orders the posters, who own tail.
 * The engine owns the rest.
 */
struct refnic_sq {
	struct refnic_ring ring;
	u32 cursor;			/* what the transport is sending */
	u32 started;			/* first request not yet begun */
	u32 rd_atomics;			/* READs and atomics in head..started */
};

/* The receive request that the arriving message fills. */
struct refnic_recv {
	bool claimed;
	u32 num_sge;
	u64 wr_id;
	struct ib_sge sge[REFNIC_MAX_SGE];
};

/* The posts of a process that wait for their doorbell: see burst.c. */
struct refnic_burst {
	spinlock_t lock;		/* covers the next three */
	u32 posts;			/* in this burst, up to a limit */
	bool sent_batch;		/* and nothing has been posted since */
	u32 waiting;
	u64 last_post;			/* when it returned, by local_clock() */
	u64 run_time;			/* of the engine, for a single post */
	struct hrtimer timer;
};

/* What the verbs say of a type of QP, on any transport. */
struct refnic_qp_type {
	bool datagram;			/* each request names its destination */
	bool fast_reg;			/* it takes registrations, binds and invalidations */
	u32 fixed_qpn;			/* of a special QP, or 0 */
	enum ib_qp_state send_error;	/* the state after a send request has failed */
};

struct refnic_qp {
	struct ib_qp ibqp;

	/* Fixed at creation. */
	const struct refnic_qp_type *type;
	u64 serial;			/* unlike its number, never used again, and not 0 */
	struct ib_qp *wc_qp;		/* what its completions point at: see context.c */
	struct ib_qp_cap cap;		/* its rings may be deeper */
	u32 create_flags;
	bool signal_all;
	u64 opcodes;			/* BIT_ULL(enum ib_wr_opcode) for the wire */

	struct workqueue_struct *engine_wq;
	struct work_struct engine;
	struct work_struct doorbell;
	struct timer_list timer;
	struct hrtimer hrtimer;
	struct refnic_burst burst;
	struct mutex pause_mutex;	/* held by whoever paused the engine */
	struct lockdep_map engine_map;

	bool memalloc;			/* set once, under the send ring's lock */
	struct refnic_qp_debug debug;

	/* Owned by the engine. Posters read the state. */
	enum ib_qp_state state;
	u32 resets;			/* tells a request from one before a reset */
	bool notify_drained;
	unsigned long events;		/* BIT(enum ib_event_type), undelivered */
	struct refnic_sq sq;
	struct refnic_ring rq;
	struct refnic_recv recv;

	u8 priv[] __aligned(sizeof(u64));	/* the transport's */
};

static inline struct refnic_dev *to_refnic_dev(struct ib_device *ibdev)
{
	return container_of(ibdev, struct refnic_dev, ibdev);
}

static inline struct refnic_qp *to_refnic_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct refnic_qp, ibqp);
}

static inline struct refnic_ah *to_refnic_ah(struct ib_ah *ibah)
{
	return container_of(ibah, struct refnic_ah, ibah);
}

static inline struct refnic_srq *to_refnic_srq(struct ib_srq *ibsrq)
{
	return container_of(ibsrq, struct refnic_srq, ibsrq);
}

static inline struct refnic_cq *to_refnic_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct refnic_cq, ibcq);
}

static inline struct refnic_sqe *to_refnic_sqe(const struct refnic_send_wqe *wqe)
{
	return container_of(wqe, struct refnic_sqe, wqe);
}

static inline const struct refnic_transport *refnic_transport_of(const struct refnic_qp *qp)
{
	return to_refnic_dev(qp->ibqp.device)->transport;
}

static inline bool refnic_qp_is_user(const struct refnic_qp *qp)
{
	return qp->ibqp.uobject;
}

static inline bool refnic_has_rxe_abi(struct ib_device *ibdev)
{
	return to_refnic_dev(ibdev)->type->drop_in == REFNIC_DROP_IN_RXE;
}

/* A ring may be deeper than was asked for, but a consumer must be able to ask for this again. */
static inline u32 refnic_reported_depth(struct ib_device *ibdev, const struct refnic_ring *ring)
{
	return min(ring->depth, to_refnic_dev(ibdev)->limits.queue_depth);
}

/* Whether a request with these flags makes a completion or an event that somebody waits for. */
static inline bool refnic_flags_urgent(const struct refnic_qp *qp, u32 flags)
{
	return qp->signal_all || (flags & (IB_SEND_SIGNALED | IB_SEND_SOLICITED));
}

/* Where the CPU finds the memory that a consumer has mapped for the device. */
static inline void *refnic_dma_to_ptr(const struct refnic_dev *dev, u64 addr)
{
	return dev->dma ? phys_to_virt(dma_to_phys(dev->dma, addr)) : ib_virt_dma_to_ptr(addr);
}

static inline struct refnic_copy refnic_copy_init(struct ib_qp *ibqp, enum ib_wc_opcode op,
						  int access, bool store, u32 offset,
						  struct refnic_payload wire)
{
	return (struct refnic_copy) {
		.qp = to_refnic_qp(ibqp),
		.op = op,
		.access = access,
		.store = store,
		.offset = offset,
		.len = wire.len,
		.wire = { .at = wire.at, .left = wire.piece, .piece = wire.piece, .gap = wire.gap },
	};
}

/* Logs which rule a verb's arguments broke, and gives -EINVAL. */
#define refnic_refuse(ibdev, fmt, ...) \
	({ ibdev_notice_ratelimited(ibdev, fmt "\n", ##__VA_ARGS__); -EINVAL; })

/* The layer "device" */
extern const char *const refnic_card_names[REFNIC_CARDS];
extern const struct refnic_limits refnic_cards[REFNIC_CARDS];
int refnic_limits_take(struct refnic_dev *dev);
int refnic_dma_init(struct refnic_dev *dev);
void refnic_dma_exit(struct refnic_dev *dev);
void refnic_dma_announce(struct refnic_dev *dev);
bool refnic_dma_is_memory(const struct refnic_dev *dev, u64 addr, u32 len);
struct rdma_hw_stats *refnic_alloc_hw_port_stats(struct ib_device *ibdev, u32 port);
int refnic_get_hw_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port, int index);
extern const char *const refnic_object_names[REFNIC_OBJECT_KINDS];
int refnic_object_get(struct ib_device *ibdev, enum refnic_object kind);
void refnic_object_put(struct ib_device *ibdev, enum refnic_object kind);
bool refnic_netdev_active(const struct net_device *netdev);
bool refnic_dev_raise(struct refnic_dev *dev, enum ib_event_type type);
int refnic_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			struct ib_udata *udata);
int refnic_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr);

/* The layer "objects", with ring.h */
int refnic_rxe_map_cq(struct ib_cq *ibcq, struct refnic_ring *ring, u32 entries,
		      struct ib_udata *udata);
int refnic_rxe_map_srq(struct refnic_srq *srq, u32 depth, struct ib_udata *udata);
int refnic_rxe_remap_srq(struct refnic_srq *srq, struct refnic_ring *spare, u32 depth,
			 struct ib_udata *udata);
int refnic_rxe_map_qp(struct refnic_qp *qp, struct ib_udata *udata);
int refnic_rxe_number_ah(struct refnic_ah *ah, struct ib_udata *udata);
void refnic_rxe_put_cqe(struct ib_uverbs_wc *slot, const struct ib_wc *wc);
void refnic_rxe_get_recv(struct refnic_qp *qp, const struct rxe_recv_wqe *slot, u32 max_sge);

extern struct workqueue_struct *refnic_thread_wq;
int refnic_workqueues_init(void);
void refnic_workqueues_exit(void);
void refnic_doorbell_init(struct refnic_qp *qp);
void refnic_doorbell_ring(struct refnic_qp *qp);
void refnic_doorbell_shutdown(struct refnic_qp *qp);

void refnic_burst_init(struct refnic_burst *burst);
void refnic_burst_exit(struct refnic_burst *burst);
void refnic_burst_ring(struct refnic_qp *qp, bool urgent);
void refnic_burst_flush(struct refnic_qp *qp);

void refnic_memalloc_get(struct refnic_qp *qp);
void refnic_memalloc_put(struct refnic_qp *qp);
void refnic_memalloc_exit(void);

int refnic_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata);
void refnic_dealloc_ucontext(struct ib_ucontext *ibcontext);
void refnic_disassociate_ucontext(struct ib_ucontext *ibcontext);
int refnic_proxy_attach(struct refnic_qp *qp, struct ib_udata *udata);
void refnic_proxy_detach(struct refnic_qp *qp);

void refnic_ahs_init(struct refnic_dev *dev);
extern const struct ib_device_ops refnic_ah_verbs;

int refnic_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		     struct uverbs_attr_bundle *attrs);
int refnic_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);
int refnic_resize_cq(struct ib_cq *ibcq, COMPAT_CQE_COUNT cqe, struct ib_udata *udata);
int refnic_poll_cq(struct ib_cq *ibcq, int budget, struct ib_wc *wc);
int refnic_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags notify);
bool refnic_cq_add(struct ib_cq *ibcq, const struct ib_wc *wc, bool solicited);
void refnic_cq_notify(struct ib_cq *ibcq);
void refnic_cq_clean(struct ib_cq *ibcq, const struct ib_qp *ibqp);

/* The layer "memory" is in memory.h. */

/* The layer "work queues" */
void refnic_qp_complete(struct refnic_qp *qp, struct ib_cq *cq, struct ib_wc *wc, bool solicited);

int refnic_rq_alloc(struct ib_device *ibdev, struct refnic_ring *ring, u32 depth, u32 max_sge,
		    bool user);
int refnic_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **bad_wr);
int refnic_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr);
void refnic_rq_flush(struct refnic_qp *qp);
void refnic_rq_reset(struct refnic_qp *qp);
extern const struct ib_device_ops refnic_srq_verbs;

int refnic_sq_alloc(struct refnic_qp *qp);
bool refnic_sq_draining(const struct refnic_qp *qp);
void refnic_sq_flush(struct refnic_qp *qp);
void refnic_sq_reset(struct refnic_qp *qp);

/* The layer "engine" */
void refnic_engine_init(struct refnic_qp *qp);
void refnic_engine_stop(struct refnic_qp *qp);

/* The layer "consumer" */
int refnic_post_fill(struct refnic_qp *qp, struct refnic_sqe *sqe, const struct ib_send_wr *wr,
		     const u8 *gathered, struct refnic_site site);
int refnic_post_list(struct refnic_qp *qp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad_wr, struct refnic_site site);
int refnic_rxe_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			 const struct ib_send_wr **bad_wr);
int refnic_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad_wr);
int refnic_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init,
		     struct ib_udata *udata);
int refnic_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);

/* The layer "link" */
void refnic_plugin_choose(struct ib_device *ibdev);
void refnic_set_verbs(struct refnic_dev *dev);
void refnic_report_precedence(struct refnic_dev *dev);

#endif /* REFNIC_CORE_H */
