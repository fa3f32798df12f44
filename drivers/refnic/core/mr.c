// SPDX-License-Identifier: GPL-2.0
/*
 * Memory regions: allocation and deregistration.
 *
 * A DMA MR and the MR of a process are valid from birth, and keep their memory. map.c gives the
 * others theirs.
 */

#include <linux/scatterlist.h>
#include <rdma/ib_umem.h>

#include "../debug/hooks.h"
#include "odp.h"

/* These flags of a process say what kind of MR it wants, and grant nothing. */
#define REFNIC_KIND_FLAGS	(IB_ZERO_BASED | IB_ACCESS_ON_DEMAND | IB_ACCESS_HUGETLB)

bool refnic_access_valid(int access)
{
	if (access & ~(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_MW_BIND | REFNIC_PEER_ACCESS |
		       IB_ACCESS_OPTIONAL))
		return false;
	return (access & IB_ACCESS_LOCAL_WRITE) ||
	       !(access & (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC));
}

static void refnic_mr_free(struct refnic_mr *mr)
{
	refnic_object_put(mr->ibmr.device, REFNIC_MR);
	if (refnic_mr_on_demand(mr))
		refnic_odp_destroy(mr);
	ib_umem_release(mr->umem);
	kvfree(mr->pages);
	kvfree(mr->tables);
	kfree_rcu(mr, rcu);
}

/* Mapping must not allocate, so an MR has room for both its active and its staged list. */
static int refnic_mr_alloc_tables(struct refnic_mr *mr, u32 max_data, u32 max_meta)
{
	size_t entry = mr->ibmr.type == IB_MR_TYPE_MEM_REG ? sizeof(void *) : sizeof(struct kvec);
	size_t size = (max_data + max_meta) * entry;

	static_assert(sizeof(struct refnic_segment) == sizeof(struct kvec));
	mr->tables = kvmalloc_array(2, size, GFP_KERNEL);
	if (!mr->tables)
		return -ENOMEM;

	mr->max_data = max_data;
	mr->max_meta = max_meta;
	mr->active.vec = mr->tables;
	mr->staged.vec = mr->tables + size;
	return 0;
}

static struct refnic_mr *refnic_mr_new(struct ib_pd *pd, enum ib_mr_type type)
{
	struct refnic_mr *mr;

	if (refnic_object_get(pd->device, REFNIC_MR))
		return NULL;
	mr = kzalloc(sizeof(*mr), pd->uobject ? GFP_KERNEL_ACCOUNT : GFP_KERNEL);
	if (!mr) {
		refnic_object_put(pd->device, REFNIC_MR);
		return NULL;
	}

	/* ib_core sets these too, but only after a peer could have found the MR. */
	mr->ibmr.device = pd->device;
	mr->ibmr.pd = pd;
	mr->ibmr.type = type;
	mr->key.pd = pd;
	mr->key.mr = mr;
	spin_lock_init(&mr->lock);
	return mr;
}

/* Gives @mr its key, or frees it if @err says that it could not be filled in. */
static struct ib_mr *refnic_mr_finish(struct refnic_mr *mr, int err)
{
	err = err ?: refnic_key_insert(&mr->key);
	if (err) {
		refnic_mr_free(mr);
		return ERR_PTR(err);
	}
	mr->ibmr.lkey = mr->key.value;
	mr->ibmr.rkey = mr->key.value;
	return &mr->ibmr;
}

/* An MR that gets its memory and its rights by registration. */
static struct ib_mr *refnic_mr_create(struct ib_pd *pd, enum ib_mr_type type, u32 max_data,
				      u32 max_meta)
{
	u32 limit = to_refnic_dev(pd->device)->limits.page_list;
	struct refnic_mr *mr;

	if (max_data > limit || max_meta > limit)
		return ERR_PTR(refnic_refuse(pd->device, "an MR of %u entries: the limit is %u",
					     max(max_data, max_meta), limit));

	mr = refnic_mr_new(pd, type);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->key.fast_reg = true;
	return refnic_mr_finish(mr, refnic_mr_alloc_tables(mr, max_data, max_meta));
}

/* A key serves only its own PD, and ib_core makes no DMA MR in that of a process. */
struct ib_mr *refnic_get_dma_mr(struct ib_pd *pd, int access)
{
	struct refnic_mr *mr;

