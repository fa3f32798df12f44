/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the core offers to a transport.
 *
 * The core owns verbs objects, keys, work queues and completions. A transport
 * owns the wire. It takes work requests from the core and moves their bytes by
 * offset, so it never learns how memory is laid out.
 *
 * Each QP has one engine: a work item that calls the transport's progress
 * function. Whoever runs or has paused the engine owns all protocol state of
 * the QP, which therefore has no lock. Everybody else adds to a queue and kicks.
 */
#ifndef REFNIC_H
#define REFNIC_H

#include <linux/hrtimer.h>
#include <linux/lockdep.h>
#include <linux/rhashtable-types.h>
#include <linux/sizes.h>
#include <linux/timer.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_netlink.h>

#include "check.h"
#include "compat.h"
#include "inject.h"

#define REFNIC_PORT		1
#define REFNIC_GSI_QPN		1
#define REFNIC_MAX_SGE		32
#define REFNIC_MAX_MESSAGE	SZ_1G
#define REFNIC_MAX_READS	128

struct refnic_dev;
struct refnic_qp;
struct refnic_send_wqe;

/**
 * struct refnic_transport - how a transport's devices differ from others
 * @link: the type for "rdma link add". Its newlink calls refnic_link_add().
 * @verbs: the port, address, modify_qp and query_qp verbs, and the size of a QP
 * @node_type: for the device
 * @guid_tag: keeps the GUID apart from those of other devices on the netdev
 * @cap_flags: added to the core's &enum ib_device_cap_flags
 * @atomic_cap: for the device's attributes
 * @max_sge_rd: most SGEs in an RDMA READ
 * @max_ah: most address handles
 * @max_pkeys: size of the P_Key table
 * @engine_key: the lock class of its engines, which not all run in a softirq
 * @counters: the names of its counters, which begin with REFNIC_CORE_COUNTER_NAMES
 * @nr_counters: how many there are
 * @wire_faults: the packet or stream faults that it can inject
 * @check_portable: reports to the checker a request that the other transport would refuse
 * @qp_init: refuses the QP's type, or sets its @opcodes and workqueues
 * @qp_progress: does a bounded amount of work. Returns true if more is ready.
 * @qp_free: runs when the engine has stopped and no lookup can find the QP
 */
struct refnic_transport {
	struct rdma_link_ops link;
	const struct ib_device_ops *verbs;
	u8 node_type;
	u8 guid_tag;
	u64 cap_flags;
	enum ib_atomic_cap atomic_cap;
	int max_sge_rd;
	int max_ah;
	u16 max_pkeys;
	struct lock_class_key *engine_key;
	const struct rdma_stat_desc *counters;
	unsigned int nr_counters;
	unsigned long wire_faults;
	void (*check_portable)(struct refnic_qp *qp, const struct refnic_send_wqe *wqe);
	int (*qp_init)(struct refnic_qp *qp);
	bool (*qp_progress)(struct refnic_qp *qp);
	void (*qp_free)(struct refnic_qp *qp);
};

enum refnic_object {
	REFNIC_PD,
	REFNIC_CQ,
	REFNIC_QP,
	REFNIC_SRQ,
	REFNIC_MR,
	REFNIC_AH,
	REFNIC_OBJECT_KINDS
};

enum refnic_counter {
	REFNIC_GUARD_ERRORS,
	REFNIC_APP_TAG_ERRORS,
	REFNIC_REF_TAG_ERRORS,
	REFNIC_CORE_COUNTERS
};

#define REFNIC_CORE_COUNTER_NAMES			\
	[REFNIC_GUARD_ERRORS] = { "guard_errors" },	\
	[REFNIC_APP_TAG_ERRORS] = { "app_tag_errors" },	\
	[REFNIC_REF_TAG_ERRORS] = { "ref_tag_errors" }

struct refnic_limits {
	unsigned int sges;
	unsigned int page_list;
	unsigned int queue_depth;
	unsigned int read_depth;
	bool signature;
	bool remote_invalidate;
};

/* The argument of a module parameter that has refnic_range_ops. */
struct refnic_range {
	unsigned int *value;
	unsigned int min;
	unsigned int max;
};

struct refnic_dev {
	struct ib_device ibdev;
	const struct refnic_transport *transport;
	struct net_device *netdev;
	struct xarray qps;
	u32 next_qpn;
	struct rhashtable keys;
	atomic_t objects[REFNIC_OBJECT_KINDS];
	spinlock_t atomic_lock;		/* makes remote atomics indivisible */
	struct refnic_limits limits;
	u64 __percpu *counters;

