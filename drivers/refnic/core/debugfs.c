// SPDX-License-Identifier: GPL-2.0
/*
 * refnic/DEVICE/{faults,checks} in debugfs.
 *
 * They behave as files do under the shell's > and >>, except that what they held
 * stays until a write has been accepted.
 */

#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "core.h"

struct refnic_control {
	int (*write)(struct refnic_dev *dev, char *text, bool append);
	void (*print)(struct seq_file *out, struct refnic_dev *dev);
};

/* For one open file. */
struct refnic_session {
	const struct refnic_control *control;
	struct refnic_dev *dev;
	bool append;
	bool empties;			/* it was truncated, and nothing has been written */
};

static struct dentry *refnic_debugfs_root;

static int refnic_faults_write(struct refnic_dev *dev, char *text, bool append)
{
	struct refnic_rules *rules __free(kfree) = kmalloc(sizeof(*rules), GFP_KERNEL);

	if (!rules)
		return -ENOMEM;
	return refnic_rules_parse(dev, rules, text) ?: refnic_inject_set(dev, rules, append);
}

/* The device stays for as long as the file is held, and may be gone otherwise. */
static int refnic_control_apply(struct file *file, char *text)
{
	struct refnic_session *session = ((struct seq_file *)file->private_data)->private;
	int err = debugfs_file_get(file->f_path.dentry);

	if (err)
		return err;
	mutex_lock(&session->dev->debug_mutex);
	err = session->control->write(session->dev, text, session->append);
	session->append |= !err;
	session->empties = false;
	mutex_unlock(&session->dev->debug_mutex);
	debugfs_file_put(file->f_path.dentry);
	return err;
}

static ssize_t refnic_control_write(struct kiocb *iocb, struct iov_iter *from)
{
	char *text __free(kfree) = kzalloc(SZ_4K + 1, GFP_KERNEL);
	size_t len = iov_iter_count(from);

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
	const struct refnic_session *session = out->private;
	int err = debugfs_file_get(out->file->f_path.dentry);

	if (err)
		return err;
	mutex_lock(&session->dev->debug_mutex);
	session->control->print(out, session->dev);
	mutex_unlock(&session->dev->debug_mutex);
	debugfs_file_put(out->file->f_path.dentry);
	return 0;
}

static int refnic_control_open(struct file *file, const struct refnic_control *control)
{
	struct refnic_session *session = kmalloc(sizeof(*session), GFP_KERNEL);
	int err;

	if (!session)
		return -ENOMEM;
	*session = (struct refnic_session) {
		.control = control,
		.dev = file_inode(file)->i_private,
		.append = file->f_flags & O_APPEND,
		.empties = (file->f_flags & O_TRUNC) && (file->f_mode & FMODE_WRITE),
	};
	err = single_open(file, refnic_control_show, session);
	if (err)
		kfree(session);
	return err;
}

static int refnic_control_release(struct inode *inode, struct file *file)
{
	struct refnic_session *session = ((struct seq_file *)file->private_data)->private;
	char nothing[] = "";

	if (session->empties)
		refnic_control_apply(file, nothing);
	kfree(session);
	return single_release(inode, file);
}

static int refnic_faults_open(struct inode *inode, struct file *file)
{
	static const struct refnic_control faults = { refnic_faults_write, refnic_inject_print };

	return refnic_control_open(file, &faults);
}

static int refnic_checks_open(struct inode *inode, struct file *file)
{
	static const struct refnic_control checks = { refnic_check_write, refnic_check_print };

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
static const struct file_operations refnic_checks_fops = REFNIC_CONTROL_FOPS(refnic_checks_open);

/* debugfs's own guard does not pass on write_iter, which a test in the kernel needs. */
int refnic_debugfs_add(struct ib_device *ibdev)
{
	struct refnic_dev *dev = to_refnic_dev(ibdev);

	/* ib_core calls again whenever the device moves to another namespace. */
	if (dev->debugfs)
		return 0;

	dev->debugfs = debugfs_create_dir(dev_name(&ibdev->dev), refnic_debugfs_root);
	debugfs_create_file_unsafe("faults", 0600, dev->debugfs, dev, &refnic_faults_fops);
	debugfs_create_file_unsafe("checks", 0600, dev->debugfs, dev, &refnic_checks_fops);
	return 0;
}

/* Also for a device that was never added. */
void refnic_debugfs_remove(struct refnic_dev *dev)
{
	debugfs_remove(dev->debugfs);
	guard(mutex)(&dev->debug_mutex);
	refnic_inject_set(dev, NULL, false);
	refnic_check_set(dev, 0);
}

void __init refnic_debugfs_init(void)
{
	refnic_debugfs_root = debugfs_create_dir(KBUILD_MODNAME, NULL);
}

void refnic_debugfs_exit(void)
{
	debugfs_remove(refnic_debugfs_root);
}
