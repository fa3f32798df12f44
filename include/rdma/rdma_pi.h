/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RDMA_PI_H
#define RDMA_PI_H

#include <linux/types.h>
#include <linux/uio.h>
#include <rdma/signature.h>

/**
 * DOC: overview
 *
 * A &struct rdma_pi presents scattered memory as the byte stream that the wire
 * carries. &struct ib_sig_attrs describes both sides. Where the wire domain is
 * T10-DIF, each block of the stream is followed by its 8-byte tuple. Where the
 * memory domain is T10-DIF, the tuples are in a list of their own or, if that
 * list is empty, follow each block in the data list. With no protection in
 * either domain the stream is the data list itself.
 *
 * Any range of the stream can be read or written, so a caller need not care
 * where packets, blocks, tuples and list entries begin. Nothing here sleeps,
 * allocates or locks: the caller serialises the calls on one stream.
 */

#define RDMA_PI_TUPLE_SIZE	8
#define RDMA_PI_MIN_INTERVAL	512
#define RDMA_PI_MAX_INTERVAL	4096

/**
 * struct rdma_pi - one buffer, seen as its wire stream
 *
 * The caller provides the storage. The members are private.
 */
struct rdma_pi {
	/* private: */
	size_t wire_length;
};

int rdma_pi_init(struct rdma_pi *pi, const struct ib_sig_attrs *attrs,
		 const struct kvec *data, unsigned int data_count,
		 const struct kvec *meta, unsigned int meta_count);
void rdma_pi_to_wire(struct rdma_pi *pi, size_t offset, void *wire, size_t len);
void rdma_pi_from_wire(struct rdma_pi *pi, size_t offset, const void *wire,
		       size_t len);
bool rdma_pi_take_error(struct rdma_pi *pi, struct ib_sig_err *err);

/**
 * rdma_pi_wire_length() - length of the wire stream in bytes
 * @pi: an initialised stream
 *
 * Return: the bound for the ranges of rdma_pi_to_wire() and rdma_pi_from_wire().
 */
static inline size_t rdma_pi_wire_length(const struct rdma_pi *pi)
{
	return pi->wire_length;
}

#endif /* RDMA_PI_H */