	struct dentry *debugfs;
	struct mutex debug_mutex;	/* orders the writers of what follows */
	spinlock_t debug_lock;		/* covers it; the two masks are also read without */
	unsigned long armed;		/* BIT(enum refnic_injection) */
	unsigned long checks;		/* BIT(enum refnic_check) */
	struct refnic_rules rules;
	struct refnic_findings findings;

	netdevice_tracker netdev_tracker;
	struct work_struct remove_work;
	/* Under refnic_links_lock. */
	struct list_head link;
	bool removing;
	bool unregistered;
	bool port_active;
};

/* Slots of one size. The indices run freely, and are masked on use. */
struct refnic_ring {
	spinlock_t lock;		/* each user says what it covers */
	u32 head;			/* oldest entry */
	u32 tail;			/* next free slot */
	u32 depth;
	u32 mask;
	u32 stride;
	void *slots;
	struct mm_struct *payer;	/* NULL for the kernel */
};

/* Where a datagram goes. A request has a copy: a process may destroy the AH at any time. */
struct refnic_address {
	u8 dgid[16];
	u32 flow_label;
	u8 sgid_index;
	u8 traffic_class;
	u8 hop_limit;
};

struct refnic_ah {
	struct ib_ah ibah;
	struct refnic_address address;
};

/* A private, validated copy of a send work request. */
struct refnic_send_wqe {
	u64 wr_id;
	unsigned long site;		/* of its post */
	enum ib_wr_opcode opcode;
	enum refnic_op op;
	enum ib_wc_status status;
	u32 flags;			/* enum ib_send_flags */
	u32 length;
	u32 num_sge;
	union {
		__be32 imm_data;
		u32 invalidate_key;
	};
	/* The transport's numbering of this request. Zero when first fetched. */
	u32 first_seq;
	u32 seq_count;
	u32 seq_part;
	union {
		struct {
			u64 addr;
			u64 compare_add;
			u64 swap;
			u32 key;
		} remote;
		struct {
			struct refnic_address address;
			u32 qpn;
			u32 qkey;
		} ud;
		struct {
			u64 iova;
			u64 length;
			u32 mr_index;
			u32 mapping;
			u32 key;
			int access;
		} reg;
	};
	union {
		DECLARE_FLEX_ARRAY(struct ib_sge, sge);
		DECLARE_FLEX_ARRAY(u8, inline_data);
		DECLARE_FLEX_ARRAY(struct ib_sig_attrs, sig_attrs);
	};
};

/*
 * head <= cursor <= started <= tail. The ring's lock orders the posters, who
 * own tail. The engine owns the rest.
 */
struct refnic_sq {
	struct refnic_ring ring;
	u32 cursor;			/* what the transport is sending */
	u32 started;			/* first request not yet begun */
	u32 reads;			/* READs and atomics in head..started */
};

/* The receive request that the arriving message fills. */
struct refnic_recv {
	bool claimed;
	u32 num_sge;
	u64 wr_id;
	struct ib_sge sge[REFNIC_MAX_SGE];
};

struct refnic_qp {
	struct ib_qp ibqp;

	/* Fixed at creation. */
	struct ib_qp *label;		/* what its completions point at */
	struct ib_qp_cap cap;
	u32 create_flags;
	bool signal_all;
	gfp_t reserves;			/* __GFP_MEMALLOC, if reclaim may wait for it */
	u64 opcodes;			/* BIT_ULL(enum ib_wr_opcode) for the wire */
	struct workqueue_struct *engine_wq;
	struct workqueue_struct *doorbell_wq;	/* a thread's, if @engine_wq is not */

	struct work_struct engine;
	struct work_struct doorbell;
	struct timer_list timer;
	struct hrtimer fine_timer;
	struct mutex pause_mutex;	/* held by whoever paused the engine */
	struct lockdep_map engine_map;
	struct pid *holder;		/* written under @pause_mutex */

	unsigned long alarms;		/* BIT(enum refnic_alarm), for the engine */
	unsigned long site;		/* of the last post */

	/* Owned by the engine. Posters read the state. */
	enum ib_qp_state state;
	bool report_drained;
	unsigned long events;		/* BIT(enum ib_event_type), undelivered */
	struct refnic_sq sq;
	struct refnic_ring rq;
	struct refnic_recv recv;
};

