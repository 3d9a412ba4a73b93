/* How soon failures are found and healed, and what must not pass for one. */
#include <stdio.h>

#include "sim/rail.h"
#include "sim/scenario.h"

#define CUTS 20
#define FLAPS 6
#define NEARBY (20 * USEC)

static struct nic *nic_of(const struct life *life, size_t index)
{
	return &life->node->host->nics[index];
}

static int compare_times(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *) a, second = *(const uint64_t *) b;

	return (first > second) - (first < second);
}

static uint64_t stall_after_cut(size_t rail, bool out, bool in)
{
	struct stream stream = stream_over(LIST(1000, 1000), NEARBY);

	stream_run(&stream, 20 * MSEC + below(5 * MSEC));
	nic_cut(nic_of(stream.from, rail), out, in, SEC);
	stream_run(&stream, 60 * MSEC);
	return stream.longest_stall;
}

static void failover__black_hole(void)
{
	uint64_t stalls[CUTS], median, worst;

	for (size_t i = 0; i < CUTS; i++) {
		model_finish();
		model_begin(i);
		stalls[i] = stall_after_cut(i % 2, i % 3 != 1, i % 3 != 2);
	}
	qsort(stalls, CUTS, sizeof(stalls[0]), compare_times);
	median = stalls[CUTS / 2];
	worst = stalls[CUTS - 1];
	printf("# stalls: median %.1f ms, worst %.1f ms\n",
	       (double) median / MSEC, (double) worst / MSEC);
	require(median <= 25 * MSEC && worst <= 50 * MSEC,
		"failover takes too long");
}

static struct stream bulk_over_slow_rails(void)
{
	struct stream stream = stream_over(LIST(100, 100), NEARBY);

	stream.least = 64 * KIB;
	return stream;
}

static void failover__healed_rail_carries_its_share(void)
{
	struct stream stream = bulk_over_slow_rails();
	uint64_t healed, other;

	stream_run(&stream, 100 * MSEC);
	nic_cut(nic_of(stream.to, 0), true, true, 2 * SEC);
	stream_run(&stream, 2 * SEC + 800 * MSEC);
	healed = stream_pulled(&stream, 0);
	other = stream_pulled(&stream, 1);
	stream_run(&stream, 200 * MSEC);
	require(stream_pulled(&stream, 0) - healed >
			(stream_pulled(&stream, 1) - other) * 8 / 10,
		"a healed rail carries less than its share");
}

static void failover__rail_dead_from_the_start(void)
{
	struct stream stream = stream_over(LIST(1000, 1000), NEARBY);

	nic_cut(nic_of(stream.to, 0), true, true, 5 * SEC);
	expect_end(stream_post(&stream, MIB), 25 * MSEC, 0);
}

static void failover__one_of_all_rails_returns(void)
{
	struct stream stream = bulk_over_slow_rails();

	stream_run(&stream, 50 * MSEC);
	nic_cut(nic_of(stream.to, 0), true, true, 40 * SEC);
	nic_cut(nic_of(stream.to, 1), true, true, 20 * SEC);
	expect_end(stream_post(&stream, 8), 21 * SEC, 0);
}

static void failover__flapping_rail_is_trusted_more_slowly(void)
{
	struct stream stream = bulk_over_slow_rails();
	const struct fi_linkx_rail_stats *rail =
		&stream.to->core.rails[1]->stats;
	uint64_t last_wait = 0;

	stream_run(&stream, 50 * MSEC);
	for (size_t flap = 1; flap <= FLAPS; flap++) {
		uint64_t up_at, pulled;

		nic_cut(nic_of(stream.to, 1), true, true, 150 * MSEC);
		while (rail->lane_failures < flap || !rail->lanes_up)
			stream_run(&stream, MSEC);
		up_at = sim.now;
		for (pulled = rail->pulled_bytes; rail->pulled_bytes == pulled;)
			stream_run(&stream, MSEC);
		require(sim.now - up_at > last_wait * 3 / 2,
			"flap %zu is forgiven as soon as the last", flap);
		last_wait = sim.now - up_at;
	}
}

static void failover__wedged_shm_is_reopened(void)
{
	struct host *host = host_with(LIST(1), LIST(1000), NEARBY);
	struct outfit outfit = plain_outfit;
	struct stream stream;
	struct node *sender;
	uint64_t pulled;

	outfit.shm = true;
	sender = node_new(host, &outfit);
	stream = stream_between(sender, node_new(host, &outfit));
	stream_run(&stream, 10 * MSEC);
	stream.to->rails[0]->wedged = true;
	expect_end(stream_post(&stream, 8), 25 * MSEC, 0);
	sim_run_for(SEC);
	pulled = stream_pulled(&stream, 0);
	expect_end(stream_post(&stream, MIB), MSEC, 0);
	require(stream_pulled(&stream, 0) == pulled + MIB,
		"the peers have not returned to shm");
}

