/* SPDX-License-Identifier: GPL-2.0 */
/* The two byte streams between an iWARP link and its peer. */
#ifndef FUZZ_STREAM_H
#define FUZZ_STREAM_H

#define MAX_ULPDU	U16_MAX

struct iwarp_stream;

void stream_begin(const struct iwarp_stream *negotiated);
void stream_add(const void *bytes, u32 size);
void stream_add_fpdu(const void *ulpdu, u32 size, bool corrupt);
void stream_deliver(u32 segment, u32 held);
void stream_check_sent(bool reflect);

#endif /* FUZZ_STREAM_H */
