// SPDX-License-Identifier: GPL-2.0
/* Rules for faults, from text and back to it. A rule is one line: FAULT FIELD=VALUE... */

#include <linux/seq_file.h>

#include "core.h"

#define FIELD(name)	BIT(REFNIC_FIELD_##name)
#define OP(name)	BIT(REFNIC_OP_##name)
#define WIRE_OPS	(OP(SEND) | OP(WRITE) | OP(READ) | OP(ATOMIC))
#define REQUEST_OPS	(WIRE_OPS | OP(REG) | OP(INV))
#define ON_A_QP		(FIELD(QP) | FIELD(OPCODE))
#define ON_THE_WIRE	(ON_A_QP | FIELD(WAY))

static const struct refnic_kind {
	const char *name;
	unsigned long takes;		/* fields, beside those of the schedule */
	unsigned long ops;
	unsigned long needs;
} refnic_kinds[REFNIC_INJECTIONS] = {
	[REFNIC_INJECT_FLIP] = {
		"flip", ON_THE_WIRE | FIELD(PART) | FIELD(BLOCK) | FIELD(BIT),
		OP(SEND) | OP(WRITE) | OP(READ)
	},
	[REFNIC_INJECT_DROP] = { "drop", ON_THE_WIRE, WIRE_OPS | OP(ACK) },
	[REFNIC_INJECT_DUPLICATE] = { "duplicate", ON_THE_WIRE, WIRE_OPS | OP(ACK) },
	[REFNIC_INJECT_REORDER] = { "reorder", ON_THE_WIRE, WIRE_OPS | OP(ACK) },
	[REFNIC_INJECT_CORRUPT] = { "corrupt", ON_THE_WIRE, WIRE_OPS | OP(ACK) },
	[REFNIC_INJECT_SPLIT] = { "split", ON_A_QP | FIELD(BYTES), WIRE_OPS & ~OP(ATOMIC) },
	[REFNIC_INJECT_RESET] = { "reset", ON_THE_WIRE, WIRE_OPS & ~OP(ATOMIC) },
	[REFNIC_INJECT_FAIL_POST] = { "fail-post", ON_A_QP, REQUEST_OPS | OP(RECV) },
	[REFNIC_INJECT_FAIL_MAP] = { "fail-map" },
	[REFNIC_INJECT_FAIL_CREATE] = { "fail-create", FIELD(OBJECT) },
	[REFNIC_INJECT_COMPLETE] = { "complete", ON_A_QP | FIELD(STATUS), REQUEST_OPS | OP(RECV) },
	[REFNIC_INJECT_DELAY] = { "delay", ON_A_QP | FIELD(MS), REQUEST_OPS | OP(RECV) },
	[REFNIC_INJECT_RAISE] = { "raise", ON_A_QP | FIELD(EVENT), REQUEST_OPS, FIELD(EVENT) },
};

static const char *const refnic_op_names[] = {
	"send", "recv", "write", "read", "atomic", "reg", "inv", "ack",
};

static const char *const refnic_way_names[] = { "in", "out" };
static const char *const refnic_part_names[] = { "data", "guard", "app", "ref" };
static const char *const refnic_alarm_names[] = {
	"qp-fatal", "cq-overrun", "port-down", "device-fatal",
};

static const char *const refnic_status_names[] = {
	[IB_WC_LOC_LEN_ERR] = "loc_len_err",
	[IB_WC_LOC_QP_OP_ERR] = "loc_qp_op_err",
	[IB_WC_LOC_PROT_ERR] = "loc_prot_err",
	[IB_WC_WR_FLUSH_ERR] = "wr_flush_err",
	[IB_WC_MW_BIND_ERR] = "mw_bind_err",
	[IB_WC_BAD_RESP_ERR] = "bad_resp_err",
	[IB_WC_LOC_ACCESS_ERR] = "loc_access_err",
	[IB_WC_REM_INV_REQ_ERR] = "rem_inv_req_err",
	[IB_WC_REM_ACCESS_ERR] = "rem_access_err",
	[IB_WC_REM_OP_ERR] = "rem_op_err",
	[IB_WC_RETRY_EXC_ERR] = "retry_exc_err",
	[IB_WC_RNR_RETRY_EXC_ERR] = "rnr_retry_exc_err",
	[IB_WC_REM_ABORT_ERR] = "rem_abort_err",
	[IB_WC_FATAL_ERR] = "fatal_err",
	[IB_WC_RESP_TIMEOUT_ERR] = "resp_timeout_err",
	[IB_WC_GENERAL_ERR] = "general_err",
};

