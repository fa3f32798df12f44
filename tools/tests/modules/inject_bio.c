// SPDX-License-Identifier: GPL-2.0
/*
 * Test only: submit bios that bring their own protection information, good or
 * bad, to a SCSI disk, and report what became of each. User space can do
 * neither. The block layer does not verify tuples that it did not allocate, so
 * every error seen here comes from below it.
 *
 * One write to <debugfs>/inject_bio runs a batch of requests, separated by ";":
 *
 *   DISK read|write LBA BIOS BLOCKS FILE none|guard|ref BAD_LBA CHECKER
 *
 * A request is BIOS adjacent bios of BLOCKS blocks each, with the data from or
 * to FILE. A write gets a wrong guard or reference tag at BAD_LBA. CHECKER says
 * who is asked to check: both, initiator or target. The batch is submitted under
 * one plug, so its requests are in flight together. The write fails with EXDEV
 * unless the bios merged into exactly the requests that were asked for.
 *
 * Reading then gives a line for each request of that batch:
 *
 *   ERRNO,ERRNO,... [KEY/ASC/ASCQ INFORMATION]
 *
 * with the error number of each bio, or 0, and the sense data of a failure.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/blk-integrity.h>
#include <linux/blk-mq.h>
#include <linux/crc-t10dif.h>
#include <linux/debugfs.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/seq_buf.h>
#include <linux/sizes.h>
#include <linux/t10-pi.h>
#include <net/checksum.h>
#include <scsi/scsi_cmnd.h>
#include <scsi/scsi_eh.h>

#include "compat.h"

#define MAX_REQUESTS	4
#define MAX_BIOS	8
/* A larger request would flush the plug before the next one joins it. */
#define MAX_BYTES	SZ_64K
#define POISON		'?'

enum fault { FAULT_NONE, FAULT_GUARD, FAULT_REF };

static const char *const fault_names[] = {
	[FAULT_NONE]	= "none",
	[FAULT_GUARD]	= "guard",
	[FAULT_REF]	= "ref",
};

enum checker { CHECKER_BOTH, CHECKER_INITIATOR, CHECKER_TARGET };

static const char *const checker_names[] = {
	[CHECKER_BOTH]		= "both",
	[CHECKER_INITIATOR]	= "initiator",
	[CHECKER_TARGET]	= "target",
};

static const unsigned short checker_flags[] = {
	[CHECKER_BOTH]		= COMPAT_BIP_CHECKED,
	[CHECKER_INITIATOR]	= COMPAT_BIP_CHECKED | BIP_DISK_NOCHECK,
	[CHECKER_TARGET]	= COMPAT_BIP_UNCHECKED,
};

static const char *const op_names[] = {
	[REQ_OP_READ]	= "read",
	[REQ_OP_WRITE]	= "write",
};

/* One bio. Its buffers are its own, so a merged request has real seams. */
struct piece {
	struct bio *bio;
	void *data;
	struct t10_pi_tuple *tuples;
};

struct job {
	/* What was asked for */
	struct file *disk;
	struct file *file;
	enum req_op op;
	u64 lba;
	unsigned int nr_bios;
	unsigned int blocks;
	enum fault fault;
	u64 bad_lba;
	enum checker checker;

	const struct blk_integrity *profile;
	unsigned int block_size;
	struct piece pieces[MAX_BIOS];

	/* What became of it */
	struct request *rq;
	struct completion bio_done;
	u8 sense[SCSI_SENSE_BUFFERSIZE];
};

struct batch {
	unsigned int nr_jobs;
	struct job jobs[MAX_REQUESTS];
};

static struct dentry *control;
static DEFINE_MUTEX(report_lock);	/* one batch at a time, and its report */
static char report_text[PAGE_SIZE];
static struct seq_buf report;

static size_t piece_bytes(const struct job *job)
{
	return (size_t)job->blocks * job->block_size;
}

static int job_open_disk(struct job *job, const char *path)
{
	struct block_device *bdev;
	struct file *disk;

	disk = bdev_file_open_by_path(path, BLK_OPEN_READ | BLK_OPEN_WRITE,
				      NULL, NULL);
	if (IS_ERR(disk))
		return PTR_ERR(disk);

	job->disk = disk;
	bdev = file_bdev(disk);
	job->block_size = bdev_logical_block_size(bdev);
	job->profile = bdev_get_integrity(bdev);

	/* A scheduler may merge away the request that job->rq points at. */
	if (!job->profile || bdev_get_queue(bdev)->elevator ||
	    !str_has_prefix(bdev->bd_disk->disk_name, "sd")) {
		pr_err("%s is not a protected SCSI disk with scheduler none\n",
		       path);
		return -EMEDIUMTYPE;
	}
	return 0;
}

static int job_open_file(struct job *job, const char *path)
{
	int flags = job->op == REQ_OP_WRITE ? O_RDONLY :
					      O_WRONLY | O_CREAT | O_TRUNC;
	struct file *file = filp_open(path, flags, 0600);

	if (IS_ERR(file))
		return PTR_ERR(file);
	job->file = file;
	return 0;
}

