/* SPDX-License-Identifier: GPL-2.0 */
/* A range of the wire stream that lies in packets. Private to our modules. */
#ifndef RDMA_PI_PIECES_H
#define RDMA_PI_PIECES_H

#include <linux/minmax.h>
#include <rdma/rdma_pi.h>

/* A cursor over pieces of one size, with @gap other bytes behind each. */
struct pi_pieces {
	void *at;
	size_t left;			/* of the piece that @at is in */
	size_t piece;
	size_t gap;
};

/* Moves past up to *@len bytes that lie together, returns them, and says how many. */
static __always_inline void *pi_pieces_take(struct pi_pieces *wire, size_t *len)
{
	void *bytes = wire->at;

	if (likely(*len < wire->left)) {
		wire->at += *len;
		wire->left -= *len;
	} else {
		*len = wire->left;
		wire->at += wire->left + wire->gap;
		wire->left = wire->piece;
	}
	return bytes;
}

static __always_inline void pi_pieces_put(struct pi_pieces *wire, const void *from, size_t len)
{
	for (size_t n; (n = len); len -= n, from += n) {
		void *to = pi_pieces_take(wire, &n);

		memcpy(to, from, n);
	}
}

static __always_inline void pi_pieces_get(struct pi_pieces *wire, void *to, size_t len)
{
	for (size_t n; (n = len); len -= n, to += n) {
		const void *from = pi_pieces_take(wire, &n);

		memcpy(to, from, n);
	}
}

/* As rdma_pi_to_wire() and rdma_pi_from_wire(). The cursor moves on by @len. */
void rdma_pi_to_pieces(struct rdma_pi *pi, size_t offset, struct pi_pieces *wire, size_t len);
void rdma_pi_from_pieces(struct rdma_pi *pi, size_t offset, struct pi_pieces *wire, size_t len);

#endif /* RDMA_PI_PIECES_H */
