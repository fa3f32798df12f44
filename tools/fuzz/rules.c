// SPDX-License-Identifier: GPL-2.0
/* The files in debugfs, and then traffic of either transport under the rules that they took. */

#include "consumer/consumer.h"

#define MAX_TEXT	(SZ_4K + 1)

/* A valid rule for each fault. */
static const char *const samples[] = {
	"flip opcode=write way=in part=guard block=1 bit=3",
	"flip every=2",
	"page-fault one_in=2 seed=7",
	"page-fault way=in times=3",
	"fail-post opcode=recv nth=2",
	"fail-map site=map/caller",
	"fail-create object=qp",
	"fail-modify phase=setup",
	"complete opcode=send status=rem_access_err",
	"complete nth=3",
	"delay ms=5 lasting=20",
	"hold opcode=recv ms=1000",
	"raise event=cq-overrun opcode=write",
	"raise event=device-fatal nth=4",
	"raise event=qp-fatal qp=1",
	"raise event=port-down",
	"remove opcode=send",
	"disconnect nth=2",
	"cm-drop opcode=req",
	"cm-delay ms=10",
	"cm-reject",
	"refuse opcode=read",
	"no-receive times=1",
	"no-invalidate",
	"truncate bytes=4",
	"drop one_in=3",
	"duplicate way=in",
	"reorder every=3",
	"corrupt nth=2",
	"mark",
	"split bytes=3",
	"reset way=out nth=2",
};

/* What a file shows has to be a text that "faults" takes, and then shows again. */
static void check_shown_rules(void)
{
	char *before __free(kfree) = read_debugfs("faults");
	char *after __free(kfree) = NULL;

	check(!write_debugfs("faults", before, strlen(before), O_TRUNC) || strlen(before) > SZ_4K);
	after = read_debugfs("faults");
	for (const char *old = before, *new = after; *old || *new;) {
		size_t length = strcspn(old, "#");

		check(!strncmp(old, new, length + 1));
		old = strchr(old, '\n') + 1;
		new = strchr(new, '\n') + 1;
	}
}

static void check_shown_places(void)
{
	char *places __free(kfree) = read_debugfs("places");
	char *next = places, *line;

	/* The place of a raise is a rule only once it has an event. */
	while ((line = strsep(&next, "\n")))
		if (!strstarts(line, "raise"))
			check(!write_debugfs("faults", line, strlen(line), O_TRUNC));
}

/* A write that is refused changes nothing. */
static void write_text(const char *file, const void *text, size_t size, unsigned int flags)
{
	char *before __free(kfree) = read_debugfs(file);
	char *after __free(kfree) = NULL;

	if (!write_debugfs(file, text, size, flags))
		return;
	after = read_debugfs(file);
	check(!strcmp(before, after));
}

static void step_any_text(void)
{
	static const char *const files[] = { "faults", "faults", "places", "checks" };
	u8 choices = take_u8();
	const u8 *text;
	size_t size = take_text(&text);

	write_text(files[choices % ARRAY_SIZE(files)], text, size,
		   choices & BIT(7) ? O_TRUNC : O_APPEND);
}

/* Those of another sample, or one with a number. */
static const char *take_fields(void)
{
	static const char *const names[] = {
		"qp", "block", "bit", "ms", "bytes", "nth", "every", "one_in", "times", "lasting",
	};
	static char field[32];
	const char *name;

	if (take_u8() % 2)
		return strchrnul(take_one_of(samples), ' ');
	name = take_one_of(names);
	snprintf(field, sizeof(field), " %s=%llu", name, take_u8() % 2 ? take_number() : 0);
	return field;
}

/* A sample, which may get more fields, a text from the input, or many copies. */
static void step_rule(void)
{
	enum { MORE_FIELDS = 0x0f, MORE_TEXT = 0x10, PATCH = 0x20, COPIES = 0xc0 };
	static char text[MAX_TEXT + 1];
	const char *sample = take_one_of(samples), *fields = "";
	u8 choices = take_flags();
	size_t size = 0, more = 0;
	const u8 *rest = "";

	if (choices & MORE_FIELDS)
		fields = take_fields();
	if (choices & MORE_TEXT)
		more = take_text(&rest);
	for (u32 copies = choices & COPIES ? take_u8() + 1 : 1; copies; copies--) {
		size += snprintf(text + size, sizeof(text) - size, "%s%s %.*s\n", sample, fields,
				 (int)more, rest);
		size = min(size, MAX_TEXT);
	}
	if (choices & PATCH)
		take_patch(text, size);
	write_text("faults", text, size, take_u8() % 4 == 1 ? O_TRUNC : O_APPEND);
}

static void step_record(void)
{
	static const char checks[] = "usage portability";

	check(!write_debugfs("places", "on", 2, O_TRUNC));
	check(!write_debugfs("checks", checks, strlen(checks), O_TRUNC));
}

void fuzz_rules(void)
{
	bool iwarp = take_u8() % 2;
	const step_t peer_step = iwarp ? iwarp_peer_step : roce_peer_step;
	const step_t steps[] = {
		peer_step, peer_step, peer_step, peer_step, consumer_step, consumer_step,
		step_rule, step_rule, step_any_text, step_record,
	};

	consumer_open(iwarp ? &refnic_iwarp_transport : &refnic_roce_transport);
	if (!iwarp)
		roce_peer_open();
	consumer.has_rules = true;
	step_rule();
	if (iwarp)
		iwarp_peer_open();
	consumer_start();
	while (input_left())
		take_one_of(steps)();

	check_shown_rules();
	check_shown_places();
	if (iwarp)
		iwarp_peer_close();
	else
		consumer_close();
	link_remove();
}
