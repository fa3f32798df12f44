// SPDX-License-Identifier: GPL-2.0
/*
 * Memory regions as their consumer sees them: allocation, mapping and status.
 *
 * The device uses virtual DMA, so a DMA address is a kernel pointer. A mapping
 * only fills the staged table. It reaches no key until key.c registers it. The MR
 * of a process is valid from birth, and never changes.
 */

#include <linux/scatterlist.h>
#include <rdma/ib_umem.h>

#include "core.h"

/* They grant nothing: there are no windows, and the size of a page does not matter. */
#define REFNIC_IDLE_ACCESS	(IB_ACCESS_MW_BIND | IB_ACCESS_HUGETLB)

bool refnic_access_valid(int access)
{
	if (access & ~(IB_ACCESS_LOCAL_WRITE | REFNIC_REMOTE_ACCESS | IB_ACCESS_OPTIONAL))
		return false;
	return (access & IB_ACCESS_LOCAL_WRITE) ||
	       !(access & (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC));
}

static void refnic_mr_free(struct refnic_mr *mr)
{
	refnic_object_put(mr->ibmr.device, REFNIC_MR);
	ib_umem_release(mr->umem);
	kvfree(mr->pages);
	kvfree(mr->tables);
	kfree_rcu(mr, rcu);
}

static int refnic_mr_alloc_tables(struct refnic_mr *mr, u32 max_data, u32 max_meta)
{
	size_t entry = mr->ibmr.type == IB_MR_TYPE_MEM_REG ? sizeof(void *) : sizeof(struct kvec);
	size_t size = (max_data + max_meta) * entry;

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
	spin_lock_init(&mr->lock);
	return mr;
}

/* Gives @mr its key, or frees it if @err says that it could not be filled in. */
static struct ib_mr *refnic_mr_finish(struct refnic_mr *mr, int err)
{
	err = err ?: refnic_key_publish(mr);
	if (!err)
		return &mr->ibmr;
	refnic_mr_free(mr);
	return ERR_PTR(err);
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
	mr->state = REFNIC_MR_VALID;
	mr->access = access;
	mr->length = ULONG_MAX;
	return refnic_mr_finish(mr, 0);
}

struct ib_mr *refnic_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_sg)
{
	if (type != IB_MR_TYPE_MEM_REG && type != IB_MR_TYPE_SG_GAPS)
		return ERR_PTR(-EINVAL);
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
	struct ib_umem *umem = ib_umem_get_va(mr->ibmr.device, start, mr->length, mr->access);
	struct sg_page_iter iter;
	size_t count = 0;

	if (IS_ERR(umem)) {
		ibdev_notice_ratelimited(mr->ibmr.device, "%s: cannot pin %llu bytes: %s\n",
					 current->comm, mr->length,
					 PTR_ERR(umem) == -ENOMEM || PTR_ERR(umem) == -EPERM ?
					 "RLIMIT_MEMLOCK or the host's memory is used up" :
					 "they are not mapped for this access");
		return PTR_ERR(umem);
	}

	mr->umem = umem;
	mr->page_offset = ib_umem_offset(umem);
	mr->pages = kvmalloc_array(ib_umem_num_pages(umem), sizeof(*mr->pages),
				   GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!mr->pages)
		return -ENOMEM;
	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0)
		mr->pages[count++] = sg_page_iter_page(&iter);
	return 0;
}

struct ib_mr *refnic_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				 int access, COMPAT_DMAH struct ib_udata *udata)
{
	struct refnic_mr *mr;

	if (access & IB_ZERO_BASED)
		iova = 0;
	access &= ~(IB_ZERO_BASED | REFNIC_IDLE_ACCESS);
	if (!refnic_access_valid(access))
		return ERR_PTR(refnic_refuse(pd->device,
					     "access %#x is unknown, or lacks local write",
					     access));
	if (!length || length - 1 > U64_MAX - iova)
		return ERR_PTR(refnic_refuse(pd->device,
					     "an MR is empty, or passes the last address"));

	if (refnic_injects_on(pd->device, REFNIC_INJECT_FAIL_MAP, REFNIC_MR))
		return ERR_PTR(-ENOMEM);

