// SPDX-License-Identifier: GPL-2.0
/*
 * siser, from the completion of a receive up to libiscsi, with commands and other tasks waiting.
 * The part of a receive buffer that the message did not fill is poisoned.
 *
 * This file takes the place of libiscsi and of rdma_handover. A command must end once, after its
 * response and with its key invalid.
 */

#include "siser/initiator/siser.h"

#include "fuzz.h"

#define TASKS		6
#define COMMANDS	3
#define BLOCKS		2
#define MAX_RECEIVES	(2 * SISER_SPARE_RECVS)

struct task {
	struct iscsi_task iscsi;
	struct siser_task siser;
	struct scsi_cmnd command;
	bool key_valid, invalidating, ended;
};

int siser_debug_level;

static struct task tasks[TASKS];
static struct siser_session siser_session;
static struct iscsi_session session = { .dd_data = &siser_session };
static struct iscsi_conn iscsi = { .session = &session };
static struct siser_conn conn;
static struct ib_device device;
static struct ib_qp qp = { .device = &device };
static struct ib_cq cq = { .device = &device, .cq_context = &conn };
static const struct ib_recv_wr *receives[MAX_RECEIVES];
static u32 receives_head, receives_tail;
static bool failed;

void siser_conn_fail(struct siser_conn *on, const char *format, ...)
{
	failed = true;
}

struct iscsi_task *iscsi_itt_to_task(struct iscsi_conn *on, itt_t itt)
{
	return get_itt(itt) < TASKS ? &tasks[get_itt(itt)].iscsi : NULL;
}

/* libiscsi believes the length of the sense data. It also ends whatever task a PDU names. */
int __iscsi_complete_pdu(struct iscsi_conn *on, struct iscsi_hdr *bhs, char *data, int size)
{
	const struct iscsi_scsi_rsp *response = (const void *)bhs;
	struct iscsi_task *task = iscsi_itt_to_task(on, bhs->itt);
	u8 opcode = bhs->opcode & ISCSI_OPCODE_MASK;

	check_readable(data, size);
	check_initialized(data, size);
	if (!task || opcode == ISCSI_OP_REJECT)
		return 0;
	check(task->state == ISCSI_TASK_RUNNING && opcode == (task->hdr->opcode | BIT(5)));
	if (task->sc && response->response == ISCSI_STATUS_CMD_COMPLETED &&
	    response->cmd_status == SAM_STAT_CHECK_CONDITION && size)
		check_readable(data + sizeof(__be16), get_unaligned_be16(data));
	task->state = ISCSI_TASK_COMPLETED;
	return 0;
}

void __iscsi_put_task(struct iscsi_task *put)
{
	struct task *task = container_of(put, struct task, iscsi);

	check(put->state == ISCSI_TASK_COMPLETED && !task->key_valid && !task->ended);
	task->ended = true;
}

/* An I/O is its task, and its key is that task's number. */
int rdma_handover_invalidate(struct rdma_handover_io *io, const struct ib_wc *response,
			     struct ib_cqe *cqe)
{
	struct task *task = (void *)io;

	if (response && response->ex.invalidate_rkey != task - tasks)
		return -EPROTO;
	if (response)
		task->key_valid = false;
	task->invalidating = task->key_valid;
	return task->key_valid ? -EINPROGRESS : 0;
}

u32 siser_prot_finish(struct scsi_cmnd *command, struct rdma_handover_io *io)
{
	check(!((struct task *)io)->key_valid);
	return scsi_bufflen(command);
}

static int post_recv(struct ib_qp *to, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	for (; wr; wr = wr->next)
		receives[receives_tail++ % MAX_RECEIVES] = wr;
	check(receives_tail - receives_head <= conn.recv.size);
	return 0;
}

static void place(const struct ib_recv_wr *wr, const u8 *message, u32 size)
{
	for (const struct ib_sge *sge = wr->sg_list; sge < wr->sg_list + wr->num_sge; sge++) {
		u32 part = min(size, sge->length);

		memcpy((void *)sge->addr, message, part);
		__asan_poison_memory_region((void *)sge->addr + part, sge->length - part);
		message += part;
		size -= part;
	}
}

/* @key is 0 for a plain SEND. */
static void receive(const void *message, u32 size, u32 key)
{
	const struct ib_recv_wr *wr = receives[receives_head++ % MAX_RECEIVES];
	struct ib_wc wc = {
		.wr_cqe = wr->wr_cqe, .qp = &qp, .byte_len = min(size, SISER_LONG_PDU_SIZE),
		.wc_flags = key ? IB_WC_WITH_INVALIDATE : 0, .ex.invalidate_rkey = key,
	};

	place(wr, message, wc.byte_len);
	wr->wr_cqe->done(&cq, &wc);
	for (int i = 0; i < wr->num_sge; i++)
		__asan_unpoison_memory_region((void *)wr->sg_list[i].addr, wr->sg_list[i].length);
}

