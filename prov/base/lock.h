/*
 * A mutex that comes to favour a thread which has long been its only user.
 * That thread enters with plain stores. Any other takes the favour away first,
 * with membarrier(2).
 */
#ifndef BASE_LOCK_H
#define BASE_LOCK_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/util.h"

#define LOCK_PASSES 8

/*
 * A pass never changes hands, because a thread that has lost the favour may
 * write to its pass once more.
 */
struct lock_pass {
	const void *thread;
	atomic_bool entered;
};

struct lock {
	struct lock_pass *_Atomic favoured;
	struct lock_pass passes[LOCK_PASSES];
	bool may_favour;
	const void *last_thread;
	unsigned int streak; /* of its entries */
	pthread_mutex_t mutex;
};

void lock_init(struct lock *lock);
void lock_close(struct lock *lock);

/* Returns false if the lock is still held at the deadline. */
bool lock_take_by(struct lock *lock, uint64_t deadline);
void lock_enter_slowly(struct lock *lock);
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

/* For hot paths, which earn the favour. Hand the result to lock_leave. */
static inline struct lock_pass *lock_enter(struct lock *lock)
{
	struct lock_pass *pass = lock->favoured;

	if (likely(pass && pass->thread == __builtin_thread_pointer())) {
		atomic_store_explicit(&pass->entered, true,
				      memory_order_relaxed);
		atomic_signal_fence(memory_order_seq_cst);
		if (likely(lock->favoured == pass))
			return pass;
		atomic_store_explicit(&pass->entered, false,
				      memory_order_release);
	}
	lock_enter_slowly(lock);
	return NULL;
}

static inline void lock_leave(struct lock *lock, struct lock_pass *pass)
{
	if (likely(pass))
		atomic_store_explicit(&pass->entered, false,
				      memory_order_release);
	else
		lock_give(lock);
}

#endif
