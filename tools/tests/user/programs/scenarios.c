// SPDX-License-Identifier: GPL-2.0
/* verbs_scenarios NAME [NUMBER]: what the stock programs never try. */

#include <sys/resource.h>
#include <sys/wait.h>

#include "pair.h"

static struct pair pair;
static struct end *const client = &pair.client;
static struct end *const server = &pair.server;
static uint32_t number;

static void reconnect(void)
{
	pair_close(&pair);
	pair_connect(&pair);
}

static struct ibv_mr *register_memory(struct ibv_pd *pd, void *start, size_t size, int access)
{
	struct ibv_mr *mr = ibv_reg_mr_iova2(pd, start, size, (uintptr_t)start, access);

	check(mr);
	return mr;
}

static bool write_to(struct ibv_sge remote)
{
	fill(client->buffer, remote.length, 1);
	return transfer(&pair, IBV_WR_RDMA_WRITE, sge_of(client->mr, 0, remote.length), remote);
}

static bool read_from(struct ibv_sge remote)
{
	fill(client->buffer, BUFFER_SIZE, 0);
	return transfer(&pair, IBV_WR_RDMA_READ, sge_of(client->mr, 0, remote.length), remote);
}

static int send_list(struct ibv_sge *list, int count, unsigned int flags)
{
	return post_request(client->qp, (struct ibv_send_wr) {
		.opcode = IBV_WR_SEND, .sg_list = list, .num_sge = count, .send_flags = flags,
	});
}

static void await_event(struct ibv_context *context, enum ibv_event_type type, const void *object)
{
	struct ibv_async_event event;

	do {
		check(!ibv_get_async_event(context, &event));
		ibv_ack_async_event(&event);
	} while (event.event_type != type);
	check(event.element.qp == object);
}

static void await_child(pid_t child)
{
	int status;

	check_eq(waitpid(child, &status, 0), child);
	check_eq(status, 0);
}

static void inline_data(void)
{
	uint8_t bytes[MAX_INLINE + 1];
	struct ibv_sge list[] = {
		{ (uintptr_t)bytes, 10, 0 }, { (uintptr_t)bytes + 10, MAX_INLINE - 10, 0 },
	};
	struct ibv_sge kernel = { KERNEL_ADDRESS, 8, 0 }, unmapped = { PAGE, 8, 0 };
	struct ibv_sge too_long = { (uintptr_t)bytes, sizeof(bytes), 0 };

	check(!post_receive(server->qp, sge_of(server->mr, 0, PAGE)));
	check_eq(send_list(&kernel, 1, IBV_SEND_INLINE), EFAULT);
	check_eq(send_list(&unmapped, 1, IBV_SEND_INLINE), EFAULT);
	check_eq(send_list(&too_long, 1, IBV_SEND_INLINE), EINVAL);
	check_eq(send_list(list, 2, IBV_SEND_INLINE | 1 << 20), EINVAL);

	fill(bytes, sizeof(bytes), 1);
	check(!send_list(list, 2, IBV_SEND_INLINE));
	fill(bytes, sizeof(bytes), 2);
	check_eq(next_completion(server->cq).byte_len, MAX_INLINE);
	check(filled(server->buffer, MAX_INLINE, 1));
}

