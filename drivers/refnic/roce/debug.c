// SPDX-License-Identifier: GPL-2.0
/*
 * RoCE's own faults, which are those of a network, and its rules for the checker. While a
 * device has a rule for such a fault, each of its packets is an skb of its own.
 */

#include "roce.h"

#define ROCE_PACKET_OPS	(REFNIC_DATA_OPS | BIT(REFNIC_OP_ATOMIC) | BIT(REFNIC_OP_ACK) |	\
			 BIT(REFNIC_OP_ATOMIC_WRITE) | BIT(REFNIC_OP_FLUSH))
/* How long a reordered packet waits for another to overtake it. */
#define ROCE_REORDER_TICKS	2

enum roce_fault {
	ROCE_FAULT_DROP,
	ROCE_FAULT_DUPLICATE,
	ROCE_FAULT_REORDER,
	ROCE_FAULT_CORRUPT,
	ROCE_FAULT_MARK,
};

enum roce_check {
	ROCE_CHECK_READ_SINK,
	ROCE_CHECK_READ_SGES,
	ROCE_CHECK_NO_RECEIVE,
	ROCE_CHECK_NOT_IWARP,
};

static const struct refnic_fault roce_faults[] = {
	[ROCE_FAULT_DROP] = { "drop", ROCE_PACKET_OPS, .has_way = true },
	[ROCE_FAULT_DUPLICATE] = { "duplicate", ROCE_PACKET_OPS, .has_way = true },
	[ROCE_FAULT_REORDER] = { "reorder", ROCE_PACKET_OPS, .has_way = true },
	[ROCE_FAULT_CORRUPT] = { "corrupt", ROCE_PACKET_OPS, .has_way = true },
	[ROCE_FAULT_MARK] = { "mark", ROCE_PACKET_OPS, .has_way = true },
};

static const struct refnic_check roce_checks[] = {
	[ROCE_CHECK_READ_SINK] = {
		"read-sink", "on iWARP the sink of a READ needs remote write access"
	},
	[ROCE_CHECK_READ_SGES] = { "read-sges", "on iWARP a READ has one SGE" },
	[ROCE_CHECK_NO_RECEIVE] = {
		"no-receive", "on iWARP a SEND that finds no receive ends the connection"
	},
	[ROCE_CHECK_NOT_IWARP] = {
		"not-iwarp", "iWARP has no atomics, FLUSH, immediate data, UC or datagrams"
	},
};

static void roce_check_request(struct ib_qp *ibqp, const struct refnic_send_wqe *wqe)
{
	if (ibqp->qp_type != IB_QPT_RC || refnic_wqe_is_atomic(wqe) ||
	    refnic_wqe_is_placement(wqe) || wqe->opcode == IB_WR_SEND_WITH_IMM ||
	    wqe->opcode == IB_WR_RDMA_WRITE_WITH_IMM)
		refnic_check_report(ibqp, wqe, ROCE_CHECK_NOT_IWARP);
	if (!refnic_wqe_is_read(wqe))
		return;
	if (wqe->num_sge > 1)
		refnic_check_report(ibqp, wqe, ROCE_CHECK_READ_SGES);
	if (refnic_remote_check(ibqp, &wqe->remote.sink, IB_ACCESS_REMOTE_WRITE) ==
	    REFNIC_MEM_ACCESS)
		refnic_check_report(ibqp, wqe, ROCE_CHECK_READ_SINK);
}

void roce_debug_no_receive(struct roce_qp *qp)
{
	refnic_check_report(qp->ibqp, NULL, ROCE_CHECK_NO_RECEIVE);
}

const struct refnic_debug_ops roce_debug_ops = {
	.faults = roce_faults,
	.nr_faults = ARRAY_SIZE(roce_faults),
	.checks = roce_checks,
	.nr_checks = ARRAY_SIZE(roce_checks),
	.cm_ops = REFNIC_CM_OPS,
	.disconnect = roce_debug_disconnect,
	.check_request = roce_check_request,
};

static enum refnic_op roce_fault_op(const struct sk_buff *skb, u32 offset)
{
	u8 opcode = U8_MAX;
	u16 flags;

	skb_copy_bits(skb, offset, &opcode, sizeof(opcode));
	flags = roce_opcode_flags[opcode];
	if (flags & ROCE_SEND)
		return REFNIC_OP_SEND;
	if (flags & ROCE_WRITE)
		return REFNIC_OP_WRITE;
	if (flags & ROCE_READ)
		return REFNIC_OP_READ;
	if (flags & ROCE_ATOMIC)
		return REFNIC_OP_ATOMIC;
	if (flags & ROCE_PLACEMENT)
		return flags & ROCE_FETH ? REFNIC_OP_FLUSH : REFNIC_OP_ATOMIC_WRITE;
	return flags ? REFNIC_OP_ACK : REFNIC_OP_OTHER;
}

