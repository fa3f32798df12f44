/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM siser

#if !defined(_TRACE_SISER_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_SISER_H

#include <linux/tracepoint.h>

/* The io is rdma_handover's, and the wr_id that of the command's SEND. */
TRACE_EVENT(siser_command,
	    TP_PROTO(u32 qpn, u32 itt, const void *io, u64 wr_id),
	    TP_ARGS(qpn, itt, io, wr_id),
	    TP_STRUCT__entry(__field(u32, qpn)
			     __field(u32, itt)
			     __field(const void *, io)
			     __field(u64, wr_id)),
	    TP_fast_assign(__entry->qpn = qpn;
			   __entry->itt = itt;
			   __entry->io = io;
			   __entry->wr_id = wr_id;),
	    TP_printk("qp=%u itt=%#x io=%p wr_id=%#llx", __entry->qpn, __entry->itt, __entry->io,
		      __entry->wr_id));

/* The wr_id is that of the receive. */
TRACE_EVENT(siser_response,
	    TP_PROTO(u32 qpn, u32 itt, u8 status, u64 wr_id),
	    TP_ARGS(qpn, itt, status, wr_id),
	    TP_STRUCT__entry(__field(u32, qpn)
			     __field(u32, itt)
			     __field(u8, status)
			     __field(u64, wr_id)),
	    TP_fast_assign(__entry->qpn = qpn;
			   __entry->itt = itt;
			   __entry->status = status;
			   __entry->wr_id = wr_id;),
	    TP_printk("qp=%u itt=%#x status=%#x wr_id=%#llx", __entry->qpn, __entry->itt,
		      __entry->status, __entry->wr_id));

#endif /* _TRACE_SISER_H */

#include <trace/define_trace.h>
