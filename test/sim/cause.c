/* No error, loss or verdict on a peer without something that brought it on. */
#include "linkx/core/peer.h"
#include "sim/model.h"

/* Cuts stall a path for up to twice their length, and knocks take time. */
#define CUT_SHARE 4

/* The last serials at which a life gave a node up, or removed its address. */
struct tie {
	SLIST_ENTRY(tie) sibling;
	const struct node *node;
	uint64_t parted, removed;
};

static struct tie *tie_of(struct life *life, const struct node *node)
{
	struct tie *tie;

	SLIST_FOREACH(tie, &life->ties, sibling) {
		if (tie->node == node)
			return tie;
	}
	tie = heap_new(sizeof(*tie));
	tie->node = node;
	SLIST_INSERT_HEAD(&life->ties, tie, sibling);
	return tie;
}

void cause_note_removal(struct life *life, const struct contact *contact)
{
	tie_of(life, contact->node)->removed = ++sim.serial;
}

static struct life *life_by_id(const struct node *node, uint64_t id)
{
	struct life *life = node->life;

	while (life && life->core.card.life != id)
		life = life->previous;
	return life;
}

static bool may_be_unreachable(const struct life *life, const struct node *node,
			       bool has_all_addresses)
{
	struct host *host = life->node->host;

	if (!host_reaches(host, node->host))
		return true;
	if (host == node->host || (network.lifeline && has_all_addresses))
		return false;
	return host->cut_time + node->host->cut_time >=
	       life->core.limits.peer_timeout / CUT_SHARE;
}

/* other is NULL for whoever listens at the node's sockaddr. */
static bool may_give_up(struct life *life, const struct node *node,
			struct life *other, const char *text)
{
	if (other ? other->state == LIFE_OVER :
		    node->life->previous || node->life->state == LIFE_OVER)
		return true;
	if (strstr(text, lx_cause_text(LX_UNREACHABLE)) == text)
		return may_be_unreachable(life, node, other);
	if (strstr(text, lx_cause_text(LX_FORGOTTEN)) == text)
		return other && (tie_of(other, life->node)->parted ||
				 (tie_of(other, life->node)->removed &&
				  other->account.refusals));
	if (strstr(text, lx_cause_text(LX_WRONG_VERSION)) == text)
		return node->outfit.versions_ahead !=
		       life->node->outfit.versions_ahead;
	return strstr(text, lx_cause_text(LX_BROKEN)) == text &&
	       life->account.refusals;
}

void cause_check_event(const struct fi_linkx_event *event, void *arg)
{
	static const char *const types[] = { "lane up", "lane down", "peer up",
					     "peer down" };
	const struct lx_peer *peer =
		container_of(event->peer, struct lx_peer, name);
	const char *port = strchr(event->peer, ':');
	struct life *life = arg;
	struct node *node =
		port ? node_at_port(strtoul(port + 1, NULL, 10)) : life->node;

	trace("%s: %s %s, n%u at %s: %s", life->name, types[event->type],
	      event->rail ?: "", node->index, event->peer, event->cause);
	if (event->type == FI_LINKX_LANE_DOWN) {
		life->lanes_down++;
	}
	if (event->type != FI_LINKX_PEER_DOWN)
		return;
	require(may_give_up(life, node, life_by_id(node, peer->life),
			    event->cause),
		"%s gives up n%u, which lives: %s", life->name, node->index,
		event->cause);
	tie_of(life, node)->parted = ++sim.serial;
}

typedef bool test_fn(const struct job *job);
typedef bool life_test_fn(struct life *life, const struct job *job);

/* Whether any life that the job may have gone to passes the test. */
static bool any_target(const struct job *job, life_test_fn *test)
{
	for (struct life *life = job->contact->node->life; life;
	     life = life->previous) {
		if (contact_names(job->contact, life) &&
		    (!job->target_life ||
		     job->target_life == life->core.card.life) &&
		    test(life, job))
			return true;
	}
	return false;
}

/* Whether any operation that the job may have matched passes the test. */
static bool any_partner(const struct job *job, test_fn *test)
{
	const struct job *other;

	if (job_is_receive(job)) {
		TAILQ_FOREACH(other, &job->life->node->inbound, inbound) {
			if (!other->received && matching_suits(job, other) &&
			    test(other))
				return true;
		}
	}
	for (struct life *life = job->request.type == LX_OP_SEND ?
					 job->contact->node->life :
					 NULL;
	     life; life = life->previous) {
		TAILQ_FOREACH(other, &life->jobs, sibling) {
			if (job_is_receive(other) &&
			    matching_suits(other, job) && test(other))
				return true;
		}
	}
	return false;
}

static bool is_not_open(struct life *life, const struct job *job)
{
	return life->state != LIFE_OPEN;
}

static bool has_removed_sender(struct life *life, const struct job *job)
{
	return tie_of(life, job->life->node)->removed > job->serial;
}

static bool drops_messages(struct life *life, const struct job *job)
{
	return life->core.limits.unexpected_age != NEVER ||
	       has_removed_sender(life, job);
}