static int job_parse(struct job *job, const char *line)
{
	char disk[32], op[16], file[128], fault[16], checker[16];
	int op_nr, fault_nr, checker_nr, err;

	if (sscanf(line, "%31s %15s %llu %u %u %127s %15s %llu %15s", disk, op,
		   &job->lba, &job->nr_bios, &job->blocks, file, fault,
		   &job->bad_lba, checker) != 9)
		return -EINVAL;

	op_nr = sysfs_match_string(op_names, op);
	fault_nr = sysfs_match_string(fault_names, fault);
	checker_nr = sysfs_match_string(checker_names, checker);
	if (op_nr < 0 || fault_nr < 0 || checker_nr < 0)
		return -EINVAL;
	job->op = (__force enum req_op)op_nr;
	job->fault = fault_nr;
	job->checker = checker_nr;

	err = job_open_disk(job, disk);
	if (err)
		return err;

	if (!job->blocks || !job->nr_bios || job->nr_bios > MAX_BIOS ||
	    piece_bytes(job) > MAX_BYTES / job->nr_bios)
		return -ERANGE;

	return job_open_file(job, file);
}

/* Uses the kernel's checksums, not rdma_pi, which is under test. */
static void make_tuple(const struct job *job, struct t10_pi_tuple *tuple,
		       const void *block, u64 lba)
{
	if (job->profile->csum_type == BLK_INTEGRITY_CSUM_IP)
		tuple->guard_tag =
			(__force __be16)ip_compute_csum(block, job->block_size);
	else
		tuple->guard_tag = cpu_to_be16(crc_t10dif(block, job->block_size));
	tuple->app_tag = 0;
	tuple->ref_tag = cpu_to_be32(lba);

	if (job->fault == FAULT_GUARD && lba == job->bad_lba)
		tuple->guard_tag ^= cpu_to_be16(1);
	if (job->fault == FAULT_REF && lba == job->bad_lba)
		tuple->ref_tag ^= cpu_to_be32(BIT(24));
}

static int piece_fill(const struct job *job, struct piece *piece, u64 lba)
{
	loff_t pos = (lba - job->lba) * job->block_size;
	size_t bytes = piece_bytes(job);

	if (job->op == REQ_OP_READ) {
		memset(piece->data, POISON, bytes);
		return 0;
	}

	if (kernel_read(job->file, piece->data, bytes, &pos) != bytes)
		return -ENODATA;
	for (unsigned int i = 0; i < job->blocks; i++)
		make_tuple(job, &piece->tuples[i],
			   piece->data + i * job->block_size, lba + i);
	return 0;
}

/* Runs inside the completion of the request, whose sense data is still there. */
static void piece_end_io(struct bio *bio)
{
	struct job *job = bio->bi_private;

	if (bio->bi_status && job->rq) {
		const struct scsi_cmnd *cmd = blk_mq_rq_to_pdu(job->rq);

		memcpy(job->sense, cmd->sense_buffer, sizeof(job->sense));
	}
	complete(&job->bio_done);
}

static int piece_attach_tuples(const struct job *job, struct piece *piece,
			       u64 lba)
{
	unsigned int bytes = job->blocks * sizeof(*piece->tuples);
	struct bio_integrity_payload *bip;

	bip = bio_integrity_alloc(piece->bio, GFP_KERNEL, 1);
	if (IS_ERR(bip))
		return PTR_ERR(bip);

	bip_set_seed(bip, lba);
	bip->bip_flags |= checker_flags[job->checker];
	if (job->profile->csum_type == BLK_INTEGRITY_CSUM_IP)
		bip->bip_flags |= BIP_IP_CHECKSUM;

	if (bio_integrity_add_page(piece->bio, virt_to_page(piece->tuples),
				   bytes, offset_in_page(piece->tuples)) != bytes)
		return -E2BIG;
	return 0;
}

static int piece_build(struct job *job, struct piece *piece, u64 lba)
{
	size_t bytes = piece_bytes(job);

	piece->data = alloc_pages_exact(bytes, GFP_KERNEL);
	piece->tuples = kcalloc(job->blocks, sizeof(*piece->tuples), GFP_KERNEL);
	if (!piece->data || !piece->tuples)
		return -ENOMEM;

	piece->bio = bio_alloc(file_bdev(job->disk), 1, job->op, GFP_KERNEL);
	piece->bio->bi_iter.bi_sector = lba * (job->block_size >> SECTOR_SHIFT);
	piece->bio->bi_end_io = piece_end_io;
	piece->bio->bi_private = job;
	__bio_add_page(piece->bio, virt_to_page(piece->data), bytes, 0);

	return piece_fill(job, piece, lba) ?:
	       piece_attach_tuples(job, piece, lba);
}

static int job_build(struct job *job, const char *line)
{
	int err = job_parse(job, line);

	init_completion(&job->bio_done);
	for (unsigned int i = 0; !err && i < job->nr_bios; i++)
		err = piece_build(job, &job->pieces[i],
				  job->lba + i * job->blocks);
	return err;
}

