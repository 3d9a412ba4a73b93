#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "sim/sim.h"

#define FIRST_STEP_LIMIT 3000000
#define PATIENCE_SECONDS 120

struct sim sim;
bool sim_tracing;

static char replay[160];

void sim_name_run(const char *format, ...)
{
	char options[96];
	va_list args;

	va_start(args, format);
	vsnprintf(options, sizeof(options), format, args);
	va_end(args);
	snprintf(replay, sizeof(replay), "replay with: %s --trace\n", options);
}

static _Noreturn void give_up(int signal)
{
	_exit(write(STDERR_FILENO, replay, strlen(replay)) > 0 ? 1 : 2);
}

/* NOLINTBEGIN(readability-redundant-declaration) */
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);
/* NOLINTEND(readability-redundant-declaration) */

__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
	return "abort_on_error=1";
}

__attribute__((visibility("default"))) const char *__ubsan_default_options(void)
{
	return "abort_on_error=1";
}

void sim_catch_signals(void)
{
	static const int signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGABRT,
				       SIGALRM };
	struct sigaction action = { .sa_handler = give_up }, old;

	/* A sanitizer's handler has more to say, and then aborts. */
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		if (!sigaction(signals[i], NULL, &old) &&
		    old.sa_handler == SIG_DFL)
			sigaction(signals[i], &action, NULL);
	}
}

void sim_begin(uint64_t seed)
{
	sim = (struct sim){ .random = mix64(seed),
			    .step_limit = FIRST_STEP_LIMIT };
	alarm(PATIENCE_SECONDS);
}

bool sim_step(uint64_t until)
{
	struct timer *timer = timers_pop(&sim.events, until);
	struct event *event;

	if (!timer) {
		sim.now = until;
		return false;
	}
	require(++sim.steps < sim.step_limit, "the run never comes to rest");
	sim.now = timer->due;
	event = container_of(timer, struct event, timer);
	event->fire(event);
	return true;
}

void sim_run_for(uint64_t span)
{
	uint64_t until = sim.now + span;

	while (sim_step(until))
		;
}

PRINTF_LIKE(3, 0)
static void say(FILE *to, const char *lead, const char *format, va_list args)
{
	fprintf(to, "%12.3f ms  %s", (double) sim.now / MSEC, lead);
	vfprintf(to, format, args);
	fputc('\n', to);
}

void sim_print(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(stdout, "", format, args);
	va_end(args);
}

void sim_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(stderr, "VIOLATION: ", format, args);
	va_end(args);
	give_up(0);
}
