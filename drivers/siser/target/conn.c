// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a connection: accepting it, its runner, and its teardown.
 *
 * Whatever ends a connection only calls sisert_conn_close(). The owner learns
 * of that and does the rest, always in this order:
 *
 *  1. Stop the runner. The caller now has its state to itself.
 *  2. Drain and destroy the QP. The device no longer touches memory.
 *  3. Release the commands that we hold, then each that LIO gives back.
 *  4. Free the rest, and the CM id last: device removal waits for that.
 */

#include "sisert.h"

#include <linux/delay.h>

#define SISERT_MAX_IOS		64
#define SISERT_POLL_ROUNDS	4
#define SISERT_RETRY_FOREVER	7
#define SISERT_DRAIN_TIMEOUT	5	/* seconds */

void sisert_conn_wake(struct sisert_conn *conn)
{
	queue_work(sisert_wq, &conn->runner);
}

/* The runner that sees @event also sees all that was written before. */
void sisert_conn_signal(struct sisert_conn *conn, enum sisert_event event)
{
	if (!test_and_set_bit(event, &conn->events))
		sisert_conn_wake(conn);
}

static bool sisert_conn_take(struct sisert_conn *conn, enum sisert_event event)
{
	return test_bit(event, &conn->events) && test_and_clear_bit(event, &conn->events);
}

void sisert_conn_close(struct sisert_conn *conn)
{
	sisert_conn_signal(conn, SISERT_FAILED);
	wake_up(&conn->wait);
}

/* Only the first cause is logged: the rest follow from it. */
void sisert_conn_fail(struct sisert_conn *conn, const char *fmt, ...)
{
	struct va_format vaf = { .fmt = fmt };
	va_list args;

	if (sisert_failed(conn))
		return;

	va_start(args, fmt);
	vaf.va = &args;
	sisert_err(conn, "closing the connection: %pV\n", &vaf);
	va_end(args);
	sisert_conn_close(conn);
}

static int sisert_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct sisert_conn *conn = id->context;

	sisert_debug(1, conn, "%s, status %d\n", rdma_event_msg(event->event), event->status);

	switch (event->event) {
	case RDMA_CM_EVENT_ESTABLISHED:
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		sisert_conn_close(conn);
		break;
	default:
		sisert_conn_fail(conn, "%s", rdma_event_msg(event->event));
	}
	return 0;
}

static void sisert_qp_event(struct ib_event *event, void *context)
{
	struct sisert_conn *conn = context;

	switch (event->event) {
	case IB_EVENT_COMM_EST:
		rdma_notify(conn->id, event->event);
		break;
	case IB_EVENT_CQ_ERR:
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
	case IB_EVENT_QP_ACCESS_ERR:
		sisert_conn_fail(conn, "%s", ib_event_msg(event->event));
		break;
	default:
		sisert_debug(1, conn, "%s\n", ib_event_msg(event->event));
	}
}

static void sisert_cq_event(struct ib_cq *cq, void *context)
{
	sisert_conn_signal(context, SISERT_COMPLETIONS);
}

static void sisert_conn_tick(struct timer_list *timer)
{
	sisert_conn_signal(container_of(timer, struct sisert_conn, timer), SISERT_TICK);
}

