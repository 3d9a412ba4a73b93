/* Direct reads, each kind as unforgiving as its mode allows. */
#include "sim/rail.h"

uint64_t reads_expose(struct lx_rail *base, const struct iovec *buf,
		      const uint64_t *guard, void **handle)
{
	struct exposure *exposure;

	if (one_in(network.weather.unexposed))
		return 0;
	exposure = heap_new(sizeof(*exposure));
	exposure->key = ++sim.serial;
	exposure->key_slot = base->card.key_slot;
	exposure->buf = *buf;
	if (base->read_mode == LX_READ_GUARDED)
		exposure->guard = guard;
	else
		*handle = exposure;
	LIST_INSERT_HEAD(&rail_of(base)->life->exposures, exposure, sibling);
	return exposure->key;
}

void reads_conceal(struct lx_rail *base, void *handle)
{
	struct exposure *exposure = handle;

	require(!exposure->concealed, "a buffer is concealed twice");
	require(!exposure->answers,
		"%s takes back a buffer that a pipe is still sending from",
		rail_of(base)->life->name);
	exposure->concealed = true;
}

static struct exposure *find_exposure(const struct rail *owner,
				      const struct read *read)
{
	const struct lx_remote *remote = &read->remote;
	struct exposure *exposure;

	if (!owner)
		return NULL;
	LIST_FOREACH(exposure, &owner->life->exposures, sibling) {
		if (exposure->key != remote->key)
			continue;
		require(exposure->key_slot == owner->base.card.key_slot,
			"a read uses the key of another rail");
		require(remote->base == (uintptr_t) exposure->buf.iov_base &&
				remote->offset + read->len <=
					exposure->buf.iov_len,
			"a read strays outside what was exposed");
		break;
	}
	return exposure;
}

static void copy_out(const struct exposure *exposure, const struct read *read,
		     void *to)
{
	memcpy(to, (char *) exposure->buf.iov_base + read->remote.offset,
	       read->len);
}

static int read_guarded(const struct end *end, const struct read *read)
{
	const struct exposure *exposure = find_exposure(end_target(end), read);

	if (end->rail->life->node->outfit.shm_forbids_reads)
		return -FI_EPERM;
	if (!exposure)
		return -FI_EIO;
	copy_out(exposure, read, read->to);
	return heap_peek(exposure->guard) == read->remote.id ? LX_READ_DONE :
							       -FI_ECANCELED;
}

int reads_start(struct lx_pipe *pipe, struct lx_chunk *chunk, void *buf,
		size_t len, const struct lx_remote *remote)
{
	struct read read = { chunk, buf, len, *remote };
	struct end *end = end_of(pipe);
	struct frame *frame;

	require(!end->hung_up && pipe->rail->read_mode != LX_READ_NONE,
		"a read on a pipe that cannot take it");
	trace("%s reads %zu bytes at %zu on %s", end->rail->life->name, len,
	      (size_t) remote->offset, pipe->rail->stats.name);
	if (pipe->rail->read_mode == LX_READ_GUARDED)
		return read_guarded(end, &read);
	if (!end->severed) {
		frame = frame_new(end, FRAME_READ, 0);
		frame->read = read;
		wire_send(&end->out, frame);
	}
	return 0;
}

static struct frame *answer_new(struct end *from, const struct read *read)
{
	struct frame *frame = frame_new(from, FRAME_ANSWER, read->len);

	frame->read = *read;
	return frame;
}

/* The bytes are taken at the last moment, as a slow socket takes them. */
void reads_serve_by_owner(struct end *end, const struct read *read)
{
	struct exposure *exposure = find_exposure(end->rail, read);
	struct frame *frame;

	if (end->severed)
		return;
	if (!exposure || exposure->concealed) {
		end_break(end, FI_ENOKEY);
		return;
	}
	frame = answer_new(end, read);
	frame->source = exposure;
	exposure->answers++;
	wire_send(&end->out, frame);
}

void reads_fill_answer(struct frame *frame)
{
	copy_out(frame->source, &frame->read, frame->bytes);
	frame->source->answers--;
	frame->source = NULL;
}

/* A cache of registrations may keep a key valid after it is closed. */
void reads_serve_by_adapter(struct end *reader, const struct read *read)
{
	struct exposure *exposure = find_exposure(end_target(reader), read);
	struct frame *frame = answer_new(reader, read);

	if (!exposure || (exposure->concealed && one_in(4)))
		frame->err = FI_EACCES;
	else
		copy_out(exposure, read, frame->bytes);
	frame->to = reader;
	wire_send(&reader->back, frame);
}

void reads_finish(const struct frame *frame)
{
	trace("%s has read %zu bytes at %zu, error %d",
	      frame->to->rail->life->name, frame->len,
	      (size_t) frame->read.remote.offset, frame->err);
	if (!frame->err)
		memcpy(frame->read.to, frame->bytes, frame->len);
	lx_chunk_read(frame->read.chunk, frame->err);
}
