/* Ties the entries of the address vector to peers, as either comes and goes. */
#include "linkx/core/op.h"

static bool make_slot(struct lx_core *core, fi_addr_t addr)
{
	size_t old = core->peers_by_addr_size, size = MAX(2 * old, addr + 1);
	uint64_t *slots;

	if (addr < old)
		return true;
	slots = reallocarray(core->peers_by_addr, size, sizeof(*slots));
	if (!slots)
		return false;
	memset(slots + old, 0, (size - old) * sizeof(*slots));
	core->peers_by_addr = slots;
	core->peers_by_addr_size = size;
	return true;
}

static void bind_to(struct lx_peer *peer, fi_addr_t addr)
{
	struct lx_message *message;

	if (peer->state != LX_PEER_GONE)
		peer->core->peers_by_addr[addr] = peer->token;
	if (peer->addr != FI_ADDR_NOTAVAIL)
		return;
	peer->addr = addr;
	TAILQ_REMOVE(&peer->core->strangers, peer, stranger_link);
	TAILQ_FOREACH(message, &peer->messages, sibling) {
		if (message->match)
			peer_match_set_source(message->match,
					      &message->unexpected, addr);
	}
}

/* Each address that may stand for the card's owner, the surest first. */
static bool nth_address(const struct lx_core *core, const struct lx_card *card,
			size_t n, struct lx_address *address)
{
	const struct lx_rail_card *rail;
	const char *why;

	*address = (struct lx_address){ .life = card->life };
	if (n == 0)
		return true;
	if (n == 1) {
		lx_address_decode(address, card->name, &why);
	} else {
		rail = &card->rails[n - 2];
		*address = (struct lx_address){ .count = 1,
						.contacts = { rail->addr } };
		if (rail->kind != LX_RAIL_TCP)
			return false;
	}
	/* From here, another host's loopback or bridge address means us. */
	return !address->life &&
	       (card->host == core->card.host ||
		!lx_card_has_ip(&core->card, address->contacts));
}

static fi_addr_t addr_of(const struct lx_core *core, const struct lx_card *card)
{
	fi_addr_t addr = FI_ADDR_NOTAVAIL;
	struct lx_address address;

	for (size_t n = 0; n < card->rail_count + 2 && addr == FI_ADDR_NOTAVAIL;
	     n++) {
		if (nth_address(core, card, n, &address))
			addr = lx_directory_find(core->directory, &address);
	}
	return addr;
}

static bool answers_to(const struct lx_core *core, const struct lx_card *card,
		       const struct lx_address *address)
{
	struct lx_address own;

	if (address->life)
		return card->life == address->life;
	for (size_t n = 1; n < card->rail_count + 2; n++) {
		if (nth_address(core, card, n, &own) &&
		    lx_address_same(&own, address))
			return true;
	}
	return false;
}

struct lx_peer *lx_peer_in_place_of(const struct lx_core *core,
				    const struct lx_card *card)
{
	return lx_peer_at(core, addr_of(core, card));
}

void lx_peer_bind(struct lx_peer *peer)
{
	fi_addr_t addr;

	if (peer->addr != FI_ADDR_NOTAVAIL)
		return;
	addr = addr_of(peer->core, peer->card);
	if (addr != FI_ADDR_NOTAVAIL && !lx_peer_at(peer->core, addr))
		bind_to(peer, addr);
}

static struct lx_peer *self_of(struct lx_core *core)
{
	struct lx_peer *self = lx_peer_by_life(core, core->card.life);

	if (self)
		return self;
	self = lx_peer_new(core, core->card.life);
	if (self && !lx_loop_join(self)) {
		lx_peer_fail(self, LX_BROKEN);
		return NULL;
	}
	return self;
}

static struct lx_peer *contact(struct lx_core *core,
			       const struct lx_address *address)
{
	struct lx_peer *peer = lx_peer_new(core, address->life);

	if (!peer)
		return NULL;
	lx_peer_name(peer, address);
	if (!lx_pair_contacts(peer, address)) {
		lx_peer_fail(peer, LX_BROKEN);
		return NULL;
	}
	/* Dialling needs the real time, which the next poll has. */
	timers_arm(&core->peer_timers, &peer->timer, core->now);
	return peer;
}

SIDE_PATH int lx_peer_seek(struct lx_core *core, fi_addr_t addr,
			   struct lx_peer **peer)
{
	const struct lx_entry *entry =
		lx_directory_entry(core->directory, addr);
	struct lx_address address;

	if (!entry)
		return -FI_EINVAL;
	lx_entry_decode(entry, &address);
	if (answers_to(core, &core->card, &address))
		*peer = self_of(core);
	else if (!(*peer = lx_peer_by_life(core, address.life)))
		*peer = contact(core, &address);
	if (!*peer)
		return -FI_ENOMEM;
	/* The slot still holds the token of a peer that has failed. */
	(*peer)->known_down = core->peers_by_addr[addr];
	bind_to(*peer, addr);
	return 0;
}

