/*
 * Rails fail under a checked stream of mixed sizes from rank 0 to rank 1.
 * Rank 2 has no endpoint: it makes the faults, and watches the board.
 */
#include <arpa/inet.h>
#include <string.h>
#include <unistd.h>

#include "api/harness/ops.h"

#define RAILS 2
#define WINDOW 14
#define STREAM .setups = REMOTE, .hosts = "010", .manual = true

struct stream {
	atomic_bool ending;
	_Atomic uint64_t total; /* 0 until the sender has stopped */
	_Atomic uint64_t received, pulled[RAILS];
	_Atomic uint64_t ups[RAILS], downs[RAILS], peer_ups, peer_downs;
	atomic_bool reset_wanted;
};

static struct stream *stream;

static size_t size_of(uint64_t index)
{
	static const size_t mix[] = { 8,       LARGE, 0,	70 * KIB,
				      9 * KIB, 100,   512 * KIB };

	return mix[index % ARRAY_SIZE(mix)];
}

static void count_event(const struct fi_linkx_event *event, void *arg)
{
	int rail = event->rail && strstr(event->rail, "rail1");

	assert_ptr_equal(arg, stream);
	assert_int_equal(event->addr, me.addr[other]);
	assert_true(event->peer && *event->peer);
	if (event->type == FI_LINKX_LANE_DOWN)
		assert_true(event->rail && event->cause && *event->cause);
	stream->ups[rail] += event->type == FI_LINKX_LANE_UP;
	stream->downs[rail] += event->type == FI_LINKX_LANE_DOWN;
	stream->peer_ups += event->type == FI_LINKX_PEER_UP;
	stream->peer_downs += event->type == FI_LINKX_PEER_DOWN;
}

/* Connecting a TCP socket to AF_UNSPEC resets it. */
static void reset_own_connections(void)
{
	const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };
	int count = 0;

	for (int fd = 0; fd < 256; fd++) {
		struct sockaddr_in peer = { 0 };
		socklen_t len = sizeof(peer);

		if (!getpeername(fd, (struct sockaddr *) &peer, &len) &&
		    peer.sin_family == AF_INET)
			count += !connect(fd, &nowhere, sizeof(nowhere));
	}
	assert_true(count > 0);
}

static void send_stream(void)
{
	struct op *window[WINDOW];
	uint64_t sent = 0;

	for (uint64_t done = 0; !stream->total || done < sent; done++) {
		for (; !stream->total && sent < done + WINDOW; sent++) {
			if (stream->ending)
				stream->total = sent + 1;
			window[sent % WINDOW] =
				start_send(1, size_of(sent), sent);
		}
		if (atomic_exchange(&stream->reset_wanted, false))
			reset_own_connections();
		expect(window[done % WINDOW], 0);
		free_op(window[done % WINDOW]);
	}
}

static void receive_stream(void)
{
	struct op *window[WINDOW];
	uint64_t posted = 0;

	for (uint64_t done = 0; !stream->total || done < stream->total;
	     done++) {
		for (; posted < done + WINDOW; posted++)
			window[posted % WINDOW] = post_recv(
				0, blank_op(size_of(posted), 0), UINT64_MAX, 0);
		expect_message(window[done % WINDOW], size_of(done), done);
		free_op(window[done % WINDOW]);
		stream->pulled[0] = rail_stats("rail0").pulled_bytes;
		stream->pulled[1] = rail_stats("rail1").pulled_bytes;
		stream->received++;
	}
	expect_pending(window[stream->total % WINDOW]);
}

static void take_part_in_stream(void)
{
	open_endpoint(&(struct config){ 0 });
	tell(other);
	hear(other);
	insert_rank(other);
	assert_ok(me.ops->subscribe(me.ep, count_event, stream));
	tell(2);
	hear(2);
	(rank ? receive_stream : send_stream)();
	assert_int_equal(stats().peer_failures, 0);
	assert_ok(me.ops->subscribe(me.ep, NULL, NULL));
}

static void await_rise(_Atomic uint64_t *counter, uint64_t by)
{
	uint64_t target = *counter + by;

	while (*counter < target)
		usleep(1000);
}

#define await_flow() MARKED(await_rise(&stream->received, 3 * WINDOW))
#define await_share(rail) MARKED(await_rise(&stream->pulled[rail], 4 * MIB))
#define await_count(counter, least)                        \
	for (MARKED((void) 0); stream->counter < (least);) \
	usleep(1000)

/* Shaped rails make the speeds, and so the shares, independent of the CPUs. */
static void run_stream(void (*before)(void), void (*during)(void))
{
	stream = board;
	if (rank < 2) {
		take_part_in_stream();
		return;
	}
	hostctl("rate 0 1000");
	hostctl("rate 1 1000");
	hear_idly(0);
	hear_idly(1);
	if (before)
		before();
	tell(0);
	tell(1);
	for (int rail = 0; !before && rail < RAILS; rail++)
		await_share(rail);
	during();
	assert_int_equal(stream->peer_ups, 2);
	assert_int_equal(stream->peer_downs, 0);
	stream->ending = true;
}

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
