/*
 * A mutex that can be biased towards its regular user, who then enters with
 * plain stores. Anyone else takes the bias away first, with membarrier(2).
 *
 * Regular users must keep out of each other's way by their own means.
 */
#ifndef BASE_LOCK_H
#define BASE_LOCK_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/util.h"

struct lock {
	atomic_bool biased, entered;
	bool may_bias, barred;
	unsigned int streak; /* of regular users, since anyone else */
	pthread_mutex_t mutex;
};

/* Unless there is a regular user, this is just the mutex. */
void lock_init(struct lock *lock, bool has_regular);
void lock_close(struct lock *lock);

/* For anyone. Returns false if the lock is still held at the deadline. */
bool lock_take_by(struct lock *lock, uint64_t deadline);
void lock_enter_slowly(struct lock *lock);
/* From now on regular users may meet, and all take the mutex. */
void lock_end_bias(struct lock *lock);
/* Between lock_take and lock_give. */
void lock_wait(struct lock *lock, pthread_cond_t *cond, uint64_t deadline);

static inline void lock_take(struct lock *lock)
{
	lock_take_by(lock, NEVER);
}

static inline void lock_give(struct lock *lock)
{
	pthread_mutex_unlock(&lock->mutex);
}

/* For regular users. Hand the result to lock_leave. */
static inline bool lock_enter(struct lock *lock)
{
	if (likely(lock->may_bias)) {
		atomic_store_explicit(&lock->entered, true,
				      memory_order_relaxed);
		atomic_signal_fence(memory_order_seq_cst);
		if (likely(atomic_load_explicit(&lock->biased,
						memory_order_acquire)))
			return true;
	}
	lock_enter_slowly(lock);
	return false;
}

static inline void lock_leave(struct lock *lock, bool by_bias)
{
	if (likely(by_bias))
		atomic_store_explicit(&lock->entered, false,
				      memory_order_release);
	else
		lock_give(lock);
}

#endif
