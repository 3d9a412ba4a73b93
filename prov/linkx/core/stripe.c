/*
 * Shares bulk data among lanes by their measured speed, so that all finish
 * together. Little is in flight on each: a failure then strands little, and a
 * small message does not wait behind much.
 */
#include "linkx/core/op.h"

/* Spans of time at a lane's own speed */
#define LEAST_CHUNK_TIME (50.0 * USEC)
#define CHUNK_TIME (500.0 * USEC)
#define QUEUE_TIME (2.0 * MSEC)
#define MOST_SLACK (8.0 * MSEC)
#define SLACK_MEMORY (250.0 * MSEC)

#define LEAST_CHUNK (16.0 * KIB)
#define LARGEST_CHUNK (4.0 * MIB)
#define MOST_CHUNKS 64
/* What a rail may have to queue in packets for one peer's fetches */
#define MOST_FETCHED (2 * MIB)

#define GAUGE_MEMORY (8.0 * MSEC)
/* Bytes a nanosecond. Too much for a slow lane would pass for its silence. */
#define FIRST_RATE 0.0125
/* A lane that seems too slow to use is measured again this often. */
#define RETRY_TIME (100 * MSEC)
/* Estimates are rough, so only a miss by this factor is plain. */
#define PLAIN_MISS 2

void lx_gauge_reset(struct lx_gauge *gauge)
{
	*gauge = (struct lx_gauge){ .bytes = FIRST_RATE * LEAST_CHUNK_TIME,
				    .time = LEAST_CHUNK_TIME };
}

void lx_gauge_add(struct lx_gauge *gauge, size_t bytes, uint64_t now)
{
	double time = now - gauge->since;
	double fade = GAUGE_MEMORY / (GAUGE_MEMORY + time);

	gauge->since = now;
	gauge->slack *= SLACK_MEMORY / (SLACK_MEMORY + time);
	/* The time of a small chunk is all latency. */
	if (bytes < LEAST_CHUNK)
		return;
	gauge->bytes = gauge->bytes * fade + bytes;
	gauge->time = gauge->time * fade + MAX(time, 1);
	if (gauge->time >= GAUGE_MEMORY / 2)
		gauge->peak = MAX(gauge->peak * 0.999, lx_gauge_rate(gauge));
}

static double chunk_for(const struct lx_lane *lane, double time)
{
	return CLAMP(lx_gauge_rate(&lane->gauge) * time, LEAST_CHUNK,
		     LARGEST_CHUNK);
}

static bool has_room(const struct lx_lane *lane)
{
	const struct lx_chunk *first = TAILQ_FIRST(&lane->chunks);

	if (lane->chunk_count < 2)
		return true;
	if (lane->chunk_count >= MOST_CHUNKS ||
	    (!first->direct && lane->in_flight >= MOST_FETCHED))
		return false;
	return lane->in_flight <
	       lx_gauge_rate(&lane->gauge) *
		       (QUEUE_TIME + lane->gauge.slack + 2.0 * lane->rtt);
}

/*
 * A lane that goes from full to empty between two looks has stood idle. Its
 * measured rate then falls, and with it what is kept in flight, and so on.
 */
static void note_room(struct lx_lane *lane)
{
	struct lx_gauge *gauge = &lane->gauge;

	if (gauge->full && !lane->chunk_count)
		gauge->slack = MIN(gauge->slack + QUEUE_TIME, MOST_SLACK);
	gauge->full = !has_room(lane);
}

static double finish_time(const struct lx_lane *lane, double bytes)
{
	return (lane->in_flight + bytes) / lx_gauge_rate(&lane->gauge);
}

static bool is_quickest(const struct lx_lane *lane, double bytes)
{
	const struct lx_lane *other;

	TAILQ_FOREACH(other, &lane->peer->lanes, sibling) {
		if (other->carries &&
		    finish_time(other, bytes) < finish_time(lane, bytes))
			return false;
	}
	return true;
}

/* When everything would be here if the lanes shared it perfectly. */
static double horizon_of(const struct lx_peer *peer)
{
	double bytes = peer->pull_bytes, rate = 0;
	const struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (lane->carries) {
			bytes += lane->in_flight;
			rate += lx_gauge_rate(&lane->gauge);
		}
	}
	return bytes / rate;
}

/* The bytes that the lane should take next, or 0. */
static double next_chunk(const struct lx_lane *lane, double horizon)
{
	double share = horizon * lx_gauge_rate(&lane->gauge) - lane->in_flight;
	double least = chunk_for(lane, LEAST_CHUNK_TIME);
	double size = CLAMP(share, least, chunk_for(lane, CHUNK_TIME));
	double left = lane->peer->pull_bytes;

	if (size + least / 2 >= left)
		size = left;
	if (share >= least || is_quickest(lane, size))
		return size;
	if (!lane->chunk_count && left > 4 * size &&
	    lane->peer->core->now - lane->gauge.since > RETRY_TIME)
		return size;
	return 0;
}

struct lx_lane *lx_stripe_choose(struct lx_peer *peer, size_t *size)
{
	struct lx_lane *lane, *best = NULL;
	double horizon;

	/* Local reads end inside the call, so there is nothing to share. */
	if (peer->primary->rail->read_mode == LX_READ_GUARDED &&
	    !peer->primary->chunk_count) {
		*size = LARGEST_CHUNK;
		return peer->primary;
	}
	horizon = horizon_of(peer);
	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		double chunk;

		note_room(lane);
		if (!lane->carries || lane->gauge.full ||
		    (best && finish_time(best, 0) <= finish_time(lane, 0)))
			continue;
		chunk = next_chunk(lane, horizon);
		if (chunk) {
			best = lane;
			*size = chunk;
		}
	}
	return best;
}

bool lx_stripe_too_slow(const struct lx_peer *peer, size_t bytes,
			uint64_t deadline)
{
	const struct lx_lane *lane;
	double rate = 0;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		/* A lane that is not measured, or may return, could do it. */
		if (lane->carries ? !lane->gauge.peak :
				    lane->proven && lane->state != LX_LANE_UP)
			return false;
		if (lane->carries)
			rate += lane->gauge.peak;
	}
	return rate && deadline > peer->core->now &&
	       bytes > PLAIN_MISS * rate * (deadline - peer->core->now);
}
