#include <stdlib.h>

#include "base/handles.h"

static bool grow(struct handles *handles)
{
	size_t capacity = MAX(2 * handles->capacity, 64);
	struct handle_slot *slots;

	if (capacity > HANDLE_INDEX_MASK + 1)
		return false;
	slots = reallocarray(handles->slots, capacity, sizeof(*slots));
	if (!slots)
		return false;
	handles->slots = slots;
	handles->capacity = capacity;
	return true;
}

uint64_t handles_add(struct handles *handles, void *object)
{
	struct handle_slot *slot;
	size_t index;

	if (handles->first_free) {
		index = handles->first_free - 1;
		handles->first_free = handles->slots[index].next_free;
	} else if (handles->used < handles->capacity || grow(handles)) {
		index = handles->used++;
	} else {
		return 0;
	}
	slot = &handles->slots[index];
	slot->object = object;
	slot->handle = (mix64(++handles->salt) & ~HANDLE_INDEX_MASK) |
		       UINT64_C(1) << 63 | index;
	return slot->handle;
}

void handles_remove(struct handles *handles, uint64_t handle)
{
	size_t index = handle & HANDLE_INDEX_MASK;

	handles->slots[index].handle = 0;
	handles->slots[index].next_free = handles->first_free;
	handles->first_free = index + 1;
}

void handles_close(struct handles *handles)
{
	free(handles->slots);
}
