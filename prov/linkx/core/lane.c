/* The states of a lane, and the choice among a peer's lanes. */
#include "linkx/core/op.h"

#define REDIAL_TIME (100 * MSEC)
/* A slower first answer says that someone was stopped, not how far away. */
#define LONGEST_FIRST_RTT (250 * MSEC)
/* A lane that fell silent is not trusted for a time, longer if it flaps. */
#define FIRST_PENALTY (10 * MSEC)
#define LARGEST_PENALTY (4 * SEC)
#define PENALTY_HALF_LIFE (500 * MSEC)

struct lx_lane *lx_lane_new(struct lx_peer *peer, struct lx_rail *rail,
			    uint8_t remote_rail, const struct lx_netaddr *addr)
{
	struct lx_lane *lane = malloc(sizeof(*lane)), *next;

	if (!lane)
		return NULL;
	*lane = (struct lx_lane){ .peer = peer,
				  .rail = rail,
				  .remote_rail = remote_rail,
				  .addr = *addr };
	TAILQ_INIT(&lane->chunks);
	lx_gauge_reset(&lane->gauge);
	lx_gauge_reset(&lane->outflow.gauge);
	/* Rails are in order of preference, and so are lanes. */
	TAILQ_FOREACH(next, &peer->lanes, sibling) {
		if (next->rail->index > rail->index)
			break;
	}
	if (next)
		TAILQ_INSERT_BEFORE(next, lane, sibling);
	else
		TAILQ_INSERT_TAIL(&peer->lanes, lane, sibling);
	return lane;
}

struct lx_lane *lx_lane_find(const struct lx_peer *peer, size_t rail,
			     size_t remote_rail)
{
	struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (lane->rail->index == rail &&
		    lane->remote_rail == remote_rail)
			return lane;
	}
	return NULL;
}

static void enter(struct lx_lane *lane, enum lx_lane_state state)
{
	lane->rail->stats.lanes_up +=
		(state == LX_LANE_UP) - (lane->state == LX_LANE_UP);
	lane->state = state;
	lane->changed_at = lane->moved_at = lane->peer->core->now;
	lane->asked_at = lane->pinged_at = 0;
	lane->reciprocated = false;
}

static void hang_up(struct lx_lane *lane)
{
	if (lane->pipe)
		lane->rail->ops->hang_up(lane->pipe);
	lane->pipe = NULL;
	enter(lane, LX_LANE_IDLE);
}

void lx_lane_end_knock(struct lx_lane *lane)
{
	if (lane->knock)
		lane->rail->ops->end_knock(lane->rail, lane->knock);
	lane->knock = NULL;
	lane->knock_answered = false;
}

void lx_lane_close(struct lx_lane *lane)
{
	hang_up(lane);
	lx_pull_abandon(lane);
	lx_lane_end_knock(lane);
	lane->carries = false;
	if (lane->peer->primary == lane)
		lane->peer->primary = NULL;
}

void lx_lane_free(struct lx_lane *lane)
{
	lx_lane_close(lane);
	TAILQ_REMOVE(&lane->peer->lanes, lane, sibling);
	free(lane);
}

void lx_lane_attach(struct lx_lane *lane, struct lx_pipe *pipe,
		    enum lx_lane_state state)
{
	lane->pipe = pipe;
	pipe->lane = lane;
	enter(lane, state);
}

void lx_lane_dial(struct lx_lane *lane)
{
	struct lx_rail *rail = lane->rail;
	struct lx_pipe *pipe;
	int ret = rail->ops->dial(rail, &lane->addr, lane->peer->card, &pipe);

	if (ret) {
		lx_lane_down(lane,
			     ret == -FI_ECONNREFUSED ? LX_REFUSED : LX_BROKEN,
			     -ret);
		return;
	}
	lx_lane_attach(lane, pipe,
		       rail->connected ? LX_LANE_DIALING : LX_LANE_PROVING);
	if (!rail->connected)
		lx_lane_ping(lane);
}

/* The lower the better; lanes of the best rank that is up share the bulk. */
static unsigned int rank_of(const struct lx_lane *lane)
{
	unsigned int kind = MIN(lane->rail->card.kind, LX_RAIL_RXM);

	if (lane->state != LX_LANE_UP)
		return UINT_MAX;
	return (lane->trusted_at > lane->peer->core->now ? 2 * LX_RAIL_KINDS :
							   0) +
	       (lane->spare ? LX_RAIL_KINDS : 0) + kind;
}

/*
 * Talking both ways on one lane spares the network its own acknowledgements,
 * so between equally good lanes one side follows the other.
 */
static bool follows(const struct lx_peer *peer, const struct lx_lane *best)
{
	const struct lx_lane *theirs = peer->last_lane;

	return theirs && peer->life < peer->core->card.life &&
	       rank_of(theirs) == rank_of(best) &&
	       theirs->rail->standing == best->rail->standing;
}

void lx_lanes_choose(struct lx_peer *peer)
{
	struct lx_lane *lane, *best = NULL;
	bool stranded = false;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (rank_of(lane) < (best ? rank_of(best) : UINT_MAX))
			best = lane;
	}
	peer->carriers = 0;
	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		bool carries = best && rank_of(lane) == rank_of(best);

		if (carries != lane->carries)
			lx_peer_schedule(peer);
		lane->carries = carries;
		peer->carriers += carries;
		stranded |= !carries && lane->outflow.unacked;
	}
	stranded |= !peer->primary;
	peer->primary = best && follows(peer, best) ? peer->last_lane : best;
	if (stranded)
		lx_stream_replay(peer);
}

