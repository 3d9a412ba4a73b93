/* Deadlines, and the bounds on memory. */
#include "sim/scenario.h"

#define TRANSFERS 8
#define FLOOD 3000
/* Pools' spares, tables and the queue, beside what the limit counts */
#define OVERHEAD (3 * MIB)

/* A mebibyte takes it a little over 8 ms, as it has had time to learn. */
static struct stream measured_gigabit(void)
{
	struct stream stream = stream_over(LIST(1000), 20 * USEC);

	expect_end(stream_post(&stream, 4 * MIB), SEC, 0);
	sim_run_for(MSEC);
	return stream;
}

static struct job *post_timed(struct stream *stream, size_t len,
			      uint64_t timeout)
{
	struct job *send = job_new_send(stream->from, stream->contact, len, 0);

	job_post(job_new_receive(stream->to, NULL, len, 0, 0));
	job_set_timeout(send, timeout);
	job_post(send);
	return send;
}

/* The oldest gets a share of its own, so it is left out of the race. */
static void deadline__earliest_goes_first(void)
{
	struct stream stream = measured_gigabit();
	struct job *sends[TRANSFERS];

	stream_post(&stream, 4 * MIB);
	for (size_t i = 0; i < TRANSFERS; i++)
		sends[i] = post_timed(&stream, MIB, (TRANSFERS - i) * SEC);
	for (size_t i = TRANSFERS; i-- > 1;) {
		expect_end(sends[i], 15 * MSEC, 0);
		require(sends[i - 1]->state == JOB_PENDING,
			"a later deadline goes first");
	}
}

static void deadline__starves_nobody(void)
{
	struct stream stream = measured_gigabit();
	struct job *patient = stream_post(&stream, MIB), *last = NULL;

	for (size_t i = 0; i < 3 * TRANSFERS; i++)
		last = post_timed(&stream, MIB, SEC);
	expect_end(patient, 50 * MSEC, 0);
	require(last->state == JOB_PENDING, "there was no queue to starve in");
}

static void deadline__hopeless_fails_at_once(void)
{
	struct stream stream = measured_gigabit();

	expect_end(post_timed(&stream, 8 * MIB, 20 * MSEC), MSEC, FI_ETIMEDOUT);
	expect_end(post_timed(&stream, 2 * MIB, 20 * MSEC), 20 * MSEC, 0);
}

static void deadline__hopeless_in_the_queue_fails_at_once(void)
{
	struct stream stream = measured_gigabit();

	for (size_t i = 0; i < TRANSFERS; i++)
		post_timed(&stream, MIB, 20 * MSEC);
	expect_end(post_timed(&stream, 2 * MIB, 21 * MSEC), 5 * MSEC,
		   FI_ETIMEDOUT);
}

/* The receiver's clock must not start when it wakes. */
static void deadline__passes_while_the_receiver_is_frozen(void)
{
	struct stream stream = measured_gigabit();
	struct job *receive = job_new_receive(stream.to, NULL, 8, 0, 0);
	struct job *send = job_new_send(stream.from, stream.contact, 8, 0);

	job_post(receive);
	life_freeze(stream.to, 100 * MSEC);
	job_set_timeout(send, 50 * MSEC);
	job_post(send);
	expect_end(send, 51 * MSEC, FI_ETIMEDOUT);
	sim_run_for(SEC);
	require(receive->state == JOB_PENDING, "an expired message is matched");
}

static void memory__flood_stays_with_the_sender(void)
{
	struct stream stream = measured_gigabit();
	struct job *last = job_new_receive(stream.to, NULL, 8 * KIB, FLOOD, 0);
	size_t limit = stream.to->core.limits.unexpected_bytes = MIB;

	for (uint64_t tag = 1; tag <= FLOOD; tag++)
		post_send(&stream, 8 * KIB, tag);
	sim_run_for(SEC);
	job_post(last);
	expect_end(last, MSEC, 0);
	require(stream.to->account.peak < limit + OVERHEAD,
		"the receiver has grown to %zu bytes", stream.to->account.peak);
}

static void memory__frozen_receiver_bounds_the_senders_copies(void)
{
	struct stream stream = measured_gigabit();
	struct job *last = NULL;

	stream.depth = STREAM_DEPTH;
	stream.least = stream.most = 8 * KIB;
	stream_run(&stream, 50 * MSEC);
	life_freeze(stream.to, 10 * SEC);
	for (uint64_t tag = 1; tag <= FLOOD / 2; tag++)
		last = post_send(&stream, 8 * KIB, tag);
	sim_run_for(5 * SEC);
	require(last->state == JOB_PENDING, "nothing holds the sender back");
	require(stream.from->account.peak < 2 * OVERHEAD,
		"the sender has grown to %zu bytes", stream.from->account.peak);
}

const struct scenario limit_scenarios[] = {
	SCENARIO(deadline__earliest_goes_first),
	SCENARIO(deadline__starves_nobody),
	SCENARIO(deadline__hopeless_fails_at_once),
	SCENARIO(deadline__hopeless_in_the_queue_fails_at_once),
	SCENARIO(deadline__passes_while_the_receiver_is_frozen),
	SCENARIO(memory__flood_stays_with_the_sender),
	SCENARIO(memory__frozen_receiver_bounds_the_senders_copies),
	{ 0 },
};
