// SPDX-License-Identifier: GPL-2.0
/* refnic's injected faults: each does what its rule says, as often as it says. */

#include <net/ip.h>

#include "control.h"
#include "../roce/peer.h"
#include "signature.h"

static const struct text_row {
	const char *name;
	const char *text;
	const char *shown;	/* NULL if it is refused */
} text_rows[] = {
	{ "plain", "fail-post nth=3", "fail-post nth=3 # seen=0 fired=0\n" },
	{ "spaces and newlines", "\n  fail-post \t nth=3\r\n\n",
	  "fail-post nth=3 # seen=0 fired=0\n" },
	{ "capitals", "FLIP Part=APP NTH=5", "flip part=app nth=5 # seen=0 fired=0\n" },
	{ "spaces round the sign", "flip nth = 5 bit\t=1 part=  app",
	  "flip part=app bit=1 nth=5 # seen=0 fired=0\n" },
	{ "carriage returns alone", "fail-map # first\rfail-post\r",
	  "fail-map # seen=0 fired=0\nfail-post # seen=0 fired=0\n" },
	{ "its own output", "delay ms=5 # seen=7 fired=1\n", "delay ms=5 # seen=0 fired=0\n" },
	{ "two rules", "fail-map\nflip bit=1 part=app",
	  "fail-map # seen=0 fired=0\nflip part=app bit=1 # seen=0 fired=0\n" },
	{ "a place", "delay phase = IO site=a_b/c",
	  "delay site=a_b/c phase=io # seen=0 fired=0\n" },
	{ "none", "\n", "" },
	{ "a site that is no symbol", "delay site=a+0x10" },
	{ "an empty site", "delay site=" },
	{ "a site for a packet or an FPDU", "flip site=a" },
	{ "a QP for the connection manager", "cm-drop qp=5" },
	{ "an object with an opcode", "remove object=qp opcode=send" },
	{ "unknown fault", "explode" },
	{ "unknown field", "flip colour=red" },
	{ "another fault's field", "flip ms=1" },
	{ "no value", "flip way" },
	{ "a field for a value", "flip nth= bit=1" },
	{ "a value on the next line", "flip nth=\n5" },
	{ "unknown word", "flip way=up" },
	{ "a status that is none", "complete status=success" },
	{ "zero", "flip every=0" },
	{ "too large", "flip nth=4294967296" },
	{ "negative", "flip block=-1" },
	{ "twice", "flip nth=1 nth=2" },
	{ "bit outside the guard", "flip part=guard bit=16" },
	{ "opcode that it never meets", "flip opcode=reg" },
	{ "no event", "raise" },
	{ "no QP for the event", "raise event=qp-fatal" },
	{ "one of the other transport", "drop\nsplit" },
	{ "good, then bad", "fail-map\nflip way=up" },
};

FX_ROWS(grammar, fx_refnic_types, text_rows);

static void grammar(struct kunit *test)
{
	const struct text_row *row = fx_row(test);
	struct fx *fx = fx_open(test);

	control_inject(fx, "delay qp=9");
	KUNIT_EXPECT_EQ(test, control_write(fx, "faults", O_TRUNC, row->text),
			row->shown ? 0 : -EINVAL);
	KUNIT_EXPECT_STREQ(test, control_read(fx, "faults"),
			   row->shown ?: "delay qp=9 # seen=0 fired=0\n");
}

FX_NO_ROWS(appends_up_to_the_limit, fx_refnic_types);

static void appends_up_to_the_limit(struct kunit *test)
{
	struct fx *fx = fx_open(test);

	for (int i = 0; i < 16; i++)
		KUNIT_ASSERT_EQ(test, control_write(fx, "faults", O_APPEND, "fail-map"), 0);
	KUNIT_EXPECT_EQ(test, control_write(fx, "faults", O_APPEND, "fail-map"), -EINVAL);
	KUNIT_EXPECT_EQ(test, strlen(control_read(fx, "faults")),
			16 * strlen("fail-map # seen=0 fired=0\n"));
}

FX_NO_ROWS(long_text_keeps_the_rules, fx_refnic_types);

