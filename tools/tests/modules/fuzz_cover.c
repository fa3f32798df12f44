// SPDX-License-Identifier: GPL-2.0
/*
 * Test only: which blocks of the instrumented modules have run. KCOV follows
 * one task, but our parsers run in softirqs and work items.
 */

#include <linux/fs.h>
#include <linux/hash.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/vmalloc.h>

#include "fuzz_cover.h"

static u8 *blocks;

void notrace __sanitizer_cov_trace_pc(void)
{
	WRITE_ONCE(blocks[hash_long(_RET_IP_, FUZZ_COVER_BITS)], 1);
}
EXPORT_SYMBOL_GPL(__sanitizer_cov_trace_pc);

static int cover_mmap(struct file *file, struct vm_area_struct *vma)
{
	return remap_vmalloc_range(vma, blocks, vma->vm_pgoff);
}

static const struct file_operations cover_fops = {
	.owner = THIS_MODULE,
	.mmap = cover_mmap,
};

static struct miscdevice cover_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &cover_fops,
};

static int __init cover_init(void)
{
	int err;

	blocks = vmalloc_user(FUZZ_COVER_SIZE);
	err = blocks ? misc_register(&cover_device) : -ENOMEM;
	if (err)
		vfree(blocks);
	return err;
}
module_init(cover_init);

static void __exit cover_exit(void)
{
	misc_deregister(&cover_device);
	vfree(blocks);
}
module_exit(cover_exit);

MODULE_DESCRIPTION("Test only: coverage of our modules, for a fuzzer");
MODULE_LICENSE("GPL");
