/*
 * A test is one function that several processes, its ranks, run at once. It
 * passes if every rank returns or is killed by another, within a time limit.
 */
#ifndef API_RANKS_H
#define API_RANKS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/types.h>

#include <rdma/fabric.h>
#include <rdma/fi_eq.h>

#include "base/util.h"

#include <cmocka.h>

#define MAX_RANKS 4
#define BOARD_SIZE 4096

enum setup {
	LOCAL = 1, /* every rank on one host */
	TCP = 2,
	RXM = 4,
	VERBS = 8, /* in two guests; see test/verbs */
	REMOTE = TCP | RXM | VERBS,
};

/* How to open an endpoint. Zero gives what most tests want. */
struct config {
	uint64_t caps;	   /* beyond messages, tags and sources */
	uint64_t order;	   /* beyond FI_ORDER_SAS */
	uint64_t cq_flags; /* for binding */
	size_t tx_size;
	enum fi_threading threading;
	enum fi_progress progress;
	enum fi_av_type av_type;
	enum fi_cq_format format;
	enum fi_wait_obj wait;
	const char *port; /* asks for the sockaddr form, on rail0 */
	bool wildcard;	  /* listen at that port on every rail */
	const char *auth_key;
	bool counters;
	bool raw_cq; /* the test reads the CQ itself */
};

struct test {
	const char *name;
	void (*run)(void);
	unsigned int setups;	     /* all if 0 */
	const char *hosts;	     /* a digit for each rank; "01" if NULL */
	const char *const *variants; /* one run for each, up to a NULL */
	bool manual;		     /* no endpoint is opened beforehand */
	struct config config;
	struct test *next;
};

#define TEST(function, ...)                                           \
	static void function(void);                                   \
	__attribute__((constructor)) static void add_##function(void) \
	{                                                             \
		static struct test test = { .name = #function,        \
					    .run = function,          \
					    __VA_ARGS__ };            \
		add_test(&test);                                      \
	}                                                             \
	static void function(void)

#define VARIANTS(name, ...) \
	static const char *const name[] = { __VA_ARGS__, NULL }

extern enum setup setup;
extern int rank, ranks, variant;
extern int other;   /* 1 for rank 0, and 0 for the rest */
extern void *board; /* zeroed memory that a test's ranks share */

void add_test(struct test *test);
int host_of(int of_rank);
void skip_because(const char *reason);
void hostctl(const char *format, ...) PRINTF_LIKE(1, 2);
/* Runs a command where the rank is. It must succeed. */
void shell(const char *format, ...) PRINTF_LIKE(1, 2);

void tell(int to);
/* Takes one word that the rank has told, if there is one by then. */
bool heard(int from, int wait_ms);
void hear(int from);
/* Makes no libfabric call while it waits. */
void hear_idly(int from);
/* Leaves out ranks that are gone. */
void barrier(void);

/* Each returns once it has happened. A rank may stop itself. */
void stop_rank(int victim);
void wake_rank(int victim);
void kill_rank(int victim);
bool is_stopped(int of_rank);
bool is_gone(int of_rank);

void publish_name(const void *name, size_t len);
const void *name_of(int of_rank);

/* A failure reports the last place where each rank began to wait. */
void mark_place(const char *file, int line);
#define MARKED(call) (mark_place(__FILE__, __LINE__), call)
#define hear(from) MARKED(hear(from))
#define hear_idly(from) MARKED(hear_idly(from))
#define barrier() MARKED(barrier())

#endif
