// SPDX-License-Identifier: GPL-2.0
/* The constants of crc_copy.h, and its way into the FPU. */

#include <linux/cpufeature.h>
#include <linux/crc-t10dif.h>
#include <asm/fpu/api.h>

#include "crc_copy.h"

#define PI_CRC_POLYNOMIAL	0x18bb7
#define PI_CRC_BITS		16

u64 pi_crc_powers[RDMA_PI_MAX_INTERVAL / sizeof(u64)] __aligned(PI_CRC_CHUNK) __ro_after_init;

/* x^79 divided by the polynomial, and the polynomial. */
static u64 pi_crc_divisors[2] __ro_after_init = { 0, PI_CRC_POLYNOMIAL };
static const u8 pi_crc_big_endian[PI_CRC_CHUNK] = {
	15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0
};

/* Returns false if the blocks of @domain must go through the kernel's library. */
bool pi_crc_begin(const struct ib_t10_dif_domain *domain)
{
	if (domain->bg || domain->pi_interval % PI_CRC_CHUNK ||
	    !cpu_feature_enabled(X86_FEATURE_PCLMULQDQ) ||
	    !cpu_feature_enabled(X86_FEATURE_AVX) || !irq_fpu_usable())
		return false;

	kernel_fpu_begin();
	asm volatile("vpxor %%xmm0, %%xmm0, %%xmm0\n\t"
		     "vmovdqu %0, %%xmm6\n\t"
		     "vmovdqu %1, %%xmm7" : : "m" (pi_crc_divisors), "m" (pi_crc_big_endian));
	return true;
}

void pi_crc_end(void)
{
	kernel_fpu_end();
}

void __init pi_crc_init(void)
{
	static const u8 zeros[sizeof(u64)] __initconst = {};
	u32 remainder = BIT(PI_CRC_BITS);
	u16 power = PI_CRC_POLYNOMIAL & U16_MAX;

	/* The last half chunk has x^16. Each zero bit behind a CRC multiplies it by x. */
	for (size_t i = ARRAY_SIZE(pi_crc_powers); i--;) {
		pi_crc_powers[i ^ 1] = power;
		power = crc_t10dif_update(power, zeros, sizeof(zeros));
	}

	for (int bit = BITS_PER_TYPE(u64); bit--; remainder <<= 1) {
		if (remainder & BIT(PI_CRC_BITS)) {
			pi_crc_divisors[0] |= BIT_ULL(bit);
			remainder ^= PI_CRC_POLYNOMIAL;
		}
	}
}
