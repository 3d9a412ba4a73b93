/*
 * The receiver's side of an offered payload. It cuts the payload into chunks
 * and has each read directly where the rail can, or fetched in packets.
 */
#include "linkx/core/op.h"

/* One chunk in so many goes to the oldest pull, whatever the deadlines. */
#define FAIR_TURN 4
/* Local reads copy inside the call; past this, let other work have a turn. */
#define COPY_BUDGET (4 * MIB)

static void enqueue(struct lx_op *op)
{
	struct lx_peer *peer = op->peer;

	lx_peer_schedule(peer);
	if (op->pull.queued)
		return;
	op->pull.queued = true;
	/* Work that was given back is older than any that has not started. */
	if (op->pull.next)
		TAILQ_INSERT_HEAD(&peer->pulls, op, queue);
	else
		TAILQ_INSERT_TAIL(&peer->pulls, op, queue);
	if (op->timer.place != TIMER_IDLE)
		timers_arm(&peer->urgent_pulls, &op->pull.urgency,
			   op->timer.due);
}

static void dequeue(struct lx_op *op)
{
	if (!op->pull.queued)
		return;
	op->pull.queued = false;
	TAILQ_REMOVE(&op->peer->pulls, op, queue);
	timers_disarm(&op->peer->urgent_pulls, &op->pull.urgency);
}

static bool has_unassigned(const struct lx_pull *pull)
{
	return pull->next < pull->total || !TAILQ_EMPTY(&pull->retries);
}

/* Ends the pull, or queues it if there is more to ask for. */
static void advance(struct lx_op *op)
{
	struct lx_pull *pull = &op->pull;

	if (pull->confirming)
		return;
	if (pull->done == pull->total && !pull->confirm_at_end)
		lx_op_end(op->peer->core, op, LX_OK);
	else if (pull->done == pull->total || has_unassigned(pull))
		enqueue(op);
}

static bool misses_deadline(struct lx_op *op)
{
	struct lx_peer *peer = op->peer;
	const struct timer *last = peer->urgent_pulls.tail;
	size_t bytes = op->pull.total - op->pull.done;

	if (op->timer.place == TIMER_IDLE)
		return false;
	/* A newcomer with the latest deadline waits for all the others. */
	if (!op->pull.queued && last && last->due <= op->timer.due)
		bytes = peer->urgent_bytes;
	if (!lx_stripe_too_slow(peer, bytes, op->timer.due))
		return false;
	peer->core->stats.expired++;
	lx_op_end(peer->core, op, LX_TOO_SLOW);
	return true;
}

SIDE_PATH void lx_pull_start(struct lx_op *op, const struct lx_record *record,
			     uint64_t peer_deadline)
{
	const struct lx_offer *offer = (const struct lx_offer *) record->body;
	struct lx_peer *peer = op->peer;
	struct lx_pull *pull = &op->pull;

	*pull = (struct lx_pull){
		.total = MIN(offer->len, op->request.sink.len),
		.peer_deadline = peer_deadline,
		.window_offset = offer->window_offset,
		.window_len = offer->window_len,
		.window_addr = offer->window_addr,
	};
	memcpy(pull->keys, offer->keys, record->size - sizeof(*offer));
	TAILQ_INIT(&pull->retries);
	peer_keyed_add(&peer->core->pulls_by_id, &pull->by_id, record->id,
		       peer->token);
	op->stage = LX_OP_PULLING;
	if (peer_deadline != NEVER &&
	    (op->timer.place == TIMER_IDLE || peer_deadline < op->timer.due))
		lx_op_set_deadline(peer->core, op, peer_deadline);
	pull->urgent = op->timer.place != TIMER_IDLE;
	peer->pull_bytes += pull->total;
	if (pull->urgent)
		peer->urgent_bytes += pull->total;
	lx_peer_use(peer);
	if (!misses_deadline(op))
		advance(op);
}

static void land(struct lx_chunk *chunk)
{
	struct lx_lane *lane = chunk->lane;

	TAILQ_REMOVE(&lane->chunks, chunk, sibling);
	lane->chunk_count--;
	lane->in_flight -= chunk->len;
	chunk->op->pull.chunks--;
	if (!chunk->len)
		chunk->op->pull.confirming = false;
}

static void give_back(struct lx_chunk *chunk)
{
	struct lx_op *op = chunk->op;

	land(chunk);
	op->peer->pull_bytes += chunk->len;
	if (chunk->len)
		TAILQ_INSERT_TAIL(&op->pull.retries, chunk, sibling);
	else
		pool_put(&op->peer->core->chunk_pool, chunk);
	if (!op->pull.confirming)
		enqueue(op);
}

