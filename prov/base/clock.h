#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <time.h>

#include "base/util.h"

static inline uint64_t clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SEC + now.tv_nsec;
}

/*
 * Whether a microsecond or so may have passed since it last said yes. That
 * costs a third of what the time does.
 */
static inline bool clock_has_moved(uint64_t *mark)
{
#ifdef __x86_64__
	uint64_t cycles = __builtin_ia32_rdtsc();

	if (cycles - *mark < 4096)
		return false;
	*mark = cycles;
#endif
	return true;
}

static inline struct timespec timespec_of(uint64_t time)
{
	return (struct timespec){ time / SEC, time % SEC };
}

#endif