static void long_text_keeps_the_rules(struct kunit *test)
{
	char *text = kunit_kzalloc(test, SZ_4K + 2, GFP_KERNEL);
	struct fx *fx = fx_open(test);

	KUNIT_ASSERT_NOT_NULL(test, text);
	memset(text, ' ', SZ_4K + 1);
	control_inject(fx, "delay qp=9");
	KUNIT_EXPECT_EQ(test, control_write(fx, "faults", O_TRUNC, text), -E2BIG);
	KUNIT_EXPECT_STREQ(test, control_read(fx, "faults"), "delay qp=9 # seen=0 fired=0\n");
}

/* Bit n says whether attempt n + 1 of 64 fails. */
static u64 failures(struct fx *fx, const char *schedule)
{
	u64 failed = 0;

	control_inject(fx, "fail-create object=pd %s", schedule);
	for (int i = 0; i < 64; i++) {
		struct ib_pd *pd = ib_alloc_pd(fx->device, 0);

		if (IS_ERR(pd))
			failed |= BIT_ULL(i);
		else
			ib_dealloc_pd(pd);
	}
	return failed;
}

static const struct schedule_row {
	const char *name;
	u64 failed;
} schedule_rows[] = {
	{ "nth=5", BIT(4) },
	{ "every=16", 0x8000800080008000 },
	{ "nth=2 every=8 times=3", 0x020202 },
	{ "nth=3 times=4", 0x3c },
	{ "seed=1", U64_MAX },
};

FX_ROWS(schedules, fx_refnic_roce_type, schedule_rows);

static void schedules(struct kunit *test)
{
	const struct schedule_row *row = fx_row(test);
	struct fx *fx = fx_open(test);
	char counts[32];

	KUNIT_EXPECT_EQ(test, failures(fx, row->name), row->failed);
	snprintf(counts, sizeof(counts), "seen=64 fired=%lu\n", hweight64(row->failed));
	control_expect(fx, "faults", counts);
}

FX_NO_ROWS(lasts_for_a_time, fx_refnic_roce_type);

static void lasts_for_a_time(struct kunit *test)
{
	struct fx *fx = fx_open(test);

	KUNIT_EXPECT_EQ(test, failures(fx, "nth=5 lasting=600000"), U64_MAX << 4);
	control_inject(fx, "fail-create object=pd lasting=1");
	msleep(20);
	KUNIT_ASSERT_EQ(test, PTR_ERR(ib_alloc_pd(fx->device, 0)), -ENOMEM);
	msleep(20);
	fx_alloc_pd(fx);
}

FX_NO_ROWS(chance_follows_its_seed, fx_refnic_roce_type);

static void chance_follows_its_seed(struct kunit *test)
{
	struct fx *fx = fx_open(test);
	u64 first = failures(fx, "one_in=4 seed=7");
	unsigned int count = hweight64(first);

	KUNIT_EXPECT_GE(test, count, 8);
	KUNIT_EXPECT_LE(test, count, 24);
	KUNIT_EXPECT_NE(test, failures(fx, "one_in=4 seed=8"), first);
	KUNIT_EXPECT_EQ(test, failures(fx, "one_in=4 seed=7"), first);
}

static const struct flip_row {
	const char *name;
	enum ib_wr_opcode opcode;
} flip_rows[] = {
	{ "opcode=send way=out", IB_WR_SEND },
	{ "opcode=send way=in", IB_WR_SEND },
	{ "opcode=write way=out", IB_WR_RDMA_WRITE },
	{ "opcode=write way=in", IB_WR_RDMA_WRITE },
	{ "opcode=read way=out", IB_WR_RDMA_READ },
	{ "opcode=read way=in", IB_WR_RDMA_READ },
};

FX_ROWS(flips_plain_data, fx_refnic_types, flip_rows);

