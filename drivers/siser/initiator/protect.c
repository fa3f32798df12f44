// SPDX-License-Identifier: GPL-2.0
/*
 * T10-PI as the SCSI layer speaks of it: what a command asks for, and how it
 * learns that a block was bad.
 */

#include <linux/t10-pi.h>
#include <scsi/scsi_device.h>
#include <scsi/scsi_eh.h>
#include <scsi/scsi_host.h>

#include "siser.h"

/* The additional sense code of protection errors, and its qualifiers. */
#define SISER_ASC_PROTECTION	0x10

enum siser_ascq {
	SISER_ASCQ_GUARD = 1,
	SISER_ASCQ_APP_TAG,
	SISER_ASCQ_REF_TAG,
};

static const char * const siser_tag_names[] = {
	[SISER_ASCQ_GUARD] = "guard",
	[SISER_ASCQ_APP_TAG] = "application",
	[SISER_ASCQ_REF_TAG] = "reference",
};

/*
 * Type 2 needs 32-byte CDBs. The IP guard would be converted, and so not be the
 * same from end to end. DIX type 0 would burden every unprotected LUN.
 */
void siser_protect_host(struct Scsi_Host *shost)
{
	scsi_host_set_prot(shost, SHOST_DIF_TYPE1_PROTECTION | SHOST_DIX_TYPE1_PROTECTION |
				  SHOST_DIF_TYPE3_PROTECTION | SHOST_DIX_TYPE3_PROTECTION);
	scsi_host_set_guard(shost, SHOST_DIX_GUARD_CRC);
	shost->sg_prot_tablesize = shost->sg_tablesize;
}

void siser_protect_buffer(struct scsi_cmnd *sc, struct rdma_handover_buffer *buffer)
{
	struct rdma_handover_pi *pi = &buffer->pi;

	buffer->meta = scsi_prot_sglist(sc);
	buffer->meta_nents = scsi_prot_sg_count(sc);
	pi->type = scsi_get_prot_type(sc) == SCSI_PROT_DIF_TYPE3 ? RDMA_HANDOVER_TYPE3 :
								   RDMA_HANDOVER_TYPE1;
	pi->interval = scsi_prot_interval(sc);
	pi->ref_tag = scsi_prot_ref_tag(sc);
	pi->in_memory = buffer->meta_nents;
	pi->on_wire = sc->prot_flags & SCSI_PROT_TRANSFER_PI;

	/* sd asks for no guard check if it gets no tuples, but nobody else can. */
	if (sc->prot_flags & SCSI_PROT_GUARD_CHECK || !pi->in_memory)
		pi->checks |= IB_SIG_CHECK_GUARD;
	if (sc->prot_flags & SCSI_PROT_REF_CHECK)
		pi->checks |= IB_SIG_CHECK_REFTAG;
}

/* The target counts tuples in a residual. libiscsi and sd count only data. */
void siser_protect_residual(struct scsi_cmnd *sc, struct iscsi_scsi_rsp *rsp)
{
	u32 residual = be32_to_cpu(rsp->residual_count);
	u32 interval = scsi_prot_interval(sc);
	u32 blocks;

	if (!(rsp->flags & ISCSI_FLAG_CMD_UNDERFLOW) ||
	    !(sc->prot_flags & SCSI_PROT_TRANSFER_PI) || residual > scsi_transfer_length(sc))
		return;

	blocks = DIV_ROUND_UP(residual, interval + sizeof(struct t10_pi_tuple));
	rsp->residual_count = cpu_to_be32(blocks * interval);
}

/* libiscsi asks while the key may be alive, which is too early for a verdict. */
u8 siser_protect_check(struct iscsi_task *task, sector_t *sector)
{
	return 0;
}

