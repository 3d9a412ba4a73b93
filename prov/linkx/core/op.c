/* The beginning and the end of every operation. */
#include "linkx/core/op.h"

static struct lx_op_list *list_of(struct lx_core *core, struct lx_peer *peer)
{
	return peer ? &peer->ops : &core->undirected;
}

static void index_context(struct lx_core *core, struct lx_op *op)
{
	if (lx_op_is_guest(op) || op->released)
		return;
	peer_keyed_add(&core->ops_by_context, &op->by_context,
		       (uintptr_t) op->request.context, 0);
	op->indexed = true;
}

static void use_copy(struct lx_op *op, size_t len)
{
	op->copy_iov = (struct iovec){ op->copy, len };
	op->request.source = (struct span){ &op->copy_iov, 1, len };
}

/* Makes the request stand on its own. Only an atomic has both spans. */
static bool keep_request(struct lx_op *op, const struct lx_request *request)
{
	struct lx_request *kept = &op->request;
	struct span *span = &kept->sink;

	*kept = *request;
	if (request->source.len && request->flags & (FI_INJECT | FI_ATOMIC)) {
		op->copy = malloc(request->source.len);
		if (!op->copy)
			return false;
		span_read(&request->source, 0, op->copy, request->source.len);
		use_copy(op, request->source.len);
	} else if (request->source.len) {
		span = &kept->source;
	}
	for (size_t i = 0; i < span->count; i++)
		op->iov[i] = span->iov[i];
	span->iov = op->iov;
	for (size_t i = 0; i < request->target_count; i++)
		op->targets[i] = request->targets[i];
	kept->targets = op->targets;
	return true;
}

struct lx_op *lx_op_new(struct lx_core *core, struct lx_peer *peer,
			const struct lx_request *request)
{
	struct lx_op *op = pool_get(&core->op_pool);

	if (unlikely(!op))
		return NULL;
	memset(&op->peer, 0,
	       offsetof(struct lx_op, timer) - offsetof(struct lx_op, peer));
	op->timer.place = TIMER_IDLE;
	op->posted_at = core->now;
	if (unlikely(!keep_request(op, request))) {
		pool_put(&core->op_pool, op);
		return NULL;
	}
	op->peer = peer;
	TAILQ_INSERT_TAIL(list_of(core, peer), op, sibling);
	if (lx_op_is_guest(op))
		peer->guests++;
	else if (unlikely(core->cancels))
		index_context(core, op);
	if (unlikely(request->deadline))
		lx_op_set_deadline(core, op, request->deadline);
	return op;
}

void lx_op_move(struct lx_core *core, struct lx_op *op, struct lx_peer *peer)
{
	TAILQ_REMOVE(list_of(core, op->peer), op, sibling);
	op->peer = peer;
	TAILQ_INSERT_TAIL(list_of(core, peer), op, sibling);
}

SIDE_PATH void lx_op_set_deadline(struct lx_core *core, struct lx_op *op,
				  uint64_t deadline)
{
	if (deadline == NEVER)
		timers_disarm(&core->op_timers, &op->timer);
	else
		timers_arm(&core->op_timers, &op->timer, deadline);
}

static void let_go(struct lx_core *core, struct lx_op *op)
{
	timers_disarm(&core->op_timers, &op->timer);
	if (unlikely(op->indexed))
		peer_keyed_remove(&core->ops_by_context, &op->by_context);
	op->indexed = false;
	while (op->region_count)
		op->regions[--op->region_count]->users--;
	if (op->copy)
		free(op->copy);
	op->copy = NULL;
	if (lx_op_is_guest(op)) {
		op->peer->guests--;
	} else if (op->cost && op->request.type != LX_OP_RECV) {
		op->peer->tx_used -= op->cost;
		core->stats.pending_sends--;
	}
	op->cost = 0;
}

void lx_op_free(struct lx_core *core, struct lx_op *op)
{
	let_go(core, op);
	TAILQ_REMOVE(list_of(core, op->peer), op, sibling);
	pool_put(&core->op_pool, op);
}

/* After this nothing touches the operation's buffers. */
static void stop(struct lx_core *core, struct lx_op *op, bool revoke)
{
	switch (op->stage) {
	case LX_OP_POSTED:
		lx_receive_stop(core, op);
		break;
	case LX_OP_QUEUED:
	case LX_OP_AWAITED:
		lx_offer_close(op, revoke);
		lx_transmit_stop(op);
		break;
	case LX_OP_PULLING:
		lx_pull_stop(op);
		if (op->request.type == LX_OP_READ)
			lx_transmit_stop(op);
		break;
	}
	op->stage = LX_OP_NEW;
}

