/* Virtual time, chance and verdicts. A run depends on nothing but its seed. */
#ifndef SIM_SIM_H
#define SIM_SIM_H

#include "base/timers.h"
#include "unit/seeded.h"

struct event {
	struct timer timer;
	void (*fire)(struct event *event);
};

struct sim {
	uint64_t now;
	uint64_t random;
	uint64_t steps, step_limit;
	uint64_t serial; /* orders what happens at one instant */
	struct timers events;
};

extern struct sim sim;
extern bool sim_tracing;

/* Has crashes and endless loops name the run, as violations do. */
void sim_catch_signals(void);
/* The options that replay the next run. */
void sim_name_run(const char *format, ...) PRINTF_LIKE(1, 2);
void sim_begin(uint64_t seed);
/* Returns false, with the clock at until, if nothing is due by then. */
bool sim_step(uint64_t until);
void sim_run_for(uint64_t span);

_Noreturn void sim_fail(const char *format, ...) PRINTF_LIKE(1, 2);
void sim_print(const char *format, ...) PRINTF_LIKE(1, 2);

#define require(condition, ...) \
	(likely(condition) ? (void) 0 : sim_fail(__VA_ARGS__))
#define trace(...) (unlikely(sim_tracing) ? sim_print(__VA_ARGS__) : (void) 0)
#define ONE_OF(array) ((array)[below(ARRAY_SIZE(array))])

static inline void event_at(struct event *event, uint64_t due)
{
	timers_arm(&sim.events, &event->timer, MAX(due, sim.now));
}

static inline void event_cancel(struct event *event)
{
	timers_disarm(&sim.events, &event->timer);
}

static inline uint64_t event_due(const struct event *event)
{
	return event->timer.place == TIMER_IDLE ? NEVER : event->timer.due;
}

static inline uint64_t below(uint64_t bound)
{
	return seeded_below(&sim.random, bound);
}

/* One in 0 is never. */
static inline bool one_in(uint64_t odds)
{
	return odds && !below(odds);
}

/* From low to high, with each doubling about as likely as the next. */
static inline uint64_t spread(uint64_t low, uint64_t high)
{
	uint64_t start = low << below(64 - __builtin_clzll(high / low));

	return start + below(MIN(start, high - start + 1));
}

#endif
