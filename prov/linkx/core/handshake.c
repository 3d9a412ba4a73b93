/*
 * Turns a new connection into a lane:
 *
 *	acceptor	LX_HELLO	who I am, and a nonce
 *	dialler		LX_JOIN		who I am, my token, proof of the key
 *	acceptor	LX_WELCOME	my token and proof, or why not
 *
 * The acceptor keeps nothing until the join, so it is harmless to reach the
 * wrong endpoint, or one endpoint by two addresses.
 */
#include <sodium.h>

#include "linkx/core/peer.h"

#define JOIN_TIME (10 * SEC)
/* The side that was dialled first lets the other dial the remaining lanes. */
#define YIELD_TIME (20 * MSEC)

struct step {
	struct lx_pipe *pipe;
	struct lx_core *core;
	const struct lx_greeting *greeting;
	const struct lx_card *card;
	enum lx_cause cause;
};

bool lx_card_valid(const struct lx_card *card, size_t size)
{
	struct lx_address address;
	const char *why;

	if (size < offsetof(struct lx_card, rails) || !card->life ||
	    card->rail_count > LX_MAX_RAILS || size != lx_card_size(card) ||
	    lx_address_decode(&address, card->name, &why) < 0)
		return false;
	for (size_t i = 0; i < card->rail_count; i++) {
		const struct lx_rail_card *rail = &card->rails[i];
		unsigned int bits = rail->addr.family == 4 ? 32 : 128;

		if (rail->kind == LX_RAIL_SELF || rail->kind >= LX_RAIL_KINDS ||
		    (rail->kind != LX_RAIL_SHM &&
		     ((rail->addr.family != 4 && rail->addr.family != 6) ||
		      rail->addr.prefix > bits)))
			return false;
	}
	return true;
}

static void prove(const struct lx_core *core, enum lx_record_type type,
		  uint64_t nonce, uint64_t life, uint64_t token,
		  uint8_t proof[LX_PROOF_SIZE])
{
	uint64_t text[] = { type, nonce, life, token };

	crypto_generichash(proof, LX_PROOF_SIZE, (const uint8_t *) text,
			   sizeof(text), core->auth, sizeof(core->auth));
}

static bool is_proven(const struct step *step, enum lx_record_type type)
{
	uint8_t proof[LX_PROOF_SIZE];

	prove(step->core, type, step->pipe->nonce, step->card->life,
	      step->greeting->sender_token, proof);
	return !sodium_memcmp(proof, step->greeting->proof, sizeof(proof));
}

/* lane is NULL while there is no peer to speak of. */
static bool greet(struct lx_pipe *pipe, enum lx_record_type type,
		  enum lx_cause cause, const struct lx_lane *lane,
		  uint64_t their_nonce)
{
	struct lx_core *core = pipe->rail->core;
	struct lx_greeting greeting = { .lane.sender_rail = pipe->rail->index,
					.clock = core->now,
					.nonce = pipe->nonce };
	struct lx_record record = {
		.type = type,
		.detail = cause,
		.size = sizeof(greeting) + lx_card_size(&core->card),
	};
	uint8_t *body;
	struct lx_packet *packet = lx_control_new(core, &record, &body);

	if (!packet)
		return false;
	if (lane) {
		greeting.lane.generation = lane->generation;
		greeting.lane.receiver_rail = lane->remote_rail;
		greeting.sender_token = lane->peer->token;
		greeting.receiver_token = lane->peer->remote_token;
		greeting.epoch = lane->peer->epoch;
	}
	if (type != LX_HELLO && cause != LX_WRONG_KEY)
		prove(core, type, their_nonce, core->card.life,
		      greeting.sender_token, greeting.proof);
	memcpy(body, &greeting, sizeof(greeting));
	memcpy(body + sizeof(greeting), &core->card, lx_card_size(&core->card));
	lx_pipe_send(pipe, packet);
	return true;
}

