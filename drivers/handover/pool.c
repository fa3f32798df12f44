// SPDX-License-Identifier: GPL-2.0
/* The life of a pool: everything is allocated here, and nothing later. */

#include <linux/module.h>
#include <linux/slab.h>

#include "handover.h"

static int handover_alloc_view(struct handover_view *view, u32 entries)
{
	view->segs = kvmalloc_array(entries, sizeof(*view->segs), GFP_KERNEL);
	if (!view->segs)
		return -ENOMEM;
	sg_init_table(view->segs, entries);
	return 0;
}

static int handover_alloc_mrs(struct rdma_handover_io *io)
{
	enum ib_mr_type type = io->pool->plan.gaps ? IB_MR_TYPE_SG_GAPS : IB_MR_TYPE_MEM_REG;

	io->mrs = kcalloc(io->class->mrs, sizeof(*io->mrs), GFP_KERNEL);
	if (!io->mrs)
		return -ENOMEM;
	for (u32 i = 0; i < io->class->mrs; i++) {
		struct ib_mr *mr = ib_alloc_mr(io->pool->pd, type, io->class->mr_entries);

		if (IS_ERR(mr))
			return PTR_ERR(mr);
		handover_mr_init(&io->mrs[i], mr, IB_WR_REG_MR);
	}
	return 0;
}

static int handover_alloc_target(struct rdma_handover_io *io)
{
	io->wrs = kvcalloc(io->class->rdma_wrs, sizeof(*io->wrs), GFP_KERNEL);
	io->sges = kvcalloc(io->class->entries, sizeof(*io->sges), GFP_KERNEL);
	return io->wrs && io->sges ? 0 : -ENOMEM;
}

static int handover_alloc_offload(struct rdma_handover_io *io)
{
	u32 entries = io->class->entries;
	struct ib_mr *mr = ib_alloc_mr_integrity(io->pool->pd, entries, entries);

	if (IS_ERR(mr))
		return PTR_ERR(mr);
	handover_mr_init(&io->sig_mr, mr, IB_WR_REG_MR_INTEGRITY);
	return handover_alloc_view(&io->meta_view, entries);
}

static int handover_alloc_software(struct rdma_handover_io *io)
{
	u32 entries = io->class->entries;

	io->chunks = kvcalloc(handover_chunks(entries * SZ_4K), sizeof(*io->chunks),
			      GFP_KERNEL);
	io->vecs = kvcalloc(2 * entries, sizeof(*io->vecs), GFP_KERNEL);
	io->stream = kmalloc(sizeof(*io->stream), GFP_KERNEL);
	return io->chunks && io->vecs && io->stream ? 0 : -ENOMEM;
}

/* Even a half-made I/O joins its free list, where destruction will find it. */
static int handover_add_io(struct rdma_handover *pool, struct handover_class *class)
{
	struct rdma_handover_io *io = kzalloc(sizeof(*io), GFP_KERNEL);
	int err;

	if (!io)
		return -ENOMEM;
	io->pool = pool;
	io->class = class;
	list_add(&io->free, &class->free);

	err = handover_alloc_view(&io->view, class->entries);
	if (!err)
		err = handover_alloc_mrs(io);
	if (!err && pool->plan.role == RDMA_HANDOVER_TARGET)
		err = handover_alloc_target(io);
	if (!err && pool->plan.protection == HANDOVER_OFFLOAD)
		err = handover_alloc_offload(io);
	if (!err && pool->plan.protection == HANDOVER_SOFTWARE)
		err = handover_alloc_software(io);
	return err;
}

static void handover_free_mr(struct handover_mr *mr)
{
	if (mr->reg.mr)
		ib_dereg_mr(mr->reg.mr);
}

static void handover_free_io(struct rdma_handover_io *io)
{
	for (u32 i = 0; io->mrs && i < io->class->mrs; i++)
		handover_free_mr(&io->mrs[i]);
	handover_free_mr(&io->sig_mr);
	kfree(io->stream);
	kvfree(io->vecs);
	kvfree(io->chunks);
	kvfree(io->meta_view.segs);
	kvfree(io->sges);
	kvfree(io->wrs);
	kfree(io->mrs);
	kvfree(io->view.segs);
	kfree(io);
}

static int handover_fill(struct rdma_handover *pool)
{
	struct handover_plan *plan = &pool->plan;
	int err = 0;

	for (u32 i = 0; i < plan->nr_classes; i++) {
		INIT_LIST_HEAD(&plan->classes[i].free);
		for (u32 n = 0; !err && n < plan->classes[i].count; n++)
			err = handover_add_io(pool, &plan->classes[i]);
	}
	if (!err && plan->protection == HANDOVER_SOFTWARE)
		err = handover_bounce_create(pool);
	return err;
}

struct rdma_handover *
rdma_handover_create(struct ib_qp *qp, const struct rdma_handover_config *config)
{
	struct rdma_handover *pool;
	struct handover_plan plan;
	int err = handover_make_plan(qp->device, config, &plan);

	if (!err && plan.protection == HANDOVER_OFFLOAD && !qp->integrity_en)
		err = handover_refuse(qp->device, -EINVAL,
				      "QP %u was not sized for protection", qp->qp_num);
	if (err)
		return ERR_PTR(err);

	pool = kzalloc(sizeof(*pool), GFP_KERNEL);
	if (!pool)
		return ERR_PTR(-ENOMEM);
	pool->device = qp->device;
	pool->pd = qp->pd;
	pool->qp = qp;
	pool->plan = plan;
	spin_lock_init(&pool->lock);

	err = handover_fill(pool);
	if (err) {
		rdma_handover_destroy(pool);
		return ERR_PTR(err);
	}
	return pool;
}
EXPORT_SYMBOL_GPL(rdma_handover_create);

void rdma_handover_destroy(struct rdma_handover *pool)
{
	if (!pool || WARN_ON(pool->reserved))
		return;

	/* The MRs go first, as their keys may still cover bounce chunks. */
	for (u32 i = 0; i < pool->plan.nr_classes; i++) {
		struct rdma_handover_io *io, *next;

		list_for_each_entry_safe(io, next, &pool->plan.classes[i].free, free)
			handover_free_io(io);
	}
	handover_bounce_destroy(pool);
	kfree(pool);
}
EXPORT_SYMBOL_GPL(rdma_handover_destroy);

const char *rdma_handover_describe(const struct rdma_handover *pool)
{
	return pool->plan.description;
}
EXPORT_SYMBOL_GPL(rdma_handover_describe);

MODULE_DESCRIPTION("Registration and T10-PI handover for RDMA consumers");
MODULE_LICENSE("GPL");
