// SPDX-License-Identifier: GPL-2.0
/* The consumer that a fuzzed device serves, or that speaks to a fuzzed target. */

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>

#include "fuzz.h"

#define RESOLVE_MS	2000
#define READS		4

struct station station;

struct sockaddr_in with_port(struct sockaddr_in address, uint16_t port)
{
	address.sin_family = AF_INET;
	address.sin_port = htons(port);
	return address;
}

void station_open(void)
{
	struct sockaddr_in any_port;
	struct rdma_cm_id *id;

	check(inet_aton(getenv("INITIATOR_IP") ?: "", &station.near.sin_addr));
	check(inet_aton(getenv("TARGET_IP") ?: "", &station.far.sin_addr));
	station.events = rdma_create_event_channel();
	check(station.events && !fcntl(station.events->fd, F_SETFL, O_NONBLOCK));

	any_port = with_port(station.near, 0);
	check(!rdma_create_id(station.events, &id, NULL, RDMA_PS_TCP));
	check(!rdma_bind_addr(id, (struct sockaddr *)&any_port) && id->verbs);
	station.pd = ibv_alloc_pd(id->verbs);
	station.cq = ibv_create_cq(id->verbs, 4 * QUEUE_DEPTH, NULL, NULL, 0);
	check(station.pd && station.cq);

	/* KASAN does not watch a process's pages, so the region ends in the middle of one. */
	station.region = map_memory(REGION_SIZE);
	station.mr = ibv_reg_mr_iova(station.pd, station.region, REGION_SIZE, 0,
				     FULL_ACCESS | IBV_ACCESS_REMOTE_ATOMIC);
	check(station.mr);
}

/* Ends an input, after which nothing behind the region may have changed. */
void station_settle(void)
{
	static const uint8_t zeros[PAGE / 2];
	struct ibv_wc wc[QUEUE_DEPTH];

	while (ibv_poll_cq(station.cq, ARRAY_SIZE(wc), wc) == ARRAY_SIZE(wc))
		;
	check(!memcmp(station.region + REGION_SIZE, zeros, sizeof(zeros)));
}

struct ibv_qp_init_attr station_qp_attr(enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr) {
		.send_cq = station.cq,
		.recv_cq = station.cq,
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 0 },
		.qp_type = type,
		.sq_sig_all = 1,
	};
}

/* Returns an enum rdma_cm_event_type, or NO_EVENT. */
int station_event(int wait_ms, struct rdma_cm_id **id)
{
	struct pollfd events = { station.events->fd, POLLIN, 0 };
	struct rdma_cm_event *event;
	int type;

	if (poll(&events, 1, wait_ms) < 1 || rdma_get_cm_event(station.events, &event))
		return NO_EVENT;
	type = event->event;
	if (id)
		*id = event->id;
	rdma_ack_cm_event(event);
	return type;
}

void station_equip(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = station_qp_attr(IBV_QPT_RC);

	check(!rdma_create_qp(id, station.pd, &attr));
}

/* The outcome is the next event. */
struct rdma_cm_id *station_dial(uint16_t port, const struct message *private_data)
{
	struct sockaddr_in near = with_port(station.near, 0), far = with_port(station.far, port);
	struct rdma_conn_param param = {
		.private_data = private_data->bytes,
		.private_data_len = private_data->size,
		.responder_resources = READS,
		.initiator_depth = READS,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};
	struct rdma_cm_id *id;

	check(!rdma_create_id(station.events, &id, NULL, RDMA_PS_TCP));
	check(!rdma_resolve_addr(id, (void *)&near, (void *)&far, RESOLVE_MS));
	check_eq(station_event(STUCK_MS, NULL), RDMA_CM_EVENT_ADDR_RESOLVED);
	check(!rdma_resolve_route(id, RESOLVE_MS));
	check_eq(station_event(STUCK_MS, NULL), RDMA_CM_EVENT_ROUTE_RESOLVED);
	station_equip(id);
	check(!rdma_connect(id, &param));
	return id;
}

void station_hang_up(struct rdma_cm_id *id)
{
	rdma_disconnect(id);
	rdma_destroy_qp(id);
	check(!rdma_destroy_id(id));
}

/*
 * Receives end where the region does, and requests begin where it does. The peer
 * may have made the QP fail already, so a post need not succeed.
 */
void station_receive(struct ibv_qp *qp, uint32_t length)
{
	post_receive(qp, (struct ibv_sge) { REGION_SIZE - length, length, station.mr->lkey });
}

void station_post(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t length)
{
	struct ibv_sge sge = { 0, length, station.mr->lkey };

	post_request(qp, (struct ibv_send_wr) { .opcode = opcode, .sg_list = &sge, .num_sge = 1 });
}
