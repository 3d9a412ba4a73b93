/*
 * Tells a dead peer from a slow one. A stopped process answers no packet, but
 * its kernel still accepts a connection: accepted means alive, refused means
 * dead, and silence for the peer timeout means unreachable.
 */
#include "linkx/core/peer.h"

#define KNOCK_TIME (100 * MSEC)
#define LONGEST_KNOCK (400 * MSEC)
/* One refusal may be a firewall's, so the other lanes get time to answer. */
#define OBJECTION_TIME (400 * MSEC)
/* Time for a probe and a knock, without which stopped would pass for dead. */
#define SHORTEST_PEER_TIMEOUT (500 * MSEC)

static bool is_refusal(enum lx_cause cause)
{
	return cause == LX_REFUSED || cause == LX_WRONG_KEY ||
	       cause == LX_WRONG_VERSION;
}

bool lx_lane_is_refused(const struct lx_lane *lane)
{
	/* An address that has never worked may belong to another host. */
	return lane->rail->connected && is_refusal(lane->cause) &&
	       (lane->proven || lane->peer->state != LX_PEER_JOINED);
}

static bool is_unanswered(const struct lx_lane *lane)
{
	uint64_t since = lane->state == LX_LANE_UP ?
				 MAX(lane->asked_at, lane->peer->heard_at) :
				 lane->changed_at;

	if (lane->state == LX_LANE_IDLE ||
	    (lane->state == LX_LANE_UP && !lane->asked_at))
		return false;
	/* A handshake with a stopped peer passes for a very long round trip. */
	return lane->peer->core->now - since >=
	       KNOCK_TIME + MIN(2 * lane->rtt, KNOCK_TIME);
}

void lx_lane_check_knock(struct lx_lane *lane)
{
	uint64_t now = lane->peer->core->now;
	int ret;

	/* The kernel would wait whole seconds before trying again. */
	if (lane->knock_answered || !is_unanswered(lane) ||
	    now - lane->knocked_at <
		    MIN(KNOCK_TIME * MAX(lane->knocks, 1), LONGEST_KNOCK) +
			    lane->rtt)
		return;
	lx_lane_end_knock(lane);
	lane->knocked_at = now;
	lane->knocks++;
	ret = lane->rail->ops->knock(lane->rail, lane, &lane->addr,
				     &lane->knock);
	if (ret)
		lx_lane_knocked(lane, -ret);
}

void lx_lane_knocked(struct lx_lane *lane, int err)
{
	if (err) {
		lx_lane_end_knock(lane);
		if (err == FI_ECONNREFUSED)
			lx_lane_down(lane, LX_REFUSED, err);
		else
			lane->err = err;
		return;
	}
	lane->knock_answered = true;
	/*
	 * The path is back, but the old connection has backed off by now. A
	 * first dial more likely waits in a busy peer's queue.
	 */
	if ((lane->state == LX_LANE_DIALING && lane->proven) ||
	    lane->knocks > 1) {
		lx_lane_down(lane,
			     lane->state == LX_LANE_UP ? LX_BROKEN : LX_RESET,
			     lane->state == LX_LANE_UP ? FI_ETIMEDOUT : 0);
		lane->dial_at = 0;
		lx_peer_schedule(lane->peer);
	}
}

/* Another rail's firewall cannot have refused us if all say the same. */
static enum lx_cause judge_refusals(const struct lx_peer *peer)
{
	enum lx_cause cause = LX_OK;
	const struct lx_lane *lane;
	bool unanimous = true;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (lx_lane_is_refused(lane))
			cause = MAX(cause, lane->cause);
		else if (lane->rail->connected && lane->err != FI_ENETUNREACH)
			unanimous = false;
	}
	if (!unanimous && peer->core->now - peer->refused_at < OBJECTION_TIME)
		return LX_OK;
	return cause == LX_REFUSED && peer->state == LX_PEER_JOINED ? LX_GONE :
								      cause;
}

static bool has_no_path(const struct lx_peer *peer)
{
	const struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (!lane->spare || lane->err != FI_ENETUNREACH)
			return false;
	}
	return peer->state == LX_PEER_SOUGHT;
}

enum lx_cause lx_peer_verdict(struct lx_peer *peer)
{
	struct lx_core *core = peer->core;
	const struct lx_lane *lane;
	enum lx_cause cause;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (lane->knock_answered && !is_refusal(lane->cause)) {
			peer->alive_at = core->now;
			return LX_OK;
		}
	}
	if (peer->refused_at && (cause = judge_refusals(peer)) != LX_OK)
		return cause;
	if (has_no_path(peer) ||
	    core->now - peer->alive_at >=
		    MAX(core->limits.peer_timeout, SHORTEST_PEER_TIMEOUT))
		return LX_UNREACHABLE;
	return LX_OK;
}
