// SPDX-License-Identifier: GPL-2.0
/*
 * Gives a command's buffer to rdma_handover.
 *
 * That usually happens in siser_init_task(), under the session's frwd_lock. But protection in
 * software copies every byte, and would keep all other CPUs from submitting meanwhile. So such a
 * buffer is prepared before libiscsi sees the command. If libiscsi then refuses or fails the
 * command, the copy is dropped, which does not touch the command's memory.
 */

#include "siser.h"

/* On the submitter's stack. */
struct siser_prepared {
	struct siser_conn *conn;
	struct rdma_handover_io *io;	/* or NULL */
	bool send_only;
};

static struct siser_cmd *siser_cmd(struct scsi_cmnd *sc)
{
	return container_of(iscsi_cmd(sc), struct siser_cmd, iscsi);
}

/* @unsolicited bytes of a write go without an RDMA READ. */
static struct rdma_handover_buffer siser_buffer(struct scsi_cmnd *sc, u32 unsolicited)
{
	struct rdma_handover_buffer buffer = {
		.dir = sc->sc_data_direction,
		.data = scsi_sglist(sc),
		.data_nents = scsi_sg_count(sc),
		.length = scsi_bufflen(sc),
	};

	if (scsi_get_prot_op(sc) != SCSI_PROT_NORMAL)
		siser_prot_init_buffer(sc, &buffer);
	buffer.send_only = buffer.dir == DMA_TO_DEVICE && unsolicited >= scsi_transfer_length(sc);
	return buffer;
}

static struct rdma_handover_io *siser_prepare(struct rdma_handover *pool,
					      const struct rdma_handover_buffer *buffer)
{
	struct rdma_handover_io *io = rdma_handover_reserve(pool, buffer);
	int err = PTR_ERR_OR_ZERO(io);

	if (err)
		return io;
	err = rdma_handover_prepare(io);
	if (err)
		rdma_handover_release(io);
	return err ? ERR_PTR(err) : io;
}

int siser_map_data(struct siser_task *st)
{
	struct iscsi_task *task = st->task;
	struct siser_prepared *early = siser_cmd(task->sc)->prepared;
	struct rdma_handover_buffer buffer =
		siser_buffer(task->sc, task->imm_count + task->unsol_r2t.data_length);
	struct rdma_handover_io *io = NULL;

	if (early->io && early->conn == st->conn)
		swap(io, early->io);
	if (unlikely(io && early->send_only != buffer.send_only)) {
		rdma_handover_release(io);
		io = NULL;
	}

	io = io ?: siser_prepare(st->conn->pool, &buffer);
	if (IS_ERR(io))
		return PTR_ERR(io);
	st->io = io;
	st->has_rkey = !buffer.send_only;
	return 0;
}

/* The most that libiscsi will send of a write unsolicited. A wrong guess costs only a copy. */
static u32 siser_most_unsolicited(const struct siser_conn *conn)
{
	const struct iscsi_session *session = conn->iscsi->session;

	if (conn->send.max_sges < SISER_MIN_DATA_SGES)
		return 0;
	if (!session->initial_r2t_en)
		return session->first_burst;
	return session->imm_data_en ? min(session->first_burst, conn->iscsi->max_xmit_dlength) : 0;
}

/*
 * A guess, without the locks. A command that is requeued again and again must not be copied. So a
 * write that is sent just as a full or recovering session gets room is copied under frwd_lock.
 */
static bool siser_likely_sent(const struct siser_conn *conn, u32 unsolicited)
{
	const struct iscsi_session *session = conn->iscsi->session;
	u32 pdus = 1 + unsolicited / (conn->iscsi->max_xmit_dlength ?: U32_MAX);

	return READ_ONCE(session->state) == ISCSI_STATE_LOGGED_IN &&
	       READ_ONCE(session->tmf_state) == TMF_INITIAL &&
	       iscsi_sna_lte(READ_ONCE(session->queued_cmdsn), READ_ONCE(session->max_cmdsn)) &&
	       siser_target_has_room(conn, pdus);
}

/* An error is left for siser_map_data() to meet again. */
static void siser_prepare_early(struct scsi_cmnd *sc, struct siser_prepared *early)
{
	struct siser_conn *conn = rcu_dereference(siser_session_of(sc->device)->conn);
	/* Pairs with siser_create_pool(). */
	struct rdma_handover *pool = conn ? smp_load_acquire(&conn->pool) : NULL;
	struct rdma_handover_buffer buffer;
	struct rdma_handover_io *io;
	u32 unsolicited;

	if (!pool)
		return;
	unsolicited = sc->sc_data_direction == DMA_TO_DEVICE ? siser_most_unsolicited(conn) : 0;
	buffer = siser_buffer(sc, unsolicited);
	if (!rdma_handover_bounces(pool, &buffer) ||
	    !siser_likely_sent(conn, min(unsolicited, buffer.length)))
		return;

	/* A softirq that interrupted the copy could not use the FPU for its own CRCs. */
	local_bh_disable();
	io = siser_prepare(pool, &buffer);
	local_bh_enable();
	if (!IS_ERR(io))
		*early = (struct siser_prepared) { conn, io, buffer.send_only };
}

/* Takes the place of iscsi_queuecommand(). The command may have completed on return. */
COMPAT_QC_STATUS siser_submit(struct Scsi_Host *shost, struct scsi_cmnd *sc)
{
	struct siser_prepared early = {};
	COMPAT_QC_STATUS status;

	/* The teardown of a connection waits for this before it destroys the QP. */
	guard(rcu)();
	if (scsi_get_prot_op(sc) != SCSI_PROT_NORMAL && scsi_bufflen(sc))
		siser_prepare_early(sc, &early);
	siser_cmd(sc)->prepared = &early;
	status = iscsi_queuecommand(shost, sc);
	if (unlikely(early.io))
		rdma_handover_release(early.io);
	return status;
}
