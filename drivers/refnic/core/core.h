/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of the core share, and transports do not see. */
#ifndef REFNIC_CORE_H
#define REFNIC_CORE_H

#include <linux/slab.h>
#include <rdma/rdma_pi.h>

#include "refnic.h"

#define REFNIC_MAX_WR		32768
#define REFNIC_MAX_CQE		SZ_1M
#define REFNIC_MAX_INLINE	256
#define REFNIC_MAX_MR_ENTRIES	8192
#define REFNIC_MIN_PAGE_SIZE	SZ_4K

/* A key is a 24-bit index that names the MR, and a byte that consumers own. */
#define REFNIC_KEY_SHIFT	8

#define REFNIC_REMOTE_ACCESS \
	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

/* The bytes of a key's stream, or of a message, that a copy moves. */
struct refnic_extent {
	u64 start;
	u32 len;
	u32 interval;			/* the data of a block */
	u32 stride;			/* more than that if the wire has tuples */
};

struct refnic_flip {
	u32 at;				/* in the copy */
	u8 mask;
};

struct refnic_context {
	struct ib_ucontext ibcontext;
	spinlock_t lock;		/* covers the list */
	struct list_head spare_labels;
};

struct refnic_pd {
	struct ib_pd ibpd;
};

struct refnic_cq {
	struct ib_cq ibcq;
	/* Of struct ib_wc. The ring's lock covers the ring and all that follows. */
	struct refnic_ring ring;
	enum ib_cq_notify_flags armed;
	bool handler_due;
	bool handler_running;
	bool overrun;
	bool overrun_due;
	/* An injected delay hides the entries from @hidden on, until @thaw. */
	bool frozen;
	u32 hidden;
	struct timer_list thaw;
	atomic_t demand;		/* requests in the queues that it serves; no lock */
};

struct refnic_srq {
	struct ib_srq ibsrq;
	struct refnic_ring ring;
	u32 max_sge;
	u32 limit;			/* under the ring's lock; 0 when disarmed */
};

/* The result of one ib_map_mr_sg() or ib_map_mr_sg_pi(). */
struct refnic_mapping {
	union {
		void **pages;		/* of an IB_MR_TYPE_MEM_REG */
		struct kvec *vec;	/* data entries, then those of the tuples */
	};
	u32 data_count;
	u32 meta_count;
	u32 page_shift;
	u32 page_offset;		/* of the first byte */
	u64 length;			/* of the data */
};

enum refnic_mr_state {
	REFNIC_MR_INVALID,
	REFNIC_MR_VALID,
	REFNIC_MR_GONE,			/* deregistered, but a lookup may hold it */
};

struct refnic_mr {
	struct ib_mr ibmr;
	struct rhash_head node;
	struct rcu_head rcu;
	u32 index;
	u32 max_data;
	u32 max_meta;
	void *tables;
	/* A user's MR has these in place of mappings, to find any byte in one step. */
	struct ib_umem *umem;
	struct page **pages;
	u32 page_offset;

	/*
	 * Covers all that follows, and is held during each copy, so no copy is
	 * running once an invalidation has finished. A DMA MR never changes
	 * and is shared by every QP of its PD, so it is used without the lock.
	 */
	spinlock_t lock;
	enum refnic_mr_state state;
	u32 key;
	int access;
	u64 iova;
	u64 length;
	struct refnic_site site;	/* of its registration */
	struct rdma_pi stream;
	/*
	 * Consumers map an MR while its old key is still valid. So a mapping
	 * waits in @staged until the next registration swaps it in.
	 */
	struct refnic_mapping active;
	struct refnic_mapping staged;
	u32 active_serial;
	u32 staged_serial;		/* counts mappings; posters read it */
};

static inline struct refnic_cq *to_refnic_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct refnic_cq, ibcq);
}

static inline struct refnic_mr *to_refnic_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct refnic_mr, ibmr);
}

static inline void *refnic_ring_slot(const struct refnic_ring *ring, u32 index)
{
	return ring->slots + (size_t)(index & ring->mask) * ring->stride;
}

