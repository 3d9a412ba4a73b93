#include <stdio.h>

#include "sim/scenario.h"

#define FEED_INTERVAL (100 * USEC)

bool scenarios_run(const char *name)
{
	const struct scenario *lists[] = { health_scenarios, limit_scenarios,
					   meeting_scenarios };
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		for (const struct scenario *s = lists[i]; s->name; s++) {
			if (strcmp(name, "all") != 0 &&
			    strcmp(name, s->name) != 0)
				continue;
			sim_name_run("--scenario %s", s->name);
			model_begin(1);
			s->tell();
			model_finish();
			printf("ok %s\n", s->name);
			found = true;
		}
	}
	if (!found)
		fprintf(stderr, "no scenario is called %s\n", name);
	return found;
}

struct host *host_with(const unsigned int *subnets,
		       const unsigned int *megabits, uint64_t latency)
{
	struct host *host = host_new();

	while (*subnets && *megabits)
		host_add_nic(host, *subnets++, *megabits++, latency);
	return host;
}

struct stream stream_between(struct node *from, struct node *to)
{
	return (struct stream){ .from = from->life,
				.to = to->life,
				.contact = life_insert(from->life, to),
				.depth = 8,
				.least = 8,
				.most = 256 * KIB };
}

struct stream stream_over(const unsigned int *megabits, uint64_t latency)
{
	struct node *nodes[2];

	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
		nodes[i] = node_new(host_with(LIST(1, 2, 3), megabits, latency),
				    &plain_outfit);
	return stream_between(nodes[0], nodes[1]);
}

struct job *post_send(const struct stream *stream, size_t len, uint64_t tag)
{
	struct job *send =
		job_new_send(stream->from, stream->contact, len, tag);

	job_post(send);
	return send;
}

struct job *stream_post(struct stream *stream, size_t len)
{
	struct job *receive = job_new_receive(stream->to, NULL, len, 0, 0);

	job_post(receive);
	post_send(stream, len, 0);
	return receive;
}

void stream_feed(struct stream *stream)
{
	for (; stream->done < stream->posted; stream->done++) {
		const struct job *oldest =
			stream->receives[stream->done % STREAM_DEPTH];

		if (oldest->state == JOB_PENDING)
			break;
		require(!oldest->err, "%s fails", job_name(oldest));
		stream->moved_at = sim.now;
	}
	if (stream->done)
		stream->longest_stall =
			MAX(stream->longest_stall, sim.now - stream->moved_at);
	for (; stream->posted < stream->done + stream->depth; stream->posted++)
		stream->receives[stream->posted % STREAM_DEPTH] = stream_post(
			stream, spread(stream->least, stream->most));
}

void stream_run(struct stream *stream, uint64_t span)
{
	for (uint64_t until = sim.now + span; sim.now < until;) {
		stream_feed(stream);
		sim_run_for(FEED_INTERVAL);
	}
}

uint64_t stream_pulled(const struct stream *stream, size_t rail)
{
	return stream->to->core.rails[rail]->stats.pulled_bytes;
}

void expect_end(const struct job *job, uint64_t within, int err)
{
	uint64_t until = sim.now + within;

	while (job->state == JOB_PENDING && sim_step(until))
		;
	require(job->state != JOB_PENDING, "%s takes too long", job_name(job));
	require(job->err == err, "%s ends with \"%s\", not \"%s\"",
		job_name(job), fi_strerror(job->err), fi_strerror(err));
}
