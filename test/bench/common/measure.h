/* Timing and reporting, the same for the libfabric and MPI programs. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <stddef.h>
#include <stdint.h>

#include "options.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* The driver tells "cannot do this" from "went wrong" by this status. */
#define EXIT_UNAVAILABLE 77

struct timed_work {
	/* Runs on every rank. Returns the seconds that count. */
	double (*run)(void *arg, uint64_t iterations);
	void *arg;
	/* Lines the ranks up and gives each of them rank 0's value. */
	uint64_t (*agree)(void *group, uint64_t value);
	void *group;
};

/* Warms up, then returns the median seconds that an iteration takes. */
double measure(const struct options *opt, const struct timed_work *work);

double now(void);
void sleep_for(double seconds);

/* Sorts the samples. */
double quantile(double *samples, size_t count, double fraction);

void report(const char *metric, double value);
void report_latency(double seconds);
void report_throughput(double seconds_per_message, size_t size);

_Noreturn void quit(int status, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void *zalloc(size_t count, size_t size);

#endif
