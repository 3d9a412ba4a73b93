/*
 * In the heap, next is a timer's right sibling, and prev is its left sibling
 * or, for a first child, its parent. Neither means anything in a root.
 */
#include "base/timers.h"

static void list_append(struct timers *timers, struct timer *timer)
{
	timer->place = TIMER_IN_LIST;
	timer->prev = timers->tail;
	timer->next = NULL;
	*(timers->tail ? &timers->tail->next : &timers->head) = timer;
	timers->tail = timer;
}

static void list_remove(struct timers *timers, struct timer *timer)
{
	*(timer->prev ? &timer->prev->next : &timers->head) = timer->next;
	*(timer->next ? &timer->next->prev : &timers->tail) = timer->prev;
}

static struct timer *meld(struct timer *a, struct timer *b)
{
	struct timer *parent, *child;

	if (!a || !b)
		return a ? a : b;
	parent = b->due < a->due ? b : a;
	child = parent == a ? b : a;

	child->prev = parent;
	child->next = parent->child;
	if (child->next)
		child->next->prev = child;
	parent->child = child;
	return parent;
}

/* Pairs from the left, then melds from the right, which keeps it O(log n). */
static struct timer *meld_siblings(struct timer *first)
{
	struct timer *pairs = NULL, *root = NULL, *rest;

	for (; first; first = rest) {
		struct timer *pair;

		rest = first->next ? first->next->next : NULL;
		pair = meld(first, first->next);
		pair->next = pairs;
		pairs = pair;
	}
	for (; pairs; pairs = rest) {
		rest = pairs->next;
		root = meld(root, pairs);
	}
	return root;
}

static void heap_insert(struct timers *timers, struct timer *timer)
{
	timer->place = TIMER_IN_HEAP;
	timer->child = NULL;
	timers->root = meld(timers->root, timer);
}

static void heap_remove(struct timers *timers, struct timer *timer)
{
	struct timer *orphans = meld_siblings(timer->child);
	struct timer *prev = timer->prev;

	if (timer == timers->root) {
		timers->root = orphans;
		return;
	}
	*(prev->child == timer ? &prev->child : &prev->next) = timer->next;
	if (timer->next)
		timer->next->prev = prev;
	timers->root = meld(timers->root, orphans);
}

SIDE_PATH void timers_unlink(struct timers *timers, struct timer *timer)
{
	if (timer->place == TIMER_IN_LIST)
		list_remove(timers, timer);
	else
		heap_remove(timers, timer);
	timer->place = TIMER_IDLE;
}

SIDE_PATH void timers_arm(struct timers *timers, struct timer *timer,
			  uint64_t due)
{
	struct timer *last;

	timers_disarm(timers, timer);
	timer->due = due;

	/* One distant timer must not keep all later ones out of the list. */
	last = timers->tail;
	if (last && last->due > due) {
		list_remove(timers, last);
		heap_insert(timers, last);
	}
	if (!timers->tail || timers->tail->due <= due)
		list_append(timers, timer);
	else
		heap_insert(timers, timer);
}
