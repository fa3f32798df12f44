// SPDX-License-Identifier: GPL-2.0
/*
 * Two real QPs, each connected to the mock peer's address. The peer turns
 * their packets round, and loses, repeats or reorders those that a row names.
 */

#include <linux/prandom.h>

#include "peer.h"
#include "signature.h"

/* 268 ms. Rows whose loss a later packet reveals run with no timer at all. */
#define TIMEOUT		16
#define BLOCKS		15	/* 8 packets, with or without tuples */
#define ALL		U64_MAX

/* Bit n stands for packet n in one direction, retransmissions included. */
struct faults {
	u64 lose;
	u64 repeat;
	u64 delay;	/* until after the next one */
};

struct relay {
	struct peer *peer;
	struct fx *fx;
	struct faults faults[2];	/* of requests, and of responses */
	unsigned int seen[2];
	struct frame delayed;
	bool holding;
};

static void forward(struct relay *relay, const struct frame *frame)
{
	relay->peer->out = *frame;
	peer_finish(relay->peer);
}

static bool hits(u64 mask, unsigned int n)
{
	return mask == ALL || (n < 64 && mask & BIT_ULL(n));
}

static void relay_packets(struct relay *relay)
{
	struct packet packet;

	while (peer_poll(relay->peer, &packet)) {
		bool response = packet.qpn == relay->fx->a.qp->qp_num;
		const struct faults *faults = &relay->faults[response];
		unsigned int n = relay->seen[response]++;

		if (hits(faults->lose, n))
			continue;
		if (hits(faults->delay, n)) {
			relay->delayed = relay->peer->in;
			relay->holding = true;
			continue;
		}
		forward(relay, &relay->peer->in);
		if (hits(faults->repeat, n))
			forward(relay, &relay->peer->in);
		if (relay->holding)
			forward(relay, &relay->delayed);
		relay->holding = false;
	}
}

static bool relay_and_poll(struct relay *relay, struct ib_wc *wc)
{
	relay_packets(relay);
	return ib_poll_cq(relay->fx->a.send_cq, 1, wc) == 1;
}

static void relay_until(struct relay *relay, u64 id, enum ib_wc_status status)
{
	struct kunit *test = relay->fx->test;
	struct ib_wc wc;

	FX_AWAIT(test, relay_and_poll(relay, &wc), "request %llu, after %u requests, %u responses",
		 id, relay->seen[0], relay->seen[1]);
	KUNIT_ASSERT_EQ(test, wc.wr_id, id);
	KUNIT_ASSERT_EQ(test, wc.status, status);
}

static struct relay *open_relay(struct kunit *test, struct fx_path path, u32 create_flags)
{
	struct relay *relay = kunit_kzalloc(test, sizeof(*relay), GFP_KERNEL);
	struct fx_config config = { .create_flags = create_flags };
	struct fx *fx;

	KUNIT_ASSERT_NOT_NULL(test, relay);
	relay->peer = peer_open(test, path.family);
	fx = relay->peer->fx;
	relay->fx = fx;
	fx_create_qp(&fx->a, IB_QPT_RC, &config);
	fx_create_qp(&fx->b, IB_QPT_RC, &config);
	path.far = true;
	path.sq_psn = DEVICE_PSN;
	path.rq_psn = DEVICE_PSN;
	path.dest_qpn = fx->b.qp->qp_num;
	fx_advance(&fx->a, &path, IB_QPS_RTS);
	path.dest_qpn = fx->a.qp->qp_num;
	fx_advance(&fx->b, &path, IB_QPS_RTS);
	return relay;
}

static const struct loss_row {
	const char *name;
	enum ib_wr_opcode opcode;
	u8 timeout;
	struct faults requests, responses;
} loss_rows[] = {
	{ "SEND, first packet lost", IB_WR_SEND, 0, { BIT(0) } },
	{ "SEND, last packet lost", IB_WR_SEND, TIMEOUT, { BIT(7) } },
	{ "SEND, ACK lost", IB_WR_SEND, TIMEOUT, {}, { BIT(0) } },
	{ "SEND, every packet repeated", IB_WR_SEND, 0, { .repeat = ALL }, { .repeat = ALL } },
	{ "WRITE, a middle packet lost", IB_WR_RDMA_WRITE, 0, { BIT(3) } },
	{ "WRITE, the resent packet lost too", IB_WR_RDMA_WRITE, TIMEOUT, { BIT(3) | BIT(8) } },
	{ "WRITE, the NAK lost too", IB_WR_RDMA_WRITE, TIMEOUT, { BIT(3) }, { BIT(0) } },
	{ "WRITE, two packets swapped", IB_WR_RDMA_WRITE, 0, { .delay = BIT(2) } },
	{ "READ, request lost", IB_WR_RDMA_READ, TIMEOUT, { BIT(0) } },
	{ "READ, request repeated", IB_WR_RDMA_READ, 0, { .repeat = BIT(0) } },
	{ "READ, first response lost", IB_WR_RDMA_READ, 0, {}, { BIT(0) } },
	{ "READ, a middle response lost", IB_WR_RDMA_READ, 0, {}, { BIT(3) } },
	{ "READ, last response lost", IB_WR_RDMA_READ, TIMEOUT, {}, { BIT(7) } },
	{ "READ, a loss in the replay too", IB_WR_RDMA_READ, TIMEOUT, {}, { BIT(2) | BIT(10) } },
	{ "READ, the replay's first lost too", IB_WR_RDMA_READ, 0, {}, { BIT(2) | BIT(8) } },
	{ "READ, two responses swapped", IB_WR_RDMA_READ, 0, {}, { .delay = BIT(4) } },
};

