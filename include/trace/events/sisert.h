/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM sisert

#if !defined(_TRACE_SISERT_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_SISERT_H

#include <linux/tracepoint.h>

/* The wr_id is that of the receive, and the key the initiator's. */
TRACE_EVENT(sisert_command,
	    TP_PROTO(u32 qpn, u32 itt, u32 key, u64 wr_id),
	    TP_ARGS(qpn, itt, key, wr_id),
	    TP_STRUCT__entry(__field(u32, qpn)
			     __field(u32, itt)
			     __field(u32, key)
			     __field(u64, wr_id)),
	    TP_fast_assign(__entry->qpn = qpn;
			   __entry->itt = itt;
			   __entry->key = key;
			   __entry->wr_id = wr_id;),
	    TP_printk("qp=%u itt=%#x key=%#x wr_id=%#llx", __entry->qpn, __entry->itt, __entry->key,
		      __entry->wr_id));

/* The wr_id is that of the SEND. */
TRACE_EVENT(sisert_response,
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

#endif /* _TRACE_SISERT_H */

#include <trace/define_trace.h>