#define WORDS(kind)	.words = refnic_##kind##_names, .max = ARRAY_SIZE(refnic_##kind##_names) - 1

/* A value is a number from @min to @max, or the index of one of @words. */
static const struct refnic_field_form {
	const char *name;
	u32 min, max, preset;
	const char *const *words;
} refnic_fields[REFNIC_FIELDS] = {
	[REFNIC_FIELD_QP] = { "qp", 1, 0xffffff },
	[REFNIC_FIELD_OPCODE] = { "opcode", WORDS(op) },
	[REFNIC_FIELD_WAY] = { "way", WORDS(way) },
	[REFNIC_FIELD_OBJECT] = { "object", WORDS(object) },
	[REFNIC_FIELD_PART] = { "part", WORDS(part) },
	[REFNIC_FIELD_BLOCK] = { "block", 0, REFNIC_MAX_MESSAGE / RDMA_PI_MIN_INTERVAL - 1 },
	[REFNIC_FIELD_BIT] = { "bit", 0, RDMA_PI_MAX_INTERVAL * BITS_PER_BYTE - 1 },
	[REFNIC_FIELD_BYTES] = { "bytes", 1, U16_MAX, 1 },
	[REFNIC_FIELD_STATUS] = {
		"status", .preset = IB_WC_GENERAL_ERR, WORDS(status)
	},
	[REFNIC_FIELD_MS] = { "ms", 1, 600 * MSEC_PER_SEC, 100 },
	[REFNIC_FIELD_EVENT] = { "event", WORDS(alarm) },
	[REFNIC_FIELD_NTH] = { "nth", 1, U32_MAX },
	[REFNIC_FIELD_EVERY] = { "every", 1, U32_MAX, 1 },
	[REFNIC_FIELD_ONE_IN] = { "one_in", 1, U32_MAX, 1 },
	[REFNIC_FIELD_SEED] = { "seed", 0, U32_MAX, 1 },
	[REFNIC_FIELD_TIMES] = { "times", 1, U32_MAX },
};

/* What a user wrote may be anything, so it is cut short and escaped. */
static int refnic_rule_refuse(struct refnic_dev *dev, const char *word, const char *why)
{
	ibdev_notice(&dev->ibdev, "rule refused: '%*pE' %s\n", (int)strnlen(word, 40), word, why);
	return -EINVAL;
}

/* Cuts the next word out of *@text, or returns NULL. */
char *refnic_next_word(char **text)
{
	char *word;

	while ((word = strsep(text, " \t\r\n")) && !*word)
		continue;
	return word;
}

static bool refnic_value_parse(const struct refnic_field_form *form, const char *text, u32 *value)
{
	if (!form->words)
		return !kstrtou32(text, 10, value) && *value >= form->min && *value <= form->max;

	for (*value = 0; *value <= form->max; ++*value)
		if (form->words[*value] && !strcmp(form->words[*value], text))
			return true;
	return false;
}

static int refnic_field_parse(struct refnic_dev *dev, struct refnic_rule *rule, char *text)
{
	const char *name = strsep(&text, "=");
	unsigned int field = 0;

	while (strcmp(refnic_fields[field].name, name))
		if (++field == REFNIC_FIELDS)
			return refnic_rule_refuse(dev, name, "is no field");

	if (!(BIT(field) & (refnic_kinds[rule->kind].takes | REFNIC_SCHEDULE_FIELDS)))
		return refnic_rule_refuse(dev, name, "is no field of this fault");
	if (__test_and_set_bit(field, &rule->given))
		return refnic_rule_refuse(dev, name, "is given twice");
	if (!text || !refnic_value_parse(&refnic_fields[field], text, &rule->value[field]))
		return refnic_rule_refuse(dev, name, "has no value that it can take");
	return 0;
}

