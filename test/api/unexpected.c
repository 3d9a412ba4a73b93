/* The bounds on messages that nobody has asked for, and credits. */
#include "api/harness/ops.h"

/* Message i has the tag i, and all payloads overlap in one buffer. */
static struct op **send_many(int to, size_t count, size_t len)
{
	struct op **ops = (struct op **) blank_op(count * sizeof(*ops), 0)->buf;
	char *payloads = filled_op(8 * count + len, 0)->buf;

	for (size_t i = 0; i < count; i++) {
		ops[i] = blank_op(0, i);
		ops[i]->buf = payloads + 8 * i;
		ops[i]->len = len;
		post_send(to, ops[i], 0);
	}
	return ops;
}

static void expect_all(struct op **ops, size_t count, int err)
{
	for (size_t i = 0; i < count; i++)
		expect(ops[i], err);
}

/* Keeps a window of receives posted, so that round trips overlap. */
static void recv_many(int from, size_t count, size_t len)
{
	struct op *window[64];
	const size_t width = ARRAY_SIZE(window);

	for (size_t i = 0; i < count + width; i++) {
		if (i >= width) {
			expect_message(window[i % width], len, i - width);
			free_op(window[i % width]);
		}
		if (i < count)
			window[i % width] = start_recv(from, len, i);
	}
}

static void assert_growth_under(size_t before, size_t limit)
{
	if (!SANITIZED)
		assert_in_range(resident_bytes(), 0, before + limit);
}

TEST(unexpected__100000_messages_fit_in_96_mib)
{
	const size_t count = 100000, len = 8 * KIB;
	size_t before;

	greet(other);
	before = resident_bytes();
	barrier();
	if (!rank) {
		expect_all(send_many(1, count, len), count, 0);
		return;
	}
	UNTIL(stats().unexpected == count);
	assert_in_range(stats().unexpected_bytes, 0, 64 * MIB);
	assert_growth_under(before, 96 * MIB);
	recv_many(0, count, len);
	assert_int_equal(stats().unexpected_bytes, 0);
}

TEST(unexpected__last_of_20000_is_received_first)
{
	const size_t count = 20000;

	set_option(FI_OPT_LINKX_UNEXPECTED_BYTES, MIB);
	barrier();
	if (!rank) {
		expect_all(send_many(1, count, KIB), count, 0);
		return;
	}
	recv_now(0, KIB, count - 1);
	assert_in_range(stats().unexpected_bytes, 0, MIB);
	recv_many(0, count - 1, KIB);
}

TEST(unexpected__space_is_left_for_a_second_sender, .hosts = "011")
{
	set_option(FI_OPT_LINKX_UNEXPECTED_BYTES, 4 * MIB);
	barrier();
	if (rank == 1) {
		expect_all(send_many(0, 2000, 4 * KIB), 2000, 0);
	} else if (rank == 2) {
		hear(0);
		send_now(0, 4 * KIB, 1);
		tell(0);
	} else {
		UNTIL(stats().unexpected == 2000);
		tell(2);
		hear(2);
		assert_in_range(stats().unexpected_bytes, 1, 4 * MIB);
		recv_many(1, 2000, 4 * KIB);
		recv_now(2, 4 * KIB, 1);
	}
}

static void flood_until_told(atomic_size_t *sent)
{
	char *payload = filled_op(KIB, 1)->buf;
	size_t before = resident_bytes();

	while (!heard(0, 0)) {
		ssize_t ret = 0;

		for (int i = 0; i < 100 && !ret; i++) {
			ret = fi_tinject(me.ep, payload, KIB, me.addr[0], 1);
			*sent += !ret;
		}
		if (ret)
			assert_returns(ret, -FI_EAGAIN);
		progress();
	}
	assert_growth_under(before, 64 * MIB);
}

TEST(unexpected__stays_bounded_while_senders_outrun_the_receiver,
     .hosts = "001", .config = { .tx_size = 16384 })
{
	size_t before = resident_bytes(), received = 0;
	atomic_size_t *sent = board;

	set_option(FI_OPT_LINKX_UNEXPECTED_BYTES, 2 * MIB);
	barrier();
	if (rank) {
		flood_until_told(sent);
		tell(0);
		return;
	}
	for (uint64_t end = now() + 500 * MSEC; now() < end; received++) {
		recv_now(ANY, KIB, 1);
		assert_in_range(stats().unexpected_bytes, 0, 2 * MIB);
		progress_for(50 * USEC);
	}
	assert_growth_under(before, 64 * MIB);
	for (int i = 1; i < ranks; i++) {
		tell(i);
		hear(i);
	}
	for (; received < *sent; received++)
		recv_now(ANY, KIB, 1);
}

