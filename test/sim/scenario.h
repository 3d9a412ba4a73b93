/* Fixed stories with known endings, told on the simulator under its checks. */
#ifndef SIM_SCENARIO_H
#define SIM_SCENARIO_H

#include "sim/model.h"

struct scenario {
	const char *name;
	void (*tell)(void);
};

#define SCENARIO(function)          \
	{                           \
#function, function \
	}

/* Each list ends with an empty entry. */
extern const struct scenario health_scenarios[], limit_scenarios[],
	meeting_scenarios[];

/* Takes a name or "all". Returns false if there is no such scenario. */
bool scenarios_run(const char *name);

#define STREAM_DEPTH 64

/* Messages from one endpoint to another. */
struct stream {
	struct life *from, *to;
	struct contact *contact;
	size_t depth, least, most;
	struct job *receives[STREAM_DEPTH];
	size_t posted, done;
	uint64_t moved_at, longest_stall;
};

/* A host with one interface on each subnet; both lists end with 0. */
struct host *host_with(const unsigned int *subnets,
		       const unsigned int *megabits, uint64_t latency);
struct stream stream_between(struct node *from, struct node *to);
/* Between two new hosts that have a rail of each speed. */
struct stream stream_over(const unsigned int *megabits, uint64_t latency);
/* Posts a receive and its send, and returns the receive. */
struct job *stream_post(struct stream *stream, size_t len);
/* Keeps it full. Every message must arrive. */
void stream_feed(struct stream *stream);
void stream_run(struct stream *stream, uint64_t span);
/* The bulk data that has arrived on a rail of the receiver. */
uint64_t stream_pulled(const struct stream *stream, size_t rail);

/* Runs until the job ends, which must be in that time and with that error. */
void expect_end(const struct job *job, uint64_t within, int err);
struct job *post_send(const struct stream *stream, size_t len, uint64_t tag);

#define LIST(...) ((const unsigned int[]){ __VA_ARGS__, 0 })

#endif