/* The transport's side of a copy: @len bytes, with @gap others behind every @piece of them. */
struct refnic_payload {
	void *at;
	u32 len;
	u32 piece;
	u32 gap;
};

static inline struct refnic_payload refnic_flat(const void *at, u32 len)
{
	return (struct refnic_payload) { .at = (void *)at, .len = len, .piece = len };
}

/* Why memory could not be reached. Each transport has its own codes for these. */
enum refnic_fault {
	REFNIC_OK,
	REFNIC_FAULT_KEY,
	REFNIC_FAULT_PD,
	REFNIC_FAULT_ACCESS,
	REFNIC_FAULT_BOUNDS,
	REFNIC_FAULT_LENGTH,
	REFNIC_FAULT_STILL_VALID,
	REFNIC_FAULT_PERMANENT,
	REFNIC_FAULT_REMAPPED,
	REFNIC_FAULT_GEOMETRY,
	REFNIC_FAULT_NO_INVALIDATE,
};

static inline struct refnic_dev *to_refnic_dev(struct ib_device *ibdev)
{
	return container_of(ibdev, struct refnic_dev, ibdev);
}

static inline struct refnic_qp *to_refnic_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct refnic_qp, ibqp);
}

static inline bool refnic_qp_is_user(const struct refnic_qp *qp)
{
	return qp->ibqp.uobject;
}

/* The QP stays valid until the caller's RCU read-side section ends. */
static inline struct refnic_qp *refnic_qp_find(struct refnic_dev *dev, u32 qpn)
{
	return xa_load(&dev->qps, qpn);
}

/* Whether requests that have started go on. */
static inline bool refnic_sq_running(const struct refnic_qp *qp)
{
	return qp->state == IB_QPS_RTS || qp->state == IB_QPS_SQD;
}

static inline bool refnic_wqe_is_read(const struct refnic_send_wqe *wqe)
{
	return wqe->opcode == IB_WR_RDMA_READ || wqe->opcode == IB_WR_RDMA_READ_WITH_INV;
}

static inline bool refnic_wqe_is_atomic(const struct refnic_send_wqe *wqe)
{
	return wqe->opcode == IB_WR_ATOMIC_CMP_AND_SWP || wqe->opcode == IB_WR_ATOMIC_FETCH_AND_ADD;
}

/* Whether the request waits for data from the peer. */
static inline bool refnic_wqe_reads(const struct refnic_send_wqe *wqe)
{
	return refnic_wqe_is_read(wqe) || refnic_wqe_is_atomic(wqe);
}

static inline enum refnic_op refnic_op_of(enum ib_wr_opcode opcode)
{
	switch (opcode) {
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		return REFNIC_OP_WRITE;
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
		return REFNIC_OP_READ;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		return REFNIC_OP_ATOMIC;
	case IB_WR_REG_MR:
	case IB_WR_REG_MR_INTEGRITY:
		return REFNIC_OP_REG;
	case IB_WR_LOCAL_INV:
		return REFNIC_OP_INV;
	default:
		return REFNIC_OP_SEND;
	}
}

/* @counter is the core's or the transport's. Any context. */
static inline void refnic_count(struct ib_device *ibdev, unsigned int counter, u64 n)
{
	this_cpu_add(to_refnic_dev(ibdev)->counters[counter], n);
}

/* Whether the device has a rule for any of @kinds. */
static __always_inline bool refnic_armed(const struct refnic_dev *dev, unsigned long kinds)
{
	return static_branch_unlikely(&refnic_injecting) && (READ_ONCE(dev->armed) & kinds);
}

/* Whether a rule fires on this occasion. If so, *@value is the rule's, unless that is NULL. */
static __always_inline bool refnic_injects(struct refnic_qp *qp, enum refnic_injection kind,
					   enum refnic_op op, enum refnic_way way, u32 *value)
{
	return static_branch_unlikely(&refnic_injecting) &&
	       refnic_inject_decide(to_refnic_dev(qp->ibqp.device), &(struct refnic_occasion) {
			kind, qp->ibqp.qp_num, op, way
	       }, value);
}

static inline struct refnic_site refnic_qp_site(const struct refnic_qp *qp)
{
	return (struct refnic_site) { READ_ONCE(qp->site), qp->ibqp.qp_num };
}