static inline u32 refnic_ring_count(const struct refnic_ring *ring)
{
	lockdep_assert_held(&ring->lock);
	return ring->tail - ring->head;
}

static inline bool refnic_injects_on(struct ib_device *ibdev, enum refnic_injection kind,
				     enum refnic_object object)
{
	return static_branch_unlikely(&refnic_injecting) &&
	       refnic_inject_decide(to_refnic_dev(ibdev),
				    &(struct refnic_occasion) { kind, .object = object }, NULL);
}

/* An event with no schedule is raised when its rule is written. */
static inline bool refnic_rule_raises_now(const struct refnic_rule *rule)
{
	return rule->kind == REFNIC_INJECT_RAISE &&
	       !(rule->given & (REFNIC_SCHEDULE_FIELDS | BIT(REFNIC_FIELD_OPCODE)));
}

static inline u32 refnic_part_size(enum refnic_part part, u32 interval)
{
	if (part == REFNIC_PART_DATA)
		return interval;
	return part == REFNIC_PART_REF ? sizeof(__be32) : sizeof(__be16);
}

/* Names the rule that a verb's arguments broke, and gives -EINVAL. */
#define refnic_refuse(ibdev, fmt, ...) \
	({ ibdev_notice_ratelimited(ibdev, fmt "\n", ##__VA_ARGS__); -EINVAL; })

/* check.c */
void refnic_check_set(struct refnic_dev *dev, unsigned long checks);
int refnic_check_write(struct refnic_dev *dev, char *text, bool append);
void refnic_check_print(struct seq_file *out, struct refnic_dev *dev);

/* context.c */
int refnic_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata);
void refnic_dealloc_ucontext(struct ib_ucontext *ibcontext);
void refnic_disassociate_ucontext(struct ib_ucontext *ibcontext);
int refnic_label_attach(struct refnic_qp *qp, struct ib_udata *udata);
void refnic_label_detach(struct refnic_qp *qp);

/* copy.c */
enum refnic_fault refnic_wqe_read(struct refnic_qp *qp, const struct refnic_send_wqe *wqe,
				  u32 offset, struct refnic_payload to);
enum refnic_fault refnic_wqe_write(struct refnic_qp *qp, const struct refnic_send_wqe *wqe,
				   u32 offset, struct refnic_payload from);
enum refnic_fault refnic_recv_write(struct refnic_qp *qp, u32 offset, struct refnic_payload from);

/* counters.c */
struct rdma_hw_stats *refnic_alloc_hw_port_stats(struct ib_device *ibdev, u32 port);
int refnic_get_hw_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port, int index);

/* cq.c */
int refnic_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		     struct uverbs_attr_bundle *attrs);
int refnic_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);
int refnic_resize_cq(struct ib_cq *ibcq, COMPAT_CQE_COUNT cqe, struct ib_udata *udata);
int refnic_poll_cq(struct ib_cq *ibcq, int budget, struct ib_wc *wc);
int refnic_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags notify);
bool refnic_cq_add(struct ib_cq *ibcq, const struct ib_wc *wc, bool solicited);
void refnic_cq_notify(struct ib_cq *ibcq);
bool refnic_cq_forget(struct ib_cq *ibcq, const struct ib_qp *ibqp);
void refnic_cq_freeze(struct ib_cq *ibcq, u32 ms);
void refnic_cq_feign_overrun(struct ib_cq *ibcq);

/* debugfs.c */
void refnic_debugfs_init(void);
void refnic_debugfs_exit(void);
int refnic_debugfs_add(struct ib_device *ibdev);
void refnic_debugfs_remove(struct refnic_dev *dev);

/* device.c */
extern const char *const refnic_object_names[REFNIC_OBJECT_KINDS];
void refnic_device_set_verbs(struct refnic_dev *dev);
bool refnic_netdev_active(const struct net_device *netdev);

/* engine.c */
void refnic_engine_init(struct refnic_qp *qp);
void refnic_engine_ring(struct refnic_qp *qp);
void refnic_engine_stop(struct refnic_qp *qp);

