/* The life of one rank, and how it reaches the others outside libfabric. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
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
struct job *job;

int host_of(int of_rank)
{
	return setup == LOCAL ? 0 : job->test->hosts[of_rank] - '0';
}

static void enter_host(int host)
{
	static const char *const spaces[] = { "net", "uts", "mnt" };
	char path[256];

	/* A sanitizer's thread would otherwise pin the mount namespace. */
	assert_return_code(unshare(CLONE_FS), errno);
	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++) {
		int fd;

		snprintf(path, sizeof(path), "%s/h%d/%s", getenv("HOSTS_DIR"),
			 host, spaces[i]);
		fd = open(path, O_RDONLY);
		assert_return_code(fd, errno);
		assert_return_code(setns(fd, 0), errno);
		close(fd);
	}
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
	enter_host(host_of(rank));
	if (!job->test->manual) {
		open_endpoint(&job->test->config);
		exchange_addresses();
	}
	job->test->run();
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
	char command[128] = "\"$HOSTCTL\" ";
	size_t used = strlen(command);
	va_list args;

	va_start(args, format);
	vsnprintf(command + used, sizeof(command) - used, format, args);
	va_end(args);
	job->rails_changed = true;
	assert_int_equal(system(command), 0);
}

void tell(int to)
{
	assert_int_equal(write(job->pipes[rank][to][1], "", 1), 1);
}

bool heard(int from, int wait_ms)
{
	struct pollfd in = { .fd = job->pipes[from][rank][0],
			     .events = POLLIN };
	char word;

	return poll(&in, 1, wait_ms) == 1 && read(in.fd, &word, 1) == 1;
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
	assert_return_code(kill(job->members[victim].pid, signal), errno);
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
