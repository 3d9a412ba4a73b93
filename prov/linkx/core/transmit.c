/* Sends, reads, writes, atomics and replies: from the request to the stream. */
#include "linkx/core/op.h"

#define BYTES_PER_CREDIT 256
/* The peer keeps a copy of each small read's answer until it can send it. */
#define AWAITED_REPLY_BYTES (1 * MIB)
#define CONFIRMED_LEVELS \
	(FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)

enum plan {
	WAIT,
	INLINE,
	OFFER,
};

/* Only offered reads and writes take effect out of the stream's order. */
static const struct {
	uint8_t record;
	uint64_t after_read, after_write;
} kinds[] = {
	[LX_OP_SEND] = { LX_MESSAGE, FI_ORDER_SAR, FI_ORDER_SAW },
	[LX_OP_WRITE] = { LX_WRITE, FI_ORDER_WAR | FI_ORDER_RMA_WAR,
			  FI_ORDER_WAW | FI_ORDER_RMA_WAW },
	[LX_OP_READ] = { LX_READ, FI_ORDER_RAR | FI_ORDER_RMA_RAR,
			 FI_ORDER_RAW | FI_ORDER_RMA_RAW },
	[LX_OP_ATOMIC] = { LX_ATOMIC, FI_ORDER_RAR | FI_ORDER_WAR,
			   FI_ORDER_RAW | FI_ORDER_WAW },
	[LX_OP_SERVE_READ] = { LX_REPLY, 0, 0 },
	[LX_OP_REPLY] = { LX_REPLY, 0, 0 },
	[LX_OP_WITHDRAW] = { LX_WITHDRAW, 0, 0 },
};

size_t lx_request_cost(uint64_t flags, size_t len)
{
	return 1 +
	       (flags & (FI_INJECT | FI_ATOMIC) ? len / BYTES_PER_CREDIT : 0);
}

size_t lx_core_credits(const struct lx_core *core, fi_addr_t addr)
{
	const struct lx_peer *peer = lx_peer_at(core, addr);

	return core->tx_size - (peer ? MIN(peer->tx_used, core->tx_size) : 0);
}

static bool held_by_order(const struct lx_peer *peer,
			  const struct lx_request *request)
{
	uint64_t order = peer->core->order;

	return request->flags & FI_FENCE ||
	       (peer->offered_reads &&
		order & kinds[request->type].after_read) ||
	       (peer->offered_writes &&
		order & kinds[request->type].after_write);
}

static enum plan plan_send(struct lx_peer *peer, size_t len)
{
	size_t cost = lx_message_cost(len);

	if (likely(cost <= lx_credit_left(&peer->credit)))
		return INLINE;
	return lx_credit_ask(peer, cost) == LX_CREDIT_ASKING ? WAIT : OFFER;
}

static enum plan plan_for(struct lx_peer *peer,
			  const struct lx_request *request)
{
	size_t len = MAX(request->source.len, request->sink.len);
	bool large;

	if (unlikely(!peer->primary) ||
	    (peer->awaited && held_by_order(peer, request)))
		return WAIT;
	large = len > peer->primary->rail->eager_limit;
	switch (request->type) {
	case LX_OP_SEND:
		if (large || request->flags & FI_MATCH_COMPLETE)
			return OFFER;
		return plan_send(peer, len);
	case LX_OP_WRITE:
		return large ? OFFER : INLINE;
	case LX_OP_READ:
	case LX_OP_ATOMIC:
		if (large && request->type == LX_OP_READ)
			return OFFER;
		return peer->awaited_reply_bytes < AWAITED_REPLY_BYTES ?
			       INLINE :
			       WAIT;
	case LX_OP_SERVE_READ:
		return OFFER;
	default:
		return INLINE;
	}
}

static bool needs_reply(const struct lx_request *request)
{
	if (request->type == LX_OP_SEND)
		return request->flags & CONFIRMED_LEVELS || request->deadline;
	return request->type < LX_OP_REPLY;
}

static struct lx_record record_for(const struct lx_request *request)
{
	struct lx_record record = {
		.type = kinds[request->type].record,
		.context = request->rx_context,
		.detail = request->target_count,
		.tag = request->tag,
		.data = request->data,
	};

