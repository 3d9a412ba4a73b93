/* The command line, which the libfabric and MPI programs share. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

struct options {
	const char *workload;
	const char *provider;
	const char *dir;
	size_t rank;
	size_t size;
	size_t window;
	size_t count;
	size_t senders;
	size_t threads;
	size_t idle_peers;
	size_t millis;
	size_t slices;
	size_t iterations;
	bool untagged;
	bool no_inject;
	bool both_ways;
	bool blocking;
	bool masked;
};

/* False if the command line is wrong or asks for help. */
bool options_parse(struct options *opt, int argc, char **argv);
void options_print_help(void);

#endif
