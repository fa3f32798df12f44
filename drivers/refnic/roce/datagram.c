// SPDX-License-Identifier: GPL-2.0
/* Unreliable datagrams, and the GSI QP that carries the connection manager's. */

#include <net/ip.h>
#include <rdma/ib_mad.h>

#include "roce.h"

/* A request's Q_Key with this bit stands for the QP's own. */
#define ROCE_QKEY_OWN	BIT(31)

static u32 roce_own_qkey(const struct roce_qp *qp)
{
	return qp->base.ibqp.qp_type == IB_QPT_GSI ? IB_QP1_QKEY : qp->attr.qkey;
}

/* Like roce_tx_request(). A datagram whose source address has gone is lost. */
static bool roce_datagram_transmit(struct roce_qp *qp, struct roce_packet *pkt,
				   struct refnic_send_wqe *wqe)
{
	struct ib_device *ibdev = qp->base.ibqp.device;
	struct roce_path path;
	bool done;

	if (!roce_tx_flush(qp))
		return false;
	if (roce_path_get(&path, ibdev, &wqe->ud.address)) {
		roce_drop(ibdev, ROCE_DROP_NO_ROUTE, 1);
		return true;
	}
	roce_tx_aim(qp, &path, pkt->qpn);
	done = roce_tx_request(qp, pkt, wqe, 0);
	roce_path_put(&path);
	return done;
}

static bool roce_datagram_send_one(struct roce_qp *qp, struct refnic_send_wqe *wqe)
{
	struct roce_packet pkt = {
		.opcode = wqe->opcode == IB_WR_SEND ? IB_OPCODE_UD_SEND_ONLY :
						      IB_OPCODE_UD_SEND_ONLY_WITH_IMMEDIATE,
		.solicited = wqe->flags & IB_SEND_SOLICITED,
		.qpn = wqe->ud.qpn,
		.psn = qp->req.next,
		.qkey = wqe->ud.qkey & ROCE_QKEY_OWN ? roce_own_qkey(qp) : wqe->ud.qkey,
		.source_qpn = qp->base.ibqp.qp_num,
		.immediate = wqe->imm_data,
		.payload_len = wqe->length,
	};

	if (wqe->length > ib_mtu_enum_to_int(roce_active_mtu(qp->base.ibqp.device))) {
		refnic_sq_fail(&qp->base, wqe, IB_WC_LOC_LEN_ERR, "a datagram must fit the MTU");
		return false;
	}
	if (!roce_datagram_transmit(qp, &pkt, wqe))
		return false;

	qp->req.next++;
	refnic_sq_retire(&qp->base);
	return true;
}

bool roce_datagram_send(struct roce_qp *qp)
{
	for (unsigned int budget = ROCE_TX_BUDGET; budget; budget--) {
		struct refnic_send_wqe *wqe = refnic_sq_fetch(&qp->base);

		if (!wqe || !roce_datagram_send_one(qp, wqe))
			return false;
	}
	return true;
}

/* A receive begins with room for a GRH. An IPv4 header goes at the end of that. */
static enum refnic_fault roce_datagram_place(struct roce_qp *qp, const struct roce_packet *pkt,
					     const struct roce_arrival *in)
{
	union rdma_network_hdr header = {};
	struct roce_outer own = in->outer;

	roce_outer_set_length(&own, in->size + ROCE_ICRC_SIZE);
	if (own.ipv4) {
		own.ip4.id = htons(in->id);
		ip_send_check(&own.ip4);
		header.roce4grh = own.ip4;
	} else {
		memcpy(&header.ibgrh, &own.ip6, sizeof(header.ibgrh));
	}

	return refnic_rq_write(&qp->base, sizeof(header), roce_payload(pkt)) ?:
	       refnic_rq_write(&qp->base, 0, refnic_flat(&header, sizeof(header)));
}

static enum roce_counter roce_datagram_admit(struct roce_qp *qp, const struct roce_packet *pkt)
{
	struct ib_qp *ibqp = &qp->base.ibqp;

	if (!(pkt->traits & ROCE_DETH))
		return ROCE_DROP_OPCODE;
	if (pkt->qkey != roce_own_qkey(qp)) {
		atomic_inc(&to_roce_dev(ibqp->device)->bad_qkeys);
		return ROCE_DROP_QKEY;
	}
	/* ib_mad never replaces a receive that failed, so a stranger could use them all up. */
	if (ibqp->qp_type == IB_QPT_GSI && pkt->payload_len != IB_MGMT_MAD_SIZE)
		return ROCE_DROP_LENGTH;
	if (pkt->payload_len > ib_mtu_enum_to_int(roce_active_mtu(ibqp->device)))
		return ROCE_DROP_LENGTH;
	if (!refnic_rq_claim(&qp->base))
		return ROCE_DROP_NO_RECEIVE;
	return ROCE_NOT_DROPPED;
}

void roce_datagram_receive(struct roce_qp *qp, const struct roce_packet *pkt,
			   const struct roce_arrival *in)
{
	enum roce_counter why = roce_datagram_admit(qp, pkt);
	struct ib_wc wc = {
		.opcode = IB_WC_RECV,
		.byte_len = sizeof(union rdma_network_hdr) + pkt->payload_len,
		.src_qp = pkt->source_qpn,
		.wc_flags = IB_WC_GRH | IB_WC_WITH_NETWORK_HDR_TYPE,
		.network_hdr_type = in->outer.ipv4 ? RDMA_NETWORK_IPV4 : RDMA_NETWORK_IPV6,
		.vlan_id = in->part.vlan_id,
		.ex.imm_data = pkt->immediate,
	};
	enum refnic_fault fault;

	if (why) {
		roce_drop(qp->base.ibqp.device, why, 1);
		return;
	}

	if (pkt->traits & ROCE_IMMEDIATE)
		wc.wc_flags |= IB_WC_WITH_IMM;
	if (wc.vlan_id != ROCE_NO_VLAN)
		wc.wc_flags |= IB_WC_WITH_VLAN;
	/* To libibverbs, the kernel's other flags would mean tag matching. */
	if (refnic_qp_is_user(&qp->base))
		wc.wc_flags &= IB_WC_GRH | IB_WC_WITH_IMM;

	/* Anybody can send too long a datagram. Only our consumer's own fault ends the QP. */
	fault = roce_datagram_place(qp, pkt, in);
	if (fault) {
		refnic_qp_log(&qp->base, "a receive failed: %s", refnic_fault_text(fault));
		wc.status = fault == REFNIC_FAULT_LENGTH ? IB_WC_LOC_LEN_ERR : IB_WC_LOC_PROT_ERR;
	}
	if (wc.status == IB_WC_LOC_PROT_ERR)
		refnic_qp_set_state(&qp->base, IB_QPS_ERR);
	refnic_rq_complete(&qp->base, &wc, pkt->solicited);
}
