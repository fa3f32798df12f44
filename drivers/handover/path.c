// SPDX-License-Identifier: GPL-2.0
/* Choosing the path of an I/O. Whatever the device cannot safely do goes through bounce memory. */

#include <linux/export.h>

#include "handover.h"

/*
 * The verbs do not say which intervals a device offloads. Of the sizes that disks have, mlx5
 * can encode only these (bs_selector() in its wr.c), and posts any other without an error.
 */
static bool handover_offloads_interval(u32 interval)
{
	return interval == SZ_512 || interval == SZ_4K;
}

/* More tuples than a page holds are scattered in an I/O's own pages: see tuples.c. */
static bool handover_is_scattered(const struct rdma_handover_buffer *buffer)
{
	if (buffer->data_nents > 1)
		return true;
	return buffer->pi.in_memory &&
	       (buffer->meta_nents > 1 || handover_meta_length(buffer) > PAGE_SIZE);
}

static bool handover_can_offload(const struct handover_params *params,
				 const struct rdma_handover_buffer *buffer)
{
	if (params->contiguous_only && !buffer->send_only && handover_is_scattered(buffer))
		return false;
	return handover_offloads_interval(buffer->pi.interval);
}

static bool handover_has_gaps(const struct rdma_handover_buffer *buffer,
			      unsigned long boundary_mask)
{
	struct scatterlist *sg = buffer->data;
	unsigned long edges = 0;

	for (u32 i = 1; i < buffer->data_nents; i++) {
		edges |= sg->offset + sg->length;
		sg = sg_next(sg);
		edges |= sg->offset;
	}
	return edges & boundary_mask;
}

/* Whole pages stay aligned in swiotlb, and a lone segment has no neighbour to meet. */
static bool handover_may_gain_gaps(const struct handover_params *params,
				   const struct rdma_handover_buffer *buffer)
{
	struct scatterlist *sg = buffer->data;

	/* A target registers nothing for its WRITEs. */
	if (buffer->data_nents == 1 ||
	    (params->role == RDMA_HANDOVER_TARGET && buffer->dir == DMA_TO_DEVICE))
		return false;
	for (u32 i = 0; i < buffer->data_nents; i++, sg = sg_next(sg))
		if (!PAGE_ALIGNED(sg->offset | sg->length))
			return true;
	return false;
}

enum handover_path handover_path(const struct handover_params *params,
				 const struct rdma_handover_buffer *buffer)
{
	if (unlikely(params->bounce_gaps) &&
	    handover_has_gaps(buffer, params->limits.boundary_mask))
		return HANDOVER_BOUNCE;
	if (unlikely(params->loses_offsets) && handover_may_gain_gaps(params, buffer))
		return HANDOVER_BOUNCE;
	if (!handover_protected(buffer))
		return HANDOVER_PLAIN;
	if (params->protection == HANDOVER_OFFLOAD && handover_can_offload(params, buffer))
		return HANDOVER_OFFLOAD;
	return HANDOVER_BOUNCE;
}

bool rdma_handover_bounces(const struct rdma_handover *pool,
			   const struct rdma_handover_buffer *buffer)
{
	return buffer->data_nents && handover_path(&pool->params, buffer) == HANDOVER_BOUNCE;
}
EXPORT_SYMBOL_GPL(rdma_handover_bounces);
