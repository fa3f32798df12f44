// SPDX-License-Identifier: GPL-2.0
/* rdma_handover on devices that can do less than refnic, or less than they say. */

#include "control.h"
#include "stream.h"

static struct {
	struct ib_device_attr attrs;
	enum rdma_driver_id driver_id;
	struct ib_mr *(*alloc_mr)(struct ib_pd *pd, enum ib_mr_type type, u32 entries);
} real;

static void restore_device(void *context)
{
	struct ib_device *device = context;

	device->attrs = real.attrs;
	device->ops.driver_id = real.driver_id;
	device->ops.alloc_mr = real.alloc_mr;
}

/* The case may change what "real" keeps of the device. */
static struct fx *open_changeable(struct kunit *test)
{
	struct fx *fx = fx_open(test);

	real = (typeof(real)) {
		fx->device->attrs, fx->device->ops.driver_id, fx->device->ops.alloc_mr,
	};
	fx_defer(fx, restore_device, fx->device);
	return fx;
}

/* A limit of 0 stays as it is. */
static const struct limit_row {
	const char *name;
	u32 page_list, pi_page_list;
	u64 mr_size, page_sizes;
	u32 max_bytes;		/* of an initiator, or 0 if the device is refused */
} limit_rows[] = {
	{ "cxgb4's page list", .page_list = 128, .max_bytes = 500 * SZ_1K },
	{ "a page list of two", .page_list = 2 },
	{ "an integrity page list of two", .pi_page_list = 2 },
	{ "MRs of 256 KiB, with tuples", .mr_size = SZ_256K, .max_bytes = 252 * SZ_1K },
	{ "MRs of a page", .mr_size = SZ_4K },
	{ "irdma's page sizes", .page_sizes = SZ_4K | SZ_2M, .max_bytes = SZ_1M },
	{ "only huge pages", .page_sizes = SZ_2M },
};

FX_ROWS(follows_the_limits, fx_refnic_roce_type, limit_rows);

static void follows_the_limits(struct kunit *test)
{
	struct rdma_handover_config config = { .port = FX_PORT, .max_ios = 1, .max_bytes = SZ_1M };
	const struct limit_row *row = fx_row(test);
	struct ib_device *device = open_changeable(test)->device;
	struct ib_device_attr *caps = &device->attrs;
	struct rdma_handover_limits limits = {};
	struct ib_qp_init_attr attr = {};

	caps->max_fast_reg_page_list_len = row->page_list ?: caps->max_fast_reg_page_list_len;
	caps->max_pi_fast_reg_page_list_len =
		row->pi_page_list ?: caps->max_pi_fast_reg_page_list_len;
	caps->max_mr_size = row->mr_size ?: caps->max_mr_size;
	caps->page_size_cap = row->page_sizes ?: caps->page_size_cap;
	KUNIT_EXPECT_EQ(test, rdma_handover_size_qp(device, &config, &attr, &limits),
			row->max_bytes ? 0 : -EOPNOTSUPP);
	KUNIT_EXPECT_EQ(test, limits.max_bytes, round_down(row->max_bytes, PAGE_SIZE));
}

static const struct interval_row {
	const char *name;
	u32 interval;
	bool offloaded;
} interval_rows[] = {
	{ "512", 512, true },
	{ "1024", 1024 },
	{ "2048", 2048 },
	{ "4096", 4096, true },
};

FX_ROWS(offloads_only_what_any_card_encodes, fx_refnic_roce_type, interval_rows);

/* The I/O is the pool's largest, so this also shows that there is bounce memory for it. */
static void offloads_only_what_any_card_encodes(struct kunit *test)
{
	const struct interval_row *row = fx_row(test);
	struct rdma_handover_pi pi = PI(1, row->interval, BOTH);
	struct hp *hp = hp_open(test, false);
	struct image from = good_image(hp, pi, SZ_64K, 1), to = blank_image(hp, pi, SZ_64K);
	struct hp_part initiator = memory_part(&from, DMA_TO_DEVICE);
	struct hp_part target = memory_part(&to, DMA_FROM_DEVICE);
	const struct ib_reg_wr *reg = hp_spy(&hp->initiator);

	meta_tuple(&from, 9)->guard_tag ^= cpu_to_be16(1);
	hp_exchange(hp, &initiator, &target, true);
	KUNIT_EXPECT_EQ(test, reg->wr.opcode == IB_WR_REG_MR_INTEGRITY, row->offloaded);
	KUNIT_EXPECT_EQ(test, initiator.result, -EILSEQ);
	KUNIT_EXPECT_EQ(test, target.result, -EILSEQ);
	KUNIT_EXPECT_EQ(test, target.error.block, 9);
	expect_same_memory(test, &to, &from);
}

