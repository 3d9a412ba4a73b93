/*
 * Numbers that stand for objects where a pointer cannot be trusted: on the
 * wire, or in a user's hands. A handle is never 0, and a stale one finds
 * nothing.
 */
#ifndef BASE_HANDLES_H
#define BASE_HANDLES_H

#include "base/util.h"

#define HANDLE_INDEX_BITS 26
#define HANDLE_INDEX_MASK ((UINT64_C(1) << HANDLE_INDEX_BITS) - 1)

struct handle_slot {
	uint64_t handle; /* 0 while free */
	union {
		void *object;
		size_t next_free; /* an index plus one */
	};
};

/* All zero is an empty table; set salt to make its handles hard to guess. */
struct handles {
	struct handle_slot *slots;
	size_t used, capacity;
	size_t first_free;
	uint64_t salt;
};

/* Returns 0 when out of memory. */
uint64_t handles_add(struct handles *handles, void *object);
void handles_remove(struct handles *handles, uint64_t handle);
void handles_close(struct handles *handles);

static inline void *handles_find(const struct handles *handles, uint64_t handle)
{
	size_t index = handle & HANDLE_INDEX_MASK;

	if (!handle || index >= handles->used ||
	    handles->slots[index].handle != handle)
		return NULL;
	return handles->slots[index].object;
}

#endif
