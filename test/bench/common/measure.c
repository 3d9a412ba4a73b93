#include "measure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* The warm-up ends with a run that lasts this share of the measurement. */
#define WARM_UP_SHARE 0.06

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double) time.tv_sec + (double) time.tv_nsec * 1e-9;
}

void sleep_for(double seconds)
{
	struct timespec left = { .tv_sec = (time_t) seconds };

	left.tv_nsec = (long) ((seconds - (double) left.tv_sec) * 1e9);
	while (nanosleep(&left, &left) && errno == EINTR)
		;
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *) left, b = *(const double *) right;

	return (a > b) - (a < b);
}

double quantile(double *samples, size_t count, double fraction)
{
	size_t index = (size_t) (fraction * (double) count);

	qsort(samples, count, sizeof(*samples), compare_doubles);
	return samples[index < count ? index : count - 1];
}

static uint64_t iterations_per_slice(const struct options *opt,
				     const struct timed_work *work)
{
	double total = (double) opt->millis * 1e-3;
	double slice = total / (double) opt->slices;

	for (uint64_t tried = 1;; tried *= 2) {
		double start = now(), took;
		uint64_t enough = 0;

		work->run(work->arg, tried);
		took = now() - start;
		if (took >= total * WARM_UP_SHARE)
			enough = (uint64_t) ((double) tried * slice / took) + 1;
		enough = work->agree(work->group, enough);
		if (enough)
			return enough;
	}
}

double measure(const struct options *opt, const struct timed_work *work)
{
	size_t slices = opt->iterations ? 1 : opt->slices;
	double *samples = zalloc(slices, sizeof(*samples));
	uint64_t iterations = opt->iterations;
	double median;

	/* Connections and page faults would spoil the calibration. */
	work->run(work->arg, 1);
	work->agree(work->group, 0);
	if (!iterations)
		iterations = iterations_per_slice(opt, work);
	for (size_t i = 0; i < slices; i++) {
		samples[i] = work->run(work->arg, iterations);
		work->agree(work->group, 0);
	}
	median = quantile(samples, slices, 0.5);
	free(samples);
	return median / (double) iterations;
}

void report(const char *metric, double value)
{
	printf("result %s %.6g\n", metric, value);
	fflush(stdout);
}

void report_latency(double seconds)
{
	report("latency_us", seconds * 1e6);
}

void report_throughput(double seconds_per_message, size_t size)
{
	report("kmsg_per_s", 1e-3 / seconds_per_message);
	report("mb_per_s", (double) size * 1e-6 / seconds_per_message);
}

void quit(int status, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	/* A provider's destructors may hang while its endpoint is open. */
	_exit(status);
}

void *zalloc(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		quit(EXIT_FAILURE, "out of memory");
	return memory;
}
