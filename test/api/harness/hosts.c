/* Ranks on the test hosts of hosts.sh, which share one kernel. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/harness/job.h"

static int pipes[MAX_RANKS][MAX_RANKS][2]; /* from, to, end */

static struct job *open_job(void)
{
	struct job *opened = mmap(NULL, sizeof(*opened), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(opened, MAP_FAILED);
	for (int i = 0; i < ranks * ranks; i++)
		assert_false(pipe2(pipes[i / ranks][i % ranks], O_CLOEXEC));
	return opened;
}

static void restore_rails(void)
{
	for (int rail = 0; rail < 2; rail++) {
		hostctl("mend %d", rail);
		hostctl("loss %d 0", rail);
		hostctl("rate %d 0", rail);
		hostctl("up 1 %d", rail);
	}
}

static void close_job(void)
{
	for (int i = 0; i < ranks * ranks; i++) {
		close(pipes[i / ranks][i % ranks][0]);
		close(pipes[i / ranks][i % ranks][1]);
	}
	if (job->rails_changed)
		restore_rails();
	munmap(job, sizeof(*job));
}

static bool is_here(int of_rank)
{
	return true;
}

static pid_t wait_for_rank(int *status)
{
	return waitpid(-1, status, WUNTRACED);
}

static void enter_host(void)
{
	static const char *const spaces[] = { "net", "uts", "mnt" };
	char path[256];

	/* A sanitizer's thread would otherwise pin the mount namespace. */
	assert_return_code(unshare(CLONE_FS), errno);
	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++) {
		int fd;

		snprintf(path, sizeof(path), "%s/h%d/%s", getenv("HOSTS_DIR"),
			 host_of(rank), spaces[i]);
		fd = open(path, O_RDONLY);
		assert_return_code(fd, errno);
		assert_return_code(setns(fd, 0), errno);
		close(fd);
	}
}

static void write_word(int to)
{
	assert_int_equal(write(pipes[rank][to][1], "", 1), 1);
}

static bool read_word(int from, int wait_ms)
{
	struct pollfd in = { .fd = pipes[from][rank][0], .events = POLLIN };
	char word;

	return poll(&in, 1, wait_ms) == 1 && read(in.fd, &word, 1) == 1;
}

static void send_signal(int victim, int signal)
{
	assert_return_code(kill(job->members[victim].pid, signal), errno);
}

static void control(const char *command)
{
	shell("%s", command);
}

const struct site on_hosts = {
	.open = open_job,
	.close = close_job,
	.is_here = is_here,
	.wait = wait_for_rank,
	.enter = enter_host,
	.tell = write_word,
	.heard = read_word,
	.signal = send_signal,
	.control = control,
};
