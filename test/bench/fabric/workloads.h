/* Every rank runs the same function; main.c says what each measures. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "job.h"

/* latency.c */
void workload_pingpong(struct job *job);
void workload_first_contact(struct job *job);
void workload_beside_bulk(struct job *job);

/* throughput.c */
void workload_stream(struct job *job);
void workload_threads(struct job *job);
void workload_unexpected(struct job *job);

/* matching.c */
void workload_reverse(struct job *job);
void workload_match_posted(struct job *job);
void workload_match_unexpected(struct job *job);

/* onesided.c */
void workload_read(struct job *job);
void workload_write(struct job *job);
void workload_atomic(struct job *job);

/* scale.c */
void workload_memory(struct job *job);
void workload_insert(struct job *job);
void workload_poll(struct job *job);

/* faults.c */
void workload_trace(struct job *job);
void workload_frozen_peer(struct job *job);
void workload_killed_peer(struct job *job);
void workload_expiry(struct job *job);

#endif
