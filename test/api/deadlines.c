/* Time limits of endpoints and of single operations. */
#include "api/harness/ops.h"

#define SHORT (40 * MSEC)
#define LONG (3600 * SEC)

static void expect_expiry(struct op *op, uint64_t not_before)
{
	expect(op, FI_ETIMEDOUT);
	assert_true(now() >= not_before);
}

TEST(timeout__ends_sends_but_not_waiting_receives)
{
	struct op *in = start_recv(other, SMALL, 1);
	uint64_t due;

	greet(other);
	set_option(FI_OPT_LINKX_TIMEOUT, SHORT);
	due = now() + SHORT;
	expect_expiry(start_send(other, LARGE, 2), due);
	expect_pending(in);
	assert_true(stats().expired >= 1);
	barrier();
	set_option(FI_OPT_LINKX_TIMEOUT, FI_LINKX_OFF);
	send_now(other, SMALL, 1);
	expect_message(in, SMALL, 1);
}

TEST(timeout__ends_a_matched_receive, .setups = REMOTE)
{
	if (rank) {
		expect(start_send(0, LARGE, 1), FI_ETIMEDOUT);
		return;
	}
	UNTIL(stats().unexpected);
	stop_rank(1);
	set_option(FI_OPT_LINKX_TIMEOUT, SHORT);
	expect(start_recv(1, LARGE, 1), FI_ETIMEDOUT);
	wake_rank(1);
}

TEST(recv_timeout__ends_unmatched_receives, .setups = LOCAL)
{
	uint64_t due = now() + SHORT;
	struct op *any, *directed;

	set_option(FI_OPT_LINKX_RECV_TIMEOUT, SHORT);
	any = start_recv(ANY, SMALL, 1);
	directed = start_recv(other, SMALL, 1);
	expect_expiry(any, due);
	expect_expiry(directed, due);
	assert_int_equal(stats().expired, 2);
	assert_int_equal(stats().posted_receives, 0);
}

static struct op *wait_for_nothing(uint64_t timeout, uint64_t deadline)
{
	struct op *op = within(timeout, blank_op(SMALL, 1));

	op->context.deadline_ns = deadline;
	return post_recv(ANY, op, 0, 0);
}

TEST(timed__takes_the_earlier_limit_in_place_of_the_endpoints, .setups = LOCAL,
     .hosts = "0")
{
	uint64_t due = now() + SHORT;
	struct op *patient;

	set_option(FI_OPT_LINKX_RECV_TIMEOUT, MSEC);
	patient = wait_for_nothing(LONG, 0);
	expect_expiry(wait_for_nothing(LONG, due), due);
	due = now() + SHORT;
	expect_expiry(wait_for_nothing(SHORT, now() + LONG), due);
	expect(wait_for_nothing(0, 1), FI_ETIMEDOUT);
	expect_pending(patient);
}

TEST(timed__expires_thousands_each_once_and_none_early, .setups = LOCAL,
     .hosts = "0")
{
	static struct op *ops[10000];
	uint64_t start = now();

	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		ops[i] = wait_for_nothing(
			0, start + SHORT + i * 7919 % 10000 * 10 * USEC);
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		expect_expiry(ops[i], ops[i]->context.deadline_ns);
	assert_int_equal(stats().expired, ARRAY_SIZE(ops));
}

TEST(timed__message_is_abandoned_while_its_sender_is_stopped)
{
	struct op *op;

	greet(other);
	if (rank) {
		op = post_send(0, within(5 * SHORT, filled_op(LARGE, 1)), 0);
		send_now(0, SMALL, 2);
		expect(op, FI_ETIMEDOUT);
		return;
	}
	recv_now(1, SMALL, 2);
	stop_rank(1);
	UNTIL(!stats().unexpected);
	op = start_recv(1, LARGE, 1);
	expect_pending(op);
	wake_rank(1);
	expect_pending(op);
}

TEST(timed__message_that_was_delivered_never_expires)
{
	struct op *op;

	greet(other);
	if (!rank) {
		while (outcome(
			op = post_send(1, within(SHORT, filled_op(SMALL, 1)),
				       0)))
			expect(op, FI_ETIMEDOUT);
		progress_for(2 * SHORT);
	}
	barrier();
	if (rank)
		recv_now(0, SMALL, 1);
}

TEST(timed__gap_keeps_later_messages_in_order)
{
	struct op *ops[9];

	greet(other);
	for (size_t i = 0; !rank && i < ARRAY_SIZE(ops); i++)
		ops[i] = post_send(
			1,
			within(i % 3 == 1 ? SHORT : LONG, filled_op(LARGE, i)),
			0);
	for (size_t i = 1; !rank && i < ARRAY_SIZE(ops); i += 3)
		expect(ops[i], FI_ETIMEDOUT);
	greet(other);
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		if (i % 3 == 1)
			continue;
		if (rank)
			expect_message(
				post_recv(0, blank_op(LARGE, 0), UINT64_MAX, 0),
				LARGE, i);
		else
			expect(ops[i], 0);
	}
}

/* 25 MB/s in all, so that transfers have to wait for each other. */
static void slow_down(void)
{
	if (!rank) {
		hostctl("rate 0 100");
		hostctl("rate 1 100");
	}
	barrier();
	(rank ? recv_now : send_now)(other, 2 * MIB, 99);
}

TEST(timed__transfer_overtakes_without_starving_the_rest, .setups = TCP)
{
	struct op *ops[9], *urgent;

	slow_down();
	for (size_t i = 0; rank && i < ARRAY_SIZE(ops); i++)
		ops[i] = start_recv(0, 2 * MIB, i);
	for (size_t i = 0; !rank && i < ARRAY_SIZE(ops); i++)
		ops[i] = within(i == 8 ? 30 * SEC : 0, filled_op(2 * MIB, i));
	barrier();
	for (size_t i = 0; !rank && i < ARRAY_SIZE(ops); i++)
		post_send(1, ops[i], 0);
	urgent = ops[8];
	expect(urgent, 0);
	assert_false(ops[7]->done);
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		expect(ops[i], 0);
}

/* The payload would take ten seconds. */
TEST(timed__transfer_that_cannot_make_it_fails_early, .setups = TCP)
{
	struct op *op = blank_op(256 * MIB, 1);
	uint64_t timeout = 2 * SEC, start;

	slow_down();
	start = now();
	if (rank) {
		post_recv(0, op, 0, 0);
	} else {
		expect(post_send(1, within(timeout, op), 0), FI_ETIMEDOUT);
		assert_true(now() < start + timeout);
	}
	greet(other);
}

TEST(cancel__overrides_a_failure_that_is_unread)
{
	struct op *op = post_recv(ANY, within(MSEC, blank_op(SMALL, 1)), 0, 0);

	while (!stats().expired)
		fi_cq_read(me.cq, NULL, 0);
	cancel(op);
	expect(op, FI_ECANCELED);
}