/* The PD is private too, so no peer can use a key that was meant for another. */
static int sisert_conn_create_qp(struct sisert_conn *conn)
{
	/* Inline data goes by its CPU address, which only virtual DMA gives an SGE. */
	bool virtual = ib_uses_virt_dma(conn->device);
	struct ib_qp_init_attr attr = {
		.event_handler = sisert_qp_event,
		.qp_context = conn,
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		/* Each queue has one more for the drain. */
		.cap.max_send_wr = SISERT_MAX_SENDS + 1,
		.cap.max_send_sge = ARRAY_SIZE(conn->tx[0].sge),
		.cap.max_recv_wr = conn->max_recvs + 1,
		.cap.max_recv_sge = 1,
		.cap.max_inline_data = virtual ? sizeof(struct sisert_headers) : 0,
	};
	static atomic_t next_vector;
	struct rdma_handover_limits limits;
	struct ib_cq_init_attr cq_attr = {};
	struct ib_pd *pd;
	struct ib_cq *cq;
	int err;

	err = rdma_handover_size_qp(conn->device, &conn->config, &attr, &limits);
	if (err)
		return err;
	conn->max_piece = min_t(u64, limits.max_bytes, (u64)limits.max_segments * PAGE_SIZE);

	pd = ib_alloc_pd(conn->device, 0);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	conn->pd = pd;

	cq_attr.cqe = attr.cap.max_send_wr + attr.cap.max_recv_wr;
	cq_attr.comp_vector = (u32)atomic_inc_return(&next_vector) % conn->device->num_comp_vectors;
	cq = ib_create_cq(conn->device, sisert_cq_event, sisert_qp_event, conn, &cq_attr);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	conn->cq = cq;

	attr.send_cq = cq;
	attr.recv_cq = cq;
	err = rdma_create_qp(conn->id, pd, &attr);
	if (err)
		return err;
	conn->qp = conn->id->qp;
	conn->max_inline = virtual ? attr.cap.max_inline_data : 0;
	return ib_req_notify_cq(cq, IB_CQ_NEXT_COMP);
}

static int sisert_conn_reply(struct sisert_conn *conn)
{
	struct iser_cm_hdr reply = {
		.flags = ISERT_ZBVA_NOT_USED | (conn->invalidate ? 0 : ISERT_SEND_W_INV_NOT_USED),
	};
	struct rdma_conn_param param = {
		.private_data = &reply,
		.private_data_len = sizeof(reply),
		.initiator_depth = conn->read_depth,
		.rnr_retry_count = SISERT_RETRY_FOREVER,
	};
	int err;

	rdma_lock_handler(conn->id);
	err = rdma_accept(conn->id, &param);
	rdma_unlock_handler(conn->id);
	return err;
}

static void sisert_conn_accept(struct sisert_conn *conn)
{
	int err;

	sisert_debug(1, conn, "connect request on %s\n", dev_name(&conn->device->dev));
	conn->phase = SISERT_LOGIN;
	conn->last_heard = jiffies;
	mod_timer(&conn->timer, jiffies + HZ);

	err = sisert_conn_create_qp(conn);
	if (!err)
		err = sisert_send_init(conn);
	if (!err)
		err = sisert_login_init(conn);
	if (!err)
		err = sisert_conn_reply(conn);
	if (err)
		sisert_conn_fail(conn, "cannot accept it on %s: %pe",
				 dev_name(&conn->device->dev), ERR_PTR(err));
}

/* Handlers see successes only: teardown deals with all that is left. */
static void sisert_conn_complete(struct sisert_conn *conn, struct ib_wc *wc)
{
	if (likely(wc->status == IB_WC_SUCCESS))
		wc->wr_cqe->done(conn->cq, wc);
	else if (wc->status == IB_WC_WR_FLUSH_ERR)
		sisert_conn_close(conn);
	else
		sisert_conn_fail(conn, "a work request failed: %s", ib_wc_status_msg(wc->status));
}

static void sisert_conn_poll(struct sisert_conn *conn)
{
	for (int round = 0; round < SISERT_POLL_ROUNDS; round++) {
		int count = ib_poll_cq(conn->cq, SISERT_POLL_BATCH, conn->wc);

		for (int i = 0; i < count && !sisert_failed(conn); i++)
			sisert_conn_complete(conn, &conn->wc[i]);

		if (count < SISERT_POLL_BATCH &&
		    ib_req_notify_cq(conn->cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) <= 0)
			return;
	}
	sisert_conn_signal(conn, SISERT_COMPLETIONS);
}

static void sisert_conn_advance(struct sisert_conn *conn)
{
	if (sisert_conn_take(conn, SISERT_COMPLETIONS))
		sisert_conn_poll(conn);

	if (conn->phase == SISERT_FULL_FEATURE)
		sisert_pdu_process(conn);
	else
		sisert_login_advance(conn);

	if (sisert_conn_take(conn, SISERT_TICK))
		sisert_watch(conn);

	if (conn->phase == SISERT_FULL_FEATURE)
		sisert_transmit(conn);
}

