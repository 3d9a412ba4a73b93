/*
 * Each command builds its result as JSON, and its text is made from that, so
 * the two forms cannot disagree.
 */
#ifndef TOOL_H
#define TOOL_H

#include "output.h"

enum status {
	STATUS_OK,
	STATUS_PROBLEM, /* the command ran, and found one */
	STATUS_USAGE,
	STATUS_FAILED, /* the command could not run */
};

struct options {
	const char *operand; /* a host or a pid */
	const char *port;
	uint64_t timeout, time; /* a time of 0 is the command's default */
	bool json, watch;
};

enum status run_rails(const struct options *options);
enum status run_serve(const struct options *options);
enum status run_route(const struct options *options);
enum status run_bench(const struct options *options);
enum status run_stat(const struct options *options);

/* This host's links, or NULL after saying why not. */
json_t *describe_links(void);

void print_stat(const json_t *process);

#endif
