/* Receives, and their meeting with messages. */
#include "linkx/core/op.h"

static struct peer_match *match_of(const struct lx_request *request)
{
	return lx_port_match(request->port, request->flags & FI_TAGGED);
}

static void note_envelope(struct lx_request *request,
			  const struct lx_record *record)
{
	request->tag = record->tag;
	request->data = record->data;
	if (record->flags & LX_HAS_DATA)
		request->flags |= FI_REMOTE_CQ_DATA;
}

void lx_receive_stop(struct lx_core *core, struct lx_op *op)
{
	peer_match_unpost(match_of(&op->request), &op->posted);
	op->request.port->room++;
	core->stats.posted_receives--;
	op->stage = LX_OP_NEW;
}

/*
 * The release rides on the last part's completion. A message that never came is
 * its sender's failure, and an error here would pass for the buffer's end.
 */
static void report_part(struct lx_core *core, struct lx_op *op,
			const struct lx_outcome *outcome)
{
	struct lx_op *parent = op->parent;
	bool last = !--parent->children && parent->released;
	bool came = outcome->cause == LX_OK || outcome->cause == LX_TRUNCATED;

	op->parent = NULL;
	if (last && parent->cause == LX_OK && came) {
		op->request.flags |= FI_MULTI_RECV | FI_COMPLETION;
		lx_port_unreserve(parent->request.port);
		parent->request.port = NULL;
	}
	if (came)
		lx_report(core, &op->request, outcome);
	else
		lx_port_unreserve(op->request.port);
	if (last)
		lx_op_finish(core, parent, parent->cause);
}

void lx_receive_report(struct lx_core *core, struct lx_op *op,
		       enum lx_cause cause)
{
	struct lx_request *request = &op->request;
	struct lx_outcome outcome = { .cause = cause, .peer = op->peer };

	if (likely(cause == LX_OK)) {
		outcome.len = MIN(op->len, request->sink.len);
		outcome.olen = op->len - outcome.len;
		if (unlikely(outcome.olen))
			outcome.cause = LX_TRUNCATED;
	}
	if (unlikely(request->flags & FI_MULTI_RECV)) {
		request->flags |= FI_COMPLETION | FI_DISCARD;
		outcome.len = outcome.olen = 0;
		outcome.cause = cause;
	} else if (request->sink.count) {
		outcome.buf = request->sink.iov[0].iov_base;
	}
	if (unlikely(op->parent))
		report_part(core, op, &outcome);
	else
		lx_report(core, request, &outcome);
}

/* Cuts the next message's place out of a multi-receive buffer, or fails. */
SIDE_PATH static struct lx_op *carve(struct lx_core *core, struct lx_op *buffer,
				     size_t len)
{
	struct lx_request request = buffer->request;
	struct iovec *rest = buffer->iov;
	struct iovec place = { rest->iov_base, MIN(len, rest->iov_len) };
	struct lx_op *part;

	request.flags &= ~(FI_MULTI_RECV | FI_LINKX_TIMED);
	request.sink = span_of(&place, 1);
	request.deadline = 0;
	if (!lx_port_reserve(request.port))
		return NULL;
	part = lx_op_new(core, NULL, &request);
	if (!part) {
		lx_port_unreserve(request.port);
		return NULL;
	}
	part->parent = buffer;
	buffer->children++;
	rest->iov_base = (char *) rest->iov_base + place.iov_len;
	rest->iov_len -= place.iov_len;
	if (rest->iov_len < MAX(request.port->min_multi_recv, 1))
		lx_op_finish(core, buffer, LX_OK);
	return part;
}

/* The operation that takes a message of len bytes on this receive's behalf. */
static struct lx_op *taker_for(struct lx_core *core, struct lx_op *op,
			       size_t len)
{
	if (unlikely(op->request.flags & FI_MULTI_RECV))
		return carve(core, op, len);
	if (op->stage == LX_OP_POSTED)
		lx_receive_stop(core, op);
	return op;
}

