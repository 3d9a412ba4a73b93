#include <stdlib.h>

#include "../common/payload.h"
#include "stream.h"
#include "workloads.h"

/* Without a pause, the quick pings would outnumber the slow ones. */
#define PAUSE_BETWEEN_PINGS 1e-3

/* A receive is always posted ahead, so that no ping is unexpected. */
struct rally {
	struct job *job;
	struct message ping;
	struct op *send;
	struct op *receives;
	uint64_t received;
};

#define RECEIVES_AHEAD 2

static struct rally rally_start(struct job *job, size_t size)
{
	struct rally rally = {
		.job = job,
		.ping = job_message(job, TAG_PING),
		.send = job_alloc_ops(job, 1),
		.receives = job_alloc_ops(job, RECEIVES_AHEAD),
	};

	rally.ping.size = size;
	post_receive(&job->ep, &rally.ping, &rally.receives[0]);
	job_barrier(job);
	return rally;
}

static struct op *next_receive(const struct rally *rally)
{
	return &rally->receives[rally->received % RECEIVES_AHEAD];
}

static void post_spare_receive(struct rally *rally)
{
	post_receive(&rally->job->ep, &rally->ping,
		     &rally->receives[(rally->received + 1) % RECEIVES_AHEAD]);
}

static void await_ping(struct rally *rally)
{
	struct endpoint *ep = &rally->job->ep;

	if (ep->receive_counter) {
		while (fi_cntr_read(ep->receive_counter) <= rally->received)
			;
		op_set_pending(next_receive(rally), false);
	}
	wait_for(ep, next_receive(rally));
	rally->received++;
}

static double run_round_trips(void *arg, uint64_t iterations)
{
	struct rally *rally = arg;
	struct endpoint *ep = &rally->job->ep;
	bool serves = job_leads(rally->job);
	double start = now();

	while (iterations--) {
		if (serves)
			post_send(ep, &rally->ping, rally->send);
		post_spare_receive(rally);
		await_ping(rally);
		if (!serves)
			post_send(ep, &rally->ping, rally->send);
	}
	wait_for(ep, rally->send);
	return now() - start;
}

void workload_pingpong(struct job *job)
{
	struct rally rally = rally_start(job, job->opt.size);
	double round_trip = job_measure(job, run_round_trips, &rally);

	payload_check(job->ep.sink.bytes, job->opt.size);
	if (job_leads(job))
		report_latency(round_trip / 2);
}

void workload_first_contact(struct job *job)
{
	struct rally rally = rally_start(job, job->opt.size);
	double round_trip = run_round_trips(&rally, 1);

	/* Some providers connect when they insert, and some on first use. */
	if (job_leads(job))
		report_latency(job->insert_seconds + round_trip);
}

static void step_bulk(struct stream *bulk)
{
	poll_completions(bulk->ep);
	stream_step(bulk);
}

static void send_beside(struct rally *rally, struct stream *bulk)
{
	while (op_pending(rally->send) ||
	       !try_send(bulk->ep, &rally->ping, rally->send))
		step_bulk(bulk);
	post_spare_receive(rally);
}

static double round_trip_beside(struct rally *rally, struct stream *bulk)
{
	double start = now() + PAUSE_BETWEEN_PINGS;

	while (now() < start)
		step_bulk(bulk);
	start = now();
	send_beside(rally, bulk);
	while (op_pending(next_receive(rally)))
		step_bulk(bulk);
	rally->received++;
	return now() - start;
}

static void time_pings_beside(struct rally *rally, struct stream *bulk)
{
	double duration = (double) rally->job->opt.millis * 1e-3;
	size_t most = (size_t) (duration / PAUSE_BETWEEN_PINGS) + 1, count = 0;
	double *samples = zalloc(most, sizeof(*samples));
	uint64_t bursts_before, messages;
	double start;

	stream_send_endlessly(bulk);
	while (bulk->bursts_acked < 2 * bulk->bursts_in_flight)
		step_bulk(bulk);
	bursts_before = bulk->bursts_acked;
	start = now();
	do {
		samples[count++] = round_trip_beside(rally, bulk) / 2;
	} while (count < most && now() < start + duration);

	messages = (bulk->bursts_acked - bursts_before) * bulk->burst;
	report_throughput((now() - start) / (double) messages, bulk->data.size);
	report_latency(quantile(samples, count, 0.5));
	report("p99_latency_us", quantile(samples, count, 0.99) * 1e6);
	stream_stop_sending(bulk);
	free(samples);
}

void workload_beside_bulk(struct job *job)
{
	struct rally rally = rally_start(job, sizeof(uint64_t));
	struct stream bulk;

	stream_init(&bulk, job, 0, 1, 0);
	job_barrier(job);
	if (job_leads(job))
		time_pings_beside(&rally, &bulk);
	board_arrive(&job->board);
	while (!board_all_arrived(&job->board)) {
		step_bulk(&bulk);
		if (!op_pending(next_receive(&rally))) {
			send_beside(&rally, &bulk);
			rally.received++;
		}
	}
	streams_run(job, &bulk, 1, 0);
}
