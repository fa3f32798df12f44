// SPDX-License-Identifier: GPL-2.0
/* Probes that create objects, at and beyond the limits of rxe and siw. */

#include <stddef.h>
#include <sys/resource.h>

#include "trace.h"

/* Sizes above this take seconds under emulation. */
#define QUICK_SIZE	32769

/* rxe would round a queue of 2^20 up to twice that, for which a guest has no memory. */
static const uint32_t depths[] = {
	0, 1, 2, 255, 256, 32767, 32768, 32769, 327680, 0xfffff, 3276800, INT_MAX, UINT_MAX,
};

static const uint32_t sge_counts[] = { 0, 1, 6, 7, 27, 28, 32, 33, UINT_MAX };
static const uint32_t inline_sizes[] = { 0, 1, 17, 80, 81, 512, 513, UINT_MAX };

static bool affordable(uint32_t depth)
{
	return large || depth <= QUICK_SIZE || depth >= INT_MAX;
}

static void cq_of(int entries, int vector)
{
	struct ibv_cq *cq = ibv_create_cq(client.context, entries, NULL, NULL, vector);

	if (!made(cq))
		return;
	at_least("cqe", cq->cqe);
	check(!ibv_destroy_cq(cq));
}

static void resize_cq_to(int entries)
{
	struct ibv_cq *cq = ibv_create_cq(client.context, 1 + below(100), NULL, NULL, 0);

	check(cq);
	if (taken("resize", ibv_resize_cq(cq, entries)))
		at_least("cqe", cq->cqe);
	check(!ibv_destroy_cq(cq));
}

static void extended_cq(uint64_t wc_flags, uint32_t flags)
{
	struct ibv_cq_init_attr_ex init = {
		.cqe = 1 + below(100), .wc_flags = wc_flags, .flags = flags,
		.comp_mask = flags ? IBV_CQ_INIT_ATTR_MASK_FLAGS : 0,
	};
	struct ibv_cq_ex *cq = ibv_create_cq_ex(client.context, &init);

	if (made(cq))
		check(!ibv_destroy_cq(ibv_cq_ex_to_cq(cq)));
}

static void probe_cqs(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(depths); i++) {
		if (affordable(depths[i]) && probe("cq/entries/%u", depths[i]))
			cq_of(depths[i], 0);
		if (affordable(depths[i]) && probe("cq/resize/%u", depths[i]))
			resize_cq_to(depths[i]);
	}
	if (probe("cq/entries/any"))
		cq_of(1 + below(2000), client.context->num_comp_vectors - 1);
	if (probe("cq/vector"))
		cq_of(1, pick(-1, 4096));
	for (int bit = 0; bit < 12; bit++)
		if (probe("cq/wc_flags/%d", bit))
			extended_cq(1 << bit, 0);
	for (int bit = 0; bit < 2; bit++)
		if (probe("cq/flags/%d", bit))
			extended_cq(0, 1 << bit);
}

/* How many receives of @sges entries the queue takes, up to a bound. */
static int count_receives(struct ibv_qp *qp, struct ibv_srq *srq, int sges, int bound)
{
	struct ibv_sge list[64] = {};
	struct ibv_recv_wr wr = { .sg_list = list, .num_sge = sges }, *bad;
	int count = 0;

	while (count < bound &&
	       !(srq ? ibv_post_srq_recv(srq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad)))
		count++;
	return count;
}

static void receive_room(struct ibv_qp *qp, struct ibv_srq *srq)
{
	int sges = 33;

	while (sges && !count_receives(qp, srq, sges, 1))
		sges--;
	at_least("posted_sges", sges);
	at_least("posted", count_receives(qp, srq, 1, 40));
}

static void describe_srq(struct ibv_srq *srq)
{
	struct ibv_srq_attr attr;

	if (!taken("query", ibv_query_srq(srq, &attr)))
		return;
	at_least("queried_wr", attr.max_wr);
	at_least("queried_sge", attr.max_sge);
	same("srq_limit", attr.srq_limit);
}

static void srq_of(uint32_t depth, uint32_t sges, uint32_t limit)
{
	struct ibv_srq_init_attr init = { .attr = { depth, sges, limit } };
	struct ibv_srq *srq = ibv_create_srq(client.pd, &init);

	input("max_wr %u, max_sge %u, srq_limit %u", depth, sges, limit);
	if (!made(srq))
		return;
	at_least("max_wr", init.attr.max_wr);
	at_least("max_sge", init.attr.max_sge);
	describe_srq(srq);
	receive_room(NULL, srq);
	check(!ibv_destroy_srq(srq));
}

