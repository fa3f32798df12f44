/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Copies a block and computes its T10 CRC in one pass, on x86-64 with AVX.
 *
 * The kernel's library needs a pass of its own, and for a block of 512 bytes a quarter of that
 * goes into entering the FPU. This takes half of the instructions of memcpy() and the library.
 *
 * A CRC is linear. So each chunk of a block is multiplied, without carries, by the power of x
 * that its distance from the end calls for, and the sum is reduced once. Between
 * pi_crc_begin() and pi_crc_end(), %xmm0 holds that sum, and %xmm6 and %xmm7 constants.
 */
#ifndef RDMA_PI_CRC_COPY_H
#define RDMA_PI_CRC_COPY_H

#include <linux/instrumented.h>
#include <rdma/rdma_pi.h>

#define PI_CRC_CHUNK	16

#ifdef CONFIG_X86_64

/* For the low and the high half of each chunk of the largest block. */
extern u64 pi_crc_powers[RDMA_PI_MAX_INTERVAL / sizeof(u64)];

void pi_crc_init(void);
bool pi_crc_begin(const struct ib_t10_dif_domain *domain);
void pi_crc_end(void);

#define pi_crc_copy_chunks(to, from, powers, offsets) ({				\
	asm volatile(".irp at, " offsets "\n\t"						\
		     "vmovdqu \\at(%1), %%xmm1\n\t"					\
		     "vmovdqu %%xmm1, \\at(%0)\n\t"					\
		     "vpshufb %%xmm7, %%xmm1, %%xmm1\n\t"				\
		     "vpclmulqdq $0x00, \\at(%2), %%xmm1, %%xmm2\n\t"			\
		     "vpclmulqdq $0x11, \\at(%2), %%xmm1, %%xmm1\n\t"			\
		     "vpxor %%xmm2, %%xmm0, %%xmm0\n\t"					\
		     "vpxor %%xmm1, %%xmm0, %%xmm0\n\t"					\
		     ".endr" : : "r" (to), "r" (from), "r" (powers) : "memory");		\
})

/* Copies whole chunks. @rest counts the bytes from the first of them to the end of the block. */
static __always_inline void pi_crc_copy(void *to, const void *from, size_t len, size_t rest)
{
	const void *powers = (const void *)pi_crc_powers + sizeof(pi_crc_powers) - rest;
	const void *end = from + round_down(len, 8 * PI_CRC_CHUNK);

	instrument_read(from, len);
	instrument_write(to, len);
	for (size_t n = 8 * PI_CRC_CHUNK; from != end; to += n, from += n, powers += n)
		pi_crc_copy_chunks(to, from, powers, "0, 16, 32, 48, 64, 80, 96, 112");
	end += len % (8 * PI_CRC_CHUNK);
	for (size_t n = PI_CRC_CHUNK; from != end; to += n, from += n, powers += n)
		pi_crc_copy_chunks(to, from, powers, "0");
}

/* Returns the CRC of the block, by Barrett's reduction of the sum, and starts the next block. */
static __always_inline u16 pi_crc_finish(void)
{
	u32 crc;

	asm volatile("vpsrldq $2, %%xmm0, %%xmm1\n\t"
		     "vpsllq $1, %%xmm1, %%xmm1\n\t"
		     "vpclmulqdq $0x00, %%xmm6, %%xmm1, %%xmm1\n\t"
		     "vpclmulqdq $0x11, %%xmm6, %%xmm1, %%xmm1\n\t"
		     "vpxor %%xmm0, %%xmm1, %%xmm1\n\t"
		     "vpxor %%xmm0, %%xmm0, %%xmm0\n\t"
		     "vmovd %%xmm1, %0" : "=r" (crc));
	return crc;
}

#else

static inline void pi_crc_init(void) {}
static inline bool pi_crc_begin(const struct ib_t10_dif_domain *domain) { return false; }
static inline void pi_crc_end(void) {}
static inline void pi_crc_copy(void *to, const void *from, size_t len, size_t rest) {}
static inline u16 pi_crc_finish(void) { return 0; }

#endif

#endif /* RDMA_PI_CRC_COPY_H */
