// SPDX-License-Identifier: GPL-2.0
/* The checker's reports, and its switch. Each rule is tested where its verb is. */

#include <linux/seq_file.h>

#include "core.h"

#define REFNIC_USAGE_CHECKS	GENMASK(REFNIC_CHECK_READ_SINK - 1, 0)
#define REFNIC_PORTABLE_CHECKS	GENMASK(REFNIC_CHECKS - 1, REFNIC_CHECK_READ_SINK)

DEFINE_STATIC_KEY_FALSE(refnic_checking);
EXPORT_SYMBOL_NS_GPL(refnic_checking, REFNIC_INTERNAL);

static const struct {
	const char *name;
	const char *text;
} refnic_checks[REFNIC_CHECKS] = {
	[REFNIC_CHECK_REMAP_VALID] = {
		"remap-valid", "an MR is mapped again while a peer can reach its old pages"
	},
	[REFNIC_CHECK_GLOBAL_KEY] = { "global-key", "a peer uses a key for all of memory" },
	[REFNIC_CHECK_QUEUE_FULL] = { "queue-full", "a request is posted to a full queue" },
	[REFNIC_CHECK_CQ_SMALL] = {
		"cq-small", "a CQ cannot hold a completion for each request of its queues"
	},
	[REFNIC_CHECK_UNDRAINED] = {
		"undrained", "a QP is destroyed with requests or completions left"
	},
	[REFNIC_CHECK_UNREAD_ERROR] = {
		"unread-error", "a signature MR is registered again with its error unread"
	},
	[REFNIC_CHECK_READ_SINK] = {
		"read-sink", "on iWARP the sink of a READ needs remote write access"
	},
	[REFNIC_CHECK_READ_SGES] = { "read-sges", "on iWARP a READ has one SGE" },
	[REFNIC_CHECK_NO_RECEIVE] = {
		"no-receive", "on iWARP a SEND that finds no receive ends the connection"
	},
	[REFNIC_CHECK_NOT_IWARP] = {
		"not-iwarp", "iWARP has no atomics, immediate data or datagrams"
	},
	[REFNIC_CHECK_NOT_ROCE] = { "not-roce", "RoCE has no READ with invalidate" },
};

/* Returns true for the first finding of its kind at a site. */
static bool refnic_check_note(struct refnic_dev *dev, const struct refnic_finding *new)
{
	struct refnic_findings *findings = &dev->findings;

	lockdep_assert_held(&dev->debug_lock);

	findings->count[new->check]++;
	for (unsigned int i = 0; i < findings->sites; i++) {
		const struct refnic_finding *old = &findings->reported[i];

		if (old->check == new->check && old->ip == new->ip && old->owner == new->owner)
			return false;
	}
	if (findings->sites == REFNIC_MAX_SITES)
		return false;
	findings->reported[findings->sites++] = *new;
	return true;
}

void refnic_check_report(struct ib_pd *pd, enum refnic_check check, struct refnic_site site)
{
	const char *owner = pd->uobject ? NULL : pd->res.kern_name;
	struct refnic_dev *dev = to_refnic_dev(pd->device);
	unsigned long flags;
	bool first;

	/* The connection manager's QP is the kernel's own affair. */
	if (!(READ_ONCE(dev->checks) & BIT(check)) || site.qpn == REFNIC_GSI_QPN)
		return;

	spin_lock_irqsave(&dev->debug_lock, flags);
	first = refnic_check_note(dev, &(struct refnic_finding) { check, site.ip, owner });
	spin_unlock_irqrestore(&dev->debug_lock, flags);
	if (first)
		ibdev_warn(&dev->ibdev, "check %s: QP %u of %s, posted at %pS: %s\n",
			   refnic_checks[check].name, site.qpn, owner ?: "a process",
			   (void *)site.ip, refnic_checks[check].text);
}
EXPORT_SYMBOL_NS_GPL(refnic_check_report, REFNIC_INTERNAL);

/* Forgets what was found before. */
void refnic_check_set(struct refnic_dev *dev, unsigned long checks)
{
	unsigned long before = dev->checks;

	lockdep_assert_held(&dev->debug_mutex);

	spin_lock_irq(&dev->debug_lock);
	memset(&dev->findings, 0, sizeof(dev->findings));
	WRITE_ONCE(dev->checks, checks);
	spin_unlock_irq(&dev->debug_lock);
	if (checks && !before)
		static_branch_inc(&refnic_checking);
	else if (before && !checks)
		static_branch_dec(&refnic_checking);
}

/* The words of @text name classes of rules. */
int refnic_check_write(struct refnic_dev *dev, char *text, bool append)
{
	unsigned long checks = append ? dev->checks : 0;
	const char *word;

	while ((word = refnic_next_word(&text))) {
		if (!strcmp(word, "usage")) {
			checks |= REFNIC_USAGE_CHECKS;
		} else if (!strcmp(word, "portability")) {
			checks |= REFNIC_PORTABLE_CHECKS;
		} else {
			ibdev_notice(&dev->ibdev, "'%*pE' is neither usage nor portability\n",
				     (int)strnlen(word, 40), word);
			return -EINVAL;
		}
	}
	refnic_check_set(dev, checks);
	return 0;
}

void refnic_check_print(struct seq_file *out, struct refnic_dev *dev)
{
	unsigned int check;

	lockdep_assert_held(&dev->debug_mutex);

	spin_lock_irq(&dev->debug_lock);
	for_each_set_bit(check, &dev->checks, REFNIC_CHECKS)
		seq_printf(out, "%s %llu\n", refnic_checks[check].name, dev->findings.count[check]);
	spin_unlock_irq(&dev->debug_lock);
}