/* The SRQ holds four receives of its ten. */
static void modify_srq(int mask, uint32_t depth, uint32_t limit)
{
	struct ibv_srq_init_attr init = { .attr = { 10, 1, 0 } };
	struct ibv_srq_attr attr = { .max_wr = depth, .srq_limit = limit };
	struct ibv_srq *srq = ibv_create_srq(client.pd, &init);

	input("mask %#x, max_wr %u, srq_limit %u", mask, depth, limit);
	check(srq);
	check_eq(count_receives(NULL, srq, 1, 4), 4);
	if (taken("modify", ibv_modify_srq(srq, &attr, mask))) {
		describe_srq(srq);
		receive_room(NULL, srq);
	}
	check(!ibv_destroy_srq(srq));
}

static void probe_srqs(void)
{
	static const uint32_t limits[] = { 0, 1, 10, 15, 16, 17, UINT_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(depths); i++) {
		if (affordable(depths[i]) && probe("srq/depth/%u", depths[i]))
			srq_of(depths[i], 1, 0);
		if (affordable(depths[i]) && probe("srq/resize/%u", depths[i]))
			modify_srq(IBV_SRQ_MAX_WR, depths[i], 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(sge_counts); i++)
		if (probe("srq/sges/%u", sge_counts[i]))
			srq_of(1 + below(30), sge_counts[i], 0);
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		if (probe("srq/first_limit/%u", limits[i]))
			srq_of(10, 1, limits[i]);
		if (probe("srq/limit/%u", limits[i]))
			modify_srq(IBV_SRQ_LIMIT, 0, limits[i]);
	}
	if (probe("srq/resize_and_limit"))
		modify_srq(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT, 10 + below(30), below(11));
	if (probe("srq/no_mask"))
		modify_srq(0, below(30), below(30));
	if (probe("srq/unknown_mask"))
		modify_srq(4 << below(8), 0, 0);
}

/* With an SRQ the receive queue's sizes are undefined, and rxe reports whatever was in memory. */
static void describe_cap(const char *prefix, const struct ibv_qp_cap *cap, bool srq)
{
	const struct { const char *name; uint32_t value; } members[] = {
		{ "send_wr", cap->max_send_wr }, { "recv_wr", srq ? 0 : cap->max_recv_wr },
		{ "send_sge", cap->max_send_sge }, { "recv_sge", srq ? 0 : cap->max_recv_sge },
		{ "inline", cap->max_inline_data },
	};
	char field[32];

	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		snprintf(field, sizeof(field), "%s_%s", prefix, members[i].name);
		at_least(field, members[i].value);
	}
}

static void qp_of(struct ibv_qp_init_attr init)
{
	struct ibv_qp_attr attr = usual_attributes(&client, &server, 0);
	struct ibv_qp *qp;

	input("type %d, queues of %u and %u, %u and %u SGEs, %u inline", init.qp_type,
	      init.cap.max_send_wr, init.cap.max_recv_wr, init.cap.max_send_sge,
	      init.cap.max_recv_sge, init.cap.max_inline_data);
	qp = ibv_create_qp(client.pd, &init);
	if (!made(qp))
		return;
	describe_cap("max", &init.cap, init.srq);
	attr.cap = query_qp(qp).cap;
	describe_cap("queried", &attr.cap, init.srq);
	same("state", qp_state(qp));
	if (!init.srq && taken("init", move_qp(qp, attr, IBV_QPS_INIT)))
		receive_room(qp, NULL);
	check(!ibv_destroy_qp(qp));
	empty_cqs(&client);
}

static struct ibv_qp_init_attr any_qp(void)
{
	struct ibv_qp_init_attr init = usual_qp(&client, IBV_QPT_RC + below(iwarp ? 1 : 3));

	init.cap.max_send_wr = 1 + below(30);
	init.cap.max_recv_wr = 1 + below(30);
	init.cap.max_send_sge = below(7);
	init.cap.max_recv_sge = below(7);
	init.cap.max_inline_data = below(81);
	return init;
}

/* @offset is that of a member of the QP's capabilities. */
static void probe_cap(const char *name, size_t offset, uint32_t value)
{
	struct ibv_qp_init_attr init;

	if (!affordable(value) || !probe("qp/%s/%u", name, value))
		return;
	init = any_qp();
	if (value > QUICK_SIZE)
		init.cap = (struct ibv_qp_cap) { 1, 1, 1, 1, 0 };
	memcpy((char *)&init.cap + offset, &value, sizeof(value));
	qp_of(init);
}

