// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin for a guest with one processor. It counts the instructions of
 * each block of code between two passes through the address switch=, and then
 * writes them to the file counts=.
 */

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "qemu_plugin.h"

const int qemu_plugin_version = 1;

struct block {
	struct block *next;
	unsigned long long address;
	unsigned long long instructions;
	unsigned long long passes;
};

static struct block *blocks;
static uint64_t switch_address;
static FILE *counts;
static bool counting;

static void write_counts(void)
{
	for (const struct block *block = blocks; block; block = block->next)
		if (block->passes)
			fprintf(counts, "%016llx ~ %llu %llu\n", block->address, block->passes,
				block->instructions);
	fflush(counts);
}

static void block_runs(unsigned int cpu, void *data)
{
	struct block *block = data;

	block->passes += counting;
	if (block->address != switch_address)
		return;
	if (counting)
		write_counts();
	counting = !counting;
}

static void block_translated(uint64_t id, struct qemu_plugin_tb *tb)
{
	struct block *block = malloc(sizeof(*block));

	if (!block)
		abort();
	*block = (struct block) { blocks, qemu_plugin_tb_vaddr(tb), qemu_plugin_tb_n_insns(tb) };
	blocks = block;
	qemu_plugin_register_vcpu_tb_exec_cb(tb, block_runs, 0, block);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	if (argc != 2)
		return -1;
	switch_address = strtoull(argv[0] + strlen("switch="), NULL, 16);
	counts = fopen(argv[1] + strlen("counts="), "w");
	qemu_plugin_register_vcpu_tb_trans_cb(id, block_translated);
	return counts ? 0 : -1;
}
