// SPDX-License-Identifier: GPL-2.0
/* Makes up the messages of an iSER peer. */

#include "../fuzz.h"
#include "siser/wire.h"

/* Adds what fits of @size bytes to the data segment. */
void pdu_append(struct siser_pdu *pdu, const void *bytes, size_t size)
{
	size = min(size, MAX_MESSAGE - siser_pdu_len(pdu));
	memcpy(siser_pdu_data(pdu) + siser_pdu_data_len(pdu), bytes, size);
	size += siser_pdu_data_len(pdu);
	hton24(pdu->bhs.dlength, size);
}

/* @pdu has room for MAX_MESSAGE bytes. The numbers and tags are mostly valid. */
void take_pdu_headers(struct siser_pdu *pdu, u8 opcode, u32 cmdsn)
{
	struct iscsi_scsi_req *request = (void *)&pdu->bhs;
	struct iscsi_ecdb_ahdr *ahs = (void *)(pdu + 1);

	memset(pdu, 0, MAX_MESSAGE);
	pdu->iser.flags = ISCSI_CTRL ^ take_flags();
	pdu->bhs.opcode = opcode ^ take_flags();
	pdu->bhs.flags = take_u8();
	pdu->bhs.rsvd2[0] = take_flags() % 16;
	pdu->bhs.rsvd2[1] = take_u8() % 4;
	pdu->bhs.itt = (__force itt_t)(take_u8() % 8 - 1 + take_deviation());
	pdu->bhs.ttt = cpu_to_be32(ISCSI_RESERVED_TAG + take_deviation());
	request->cmdsn = cpu_to_be32(cmdsn + take_deviation());
	if (opcode != ISCSI_OP_SCSI_CMD)
		return;
	request->cdb[0] = take_u8() % 2 ? VARIABLE_LENGTH_CMD : take_u8();
	request->cdb[offsetof(struct scsi_varlen_cdb_hdr, additional_cdb_length)] = take_u8();
	pdu->bhs.hlength = take_u8() % 2 ? take_u8() : 0;
	ahs->ahslength = cpu_to_be16(siser_pdu_ahs_len(pdu) - 3 + take_deviation());
	ahs->ahstype = ISCSI_AHSTYPE_CDB;
}

/* Adds "key=value", with a value that some key takes, or one from the input. */
void take_pair(struct siser_pdu *pdu, const char *key)
{
	static const char *const values[] = {
		"Yes", "No", "All", "", "iqn", "Discovery", "Other,RFC3720", "1", "0x40000", NULL,
	};
	const u8 *value = take_one_of(values);
	size_t size = value ? strlen(value) : take_text(&value);

	pdu_append(pdu, key, strlen(key));
	pdu_append(pdu, "=", 1);
	pdu_append(pdu, value, size);
	if (take_u8() < 0xe0)
		pdu_append(pdu, "", 1);
}

/* Often about the most that a short receive buffer holds, or a Login PDU. */
static u32 take_data_length(void)
{
	u8 choice = take_u8() % 4;

	if (choice > 1)
		return take_number();
	return (choice ? SZ_8K : SZ_1K - sizeof(struct siser_pdu)) + take_deviation();
}

/* May add data, and damage the PDU. Returns how many bytes are sent. */
u32 take_pdu_end(struct siser_pdu *pdu)
{
	enum { TEXT = 0x03, FILLER = 0x0c, PATCH = 0x70 };
	static const u8 filler[MAX_MESSAGE] = { [0 ... MAX_MESSAGE - 1] = 'a' };
	u8 choices = take_flags();
	const u8 *text;
	u32 size;

	if (choices & TEXT) {
		size = take_text(&text);
		pdu_append(pdu, text, size);
	}
	if (choices & FILLER)
		pdu_append(pdu, filler, take_data_length() - siser_pdu_data_len(pdu));
	size = siser_pdu_len(pdu);
	if (choices & PATCH)
		take_patch(pdu, size);
	return (size + take_deviation()) % (MAX_MESSAGE + 1);
}
