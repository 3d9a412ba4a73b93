/*
 * A local sender that stops inside a send can block the receiver's shm queue
 * for everyone. Rank 2 floods rank 0, and is stopped often enough to hit that.
 */
#include <unistd.h>

#include "api/harness/ops.h"

#define ROUNDS 20
#define FLOOD_TAG 1000

static void flood(void)
{
	char *payload = filled_op(4 * KIB, FLOOD_TAG)->buf;

	for (;;) {
		ssize_t ret = fi_tinject(me.ep, payload, 4 * KIB, me.addr[0],
					 FLOOD_TAG);

		if (ret) {
			assert_returns(ret, -FI_EAGAIN);
			progress();
		}
	}
}

/* Rank 0 drops whatever it has no receive for, so it posts each one early. */
static void call_rank_0(uint64_t tag)
{
	struct op *in = start_recv(other, 4 * KIB, tag);

	tell(other);
	hear(other);
	send_now(other, 4 * KIB, tag);
	expect_message(in, 4 * KIB, tag);
}

static uint64_t shm_bytes_of_a_call(void)
{
	uint64_t before = rail_stats("shm").received_bytes;

	call_rank_0(ROUNDS);
	return rail_stats("shm").received_bytes - before;
}

TEST(shm__outlives_a_sender_that_stops_at_any_instant, .setups = LOCAL,
     .hosts = "000")
{
	atomic_bool *healed = board;

	set_option(FI_OPT_LINKX_UNEXPECTED_AGE, 0);
	barrier();
	if (rank == 2)
		flood();
	for (uint64_t round = 0; round < ROUNDS; round++) {
		if (rank) {
			usleep(5000);
			(round == ROUNDS - 1 ? kill_rank : stop_rank)(2);
		}
		call_rank_0(round);
		if (rank && round < ROUNDS - 1)
			wake_rank(2);
	}
	while (!*healed) {
		bool over_shm = shm_bytes_of_a_call() >= 4 * KIB;

		barrier();
		if (!rank)
			*healed = over_shm;
		barrier();
	}
}
