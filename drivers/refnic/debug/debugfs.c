// SPDX-License-Identifier: GPL-2.0
/*
 * refnic/DEVICE/{faults,places,checks} in debugfs.
 *
 * They behave as files do under the shell's > and >>, except that what they held
 * stays until a write has been accepted.
 */

#include <linux/debugfs.h>

#include "private.h"

struct refnic_control {
	int (*write)(struct refnic_dev *dev, char *text, bool append);
	void (*print)(struct seq_file *out, struct refnic_dev *dev);
};

struct refnic_open_file {
	const struct refnic_control *control;
	struct refnic_dev *dev;
	bool append;
	bool truncated;			/* and not written since, so closing empties it */
};

static struct dentry *refnic_debugfs_root;

static bool refnic_dev_debugging(const struct refnic_dev *dev)
{
	return dev->debug.faults || dev->debug.checks;
}

/* Each device that has a rule, a record or a check counts once in the static key. */
static int refnic_control_store(struct refnic_dev *dev, const struct refnic_control *control,
				char *text, bool append)
{
	bool before;
	int err;

	guard(mutex)(&dev->debug.mutex);
	before = refnic_dev_debugging(dev);
	err = control->write(dev, text, append);
	if (!before && refnic_dev_debugging(dev))
		static_branch_inc(&refnic_debugging);
	else if (before && !refnic_dev_debugging(dev))
		static_branch_dec(&refnic_debugging);
	return err;
}

/* An open file does not hold its device, but debugfs_file_get() does. */
static int refnic_control_apply(struct file *file, char *text)
{
	struct refnic_open_file *open = ((struct seq_file *)file->private_data)->private;
	int err = debugfs_file_get(file->f_path.dentry);

	if (err)
		return err;
	err = refnic_control_store(open->dev, open->control, text, open->append);
	open->append |= !err;
	debugfs_file_put(file->f_path.dentry);
	return err;
}

static ssize_t refnic_control_write(struct kiocb *iocb, struct iov_iter *from)
{
	char *text __free(kfree) = kzalloc(SZ_4K + 1, GFP_KERNEL);
	struct refnic_open_file *open = ((struct seq_file *)iocb->ki_filp->private_data)->private;
	size_t len = iov_iter_count(from);

	open->truncated = false;
	if (!text)
		return -ENOMEM;
	if (len > SZ_4K)
		return -E2BIG;
	if (!copy_from_iter_full(text, len, from))
		return -EFAULT;
	/* A NUL would hide the rest. No word has the byte that replaces it. */
	for (size_t i = 0; i < len; i++)
		text[i] = text[i] ?: '?';
	return refnic_control_apply(iocb->ki_filp, text) ?: (ssize_t)len;
}

static int refnic_control_show(struct seq_file *out, void *unused)
{
	const struct refnic_open_file *open = out->private;
	int err = debugfs_file_get(out->file->f_path.dentry);

	if (err)
		return err;
	mutex_lock(&open->dev->debug.mutex);
	open->control->print(out, open->dev);
	mutex_unlock(&open->dev->debug.mutex);
	debugfs_file_put(out->file->f_path.dentry);
	return 0;
}

static int refnic_control_open(struct file *file, const struct refnic_control *control)
{
	struct refnic_open_file *open = kmalloc(sizeof(*open), GFP_KERNEL);
	int err;

	if (!open)
		return -ENOMEM;
	*open = (struct refnic_open_file) {
		.control = control,
		.dev = file_inode(file)->i_private,
		.append = file->f_flags & O_APPEND,
		.truncated = (file->f_flags & O_TRUNC) && (file->f_mode & FMODE_WRITE),
	};
	err = single_open(file, refnic_control_show, open);
	if (err)
		kfree(open);
	return err;
}

static int refnic_control_release(struct inode *inode, struct file *file)
{
	struct refnic_open_file *open = ((struct seq_file *)file->private_data)->private;
	char nothing[] = "";

	if (open->truncated)
		refnic_control_apply(file, nothing);
	kfree(open);
	return single_release(inode, file);
}

