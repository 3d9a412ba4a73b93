/* Posts and cancels operations, and checks what the calls return. */
#include <inttypes.h>
#include <stdio.h>

#include "linkx/core/peer.h"
#include "sim/model.h"

const char *job_name(const struct job *job)
{
	static const char *const types[] = { "send", "write", "read", "atomic",
					     "receive" };
	static char names[4][64];
	static size_t next;
	char *name = names[next++ % ARRAY_SIZE(names)];

	snprintf(name, sizeof(names[0]), "%s #%" PRIu64 " of %s",
		 types[job->request.type], job->serial, job->life->name);
	return name;
}

static size_t some_segments(size_t len)
{
	return one_in(3) ? 1 + below(LX_IOV_LIMIT) : len || one_in(2);
}

struct job *job_new(struct life *life, enum lx_op_type type,
		    struct contact *contact, size_t len)
{
	static const uint64_t flags[] = {
		[LX_OP_SEND] = FI_SEND,
		[LX_OP_WRITE] = FI_RMA | FI_WRITE,
		[LX_OP_READ] = FI_RMA | FI_READ,
		[LX_OP_ATOMIC] = FI_ATOMIC,
		[LX_OP_RECV] = FI_RECV,
	};
	struct job *job = heap_new(sizeof(*job));

	job->life = life;
	job->contact = contact;
	job->len = len;
	job->serial = ++sim.serial;
	job->expires_at = job->latest_turn = NEVER;
	job->request = (struct lx_request){
		.type = type,
		.flags = flags[type] | FI_COMPLETION,
		.context = job,
		.addr = contact ? contact->addr : FI_ADDR_UNSPEC,
		.targets = job->targets,
	};
	return job;
}

struct job *job_new_send(struct life *life, struct contact *contact, size_t len,
			 uint64_t tag)
{
	struct job *job = job_new(life, LX_OP_SEND, contact, len);

	job->request.flags |= FI_TAGGED;
	job->request.tag = tag;
	return job;
}

struct job *job_new_receive(struct life *life, struct contact *contact,
			    size_t len, uint64_t tag, uint64_t ignore)
{
	struct job *job = job_new(life, LX_OP_RECV, contact, len);

	job->request.flags |= FI_TAGGED;
	job->request.tag = tag;
	job->request.ignore = ignore;
	return job;
}

struct job *job_new_claim(struct job *peek, size_t len)
{
	struct job *job = job_new(peek->life, LX_OP_RECV, NULL, len);

	job->request.flags |= FI_CLAIM | (peek->request.flags & FI_TAGGED);
	job->request.rx_context = peek->request.rx_context;
	job->claim = peek->claim;
	job->message = peek->message;
	return job;
}

void job_set_timeout(struct job *job, uint64_t timeout)
{
	job->request.flags |= FI_LINKX_TIMED;
	job->request.deadline = life_clock(job->life) + timeout;
	job->expires_at = sim.now + timeout;
}

static void apply_default_timeout(struct job *job)
{
	const struct lx_limits *limits = &job->life->core.limits;
	uint64_t timeout =
		job_is_receive(job) ? limits->recv_timeout : limits->timeout;

	if (job->request.deadline || timeout == NEVER)
		return;
	job_set_timeout(job, timeout);
	job->request.flags &= ~FI_LINKX_TIMED;
}

static void make_buffers(struct job *job)
{
	struct lx_request *request = &job->request;
	size_t len = job->len;

	if (!job->source.bytes && request->flags & (FI_SEND | FI_WRITE)) {
		buffer_init(&job->source, len, some_segments(len));
		span_write(&job->source.span, 0, payload_of(job->serial), len);
	}
	if (request->flags & (FI_RECV | FI_READ))
		buffer_init(&job->sink, len,
			    request->flags & FI_MULTI_RECV ?
				    1 :
				    some_segments(len));
	request->source = job->source.span;
	request->sink = job->sink.span;
}

static size_t cost_of(const struct job *job)
{
	return lx_request_cost(job->request.flags, job->request.source.len);
}

static bool competes(const struct job *other, const struct job *job)
{
	if (other->state != JOB_PENDING ||
	    job_is_receive(other) != job_is_receive(job))
		return false;
	return job_is_receive(job) ?
		       other->request.rx_context == job->request.rx_context :
		       other->contact->node == job->contact->node;
}

