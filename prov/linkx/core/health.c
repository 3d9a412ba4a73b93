/*
 * Watches a peer while there is work for it, and finds lanes that have failed.
 *
 * Work that stalls has all lanes pinged. A lane is taken for failed only if
 * another answers a ping that was sent well after its own, so a peer that is
 * busy or stopped, being silent everywhere, condemns nothing.
 */
#include "linkx/core/op.h"

/* Longer than an acknowledgement is held back. */
#define STALL_TIME (2 * LX_TICK)
#define GRACE_TIME (6 * MSEC)
#define MOST_PATIENCE (1 * SEC)
#define SLOW_TICK (25 * MSEC)
/* For a peer that we only wait for. */
#define PROBE_TIME (1 * SEC)
#define STUCK_TIME (200 * MSEC)
#define REST_TIME (100 * MSEC)
/* Lanes that are down are dialled until this long after the last traffic. */
#define MENDING_TIME (2 * SEC)
#define PARKED_TIME (300 * SEC)
#define RTT_SAMPLES 3

void lx_lane_ping(struct lx_lane *lane)
{
	struct lx_peer *peer = lane->peer;
	uint64_t now = peer->core->now;

	lane->pinged_at = now;
	lane->asked_at = lane->asked_at ?: now;
	lane->ping_serial = lane->next_serial;
	lane->ping_seq = peer->stream.next_seq;
	lx_lane_say(lane, &(struct lx_record){ .type = LX_PING,
					       .flags = LX_HAS_TAG,
					       .tag = now });
}

void lx_lane_pinged(struct lx_lane *lane)
{
	/* Our own ping may have come before the peer could take it. */
	if (lane->state == LX_LANE_PROVING &&
	    lane->pinged_at != lane->peer->core->now && !lane->reciprocated) {
		lane->reciprocated = true;
		lx_lane_ping(lane);
	}
}

void lx_lane_ponged(struct lx_lane *lane, uint64_t stamp)
{
	struct lx_peer *peer = lane->peer;
	uint64_t rtt = peer->core->now - stamp;
	bool latest = stamp == lane->pinged_at;

	if (!lane->asked_at || stamp < lane->asked_at ||
	    stamp > lane->pinged_at)
		return;
	lane->answered = stamp;
	lane->asked_at = latest ? 0 : lane->pinged_at;
	if (lane->state == LX_LANE_PROVING) {
		lx_lane_up(lane, rtt);
		return;
	}
	lane->rtt = MIN(lane->rtt, rtt);
	lane->rtt_samples++;
	lx_lane_end_knock(lane);
	lane->knocks = 0;
	if (!latest)
		return;
	/* A pipe keeps order, so what the pong has overtaken is lost. */
	if (lane == lx_stream_head_lane(peer) &&
	    lx_before(peer->stream.acked, lane->ping_seq))
		lx_stream_replay(peer);
	lx_pull_refetch(lane, lane->ping_serial);
}

static bool is_working(const struct lx_lane *lane)
{
	return lane->chunk_count || lane->outflow.bytes ||
	       lane == lx_stream_head_lane(lane->peer);
}

/* How long the peer's work has stood still on some lane. */
static uint64_t measure_stall(struct lx_peer *peer)
{
	uint64_t now = peer->core->now, longest = 0;
	struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		bool working = is_working(lane);

		if (lane->moved || !working || !lane->was_working)
			lane->moved_at = now;
		lane->moved = false;
		lane->was_working = working;
		if (now - lane->moved_at >= STALL_TIME + lane->rtt)
			longest = MAX(longest, now - lane->moved_at);
	}
	return longest;
}

static uint64_t grace_of(const struct lx_lane *lane)
{
	double drain = lane->in_flight / lx_gauge_rate(&lane->gauge);

	return GRACE_TIME + 2 * lane->rtt + (uint64_t) drain +
	       lane->penalty / 8 +
	       MIN(lane->rail->patience * lane->rtt, MOST_PATIENCE);
}

static bool is_silent(const struct lx_lane *lane)
{
	const struct lx_lane *other;
	uint64_t overdue;

	if (!lane->asked_at || !is_working(lane))
		return false;
	overdue = MAX(lane->asked_at, lane->moved_at) + grace_of(lane);
	TAILQ_FOREACH(other, &lane->peer->lanes, sibling) {
		if (other != lane && other->state == LX_LANE_UP &&
		    other->answered >= overdue)
			return true;
	}
	return false;
}

/* Pings thin out as a stall or a silence goes on. */
static bool ping_is_due(const struct lx_lane *lane, uint64_t stall, bool ask)
{
	uint64_t now = lane->peer->core->now, since = now - lane->pinged_at;

	if (lane->asked_at)
		return since >= CLAMP(lane->pinged_at - lane->asked_at,
				      SLOW_TICK + 2 * lane->rtt,
				      PROBE_TIME / 2);
	if (stall)
		return since >= MIN(stall / 8, PROBE_TIME / 2);
	return ask || lane->state == LX_LANE_PROVING ||
	       lane->rtt_samples < RTT_SAMPLES;
}

/* Whether the peer has just been pinged again, in vain, though it is heard. */
static bool is_stuck(const struct lx_lane *lane)
{
	uint64_t now = lane->peer->core->now;

	return lane->state == LX_LANE_PROVING && lane->pinged_at == now &&
	       lane->peer->heard_at >
		       lane->changed_at + STUCK_TIME + 2 * lane->rtt;
}

