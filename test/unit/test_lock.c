#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/lock.h"

#include <cmocka.h>

#define THREADS (LOCK_PASSES + 4)
#define BURSTS 100
#define BURST 2000

static struct lock lock;
static volatile uint64_t count;

/* Returns whether the last entry went without the mutex. */
static bool enter_often(void)
{
	struct lock_pass *pass = NULL;

	for (int i = 0; i < BURST; i++) {
		pass = lock_enter(&lock);
		count = count + 1;
		lock_leave(&lock, pass);
	}
	return pass;
}

static void *enter_in_bursts(void *unused)
{
	for (int i = 0; i < BURSTS; i++) {
		enter_often();
		lock_take(&lock);
		count = count + 1;
		lock_give(&lock);
		sched_yield();
	}
	return unused;
}

static void *earn_favour(void *earned)
{
	*(bool *) earned = enter_often();
	return NULL;
}

static int open_lock(void **state)
{
	lock_init(&lock);
	count = 0;
	return 0;
}

static int close_lock(void **state)
{
	lock_close(&lock);
	return 0;
}

static void need_membarrier(void)
{
	if (!lock.may_favour) {
		print_message("this kernel refuses membarrier\n");
		skip();
	}
}

static void more_threads_than_passes_exclude_each_other(void **state)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		assert_false(pthread_create(&threads[i], NULL, enter_in_bursts,
					    NULL));
	for (int i = 0; i < THREADS; i++)
		assert_false(pthread_join(threads[i], NULL));
	assert_int_equal(count, THREADS * BURSTS * (BURST + 1));
}

static void the_favour_follows_the_work(void **state)
{
	pthread_t thread;
	bool earned;

	need_membarrier();
	assert_true(enter_often());
	assert_false(pthread_create(&thread, NULL, earn_favour, &earned));
	assert_false(pthread_join(thread, NULL));
	assert_true(earned);
	assert_true(enter_often());
}

static void a_favourite_that_is_inside_cannot_take_it_again(void **state)
{
	struct lock_pass *pass;

#ifdef __SANITIZE_THREAD__
	print_message("ThreadSanitizer misses pthread_mutex_clocklock\n");
	skip();
#endif
	need_membarrier();
	enter_often();
	pass = lock_enter(&lock);
	assert_non_null(pass);
	assert_false(lock_take_by(&lock, clock_now() + MSEC));
	lock_leave(&lock, pass);
	assert_true(lock_take_by(&lock, clock_now() + MSEC));
	lock_give(&lock);
}

#define LOCK_TEST(test) \
	cmocka_unit_test_setup_teardown(test, open_lock, close_lock)

int main(void)
{
	const struct CMUnitTest tests[] = {
		LOCK_TEST(more_threads_than_passes_exclude_each_other),
		LOCK_TEST(the_favour_follows_the_work),
		LOCK_TEST(a_favourite_that_is_inside_cannot_take_it_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