static const struct scatter_row {
	const char *name;
	u32 length;		/* from DATA_OFFSET, with tuples from META_OFFSET */
	bool in_memory;
	bool offloaded;
} scatter_rows[] = {
	{ "one entry in each list", 512, true, true },
	{ "two entries of tuples", 1024, true },
	{ "two entries of data", PAGE_SIZE },
};

FX_ROWS(gives_mlx5_no_scattered_integrity_mr, fx_refnic_roce_type, scatter_rows);

static void gives_mlx5_no_scattered_integrity_mr(struct kunit *test)
{
	const struct scatter_row *row = fx_row(test);
	struct rdma_handover_pi pi = PI(1, 512, .on_wire = true, .in_memory = row->in_memory);
	struct fx *fx = open_changeable(test);
	const struct ib_reg_wr *reg;
	struct image image;
	struct hp *hp;

	fx->device->ops.driver_id = RDMA_DRIVER_MLX5;
	hp = hp_connect(fx, (struct rdma_handover_config) {
		.max_ios = 1, .max_bytes = 2 * PAGE_SIZE, .protect = true,
	});
	image = good_image(hp, pi, row->length, 1);
	reg = hp_spy(&hp->initiator);
	for (const struct form *form = forms; form->initiator; form++) {
		KUNIT_EXPECT_EQ(test, move(hp, form, &image, true).result, 0);
		KUNIT_EXPECT_EQ(test, reg->wr.opcode == IB_WR_REG_MR_INTEGRITY, row->offloaded);
	}
}

static int most_pd_users;

static struct ib_mr *alloc_scarce_mr(struct ib_pd *pd, enum ib_mr_type type, u32 entries)
{
	if (atomic_read(&pd->usecnt) >= most_pd_users)
		return ERR_PTR(-ENOMEM);
	return real.alloc_mr(pd, type, entries);
}

FX_NO_ROWS(makes_do_with_few_mrs, fx_refnic_roce_type);

static void makes_do_with_few_mrs(struct kunit *test)
{
	struct rdma_handover_config config = { .port = FX_PORT, .max_ios = 16, .max_bytes = SZ_4K };
	struct fx *fx = open_changeable(test);
	struct hp *hp = hp_connect(fx, config);
	struct rdma_handover_buffer buffer = hp_buffer(hp_memory(hp, 512, 0), DMA_TO_DEVICE);
	struct rdma_handover_io *ios[16];
	struct rdma_handover *pool;
	int count;

	fx->device->ops.alloc_mr = alloc_scarce_mr;
	most_pd_users = atomic_read(&fx->pd->usecnt);
	KUNIT_EXPECT_EQ(test, PTR_ERR(rdma_handover_create(fx->a.qp, &config)), -ENOSPC);

	most_pd_users += 5;
	pool = rdma_handover_create(fx->a.qp, &config);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, pool);
	for (count = 0; count < ARRAY_SIZE(ios); count++) {
		ios[count] = rdma_handover_reserve(pool, &buffer);
		if (IS_ERR(ios[count]))
			break;
	}
	KUNIT_EXPECT_EQ(test, count, 4);
	while (count--)
		rdma_handover_release(ios[count]);
	rdma_handover_destroy(pool);
}

static struct kunit_case handover_device_cases[] = {
	FX_CASE(follows_the_limits),
	FX_CASE(offloads_only_what_any_card_encodes),
	FX_CASE(gives_mlx5_no_scattered_integrity_mr),
	FX_CASE(makes_do_with_few_mrs),
	{}
};

static struct kunit_suite handover_device_suite = {
	.name = "handover_device",
	.test_cases = handover_device_cases,
};

kunit_test_suite(handover_device_suite);
