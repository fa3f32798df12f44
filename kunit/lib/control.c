// SPDX-License-Identifier: GPL-2.0

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/module.h>

#include "control.h"

const struct fx_types fx_refnic_types = { { "refnic_roce", "refnic_iwarp" }, 2 };
const struct fx_types fx_refnic_roce_type = { { "refnic_roce" }, 1 };

static struct file *control_open(struct fx *fx, const char *name, int flags)
{
	char path[IB_DEVICE_NAME_MAX + 16];
	struct file *file;

	if (!IS_ENABLED(CONFIG_DEBUG_FS))
		kunit_skip(fx->test, "the kernel has no debugfs");
	snprintf(path, sizeof(path), "refnic/%s/%s", dev_name(&fx->device->dev), name);
	file = fx_open_file("debugfs", path, flags);
	KUNIT_ASSERT_NOT_ERR_OR_NULL_MSG(fx->test, file, "%s", path);
	return file;
}

static void control_reset(void *fx)
{
	__fput_sync(control_open(fx, "faults", O_WRONLY | O_TRUNC));
	__fput_sync(control_open(fx, "places", O_WRONLY | O_TRUNC));
	__fput_sync(control_open(fx, "checks", O_WRONLY | O_TRUNC));
}

int control_write(struct fx *fx, const char *name, int flags, const char *text)
{
	struct file *file = control_open(fx, name, O_WRONLY | flags);
	ssize_t written = kernel_write(file, text, strlen(text), &file->f_pos);

	__fput_sync(file);
	kunit_remove_action(fx->test, control_reset, fx);
	KUNIT_ASSERT_EQ(fx->test, kunit_add_action_or_reset(fx->test, control_reset, fx), 0);
	return min_t(ssize_t, written, 0);
}

const char *control_read(struct fx *fx, const char *name)
{
	char *text = kunit_kzalloc(fx->test, SZ_16K, GFP_KERNEL);
	struct file *file;
	ssize_t len;

	KUNIT_ASSERT_NOT_NULL(fx->test, text);
	file = control_open(fx, name, O_RDONLY);
	len = kernel_read(file, text, SZ_16K - 1, &file->f_pos);
	__fput_sync(file);
	KUNIT_ASSERT_GE(fx->test, len, 0);
	return text;
}

void control_expect(struct fx *fx, const char *name, const char *part)
{
	const char *text = control_read(fx, name);

	KUNIT_EXPECT_TRUE_MSG(fx->test, strstr(text, part), "no \"%s\" in: %s", part, text);
}

void control_inject(struct fx *fx, const char *fmt, ...)
{
	char rule[160];
	va_list args;

	va_start(args, fmt);
	vsnprintf(rule, sizeof(rule), fmt, args);
	va_end(args);
	KUNIT_ASSERT_EQ_MSG(fx->test, control_write(fx, "faults", O_TRUNC, rule), 0, "%s", rule);
}

u64 control_counter(struct fx *fx, const char *name)
{
	struct rdma_hw_stats *stats = fx->device->ops.alloc_hw_port_stats(fx->device, FX_PORT);
	int index = 0;
	u64 value;

	KUNIT_ASSERT_NOT_NULL(fx->test, stats);
	fx->device->ops.get_hw_stats(fx->device, stats, FX_PORT, 0);
	while (index < stats->num_counters && strcmp(stats->descs[index].name, name))
		index++;
	value = index < stats->num_counters ? stats->value[index] : U64_MAX;
	rdma_free_hw_stats_struct(stats);
	KUNIT_ASSERT_NE_MSG(fx->test, value, U64_MAX, "no counter %s", name);
	return value;
}

struct saved_param {
	const struct kernel_param *kp;
	char value[16];
};

static void restore_param(void *context)
{
	const struct saved_param *saved = context;

	saved->kp->ops->set(saved->value, saved->kp);
}

/* Sets a parameter of the device's module until the case ends. */
void control_set_param(struct fx *fx, const char *name, const char *value)
{
	struct saved_param *saved = kunit_kzalloc(fx->test, sizeof(*saved), GFP_KERNEL);
	const struct module *module = fx->device->ops.owner;
	char *page = kunit_kzalloc(fx->test, PAGE_SIZE, GFP_KERNEL);

	KUNIT_ASSERT_TRUE(fx->test, saved && page);
	if (!module)
		kunit_skip(fx->test, "the parameters of a built-in driver are out of reach");
#ifdef CONFIG_MODULES
	for (unsigned int i = 0; i < module->num_kp; i++)
		if (!strcmp(module->kp[i].name, name))
			saved->kp = &module->kp[i];
#endif
	KUNIT_ASSERT_NOT_NULL(fx->test, saved->kp);
	saved->kp->ops->get(page, saved->kp);
	strscpy(saved->value, page);
	fx_defer(fx, restore_param, saved);
	KUNIT_ASSERT_EQ(fx->test, saved->kp->ops->set(value, saved->kp), 0);
}
