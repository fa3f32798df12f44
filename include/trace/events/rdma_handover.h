/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rdma_handover

#if !defined(_TRACE_RDMA_HANDOVER_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_RDMA_HANDOVER_H

#include <linux/tracepoint.h>

/* The key is the one that the peer uses, or that we use at the peer. */
TRACE_EVENT(rdma_handover_post,
	    TP_PROTO(const void *io, u32 qpn, u32 key, u32 length),
	    TP_ARGS(io, qpn, key, length),
	    TP_STRUCT__entry(__field(const void *, io)
			     __field(u32, qpn)
			     __field(u32, key)
			     __field(u32, length)),
	    TP_fast_assign(__entry->io = io;
			   __entry->qpn = qpn;
			   __entry->key = key;
			   __entry->length = length;),
	    TP_printk("io=%p qp=%u key=%#x length=%u", __entry->io, __entry->qpn, __entry->key,
		      __entry->length));

TRACE_EVENT(rdma_handover_end,
	    TP_PROTO(const void *io, bool bad),
	    TP_ARGS(io, bad),
	    TP_STRUCT__entry(__field(const void *, io)
			     __field(bool, bad)),
	    TP_fast_assign(__entry->io = io;
			   __entry->bad = bad;),
	    TP_printk("io=%p protection=%s", __entry->io, __entry->bad ? "failed" : "ok"));

#endif /* _TRACE_RDMA_HANDOVER_H */

#include <trace/define_trace.h>
