/* Decides which lanes a peer gets. Both sides come to the same answer. */
#include "linkx/core/peer.h"

/* Routed contacts wait, in case one on a shared subnet answers. */
#define ROUTED_DELAY (100 * MSEC)

bool lx_card_has_ip(const struct lx_card *card, const struct lx_netaddr *addr)
{
	for (size_t i = 0; i < card->rail_count; i++) {
		if (card->rails[i].kind != LX_RAIL_SHM &&
		    lx_netaddr_same_ip(&card->rails[i].addr, addr))
			return true;
	}
	return lx_netaddr_is_loopback(addr);
}

/* The connected rail on the address's subnet, or else any of its family. */
static struct lx_rail *rail_toward(const struct lx_core *core,
				   const struct lx_netaddr *addr)
{
	struct lx_rail *best = NULL;
	int best_score = 0;

	for (size_t i = 0; i < core->card.rail_count; i++) {
		struct lx_rail *rail = core->rails[i];
		const struct lx_netaddr *own = &rail->card.addr;
		int score = (own->family == addr->family) +
			    lx_netaddr_within(own, addr) +
			    lx_netaddr_same_ip(own, addr);

		if (rail->connected && score > best_score) {
			best = rail;
			best_score = score;
		}
	}
	return best;
}

bool lx_pair_contacts(struct lx_peer *peer, const struct lx_address *address)
{
	struct lx_core *core = peer->core;
	bool local = address->host == core->card.host, shared = false;
	struct lx_lane *lane;

	for (size_t i = 0; i < address->count; i++) {
		const struct lx_netaddr *addr = &address->contacts[i];
		struct lx_rail *rail = rail_toward(core, addr);

		/* Many hosts have the same address on a private bridge. */
		if (!rail || (address->life && !local &&
			      lx_card_has_ip(&core->card, addr)))
			continue;
		lane = lx_lane_new(peer, rail, LX_UNKNOWN_RAIL, addr);
		if (!lane)
			return false;
		/* On one host any contact will do, so the rest can wait. */
		lane->spare =
			local ? shared :
				!lx_netaddr_within(&rail->card.addr, addr);
		shared |= !lane->spare;
	}
	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (shared && lane->spare)
			lane->dial_at = core->now + ROUTED_DELAY;
	}
	return true;
}

typedef bool relation_fn(const struct lx_rail_card *,
			 const struct lx_rail_card *);

static bool share_family(const struct lx_rail_card *a,
			 const struct lx_rail_card *b)
{
	return a->kind == b->kind && a->addr.family == b->addr.family &&
	       !lx_netaddr_is_loopback(&a->addr) &&
	       !lx_netaddr_is_loopback(&b->addr);
}

static bool share_subnet(const struct lx_rail_card *a,
			 const struct lx_rail_card *b)
{
	return share_family(a, b) && lx_netaddr_within(&a->addr, &b->addr) &&
	       lx_netaddr_within(&b->addr, &a->addr);
}

/* A rail's place among its host's rails in the group, by address. */
static size_t place_in_group(const struct lx_card *card, size_t index,
			     relation_fn *related, size_t *count)
{
	const struct lx_rail_card *rail = &card->rails[index];
	size_t place = 0;

	*count = 1;
	for (size_t i = 0; i < card->rail_count; i++) {
		const struct lx_rail_card *other = &card->rails[i];

		if (i == index || !related(rail, other))
			continue;
		++*count;
		place += memcmp(other->addr.ip, rail->addr.ip,
				sizeof(rail->addr.ip)) < 0;
	}
	return place;
}

/* Within a group every rail gets a lane, and the smaller side is reused. */
static bool are_partners(const struct lx_peer *peer, size_t ours, size_t theirs,
			 relation_fn *related)
{
	const struct lx_card *card = &peer->core->card;
	size_t our_count, their_count, our_place, their_place;

	if (!related(&card->rails[ours], &peer->card->rails[theirs]) ||
	    lx_card_has_ip(card, &peer->card->rails[theirs].addr) ||
	    lx_card_has_ip(peer->card, &card->rails[ours].addr))
		return false;
	our_place = place_in_group(card, ours, related, &our_count);
	their_place = place_in_group(peer->card, theirs, related, &their_count);
	return our_place % their_count == their_place ||
	       their_place % our_count == our_place;
}

static bool has_lane(const struct lx_peer *peer, enum lx_rail_kind kind,
		     int nic)
{
	const struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (lane->remote_rail != LX_UNKNOWN_RAIL &&
		    lane->rail->card.kind == kind &&
		    (nic < 0 || (lane->rail->card.nic == nic &&
				 lane->rail->card.addr.family == 4)))
			return true;
	}
	return false;
}

enum pass {
	MEMORY,
	SAME_HOST,
	SUBNETS_V4,
	SUBNETS_V6,
	ROUTED,
};

static bool pairs_in_pass(const struct lx_peer *peer, enum pass pass,
			  size_t ours, size_t theirs)
{
	const struct lx_rail_card *a = &peer->core->card.rails[ours];
	const struct lx_rail_card *b = &peer->card->rails[theirs];

	if (a->kind != b->kind || (a->kind == LX_RAIL_SHM) != (pass == MEMORY))
		return false;
	switch (pass) {
	case MEMORY:
		/* shm crashes when one of two endpoints in a process closes. */
		return !memcmp(a->addr.ip, b->addr.ip, sizeof(a->addr.ip)) &&
		       peer->card->pid != peer->core->card.pid;
	case SAME_HOST:
		return lx_netaddr_same_ip(&a->addr, &b->addr);
	case SUBNETS_V4:
		return a->addr.family == 4 &&
		       are_partners(peer, ours, theirs, share_subnet);
	case SUBNETS_V6:
		/* A second lane on one interface would add no speed. */
		return a->addr.family == 6 &&
		       !has_lane(peer, a->kind, a->nic) &&
		       are_partners(peer, ours, theirs, share_subnet);
	default:
		return a->kind == LX_RAIL_TCP &&
		       are_partners(peer, ours, theirs, share_family);
	}
}

static bool run_pass(struct lx_peer *peer, enum pass pass)
{
	struct lx_core *core = peer->core;

	for (size_t ours = 0; ours < core->card.rail_count; ours++) {
		for (size_t theirs = 0; theirs < peer->card->rail_count;
		     theirs++) {
			const struct lx_rail_card *remote =
				&peer->card->rails[theirs];
			struct lx_lane *lane;

			if (!pairs_in_pass(peer, pass, ours, theirs))
				continue;
			lane = lx_lane_new(peer, core->rails[ours], theirs,
					   &remote->addr);
			if (!lane)
				return false;
			lane->spare =
				remote->standby || lane->rail->card.standby;
		}
	}
	return true;
}

bool lx_pair_rails(struct lx_peer *peer)
{
	if (!run_pass(peer, MEMORY))
		return false;
	/* Behind shm, the connection of first contact is enough. */
	if (has_lane(peer, LX_RAIL_SHM, -1))
		return true;
	if (peer->card->host == peer->core->card.host)
		return run_pass(peer, SAME_HOST);
	return run_pass(peer, SUBNETS_V4) && run_pass(peer, SUBNETS_V6) &&
	       (has_lane(peer, LX_RAIL_TCP, -1) || run_pass(peer, ROUTED));
}
