// SPDX-License-Identifier: GPL-2.0
/* The consumer that speaks to a fuzzed target. */

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>

#include "fuzz.h"

#define RESOLVE_MS	2000
#define READS		4

struct consumer consumer;

static struct sockaddr_in with_port(struct sockaddr_in address, uint16_t port)
{
	address.sin_family = AF_INET;
	address.sin_port = htons(port);
	return address;
}

void consumer_open(void)
{
	struct sockaddr_in any_port;
	struct rdma_cm_id *id;

	check(inet_aton(getenv("INITIATOR_IP") ?: "", &consumer.near.sin_addr));
	check(inet_aton(getenv("TARGET_IP") ?: "", &consumer.far.sin_addr));
	consumer.events = rdma_create_event_channel();
	check(consumer.events && !fcntl(consumer.events->fd, F_SETFL, O_NONBLOCK));

	any_port = with_port(consumer.near, 0);
	check(!rdma_create_id(consumer.events, &id, NULL, RDMA_PS_TCP));
	check(!rdma_bind_addr(id, (struct sockaddr *)&any_port) && id->verbs);
	consumer.pd = ibv_alloc_pd(id->verbs);
	consumer.cq = ibv_create_cq(id->verbs, 4 * QUEUE_DEPTH, NULL, NULL, 0);
	check(consumer.pd && consumer.cq);

	/* KASAN does not watch a process's pages, so the region ends in the middle of one. */
	consumer.region = map_memory(REGION_SIZE);
	consumer.mr = ibv_reg_mr_iova(consumer.pd, consumer.region, REGION_SIZE, 0,
				      FULL_ACCESS | IBV_ACCESS_REMOTE_ATOMIC);
	check(consumer.mr);
}

/* Ends an input, after which nothing behind the region may have changed. */
void consumer_finish_input(void)
{
	static const uint8_t zeros[PAGE / 2];
	struct ibv_wc wc[QUEUE_DEPTH];

	while (ibv_poll_cq(consumer.cq, ARRAY_SIZE(wc), wc) == ARRAY_SIZE(wc))
		;
	check(!memcmp(consumer.region + REGION_SIZE, zeros, sizeof(zeros)));
}

/* Returns an enum rdma_cm_event_type, or NO_EVENT. */
int consumer_event(int wait_ms)
{
	struct pollfd events = { consumer.events->fd, POLLIN, 0 };
	struct rdma_cm_event *event;
	int type;

	if (poll(&events, 1, wait_ms) < 1 || rdma_get_cm_event(consumer.events, &event))
		return NO_EVENT;
	type = event->event;
	rdma_ack_cm_event(event);
	return type;
}

static void consumer_create_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = consumer.cq,
		.recv_cq = consumer.cq,
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	check(!rdma_create_qp(id, consumer.pd, &attr));
}

/* The next event from rdma_cm tells whether the connection was made. */
struct rdma_cm_id *consumer_connect(uint16_t port, const struct message *private_data)
{
	struct sockaddr_in near = with_port(consumer.near, 0), far = with_port(consumer.far, port);
	struct rdma_conn_param param = {
		.private_data = private_data->bytes,
		.private_data_len = private_data->size,
		.responder_resources = READS,
		.initiator_depth = READS,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};
	struct rdma_cm_id *id;

	check(!rdma_create_id(consumer.events, &id, NULL, RDMA_PS_TCP));
	check(!rdma_resolve_addr(id, (void *)&near, (void *)&far, RESOLVE_MS));
	check_eq(consumer_event(STUCK_MS), RDMA_CM_EVENT_ADDR_RESOLVED);
	check(!rdma_resolve_route(id, RESOLVE_MS));
	check_eq(consumer_event(STUCK_MS), RDMA_CM_EVENT_ROUTE_RESOLVED);
	consumer_create_qp(id);
	check(!rdma_connect(id, &param));
	return id;
}

void consumer_disconnect(struct rdma_cm_id *id)
{
	rdma_disconnect(id);
	rdma_destroy_qp(id);
	check(!rdma_destroy_id(id));
}

/*
 * Receives end where the region does, and requests begin where it does. The peer
 * may have made the QP fail already, so a post need not succeed.
 */
void consumer_receive(struct ibv_qp *qp, uint32_t length)
{
	post_receive(qp, (struct ibv_sge) { REGION_SIZE - length, length, consumer.mr->lkey });
}

void consumer_post(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t length)
{
	struct ibv_sge sge = { 0, length, consumer.mr->lkey };

	post_request(qp, (struct ibv_send_wr) { .opcode = opcode, .sg_list = &sge, .num_sge = 1 });
}
