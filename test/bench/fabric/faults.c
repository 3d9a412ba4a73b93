#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rdma/fi_errno.h>

#include "stream.h"
#include "workloads.h"

#define TRACE_RESOLUTION 250e-6
#define TRACE_FLUSH_PERIOD 20e-3

#define VICTIM 2
/* A queue that refuses a post for this long is full. */
#define PATIENCE 0.1
#define MAX_LATENESS 2.0

static bool told_to_stop(const struct job *job)
{
	char path[PATH_MAX];

	if (!job->opt.dir)
		return false;
	snprintf(path, sizeof(path), "%s/stop", job->opt.dir);
	return !access(path, F_OK);
}

static void print_deliveries(struct job *job, struct stream *stream)
{
	double end = now() + (double) job->opt.millis * 1e-3;
	double printed_at = 0, flushed_at = 0;
	uint64_t printed = 0;

	for (;;) {
		double time;

		poll_completions(&job->ep);
		stream_step(stream);
		time = now();
		if (stream->delivered != printed &&
		    time > printed_at + TRACE_RESOLUTION) {
			printf("delivered %.6f %llu\n", time,
			       (unsigned long long) stream->delivered_bytes);
			printed = stream->delivered;
			printed_at = time;
		}
		if (time > flushed_at + TRACE_FLUSH_PERIOD) {
			fflush(stdout);
			flushed_at = time;
			if (time > end || told_to_stop(job))
				return;
		}
	}
}

/* Whoever cuts the rails reads the stalls from this, on the same clock. */
void workload_trace(struct job *job)
{
	struct stream stream;

	stream_init(&stream, job, 1, 0, 0);
	stream.mixed_sizes = true;
	job_barrier(job);
	if (job_leads(job))
		print_deliveries(job, &stream);
	else
		stream_send_endlessly(&stream);
	board_arrive(&job->board);
	while (!board_all_arrived(&job->board)) {
		poll_completions(&job->ep);
		stream_step(&stream);
	}
	stream_stop_sending(&stream);
	streams_run(job, &stream, 1, 0);
}

typedef bool try_post_fn(struct endpoint *ep, const struct message *msg,
			 struct op *op);

static bool post_patiently(struct job *job, try_post_fn *try_post,
			   const struct message *msg, struct op *op)
{
	double give_up = now() + PATIENCE;

	while (!try_post(&job->ep, msg, op)) {
		if (now() > give_up)
			return false;
		poll_completions(&job->ep);
	}
	return true;
}

static size_t queue_backlog(struct job *job, const struct message *msg)
{
	struct op *ops = job_alloc_ops(job, job->opt.count);
	size_t queued = 0;

	while (queued < job->opt.count &&
	       post_patiently(job, try_send, msg, &ops[queued]))
		queued++;
	return queued;
}

static void signal_victim(const struct job *job, int signal)
{
	if (kill(job->board.cards[VICTIM].pid, signal))
		quit(EXIT_FAILURE, "cannot signal rank %d", VICTIM);
}

/* The victim is a connected peer, and then takes no core from the others. */
static void befriend_victim(struct job *job, const struct message *greeting)
{
	if (job_leads(job))
		send_and_wait(&job->ep, greeting);
	else if (job->opt.rank == VICTIM)
		receive_and_wait(&job->ep, greeting);
	job_barrier(job);
	job->ep.yields_when_idle = false;
	if (job->opt.rank != VICTIM)
		return;
	board_leave(&job->board);
	for (;;)
		pause();
}

static void stream_beside_victim(struct job *job, bool dies)
{
	struct message backlog = {
		.peer = job->peers[job_leads(job) ? VICTIM : 0],
		.size = BACKLOG_MESSAGE_BYTES,
		.tag = TAG_BACKLOG,
	};
	struct stream healthy;
	double before, after;

	befriend_victim(job, &backlog);
	stream_init(&healthy, job, 0, 1, 0);
	before = streams_measure(job, &healthy, 1);
	if (job_leads(job)) {
		job->ep.expects_errors = true;
		signal_victim(job, SIGSTOP);
		report("queued", (double) queue_backlog(job, &backlog));
		if (dies)
			signal_victim(job, SIGKILL);
	}
	job_barrier(job);
	after = streams_measure(job, &healthy, 1);
	if (!job_leads(job))
		return;
	if (!dies)
		signal_victim(job, SIGKILL);
	for (size_t i = 0; i < healthy.bursts_in_flight; i++) {
		if (healthy.ack_ops[i].error)
			quit(EXIT_FAILURE, "the healthy peer failed too");
	}
	report_throughput(after, job->opt.size);
	report("kept_percent", before / after * 100);
}

void workload_frozen_peer(struct job *job)
{
	stream_beside_victim(job, false);
}

void workload_killed_peer(struct job *job)
{
	stream_beside_victim(job, true);
}

static void await_expiry(struct job *job, struct op *op, double due)
{
	while (op_pending(op)) {
		if (now() > due + MAX_LATENESS)
			quit(EXIT_FAILURE, "a receive did not expire");
		poll_completions(&job->ep);
	}
	if (op->error != FI_ETIMEDOUT)
		quit(EXIT_FAILURE, "a receive ended with \"%s\"",
		     fi_strerror(op->error));
}

/* The provider must be set to end an unmatched receive after --millis. */
void workload_expiry(struct job *job)
{
	size_t count = job->opt.count;
	double *due = zalloc(count, sizeof(*due));
	double *lateness = zalloc(count, sizeof(*lateness));
	struct op *ops = job_alloc_ops(job, count);
	struct message msg = { .peer = FI_ADDR_UNSPEC, .size = job->opt.size };

	job->ep.expects_errors = true;
	for (size_t i = 0; i < count; i++) {
		msg.tag = FIRST_FREE_TAG + i;
		due[i] = now() + (double) job->opt.millis * 1e-3;
		if (!post_patiently(job, try_receive, &msg, &ops[i]))
			quit(EXIT_FAILURE, "only %zu receives fit", i);
	}
	if (now() > due[0])
		quit(EXIT_FAILURE, "posting took longer than the timeout");
	for (size_t i = 0; i < count; i++) {
		await_expiry(job, &ops[i], due[i]);
		lateness[i] = ops[i].failed_at - due[i];
	}
	report("p99_late_ms", quantile(lateness, count, 0.99) * 1e3);
	report("least_late_ms", quantile(lateness, count, 0) * 1e3);
	free(lateness);
	free(due);
}
