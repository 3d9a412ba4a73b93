/*
 * Bounds the bytes of unexpected messages. A receiver grants each peer a
 * window, and counts grants against its limit as if they were already spent.
 * A sender with too little asks once, and then offers instead.
 */
#include "linkx/core/peer.h"

#define FIRST_WINDOW (160 * KIB)
#define LARGEST_WINDOW (4 * MIB)

static size_t first_window(const struct lx_core *core)
{
	return MIN(FIRST_WINDOW,
		   core->limits.unexpected_bytes / (4 * core->stats.peers));
}

static bool call(struct lx_peer *peer, uint32_t wanted, uint32_t returned)
{
	struct lx_credit_call body = { wanted, returned };
	uint8_t *to = lx_stream_append(
		peer,
		&(struct lx_record){ .type = LX_CREDIT, .size = sizeof(body) });

	if (to)
		memcpy(to, &body, sizeof(body));
	return to;
}

SIDE_PATH enum lx_credit_answer lx_credit_ask(struct lx_peer *peer, size_t cost)
{
	struct lx_credit *credit = &peer->credit;

	if (credit->asking &&
	    lx_before(credit->asking_seq, peer->stream.acked)) {
		credit->asking = false;
		credit->starved = true;
	}
	if (credit->starved)
		return LX_CREDIT_DENIED;
	if (!credit->asking && call(peer, cost, 0)) {
		credit->asking = true;
		credit->asking_seq = peer->stream.next_seq;
		peer->stream.want_ack = true;
		lx_stream_flush(peer);
	}
	return LX_CREDIT_ASKING;
}

bool lx_credit_is_spare(const struct lx_peer *peer)
{
	return lx_credit_left(&peer->credit) > FIRST_WINDOW;
}

void lx_credit_return(struct lx_peer *peer)
{
	size_t left = lx_credit_left(&peer->credit);

	if (call(peer, 0, left)) {
		peer->credit.spent += left;
		peer->stream.want_ack = true;
		lx_stream_flush(peer);
	}
}

/* What the limit allows the peer, with a share left for a newcomer. */
static size_t room_for(const struct lx_peer *peer)
{
	const struct lx_core *core = peer->core;
	size_t limit = core->limits.unexpected_bytes;
	size_t share = limit / (core->holders + !peer->grant.held + 1);
	size_t has = peer->grant.held + lx_grant_left(&peer->grant);

	if (has >= share || core->committed >= limit)
		return 0;
	return MIN(share - has, (limit - core->committed) / 2);
}

SIDE_PATH static void top_up(struct lx_peer *peer, size_t least)
{
	struct lx_grant *grant = &peer->grant;
	size_t left = lx_grant_left(grant), more;

	if (!grant->window)
		grant->window = first_window(peer->core);
	if (left >= grant->window)
		return;
	more = MIN(grant->window - left, room_for(peer));
	if (!more || more < least)
		return;
	grant->limit += more;
	peer->core->committed += more;
	peer->ack_owed = true;
	/*
	 * Without traffic the other way, news of it must not wait for a tick.
	 */
	if (grant->limit - grant->told >= grant->window / 2) {
		peer->ack_urgent = true;
		lx_peer_schedule(peer);
	}
}

void lx_grant_renew(struct lx_peer *peer)
{
	struct lx_grant *grant = &peer->grant;

	if (lx_grant_left(grant) <= grant->window - grant->window / 8)
		top_up(peer, grant->window / 8);
}

bool lx_grant_call(struct lx_peer *peer, const struct lx_credit_call *call)
{
	struct lx_grant *grant = &peer->grant;

	if (call->returned > lx_grant_left(grant))
		return false;
	lx_grant_spend(peer, call->returned);
	grant->window = call->returned ? 0 :
					 MIN(2 * (grant->window + call->wanted),
					     LARGEST_WINDOW);
	top_up(peer, 0);
	return true;
}

void lx_grant_hold(struct lx_peer *peer, size_t cost)
{
	peer->core->holders += !peer->grant.held;
	peer->grant.held += cost;
	peer->core->committed += cost;
}

void lx_grant_release(struct lx_peer *peer, size_t cost)
{
	peer->grant.held -= cost;
	peer->core->holders -= !peer->grant.held;
	peer->core->committed -= cost;
	if (peer->state == LX_PEER_JOINED)
		lx_grant_renew(peer);
}

void lx_grant_revoke(struct lx_peer *peer)
{
	lx_grant_spend(peer, lx_grant_left(&peer->grant));
}
