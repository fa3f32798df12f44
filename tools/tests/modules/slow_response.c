// SPDX-License-Identifier: GPL-2.0
/* Test only: stall the CPU that has just given iscsid a PDU, as a busy hypervisor may. */

#include <linux/delay.h>
#include <linux/device.h>
#include <linux/kprobes.h>
#include <linux/module.h>

#define STALL_MS	300

static int stall(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	mdelay(STALL_MS);
	return 0;
}

static struct kretprobe probe = {
	.kp.symbol_name = "iscsi_recv_pdu",
	.handler = stall,
};

module_driver(probe, register_kretprobe, unregister_kretprobe);

MODULE_DESCRIPTION("Test only: stall after each PDU for iscsid");
MODULE_LICENSE("GPL");
