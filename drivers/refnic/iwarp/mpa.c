// SPDX-License-Identifier: GPL-2.0
/* MPA's Request and Reply frames. */

#include "iwarp.h"

#include <linux/unaligned.h>

static const char *mpa_key(bool reply)
{
	return reply ? "MPA ID Rep Frame" : "MPA ID Req Frame";
}

bool iwarp_mpa_could_begin(u8 byte)
{
	return byte == mpa_key(false)[0];
}

static u32 mpa_enhancement_size(u8 revision, u8 flags)
{
	return revision >= 2 && (flags & MPA_ENHANCED) ? sizeof(__be32) : 0;
}

/* Takes no byte beyond @until: what follows the frame is for a QP. */
static int mpa_gather(struct iwarp_conn *conn, u32 until)
{
	while (conn->frame_length < until) {
		int got = iwarp_conn_read(conn, conn->frame_bytes + conn->frame_length,
					  until - conn->frame_length, 0);

		if (got < 0)
			return got;
		conn->frame_length += got;
	}
	return 0;
}

static const char *mpa_check_header(const struct mpa_frame *frame)
{
	u32 skip = mpa_enhancement_size(frame->revision, frame->flags);
	u32 length = be16_to_cpu(frame->private_length);

	if (frame->revision != 1 && frame->revision != 2)
		return "its MPA revision is neither 1 nor 2";
	if (length < skip)
		return "its private data is too short for IRD and ORD";
	if (length - skip > IWARP_MAX_PRIVATE)
		return "it has more than 255 bytes of private data";
	return NULL;
}

static void mpa_decode(struct iwarp_conn *conn)
{
	const struct mpa_frame *frame = &conn->frame;
	const u8 *private_data = conn->frame_bytes + sizeof(*frame);
	u32 skip = mpa_enhancement_size(frame->revision, frame->flags);
	u32 word = skip ? get_unaligned_be32(private_data) : MPA_IRD | MPA_ORD;

	conn->theirs = (struct mpa_terms) {
		.revision = frame->revision,
		.flags = frame->flags & (skip ? U8_MAX : ~MPA_ENHANCED),
		.mode = word & MPA_PEER_TO_PEER ? word & (MPA_PEER_TO_PEER | MPA_RTR_ANY) : 0,
		.ird = FIELD_GET(MPA_IRD, word),
		.ord = FIELD_GET(MPA_ORD, word),
		.private_data = private_data + skip,
		.private_length = be16_to_cpu(frame->private_length) - skip,
	};
}

/*
 * Reads on in the peer's frame. Returns 0 once conn->theirs is filled in, and
 * -EAGAIN before. @why is set if the peer does not speak MPA (-EPROTO), or asks
 * for something that we lack (-EOPNOTSUPP). Other errors are the socket's.
 */
int iwarp_mpa_receive(struct iwarp_conn *conn, bool reply, const char **why)
{
	const struct mpa_frame *frame = &conn->frame;
	int err = mpa_gather(conn, sizeof(*frame));

	if (memcmp(frame->key, mpa_key(reply),
		   min_t(u32, conn->frame_length, sizeof(frame->key)))) {
		*why = reply ? "what it sent is no MPA Reply" : "what it sent is no MPA Request";
		return -EPROTO;
	}
	if (err)
		return err;

	*why = mpa_check_header(frame);
	if (*why)
		return -EOPNOTSUPP;
	err = mpa_gather(conn, sizeof(*frame) + be16_to_cpu(frame->private_length));
	if (err)
		return err;

	mpa_decode(conn);
	if ((frame->flags & MPA_MARKERS) && !(reply && (frame->flags & MPA_REJECT))) {
		*why = "it needs MPA markers, which we do not send";
		return -EOPNOTSUPP;
	}
	return 0;
}

void iwarp_mpa_send(struct iwarp_conn *conn, bool reply, const struct mpa_terms *terms)
{
	u32 skip = mpa_enhancement_size(terms->revision, terms->flags);
	struct mpa_frame frame = {
		.flags = terms->flags,
		.revision = terms->revision,
		.private_length = cpu_to_be16(skip + terms->private_length),
	};

	memcpy(frame.key, mpa_key(reply), sizeof(frame.key));
	memcpy(iwarp_conn_note(conn, sizeof(frame)), &frame, sizeof(frame));
	if (skip)
		put_unaligned_be32(terms->mode | FIELD_PREP(MPA_IRD, terms->ird) |
				   FIELD_PREP(MPA_ORD, terms->ord), iwarp_conn_note(conn, skip));
	if (terms->private_length)
		memcpy(iwarp_conn_note(conn, terms->private_length), terms->private_data,
		       terms->private_length);
}

/* Answers a Request, of which only the header need have been read. */
void iwarp_mpa_refuse(struct iwarp_conn *conn, const void *private_data, u8 length)
{
	const struct mpa_terms terms = {
		.revision = conn->frame.revision == 1 ? 1 : 2,
		.flags = MPA_REJECT | (conn->theirs.flags & (MPA_CRC | MPA_ENHANCED)),
		.private_data = private_data,
		.private_length = length,
	};

	iwarp_mpa_send(conn, true, &terms);
}
