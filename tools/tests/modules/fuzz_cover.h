/* SPDX-License-Identifier: GPL-2.0 */
/* /dev/fuzz_cover maps this many bytes. A block of code that runs sets one of them. */
#ifndef FUZZ_COVER_H
#define FUZZ_COVER_H

#include <linux/const.h>

#define FUZZ_COVER_BITS	15
#define FUZZ_COVER_SIZE	_BITUL(FUZZ_COVER_BITS)

/* The compiler's name for what it calls at the head of each block. */
void __sanitizer_cov_trace_pc(void);

#endif /* FUZZ_COVER_H */
