/* Random operations, as an application with no plan would post them. */
#include <rdma/fi_atomic.h>

#include "linkx/core/atomic.h"
#include "sim/chaos.h"

#define NEIGHBOURS 6
#define LONGEST_BURST 24
#define HIGH_TAG (UINT64_C(1) << 63)

static struct {
	size_t largest;
	unsigned int tags;
	unsigned int untagged, timed, injected, confirmed, fenced, multi;
} habits;

static unsigned int some_odds(void)
{
	return one_in(3) ? 0 : spread(2, 24);
}

void workload_choose_habits(void)
{
	habits.largest = one_in(12) ? 3 * MIB / 2 : spread(8 * KIB, 300 * KIB);
	habits.tags = 1 + below(4);
	habits.untagged = some_odds();
	habits.timed = some_odds();
	habits.injected = some_odds();
	habits.confirmed = some_odds();
	habits.fenced = 2 * some_odds();
	habits.multi = some_odds();
}

/* In a large world each has a few partners, and all have the first node. */
static struct node *some_partner(const struct life *life)
{
	size_t count = world.node_count, index = life->node->index;

	if (count > NEIGHBOURS && one_in(16))
		return world.nodes[0];
	if (!one_in(12))
		index += 1 + below(MIN(MAX(count - 1, 1), NEIGHBOURS));
	return world.nodes[index % count];
}

/* It may name a life that is over. */
static struct contact *some_contact(struct life *life)
{
	struct node *node = some_partner(life);
	struct contact *contact;

	SLIST_FOREACH(contact, &life->contacts, sibling) {
		if (contact->node == node && one_in(4))
			return contact;
	}
	return life_insert(life, node);
}

static size_t some_size(const struct life *life)
{
	const size_t edges[] = { 1,
				 48,
				 4 * KIB,
				 16 * KIB,
				 LX_MAX_PAYLOAD,
				 life->node->outfit.eager_limit };
	size_t edge = ONE_OF(edges);

	if (one_in(6))
		return edge + below(3) - 1;
	return spread(one_in(2) ? 1 : KIB, habits.largest);
}

static uint64_t some_tag(void)
{
	uint64_t tag = below(habits.tags);

	return one_in(16) ? tag | HIGH_TAG : tag;
}

static void choose_queue(struct job *job)
{
	job->request.rx_context = one_in(8);
	if (one_in(habits.untagged)) {
		job->request.flags ^= FI_TAGGED | FI_MSG;
		job->request.tag = job->request.ignore = 0;
	}
}

static void maybe_time(struct job *job)
{
	if (one_in(habits.timed))
		job_set_timeout(job, spread(20 * USEC, 500 * MSEC));
}

static void post_transmit(struct job *job)
{
	uint64_t *flags = &job->request.flags;

	*flags |= one_in(habits.fenced) ? FI_FENCE : 0;
	*flags |= one_in(8) ? FI_MORE : 0;
	if (!(*flags & FI_READ) && job->len <= LX_INJECT_SIZE &&
	    one_in(habits.injected))
		*flags ^= one_in(3) ? FI_INJECT : FI_INJECT | FI_COMPLETION;
	if (one_in(200))
		job->request.rx_context = RX_CONTEXTS;
	maybe_time(job);
	job_post(job);
}

static struct job *new_send(struct life *life, struct contact *contact,
			    size_t len)
{
	static const uint64_t levels[] = { FI_TRANSMIT_COMPLETE,
					   FI_DELIVERY_COMPLETE,
					   FI_MATCH_COMPLETE };
	struct job *job = job_new_send(life, contact, len, some_tag());

	choose_queue(job);
	job->request.flags |= one_in(habits.confirmed) ? ONE_OF(levels) : 0;
	job->request.flags |= one_in(4) ? FI_REMOTE_CQ_DATA : 0;
	return job;
}

void workload_send(struct life *life)
{
	struct contact *contact = some_contact(life);

	if (contact)
		post_transmit(new_send(life, contact, some_size(life)));
}

void workload_burst(struct life *life)
{
	struct contact *contact = some_contact(life);
	size_t largest = spread(16, 16 * KIB);

	for (size_t left = spread(3, LONGEST_BURST); contact && left; left--)
		post_transmit(new_send(life, contact, below(largest)));
}

static struct job *some_unmatched(const struct life *life)
{
	struct job *send, *chosen = NULL;
	size_t seen = 0;

	TAILQ_FOREACH(send, &life->node->inbound, inbound) {
		if (!send->taker && send->state != JOB_FAILED && one_in(++seen))
			chosen = send;
	}
	return chosen;
}

static uint64_t some_mask(void)
{
	static const uint64_t masks[] = { 1, 2, 3, HIGH_TAG, UINT64_MAX };

	return one_in(2) ? 0 : ONE_OF(masks);
}