static void deliver(struct lx_peer *peer, struct lx_op *op,
		    const struct lx_record *record, uint64_t deadline)
{
	struct lx_core *core = peer->core;

	note_envelope(&op->request, record);
	op->len = lx_record_payload(record);
	if (op->peer != peer)
		lx_op_move(core, op, peer);
	if (likely(!(record->flags & LX_OFFERED))) {
		span_write(&op->request.sink, 0, record->body,
			   MIN(op->len, op->request.sink.len));
		lx_op_finish(core, op, LX_OK);
		return;
	}
	if (!(op->request.flags & FI_LINKX_TIMED))
		lx_op_set_deadline(core, op,
				   time_after(core->now, core->limits.timeout));
	lx_pull_start(op, record, deadline);
}

static enum lx_verdict place(struct lx_peer *peer,
			     const struct lx_record *record, uint64_t deadline)
{
	struct peer_match *match =
		lx_port_match(&peer->core->rx_ports[record->context],
			      record->flags & LX_HAS_TAG);
	struct peer_posted *posted =
		peer_match_find_posted(match, peer->addr, record->tag);
	struct lx_op *op;

	if (!posted)
		return lx_message_keep(peer, match, record, deadline);
	op = taker_for(peer->core, container_of(posted, struct lx_op, posted),
		       lx_record_payload(record));
	if (unlikely(!op))
		return LX_DEFERRED;
	deliver(peer, op, record, deadline);
	return LX_TAKEN;
}

/* A whole message whose sender waits to hear that it is here. */
SIDE_PATH static enum lx_verdict place_confirmed(struct lx_peer *peer,
						 const struct lx_record *record)
{
	struct lx_op *reply = lx_reply_new(peer, record->id, 0);
	uint64_t dropped = peer->core->stats.dropped;

	if (!reply)
		return LX_DEFERRED;
	if (place(peer, record, NEVER) != LX_TAKEN) {
		lx_op_free(peer->core, reply);
		return LX_DEFERRED;
	}
	lx_reply_queue(reply, dropped == peer->core->stats.dropped ?
				      LX_OK :
				      LX_DISCARDED);
	return LX_TAKEN;
}

static enum lx_verdict route(struct lx_peer *peer, struct lx_record *record)
{
	uint64_t deadline = NEVER;

	if (unlikely(record->context >= peer->core->open_rx_ports))
		return lx_reply(peer, record->id, LX_BAD_CONTEXT);
	if (unlikely(record->flags & LX_HAS_TIME)) {
		deadline = lx_peer_deadline(peer, record);
		if (deadline <= peer->core->now) {
			peer->core->stats.expired++;
			return LX_TAKEN;
		}
	}
	if (record->id && !(record->flags & LX_OFFERED))
		return place_confirmed(peer, record);
	return place(peer, record, deadline);
}

enum lx_verdict lx_take_message(struct lx_peer *peer, struct lx_record *record)
{
	size_t cost = lx_message_cost(record->size);
	enum lx_verdict verdict;

	if (record->flags & LX_OFFERED)
		return lx_record_offer(record) ? route(peer, record) :
						 LX_INVALID;
	if (unlikely(cost > lx_grant_left(&peer->grant)))
		return LX_INVALID;
	verdict = route(peer, record);
	if (likely(verdict == LX_TAKEN))
		lx_grant_spend(peer, cost);
	return verdict;
}

/* Skips what has expired since the timers last ran. */
static struct lx_message *find_message(struct lx_core *core,
				       const struct lx_request *request)
{
	struct peer_unexpected *found;

	while ((found = peer_match_find_unexpected(match_of(request),
						   request->addr, request->tag,
						   request->ignore))) {
		struct lx_message *message =
			container_of(found, struct lx_message, unexpected);

		if (likely(message->deadline > core->now))
			return message;
		lx_message_expire(message);
	}
	return NULL;
}

static void consume(struct lx_op *op, struct lx_message *message)
{
	struct lx_record record = lx_message_record(message);
	struct lx_peer *peer = message->peer;

	if (likely(message->cause == LX_OK)) {
		deliver(peer, op, &record, message->deadline);
	} else {
		lx_op_move(peer->core, op, peer);
		lx_op_finish(peer->core, op, message->cause);
	}
	lx_message_free(message);
}

/* Returns whether the receive has room left for more. */
SIDE_PATH static bool consume_unexpected(struct lx_core *core, struct lx_op *op,
					 struct lx_message *message)
{
	for (; message; message = find_message(core, &op->request)) {
		struct lx_record record = lx_message_record(message);
		struct lx_op *taker =
			taker_for(core, op, lx_record_payload(&record));
		bool full = taker == op || op->released;

		/* Releasing the buffer early loses nothing. */
		if (!taker) {
			lx_op_finish(core, op, LX_OK);
			return false;
		}
		consume(taker, message);
		if (full)
			return false;
	}
	return true;
}