	/* A reply's tag is the id of the operation that it answers. */
	if (request->flags & FI_TAGGED || request->type > LX_OP_RECV)
		record.flags |= LX_HAS_TAG;
	if (request->flags & FI_REMOTE_CQ_DATA &&
	    request->type != LX_OP_SERVE_READ)
		record.flags |= LX_HAS_DATA;
	return record;
}

static bool append(struct lx_peer *peer, const struct lx_request *request,
		   struct lx_record *record, const struct span *payload)
{
	size_t targets = request->target_count * sizeof(struct lx_target);
	size_t call =
		request->type == LX_OP_ATOMIC ? sizeof(request->atomic) : 0;
	uint8_t *body;

	record->size = call + targets + payload->len;
	body = lx_stream_append(peer, record);
	if (unlikely(!body))
		return false;
	if (call)
		memcpy(body, &request->atomic, call);
	if (targets)
		memcpy(body + call, request->targets, targets);
	span_read(payload, 0, body + call + targets, payload->len);
	if (record->type == LX_MESSAGE && !(record->flags & LX_OFFERED))
		peer->credit.spent += lx_message_cost(payload->len);
	/* Nobody will learn whether these arrive, so closing waits for them. */
	if ((!record->id && record->type != LX_WITHDRAW) ||
	    request->flags & FI_INJECT) {
		peer->stream.owes = true;
		peer->stream.owed_seq = peer->stream.next_seq + 1;
	}
	return true;
}

static void count_awaited(struct lx_op *op, ssize_t change)
{
	struct lx_peer *peer = op->peer;

	if (lx_op_is_guest(op))
		return;
	peer->awaited += change;
	if (!op->offered)
		peer->awaited_reply_bytes += change * op->request.sink.len;
	else if (op->request.type == LX_OP_READ)
		peer->offered_reads += change;
	else if (op->request.type == LX_OP_WRITE)
		peer->offered_writes += change;
}

static void forget_id(struct lx_op *op)
{
	if (!op->id)
		return;
	handles_remove(&op->peer->core->op_handles, op->id);
	/* Another process reads this, before the buffer may change. */
	__atomic_store_n(&op->id, 0, __ATOMIC_SEQ_CST);
}

static bool append_offer(struct lx_op *op, struct lx_record *record)
{
	uint64_t room[sizeof(struct lx_offer) / 8 + LX_KEY_SLOTS];
	struct iovec iov = { room,
			     lx_offer_open(op, (struct lx_offer *) room) };

	if (append(op->peer, &op->request, record,
		   &(struct span){ &iov, 1, iov.iov_len }))
		return true;
	lx_offer_close(op, false);
	return false;
}

static bool pack_awaited(struct lx_op *op, enum plan plan)
{
	struct lx_record record = record_for(&op->request);
	struct lx_core *core = op->peer->core;
	bool packed;

	record.id = op->id = handles_add(&core->op_handles, op);
	if (!op->id)
		return false;
	record.flags |= LX_HAS_ID | (plan == OFFER ? LX_OFFERED : 0);
	if (op->timer.place != TIMER_IDLE) {
		record.flags |= LX_HAS_TIME;
		record.clock = MIN(core->now, op->timer.due);
		record.remaining = op->timer.due - record.clock;
	}
	if (plan == OFFER && op->request.type != LX_OP_READ)
		packed = append_offer(op, &record);
	else
		packed = append(op->peer, &op->request, &record,
				&op->request.source);
	if (!packed)
		forget_id(op);
	return packed;
}

static struct lx_op_list *queue_of(struct lx_op *op)
{
	return lx_op_is_guest(op) ? &op->peer->replies : &op->peer->backlog;
}

static bool pack(struct lx_op *op)
{
	struct lx_peer *peer = op->peer;
	enum plan plan = plan_for(peer, &op->request);
	struct lx_record record;

	if (plan == WAIT)
		return false;
	if (plan == OFFER || needs_reply(&op->request)) {
		if (!pack_awaited(op, plan))
			return false;
		TAILQ_REMOVE(queue_of(op), op, queue);
		op->stage = LX_OP_AWAITED;
		op->offered = plan == OFFER;
		count_awaited(op, 1);
		return true;
	}
	record = record_for(&op->request);
	record.detail = op->cause;
	if (!append(peer, &op->request, &record, &op->request.source))
		return false;
	lx_op_finish(peer->core, op, LX_OK);
	return true;
}

