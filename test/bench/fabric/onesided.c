/* Rank 0 works on rank 1's sink buffer, while rank 1 only polls. */
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "../common/payload.h"
#include "workloads.h"

struct access {
	struct job *job;
	ssize_t (*post)(const struct access *access, struct op *op);
	const struct card *target;
	struct op *ops;
	uint64_t posted;
};

static ssize_t post_read(const struct access *access, struct op *op)
{
	const struct job *job = access->job;

	return fi_read(job->ep.ep, job->ep.sink.bytes, job->opt.size,
		       job->ep.sink.desc, job->peers[1],
		       access->target->region_base, access->target->region_key,
		       op);
}

static ssize_t post_write(const struct access *access, struct op *op)
{
	const struct job *job = access->job;

	return fi_write(job->ep.ep, job->ep.source.bytes, job->opt.size,
			job->ep.source.desc, job->peers[1],
			access->target->region_base, access->target->region_key,
			op);
}

static ssize_t post_fetch_add(const struct access *access, struct op *op)
{
	const struct endpoint *ep = &access->job->ep;

	return fi_fetch_atomic(
		ep->ep, ep->source.bytes, 1, ep->source.desc, ep->sink.bytes,
		ep->sink.desc, access->job->peers[1],
		access->target->region_base, access->target->region_key,
		FI_UINT64, FI_SUM, op);
}

static bool try_access(struct access *access, struct op *op)
{
	op_set_pending(op, true);
	return op_accepted(op, access->post(access, op), "one-sided operation");
}

static double run_accesses(void *arg, uint64_t iterations)
{
	struct access *access = arg;
	struct job *job = access->job;
	double start = now();

	for (uint64_t i = 0; job_leads(job) && i < iterations; i++) {
		struct op *op = &access->ops[i % job->opt.window];

		wait_for(&job->ep, op);
		while (!try_access(access, op))
			poll_completions(&job->ep);
	}
	wait_for_all(&job->ep, access->ops, job->opt.window);
	access->posted += iterations;
	return now() - start;
}

/* Returns how many operations there were. */
static uint64_t time_accesses(struct job *job,
			      ssize_t (*post)(const struct access *,
					      struct op *))
{
	struct access access = {
		.job = job,
		.post = post,
		.target = &job->board.cards[1],
		.ops = job_alloc_ops(job, job->opt.window),
	};
	double each;

	job_barrier(job);
	each = job_measure(job, run_accesses, &access);
	if (job_leads(job)) {
		report_latency(each);
		report_throughput(each, job->opt.size);
	}
	return access.posted;
}

void workload_read(struct job *job)
{
	if (!job_leads(job))
		memcpy(job->ep.sink.bytes, job->ep.source.bytes, job->opt.size);
	time_accesses(job, post_read);
	payload_check(job->ep.sink.bytes, job->opt.size);
}

void workload_write(struct job *job)
{
	time_accesses(job, post_write);
	if (!job_leads(job))
		payload_check(job->ep.sink.bytes, job->opt.size);
}

void workload_atomic(struct job *job)
{
	uint64_t *addend = job->ep.source.bytes, *sum = job->ep.sink.bytes;
	uint64_t additions;

	*addend = 1;
	*sum = 0;
	additions = time_accesses(job, post_fetch_add);
	if (!job_leads(job) && *sum != additions)
		quit(EXIT_FAILURE, "additions were lost or repeated");
}
