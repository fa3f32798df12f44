// SPDX-License-Identifier: GPL-2.0
/*
 * Injected faults of the network. While a device has a rule for one, each of its
 * packets is an skb of its own, in either direction.
 */

#include "roce.h"

static enum refnic_op roce_fault_op(const struct sk_buff *skb, u32 offset)
{
	u8 opcode = U8_MAX;
	u16 traits;

	skb_copy_bits(skb, offset, &opcode, sizeof(opcode));
	traits = roce_wire_traits(opcode);
	if (traits & ROCE_SEND)
		return REFNIC_OP_SEND;
	if (traits & ROCE_WRITE)
		return REFNIC_OP_WRITE;
	if (traits & ROCE_READ)
		return REFNIC_OP_READ;
	if (traits & ROCE_ATOMIC)
		return REFNIC_OP_ATOMIC;
	return traits ? REFNIC_OP_ACK : REFNIC_OP_OTHER;
}

/* Others may share the bytes. Without memory for a copy, the packet is as good as lost. */
static bool roce_fault_corrupt(struct sk_buff *skb, u32 at)
{
	if (skb_ensure_writable(skb, at + 1))
		return false;
	skb->data[at] ^= 1;
	return true;
}

/* Takes the packet that lies from @offset to @end of @skb. Adds to @out what now goes on. */
void roce_faults_apply(struct roce_qp *qp, enum refnic_way way, struct sk_buff *skb, u32 offset,
		       u32 end, struct sk_buff_head *out)
{
	enum refnic_op op = roce_fault_op(skb, offset);
	bool drop = refnic_injects(&qp->base, REFNIC_INJECT_DROP, op, way, NULL);
	bool duplicate = refnic_injects(&qp->base, REFNIC_INJECT_DUPLICATE, op, way, NULL);
	bool reorder = refnic_injects(&qp->base, REFNIC_INJECT_REORDER, op, way, NULL);
	struct roce_held *held = &qp->held[way];
	struct sk_buff *twin, *overtaken = held->skb;

	if (refnic_injects(&qp->base, REFNIC_INJECT_CORRUPT, op, way, NULL))
		drop |= !roce_fault_corrupt(skb, end - ROCE_ICRC_SIZE - 1);
	if (drop) {
		roce_drop(qp->base.ibqp.device, ROCE_DROP_INJECTED, 1);
		kfree_skb(skb);
		return;
	}

	twin = duplicate ? pskb_copy(skb, GFP_ATOMIC) : NULL;
	if (twin)
		__skb_queue_tail(out, twin);
	held->skb = NULL;
	if (reorder) {
		*held = (struct roce_held) { skb, jiffies + ROCE_REORDER_TICKS };
		refnic_engine_kick_at(&qp->base, held->until);
	} else {
		__skb_queue_tail(out, skb);
	}
	if (overtaken)
		__skb_queue_tail(out, overtaken);
}

/* Returns the packet that was held back, once it is clear that none will overtake it. */
struct sk_buff *roce_faults_overdue(struct roce_qp *qp, enum refnic_way way)
{
	struct roce_held *held = &qp->held[way];
	struct sk_buff *skb = held->skb;

	if (skb && time_before(jiffies, held->until)) {
		refnic_engine_kick_at(&qp->base, held->until);
		return NULL;
	}
	held->skb = NULL;
	return skb;
}

void roce_faults_purge(struct roce_qp *qp)
{
	for (size_t way = 0; way < ARRAY_SIZE(qp->held); way++) {
		kfree_skb(qp->held[way].skb);
		qp->held[way].skb = NULL;
	}
}