/* Fails the whole command, or sd would count the blocks before the bad one. */
static void siser_report(struct scsi_cmnd *sc, const char *finder, enum siser_ascq ascq)
{
	char where[32] = "an unreported LBA";
	u64 lba;

	scsi_set_resid(sc, scsi_bufflen(sc));
	if (scsi_get_sense_info_fld(sc->sense_buffer, SCSI_SENSE_BUFFERSIZE, &lba))
		snprintf(where, sizeof(where), "LBA %llu", lba);
	pr_err_ratelimited("%s: %s failed: %s found a bad %s tag at %s\n",
			   dev_name(&sc->device->sdev_gendev),
			   sc->sc_data_direction == DMA_TO_DEVICE ? "write" : "read",
			   finder, siser_tag_names[ascq], where);
}

static void siser_report_own(struct scsi_cmnd *sc, const struct rdma_handover_error *error)
{
	static const enum siser_ascq ascq[] = {
		[IB_SIG_BAD_GUARD] = SISER_ASCQ_GUARD,
		[IB_SIG_BAD_APPTAG] = SISER_ASCQ_APP_TAG,
		[IB_SIG_BAD_REFTAG] = SISER_ASCQ_REF_TAG,
	};

	/* Descriptor format, because the fixed one has no room for a long LBA. */
	memset(sc->sense_buffer, 0, SCSI_SENSE_BUFFERSIZE);
	scsi_build_sense(sc, 1, ILLEGAL_REQUEST, SISER_ASC_PROTECTION, ascq[error->tag]);
	scsi_set_sense_information(sc->sense_buffer, SCSI_SENSE_BUFFERSIZE,
				   scsi_get_lba(sc) + error->block);
	siser_report(sc, "initiator", ascq[error->tag]);
}

/*
 * A target moves no data for a command that it fails, and LIO does not say so
 * with a residual. Nor can the part of a protected command be trusted that was
 * never verified. Only pass-through users get the target's word unchanged.
 */
static void siser_discount_failure(struct scsi_cmnd *sc, const struct scsi_sense_hdr *sense)
{
	if (sense->sense_key == RECOVERED_ERROR)
		return;
	if (scsi_get_prot_op(sc) != SCSI_PROT_NORMAL ||
	    (!scsi_get_resid(sc) && !blk_rq_is_passthrough(scsi_cmd_to_rq(sc))))
		scsi_set_resid(sc, scsi_bufflen(sc));
}

static bool siser_is_protection_error(const struct scsi_sense_hdr *sense)
{
	return sense->sense_key != RECOVERED_ERROR && sense->asc == SISER_ASC_PROTECTION &&
	       sense->ascq >= SISER_ASCQ_GUARD && sense->ascq <= SISER_ASCQ_REF_TAG;
}

/* Ends the I/O of an answered command. Returns how many data bytes moved. */
u32 siser_protect_finish(struct scsi_cmnd *sc, struct rdma_handover_io *io)
{
	struct scsi_sense_hdr sense = {};
	struct rdma_handover_error error;
	u32 length = scsi_bufflen(sc);
	int err;

	/* libiscsi passes on an overflow of any size as the residual. */
	scsi_set_resid(sc, min(scsi_get_resid(sc), length));
	if (unlikely(sc->result)) {
		scsi_command_normalize_sense(sc, &sense);
		siser_discount_failure(sc, &sense);
	}

	/* A write that was bad in memory is our find, whatever the target says. */
	if (sc->sc_data_direction == DMA_TO_DEVICE)
		err = rdma_handover_finish(io, length, &error);
	else
		err = rdma_handover_finish(io, length - scsi_get_resid(sc), &error);

	if (unlikely(err == -EILSEQ)) {
		siser_report_own(sc, &error);
	} else if (unlikely(err)) {
		pr_err_ratelimited("%s: the device gave no verdict on protection: %pe\n",
				   dev_name(&sc->device->sdev_gendev), ERR_PTR(err));
		sc->result = DID_ERROR << 16;
		scsi_set_resid(sc, length);
	} else if (unlikely(siser_is_protection_error(&sense))) {
		siser_report(sc, "target", sense.ascq);
	}
	return length - scsi_get_resid(sc);
}