static void arrive(struct lx_chunk *chunk)
{
	struct lx_lane *lane = chunk->lane;
	struct lx_op *op = chunk->op;
	struct lx_peer *peer = op->peer;

	land(chunk);
	lane->moved = peer->heard = true;
	lane->rail->stats.pulled_bytes += chunk->len;
	lane->pulled_bytes += chunk->len;
	op->pull.done += chunk->len;
	if (op->pull.urgent)
		peer->urgent_bytes -= chunk->len;
	if (!chunk->len)
		op->pull.confirm_now = false;
	if (chunk->final)
		op->pull.confirm_at_end = false;
	pool_put(&peer->core->chunk_pool, chunk);
	if (!TAILQ_EMPTY(&peer->pulls))
		lx_peer_schedule(peer);
	lx_peer_use(peer);
	advance(op);
}

void lx_chunk_read(struct lx_chunk *chunk, int err)
{
	struct lx_lane *lane = chunk->lane;

	if (!err) {
		lx_gauge_add(&lane->gauge, chunk->len, lane->peer->core->now);
		arrive(chunk);
		return;
	}
	/* Fetching works wherever the offer stands. */
	if (err == FI_EPERM)
		lane->no_reads = true;
	chunk->op->pull.window_len = 0;
	give_back(chunk);
}

enum lx_verdict lx_take_piece(struct lx_lane *lane, struct lx_record *record)
{
	const struct lx_fetch *piece = lx_record_take(record, sizeof(*piece));
	struct lx_chunk *chunk;

	if (!piece || piece->len != record->size)
		return LX_INVALID;
	TAILQ_FOREACH(chunk, &lane->chunks, sibling) {
		if (chunk->serial == piece->serial)
			break;
	}
	if (!chunk || chunk->direct ||
	    piece->id != chunk->op->pull.by_id.key.tag ||
	    piece->offset != chunk->offset + chunk->arrived)
		return LX_TAKEN;
	if (piece->len > chunk->len - chunk->arrived)
		return LX_INVALID;
	span_write(&chunk->op->request.sink, piece->offset, record->body,
		   piece->len);
	chunk->arrived += piece->len;
	lane->moved = true;
	if (chunk->arrived == chunk->len)
		lx_chunk_read(chunk, 0);
	return LX_TAKEN;
}

bool lx_pull_abandon(struct lx_lane *lane)
{
	struct lx_chunk *chunk;
	bool direct = false;

	while ((chunk = TAILQ_FIRST(&lane->chunks))) {
		/*
		 * Reading a withdrawn buffer breaks a lane: don't break them
		 * all.
		 */
		if (chunk->direct)
			direct = chunk->op->pull.confirm_now = true;
		give_back(chunk);
	}
	return direct;
}

void lx_pull_refetch(struct lx_lane *lane, uint32_t serial)
{
	struct lx_chunk *chunk, *next;

	TAILQ_FOREACH_SAFE(chunk, &lane->chunks, sibling, next) {
		if (!chunk->direct && lx_before(chunk->serial, serial))
			give_back(chunk);
	}
}

static void recall_chunks(struct lx_op *op, struct lx_lane *lane)
{
	struct lx_chunk *chunk, *next;

	TAILQ_FOREACH_SAFE(chunk, &lane->chunks, sibling, next) {
		if (chunk->op == op && chunk->direct) {
			lx_lane_down(lane, LX_RESET, 0);
			return;
		}
		if (chunk->op == op)
			give_back(chunk);
	}
}

SIDE_PATH void lx_pull_stop(struct lx_op *op)
{
	struct lx_peer *peer = op->peer;
	struct lx_pull *pull = &op->pull;
	struct lx_chunk *chunk;
	struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (pull->chunks)
			recall_chunks(op, lane);
	}
	while ((chunk = TAILQ_FIRST(&pull->retries))) {
		TAILQ_REMOVE(&pull->retries, chunk, sibling);
		pool_put(&peer->core->chunk_pool, chunk);
	}
	dequeue(op);
	peer->pull_bytes -= pull->total - pull->done;
	if (pull->urgent)
		peer->urgent_bytes -= pull->total - pull->done;
	peer_keyed_remove(&peer->core->pulls_by_id, &pull->by_id);
}

static uint64_t key_for(const struct lx_pull *pull, const struct lx_lane *lane)
{
	size_t slot = lane->peer->card->rails[lane->remote_rail].key_slot;

	if (lane->rail->read_mode == LX_READ_NONE || lane->no_reads ||
	    slot >= LX_KEY_SLOTS || !pull->window_len)
		return 0;
	return pull->keys[slot];
}

/* Shortens a chunk to what one read or one fetch can move. */
static void fit(struct lx_chunk *chunk)
{
	const struct lx_pull *pull = &chunk->op->pull;
	size_t start = pull->window_offset, end = start + pull->window_len;
	bool readable = chunk->len && key_for(pull, chunk->lane);

	chunk->direct =
		readable && chunk->offset >= start && chunk->offset < end;
	if (chunk->direct) {
		struct iovec to =
			span_at(&chunk->op->request.sink, chunk->offset);

		chunk->len =
			MIN(chunk->len, MIN(to.iov_len, end - chunk->offset));
		return;
	}
	chunk->len = MIN(chunk->len, LX_MAX_FETCH);
	if (readable && chunk->offset < start)
		chunk->len = MIN(chunk->len, start - chunk->offset);
}

