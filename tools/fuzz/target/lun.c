// SPDX-License-Identifier: GPL-2.0
/* The SCSI core behind its parser: one ramdisk, which checks the commands that it gets. */

#include "target.h"

#include <../drivers/target/target_core_rd.h>

#define TUPLE_SIZE	sizeof(struct t10_pi_tuple)

const u8 *lun_expects;

static struct rd_dev ramdisk;

static int write_pending(struct se_cmd *se)
{
	return 0;
}

const struct target_core_fabric_ops iscsi_ops = { .write_pending = write_pending };

static sense_reason_t execute_write_same(struct se_cmd *se)
{
	return TCM_NO_SENSE;
}

static sense_reason_t parse_cdb(struct se_cmd *se)
{
	static struct exec_cmd_ops ops = { .execute_write_same = execute_write_same };

	return sbc_parse_cdb(se, &ops);
}

static sector_t get_blocks(struct se_device *dev)
{
	return BIT_ULL(40);
}

void lun_open(void)
{
	static const struct target_backend_ops backend = {
		.name = "rd_mcp", .parse_cdb = parse_cdb, .get_blocks = get_blocks,
		.get_device_type = sbc_get_device_type,
	};
	static const enum target_prot_type types[] = {
		TARGET_DIF_TYPE0_PROT, TARGET_DIF_TYPE1_PROT, TARGET_DIF_TYPE3_PROT,
	};
	static const u32 block_sizes[] = { SECTOR_SIZE, SZ_4K };
	static struct se_device_queue queue;
	struct se_dev_attrib *attributes = &ramdisk.dev.dev_attrib;

	INIT_LIST_HEAD(&queue.state_list);
	ramdisk.dev.queues = &queue;
	ramdisk.dev.transport = &backend;
	attributes->block_size = take_one_of(block_sizes);
	attributes->pi_prot_type = take_one_of(types);
	attributes->max_write_same_len = U16_MAX;
	attributes->emulate_caw = true;
	ramdisk.dev.prot_length = attributes->pi_prot_type ? TUPLE_SIZE : 0;
	ramdisk.rd_flags = take_u8() % 4 == 1 ? RDF_NULLIO : 0;
	lun_expects = NULL;
}

u32 lun_block_size(void)
{
	return ramdisk.dev.dev_attrib.block_size;
}

sense_reason_t transport_lookup_cmd_lun(struct se_cmd *se)
{
	static struct se_lun lun;

	check(!conn.discovery);
	if (se->orig_fe_lun)
		return TCM_NON_EXISTENT_LUN;
	se->se_lun = &lun;
	se->se_dev = &ramdisk.dev;
	return TCM_NO_SENSE;
}

/* Each page is an allocation of its own, and the last one ends with the data. */
int target_alloc_sgl(struct scatterlist **sgl, unsigned int *nents, u32 length, bool zero_page,
		     bool chainable)
{
	check(length && length <= SISERT_MAX_COMMAND);
	if (length > LUN_MAX_DATA)
		return -ENOMEM;

	*nents = DIV_ROUND_UP(length, PAGE_SIZE);
	*sgl = kmalloc_array(*nents, sizeof(**sgl), GFP_KERNEL);
	sg_init_table(*sgl, *nents);
	for (u32 i = 0; i < *nents; i++) {
		u32 size = min(length - i * PAGE_SIZE, PAGE_SIZE);

		sg_set_buf(*sgl + i, memset(alloc_aligned(size), 0, size), size);
	}
	return 0;
}

static void free_sgl(struct scatterlist *sgl, u32 nents)
{
	for (u32 i = 0; i < nents; i++)
		free(sg_virt(sgl + i));
	kfree(sgl);
}

void lun_release(struct se_cmd *se)
{
	if (!(se->se_cmd_flags & SCF_PASSTHROUGH_SG_TO_MEM_NOALLOC))
		free_sgl(se->t_data_sg, se->t_data_nents);
	free_sgl(se->t_bidi_data_sg, se->t_bidi_data_nents);
	free_sgl(se->t_prot_sg, se->t_prot_nents);
	if (se->t_task_cdb != se->__t_task_cdb)
		kfree(se->t_task_cdb);
}

bool lun_is_finished(const struct se_cmd *se)
{
	return se->transport_state & CMD_T_COMPLETE;
}

/* A command is executed or refused, and only once. */
void lun_finish(struct se_cmd *se)
{
	check(!lun_is_finished(se));
	se->transport_state |= CMD_T_COMPLETE;
}

int transport_send_check_condition_and_sense(struct se_cmd *se, sense_reason_t reason,
					     int from_transport)
{
	check(reason);
	lun_finish(se);
	return 0;
}

int target_submit(struct se_cmd *se)
{
	if (transport_generic_new_cmd(se))
		lun_finish(se);
	return 0;
}

static void check_written(const struct se_cmd *se)
{
	u32 offset = 0;

	for (u32 i = 0; i < se->t_data_nents; i++) {
		struct scatterlist *sg = se->t_data_sg + i;

		check(!memcmp(sg_virt(sg), lun_expects + offset, sg->length));
		offset += sg->length;
	}
	check(offset == se->data_length);
}

/* For a READ or WRITE that has blocks. The protect field is in byte 1, if the CDB has one. */
static void check_protection(struct iscsit_cmd *icmd)
{
	const struct rdma_handover_pi *pi = &to_sisert_cmd(icmd)->pi;
	const struct se_dev_attrib *attributes = &ramdisk.dev.dev_attrib;
	const struct se_cmd *se = &icmd->se_cmd;
	bool on_wire = scsi_command_size(se->t_task_cdb) > 6 && se->t_task_cdb[1] >> 5;
	bool stored = attributes->pi_prot_type && !(ramdisk.rd_flags & RDF_NULLIO);

	check(se->prot_length == stored * se->data_length / attributes->block_size * TUPLE_SIZE);
	check(!!se->t_prot_sg == stored);
	check(pi->on_wire == on_wire);
	check(pi->in_memory == (stored && conn.config.protect));
	if (!pi->on_wire && !pi->in_memory)
		return;
	check(conn.config.protect && pi->interval == attributes->block_size);
	check(!(se->data_length % pi->interval));
	if ((attributes->pi_prot_type ?: se->se_sess->sess_prot_type) == TARGET_DIF_TYPE1_PROT)
		check(pi->type == RDMA_HANDOVER_TYPE1 && pi->ref_tag == (u32)se->t_task_lba);
}

void target_execute_cmd(struct se_cmd *se)
{
	struct iscsit_cmd *icmd = container_of(se, struct iscsit_cmd, se_cmd);
	u32 kind = se->se_cmd_flags & (SCF_SCSI_DATA_CDB | SCF_COMPARE_AND_WRITE);
	int respond;

	check(!icmd->sense_reason);
	lun_finish(se);
	if (se->data_direction == DMA_TO_DEVICE && lun_expects)
		check_written(se);
	if (kind == SCF_SCSI_DATA_CDB && se->data_length)
		check_protection(icmd);
	if (se->se_cmd_flags & SCF_COMPARE_AND_WRITE)
		check(!se->t_task_nolb || se->data_direction == DMA_TO_DEVICE);
	if (!kind && se->transport_complete_callback)
		se->transport_complete_callback(se, true, &respond);
}
