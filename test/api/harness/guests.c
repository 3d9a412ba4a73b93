/*
 * Ranks in the two guests of verbs-guest, one guest for each host. The guests
 * share only some memory, so a rank leaves signals and commands there for the
 * supervisors to carry out.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/harness/job.h"

#define GUESTS 2
#define NAP_MS 2

struct notes {
	struct job job;
	atomic_uint words[MAX_RANKS][MAX_RANKS]; /* from, to */
	atomic_int signals[MAX_RANKS];
	char command[COMMAND_SIZE];
	atomic_bool owes_command[GUESTS];
};

static struct common {
	atomic_uint meetings[GUESTS];
	struct notes notes;
} * common;
static struct notes *notes;
static int guest;

static void nap(void)
{
	usleep(NAP_MS * 1000);
}

static void map_common(void)
{
	int fd = open(getenv("GUEST_MEMORY"), O_RDWR);

	assert_return_code(fd, errno);
	common = mmap(NULL, sizeof(*common), PROT_READ | PROT_WRITE, MAP_SHARED,
		      fd, 0);
	assert_ptr_not_equal(common, MAP_FAILED);
	close(fd);
	notes = &common->notes;
	guest = strtol(getenv("GUEST_RANK"), NULL, 10);
}

static bool is_here(int of_rank)
{
	return host_of(of_rank) == guest;
}

static void run_errands(void)
{
	for (int i = 0; i < ranks; i++) {
		if (is_here(i) && notes->signals[i]) {
			kill(notes->job.members[i].pid, notes->signals[i]);
			notes->signals[i] = 0;
		}
	}
	if (notes->owes_command[guest]) {
		notes->job.abandoned |= system(notes->command) != 0;
		notes->owes_command[guest] = false;
	}
}

static void meet(void)
{
	unsigned int count = ++common->meetings[guest];

	while (common->meetings[!guest] < count) {
		run_errands();
		nap();
	}
}

static struct job *open_job(void)
{
	if (!common)
		map_common();
	meet();
	if (!guest)
		memset(notes, 0, sizeof(*notes));
	meet();
	return &notes->job;
}

static void close_job(void)
{
	meet();
	if (job->rails_changed)
		shell("\"$HOSTCTL\" mend 0 1");
}

static bool is_late(void)
{
	struct itimerval left;

	return getitimer(ITIMER_REAL, &left) || !timerisset(&left.it_value);
}

static pid_t wait_for_rank(int *status)
{
	pid_t pid;

	while (!(pid = waitpid(-1, status, WUNTRACED | WNOHANG))) {
		if (job->abandoned || is_late())
			return -1;
		run_errands();
		nap();
	}
	return pid;
}

static void stay(void)
{
}

static void leave_word(int to)
{
	notes->words[rank][to]++;
}

static bool take_word(int from, int wait_ms)
{
	atomic_uint *words = &notes->words[from][rank];

	for (int ms = 0; !*words && (wait_ms < 0 || ms < wait_ms); ms += NAP_MS)
		nap();
	if (!*words)
		return false;
	--*words;
	return true;
}

static void leave_signal(int victim, int signal)
{
	notes->signals[victim] = signal;
	while (notes->signals[victim])
		nap();
}

static void leave_command(const char *command)
{
	memcpy(notes->command, command, strlen(command) + 1);
	notes->owes_command[0] = notes->owes_command[1] = true;
	while (notes->owes_command[0] || notes->owes_command[1])
		nap();
}

const struct site in_guests = {
	.open = open_job,
	.close = close_job,
	.is_here = is_here,
	.wait = wait_for_rank,
	.enter = stay,
	.tell = leave_word,
	.heard = take_word,
	.signal = leave_signal,
	.control = leave_command,
};
