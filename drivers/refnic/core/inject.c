// SPDX-License-Identifier: GPL-2.0
/*
 * A device's rules for faults: which of them fire, and the events that they raise.
 *
 * Each rule counts the occasions that it matches by itself, and has a generator
 * of its own. So what it does depends on nothing but their order.
 */

#include <linux/math64.h>
#include <linux/seq_file.h>

#include "core.h"

/* Counts the devices that have a rule. */
struct static_key_false refnic_injecting = STATIC_KEY_FALSE_INIT;
EXPORT_SYMBOL_NS_GPL(refnic_injecting, REFNIC_INTERNAL);

static bool refnic_rule_allows(const struct refnic_rule *rule, enum refnic_field field, u32 value)
{
	return !test_bit(field, &rule->given) || rule->value[field] == value;
}

static bool refnic_rule_matches(const struct refnic_rule *rule,
				const struct refnic_occasion *occasion)
{
	/* The connection manager's QP is left alone, unless a rule names it. */
	if (occasion->qpn == REFNIC_GSI_QPN && !test_bit(REFNIC_FIELD_QP, &rule->given))
		return false;
	return rule->kind == occasion->kind && !refnic_rule_raises_now(rule) &&
	       refnic_rule_allows(rule, REFNIC_FIELD_QP, occasion->qpn) &&
	       refnic_rule_allows(rule, REFNIC_FIELD_OPCODE, occasion->op) &&
	       refnic_rule_allows(rule, REFNIC_FIELD_WAY, occasion->way) &&
	       refnic_rule_allows(rule, REFNIC_FIELD_OBJECT, occasion->object);
}

/* Counts an occasion, and returns whether the rule fires on it. */
static bool refnic_rule_fires(struct refnic_rule *rule)
{
	const u32 *value = rule->value;
	u32 first = value[REFNIC_FIELD_NTH] ?: value[REFNIC_FIELD_EVERY];
	u32 times = value[REFNIC_FIELD_TIMES], rest;

	if ((rule->given & REFNIC_SCHEDULE_FIELDS) == BIT(REFNIC_FIELD_NTH))
		times = 1;
	if (++rule->seen < first || (times && rule->fired == times))
		return false;
	div_u64_rem(rule->seen - first, value[REFNIC_FIELD_EVERY], &rest);
	if (rest || prandom_u32_state(&rule->random) % value[REFNIC_FIELD_ONE_IN])
		return false;
	rule->fired++;
	return true;
}

static u32 refnic_rule_value(const struct refnic_rule *rule)
{
	switch (rule->kind) {
	case REFNIC_INJECT_SPLIT:
		return rule->value[REFNIC_FIELD_BYTES];
	case REFNIC_INJECT_COMPLETE:
		return rule->value[REFNIC_FIELD_STATUS];
	case REFNIC_INJECT_DELAY:
		return rule->value[REFNIC_FIELD_MS];
	case REFNIC_INJECT_RAISE:
		return rule->value[REFNIC_FIELD_EVENT];
	default:
		return 0;
	}
}

/* Any context. If several rules fire, the last gives *@value. That pointer may be NULL. */
bool refnic_inject_decide(struct refnic_dev *dev, const struct refnic_occasion *occasion,
			  u32 *value)
{
	struct refnic_rules *rules = &dev->rules;
	unsigned long flags;
	bool fire = false;

	if (!(READ_ONCE(dev->armed) & BIT(occasion->kind)))
		return false;

	spin_lock_irqsave(&dev->debug_lock, flags);
	for (struct refnic_rule *rule = rules->rule; rule < rules->rule + rules->count; rule++) {
		if (!refnic_rule_matches(rule, occasion) || !refnic_rule_fires(rule))
			continue;
		fire = true;
		if (value)
			*value = refnic_rule_value(rule);
	}
	spin_unlock_irqrestore(&dev->debug_lock, flags);
	return fire;
}
EXPORT_SYMBOL_NS_GPL(refnic_inject_decide, REFNIC_INTERNAL);

/* Where the rule's next bit is, if the copy moves it. Bit 0 is the lowest of the first byte. */
static bool refnic_flip_locate(const struct refnic_rule *rule, const struct refnic_extent *extent,
			       struct refnic_flip *flip)
{
	static const u8 within_tuple[] = { [REFNIC_PART_APP] = 2, [REFNIC_PART_REF] = 4 };
	enum refnic_part part = rule->value[REFNIC_FIELD_PART];
	u32 bits = refnic_part_size(part, extent->interval) * BITS_PER_BYTE;
	u32 bit = test_bit(REFNIC_FIELD_BIT, &rule->given) ? rule->value[REFNIC_FIELD_BIT] :
							     rule->draw % bits;
	u64 at = (u64)rule->value[REFNIC_FIELD_BLOCK] * extent->stride + bit / BITS_PER_BYTE;

	if (bit >= bits || (part != REFNIC_PART_DATA && extent->stride == extent->interval))
		return false;
	if (part != REFNIC_PART_DATA)
		at += extent->interval + within_tuple[part];
	flip->at = at - extent->start;
	flip->mask = BIT(bit % BITS_PER_BYTE);
	return at >= extent->start && at - extent->start < extent->len;
}

