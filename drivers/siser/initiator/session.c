// SPDX-License-Identifier: GPL-2.0
/*
 * Sessions, as iscsid drives them: create a session and an iSCSI connection, bind an
 * endpoint to that, log in, set what was negotiated, and start. A session has a SCSI
 * host of its own, which outlives every RDMA connection and belongs to no RDMA device.
 */

#include "siser.h"

/* ib_isert posts this many receives whatever its CmdSN window, and no login key says so. */
#define SISER_TARGET_RECVS	128

/* Any card can do this much. An old iscsid creates a session without naming an endpoint. */
static const struct rdma_handover_limits siser_default_limits = {
	.max_bytes = SZ_64K,
	.max_segments = SZ_64K / SZ_4K + 1,
	.boundary_mask = SZ_4K - 1,
};

static int siser_run_eh(int (*handler)(struct scsi_cmnd *), struct scsi_cmnd *sc)
{
	struct iscsi_cls_session *cls_session = starget_to_session(scsi_target(sc->device));
	int result = handler(sc);

	if (result == SUCCESS)
		siser_tasks_wait_aborted(cls_session->dd_data);
	return result;
}

static int siser_abort_task(struct scsi_cmnd *sc)
{
	return siser_run_eh(iscsi_eh_abort, sc);
}

static int siser_reset_lun(struct scsi_cmnd *sc)
{
	return siser_run_eh(iscsi_eh_device_reset, sc);
}

static int siser_reset_target(struct scsi_cmnd *sc)
{
	return siser_run_eh(iscsi_eh_recover_target, sc);
}

static const struct scsi_host_template siser_host_template = {
	.module = THIS_MODULE,
	.name = "siser: iSCSI over RDMA with T10-PI",
	/* iscsid finds the transport of a host by this name. */
	.proc_name = "iscsi_iser",
	.cmd_size = sizeof(struct siser_cmd),
	.queuecommand = siser_queuecommand,
	.sdev_configure = siser_sdev_configure,
	.sdev_destroy = siser_sdev_destroy,
	.change_queue_depth = scsi_change_queue_depth,
	.track_queue_depth = 1,
	.eh_timed_out = iscsi_eh_cmd_timed_out,
	.eh_abort_handler = siser_abort_task,
	.eh_device_reset_handler = siser_reset_lun,
	.eh_target_reset_handler = siser_reset_target,
	.can_queue = SISER_MAX_TASKS,
	.max_segment_size = SISER_MAX_BYTES,
	.this_id = -1,
};

static int siser_size_host(struct Scsi_Host *shost, struct iscsi_endpoint *ep)
{
	u32 sectors = max_t(u32, READ_ONCE(siser_max_sectors), PAGE_SECTORS);
	u32 bytes = min_t(u32, sectors, SISER_MAX_BYTES >> SECTOR_SHIFT) << SECTOR_SHIFT;
	struct rdma_handover_limits limits = siser_default_limits;

	if (ep) {
		struct siser_conn *conn = siser_conn_lock(ep);
		int err;

		if (!conn)
			return -ENOTCONN;
		shost->can_queue = conn->max_tasks;
		err = siser_qp_limits(conn, PAGE_ALIGN(bytes), &limits);
		mutex_unlock(&conn->setup_mutex);
		if (err)
			return err;
	}

	bytes = min(bytes, limits.max_bytes);
	shost->max_sectors = bytes >> SECTOR_SHIFT;
	if (shost->max_sectors < sectors)
		pr_warn("max_sectors=%u is too large: host%u is limited to %u\n",
			sectors, shost->host_no, shost->max_sectors);

	/* No more segments than whole pages need, so that any device can take the session over. */
	shost->sg_tablesize = min_t(u32, limits.max_segments, PFN_UP(bytes) + 1);
	shost->virt_boundary_mask = limits.boundary_mask;
	return 0;
}

static struct Scsi_Host *siser_create_host(struct iscsi_endpoint *ep, u16 tasks, u16 queue_depth)
{
	struct Scsi_Host *shost = iscsi_host_alloc(&siser_host_template, 0, false);
	int commands;

	if (!shost)
		return NULL;

	commands = siser_size_host(shost, ep) ?: iscsi_host_get_max_scsi_cmds(shost, tasks);
	if (commands < 0)
		goto free_host;

	shost->transportt = siser_scsi_transport;
	shost->can_queue = commands;
	shost->cmd_per_lun = min_t(int, queue_depth, commands);
	shost->max_cmd_len = ISCSI_CDB_SIZE;
	shost->max_lun = siser_max_lun;
	shost->max_id = 0;
	if (siser_pi_enable)
		siser_prot_init_host(shost);
	if (!iscsi_host_add(shost, NULL))
		return shost;

free_host:
	iscsi_host_free(shost);
	return NULL;
}

