// SPDX-License-Identifier: GPL-2.0
/*
 * Test only: log the events of each RDMA device and its ports, as a consumer gets
 * them. sysfs and "rdma link" ask the driver, and so cannot show a missing one.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <rdma/ib_verbs.h>

static struct ib_client client;

static void watch_log(struct ib_event_handler *handler, struct ib_event *event)
{
	pr_info("%s: %s\n", dev_name(&event->device->dev), ib_event_msg(event->event));
}

static int watch_add(struct ib_device *device)
{
	struct ib_event_handler *handler = kmalloc(sizeof(*handler), GFP_KERNEL);

	if (!handler)
		return -ENOMEM;

	INIT_IB_EVENT_HANDLER(handler, device, watch_log);
	ib_set_client_data(device, &client, handler);
	ib_register_event_handler(handler);
	return 0;
}

static void watch_remove(struct ib_device *device, void *handler)
{
	ib_unregister_event_handler(handler);
	kfree(handler);
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = watch_add,
	.remove = watch_remove,
};

module_driver(client, ib_register_client, ib_unregister_client);

MODULE_DESCRIPTION("Test only: log the events of RDMA devices");
MODULE_LICENSE("GPL");
