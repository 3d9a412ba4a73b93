/*
 * The linker sends the core's allocations here, to be counted and now and then
 * refused. The simulator's own never fail, and last until the end of the run.
 */
#ifndef SIM_HEAP_H
#define SIM_HEAP_H

#include "base/util.h"

struct account {
	size_t bytes, peak;
	uint64_t refusals;
};

struct heap {
	struct account *payer; /* of the endpoint that is running */
	uint64_t requests;
	uint64_t doomed_request; /* counts from 1 */
	uint64_t refusal_odds;
};

extern struct heap heap;

void *heap_new(size_t size);
void *heap_new_uncleared(size_t size);
void heap_delete(void *object);
/* Frees all that the run has left. */
void heap_reset(void);
/* Reads as another process would, which does not know what has been freed. */
uint64_t heap_peek(const uint64_t *word);

#endif
