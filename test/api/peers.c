/* Peers that are absent, dead, restarted, removed or foreign. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/harness/ops.h"

#define PORT "4711"

static const struct config fixed_port = { .port = PORT, .caps = FI_RMA };
static const struct config any_port = { .port = "0", .caps = FI_RMA };

static const char *ip_of(int of_rank)
{
	return host_of(of_rank) ? "10.77.0.2" : "10.77.0.1";
}

static void insert_fixed_port(int of_rank)
{
	assert_returns(fi_av_insertsvc(me.av, ip_of(of_rank), PORT,
				       &me.addr[of_rank], 0, NULL),
		       1);
}

TEST(peer__that_starts_late_is_refused_and_then_reached, .manual = true)
{
	struct op *op;

	if (rank) {
		hear(0);
		open_endpoint(&fixed_port);
		tell(0);
		recv_now(ANY, LARGE, 2);
		return;
	}
	open_endpoint(&any_port);
	insert_fixed_port(1);
	expect(op = start_send(1, SMALL, 1), FI_ECONNREFUSED);
	assert_non_null(strstr(op->why, ip_of(1)));
	assert_non_null(strstr(op->why, PORT));
	assert_non_null(strstr(op->why, "rail0"));
	assert_int_not_equal(op->entry.prov_errno, 0);
	expect(start_recv(1, SMALL, 1), FI_ECONNREFUSED);
	expect(post_rma(1, filled_op(LARGE, 1), 0, 1, FI_WRITE),
	       FI_ECONNREFUSED);
	tell(1);
	hear(1);
	send_now(1, LARGE, 2);
}

TEST(peer__that_is_killed_fails_only_its_own_operations, .hosts = "011",
     .config = { .caps = FI_RMA })
{
	struct op *any, *ops[4];

	if (rank) {
		greet(0);
		/* Rank 1 is killed while it waits here. */
		recv_now(0, LARGE, 3);
		send_now(0, LARGE, 4);
		return;
	}
	greet(1);
	greet(2);
	any = start_recv(ANY, LARGE, 4);
	stop_rank(1);
	ops[0] = start_send(1, LARGE, 1);
	ops[1] = start_recv(1, LARGE, 2);
	ops[2] = post_rma(1, blank_op(LARGE, 0), 0, 1, FI_READ);
	ops[3] = post_rma(1, filled_op(8, 0), 0, 1,
			  FI_WRITE | FI_DELIVERY_COMPLETE);
	kill_rank(1);
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		expect(ops[i], FI_ECONNRESET);
	send_now(2, LARGE, 3);
	expect_message(any, LARGE, 4);
}

TEST(peer__that_exits_in_mid_transfer_leaves_the_server_working, .hosts = "011")
{
	struct op *op;

	if (rank == 1) {
		start_send(0, 32 * MIB, 1);
		hear(0);
		_exit(0);
	}
	if (!rank) {
		op = start_recv(ANY, 32 * MIB, 1);
		UNTIL(op->done || rail_stats("").pulled_bytes);
		tell(1);
		if (outcome(op))
			expect(op, FI_ECONNRESET);
		else
			expect_message(op, 32 * MIB, 1);
	}
	greet(2 - rank);
}

TEST(peer__that_is_stopped_outlasts_the_peer_timeout)
{
	struct op *out, *in;

	greet(other);
	if (rank) {
		hear(0);
		recv_now(0, LARGE, 1);
		send_now(0, SMALL, 2);
		return;
	}
	set_option(FI_OPT_LINKX_PEER_TIMEOUT, 400 * MSEC);
	stop_rank(1);
	out = start_send(1, LARGE, 1);
	in = start_recv(1, SMALL, 2);
	progress_for(1200 * MSEC);
	wake_rank(1);
	tell(1);
	expect(out, 0);
	expect_message(in, SMALL, 2);
	assert_int_equal(rail_stats("").lane_failures, 0);
}

