// SPDX-License-Identifier: GPL-2.0
/* A weaker card on request. ib_core reads a device's limits once, so each link takes a copy. */

#include <linux/moduleparam.h>

#include "core.h"

static struct refnic_limits refnic_limits = {
	.sges = REFNIC_MAX_SGE,
	.page_list = REFNIC_MAX_MR_ENTRIES,
	.queue_depth = REFNIC_MAX_WR,
	.read_depth = REFNIC_MAX_READS,
	.signature = true,
	.remote_invalidate = true,
};

static int refnic_range_set(const char *text, const struct kernel_param *kp)
{
	const struct refnic_range *range = kp->arg;
	const struct kernel_param value = { .arg = range->value };
	int err = param_set_uint_minmax(text, &value, range->min, range->max);

	if (err)
		pr_notice("refnic: %s takes a number from %u to %u\n", kp->name, range->min,
			  range->max);
	return err;
}

static int refnic_range_get(char *text, const struct kernel_param *kp)
{
	const struct refnic_range *range = kp->arg;

	return sysfs_emit(text, "%u\n", *range->value);
}

const struct kernel_param_ops refnic_range_ops = {
	.set = refnic_range_set,
	.get = refnic_range_get,
};
EXPORT_SYMBOL_NS_GPL(refnic_range_ops, REFNIC_INTERNAL);

static struct refnic_range refnic_sges = { &refnic_limits.sges, 1, REFNIC_MAX_SGE };
module_param_cb(max_sge, &refnic_range_ops, &refnic_sges, 0644);
MODULE_PARM_DESC(max_sge, "SGEs in a request, for links added from now on (1 to the default, 32)");

static struct refnic_range refnic_pages = { &refnic_limits.page_list, 1, REFNIC_MAX_MR_ENTRIES };
module_param_cb(max_page_list, &refnic_range_ops, &refnic_pages, 0644);
MODULE_PARM_DESC(max_page_list, "Entries in an MR's list, likewise (1 to the default, 8192)");

static struct refnic_range refnic_depths = { &refnic_limits.queue_depth, 1, REFNIC_MAX_WR };
module_param_cb(max_queue_depth, &refnic_range_ops, &refnic_depths, 0644);
MODULE_PARM_DESC(max_queue_depth, "Requests in a queue, likewise (1 to the default, 32768)");

static struct refnic_range refnic_reads = { &refnic_limits.read_depth, 1, REFNIC_MAX_READS };
module_param_cb(max_read_depth, &refnic_range_ops, &refnic_reads, 0644);
MODULE_PARM_DESC(max_read_depth, "READs in flight each way, likewise (1 to the default, 128)");

module_param_named(signature, refnic_limits.signature, bool, 0644);
MODULE_PARM_DESC(signature, "Offer signature handover, likewise (default Y)");

module_param_named(remote_invalidate, refnic_limits.remote_invalidate, bool, 0644);
MODULE_PARM_DESC(remote_invalidate, "Offer SEND with invalidate, likewise (default Y)");

void refnic_limits_take(struct refnic_limits *limits)
{
	kernel_param_lock(THIS_MODULE);
	*limits = refnic_limits;
	kernel_param_unlock(THIS_MODULE);
}
