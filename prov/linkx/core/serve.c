/* The target's side of reads, writes and atomics. */
#include "linkx/core/atomic.h"
#include "linkx/core/op.h"

/* Past this, remote CQ data waits for the application to read its queue. */
#define MOST_UNREAD_COMPLETIONS (64 * KIB)

/* The memory that a record names. */
struct access {
	struct lx_request request;
	struct iovec iov[LX_IOV_LIMIT];
	struct lx_region *regions[LX_IOV_LIMIT];
	struct span span;
	enum lx_cause cause;
	uint64_t deadline;
};

static enum lx_cause resolve(const struct lx_core *core,
			     const struct lx_target *target, uint64_t rights,
			     struct access *access)
{
	struct lx_region *region = lx_regions_find(core->regions, target->key);
	size_t i = access->span.count;
	uint64_t offset;

	if (!region)
		return LX_BAD_KEY;
	offset = target->addr - region->start;
	if ((region->access & rights) != rights || offset > region->len ||
	    target->len > region->len - offset)
		return LX_BAD_ACCESS;
	access->regions[i] = region;
	access->iov[i] = (struct iovec){ region->buf + offset, target->len };
	access->span.count++;
	access->span.len += target->len;
	return LX_OK;
}

/* Takes the targets off the record. Returns false if they are malformed. */
static bool check_access(struct lx_peer *peer, struct lx_record *record,
			 uint64_t flags, uint64_t rights, struct access *access)
{
	struct lx_core *core = peer->core;
	const struct lx_target *targets =
		lx_record_take(record, record->detail * sizeof(*targets));

	if (!targets || record->detail > LX_IOV_LIMIT || !record->id)
		return false;
	access->span = (struct span){ .iov = access->iov };
	access->deadline = lx_peer_deadline(peer, record);
	access->cause =
		record->context < core->open_rx_ports ? LX_OK : LX_BAD_CONTEXT;
	for (size_t i = 0; i < record->detail && access->cause == LX_OK; i++)
		access->cause = resolve(core, &targets[i], rights, access);
	if (access->cause != LX_OK)
		return true;
	if (record->flags & LX_HAS_DATA)
		flags |= FI_REMOTE_CQ_DATA | FI_COMPLETION;
	access->request = (struct lx_request){
		.type = LX_OP_SERVE_WRITE,
		.flags = flags,
		.port = &core->rx_ports[record->context],
		.data = record->data,
	};
	return true;
}

/* Whether the record is dealt with before any memory is touched. */
static bool turn_away(struct lx_peer *peer, const struct lx_record *record,
		      const struct access *access, enum lx_verdict *verdict)
{
	const struct lx_port *port = access->request.port;

	*verdict = LX_DEFERRED;
	if (access->deadline <= peer->core->now) {
		peer->core->stats.expired++;
		*verdict = LX_TAKEN;
		return true;
	}
	if (access->cause != LX_OK) {
		*verdict = lx_reply(peer, record->id, access->cause);
		return true;
	}
	if (lx_peer_is_crowded(peer) ||
	    (record->flags & LX_HAS_DATA && port->cq &&
	     peer_cq_count(port->cq) >= MOST_UNREAD_COMPLETIONS))
		return true;
	return !lx_port_reserve(port);
}

static void report(struct lx_peer *peer, const struct lx_request *request,
		   struct lx_region *const *regions, const struct span *span)
{
	struct lx_outcome outcome = { .peer = peer, .len = span->len };

	for (size_t i = 0; i < span->count; i++) {
		if (request->flags & FI_REMOTE_WRITE &&
		    regions[i]->write_cntr &&
		    (!i || regions[i] != regions[i - 1]))
			peer_cntr_count(regions[i]->write_cntr, false);
	}
	if (span->count)
		outcome.buf = span->iov[0].iov_base;
	lx_report(peer->core, request, &outcome);
}

SIDE_PATH void lx_serve_report(struct lx_core *core, struct lx_op *op,
			       enum lx_cause cause)
{
	struct span span = span_of(op->iov, op->region_count);

	/* A failure is the initiator's news, not the target's. */
	if (cause != LX_OK) {
		lx_port_unreserve(op->request.port);
	} else if (op->request.port) {
		op->request.tag = 0;
		report(op->peer, &op->request, op->regions, &span);
	}
}

/* Starts a transfer that keeps the regions in use. */
static struct lx_op *serve_later(struct lx_peer *peer, struct access *access)
{
	struct lx_op *op = lx_op_new(peer->core, peer, &access->request);

	if (!op) {
		lx_port_unreserve(access->request.port);
		return NULL;
	}
	for (size_t i = 0; i < access->span.count; i++) {
		op->iov[i] = access->iov[i];
		op->regions[op->region_count++] = access->regions[i];
		access->regions[i]->users++;
	}
	return op;
}

/* The reply is secured first, so that nothing is applied twice. */
static struct lx_op *serve_now(struct lx_peer *peer,
			       const struct lx_record *record,
			       const struct access *access, bool fetches)
{
	struct lx_op *reply =
		lx_reply_new(peer, record->id, fetches ? access->span.len : 0);

	if (!reply) {
		lx_port_unreserve(access->request.port);
		return NULL;
	}
	if (fetches)
		span_read(&access->span, 0, reply->copy, access->span.len);
	lx_reply_queue(reply, LX_OK);
	return reply;
}

