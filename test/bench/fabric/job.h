/* One rank's part in a run. Rank 0 keeps the time and reports. */
#ifndef BENCH_JOB_H
#define BENCH_JOB_H

#include "../common/measure.h"
#include "board.h"
#include "ops.h"

/* Small, since the matching workloads own every tag from FIRST_FREE_TAG. */
enum {
	TAG_PING,
	TAG_SIGNAL,
	TAG_BACKLOG,
	TAG_FIRST_STREAM,
	FIRST_FREE_TAG = 1 << 16,
};

/* The buffers always have room for one of these, whatever --size is. */
#define BACKLOG_MESSAGE_BYTES 8192

struct job {
	struct options opt;
	struct board board;
	struct endpoint ep;
	fi_addr_t peers[MAX_RANKS];
	double insert_seconds;
	size_t resident_before_open;
	/* Outlives the endpoint, which may hold these ops until it closes. */
	struct op_block *op_blocks;
};

void job_start(struct job *job, const struct endpoint_needs *needs);
void job_finish(struct job *job);

struct op *job_alloc_ops(struct job *job, size_t count);
/* Drives progress while it waits. */
void job_barrier(struct job *job);
double job_measure(struct job *job, double (*run)(void *, uint64_t), void *arg);

/* A message of --size to or from the partner: rank 1 for 0, else rank 0. */
struct message job_message(const struct job *job, uint64_t tag);
/* An empty message, which matches after everything sent before it. */
void job_signal_partner(struct job *job);
void job_await_signal(struct job *job);

static inline bool job_leads(const struct job *job)
{
	return job->opt.rank == 0;
}

size_t resident_bytes(void);

#endif
