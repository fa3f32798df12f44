// SPDX-License-Identifier: GPL-2.0
/*
 * What iw_cm holds in place of a QP.
 *
 * iw_cm keeps its QP until it has handled the connection's last event, and
 * ib_core frees a QP as soon as it has been destroyed. Waiting for iw_cm there
 * would deadlock with a consumer that holds a lock which its handler needs for an
 * earlier event. So iw_cm gets an object of its own, which may outlive the QP. All
 * that it ever does with one is ib_modify_qp().
 *
 * iw_cm_disconnect() makes that call without a reference, so a stand-in stays one
 * until the module is unloaded. It is reused only after many others.
 */

#include "iwarp.h"

#define IWARP_SPARE_STANDINS	64

struct iwarp_standin {
	struct ib_qp ibqp;
	struct kref ref;
	struct mutex lock;		/* for @qp; held while that is in use */
	struct iwarp_qp *qp;
	struct list_head spare;
};

/* For the two below. */
static DEFINE_SPINLOCK(spare_lock);
static LIST_HEAD(spare_standins);
static unsigned int spare_count;

static struct iwarp_standin *to_standin(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct iwarp_standin, ibqp);
}

static struct iwarp_standin *iwarp_standin_reuse(void)
{
	struct iwarp_standin *standin = NULL;

	spin_lock_irq(&spare_lock);
	if (spare_count > IWARP_SPARE_STANDINS) {
		standin = list_first_entry(&spare_standins, struct iwarp_standin, spare);
		list_del(&standin->spare);
		spare_count--;
	}
	spin_unlock_irq(&spare_lock);
	return standin;
}

static struct iwarp_standin *iwarp_standin_alloc(void)
{
	struct iwarp_standin *standin = kzalloc(sizeof(*standin), GFP_KERNEL);

	if (!standin)
		return NULL;

	standin->ibqp.real_qp = &standin->ibqp;
	standin->ibqp.qp_type = IB_QPT_DRIVER;
	mutex_init(&standin->lock);
	return standin;
}

int iwarp_standin_create(struct iwarp_qp *qp)
{
	struct iwarp_standin *standin = iwarp_standin_reuse() ?: iwarp_standin_alloc();

	if (!standin)
		return -ENOMEM;

	standin->ibqp.device = qp->base.ibqp.device;
	kref_init(&standin->ref);
	qp->standin = &standin->ibqp;
	guard(mutex)(&standin->lock);
	standin->qp = qp;
	return 0;
}

bool iwarp_is_standin(const struct ib_qp *ibqp)
{
	return ibqp->qp_type == IB_QPT_DRIVER;
}

void iwarp_standin_get(struct ib_qp *ibqp)
{
	kref_get(&to_standin(ibqp)->ref);
}

static void iwarp_standin_retire(struct kref *ref)
{
	unsigned long flags;

	spin_lock_irqsave(&spare_lock, flags);
	list_add_tail(&container_of(ref, struct iwarp_standin, ref)->spare, &spare_standins);
	spare_count++;
	spin_unlock_irqrestore(&spare_lock, flags);
}

void iwarp_standin_put(struct ib_qp *ibqp)
{
	kref_put(&to_standin(ibqp)->ref, iwarp_standin_retire);
}

/* Makes the caller the owner of the QP's engine. Returns NULL if the QP has gone. */
struct iwarp_qp *iwarp_standin_enter(struct ib_qp *ibqp)
{
	struct iwarp_standin *standin = to_standin(ibqp);

	mutex_lock(&standin->lock);
	if (!standin->qp) {
		mutex_unlock(&standin->lock);
		return NULL;
	}
	refnic_engine_pause(&standin->qp->base);
	return standin->qp;
}

void iwarp_standin_leave(struct iwarp_qp *qp)
{
	refnic_engine_resume(&qp->base);
	mutex_unlock(&to_standin(qp->standin)->lock);
}

/* On return nobody is using the QP through its stand-in, and nobody will. */
void iwarp_standin_orphan(struct iwarp_qp *qp)
{
	struct iwarp_standin *standin = to_standin(qp->standin);

	scoped_guard(mutex, &standin->lock)
		standin->qp = NULL;
	iwarp_standin_put(qp->standin);
}

/* No device is left, and so no connection. */
void iwarp_standin_exit(void)
{
	struct iwarp_standin *standin, *next;

	list_for_each_entry_safe(standin, next, &spare_standins, spare)
		kfree(standin);
}
