#include <arpa/inet.h>
#include <string.h>

#include "api/harness/stream.h"

struct stream *stream;

static size_t size_of(uint64_t index)
{
	static const size_t mix[] = { 8,       LARGE, 0,	70 * KIB,
				      9 * KIB, 100,   512 * KIB };

	return mix[index % ARRAY_SIZE(mix)];
}

void count_event(const struct fi_linkx_event *event, void *arg)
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

static void post_shares(void)
{
	for (int rail = 0; rail < RAILS; rail++)
		stream->pulled[rail] = rail_stats(rail_name(rail)).pulled_bytes;
	stream->pulled_by_tcp = rail_stats("tcp:").pulled_bytes;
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
		post_shares();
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

void await_rise(_Atomic uint64_t *counter, uint64_t by)
{
	uint64_t target = *counter + by;

	while (*counter < target)
		usleep(1000);
}

/* Shaped rails make the speeds, and so the shares, independent of the CPUs. */
void run_stream(void (*before)(void), void (*during)(void))
{
	stream = board;
	if (rank < 2) {
		take_part_in_stream();
		return;
	}
	for (int rail = 0; setup != VERBS && rail < RAILS; rail++)
		hostctl("rate %d 1000", rail);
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
