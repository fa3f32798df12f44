// SPDX-License-Identifier: GPL-2.0
/* The steps that initiators and targets share: reserve, prepare and finish. */

#include <linux/export.h>
#include <linux/minmax.h>

#include "handover.h"

#define CREATE_TRACE_POINTS
#include <trace/events/rdma_handover.h>

static bool handover_protected(const struct rdma_handover_buffer *buffer)
{
	return buffer->pi.in_memory || buffer->pi.on_wire;
}

static int handover_check_pi(const struct rdma_handover *pool,
			     const struct rdma_handover_buffer *buffer)
{
	const struct rdma_handover_pi *pi = &buffer->pi;
	struct ib_device *device = pool->device;

	if (pool->plan.protection == HANDOVER_PLAIN)
		return handover_refuse(device, -EOPNOTSUPP, "the pool has protection off");
	if (pi->type < RDMA_HANDOVER_TYPE1 || pi->type > RDMA_HANDOVER_TYPE3)
		return handover_refuse(device, -EINVAL, "no protection type %u", pi->type);
	if (pi->interval < RDMA_PI_MIN_INTERVAL || pi->interval > RDMA_PI_MAX_INTERVAL ||
	    pi->interval % 4)
		return handover_refuse(device, -EINVAL, "bad interval %u", pi->interval);
	if (buffer->length % pi->interval)
		return handover_refuse(device, -EINVAL, "%u bytes are not whole blocks of %u",
				       buffer->length, pi->interval);
	if (buffer->offset)
		return handover_refuse(device, -EINVAL, "protected I/O has an offset");
	if (pi->in_memory && !buffer->meta_nents)
		return handover_refuse(device, -EINVAL, "the tuple list is missing");
	return 0;
}

static int handover_check_buffer(const struct rdma_handover *pool,
				 const struct rdma_handover_buffer *buffer)
{
	bool initiator = pool->plan.role == RDMA_HANDOVER_INITIATOR;
	struct ib_device *device = pool->device;

	if (buffer->dir != DMA_TO_DEVICE && buffer->dir != DMA_FROM_DEVICE)
		return handover_refuse(device, -EINVAL, "I/O needs exactly one direction");
	if (buffer->offset >= buffer->length || !buffer->data_nents)
		return handover_refuse(device, -EINVAL, "I/O has no data");
	if (buffer->offset && initiator)
		return handover_refuse(device, -EINVAL, "only a target can have an offset");
	if (buffer->send_only && (!initiator || buffer->dir != DMA_TO_DEVICE))
		return handover_refuse(device, -EINVAL,
				       "only an initiator's outgoing data can be send_only");
	if (buffer->length > pool->plan.limits.max_bytes)
		return handover_refuse(device, -E2BIG, "%u bytes are more than %u",
				       buffer->length, pool->plan.limits.max_bytes);
	return handover_protected(buffer) ? handover_check_pi(pool, buffer) : 0;
}

static struct handover_class *handover_find_class(struct rdma_handover *pool,
						  const struct rdma_handover_buffer *buffer)
{
	u32 entries = max3(handover_entries(buffer->length), buffer->data_nents,
			   buffer->pi.in_memory ? buffer->meta_nents : 0);

	for (u32 i = 0; i < pool->plan.nr_classes; i++)
		if (entries <= pool->plan.classes[i].entries)
			return &pool->plan.classes[i];
	return ERR_PTR(handover_refuse(pool->device, -E2BIG, "%u segments are more than %u",
				       entries, pool->plan.limits.max_segments));
}

static struct rdma_handover_io *handover_take(struct rdma_handover *pool,
					      struct handover_class *class, u32 chunks)
{
	struct rdma_handover_io *io;

	spin_lock_bh(&pool->lock);
	io = list_first_entry_or_null(&class->free, struct rdma_handover_io, free);
	if (io && chunks && !handover_bounce_get(io, chunks))
		io = NULL;
	if (io) {
		list_del(&io->free);
		pool->reserved++;
	}
	spin_unlock_bh(&pool->lock);
	return io;
}

struct rdma_handover_io *
rdma_handover_reserve(struct rdma_handover *pool,
		      const struct rdma_handover_buffer *buffer)
{
	int err = handover_check_buffer(pool, buffer);
	struct handover_class *class;
	struct rdma_handover_io *io;
	enum handover_path path;
	u32 wire_length;

	if (err)
		return ERR_PTR(err);
	class = handover_find_class(pool, buffer);
	if (IS_ERR(class))
		return ERR_CAST(class);

	path = handover_protected(buffer) ? pool->plan.protection : HANDOVER_PLAIN;
	wire_length = buffer->length - buffer->offset;
	if (buffer->pi.on_wire)
		wire_length += handover_meta_length(buffer);

	io = handover_take(pool, class,
			   path == HANDOVER_SOFTWARE ? handover_chunks(wire_length) : 0);
	if (!io)
		return ERR_PTR(-EBUSY);
	io->buffer = *buffer;
	io->path = path;
	io->wire_length = wire_length;
	io->state = (struct handover_state) {};
	return io;
}
EXPORT_SYMBOL_GPL(rdma_handover_reserve);

u32 rdma_handover_wire_length(const struct rdma_handover_io *io)
{
	return io->wire_length;
}
EXPORT_SYMBOL_GPL(rdma_handover_wire_length);

int rdma_handover_prepare(struct rdma_handover_io *io)
{
	int err = io->path == HANDOVER_SOFTWARE ? handover_bounce_prepare(io) :
						  handover_map(io);

	if (err)
		return err;
	if (io->pool->plan.role == RDMA_HANDOVER_INITIATOR)
		return handover_initiator_prepare(io);
	return handover_target_prepare(io);
}
EXPORT_SYMBOL_GPL(rdma_handover_prepare);

static int handover_verify(struct rdma_handover_io *io, u32 bytes,
			   struct rdma_handover_error *error)
{
	u32 interval = io->buffer.pi.interval;
	u32 blocks = min(bytes, io->buffer.length) / interval;
	struct rdma_handover_error found;

	if (io->path == HANDOVER_SOFTWARE && !handover_outgoing(io))
		handover_bounce_deliver(io, blocks);
	else if (handover_sig_verdict(io))
		return -EIO;
	if (!io->state.failed)
		return 0;

	rdma_handover_decode(&io->sig_err, interval, &found);
	if (found.block >= blocks)
		return 0;
	*error = found;
	return -EILSEQ;
}

int rdma_handover_finish(struct rdma_handover_io *io, u32 bytes,
			 struct rdma_handover_error *error)
{
	int err = 0;

	/* A verdict on data that the peer can still change would be worthless. */
	if (WARN_ON_ONCE(io->state.exposed))
		err = -EIO;
	else if (io->path != HANDOVER_PLAIN)
		err = handover_verify(io, bytes, error);
	rdma_handover_release(io);
	return err;
}
EXPORT_SYMBOL_GPL(rdma_handover_finish);

void rdma_handover_release(struct rdma_handover_io *io)
{
	struct rdma_handover *pool = io->pool;

	/* Hardware will not register an integrity MR whose status is unread. */
	if (io->state.verdict_pending)
		handover_sig_verdict(io);
	handover_unmap(io);
	trace_rdma_handover_end(io, io->state.failed);

	spin_lock_bh(&pool->lock);
	if (io->path == HANDOVER_SOFTWARE)
		handover_bounce_put(io);
	list_add(&io->free, &io->class->free);
	pool->reserved--;
	spin_unlock_bh(&pool->lock);
}
EXPORT_SYMBOL_GPL(rdma_handover_release);