struct iscsi_cls_session *siser_create_session(struct iscsi_endpoint *ep, u16 cmds_max,
					       u16 queue_depth, u32 initial_cmdsn)
{
	struct Scsi_Host *shost = siser_create_host(ep, cmds_max, queue_depth);
	struct iscsi_cls_session *cls_session;
	struct siser_session *ss;

	if (!shost)
		return NULL;

	cls_session = iscsi_session_setup(&siser_transport, shost,
					  shost->can_queue + ISCSI_MGMT_CMDS_MAX,
					  sizeof(struct siser_session),
					  sizeof(struct siser_task), initial_cmdsn, 0);
	if (!cls_session) {
		iscsi_host_remove(shost, false);
		iscsi_host_free(shost);
		return NULL;
	}

	ss = ((struct iscsi_session *)cls_session->dd_data)->dd_data;
	spin_lock_init(&ss->queue.lock);
	INIT_LIST_HEAD(&ss->queue.starved);
	xa_init(&ss->luns);
	ss->pi_require = READ_ONCE(siser_pi_require);
	return cls_session;
}

void siser_destroy_session(struct iscsi_cls_session *cls_session)
{
	struct Scsi_Host *shost = iscsi_session_to_shost(cls_session);
	struct iscsi_session *session = cls_session->dd_data;

	/* The host's error handler uses the session until the host is removed. */
	iscsi_session_remove(cls_session);
	iscsi_host_remove(shost, false);
	siser_disks_free(session->dd_data);
	iscsi_session_free(cls_session);
	iscsi_host_free(shost);
}

struct iscsi_cls_conn *siser_create_conn(struct iscsi_cls_session *cls_session, u32 cid)
{
	return iscsi_conn_setup(cls_session, 0, cid);
}

/* iWARP has no RNR retry, so there a PDU that finds no receive ends the connection. */
static unsigned int siser_max_unanswered(const struct siser_conn *conn, unsigned int tasks)
{
	if (rdma_protocol_iwarp(conn->cm_id->device, conn->cm_id->port_num))
		tasks = umin(tasks, SISER_TARGET_RECVS);
	return tasks - ISCSI_MGMT_CMDS_MAX;
}

int siser_send_pdu(struct iscsi_cls_conn *cls_conn, struct iscsi_hdr *hdr, char *data, u32 size)
{
	const struct iscsi_conn *iscsi = cls_conn->dd_data;
	unsigned int noreclaim;
	int err;

	/*
	 * libiscsi wakes iscsid with a Login or Text Response before it frees the one task
	 * that the next request needs. It holds back_lock across both, so wait for that.
	 */
	spin_lock_bh(&iscsi->session->back_lock);
	spin_unlock_bh(&iscsi->session->back_lock);

	siser_iscsi_allow_errors(iscsi->session);
	/*
	 * Reclaim may wait for this connection, so the login is sent under PF_MEMALLOC,
	 * as iscsi_tcp sends. That tells a software device that the QP needs the reserves.
	 */
	noreclaim = memalloc_noreclaim_save();
	err = iscsi_conn_send_pdu(cls_conn, hdr, data, size);
	memalloc_noreclaim_restore(noreclaim);
	return err;
}

static int siser_bind(struct iscsi_conn *iscsi, struct siser_conn *conn)
{
	struct iscsi_session *session = iscsi->session;
	/* A session that began on another device may have more tasks than this QP holds. */
	unsigned int tasks = umin(session->cmds_max, conn->max_tasks);
	int err;

	if (conn->iscsi)
		return -EBUSY;

	err = siser_send_create(conn, tasks) ?: siser_recv_create(conn, tasks) ?:
	      iscsi_conn_bind(session->cls_session, iscsi->cls_conn, true);
	if (err) {
		siser_conn_fail(conn, "cannot bind to a session: %pe", ERR_PTR(err));
		return err;
	}

	siser_iscsi_suppress_errors(session);
	conn->iscsi = iscsi;
	conn->max_unanswered = siser_max_unanswered(conn, tasks);
	siser_conn_attach(conn, true);
	siser_recv_start(conn);
	return 0;
}

int siser_bind_conn(struct iscsi_cls_session *cls_session, struct iscsi_cls_conn *cls_conn,
		    u64 ep_handle, int is_leading)
{
	struct iscsi_session *session = cls_session->dd_data;
	struct iscsi_endpoint *ep;
	struct siser_conn *conn;
	int err = -ENOTCONN;

	if (!is_leading || cls_conn->ep ||
	    (session->leadconn && session->leadconn != cls_conn->dd_data)) {
		iscsi_session_printk(KERN_ERR, session,
				     "iSER sessions have one connection: use more sessions\n");
		return -EBUSY;
	}

	ep = iscsi_lookup_endpoint(ep_handle);
	if (!ep)
		return -EINVAL;

	conn = siser_conn_lock(ep);
	if (conn) {
		err = siser_bind(cls_conn->dd_data, conn);
		mutex_unlock(&conn->setup_mutex);
	}
	iscsi_put_endpoint(ep);
	return err;
}