void lx_transmit_pump(struct lx_peer *peer)
{
	struct lx_op *op;

	/* A reply frees a buffer that a dead lane may still be sending from. */
	if (unlikely(peer->lane_reports)) {
		lx_lanes_report(peer);
		if (peer->lane_reports)
			return;
	}
	while ((op = TAILQ_FIRST(&peer->replies) ?:
						   TAILQ_FIRST(&peer->backlog)) &&
	       pack(op))
		;
}

void lx_transmit_queue(struct lx_op *op)
{
	op->stage = LX_OP_QUEUED;
	TAILQ_INSERT_TAIL(queue_of(op), op, queue);
	lx_peer_use(op->peer);
}

SIDE_PATH void lx_transmit_stop(struct lx_op *op)
{
	if (op->stage == LX_OP_QUEUED)
		TAILQ_REMOVE(queue_of(op), op, queue);
	else
		count_awaited(op, -1);
	forget_id(op);
	if (!TAILQ_EMPTY(&op->peer->backlog))
		lx_peer_schedule(op->peer);
}

/* The usual small send is packed and complete at once, and needs no lx_op. */
static bool send_at_once(struct lx_peer *peer, const struct lx_request *request)
{
	struct lx_record record;

	if (needs_reply(request) || !TAILQ_EMPTY(&peer->backlog) ||
	    !TAILQ_EMPTY(&peer->replies) || plan_for(peer, request) != INLINE)
		return false;
	record = record_for(request);
	return append(peer, request, &record, &request->source);
}

SIDE_PATH static int enqueue(struct lx_peer *peer,
			     const struct lx_request *request)
{
	size_t cost = lx_request_cost(request->flags, request->source.len);
	struct lx_core *core = peer->core;
	struct lx_op *op;

	if (peer->tx_used && peer->tx_used + cost > core->tx_size)
		return -FI_EAGAIN;
	op = lx_op_new(core, peer, request);
	if (!op)
		return -FI_ENOMEM;
	op->cost = cost;
	peer->tx_used += cost;
	core->stats.pending_sends++;
	lx_transmit_queue(op);
	lx_transmit_pump(peer);
	return 0;
}

int lx_core_transmit(struct lx_core *core, const struct lx_request *request)
{
	struct lx_peer *peer = lx_peer_at(core, request->addr);
	int ret = 0;

	if (unlikely(!peer) && (ret = lx_peer_seek(core, request->addr, &peer)))
		return ret;
	if (unlikely(!lx_port_reserve(request->port)))
		return -FI_ENOMEM;
	if (likely(send_at_once(peer, request))) {
		lx_stream_release(peer, request->flags & FI_MORE);
		lx_report(core, request, &(struct lx_outcome){ .peer = peer });
		return 0;
	}
	ret = enqueue(peer, request);
	if (ret)
		lx_port_unreserve(request->port);
	lx_stream_release(peer, request->flags & FI_MORE);
	return ret;
}

static enum lx_verdict take_offered_reply(struct lx_peer *peer,
					  struct lx_op *op,
					  const struct lx_record *record)
{
	const struct lx_offer *offer = lx_record_offer(record);

	if (!offer)
		return LX_INVALID;
	if (!op)
		return lx_reply(peer, record->id, LX_CANCELLED_BY_PEER);
	if (op->request.type != LX_OP_READ || !op->offered ||
	    offer->len != op->request.sink.len)
		return LX_INVALID;
	/*
	 * It stays awaited until the pull ends, to keep later requests behind.
	 */
	lx_pull_start(op, record, NEVER);
	return LX_TAKEN;
}

enum lx_verdict lx_take_reply(struct lx_peer *peer, struct lx_record *record)
{
	struct lx_op *op = handles_find(&peer->core->op_handles, record->tag);

	if (record->detail >= LX_CAUSES)
		return LX_INVALID;
	if (op && (op->peer != peer || op->stage != LX_OP_AWAITED))
		return LX_INVALID;
	if (record->flags & LX_OFFERED)
		return take_offered_reply(peer, op, record);
	if (!op)
		return LX_TAKEN;
	if (record->detail == LX_UNKNOWN_SOURCE ||
	    (record->detail == LX_OK && record->size != op->request.sink.len))
		return LX_INVALID;
	if (record->detail == LX_OK)
		span_write(&op->request.sink, 0, record->body, record->size);
	lx_op_finish(peer->core, op, record->detail);
	return LX_TAKEN;
}