/* A region that begins and ends inside a page, under each way to address it. */
static void addresses(void)
{
	const size_t offset = 100, size = 2 * PAGE + 7;
	uint8_t *start = server->buffer + offset;
	const struct { uint64_t iova, first; int access; } ways[] = {
		{ (uintptr_t)start, (uintptr_t)start, 0 },
		{ (1ULL << 60) + offset, (1ULL << 60) + offset, 0 },
		{ (uintptr_t)start, 0, IBV_ACCESS_ZERO_BASED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		struct ibv_mr *mr = ibv_reg_mr_iova2(server->pd, start, size, ways[i].iova,
						     FULL_ACCESS | ways[i].access);

		check(mr);
		fill(server->buffer, BUFFER_SIZE, 0);
		check(write_to((struct ibv_sge) { ways[i].first, size, mr->rkey }));
		check(filled(server->buffer, offset, 0) && filled(start, size, 1));
		check(filled(start + size, BUFFER_SIZE - offset - size, 0));
		check(read_from((struct ibv_sge) { ways[i].first + PAGE, PAGE, mr->rkey }));
		check(filled(client->buffer, PAGE, 1 + PAGE));
		check(!ibv_dereg_mr(mr));
	}
	check(!ibv_reg_mr_iova2(server->pd, server->buffer, 2 * PAGE, -PAGE, FULL_ACCESS));
}

static void read_only(void)
{
	struct ibv_sge message = sge_of(client->mr, 0, 8);
	uint8_t *page = map_memory(PAGE);
	struct ibv_mr *mr;

	check(!mprotect(page, PAGE, PROT_READ));
	check(!ibv_reg_mr(server->pd, page, PAGE, IBV_ACCESS_LOCAL_WRITE));
	mr = register_memory(server->pd, page, PAGE, IBV_ACCESS_REMOTE_READ);
	check(read_from(sge_of(mr, 0, PAGE)));

	check(!post_receive(server->qp, sge_of(mr, 0, PAGE)));
	fill(client->buffer, PAGE, 1);
	check(!send_list(&message, 1, 0));
	check_eq(next_completion(server->cq).status, IBV_WC_LOC_PROT_ERR);
	check(filled(page, PAGE, 0));
	check(!ibv_dereg_mr(mr));
}

/* A process could never make such a key valid again. */
static void invalidation(void)
{
	check(!post_receive(server->qp, sge_of(server->mr, 0, PAGE)));
	check(!post_request(client->qp, (struct ibv_send_wr) {
		.opcode = IBV_WR_SEND_WITH_INV, .invalidate_rkey = server->mr->rkey,
	}));
	check(next_completion(server->cq).status != IBV_WC_SUCCESS);
}

/* @foreign is a valid range on the client's device, but not of the client. */
static void use_foreign_range(struct ibv_sge foreign)
{
	check(!transfer(&pair, IBV_WR_RDMA_WRITE, foreign, sge_of(server->mr, 0, foreign.length)));
	check(filled(server->buffer, PAGE, 0));

	reconnect();
	check(!post_request(server->qp, (struct ibv_send_wr) {
		.opcode = IBV_WR_RDMA_READ, .num_sge = 1, .wr.rdma = { foreign.addr, foreign.lkey },
		.sg_list = &(struct ibv_sge) { (uintptr_t)server->buffer, 8, server->mr->lkey },
	}));
	/* On iWARP the side that accepted may not speak first. */
	read_from(sge_of(server->mr, 0, 0));
	check(next_completion(server->cq).status != IBV_WC_SUCCESS);
	check(filled(server->buffer, PAGE, 0));
}

/* NUMBER is a DMA key of the kernel's on the client's device. */
static void kernel_key(void)
{
	use_foreign_range((struct ibv_sge) { KERNEL_ADDRESS, 64, number });
}

/* Runs @attack in a process that shares no file with this one. */
static void in_other_process(const char *attack, uint32_t argument)
{
	pid_t child = fork();
	char text[16];

	snprintf(text, sizeof(text), "%u", argument);
	if (!child)
		exit(execl("/proc/self/exe", "verbs_scenarios", attack, text, NULL));
	await_child(child);
}

/* NUMBER is the key of another process's zero-based MR. */
static void use_key(void)
{
	use_foreign_range((struct ibv_sge) { 0, 64, number });
}

static void foreign_key(void)
{
	struct ibv_mr *mr = register_memory(client->pd, client->buffer, PAGE,
					    FULL_ACCESS | IBV_ACCESS_ZERO_BASED);

	fill(client->buffer, PAGE, 1);
	in_other_process("use_key", mr->lkey);
	check(!ibv_dereg_mr(mr));
}

/*
 * NUMBER is a QP on the client's device that is not ours. On iWARP the kernel
 * would attach the connection to it. On RoCE the number only goes to the peer.
 */
static void name_qp(void)
{
	struct rdma_conn_param parameters = { .qp_num = number };
	struct rdma_cm_id *id = pair_resolve(&pair);

	if (pair_is_iwarp(&pair))
		check(rdma_connect(id, &parameters) && errno == EINVAL);
	else
		check(!rdma_connect(id, &parameters));
	check(!rdma_destroy_id(id));
}

static void foreign_qp(void)
{
	pair_close(&pair);
	pair_open(&pair);
	in_other_process("name_qp", client->qp->qp_num);
	check_eq(qp_state(client->qp), IBV_QPS_INIT);
	pair_join(&pair);
	check(write_to(sge_of(server->mr, 0, PAGE)));
}

/* The region keeps its pages. What is mapped there next is not part of it. */
static void unmap(void)
{
	uint8_t *memory = map_memory(BUFFER_SIZE);
	struct ibv_mr *mr = register_memory(server->pd, memory, BUFFER_SIZE, FULL_ACCESS);

	check(!munmap(memory, BUFFER_SIZE));
	check(mmap(memory, BUFFER_SIZE, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_POPULATE, -1, 0) == memory);
	check(write_to(sge_of(mr, 0, BUFFER_SIZE)));
	check(filled(memory, BUFFER_SIZE, 0));
	check(read_from(sge_of(mr, 0, BUFFER_SIZE)));
	check(filled(client->buffer, BUFFER_SIZE, 1));
	check(!ibv_dereg_mr(mr));
}

/* The region stays with the parent, whoever writes first. */
static void forks(void)
{
	int written[2];
	pid_t child;
	char byte;

	check(!pipe(written));
	fill(server->buffer, BUFFER_SIZE, 2);
	child = fork();
	if (!child) {
		check_eq(read(written[0], &byte, 1), 1);
		check(filled(server->buffer, BUFFER_SIZE, 2));
		fill(server->buffer, BUFFER_SIZE, 3);
		exit(0);
	}

	fill(server->buffer, BUFFER_SIZE, 4);
	check(write_to(sge_of(server->mr, 0, BUFFER_SIZE)));
	check_eq(write(written[1], "", 1), 1);
	await_child(child);
	check(filled(server->buffer, BUFFER_SIZE, 1));
	check(read_from(sge_of(server->mr, 0, BUFFER_SIZE)));
	check(filled(client->buffer, BUFFER_SIZE, 1));
}

static void memlock(void)
{
	const size_t room = 16 * PAGE;
	const long before = pinned_kib();
	const struct rlimit limit = { before * 1024 + room, before * 1024 + room };
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 8192, .max_sge = 1 } };
	struct ibv_qp_init_attr qp = {
		.qp_type = IBV_QPT_RC, .send_cq = client->cq, .recv_cq = client->cq,
		.cap = { .max_send_wr = 1, .max_recv_wr = 8192 },
	};
	uint8_t *memory = map_memory(room + PAGE);
	struct ibv_mr *mr;

	check(!setrlimit(RLIMIT_MEMLOCK, &limit));
	check(!ibv_reg_mr(client->pd, memory, room + 1, 0) && errno == ENOMEM);
	check(!ibv_create_cq(client->id->verbs, 8192, NULL, NULL, 0) && errno == ENOMEM);
	check(!ibv_create_srq(client->pd, &srq) && errno == ENOMEM);
	check(!ibv_create_qp(client->pd, &qp) && errno == ENOMEM);
	check_eq(ibv_resize_cq(client->cq, 8192), ENOMEM);
	check_eq(pinned_kib(), before);

	mr = register_memory(client->pd, memory, room, 0);
	check(!ibv_create_cq(client->id->verbs, 1, NULL, NULL, 0) && errno == ENOMEM);
	check(!ibv_dereg_mr(mr));
}

