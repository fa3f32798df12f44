/* SPDX-License-Identifier: GPL-2.0 */
/* A process cannot turn interrupts off, so this hides x86's header. task.c has the flag. */
#include <asm/nospec-branch.h>
#include <asm-generic/irqflags.h>
