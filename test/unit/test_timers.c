#include <setjmp.h>
#include <stdarg.h>

#include "base/timers.h"
#include "unit/seeded.h"

#include <cmocka.h>

#define TIMER_COUNT 200

struct model {
	struct timers timers;
	struct timer timer[TIMER_COUNT];
	uint64_t due[TIMER_COUNT]; /* NEVER while not armed */
	uint64_t now;
};

static uint64_t model_next_due(const struct model *model)
{
	uint64_t due = NEVER;

	for (size_t i = 0; i < TIMER_COUNT; i++)
		due = MIN(due, model->due[i]);
	return due;
}

static void model_pop(struct model *model)
{
	struct timer *timer = timers_pop(&model->timers, model->now);
	uint64_t due = model_next_due(model);

	if (due > model->now) {
		assert_null(timer);
		return;
	}
	assert_non_null(timer);
	assert_int_equal(timer->place, TIMER_IDLE);
	assert_int_equal(model->due[timer - model->timer], due);
	model->due[timer - model->timer] = NEVER;
}

static void model_step(struct model *model, uint64_t *seed, uint64_t jitter)
{
	size_t i = seeded_below(seed, TIMER_COUNT);

	model->now += seeded_below(seed, 2);
	switch (seeded_below(seed, 4)) {
	case 0:
		timers_disarm(&model->timers, &model->timer[i]);
		model->due[i] = NEVER;
		break;
	case 1:
		model_pop(model);
		break;
	default:
		model->due[i] = model->now + 50 + seeded_below(seed, jitter);
		timers_arm(&model->timers, &model->timer[i], model->due[i]);
	}
	assert_int_equal(timers_next_due(&model->timers),
			 model_next_due(model));
}

static void timers_pop__agrees_with_a_scan(void **state)
{
	for (uint64_t run = 0; run < 24; run++) {
		struct model model = { 0 };
		uint64_t seed = run;

		for (size_t i = 0; i < TIMER_COUNT; i++)
			model.due[i] = NEVER;
		for (int step = 0; step < 10000; step++)
			model_step(&model, &seed, 1 << run % 12);
		model.now = NEVER - 1;
		for (size_t i = 0; i < TIMER_COUNT; i++)
			model_pop(&model);
		assert_null(timers_first(&model.timers));
	}
}

static void timers_pop__waits_until_due(void **state)
{
	struct timers timers = { 0 };
	struct timer timer = { 0 };

	assert_null(timers_pop(&timers, NEVER));
	timers_arm(&timers, &timer, 10);
	assert_null(timers_pop(&timers, 9));
	assert_ptr_equal(timers_pop(&timers, 10), &timer);
	assert_int_equal(timers_next_due(&timers), NEVER);
}

static void timers_arm__lists_ordered_timers_after_a_distant_one(void **state)
{
	struct timer distant = { 0 }, near[8] = { 0 };
	struct timers timers = { 0 };

	timers_arm(&timers, &distant, 30 * SEC);
	for (size_t i = 0; i < ARRAY_SIZE(near); i++) {
		timers_arm(&timers, &near[i], i);
		assert_int_equal(near[i].place, TIMER_IN_LIST);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(timers_pop__agrees_with_a_scan),
		cmocka_unit_test(timers_pop__waits_until_due),
		cmocka_unit_test(
			timers_arm__lists_ordered_timers_after_a_distant_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
