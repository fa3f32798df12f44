// SPDX-License-Identifier: GPL-2.0
/*
 * A session keeps the queue limits of its first device. If it reconnects
 * through one that cannot register a list with gaps, such lists still arrive.
 * They take turns at one contiguous buffer, which only that link has.
 */

#include <linux/highmem.h>
#include <linux/vmalloc.h>

#include "siser.h"

struct siser_realign {
	void *data;
	struct sg_table pages;
	unsigned long boundary_mask;
	unsigned long busy;
};

struct siser_realign *siser_realign_create(u32 max_bytes, unsigned long boundary_mask)
{
	struct siser_realign *realign = kzalloc(sizeof(*realign), GFP_KERNEL);
	struct scatterlist *sg;
	unsigned int i;

	if (!realign)
		return NULL;

	realign->boundary_mask = boundary_mask;
	realign->data = vmalloc(max_bytes);
	if (!realign->data || sg_alloc_table(&realign->pages, PFN_UP(max_bytes), GFP_KERNEL)) {
		siser_realign_destroy(realign);
		return NULL;
	}

	for_each_sgtable_sg(&realign->pages, sg, i)
		sg_set_page(sg, vmalloc_to_page(realign->data + i * PAGE_SIZE), PAGE_SIZE, 0);
	return realign;
}

void siser_realign_destroy(struct siser_realign *realign)
{
	if (!realign)
		return;

	sg_free_table(&realign->pages);
	vfree(realign->data);
	kfree(realign);
}

bool siser_realign_needed(const struct siser_realign *realign, struct scsi_cmnd *sc)
{
	unsigned int i, count = scsi_sg_count(sc);
	unsigned long inner_edges = 0;
	struct scatterlist *sg;

	scsi_for_each_sg(sc, sg, count, i) {
		if (i > 0)
			inner_edges |= sg->offset;
		if (i < count - 1)
			inner_edges |= sg->offset + sg->length;
	}
	return inner_edges & realign->boundary_mask;
}

/* Puts the contiguous buffer in the place of the command's, or says -EBUSY. */
int siser_realign_begin(struct siser_realign *realign, struct scsi_cmnd *sc,
			struct rdma_handover_buffer *buffer)
{
	if (test_and_set_bit_lock(0, &realign->busy))
		return -EBUSY;

	/* A read that the target leaves short must not show an earlier command. */
	if (buffer->dir == DMA_TO_DEVICE)
		scsi_sg_copy_to_buffer(sc, realign->data, buffer->length);
	else
		memset(realign->data, 0, buffer->length);
	flush_kernel_vmap_range(realign->data, buffer->length);

	buffer->data = realign->pages.sgl;
	buffer->data_nents = PFN_UP(buffer->length);
	return 0;
}

void siser_realign_end(struct siser_realign *realign, struct scsi_cmnd *sc, u32 moved)
{
	if (moved && sc->sc_data_direction == DMA_FROM_DEVICE) {
		invalidate_kernel_vmap_range(realign->data, moved);
		scsi_sg_copy_from_buffer(sc, realign->data, moved);
	}
	clear_bit_unlock(0, &realign->busy);
}
