/* The checks that follow every step, and those that end a run. */
#include <stdio.h>

#include "sim/model.h"

/* Longer than the slowest timer that ends an operation once faults are over. */
#define SETTLING_TIME (4 * SEC)
#define DRAINING_TIME (20 * SEC)
/* An endpoint with nothing to do sleeps at least this long. */
#define SLEEPING_TIME (60 * SEC)

void model_begin(uint64_t seed)
{
	heap_reset();
	sim_begin(seed);
	network = (struct network){ 0 };
	world.node_count = 0;
}

static void note_error(struct job *job, const struct peer_completion *done)
{
	job->err = done->err;
	snprintf(job->error_text, sizeof(job->error_text), "%s",
		 (const char *) done->err_data ?: "");
}

static void check_completion(struct life *life,
			     const struct peer_completion *done)
{
	struct job *job = done->entry.op_context;

	if (!job) {
		memory_check_notice(life, done);
		return;
	}
	trace("%s completes: %s %s", job_name(job), fi_strerror(done->err),
	      (const char *) done->err_data ?: "");
	require(job->state == JOB_PENDING, "%s ends twice", job_name(job));
	if (done->err && done->err != FI_ETRUNC)
		note_error(job, done);
	if (job_is_receive(job))
		matching_check_receive(job, done);
	else if (done->err)
		cause_check_error(job, done);
	else if (job->request.type == LX_OP_SEND)
		matching_check_send(job);
	else
		memory_check_access(job);
	if (!(job->request.flags & ~done->entry.flags & FI_MULTI_RECV))
		job_end(job, job->err ? JOB_FAILED : JOB_SUCCEEDED);
}

static bool read_completion(struct peer_cq *cq, struct peer_completion *done)
{
	struct fi_cq_err_entry error = { 0 };
	ssize_t ret;

	*done = (struct peer_completion){ 0 };
	ret = peer_cq_read(cq, &done->entry, 1, &done->source);
	if (ret != -FI_EAVAIL)
		return ret == 1;
	peer_cq_readerr(cq, &error, FI_VERSION(2, 1));
	memcpy(&done->entry, &error, sizeof(done->entry));
	done->source = error.src_addr;
	done->err = error.err;
	done->olen = error.olen;
	done->err_data = error.err_data;
	return true;
}

void model_check_step(struct life *life)
{
	const struct lx_core *core = &life->core;
	struct peer_completion done;

	while (read_completion(&life->cq, &done))
		check_completion(life, &done);
	require(MAX(core->stats.unexpected_bytes, core->committed) <=
			core->limits.unexpected_bytes,
		"%s holds or has granted more than its limit", life->name);
	require(lx_core_next_due(core) <= timers_next_due(&life->deadlines),
		"%s would sleep through a deadline", life->name);
}

void model_check_removal(struct life *life, const struct contact *contact)
{
	const struct job *job;

	TAILQ_FOREACH(job, &life->jobs, sibling)
		require(job->contact != contact || job->state != JOB_PENDING ||
				job_is_silent(job),
			"%s outlives its address", job_name(job));
}

void model_abandon(struct life *life)
{
	struct job *job;

	TAILQ_FOREACH(job, &life->jobs, sibling) {
		if (job->state == JOB_PENDING)
			job_end(job, JOB_ABANDONED);
	}
}

static bool awaits_the_dead(const struct job *job)
{
	const struct contact *contact = job->contact;

	return contact &&
	       (contact->life ?: contact->node->life)->state == LIFE_OVER;
}

/* Only a message that waits for a receive, or the reverse, may be left. */
static void check_at_rest(struct life *life)
{
	struct job *job;

	matching_check_at_rest(life);
	TAILQ_FOREACH(job, &life->jobs, sibling)
		require(job->state != JOB_PENDING || job_is_silent(job) ||
				!awaits_the_dead(job),
			"%s still waits for a dead peer", job_name(job));
}

