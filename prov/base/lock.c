#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lock.h"

/* Taking the bias away costs about as much as this many turns of the mutex. */
#define STREAK_FOR_BIAS 64

static long membarrier(int command)
{
	return syscall(SYS_membarrier, command, 0, 0);
}

void lock_init(struct lock *lock, bool has_regular)
{
	*lock = (struct lock){
		.may_bias =
			has_regular &&
			!membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED),
		.mutex = PTHREAD_MUTEX_INITIALIZER,
	};
}

void lock_close(struct lock *lock)
{
	pthread_mutex_destroy(&lock->mutex);
}

void lock_enter_slowly(struct lock *lock)
{
	if (lock->may_bias)
		atomic_store_explicit(&lock->entered, false,
				      memory_order_release);
	pthread_mutex_lock(&lock->mutex);
	if (lock->may_bias && !lock->barred &&
	    ++lock->streak == STREAK_FOR_BIAS)
		atomic_store_explicit(&lock->biased, true,
				      memory_order_relaxed);
}

/* With the mutex held. */
static bool take_bias_away(struct lock *lock, uint64_t deadline)
{
	lock->streak = 0;
	if (!atomic_load_explicit(&lock->biased, memory_order_relaxed))
		return true;
	atomic_store(&lock->biased, false);
	membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
	while (atomic_load_explicit(&lock->entered, memory_order_acquire)) {
		if (clock_now() >= deadline) {
			atomic_store(&lock->biased, true);
			return false;
		}
		sched_yield();
	}
	return true;
}

bool lock_take_by(struct lock *lock, uint64_t deadline)
{
	struct timespec limit = timespec_of(deadline);

	if (deadline == NEVER ? pthread_mutex_lock(&lock->mutex) :
				pthread_mutex_clocklock(
					&lock->mutex, CLOCK_MONOTONIC, &limit))
		return false;
	if (take_bias_away(lock, deadline))
		return true;
	lock_give(lock);
	return false;
}

void lock_end_bias(struct lock *lock)
{
	lock_take(lock);
	lock->barred = true;
	lock_give(lock);
}

void lock_wait(struct lock *lock, pthread_cond_t *cond, uint64_t deadline)
{
	struct timespec limit = timespec_of(deadline);

	pthread_cond_clockwait(cond, &lock->mutex, CLOCK_MONOTONIC, &limit);
	take_bias_away(lock, NEVER);
}