#define PROBE_QP(member, value) probe_cap(#member, offsetof(struct ibv_qp_cap, max_##member), value)

/* The size of the receive queue then means nothing. */
static void qp_with_srq(uint32_t depth, uint32_t sges)
{
	struct ibv_srq_init_attr shared = { .attr = { 1, 1, 0 } };
	struct ibv_qp_init_attr init = any_qp();

	init.srq = ibv_create_srq(client.pd, &shared);
	check(init.srq);
	init.cap.max_recv_wr = depth;
	init.cap.max_recv_sge = sges;
	qp_of(init);
	check(!ibv_destroy_srq(init.srq));
}

static void extended_qp(enum ibv_qp_type type, uint64_t operations, uint32_t flags)
{
	struct ibv_qp_init_attr_ex init = {
		.qp_type = type, .send_cq = client.send_cq, .recv_cq = client.recv_cq,
		.cap = { 1, 1, 1, 1, 0 }, .pd = client.pd,
		.send_ops_flags = operations, .create_flags = flags,
		.comp_mask = IBV_QP_INIT_ATTR_PD | (flags ? IBV_QP_INIT_ATTR_CREATE_FLAGS :
							    IBV_QP_INIT_ATTR_SEND_OPS_FLAGS),
	};
	struct ibv_qp *qp = ibv_create_qp_ex(client.context, &init);

	if (made(qp))
		check(!ibv_destroy_qp(qp));
}