/* Both lie in one burst. Another QP's rule, and one for a tuple, find nothing to flip. */
static void flips_plain_data(struct kunit *test)
{
	const struct flip_row *row = fx_row(test);
	struct fx *fx = fx_pair(test, NULL);
	struct fx_buf *source = fx_random_buf(fx, SZ_8K, 1), *sink = fx_blank_buf(fx, SZ_8K);
	struct ib_mr *from = fx_register(&fx->a, source, 0, SZ_8K, FX_ACCESS_RW);
	struct ib_mr *to = fx_register(&fx->a, sink, 0, SZ_8K, FX_ACCESS_RW);
	struct ib_sge gather[] = { fx_sge(source, 0, 100), fx_sge(source, 100, SZ_8K - 100) };

	control_inject(fx, "flip %s block=7 bit=9\nflip %s block=5 bit=4095\n%s", row->name,
		       row->name, "flip qp=2\nflip part=guard");
	if (row->opcode == IB_WR_RDMA_READ)
		fx_transfer(fx, row->opcode, &(struct ib_sge){ to->iova, SZ_8K, to->lkey }, 1,
			    from->iova, from->rkey);
	else
		fx_transfer(fx, row->opcode, gather, 2, to->iova, to->rkey);
	sink->data[7 * 512 + 1] ^= 0x02;
	sink->data[6 * 512 - 1] ^= 0x80;
	FX_EXPECT_SAME(test, sink->data, source->data, SZ_8K);
	fx_expect_untouched(source);
	control_expect(fx, "faults", "bit=9 # seen=1 fired=1\n");
}

static const struct part_row {
	const char *name;
	enum ib_sig_err_type error;
	const char *counter;
} part_rows[] = {
	{ "part=data way=out", IB_SIG_BAD_GUARD, "guard_errors" },
	{ "part=guard way=in", IB_SIG_BAD_GUARD, "guard_errors" },
	{ "part=app way=out", IB_SIG_BAD_APPTAG, "app_tag_errors" },
	{ "part=ref way=in", IB_SIG_BAD_REFTAG, "ref_tag_errors" },
};

FX_ROWS(flips_protected_blocks, fx_refnic_types, part_rows);

/* Either way it is the receiver that notices, and not the transport's CRC. */
static void flips_protected_blocks(struct kunit *test)
{
	const struct part_row *row = fx_row(test);
	const struct fx_config config = { .create_flags = IB_QP_CREATE_INTEGRITY_EN };
	struct fx *fx = fx_pair(test, &config);
	struct image *image = image_new(test, &(struct image_format){ TYPE2, TYPE2 }, 12);
	struct signed_mr *source = signed_new(fx, image), *sink = signed_new(fx, image);
	u64 errors = control_counter(fx, row->counter);
	struct ib_mr_status status;

	signed_load(source);
	signed_activate(source, &fx->a);
	signed_activate(sink, &fx->a);
	control_inject(fx, "flip %s block=6", row->name);
	fx_transfer(fx, IB_WR_RDMA_WRITE, &(struct ib_sge){ 0, image->wire.len, source->mr->lkey },
		    1, 0, sink->mr->rkey);
	signed_expect_clean(source);
	KUNIT_ASSERT_EQ(test, ib_check_mr_status(sink->mr, IB_MR_CHECK_SIG_STATUS, &status), 0);
	KUNIT_ASSERT_EQ(test, status.fail_status, IB_MR_CHECK_SIG_STATUS);
	KUNIT_EXPECT_EQ(test, status.sig_err.err_type, row->error);
	KUNIT_EXPECT_EQ(test, status.sig_err.sig_err_offset, 6 * 520);
	KUNIT_EXPECT_EQ(test, control_counter(fx, row->counter), errors + 1);
}

static const struct packet_row {
	const char *name;
	const char *order;	/* of the packets that the peer gets */
} packet_rows[] = {
	{ "drop nth=2", "023" },
	{ "duplicate nth=2", "01123" },
	{ "reorder nth=2", "0213" },
	{ "reorder nth=4", "0123" },
};

FX_ROWS(packets_going_out, fx_refnic_roce_type, packet_rows);

static void packets_going_out(struct kunit *test)
{
	const struct packet_row *row = fx_row(test);
	struct peer *peer = peer_connect(test, NULL);
	struct ib_sge sge = fx_sge(peer->data, 0, 4 * PEER_MTU);

	control_inject(peer->fx, "%s way=out opcode=send", row->name);
	fx_post_op(&peer->fx->a, 1, IB_WR_SEND, &sge, 1, 0, 0);
	for (const char *next = row->order; *next; next++)
		KUNIT_ASSERT_EQ(test, peer_receive(peer).psn, PSN(DEVICE_PSN + *next - '0'));
	peer_expect_silence(peer);
	control_expect(peer->fx, "faults", "seen=4 fired=1");
}