static struct relay *open_row(struct kunit *test, u32 create_flags)
{
	const struct loss_row *row = fx_row(test);
	struct fx_path path = { .timeout = row->timeout, .retries = 7 };
	struct relay *relay = open_relay(test, path, create_flags);

	relay->faults[0] = row->requests;
	relay->faults[1] = row->responses;
	return relay;
}

/* Two receives are posted, and a SEND takes one. The empty READ lets late packets settle. */
static void transfer_once(struct relay *relay, struct ib_sge *from, struct ib_sge *to)
{
	const struct loss_row *row = fx_row(relay->fx->test);
	bool read = row->opcode == IB_WR_RDMA_READ;
	struct ib_sge *remote = read ? from : to;
	struct fx *fx = relay->fx;

	fx_post_recv(&fx->b, 1, to, 1);
	fx_post_recv(&fx->b, 2, to, 1);
	fx_post_op(&fx->a, 1, row->opcode, read ? to : from, 1, remote->addr, remote->lkey);
	relay_until(relay, 1, IB_WC_SUCCESS);
	KUNIT_EXPECT_GE(fx->test, relay->seen[0], fls64(row->requests.lose));
	KUNIT_EXPECT_GE(fx->test, relay->seen[1], fls64(row->responses.lose));
	memset(relay->faults, 0, sizeof(relay->faults));
	fx_post_op(&fx->a, 2, IB_WR_RDMA_READ, NULL, 0, 0, 0);
	relay_until(relay, 2, IB_WC_SUCCESS);
	if (row->opcode == IB_WR_SEND)
		KUNIT_EXPECT_EQ(fx->test, from->length,
				fx_expect_wc(fx, fx->b.recv_cq, 1, IB_WC_SUCCESS).byte_len);
	fx_expect_no_wc(fx, fx->b.recv_cq);
	fx_expect_no_wc(fx, fx->a.send_cq);
}

static struct ib_sge expose(struct fx *fx, const struct fx_buf *buf)
{
	struct ib_mr *mr = fx_register(&fx->a, buf, 0, buf->len,
				       FX_ACCESS_RW | IB_ACCESS_REMOTE_ATOMIC);

	return (struct ib_sge){ mr->iova, buf->len, mr->rkey };
}

FX_ROWS(plain_memory, fx_wire_types, loss_rows);

static void plain_memory(struct kunit *test)
{
	struct relay *relay = open_row(test, 0);
	struct fx_buf *source = fx_random_buf(relay->fx, BLOCKS * 520 + 1, 1);
	struct fx_buf *sink = fx_blank_buf(relay->fx, source->len);
	struct ib_sge from = expose(relay->fx, source), to = expose(relay->fx, sink);

	transfer_once(relay, &from, &to);
	FX_EXPECT_SAME(test, sink->data, source->data, source->len);
}

FX_ROWS(signature_memory, fx_wire_types, loss_rows);

/* Each rewind starts within a block. Neither end raises a false alarm, or misses the true one. */
static void signature_memory(struct kunit *test)
{
	struct relay *relay = open_row(test, IB_QP_CREATE_INTEGRITY_EN);
	struct image *image = image_new(test, &(struct image_format){ TYPE1_IP, TYPE1 }, BLOCKS);
	struct signed_mr *source = signed_new(relay->fx, image);
	struct signed_mr *sink = signed_new(relay->fx, image);
	struct ib_sge from = { .length = image->wire.len }, to = from;

	image_flip(image, false, BLOCKS - 1, GUARD_BITS(1));
	signed_load(source);
	signed_activate(source, &relay->fx->a);
	signed_activate(sink, &relay->fx->a);
	from.lkey = source->mr->rkey;
	to.lkey = sink->mr->rkey;
	transfer_once(relay, &from, &to);
	signed_expect_stored(sink);
	signed_expect_error(source, IB_SIG_BAD_GUARD, BLOCKS - 1);
	signed_expect_error(sink, IB_SIG_BAD_GUARD, BLOCKS - 1);
}

