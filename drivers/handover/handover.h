/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An I/O takes one of three paths. Each leaves a "view": the DMA segments that
 * the device is to see. For plain I/O these are the caller's pages, for
 * offloaded protection the caller's pages behind an integrity MR, and for
 * software protection bounce chunks that hold the wire stream. The initiator
 * and target forms build their work requests from the view alone.
 *
 * An I/O owns every MR, work request and array that it could need, so the only
 * shared state is what is free, under the pool's lock. To keep that affordable,
 * I/Os come in size classes: many small ones and a few large.
 */
#ifndef HANDOVER_H
#define HANDOVER_H

#include <linux/sizes.h>
#include <linux/spinlock.h>
#include <rdma/rdma_handover.h>
#include <rdma/rdma_pi.h>

#define HANDOVER_MAX_CLASSES	4

/* Holds a page with its tuples in one SGE, and is no costly allocation. */
#define HANDOVER_CHUNK_SIZE	MAX(SZ_16K, PAGE_SIZE)

enum handover_path {
	HANDOVER_PLAIN,
	HANDOVER_OFFLOAD,
	HANDOVER_SOFTWARE,
};

struct handover_class {
	u32 entries;		/* most segments, and most pages, of an I/O */
	u32 count;		/* I/Os */
	u32 mrs;		/* plain MRs of each */
	u32 mr_entries;		/* the size of those */
	u32 rdma_wrs;		/* READs or WRITEs of each */
	struct list_head free;	/* under the pool's lock */
};

/* All that follows from a device and a configuration. */
struct handover_plan {
	enum rdma_handover_role role;
	enum handover_path protection;	/* the path of protected I/O */
	const char *description;
	struct rdma_handover_limits limits;
	bool iwarp;
	bool gaps;
	u32 write_sges, read_sges;
	u32 send_wrs;
	u32 nr_classes;
	struct handover_class classes[HANDOVER_MAX_CLASSES];
};

struct handover_chunk {
	void *cpu;
	u64 dma;
};

struct rdma_handover {
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_qp *qp;
	struct handover_plan plan;
	spinlock_t lock;		/* the free lists, reserved and chunks */
	u32 reserved;
	u32 free_chunks;
	struct handover_chunk *chunks;	/* a stack, so that reuse finds warm caches */
};

struct handover_mr {
	struct ib_reg_wr reg;		/* its key is the one that was posted last */
	struct ib_send_wr inv;
	bool valid;			/* no invalidation of that key is posted */
};

/* DMA segments, as a scatterlist because that is what MRs are mapped from. */
struct handover_view {
	struct scatterlist *segs;
	u32 count;
};

/* What an I/O starts from zero. */
struct handover_state {
	struct handover_mr *mr;		/* the first MR in use, if any */
	bool data_mapped;
	bool meta_mapped;
	bool exposed;			/* the peer could use the key of mr */
	bool verdict_pending;		/* the device has yet to be asked */
	bool failed;			/* sig_err is set */
};

struct rdma_handover_io {
	struct list_head free;
	struct rdma_handover *pool;
	struct handover_class *class;

	struct rdma_handover_buffer buffer;
	enum handover_path path;
	u32 wire_length;
	struct handover_state state;
	struct handover_view view;
	struct ib_sig_err sig_err;
	struct handover_mr *mrs;

	/* Initiator */
	u64 addr;
	u32 lkey, rkey;

	/* Target */
	struct ib_rdma_wr *wrs;
	struct ib_sge *sges;
	u32 nr_wrs;

	/* Offload */
	struct handover_mr sig_mr;
	struct handover_view meta_view;

	/* Software */
	struct handover_chunk *chunks;
	u32 nr_chunks;
	struct kvec *vecs;		/* class->entries of data, then of tuples */
	struct rdma_pi *stream;
};

/* Pages under @bytes of data with the most tuples, at the worst alignment. */
static inline u32 handover_entries(u32 bytes)
{
	u32 tuples = bytes / RDMA_PI_MIN_INTERVAL * RDMA_PI_TUPLE_SIZE;

	return DIV_ROUND_UP(bytes + tuples, SZ_4K) + 1;
}

static inline u32 handover_chunks(u32 wire_length)
{
	return DIV_ROUND_UP(wire_length, HANDOVER_CHUNK_SIZE);
}

static inline bool handover_outgoing(const struct rdma_handover_io *io)
{
	return io->buffer.dir == DMA_TO_DEVICE;
}

static inline u32 handover_meta_length(const struct rdma_handover_buffer *buffer)
{
	return buffer->length / buffer->pi.interval * RDMA_PI_TUPLE_SIZE;
}

/* Logs why a caller's request is refused, and evaluates to @err. */
#define handover_refuse(device, err, fmt, ...) \
	({ ibdev_err_ratelimited(device, "handover: " fmt "\n", ##__VA_ARGS__); (err); })

/* plan.c */
int handover_make_plan(struct ib_device *device, const struct rdma_handover_config *config,
		       struct handover_plan *plan);

/* map.c */
extern struct ib_cqe handover_quiet_cqe;
bool handover_view_add(struct rdma_handover_io *io, struct handover_view *view, u64 addr,
		       u32 len);
int handover_map(struct rdma_handover_io *io);
void handover_unmap(struct rdma_handover_io *io);
void handover_mr_init(struct handover_mr *mr, struct ib_mr *ibmr,
		      enum ib_wr_opcode opcode);
int handover_mr_map(struct rdma_handover_io *io, struct handover_mr *mr, u32 first,
		    u32 count, int access);
struct ib_send_wr *handover_mr_chain(struct handover_mr *mr, struct ib_send_wr *next);

/* signature.c */
int handover_sig_map(struct rdma_handover_io *io);
int handover_sig_verdict(struct rdma_handover_io *io);

/* bounce.c */
int handover_bounce_create(struct rdma_handover *pool);
void handover_bounce_destroy(struct rdma_handover *pool);
bool handover_bounce_get(struct rdma_handover_io *io, u32 count);
void handover_bounce_put(struct rdma_handover_io *io);
int handover_bounce_prepare(struct rdma_handover_io *io);
void handover_bounce_deliver(struct rdma_handover_io *io, u32 blocks);

/* initiator.c, target.c */
int handover_initiator_prepare(struct rdma_handover_io *io);
int handover_target_prepare(struct rdma_handover_io *io);

#endif /* HANDOVER_H */
