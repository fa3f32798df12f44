// SPDX-License-Identifier: GPL-2.0
/*
 * DMA mapping of lists, and fast registration.
 *
 * MRs are mapped from a private copy of the DMA segments, which holds exactly the
 * bytes of the I/O. ib_map_mr_sg() could not leave out the tail of the caller's
 * list, and not every provider honours an offset into its head.
 */

#include <linux/minmax.h>

#include "handover.h"

/* If a work request of ours fails, the caller's own is flushed, so this only logs. */
static void handover_log_done(struct ib_cq *cq, struct ib_wc *wc)
{
	if (wc->status != IB_WC_SUCCESS && wc->status != IB_WC_WR_FLUSH_ERR)
		ibdev_err_ratelimited(cq->device, "handover: work request failed: %s\n",
				      ib_wc_status_msg(wc->status));
}

struct ib_cqe handover_log_cqe = { .done = handover_log_done };

/*
 * The size of an IB_MR_TYPE_MEM_REG MR is counted in pages. If an I/O may need
 * several such MRs, no segment crosses a page, so that any mr_entries of them fit one.
 */
static bool handover_by_page(const struct rdma_handover_io *io)
{
	return io->class->mrs > 1 && !io->pool->params.gaps && !handover_outgoing(io);
}

/* Unless @page_size is 0, no segment crosses a page. */
static __always_inline bool handover_sgl_append(struct handover_sgl *sgl, u32 entries,
						u32 page_size, u64 addr, u32 len)
{
	while (len) {
		u32 n = unlikely(page_size) ? umin(len, page_size - (addr & (page_size - 1))) : len;
		struct scatterlist *seg;

		if (sgl->count == entries)
			return false;
		seg = &sgl->segs[sgl->count++];
		sg_dma_address(seg) = addr;
		sg_dma_len(seg) = n;
		addr += n;
		len -= n;
	}
	return true;
}

/* DMA_FROM_DEVICE need not preserve what the CPU wrote: poison, or the bytes before an offset. */
static enum dma_data_direction handover_dma_dir(const struct rdma_handover_io *io)
{
	if (handover_peer_writes(io) ? io->path != HANDOVER_PLAIN :
	    io->buffer.offset && !handover_outgoing(io))
		return DMA_BIDIRECTIONAL;
	return io->buffer.dir;
}

/* A shortage passes, and is worth another try. An entry that is too large stays so. */
static int handover_map_error(struct ib_device *device, struct scatterlist *sg, u32 nents)
{
	size_t most = dma_max_mapping_size(device->dma_device);

	for (; nents; nents--, sg = sg_next(sg))
		if (sg->length > most)
			return handover_reject(device, -EINVAL,
					       "an entry of %u bytes exceeds dma_max_mapping_size(), %zu",
					       sg->length, most);
	return -EIO;
}

/* DMA-maps a list, and puts its bytes from @start to @end into @sgl. */
static int handover_map_list(struct rdma_handover_io *io, struct handover_sgl *sgl,
			     struct handover_mapping *mapping, struct scatterlist *sg, u32 nents,
			     u32 start, u32 end)
{
	u32 page_size = handover_by_page(io) ? io->pool->params.page_size : 0;
	enum dma_data_direction dir = handover_dma_dir(io);
	u32 entries = io->class->entries;
	int segs = ib_dma_map_sg(io->pool->device, sg, nents, dir);

	if (unlikely(segs <= 0))
		return handover_map_error(io->pool->device, sg, nents);
	*mapping = (struct handover_mapping) { sg, nents, dir };

	for (sgl->count = 0; segs; segs--, sg = sg_next(sg)) {
		u32 len = min(sg_dma_len(sg), end);
		u32 skip = min(len, start);

		if (!handover_sgl_append(sgl, entries, page_size, sg_dma_address(sg) + skip,
					 len - skip))
			return handover_reject(io->pool->device, -EINVAL,
					       "a list has gaps that boundary_mask forbids");
		start -= skip;
		end -= len;
		if (!end)
			return 0;
	}
	return handover_reject(io->pool->device, -EINVAL, "a list is %u bytes short", end);
}

int handover_map(struct rdma_handover_io *io)
{
	const struct rdma_handover_buffer *buffer = &io->buffer;
	int err;

	io->meta_sgl.count = 0;
	err = handover_map_list(io, &io->sgl, &io->data_mapping, buffer->data,
				buffer->data_nents, buffer->offset, buffer->length);
	if (err || !buffer->pi.in_memory)
		return err;
	return handover_map_list(io, &io->meta_sgl, &io->meta_mapping, buffer->meta,
				 buffer->meta_nents, 0, handover_meta_length(buffer));
}

int handover_map_chunks(struct rdma_handover_io *io)
{
	return handover_map_list(io, &io->sgl, &io->data_mapping, io->chunks, io->nr_chunks, 0,
				 io->wire_length);
}

static void handover_unmap_list(struct ib_device *device, struct handover_mapping *mapping)
{
	if (mapping->nents)
		ib_dma_unmap_sg(device, mapping->sg, mapping->nents, mapping->dir);
	mapping->nents = 0;
}

void handover_unmap(struct rdma_handover_io *io)
{
	handover_unmap_list(io->pool->device, &io->meta_mapping);
	handover_unmap_list(io->pool->device, &io->data_mapping);
}

void handover_mr_init(struct handover_mr *mr, struct ib_mr *ibmr, enum ib_wr_opcode opcode)
{
	mr->reg.mr = ibmr;
	mr->reg.key = ibmr->rkey;
	mr->reg.wr.opcode = opcode;
	mr->reg.wr.wr_cqe = &handover_log_cqe;
	mr->inv.opcode = IB_WR_LOCAL_INV;
	mr->inv.wr_cqe = &handover_log_cqe;
	mr->inv.next = &mr->reg.wr;
}

/* Maps @count segments of io->sgl under a new key. An integrity MR takes all of them. */
int handover_mr_map(struct rdma_handover_io *io, struct handover_mr *mr, u32 first,
		    u32 count, int access)
{
	struct ib_mr *ibmr = mr->reg.mr;

	if (io->path == HANDOVER_OFFLOAD) {
		int err = handover_sig_map(io);

		if (err)
			return err;
	} else if (ib_map_mr_sg(ibmr, io->sgl.segs + first, count, NULL,
				io->pool->params.page_size) != count) {
		return handover_reject(io->pool->device, -EINVAL,
				       "the data list has gaps that boundary_mask forbids");
	}
	/* From the last that was posted, so that an I/O which never is uses up none. */
	ib_update_fast_reg_key(ibmr, ib_inc_rkey(mr->reg.key));
	mr->reg.access = access;
	return 0;
}

/*
 * Returns the head of a chain that registers @mr and goes on to @next.
 *
 * A key without remote access is of no use to a peer. So it is invalidated only
 * here, when its MR is reused, and its I/O has not had to wait for that.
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
