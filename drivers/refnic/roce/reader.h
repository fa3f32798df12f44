/* SPDX-License-Identifier: GPL-2.0 */
/* Reading an skb where its bytes lie, unless they are in pieces or could change. */
#ifndef REFNIC_ROCE_READER_H
#define REFNIC_ROCE_READER_H

#include <linux/skbuff.h>

struct roce_reader {
	struct skb_seq_state seq;
	const u8 *block;		/* the bytes from @start to @end */
	u32 start;
	u32 end;
	bool stable;			/* nobody can write to them */
};

static inline void roce_reader_open(struct roce_reader *reader, struct sk_buff *skb)
{
	skb_prepare_seq_read(skb, 0, skb->len, &reader->seq);
	reader->end = 0;
	reader->stable = !skb_has_shared_frag(skb);
}

/* Returns @len bytes in one piece, perhaps in @spare, or NULL. @offset must not go back. */
static __always_inline const void *roce_reader_get(struct roce_reader *reader, u32 offset, u32 len,
						   void *spare)
{
	if (offset + len > reader->end && reader->stable) {
		reader->start = offset;
		reader->end = offset + skb_seq_read(offset, &reader->block, &reader->seq);
	}
	if (likely(offset + len <= reader->end))
		return reader->block + (offset - reader->start);
	return skb_copy_bits(reader->seq.root_skb, offset, spare, len) ? NULL : spare;
}

static inline void roce_reader_close(struct roce_reader *reader)
{
	skb_abort_seq_read(&reader->seq);
}

#endif /* REFNIC_ROCE_READER_H */