/* In the error state each receive completes at once, with its number. */
static void flush_receives(int first, int count)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	for (int id = first; id < first + count; id++) {
		struct ibv_recv_wr wr = { .wr_id = id }, *bad;

		check(!ibv_post_recv(client->qp, &wr, &bad));
		check(!ibv_modify_qp(client->qp, &attr, IBV_QP_STATE));
	}
}

static void expect_flushed(int first, int count)
{
	for (int id = first; id < first + count; id++) {
		struct ibv_wc wc = next_completion(client->cq);

		check_eq(wc.wr_id, id);
		check_eq(wc.qp_num, client->qp->qp_num);
	}
}

/* An rxe link would round other sizes up. */
static void resize(void)
{
	check(!ibv_resize_cq(client->cq, 3));
	flush_receives(0, 2);
	expect_flushed(0, 2);
	flush_receives(2, 3);
	check_eq(ibv_resize_cq(client->cq, 2), EINVAL);
	check(!ibv_resize_cq(client->cq, 7));
	check_eq(client->cq->cqe, 7);
	flush_receives(5, 4);
	expect_flushed(2, 7);
}

static void events(void)
{
	struct ibv_cq *cq;
	void *context;

	check(!ibv_req_notify_cq(client->cq, 0));
	check(write_to(sge_of(server->mr, 0, 1)));
	check(!ibv_get_cq_event(client->channel, &cq, &context));
	check(cq == client->cq);
	ibv_ack_cq_events(cq, 1);

	check(!write_to(sge_of(server->mr, BUFFER_SIZE, 1)));
	await_event(server->id->verbs, IBV_EVENT_QP_ACCESS_ERR, server->qp);

	check(!ibv_resize_cq(client->cq, 1));
	flush_receives(0, 2);
	await_event(client->id->verbs, IBV_EVENT_CQ_ERR, client->cq);
}

