/* The life of one rank, and how it reaches the others outside libfabric. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "api/harness/job.h"
#include "api/harness/ops.h"

enum setup setup;
int rank, ranks, variant, other;
void *board;
const struct site *site;
const struct test *current;
struct job *job;

int host_of(int of_rank)
{
	return setup == LOCAL ? 0 : current->hosts[of_rank] - '0';
}

/* cmocka would catch these and go on to the next test in this process. */
static void die_on_failure(void)
{
	static const int crashes[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL,
				       SIGSYS };

	setenv("CMOCKA_TEST_ABORT", "1", 1);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
		signal(crashes[i], SIG_DFL);
}

void run_rank(void)
{
	other = !rank;
	job->members[rank].pid = getpid();
	die_on_failure();
	site->enter();
	if (!current->manual) {
		open_endpoint(&current->config);
		exchange_addresses();
	}
	current->run();
	(barrier)();
	close_endpoint();
	exit(EXIT_SUCCESS);
}

void skip_because(const char *reason)
{
	if (!rank)
		print_message("SKIP: %s\n", reason);
	fflush(NULL);
	_exit(rank ? EXIT_SUCCESS : EXIT_SKIPPED);
}

void hostctl(const char *format, ...)
{
	char command[COMMAND_SIZE] = "\"$HOSTCTL\" ";
	size_t used = strlen(command);
	va_list args;

	va_start(args, format);
	vsnprintf(command + used, sizeof(command) - used, format, args);
	va_end(args);
	job->rails_changed = true;
	site->control(command);
}

void shell(const char *format, ...)
{
	char *command;
	va_list args;

	va_start(args, format);
	assert_true(vasprintf(&command, format, args) > 0);
	va_end(args);
	if (system(command))
		fail_msg("this failed: %s", command);
	free(command);
}

void tell(int to)
{
	site->tell(to);
}

bool heard(int from, int wait_ms)
{
	return site->heard(from, wait_ms);
}

void(hear)(int from)
{
	while (!heard(from, !progress()))
		;
}

void(hear_idly)(int from)
{
	while (!heard(from, -1))
		;
}

void(barrier)(void)
{
	for (int i = 0; i < ranks; i++)
		tell(i);
	for (int i = 0; i < ranks; i++) {
		while (!heard(i, !progress()) && !is_gone(i))
			;
	}
}

bool is_stopped(int of_rank)
{
	return job->members[of_rank].stopped;
}

bool is_gone(int of_rank)
{
	return job->members[of_rank].gone;
}

static void signal_rank(int victim, int signal)
{
	assert_true(job->members[victim].pid > 0);
	site->signal(victim, signal);
}

void stop_rank(int victim)
{
	if (victim == rank) {
		raise(SIGSTOP);
		return;
	}
	signal_rank(victim, SIGSTOP);
	while (!is_stopped(victim))
		usleep(100);
}

void wake_rank(int victim)
{
	job->members[victim].stopped = false;
	signal_rank(victim, SIGCONT);
}

void kill_rank(int victim)
{
	job->members[victim].doomed = true;
	signal_rank(victim, SIGKILL);
	while (!is_gone(victim))
		usleep(100);
}

void publish_name(const void *name, size_t len)
{
	assert_in_range(len, 1, NAME_SIZE);
	memcpy(job->members[rank].name, name, len);
}

const void *name_of(int of_rank)
{
	return job->members[of_rank].name;
}

void mark_place(const char *file, int line)
{
	if (strstr(file, "harness/"))
		return;
	atomic_store_explicit(&job->members[rank].file, file,
			      memory_order_relaxed);
	atomic_store_explicit(&job->members[rank].line, line,
			      memory_order_relaxed);
}
