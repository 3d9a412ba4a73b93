/* Unexpected messages: whole ones, and the envelopes of offered ones. */
#include "linkx/core/op.h"

static bool is_offer(const struct lx_message *message)
{
	return message->flags & LX_OFFERED;
}

static struct lx_message *allocate(struct lx_core *core, size_t size)
{
	if (size <= LX_POOLED_PAYLOAD)
		return pool_get(&core->message_pool);
	return malloc(sizeof(struct lx_message) + size);
}

static void account(struct lx_message *message, uint64_t id)
{
	struct lx_peer *peer = message->peer;
	struct lx_core *core = peer->core;

	core->stats.unexpected++;
	if (is_offer(message)) {
		peer->guests++;
		peer_keyed_add(&core->offers_by_id, &message->by_id, id,
			       peer->token);
	} else {
		core->stats.unexpected_bytes += message->size;
		lx_grant_hold(peer, lx_message_cost(message->size));
	}
}

static enum lx_verdict drop_at_once(struct lx_peer *peer,
				    const struct lx_record *record)
{
	if (record->flags & LX_OFFERED &&
	    lx_reply(peer, record->id, LX_DISCARDED) != LX_TAKEN)
		return LX_DEFERRED;
	peer->core->stats.dropped++;
	return LX_TAKEN;
}

enum lx_verdict lx_message_keep(struct lx_peer *peer, struct peer_match *match,
				const struct lx_record *record,
				uint64_t deadline)
{
	struct lx_core *core = peer->core;
	uint64_t due = time_after(core->now, core->limits.unexpected_age);
	struct lx_message *message;

	if (unlikely(!core->limits.unexpected_age))
		return drop_at_once(peer, record);
	if (lx_peer_is_crowded(peer) ||
	    !(message = allocate(core, record->size)))
		return LX_DEFERRED;
	message->unexpected.tag = record->tag;
	message->unexpected.source = peer->addr;
	message->peer = peer;
	message->match = match;
	message->claim = 0;
	message->timer.place = TIMER_IDLE;
	message->arrived_at = core->now;
	message->deadline = deadline;
	message->data = record->data;
	message->size = record->size;
	message->flags = record->flags;
	message->cause = LX_OK;
	memcpy(message->body, record->body, record->size);
	peer_match_queue(match, &message->unexpected);
	TAILQ_INSERT_TAIL(&peer->messages, message, sibling);
	account(message, record->id);
	if (unlikely(MIN(due, deadline) != NEVER))
		timers_arm(&core->message_timers, &message->timer,
			   MIN(due, deadline));
	return LX_TAKEN;
}

struct lx_record lx_message_record(const struct lx_message *message)
{
	return (struct lx_record){
		.flags = message->flags,
		.tag = message->unexpected.tag,
		.data = message->data,
		.id = is_offer(message) ? message->by_id.key.tag : 0,
		.body = (const uint8_t *) message->body,
		.size = message->size,
	};
}

void lx_message_free(struct lx_message *message)
{
	struct lx_peer *peer = message->peer;
	struct lx_core *core = peer->core;

	if (likely(message->match))
		peer_match_dequeue(message->match, &message->unexpected);
	else
		handles_remove(&core->claims, message->claim);
	timers_disarm(&core->message_timers, &message->timer);
	TAILQ_REMOVE(&peer->messages, message, sibling);
	core->stats.unexpected--;
	if (is_offer(message)) {
		peer->guests--;
		peer_keyed_remove(&core->offers_by_id, &message->by_id);
	} else {
		core->stats.unexpected_bytes -= message->size;
		lx_grant_release(peer, lx_message_cost(message->size));
	}
	if (message->size <= LX_POOLED_PAYLOAD)
		pool_put(&core->message_pool, message);
	else
		free(message);
	if (unlikely(peer->departed))
		lx_peer_free_if_departed(peer);
}

bool lx_message_claim(struct lx_message *message)
{
	struct lx_core *core = message->peer->core;

	message->claim = handles_add(&core->claims, message);
	if (!message->claim)
		return false;
	peer_match_dequeue(message->match, &message->unexpected);
	message->match = NULL;
	/* It has matched, so only its sender's deadline still applies. */
	timers_disarm(&core->message_timers, &message->timer);
	if (message->deadline != NEVER)
		timers_arm(&core->message_timers, &message->timer,
			   message->deadline);
	return true;
}

bool lx_message_disown(struct lx_message *message)
{
	if (!is_offer(message) || message->cause != LX_OK)
		return true;
	return lx_reply(message->peer, message->by_id.key.tag, LX_DISCARDED) ==
	       LX_TAKEN;
}

void lx_message_void(struct lx_message *message, enum lx_cause cause)
{
	if (message->match)
		lx_message_free(message);
	else if (message->cause == LX_OK)
		message->cause = cause;
}

SIDE_PATH void lx_message_expire(struct lx_message *message)
{
	struct lx_core *core = message->peer->core;

	if (message->deadline <= core->now) {
		core->stats.expired++;
		lx_message_void(message, LX_EXPIRED_AT_PEER);
	} else if (lx_message_disown(message)) {
		core->stats.dropped++;
		lx_message_free(message);
	} else {
		timers_arm(&core->message_timers, &message->timer,
			   core->now + LX_TICK);
	}
}

enum lx_verdict lx_take_withdraw(struct lx_peer *peer, struct lx_record *record)
{
	struct lx_core *core = peer->core;
	struct peer_keyed *found;

	if (record->detail == LX_OK || record->detail == LX_UNKNOWN_SOURCE ||
	    record->detail >= LX_CAUSES)
		return LX_INVALID;
	found = peer_keyed_find(&core->pulls_by_id, record->tag, peer->token);
	if (found)
		lx_op_finish(core,
			     container_of(found, struct lx_op, pull.by_id),
			     record->detail);
	found = peer_keyed_find(&core->offers_by_id, record->tag, peer->token);
	if (found)
		lx_message_void(container_of(found, struct lx_message, by_id),
				record->detail);
	return LX_TAKEN;
}
