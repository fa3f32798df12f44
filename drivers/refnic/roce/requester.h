/* SPDX-License-Identifier: GPL-2.0 */
/* What requester.c and retry.c share. */
#ifndef REFNIC_ROCE_REQUESTER_H
#define REFNIC_ROCE_REQUESTER_H

#include "roce.h"

/* What the requester keeps in a request's control block. */
struct roce_wqe {
	u32 first_psn;
	u32 nr_psns;			/* 0 until the request has its PSNs */
	u32 read_part;			/* the PSNs that one READ request packet asks for */
};

static inline struct roce_wqe *to_roce_wqe(const struct refnic_send_wqe *wqe)
{
	static_assert(sizeof(struct roce_wqe) <= sizeof(wqe->cb));
	return (struct roce_wqe *)wqe->cb;
}

static inline u32 roce_wqe_end_psn(const struct refnic_send_wqe *wqe)
{
	return to_roce_wqe(wqe)->first_psn + to_roce_wqe(wqe)->nr_psns;
}

/* Returns the index behind the part of a READ that its packet @index belongs to. */
static inline u32 roce_read_part_end(const struct roce_wqe *psns, u32 index)
{
	return min(round_down(index, psns->read_part) + psns->read_part, psns->nr_psns);
}

void roce_restart_timers(struct roce_requester *req);
void roce_rewind(struct roce_qp *qp);
void roce_fail_oldest(struct roce_qp *qp, enum ib_wc_status status, const char *why);
void roce_retry(struct roce_qp *qp);
void roce_back_off(struct roce_qp *qp, unsigned long ticks);
void roce_retry_check(struct roce_qp *qp);
void roce_retry_arm(struct roce_qp *qp);

#endif /* REFNIC_ROCE_REQUESTER_H */