static void take_sense(struct siser_pdu *pdu)
{
	u8 sense[sizeof(__be16) + U8_MAX] = {}, size = take_u8();

	put_unaligned_be16(size + take_deviation(), sense);
	pdu_append(pdu, sense, sizeof(__be16) + size);
}

/* A message, or a flood of copies. */
static void step_message(void)
{
	static const u8 opcodes[] = {
		ISCSI_OP_SCSI_CMD_RSP, ISCSI_OP_SCSI_CMD_RSP, ISCSI_OP_SCSI_CMD_RSP,
		ISCSI_OP_NOOP_IN, ISCSI_OP_TEXT_RSP, ISCSI_OP_LOGOUT_RSP, ISCSI_OP_REJECT,
		ISCSI_OP_ASYNC_EVENT, ISCSI_OP_LOGIN_RSP, ISCSI_OP_SCSI_TMFUNC_RSP,
	};
	static union {
		struct siser_pdu pdu;
		u8 bytes[MAX_MESSAGE];
	} message;
	u32 key = take_flags() % COMMANDS, size;

	take_pdu_headers(&message.pdu, take_one_of(opcodes), 0);
	if (take_u8() % 2)
		take_sense(&message.pdu);
	size = take_pdu_end(&message.pdu);
	for (u32 copies = take_flags() + 1; copies && !failed; copies--)
		receive(&message, size, key);
}

static void step_invalidated(void)
{
	struct task *task = &tasks[take_u8() % COMMANDS];
	struct ib_wc wc = { .wr_cqe = &task->siser.inv_cqe };

	if (!task->invalidating)
		return;
	task->invalidating = false;
	task->key_valid = false;
	wc.wr_cqe->done(&cq, &wc);
}

/* No disk may count as protected with blocks that its queue could split. */
static void step_capacity(void)
{
	u8 choices = take_u8();
	struct siser_pi_state pi = { choices / 16 % 8, choices & BIT(0), SECTOR_SIZE - 1 };
	union siser_capacity data = {};
	bool rc16 = choices & BIT(1);

	take_bytes(&data, offsetofend(union siser_capacity, rc16.protection));
	if (siser_is_protected(siser_next_protection(&pi, &data, rc16, choices & BIT(2))))
		check(!rc16 || be32_to_cpu(data.rc16.block_size) <= SECTOR_SIZE);
}

/* The first command has no data, and the last is protected. */
static void start_command(struct task *task, int number)
{
	static struct scsi_device disk = { .sector_size = SECTOR_SIZE };

	task->iscsi.sc = &task->command;
	task->iscsi.protected = number == COMMANDS - 1;
	task->command.device = &disk;
	task->command.sc_data_direction = DMA_FROM_DEVICE;
	task->command.sdb.length = number ? BLOCKS * SECTOR_SIZE : 0;
	task->command.prot_flags = task->iscsi.protected ? SCSI_PROT_TRANSFER_PI : 0;
	task->key_valid = number;
	task->siser.has_rkey = number;
	task->siser.io = number ? (void *)task : NULL;
	task->siser.pdus = 1;
}

static void start_task(struct task *task, int number)
{
	static const u8 others[TASKS - COMMANDS] = {
		ISCSI_OP_NOOP_OUT, ISCSI_OP_TEXT, ISCSI_OP_LOGOUT,
	};

	*task = (struct task) {
		.iscsi = { .conn = &iscsi, .dd_data = &task->siser, .state = ISCSI_TASK_RUNNING },
		.siser.conn = &conn,
	};
	siser_alloc_pdu(&task->iscsi, 0);
	task->siser.bhs.opcode = number < COMMANDS ? ISCSI_OP_SCSI_CMD : others[number - COMMANDS];
	if (number < COMMANDS)
		start_command(task, number);
	check(!siser_xmit_task(&task->iscsi));
}

void fuzz_initiator(void)
{
	static const step_t steps[] = {
		step_message, step_message, step_invalidated, step_capacity,
	};
	static struct ib_pd pd = { .device = &device };

	device.ops.post_recv = post_recv;
	conn = (struct siser_conn) { .iscsi = &iscsi, .qp = &qp, .pd = &pd };
	conn.recv.max_sges = take_u8() % 8 == 1 ? 1 : SISER_RECV_SGES;
	failed = false;
	receives_head = receives_tail;
	check(!siser_recv_create(&conn, 0));
	siser_recv_start(&conn);
	for (int i = 0; i < TASKS; i++)
		start_task(&tasks[i], i);

	while (input_left() && !failed)
		take_one_of(steps)();
	siser_dma_free_all(&conn);
	kvfree(conn.recv.rx);
}
