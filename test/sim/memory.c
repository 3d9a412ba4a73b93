/*
 * Reads, writes and atomics.
 *
 * A window is a region with one initiator, whose accesses all start at its
 * first byte. Whatever sees the window keeps a few bytes of it. Once every
 * outcome is known, each byte must come from a write that could be the last.
 * A tally is a region where each atomic counts itself, in its own word and in
 * one that all share.
 */
#include <rdma/fi_atomic.h>

#include "linkx/core/atomic.h"
#include "sim/model.h"

#define SAMPLES 6
#define TALLY_SLOTS 64
#define REGION_START 0x10000

struct sighting {
	SLIST_ENTRY(sighting) sibling;
	const struct job *by; /* NULL for a look at the memory itself */
	uint64_t serial;
	size_t offsets[SAMPLES];
	uint8_t bytes[SAMPLES];
};

struct window {
	SLIST_ENTRY(window) sibling;
	struct life *owner, *initiator;
	struct lx_region region;
	struct buffer buffer;
	bool closed;
	SLIST_HEAD(, sighting) sightings;
};

struct tally {
	struct lx_region region;
	uint64_t total, slots[TALLY_SLOTS];
	size_t used;
	bool fetched[TALLY_SLOTS];
};

static void open_region(struct life *life, struct lx_region *region, void *buf,
			size_t len)
{
	*region = (struct lx_region){
		.buf = buf,
		.len = len,
		.start = REGION_START,
		.access = FI_REMOTE_READ | FI_REMOTE_WRITE,
	};
	heap.payer = &life->account;
	peer_keyed_add(&life->regions.table, &region->by_key, ++sim.serial, 0);
	heap.payer = NULL;
}

struct window *window_for(struct life *life, struct contact *contact,
			  size_t len)
{
	struct life *owner = contact->life ?: contact->node->life;
	struct window *window;

	SLIST_FOREACH(window, &owner->windows, sibling) {
		if (window->initiator == life && (!window->closed || one_in(4)))
			return window;
	}
	if (owner->state != LIFE_OPEN)
		return NULL;
	window = heap_new(sizeof(*window));
	window->owner = owner;
	window->initiator = life;
	buffer_init(&window->buffer, len, 1);
	open_region(owner, &window->region, window->buffer.iov->iov_base, len);
	SLIST_INSERT_HEAD(&owner->windows, window, sibling);
	return window;
}

size_t window_len(const struct window *window)
{
	return window->region.len;
}

bool window_is_open_to(const struct window *window, const struct job *job)
{
	return !window->closed && window->owner->state == LIFE_OPEN &&
	       (!job->target_life ?
			job->contact->life || !window->owner->previous :
			job->target_life == window->owner->core.card.life);
}

void window_close_one(struct life *life)
{
	struct window *window = SLIST_FIRST(&life->windows);

	while (window && (window->closed || one_in(3)))
		window = SLIST_NEXT(window, sibling);
	if (!window)
		return;
	trace("%s closes the window of %s", life->name,
	      window->initiator->name);
	life_enter(life, one_in(2));
	peer_keyed_remove(&life->regions.table, &window->region.by_key);
	lx_core_region_closed(&life->core, &window->region);
	require(!window->region.users, "a closed region is still in use");
	require(buffer_canaries_live(&window->buffer),
		"a write has strayed outside its region");
	window->closed = true;
	buffer_scribble(&window->buffer);
	life_leave(life);
}

void memory_aim(struct job *job, struct window *window)
{
	size_t count = one_in(3) ? 1 + below(LX_IOV_LIMIT) : 1, at = 0;
	struct lx_target *last = &job->targets[count - 1];

	job->window = window;
	job->request.target_count = count;
	for (size_t i = 0; i < count; i++) {
		size_t len = job->len - at;

		len = i + 1 == count ? len : below(len + 1);
		job->targets[i] =
			(struct lx_target){ REGION_START + at, len,
					    window->region.by_key.key.tag };
		at += len;
	}
	if (job->trespass == LX_BAD_KEY)
		last->key = 0;
	else if (job->trespass == LX_BAD_ACCESS)
		last->addr += window_len(window) - job->len + 1;
}

static struct tally *tally_of(struct life *owner)
{
	struct tally *tally = owner->tally;

