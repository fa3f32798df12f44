/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RDMA_HANDOVER_H
#define RDMA_HANDOVER_H

#include <linux/dma-direction.h>
#include <linux/minmax.h>
#include <linux/scatterlist.h>
#include <linux/types.h>
#include <rdma/ib_verbs.h>

/**
 * DOC: overview
 *
 * rdma_handover turns a buffer, and optionally its T10 protection information,
 * into keys and work requests. It uses the signature offload of the device if
 * that can protect the buffer, and otherwise works in software. The calls, the
 * bytes on the wire and the result of checking each block that moves are the same.
 *
 * An initiator exposes its buffer to the peer under one key::
 *
 *	io = rdma_handover_reserve(pool, &buffer);	// or -EBUSY
 *	rdma_handover_prepare(io);
 *	rkey = rdma_handover_key(io, &addr);		// goes into the request
 *	rdma_handover_post(io, &request_wr);
 *	// the response arrives as wc
 *	if (rdma_handover_invalidate(io, wc, &cqe) == -EINPROGRESS)
 *		return;					// go on in cqe.done()
 *	rdma_handover_finish(io, bytes, &error);
 *
 * A target moves the data itself::
 *
 *	io = rdma_handover_reserve(pool, &buffer);	// or -EBUSY
 *	rdma_handover_prepare(io);
 *	if (rdma_handover_can_chain(io))
 *		rdma_handover_transfer(io, addr, rkey, NULL, &response_wr);
 *	else
 *		rdma_handover_transfer(io, addr, rkey, &cqe, NULL);
 *	// the response, or cqe, completes
 *	rdma_handover_finish(io, bytes, &error);
 *
 * Every reserved I/O ends in exactly one call of rdma_handover_finish() or
 * rdma_handover_release(). Calls on different I/Os may run at the same time;
 * the caller serialises those on one I/O. No call on an I/O sleeps or
 * allocates. "Any context" below excludes only hard interrupt handlers and
 * sections with interrupts off.
 */

/**
 * DOC: failure
 *
 * To abort an I/O on a working QP, an initiator calls
 * rdma_handover_invalidate() without a work completion, and a target waits for
 * its transfer to complete. Then both call rdma_handover_release().
 *
 * After a failed post or a failed work completion, move the QP to the error
 * state, drain or destroy it, and release what is still reserved. A target may
 * release an I/O as soon as its own completion is flushed. An initiator's I/O
 * whose key was not invalidated in time has failed, even if its response came:
 * its data is neither verified nor delivered.
 *
 * A failed QP cannot invalidate keys, so they last until rdma_handover_destroy().
 * Give each QP a PD of its own: then nobody is left who could use them, and no
 * peer can ever use a key that was meant for another.
 */

struct rdma_handover;
struct rdma_handover_io;

/**
 * enum rdma_handover_role - which end of the RDMA operations a QP is
 * @RDMA_HANDOVER_INITIATOR: gives keys to the peer
 * @RDMA_HANDOVER_TARGET: reads and writes with the peer's keys
 */
enum rdma_handover_role {
	RDMA_HANDOVER_INITIATOR,
	RDMA_HANDOVER_TARGET,
};

/**
 * struct rdma_handover_config - what a consumer asks of one QP
 * @role: the half of the API that it will use
 * @port: the port of the QP
 * @max_ios: small I/Os that can be reserved at once, at most 65536. Fewer fit
 *	if they are large or need bounce memory, or if the device runs out of MRs,
 *	but always at least one.
 * @max_bytes: data bytes in the largest I/O. The limit is 64 MiB, or less if
 *	the device says so.
 * @protect: some I/Os will carry protection
 * @software: leave the signature offload of the device unused
 * @bounce_gaps: an initiator's data lists need not obey the boundary_mask of its
 *	limits. Those that do not are copied through bounce memory.
 */
struct rdma_handover_config {
	enum rdma_handover_role role;
	u32 port;
	u32 max_ios;
	u32 max_bytes;
	bool protect;
	bool software;
	bool bounce_gaps;
};

