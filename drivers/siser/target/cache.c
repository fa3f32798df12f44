// SPDX-License-Identifier: GPL-2.0
/*
 * Flushes, FUA and write-through: what an initiator believes to be durable must be on the medium,
 * with its tuples.
 *
 * The backstores fall short of that. fileio never syncs its tuples, ignores a failed sync for FUA
 * or IMMED, caches writes whatever emulate_write_cache says, and forgets O_DSYNC with aio.
 * iblock drops FUA on a device that can only flush.
 */

#include "sisert.h"

#include <linux/blkdev.h>
#include <linux/pagemap.h>
#include <linux/xarray.h>

#define SISERT_TUPLE_BATCH	32

#define SISERT_CURE		"repair the medium"
#define SISERT_CURE_LOST_WRITE \
	SISERT_CURE ", then delete the backstore and create it again without pi_prot_format"

/*
 * The kernel reports a failed writeback to only one sync, whose command may be aborted or belong
 * to another session. The write stays lost, so every later sync has to fail too.
 */
struct sisert_file_errors {
	errseq_t since;		/* sampled at the backstore's first command */
	int err;		/* of the last sync that failed */
};

struct sisert_cache {
	struct sisert_file_errors data;
	struct sisert_file_errors tuples;
};

/* A transport is not told when a backstore is deleted, so entries last until unloading. */
static DEFINE_XARRAY(sisert_caches);

static struct sisert_cache *sisert_cache_create(const struct sisert_backstore *store, u32 index)
{
	struct sisert_cache *cache = kzalloc(sizeof(*cache), GFP_NOIO);

	if (!cache)
		return NULL;
	cache->data.since = filemap_sample_wb_err(store->data->f_mapping);
	if (store->tuples)
		cache->tuples.since = filemap_sample_wb_err(store->tuples->f_mapping);

	/* Another connection may have been first. */
	if (xa_insert(&sisert_caches, index, cache, GFP_NOIO))
		kfree(cache);
	return xa_load(&sisert_caches, index);
}

void sisert_cache_exit(void)
{
	struct sisert_cache *cache;
	unsigned long index;

	xa_for_each(&sisert_caches, index, cache)
		kfree(cache);
	xa_destroy(&sisert_caches);
}

static int sisert_cache_report(struct sisert_cmd *cmd, const char *what, int err, const char *cure)
{
	if (err)
		sisert_err(sisert_cmd_conn(cmd), "cannot sync the %s of LUN %llu: %pe; %s\n", what,
			   to_se_cmd(cmd)->orig_fe_lun, ERR_PTR(err), cure);
	return err;
}

static int sisert_cache_sync_file(struct file *file, loff_t first, loff_t last,
				  struct sisert_file_errors *errors)
{
	int err = vfs_fsync_range(file, first, last, true) ?:
		  filemap_check_wb_err(file->f_mapping, errors->since);

	if (err)
		WRITE_ONCE(errors->err, err);
	return READ_ONCE(errors->err);
}

/* This always syncs the whole file, because pi_prot_format writes all of it without a sync. */
static int sisert_cache_sync_tuples(struct sisert_cmd *cmd)
{
	const struct sisert_backstore *store = &cmd->backstore;
	int err = sisert_cache_sync_file(store->tuples, 0, LLONG_MAX, &store->cache->tuples);

	return sisert_cache_report(cmd, "tuples", err, SISERT_CURE_LOST_WRITE);
}

static int sisert_cache_sync_files(struct sisert_cmd *cmd, loff_t first, loff_t last)
{
	const struct sisert_backstore *store = &cmd->backstore;
	int data_err = sisert_cache_sync_file(store->data, first, last, &store->cache->data);
	int tuple_err = store->tuples ? sisert_cache_sync_tuples(cmd) : 0;

	return sisert_cache_report(cmd, "data", data_err, SISERT_CURE_LOST_WRITE) ?: tuple_err;
}

static int sisert_cache_sync_all(struct sisert_cmd *cmd)
{
	return sisert_cache_sync_files(cmd, 0, LLONG_MAX);
}

static int sisert_cache_sync_written(struct sisert_cmd *cmd)
{
	const struct se_cmd *se = to_se_cmd(cmd);
	loff_t first = se->t_task_lba * se->se_dev->dev_attrib.block_size;

	return sisert_cache_sync_files(cmd, first, first + se->data_length - 1);
}

static int sisert_cache_flush_device(struct sisert_cmd *cmd)
{
	return sisert_cache_report(cmd, "data", blkdev_issue_flush(cmd->backstore.bdev),
				   SISERT_CURE);
}

static bool sisert_cache_is_flush(const struct se_cmd *se)
{
	return se->t_task_cdb[0] == SYNCHRONIZE_CACHE || se->t_task_cdb[0] == SYNCHRONIZE_CACHE_16;
}

static bool sisert_cache_is_write(const struct se_cmd *se)
{
	return se->se_cmd_flags & SCF_SCSI_DATA_CDB && se->data_direction == DMA_TO_DEVICE;
}

static bool sisert_cache_is_fua(const struct se_cmd *se)
{
	return se->se_cmd_flags & SCF_FUA || se->t_task_cdb[0] == WRITE_VERIFY ||
	       se->t_task_cdb[0] == WRITE_VERIFY_16;
}

/* An initiator is not told that a cache was turned on, so its LUN stays write-through. */
static bool sisert_cache_writes_through(struct sisert_conn *conn, const struct se_cmd *se)
{
	u32 bit = se->orig_fe_lun % SISERT_WRITE_THROUGH_BITS;

	if (!READ_ONCE(se->se_dev->dev_attrib.emulate_write_cache))
		__set_bit(bit, conn->write_through);
	return test_bit(bit, conn->write_through);
}