static const struct wire_row {
	const char *name;
	const char *counter;
} wire_rows[] = {
	{ "drop way=in", "drop_injected" },
	{ "drop", "tx_naks" },
	{ "drop way=out", "retransmitted_packets" },
	{ "duplicate way=in", "duplicate_requests" },
	{ "reorder way=in", "rx_naks" },
	{ "corrupt way=in", "drop_icrc" },
	{ "corrupt way=out", "drop_icrc" },
};

static void write_and_compare(struct fx *fx)
{
	struct fx_buf *source = fx_random_buf(fx, SZ_8K, 1), *sink = fx_blank_buf(fx, SZ_8K);
	struct ib_mr *mr = fx_register(&fx->a, sink, 0, SZ_8K, FX_ACCESS_RW);
	struct ib_sge sge = fx_sge(source, 0, SZ_8K);

	fx_transfer(fx, IB_WR_RDMA_WRITE, &sge, 1, mr->iova, mr->rkey);
	FX_EXPECT_SAME(fx->test, sink->data, source->data, SZ_8K);
}

FX_ROWS(packets_between_qps, fx_refnic_roce_type, wire_rows);

static void packets_between_qps(struct kunit *test)
{
	const struct wire_row *row = fx_row(test);
	struct fx *fx = fx_pair(test, NULL);
	u64 before = control_counter(fx, row->counter);

	control_inject(fx, "%s opcode=write nth=3", row->name);
	write_and_compare(fx);
	KUNIT_EXPECT_GT(test, control_counter(fx, row->counter), before);
	control_expect(fx, "faults", "fired=1\n");
}

static const struct fx_types iwarp_type = { { "refnic_iwarp" }, 1 };

static u64 tcp_data_segments(void)
{
	return fx_snmp(init_net.mib.net_statistics, LINUX_MIB_TCPORIGDATASENT);
}

FX_NO_ROWS(splits_the_stream, iwarp_type);

/* Without the fault, an empty SEND is one segment. */
static void splits_the_stream(struct kunit *test)
{
	struct fx *fx = fx_pair(test, NULL);
	u64 before = tcp_data_segments();

	control_inject(fx, "split bytes=3");
	fx_round_trip(fx);
	KUNIT_EXPECT_GE(test, tcp_data_segments(), before + 2);
	write_and_compare(fx);
}

static const struct way_row {
	const char *name;
} way_rows[] = { { "way=in" }, { "way=out" } };

FX_ROWS(resets_the_stream, iwarp_type, way_rows);

static void resets_the_stream(struct kunit *test)
{
	struct fx *fx = fx_pair(test, NULL);
	u64 lost = control_counter(fx, "streams_lost");

	control_inject(fx, "reset %s nth=2", fx_row_name(test));
	fx_round_trip(fx);
	fx_post_recv(&fx->b, 1, NULL, 0);
	fx_post_op(&fx->a, 2, IB_WR_SEND, NULL, 0, 0, 0);
	fx_expect_wc(fx, fx->b.recv_cq, 1, IB_WC_WR_FLUSH_ERR);
	fx_expect_qp_error(&fx->a);
	KUNIT_EXPECT_EQ(test, control_counter(fx, "streams_lost"), lost + 2);
}

FX_NO_ROWS(fails_verbs, fx_refnic_types);

