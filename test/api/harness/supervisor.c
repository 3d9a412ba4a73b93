/*
 * usage: api_test local|tcp|rxm|verbs [PATTERN]
 * Forks each test's ranks and watches them. It never calls libfabric, so every
 * rank starts with a library that has read no setting yet.
 */
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/harness/job.h"

#define MAX_CASES 512
#define DEFAULT_SECONDS 60

enum outcome {
	PASSED,
	SKIPPED,
	FAILED
};

struct test_case {
	const struct test *test;
	int variant;
	char name[128];
};

static struct test *tests, **last_test = &tests;
static struct test_case cases[MAX_CASES];
static size_t case_count;

void add_test(struct test *test)
{
	if (!test->hosts)
		test->hosts = "01";
	*last_test = test;
	last_test = &test->next;
}

static void job_open(const struct test *test)
{
	current = test;
	ranks = strlen(test->hosts);
	assert_in_range(ranks, 1, MAX_RANKS);
	job = site->open();
	board = job->board;
}

static bool runs_here(int of_rank)
{
	return site->is_here(of_rank) && !job->members[of_rank].gone;
}

static void job_close(void)
{
	for (int i = 0; i < ranks; i++) {
		if (runs_here(i)) {
			kill(job->members[i].pid, SIGKILL);
			waitpid(job->members[i].pid, NULL, 0);
		}
	}
	site->close();
}

static void start_ranks(void)
{
	fflush(NULL);
	for (rank = 0; rank < ranks; rank++) {
		pid_t pid;

		if (!site->is_here(rank))
			continue;
		pid = fork();
		assert_true(pid >= 0);
		if (!pid)
			run_rank();
		job->members[rank].pid = pid;
	}
}

static enum outcome note_status(pid_t pid, int status)
{
	struct member *member = job->members;

	while (member->pid != pid || !site->is_here(member - job->members))
		member++;
	if (WIFSTOPPED(status)) {
		member->stopped = true;
		return PASSED;
	}
	member->gone = true;
	if (!status || (member->doomed && status == W_EXITCODE(0, SIGKILL)))
		return PASSED;
	if (status == W_EXITCODE(EXIT_SKIPPED, 0))
		return SKIPPED;
	print_error("\nrank %td ended: %s\n", member - job->members,
		    WIFEXITED(status) ? "exit status not 0" :
					strsignal(WTERMSIG(status)));
	return FAILED;
}

static bool any_runs_here(void)
{
	for (int i = 0; i < ranks; i++) {
		if (runs_here(i))
			return true;
	}
	return false;
}

static enum outcome watch_ranks(void)
{
	const char *seconds = getenv("API_TEST_SECONDS");
	enum outcome outcome = PASSED;
	int status;

	alarm(seconds ? strtoul(seconds, NULL, 10) : DEFAULT_SECONDS);
	while (any_runs_here() && outcome == PASSED) {
		pid_t pid = site->wait(&status);

		if (pid < 0)
			print_error(job->abandoned ? "failed elsewhere\n" :
						     "out of time\n");
		outcome = pid < 0 ? FAILED : note_status(pid, status);
	}
	alarm(0);
	job->abandoned |= outcome == FAILED;
	return outcome;
}

static void report_places(void)
{
	for (int i = 0; i < ranks; i++) {
		struct member *member = &job->members[i];

		if (site->is_here(i) && member->file)
			print_error("rank %d last waited at %s:%d%s\n", i,
				    member->file, member->line,
				    member->stopped ? ", stopped" : "");
	}
}

static void run_case(void **state)
{
	const struct test_case *test_case = *state;
	enum outcome outcome;

	variant = test_case->variant;
	job_open(test_case->test);
	start_ranks();
	outcome = watch_ranks();
	if (outcome == FAILED)
		report_places();
	job_close();
	if (outcome == SKIPPED)
		skip();
	if (outcome == FAILED)
		fail();
}

static void add_case(const struct test *test, int index, const char *pattern)
{
	struct test_case *added = &cases[case_count];

	if (case_count == MAX_CASES)
		abort();
	*added = (struct test_case){ .test = test, .variant = index };
	snprintf(added->name, sizeof(added->name), "%s%s%s", test->name,
		 test->variants ? "/" : "",
		 test->variants ? test->variants[index] : "");
	if (!fnmatch(pattern, added->name, FNM_EXTMATCH) ||
	    !strcmp(pattern, test->name))
		case_count++;
}

static int run_cases(const char *pattern)
{
	static struct CMUnitTest units[MAX_CASES];

	for (const struct test *test = tests; test; test = test->next) {
		if (test->setups && !(test->setups & setup))
			continue;
		for (int i = 0; test->variants ? !!test->variants[i] : !i; i++)
			add_case(test, i, pattern);
	}
	if (!case_count) {
		print_error("no test of this set-up matches %s\n", pattern);
		return EXIT_FAILURE;
	}
	for (size_t i = 0; i < case_count; i++)
		units[i] = (struct CMUnitTest){ .name = cases[i].name,
						.test_func = run_case,
						.initial_state = &cases[i] };
	return !!_cmocka_run_group_tests("api", units, case_count, NULL, NULL);
}

static void interrupt_wait(int signal)
{
}

int main(int argc, char **argv)
{
	static const char *const names[] = { "local", "tcp", "rxm", "verbs" };
	const struct sigaction on_alarm = { .sa_handler = interrupt_wait };

	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(names); i++) {
		if (!strcmp(argv[1], names[i]))
			setup = 1 << i;
	}
	if (!setup || !getenv("HOSTCTL")) {
		print_error("run this through a script, such as tcp.sh\n");
		return EXIT_FAILURE;
	}
	site = setup == VERBS ? &in_guests : &on_hosts;
	sigaction(SIGALRM, &on_alarm, NULL);
	return run_cases(argc > 2 ? argv[2] : "*");
}