TEST(peer__whose_host_is_silent_fails_and_returns, .setups = REMOTE)
{
	struct op *out, *in;

	greet(other);
	if (!rank) {
		set_option(FI_OPT_LINKX_PEER_TIMEOUT, 300 * MSEC);
		hostctl("cut 0");
		hostctl("cut 1");
		out = start_send(1, LARGE, 1);
		in = start_recv(1, SMALL, 1);
		expect(out, FI_EHOSTUNREACH);
		expect(in, FI_EHOSTUNREACH);
		set_option(FI_OPT_LINKX_PEER_TIMEOUT, 30 * SEC);
		hostctl("mend 0");
		hostctl("mend 1");
		send_now(1, LARGE, 2);
		return;
	}
	recv_now(ANY, LARGE, 2);
	expect_pending(start_recv(ANY, LARGE, 1));
}

static void serve_two_lives(void)
{
	struct op *stale[2];

	open_endpoint(&any_port);
	insert_fixed_port(1);
	barrier();
	greet(1);
	stop_rank(1);
	stale[0] = start_send(1, SMALL, 1);
	stale[1] = start_send(1, LARGE, 1);
	kill_rank(1);
	tell(2);
	/*
	 * No call until the new life listens, to leave the old replies pending.
	 */
	hear_idly(2);
	if (outcome(stale[0]))
		expect_peer_dead(stale[0]);
	expect_peer_dead(stale[1]);
	send_now(1, SMALL + 1, 1);
	recv_now(1, LARGE, 2);
}

/* Ranks 1 and 2 are two lives of one client. */
TEST(peer__that_restarts_never_gets_what_was_sent_to_its_last_life,
     .hosts = "011", .manual = true)
{
	struct op *op;

	if (!rank) {
		serve_two_lives();
		return;
	}
	if (rank == 1)
		open_endpoint(&fixed_port);
	barrier();
	if (rank == 1) {
		insert_rank(0);
		greet(0);
		return;
	}
	hear(0);
	open_endpoint(&fixed_port);
	insert_rank(0);
	op = start_recv(0, LARGE, 1);
	tell(0);
	expect_message(op, SMALL + 1, 1);
	send_now(0, LARGE, 2);
}

TEST(av_remove__ends_operations_and_frees_messages)
{
	struct op *out, *in;

	if (rank) {
		send_now(0, SMALL, 1);
		assert_int_not_equal(outcome(start_send(0, LARGE, 1)), 0);
		recv_now(ANY, LARGE, 3);
		return;
	}
	out = start_send(1, LARGE, 2);
	in = start_recv(1, SMALL, 2);
	UNTIL(stats().unexpected == 2);
	assert_ok(fi_av_remove(me.av, &me.addr[1], 1, 0));
	expect(out, FI_ECANCELED);
	expect(in, FI_ECANCELED);
	assert_int_equal(stats().unexpected, 0);
	assert_int_equal(stats().unexpected_bytes, 0);
	insert_rank(1);
	send_now(1, LARGE, 3);
}

static int connect_to_own_port(void)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	assert_return_code(fd, errno);
	assert_return_code(
		connect(fd, name_of(rank), sizeof(struct sockaddr_in)), errno);
	return fd;
}

TEST(listener__survives_connections_that_make_no_sense, .setups = LOCAL | TCP,
     .config = { .port = "0" })
{
	int silent = connect_to_own_port();

	for (size_t len = 1; len <= 4 * KIB; len *= 4) {
		int fd = connect_to_own_port();

		assert_int_equal(write(fd, filled_op(len, len)->buf, len), len);
		progress_for(2 * MSEC);
		close(fd);
	}
	greet(other);
	close(silent);
	assert_int_equal(stats().unexpected, 0);
}

VARIANTS(key_places, "hints", "environment");

TEST(auth_key__keeps_another_job_out, .hosts = "0111", .manual = true,
     .setups = LOCAL | TCP, .variants = key_places)
{
	const char *key = rank < 2  ? "our job" :
			  rank == 2 ? "another job" :
				      NULL;

	if (variant && key)
		setenv("FI_LINKX_AUTH_KEY", key, 1);
	open_endpoint(&(struct config){ .auth_key = variant ? NULL : key });
	exchange_addresses();
	if (rank >= 2)
		expect(start_send(0, SMALL, 1), FI_EACCES);
	barrier();
	if (rank < 2) {
		expect(start_send(2, SMALL, 1), FI_EACCES);
		greet(other);
	}
	barrier();
	assert_int_equal(stats().unexpected, 0);
}