	mr = refnic_mr_new(pd, IB_MR_TYPE_USER);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->state = REFNIC_MR_VALID;
	mr->access = access;
	mr->iova = iova;
	mr->length = length;
	return refnic_mr_finish(mr, refnic_mr_pin(mr, start));
}

int refnic_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct refnic_mr *mr = to_refnic_mr(ibmr);

	refnic_key_withdraw(mr);
	refnic_mr_free(mr);
	return 0;
}

/* Empties the staged table, so that a failed mapping exposes no earlier pages. */
static int refnic_mr_restage(struct refnic_mr *mr)
{
	lockdep_assert_held(&mr->lock);

	if (mr->state == REFNIC_MR_VALID && (mr->access & REFNIC_REMOTE_ACCESS))
		refnic_check(mr->ibmr.pd, REFNIC_CHECK_REMAP_VALID, mr->site);
	mr->staged = (struct refnic_mapping) { .vec = mr->staged.vec };
	WRITE_ONCE(mr->staged_serial, mr->staged_serial + 1);
	return refnic_injects_on(mr->ibmr.device, REFNIC_INJECT_FAIL_MAP, REFNIC_MR) ? -ENOMEM : 0;
}

static int refnic_mr_add_page(struct ib_mr *ibmr, u64 addr)
{
	struct refnic_mr *mr = to_refnic_mr(ibmr);
	struct refnic_mapping *map = &mr->staged;

	if (map->data_count == mr->max_data)
		return -ENOMEM;

	map->pages[map->data_count++] = ib_virt_dma_to_ptr(addr);
	return 0;
}

/* Stops at the first gap, as a card with a page table must. */
static int refnic_mr_map_pages(struct refnic_mr *mr, struct scatterlist *sgl, int nents,
			       unsigned int *offset)
{
	struct refnic_mapping *map = &mr->staged;
	struct ib_mr *ibmr = &mr->ibmr;
	int mapped;

	if (ibmr->page_size < REFNIC_MIN_PAGE_SIZE || !is_power_of_2(ibmr->page_size))
		return -EINVAL;

	mapped = ib_sg_to_pages(ibmr, sgl, nents, offset, refnic_mr_add_page);
	if (mapped < 0 || !map->data_count)
		return mapped;

	map->page_shift = ilog2(ibmr->page_size);
	map->page_offset = ibmr->iova & (ibmr->page_size - 1);
	map->length = ibmr->length;
	return mapped;
}

/* Takes @count entries as they are, and returns their bytes or an error. */
static s64 refnic_mr_copy_list(struct kvec *vec, struct scatterlist *sgl, int count,
			       unsigned int *offset)
{
	unsigned int skip = offset ? *offset : 0;
	struct scatterlist *sg;
	s64 length = 0;
	int i;

	for_each_sg(sgl, sg, count, i) {
		if (skip > sg_dma_len(sg))
			return -EINVAL;
		vec[i].iov_base = ib_virt_dma_to_ptr(sg_dma_address(sg) + skip);
		vec[i].iov_len = sg_dma_len(sg) - skip;
		length += vec[i].iov_len;
		skip = 0;
	}
	if (offset)
		*offset = 0;
	return length;
}

static int refnic_mr_map_gaps(struct refnic_mr *mr, struct scatterlist *sgl, int nents,
			      unsigned int *offset)
{
	struct refnic_mapping *map = &mr->staged;
	int count = min_t(int, nents, mr->max_data);
	s64 length;

	if (count <= 0)
		return -EINVAL;
	length = refnic_mr_copy_list(map->vec, sgl, count, offset);
	if (length < 0)
		return length;

	map->data_count = count;
	map->length = length;
	mr->ibmr.iova = (uintptr_t)map->vec[0].iov_base;
	mr->ibmr.length = length;
	return count;
}