	if (!refnic_access_valid(access))
		return ERR_PTR(-EINVAL);

	mr = refnic_mr_new(pd, IB_MR_TYPE_DMA);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	/* Every QP of the PD uses this key, so its lock would bounce between their CPUs. */
	mr->key.lockless = true;
	mr->key.state = REFNIC_KEY_VALID;
	mr->key.access = access;
	mr->key.length = ULONG_MAX;
	return refnic_mr_finish(mr, 0);
}

struct ib_mr *refnic_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_sg)
{
	if (type != IB_MR_TYPE_MEM_REG && type != IB_MR_TYPE_SG_GAPS)
		return ERR_PTR(-EINVAL);
	if (type == IB_MR_TYPE_SG_GAPS && !to_refnic_dev(pd->device)->limits.gaps)
		return ERR_PTR(refnic_refuse(pd->device, "an MR with gaps needs IBK_SG_GAPS_REG"));
	return refnic_mr_create(pd, type, max_sg, 0);
}

struct ib_mr *refnic_alloc_mr_integrity(struct ib_pd *pd, u32 max_data, u32 max_meta)
{
	if (!to_refnic_dev(pd->device)->limits.signature)
		return ERR_PTR(-EOPNOTSUPP);
	return refnic_mr_create(pd, IB_MR_TYPE_INTEGRITY, max_data, max_meta);
}

static int refnic_mr_pin(struct refnic_mr *mr, u64 start)
{
	struct sg_page_iter iter;
	struct ib_umem *umem;
	size_t count = 0;

	/* A window can write only where its MR can, so read-only pages will do for it. */
	umem = ib_umem_get_va(mr->ibmr.device, start, mr->key.length,
			      mr->key.access & ~IB_ACCESS_MW_BIND);
	if (IS_ERR(umem)) {
		ibdev_notice_ratelimited(mr->ibmr.device, "%s: cannot pin %llu bytes: %s\n",
					 current->comm, mr->key.length,
					 PTR_ERR(umem) == -ENOMEM || PTR_ERR(umem) == -EPERM ?
					 "RLIMIT_MEMLOCK or the host's memory is used up" :
					 "they are not mapped for this access");
		return PTR_ERR(umem);
	}

	mr->umem = umem;
	mr->pages = kvmalloc_array(ib_umem_num_pages(umem), sizeof(*mr->pages),
				   GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!mr->pages)
		return -ENOMEM;
	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0) {
		struct page *page = sg_page_iter_page(&iter);

		mr->pages[count++] = page;
		mr->dax |= is_zone_device_page(page);
		mr->persistent = mr->persistent && refnic_page_is_persistent(page);
	}
	return 0;
}

static int refnic_mr_check_user_access(struct ib_device *ibdev, int access)
{
	if (!refnic_access_valid(access & ~REFNIC_KIND_FLAGS))
		return refnic_refuse(ibdev, "access %#x is unknown, or lacks local write", access);
	return 0;
}

static int refnic_mr_check_persistent(const struct refnic_mr *mr, int access)
{
	if ((access & IB_ACCESS_FLUSH_PERSISTENT) && !READ_ONCE(mr->persistent))
		return refnic_refuse(mr->ibmr.device,
				     "IB_ACCESS_FLUSH_PERSISTENT needs persistent memory");
	return 0;
}

/* Gives the MR of a process its memory. */
static int refnic_mr_attach(struct refnic_mr *mr, u64 start)
{
	mr->persistent = true;
	mr->page_offset = offset_in_page(start);
	if (!mr->key.length)
		return 0;
	/* ib_core has refused the flag if the device has no paging. */
	if (IS_ENABLED(CONFIG_INFINIBAND_ON_DEMAND_PAGING) &&
	    (mr->key.access & IB_ACCESS_ON_DEMAND))
		return refnic_odp_create(mr, start);
	return refnic_mr_pin(mr, start) ?: refnic_mr_check_persistent(mr, mr->key.access);
}

struct ib_mr *refnic_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				 int access, COMPAT_DMAH struct ib_udata *udata)
{
	struct refnic_mr *mr;

	if (access & IB_ZERO_BASED)
		iova = 0;
	if (refnic_mr_check_user_access(pd->device, access))
		return ERR_PTR(-EINVAL);
	if (length && length - 1 > U64_MAX - iova)
		return ERR_PTR(refnic_refuse(pd->device, "an MR passes the last address"));