	if (!tally && owner->state == LIFE_OPEN) {
		tally = owner->tally = heap_new(sizeof(*tally));
		open_region(owner, &tally->region, &tally->total,
			    sizeof(tally->total) + sizeof(tally->slots));
	}
	return tally;
}

/* The comparing form counts by swapping 0 for 1, in its own word only. */
struct job *memory_new_count(struct life *life, struct contact *contact)
{
	static const uint64_t sum[] = { 1, 1 }, swap[] = { 1, 0 };
	struct tally *tally = tally_of(contact->life ?: contact->node->life);
	enum lx_atomic_form form = below(LX_ATOMIC_COMPARE + 1);
	bool swaps = form == LX_ATOMIC_COMPARE;
	struct job *job;

	if (!tally || tally->used == TALLY_SLOTS)
		return NULL;
	job = job_new(life, LX_OP_ATOMIC, contact, swaps ? 8 : 16);
	job->tally = tally;
	job->slot = tally->used++;
	job->request.flags |= form == LX_ATOMIC_WRITE ? FI_WRITE : FI_READ;
	job->request.atomic = (struct lx_atomic_call){
		.form = form,
		.datatype = FI_UINT64,
		.op = swaps ? FI_CSWAP : FI_SUM,
	};
	job->request.target_count = job->len / 8;
	job->targets[1] = (struct lx_target){ REGION_START, 8,
					      tally->region.by_key.key.tag };
	job->targets[0] = job->targets[1];
	job->targets[0].addr += 8 + 8 * job->slot;
	buffer_init(&job->source, sizeof(sum), 1 + below(LX_IOV_LIMIT));
	span_write(&job->source.span, 0, swaps ? swap : sum, sizeof(sum));
	return job;
}

static void check_count(const struct job *job)
{
	struct tally *tally = job->tally;
	uint64_t before[2] = { 0 };

	span_read(&job->sink.span, 0, before, job->sink.span.len);
	require(tally->slots[job->slot] == 1 && !before[0],
		"%s is not applied exactly once", job_name(job));
	if (job->sink.span.len < sizeof(before))
		return;
	require(before[1] < tally->total && !tally->fetched[before[1]],
		"%s fetches a count that is not its own", job_name(job));
	tally->fetched[before[1]] = true;
}

static void sight(struct window *window, const struct job *by,
		  const struct span *span, size_t len)
{
	struct sighting *sighting;

	if (!len)
		return;
	sighting = heap_new(sizeof(*sighting));
	sighting->by = by;
	sighting->serial = ++sim.serial;
	sighting->offsets[1] = len - 1;
	for (size_t i = 0; i < SAMPLES; i++) {
		if (i > 1)
			sighting->offsets[i] = spread(1, len) - 1;
		span_read(span, sighting->offsets[i], &sighting->bytes[i], 1);
	}
	SLIST_INSERT_HEAD(&window->sightings, sighting, sibling);
}

static bool writes_to(const struct job *job, const struct window *window)
{
	return job->window == window && job->request.flags & FI_WRITE &&
	       !job->trespass;
}

static bool had_window_to_itself(const struct job *job)
{
	const struct job *other;

	TAILQ_FOREACH(other, &job->life->jobs, sibling) {
		if (other != job && writes_to(other, job->window) &&
		    (other->state != JOB_SUCCEEDED ||
		     other->end_serial > job->serial))
			return false;
	}
	return !job->window->closed;
}

static void check_transfer(const struct job *job)
{
	struct window *window = job->window;
	const uint8_t *memory = window->buffer.iov->iov_base;
	bool reads = job->request.flags & FI_READ;

	if (had_window_to_itself(job))
		require(reads ? buffer_holds(&job->sink, memory, job->len) :
				!memcmp(memory, payload_of(job->serial),
					job->len),
			"%s has moved the wrong bytes", job_name(job));
	if (reads)
		sight(window, job, &job->sink.span, job->len);
	else if (!window->closed)
		sight(window, NULL, &window->buffer.span, job->len);
}

void memory_check_access(struct job *job)
{
	require(!job->trespass, "%s succeeds without the right", job_name(job));
	require(job->notified || !(job->request.flags & FI_REMOTE_CQ_DATA),
		"%s succeeds, and its data has not arrived", job_name(job));
	if (job->tally)
		check_count(job);
	else
		check_transfer(job);
}

