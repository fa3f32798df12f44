// SPDX-License-Identifier: GPL-2.0
/*
 * Test only: writes to @disk as reclaim would when nothing but its own reserves
 * is left. Loading the module does that, and fails if a write fails or stalls.
 */

#include <linux/blkdev.h>
#include <linux/delay.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/oom.h>
#include <linux/sched/mm.h>
#include <linux/sizes.h>
#include <linux/skbuff.h>
#include <net/route.h>

#define STARVE_BYTES	SZ_256K
#define STARVE_WRITES	16
#define STARVE_HEADS	512
#define STARVE_PATIENCE	(10 * HZ)

static char *disk = "";
module_param(disk, charp, 0400);
MODULE_PARM_DESC(disk, "Path of the disk, whose first 4 MiB are overwritten");

static bool reroute;
module_param(reroute, bool, 0400);
MODULE_PARM_DESC(reroute, "Outdate the IPv4 routes once no memory is left for new ones");

static bool spare_route;
module_param(spare_route, bool, 0400);
MODULE_PARM_DESC(spare_route, "With reroute, give memory for routes back after a second");

static LIST_HEAD(starve_taken_pages);
static LLIST_HEAD(starve_routes);
static struct kmem_cache *starve_route_cache;
static DECLARE_COMPLETION(starve_written);

/* Other tasks that want memory wait for it, and the OOM killer takes none of them. */
static int starve_spare_tasks(struct notifier_block *block, unsigned long event, void *freed)
{
	*(unsigned long *)freed = 1;
	msleep(100);
	return NOTIFY_OK;
}

static struct notifier_block starve_oom = { .notifier_call = starve_spare_tasks };

/* Returns true if there was anything to take. */
static bool starve_take_all(void)
{
	const gfp_t gfp = GFP_ATOMIC | __GFP_COMP | __GFP_NOWARN | __GFP_NOMEMALLOC;
	struct page *page;
	bool took = false;

	for (int order = MAX_PAGE_ORDER; order >= 0; order--) {
		/* Without the flag, an atomic allocation may go a little deeper. */
		while ((page = alloc_pages(gfp, order) ?:
			       alloc_pages(gfp & ~__GFP_NOMEMALLOC, order))) {
			list_add(&page->lru, &starve_taken_pages);
			took = true;
			cond_resched();
		}
	}
	return took;
}

static int starve_find_route_cache(void)
{
	struct flowi4 flow = { .daddr = htonl(INADDR_LOOPBACK) };
	struct rtable *route = ip_route_output_key(&init_net, &flow);

	if (IS_ERR(route))
		return PTR_ERR(route);
	starve_route_cache = route->dst.ops->kmem_cachep;
	ip_rt_put(route);
	return 0;
}

static void starve_outdate_routes(void)
{
	struct llist_node *room;

	while ((room = kmem_cache_alloc(starve_route_cache, GFP_ATOMIC | __GFP_NOWARN)))
		llist_add(room, &starve_routes);
	rt_genid_bump_ipv4(&init_net);
}

static void starve_give_routes_back(void)
{
	struct llist_node *room;

	while ((room = llist_del_first(&starve_routes)))
		kmem_cache_free(starve_route_cache, room);
}

static void starve_give_back(void)
{
	struct page *page, *next;

	starve_give_routes_back();
	list_for_each_entry_safe(page, next, &starve_taken_pages, lru)
		__free_pages(page, compound_order(page));
	INIT_LIST_HEAD(&starve_taken_pages);
}

/*
 * Netdevs take no skb heads from the reserves, and without one no answer arrives, over
 * any transport. So their slabs are left half empty, where we cannot take the pages.
 */
static void starve_spare_heads(struct sk_buff_head *kept)
{
	struct sk_buff *skb = alloc_skb(0, GFP_KERNEL | __GFP_NOFAIL);
	struct sk_buff_head spared;

	__skb_queue_head_init(kept);
	__skb_queue_head_init(&spared);
	for (int i = 0; i < STARVE_HEADS; i++)
		__skb_queue_tail(i % 2 ? kept : &spared, skb_clone(skb, GFP_KERNEL | __GFP_NOFAIL));
	__skb_queue_tail(kept, skb);
	__skb_queue_purge(&spared);
}

static void starve_end_io(struct bio *bio)
{
	complete(&starve_written);
}

static int starve_write(struct block_device *bdev, struct page *data, unsigned int n)
{
	unsigned int flags = memalloc_noreclaim_save();
	struct bio *bio = bio_alloc(bdev, 1, REQ_OP_WRITE | REQ_SYNC, GFP_NOIO);
	int err;

	bio->bi_iter.bi_sector = n * (STARVE_BYTES >> SECTOR_SHIFT);
	bio->bi_end_io = starve_end_io;
	__bio_add_page(bio, data, STARVE_BYTES, 0);
	submit_bio(bio);
	memalloc_noreclaim_restore(flags);

	/*
	 * The sender must find its route in the reserves. The answer cannot if it arrives in
	 * ordinary memory, over any transport, so it gets room for one afterwards.
	 */
	if (spare_route && !llist_empty(&starve_routes)) {
		msleep(MSEC_PER_SEC);
		starve_give_routes_back();
	}
	if (wait_for_completion_timeout(&starve_written, STARVE_PATIENCE)) {
		err = blk_status_to_errno(bio->bi_status);
	} else {
		starve_give_back();
		wait_for_completion(&starve_written);
		err = -ETIMEDOUT;
	}
	bio_put(bio);
	return err;
}

static int starve_run(struct block_device *bdev, struct page *data)
{
	int err = starve_find_route_cache();
	struct sk_buff_head heads;

	if (err)
		return err;
	starve_spare_heads(&heads);
	register_oom_notifier(&starve_oom);
	/* kswapd goes on finding pages for a while. */
	while (starve_take_all())
		msleep(200);
	for (unsigned int n = 0; n < STARVE_WRITES && !err; n++) {
		starve_take_all();
		if (reroute && n == STARVE_WRITES / 2)
			starve_outdate_routes();
		err = starve_write(bdev, data, n);
	}
	starve_give_back();
	unregister_oom_notifier(&starve_oom);
	__skb_queue_purge(&heads);
	return err;
}

static int __init starve_init(void)
{
	struct file *file = bdev_file_open_by_path(disk, BLK_OPEN_WRITE, NULL, NULL);
	struct page *data;
	int err = -ENOMEM;

	if (IS_ERR(file))
		return PTR_ERR(file);
	data = alloc_pages(GFP_KERNEL | __GFP_COMP, get_order(STARVE_BYTES));
	if (data) {
		memset(page_address(data), 's', STARVE_BYTES);
		err = starve_run(file_bdev(file), data);
		put_page(data);
	}
	fput(file);
	return err;
}
module_init(starve_init);

static void __exit starve_exit(void)
{
}
module_exit(starve_exit);

MODULE_DESCRIPTION("Test only: writes to a disk with all memory taken");
MODULE_LICENSE("GPL");