static int refnic_faults_open(struct inode *inode, struct file *file)
{
	static const struct refnic_control faults = { refnic_rules_write, refnic_rules_print };

	return refnic_control_open(file, &faults);
}

static int refnic_places_open(struct inode *inode, struct file *file)
{
	static const struct refnic_control places = { refnic_places_write, refnic_places_print };

	return refnic_control_open(file, &places);
}

static int refnic_checks_open(struct inode *inode, struct file *file)
{
	static const struct refnic_control checks = { refnic_checks_write, refnic_checks_print };

	return refnic_control_open(file, &checks);
}

#define REFNIC_CONTROL_FOPS(opener) {		\
	.owner = THIS_MODULE,			\
	.open = (opener),			\
	.read_iter = seq_read_iter,		\
	.write_iter = refnic_control_write,	\
	.llseek = seq_lseek,			\
	.release = refnic_control_release,	\
}

static const struct file_operations refnic_faults_fops = REFNIC_CONTROL_FOPS(refnic_faults_open);
static const struct file_operations refnic_places_fops = REFNIC_CONTROL_FOPS(refnic_places_open);
static const struct file_operations refnic_checks_fops = REFNIC_CONTROL_FOPS(refnic_checks_open);

static void refnic_debugfs_rename(struct ib_device *ibdev, void *unused)
{
	struct dentry *dir = to_refnic_dev(ibdev)->debug.dir;
	const char *name = dev_name(&ibdev->dev);

	if (IS_ERR(dir) || !strcmp(dir->d_name.name, name))
		return;
	/* Later kernels let links in two namespaces have one name. */
	if (compat_debugfs_rename(dir, name))
		ibdev_notice(ibdev, "its folder in debugfs keeps the name %pd: another link has the new one\n",
			     dir);
}

/* The files are "unsafe" because debugfs's proxy lacks write_iter, which kernel_write() needs. */
static int refnic_debugfs_add(struct ib_device *ibdev)
{
	struct refnic_dev *dev = to_refnic_dev(ibdev);

	if (ibdev->ops.query_device != refnic_query_device)
		return -EOPNOTSUPP;

	/* ib_core calls again whenever the device moves to another namespace. */
	if (dev->debug.dir) {
		refnic_debugfs_rename(ibdev, NULL);
		return 0;
	}

	dev->debug.dir = debugfs_create_dir(dev_name(&ibdev->dev), refnic_debugfs_root);
	debugfs_create_file_unsafe("faults", 0600, dev->debug.dir, dev, &refnic_faults_fops);
	debugfs_create_file_unsafe("places", 0600, dev->debug.dir, dev, &refnic_places_fops);
	debugfs_create_file_unsafe("checks", 0600, dev->debug.dir, dev, &refnic_checks_fops);
	return 0;
}

/* ib_core tells only its clients of a new name. */
static struct ib_client refnic_debugfs_client = {
	.name = KBUILD_MODNAME,
	.add = refnic_debugfs_add,
	.rename = refnic_debugfs_rename,
};

void refnic_hook_add_link(struct refnic_dev *dev)
{
	mutex_init(&dev->debug.mutex);
	spin_lock_init(&dev->debug.lock);
}

/* Also for a device that was never registered. No write is running once the files are gone. */
void refnic_hook_remove_link(struct refnic_dev *dev)
{
	debugfs_remove(dev->debug.dir);
	if (refnic_dev_debugging(dev))
		static_branch_dec(&refnic_debugging);
}

/* Nothing reaches a hook of the device any more. */
void refnic_hook_release_link(struct refnic_dev *dev)
{
	kvfree(dev->debug.places);
	kvfree(dev->debug.sites);
}

int __init refnic_hook_init(void)
{
	int err;

	refnic_debugfs_root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	err = ib_register_client(&refnic_debugfs_client);
	if (err)
		debugfs_remove(refnic_debugfs_root);
	return err;
}

void refnic_hook_exit(void)
{
	ib_unregister_client(&refnic_debugfs_client);
	debugfs_remove(refnic_debugfs_root);
}