static void withdraw_receives(struct life *life)
{
	struct job *job;

	TAILQ_FOREACH(job, &life->jobs, sibling) {
		if (job->state == JOB_PENDING && job_is_receive(job))
			job_cancel(job);
	}
}

static struct job *claim_any(struct life *life, size_t context, bool tagged)
{
	struct job *peek = job_new_receive(life, NULL, 0, 0, UINT64_MAX);

	peek->request.flags |= FI_PEEK | FI_CLAIM;
	peek->request.rx_context = context;
	if (!tagged)
		peek->request.flags ^= FI_TAGGED | FI_MSG;
	job_post(peek);
	return peek->message;
}

/* Returns whether there was anything to receive. */
static bool receive_the_rest(struct life *life)
{
	bool found = false;
	struct job *job;

	for (size_t i = 0; i < 2 * RX_CONTEXTS; i++) {
		while (claim_any(life, i / 2, i % 2))
			;
	}
	TAILQ_FOREACH(job, &life->jobs, sibling) {
		if (job_has_claim(job)) {
			job_post(job_new_claim(job, job->message->len));
			found = true;
		}
	}
	return found;
}

static bool is_drained(const struct life *life)
{
	const struct peer_cntr *count = &life->transmit_count;

	return count->value + count->errors >= life->transmits &&
	       !life->cq.claimed &&
	       lx_core_next_due(&life->core) > life_clock(life) + SLEEPING_TIME;
}

/* A receive can let a fence fall, and more messages follow. */
static void drain(void)
{
	uint64_t limit = sim.now + DRAINING_TIME;
	struct life *life;
	bool busy = true;

	while (busy && sim.now < limit) {
		busy = false;
		sim_run_for(SETTLING_TIME / 8);
		FOR_EACH_LIFE(life)
		{
			if (life->state != LIFE_OPEN)
				continue;
			if (receive_the_rest(life))
				limit = sim.now + DRAINING_TIME;
			busy |= limit == sim.now + DRAINING_TIME ||
				!is_drained(life);
		}
	}
}

static void check_drained(struct life *life)
{
	const struct fi_linkx_stats *stats = &life->core.stats;
	const struct peer_cntr *count = &life->transmit_count;
	struct job *job;

	TAILQ_FOREACH(job, &life->jobs, sibling) {
		if (job->state != JOB_PENDING)
			continue;
		require(job_is_silent(job), "%s never ends", job_name(job));
		job_end(job, JOB_SUCCEEDED);
	}
	require(count->value + count->errors == life->transmits,
		"%s counts the wrong number of operations", life->name);
	require(is_drained(life), "%s never comes to rest", life->name);
	require(!stats->unexpected && !stats->unexpected_bytes &&
			!stats->pending_sends && !stats->posted_receives,
		"%s still counts work when there is none", life->name);
}

static void check_buffers(struct life *life)
{
	const struct job *job;

	TAILQ_FOREACH(job, &life->jobs, sibling)
		require(buffer_is_scribbled(&job->source) &&
				buffer_is_scribbled(&job->sink),
			"the buffer of %s is written after its end",
			job_name(job));
}

static void for_open_lives(void (*action)(struct life *life))
{
	struct life *life;

	FOR_EACH_LIFE(life)
	{
		if (life->state == LIFE_OPEN)
			action(life);
	}
}

void model_finish(void)
{
	struct life *life;

	trace("faults stop");
	network.weather = (struct weather){ 0 };
	heap.refusal_odds = heap.doomed_request = 0;
	sim_run_for(MAX(network.calm_at, sim.now) - sim.now + SETTLING_TIME);
	for_open_lives(check_at_rest);
	for_open_lives(withdraw_receives);
	drain();
	for_open_lives(check_drained);
	for (size_t i = 0; i < world.node_count; i++)
		matching_check_losses(world.nodes[i]);
	for_open_lives(life_close);
	sim_run_for(SEC);
	FOR_EACH_LIFE(life)
	{
		require(life->state == LIFE_OVER, "%s cannot close",
			life->name);
		memory_check_history(life);
		check_buffers(life);
	}
}
