#ifndef BENCH_CORES_H
#define BENCH_CORES_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Confines this process to its rank's share of the allowed cores. Call it
 * before any library starts a thread, so that a contender's own threads are
 * charged to the same share. Rank 0 never shares, given two cores.
 *
 * Returns whether this rank's busy threads must take turns on a core.
 */
bool cores_pin(size_t rank, size_t ranks, size_t busy_threads);

#endif