/**
 * struct rdma_handover_limits - what a buffer must obey on this device
 * @max_bytes: most data bytes, a multiple of the page size
 * @max_segments: most entries in the data list, and in the tuple list
 * @boundary_mask: 0 if entries may lie anywhere. Otherwise every data entry but
 *	the first must start, and every one but the last must end, at an address
 *	with these bits clear: the virt_boundary_mask of the block layer.
 *
 * The limits do not depend on whether or how I/O is protected.
 */
struct rdma_handover_limits {
	u32 max_bytes;
	u32 max_segments;
	unsigned long boundary_mask;
};

/**
 * enum rdma_handover_pi_type - T10 protection type
 * @RDMA_HANDOVER_TYPE1: the reference tag counts blocks. A tuple whose
 *	application tag is all ones is not checked.
 * @RDMA_HANDOVER_TYPE2: as type 1; only the source of the first tag differs
 * @RDMA_HANDOVER_TYPE3: the reference tag is constant and never checked. A
 *	tuple is not checked if both its tags are all ones.
 */
enum rdma_handover_pi_type {
	RDMA_HANDOVER_TYPE1 = 1,
	RDMA_HANDOVER_TYPE2,
	RDMA_HANDOVER_TYPE3,
};

/**
 * struct rdma_handover_pi - how one buffer is protected
 * @type: the protection type
 * @interval: data bytes in a block: 512 to 4096, a multiple of 4
 * @ref_tag: reference tag of the first block
 * @app_tag: application tag to generate, or to expect
 * @checks: IB_SIG_CHECK_GUARD, IB_SIG_CHECK_REFTAG and IB_SIG_CHECK_APPTAG:
 *	what to verify in the tuples on the side that the data comes from
 * @in_memory: the buffer has a list of tuples
 * @on_wire: a tuple follows each block on the wire; its guard is a CRC
 * @ip_guard: guards in memory are IP checksums, not CRCs
 *
 * Tuples on one side only are generated on the way there and stripped on the
 * way from there. With neither side set, the buffer is unprotected and the
 * other members are ignored.
 */
struct rdma_handover_pi {
	enum rdma_handover_pi_type type;
	u32 interval;
	u32 ref_tag;
	u16 app_tag;
	u8 checks;
	bool in_memory;
	bool on_wire;
	bool ip_guard;
};

/**
 * struct rdma_handover_buffer - the memory of one I/O
 * @dir: DMA_TO_DEVICE if the data goes to the peer, else DMA_FROM_DEVICE
 * @data: the data list, not DMA-mapped
 * @data_nents: its entries
 * @length: data bytes from the start of @data, without tuples; not 0. Whole
 *	blocks, if protected. The lists may be longer than they need to be.
 * @offset: leading bytes of @length that a target leaves out, because they
 *	came with the request. 0 on an initiator and with protection.
 * @meta: the tuple list, not DMA-mapped; used only if @pi.in_memory
 * @meta_nents: its entries
 * @pi: the protection; all zero for none
 * @send_only: an initiator will send all of the data itself, through
 *	rdma_handover_sges(), so the peer gets no key
 *
 * The structure is copied. The lists, which may be chained, and their pages
 * belong to the I/O until it is finished or released.
 */
struct rdma_handover_buffer {
	enum dma_data_direction dir;
	struct scatterlist *data;
	u32 data_nents;
	u32 length;
	u32 offset;
	struct scatterlist *meta;
	u32 meta_nents;
	struct rdma_handover_pi pi;
	bool send_only;
};

/**
 * struct rdma_handover_error - the first block that failed its check
 * @tag: the field that was wrong
 * @block: index of the block in the buffer, from 0
 * @expected: the value that the field should have had
 * @actual: the value in the tuple
 */
struct rdma_handover_error {
	enum ib_sig_err_type tag;
	u32 block;
	u32 expected;
	u32 actual;
};