static void probe_qps(void)
{
	static const int types[] = {
		0, 1, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_RAW_PACKET, IBV_QPT_DRIVER,
	};

	for (size_t i = 0; i < ARRAY_SIZE(depths); i++) {
		PROBE_QP(send_wr, depths[i]);
		PROBE_QP(recv_wr, depths[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(sge_counts); i++) {
		PROBE_QP(send_sge, sge_counts[i]);
		PROBE_QP(recv_sge, sge_counts[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(inline_sizes); i++)
		PROBE_QP(inline_data, inline_sizes[i]);
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (probe("qp/type/%d", types[i]))
			qp_of(usual_qp(&client, types[i]));
	if (probe("qp/srq/usual"))
		qp_with_srq(4, 1);
	if (probe("qp/srq/unused_sizes"))
		qp_with_srq(INT_MAX, INT_MAX);
	for_each_type(type)
		if (probe("qp/operations/%s", type_name(type)))
			extended_qp(type, IBV_QP_EX_WITH_SEND | 1 << below(13), 0);
	if (probe("qp/create_flags"))
		extended_qp(IBV_QPT_RC, 0, pick(1 << 1, 1 << 8, 1 << 9, 1 << 11));
}

static void mr_of(uint8_t *start, size_t length, uint64_t iova, unsigned int access)
{
	struct ibv_mr *mr = ibv_reg_mr_iova2(client.pd, start, length, iova, access);

	input("%zu bytes at %#lx in a page, access %#x", length, (uintptr_t)start % PAGE, access);
	if (made(mr))
		taken("deregister", ibv_dereg_mr(mr));
}

static void probe_mrs(void)
{
	uint8_t *const start = client.memory, *read_only = map_memory(2 * PAGE);
	const uintptr_t iova = (uintptr_t)start;

	check(!mprotect(read_only, PAGE, PROT_READ) && !munmap(read_only + PAGE, PAGE));
	for (int bit = 0; bit < 32; bit++)
		if (probe("mr/access/%d", bit))
			mr_of(start, 1 + below(MEMORY_SIZE), iova, below(2) | 1U << bit);
	if (probe("mr/no_access"))
		mr_of(start, 1 + below(MEMORY_SIZE), iova, 0);
	if (probe("mr/empty/aligned"))
		mr_of(start, 0, iova, FULL_ACCESS);
	if (probe("mr/empty/unaligned"))
		mr_of(start + 8, 0, iova + 8, FULL_ACCESS);
	if (probe("mr/null"))
		mr_of(NULL, PAGE, 0, FULL_ACCESS);
	if (probe("mr/iova/0"))
		mr_of(start, PAGE, 0, FULL_ACCESS);
	if (probe("mr/iova/last"))
		mr_of(start, PAGE, -PAGE, FULL_ACCESS);
	if (probe("mr/iova/wraps"))
		mr_of(start, 2 * PAGE, -PAGE, FULL_ACCESS);
	if (probe("mr/read_only/read"))
		mr_of(read_only, PAGE, 0, IBV_ACCESS_REMOTE_READ);
	if (probe("mr/read_only/write"))
		mr_of(read_only, PAGE, 0, IBV_ACCESS_LOCAL_WRITE);
	if (probe("mr/unmapped"))
		mr_of(read_only, PAGE + 1, 0, 0);
}

static void mw_of(enum ibv_mw_type type)
{
	struct ibv_mw *mw = ibv_alloc_mw(client.pd, type);

	if (made(mw))
		taken("deallocate", ibv_dealloc_mw(mw));
}

static void ah_of(struct ibv_ah_attr attr)
{
	struct ibv_ah *ah = ibv_create_ah(client.pd, &attr);

	if (made(ah))
		check(!ibv_destroy_ah(ah));
}

#define PROBE_AH(name, member, value) do {					\
	if (probe("ah/" name)) {						\
		struct ibv_ah_attr attr = address_of(&client, &server);		\
										\
		attr.member = value;						\
		ah_of(attr);							\
	}									\
} while (0)

static const union ibv_gid groups[] = {
	{ .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } },
	{ .raw = { 0xff, 0x0e, [15] = 1 } },
	{ .raw = { 0xff, 0x0e, [10] = 0xff, 0xff, 239, 1, 2, 3 } },
};

static void probe_ahs(void)
{
	PROBE_AH("sl", sl, below(256));
	PROBE_AH("dlid", dlid, below(65536));
	PROBE_AH("static_rate", static_rate, below(256));
	PROBE_AH("src_path_bits", src_path_bits, below(256));
	PROBE_AH("no_grh", is_global, 0);
	PROBE_AH("port", port_num, pick(0, 2));
	PROBE_AH("hop_limit", grh.hop_limit, pick(0, 1, 255));
	PROBE_AH("flow_label", grh.flow_label, mrand48());
	PROBE_AH("traffic_class", grh.traffic_class, below(256));
	PROBE_AH("sgid_index/empty", grh.sgid_index, 200);
	PROBE_AH("sgid_index/ipv6", grh.sgid_index, 0);
	PROBE_AH("dgid/zero", grh.dgid, (union ibv_gid) {});
	PROBE_AH("dgid/own", grh.dgid, client.gid.gid);
	PROBE_AH("dgid/ipv4_group", grh.dgid, groups[0]);
	PROBE_AH("dgid/ipv6_group", grh.dgid, groups[1]);
	PROBE_AH("dgid/mixed_group", grh.dgid, groups[2]);
}

static void membership(enum ibv_qp_type type, const union ibv_gid *group)
{
	struct ibv_qp *qp = create_qp(&client, type);

	check(!raise_qp(qp, usual_attributes(&client, &server, 2), below(IBV_QPS_RTS + 1)));
	same("detach_first", ibv_detach_mcast(qp, group, 0));
	if (taken("attach", ibv_attach_mcast(qp, group, 0))) {
		taken("attach_again", ibv_attach_mcast(qp, group, 0));
		check_eq(ibv_destroy_qp(qp), EBUSY);
		taken("detach", ibv_detach_mcast(qp, group, 0));
		same("detach_again", ibv_detach_mcast(qp, group, 0));
	}
	check(!ibv_destroy_qp(qp));
}

static void probe_groups(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		if (probe("group/%zu", i))
			membership(IBV_QPT_UD, &groups[i]);
	if (probe("group/unicast"))
		membership(IBV_QPT_UD, &server.gid.gid);
	if (probe("group/connected"))
		membership(pick(IBV_QPT_RC, IBV_QPT_UC), groups);
}

void probe_objects(void)
{
	probe_cqs();
	probe_srqs();
	probe_qps();
	probe_mrs();
	for (int type = 0; type <= 3; type++)
		if (probe("mw/type/%d", type))
			mw_of(type);
	if (iwarp)
		return;
	probe_ahs();
	probe_groups();
}

/* This comes last, because the process gives up its privilege. */
void probe_memlock(void)
{
	const struct rlimit limit = { 16 * PAGE, 16 * PAGE };

	check(!setrlimit(RLIMIT_MEMLOCK, &limit) && !setuid(65534));
	client.context = ibv_open_device(client.context->device);
	check(client.context);
	if (probe("memlock/cq"))
		cq_of(8192, 0);
}