/* Reports @wqe to the checker. */
static inline void refnic_check_wqe(struct refnic_qp *qp, const struct refnic_send_wqe *wqe,
				    enum refnic_check check)
{
	refnic_check(qp->ibqp.pd, check, (struct refnic_site) { wqe->site, qp->ibqp.qp_num });
}

#define refnic_assert_engine(qp) \
	lockdep_assert(lock_is_held(&(qp)->engine_map) != LOCK_STATE_NOT_HELD)

/* Says why something was refused. A peer can cause it, hence the rate limit. */
#define refnic_qp_log(qp, fmt, ...) do {				\
	const struct ib_qp *__qp = &(qp)->ibqp;				\
									\
	ibdev_notice_ratelimited(__qp->device, "QP %u: " fmt "\n",	\
				 __qp->qp_num, ##__VA_ARGS__);		\
} while (0)

/* limits.c */
extern const struct kernel_param_ops refnic_range_ops;

/* link.c */
void refnic_transport_register(struct refnic_transport *transport);
void refnic_transport_unregister(struct refnic_transport *transport);
int refnic_link_add(struct refnic_dev *dev, const struct refnic_transport *transport,
		    const char *name, struct net_device *netdev);

/* context.c */
void refnic_qp_note_holder(struct refnic_qp *qp);
bool refnic_qp_is_callers(const struct refnic_qp *qp);

/* device.c */
int refnic_object_get(struct ib_device *ibdev, enum refnic_object kind);
void refnic_object_put(struct ib_device *ibdev, enum refnic_object kind);
void refnic_port_query(struct ib_device *ibdev, struct ib_port_attr *attr);

/* engine.c */
void refnic_engine_kick(struct refnic_qp *qp);
void refnic_engine_kick_at(struct refnic_qp *qp, unsigned long when);
void refnic_engine_kick_exactly(struct refnic_qp *qp, ktime_t when);
void refnic_engine_pause(struct refnic_qp *qp);
void refnic_engine_resume(struct refnic_qp *qp);

/* The rest is for the owner of the engine. */
void refnic_qp_raise(struct refnic_qp *qp, enum ib_event_type event);

/* qp.c */
void refnic_qp_set_state(struct refnic_qp *qp, enum ib_qp_state state);
void refnic_qp_query(struct refnic_qp *qp, struct ib_qp_attr *attr,
		     struct ib_qp_init_attr *init);

/* sq.c */
struct refnic_send_wqe *refnic_sq_fetch(struct refnic_qp *qp);
void refnic_sq_advance(struct refnic_qp *qp);
void refnic_sq_rewind(struct refnic_qp *qp);
struct refnic_send_wqe *refnic_sq_oldest(struct refnic_qp *qp);
void refnic_sq_retire(struct refnic_qp *qp);
void refnic_sq_fail(struct refnic_qp *qp, struct refnic_send_wqe *wqe,
		    enum ib_wc_status status, const char *why);
bool refnic_sq_read(struct refnic_qp *qp, struct refnic_send_wqe *wqe, u32 offset,
		    struct refnic_payload to);
bool refnic_sq_write(struct refnic_qp *qp, struct refnic_send_wqe *wqe, u32 offset,
		     struct refnic_payload from);

/* rq.c */
bool refnic_rq_claim(struct refnic_qp *qp);
enum refnic_fault refnic_rq_write(struct refnic_qp *qp, u32 offset, struct refnic_payload from);
void refnic_rq_complete(struct refnic_qp *qp, struct ib_wc *wc, bool solicited);

/* copy.c: access for a peer. The whole of @range must lie within its key. */
enum refnic_fault refnic_remote_check(struct refnic_qp *qp, const struct ib_sge *range,
				      int access);
enum refnic_fault refnic_remote_read(struct refnic_qp *qp, const struct ib_sge *range,
				     u32 offset, struct refnic_payload to);
enum refnic_fault refnic_remote_write(struct refnic_qp *qp, enum refnic_op op,
				      const struct ib_sge *range, u32 offset,
				      struct refnic_payload from);
enum refnic_fault refnic_remote_atomic(struct refnic_qp *qp, u32 key, u64 addr,
				       const u64 *compare, u64 operand, u64 *original);

/* key.c */
enum refnic_fault refnic_remote_invalidate(struct refnic_qp *qp, u32 key);
const char *refnic_fault_text(enum refnic_fault fault);

#endif /* REFNIC_H */