/**
 * rdma_handover_size_qp() - add the needs of a pool to a QP's attributes
 * @device: the device of the QP
 * @config: the pool that will be created
 * @attr: holds the caller's own needs. cap.max_send_wr grows, cap.max_send_sge
 *	may grow, and create_flags may gain a flag.
 * @limits: returns the limits of buffers
 *
 * The send CQ must dispatch through &struct ib_cqe and have room for the
 * resulting cap.max_send_wr. The QP must be RC, with IB_SIGNAL_REQ_WR.
 *
 * An initiator may set cap.max_send_wr itself instead, and then create a pool of any
 * max_ios. That posts up to two work requests ahead of each request, and one for
 * each call of rdma_handover_invalidate().
 *
 * Context: any.
 * Return: 0, -EINVAL for a bad @config, or -EOPNOTSUPP if the role needs fast
 * registration and the device cannot register a page; the log names the cause.
 * -E2BIG is not logged: cap.max_send_wr would exceed the device's max_qp_wr, so
 * call again with a lower max_ios or max_bytes. An error leaves @attr alone.
 */
int rdma_handover_size_qp(struct ib_device *device,
			  const struct rdma_handover_config *config,
			  struct ib_qp_init_attr *attr,
			  struct rdma_handover_limits *limits);

/**
 * rdma_handover_create() - allocate all that the I/Os of a QP will need
 * @qp: a QP that was sized by rdma_handover_size_qp(), in any state
 * @config: as it was given there. A consumer that learns its needs only at login
 *	may lower max_ios and max_bytes, clear protect and set bounce_gaps. To learn
 *	the new limits, it calls rdma_handover_size_qp() again with a dummy attr.
 *
 * If the PD has IB_PD_UNSAFE_GLOBAL_RKEY, an initiator hands out that key to
 * all of memory for each unprotected buffer that is one DMA segment.
 *
 * While the device refuses an MR, max_ios is halved. The log has the result.
 *
 * Context: process; sleeps.
 * Return: the pool, or an ERR_PTR(): -ENOSPC if there are no MRs for even one I/O.
 */
struct rdma_handover *
rdma_handover_create(struct ib_qp *qp, const struct rdma_handover_config *config);

/**
 * rdma_handover_destroy() - free a pool, and deregister any key that is left
 * @pool: a pool with no I/O reserved, or NULL. If it ever posted, its QP must
 *	have been drained or destroyed. The PD must still exist.
 *
 * Context: process; sleeps.
 */
void rdma_handover_destroy(struct rdma_handover *pool);

/**
 * rdma_handover_describe() - say how a pool protects, for a log line
 * @pool: the pool
 *
 * Context: any.
 * Return: a constant string that reads well after "protection ": "offloaded",
 * "in software" or "off", then the reason in brackets.
 */
const char *rdma_handover_describe(const struct rdma_handover *pool);

/**
 * rdma_handover_reserve() - take the resources for one I/O
 * @pool: the pool
 * @buffer: the memory of the I/O
 *
 * The resources include send-queue slots for the pool's work requests, but not for
 * the caller's. The pool reuses them when the I/O ends, but a device frees them only
 * when a signalled work request that was posted with or after them completes. An
 * initiator that may end I/Os before that adds two slots to the QP, for an
 * invalidation and a registration, for each request that can be unsignalled at once.
 *
 * Context: any.
 * Return: the I/O, or an ERR_PTR(): -EBUSY until another I/O of the pool ends
 * (never on an idle pool), -E2BIG beyond the limits, -EOPNOTSUPP for protection
 * on a pool without, -EINVAL if @buffer contradicts itself.
 */
struct rdma_handover_io *
rdma_handover_reserve(struct rdma_handover *pool,
		      const struct rdma_handover_buffer *buffer);

