/* SPDX-License-Identifier: GPL-2.0 */
/* The checker: what consumers do that works, and should not be done. */
#ifndef REFNIC_CHECK_H
#define REFNIC_CHECK_H

#include <linux/jump_label.h>

#define REFNIC_MAX_SITES	64

struct refnic_qp;

enum refnic_check {
	REFNIC_CHECK_REMAP_VALID,
	REFNIC_CHECK_GLOBAL_KEY,
	REFNIC_CHECK_QUEUE_FULL,
	REFNIC_CHECK_CQ_SMALL,
	REFNIC_CHECK_UNDRAINED,
	REFNIC_CHECK_UNREAD_ERROR,
	/* What would fail on the other transport. */
	REFNIC_CHECK_READ_SINK,
	REFNIC_CHECK_READ_SGES,
	REFNIC_CHECK_NO_RECEIVE,
	REFNIC_CHECK_NOT_IWARP,
	REFNIC_CHECK_NOT_ROCE,
	REFNIC_CHECKS
};

/* Where a request was posted. */
struct refnic_site {
	unsigned long ip;
	u32 qpn;
};

struct refnic_findings {
	u64 count[REFNIC_CHECKS];
	unsigned int sites;
	struct refnic_finding {
		enum refnic_check check;
		unsigned long ip;
		const char *owner;	/* only compared: its module may have gone */
	} reported[REFNIC_MAX_SITES];
};

/* On while any device checks anything. */
DECLARE_STATIC_KEY_FALSE(refnic_checking);

void refnic_check_report(struct ib_pd *pd, enum refnic_check check, struct refnic_site site);

/* Any context. */
static __always_inline void refnic_check(struct ib_pd *pd, enum refnic_check check,
					 struct refnic_site site)
{
	if (static_branch_unlikely(&refnic_checking))
		refnic_check_report(pd, check, site);
}

#endif /* REFNIC_CHECK_H */