/* A clone may share the bytes. Returns false if there is no memory for a copy of them. */
static bool roce_fault_corrupt(struct sk_buff *skb, u32 at)
{
	if (skb_ensure_writable(skb, at + 1))
		return false;
	skb->data[at] ^= 1;
	return true;
}

/* As a switch does, this leaves a packet alone that is not ECN-capable. */
static void roce_fault_mark(struct sk_buff *skb)
{
	if (!skb_unclone(skb, GFP_ATOMIC))
		INET_ECN_set_ce(skb);
}

/* An outgoing packet may have been delayed, so its route is looked up only now. */
static void roce_fault_transmit(struct roce_qp *qp, struct sk_buff *skb)
{
	struct roce_route route = {};
	struct roce_path path;
	enum roce_counter why;

	memcpy(&path, skb->cb, sizeof(path));
	memset(skb->cb, 0, sizeof(path));
	why = roce_route_get(&route, qp->ibqp->device, &path);
	if (why) {
		roce_drop(qp->ibqp->device, why, 1);
		kfree_skb(skb);
		return;
	}
	roce_tx_transmit(skb, &route);
	roce_route_forget(&route);
}

/* Sends or receives @skb, unless it is NULL. */
static void roce_fault_pass(struct roce_qp *qp, enum refnic_direction way, struct sk_buff *skb)
{
	if (skb && way == REFNIC_IN)
		roce_qp_receive_skb(qp, skb);
	else if (skb)
		roce_fault_transmit(qp, skb);
}

/* Consumes @skb, whose one packet lies from @offset to @end. */
static void roce_fault_apply(struct roce_qp *qp, enum refnic_direction way, struct sk_buff *skb,
			     u32 offset, u32 end)
{
	enum refnic_op op = roce_fault_op(skb, offset);
	bool drop = refnic_inject(qp->ibqp, ROCE_FAULT_DROP, op, way, NULL);
	bool duplicate = refnic_inject(qp->ibqp, ROCE_FAULT_DUPLICATE, op, way, NULL);
	bool reorder = refnic_inject(qp->ibqp, ROCE_FAULT_REORDER, op, way, NULL);
	struct sk_buff *overtaken = qp->delayed[way].skb;

	if (refnic_inject(qp->ibqp, ROCE_FAULT_CORRUPT, op, way, NULL))
		drop |= !roce_fault_corrupt(skb, end - ROCE_ICRC_SIZE - 1);
	if (refnic_inject(qp->ibqp, ROCE_FAULT_MARK, op, way, NULL))
		roce_fault_mark(skb);
	if (drop) {
		roce_drop(qp->ibqp->device, ROCE_DROP_INJECTED, 1);
		kfree_skb(skb);
		return;
	}

	qp->delayed[way].skb = reorder ? skb : NULL;
	qp->delayed[way].until = jiffies + ROCE_REORDER_TICKS;
	roce_fault_pass(qp, way, duplicate ? pskb_copy(skb, GFP_ATOMIC) : NULL);
	if (reorder)
		refnic_engine_kick_at(qp->ibqp, qp->delayed[way].until);
	else
		roce_fault_pass(qp, way, skb);
	roce_fault_pass(qp, way, overtaken);
}

/* Takes the place of roce_qp_receive_skb(). */
unsigned int roce_debug_receive(struct roce_qp *qp, struct sk_buff *skb)
{
	roce_fault_apply(qp, REFNIC_IN, skb, roce_skb_cb(skb)->offset, roce_skb_cb(skb)->end);
	return 1;
}

/* Takes the place of roce_tx_transmit(). It never fails, or the rules would see @skb twice. */
int roce_debug_transmit(struct roce_qp *qp, struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(qp->path) > sizeof(skb->cb));
	memcpy(skb->cb, &qp->path, sizeof(qp->path));
	roce_fault_apply(qp, REFNIC_OUT, skb, skb_headlen(skb), skb->len);
	return 0;
}

/* Passes on the delayed packets that nothing has overtaken, even if their rule has gone. */
void roce_debug_run(struct roce_qp *qp)
{
	for (enum refnic_direction way = REFNIC_IN; way <= REFNIC_OUT; way++) {
		struct sk_buff *skb = qp->delayed[way].skb;

		if (skb && time_before(jiffies, qp->delayed[way].until)) {
			refnic_engine_kick_at(qp->ibqp, qp->delayed[way].until);
		} else if (skb) {
			qp->delayed[way].skb = NULL;
			roce_fault_pass(qp, way, skb);
		}
	}
}

void roce_debug_purge(struct roce_qp *qp)
{
	kfree_skb(qp->delayed[REFNIC_IN].skb);
	kfree_skb(qp->delayed[REFNIC_OUT].skb);
	memset(qp->delayed, 0, sizeof(qp->delayed));
}