static void sisert_conn_run(struct work_struct *work)
{
	struct sisert_conn *conn = container_of(work, struct sisert_conn, runner);

	if (conn->phase == SISERT_CLOSED) {
		sisert_cmd_release_returned(conn);
	} else if (sisert_failed(conn)) {
		/* In a session, LIO's receive thread has been woken already. */
		sisert_portal_withdraw(conn);
		sisert_login_wake_lio(conn);
	} else if (conn->phase == SISERT_REQUESTED) {
		sisert_conn_accept(conn);
	} else {
		sisert_conn_advance(conn);
	}
}

/*
 * Waits until the device has given every request back. ib_drain_qp() cannot: only
 * we poll this CQ. Nothing acts on the completions, since teardown ends it all.
 */
static void sisert_conn_drain(struct sisert_conn *conn)
{
	unsigned long deadline = jiffies + SISERT_DRAIN_TIMEOUT * HZ;
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	struct ib_cqe last;
	struct ib_rdma_wr send = { .wr = { .wr_cqe = &last, .opcode = IB_WR_RDMA_WRITE } };
	struct ib_recv_wr recv = { .wr_cqe = &last };
	int awaited;

	if (ib_modify_qp(conn->qp, &attr, IB_QP_STATE))
		return;
	awaited = !ib_post_send(conn->qp, &send.wr, NULL) + !ib_post_recv(conn->qp, &recv, NULL);
	while (awaited && time_before(jiffies, deadline)) {
		int count = ib_poll_cq(conn->cq, SISERT_POLL_BATCH, conn->wc);

		for (int i = 0; i < count; i++)
			awaited -= conn->wc[i].wr_cqe == &last;
		if (count <= 0)
			usleep_range(200, 1000);
	}
}

/* Steps 1 and 2. */
static void sisert_conn_stop(struct sisert_conn *conn)
{
	sisert_conn_close(conn);
	disable_work_sync(&conn->runner);
	timer_shutdown_sync(&conn->timer);

	if (conn->qp) {
		rdma_disconnect(conn->id);
		sisert_conn_drain(conn);
		rdma_destroy_qp(conn->id);
		conn->qp = NULL;
	}
}

struct sisert_eavesdropper {
	struct wait_queue_entry entry;
	struct sisert_conn *conn;
};

static int sisert_conn_overhear(struct wait_queue_entry *entry, unsigned int mode,
				int flags, void *key)
{
	sisert_conn_wake(container_of(entry, struct sisert_eavesdropper, entry)->conn);
	return 0;
}

/*
 * Step 3. LIO has stopped its transmit thread, yet still gives it the responses
 * to failed commands and to task management. So the runner stands in for that
 * thread until the last command is gone.
 */
static void sisert_conn_end_commands(struct sisert_conn *conn)
{
	struct sisert_eavesdropper eavesdropper = { .conn = conn };
	struct iscsit_conn *lio = conn->lio;

	conn->phase = SISERT_CLOSED;
	sisert_cmd_release_held(conn);

	init_waitqueue_func_entry(&eavesdropper.entry, sisert_conn_overhear);
	add_wait_queue(&lio->queues_wq, &eavesdropper.entry);
	enable_and_queue_work(sisert_wq, &conn->runner);

	target_stop_cmd_counter(lio->cmd_cnt);
	/* Nothing announces a command that LIO has forgotten. */
	while (!wait_event_timeout(lio->cmd_cnt->refcnt_wq,
				   percpu_ref_is_zero(&lio->cmd_cnt->refcnt), HZ))
		sisert_conn_wake(conn);
	target_wait_for_cmds(lio->cmd_cnt);

	remove_wait_queue(&lio->queues_wq, &eavesdropper.entry);
	disable_work_sync(&conn->runner);
	/* NOPs, Text and the like are not in LIO's count. */
	sisert_cmd_release_returned(conn);
}

