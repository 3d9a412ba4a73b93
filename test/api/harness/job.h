/* What the supervisor of one test shares with its ranks. */
#ifndef API_JOB_H
#define API_JOB_H

#include "api/harness/ranks.h"

#define EXIT_SKIPPED 77
#define NAME_SIZE 128

struct member {
	_Atomic pid_t pid;
	atomic_bool stopped, doomed, gone;
	_Atomic(const char *) file;
	atomic_int line;
	_Alignas(8) char name[NAME_SIZE];
};

struct job {
	const struct test *test;
	struct member members[MAX_RANKS];
	int pipes[MAX_RANKS][MAX_RANKS][2]; /* from, to, end */
	atomic_bool rails_changed;
	_Alignas(16) char board[BOARD_SIZE];
};

extern struct job *job;

/* Runs in a new process, whose rank is set. */
_Noreturn void run_rank(void);

#endif
