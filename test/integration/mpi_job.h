/* What the MPI programs of these tests have in common. */
#ifndef LINKX_TEST_MPI_JOB_H
#define LINKX_TEST_MPI_JOB_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define ARRAY_SIZE(array) ((int) (sizeof(array) / sizeof((array)[0])))
#define KIB 1024
#define MIB (1024 * 1024)

/* Ends the whole job unless the condition holds. */
#define expect(condition)                                         \
	do {                                                      \
		if (!(condition))                                 \
			job_fail(#condition, __func__, __LINE__); \
	} while (0)

static inline int job_rank(void)
{
	int rank;

	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	return rank;
}

static inline int job_size(void)
{
	int size;

	MPI_Comm_size(MPI_COMM_WORLD, &size);
	return size;
}

static inline _Noreturn void job_fail(const char *condition,
				      const char *function, int line)
{
	fprintf(stderr, "rank %d: %s, line %d: expected %s\n", job_rank(),
		function, line, condition);
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	abort();
}

static inline void *job_alloc(size_t size)
{
	void *memory = calloc(1, size ? size : 1);

	expect(memory);
	return memory;
}

static inline double parse_seconds(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	expect(end != text && !*end && seconds >= 0);
	return seconds;
}

static inline int received_bytes(const MPI_Status *status)
{
	int count;

	MPI_Get_count(status, MPI_BYTE, &count);
	return count;
}

#endif
