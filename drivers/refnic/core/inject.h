/* SPDX-License-Identifier: GPL-2.0 */
/* Faults on request. Documentation/faults.rst has the grammar of the rules. */
#ifndef REFNIC_INJECT_H
#define REFNIC_INJECT_H

#include <linux/jump_label.h>
#include <linux/prandom.h>

#define REFNIC_MAX_RULES	16

struct refnic_dev;
struct refnic_qp;

enum refnic_injection {
	REFNIC_INJECT_FLIP,
	REFNIC_INJECT_DROP,
	REFNIC_INJECT_DUPLICATE,
	REFNIC_INJECT_REORDER,
	REFNIC_INJECT_CORRUPT,
	REFNIC_INJECT_SPLIT,
	REFNIC_INJECT_RESET,
	REFNIC_INJECT_FAIL_POST,
	REFNIC_INJECT_FAIL_MAP,
	REFNIC_INJECT_FAIL_CREATE,
	REFNIC_INJECT_COMPLETE,
	REFNIC_INJECT_DELAY,
	REFNIC_INJECT_RAISE,
	REFNIC_INJECTIONS
};

#define REFNIC_PACKET_FAULTS	GENMASK(REFNIC_INJECT_CORRUPT, REFNIC_INJECT_DROP)
#define REFNIC_STREAM_FAULTS	GENMASK(REFNIC_INJECT_RESET, REFNIC_INJECT_SPLIT)

/* What a rule calls an opcode. Data belongs to its operation, whichever end posted that. */
enum refnic_op {
	REFNIC_OP_SEND,
	REFNIC_OP_RECV,
	REFNIC_OP_WRITE,
	REFNIC_OP_READ,
	REFNIC_OP_ATOMIC,
	REFNIC_OP_REG,
	REFNIC_OP_INV,
	REFNIC_OP_ACK,
	REFNIC_OP_OTHER
};

enum refnic_way {
	REFNIC_IN,
	REFNIC_OUT,
};

enum refnic_part {
	REFNIC_PART_DATA,
	REFNIC_PART_GUARD,
	REFNIC_PART_APP,
	REFNIC_PART_REF,
};

enum refnic_alarm {
	REFNIC_ALARM_QP_FATAL,
	REFNIC_ALARM_CQ_OVERRUN,
	REFNIC_ALARM_PORT_DOWN,
	REFNIC_ALARM_DEVICE_FATAL,
};

enum refnic_field {
	REFNIC_FIELD_QP,
	REFNIC_FIELD_OPCODE,
	REFNIC_FIELD_WAY,
	REFNIC_FIELD_OBJECT,
	REFNIC_FIELD_PART,
	REFNIC_FIELD_BLOCK,
	REFNIC_FIELD_BIT,
	REFNIC_FIELD_BYTES,
	REFNIC_FIELD_STATUS,
	REFNIC_FIELD_MS,
	REFNIC_FIELD_EVENT,
	REFNIC_FIELD_NTH,
	REFNIC_FIELD_EVERY,
	REFNIC_FIELD_ONE_IN,
	REFNIC_FIELD_SEED,
	REFNIC_FIELD_TIMES,
	REFNIC_FIELDS
};

#define REFNIC_SCHEDULE_FIELDS	GENMASK(REFNIC_FIELD_TIMES, REFNIC_FIELD_NTH)

struct refnic_rule {
	enum refnic_injection kind;
	unsigned long given;		/* BIT(enum refnic_field) */
	u32 value[REFNIC_FIELDS];
	u64 seen;
	u64 fired;
	u32 draw;			/* chooses the next bit to flip */
	struct rnd_state random;
};

struct refnic_rules {
	unsigned int count;
	struct refnic_rule rule[REFNIC_MAX_RULES];
};

/* Something that a rule may fire on. */
struct refnic_occasion {
	enum refnic_injection kind;
	u32 qpn;
	enum refnic_op op;
	enum refnic_way way;
	u32 object;			/* enum refnic_object */
};

/* On while any device has a rule. */
DECLARE_STATIC_KEY_FALSE(refnic_injecting);

bool refnic_inject_decide(struct refnic_dev *dev, const struct refnic_occasion *occasion,
			  u32 *value);

#endif /* REFNIC_INJECT_H */