bool lx_pipe_accepted(struct lx_pipe *pipe)
{
	struct lx_core *core = pipe->rail->core;

	pipe->nonce = lx_core_random(core);
	pipe->accepted_at = core->now;
	if (!greet(pipe, LX_HELLO, LX_OK, NULL, 0))
		return false;
	TAILQ_INSERT_TAIL(&core->unjoined, pipe, unjoined);
	return true;
}

void lx_pipe_refuse(struct lx_pipe *pipe, enum lx_cause cause, int err)
{
	if (pipe->lane) {
		lx_lane_down(pipe->lane, cause, err);
		return;
	}
	TAILQ_REMOVE(&pipe->rail->core->unjoined, pipe, unjoined);
	pipe->rail->ops->hang_up(pipe);
}

uint64_t lx_handshake_next_due(const struct lx_core *core)
{
	const struct lx_pipe *oldest = TAILQ_FIRST(&core->unjoined);

	return oldest ? oldest->accepted_at + JOIN_TIME : NEVER;
}

void lx_handshake_expire(struct lx_core *core)
{
	while (lx_handshake_next_due(core) <= core->now)
		lx_pipe_refuse(TAILQ_FIRST(&core->unjoined), LX_SILENT, 0);
}

static void free_lanes(struct lx_peer *peer, bool contacts)
{
	struct lx_lane *lane, *next;

	TAILQ_FOREACH_SAFE(lane, &peer->lanes, sibling, next) {
		if ((lane->remote_rail == LX_UNKNOWN_RAIL) == contacts)
			lx_lane_free(lane);
	}
}

/* The lane that the step's pipe belongs in; a spare if pairing made none. */
static struct lx_lane *lane_for(const struct step *step, struct lx_peer *peer,
				const struct lx_netaddr *addr)
{
	size_t remote = step->greeting->lane.sender_rail;
	struct lx_lane *lane =
		lx_lane_find(peer, step->pipe->rail->index, remote);

	if (lane)
		return lane;
	lane = lx_lane_new(peer, step->pipe->rail, remote, addr);
	if (lane)
		lane->spare = true;
	return lane;
}

/*
 * Gives a sought peer its card and all its lanes, or nothing. Returns the
 * step's lane, which may be its only connected one. The contacts stay for now.
 */
static struct lx_lane *find(const struct step *step, struct lx_peer *peer,
			    const struct lx_netaddr *addr)
{
	const struct lx_card *card = step->card;
	struct lx_lane *lane;

	peer->card = malloc(lx_card_size(card));
	if (!peer->card)
		return NULL;
	memcpy(peer->card, card, lx_card_size(card));
	lane = lx_pair_rails(peer) ? lane_for(step, peer, addr) : NULL;
	if (!lane) {
		free_lanes(peer, false);
		free(peer->card);
		peer->card = NULL;
		return NULL;
	}
	lx_peer_set_life(peer, card->life);
	peer->state = LX_PEER_FOUND;
	/* A dead life's join may come late, but its call came while it lived.
	 */
	peer->found_at =
		step->pipe->lane ? step->core->now : step->pipe->accepted_at;
	peer->refused_at = 0;
	lx_peer_name(peer, NULL);
	return lane;
}

static void join(struct lx_peer *peer, const struct lx_greeting *greeting)
{
	lx_peer_note_clock(peer, greeting->clock);
	if (peer->state == LX_PEER_JOINED)
		return;
	peer->state = LX_PEER_JOINED;
	peer->remote_token = greeting->sender_token;
	peer->remote_epoch = greeting->epoch;
	lx_peer_bind(peer);
	lx_grant_renew(peer);
	lx_peer_use(peer);
	lx_peer_announce(peer, LX_OK);
}

/* Moves a contact's pipe to the lane that it turns out to be. */
static struct lx_lane *settle_contact(const struct step *step)
{
	struct lx_lane *contact = step->pipe->lane, *lane;
	struct lx_peer *peer = contact->peer;
	struct lx_peer *known = lx_peer_by_life(step->core, step->card->life);