/* Fills @flips, which has room for one from each rule, and returns how many there are. */
unsigned int refnic_inject_flips(struct refnic_dev *dev, const struct refnic_occasion *occasion,
				 const struct refnic_extent *extent, struct refnic_flip *flips)
{
	struct refnic_rules *rules = &dev->rules;
	unsigned int count = 0;
	unsigned long flags;

	spin_lock_irqsave(&dev->debug_lock, flags);
	for (struct refnic_rule *rule = rules->rule; rule < rules->rule + rules->count; rule++) {
		if (!refnic_rule_matches(rule, occasion) ||
		    !refnic_flip_locate(rule, extent, &flips[count]) || !refnic_rule_fires(rule))
			continue;
		rule->draw = prandom_u32_state(&rule->random);
		count++;
	}
	spin_unlock_irqrestore(&dev->debug_lock, flags);
	return count;
}

/* Under RCU. */
static void refnic_inject_alarm_qp(struct refnic_qp *qp, enum refnic_alarm alarm)
{
	set_bit(alarm, &qp->alarms);
	refnic_engine_kick(qp);
}

/* Any context. Returns false if there was nobody to raise it on. */
bool refnic_inject_raise(struct refnic_dev *dev, u32 qpn, enum refnic_alarm alarm)
{
	struct refnic_qp *qp;
	unsigned long each;

	if (alarm == REFNIC_ALARM_PORT_DOWN)
		return refnic_link_raise(dev, IB_EVENT_PORT_ERR);

	guard(rcu)();
	if (alarm != REFNIC_ALARM_DEVICE_FATAL) {
		qp = refnic_qp_find(dev, qpn);
		if (qp)
			refnic_inject_alarm_qp(qp, alarm);
		return qp;
	}
	xa_for_each_start(&dev->qps, each, qp, REFNIC_GSI_QPN + 1)
		refnic_inject_alarm_qp(qp, alarm);
	return refnic_link_raise(dev, IB_EVENT_DEVICE_FATAL);
}

/* For the engine, when @qp->alarms is not 0. */
void refnic_inject_take_alarms(struct refnic_qp *qp)
{
	unsigned long alarms = xchg(&qp->alarms, 0);

	if (alarms & BIT(REFNIC_ALARM_CQ_OVERRUN))
		refnic_cq_feign_overrun(qp->ibqp.send_cq);
	if (qp->state == IB_QPS_RESET || qp->state == IB_QPS_ERR)
		return;
	refnic_qp_log(qp, "failed by an injected event");
	if (alarms & ~BIT(REFNIC_ALARM_DEVICE_FATAL))
		refnic_qp_raise(qp, IB_EVENT_QP_FATAL);
	refnic_qp_set_state(qp, IB_QPS_ERR);
}

int refnic_rules_overflow(struct refnic_dev *dev)
{
	ibdev_notice(&dev->ibdev, "rule refused: a device has at most %d\n", REFNIC_MAX_RULES);
	return -EINVAL;
}

static void refnic_inject_store(struct refnic_dev *dev, const struct refnic_rules *new,
				unsigned int kept)
{
	struct refnic_rules *rules = &dev->rules;
	unsigned long armed = 0;

	spin_lock_irq(&dev->debug_lock);
	for (rules->count = kept; new && rules->count < kept + new->count; rules->count++)
		rules->rule[rules->count] = new->rule[rules->count - kept];
	for (unsigned int i = 0; i < rules->count; i++)
		armed |= BIT(rules->rule[i].kind);
	WRITE_ONCE(dev->armed, armed);
	spin_unlock_irq(&dev->debug_lock);
}

/* Puts @new, which may be NULL, in place of the device's rules, or behind them. */
int refnic_inject_set(struct refnic_dev *dev, const struct refnic_rules *new, bool append)
{
	unsigned int before = dev->rules.count, kept = append ? before : 0;

	lockdep_assert_held(&dev->debug_mutex);

	if (new && kept + new->count > REFNIC_MAX_RULES)
		return refnic_rules_overflow(dev);
	refnic_inject_store(dev, new, kept);
	if (dev->rules.count && !before)
		static_branch_inc(&refnic_injecting);
	else if (before && !dev->rules.count)
		static_branch_dec(&refnic_injecting);

	/* No occasion matches these, so the mutex alone covers their counts. */
	for (unsigned int i = kept; i < dev->rules.count; i++) {
		struct refnic_rule *rule = &dev->rules.rule[i];

		if (!refnic_rule_raises_now(rule))
			continue;
		rule->seen = 1;
		rule->fired = refnic_inject_raise(dev, rule->value[REFNIC_FIELD_QP],
						  rule->value[REFNIC_FIELD_EVENT]);
	}
	return 0;
}

void refnic_inject_print(struct seq_file *out, struct refnic_dev *dev)
{
	lockdep_assert_held(&dev->debug_mutex);

	spin_lock_irq(&dev->debug_lock);
	for (unsigned int i = 0; i < dev->rules.count; i++)
		refnic_rule_print(out, &dev->rules.rule[i]);
	spin_unlock_irq(&dev->debug_lock);
}
