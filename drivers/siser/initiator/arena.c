// SPDX-License-Identifier: GPL-2.0
/*
 * Buffers that are mapped once. They come in chunks of a page where they fit
 * one, because a reconnection may run when memory is short and fragmented.
 */

#include "siser.h"

struct siser_chunk {
	void *cpu;
	u64 dma;
};

static int siser_arena_grow(struct siser_arena *arena, struct ib_device *device)
{
	struct siser_chunk *chunk = &arena->chunks[arena->nr_chunks];

	chunk->cpu = kzalloc(arena->chunk_size, GFP_KERNEL);
	if (!chunk->cpu)
		return -ENOMEM;

	chunk->dma = ib_dma_map_single(device, chunk->cpu, arena->chunk_size, arena->dir);
	if (ib_dma_mapping_error(device, chunk->dma)) {
		kfree(chunk->cpu);
		return -ENOMEM;
	}
	arena->nr_chunks++;
	return 0;
}

/* @arena starts zeroed, and must be destroyed even if this fails. */
int siser_arena_create(struct siser_arena *arena, struct ib_pd *pd,
		       unsigned int slots, unsigned int slot_size,
		       enum dma_data_direction dir)
{
	unsigned int chunks;
	int err = 0;

	arena->dir = dir;
	arena->slot_size = slot_size;
	arena->chunk_size = max_t(unsigned int, slot_size, PAGE_SIZE);
	chunks = DIV_ROUND_UP(slots, arena->chunk_size / slot_size);
	arena->chunks = kcalloc(chunks, sizeof(*arena->chunks), GFP_KERNEL);
	if (!arena->chunks)
		return -ENOMEM;

	while (!err && arena->nr_chunks < chunks)
		err = siser_arena_grow(arena, pd->device);
	return err;
}

void siser_arena_destroy(struct siser_arena *arena, struct ib_pd *pd)
{
	while (arena->nr_chunks) {
		struct siser_chunk *chunk = &arena->chunks[--arena->nr_chunks];

		ib_dma_unmap_single(pd->device, chunk->dma, arena->chunk_size, arena->dir);
		kfree(chunk->cpu);
	}
	kfree(arena->chunks);
	arena->chunks = NULL;
}

/* Returns the CPU's address of a slot, and the device's in @sge. */
void *siser_arena_slot(const struct siser_arena *arena, const struct ib_pd *pd,
		       unsigned int index, struct ib_sge *sge)
{
	unsigned int per_chunk = arena->chunk_size / arena->slot_size;
	const struct siser_chunk *chunk = &arena->chunks[index / per_chunk];
	unsigned int offset = index % per_chunk * arena->slot_size;

	sge->addr = chunk->dma + offset;
	sge->length = arena->slot_size;
	sge->lkey = pd->local_dma_lkey;
	return chunk->cpu + offset;
}