int siser_set_param(struct iscsi_cls_conn *cls_conn, enum iscsi_param param, char *buf, int len)
{
	struct iscsi_conn *iscsi = cls_conn->dd_data;
	bool on;

	switch (param) {
	case ISCSI_PARAM_HDRDGST_EN:
	case ISCSI_PARAM_DATADGST_EN:
	case ISCSI_PARAM_IFMARKER_EN:
	case ISCSI_PARAM_OFMARKER_EN:
		if (!kstrtobool(buf, &on) && !on)
			return 0;
		iscsi_conn_printk(KERN_ERR, iscsi,
				  "iSER has no digests and no markers: turn them off in the node's record\n");
		return -EPROTO;
	case ISCSI_PARAM_MAX_XMIT_DLENGTH:
	case ISCSI_PARAM_FIRST_BURST:
	case ISCSI_PARAM_INITIAL_R2T_EN:
		/* siser_check_burst() has approved these at the start. */
		if (iscsi->c_stage == ISCSI_CONN_STARTED)
			return -EBUSY;
		fallthrough;
	default:
		return iscsi_set_param(cls_conn, param, buf, len);
	}
}

/* The unsolicited part of a write is posted at once, so it has to fit the ring. */
static int siser_check_burst(struct siser_conn *conn)
{
	struct iscsi_session *session = conn->iscsi->session;
	u32 most = umin(conn->send.size / 2, SISER_MAX_DATA_OUTS);
	u32 segment = conn->iscsi->max_xmit_dlength;

	if (session->initial_r2t_en)
		return 0;
	if (conn->send.max_sges < SISER_MIN_DATA_SGES) {
		siser_printk(pr_notice, conn,
			     "too few SGEs for unsolicited data: set InitialR2T=Yes if the target waits for it\n");
		return 0;
	}
	if (segment && session->first_burst <= (u64)segment * most)
		return 0;

	siser_printk(pr_err, conn,
		     "FirstBurstLength=%u needs more than %u PDUs of %u bytes: lower it, or set InitialR2T=Yes\n",
		     session->first_burst, most, segment);
	return -EINVAL;
}

/* The host was sized for the session's first device, and this may be another one. */
static int siser_create_pool(struct siser_conn *conn, const struct Scsi_Host *shost)
{
	struct rdma_handover_config config = conn->pool_config;
	u32 bytes = PAGE_ALIGN(shost->max_sectors << SECTOR_SHIFT);
	struct rdma_handover_limits limits;
	struct rdma_handover *pool;
	int err;

	err = siser_qp_limits(conn, bytes, &limits);
	if (err)
		return err;

	if (limits.max_bytes < bytes || limits.max_segments < shost->sg_tablesize) {
		siser_printk(pr_err, conn,
			     "%s cannot carry this session's commands of %u sectors: log out and in again\n",
			     dev_name(&conn->qp->device->dev), shost->max_sectors);
		return -E2BIG;
	}

	config.max_ios = umin(shost->can_queue, conn->max_tasks - ISCSI_MGMT_CMDS_MAX);
	config.max_bytes = bytes;
	config.bounce_gaps = limits.boundary_mask & ~shost->virt_boundary_mask;
	pool = rdma_handover_create(conn->qp, &config);
	if (IS_ERR(pool))
		return PTR_ERR(pool);

	/* Pairs with siser_prepare_early(). */
	smp_store_release(&conn->pool, pool);
	return 0;
}

static int siser_start(struct siser_conn *conn)
{
	struct iscsi_session *session = conn->iscsi->session;
	int err;

	/* Discovery moves no data, and so needs no keys. */
	if (session->discovery_sess)
		return iscsi_conn_start(conn->iscsi->cls_conn);

	err = siser_check_burst(conn) ?: siser_create_pool(conn, session->host);
	if (err)
		return err;

	siser_qp_report(conn);
	siser_printk(pr_info, conn, "connected through %s, protection %s\n",
		     dev_name(&conn->qp->device->dev),
		     siser_pi_enable ? rdma_handover_describe(conn->pool) : "off (pi_enable=N)");
	err = iscsi_conn_start(conn->iscsi->cls_conn);
	if (!err)
		siser_disks_revalidate(session->dd_data);
	return err;
}

int siser_start_conn(struct iscsi_cls_conn *cls_conn)
{
	struct siser_conn *conn = cls_conn->ep ? siser_conn_lock(cls_conn->ep) : NULL;
	int err;

	if (!conn)
		return -ENOTCONN;

	err = conn->pool ? -EALREADY : siser_start(conn);
	if (err)
		siser_conn_fail(conn, "cannot start the session: %pe", ERR_PTR(err));
	mutex_unlock(&conn->setup_mutex);
	return err;
}