/* Takes up to size bytes that no lane has yet; none for a confirmation. */
static void assign(struct lx_chunk *chunk, size_t size)
{
	struct lx_pull *pull = &chunk->op->pull;
	struct lx_chunk *retry = TAILQ_FIRST(&pull->retries);

	chunk->offset = retry ? retry->offset : pull->next;
	chunk->len = MIN(size, retry ? retry->len : pull->total - pull->next);
	fit(chunk);
	chunk->op->peer->pull_bytes -= chunk->len;
	if (!retry) {
		pull->next += chunk->len;
		return;
	}
	retry->offset += chunk->len;
	retry->len -= chunk->len;
	if (!retry->len) {
		TAILQ_REMOVE(&pull->retries, retry, sibling);
		pool_put(&chunk->op->peer->core->chunk_pool, retry);
	}
}

static void fetch(const struct lx_chunk *chunk)
{
	struct lx_fetch fetch = { chunk->op->pull.by_id.key.tag, chunk->offset,
				  chunk->len, chunk->serial };

	lx_lane_say(chunk->lane,
		    &(struct lx_record){ .type = LX_FETCH,
					 .body = (const uint8_t *) &fetch,
					 .size = sizeof(fetch) });
}

/*
 * Chunks fall differently each time, so a buffer that was registered chunk by
 * chunk would never be found in the rail's cache.
 */
static void register_whole_segment(const struct lx_chunk *chunk)
{
	const struct iovec *iov = chunk->op->request.sink.iov;
	struct lx_rail *rail = chunk->lane->rail;
	size_t start = 0;
	void *pin;

	for (; start + iov->iov_len <= chunk->offset; iov++)
		start += iov->iov_len;
	pin = rail->ops->pin(
		rail, &(struct iovec){ iov->iov_base,
				       MIN(iov->iov_len,
					   chunk->op->pull.total - start) });
	if (pin)
		rail->ops->conceal(rail, pin);
}

/* Returns the bytes that it copied inside the call. */
static size_t read_directly(struct lx_chunk *chunk)
{
	struct lx_pull *pull = &chunk->op->pull;
	struct lx_lane *lane = chunk->lane;
	size_t len = chunk->len;
	struct lx_remote remote = { pull->by_id.key.tag, key_for(pull, lane),
				    pull->window_addr,
				    chunk->offset - pull->window_offset };
	int ret;

	if (lane->rail->ops->pin)
		register_whole_segment(chunk);
	ret = lane->rail->ops->read(
		lane->pipe, chunk,
		span_at(&chunk->op->request.sink, chunk->offset).iov_base, len,
		&remote);
	if (!ret && lane->rail->read_mode == LX_READ_CONFIRMED)
		pull->confirm_at_end = true;
	if (ret == LX_READ_DONE)
		arrive(chunk);
	else if (ret)
		lx_chunk_read(chunk, -ret);
	return ret == LX_READ_DONE ? len : 0;
}

static struct lx_chunk *launch(struct lx_op *op, struct lx_lane *lane,
			       size_t size)
{
	struct lx_core *core = op->peer->core;
	struct lx_chunk *chunk = pool_get(&core->chunk_pool);

	if (!chunk)
		return NULL;
	*chunk = (struct lx_chunk){ .op = op,
				    .lane = lane,
				    .serial = lane->next_serial++,
				    .final = op->pull.done == op->pull.total };
	assign(chunk, size);
	if (!lane->chunk_count++)
		lane->gauge.since = core->now;
	lane->in_flight += chunk->len;
	TAILQ_INSERT_TAIL(&lane->chunks, chunk, sibling);
	op->pull.chunks++;
	op->pull.confirming = !size;
	if (!size || !has_unassigned(&op->pull))
		dequeue(op);
	return chunk;
}

static struct lx_op *next_pull(struct lx_peer *peer)
{
	struct timer *urgent = timers_first(&peer->urgent_pulls);

	if (!urgent || peer->pull_turn % FAIR_TURN == FAIR_TURN - 1)
		return TAILQ_FIRST(&peer->pulls);
	return container_of(urgent, struct lx_op, pull.urgency);
}

bool lx_pull_schedule(struct lx_peer *peer)
{
	size_t copied = 0;
	struct lx_op *op;

	while (peer->primary && (op = next_pull(peer))) {
		struct lx_lane *lane = peer->primary;
		struct lx_chunk *chunk;
		size_t size = 0;

		if (copied >= COPY_BUDGET)
			return true;
		if (misses_deadline(op))
			continue;
		if (!op->pull.confirm_now && has_unassigned(&op->pull))
			lane = lx_stripe_choose(peer, &size);
		chunk = lane ? launch(op, lane, size) : NULL;
		if (!chunk)
			break;
		peer->pull_turn++;
		if (chunk->direct)
			copied += read_directly(chunk);
		else
			fetch(chunk);
	}
	return false;
}