/* A receive that suits the send, or for any other if that is NULL. */
static struct job *new_receive(struct life *life, const struct job *send)
{
	struct contact *contact = NULL;
	size_t len = some_size(life);
	struct job *job;

	if (one_in(2))
		contact = send ? life_insert(life, send->life->node) :
				 some_contact(life);
	if (send && !one_in(6))
		len = one_in(2) ? send->len : MAX(len, send->len);
	job = job_new_receive(life, contact, len, some_tag(), some_mask());
	choose_queue(job);
	if (send && send->request.rx_context < RX_CONTEXTS) {
		job->request.flags &= ~(FI_TAGGED | FI_MSG);
		job->request.flags |=
			send->request.flags & (FI_TAGGED | FI_MSG);
		job->request.tag = send->request.tag;
		job->request.rx_context = send->request.rx_context;
	}
	return job;
}

static void post_receive(struct life *life, const struct job *send)
{
	struct job *job = new_receive(life, send);

	if (one_in(habits.multi)) {
		job->request.flags |= FI_MULTI_RECV;
		job->len += spread(64, habits.largest);
	}
	maybe_time(job);
	job_post(job);
}

void workload_receive(struct life *life)
{
	post_receive(life, one_in(4) ? NULL : some_unmatched(life));
}

void workload_exchange(struct life *life)
{
	struct contact *contact = some_contact(life);
	struct job *send;

	if (!contact)
		return;
	send = new_send(life, contact, some_size(life));
	if (life_is_awake(contact->node->life))
		post_receive(contact->node->life, send);
	send->serial = ++sim.serial;
	post_transmit(send);
}

static bool use_a_claim(struct life *life)
{
	struct job *peek, *job;

	TAILQ_FOREACH(peek, &life->jobs, sibling) {
		if (!job_has_claim(peek) || one_in(2))
			continue;
		job = job_new_claim(peek, one_in(4) ? some_size(life) :
						      peek->message->len);
		job->request.flags |= one_in(4) ? FI_DISCARD : 0;
		maybe_time(job);
		job_post(job);
		return true;
	}
	return false;
}

void workload_peek(struct life *life)
{
	static const uint64_t forms[] = { 0, FI_CLAIM, FI_CLAIM, FI_DISCARD };
	struct job *job;

	if (use_a_claim(life))
		return;
	job = new_receive(life, some_unmatched(life));
	job->request.flags |= FI_PEEK | ONE_OF(forms);
	job->len = 0;
	job_post(job);
}

static struct job *new_access(struct life *life, struct contact *contact,
			      size_t len)
{
	bool reads = one_in(2);
	struct job *job;

	if (len && len <= LX_ATOMIC_SIZE && one_in(4)) {
		job = job_new(life, LX_OP_ATOMIC, contact, len);
		job->request.flags |= reads ? FI_READ : FI_WRITE;
		job->request.atomic = (struct lx_atomic_call){
			.form = reads ? LX_ATOMIC_FETCH : LX_ATOMIC_WRITE,
			.datatype = FI_UINT8,
			.op = reads ? FI_ATOMIC_READ : FI_ATOMIC_WRITE,
		};
		return job;
	}
	job = job_new(life, reads ? LX_OP_READ : LX_OP_WRITE, contact, len);
	if (!reads && one_in(3)) {
		job->request.flags |= FI_REMOTE_CQ_DATA;
		job->request.data = job->serial;
	}
	return job;
}

/* Several in a row, so that there is an order to keep. */
void workload_access(struct life *life)
{
	struct contact *contact = some_contact(life);
	struct window *window = NULL;

	if (contact)
		window = window_for(life, contact,
				    spread(4 * KIB, habits.largest));
	for (size_t left = 1 + below(3); window && left; left--) {
		size_t most = window_len(window), len = some_size(life);
		struct job *job = new_access(life, contact,
					     one_in(3) ? most : MIN(len, most));

		if (one_in(20))
			job->trespass = one_in(2) ? LX_BAD_KEY : LX_BAD_ACCESS;
		memory_aim(job, window);
		post_transmit(job);
	}
}

void workload_count(struct life *life)
{
	struct contact *contact = some_contact(life);
	struct job *job = contact ? memory_new_count(life, contact) : NULL;

	if (job)
		post_transmit(job);
}

/* The latest are the likeliest to be under way. */
void workload_cancel(struct life *life)
{
	struct job *job;

	TAILQ_FOREACH_REVERSE(job, &life->jobs, job_list, sibling) {
		if (!job_is_silent(job) &&
		    one_in(job->state == JOB_PENDING ? 2 : 40)) {
			job_cancel(job);
			return;
		}
	}
}