	if (known && known != peer) {
		lx_peer_merge(peer, known);
		return NULL;
	}
	lane = find(step, peer, &contact->addr);
	if (!lane) {
		lx_lane_down(contact, LX_BROKEN, FI_ENOMEM);
		return NULL;
	}
	contact->pipe = NULL;
	lx_lane_attach(lane, step->pipe, LX_LANE_DIALING);
	free_lanes(peer, true);
	lx_peer_schedule(peer);
	return lane;
}

static void take_hello(const struct step *step)
{
	struct lx_lane *lane = step->pipe->lane;
	struct lx_peer *peer = lane->peer;

	if (step->card->life == step->core->card.life && !peer->life) {
		lx_peer_is_self(peer);
		return;
	}
	if (peer->life && step->card->life != peer->life) {
		lx_lane_down(lane, LX_REFUSED, 0);
		return;
	}
	peer->alive_at = step->core->now;
	if (lane->remote_rail == LX_UNKNOWN_RAIL &&
	    !(lane = settle_contact(step)))
		return;
	lane->generation++;
	step->pipe->nonce = lx_core_random(step->core);
	lx_lane_attach(lane, step->pipe, LX_LANE_JOINING);
	if (!greet(step->pipe, LX_JOIN, LX_OK, lane, step->greeting->nonce))
		lx_lane_down(lane, LX_BROKEN, FI_ENOMEM);
}

static void take_welcome(const struct step *step)
{
	const struct lx_greeting *greeting = step->greeting;
	struct lx_lane *lane = step->pipe->lane;
	struct lx_peer *peer = lane->peer;

	if (step->cause == LX_WRONG_KEY || !is_proven(step, LX_WELCOME)) {
		lx_lane_down(lane, LX_WRONG_KEY, 0);
	} else if (step->cause == LX_FORGOTTEN ||
		   (step->cause == LX_OK && peer->state == LX_PEER_JOINED &&
		    greeting->sender_token != peer->remote_token)) {
		lx_peer_fail(peer, LX_FORGOTTEN);
	} else if (step->cause != LX_OK || !greeting->sender_token) {
		if (lx_before(lane->generation, greeting->lane.generation))
			lane->generation = greeting->lane.generation;
		lx_lane_down(lane, LX_CROSSED, 0);
	} else {
		join(peer, greeting);
		lx_lane_up(lane, step->core->now - lane->changed_at);
	}
}

/* The peer for a life that we do not know, which may have been sought. */
static struct lx_peer *newcomer(const struct step *step)
{
	struct lx_peer *other = lx_peer_in_place_of(step->core, step->card);

	if (other && !other->life)
		return other;
	if (other && other->life != step->core->card.life) {
		/*
		 * Either may be the earlier life. A live one will dial again.
		 */
		if (other->found_at >= step->pipe->accepted_at)
			return NULL;
		lx_peer_fail(other, LX_GONE);
	}
	return lx_peer_new(step->core, step->card->life);
}

/* The peer that a join comes from. Sets *cause if there is none. */
static struct lx_peer *peer_for(const struct step *step, enum lx_cause *cause)
{
	const struct lx_greeting *greeting = step->greeting;
	struct lx_peer *peer = lx_peer_by_life(step->core, step->card->life);

	*cause = LX_FORGOTTEN;
	if (greeting->receiver_token &&
	    (!peer || peer->token != greeting->receiver_token))
		return NULL;
	if (peer && peer->state == LX_PEER_JOINED &&
	    peer->remote_token != greeting->sender_token) {
		if (greeting->epoch < peer->remote_epoch)
			return NULL;
		lx_peer_fail(peer, LX_FORGOTTEN);
		peer = NULL;
	}
	*cause = LX_BROKEN;
	peer = peer ?: newcomer(step);
	if (!peer || peer->state != LX_PEER_SOUGHT)
		return peer;
	if (find(step, peer,
		 &step->card->rails[greeting->lane.sender_rail].addr)) {
		free_lanes(peer, true);
		return peer;
	}
	/* With no contact to dial, it would only fail what is posted to it. */
	if (TAILQ_EMPTY(&peer->lanes))
		lx_peer_fail(peer, LX_OK);
	return NULL;
}