static bool was_called_off(const struct job *job)
{
	return job->cancelled || job->err == FI_ECANCELED ||
	       job->state == JOB_ABANDONED;
}

static bool has_deadline(const struct job *job)
{
	return job->request.deadline ||
	       (job_is_receive(job) && job->life->core.limits.timeout != NEVER);
}

static bool is_past_deadline(const struct job *job)
{
	const struct lx_request *request = &job->request;

	if (job_is_receive(job) &&
	    (request->flags & (FI_LINKX_TIMED | FI_MULTI_RECV)) !=
		    FI_LINKX_TIMED &&
	    job->life->core.limits.timeout != NEVER)
		return true;
	return request->deadline && request->deadline <= life_clock(job->life);
}

/* The parts of a multi-receive buffer expire without a word. */
static bool has_run_out(const struct job *job)
{
	return job->err == FI_ETIMEDOUT ||
	       (job->request.flags & FI_MULTI_RECV &&
		job->life->core.limits.timeout != NEVER) ||
	       job->expires_at <= sim.now + MSEC + sim.now / 1000;
}

static bool sender_was_removed(const struct job *send)
{
	return has_removed_sender(send->contact->node->life, send);
}

static bool sender_was_given_up(const struct job *send)
{
	return tie_of(send->contact->node->life, send->life->node)->parted >
	       send->serial;
}

/* An address that stays dead is announced only the first time. */
static bool peer_was_given_up(const struct job *job, enum lx_cause cause)
{
	const struct contact *contact = job->contact;
	uint64_t parted;

	if (!contact)
		return any_partner(job, sender_was_given_up);
	parted = tie_of(job->life, contact->node)->parted;
	return parted > job->life->entered ||
	       (parted && may_give_up(job->life, contact->node, contact->life,
				      lx_cause_text(cause)));
}

static bool is_brought_on(const struct job *job, enum lx_cause cause)
{
	bool transmit = !job_is_receive(job);

	switch (cause) {
	case LX_CANCELLED:
		return job->cancelled ||
		       (!transmit && job->life->account.refusals);
	case LX_CANCELLED_BY_PEER:
		return any_partner(job, was_called_off) ||
		       (job->request.type == LX_OP_SEND &&
			any_target(job, has_removed_sender)) ||
		       (transmit && any_target(job, is_not_open));
	case LX_EXPIRED:
		return is_past_deadline(job);
	case LX_EXPIRED_AT_PEER:
		return any_partner(job, has_run_out);
	case LX_TOO_SLOW:
		return has_deadline(job) || any_partner(job, has_deadline);
	case LX_DISCARDED:
		return job->request.type == LX_OP_SEND &&
		       (job->discarded || any_target(job, drops_messages));
	case LX_BAD_KEY:
		return job->trespass == cause ||
		       (job->window && !window_is_open_to(job->window, job)) ||
		       (job->tally && job->contact->node->life->previous);
	case LX_BAD_ACCESS:
		return job->trespass == cause;
	case LX_BAD_CONTEXT:
		return transmit && (job->request.rx_context >= RX_CONTEXTS ||
				    any_target(job, is_not_open));
	case LX_REMOVED:
		return job->contact ? job->contact->removed :
				      any_partner(job, sender_was_removed);
	default:
		return cause >= LX_REFUSED && peer_was_given_up(job, cause);
	}
}

void cause_check_error(const struct job *job,
		       const struct peer_completion *done)
{
	const char *text = done->err_data ? strstr(done->err_data, ": ") : NULL;

	for (enum lx_cause cause = LX_OK + 1; cause < LX_CAUSES; cause++) {
		const char *words = lx_cause_text(cause);
		bool named = !text || (cause < LX_REFUSED ?
					       !strcmp(text + 2, words) :
					       strstr(text, words) == text + 2);

		if (lx_cause_errno(cause) == done->err && named &&
		    is_brought_on(job, cause))
			return;
	}
	sim_fail("%s fails for no reason: %s (%s)", job_name(job),
		 fi_strerror(done->err), job->error_text);
}

/* An injected send's error has nowhere to go once its endpoint closes. */
static bool may_have_failed_unseen(const struct job *send)
{
	if (send->state != JOB_ABANDONED)
		return false;
	for (enum lx_cause cause = LX_CANCELLED_BY_PEER; cause <= LX_DISCARDED;
	     cause++) {
		if (is_brought_on(send, cause))
			return true;
	}
	return is_brought_on(send, LX_UNREACHABLE);
}

bool cause_excuses_loss(const struct job *send)
{
	struct life *life = send->life;
	bool confirmed = send->state == JOB_SUCCEEDED && send->arrived &&
			 (send->request.deadline ||
			  send->request.flags & (FI_TRANSMIT_COMPLETE |
						 FI_DELIVERY_COMPLETE));

	if (any_target(send, is_not_open) || any_target(send, drops_messages) ||
	    send->request.rx_context >= RX_CONTEXTS)
		return true;
	if (confirmed)
		return false;
	return (life->state == LIFE_OVER && !life->settled) ||
	       tie_of(life, send->contact->node)->parted > send->serial ||
	       (send->contact->removed && life->account.refusals) ||
	       may_have_failed_unseen(send);
}
