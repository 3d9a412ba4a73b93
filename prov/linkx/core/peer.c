/* The life of a peer. */
#include "linkx/core/op.h"

/* Clocks are taken to drift apart by at most one part in so many. */
#define DRIFT 4096

struct lx_peer *lx_peer_new(struct lx_core *core, uint64_t life)
{
	struct lx_peer *peer = malloc(sizeof(*peer));

	if (!peer)
		return NULL;
	*peer = (struct lx_peer){ .core = core,
				  .addr = FI_ADDR_NOTAVAIL,
				  .epoch = ++core->epoch,
				  .name = "unknown" };
	peer->token = handles_add(&core->peer_handles, peer);
	if (!peer->token) {
		free(peer);
		return NULL;
	}
	STAILQ_INIT(&peer->stream.unacked);
	TAILQ_INIT(&peer->ops);
	TAILQ_INIT(&peer->replies);
	TAILQ_INIT(&peer->backlog);
	TAILQ_INIT(&peer->pulls);
	TAILQ_INIT(&peer->messages);
	TAILQ_INIT(&peer->lanes);
	TAILQ_INSERT_TAIL(&core->peers, peer, sibling);
	TAILQ_INSERT_TAIL(&core->strangers, peer, stranger_link);
	core->stats.peers++;
	lx_peer_set_life(peer, life);
	lx_peer_use(peer);
	return peer;
}

void lx_peer_set_life(struct lx_peer *peer, uint64_t life)
{
	if (peer->life || !life)
		return;
	peer->life = life;
	peer_keyed_add(&peer->core->peers_by_life, &peer->by_life, life, 0);
}

struct lx_peer *lx_peer_by_life(const struct lx_core *core, uint64_t life)
{
	struct peer_keyed *found =
		peer_keyed_find(&core->peers_by_life, life, 0);

	return found ? container_of(found, struct lx_peer, by_life) : NULL;
}

void lx_peer_free_if_departed(struct lx_peer *peer)
{
	if (!peer->departed || !TAILQ_EMPTY(&peer->messages))
		return;
	TAILQ_REMOVE(&peer->core->departed, peer, sibling);
	if (peer->addr == FI_ADDR_NOTAVAIL)
		TAILQ_REMOVE(&peer->core->strangers, peer, stranger_link);
	free(peer->card);
	free(peer);
}

static void delist(struct lx_peer *peer)
{
	struct lx_core *core = peer->core;

	if (peer->ready)
		TAILQ_REMOVE(&core->ready, peer, ready_link);
	if (peer->listed_idle)
		TAILQ_REMOVE(&core->idle, peer, idle_link);
	if (peer->life)
		peer_keyed_remove(&core->peers_by_life, &peer->by_life);
	timers_disarm(&core->peer_timers, &peer->timer);
	handles_remove(&core->peer_handles, peer->token);
	TAILQ_REMOVE(&core->peers, peer, sibling);
	TAILQ_INSERT_TAIL(&core->departed, peer, sibling);
	core->stats.peers--;
	peer->state = LX_PEER_GONE;
}

SIDE_PATH void lx_peer_fail(struct lx_peer *peer, enum lx_cause cause)
{
	struct lx_message *message, *next;
	struct lx_core *core = peer->core;
	struct lx_lane *lane;
	struct lx_op *op;

	if (cause != LX_OK && cause != LX_REMOVED &&
	    (peer->state == LX_PEER_JOINED || !peer->known_down)) {
		core->stats.peer_failures++;
		lx_peer_announce(peer, cause);
	}
	delist(peer);
	/* The lanes stay a little, for the errors to quote. */
	TAILQ_FOREACH(lane, &peer->lanes, sibling)
		lx_lane_close(lane);
	while ((op = TAILQ_FIRST(&peer->ops)))
		lx_op_finish(core, op, cause ?: LX_CANCELLED);
	TAILQ_FOREACH_SAFE(message, &peer->messages, sibling, next) {
		if (message->flags & LX_OFFERED)
			lx_message_void(message, cause ?: LX_CANCELLED);
	}
	lx_stream_close(peer);
	while ((lane = TAILQ_FIRST(&peer->lanes)))
		lx_lane_free(lane);
	lx_grant_revoke(peer);
	peer->departed = true;
	lx_peer_free_if_departed(peer);
}

void lx_peer_say_bye(struct lx_peer *peer, enum lx_cause cause)
{
	struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (lane->state == LX_LANE_UP && lane->rail->connected)
			lx_lane_say(lane,
				    &(struct lx_record){ .type = LX_BYE,
							 .detail = cause });
	}
}

static void dial_lanes(struct lx_peer *peer)
{
	struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		/*
		 * Only a connection can bring the token that the others need.
		 */
		if (unlikely(lane->state == LX_LANE_IDLE) && peer->watched &&
		    lane->dial_at <= peer->core->now &&
		    (lane->rail->connected || peer->state == LX_PEER_JOINED))
			lx_lane_dial(lane);
	}
}

static void send_card(struct lx_peer *peer)
{
	const struct lx_card *card = &peer->core->card;
	uint8_t *body = lx_stream_append(
		peer, &(struct lx_record){ .type = LX_CARD,
					   .size = lx_card_size(card) });

	if (body) {
		memcpy(body, card, lx_card_size(card));
		peer->card_stale = false;
	}
}

/* The lane that the peer sends on is the one that it knows to work. */
static void send_ack(struct lx_peer *peer)
{
	struct lx_lane *lane = peer->last_lane;

	if (!lane || lane->state != LX_LANE_UP)
		lane = peer->primary;
	if (lane)
		lx_lane_say(lane, NULL);
}

bool lx_peer_serve(struct lx_peer *peer)
{
	bool more;

	dial_lanes(peer);
	more = !TAILQ_EMPTY(&peer->pulls) && lx_pull_schedule(peer);
	if (unlikely(peer->card_stale))
		send_card(peer);
	lx_transmit_pump(peer);
	lx_stream_flush(peer);
	if (peer->ack_urgent)
		send_ack(peer);
	return more;
}

void lx_peer_note_clock(struct lx_peer *peer, uint64_t clock)
{
	struct lx_core *core = peer->core;
	int64_t sample, bound;

	/* Against a stale time, a late packet would look early. */
	if (core->true_time)
		core->now = core->true_time();
	sample = core->now - clock;
	bound = (uint64_t) peer->skew + (core->now - peer->skew_at) / DRIFT;
	peer->skew = peer->skew_at ? MIN(sample, bound) : sample;
	peer->skew_at = core->now;
}

/* The time that the record spent on its way counts against it too. */
SIDE_PATH uint64_t lx_peer_deadline(struct lx_peer *peer,
				    const struct lx_record *record)
{
	uint64_t now, age;

	if (!(record->flags & LX_HAS_TIME))
		return NEVER;
	lx_peer_note_clock(peer, record->clock);
	now = peer->core->now;
	age = now - record->clock - peer->skew;
	return age < record->remaining ?
		       time_after(now, record->remaining - age) :
		       now;
}
