// SPDX-License-Identifier: GPL-2.0
/*
 * What libFuzzer calls. It is guided by the modules' coverage, which fuzz_cover
 * shows in its counters. $FUZZ_SUBJECT chooses the parser. The kernel's checkers
 * are the judges, and they stop the guest, so each input goes to the file
 * $FUZZ_LAST before it is tried.
 */

#include <endian.h>
#include <fcntl.h>

#include "../../tests/modules/fuzz_cover.h"
#include "fuzz.h"

/* In an input, one word ends a message, and the other stands for the region's key. */
#define WORD_SIZE	4
#define WORD_NEXT	"NEXT"
#define WORD_KEY	"RKEY"

/* libFuzzer finds these three by name. */
int fuzz_open(int *argc, char ***argv) asm("LLVMFuzzerInitialize");
int fuzz_run(const uint8_t *bytes, size_t size) asm("LLVMFuzzerTestOneInput");
static uint8_t counters[FUZZ_COVER_SIZE]
	__attribute((section("__libfuzzer_extra_counters"), aligned(PAGE)));

static const struct subject *subject;
static int last_input;

uint8_t next_byte(struct input *input)
{
	if (!input->size)
		return 0;
	input->size--;
	return *input->bytes++;
}

static void insert_keys(struct message *message)
{
	uint8_t *at = message->bytes, *end = at + message->size;
	uint32_t key = htobe32(consumer.mr ? consumer.mr->rkey : 0);

	while ((at = memmem(at, end - at, WORD_KEY, WORD_SIZE)))
		at = mempcpy(at, &key, sizeof(key));
}

bool next_message(struct input *input, struct message *message)
{
	const uint8_t *next = memmem(input->bytes, input->size, WORD_NEXT, WORD_SIZE);
	size_t size = next ? (size_t)(next - input->bytes) : input->size;

	if (!input->size)
		return false;
	*message = (struct message) { size < MESSAGE_MAX ? size : MESSAGE_MAX, {} };
	memcpy(message->bytes, input->bytes, message->size);
	insert_keys(message);
	size += next ? WORD_SIZE : 0;
	input->bytes += size;
	input->size -= size;
	return true;
}

int fuzz_open(int *argc, char ***argv)
{
	static const struct subject *const subjects[] = { &target_subject, &initiator_subject };
	int cover = open("/dev/fuzz_cover", O_RDWR);

	check(mmap(counters, sizeof(counters), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
		   cover, 0) == counters);
	last_input = creat(getenv("FUZZ_LAST") ?: "", 0644);
	check(last_input >= 0);

	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
		if (!strcmp(subjects[i]->name, getenv("FUZZ_SUBJECT") ?: ""))
			subject = subjects[i];
	check(subject);
	subject->open();
	return 0;
}

int fuzz_run(const uint8_t *bytes, size_t size)
{
	check_eq(pwrite(last_input, bytes, size, 0), size);
	check(!ftruncate(last_input, size));
	subject->run(&(struct input) { bytes, size });
	return 0;
}