enum lx_verdict lx_take_write(struct lx_peer *peer, struct lx_record *record)
{
	enum lx_verdict verdict;
	struct access access;
	struct lx_op *op;

	if (!check_access(peer, record, FI_RMA | FI_REMOTE_WRITE,
			  FI_REMOTE_WRITE, &access) ||
	    (record->flags & LX_OFFERED && !lx_record_offer(record)) ||
	    (access.cause == LX_OK &&
	     lx_record_payload(record) != access.span.len))
		return LX_INVALID;
	if (turn_away(peer, record, &access, &verdict))
		return verdict;
	if (record->flags & LX_OFFERED) {
		access.request.sink = access.span;
		op = serve_later(peer, &access);
		if (op)
			lx_pull_start(op, record, access.deadline);
		return op ? LX_TAKEN : LX_DEFERRED;
	}
	if (!serve_now(peer, record, &access, false))
		return LX_DEFERRED;
	span_write(&access.span, 0, record->body, record->size);
	report(peer, &access.request, access.regions, &access.span);
	return LX_TAKEN;
}

enum lx_verdict lx_take_read(struct lx_peer *peer, struct lx_record *record)
{
	bool offered = record->flags & LX_OFFERED;
	enum lx_verdict verdict;
	struct access access;
	struct lx_op *op;

	if (!check_access(peer, record, FI_RMA | FI_REMOTE_READ, FI_REMOTE_READ,
			  &access) ||
	    (!offered && access.span.len > LX_MAX_PAYLOAD))
		return LX_INVALID;
	if (turn_away(peer, record, &access, &verdict))
		return verdict;
	if (offered) {
		access.request.type = LX_OP_SERVE_READ;
		access.request.source = access.span;
		access.request.tag = record->id;
		op = serve_later(peer, &access);
		if (op)
			lx_reply_queue(op, LX_OK);
		return op ? LX_TAKEN : LX_DEFERRED;
	}
	if (!serve_now(peer, record, &access, true))
		return LX_DEFERRED;
	report(peer, &access.request, access.regions, &access.span);
	return LX_TAKEN;
}

static bool operands_fit(const struct lx_atomic_call *call, size_t size,
			 const struct span *span, size_t operand_bytes)
{
	size_t vectors = call->form == LX_ATOMIC_COMPARE ?
				 2 :
				 call->op != FI_ATOMIC_READ;

	for (size_t i = 0; i < span->count; i++) {
		if (span->iov[i].iov_len % size)
			return false;
	}
	return span->len <= LX_ATOMIC_SIZE &&
	       operand_bytes == vectors * span->len;
}

static void apply(const struct lx_atomic_call *call, size_t size,
		  const struct span *span, const uint8_t *operands)
{
	for (size_t i = 0; i < span->count && call->op != FI_ATOMIC_READ; i++) {
		const uint8_t *comparands = call->form == LX_ATOMIC_COMPARE ?
						    operands + span->len :
						    NULL;

		lx_atomic_apply(call->datatype, call->op, span->iov[i].iov_base,
				operands, comparands,
				span->iov[i].iov_len / size);
		operands += span->iov[i].iov_len;
	}
}

enum lx_verdict lx_take_atomic(struct lx_peer *peer, struct lx_record *record)
{
	const struct lx_atomic_call *call =
		lx_record_take(record, sizeof(*call));
	enum lx_verdict verdict;
	struct access access;
	uint64_t effect, rights;
	size_t size;

	if (!call || call->form > LX_ATOMIC_COMPARE)
		return LX_INVALID;
	size = lx_atomic_size(call->form, call->datatype, call->op);
	effect = call->op == FI_ATOMIC_READ ? FI_REMOTE_READ : FI_REMOTE_WRITE;
	rights = effect | (call->form == LX_ATOMIC_WRITE ? 0 : FI_REMOTE_READ);
	if (!size ||
	    !check_access(peer, record, FI_ATOMIC | effect, rights, &access) ||
	    (access.cause == LX_OK &&
	     !operands_fit(call, size, &access.span, record->size)))
		return LX_INVALID;
	if (turn_away(peer, record, &access, &verdict))
		return verdict;
	if (!serve_now(peer, record, &access, call->form != LX_ATOMIC_WRITE))
		return LX_DEFERRED;
	apply(call, size, &access.span, record->body);
	report(peer, &access.request, access.regions, &access.span);
	return LX_TAKEN;
}

static bool uses_region(const struct lx_op *op, const struct lx_region *region)
{
	for (size_t i = 0; i < op->region_count; i++) {
		if (op->regions[i] == region)
			return true;
	}
	return false;
}

void lx_core_region_closed(struct lx_core *core, const struct lx_region *region)
{
	struct lx_op *op, *next;
	struct lx_peer *peer;

	TAILQ_FOREACH(peer, &core->peers, sibling) {
		if (!region->users)
			return;
		TAILQ_FOREACH_SAFE(op, &peer->ops, sibling, next) {
			if (uses_region(op, region))
				lx_op_end(core, op, LX_BAD_KEY);
		}
	}
}
