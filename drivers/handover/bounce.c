// SPDX-License-Identifier: GPL-2.0
/*
 * Protection in software. The device sees only chunks that hold the wire
 * stream, and rdma_pi moves it between them and the caller's lists.
 *
 * The I/Os of a pool share the chunks, yet none ever sees another's bytes.
 * Outgoing data overwrites all that its key or SGEs cover. A target's READs
 * fill all of it, or fail. That leaves an initiator's incoming data, where the
 * peer writes what it likes: there the chunks are poisoned first.
 */

#include <linux/gfp.h>
#include <linux/minmax.h>
#include <linux/slab.h>

#include "handover.h"

/* Data in flight, unless a single I/O is larger. */
#define HANDOVER_BOUNCE_BYTES	SZ_4M

/*
 * A block of zeros with a tuple of zeros is valid, and all ones is exempt. This
 * pattern makes a bad guard at every interval.
 */
#define HANDOVER_POISON		0xa5a5a5a5a5a5a5a5ULL

static u32 handover_bounce_budget(const struct handover_plan *plan)
{
	u32 bytes = max_t(u32, HANDOVER_BOUNCE_BYTES, plan->limits.max_bytes);
	u64 usable = 0;

	for (u32 i = 0; i < plan->nr_classes; i++)
		usable += (u64)plan->classes[i].count *
			  handover_chunks(plan->classes[i].entries * SZ_4K);
	return min_t(u64, usable, handover_chunks(handover_entries(bytes) * SZ_4K));
}

static int handover_add_chunk(struct rdma_handover *pool)
{
	struct folio *folio = folio_alloc(GFP_KERNEL, get_order(HANDOVER_CHUNK_SIZE));
	struct handover_chunk chunk;

	if (!folio)
		return -ENOMEM;
	chunk.cpu = folio_address(folio);
	chunk.dma = ib_dma_map_single(pool->device, chunk.cpu, HANDOVER_CHUNK_SIZE,
				      DMA_BIDIRECTIONAL);
	if (ib_dma_mapping_error(pool->device, chunk.dma)) {
		folio_put(folio);
		return -ENOMEM;
	}
	pool->chunks[pool->free_chunks++] = chunk;
	return 0;
}

int handover_bounce_create(struct rdma_handover *pool)
{
	u32 count = handover_bounce_budget(&pool->plan);
	int err = 0;

	pool->chunks = kvcalloc(count, sizeof(*pool->chunks), GFP_KERNEL);
	if (!pool->chunks)
		return -ENOMEM;
	while (!err && pool->free_chunks < count)
		err = handover_add_chunk(pool);
	return err;
}

void handover_bounce_destroy(struct rdma_handover *pool)
{
	for (u32 i = 0; i < pool->free_chunks; i++) {
		ib_dma_unmap_single(pool->device, pool->chunks[i].dma, HANDOVER_CHUNK_SIZE,
				    DMA_BIDIRECTIONAL);
		folio_put(virt_to_folio(pool->chunks[i].cpu));
	}
	kvfree(pool->chunks);
}

bool handover_bounce_get(struct rdma_handover_io *io, u32 count)
{
	struct rdma_handover *pool = io->pool;

	lockdep_assert_held(&pool->lock);
	if (count > pool->free_chunks)
		return false;
	pool->free_chunks -= count;
	memcpy(io->chunks, pool->chunks + pool->free_chunks, count * sizeof(*io->chunks));
	io->nr_chunks = count;
	return true;
}

void handover_bounce_put(struct rdma_handover_io *io)
{
	struct rdma_handover *pool = io->pool;

	lockdep_assert_held(&pool->lock);
	memcpy(pool->chunks + pool->free_chunks, io->chunks,
	       io->nr_chunks * sizeof(*io->chunks));
	pool->free_chunks += io->nr_chunks;
}

/* Returns how many of @vecs hold the first @length bytes of a list. */
static int handover_list_to_vecs(struct rdma_handover_io *io, struct scatterlist *sg,
				 u32 nents, u32 length, struct kvec *vecs)
{
	for (u32 i = 0; i < nents; i++, sg = sg_next(sg)) {
		vecs[i].iov_base = sg_virt(sg);
		vecs[i].iov_len = min(sg->length, length);
		length -= vecs[i].iov_len;
		if (!length)
			return i + 1;
	}
	return handover_refuse(io->pool->device, -EINVAL, "a list is %u bytes short", length);
}

static int handover_open_stream(struct rdma_handover_io *io)
{
	const struct rdma_handover_buffer *buffer = &io->buffer;
	struct kvec *meta = io->vecs + io->class->entries;
	struct ib_sig_attrs attrs;
	int nr_data, nr_meta = 0;

	nr_data = handover_list_to_vecs(io, buffer->data, buffer->data_nents,
					buffer->length, io->vecs);
	if (buffer->pi.in_memory)
		nr_meta = handover_list_to_vecs(io, buffer->meta, buffer->meta_nents,
						handover_meta_length(buffer), meta);
	if (nr_data < 0 || nr_meta < 0)
		return -EINVAL;

	rdma_handover_sig_attrs(&buffer->pi, &attrs);
	return rdma_pi_init(io->stream, &attrs, io->vecs, nr_data, meta, nr_meta);
}

int handover_bounce_prepare(struct rdma_handover_io *io)
{
	const struct handover_chunk *chunk = io->chunks;
	int err = handover_open_stream(io);

	if (err)
		return err;

	io->view.count = 0;
	for (u32 at = 0; at < io->wire_length; at += HANDOVER_CHUNK_SIZE, chunk++) {
		u32 len = min_t(u32, io->wire_length - at, HANDOVER_CHUNK_SIZE);

		if (handover_outgoing(io))
			rdma_pi_to_wire(io->stream, at, chunk->cpu, len);
		else if (io->pool->plan.role == RDMA_HANDOVER_INITIATOR)
			memset64(chunk->cpu, HANDOVER_POISON, DIV_ROUND_UP(len, sizeof(u64)));
		ib_dma_sync_single_for_device(io->pool->device, chunk->dma, len,
					      DMA_BIDIRECTIONAL);
		if (WARN_ON_ONCE(!handover_view_add(io, &io->view, chunk->dma, len)))
			return -EINVAL;
	}
	io->state.failed = rdma_pi_take_error(io->stream, &io->sig_err);
	return 0;
}

/* The peer has lost access by now, so what is checked is what is delivered. */
void handover_bounce_deliver(struct rdma_handover_io *io, u32 blocks)
{
	const struct rdma_handover_pi *pi = &io->buffer.pi;
	u32 length = blocks * (pi->interval + (pi->on_wire ? RDMA_PI_TUPLE_SIZE : 0));
	const struct handover_chunk *chunk = io->chunks;

	for (u32 at = 0; at < length; at += HANDOVER_CHUNK_SIZE, chunk++) {
		u32 len = min_t(u32, length - at, HANDOVER_CHUNK_SIZE);

		ib_dma_sync_single_for_cpu(io->pool->device, chunk->dma, len,
					   DMA_BIDIRECTIONAL);
		rdma_pi_from_wire(io->stream, at, chunk->cpu, len);
	}
	io->state.failed = rdma_pi_take_error(io->stream, &io->sig_err);
}
