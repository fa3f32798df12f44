// SPDX-License-Identifier: GPL-2.0
/*
 * From the caller's lists to views, and from views to MRs.
 *
 * A view is a private copy that holds exactly the bytes of the I/O. Mapping an
 * MR from the caller's list could not leave out its tail, and not every
 * provider honours an offset into its head.
 */

#include <linux/minmax.h>

#include "handover.h"

/* The caller hears of a failure through the flush of its own work request. */
static void handover_quiet_done(struct ib_cq *cq, struct ib_wc *wc)
{
	if (wc->status != IB_WC_SUCCESS && wc->status != IB_WC_WR_FLUSH_ERR)
		ibdev_err_ratelimited(cq->device, "handover: work request failed: %s\n",
				      ib_wc_status_msg(wc->status));
}

struct ib_cqe handover_quiet_cqe = { .done = handover_quiet_done };

/*
 * Where an I/O may need several MRs that count pages, each entry is kept within
 * one page, so that any mr_entries of them fit an MR.
 */
static bool handover_by_page(const struct rdma_handover_io *io)
{
	return io->class->mrs > 1 && !io->pool->plan.gaps && !handover_outgoing(io);
}

static __always_inline bool handover_view_append(struct handover_view *view, u32 entries,
						 bool by_page, u64 addr, u32 len)
{
	while (len) {
		u32 n = unlikely(by_page) ? min_t(u32, len, PAGE_SIZE - offset_in_page(addr)) : len;
		struct scatterlist *seg;

		if (view->count == entries)
			return false;
		seg = &view->segs[view->count++];
		sg_dma_address(seg) = addr;
		sg_dma_len(seg) = n;
		addr += n;
		len -= n;
	}
	return true;
}

bool handover_view_add(struct rdma_handover_io *io, struct handover_view *view, u64 addr,
		       u32 len)
{
	return handover_view_append(view, io->class->entries, handover_by_page(io), addr, len);
}

/* Views the bytes from @start to @end of a list with @nents DMA segments. */
static int handover_view_list(struct rdma_handover_io *io, struct handover_view *view,
			      struct scatterlist *sg, int nents, u32 start, u32 end)
{
	bool by_page = handover_by_page(io);
	u32 entries = io->class->entries;

	view->count = 0;
	for (; nents; nents--, sg = sg_next(sg)) {
		u32 len = min(sg_dma_len(sg), end);
		u32 skip = min(len, start);

		if (!handover_view_append(view, entries, by_page, sg_dma_address(sg) + skip,
					  len - skip))
			return handover_refuse(io->pool->device, -EINVAL,
					       "a list breaks the boundary rule");
		start -= skip;
		end -= len;
		if (!end)
			return 0;
	}
	return handover_refuse(io->pool->device, -EINVAL, "a list is %u bytes short", end);
}

static int handover_map_meta(struct rdma_handover_io *io)
{
	const struct rdma_handover_buffer *buffer = &io->buffer;
	int nents = ib_dma_map_sg(io->pool->device, buffer->meta, buffer->meta_nents,
				  buffer->dir);

	if (nents <= 0)
		return -EIO;
	io->state.meta_mapped = true;
	return handover_view_list(io, &io->meta_view, buffer->meta, nents, 0,
				  handover_meta_length(buffer));
}

int handover_map(struct rdma_handover_io *io)
{
	const struct rdma_handover_buffer *buffer = &io->buffer;
	int nents = ib_dma_map_sg(io->pool->device, buffer->data, buffer->data_nents,
				  buffer->dir);
	int err;

	if (nents <= 0)
		return -EIO;
	io->state.data_mapped = true;
	io->meta_view.count = 0;
	err = handover_view_list(io, &io->view, buffer->data, nents, buffer->offset,
				 buffer->length);
	return !err && buffer->pi.in_memory ? handover_map_meta(io) : err;
}

void handover_unmap(struct rdma_handover_io *io)
{
	const struct rdma_handover_buffer *buffer = &io->buffer;
	struct ib_device *device = io->pool->device;

	if (io->state.meta_mapped)
		ib_dma_unmap_sg(device, buffer->meta, buffer->meta_nents, buffer->dir);
	if (io->state.data_mapped)
		ib_dma_unmap_sg(device, buffer->data, buffer->data_nents, buffer->dir);
}

void handover_mr_init(struct handover_mr *mr, struct ib_mr *ibmr,
		      enum ib_wr_opcode opcode)
{
	mr->reg.mr = ibmr;
	mr->reg.wr.opcode = opcode;
	mr->reg.wr.wr_cqe = &handover_quiet_cqe;
	mr->inv.opcode = IB_WR_LOCAL_INV;
	mr->inv.wr_cqe = &handover_quiet_cqe;
	mr->inv.next = &mr->reg.wr;
}

/* Maps @count entries of the view, or all if offloaded, under a new key. */
int handover_mr_map(struct rdma_handover_io *io, struct handover_mr *mr, u32 first,
		    u32 count, int access)
{
	struct ib_mr *ibmr = mr->reg.mr;

	if (io->path == HANDOVER_OFFLOAD) {
		int err = handover_sig_map(io);

		if (err)
			return err;
	} else if (ib_map_mr_sg(ibmr, io->view.segs + first, count, NULL, PAGE_SIZE) != count) {
		return handover_refuse(io->pool->device, -EINVAL,
				       "the data list breaks the boundary rule");
	}
	ib_update_fast_reg_key(ibmr, ib_inc_rkey(ibmr->rkey));
	mr->reg.access = access;
	return 0;
}

/*
 * Returns the head of a chain that registers @mr and goes on to @next.
 *
 * A key without remote access is of no use to a peer. It stays valid until
 * here, which saves its I/O from waiting for an invalidation.
 */
struct ib_send_wr *handover_mr_chain(struct handover_mr *mr, struct ib_send_wr *next)
{
	struct ib_send_wr *head = mr->valid ? &mr->inv : &mr->reg.wr;

	mr->inv.ex.invalidate_rkey = mr->reg.key;
	mr->reg.key = mr->reg.mr->rkey;
	mr->reg.wr.next = next;
	mr->valid = true;
	return head;
}