/* A refusal needs a full queue, and a full queue needs a refusal. */
static void check_room(const struct job *job, bool refused)
{
	const struct outfit *outfit = &job->life->node->outfit;
	size_t size = job_is_receive(job) ? outfit->rx_size : outfit->tx_size;
	size_t most = cost_of(job), least = 0, known = 0;
	const struct job *other;

	TAILQ_FOREACH(other, &job->life->jobs, sibling) {
		if (!competes(other, job))
			continue;
		most += cost_of(other);
		if (!job_is_silent(other) && other->contact == job->contact) {
			least += cost_of(other);
			known++;
		}
	}
	require(!refused || most > size, "%s is refused although there is room",
		job_name(job));
	require(job_is_receive(job) || known < 2 || least <= size,
		"%s has more pending than its limit", job->life->name);
}

static void enlist(struct job *job)
{
	struct life *life = job->life;
	const struct lx_peer *peer = lx_peer_at(&life->core, job->request.addr);
	uint64_t flags = job->request.flags;

	job->posted_at = sim.now;
	job->target_life = peer ? peer->life : 0;
	TAILQ_INSERT_TAIL(&life->jobs, job, sibling);
	if (job->request.type == LX_OP_SEND)
		TAILQ_INSERT_TAIL(&job->contact->node->inbound, job, inbound);
	if (flags & FI_INJECT)
		buffer_scribble(&job->source);
	if (job_is_receive(job) && job->message)
		job->message->taker = job;
	life->transmits += !job_is_receive(job);
	/* A match gives other receives a new lease. */
	if (job->request.deadline && !job_is_silent(job) &&
	    !(flags & FI_MULTI_RECV) &&
	    (flags & FI_LINKX_TIMED || !job_is_receive(job)))
		timers_arm(&life->deadlines, &job->deadline,
			   job->request.deadline);
}

static void trace_post(const struct job *job)
{
	const struct lx_request *request = &job->request;

	trace("%s: n%d/%u, %zu bytes, tag %" PRIx64 "~%" PRIx64
	      ", flags %" PRIx64 ", expires %.3f",
	      job_name(job),
	      job->contact ? (int) job->contact->node->index : -1,
	      request->rx_context, job->len, request->tag, request->ignore,
	      request->flags,
	      request->deadline ? (double) job->expires_at / MSEC : 0);
}

static int call_core(struct job *job)
{
	struct lx_request *request = &job->request;
	struct life *life = job->life;

	if (job_is_receive(job)) {
		request->port = &life->core.rx_ports[request->rx_context];
		return lx_core_receive(&life->core, request);
	}
	request->port = &life->tx_port;
	return lx_core_transmit(&life->core, request);
}

bool job_post(struct job *job)
{
	struct life *life = job->life;
	uint64_t refusals = life->account.refusals;
	int ret;

	apply_default_timeout(job);
	make_buffers(job);
	if (job->request.type == LX_OP_SEND)
		matching_make_distinct(job);
	trace_post(job);

	life_enter(life, one_in(2) || lx_core_minds_time(&life->core));
	ret = call_core(job);
	if (!ret)
		enlist(job);
	else
		trace("%s is refused: %s", job_name(job), fi_strerror(-ret));
	require(!ret || ret == -FI_EAGAIN ||
			(ret == -FI_ENOMEM &&
			 life->account.refusals > refusals),
		"%s is refused: %s", job_name(job), fi_strerror(-ret));
	life_leave(life);
	check_room(job, ret == -FI_EAGAIN);
	return !ret;
}

void job_cancel(struct job *job)
{
	bool pending = job->state == JOB_PENDING;
	struct life *life = job->life;
	int ret;

	trace("%s is cancelled", job_name(job));
	job->cancelled = true;
	life_enter(life, one_in(2));
	ret = lx_core_cancel(&life->core, job);
	life_leave(life);
	require(ret == (pending ? 0 : -FI_ENOENT), "cancelling %s returns %d",
		job_name(job), ret);
	/* The parts of a multi-receive buffer go on. */
	require(job->state != JOB_PENDING || job->request.flags & FI_MULTI_RECV,
		"%s outlives its cancel", job_name(job));
}

void job_end(struct job *job, enum job_state state)
{
	job->state = state;
	job->end_serial = ++sim.serial;
	job->ended_at = sim.now;
	timers_disarm(&job->life->deadlines, &job->deadline);
	require((job->request.flags & FI_INJECT ||
		 buffer_canaries_live(&job->source)) &&
			buffer_canaries_live(&job->sink),
		"%s has written outside its buffer", job_name(job));
	buffer_scribble(&job->source);
	buffer_scribble(&job->sink);
}
