/*
 * Once, in order, and to the right life.
 *
 * The model does not know when a message arrives, so it checks what must hold
 * for any arrival: if a receive gets a message, the sender's earlier ones that
 * suit it go to earlier receives, and earlier receives that suit the message
 * have matched already.
 */
#include "sim/model.h"

#define TURN_BITS 24
/* The core allows for a drift of 1 in 4096, and ours adds to it. */
#define DRIFT_SHARE 1000

static bool is_tagged(const struct job *job)
{
	return job->request.flags & FI_TAGGED;
}

static bool may_reach(const struct job *send, const struct life *life)
{
	return contact_names(send->contact, life) &&
	       (!send->target_life ||
		send->target_life == life->core.card.life);
}

bool matching_suits(const struct job *receive, const struct job *send)
{
	const struct lx_request *wanted = &receive->request;

	if ((wanted->flags & (FI_CLAIM | FI_PEEK)) == FI_CLAIM)
		return receive->message == send;
	return may_reach(send, receive->life) &&
	       is_tagged(receive) == is_tagged(send) &&
	       wanted->rx_context == send->request.rx_context &&
	       !((wanted->tag ^ send->request.tag) & ~wanted->ignore) &&
	       (!receive->contact ||
		contact_names(receive->contact, send->life));
}

static struct job *find_send(const struct node *node, uint64_t flags,
			     uint64_t tag, uint64_t data, size_t len)
{
	struct job *send;

	TAILQ_FOREACH_REVERSE(send, &node->inbound, job_list, inbound) {
		const struct lx_request *request = &send->request;

		if (send->len == len && request->tag == tag &&
		    request->data == data &&
		    !((request->flags ^ flags) &
		      (FI_TAGGED | FI_REMOTE_CQ_DATA)))
			break;
	}
	return send;
}

void matching_make_distinct(struct job *send)
{
	struct lx_request *request = &send->request;

	if (request->flags & FI_REMOTE_CQ_DATA ||
	    find_send(send->contact->node, request->flags, request->tag, 0,
		      send->len)) {
		request->flags |= FI_REMOTE_CQ_DATA;
		request->data = send->serial;
	}
}

/* The message is out of this turn's reach: taken earlier, or lost. */
static void bound_turn(struct job *send, uint64_t turn, const struct job *by)
{
	require(!send->taker || send->turn <= turn,
		"%s passed over %s, which went to the later %s", job_name(by),
		job_name(send), job_name(send->taker));
	send->latest_turn = MIN(send->latest_turn, turn);
}

static void check_earlier_sends(const struct job *receive,
				const struct job *send, uint64_t turn)
{
	struct job *earlier;

	TAILQ_FOREACH(earlier, &receive->life->node->inbound, inbound) {
		if (earlier == send)
			break;
		if (earlier->life != send->life)
			continue;
		earlier->arrived = true;
		if (matching_suits(receive, earlier))
			bound_turn(earlier, turn, receive);
	}
}

static void check_earlier_receives(const struct job *receive,
				   const struct job *send)
{
	struct job *earlier;

	TAILQ_FOREACH(earlier, &receive->life->jobs, sibling) {
		if (earlier == receive)
			break;
		if (earlier->state == JOB_PENDING && job_is_receive(earlier) &&
		    !earlier->passed_over && matching_suits(earlier, send))
			earlier->passed_over = ++sim.serial;
	}
	require(!receive->passed_over || send->serial < receive->passed_over,
		"%s was passed over while it waited", job_name(receive));
}

static void check_order(const struct job *receive, struct job *send,
			uint64_t turn)
{
	require(!send->taker, "%s is matched twice, again by %s",
		job_name(send), job_name(receive));
	require(turn >= send->earliest_turn && turn <= send->latest_turn,
		"%s gets %s out of order", job_name(receive), job_name(send));
	check_earlier_sends(receive, send, turn);
	check_earlier_receives(receive, send);
	send->arrived = true;
	send->earliest_turn = turn;
}

static bool is_surely_offered(const struct job *send)
{
	return send->request.flags & FI_MATCH_COMPLETE ||
	       send->len > (send->contact->node == send->life->node ?
				    LX_MAX_PAYLOAD :
				    send->life->node->outfit.eager_limit);
}

/* The clocks are compared through the handshake, so its delay is allowed. */
static void check_timely(const struct job *receive, const struct job *send)
{
	const struct life *life = receive->life;
	uint64_t limit =
		time_after(send->expires_at, life->slowest_greeting + MSEC +
						     sim.now / DRIFT_SHARE);
	bool was_waiting = receive->serial > life->entered ||
			   receive->posted_at == sim.now;

	if (was_waiting)
		require(sim.now <= limit || !is_surely_offered(send),
			"%s is matched after its deadline", job_name(send));
	else
		require(sim.now <= limit ||
				(life->polled_at <= limit &&
				 life->polled_at >= send->posted_at),
			"%s arrives after its deadline", job_name(send));
}

static void check_source(const struct job *receive, const struct job *send,
			 fi_addr_t source)
{
	const struct contact *contact = life_contact(receive->life, send->life);

	require(source == (contact ? contact->addr : FI_ADDR_NOTAVAIL),
		"%s names the wrong source for %s", job_name(receive),
		job_name(send));
}

static void check_part(const struct job *receive, struct job *send,
		       const struct peer_completion *done)
{
	const struct iovec *whole = receive->sink.iov;
	size_t offset = (char *) done->entry.buf - (char *) whole->iov_base;
	size_t len = done->entry.len;

	require(offset <= whole->iov_len &&
			len == MIN(send->len, whole->iov_len - offset) &&
			!memcmp(done->entry.buf, payload_of(send->serial), len),
		"%s has the wrong bytes for %s", job_name(receive),
		job_name(send));
	memset(done->entry.buf, SCRIBBLE, len);
	send->place = (struct iovec){ done->entry.buf, len };
}