/* When both sides dial one lane at once, the lower life has its way. */
static bool supersedes(const struct step *step, const struct lx_lane *lane)
{
	uint32_t generation = step->greeting->lane.generation;

	return lx_before(lane->generation, generation) ||
	       (lane->generation == generation && lane->state != LX_LANE_UP &&
		step->card->life < step->core->card.life);
}

static void turn_down(const struct step *step, enum lx_cause cause,
		      const struct lx_lane *lane)
{
	greet(step->pipe, LX_WELCOME, cause, lane, step->greeting->nonce);
	lx_pipe_refuse(step->pipe, cause, 0);
}

static void admit(const struct step *step, struct lx_lane *lane)
{
	struct lx_peer *peer = lane->peer;
	struct lx_pipe *pipe = step->pipe;
	struct lx_lane *other;

	if (lane->pipe)
		lx_lane_down_at_peer(lane, lane->generation, LX_CROSSED);
	if (lane->pipe)
		lx_lane_down(lane, LX_CROSSED, 0);
	TAILQ_FOREACH(other, &peer->lanes, sibling) {
		if (peer->state != LX_PEER_JOINED && other->rail->connected)
			other->dial_at = step->core->now + YIELD_TIME;
	}
	TAILQ_REMOVE(&step->core->unjoined, pipe, unjoined);
	lane->generation = step->greeting->lane.generation;
	lx_lane_attach(lane, pipe, LX_LANE_JOINING);
	join(peer, step->greeting);
	/* A joined peer with no proven lane could never be found dead. */
	lane->proven = true;
	if (greet(pipe, LX_WELCOME, LX_OK, lane, step->greeting->nonce))
		lx_lane_up(lane, step->core->now - pipe->accepted_at);
	else
		lx_lane_down(lane, LX_BROKEN, FI_ENOMEM);
}

static void take_join(const struct step *step)
{
	size_t remote = step->greeting->lane.sender_rail;
	struct lx_lane *lane = NULL;
	struct lx_peer *peer;
	enum lx_cause cause;

	if (!is_proven(step, LX_JOIN)) {
		step->core->stats.bad_packets++;
		turn_down(step, LX_WRONG_KEY, NULL);
		return;
	}
	peer = peer_for(step, &cause);
	if (peer && remote < peer->card->rail_count)
		lane = lane_for(step, peer, &peer->card->rails[remote].addr);
	if (!lane)
		turn_down(step, cause, NULL);
	else if (!supersedes(step, lane))
		turn_down(step, LX_CROSSED, lane);
	else
		admit(step, lane);
}

static bool is_well_formed(const struct step *step, size_t card_size)
{
	size_t rail;

	if (!step->greeting || !lx_card_valid(step->card, card_size))
		return false;
	rail = step->greeting->lane.sender_rail;
	return rail < step->card->rail_count &&
	       step->card->rails[rail].kind == step->pipe->rail->card.kind;
}

void lx_handshake_input(struct lx_pipe *pipe, struct lx_record *record)
{
	struct step step = { .pipe = pipe,
			     .core = pipe->rail->core,
			     .cause = record->detail };
	enum lx_record_type expected = LX_JOIN;

	if (pipe->lane)
		expected = pipe->lane->state == LX_LANE_DIALING ? LX_HELLO :
								  LX_WELCOME;
	step.greeting = lx_record_take(record, sizeof(*step.greeting));
	step.card = (const struct lx_card *) record->body;
	if (record->type != expected || !is_well_formed(&step, record->size) ||
	    (expected == LX_JOIN &&
	     (!step.greeting->sender_token ||
	      step.card->life == step.core->card.life))) {
		step.core->stats.bad_packets++;
		lx_pipe_refuse(pipe, LX_MALFORMED, 0);
	} else if (expected == LX_HELLO) {
		take_hello(&step);
	} else if (expected == LX_JOIN) {
		take_join(&step);
	} else {
		take_welcome(&step);
	}
}
