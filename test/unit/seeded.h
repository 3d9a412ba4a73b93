/* Random numbers that are the same on every run, for property tests. */
#ifndef TEST_SEEDED_H
#define TEST_SEEDED_H

#include "base/util.h"

static inline uint64_t seeded_next(uint64_t *seed)
{
	*seed += UINT64_C(0x9e3779b97f4a7c15);
	return mix64(*seed);
}

static inline uint64_t seeded_below(uint64_t *seed, uint64_t bound)
{
	return seeded_next(seed) % bound;
}

#endif
