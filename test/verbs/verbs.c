/* Healthy verbs rails carry everything, and tcp stands by. */
#include "verbs/verbs.h"

#define BULK (4 * MIB)
/* Above the handshake and the probes, and far below any payload here. */
#define CHATTER (256 * KIB)

void(await_verbs)(void)
{
	greet(other);
	UNTIL(rail_stats("verbs").lanes_up == RAILS);
	barrier();
}

TEST(verbs__reads_bulk_on_both_rails_while_tcp_stands_by, IN_GUESTS)
{
	uint64_t before[RAILS] = { tx_bytes("rail0"), tx_bytes("rail1") };

	await_verbs();
	for (uint64_t tag = 0; tag < 4; tag++)
		(rank ? recv_now : send_now)(other, BULK, tag);
	for (int rail = 0; rail < RAILS; rail++) {
		if (rank)
			assert_true(rail_stats(rail_name(rail)).pulled_bytes >
				    BULK / 4);
		else
			assert_true(tx_bytes(rail ? "rail1" : "rail0") >
				    before[rail] + BULK / 4);
	}
	assert_int_equal(rail_stats("tcp:").pulled_bytes, 0);
	/* What is read directly is in no packet. */
	assert_in_range(rail_stats("").sent_bytes, 0, CHATTER);
	assert_int_equal(rail_stats("").lane_failures, 0);
}

static void flow_undisturbed(void)
{
	uint64_t stood_in = stream->pulled_by_tcp;

	for (int i = 0; i < 3; i++)
		await_flow();
	assert_int_equal(stream->downs[0] + stream->downs[1], 0);
	assert_int_equal(stream->pulled_by_tcp, stood_in);
}

TEST(verbs__is_not_condemned_for_being_slow, IN_GUESTS, STREAM_RANKS)
{
	run_stream(NULL, flow_undisturbed);
}