SIDE_PATH fi_addr_t lx_peer_main_addr(struct lx_peer *peer, fi_addr_t alias)
{
	bind_to(peer, alias);
	return peer->addr;
}

void lx_peer_merge(struct lx_peer *sought, struct lx_peer *into)
{
	struct lx_core *core = sought->core;
	struct lx_op *op;

	if (sought->addr != FI_ADDR_NOTAVAIL)
		bind_to(into, sought->addr);
	while ((op = TAILQ_FIRST(&sought->ops))) {
		if (op->stage == LX_OP_POSTED) {
			lx_op_move(core, op, into);
			lx_receive_redirect(core, op);
			continue;
		}
		lx_transmit_stop(op);
		lx_op_move(core, op, into);
		into->tx_used += op->cost;
		lx_transmit_queue(op);
	}
	lx_peer_schedule(into);
	lx_peer_fail(sought, LX_OK);
}

void lx_peer_is_self(struct lx_peer *sought)
{
	struct lx_peer *self = self_of(sought->core);

	if (self)
		lx_peer_merge(sought, self);
	else
		lx_peer_fail(sought, LX_BROKEN);
}

/* One that is still sought has only the contact of a removed entry. */
static bool is_at(const struct lx_peer *peer, const struct lx_address *address)
{
	const struct lx_lane *lane = TAILQ_FIRST(&peer->lanes);

	if (peer->card)
		return answers_to(peer->core, peer->card, address);
	return !peer->life && lane &&
	       lx_address_same(address, &(struct lx_address){
						.contacts = { lane->addr } });
}

static void bind_stranger(struct lx_peer *peer, fi_addr_t addr)
{
	struct lx_peer *rival = lx_peer_at(peer->core, addr), *ended = rival;

	bind_to(peer, addr);
	if (!rival || peer->departed)
		return;
	/* What waits for the one that is sought must go before any new send. */
	if (!rival->card || !peer->card) {
		lx_peer_merge(rival->card ? peer : rival,
			      rival->card ? rival : peer);
		return;
	}
	/* Of two lives at one address, the one found first has ended. */
	if (rival->found_at > peer->found_at) {
		bind_to(rival, addr);
		ended = peer;
	}
	lx_peer_fail(ended, LX_GONE);
}

static void bind_strangers(struct lx_core *core, fi_addr_t addr,
			   const struct lx_address *address)
{
	struct lx_peer *peer, *next;

	TAILQ_FOREACH_SAFE(peer, &core->strangers, stranger_link, next) {
		if (is_at(peer, address))
			bind_stranger(peer, addr);
	}
}

int lx_core_address_added(struct lx_core *core, fi_addr_t addr,
			  const struct lx_address *address)
{
	struct lx_peer *peer = lx_peer_by_life(core, address->life);

	if (!make_slot(core, addr))
		return -FI_ENOMEM;
	if (lx_peer_at(core, addr))
		return 0;
	if (!address->life || !TAILQ_EMPTY(&core->departed))
		bind_strangers(core, addr, address);
	if (peer)
		bind_to(peer, addr);
	return 0;
}

/*
 * The peer itself stays, to deliver what was injected or reported complete.
 * Returns whether all its waiting senders could be told.
 */
static bool unbind(struct lx_peer *peer)
{
	bool told = true;
	struct lx_message *message, *next_message;
	struct lx_op *op, *next_op;

	TAILQ_FOREACH_SAFE(op, &peer->ops, sibling, next_op) {
		if (!lx_op_is_guest(op) && !lx_op_is_injected(op))
			lx_op_end(peer->core, op, LX_REMOVED);
	}
	peer->addr = FI_ADDR_NOTAVAIL;
	TAILQ_INSERT_TAIL(&peer->core->strangers, peer, stranger_link);
	TAILQ_FOREACH_SAFE(message, &peer->messages, sibling, next_message) {
		if (!message->match)
			continue;
		told &= lx_message_disown(message);
		lx_message_free(message);
	}
	return told;
}

void lx_core_address_removed(struct lx_core *core, fi_addr_t addr)
{
	struct lx_peer *peer = lx_peer_at(core, addr), *next;

	/* Waiting senders must hear, and giving the peer up needs no memory. */
	if (peer && peer->addr == addr &&
	    (!unbind(peer) ||
	     (peer->state == LX_PEER_SOUGHT && TAILQ_EMPTY(&peer->ops))))
		lx_peer_fail(peer, LX_REMOVED);
	if (addr < core->peers_by_addr_size)
		core->peers_by_addr[addr] = 0;
	TAILQ_FOREACH_SAFE(peer, &core->departed, sibling, next) {
		if (peer->addr == addr)
			unbind(peer);
	}
}
