// SPDX-License-Identifier: GPL-2.0
/*
 * Where other drivers are known to depart from the specifications. This is the
 * only place in the suites that looks at a driver's name.
 */

#include <linux/glob.h>
#include <linux/module.h>

#include "fixture.h"

static bool strict;
module_param(strict, bool, 0444);
MODULE_PARM_DESC(strict, "Excuse no known deviation; this may crash the kernel");

static const struct deviation {
	const char *type;
	const char *cases;	/* a glob */
	const char *rows;	/* a glob */
	enum fx_aspect aspect;
	const char *reason;
} deviations[] = {
	{ "rxe", "remote_*", "*", FX_EVENT, "the responder fails its QP without an event" },
	{ "rxe", "first_packet_in_rtr", "*", FX_WHOLE_CASE,
	  "it never raises IB_EVENT_COMM_EST" },
	{ "rxe", "remap_while_valid", "*", FX_WHOLE_CASE,
	  "mapping replaces the pages of a key that is still valid" },
	{ "siw", "many_sges", "some empty", FX_WHOLE_CASE,
	  "an empty SGE among others makes siw_tx_hdt() follow a NULL pointer" },
	{ "siw", "remap_while_valid", "*", FX_WHOLE_CASE,
	  "mapping replaces the pages of a key that is still valid" },
};

/*
 * If the device is excused from @aspect of this case, marks the case as skipped
 * with the reason. Any other check in it can still make it fail.
 */
bool fx_deviates(struct kunit *test, enum fx_aspect aspect)
{
	for (size_t i = 0; i < ARRAY_SIZE(deviations) && !strict; i++) {
		const struct deviation *known = &deviations[i];

		if (known->aspect != aspect || strcmp(known->type, fx_type(test)) ||
		    !glob_match(known->cases, test->name) ||
		    !glob_match(known->rows, fx_row_name(test)))
			continue;
		if (test->status != KUNIT_FAILURE)
			kunit_mark_skipped(test, "known deviation: %s", known->reason);
		return true;
	}
	return false;
}
