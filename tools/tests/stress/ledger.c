// SPDX-License-Identifier: GPL-2.0
/*
 * ledger load DISK FILE: checks and overwrites each slot in turn, until SIGTERM or
 * until I/O fails.
 * ledger audit DISK FILE: is every acknowledged write on the disk?
 *
 * Unlike fio's, this record outlives a write that fails or never ends. For each
 * slot of the disk, FILE has the last generation that was issued and the last that
 * was acknowledged. A block may hold either, or any between.
 */

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BLOCK		512
#define WORDS		(BLOCK / sizeof(uint64_t))
#define SLOT_BLOCKS	128
#define SLOTS		16
#define WRITERS		4

enum status { CLEAN, WRONG_DATA, BAD_USE, IO_FAILED };

struct slot {
	uint32_t issued;
	uint32_t acknowledged;
};

static struct slot *ledger;
static int disk;
static atomic_bool stopping, io_failed;

/* From one block to the whole slot, so that every way of moving data is in use. */
static size_t slot_blocks(unsigned int slot)
{
	return SLOT_BLOCKS >> slot / 2;
}

static off_t slot_offset(unsigned int slot)
{
	return (off_t)slot * SLOT_BLOCKS * BLOCK;
}

static uint64_t word(unsigned int slot, size_t index, uint32_t generation)
{
	return (uint64_t)generation << 32 | slot << 24 | index;
}

static uint64_t *new_buffer(void)
{
	uint64_t *buffer = aligned_alloc(4096, SLOT_BLOCKS * BLOCK);

	if (!buffer)
		err(BAD_USE, "no buffer");
	return buffer;
}

static bool write_slot(unsigned int slot, uint64_t *buffer)
{
	uint32_t generation = ++ledger[slot].issued;
	ssize_t size = slot_blocks(slot) * BLOCK;

	for (size_t i = 0; i < slot_blocks(slot) * WORDS; i++)
		buffer[i] = word(slot, i, generation);
	if (pwrite(disk, buffer, size, slot_offset(slot)) != size)
		return false;
	ledger[slot].acknowledged = generation;
	return true;
}

/* Returns false if the read fails. Wrong data ends the program. */
static bool check_slot(unsigned int slot, uint64_t *buffer)
{
	const struct slot *entry = &ledger[slot];
	ssize_t size = slot_blocks(slot) * BLOCK;

	memset(buffer, 0, size);
	if (pread(disk, buffer, size, slot_offset(slot)) != size)
		return false;
	for (size_t i = 0; i < slot_blocks(slot) * WORDS; i++) {
		uint32_t generation = buffer[i - i % WORDS] >> 32;

		if (generation < entry->acknowledged || generation > entry->issued ||
		    buffer[i] != word(slot, i, generation))
			errx(WRONG_DATA, "slot %u, word %zu is %#jx, not of generations %u to %u",
			     slot, i, (uintmax_t)buffer[i], entry->acknowledged, entry->issued);
	}
	return true;
}

static void *writer(void *first)
{
	uint64_t *buffer = new_buffer();

	for (unsigned int slot = (uintptr_t)first; !stopping; slot = (slot + WRITERS) % SLOTS) {
		if ((ledger[slot].acknowledged && !check_slot(slot, buffer)) ||
		    !write_slot(slot, buffer)) {
			warn("slot %u", slot);
			io_failed = true;
			break;
		}
	}
	return buffer;
}

static void stop(int number)
{
	stopping = number;
}

static enum status load(void)
{
	pthread_t threads[WRITERS];

	signal(SIGTERM, stop);
	for (uintptr_t i = 0; i < WRITERS; i++)
		if (pthread_create(&threads[i], NULL, writer, (void *)i))
			errx(BAD_USE, "no thread");
	for (int i = 0; i < WRITERS; i++)
		pthread_join(threads[i], NULL);
	return io_failed ? IO_FAILED : CLEAN;
}

static enum status audit(void)
{
	uint64_t *buffer = new_buffer();
	uintmax_t writes = 0;

	for (unsigned int slot = 0; slot < SLOTS; slot++) {
		if (ledger[slot].acknowledged && !check_slot(slot, buffer))
			err(IO_FAILED, "slot %u", slot);
		writes += ledger[slot].acknowledged;
	}
	if (!writes)
		errx(BAD_USE, "no write was ever acknowledged");
	return CLEAN;
}

int main(int argc, char **argv)
{
	size_t size = SLOTS * sizeof(*ledger);
	int file;

	if (argc != 4 || (strcmp(argv[1], "load") && strcmp(argv[1], "audit")))
		errx(BAD_USE, "usage: ledger load|audit DISK FILE");
	disk = open(argv[2], O_RDWR | O_DIRECT);
	if (disk < 0)
		err(BAD_USE, "%s", argv[2]);
	file = open(argv[3], O_RDWR | O_CREAT, 0600);
	if (file < 0 || ftruncate(file, size))
		err(BAD_USE, "%s", argv[3]);
	ledger = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (ledger == MAP_FAILED)
		err(BAD_USE, "%s", argv[3]);
	return strcmp(argv[1], "load") ? audit() : load();
}
