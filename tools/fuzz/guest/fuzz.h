/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fuzzer for a guest, where sisert meets LIO and siser meets libiscsi. Each subject plays a
 * peer that says whatever the input does.
 */
#ifndef FUZZ_H
#define FUZZ_H

#include "../../tests/user/programs/pair.h"

#define MESSAGE_MAX	2048
#define REGION_SIZE	0xf800
#define QUEUE_DEPTH	32
/* A connection that neither answers nor ends for this long is stuck. */
#define STUCK_MS	90000
#define NO_EVENT	(-1)

struct input {
	const uint8_t *bytes;
	size_t size;
};

struct message {
	size_t size;
	uint8_t bytes[MESSAGE_MAX];
};

struct subject {
	const char *name;
	void (*open)(void);
	void (*run)(struct input *input);
};

/* The fuzzer's own objects, on the device that has the address @near. */
struct consumer {
	struct sockaddr_in near, far;
	struct rdma_event_channel *events;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	uint8_t *region;
	struct ibv_mr *mr;	/* over @region, from the address 0 */
};

extern struct consumer consumer;
extern const struct subject target_subject, initiator_subject;

/* main.c */
uint8_t next_byte(struct input *input);
bool next_message(struct input *input, struct message *message);

/* consumer.c */
void consumer_open(void);
void consumer_finish_input(void);
int consumer_event(int wait_ms);
struct rdma_cm_id *consumer_connect(uint16_t port, const struct message *private_data);
void consumer_disconnect(struct rdma_cm_id *id);
void consumer_receive(struct ibv_qp *qp, uint32_t length);
void consumer_post(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t length);

#endif /* FUZZ_H */
