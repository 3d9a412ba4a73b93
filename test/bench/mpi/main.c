/* Two-rank workloads for comparing what runs underneath MPI. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../common/cores.h"
#include "../common/measure.h"
#include "../common/payload.h"

enum {
	TAG_DATA,
	TAG_ACK
};

struct job {
	struct options opt;
	int rank;
	int peer;
	int size;
	void *source;
	void *sink;
	MPI_Request *requests;
};

static uint64_t agree(void *group, uint64_t value)
{
	(void) group;
	MPI_Bcast(&value, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
	MPI_Barrier(MPI_COMM_WORLD);
	return value;
}

static double measure_job(struct job *job, double (*run)(void *, uint64_t))
{
	struct timed_work work = { .run = run, .arg = job, .agree = agree };

	return measure(&job->opt, &work);
}

static void send_to_peer(const struct job *job, int size, int tag)
{
	MPI_Send(job->source, size, MPI_BYTE, job->peer, tag, MPI_COMM_WORLD);
}

static void receive_from_peer(const struct job *job, int size, int tag)
{
	MPI_Recv(job->sink, size, MPI_BYTE, job->peer, tag, MPI_COMM_WORLD,
		 MPI_STATUS_IGNORE);
}

static double run_round_trips(void *arg, uint64_t iterations)
{
	const struct job *job = arg;
	double start = now();

	while (iterations--) {
		if (job->rank == 0)
			send_to_peer(job, job->size, TAG_DATA);
		receive_from_peer(job, job->size, TAG_DATA);
		if (job->rank != 0)
			send_to_peer(job, job->size, TAG_DATA);
	}
	return now() - start;
}

static void pingpong(struct job *job)
{
	double round_trip = measure_job(job, run_round_trips);

	if (job->rank == 0)
		report_latency(round_trip / 2);
}

/*
 * Rank 0 asks for each window once its receives are posted, so that no
 * message is unexpected. As in the usual benchmarks, they share one buffer.
 */
static double run_windows(void *arg, uint64_t iterations)
{
	const struct job *job = arg;
	int window = (int) job->opt.window;
	double start = now();

	while (iterations--) {
		if (job->rank == 0) {
			for (int i = 0; i < window; i++)
				MPI_Irecv(job->sink, job->size, MPI_BYTE,
					  job->peer, TAG_DATA, MPI_COMM_WORLD,
					  &job->requests[i]);
			send_to_peer(job, 0, TAG_ACK);
		} else {
			receive_from_peer(job, 0, TAG_ACK);
			for (int i = 0; i < window; i++)
				MPI_Isend(job->source, job->size, MPI_BYTE,
					  job->peer, TAG_DATA, MPI_COMM_WORLD,
					  &job->requests[i]);
		}
		MPI_Waitall(window, job->requests, MPI_STATUSES_IGNORE);
	}
	return now() - start;
}

static void stream(struct job *job)
{
	double window = measure_job(job, run_windows);

	if (job->rank == 0)
		report_throughput(window / (double) job->opt.window,
				  job->opt.size);
}

/* The receiver's time, while the sender makes no call for `nap` seconds. */
static double transfer_during_nap(const struct job *job, double nap)
{
	MPI_Request request;
	double start = now();

	if (job->rank == 0) {
		send_to_peer(job, 0, TAG_ACK);
		receive_from_peer(job, job->size, TAG_DATA);
		return now() - start;
	}
	receive_from_peer(job, 0, TAG_ACK);
	MPI_Isend(job->source, job->size, MPI_BYTE, job->peer, TAG_DATA,
		  MPI_COMM_WORLD, &request);
	sleep_for(nap);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	return 0;
}

static void sleeping_sender(struct job *job)
{
	double took;

	transfer_during_nap(job, 0);
	MPI_Barrier(MPI_COMM_WORLD);
	took = transfer_during_nap(job, (double) job->opt.millis * 1e-3);
	if (job->rank == 0)
		report_throughput(took, job->opt.size);
}

static const struct workload {
	const char *name;
	void (*run)(struct job *job);
	const char *help;
} workloads[] = {
	{ "pingpong", pingpong, "half a round trip" },
	{ "stream", stream, "windows of MPI_Isend" },
	{ "sleeping-sender", sleeping_sender,
	  "one MPI_Isend, then a sleep of --millis" },
};

static const struct workload *parse(struct options *opt, int argc, char **argv)
{
	bool valid = options_parse(opt, argc, argv) && opt->size <= INT32_MAX;

	for (size_t i = 0; valid && i < ARRAY_SIZE(workloads); i++) {
		if (!strcmp(workloads[i].name, opt->workload))
			return &workloads[i];
	}
	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++)
		fprintf(stderr, "  %-17s  %s\n", workloads[i].name,
			workloads[i].help);
	quit(EXIT_FAILURE,
	     "usage: mpirun -n 2 %s WORKLOAD [--size N] [--window N] "
	     "[--millis N] [--slices N] [--iterations N]",
	     argv[0]);
}

/* MPI_Init starts threads, so the rank must come from the launcher. */
static void pin_before_init(void)
{
	const char *rank = getenv("PMIX_RANK");

	if (rank)
		cores_pin(strtoul(rank, NULL, 10), 2, 1);
}

int main(int argc, char **argv)
{
	struct job job = { 0 };
	const struct workload *workload = parse(&job.opt, argc, argv);
	int ranks;

	pin_before_init();
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (ranks != 2)
		quit(EXIT_FAILURE, "needs 2 ranks, not %d", ranks);
	job.peer = !job.rank;
	job.size = (int) job.opt.size;
	job.source = payload_alloc_filled(job.opt.size);
	job.sink = payload_alloc_blank(job.opt.size);
	job.requests = zalloc(job.opt.window, sizeof(MPI_Request));

	workload->run(&job);
	if (job.rank == 0)
		payload_check(job.sink, job.opt.size);

	MPI_Finalize();
	free(job.requests);
	free(job.sink);
	free(job.source);
	return EXIT_SUCCESS;
}