/* Refuses what could never fire. */
static int refnic_rule_check(struct refnic_dev *dev, const struct refnic_rule *rule)
{
	const struct refnic_kind *kind = &refnic_kinds[rule->kind];
	unsigned long missing = kind->needs & ~rule->given;
	const u32 *value = rule->value;

	if (refnic_rule_raises_now(rule) && value[REFNIC_FIELD_EVENT] <= REFNIC_ALARM_CQ_OVERRUN)
		missing |= FIELD(QP) & ~rule->given;
	if (missing)
		return refnic_rule_refuse(dev, refnic_fields[__ffs(missing)].name, "is missing");
	if ((rule->given & FIELD(OPCODE)) && !(BIT(value[REFNIC_FIELD_OPCODE]) & kind->ops))
		return refnic_rule_refuse(dev, "opcode", "is one that this fault never meets");
	if (value[REFNIC_FIELD_BIT] >=
	    refnic_part_size(value[REFNIC_FIELD_PART], RDMA_PI_MAX_INTERVAL) * BITS_PER_BYTE)
		return refnic_rule_refuse(dev, "bit", "lies outside that part");
	return 0;
}

static int refnic_rule_parse(struct refnic_dev *dev, struct refnic_rule *rule, const char *fault,
			     char *text)
{
	char *word;

	*rule = (struct refnic_rule) {};
	while (strcmp(refnic_kinds[rule->kind].name, fault))
		if (++rule->kind == REFNIC_INJECTIONS)
			return refnic_rule_refuse(dev, fault, "is no fault");
	if (BIT(rule->kind) & (REFNIC_PACKET_FAULTS | REFNIC_STREAM_FAULTS) &
	    ~dev->transport->wire_faults)
		return refnic_rule_refuse(dev, fault, "is a fault of the other transport");

	for (unsigned int field = 0; field < REFNIC_FIELDS; field++)
		rule->value[field] = refnic_fields[field].preset;
	while ((word = refnic_next_word(&text)))
		if (refnic_field_parse(dev, rule, word))
			return -EINVAL;

	prandom_seed_state(&rule->random, rule->value[REFNIC_FIELD_SEED]);
	rule->draw = prandom_u32_state(&rule->random);
	return refnic_rule_check(dev, rule);
}

/* Fills @rules from lines of @text, which it cuts up. A comment runs from '#' to the line's end. */
int refnic_rules_parse(struct refnic_dev *dev, struct refnic_rules *rules, char *text)
{
	char *line;

	rules->count = 0;
	while ((line = strsep(&text, "\n"))) {
		const char *fault;

		*strchrnul(line, '#') = '\0';
		fault = refnic_next_word(&line);
		if (!fault)
			continue;
		if (rules->count == REFNIC_MAX_RULES)
			return refnic_rules_overflow(dev);
		if (refnic_rule_parse(dev, &rules->rule[rules->count++], fault, line))
			return -EINVAL;
	}
	return 0;
}

void refnic_rule_print(struct seq_file *out, const struct refnic_rule *rule)
{
	unsigned int field;

	seq_puts(out, refnic_kinds[rule->kind].name);
	for_each_set_bit(field, &rule->given, REFNIC_FIELDS) {
		const struct refnic_field_form *form = &refnic_fields[field];

		if (form->words)
			seq_printf(out, " %s=%s", form->name, form->words[rule->value[field]]);
		else
			seq_printf(out, " %s=%u", form->name, rule->value[field]);
	}
	seq_printf(out, " # seen=%llu fired=%llu\n", rule->seen, rule->fired);
}
