#include <pthread.h>
#include <stdlib.h>

#include "../common/payload.h"
#include "stream.h"
#include "workloads.h"

static void report_received(struct job *job, double seconds_per_message)
{
	if (!job_leads(job))
		return;
	payload_check(job->ep.sink.bytes, job->opt.size);
	report_throughput(seconds_per_message, job->opt.size);
}

/* Every other rank streams to rank 0. */
void workload_stream(struct job *job)
{
	struct stream *streams = zalloc(2 * job->board.ranks, sizeof(*streams));
	size_t count = 0;

	for (size_t rank = 1; rank < job->board.ranks; rank++) {
		if (!job_leads(job) && rank != job->opt.rank)
			continue;
		stream_init(&streams[count++], job, rank, 0, 0);
		if (job->opt.both_ways)
			stream_init(&streams[count++], job, 0, rank, 1);
	}
	job_barrier(job);
	report_received(job, streams_measure(job, streams, count));
	free(streams);
}

struct worker {
	pthread_t thread;
	struct stream stream;
	uint64_t bursts;
};

struct crew {
	struct worker *workers;
	size_t count;
};

static void *work(void *arg)
{
	struct worker *worker = arg;

	stream_run_alone(&worker->stream, worker->bursts);
	return NULL;
}

static double run_crew(void *arg, uint64_t bursts)
{
	const struct crew *crew = arg;
	double start = now();

	for (size_t i = 0; i < crew->count; i++) {
		struct worker *worker = &crew->workers[i];

		worker->bursts = bursts;
		if (pthread_create(&worker->thread, NULL, work, worker))
			quit(EXIT_FAILURE, "cannot start a thread");
	}
	for (size_t i = 0; i < crew->count; i++)
		pthread_join(crew->workers[i].thread, NULL);
	return now() - start;
}

void workload_threads(struct job *job)
{
	struct crew crew = { .count = job->opt.threads };
	size_t messages = 0;

	if (!crew.count)
		quit(EXIT_FAILURE, "this workload needs --threads");
	crew.workers = zalloc(crew.count, sizeof(*crew.workers));
	for (size_t i = 0; i < crew.count; i++) {
		stream_init(&crew.workers[i].stream, job, 1, 0, i);
		messages += crew.workers[i].stream.burst;
	}
	job_barrier(job);
	report_received(job,
			job_measure(job, run_crew, &crew) / (double) messages);
	free(crew.workers);
}

struct late_receiver {
	struct job *job;
	struct op *ops;
};

/* The signal follows a window, so all of it is there before a receive. */
static double run_late_windows(void *arg, uint64_t iterations)
{
	const struct late_receiver *late = arg;
	struct job *job = late->job;
	struct message data = job_message(job, TAG_FIRST_STREAM);
	size_t window = job->opt.window;
	double start = now();

	while (iterations--) {
		if (job_leads(job)) {
			job_await_signal(job);
			for (size_t i = 0; i < window; i++)
				post_receive(&job->ep, &data, &late->ops[i]);
			wait_for_all(&job->ep, late->ops, window);
			job_signal_partner(job);
		} else {
			for (size_t i = 0; i < window; i++)
				post_send(&job->ep, &data, &late->ops[i]);
			job_signal_partner(job);
			job_await_signal(job);
		}
	}
	return now() - start;
}

void workload_unexpected(struct job *job)
{
	struct late_receiver late = { job,
				      job_alloc_ops(job, job->opt.window) };
	double window = job_measure(job, run_late_windows, &late);

	report_received(job, window / (double) job->opt.window);
}
