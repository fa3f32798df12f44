/* SPDX-License-Identifier: GPL-2.0 */
/* The consumer of the fuzzed link. It also judges what becomes of its memory and its requests. */
#ifndef FUZZ_CONSUMER_H
#define FUZZ_CONSUMER_H

#include "refnic/core/transport.h"
#include "../fuzz.h"

#define QUEUE_DEPTH	16
#define MAX_SGES	3
#define QKEY		0x11

enum region_kind {
	REGION_PAGES,		/* the first three are for fast registration */
	REGION_SIGNATURE,
	REGION_GAPS,
	REGION_PINNED,
	REGION_READ_ONLY,
	REGION_FOREIGN,		/* of another PD */
	REGION_WRITE_ONLY,
	REGIONS
};

#define FAST_REGIONS	REGION_PINNED

enum qp_kind { QP_RC, QP_UC, QP_UD, QP_GSI, QP_KINDS };

struct consumer {
	struct ib_device *device;
	struct ib_udata *udata;		/* only a process has one */
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_srq *srq;		/* of the RC QP, or NULL */
	struct ib_ah *ah;
	struct ib_qp *qps[QP_KINDS];	/* NULL if the link has no such kind */
	u32 other_keys[2];		/* of no region: windows, or the PD's DMA key */
	bool has_rules;			/* faults are injected */
};

extern struct consumer consumer;

/* Sizes are in bytes. */
struct signature {
	struct ib_sig_attrs attrs;
	u32 blocks, interval;
	u32 data_size, meta_size;	/* of the two lists */
	u32 wire_size;
	bool damaged;			/* a tuple in memory is wrong from the start */
};

/* link.c */
void link_add(const struct refnic_transport *transport, enum refnic_drop_in drop_in,
	      enum refnic_card card);
void link_remove(void);
void qps_create(void);
void qps_destroy(void);
struct ib_qp *take_qp(void);
int move_qp(struct ib_qp *qp, enum ib_qp_state state);
void step_modify_qp(void);
void step_wait(void);
void settle(void);

/* requests.c */
void consumer_open(const struct refnic_transport *transport);
void consumer_start(void);
void consumer_poll(void);
void consumer_forget(const struct ib_qp *qp);
void consumer_step(void);
void consumer_close(void);

/* regions.c */
void regions_create(void);
void regions_destroy(void);
struct ib_sge take_range(bool local);
struct ib_sge take_any_range(void);
u32 region_key(enum region_kind kind);
bool region_prepare(enum region_kind kind, struct ib_reg_wr *wr);
void region_invalidated(u32 key);

/* signature.c */
void take_signature(struct signature *signature);
void signature_fill(const struct signature *signature, u8 *memory);
void signature_check(const struct signature *signature, const u8 *memory);
void payload_seek(u64 offset);
void payload_fill(void *payload, size_t size);

#endif /* FUZZ_CONSUMER_H */