/* inject.c */
unsigned int refnic_inject_flips(struct refnic_dev *dev, const struct refnic_occasion *occasion,
				 const struct refnic_extent *extent, struct refnic_flip *flips);
bool refnic_inject_raise(struct refnic_dev *dev, u32 qpn, enum refnic_alarm alarm);
void refnic_inject_take_alarms(struct refnic_qp *qp);
int refnic_rules_overflow(struct refnic_dev *dev);
int refnic_inject_set(struct refnic_dev *dev, const struct refnic_rules *new, bool append);
void refnic_inject_print(struct seq_file *out, struct refnic_dev *dev);

/* key.c */
int refnic_keys_init(struct refnic_dev *dev);
void refnic_keys_destroy(struct refnic_dev *dev);
int refnic_key_publish(struct refnic_mr *mr);
void refnic_key_withdraw(struct refnic_mr *mr);
enum refnic_fault refnic_key_find(struct ib_pd *pd, u32 key, struct refnic_mr **mr);
enum refnic_fault refnic_key_register(struct refnic_qp *qp, const struct refnic_send_wqe *wqe);
enum refnic_fault refnic_key_invalidate(struct ib_pd *pd, u32 key);

/* limits.c */
void refnic_limits_take(struct refnic_limits *limits);

/* link.c */
bool refnic_link_raise(struct refnic_dev *dev, enum ib_event_type type);

/* mr.c */
bool refnic_mr_take_error(struct refnic_mr *mr, struct ib_sig_err *err);
bool refnic_access_valid(int access);
struct ib_mr *refnic_get_dma_mr(struct ib_pd *pd, int access);
struct ib_mr *refnic_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_sg);
struct ib_mr *refnic_alloc_mr_integrity(struct ib_pd *pd, u32 max_data, u32 max_meta);
struct ib_mr *refnic_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				 int access, COMPAT_DMAH struct ib_udata *udata);
int refnic_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);
int refnic_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sgl, int nents,
		     unsigned int *offset);
int refnic_map_mr_sg_pi(struct ib_mr *ibmr, struct scatterlist *data, int data_nents,
			unsigned int *data_offset, struct scatterlist *meta,
			int meta_nents, unsigned int *meta_offset);
int refnic_check_mr_status(struct ib_mr *ibmr, u32 mask, struct ib_mr_status *status);

/* plugin.c */
void refnic_plugin_choose(struct ib_device *ibdev);

/* post.c */
int refnic_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad_wr);

/* qp.c */
int refnic_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init,
		     struct ib_udata *udata);
int refnic_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
void refnic_qp_complete(struct refnic_qp *qp, enum refnic_op op, struct ib_wc *wc, bool solicited);
void refnic_qp_note_post(struct refnic_qp *qp, unsigned long site);
void refnic_qp_settle(struct refnic_qp *qp);

/* ring.c */
int refnic_ring_alloc(struct ib_device *ibdev, struct refnic_ring *ring, u32 depth, size_t size,
		      bool user);
void refnic_ring_free(struct refnic_ring *ring);
void refnic_ring_exchange(struct refnic_ring *ring, struct refnic_ring *spare);

/* rq.c */
int refnic_rq_alloc(struct refnic_qp *qp);
int refnic_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **bad_wr);
void refnic_rq_flush(struct refnic_qp *qp);
void refnic_rq_reset(struct refnic_qp *qp);
int refnic_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
		      struct ib_udata *udata);
int refnic_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
		      enum ib_srq_attr_mask mask, struct ib_udata *udata);
int refnic_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr);
int refnic_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata);
int refnic_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr);

/* rules.c */
char *refnic_next_word(char **text);
int refnic_rules_parse(struct refnic_dev *dev, struct refnic_rules *rules, char *text);
void refnic_rule_print(struct seq_file *out, const struct refnic_rule *rule);

/* sq.c */
int refnic_sq_alloc(struct refnic_qp *qp);
void refnic_sq_flush(struct refnic_qp *qp);
void refnic_sq_reset(struct refnic_qp *qp);

#endif /* REFNIC_CORE_H */
