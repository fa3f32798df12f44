/* SPDX-License-Identifier: GPL-2.0 */
/* What a RoCE device counts. main.c has the names, and the manual has the meanings. */
#ifndef REFNIC_ROCE_COUNTERS_H
#define REFNIC_ROCE_COUNTERS_H

#include "../core/transport.h"

/* A function that may drop a packet returns the counter for the reason, or ROCE_NOT_DROPPED. */
enum roce_counter {
	ROCE_NOT_DROPPED,
	ROCE_TX_PACKETS = REFNIC_CORE_COUNTERS,
	ROCE_TX_BYTES,
	ROCE_RX_PACKETS,
	ROCE_RX_BYTES,
	ROCE_RETRANSMITTED,
	ROCE_TIMEOUTS,
	ROCE_PROBES,
	ROCE_DUPLICATES,
	ROCE_TX_NAKS,
	ROCE_RX_NAKS,
	ROCE_TX_RNR_NAKS,
	ROCE_RX_RNR_NAKS,
	ROCE_ECN_MARKED,
	ROCE_CNPS_SENT,
	ROCE_CNPS_HANDLED,
	ROCE_DROP_ICRC,
	ROCE_DROP_LENGTH,
	ROCE_DROP_IP_OPTIONS,
	ROCE_DROP_IPSEC,
	ROCE_DROP_VERSION,
	ROCE_DROP_PKEY,
	ROCE_DROP_QKEY,
	ROCE_DROP_NO_QP,
	ROCE_DROP_QP_STATE,
	ROCE_DROP_SOURCE,
	ROCE_DROP_OPCODE,
	ROCE_DROP_OUT_OF_SEQUENCE,
	ROCE_DROP_STALE,
	ROCE_DROP_NO_RECEIVE,
	ROCE_DROP_QUEUE_FULL,
	ROCE_DROP_NO_MEMORY,
	ROCE_DROP_NO_ROUTE,
	ROCE_DROP_CONGESTION,
	ROCE_DROP_INJECTED,
	ROCE_DROP_MTU,
	ROCE_DROP_PAGE_FAULT,
	ROCE_DROP_INVALID,
	ROCE_DROP_ACCESS,
	ROCE_INCOMPLETE_MESSAGES,
	ROCE_COUNTERS,
	/* No counter: a page is not present, and the packet has to be received again. */
	ROCE_DEFERRED,
};

extern const struct rdma_stat_desc roce_counters[ROCE_COUNTERS];

static inline void roce_drop(struct ib_device *ibdev, enum roce_counter why, u32 packets)
{
	refnic_count(ibdev, why, packets);
	ibdev_dbg_ratelimited(ibdev, "packet dropped: %s\n", roce_counters[why].name);
}

#endif /* REFNIC_ROCE_COUNTERS_H */