static void check_lanes(struct lx_peer *peer, bool ask)
{
	uint64_t stall = measure_stall(peer);
	struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (lane->state == LX_LANE_UP && is_silent(lane))
			lx_lane_down(lane, LX_SILENT, 0);
		if (lane->state >= LX_LANE_PROVING &&
		    ping_is_due(lane, stall, ask))
			lx_lane_ping(lane);
		if (lane->rail->connected)
			lx_lane_check_knock(lane);
		else if (is_stuck(lane))
			lane->rail->ops->doubt(lane->rail);
	}
	lx_lanes_choose(peer);
}

static bool is_waiting(const struct lx_peer *peer)
{
	return !TAILQ_EMPTY(&peer->ops) ||
	       !STAILQ_EMPTY(&peer->stream.unacked) || lx_peer_has_queued(peer);
}

/* Whether we would not notice if the peer died. */
static bool is_blind(const struct lx_peer *peer)
{
	const struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (lane->state == LX_LANE_UP &&
		    (lane->rail->connected ||
		     lane->rail->card.kind == LX_RAIL_SELF))
			return false;
	}
	return !peer->parked;
}

/* The time to the next check, or NEVER. */
static uint64_t next_interval(const struct lx_peer *peer)
{
	uint64_t now = peer->core->now, quiet = now - peer->busy_at;
	bool mending = is_waiting(peer) || quiet < MENDING_TIME;
	bool working = peer->refused_at || !quiet, unsettled = false;
	const struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		working |= is_working(lane);
		unsettled |= lane->state != LX_LANE_UP || lane->asked_at ||
			     lane->trusted_at > now;
	}
	if (working)
		return CLAMP(MIN(quiet, now - peer->heard_at) / 8, LX_TICK,
			     SLOW_TICK);
	if (peer->parked)
		return NEVER;
	if (is_blind(peer) || (unsettled && mending) ||
	    lx_peer_has_queued(peer) || !TAILQ_EMPTY(&peer->pulls))
		return SLOW_TICK;
	if (lx_credit_is_spare(peer))
		return REST_TIME;
	if (is_waiting(peer))
		return MIN(PROBE_TIME,
			   peer->core->limits.peer_timeout / 4 + LX_TICK);
	return NEVER;
}

static void rest(struct lx_peer *peer)
{
	struct lx_core *core = peer->core;
	struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		lx_lane_end_knock(lane);
		lane->knocks = 0;
	}
	peer->watched = false;
	/* A parked peer may die unnoticed, so it is looked up now and then. */
	if (peer->parked)
		timers_arm(&core->peer_timers, &peer->timer,
			   core->now + PARKED_TIME);
	else
		TAILQ_INSERT_TAIL(&core->idle, peer, idle_link);
	peer->listed_idle = !peer->parked;
}

SIDE_PATH void lx_health_watch(struct lx_peer *peer)
{
	struct lx_core *core = peer->core;

	if (peer->state == LX_PEER_GONE)
		return;
	if (!peer->watched) {
		if (peer->listed_idle)
			TAILQ_REMOVE(&core->idle, peer, idle_link);
		peer->watched = peer->fresh = true;
		peer->parked = peer->listed_idle = false;
		lx_peer_schedule(peer);
	}
	peer->brisk = true;
	/* A check that is overdue shows that we were away, and must stay so. */
	if (peer->timer.place == TIMER_IDLE ||
	    peer->timer.due > core->now + LX_TICK)
		timers_arm(&core->peer_timers, &peer->timer,
			   core->now + LX_TICK);
}

static uint64_t probe_time(const struct lx_core *core)
{
	return MIN(PROBE_TIME, core->limits.peer_timeout / 4);
}

/* The hot path only sets flags; their times are taken here. */
static void take_times(struct lx_peer *peer)
{
	uint64_t now = peer->core->now;

	if (peer->heard)
		peer->refused_at = 0;
	/* Our own absence is no silence of the peer's. */
	if (peer->heard || peer->fresh ||
	    now - peer->timer.due > probe_time(peer->core))
		peer->heard_at = peer->alive_at = now;
	if (peer->busy)
		peer->busy_at = now;
	peer->heard = peer->busy = peer->fresh = false;
}

void lx_health_check(struct lx_peer *peer)
{
	struct lx_core *core = peer->core;
	uint64_t interval;
	enum lx_cause verdict;

	if (!peer->watched) {
		lx_health_watch(peer);
		return;
	}
	take_times(peer);
	verdict = lx_peer_verdict(peer);
	if (verdict != LX_OK) {
		lx_peer_fail(peer, verdict);
		return;
	}
	peer->brisk = true;
	check_lanes(peer, peer->refused_at || core->now - peer->heard_at >=
						      probe_time(core));
	if (core->now - peer->busy_at >= REST_TIME && lx_credit_is_spare(peer))
		lx_credit_return(peer);
	peer->ack_urgent |= peer->ack_owed;
	lx_peer_schedule(peer);
	interval = peer->busy ? LX_TICK : next_interval(peer);
	peer->brisk = interval == LX_TICK;
	if (interval == NEVER)
		rest(peer);
	else
		timers_arm(&core->peer_timers, &peer->timer,
			   core->now + interval);
}

void lx_peer_park(struct lx_peer *peer)
{
	struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (lane->rail->connected && lane->pipe)
			lx_lane_down(lane, LX_PARKED, 0);
	}
	if (is_waiting(peer))
		return;
	if (peer->listed_idle)
		TAILQ_REMOVE(&peer->core->idle, peer, idle_link);
	peer->parked = true;
	peer->brisk = peer->busy = false;
	rest(peer);
}

bool lx_core_park_one(struct lx_core *core)
{
	struct lx_peer *peer = TAILQ_FIRST(&core->idle);

	if (peer && peer->life == core->card.life)
		peer = TAILQ_NEXT(peer, idle_link);
	if (!peer)
		return false;
	lx_peer_say_bye(peer, LX_PARKED);
	lx_peer_park(peer);
	return true;
}
