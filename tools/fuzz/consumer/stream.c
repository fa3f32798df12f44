// SPDX-License-Identifier: GPL-2.0
/*
 * Frames the peer's ULPDUs, and cuts its stream into TCP segments. Takes the link's stream apart,
 * which must be one MPA frame and then FPDUs with good markers and CRCs.
 */

#include <linux/crc32c.h>

#include "consumer.h"
#include "refnic/iwarp/iwarp.h"
#include "stream.h"

#define MAX_SEGMENTS	64

static const struct iwarp_stream *agreed;
static u8 unsent[SZ_128K];
static u32 unsent_size;

/* How far the link's stream has been checked, on which connection, and where its FPDUs begin. */
static u32 position, connection, first_fpdu;

void stream_begin(const struct iwarp_stream *negotiated)
{
	agreed = negotiated;
	unsent_size = 0;
	tcp_peer.length = 0;
	tcp_peer.window = U32_MAX;
	position = 0;
}

void stream_add(const void *bytes, u32 size)
{
	if (size > sizeof(unsent) - unsent_size)
		stream_deliver(0, 0);
	memcpy(unsent + unsent_size, bytes, size);
	unsent_size += size;
}

void stream_add_fpdu(const void *ulpdu, u32 size, bool corrupt)
{
	static u8 fpdu[FPDU_SIZE(MAX_ULPDU)];
	u32 crc_at = FPDU_SIZE(size) - sizeof(__le32);

	put_unaligned_be16(size, fpdu);
	memcpy_and_pad(fpdu + sizeof(__be16), crc_at - sizeof(__be16), ulpdu, size, 0);
	put_unaligned_le32(~crc32c(U32_MAX, fpdu, crc_at) ^ corrupt, fpdu + crc_at);
	stream_add(fpdu, FPDU_SIZE(size));
}

/* Sends all but the last @held bytes, at first in segments of that size unless it is 0. */
void stream_deliver(u32 segment, u32 held)
{
	u32 end = unsent_size - min(held, unsent_size), at = 0;

	for (int i = 0; segment && i < MAX_SEGMENTS && end - at > segment; i++, at += segment)
		tcp_peer_send(unsent + at, segment);
	tcp_peer_send(unsent + at, end - at);
	unsent_size -= end;
	memmove(unsent, unsent + end, unsent_size);
}

/* Reads from *@at in the FPDU whose length is at @start. Returns false if bytes are missing. */
static bool read_around_markers(u32 *at, u32 start, u8 *to, u32 size)
{
	for (u32 part; size; size -= part, to += part, *at += part) {
		u32 since_marker = (*at - first_fpdu) % MPA_MARKER_INTERVAL;

		if (agreed->markers && !since_marker) {
			if (*at + sizeof(struct mpa_marker) > tcp_peer.length)
				return false;
			check(get_unaligned_be32(tcp_peer.received + *at) == *at - min(*at, start));
			since_marker = sizeof(struct mpa_marker);
			*at += since_marker;
		}
		part = agreed->markers ? min(size, MPA_MARKER_INTERVAL - since_marker) : size;
		if (*at + part > tcp_peer.length)
			return false;
		memcpy(to, tcp_peer.received + *at, part);
	}
	return true;
}

/* Returns false unless a whole FPDU has come. */
static bool check_fpdu(bool reflect)
{
	static u8 fpdu[FPDU_SIZE(MAX_ULPDU)];
	u32 at = position, size, crc;

	if (!read_around_markers(&at, U32_MAX, fpdu, sizeof(__be16)))
		return false;
	size = get_unaligned_be16(fpdu);
	check(size >= sizeof(struct ddp_tagged) && size <= MPA_MAX_ULPDU);
	if (!read_around_markers(&at, at - sizeof(__be16), fpdu + sizeof(__be16),
				 FPDU_SIZE(size) - sizeof(__be16)))
		return false;

	check_initialized(fpdu, FPDU_SIZE(size));
	crc = ~crc32c(U32_MAX, tcp_peer.received + position, at - position - sizeof(__le32));
	check(!agreed->crc || crc == get_unaligned_le32(tcp_peer.received + at - sizeof(__le32)));
	position = at;
	if (reflect)
		stream_add_fpdu(fpdu + sizeof(__be16), size, false);
	return true;
}

static void check_frame(void)
{
	const struct mpa_frame *frame = (const void *)tcp_peer.received;
	u32 size = sizeof(*frame) + be16_to_cpu(frame->private_length);

	if (tcp_peer.length < size)
		return;
	check(size <= sizeof(*frame) + MPA_MAX_PRIVATE && in_range(frame->revision, 1, 2));
	check_initialized(frame, size);
	first_fpdu = size;
	position = size;
}

/* With @reflect, the peer will send the same ULPDUs. */
void stream_check_sent(bool reflect)
{
	if (connection != tcp_peer.connections)
		position = 0;
	connection = tcp_peer.connections;
	if (!position)
		check_frame();
	while (position && check_fpdu(reflect))
		continue;
}