static void move_datagram_qp(struct ibv_qp *qp, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = { .qp_state = state, .port_num = 1, .qkey = 1 };

	check(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask));
}

/* The request waits in a paused queue while its address handle is destroyed. */
static void datagram(void)
{
	struct ibv_srq_init_attr shared = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_UD, .send_cq = client->cq, .recv_cq = client->cq,
		.srq = ibv_create_srq(client->pd, &shared), .cap.max_send_wr = 1,
	};
	struct ibv_ah_attr address = { .is_global = 1, .port_num = 1 };
	struct ibv_sge sge = sge_of(client->mr, 0, PAGE);
	struct ibv_recv_wr receive = { .sg_list = &sge, .num_sge = 1 }, *bad;
	struct ibv_qp *qp = ibv_create_qp(client->pd, &init);
	struct ibv_ah *ah;
	struct ibv_wc wc;

	check(qp && init.srq);
	check(!ibv_post_srq_recv(init.srq, &receive, &bad));
	check(!ibv_modify_srq(init.srq, &(struct ibv_srq_attr) { .srq_limit = 1 }, IBV_SRQ_LIMIT));
	move_datagram_qp(qp, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	move_datagram_qp(qp, IBV_QPS_RTR, 0);
	move_datagram_qp(qp, IBV_QPS_RTS, IBV_QP_SQ_PSN);
	move_datagram_qp(qp, IBV_QPS_SQD, 0);

	check(!ibv_query_gid(client->id->verbs, 1, 0, &address.grh.dgid));
	ah = ibv_create_ah(client->pd, &address);
	check(ah);
	check(!post_request(qp, (struct ibv_send_wr) {
		.opcode = IBV_WR_SEND, .wr.ud = { ah, qp->qp_num, 1 },
	}));
	check(!ibv_destroy_ah(ah));
	move_datagram_qp(qp, IBV_QPS_RTS, 0);

	wc = next_completion(client->cq);
	check_eq(wc.status, IBV_WC_SUCCESS);
	check_eq(wc.wc_flags, IBV_WC_GRH);
	await_event(client->id->verbs, IBV_EVENT_SRQ_LIMIT_REACHED, init.srq);
	check(!ibv_destroy_qp(qp) && !ibv_destroy_srq(init.srq));
}

/* Says when it is ready, and holds everything open until its device has gone. */
static void removal(void)
{
	const bool mapped = pair_maps_queues(&pair);
	struct ibv_wc wc;

	check(!post_receive(client->qp, sge_of(client->mr, 0, PAGE)));
	puts("ready");
	fflush(stdout);
	await_event(client->id->verbs, IBV_EVENT_DEVICE_FATAL, NULL);
	while (pinned_kib())
		usleep(10000);
	/* Mapped queues stay the process's to use, though nobody serves them. */
	check_eq(ibv_poll_cq(client->cq, 1, &wc) < 0, !mapped);
	check_eq(post_receive(client->qp, sge_of(client->mr, 0, PAGE)), mapped ? 0 : EIO);
	check_eq(send_list(NULL, 0, 0), EIO);
	puts("removed");
	fflush(stdout);
	pause();
}

