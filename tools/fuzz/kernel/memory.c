// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel's allocators, on ASan's. A virtual address is its own physical one, and every page
 * of the process has a struct page, in a mapping that takes memory only where it is touched.
 */

#include <linux/mman.h>
#include <net/hotdata.h>

#define PROCESS_PAGES	BIT_ULL(47 - PAGE_SHIFT)

struct kmem_cache {
	unsigned int size;
	void (*construct)(void *object);
};

unsigned long page_offset_base, vmemmap_base, phys_base;
kmem_buckets kmalloc_caches[NR_KMALLOC_TYPES];
struct net_hotdata net_hotdata;
long live_objects, live_pages;

void memory_init(void)
{
	vmemmap_base = (unsigned long)checked(mmap(NULL, PROCESS_PAGES * sizeof(struct page),
						   PROT_READ | PROT_WRITE,
						   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
						   -1, 0));
	radix_tree_init();
	skb_init();
	seq_file_init();
}

/* For free(). */
void *alloc_aligned(size_t size)
{
	void *memory;

	check(!posix_memalign(&memory, PAGE_SIZE, size));
	return memory;
}

/* For memory that the kernel would read, where the stand-in does not or ASan does not see it. */
void check_readable(const void *bytes, size_t size)
{
	check(!__asan_region_is_poisoned(bytes, size));
}

static void *alloc_object(size_t size, gfp_t flags)
{
	void *object = checked(malloc(size));

	might_sleep_if(gfpflags_allow_blocking(flags));
	live_objects++;
	return flags & __GFP_ZERO ? memset(object, 0, size) : object;
}

void kfree(const void *object)
{
	live_objects -= !!object;
	free((void *)object);
}

void kvfree(const void *object) __alias(kfree);
void vfree(const void *object) __alias(kfree);
void free_percpu(void __percpu *object) __alias(kfree);
void *__kmalloc_noprof(size_t size, gfp_t flags) __alias(alloc_object);
void *__kmalloc_large_noprof(size_t size, gfp_t flags) __alias(alloc_object);
void *__vmalloc_noprof(unsigned long size, gfp_t flags) __alias(alloc_object);

/* These take further arguments, which choose a node or name the caller. */
void *__kmalloc_node_noprof(size_t size, gfp_t flags, int node) __alias(alloc_object);
void *__kvmalloc_node_noprof(size_t size, gfp_t flags, int node) __alias(alloc_object);
void *__kmalloc_node_track_caller_noprof(size_t size, gfp_t flags, int node,
					 unsigned long caller) __alias(alloc_object);

void *__kmalloc_cache_noprof(struct kmem_cache *cache, gfp_t flags, size_t size)
{
	return alloc_object(size, flags);
}

void *kmemdup_noprof(const void *bytes, size_t size, gfp_t flags)
{
	return memcpy(alloc_object(size, flags), bytes, size);
}

char *kmemdup_nul(const char *text, size_t size, gfp_t flags)
{
	return memcpy(alloc_object(size + 1, flags | __GFP_ZERO), text, size);
}

size_t kmalloc_size_roundup(size_t size)
{
	return size;
}

void __percpu *pcpu_alloc_noprof(size_t size, size_t align, bool reserved, gfp_t flags)
{
	return (__force void __percpu *)alloc_object(size, flags | __GFP_ZERO);
}

struct kmem_cache *__kmem_cache_create_args(const char *name, unsigned int size,
					    struct kmem_cache_args *args, slab_flags_t flags)
{
	struct kmem_cache *cache = alloc_object(sizeof(*cache), 0);

	*cache = (struct kmem_cache) { size, args->ctor };
	return cache;
}

void *kmem_cache_alloc_noprof(struct kmem_cache *cache, gfp_t flags)
{
	void *object = alloc_object(cache->size, flags);

	if (cache->construct)
		cache->construct(object);
	return object;
}

void *kmem_cache_alloc_node_noprof(struct kmem_cache *cache, gfp_t flags, int node)
	__alias(kmem_cache_alloc_noprof);

void *kmem_cache_alloc_lru_noprof(struct kmem_cache *cache, struct list_lru *lru, gfp_t flags)
{
	return kmem_cache_alloc_noprof(cache, flags);
}

void kmem_cache_free(struct kmem_cache *cache, void *object)
{
	kfree(object);
}

struct page *__alloc_pages_noprof(gfp_t flags, unsigned int order, int node, nodemask_t *nodes)
{
	struct page *page = virt_to_page(alloc_aligned(PAGE_SIZE << order));

	memset(page, 0, sizeof(*page) << order);
	set_page_count(page, 1);
	for (unsigned int i = 1; i < BIT(order); i++)
		set_compound_head(page + i, page);
	if (order) {
		__set_bit(PG_head, &page->flags);
		((struct folio *)page)->_flags_1 = order;
	}
	live_pages++;
	return page;
}

void __folio_put(struct folio *folio)
{
	live_pages--;
	free(folio_address(folio));
}

/* ASan judges an address when it is used. */
bool __virt_addr_valid(unsigned long address)
{
	return true;
}
