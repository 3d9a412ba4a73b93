/* More processes on one host than the shm provider takes as peers. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/harness/ops.h"

#define SPOKES 300
#define NAME_TAG SPOKES
#define PAYLOAD (20 * KIB)

static const struct config sleeper = { .wait = FI_WAIT_UNSPEC };

/* So many spokes that polled would leave the hub no CPU. */
static void sleep_until_done(struct op *op)
{
	struct fi_cq_tagged_entry entry;

	/* A failure stays in the queue, for expect to explain. */
	if (fi_cq_sread(me.cq, &entry, 1, NULL, -1) != 1)
		expect(op, 0);
	assert_ptr_equal(entry.op_context, op);
}

static _Noreturn void run_spoke(void)
{
	struct op *name = blank_op(MAX_ADDRESS, NAME_TAG), *reply;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	open_endpoint(&sleeper);
	insert_rank(0);
	assert_ok(fi_getname(&me.ep->fid, name->buf, &name->len));
	sleep_until_done(post_send(0, name, FI_COMPLETION));
	reply = start_recv(0, PAYLOAD, 0);
	sleep_until_done(reply);
	reply->tag = 1;
	sleep_until_done(post_send(0, reply, FI_COMPLETION));
	close_endpoint();
	_exit(EXIT_SUCCESS);
}

static void run_spokes(void)
{
	struct fi_info *info;
	int status;

	/* Loads the providers once for all. */
	assert_ok(fi_getinfo(API_VERSION, NULL, NULL, FI_PROV_ATTR_ONLY, NULL,
			     &info));
	fi_freeinfo(info);
	hear_idly(0);
	for (int i = 0; i < SPOKES; i++) {
		pid_t pid = fork();

		assert_return_code(pid, errno);
		if (!pid)
			run_spoke();
	}
	for (int i = 0; i < SPOKES; i++) {
		assert_return_code(wait(&status), errno);
		assert_int_equal(status, 0);
	}
}

/* Rank 1's address stands for each spoke in turn. */
static void expect_echo(fi_addr_t spoke, uint64_t seed)
{
	struct op *out = blank_op(PAYLOAD, 0), *in;

	me.addr[1] = spoke;
	in = start_recv(1, PAYLOAD, 1);
	fill(out->buf, PAYLOAD, seed);
	expect(post_send(1, out, FI_COMPLETION), 0);
	expect(in, 0);
	assert_filled(in->buf, PAYLOAD, seed);
}

static void run_hub(void)
{
	fi_addr_t spokes[SPOKES];

	open_endpoint(&(struct config){ 0 });
	tell(1);
	for (int i = 0; i < SPOKES; i++) {
		struct op *name = start_recv(ANY, MAX_ADDRESS, NAME_TAG);

		expect(name, 0);
		assert_returns(
			fi_av_insert(me.av, name->buf, 1, &spokes[i], 0, NULL),
			1);
	}
	assert_int_equal(stats().peers, SPOKES);
	UNTIL(rail_stats("shm").lanes_up >= 200);
	for (int i = 0; i < SPOKES; i++)
		expect_echo(spokes[i], i);
}

TEST(crowd__of_300_on_one_host_can_all_talk, .setups = LOCAL, .manual = true)
{
	if (SANITIZED)
		skip_because("so many sanitized processes take too long");
	(rank ? run_spokes : run_hub)();
}