int refnic_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sgl, int nents,
		     unsigned int *offset)
{
	struct refnic_mr *mr = to_refnic_mr(ibmr);
	unsigned long flags;
	int mapped = -EINVAL;

	spin_lock_irqsave(&mr->lock, flags);
	if (refnic_mr_restage(mr))
		mapped = -ENOMEM;
	else if (ibmr->type == IB_MR_TYPE_MEM_REG)
		mapped = refnic_mr_map_pages(mr, sgl, nents, offset);
	else if (ibmr->type == IB_MR_TYPE_SG_GAPS)
		mapped = refnic_mr_map_gaps(mr, sgl, nents, offset);
	spin_unlock_irqrestore(&mr->lock, flags);
	return mapped;
}

/* The signature attributes may not be filled in yet, so this reads none of them. */
static int refnic_mr_map_protected(struct refnic_mr *mr, struct scatterlist *data,
				   int data_nents, unsigned int *data_offset,
				   struct scatterlist *meta, int meta_nents,
				   unsigned int *meta_offset)
{
	struct refnic_mapping *map = &mr->staged;
	struct ib_mr *ibmr = &mr->ibmr;
	s64 data_length, meta_length;

	if (data_nents <= 0 || data_nents > mr->max_data ||
	    meta_nents < 0 || meta_nents > mr->max_meta)
		return refnic_refuse(ibmr->device,
				     "lists of %d and %d entries in an MR for %u and %u",
				     data_nents, meta_nents, mr->max_data, mr->max_meta);

	data_length = refnic_mr_copy_list(map->vec, data, data_nents, data_offset);
	meta_length = refnic_mr_copy_list(map->vec + data_nents, meta, meta_nents, meta_offset);
	if (data_length < 0 || meta_length < 0 || meta_length > INT_MAX)
		return -EINVAL;

	map->data_count = data_nents;
	map->meta_count = meta_nents;
	map->length = data_length;

	/* What consumers expect for every pair of domains. The key's bounds are the wire's. */
	ibmr->iova = 0;
	ibmr->length = data_length + meta_length;
	ibmr->sig_attrs->meta_length = meta_length;
	return 0;
}

int refnic_map_mr_sg_pi(struct ib_mr *ibmr, struct scatterlist *data, int data_nents,
			unsigned int *data_offset, struct scatterlist *meta,
			int meta_nents, unsigned int *meta_offset)
{
	struct refnic_mr *mr = to_refnic_mr(ibmr);
	unsigned long flags;
	int err;

	spin_lock_irqsave(&mr->lock, flags);
	err = refnic_mr_restage(mr) ?:
	      refnic_mr_map_protected(mr, data, data_nents, data_offset, meta, meta_nents,
				      meta_offset);
	spin_unlock_irqrestore(&mr->lock, flags);
	return err;
}

/* An error is counted when it leaves the MR, whether it was asked for or not. */
bool refnic_mr_take_error(struct refnic_mr *mr, struct ib_sig_err *err)
{
	static const enum refnic_counter counters[] = {
		[IB_SIG_BAD_GUARD] = REFNIC_GUARD_ERRORS,
		[IB_SIG_BAD_APPTAG] = REFNIC_APP_TAG_ERRORS,
		[IB_SIG_BAD_REFTAG] = REFNIC_REF_TAG_ERRORS,
	};

	lockdep_assert_held(&mr->lock);

	if (!rdma_pi_take_error(&mr->stream, err))
		return false;
	refnic_count(mr->ibmr.device, counters[err->err_type], 1);
	return true;
}

/* The record outlives invalidation. Reading it clears it, as does the next registration. */
int refnic_check_mr_status(struct ib_mr *ibmr, u32 mask, struct ib_mr_status *status)
{
	struct refnic_mr *mr = to_refnic_mr(ibmr);
	unsigned long flags;

	status->fail_status = 0;
	if ((mask & ~IB_MR_CHECK_SIG_STATUS) || ibmr->type != IB_MR_TYPE_INTEGRITY)
		return -EINVAL;

	spin_lock_irqsave(&mr->lock, flags);
	if (mask && refnic_mr_take_error(mr, &status->sig_err)) {
		status->fail_status = IB_MR_CHECK_SIG_STATUS;
		status->sig_err.key = mr->key;
	}
	spin_unlock_irqrestore(&mr->lock, flags);
	return 0;
}
