/* Rank 0 matches against a queue of --count entries, each with its own tag. */
#include <stdlib.h>

#include "workloads.h"

#define MASKED_BITS 8
#define BATCH 32
/* Prime, so that stepping by it visits every entry, in no cheap order. */
#define SCATTER_STEP 1000003

struct queue {
	struct job *job;
	struct op *ops;
	size_t depth;
	/* Only so many entries, spread through the queue, are ever matched. */
	size_t active;
	bool holds_receives;
	uint64_t matches;
};

static struct queue make_queue(struct job *job)
{
	const struct options *opt = &job->opt;

	return (struct queue){
		.job = job,
		.ops = job_alloc_ops(job, opt->count),
		.depth = opt->count,
		.active = opt->window < opt->count ? opt->window : opt->count,
	};
}

static struct message entry_message(const struct queue *queue, size_t entry)
{
	return job_message(queue->job, FIRST_FREE_TAG + (entry << MASKED_BITS));
}

static void send_entry(struct queue *queue, size_t entry)
{
	struct message msg = entry_message(queue, entry);

	post_send(&queue->job->ep, &msg, &queue->ops[entry]);
}

static double run_reversed(void *arg, uint64_t iterations)
{
	struct queue *queue = arg;
	struct job *job = queue->job;
	double matching = 0;

	while (iterations--) {
		double start;

		for (size_t i = 0; job_leads(job) && i < queue->depth; i++) {
			struct message msg = entry_message(queue, i);

			post_receive(&job->ep, &msg, &queue->ops[i]);
		}
		job_barrier(job);
		start = now();
		for (size_t i = queue->depth; !job_leads(job) && i; i--)
			send_entry(queue, i - 1);
		wait_for_all(&job->ep, queue->ops, queue->depth);
		matching += now() - start;
	}
	return matching;
}

void workload_reverse(struct job *job)
{
	struct queue queue = make_queue(job);
	double pass = job_measure(job, run_reversed, &queue);

	if (job_leads(job))
		report_throughput(pass / (double) queue.depth, job->opt.size);
}

/*
 * A quarter of the receives take any source. With --masked, one in 16 also
 * ignores the tag's low bits. Each still fits only its own entry's message.
 */
static void receive_entry(struct queue *queue, size_t entry)
{
	struct message msg = entry_message(queue, entry);
	uint64_t mixed = (entry * 0x9e3779b97f4a7c15ULL) >> 32;

	if (mixed % 4 == 0)
		msg.peer = FI_ADDR_UNSPEC;
	if (queue->job->opt.masked && mixed / 4 % 16 == 0)
		msg.ignore = (1U << MASKED_BITS) - 1;
	post_receive(&queue->job->ep, &msg, &queue->ops[entry]);
}

static size_t entry_to_match(const struct queue *queue, uint64_t match)
{
	return match * SCATTER_STEP % queue->active *
	       (queue->depth / queue->active);
}

/* Each entry that is matched is replaced, which keeps the depth steady. */
static void match_batch(struct queue *queue)
{
	struct job *job = queue->job;
	size_t entries[BATCH];

	for (size_t i = 0; i < BATCH; i++)
		entries[i] = entry_to_match(queue, queue->matches++);

	if (!job_leads(job)) {
		job_await_signal(job);
		for (size_t i = 0; i < BATCH; i++)
			send_entry(queue, entries[i]);
		job_signal_partner(job);
		return;
	}
	if (queue->holds_receives)
		job_signal_partner(job);
	for (size_t i = 0; i < BATCH; i++)
		receive_entry(queue, entries[i]);
	if (!queue->holds_receives)
		job_signal_partner(job);
	job_await_signal(job);
}

static double run_batches(void *arg, uint64_t iterations)
{
	double start = now();

	while (iterations--)
		match_batch(arg);
	return now() - start;
}

static void report_match_cost(struct queue *queue)
{
	double batch;

	if (queue->active < BATCH)
		quit(EXIT_FAILURE, "--count and --window must reach %d", BATCH);
	batch = job_measure(queue->job, run_batches, queue);
	if (job_leads(queue->job))
		report("cost_ns", batch / BATCH * 1e9);
}

void workload_match_posted(struct job *job)
{
	struct queue queue = make_queue(job);

	queue.holds_receives = true;
	for (size_t i = 0; job_leads(job) && i < queue.depth; i++)
		receive_entry(&queue, i);
	report_match_cost(&queue);
}

void workload_match_unexpected(struct job *job)
{
	struct queue queue = make_queue(job);

	if (job_leads(job)) {
		job_await_signal(job);
	} else {
		for (size_t i = 0; i < queue.depth; i++)
			send_entry(&queue, i);
		job_signal_partner(job);
	}
	report_match_cost(&queue);
}