static const struct seed_row {
	const char *name;
	u32 seed;
	enum fx_family family;
} seed_rows[] = {
	{ "seed 1", 1 },
	{ "seed 2", 2 },
	{ "seed 3, IPv6", 3, FX_IPV6 },
};

/* About one bit in eight. */
static u64 sparse_bits(struct rnd_state *random)
{
	u64 words[3];

	prandom_bytes_state(random, words, sizeof(words));
	return words[0] & words[1] & words[2];
}

#define SLOT	(2 * PEER_MTU + 8)

FX_ROWS(mixed_traffic, fx_wire_types, seed_rows);

/* A full queue of every opcode. The counter shows that no atomic ran twice. */
static void mixed_traffic(struct kunit *test)
{
	static const enum ib_wr_opcode opcodes[] = {
		IB_WR_SEND, IB_WR_RDMA_READ, IB_WR_RDMA_WRITE, IB_WR_ATOMIC_FETCH_AND_ADD,
	};
	const struct seed_row *row = fx_row(test);
	struct fx_path path = { .family = row->family, .timeout = TIMEOUT, .retries = 7 };
	struct relay *relay = open_relay(test, path, 0);
	struct fx *fx = relay->fx;
	struct fx_buf *source = fx_random_buf(fx, FX_DEPTH * SLOT, 1);
	struct fx_buf *sink = fx_blank_buf(fx, source->len), *counter = fx_blank_buf(fx, 8);
	struct ib_sge from = expose(fx, source), to = expose(fx, sink), sum = expose(fx, counter);
	struct rnd_state random;

	prandom_seed_state(&random, row->seed);
	for (int i = 0; i < 2; i++) {
		relay->faults[i].lose = sparse_bits(&random);
		relay->faults[i].repeat = sparse_bits(&random);
	}
	memset(counter->data, 0, 8);
	for (u64 id = 0; id < FX_DEPTH; id++, from.addr += SLOT, to.addr += SLOT) {
		enum ib_wr_opcode opcode = opcodes[id % 4];

		from.length = SLOT;
		to.length = opcode == IB_WR_ATOMIC_FETCH_AND_ADD ? 8 : SLOT;
		if (opcode == IB_WR_SEND)
			fx_post_recv(&fx->b, id, &to, 1);
		if (opcode == IB_WR_ATOMIC_FETCH_AND_ADD)
			fx_post_op(&fx->a, id, opcode, &to, 1, sum.addr, sum.lkey);
		else if (opcode == IB_WR_RDMA_READ)
			fx_post_op(&fx->a, id, opcode, &to, 1, from.addr, from.lkey);
		else
			fx_post_op(&fx->a, id, opcode, &from, 1, to.addr, to.lkey);
	}
	for (u64 id = 0; id < FX_DEPTH; id++) {
		const u8 *slot = sink->data + id * SLOT;

		relay_until(relay, id, IB_WC_SUCCESS);
		if (opcodes[id % 4] == IB_WR_SEND)
			fx_expect_wc(fx, fx->b.recv_cq, id, IB_WC_SUCCESS);
		if (opcodes[id % 4] == IB_WR_ATOMIC_FETCH_AND_ADD)
			KUNIT_EXPECT_EQ(test, *(const u64 *)slot, id / 4);
		else
			FX_EXPECT_SAME(test, slot, source->data + id * SLOT, SLOT);
	}
	KUNIT_EXPECT_EQ(test, *(u64 *)counter->data, FX_DEPTH / 4);
}

FX_NO_ROWS(no_response_gets_through, fx_wire_types);

/* The sender gives up, though its message was delivered, once. */
static void no_response_gets_through(struct kunit *test)
{
	struct relay *relay = open_relay(test, (struct fx_path){ .timeout = 12, .retries = 2 }, 0);
	struct fx *fx = relay->fx;

	relay->faults[1].lose = ALL;
	fx_post_recv(&fx->b, 1, NULL, 0);
	fx_post_recv(&fx->b, 2, NULL, 0);
	fx_post_op(&fx->a, 1, IB_WR_SEND, NULL, 0, 0, 0);
	relay_until(relay, 1, IB_WC_RETRY_EXC_ERR);
	relay_packets(relay);
	KUNIT_EXPECT_EQ(test, relay->seen[0], 3);
	fx_expect_wc(fx, fx->b.recv_cq, 1, IB_WC_SUCCESS);
	fx_expect_no_wc(fx, fx->b.recv_cq);
}

static struct kunit_case loss_cases[] = {
	FX_CASE(plain_memory),
	FX_CASE(signature_memory),
	FX_CASE(mixed_traffic),
	FX_CASE(no_response_gets_through),
	{}
};

static struct kunit_suite loss_suite = {
	.name = "roce_loss",
	.test_cases = loss_cases,
};

kunit_test_suite(loss_suite);