/* Fills both devices with idle QPs and MRs for a benchmark, and says when that is done. */
static void hold_many(void)
{
	for (const struct end *end = client; end; end = end == client ? server : NULL) {
		struct ibv_qp_init_attr init = {
			.send_cq = end->cq, .recv_cq = end->cq, .qp_type = IBV_QPT_RC,
			.cap = { .max_send_wr = 1, .max_recv_wr = 1 },
		};

		for (int i = 0; i < 1000; i++)
			check(ibv_create_qp(end->pd, &init));
		for (int i = 0; i < 100000; i++)
			register_memory(end->pd, end->buffer + i % BUFFER_SIZE, 1, 0);
	}
	puts("ready");
	fflush(stdout);
	pause();
}

static void add_qp(struct rdma_cm_id *id, const struct end *end)
{
	struct ibv_qp_init_attr init = {
		.send_cq = end->cq, .recv_cq = end->cq, .qp_type = IBV_QPT_RC, .sq_sig_all = 1,
		.cap = { DEPTH, DEPTH, MAX_SGE, MAX_SGE, MAX_INLINE },
	};

	check(!rdma_create_qp(id, end->pd, &init));
}

/* Free pages that wait in a CPU's own list are missing from MemFree. */
static long free_kib(void)
{
	long pages = 0, count;
	char line[256];
	FILE *zones;

	sleep(3);
	zones = fopen("/proc/zoneinfo", "r");
	check(zones);
	while (fgets(line, sizeof(line), zones))
		if (sscanf(line, " pages free %ld", &count) == 1 ||
		    sscanf(line, " count: %ld", &count) == 1)
			pages += count;
	fclose(zones);
	return pages * PAGE / 1024;
}

/* For a benchmark: prints the KiB that a QP takes once it has connected, sent and received. */
static void idle_memory(void)
{
	struct rdma_conn_param depths = { .responder_resources = 1, .initiator_depth = 1 };
	long before = free_kib();

	for (uint32_t i = 0; i < number; i++) {
		struct rdma_cm_id *active = pair_resolve(&pair), *passive;

		add_qp(active, client);
		check(!rdma_connect(active, &depths));
		passive = pair_await(&pair, RDMA_CM_EVENT_CONNECT_REQUEST);
		add_qp(passive, server);
		check(!rdma_accept(passive, &depths));
		pair_await(&pair, RDMA_CM_EVENT_ESTABLISHED);
		pair_await(&pair, RDMA_CM_EVENT_ESTABLISHED);
		client->qp = active->qp;
		check(write_to(sge_of(server->mr, 0, BUFFER_SIZE)));
	}
	printf("%.1f\n", (before - free_kib()) / (2.0 * number));
	exit(0);
}

#define SCENARIO(function) { #function, function }

static const struct {
	const char *name;
	void (*run)(void);
} scenarios[] = {
	SCENARIO(inline_data), SCENARIO(addresses), SCENARIO(read_only), SCENARIO(invalidation),
	SCENARIO(kernel_key), SCENARIO(foreign_key), SCENARIO(use_key), SCENARIO(foreign_qp),
	SCENARIO(name_qp), SCENARIO(unmap), SCENARIO(forks), SCENARIO(memlock), SCENARIO(resize),
	SCENARIO(events), SCENARIO(datagram), SCENARIO(removal), SCENARIO(hold_many),
	SCENARIO(idle_memory),
};

int main(int argc, char **argv)
{
	size_t i = 0;

	check(argc > 1);
	while (strcmp(scenarios[i].name, argv[1]))
		check(++i < ARRAY_SIZE(scenarios));
	number = argc > 2 ? strtoul(argv[2], NULL, 0) : 0;

	pair_connect(&pair);
	scenarios[i].run();
	pair_close(&pair);
	check_eq(pinned_kib(), 0);
	return 0;
}