/**
 * rdma_handover_prepare() - map the buffer and build the work requests
 * @io: a reserved I/O; outgoing data must be in the buffer by now
 *
 * A protection error in outgoing data does not fail this step: the block goes
 * out, and rdma_handover_finish() reports it. If the wire has tuples, the peer gets
 * a bad tuple too. If it has none, the peer cannot tell, and may store the block.
 *
 * Context: any, but it may copy the whole buffer, so avoid contended locks.
 * Return: 0, -EINVAL if a list is too short, violates boundary_mask or has an entry
 * beyond dma_max_mapping_size(), or -EIO if DMA mappings are short, which passes.
 * After an error, release the I/O.
 */
int rdma_handover_prepare(struct rdma_handover_io *io);

/**
 * rdma_handover_bounces() - would this I/O go through bounce memory?
 * @pool: the pool
 * @buffer: as for rdma_handover_reserve()
 *
 * Preparing and finishing such an I/O take time for each byte, which a caller may want to spend
 * outside its locks. The device never gets @buffer's memory, so the I/O can still be released
 * after that has been freed.
 *
 * Context: any.
 * Return: true if so, as when protection is in software.
 */
bool rdma_handover_bounces(const struct rdma_handover *pool,
			   const struct rdma_handover_buffer *buffer);

/**
 * rdma_handover_wire_length() - bytes that the buffer takes on the wire
 * @io: a reserved I/O
 *
 * Context: any.
 * Return: its length less its offset, plus the tuples if the wire has them.
 */
u32 rdma_handover_wire_length(const struct rdma_handover_io *io);

/**
 * rdma_handover_key() - the key that an initiator gives to its peer
 * @io: a prepared I/O that is not send_only
 * @addr: returns the address of the first wire byte
 *
 * The key covers the wire bytes of the buffer and no more. It lets the peer
 * either read or write, as the direction says, once it has been posted.
 *
 * Context: any.
 * Return: the rkey.
 */
u32 rdma_handover_key(const struct rdma_handover_io *io, u64 *addr);

/**
 * rdma_handover_sges() - let an initiator send wire bytes itself
 * @io: a prepared I/O towards the peer
 * @offset: the first wire byte
 * @length: how many
 * @sges: returns the SGEs that hold them
 * @max_sges: room in @sges, at least 1
 *
 * The SGEs are for a SEND that is posted by or after rdma_handover_post(). A
 * device may read them again until that SEND completes, so wait for that before
 * you invalidate or end the I/O.
 *
 * The peer may invalidate the I/O's key before that SEND completes, so the SGEs use
 * the PD's local DMA key where they can. If the device has to protect the data, or
 * @max_sges is too small, a single SGE uses the I/O's key instead. The QP then fails
 * if the SEND is retransmitted after the invalidation.
 *
 * Context: any.
 * Return: the number of SGEs, or -EINVAL if the range or the direction is wrong.
 */
int rdma_handover_sges(const struct rdma_handover_io *io, u32 offset, u32 length,
		       struct ib_sge *sges, u32 max_sges);

/**
 * rdma_handover_sge() - rdma_handover_sges() with room for one SGE
 * @io: a prepared I/O towards the peer
 * @offset: the first wire byte
 * @length: how many
 * @sge: returns the SGE that holds them
 *
 * Context: any.
 * Return: 0, or -EINVAL if the range or the direction is wrong.
 */
static inline int rdma_handover_sge(const struct rdma_handover_io *io, u32 offset,
				    u32 length, struct ib_sge *sge)
{
	return min(rdma_handover_sges(io, offset, length, sge, 1), 0);
}

/**
 * rdma_handover_post() - post an initiator's registration, then its request
 * @io: a prepared I/O, not yet posted
 * @next: the caller's chain of work requests
 *
 * Context: any, also under a spinlock.
 * Return: the result of the one call of ib_post_send().
 */
int rdma_handover_post(struct rdma_handover_io *io, struct ib_send_wr *next);