void memory_check_notice(struct life *life, const struct peer_completion *done)
{
	struct window *window;
	struct job *job;

	SLIST_FOREACH(window, &life->windows, sibling) {
		TAILQ_FOREACH(job, &window->initiator->jobs, sibling) {
			if (!writes_to(job, window) || job->notified ||
			    job->serial != done->entry.data ||
			    job->len != done->entry.len || done->err)
				continue;
			require(!had_window_to_itself(job) ||
					!memcmp(window->buffer.iov->iov_base,
						payload_of(job->serial),
						job->len),
				"%s is announced with the wrong bytes",
				job_name(job));
			job->notified = true;
			return;
		}
	}
	sim_fail("%s hears of a write twice, or of none", life->name);
}

void memory_note_message(const struct job *send, const struct life *receiver)
{
	struct window *window;

	SLIST_FOREACH(window, &receiver->windows, sibling) {
		if (window->initiator == send->life && !window->closed)
			sight(window, send, &window->buffer.span,
			      window_len(window));
	}
}

/* Whether the second takes effect only after the first has succeeded. */
static bool precedes(const struct job *first, const struct job *second)
{
	bool after_write = first->request.flags & FI_WRITE;
	uint64_t flags = second->request.flags, order;

	if (first->state != JOB_SUCCEEDED || first->serial > second->serial)
		return false;
	if (flags & FI_SEND)
		order = FI_ORDER_SAW;
	else if (flags & FI_READ)
		order = FI_ORDER_RAW;
	else
		order = after_write ? FI_ORDER_WAW : FI_ORDER_WAR;
	return first->end_serial < second->serial || flags & FI_FENCE ||
	       first->life->core.order & order;
}

static bool is_seen(const struct job *write, const struct sighting *sighting)
{
	if (sighting->by && precedes(write, sighting->by))
		return true;
	return (!sighting->by || sighting->by->request.flags & FI_SEND) &&
	       write->state == JOB_SUCCEEDED &&
	       write->end_serial < sighting->serial;
}

/* A write of NULL is the window's blank beginning. */
static bool may_show(const struct window *window, const struct job *write,
		     const struct sighting *sighting, size_t offset)
{
	const struct job *later, *by = sighting->by;

	if (write && (write->serial > sighting->serial ||
		      (by && by->window && precedes(by, write))))
		return false;
	TAILQ_FOREACH(later, &window->initiator->jobs, sibling) {
		if (later != write && writes_to(later, window) &&
		    offset < later->len && is_seen(later, sighting) &&
		    (!write || precedes(write, later)))
			return false;
	}
	return true;
}

/* A write that failed may have left anything, its reused buffer included. */
static bool is_explained(const struct window *window,
			 const struct sighting *sighting, size_t i)
{
	size_t offset = sighting->offsets[i];
	uint8_t byte = sighting->bytes[i];
	const struct job *write;

	TAILQ_FOREACH(write, &window->initiator->jobs, sibling) {
		if (writes_to(write, window) && offset < write->len &&
		    (byte == payload_of(write->serial)[offset] ||
		     (byte == SCRIBBLE && write->state != JOB_SUCCEEDED)) &&
		    may_show(window, write, sighting, offset))
			return true;
	}
	return byte == BLANK && may_show(window, NULL, sighting, offset);
}

static void check_window(struct window *window)
{
	const struct sighting *sighting;

	require(window->closed ? buffer_is_scribbled(&window->buffer) :
				 buffer_canaries_live(&window->buffer),
		"%s has memory written that is in no region",
		window->owner->name);
	if (!window->closed)
		sight(window, NULL, &window->buffer.span, window_len(window));
	SLIST_FOREACH(sighting, &window->sightings, sibling) {
		for (size_t i = 0; i < SAMPLES; i++)
			require(is_explained(window, sighting, i),
				"%s sees byte %zu of a window out of order",
				sighting->by ? job_name(sighting->by) :
					       window->owner->name,
				sighting->offsets[i]);
	}
}

void memory_check_history(const struct life *life)
{
	struct window *window;
	const struct job *job;

	SLIST_FOREACH(window, &life->windows, sibling)
		check_window(window);
	TAILQ_FOREACH(job, &life->jobs, sibling) {
		uint64_t count = job->tally ? job->tally->slots[job->slot] : 1;

		require(count == 1 || (!count && job->state != JOB_SUCCEEDED),
			"%s is not applied exactly once", job_name(job));
	}
}
