// SPDX-License-Identifier: GPL-2.0
/* What libFuzzer calls. $FUZZ_SUBJECT chooses the subject. */

#include "fuzz.h"

/* libFuzzer finds these by name. */
int fuzz_open(int *argc, char ***argv) asm("LLVMFuzzerInitialize");
int fuzz_run(const u8 *bytes, size_t size) asm("LLVMFuzzerTestOneInput");

static const struct {
	const char *name;
	void (*run)(void);
} subjects[] = {
	{ "roce", fuzz_roce }, { "mpa", fuzz_mpa }, { "ddp", fuzz_ddp },
	{ "rings", fuzz_rings }, { "rules", fuzz_rules },
	{ "login", fuzz_login }, { "target", fuzz_target }, { "commands", fuzz_commands },
	{ "initiator", fuzz_initiator },
};

static void (*run)(void);

int fuzz_open(int *argc, char ***argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
		if (!strcmp(subjects[i].name, getenv("FUZZ_SUBJECT") ?: ""))
			run = subjects[i].run;
	if (!run)
		check_failed(__FILE__, __LINE__, "FUZZ_SUBJECT names a subject");

	task_init();
	memory_init();
	ip_net_init();
	check(!refnic_init_call() && !roce_init_call() && !iwarp_init_call());
	return 0;
}

int fuzz_run(const u8 *bytes, size_t size)
{
	long objects = live_objects;

	clock_restart();
	random_restart();
	input_begin(bytes, size);
	run();
	run_work();

	/* RoCE keeps one page for each CPU. */
	check(live_objects == objects && live_pages <= 1);
	return 0;
}