void lx_lane_up(struct lx_lane *lane, uint64_t rtt)
{
	struct lx_peer *peer = lane->peer;

	enter(lane, LX_LANE_UP);
	lx_lane_end_knock(lane);
	lane->knocks = 0;
	lane->rtt = MIN(rtt, LONGEST_FIRST_RTT);
	lane->rtt_samples = 0;
	lane->trusted_at =
		lane->distrusted ? peer->core->now + lane->penalty : 0;
	lane->distrusted = false;
	lane->proven = peer->heard = true;
	lane->cause = LX_OK;
	lane->err = 0;
	peer->parked = false;
	peer->ack_urgent = true;
	lx_lane_announce(lane);
	lx_lanes_choose(peer);
	lx_peer_schedule(peer);
	lx_peer_stir(peer);
}

static void penalize(struct lx_lane *lane)
{
	uint64_t now = lane->peer->core->now;
	uint64_t good = now - MIN(now, MAX(lane->changed_at, lane->trusted_at));

	lane->penalty >>= MIN(good / PENALTY_HALF_LIFE, 63);
	lane->penalty = MIN(2 * lane->penalty + FIRST_PENALTY, LARGEST_PENALTY);
	lane->distrusted = true;
}

static void report_later(struct lx_lane *lane, enum lx_cause cause)
{
	lane->peer->lane_reports += !lane->must_report;
	lane->must_report = true;
	lane->report_cause = MAX(cause, LX_BROKEN);
	lane->report =
		(struct lx_lane_name){ .generation = lane->generation,
				       .sender_rail = lane->rail->index,
				       .receiver_rail = lane->remote_rail };
}

static bool is_fault(enum lx_cause cause)
{
	return cause != LX_RESET && cause != LX_CROSSED && cause != LX_PARKED;
}

static void take_down(struct lx_lane *lane, enum lx_cause cause, int err,
		      bool peer_knows)
{
	struct lx_peer *peer = lane->peer;
	struct lx_core *core = peer->core;
	bool was_up = lane->state == LX_LANE_UP;
	bool was_reading = lx_pull_abandon(lane);

	if (was_up && cause == LX_SILENT)
		penalize(lane);
	/* A rail with no connections has nothing to gain from a redial. */
	if (lane->rail->connected || was_reading || cause != LX_SILENT)
		hang_up(lane);
	else
		enter(lane, LX_LANE_PROVING);
	lane->dial_at = core->now + (was_up ? 0 : REDIAL_TIME);
	lane->cause = cause;
	lane->err = err;
	if (lx_lane_is_refused(lane) && !peer->refused_at)
		peer->refused_at = core->now;
	lx_peer_stir(peer);
	if (!was_up)
		return;
	if (!peer_knows && (was_reading || cause == LX_SILENT))
		report_later(lane, cause);
	if (is_fault(cause)) {
		lane->rail->stats.lane_failures++;
		lane->failures++;
		lx_gauge_reset(&lane->gauge);
		lx_gauge_reset(&lane->outflow.gauge);
	}
	lx_lane_announce(lane);
	lx_lanes_choose(peer);
	core->stats.failovers += is_fault(cause) && peer->primary;
	lx_peer_schedule(peer);
}

void lx_lane_down(struct lx_lane *lane, enum lx_cause cause, int err)
{
	take_down(lane, cause, err, false);
}

void lx_lane_down_at_peer(struct lx_lane *lane, uint32_t generation,
			  enum lx_cause cause)
{
	if (!lane->rail->connected) {
		if (cause != LX_SILENT)
			return;
		lane->rail->ops->doubt(lane->rail);
	} else if (lx_before(generation, lane->generation)) {
		return;
	}
	if (lane->state == LX_LANE_UP || lane->state == LX_LANE_JOINING)
		take_down(lane, cause, 0, true);
}

void lx_lane_readdress(struct lx_lane *lane, const struct lx_netaddr *addr)
{
	if (!memcmp(&lane->addr, addr, sizeof(*addr)))
		return;
	lane->addr = *addr;
	take_down(lane, LX_RESET, 0, true);
	lane->dial_at = 0;
	lx_peer_schedule(lane->peer);
}

void lx_lanes_report(struct lx_peer *peer)
{
	struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		struct lx_record record = { .type = LX_LANE_DOWN,
					    .detail = lane->report_cause,
					    .size = sizeof(lane->report) };
		uint8_t *body;

		if (!lane->must_report ||
		    !(body = lx_stream_append(peer, &record)))
			continue;
		memcpy(body, &lane->report, sizeof(lane->report));
		lane->must_report = false;
		peer->lane_reports--;
	}
}

void lx_pipe_broken(struct lx_pipe *pipe, int err)
{
	lx_pipe_refuse(pipe, err == FI_ECONNREFUSED ? LX_REFUSED : LX_BROKEN,
		       err);
}

SIDE_PATH void lx_pipe_wake(struct lx_pipe *pipe)
{
	struct lx_lane *lane;

	TAILQ_FOREACH(lane, &pipe->lane->peer->lanes, sibling) {
		if (lane->state == LX_LANE_UP && lane->rail->connected) {
			lx_lane_say(lane, NULL);
			return;
		}
	}
}

void lx_rail_reopened(struct lx_rail *rail)
{
	struct lx_core *core = rail->core;
	struct lx_peer *peer;
	struct lx_lane *lane;

	core->card.rails[rail->index] = rail->card;
	TAILQ_FOREACH(peer, &core->peers, sibling) {
		TAILQ_FOREACH(lane, &peer->lanes, sibling) {
			if (lane->rail != rail)
				continue;
			lane->dial_at = 0;
			peer->card_stale = true;
			lx_peer_schedule(peer);
			lx_peer_use(peer);
		}
	}
}
