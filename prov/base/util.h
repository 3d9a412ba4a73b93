/* Small helpers that every layer uses. */
#ifndef BASE_UTIL_H
#define BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>
#include <sys/queue.h>

#ifndef container_of
#define container_of(ptr, type, field) \
	((type *) ((char *) (ptr) -offsetof(type, field)))
#endif

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
/*
 * A hot path is compiled as one function, which drops the branches that its
 * caller has decided. A side path stays out of it.
 */
#define HOT_PATH __attribute__((flatten))
#define SIDE_PATH __attribute__((noinline))
#define PRINTF_LIKE(string, first) \
	__attribute__((format(printf, string, first)))

/* The BSDs have this; glibc does not. */
#define TAILQ_FOREACH_SAFE(item, head, field, next) \
	for ((item) = TAILQ_FIRST(head);            \
	     (item) && ((next) = TAILQ_NEXT(item, field), 1); (item) = (next))

/* Times are nanoseconds. */
#define USEC UINT64_C(1000)
#define MSEC (1000 * USEC)
#define SEC (1000 * MSEC)
#define NEVER UINT64_MAX

#define KIB ((size_t) 1024)
#define MIB (1024 * KIB)

static inline uint64_t time_after(uint64_t start, uint64_t span)
{
	return span > NEVER - start ? NEVER : start + span;
}

/* A bijection in which every bit of the input moves every bit of the output. */
static inline uint64_t mix64(uint64_t value)
{
	value = (value ^ (value >> 32)) * UINT64_C(0xd6e8feb86659fd93);
	value = (value ^ (value >> 32)) * UINT64_C(0xd6e8feb86659fd93);
	return value ^ (value >> 32);
}

#endif
