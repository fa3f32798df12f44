// SPDX-License-Identifier: GPL-2.0
/* The link and its QPs. Each input has new ones, so that it does the same when it runs alone. */

#include "consumer.h"
#include "refnic/core/core.h"

/* For ib_create_qp_user(). */
#include <../drivers/infiniband/core/core_priv.h>

struct consumer consumer;

void link_add(const struct refnic_transport *transport, enum refnic_drop_in drop_in,
	      enum refnic_card card)
{
	static struct refnic_link_type type = { .ops.type = "fuzz" };

	type.transport = transport;
	type.drop_in = drop_in;
	if (!(refnic_cards[card].node_types & BIT(transport->node_type)))
		card = REFNIC_CARD_NONE;
	set_parameter("card", refnic_card_names[card]);
	set_parameter("phase", "setup");
	check(!refnic_link_add(&type, "fuzz", &netdev));
	consumer = (struct consumer) { registered_device };
}

void link_remove(void)
{
	struct ib_device *device = consumer.device;

	if (source_gid.device)
		device->ops.del_gid(&source_gid, &source_gid_context);
	source_gid.device = NULL;
	for (enum refnic_object kind = 0; kind < REFNIC_OBJECT_KINDS; kind++)
		check(!atomic_read(&to_refnic_dev(device)->objects[kind]));
	unregister_netdev(&netdev);
	check(!registered_device);
}

static struct ib_qp *qp_create(enum qp_kind kind)
{
	static const enum ib_qp_type types[] = { IB_QPT_RC, IB_QPT_UC, IB_QPT_UD, IB_QPT_GSI };
	const struct ib_device_attr *limits = &consumer.device->attrs;
	struct ib_qp_init_attr attr = {
		.send_cq = consumer.cq,
		.recv_cq = consumer.cq,
		.srq = kind == QP_RC ? consumer.srq : NULL,
		.cap.max_send_wr = QUEUE_DEPTH,
		.cap.max_recv_wr = QUEUE_DEPTH,
		.cap.max_send_sge = MAX_SGES,
		.cap.max_recv_sge = min(MAX_SGES, limits->max_recv_sge),
		.cap.max_inline_data = 48,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = types[kind],
		.port_num = REFNIC_PORT,
	};
	static struct ib_uobject uobject;
	struct ib_qp *qp;

	if (consumer.udata && kind == QP_GSI)
		return NULL;
	if (!consumer.udata && (limits->kernel_cap_flags & IBK_INTEGRITY_HANDOVER))
		attr.create_flags = IB_QP_CREATE_INTEGRITY_EN;
	qp = consumer.udata ? ib_create_qp_user(consumer.device, consumer.pd, &attr, consumer.udata,
						(void *)&uobject, NULL) :
			      ib_create_qp(consumer.pd, &attr);
	if (qp == ERR_PTR(-EOPNOTSUPP) && kind != QP_RC)
		return NULL;
	checked(qp)->qp_context = (void *)kind;
	if (consumer.udata)
		ib_qp_usecnt_inc(qp);
	return qp;
}

void qps_create(void)
{
	for (enum qp_kind kind = 0; kind < QP_KINDS; kind++)
		consumer.qps[kind] = qp_create(kind);
}

void qps_destroy(void)
{
	for (enum qp_kind kind = 0; kind < QP_KINDS; kind++)
		if (consumer.qps[kind])
			check(!ib_destroy_qp_user(consumer.qps[kind], consumer.udata));
	check(!consumer.ah || !rdma_destroy_ah_user(consumer.ah, 0, consumer.udata));
}

struct ib_qp *take_qp(void)
{
	static const enum qp_kind kinds[] = {
		QP_RC, QP_RC, QP_RC, QP_RC, QP_RC, QP_RC, QP_UC, QP_UC, QP_UD, QP_GSI,
	};

	return consumer.qps[take_one_of(kinds)] ?: consumer.qps[QP_RC];
}

int move_qp(struct ib_qp *qp, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state, .en_sqd_async_notify = true };
	bool drains = state == IB_QPS_SQD && refnic_qp_state(qp) == IB_QPS_RTS;

	return qp->device->ops.modify_qp(qp, &attr,
					 IB_QP_STATE | (drains ? IB_QP_EN_SQD_ASYNC_NOTIFY : 0),
					 NULL);
}

void step_modify_qp(void)
{
	static const enum ib_qp_state states[] = { IB_QPS_RTS, IB_QPS_RTS, IB_QPS_SQD, IB_QPS_ERR };
	struct ib_qp *qp = take_qp();

	move_qp(qp, take_one_of(states));
}

/* Lets the engines do all that they can without waiting. */
void settle(void)
{
	run_work();
	if (!consumer.udata)
		consumer_poll();
}

/* From a microsecond to a minute. */
void step_wait(void)
{
	pass_time(NSEC_PER_USEC << take_u8() % 27);
	settle();
}
