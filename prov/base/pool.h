/* Objects of one size, kept for reuse so that the hot path does not malloc. */
#ifndef BASE_POOL_H
#define BASE_POOL_H

#include <stdlib.h>

#include "base/util.h"

/* The address sanitizer sees a use after free only if the object is freed. */
#if defined(__SANITIZE_ADDRESS__)
#define POOL_KEEPS 0
#else
#define POOL_KEEPS 1
#endif

struct pool {
	void *first; /* a spare's first word points to the next */
	size_t object_size;
	size_t room; /* how many more spares may be kept */
};

static inline void pool_init(struct pool *pool, size_t object_size,
			     size_t spare_bytes)
{
	pool->first = NULL;
	pool->object_size = object_size;
	pool->room = POOL_KEEPS ? spare_bytes / object_size : 0;
}

/* The object is not cleared. */
static inline void *pool_get(struct pool *pool)
{
	void *object = pool->first;

	if (unlikely(!object))
		return malloc(pool->object_size);
	__builtin_memcpy(&pool->first, object, sizeof(void *));
	pool->room++;
	return object;
}

static inline void pool_put(struct pool *pool, void *object)
{
	if (unlikely(!pool->room)) {
		free(object);
		return;
	}
	__builtin_memcpy(object, &pool->first, sizeof(void *));
	pool->first = object;
	pool->room--;
}

static inline void pool_close(struct pool *pool)
{
	while (pool->first)
		free(pool_get(pool));
}

#endif
