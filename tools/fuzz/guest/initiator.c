// SPDX-License-Identifier: GPL-2.0
/*
 * siser, in a real session. The input's first byte chooses a command. inject_pdu
 * XORs the rest onto the target's response, and gives it that length. Whatever
 * becomes of the command, the disk must work again afterwards.
 */

#include <fcntl.h>
#include <scsi/sg.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "fuzz.h"

#define BLOCK		512
#define TIMEOUT_MS	1000
#define TRIES		20

struct command {
	int direction;
	unsigned int size;
	uint8_t cdb[10];
};

/* TEST UNIT READY, READ(10) and WRITE(10) */
static const struct command ready = { SG_DXFER_NONE, 0, {} };
static const struct command transfers[] = {
	{ SG_DXFER_FROM_DEV, 2 * BLOCK, { 0x28, [8] = 2 } },
	{ SG_DXFER_TO_DEV, 2 * BLOCK, { 0x2a, [8] = 2 } },
};

static int generic, disk, patch;
static uint8_t *data;

static void initiator_open(void)
{
	generic = open(getenv("FUZZ_GENERIC") ?: "", O_RDWR);
	disk = open(getenv("FUZZ_DISK") ?: "", O_RDWR | O_DIRECT);
	patch = open("/sys/kernel/debug/inject_pdu_patch", O_WRONLY);
	check(generic >= 0 && disk >= 0 && patch >= 0);
	data = map_memory(PAGE);
}

static bool succeeds(const struct command *command)
{
	struct sg_io_hdr io = {
		.interface_id = 'S',
		.dxfer_direction = command->direction,
		.cmd_len = sizeof(command->cdb),
		.dxfer_len = command->size,
		.dxferp = data,
		.cmdp = (uint8_t *)command->cdb,
		.timeout = TIMEOUT_MS,
	};

	return !ioctl(generic, SG_IO, &io) && (io.info & SG_INFO_OK_MASK) == SG_INFO_OK;
}

static void initiator_run(struct input *input)
{
	/* Only what comes through sd has tuples. */
	uint8_t choice = next_byte(input) % (ARRAY_SIZE(transfers) + 2);
	struct message message;
	int tries = 0;

	if (!next_message(input, &message) || !message.size)
		return;
	check_eq(write(patch, message.bytes, message.size), message.size);
	if (choice < ARRAY_SIZE(transfers))
		succeeds(&transfers[choice]);
	else if (choice == ARRAY_SIZE(transfers))
		pread(disk, data, PAGE, 0);
	else
		pwrite(disk, data, PAGE, 0);

	while (!succeeds(&ready))
		check(++tries < TRIES);
}

const struct subject initiator_subject = { "initiator", initiator_open, initiator_run };