/**
 * rdma_handover_invalidate() - make sure that an initiator's key is invalid
 * @io: a reserved I/O, for which this is called once
 * @wc: the receive completion of the response to @io, or NULL to abort it
 * @cqe: completes when the key is invalid, if that takes a work request
 *
 * Context: any, also under a spinlock.
 * Return: 0 if no key is valid, as the peer invalidated it or there was none.
 * -EINPROGRESS if @cqe will complete, perhaps before this call returns; unless
 * it does so with IB_WC_SUCCESS, the QP has failed. -EPROTO if the peer invalidated
 * a key that is not this I/O's, or an error of ib_post_send(): give up the QP.
 */
int rdma_handover_invalidate(struct rdma_handover_io *io, const struct ib_wc *wc,
			     struct ib_cqe *cqe);

/**
 * rdma_handover_can_chain() - may a target's response follow the data at once?
 * @io: a prepared I/O
 *
 * Context: any.
 * Return: true if the data goes to the peer and rdma_handover_finish() is
 * already known to return 0.
 */
bool rdma_handover_can_chain(const struct rdma_handover_io *io);

/**
 * rdma_handover_transfer() - post a target's RDMA READs or WRITEs
 * @io: a prepared I/O, not yet posted
 * @remote_addr: the peer's address for the first byte that moves
 * @rkey: the peer's key
 * @cqe: completes, successfully or not, when the transfer is over and any key
 *	of ours that the peer could use is invalid. May be NULL if @next is not.
 * @next: the caller's chain, if rdma_handover_can_chain(), or NULL. Without
 *	@cqe, the transfer is over when this or a later work request completes.
 *
 * Context: any, also under a spinlock.
 * Return: the result of the one call of ib_post_send(). After an error, part of
 * the chain may be running, and @cqe may or may not complete.
 */
int rdma_handover_transfer(struct rdma_handover_io *io, u64 remote_addr, u32 rkey,
			   struct ib_cqe *cqe, struct ib_send_wr *next);

/**
 * rdma_handover_finish() - verify the data, deliver it, and end the I/O
 * @io: an initiator's I/O whose key is invalid, or a target's whose transfer has
 *	succeeded. It is gone after the call, whatever the result.
 * @bytes: data bytes, without tuples, that the protocol says were moved. Only
 *	whole blocks within them are verified. More than the length is allowed.
 * @error: filled in if the result is -EILSEQ
 *
 * Incoming data is in the buffer only after this call. A block within @bytes that
 * the peer never wrote has a bad guard. What the buffer holds beyond @bytes, or
 * after an error, is undefined.
 *
 * Context: any, but it may copy the whole buffer, so avoid contended locks.
 * Return: 0, -EILSEQ for a protection error, or -EIO if the device did not
 * report the result of its checks for the blocks within @bytes. A device reports
 * only one error, so that happens if this lies beyond them and memory has no tuples.
 */
int rdma_handover_finish(struct rdma_handover_io *io, u32 bytes,
			 struct rdma_handover_error *error);

/**
 * rdma_handover_release() - end an I/O whose data is of no interest
 * @io: an I/O that was never posted, whose key is invalid, whose transfer is over,
 *	or whose QP is drained or destroyed. It is gone after the call.
 *
 * Context: any, also under a spinlock.
 */
void rdma_handover_release(struct rdma_handover_io *io);

/**
 * rdma_handover_sig_attrs() - express protection as signature attributes
 * @pi: the protection
 * @attrs: is overwritten
 *
 * The pool does this itself. It is for consumers that manage their own
 * integrity MRs, or use rdma_pi directly.
 *
 * Context: any.
 */
void rdma_handover_sig_attrs(const struct rdma_handover_pi *pi,
			     struct ib_sig_attrs *attrs);

/**
 * rdma_handover_decode() - find the block that a signature error names
 * @sig_err: from ib_check_mr_status() or rdma_pi_take_error()
 * @interval: data bytes in a block
 * @error: is overwritten
 *
 * Context: any.
 */
void rdma_handover_decode(const struct ib_sig_err *sig_err, u32 interval,
			  struct rdma_handover_error *error);

#endif /* RDMA_HANDOVER_H */
