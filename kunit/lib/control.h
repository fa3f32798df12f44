/* SPDX-License-Identifier: GPL-2.0 */
#ifndef REFNIC_KUNIT_CONTROL_H
#define REFNIC_KUNIT_CONTROL_H

/* The files of a refnic device in debugfs, its counters, and its parameters. */

#include "fixture.h"

extern const struct fx_types fx_refnic_types, fx_refnic_roce_type;

/* Returns 0 or an error. @flags is O_TRUNC or O_APPEND. The file is emptied when the case ends. */
int control_write(struct fx *fx, const char *name, int flags, const char *text);
const char *control_read(struct fx *fx, const char *name);
void control_expect(struct fx *fx, const char *name, const char *part);
__printf(2, 3) void control_inject(struct fx *fx, const char *fmt, ...);
u64 control_counter(struct fx *fx, const char *name);
void control_set_param(struct fx *fx, const char *name, const char *value);

#endif /* REFNIC_KUNIT_CONTROL_H */