static void check_payload(const struct job *receive, struct job *send,
			  const struct peer_completion *done)
{
	size_t len = done->entry.len;

	send->received = true;
	require(!done->err == (len == send->len), "%s misreports truncation",
		job_name(receive));
	if (receive->request.flags & FI_MULTI_RECV)
		check_part(receive, send, done);
	else
		require(len == MIN(send->len, receive->len) &&
				buffer_holds(&receive->sink,
					     payload_of(send->serial), len),
			"%s has the wrong bytes for %s", job_name(receive),
			job_name(send));
	memory_note_message(send, receive->life);
}

static uint64_t turn_of(const struct job *receive, const void *place)
{
	size_t offset = 0;

	if (receive->request.flags & FI_MULTI_RECV)
		offset = (char *) place - (char *) receive->sink.iov->iov_base;
	return receive->serial << TURN_BITS | offset;
}

static void check_match(struct job *receive, const struct peer_completion *done)
{
	const struct fi_cq_tagged_entry *entry = &done->entry;
	uint64_t flags = receive->request.flags;
	struct job *send = find_send(receive->life->node, entry->flags,
				     entry->tag, entry->data,
				     entry->len + (done->err ? done->olen : 0));

	require(send, "%s gets what nobody sent", job_name(receive));
	trace("%s gets %s", job_name(receive), job_name(send));
	require(may_reach(send, receive->life), "%s crosses lives to %s",
		job_name(send), job_name(receive));
	require(matching_suits(receive, send), "%s does not suit %s",
		job_name(send), job_name(receive));
	check_source(receive, send, done->source);
	if (send->taker != receive || !(flags & FI_CLAIM)) {
		check_order(receive, send, turn_of(receive, entry->buf));
		check_timely(receive, send);
		send->turn = send->earliest_turn;
	}
	receive->message = send;
	if ((flags & (FI_PEEK | FI_CLAIM | FI_DISCARD)) != FI_PEEK)
		send->taker = receive;
	send->discarded = flags & FI_DISCARD;
	if (!(flags & (FI_PEEK | FI_DISCARD)))
		check_payload(receive, send, done);
}

static void check_fruitless_peek(const struct job *peek)
{
	struct job *send;

	TAILQ_FOREACH(send, &peek->life->node->inbound, inbound) {
		if (send->arrived && matching_suits(peek, send))
			bound_turn(send, turn_of(peek, NULL), peek);
	}
}

static void check_release(const struct job *buffer)
{
	const struct job *send;

	TAILQ_FOREACH(send, &buffer->life->node->inbound, inbound)
		require(send->taker != buffer ||
				bytes_are(send->place.iov_base,
					  send->place.iov_len, SCRIBBLE),
			"a part of %s is written after its completion",
			job_name(buffer));
}

void matching_check_receive(struct job *receive,
			    const struct peer_completion *done)
{
	uint64_t flags = receive->request.flags;
	bool bare_release = flags & FI_MULTI_RECV && !done->entry.buf;

	require(!(flags & FI_MULTI_RECV) || bare_release || !done->err ||
			done->err == FI_ETRUNC,
		"%s reports a part that never came", job_name(receive));
	if (flags & FI_PEEK && done->err == FI_ENOMSG)
		check_fruitless_peek(receive);
	else if (done->err && done->err != FI_ETRUNC)
		cause_check_error(receive, done);
	else if (!bare_release)
		check_match(receive, done);
	if (done->entry.flags & FI_MULTI_RECV)
		check_release(receive);
}

void matching_check_send(struct job *send)
{
	require(send->received || !is_surely_offered(send),
		"%s succeeds before it is received", job_name(send));
	if (send->request.deadline ||
	    send->request.flags & (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE))
		send->arrived = true;
}

static bool is_owed(const struct job *send)
{
	return !send->taker && send->state != JOB_FAILED &&
	       (send->state != JOB_ABANDONED || job_is_silent(send)) &&
	       !cause_excuses_loss(send);
}

/* A fence waits for earlier sends, which may wait for receives. */
static bool is_fenced_in(const struct job *send)
{
	const struct job *job = send;

	for (; job; job = TAILQ_PREV(job, job_list, sibling)) {
		if (job->state == JOB_PENDING &&
		    job->request.flags & FI_FENCE &&
		    job->contact->node == send->contact->node)
			break;
	}
	return job && send->state == JOB_PENDING;
}

void matching_check_at_rest(const struct life *life)
{
	const struct job *send, *receive;
	size_t buffered = 0;

	TAILQ_FOREACH(send, &life->node->inbound, inbound) {
		if (!may_reach(send, life) || !is_owed(send) ||
		    is_fenced_in(send))
			continue;
		buffered += send->state == JOB_SUCCEEDED ? send->len : 0;
		TAILQ_FOREACH(receive, &life->jobs, sibling)
			require(receive->state != JOB_PENDING ||
					!job_is_receive(receive) ||
					!matching_suits(receive, send),
				"%s and %s never meet", job_name(send),
				job_name(receive));
	}
	require(buffered <= life->core.limits.unexpected_bytes,
		"%s buffers %zu bytes, above its limit", life->name, buffered);
	TAILQ_FOREACH(receive, &life->jobs, sibling)
		require(receive->state != JOB_PENDING || !receive->passed_over,
			"%s was passed over, and still waits",
			job_name(receive));
}

void matching_check_losses(const struct node *node)
{
	const struct job *send;

	TAILQ_FOREACH(send, &node->inbound, inbound)
		require(!is_owed(send), "%s is lost", job_name(send));
}
