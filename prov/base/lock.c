#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lock.h"

/* Taking the favour away costs less than this many turns of the mutex. */
#define STREAK_FOR_FAVOUR 512

static long membarrier(int command)
{
	return syscall(SYS_membarrier, command, 0, 0);
}

void lock_init(struct lock *lock)
{
	*lock = (struct lock){
		.may_favour =
			!membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED),
		.mutex = PTHREAD_MUTEX_INITIALIZER,
	};
}

void lock_close(struct lock *lock)
{
	pthread_mutex_destroy(&lock->mutex);
}

/* With the mutex held. */
static bool shut_out_favourite(struct lock *lock, uint64_t deadline)
{
	const void *self = __builtin_thread_pointer();
	struct lock_pass *pass = lock->favoured;

	if (lock->last_thread != self)
		lock->streak = 0;
	lock->last_thread = self;
	/* A signal handler may find its own thread inside. */
	if (!pass || (pass->thread == self && !pass->entered))
		return true;
	lock->favoured = NULL;
	membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
	while (pass->entered) {
		if (clock_now() >= deadline) {
			lock->favoured = pass;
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
	if (shut_out_favourite(lock, deadline))
		return true;
	lock_give(lock);
	return false;
}

/* Once all passes are out, other threads keep to the mutex. */
static void favour(struct lock *lock, const void *thread)
{
	for (size_t i = 0; i < LOCK_PASSES; i++) {
		struct lock_pass *pass = &lock->passes[i];

		if (!pass->thread)
			pass->thread = thread;
		if (pass->thread == thread) {
			lock->favoured = pass;
			return;
		}
	}
}

SIDE_PATH void lock_enter_slowly(struct lock *lock)
{
	pthread_mutex_lock(&lock->mutex);
	shut_out_favourite(lock, NEVER);
	if (++lock->streak == STREAK_FOR_FAVOUR && lock->may_favour)
		favour(lock, lock->last_thread);
}

void lock_wait(struct lock *lock, pthread_cond_t *cond, uint64_t deadline)
{
	struct timespec limit = timespec_of(deadline);

	pthread_cond_clockwait(cond, &lock->mutex, CLOCK_MONOTONIC, &limit);
	shut_out_favourite(lock, NEVER);
}