VARIANTS(ages, "0", "30ms");

TEST(unexpected_age__drops_replies_to_cancelled_receives, .variants = ages)
{
	struct op *op;

	set_option(FI_OPT_LINKX_UNEXPECTED_AGE, variant * (30 * MSEC));
	for (uint64_t tag = 0; rank && tag < 100; tag++) {
		cancel(op = start_recv(0, SMALL, tag));
		expect(op, FI_ECANCELED);
	}
	op = rank ? start_recv(0, LARGE, 1000) : NULL;
	barrier();
	if (!rank) {
		expect_all(send_many(1, 100, SMALL), 100, 0);
		expect(start_send(1, LARGE, 100), FI_ENOMSG);
		send_now(1, LARGE, 1000);
		return;
	}
	expect_message(op, LARGE, 1000);
	UNTIL(!stats().unexpected);
	assert_int_equal(stats().dropped, 101);
	assert_int_equal(stats().unexpected_bytes, 0);
}

static ssize_t credits(int peer)
{
	return me.ops->credits(me.ep, me.addr[peer]);
}

static void use_all_credits(int peer, struct op **ops)
{
	const size_t len = 128 * KIB;
	ssize_t cost = me.ops->cost(me.ep, FI_SEND, len);
	size_t count = 0;

	assert_int_equal(cost, 1);
	for (ssize_t left = me.info->tx_attr->size; left; left--) {
		assert_int_equal(credits(peer), left);
		ops[count] = filled_op(len, count);
		assert_ok(try_send(peer, ops[count++], 0));
	}
	assert_returns(try_send(peer, filled_op(len, 0), 0), -FI_EAGAIN);
}

TEST(credits__of_a_healthy_peer_survive_a_stopped_one, .hosts = "011",
     .config = { .tx_size = 64 })
{
	struct op *stuck[64], *flowing[64];

	if (rank) {
		greet(0);
		hear(0);
		recv_many(0, 64, 128 * KIB);
		return;
	}
	greet(1);
	greet(2);
	UNTIL(credits(1) == 64 && credits(2) == 64);
	stop_rank(1);
	use_all_credits(1, stuck);
	use_all_credits(2, flowing);
	tell(2);
	expect_all(flowing, 64, 0);
	UNTIL(credits(2) == 64);
	assert_int_equal(credits(1), 0);
	wake_rank(1);
	tell(1);
	expect_all(stuck, 64, 0);
}

TEST(credits__fall_by_the_stated_cost, .config = { .tx_size = 1024 })
{
	char *payload = filled_op(4 * KIB, 1)->buf;
	ssize_t cost = me.ops->cost(me.ep, FI_SEND | FI_INJECT, 4 * KIB);

	/* With no room at the receiver, the sender has to keep its copy. */
	set_option(FI_OPT_LINKX_UNEXPECTED_BYTES, 0);
	barrier();
	greet(other);
	if (rank) {
		recv_now(0, 4 * KIB, 1);
		return;
	}
	UNTIL(credits(1) == 1024);
	stop_rank(1);
	assert_ok(fi_tinject(me.ep, payload, 4 * KIB, me.addr[1], 1));
	assert_int_equal(cost, 1 + 4 * KIB / 256);
	assert_int_equal(credits(1), 1024 - cost);
	wake_rank(1);
	UNTIL(credits(1) == 1024);
}

TEST(backlog__of_a_stopped_or_killed_peer_hinders_no_other, .hosts = "011")
{
	struct op **backlog;

	if (rank) {
		greet(0);
		if (rank == 2)
			recv_many(0, 500, 100 * KIB);
		return;
	}
	greet(1);
	greet(2);
	stop_rank(1);
	backlog = send_many(1, 20000, 100 * KIB);
	expect_all(send_many(2, 500, 100 * KIB), 500, 0);
	kill_rank(1);
	for (size_t i = 0; i < 20000; i++)
		expect_peer_dead(backlog[i]);
	assert_int_equal(stats().peer_failures, 1);
}