/* fileio opens its two files at different times, so they can differ in O_DSYNC. */
static bool sisert_cache_files_are_dsync(const struct sisert_backstore *store)
{
	return store->data->f_flags & O_DSYNC &&
	       (!store->tuples || store->tuples->f_flags & O_DSYNC);
}

static void sisert_cache_setup_file_write(struct sisert_cmd *cmd, bool through)
{
	bool aio = cmd->backstore.kind == SISERT_FILEIO_AIO;
	struct se_cmd *se = to_se_cmd(cmd);

	if (!through && !sisert_cache_is_fua(se))
		return;

	/* With aio, fileio honours FUA. Otherwise we sync in its place, to see any error. */
	sisert_lio_set_fua(se, aio);
	/* A write-through LUN syncs everything, as writes may be left from when it had a cache. */
	if (!aio && !sisert_cache_files_are_dsync(&cmd->backstore))
		sisert_lio_sync_after(cmd, through ? sisert_cache_sync_all :
						     sisert_cache_sync_written);
}

static sense_reason_t sisert_cache_setup_file(struct sisert_conn *conn, struct sisert_cmd *cmd)
{
	struct sisert_backstore *store = &cmd->backstore;
	const struct se_cmd *se = to_se_cmd(cmd);
	bool through = sisert_cache_writes_through(conn, se);
	u32 index = sisert_lio_backstore_id(se->se_dev);

	store->cache = xa_load(&sisert_caches, index) ?: sisert_cache_create(store, index);
	if (!store->cache)
		return TCM_LOGICAL_UNIT_COMMUNICATION_FAILURE;

	if (sisert_cache_is_write(se))
		sisert_cache_setup_file_write(cmd, through);
	else if (sisert_cache_is_flush(se))
		sisert_lio_sync_instead(cmd, sisert_cache_sync_all);
	else if (through &&
		 (sisert_is_unmap_or_write_same(se) || se->t_task_cdb[0] == EXTENDED_COPY))
		sisert_lio_sync_after(cmd, sisert_cache_sync_all);
	return TCM_NO_SENSE;
}

static void sisert_cache_setup_device(struct sisert_cmd *cmd)
{
	struct block_device *bdev = cmd->backstore.bdev;
	struct se_cmd *se = to_se_cmd(cmd);

	if (sisert_cache_is_flush(se))
		sisert_lio_clear_immed(se);
	if (!sisert_cache_is_write(se) || !sisert_cache_is_fua(se) || !bdev_write_cache(bdev))
		return;

	if (bdev_fua(bdev))
		sisert_lio_set_fua(se, true);
	else
		sisert_lio_sync_after(cmd, sisert_cache_flush_device);
}

sense_reason_t sisert_cache_setup(struct sisert_conn *conn, struct sisert_cmd *cmd)
{
	if (cmd->backstore.data)
		return sisert_cache_setup_file(conn, cmd);
	if (cmd->backstore.bdev)
		sisert_cache_setup_device(cmd);
	return TCM_NO_SENSE;
}

/* Returns 1 if a stored tuple in the range has the escape value, which turns its checks off. */
static int sisert_cache_has_escape(struct file *tuples, loff_t position, u32 length)
{
	struct t10_pi_tuple batch[SISERT_TUPLE_BATCH];
	loff_t end = position + length;

	while (position < end) {
		ssize_t got = kernel_read(tuples, batch, min_t(u32, end - position, sizeof(batch)),
					  &position);

		if (got <= 0)
			return got;
		for (int i = 0; i < got / sizeof(*batch); i++)
			if (batch[i].app_tag == T10_PI_APP_ESCAPE)
				return 1;
	}
	return 0;
}

/*
 * Returns whether a power cut can leave one of the command's blocks half written. A block that
 * fits in a physical sector is safe. So is one that lies in a hole and fits in a block of the file
 * system, because that goes on reading as a hole until its data is on the medium.
 */
static bool sisert_cache_can_tear(struct file *data, const struct se_cmd *se)
{
	u32 block_size = se->se_dev->dev_attrib.block_size;
	struct block_device *bdev = file_inode(data)->i_sb->s_bdev;
	loff_t first = se->t_task_lba * block_size, next;

	if (block_size > i_blocksize(file_inode(data)))
		return true;
	if (block_size <= (bdev ? bdev_physical_block_size(bdev) : SECTOR_SIZE))
		return false;

	next = vfs_llseek(data, first, SEEK_DATA);
	return next != -ENXIO && next < first + se->data_length;
}

static int sisert_cache_write_tuples(struct file *tuples, loff_t position, const struct se_cmd *se)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(se->t_prot_sg, sg, se->t_prot_nents, i) {
		ssize_t written = kernel_write(tuples, sg_virt(sg), sg->length, &position);

		if (written != sg->length)
			return written < 0 ? written : -ENOSPC;
	}
	return 0;
}

/*
 * A block that a power cut has left half written would read without error if its old tuple has
 * the escape value. So a tuple that replaces an escape goes to the medium before its block.
 */
int sisert_cache_clear_escapes(struct sisert_cmd *cmd)
{
	const struct sisert_backstore *store = &cmd->backstore;
	const struct se_cmd *se = to_se_cmd(cmd);
	loff_t first = se->t_task_lba * sizeof(struct t10_pi_tuple);
	int err = sisert_cache_has_escape(store->tuples, first, se->prot_length);

	if (err <= 0)
		return sisert_cache_report(cmd, "tuples", err, SISERT_CURE);
	if (!sisert_cache_can_tear(store->data, se))
		return 0;

	err = sisert_cache_write_tuples(store->tuples, first, se);
	return sisert_cache_report(cmd, "tuples", err, SISERT_CURE) ?:
	       sisert_cache_sync_tuples(cmd);
}
