/* Rails fail under a checked stream. */
#include "api/harness/stream.h"

#define STREAM .setups = TCP | RXM, STREAM_RANKS

static void fail_and_heal(int rail, const char *fault, const char *cure)
{
	uint64_t downs = stream->downs[rail], ups;

	hostctl("%s", fault);
	await_flow();
	await_count(downs[rail], downs + 1);
	ups = stream->ups[rail];
	hostctl("%s", cure);
	await_count(ups[rail], ups + 1);
	await_share(rail);
}

VARIANTS(faults, "first", "second", "inwards", "outwards", "link_down");

static void one_fault(void)
{
	static const struct {
		int rail;
		const char *fault, *cure;
	} list[] = {
		{ 0, "cut 0", "mend 0" },      { 1, "cut 1", "mend 1" },
		{ 0, "cut 0 1 in", "mend 0" }, { 0, "cut 0 1 out", "mend 0" },
		{ 0, "down 1 0", "up 1 0" },
	};

	fail_and_heal(list[variant].rail, list[variant].fault,
		      list[variant].cure);
}

TEST(stream__outlives_a_rail_and_returns_to_it, STREAM, .variants = faults)
{
	run_stream(NULL, one_fault);
}

static void faults_in_a_row(void)
{
	fail_and_heal(0, "cut 0", "mend 0");
	fail_and_heal(1, "down 1 1", "up 1 1");
	fail_and_heal(0, "cut 0 1 out", "mend 0");
}

TEST(stream__outlives_several_faults_in_a_row, STREAM)
{
	run_stream(NULL, faults_in_a_row);
}

static void resets(void)
{
	stream->reset_wanted = true;
	await_count(downs[0], 1);
	await_share(0);
	await_share(1);
}

TEST(stream__outlives_reset_connections, STREAM)
{
	run_stream(NULL, resets);
}

static void heavy_loss(void)
{
	hostctl("loss 0 30");
	await_rise(&stream->received, 20 * WINDOW);
	hostctl("loss 0 0");
	await_share(0);
}

TEST(stream__outlives_heavy_loss, STREAM)
{
	run_stream(NULL, heavy_loss);
}

static void slowdown(void)
{
	uint64_t slow;

	hostctl("rate 0 100");
	await_flow();
	slow = stream->pulled[0];
	await_rise(&stream->pulled[1], 30 * MIB);
	assert_in_range(stream->pulled[0] - slow, 0, 15 * MIB);
	hostctl("rate 0 1000");
	await_share(0);
}

TEST(stream__shifts_away_from_a_rail_that_slows_down, STREAM)
{
	run_stream(NULL, slowdown);
}

static void cut_one(void)
{
	hostctl("cut %d", variant);
}

static void mend_one(void)
{
	await_flow();
	assert_int_equal(stream->pulled[variant], 0);
	hostctl("mend %d", variant);
	await_share(variant);
}

VARIANTS(dead_rails, "first", "second");

TEST(stream__starts_beside_a_dead_rail, STREAM, .variants = dead_rails)
{
	run_stream(cut_one, mend_one);
}

static void blackout(void)
{
	hostctl("cut 0");
	hostctl("cut 1");
	usleep(500 * 1000);
	hostctl("mend 1");
	await_flow();
}

TEST(stream__resumes_when_one_of_all_failed_rails_returns, STREAM)
{
	run_stream(NULL, blackout);
}

static void freezes(void)
{
	for (int victim = 0; victim < 2; victim++) {
		stop_rank(victim);
		usleep(200 * 1000);
		wake_rank(victim);
		await_share(0);
		await_share(1);
	}
}

TEST(stream__keeps_both_rails_after_either_end_was_stopped, STREAM)
{
	run_stream(NULL, freezes);
}

TEST(events__tell_of_a_peer_once_each_way)
{
	stream = board;
	if (!rank)
		assert_ok(me.ops->subscribe(me.ep, count_event, stream));
	barrier();
	greet(other);
	if (rank)
		return;
	kill_rank(1);
	expect_peer_dead(start_recv(1, SMALL, 1));
	assert_int_equal(stream->peer_ups, 1);
	assert_int_equal(stream->peer_downs, 1);
	assert_int_equal(rail_stats("").lanes_up, 0);
}
