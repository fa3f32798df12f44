// SPDX-License-Identifier: GPL-2.0
/*
 * T10-PI for the signature MR, without rdma_pi. Every payload is a part of a stream that is
 * valid for that MR, so a peer's blocks are good until the input damages them.
 */

#include <linux/crc-t10dif.h>
#include <linux/t10-pi.h>

#include "consumer.h"

#define PATTERN	0x0102030405060000
#define TUPLE	sizeof(struct t10_pi_tuple)

static u8 stream[2 * (SZ_4K + TUPLE)];
static u32 stream_size, stream_offset;

static u16 ip_checksum(u32 sum, const u8 *block, u32 size)
{
	for (u32 at = 0; at < size; at += sizeof(__be16))
		sum += get_unaligned_be16(block + at);
	while (sum > U16_MAX)
		sum = (sum >> 16) + (u16)sum;
	return ~sum;
}

static struct t10_pi_tuple tuple_of(const struct ib_t10_dif_domain *dif, const u8 *block, u32 index)
{
	u16 guard = dif->bg_type == IB_T10DIF_CRC ?
		    crc_t10dif_update(dif->bg, block, dif->pi_interval) :
		    ip_checksum(dif->bg, block, dif->pi_interval);

	return (struct t10_pi_tuple) {
		cpu_to_be16(guard), cpu_to_be16(dif->app_tag),
		cpu_to_be32(dif->ref_tag + (dif->ref_remap ? index : 0)),
	};
}

static void take_domain(struct ib_sig_domain *domain, u32 interval)
{
	u8 choices = take_flags();

	domain->sig_type = choices & BIT(0) ? IB_SIG_TYPE_NONE : IB_SIG_TYPE_T10_DIF;
	domain->sig.dif = (struct ib_t10_dif_domain) {
		.bg_type = choices & BIT(1) ? IB_T10DIF_CSUM : IB_T10DIF_CRC,
		.pi_interval = interval,
		.bg = choices & BIT(2) ? U16_MAX : 0,
		.app_tag = choices & BIT(3) ? U16_MAX : 7,
		.ref_tag = choices & BIT(4) ? U32_MAX : 9,
		.ref_remap = !(choices & BIT(5)),
		.app_escape = choices & BIT(6),
		.ref_escape = choices & BIT(7),
		.apptag_check_mask = U16_MAX,
	};
}

static void stream_build(const struct signature *signature)
{
	const struct ib_sig_domain *wire = &signature->attrs.wire;
	u8 *block = stream;

	for (u32 i = 0; i < signature->blocks; i++) {
		for (u32 at = 0; at < signature->interval; at += sizeof(u64))
			put_unaligned_be64(PATTERN + at + i, block + at);
		if (wire->sig_type)
			put_unaligned(tuple_of(&wire->sig.dif, block, i),
				      (struct t10_pi_tuple *)(block + signature->interval));
		block += signature->wire_size / signature->blocks;
	}
	stream_size = signature->wire_size;
	stream_offset = 0;
}

void take_signature(struct signature *signature)
{
	enum { DAMAGED = BIT(0), FEWER_CHECKS = BIT(1), INTERLEAVED = BIT(2) | BIT(3) };
	static const u16 intervals[] = { 512, 512, 512, 512, 512, 520, 520, SZ_4K };
	struct ib_sig_attrs *attrs = &signature->attrs;
	u32 interval = take_one_of(intervals), tuples;
	u8 choices = take_flags();

	*signature = (struct signature) {
		.blocks = interval == SZ_4K ? 2 : 3,
		.interval = interval,
		.damaged = choices & DAMAGED,
	};
	attrs->check_mask = choices & FEWER_CHECKS ? take_u8() : U8_MAX;
	take_domain(&attrs->mem, interval);
	take_domain(&attrs->wire, interval);

	tuples = signature->blocks * TUPLE;
	signature->data_size = signature->blocks * interval;
	signature->wire_size = signature->data_size + (attrs->wire.sig_type ? tuples : 0);
	if (attrs->mem.sig_type && (choices & INTERLEAVED))
		signature->data_size += tuples;
	else if (attrs->mem.sig_type)
		signature->meta_size = tuples;
	stream_build(signature);
}

/* @memory has the data list and then the tuple list. */
static u8 *block_in(const struct signature *signature, const u8 *memory, u32 index)
{
	return (u8 *)memory + index * (signature->data_size / signature->blocks);
}

static struct t10_pi_tuple *tuple_in(const struct signature *signature, const u8 *memory, u32 index)
{
	if (signature->meta_size)
		return (void *)memory + signature->data_size + index * TUPLE;
	return (void *)block_in(signature, memory, index) + signature->interval;
}

/* Adds the tuples to the blocks in @memory. */
void signature_fill(const struct signature *signature, u8 *memory)
{
	const struct ib_sig_domain *mem = &signature->attrs.mem;

	for (u32 i = 0; mem->sig_type && i < signature->blocks; i++)
		*tuple_in(signature, memory, i) =
			tuple_of(&mem->sig.dif, block_in(signature, memory, i), i);
	*block_in(signature, memory, 1) ^= signature->damaged;
}

/* For an MR that has reported no error. Unless a check was off, each block must fit its tuple. */
void signature_check(const struct signature *signature, const u8 *memory)
{
	const struct ib_sig_attrs *attrs = &signature->attrs;
	bool unchecked = attrs->check_mask != U8_MAX || attrs->wire.sig.dif.app_escape;

	if (!attrs->mem.sig_type || signature->damaged || (attrs->wire.sig_type && unchecked))
		return;
	for (u32 i = 0; i < signature->blocks; i++) {
		const struct t10_pi_tuple *stored = tuple_in(signature, memory, i);
		struct t10_pi_tuple good;

		good = tuple_of(&attrs->mem.sig.dif, block_in(signature, memory, i), i);
		check(stored->guard_tag == good.guard_tag && stored->app_tag == good.app_tag &&
		      stored->ref_tag == good.ref_tag);
	}
}

void payload_seek(u64 offset)
{
	stream_offset = offset % stream_size;
}

/* Gives the next bytes of the stream, which begins again at its end. */
void payload_fill(void *payload, size_t size)
{
	for (size_t part; size; size -= part, payload += part) {
		part = min_t(size_t, size, stream_size - stream_offset);
		memcpy(payload, stream + stream_offset, part);
		payload_seek(stream_offset + part);
	}
}
