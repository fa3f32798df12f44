/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RDMA_PI_TUPLE_H
#define RDMA_PI_TUPLE_H

#include <rdma/rdma_pi.h>

void pi_flow_init(struct rdma_pi_flow *flow, const struct ib_t10_dif_domain *from,
		  const struct ib_t10_dif_domain *to, u8 check_mask);
void pi_guards_start(struct rdma_pi_flow *flow);
void pi_guards_add(struct rdma_pi_flow *flow, const void *data, u32 len);
void pi_hand_over(struct rdma_pi *pi, const struct rdma_pi_flow *flow,
		  const u8 *in, u8 *out);
void pi_fail(struct rdma_pi *pi, size_t block, enum ib_sig_err_type type,
	     u32 expected, u32 actual);

#endif /* RDMA_PI_TUPLE_H */