/* Each fails once, and leaves no trace. */
static void fails_verbs(struct kunit *test)
{
	struct fx *fx = fx_pair(test, NULL);
	struct ib_mr *mr = fx_adopt_mr(fx, ib_alloc_mr(fx->pd, IB_MR_TYPE_MEM_REG, 2));
	struct scatterlist *sg = fx_sg(fx_blank_buf(fx, 64), &(struct fx_piece){ 0, 64 }, 1);
	struct ib_send_wr send = { .opcode = IB_WR_SEND };
	struct ib_recv_wr recv = {};

	control_inject(fx, "fail-post opcode=send nth=1\nfail-post opcode=recv nth=1\n%s",
		       "fail-map nth=1\nfail-create object=mr nth=1");
	KUNIT_EXPECT_EQ(test, ib_post_send(fx->a.qp, &send, NULL), -ENOMEM);
	KUNIT_EXPECT_EQ(test, ib_post_recv(fx->b.qp, &recv, NULL), -ENOMEM);
	KUNIT_EXPECT_EQ(test, ib_map_mr_sg(mr, sg, 1, NULL, PAGE_SIZE), -ENOMEM);
	KUNIT_EXPECT_EQ(test, PTR_ERR(ib_alloc_mr(fx->pd, IB_MR_TYPE_MEM_REG, 1)), -ENOMEM);
	fx_round_trip(fx);
	write_and_compare(fx);
}

FX_NO_ROWS(completes_a_send_in_error, fx_refnic_types);

static void completes_a_send_in_error(struct kunit *test)
{
	struct fx *fx = fx_pair(test, NULL);

	control_inject(fx, "complete qp=%u opcode=send nth=2 status=retry_exc_err",
		       fx->a.qp->qp_num);
	fx_round_trip(fx);
	fx_post_op(&fx->a, 1, IB_WR_SEND, NULL, 0, 0, 0);
	fx_post_op(&fx->a, 2, IB_WR_SEND, NULL, 0, 0, 0);
	fx_expect_wc(fx, fx->a.send_cq, 1, IB_WC_RETRY_EXC_ERR);
	fx_expect_wc(fx, fx->a.send_cq, 2, IB_WC_WR_FLUSH_ERR);
}

FX_NO_ROWS(completes_a_receive_in_error, fx_refnic_types);

static void completes_a_receive_in_error(struct kunit *test)
{
	struct fx *fx = fx_pair(test, NULL);

	control_inject(fx, "complete opcode=recv status=loc_len_err");
	fx_post_recv(&fx->b, 1, NULL, 0);
	fx_post_recv(&fx->b, 2, NULL, 0);
	fx_post_op(&fx->a, 3, IB_WR_SEND, NULL, 0, 0, 0);
	fx_expect_wc(fx, fx->b.recv_cq, 1, IB_WC_LOC_LEN_ERR);
	fx_expect_wc(fx, fx->b.recv_cq, 2, IB_WC_WR_FLUSH_ERR);
}

FX_NO_ROWS(delays_completions, fx_refnic_types);

static void delays_completions(struct kunit *test)
{
	struct fx *fx = fx_pair(test, NULL);
	ktime_t earliest = ktime_add_ms(ktime_get(), 300);

	control_inject(fx, "delay opcode=recv nth=1 ms=300");
	for (u64 id = 0; id < 2; id++) {
		fx_post_recv(&fx->b, id, NULL, 0);
		fx_post_op(&fx->a, id, IB_WR_SEND, NULL, 0, 0, 0);
	}
	fx_expect_wc(fx, fx->b.recv_cq, 0, IB_WC_SUCCESS);
	KUNIT_EXPECT_TRUE(test, ktime_after(ktime_get(), earliest));
	fx_expect_wc(fx, fx->b.recv_cq, 1, IB_WC_SUCCESS);

	/* The QP's end cuts this one short. */
	control_inject(fx, "delay ms=600000");
	fx_post_recv(&fx->b, 2, NULL, 0);
	fx_set_state(&fx->b, IB_QPS_ERR);
	fx_expect_no_wc(fx, fx->b.recv_cq);
}

FX_NO_ROWS(holds_a_completion, fx_refnic_types);

static void holds_a_completion(struct kunit *test)
{
	struct fx *fx = fx_pair(test, NULL);

	control_inject(fx, "hold opcode=recv ms=600000");
	fx_post_recv(&fx->b, 1, NULL, 0);
	fx_post_op(&fx->a, 2, IB_WR_SEND, NULL, 0, 0, 0);
	FX_AWAIT(test, strstr(control_read(fx, "faults"), "fired=1"), "the rule did not fire");
	fx_expect_no_wc(fx, fx->b.recv_cq);
	fx_set_state(&fx->b, IB_QPS_ERR);
	fx_expect_wc(fx, fx->b.recv_cq, 1, IB_WC_SUCCESS);
}

