/* Verbs rails are cut and mended under traffic. */
#include <string.h>

#include "verbs/verbs.h"

#define KEY 1
#define ADDS 64

static void cut_one_then_both(void)
{
	hostctl("cut 0");
	await_share(1);
	hostctl("cut 1");
	MARKED(await_rise(&stream->pulled_by_tcp, 4 * MIB));
	hostctl("mend 0 1");
	await_share(0);
	await_share(1);
}

TEST(verbs__fails_over_to_tcp_and_returns, IN_GUESTS, STREAM_RANKS)
{
	run_stream(NULL, cut_one_then_both);
}

static void cut_both(void)
{
	hostctl("cut 0 1");
}

static void mend_both(void)
{
	await_flow();
	assert_int_equal(stream->pulled[0] + stream->pulled[1], 0);
	hostctl("mend 0 1");
	await_share(0);
	await_share(1);
}

TEST(verbs__is_taken_up_though_dead_at_first, IN_GUESTS, STREAM_RANKS)
{
	run_stream(cut_both, mend_both);
}

/* Each addition must fetch the count of those before it. */
static void write_add_and_read(uint64_t round)
{
	static const uint64_t one = 1;
	struct op *write = filled_op(LARGE, round), *adds[ADDS], *read;

	post_rma(1, write, sizeof(one), KEY, FI_WRITE | FI_DELIVERY_COMPLETE);
	for (int i = 0; i < ADDS; i++) {
		adds[i] = blank_op(sizeof(one), 0);
		POST(fi_fetch_atomic(me.ep, &one, 1, NULL, adds[i]->buf, NULL,
				     me.addr[1], 0, KEY, FI_UINT64, FI_SUM,
				     adds[i]));
	}
	for (int i = 0; i < ADDS; i++) {
		expect(adds[i], 0);
		assert_memory_equal(adds[i]->buf,
				    &(uint64_t){ round * ADDS + i },
				    sizeof(one));
	}
	expect(write, 0);
	read = post_rma(1, blank_op(LARGE, 0), sizeof(one), KEY, FI_READ);
	expect(read, 0);
	assert_filled(read->buf, LARGE, round);
	free_all_ops();
}

static uint64_t pulled(const char *rail)
{
	return rail_stats(rail).pulled_bytes;
}

static void work_until_used(const char *rail)
{
	static uint64_t round;
	uint64_t before = pulled(rail);

	while (pulled(rail) == before)
		write_add_and_read(round++);
}

/* A cut is silent, so the operations that follow it set out on a dead rail. */
TEST(verbs__rma_and_atomics_outlive_cuts, IN_GUESTS,
     .config = { .caps = FI_RMA | FI_ATOMIC,
		 .order = FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAW })
{
	if (rank)
		memset(expose(sizeof(uint64_t) + LARGE, KEY), 0,
		       sizeof(uint64_t));
	await_verbs();
	if (rank)
		return;
	work_until_used(rail_name(0));
	hostctl("cut 0");
	work_until_used(rail_name(1));
	hostctl("cut 1");
	work_until_used("tcp:");
	hostctl("mend 0 1");
	work_until_used(rail_name(0));
	work_until_used(rail_name(1));
}
