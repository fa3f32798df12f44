// SPDX-License-Identifier: GPL-2.0
/* What ib_core's verbs.c leaves to its other files: one device, with one GID, and its debugfs. */

#define MAX_FILES	4

struct ib_device *registered_device;
struct ib_gid_attr source_gid;
void *source_gid_context;

static struct ib_client *first_client;
static struct debugfs_file {
	const char *name;
	struct inode inode;
} files[MAX_FILES];
static unsigned int nr_files;

struct ib_device *_ib_alloc_device(size_t size)
{
	struct ib_device *ibdev = kzalloc(size, GFP_KERNEL);
	static struct ib_port_data ports[2];

	ibdev->port_data = ports;
	return ibdev;
}

/* A member that is set already stays. */
void ib_set_device_ops(struct ib_device *ibdev, const struct ib_device_ops *ops)
{
	unsigned long *to = (void *)&ibdev->ops;
	const unsigned long *from = (const void *)ops;

	for (size_t i = 0; i < sizeof(*ops) / sizeof(*to); i++)
		to[i] = to[i] ?: from[i];
}

/* Only the client that makes the files in debugfs hears of a device. It is the first. */
int ib_register_client(struct ib_client *client)
{
	first_client = first_client ?: client;
	return 0;
}

int ib_register_device(struct ib_device *ibdev, const char *name, struct device *dma)
{
	registered_device = ibdev;
	nr_files = 0;
	ibdev->dev.init_name = name;
	refcount_set(&ibdev->refcount, 1);
	return ibdev->ops.get_port_immutable(ibdev, 1, &ibdev->port_data[1].immutable) ?:
	       ibdev->ops.query_device(ibdev, &ibdev->attrs, NULL) ?: first_client->add(ibdev);
}

void ib_unregister_device(struct ib_device *ibdev)
{
	registered_device = NULL;
	ibdev->ops.dealloc_driver(ibdev);
}

/* The driver drops the last reference. */
void put_device(struct device *device)
{
	kfree(container_of(device, struct ib_device, dev));
}

const struct ib_gid_attr *rdma_get_gid_attr(struct ib_device *ibdev, u32 port, int index)
{
	return index ? ERR_PTR(-EINVAL) : &source_gid;
}

struct net_device *rdma_read_gid_attr_ndev_rcu(const struct ib_gid_attr *attr)
{
	return &netdev;
}

int rdma_read_gid_l2_fields(const struct ib_gid_attr *attr, u16 *vlan_id, u8 *mac)
{
	*vlan_id = U16_MAX;
	return 0;
}

int rdma_translate_ip(const struct sockaddr *address, struct rdma_dev_addr *found)
{
	found->bound_dev_if = netdev.ifindex;
	return 0;
}

struct ib_umem *ib_umem_get(struct ib_device *ibdev, unsigned long start, size_t size, int access)
{
	struct ib_umem *umem = kzalloc(sizeof(*umem) + sizeof(struct scatterlist), GFP_KERNEL);
	struct scatterlist *sg = (void *)(umem + 1);

	umem->address = start;
	umem->iova = start;
	umem->length = size;
	umem->writable = ib_access_writable(access);
	umem->sgt_append.sgt = (struct sg_table) { sg, 1, 1 };
	sg_init_table(sg, 1);
	sg_set_page(sg, virt_to_page(start), PAGE_ALIGN(offset_in_page(start) + size), 0);
	return umem;
}

void ib_umem_release(struct ib_umem *umem)
{
	kfree(umem);
}

int rdma_user_mmap_entry_insert(struct ib_ucontext *context, struct rdma_user_mmap_entry *entry,
				size_t length)
{
	entry->ucontext = context;
	return 0;
}

void rdma_user_mmap_entry_remove(struct rdma_user_mmap_entry *entry)
{
	entry->ucontext->device->ops.mmap_free(entry);
}

struct dentry *debugfs_create_file_unsafe(const char *name, umode_t mode, struct dentry *parent,
					  void *data, const struct file_operations *fops)
{
	check(nr_files < MAX_FILES);
	files[nr_files].name = name;
	files[nr_files].inode.i_private = data;
	files[nr_files++].inode.i_fop = fops;
	return NULL;
}

static void open_debugfs(struct file *file, const char *name, unsigned int flags)
{
	struct debugfs_file *each = files;

	while (strcmp(each->name, name))
		check(++each < files + nr_files);
	*file = (struct file) { .f_inode = &each->inode, .f_flags = flags, .f_mode = FMODE_WRITE };
	check(!each->inode.i_fop->open(&each->inode, file));
}

/* As the shell's > does with O_TRUNC, and >> with O_APPEND. Returns 0 or an error. */
int write_debugfs(const char *name, const void *text, size_t size, unsigned int flags)
{
	struct kvec vec = { (void *)text, size };
	struct iov_iter iter;
	struct file file;
	ssize_t written;

	open_debugfs(&file, name, flags);
	iov_iter_kvec(&iter, ITER_SOURCE, &vec, 1, size);
	written = file.f_inode->i_fop->write_iter(&(struct kiocb) { .ki_filp = &file }, &iter);
	file.f_inode->i_fop->release(file.f_inode, &file);
	return min_t(ssize_t, written, 0);
}

/* Returns a string, for kfree(). */
char *read_debugfs(const char *name)
{
	static char shown[SZ_64K];
	struct seq_file *out;
	struct file file;
	char *text;

	open_debugfs(&file, name, 0);
	out = file.private_data;
	out->size = sizeof(shown);
	out->buf = shown;
	check(!out->op->show(out, NULL) && !seq_has_overflowed(out));
	text = kmemdup_nul(shown, out->count, GFP_KERNEL);
	out->buf = NULL;
	file.f_inode->i_fop->release(file.f_inode, &file);
	return text;
}