FX_NO_ROWS(fails_a_modification, fx_refnic_types);

static void fails_a_modification(struct kunit *test)
{
	struct ib_qp_attr attr = { .qp_access_flags = IB_ACCESS_REMOTE_READ };
	struct fx *fx = fx_pair(test, NULL);

	control_inject(fx, "fail-modify");
	KUNIT_EXPECT_EQ(test, ib_modify_qp(fx->a.qp, &attr, IB_QP_ACCESS_FLAGS), -ENOMEM);
	fx_round_trip(fx);
	fx_set_state(&fx->a, IB_QPS_ERR);
}

struct listener {
	struct ib_event_handler handler;
	unsigned long events;
};

static void hear(struct ib_event_handler *handler, struct ib_event *event)
{
	set_bit(event->event, &container_of(handler, struct listener, handler)->events);
}

KUNIT_DEFINE_ACTION_WRAPPER(stop_hearing, ib_unregister_event_handler, struct ib_event_handler *);

static const struct event_row {
	const char *name;
	enum ib_event_type event;
	bool fatal;
} event_rows[] = {
	{ "event=qp-fatal", IB_EVENT_QP_FATAL, true },
	{ "event=qp-fatal opcode=send", IB_EVENT_QP_FATAL, true },
	{ "event=cq-overrun", IB_EVENT_CQ_ERR, true },
	{ "event=port-down", IB_EVENT_PORT_ERR },
	{ "event=device-fatal nth=1", IB_EVENT_DEVICE_FATAL, true },
};

FX_ROWS(raises_events, fx_refnic_types, event_rows);

static void raises_events(struct kunit *test)
{
	struct listener *listener = kunit_kzalloc(test, sizeof(*listener), GFP_KERNEL);
	const struct event_row *row = fx_row(test);
	struct fx *fx = fx_pair(test, NULL);

	KUNIT_ASSERT_NOT_NULL(test, listener);
	INIT_IB_EVENT_HANDLER(&listener->handler, fx->device, hear);
	ib_register_event_handler(&listener->handler);
	fx_defer(fx, stop_hearing, &listener->handler);
	fx->a.send_cq->cq_context = &listener->events;
	fx->a.send_cq->event_handler = fx_record_event;

	fx_post_recv(&fx->b, 1, NULL, 0);
	control_inject(fx, "raise qp=%u %s", fx->a.qp->qp_num, row->name);
	fx_post_op(&fx->a, 2, IB_WR_SEND, NULL, 0, 0, 0);
	fx_expect_wc(fx, fx->a.send_cq, 2, row->fatal ? IB_WC_WR_FLUSH_ERR : IB_WC_SUCCESS);
	fx_expect_event(fx, row->event == IB_EVENT_QP_FATAL ? &fx->a.events : &listener->events,
			row->event);
	control_expect(fx, "faults", "seen=1 fired=1\n");
}

static struct kunit_case faults_cases[] = {
	FX_CASE(grammar),
	FX_CASE(appends_up_to_the_limit),
	FX_CASE(long_text_keeps_the_rules),
	FX_CASE(schedules),
	FX_CASE(lasts_for_a_time),
	FX_CASE(chance_follows_its_seed),
	FX_CASE(flips_plain_data),
	FX_CASE(flips_protected_blocks),
	FX_CASE(packets_going_out),
	FX_CASE(packets_between_qps),
	FX_CASE(splits_the_stream),
	FX_CASE(resets_the_stream),
	FX_CASE(fails_verbs),
	FX_CASE(completes_a_send_in_error),
	FX_CASE(completes_a_receive_in_error),
	FX_CASE(delays_completions),
	FX_CASE(holds_a_completion),
	FX_CASE(fails_a_modification),
	FX_CASE(raises_events),
	{}
};

static struct kunit_suite faults_suite = {
	.name = "faults",
	.test_cases = faults_cases,
};

kunit_test_suite(faults_suite);
