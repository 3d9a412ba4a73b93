/*
 * usage: rpc_load SERVER CLIENTS OFFSET BYTES STEP...
 * Opens clients of the example's server and takes the steps in order, printing
 * the name of each when it is done. Client I owns BYTES at OFFSET + I * BYTES.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../examples/rpc/client.h"
#include "api/harness/ops.h"

#define PATIENT_MS 30000
#define HASTY_MS 50

struct user {
	struct rpc_client client;
	struct rpc_call call;
};

static struct user *users;
static size_t user_count, extent;
static uint64_t seed;
static sigset_t go_on;

static void start_all(enum rpc_verb verb, size_t len, unsigned int timeout_ms)
{
	for (size_t i = 0; i < user_count; i++) {
		struct rpc_call *call = &users[i].call;

		call->verb = verb;
		call->len = len;
		call->timeout_ms = timeout_ms;
		if (verb == RPC_PUT)
			fill(call->buf, len, seed + i);
		else
			memset(call->buf, BLANK, len);
		rpc_call_start(&users[i].client, call);
	}
}

static void finish_all(int wanted)
{
	for (size_t i = 0; i < user_count; i++) {
		int ret = rpc_call_finish(&users[i].call);

		if (ret != wanted)
			fail_msg("a call ended in '%s', not '%s'",
				 fi_strerror(-ret), fi_strerror(-wanted));
	}
}

static void put_and_get(size_t len)
{
	seed = mix64(seed + 1);
	start_all(RPC_PUT, len, PATIENT_MS);
	finish_all(0);
	start_all(RPC_GET, len, PATIENT_MS);
	finish_all(0);
	for (size_t i = 0; i < user_count; i++)
		assert_filled(users[i].call.buf, len, seed + i);
}

static void step_call(void)
{
	put_and_get(extent);
}

static void step_work(void)
{
	do {
		put_and_get(MAX(extent >> seed % 16, 1));
		puts("worked");
	} while (sigtimedwait(&go_on, NULL, &(struct timespec){ 0 }) < 0);
}

static void step_pause(void)
{
	assert_int_equal(sigwaitinfo(&go_on, NULL), SIGUSR1);
}

static void step_die(void)
{
	start_all(RPC_PUT, extent, PATIENT_MS);
	raise(SIGKILL);
}

static void step_expire(void)
{
	start_all(RPC_GET, extent, HASTY_MS);
	finish_all(-FI_ETIMEDOUT);
}

static struct fi_linkx_ops *extensions(void)
{
	struct fi_linkx_ops *ops;

	assert_int_equal(fi_open_ops(&users->client.node.ep->fid, FI_LINKX_OPS,
				     0, (void **) &ops, NULL),
			 0);
	return ops;
}

/* The expired call's reply comes, and its data does not. */
static void step_late(void)
{
	struct fi_linkx_stats seen = { 0 };

	while (!seen.dropped) {
		rpc_node_progress(&users->client.node, 1);
		extensions()->stats(users->client.node.ep, &seen);
	}
	assert_blank(users->call.buf, extent);
}

/* The news of the server's death ends the call, well before its timeout. */
static void step_fail(void)
{
	int ret;

	start_all(RPC_GET, extent, PATIENT_MS);
	ret = rpc_call_finish(&users->call);
	assert_true(ret == -FI_ECONNRESET || ret == -FI_ECONNREFUSED);
}

static void step_rails(void)
{
	struct fid_ep *ep = users->client.node.ep;
	struct fi_linkx_rail_stats rail;

	for (size_t i = 0; !extensions()->rail_stats(ep, i, &rail); i++) {
		if (rail.pulled_bytes >= extent)
			printf("carried by %s\n", rail.name);
	}
}

static void take_step(const char *name)
{
	static const struct {
		const char *name;
		void (*take)(void);
	} steps[] = {
		{ "call", step_call },	   { "work", step_work },
		{ "pause", step_pause },   { "die", step_die },
		{ "expire", step_expire }, { "late", step_late },
		{ "fail", step_fail },	   { "rails", step_rails },
	};
	size_t i = 0;

	while (strcmp(steps[i].name, name) != 0)
		assert_true(++i < ARRAY_SIZE(steps));
	steps[i].take();
	puts(name);
}

static void open_users(const char *server, uint64_t offset)
{
	users = calloc(user_count, sizeof(*users));
	assert_non_null(users);
	for (size_t i = 0; i < user_count; i++) {
		assert_int_equal(rpc_client_open(&users[i].client, server), 0);
		users[i].call.offset = offset + i * extent;
		users[i].call.buf = malloc(extent);
		assert_non_null(users[i].call.buf);
	}
}

int main(int argc, char **argv)
{
	assert_true(argc > 5);
	setlinebuf(stdout);
	sigaddset(&go_on, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go_on, NULL);
	seed = getpid();
	user_count = strtoul(argv[2], NULL, 10);
	extent = strtoul(argv[4], NULL, 10);
	open_users(argv[1], strtoul(argv[3], NULL, 10));
	for (int i = 5; i < argc; i++)
		take_step(argv[i]);
	for (size_t i = 0; i < user_count; i++) {
		rpc_client_close(&users[i].client);
		free(users[i].call.buf);
	}
	free(users);
	return 0;
}