	/*
	 * ib_core would map the pages. Nothing would sync their bounce buffers, and DMA debugging
	 * would warn of two MRs in one page.
	 */
	if (to_refnic_dev(pd->device)->dma) {
		ibdev_notice_ratelimited(pd->device,
					 "%s: real_dma is for kernel consumers: use a link without it\n",
					 current->comm);
		return ERR_PTR(-EOPNOTSUPP);
	}
	if (refnic_hook_fail_map(pd->device))
		return ERR_PTR(-ENOMEM);

	mr = refnic_mr_new(pd, IB_MR_TYPE_USER);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->key.state = REFNIC_KEY_VALID;
	mr->key.access = access;
	mr->key.iova = iova;
	mr->key.length = length;
	return refnic_mr_finish(mr, refnic_mr_attach(mr, start));
}

/* ib_uverbs also meets this when it closes a context, and tries again after the windows. */
static int refnic_mr_refuse_bound(const struct refnic_mr *mr)
{
	return refnic_refuse(mr->ibmr.device, "MR %#x stays as it is until its windows are unbound",
			     mr->key.value);
}

/* Fails if a window is bound to the MR. */
static bool refnic_mr_set(struct refnic_mr *mr, struct ib_pd *pd, int access)
{
	unsigned long flags;
	bool unbound;

	spin_lock_irqsave(&mr->lock, flags);
	unbound = !mr->windows;
	if (unbound) {
		WRITE_ONCE(mr->key.pd, pd);
		WRITE_ONCE(mr->key.access, access);
	}
	spin_unlock_irqrestore(&mr->lock, flags);
	return unbound;
}

/*
 * A copy checks the PD and the rights one after the other, and must not pair the old of one with
 * the new of the other. So the PD changes between two grace periods, in which the key has only the
 * rights that are both old and new, and can gain no window.
 */
static int refnic_mr_change(struct refnic_mr *mr, struct ib_pd *pd, int access)
{
	int between = mr->key.access & access & ~IB_ACCESS_MW_BIND;

	if (!refnic_mr_set(mr, mr->key.pd, between))
		return refnic_mr_refuse_bound(mr);
	synchronize_rcu_expedited();
	refnic_mr_set(mr, pd, between);
	synchronize_rcu_expedited();
	refnic_mr_set(mr, pd, access);
	return 0;
}

/* Changes the PD and the rights in place. The key and the memory stay, so success is NULL. */
struct ib_mr *refnic_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				   int access, struct ib_pd *pd, struct ib_udata *udata)
{
	struct refnic_mr *mr = to_refnic_mr(ibmr);

	if (flags & ~(IB_MR_REREG_PD | IB_MR_REREG_ACCESS))
		return ERR_PTR(-EOPNOTSUPP);
	if (!(flags & IB_MR_REREG_ACCESS))
		access = mr->key.access;
	else if (refnic_mr_check_user_access(ibmr->device, access) ||
		 refnic_mr_check_persistent(mr, access))
		return ERR_PTR(-EINVAL);
	if ((access & IB_ACCESS_LOCAL_WRITE) && mr->umem && !mr->umem->writable) {
		ibdev_notice_ratelimited(ibmr->device, "%s: the MR was pinned only for reading\n",
					 current->comm);
		return ERR_PTR(-EACCES);
	}

	access = (access & ~REFNIC_KIND_FLAGS) | (mr->key.access & REFNIC_KIND_FLAGS);
	return ERR_PTR(refnic_mr_change(mr, flags & IB_MR_REREG_PD ? pd : mr->key.pd, access));
}

/* Fails if a window is bound to the MR, and otherwise none will be. */
static bool refnic_mr_close(struct refnic_mr *mr)
{
	unsigned long flags;

	spin_lock_irqsave(&mr->lock, flags);
	mr->closed = !mr->windows;
	spin_unlock_irqrestore(&mr->lock, flags);
	return mr->closed;
}

int refnic_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct refnic_mr *mr = to_refnic_mr(ibmr);

	if (!refnic_mr_close(mr))
		return refnic_mr_refuse_bound(mr);
	refnic_key_remove(&mr->key);
	refnic_mr_free(mr);
	return 0;
}
