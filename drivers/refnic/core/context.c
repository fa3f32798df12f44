// SPDX-License-Identifier: GPL-2.0
/*
 * What a process has open, and which QPs are its own.
 *
 * ib_uverbs follows wc->qp to the QP's number after the poll has returned, and
 * nothing keeps another thread from destroying the QP in between. So the
 * completions of a user's QP point at a label instead, which has the number
 * alone. Labels are used again, and freed only with the context.
 */

#include <linux/sched/signal.h>
#include <rdma/uverbs_ioctl.h>

#include "core.h"

struct refnic_label {
	struct ib_qp ibqp;
	struct refnic_context *context;
	struct list_head link;
};

int refnic_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	struct refnic_context *context = container_of(ibcontext, struct refnic_context, ibcontext);

	spin_lock_init(&context->lock);
	INIT_LIST_HEAD(&context->spare_labels);
	return 0;
}

/* ib_uverbs has destroyed all objects of the context. */
void refnic_dealloc_ucontext(struct ib_ucontext *ibcontext)
{
	struct refnic_context *context = container_of(ibcontext, struct refnic_context, ibcontext);
	struct refnic_label *label, *next;

	list_for_each_entry_safe(label, next, &context->spare_labels, link)
		kfree(label);
}

/*
 * No process maps anything of ours, so there is nothing to take back. That the
 * verb exists lets ib_uverbs remove a device without waiting for its users.
 */
void refnic_disassociate_ucontext(struct ib_ucontext *ibcontext)
{
}

static struct refnic_label *refnic_label_get(struct refnic_context *context)
{
	struct refnic_label *label;

	spin_lock(&context->lock);
	label = list_first_entry_or_null(&context->spare_labels, struct refnic_label, link);
	if (label)
		list_del(&label->link);
	spin_unlock(&context->lock);

	return label ?: kzalloc(sizeof(*label), GFP_KERNEL_ACCOUNT);
}

/* A kernel QP, which has no @udata, is its own label. */
int refnic_label_attach(struct refnic_qp *qp, struct ib_udata *udata)
{
	struct refnic_context *context;
	struct refnic_label *label;

	qp->label = &qp->ibqp;
	if (!udata)
		return 0;

	context = rdma_udata_to_drv_context(udata, struct refnic_context, ibcontext);
	label = refnic_label_get(context);
	if (!label)
		return -ENOMEM;
	label->context = context;
	qp->label = &label->ibqp;
	return 0;
}

void refnic_label_detach(struct refnic_qp *qp)
{
	struct refnic_label *label = container_of(qp->label, struct refnic_label, ibqp);

	if (qp->label == &qp->ibqp)
		return;

	spin_lock(&label->context->lock);
	list_add_tail(&label->link, &label->context->spare_labels);
	spin_unlock(&label->context->lock);
}

/* For modify_qp, whose caller has shown that it holds the QP. */
void refnic_qp_note_holder(struct refnic_qp *qp)
{
	struct pid *earlier = qp->holder;

	lockdep_assert_held(&qp->pause_mutex);

	WRITE_ONCE(qp->holder, get_pid(task_pid(current)));
	put_pid(earlier);
}
EXPORT_SYMBOL_NS_GPL(refnic_qp_note_holder, REFNIC_INTERNAL);

/*
 * Whether a task that gives only a QP's number may have the QP. A process may
 * have those that it made. A kernel consumer may run in a process too, as in a
 * mount, but then rdma_cm modifies the QP in that task just before it asks.
 */
bool refnic_qp_is_callers(const struct refnic_qp *qp)
{
	if (refnic_qp_is_user(qp))
		return same_thread_group(qp->ibqp.res.task, current);
	return (current->flags & PF_KTHREAD) || READ_ONCE(qp->holder) == task_pid(current);
}
EXPORT_SYMBOL_NS_GPL(refnic_qp_is_callers, REFNIC_INTERNAL);
