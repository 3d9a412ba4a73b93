/* Runs one workload on any libfabric provider, and prints its figures. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workloads.h"

/* Room in a deep queue for the traffic that runs beside it. */
#define QUEUE_HEADROOM 1024

enum trait {
	MANY_SENDERS = 1 << 0,
	DEEP_TX = 1 << 1,
	DEEP_RX = 1 << 2,
	SOCKADDR = 1 << 3,
	COUNTER = 1 << 4,
	RMA = 1 << 5,
	ATOMIC = 1 << 6,
};

struct workload {
	const char *name;
	void (*run)(struct job *job);
	size_t ranks;
	unsigned int traits;
	const char *help;
};

static const struct workload workloads[] = {
	{ "pingpong", workload_pingpong, 2, 0, "half a round trip" },
	{ "counter", workload_pingpong, 2, COUNTER,
	  "the same, with receives seen through a counter" },
	{ "first-contact", workload_first_contact, 2, 0,
	  "an insert and the first round trip" },
	{ "beside-bulk", workload_beside_bulk, 2, 0,
	  "8 B latency beside a stream of --size" },
	{ "stream", workload_stream, 2, MANY_SENDERS,
	  "rate and bandwidth; --window 1 is one message at a time" },
	{ "threads", workload_threads, 2, 0, "a stream for each of --threads" },
	{ "unexpected", workload_unexpected, 2, 0,
	  "windows that arrive before their receives" },
	{ "reverse", workload_reverse, 2, DEEP_RX,
	  "--count receives matched last to first" },
	{ "match-posted", workload_match_posted, 2, DEEP_RX,
	  "matching --window of --count posted receives, over and over" },
	{ "match-unexpected", workload_match_unexpected, 2, DEEP_TX,
	  "the same among unexpected messages" },
	{ "read", workload_read, 2, RMA, "fi_read" },
	{ "write", workload_write, 2, RMA, "fi_write, until delivered" },
	{ "atomic", workload_atomic, 2, ATOMIC, "64-bit fetch and add" },
	{ "memory", workload_memory, 2, 0,
	  "resident growth from opening an endpoint and using it" },
	{ "insert", workload_insert, 1, SOCKADDR,
	  "time and memory to insert --count addresses" },
	{ "poll", workload_poll, 2, 0, "reading an empty CQ" },
	{ "trace", workload_trace, 2, 0,
	  "delivery times of mixed sizes, until --millis or DIR/stop" },
	{ "frozen-peer", workload_frozen_peer, 3, DEEP_TX,
	  "a stream beside --count sends to a stopped peer" },
	{ "killed-peer", workload_killed_peer, 3, DEEP_TX,
	  "the same, once that peer is killed" },
	{ "expiry", workload_expiry, 1, DEEP_RX,
	  "lateness of --count receives whose timeout is --millis" },
};

static const struct workload *parse(struct options *opt, int argc, char **argv)
{
	bool valid = options_parse(opt, argc, argv);

	for (size_t i = 0; valid && i < ARRAY_SIZE(workloads); i++) {
		if (!strcmp(workloads[i].name, opt->workload))
			return &workloads[i];
	}
	fprintf(stderr, "Workloads:\n");
	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++)
		fprintf(stderr, "  %-17s  %s\n", workloads[i].name,
			workloads[i].help);
	fprintf(stderr, "Options:\n");
	options_print_help();
	quit(EXIT_FAILURE, "usage: %s WORKLOAD [OPTION]...", argv[0]);
}

static struct endpoint_needs needs_of(const struct workload *workload,
				      const struct options *opt)
{
	size_t deep = opt->count + QUEUE_HEADROOM;
	unsigned int traits = workload->traits;

	return (struct endpoint_needs){
		.provider = opt->provider,
		.caps = FI_TAGGED | FI_DIRECTED_RECV |
			(opt->untagged ? FI_MSG : 0) |
			(traits & RMA ? FI_RMA : 0) |
			(traits & ATOMIC ? FI_ATOMIC : 0),
		.tx_depth = traits & DEEP_TX ? deep : 0,
		.rx_depth = traits & DEEP_RX ? deep : 0,
		.sockaddr = (traits & SOCKADDR) || opt->idle_peers,
		.thread_safe = opt->threads > 0,
		.blocking = opt->blocking,
		.counts_receives = traits & COUNTER,
	};
}

/* The caller stays rank 0. Returns the rank of the process it returns in. */
static size_t fork_ranks(size_t ranks)
{
	for (size_t rank = 1; rank < ranks; rank++) {
		pid_t child = fork();

		if (child < 0)
			quit(EXIT_FAILURE, "cannot fork");
		if (!child) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			return rank;
		}
	}
	return 0;
}

static int reap_ranks(void)
{
	int status, result = EXIT_SUCCESS;

	while (wait(&status) > 0) {
		/* Some workloads kill a rank on purpose. */
		bool killed =
			WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;

		if (status && !killed)
			result = EXIT_FAILURE;
	}
	return result;
}

int main(int argc, char **argv)
{
	struct job job = { 0 };
	const struct workload *workload = parse(&job.opt, argc, argv);
	struct endpoint_needs needs = needs_of(workload, &job.opt);
	size_t ranks = workload->ranks;

	if (workload->traits & MANY_SENDERS)
		ranks = 1 + job.opt.senders;
	if (ranks > MAX_RANKS || job.opt.rank >= ranks)
		quit(EXIT_FAILURE, "--senders or --rank is too high");
	board_map(&job.board, job.opt.dir, ranks);
	if (!job.opt.dir)
		job.opt.rank = fork_ranks(ranks);

	job_start(&job, &needs);
	workload->run(&job);
	job_finish(&job);
	return reap_ranks();
}
