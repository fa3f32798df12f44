// SPDX-License-Identifier: GPL-2.0
/*
 * Sessions, as iscsid drives them: create a host and a connection, bind a link,
 * log in, set what was negotiated, and start. A session has a SCSI host of its
 * own, which outlives every link and belongs to no RDMA device.
 */

#include <scsi/scsi_device.h>
#include <scsi/scsi_host.h>

#include "siser.h"

/* What ib_isert posts, whatever its window. No login key tells. */
#define SISER_TARGET_RECVS	128

/* For an iscsid that names no endpoint: what any device can do. */
static const struct rdma_handover_limits siser_modest_limits = {
	.max_bytes = SZ_512K,
	.max_segments = SZ_512K / SZ_4K + 1,
	.boundary_mask = SZ_4K - 1,
};

static int siser_reclaim_after(int (*handler)(struct scsi_cmnd *), struct scsi_cmnd *sc)
{
	struct iscsi_cls_session *cls_session = starget_to_session(scsi_target(sc->device));
	int result = handler(sc);

	if (result == SUCCESS)
		siser_tasks_reclaim(cls_session->dd_data);
	return result;
}

static int siser_abort_task(struct scsi_cmnd *sc)
{
	return siser_reclaim_after(iscsi_eh_abort, sc);
}

static int siser_reset_lun(struct scsi_cmnd *sc)
{
	return siser_reclaim_after(iscsi_eh_device_reset, sc);
}

static int siser_reset_target(struct scsi_cmnd *sc)
{
	return siser_reclaim_after(iscsi_eh_recover_target, sc);
}