/* Returns false for a multi-receive buffer that its last part will free. */
static bool report(struct lx_core *core, struct lx_op *op, enum lx_cause cause)
{
	struct lx_outcome outcome = { .cause = cause, .peer = op->peer };

	if (unlikely(op->children)) {
		op->cause = cause;
		op->released = true;
		let_go(core, op);
		lx_op_move(core, op, NULL);
		return false;
	}
	if (op->request.type == LX_OP_RECV)
		lx_receive_report(core, op, cause);
	else if (lx_op_is_guest(op))
		lx_serve_report(core, op, cause);
	else
		lx_report(core, &op->request, &outcome);
	return true;
}

void lx_op_finish(struct lx_core *core, struct lx_op *op, enum lx_cause cause)
{
	stop(core, op, false);
	if (report(core, op, cause))
		lx_op_free(core, op);
}

/* An ended operation becomes its own notice, so that ending needs no memory. */
static void become_notice(struct lx_core *core, struct lx_op *op,
			  enum lx_op_type type, uint64_t id,
			  enum lx_cause cause)
{
	let_go(core, op);
	op->request = (struct lx_request){ .type = type, .tag = id };
	op->offered = false;
	op->peer->guests++;
	lx_reply_queue(op, lx_cause_for_peer(cause));
}

void lx_op_end(struct lx_core *core, struct lx_op *op, enum lx_cause cause)
{
	enum lx_op_type notice = LX_OP_REPLY;
	uint64_t id = 0;

	if (op->stage == LX_OP_PULLING) {
		id = op->pull.by_id.key.tag;
	} else if (op->request.type == LX_OP_SERVE_READ && !op->id) {
		id = op->request.tag;
	} else if (op->offered && op->request.type != LX_OP_READ) {
		notice = LX_OP_WITHDRAW;
		id = op->id;
	}
	stop(core, op, true);
	if (!report(core, op, cause))
		return;
	if (id)
		become_notice(core, op, notice, id, cause);
	else
		lx_op_free(core, op);
}

void lx_op_expire(struct lx_core *core, struct lx_op *op)
{
	core->stats.expired++;
	/* The owner of a deadline keeps it by its own clock. */
	if (op->stage == LX_OP_PULLING && op->pull.peer_deadline <= core->now)
		lx_op_finish(core, op, LX_EXPIRED_AT_PEER);
	else
		lx_op_end(core, op, LX_EXPIRED);
}

struct lx_op *lx_reply_new(struct lx_peer *peer, uint64_t id, size_t size)
{
	struct lx_request request = { .type = LX_OP_REPLY, .tag = id };
	struct lx_op *op;

	if (lx_peer_is_crowded(peer))
		return NULL;
	op = lx_op_new(peer->core, peer, &request);
	if (!op || !size)
		return op;
	op->copy = malloc(size);
	if (!op->copy) {
		lx_op_free(peer->core, op);
		return NULL;
	}
	use_copy(op, size);
	return op;
}

void lx_reply_queue(struct lx_op *op, enum lx_cause cause)
{
	op->cause = cause;
	lx_transmit_queue(op);
	lx_peer_schedule(op->peer);
}

SIDE_PATH enum lx_verdict lx_reply(struct lx_peer *peer, uint64_t id,
				   enum lx_cause cause)
{
	struct lx_op *op = lx_reply_new(peer, id, 0);

	if (!op)
		return LX_DEFERRED;
	lx_reply_queue(op, cause);
	return LX_TAKEN;
}

static void index_contexts(struct lx_core *core)
{
	struct lx_peer *peer;
	struct lx_op *op;

	core->cancels = true;
	TAILQ_FOREACH(op, &core->undirected, sibling)
		index_context(core, op);
	TAILQ_FOREACH(peer, &core->peers, sibling) {
		TAILQ_FOREACH(op, &peer->ops, sibling)
			index_context(core, op);
	}
}

int lx_core_cancel(struct lx_core *core, void *context)
{
	struct peer_keyed *found;
	struct lx_op *op;

	if (!core->cancels)
		index_contexts(core);
	found = peer_keyed_find(&core->ops_by_context, (uintptr_t) context, 0);
	if (!found)
		return -FI_ENOENT;
	op = container_of(found, struct lx_op, by_context);
	if (core->limits.finish_matched && op->stage == LX_OP_PULLING &&
	    op->request.flags & FI_TAGGED)
		return 0;
	core->stats.cancelled++;
	lx_op_end(core, op, LX_CANCELLED);
	return 0;
}
