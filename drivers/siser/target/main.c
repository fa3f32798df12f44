// SPDX-License-Identifier: GPL-2.0
/* The module: its parameters, its log, and its place among LIO's transports. */

#include "sisert.h"

#include <linux/kobject.h>
#include <linux/module.h>

#include "compat.h"

#define SISERT_MIN_TABLESIZE	128
#define SISERT_MAX_TABLESIZE	4096

/* LIO asks for this module by name whenever a portal is switched to iSER. */
#define IN_TREE			"ib_isert"

struct workqueue_struct *sisert_wq;
struct workqueue_struct *sisert_slow_wq;

int sisert_debug_level;
module_param_named(debug_level, sisert_debug_level, int, 0644);
MODULE_PARM_DESC(debug_level, "1 logs connection events, 2 also every PDU received (default 0)");

bool sisert_pi_offload = true;
module_param_named(pi_offload, sisert_pi_offload, bool, 0644);
MODULE_PARM_DESC(pi_offload, "N makes new connections protect in software (default Y)");

static int sisert_set_tablesize(const char *value, const struct kernel_param *kp)
{
	int err = param_set_uint_minmax(value, kp, SISERT_MIN_TABLESIZE, SISERT_MAX_TABLESIZE);

	if (err)
		pr_notice("%s takes a number from %u to %u\n", kp->name, SISERT_MIN_TABLESIZE,
			  SISERT_MAX_TABLESIZE);
	return err;
}

static const struct kernel_param_ops sisert_tablesize_ops = {
	.set = sisert_set_tablesize,
	.get = param_get_uint,
};

unsigned int sisert_sg_tablesize = 256;
module_param_cb(sg_tablesize, &sisert_tablesize_ops, &sisert_sg_tablesize, 0644);
MODULE_PARM_DESC(sg_tablesize,
		 "Pages that a new connection moves at once; larger commands take several steps (128 to 4096, default 256)");

/* One limit for all the lines that peers can cause. */
bool sisert_may_log(void)
{
	static DEFINE_RATELIMIT_STATE(limit, DEFAULT_RATELIMIT_INTERVAL, SISERT_LOG_BURST);

	return __ratelimit(&limit);
}

static struct iscsit_transport sisert_transport = {
	.name			 = KBUILD_MODNAME,
	.transport_type		 = ISCSI_INFINIBAND,
	.rdma_shutdown		 = true,
	.priv_size		 = sizeof(struct sisert_cmd),
	.owner			 = THIS_MODULE,
	.iscsit_setup_np	 = sisert_setup_np,
	.iscsit_accept_np	 = sisert_accept_np,
	.iscsit_free_np		 = sisert_free_np,
	.iscsit_get_login_rx	 = sisert_get_login_rx,
	.iscsit_put_login_tx	 = sisert_put_login_tx,
	.iscsit_validate_params	 = sisert_validate_params,
	.iscsit_get_sup_prot_ops = sisert_get_sup_prot_ops,
	.iscsit_get_rx_pdu	 = sisert_get_rx_pdu,
	.iscsit_get_dataout	 = sisert_get_dataout,
	.iscsit_queue_data_in	 = sisert_queue_response,
	.iscsit_queue_status	 = sisert_queue_response,
	.iscsit_response_queue	 = sisert_response_queue,
	.iscsit_immediate_queue	 = sisert_immediate_queue,
	.iscsit_aborted_task	 = sisert_aborted_task,
	.iscsit_wait_conn	 = sisert_wait_conn,
	.iscsit_free_conn	 = sisert_free_conn,
};

/*
 * LIO accepts two transports of one type without a word, uses the older, and
 * has no exported way to ask which that is. So follow the other module.
 */
static bool sisert_in_tree_is_loaded(void)
{
#ifdef MODULE
	struct kobject *kobj = kset_find_obj(THIS_MODULE->mkobj.kobj.kset, IN_TREE);

	kobject_put(kobj);
	return kobj;
#else
	return false;
#endif
}

static int sisert_module_event(struct notifier_block *nb, unsigned long state, void *data)
{
#ifdef CONFIG_MODULES
	const struct module *module = data;

	if (strcmp(module->name, IN_TREE))
		return NOTIFY_DONE;

	if (state == MODULE_STATE_LIVE)
		pr_info("sisert serves iSER portals, as it was loaded before ib_isert; to change that, turn iser off on every portal and rmmod sisert\n");
	else if (state == MODULE_STATE_GOING)
		pr_info("sisert serves iSER portals, as ib_isert is gone\n");
#endif
	return NOTIFY_DONE;
}

static struct notifier_block sisert_module_notifier = {
	.notifier_call = sisert_module_event,
};

static int __init sisert_init(void)
{
	int err = -ENOMEM;

	/*
	 * Per CPU and of normal priority, like LIO's completion queue: one
	 * worker then carries a command from request to response.
	 */
	sisert_wq = alloc_workqueue("sisert", WQ_MEM_RECLAIM | WQ_PERCPU, 0);
	if (!sisert_wq)
		return err;

	sisert_slow_wq = alloc_workqueue("sisert_slow", WQ_UNBOUND, 0);
	if (!sisert_slow_wq)
		goto destroy_wq;

	err = register_module_notifier(&sisert_module_notifier);
	if (err)
		goto destroy_slow_wq;

	iscsit_register_transport(&sisert_transport);
	if (sisert_in_tree_is_loaded())
		pr_warn("ib_isert serves iSER portals, as it was loaded before sisert; to change that, turn iser off on every portal and rmmod ib_isert\n");
	return 0;

destroy_slow_wq:
	destroy_workqueue(sisert_slow_wq);
destroy_wq:
	destroy_workqueue(sisert_wq);
	return err;
}
module_init(sisert_init);

static void __exit sisert_exit(void)
{
	iscsit_unregister_transport(&sisert_transport);
	unregister_module_notifier(&sisert_module_notifier);
	/* Portals and LIO's connections pin the module; only releases are left. */
	destroy_workqueue(sisert_slow_wq);
	destroy_workqueue(sisert_wq);
}
module_exit(sisert_exit);

MODULE_DESCRIPTION("iSER target with T10-PI on any RDMA device");
MODULE_LICENSE("GPL");
MODULE_ALIAS(IN_TREE);