static void job_release(struct job *job)
{
	for (unsigned int i = 0; i < MAX_BIOS; i++) {
		struct piece *piece = &job->pieces[i];

		if (piece->bio)
			bio_put(piece->bio);
		if (piece->data)
			free_pages_exact(piece->data, piece_bytes(job));
		kfree(piece->tuples);
	}
	if (job->file)
		fput(job->file);
	if (job->disk)
		fput(job->disk);
}

/* Submit the bios, and find the request in the plug that holds just those. */
static void job_submit(struct job *job, struct blk_plug *plug)
{
	struct request *rq;

	for (unsigned int i = 0; i < job->nr_bios; i++)
		submit_bio(job->pieces[i].bio);

	rq_list_for_each(&plug->mq_list, rq)
		if (rq->bio == job->pieces[0].bio &&
		    rq->biotail == job->pieces[job->nr_bios - 1].bio)
			job->rq = rq;
}

static int job_save_data(const struct job *job)
{
	size_t bytes = piece_bytes(job);
	loff_t pos = 0;

	for (unsigned int i = 0; i < job->nr_bios; i++)
		if (kernel_write(job->file, job->pieces[i].data, bytes, &pos) != bytes)
			return -EIO;
	return 0;
}

static void job_report(const struct job *job)
{
	struct scsi_sense_hdr sense;
	u64 lba;

	lockdep_assert_held(&report_lock);

	for (unsigned int i = 0; i < job->nr_bios; i++)
		seq_buf_printf(&report, "%s%d", i ? "," : "",
			       -blk_status_to_errno(job->pieces[i].bio->bi_status));
	if (scsi_normalize_sense(job->sense, sizeof(job->sense), &sense))
		seq_buf_printf(&report, " %02x/%02x/%02x", sense.sense_key,
			       sense.asc, sense.ascq);
	if (scsi_get_sense_info_fld(job->sense, sizeof(job->sense), &lba))
		seq_buf_printf(&report, " %llu", lba);
	seq_buf_putc(&report, '\n');
}

static int job_finish(struct job *job)
{
	for (unsigned int i = 0; i < job->nr_bios; i++)
		wait_for_completion_io(&job->bio_done);

	if (!job->rq)
		return -EXDEV;
	job_report(job);
	return job->op == REQ_OP_READ ? job_save_data(job) : 0;
}

static int batch_build(struct batch *batch, char *text)
{
	const char *line;
	int err = 0;

	while (!err && (line = strsep(&text, ";"))) {
		if (batch->nr_jobs == MAX_REQUESTS)
			return -E2BIG;
		err = job_build(&batch->jobs[batch->nr_jobs++], line);
	}
	return err;
}

static int batch_run(struct batch *batch)
{
	struct blk_plug plug;
	int err = 0;

	guard(mutex)(&report_lock);
	seq_buf_clear(&report);

	/* All memory is allocated by now: sleeping would flush the plug. */
	blk_start_plug(&plug);
	for (unsigned int i = 0; i < batch->nr_jobs; i++)
		job_submit(&batch->jobs[i], &plug);
	blk_finish_plug(&plug);

	for (unsigned int i = 0; i < batch->nr_jobs; i++)
		err = job_finish(&batch->jobs[i]) ?: err;
	return err;
}

static ssize_t control_write(struct file *file, const char __user *from,
			     size_t len, loff_t *pos)
{
	struct batch *batch __free(kfree) = kzalloc(sizeof(*batch), GFP_KERNEL);
	char *text;
	int err;

	if (!batch)
		return -ENOMEM;
	if (len > PAGE_SIZE)
		return -E2BIG;
	text = memdup_user_nul(from, len);
	if (IS_ERR(text))
		return PTR_ERR(text);

	err = batch_build(batch, strim(text)) ?: batch_run(batch);

	for (unsigned int i = 0; i < batch->nr_jobs; i++)
		job_release(&batch->jobs[i]);
	kfree(text);
	return err ?: len;
}

static ssize_t control_read(struct file *file, char __user *to, size_t len,
			    loff_t *pos)
{
	guard(mutex)(&report_lock);
	return simple_read_from_buffer(to, len, pos, report_text,
				       seq_buf_used(&report));
}

static const struct file_operations control_fops = {
	.owner	= THIS_MODULE,
	.read	= control_read,
	.write	= control_write,
};

static int __init inject_bio_init(void)
{
	seq_buf_init(&report, report_text, sizeof(report_text));
	control = debugfs_create_file(KBUILD_MODNAME, 0600, NULL, NULL,
				      &control_fops);
	return PTR_ERR_OR_ZERO(control);
}

static void __exit inject_bio_exit(void)
{
	debugfs_remove(control);
}

module_init(inject_bio_init);
module_exit(inject_bio_exit);

MODULE_DESCRIPTION("Test only: submit bios with chosen protection information");
MODULE_LICENSE("GPL");
