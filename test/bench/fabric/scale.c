#include "stream.h"
#include "workloads.h"

#define BURSTS_BEFORE_WEIGHING 64

static double grown_since(size_t resident)
{
	return (double) resident_bytes() - (double) resident;
}

/* Traffic comes first, since a pool costs nothing until it is touched. */
static void exchange_traffic(struct job *job, uint64_t bursts)
{
	struct stream streams[2];

	stream_init(&streams[0], job, 0, 1, 0);
	stream_init(&streams[1], job, 1, 0, 1);
	job_barrier(job);
	streams_run(job, streams, ARRAY_SIZE(streams), bursts);
}

void workload_memory(struct job *job)
{
	exchange_traffic(job, BURSTS_BEFORE_WEIGHING);
	if (job_leads(job))
		report("resident_mb",
		       grown_since(job->resident_before_open) * 1e-6);
}

void workload_insert(struct job *job)
{
	size_t resident = resident_bytes();
	double start = now();

	endpoint_insert_idle(&job->ep, job->opt.count);
	report("time_ms", (now() - start) * 1e3);
	report("bytes_each", grown_since(resident) / (double) job->opt.count);
}

static double run_empty_polls(void *arg, uint64_t iterations)
{
	double start = now();

	while (iterations--)
		poll_completions(arg);
	return now() - start;
}

void workload_poll(struct job *job)
{
	double each;

	exchange_traffic(job, 1);
	each = job_measure(job, run_empty_polls, &job->ep);
	if (job_leads(job))
		report("cost_ns", each * 1e9);
}