static const struct scsi_host_template siser_host_template = {
	.module = THIS_MODULE,
	.name = "siser: iSCSI over RDMA with T10-PI",
	/* iscsid finds the transport of a host by this name. */
	.proc_name = "iscsi_iser",
	.cmd_size = sizeof(struct iscsi_cmd),
	.queuecommand = iscsi_queuecommand,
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

static u32 siser_host_bytes(const struct Scsi_Host *shost)
{
	return shost->max_sectors << SECTOR_SHIFT;
}

static int siser_first_limits(struct iscsi_endpoint *ep, u32 max_bytes,
			      struct rdma_handover_limits *limits)
{
	struct siser_link *link;
	int err;

	if (!ep) {
		*limits = siser_modest_limits;
		return 0;
	}

	link = siser_link_lock(ep);
	if (!link)
		return -ENOTCONN;

	err = siser_link_limits(link, max_bytes, limits);
	siser_link_unlock(link);
	return err;
}

static int siser_size_host(struct Scsi_Host *shost, struct iscsi_endpoint *ep)
{
	u32 sectors = max_t(u32, READ_ONCE(siser_max_sectors), PAGE_SECTORS);
	u32 bytes = min_t(u32, sectors, SISER_MAX_BYTES >> SECTOR_SHIFT) << SECTOR_SHIFT;
	struct rdma_handover_limits limits;
	int err;

	err = siser_first_limits(ep, PAGE_ALIGN(bytes), &limits);
	if (err)
		return err;

	bytes = min(bytes, limits.max_bytes);
	shost->max_sectors = bytes >> SECTOR_SHIFT;
	if (shost->max_sectors < sectors)
		pr_warn("max_sectors=%u is too large: host%u is limited to %u\n",
			sectors, shost->host_no, shost->max_sectors);

	/* Asking for no more than whole pages need lets another device take over. */
	shost->sg_tablesize = min_t(u32, limits.max_segments, PFN_UP(bytes) + 1);
	shost->virt_boundary_mask = limits.boundary_mask;
	return 0;
}

static struct Scsi_Host *siser_create_host(struct iscsi_endpoint *ep, u16 tasks,
					   u16 queue_depth)
{
	struct Scsi_Host *shost = iscsi_host_alloc(&siser_host_template, 0, false);
	int commands;

	if (!shost)
		return NULL;

	commands = iscsi_host_get_max_scsi_cmds(shost, tasks);
	if (commands < 0 || siser_size_host(shost, ep))
		goto free_host;

	shost->transportt = siser_scsi_transport;
	shost->can_queue = commands;
	shost->cmd_per_lun = min_t(int, queue_depth, commands);
	shost->max_cmd_len = ISCSI_CDB_SIZE;
	shost->max_lun = siser_max_lun;
	shost->max_id = 0;
	if (siser_pi_enable)
		siser_protect_host(shost);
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

	if (!shost)
		return NULL;

	cls_session = iscsi_session_setup(&siser_transport, shost,
					  shost->can_queue + ISCSI_MGMT_CMDS_MAX,
					  sizeof(struct siser_session),
					  sizeof(struct siser_task), initial_cmdsn, 0);
	if (!cls_session) {
		iscsi_host_remove(shost, false);
		iscsi_host_free(shost);
	}
	return cls_session;
}

void siser_destroy_session(struct iscsi_cls_session *cls_session)
{
	struct Scsi_Host *shost = iscsi_session_to_shost(cls_session);

	/* The host's error handler uses the session until the host is removed. */
	iscsi_session_remove(cls_session);
	iscsi_host_remove(shost, false);
	iscsi_session_free(cls_session);
	iscsi_host_free(shost);
}

struct iscsi_cls_conn *siser_create_conn(struct iscsi_cls_session *cls_session, u32 cid)
{
	return iscsi_conn_setup(cls_session, 0, cid);
}

void siser_destroy_conn(struct iscsi_cls_conn *cls_conn)
{
	struct iscsi_endpoint *ep;

	/* iscsid disconnects and stops first, but nothing makes it do so. */
	scoped_guard(mutex, &cls_conn->ep_mutex) {
		ep = cls_conn->ep;
		cls_conn->ep = NULL;
	}
	if (ep) {
		ep->conn = NULL;
		iscsi_conn_unbind(cls_conn, false);
		siser_ep_disconnect(ep);
		iscsi_conn_stop(cls_conn, STOP_CONN_TERM);
		cancel_work_sync(&cls_conn->cleanup_work);
	}
	iscsi_conn_teardown(cls_conn);
}

static void siser_session_set_link(struct iscsi_session *session,
				   struct siser_link *link, bool attach)
{
	struct siser_session *ss = session->dd_data;

	spin_lock_bh(&session->frwd_lock);
	spin_lock(&session->back_lock);
	ss->link = attach ? link : NULL;
	WRITE_ONCE(link->stopped, !attach);
	spin_unlock(&session->back_lock);
	spin_unlock_bh(&session->frwd_lock);
}

/* Afterwards new commands are requeued, and held tasks post nothing more. */
void siser_session_detach(struct siser_link *link)
{
	siser_session_set_link(link->conn->session, link, false);
}

/* Without RNR retries, a PDU that finds no receive ends the connection. */
static unsigned int siser_max_unanswered(const struct siser_link *link,
					 const struct iscsi_session *session)
{
	if (!rdma_protocol_iwarp(link->cm_id->device, link->cm_id->port_num))
		return session->scsi_cmds_max;
	return min(session->scsi_cmds_max, SISER_TARGET_RECVS - ISCSI_MGMT_CMDS_MAX);
}

static int siser_bind_link(struct iscsi_conn *conn, struct siser_link *link)
{
	struct iscsi_session *session = conn->session;
	int err;

	if (link->conn)
		return -EBUSY;

	err = siser_send_create(link, session->cmds_max) ?:
	      siser_recv_create(link, session->cmds_max) ?:
	      iscsi_conn_bind(session->cls_session, conn->cls_conn, true);
	if (err) {
		siser_link_fail(link, "cannot bind to a session: %pe", ERR_PTR(err));
		return err;
	}

	link->conn = conn;
	link->max_unanswered = siser_max_unanswered(link, session);
	siser_session_set_link(session, link, true);
	siser_recv_start(link);
	return 0;
}

int siser_bind_conn(struct iscsi_cls_session *cls_session, struct iscsi_cls_conn *cls_conn,
		    u64 ep_handle, int is_leading)
{
	struct iscsi_session *session = cls_session->dd_data;
	struct iscsi_endpoint *ep;
	struct siser_link *link;
	int err = -ENOTCONN;

	if (!is_leading || cls_conn->ep ||
	    (session->leadconn && session->leadconn != cls_conn->dd_data)) {
		iscsi_session_printk(KERN_ERR, session, "iSER sessions have one connection\n");
		return -EBUSY;
	}

	ep = iscsi_lookup_endpoint(ep_handle);
	if (!ep)
		return -EINVAL;

	link = siser_link_lock(ep);
	if (link) {
		err = siser_bind_link(cls_conn->dd_data, link);
		siser_link_unlock(link);
	}
	iscsi_put_endpoint(ep);
	return err;
}

int siser_set_param(struct iscsi_cls_conn *cls_conn, enum iscsi_param param,
		    char *buf, int buflen)
{
	struct iscsi_conn *conn = cls_conn->dd_data;
	bool on;

	switch (param) {
	case ISCSI_PARAM_HDRDGST_EN:
	case ISCSI_PARAM_DATADGST_EN:
	case ISCSI_PARAM_IFMARKER_EN:
	case ISCSI_PARAM_OFMARKER_EN:
		if (!kstrtobool(buf, &on) && !on)
			return 0;
		iscsi_conn_printk(KERN_ERR, conn, "iSER has no digests and no markers\n");
		return -EPROTO;
	case ISCSI_PARAM_MAX_XMIT_DLENGTH:
	case ISCSI_PARAM_FIRST_BURST:
	case ISCSI_PARAM_INITIAL_R2T_EN:
		/* siser_check_burst() has relied on them. */
		if (conn->c_stage == ISCSI_CONN_STARTED)
			return -EBUSY;
		fallthrough;
	default:
		return iscsi_set_param(cls_conn, param, buf, buflen);
	}
}

/* The unsolicited part of a write is posted at once, so it has to fit the ring. */
static int siser_check_burst(struct siser_link *link)
{
	struct iscsi_session *session = link->conn->session;
	u32 segment = link->conn->max_xmit_dlength;

	if (session->initial_r2t_en ||
	    (segment && session->first_burst <= (u64)segment * SISER_MAX_DATA_OUTS))
		return 0;

	siser_printk(pr_err, link,
		     "FirstBurstLength=%u needs more than %u PDUs of %u bytes: lower it, or set InitialR2T=Yes\n",
		     session->first_burst, SISER_MAX_DATA_OUTS, segment);
	return -EINVAL;
}

/* The host was sized for the session's first device, and this may be another. */
static int siser_fit_host(struct siser_link *link, const struct Scsi_Host *shost)
{
	u32 bytes = PAGE_ALIGN(siser_host_bytes(shost));
	struct rdma_handover_limits limits;
	int err;

	err = siser_link_limits(link, bytes, &limits);
	if (err)
		return err;

	if (limits.max_bytes < bytes || limits.max_segments < shost->sg_tablesize) {
		siser_printk(pr_err, link,
			     "%s cannot carry this session's commands of %u sectors: log in anew\n",
			     dev_name(&link->qp->device->dev), shost->max_sectors);
		return -E2BIG;
	}

	if (limits.boundary_mask & ~shost->virt_boundary_mask) {
		link->realign = siser_realign_create(bytes, limits.boundary_mask);
		if (!link->realign)
			return -ENOMEM;
	}
	return siser_link_create_pool(link, shost->can_queue, bytes);
}

static int siser_start_link(struct siser_link *link)
{
	struct iscsi_session *session = link->conn->session;
	int err;

	/* Discovery moves no data, and so needs no keys. */
	if (session->discovery_sess)
		return iscsi_conn_start(link->conn->cls_conn);

	err = siser_check_burst(link) ?: siser_fit_host(link, session->host);
	if (err)
		return err;

	siser_printk(pr_info, link, "connected through %s, protection %s\n",
		     dev_name(&link->qp->device->dev),
		     siser_pi_enable ? rdma_handover_describe(link->pool) : "off (pi_enable=N)");
	return iscsi_conn_start(link->conn->cls_conn);
}

int siser_start_conn(struct iscsi_cls_conn *cls_conn)
{
	struct siser_link *link = cls_conn->ep ? siser_link_lock(cls_conn->ep) : NULL;
	int err;

	if (!link)
		return -ENOTCONN;

	err = link->pool ? -EALREADY : siser_start_link(link);
	if (err)
		siser_link_fail(link, "cannot start the session: %pe", ERR_PTR(err));
	siser_link_unlock(link);
	return err;
}
