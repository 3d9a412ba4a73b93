/* Closing an endpoint, and forking with one open. */
#include <dirent.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/harness/ops.h"

TEST(close__lets_completed_sends_outlive_their_sender)
{
	if (rank) {
		for (uint64_t tag = 0; tag < 200; tag++)
			send_now(0, 4 * KIB, tag);
		POST(fi_tinject(me.ep, filled_op(8, 200)->buf, 8, me.addr[0],
				200));
		close_endpoint();
		exit(EXIT_SUCCESS);
	}
	while (!is_gone(1))
		usleep(1000);
	for (uint64_t tag = 0; tag < 200; tag++)
		recv_now(tag % 2 ? 1 : ANY, 4 * KIB, tag);
	recv_now(1, 8, 200);
}

static size_t shared_memory_files(void)
{
	struct dirent **names;
	int count = scandir("/dev/shm", &names, NULL, NULL);

	assert_return_code(count, errno);
	for (int i = 0; i < count; i++)
		free(names[i]);
	free(names);
	return count;
}

static void close_while_busy(void)
{
	struct op *out;

	open_endpoint(&(struct config){ 0 });
	exchange_addresses();
	start_recv(other, SMALL, 9);
	start_recv(ANY, LARGE, 9);
	start_send(other, SMALL, 1);
	out = start_send(other, LARGE, 2);
	UNTIL(stats().unexpected == 2);
	barrier();
	if (rank)
		expect_peer_dead(out);
	close_endpoint();
	barrier();
}

/* The first round lets libraries open what they keep for good. */
TEST(close__with_operations_pending_leaks_nothing, .manual = true)
{
	size_t descriptors, files;

	close_while_busy();
	descriptors = open_descriptors();
	files = shared_memory_files();
	barrier();
	close_while_busy();
	assert_int_equal(open_descriptors(), descriptors);
	assert_true(shared_memory_files() <= files);
}

TEST(close__gives_up_on_a_stopped_peer)
{
	greet(other);
	if (rank)
		return;
	stop_rank(1);
	set_option(FI_OPT_LINKX_LINGER, 50 * MSEC);
	send_now(1, SMALL, 1);
	start_send(1, LARGE, 2);
	close_endpoint();
	wake_rank(1);
}

TEST(close__refuses_objects_in_use, .setups = LOCAL, .hosts = "0")
{
	assert_returns(fi_close(&me.cq->fid), -FI_EBUSY);
	assert_returns(fi_close(&me.av->fid), -FI_EBUSY);
	assert_returns(fi_close(&me.domain->fid), -FI_EBUSY);
	assert_returns(fi_close(&me.fabric->fid), -FI_EBUSY);
	send_now(0, SMALL, 1);
	recv_now(0, SMALL, 1);
}

TEST(fork__leaves_the_parent_working)
{
	struct op *out = start_send(other, LARGE, 1);
	int status;
	pid_t child;

	greet(other);
	child = fork();
	if (!child) {
		execlp("true", "true", NULL);
		_exit(EXIT_FAILURE);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	recv_now(other, LARGE, 1);
	expect(out, 0);
	greet(other);
}

/* A program that inherited the sockets would keep answering for the dead. */
TEST(exec__does_not_hide_the_death_of_the_parent)
{
	greet(other);
	if (rank) {
		assert_int_equal(system("sleep 600 >&- 2>&- &"), 0);
		kill_rank(1);
	}
	expect_peer_dead(start_recv(1, SMALL, 1));
}

TEST(close__waits_for_a_slow_receiver_of_injects)
{
	set_option(FI_OPT_LINKX_UNEXPECTED_BYTES, 0);
	set_option(FI_OPT_LINKX_LINGER, 500 * MSEC);
	barrier();
	for (uint64_t tag = 0; tag < 20; tag++) {
		if (rank) {
			POST(fi_tinject(me.ep, filled_op(SMALL, tag)->buf,
					SMALL, me.addr[0], tag));
			continue;
		}
		progress_for(50 * MSEC);
		recv_now(1, SMALL, tag);
	}
	if (rank)
		close_endpoint();
}
