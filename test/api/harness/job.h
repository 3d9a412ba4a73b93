/* What the supervisor of one test shares with its ranks. */
#ifndef API_JOB_H
#define API_JOB_H

#include "api/harness/ranks.h"

#define EXIT_SKIPPED 77
#define NAME_SIZE 128
#define COMMAND_SIZE 128

struct member {
	_Atomic pid_t pid;
	atomic_bool stopped, doomed, gone;
	_Atomic(const char *) file; /* valid on the rank's own machine */
	atomic_int line;
	_Alignas(8) char name[NAME_SIZE];
};

struct job {
	struct member members[MAX_RANKS];
	atomic_bool rails_changed, abandoned;
	_Alignas(16) char board[BOARD_SIZE];
};

/* Where ranks run. Each of its machines has a supervisor. */
struct site {
	/* For a supervisor. A job starts zeroed. */
	struct job *(*open)(void);
	void (*close)(void);
	bool (*is_here)(int of_rank);
	/* Like waitpid, but fails once the job is late or abandoned. */
	pid_t (*wait)(int *status);

	/* For a rank */
	void (*enter)(void);
	void (*tell)(int to);
	bool (*heard)(int from, int wait_ms);
	void (*signal)(int victim, int signal);
	void (*control)(const char *command);
};

extern const struct site on_hosts, in_guests, *site;
extern const struct test *current;
extern struct job *job;

/* Runs in a new process, whose rank is set. */
_Noreturn void run_rank(void);

#endif
