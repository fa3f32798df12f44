/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The stand-in for the kernel. The drivers are compiled against the kernel's own headers, and
 * linked with some of its library files. This folder has the rest of what they call while they
 * are fuzzed: one task on one CPU, a clock that moves only on request, and no network.
 *
 * Every file is compiled with this header before it. It is precompiled, so it also includes
 * the kernel's largest headers.
 */
#ifndef FUZZ_KERNEL_H
#define FUZZ_KERNEL_H

#include <linux/compiler-version.h>
#include <linux/kconfig.h>
#include <linux/compiler_types.h>

#include <linux/debugfs.h>
#include <linux/etherdevice.h>
#include <linux/module.h>
#include <linux/netfilter.h>
#include <linux/unaligned.h>
#include <net/tcp.h>
#include <net/udp.h>
#include <net/xfrm.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_umem.h>
#include <rdma/iw_cm.h>
#include <rdma/rdma_cm.h>
#include <rdma/uverbs_ioctl.h>
#include <scsi/scsi_cmnd.h>

#undef module_init
#define module_init(function)	const initcall_t function##_call = (function)

/* ASan fills each allocation with this byte. */
#define UNINITIALIZED	0xbe

#define check(condition) \
	((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
/* For a call that returns a pointer, and that nothing can make fail. */
#define checked(call) \
	({ typeof(call) __result = (call); check(!IS_ERR_OR_NULL(__result)); __result; })

/* The C library's, whose headers do not go with the kernel's. */
void *malloc(size_t size);
int posix_memalign(void **memory, size_t alignment, size_t size);
void free(void *memory);
void *mmap(void *address, size_t size, int protection, int flags, int file, long offset);
char *getenv(const char *name);
int dprintf(int file, const char *format, ...);
int vdprintf(int file, const char *format, va_list args);
void __noreturn abort(void);

/* ASan's. */
void __asan_poison_memory_region(const void *start, size_t size);
void __asan_unpoison_memory_region(const void *start, size_t size);
void *__asan_region_is_poisoned(const void *start, size_t size);

/* The linker's, and those that module_init() makes. */
extern const struct kernel_param __start___param[], __stop___param[];
extern const initcall_t refnic_init_call, roce_init_call, iwarp_init_call;

/* task.c */
void __noreturn check_failed(const char *file, int line, const char *condition);
void task_init(void);
void random_restart(void);
void set_parameter(const char *name, const char *value);

/* memory.c */
void memory_init(void);
void *alloc_aligned(size_t size);
void check_readable(const void *bytes, size_t size);
extern long live_objects, live_pages;

/* work.c */
void run_work(void);
void pass_time(u64 nanoseconds);
void clock_restart(void);

/* ib_core.c */
extern struct ib_device *registered_device;
extern struct ib_gid_attr source_gid;
extern void *source_gid_context;
int write_debugfs(const char *name, const void *text, size_t size, unsigned int flags);
char *read_debugfs(const char *name);

/* ip.c */
extern struct net_device netdev;
extern int (*ip_transmit)(struct sk_buff *skb);
void ip_net_init(void);
void ip_receive(struct sk_buff *skb);

/* tcp.c */
struct tcp_peer {
	struct socket *sock;		/* the device's one socket, or NULL */
	u32 connections;		/* counts each connect */
	u32 mss;
	u32 window;			/* how many more bytes the peer takes */
	u32 length;
	u8 received[SZ_128K];
};

extern struct tcp_peer tcp_peer;
void tcp_peer_send(const void *bytes, u32 length);
void tcp_peer_close(int error);
void tcp_peer_wake(void);

#endif /* FUZZ_KERNEL_H */