/* LIO is closing the connection, during login or after it. */
void sisert_wait_conn(struct iscsit_conn *lio)
{
	struct sisert_conn *conn = lio->context;

	if (test_bit(SISERT_PARTING, &conn->events))
		return;

	sisert_conn_stop(conn);
	/* Not the waiting kind: this may be that very work item. */
	if (conn->login.woke_lio)
		cancel_delayed_work(&lio->login_work);
	if (conn->phase == SISERT_FULL_FEATURE)
		sisert_conn_end_commands(conn);
}

/* Step 4, and the steps before it if LIO never had the connection. */
static void sisert_conn_destroy(struct work_struct *work)
{
	struct sisert_conn *conn = container_of(work, struct sisert_conn, release);

	sisert_conn_stop(conn);

	rdma_handover_destroy(conn->pool);
	sisert_send_free(conn);
	sisert_recv_free(conn);
	sisert_login_free(conn);
	if (conn->cq)
		ib_destroy_cq(conn->cq);
	if (conn->pd)
		ib_dealloc_pd(conn->pd);
	rdma_destroy_id(conn->id);

	sisert_debug(1, conn, "released\n");
	kvfree(conn);
}

/* Called once, by the owner, perhaps from a handler that teardown waits for. */
void sisert_conn_release(struct sisert_conn *conn)
{
	queue_work(sisert_slow_wq, &conn->release);
}

static void sisert_conn_read_request(struct sisert_conn *conn,
				     const struct rdma_conn_param *request)
{
	const struct ib_device_attr *attrs = &conn->device->attrs;
	const struct iser_cm_hdr *hdr = request->private_data;

	conn->invalidate = hdr && request->private_data_len >= sizeof(*hdr) &&
			   !(hdr->flags & ISER_SEND_W_INV_NOT_SUP) &&
			   attrs->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS;
	conn->read_depth = min_t(int, request->initiator_depth ?: 1, attrs->max_qp_init_rd_atom);
	conn->max_recvs = min(SISERT_MAX_RECVS, attrs->max_qp_wr - 1);
	conn->config = (struct rdma_handover_config) {
		.role = RDMA_HANDOVER_TARGET,
		.port = conn->id->port_num,
		.max_ios = SISERT_MAX_IOS,
		.max_bytes = READ_ONCE(sisert_sg_tablesize) * PAGE_SIZE,
		/* Login will tell. The QP must be ready for either answer. */
		.protect = true,
		.software = !READ_ONCE(sisert_pi_offload),
	};
}

/* Takes over @id, from the handler of its connect request. */
struct sisert_conn *sisert_conn_create(struct rdma_cm_id *id,
				       const struct rdma_conn_param *request)
{
	struct sisert_conn *conn = kvzalloc(sizeof(*conn), GFP_KERNEL);

	if (!conn)
		return NULL;

	INIT_WORK(&conn->runner, sisert_conn_run);
	INIT_WORK(&conn->release, sisert_conn_destroy);
	timer_setup(&conn->timer, sisert_conn_tick, 0);
	init_waitqueue_head(&conn->wait);
	init_llist_head(&conn->returned);
	ratelimit_state_init(&conn->rejects, DEFAULT_RATELIMIT_INTERVAL, SISERT_LOG_BURST);
	ratelimit_set_flags(&conn->rejects, RATELIMIT_MSG_ON_RELEASE);
	INIT_LIST_HEAD(&conn->stranger_node);
	INIT_LIST_HEAD(&conn->received);
	INIT_LIST_HEAD(&conn->unsolicited);
	INIT_LIST_HEAD(&conn->transfers);
	INIT_LIST_HEAD(&conn->moving);
	INIT_LIST_HEAD(&conn->barriers);
	INIT_LIST_HEAD(&conn->responses);

	conn->id = id;
	conn->device = id->device;
	snprintf(conn->peer, sizeof(conn->peer), "%pISpc", &id->route.addr.dst_addr);
	rdma_ip2gid((struct sockaddr *)&id->route.addr.dst_addr, &conn->host);
	sisert_conn_read_request(conn, request);

	id->context = conn;
	id->event_handler = sisert_cm_event;
	return conn;
}