static void expect_no_alarm(const struct stream *stream)
{
	require(stream->done > stream->depth, "nothing flows");
	require(!stream->from->lanes_down && !stream->to->lanes_down,
		"a healthy lane is taken for failed");
}

static void alarm__none_on_a_long_round_trip(void)
{
	struct stream stream = stream_over(LIST(1000, 1000), NEARBY);

	nic_of(stream.to, 1)->latency = 40 * MSEC;
	stream.least = 32 * KIB;
	stream_run(&stream, 500 * MSEC);
	require(stream_pulled(&stream, 1), "the long rail is never used");
	expect_no_alarm(&stream);
}

static void alarm__none_when_all_trips_are_long(void)
{
	struct stream stream = stream_over(LIST(1000, 1000), 75 * MSEC);

	stream_run(&stream, 5 * SEC);
	expect_no_alarm(&stream);
}

static void alarm__none_on_a_slow_rail(void)
{
	struct stream stream = stream_over(LIST(20, 1000), NEARBY);

	stream_run(&stream, 500 * MSEC);
	expect_no_alarm(&stream);
}

static void alarm__none_when_a_rail_slows_tenfold(void)
{
	struct stream stream = stream_over(LIST(1000, 1000), NEARBY);

	stream_run(&stream, 50 * MSEC);
	nic_of(stream.from, 0)->rate /= 10;
	stream_run(&stream, 200 * MSEC);
	expect_no_alarm(&stream);
}

/* Eager messages fill the first rail in both directions. */
static void alarm__none_on_a_saturated_rail(void)
{
	struct stream there = stream_over(LIST(100, 100), NEARBY);
	struct stream back = stream_between(there.to->node, there.from->node);

	there.depth = back.depth = STREAM_DEPTH;
	there.least = back.least = 8 * KIB;
	there.most = back.most = 24 * KIB;
	while (sim.now < SEC) {
		stream_feed(&back);
		stream_run(&there, MSEC);
	}
	expect_no_alarm(&there);
}

static void alarm__none_for_a_frozen_peer(void)
{
	struct stream stream = stream_over(LIST(1000, 1000), NEARBY);

	stream_run(&stream, 20 * MSEC);
	life_freeze(stream.to, 3 * plain_outfit.limits.peer_timeout);
	expect_end(post_send(&stream, 8, 1), MSEC, 0);
	sim_run_for(stream.to->frozen_until - sim.now);
	expect_end(stream_post(&stream, MIB), 25 * MSEC, 0);
	expect_no_alarm(&stream);
}

static void death__is_known_within_a_second(void)
{
	struct stream stream = stream_over(LIST(1000, 1000), NEARBY);
	struct job *receive =
		job_new_receive(stream.from, stream.contact, 8, 0, 0);

	job_post(receive);
	sim_run_for(10 * SEC);
	life_crash(stream.to);
	expect_end(receive, SEC, FI_ECONNRESET);
	expect_end(post_send(&stream, 8, 0), SEC, FI_ECONNREFUSED);
}

static void death__of_a_silent_host_takes_the_peer_timeout(void)
{
	struct stream stream = stream_over(LIST(1000), NEARBY);
	uint64_t timeout = plain_outfit.limits.peer_timeout;
	struct job *send;

	expect_end(stream_post(&stream, 8), MSEC, 0);
	nic_cut(nic_of(stream.to, 0), true, true, 2 * timeout);
	send = post_send(&stream, MIB, 0);
	sim_run_for(timeout - SEC);
	require(send->state == JOB_PENDING, "the peer is given up early");
	expect_end(send, 2 * SEC, FI_EHOSTUNREACH);
}

const struct scenario health_scenarios[] = {
	SCENARIO(failover__black_hole),
	SCENARIO(failover__healed_rail_carries_its_share),
	SCENARIO(failover__rail_dead_from_the_start),
	SCENARIO(failover__one_of_all_rails_returns),
	SCENARIO(failover__flapping_rail_is_trusted_more_slowly),
	SCENARIO(failover__wedged_shm_is_reopened),
	SCENARIO(alarm__none_on_a_long_round_trip),
	SCENARIO(alarm__none_when_all_trips_are_long),
	SCENARIO(alarm__none_on_a_slow_rail),
	SCENARIO(alarm__none_when_a_rail_slows_tenfold),
	SCENARIO(alarm__none_on_a_saturated_rail),
	SCENARIO(alarm__none_for_a_frozen_peer),
	SCENARIO(death__is_known_within_a_second),
	SCENARIO(death__of_a_silent_host_takes_the_peer_timeout),
	{ 0 },
};
