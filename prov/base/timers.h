/*
 * Timers ordered by due time. They allocate nothing, so arming cannot fail.
 * Most are armed in order of expiry and cost O(1); the rest cost O(log n).
 */
#ifndef BASE_TIMERS_H
#define BASE_TIMERS_H

#include "base/util.h"

/* All zero is a timer that is not armed. */
struct timer {
	uint64_t due;
	struct timer *prev, *next, *child;
	enum {
		TIMER_IDLE,
		TIMER_IN_LIST,
		TIMER_IN_HEAP
	} place;
};

/* All zero is an empty set. */
struct timers {
	struct timer *head, *tail; /* a sorted list */
	struct timer *root; /* a pairing heap for what came out of order */
};

/* Moves a timer that is already armed. */
void timers_arm(struct timers *timers, struct timer *timer, uint64_t due);
void timers_unlink(struct timers *timers, struct timer *timer);

static inline void timers_disarm(struct timers *timers, struct timer *timer)
{
	if (timer->place != TIMER_IDLE)
		timers_unlink(timers, timer);
}

static inline struct timer *timers_first(const struct timers *timers)
{
	if (!timers->root ||
	    (timers->head && timers->head->due <= timers->root->due))
		return timers->head;
	return timers->root;
}

static inline uint64_t timers_next_due(const struct timers *timers)
{
	const struct timer *first = timers_first(timers);

	return first ? first->due : NEVER;
}

/* Disarms and returns the earliest timer that is due, if any. */
static inline struct timer *timers_pop(struct timers *timers, uint64_t now)
{
	struct timer *first = timers_first(timers);

	if (!first || first->due > now)
		return NULL;
	timers_unlink(timers, first);
	return first;
}

#endif