static int post(struct lx_core *core, struct lx_op *op)
{
	const struct lx_request *request = &op->request;
	struct lx_peer *peer = op->peer;
	int ret;

	if (request->addr != FI_ADDR_UNSPEC && unlikely(!peer)) {
		ret = lx_peer_seek(core, request->addr, &peer);
		if (ret)
			return ret;
		lx_op_move(core, op, peer);
	}
	op->posted.tag = request->tag;
	op->posted.ignore = request->ignore;
	op->posted.source = request->addr;
	peer_match_post(match_of(request), &op->posted);
	op->stage = LX_OP_POSTED;
	request->port->room--;
	core->stats.posted_receives++;
	if (peer && unlikely(!peer->watched))
		lx_peer_stir(peer);
	return 0;
}

void lx_receive_redirect(struct lx_core *core, struct lx_op *op)
{
	lx_receive_stop(core, op);
	op->request.addr = op->peer->addr;
	if (consume_unexpected(core, op, find_message(core, &op->request)) &&
	    post(core, op))
		lx_op_finish(core, op, LX_CANCELLED);
}

SIDE_PATH static int peek(struct lx_core *core, struct lx_request *request,
			  struct lx_message *message)
{
	struct lx_outcome outcome = { .cause = LX_NO_MESSAGE };
	struct lx_record record;

	request->flags |= FI_COMPLETION;
	if (!message) {
		lx_report(core, request, &outcome);
		return 0;
	}
	record = lx_message_record(message);
	outcome = (struct lx_outcome){ .peer = message->peer,
				       .len = lx_record_payload(&record) };
	if (request->flags & FI_DISCARD) {
		if (!lx_message_disown(message))
			return -FI_ENOMEM;
	} else if (request->flags & FI_CLAIM) {
		if (!lx_message_claim(message))
			return -FI_ENOMEM;
		memcpy(request->context, &message->claim,
		       sizeof(message->claim));
	}
	note_envelope(request, &record);
	lx_report(core, request, &outcome);
	if (request->flags & FI_DISCARD)
		lx_message_free(message);
	return 0;
}

static struct lx_message *find_claimed(struct lx_core *core,
				       const void *context)
{
	uint64_t claim;

	memcpy(&claim, context, sizeof(claim));
	return handles_find(&core->claims, claim);
}

static int receive(struct lx_core *core, const struct lx_request *request,
		   struct lx_peer *peer)
{
	bool claimed = (request->flags & (FI_CLAIM | FI_PEEK)) == FI_CLAIM;
	struct lx_message *message =
		unlikely(claimed) ? find_claimed(core, request->context) :
				    find_message(core, request);
	struct lx_op *op;
	int ret;

	if (unlikely(claimed && !message))
		return -FI_EINVAL;
	if (unlikely(request->flags & (FI_PEEK | FI_DISCARD))) {
		struct lx_request copy = *request;

		return peek(core, &copy, message);
	}
	if (unlikely(!request->port->room) && !message)
		return -FI_EAGAIN;
	op = lx_op_new(core, peer, request);
	if (unlikely(!op))
		return -FI_ENOMEM;
	if (message && !consume_unexpected(core, op, message))
		return 0;
	ret = request->port->room ? post(core, op) : -FI_EAGAIN;
	if (unlikely(ret) && message) {
		lx_op_finish(core, op, LX_OK);
		return 0;
	}
	if (unlikely(ret))
		lx_op_free(core, op);
	return ret;
}

int lx_core_receive(struct lx_core *core, const struct lx_request *request)
{
	struct lx_peer *peer = lx_peer_at(core, request->addr);
	struct lx_request aliased;
	int ret;

	if (peer && unlikely(peer->addr != request->addr)) {
		aliased = *request;
		aliased.addr = lx_peer_main_addr(peer, request->addr);
		request = &aliased;
	}
	if (unlikely(!lx_port_reserve(request->port)))
		return -FI_ENOMEM;
	ret = receive(core, request, peer);
	if (unlikely(ret))
		lx_port_unreserve(request->port);
	return ret;
}
