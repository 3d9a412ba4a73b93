/* Blocking reads and the wait descriptor. A lost wake-up shows as a hang. */
#include <pthread.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "api/harness/ops.h"

#define WAITING .config = { .wait = FI_WAIT_FD, .threading = FI_THREAD_SAFE }

VARIANTS(ways, "sread", "epoll");

static int watch_cq(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0), fd;

	assert_ok(fi_control(&me.cq->fid, FI_GETWAIT, &fd));
	assert_return_code(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event), errno);
	return epoll;
}

static ssize_t read_by_epoll(struct fi_cq_tagged_entry *entry)
{
	static int epoll;
	struct fid *cq = &me.cq->fid;
	ssize_t ret;

	epoll = epoll ?: watch_cq();
	while ((ret = fi_cq_read(me.cq, entry, 1)) == -FI_EAGAIN) {
		if (!fi_trywait(me.fabric, &cq, 1))
			epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, -1);
	}
	return ret;
}

static ssize_t read_blocking(struct fi_cq_tagged_entry *entry)
{
	return variant ? read_by_epoll(entry) :
			 fi_cq_sread(me.cq, entry, 1, NULL, -1);
}

static void sleep_until_done(struct op *op)
{
	struct fi_cq_tagged_entry entry;

	assert_returns(MARKED(read_blocking(&entry)), 1);
	assert_ptr_equal(entry.op_context, op);
}

/* The pauses sweep across the moment at which the other side falls asleep. */
TEST(wait__wakes_for_a_first_contact_and_every_message, WAITING,
     .variants = ways)
{
	for (uint64_t i = 0; i < 300; i++) {
		size_t len = i % 25 == 24 ? LARGE : SMALL;
		struct op *op;

		if (i % 2 == (uint64_t) rank) {
			usleep(i ? i * 7 % 500 : 30 * 1000);
			sleep_until_done(start_send(other, len, i));
			continue;
		}
		sleep_until_done(op = start_recv(ANY, len, i));
		assert_filled(op->buf, len, i);
	}
}

TEST(wait__wakes_for_a_deadline_and_for_a_death, WAITING, .variants = ways)
{
	struct fi_cq_tagged_entry entry;
	struct op *op;

	greet(other);
	if (rank) {
		hear_idly(0);
		usleep(30 * 1000);
		kill_rank(1);
	}
	op = post_recv(ANY, within(30 * MSEC, blank_op(8, 1)), 0, 0);
	assert_returns(read_blocking(&entry), -FI_EAVAIL);
	expect(op, FI_ETIMEDOUT);
	op = start_recv(1, 8, 1);
	tell(1);
	assert_returns(read_blocking(&entry), -FI_EAVAIL);
	expect_peer_dead(op);
}

TEST(wait__uses_no_cpu, WAITING, .variants = ways)
{
	const uint64_t span = 400 * MSEC;
	uint64_t before;

	greet(other);
	before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	if (rank) {
		sleep_until_done(start_recv(0, 8, 1));
	} else {
		usleep(span / USEC);
		sleep_until_done(start_send(1, 8, 1));
	}
	assert_in_range(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before, 0,
			span / 10);
}

static void *signal_soon(void *unused)
{
	usleep(20 * 1000);
	assert_ok(fi_cq_signal(me.cq));
	return NULL;
}

TEST(cq_sread__ends_by_timeout_or_signal, WAITING, .setups = LOCAL,
     .hosts = "0")
{
	struct fi_cq_tagged_entry entry;
	uint64_t start = now();
	pthread_t thread;
	ssize_t ret;

	assert_returns(fi_cq_sread(me.cq, &entry, 1, NULL, 20), -FI_EAGAIN);
	assert_true(now() >= start + 19 * MSEC);
	assert_ok(pthread_create(&thread, NULL, signal_soon, NULL));
	ret = fi_cq_sread(me.cq, &entry, 1, NULL, -1);
	assert_true(ret == -FI_EAGAIN || ret == -FI_ECANCELED);
	assert_ok(pthread_join(thread, NULL));
}

TEST(trywait__refuses_while_a_completion_is_unread, WAITING, .setups = LOCAL,
     .hosts = "0")
{
	struct op *op = start_recv(ANY, 8, 1);
	struct fid *cq = &me.cq->fid;

	cancel(op);
	assert_returns(fi_trywait(me.fabric, &cq, 1), -FI_EAGAIN);
	expect(op, FI_ECANCELED);
	UNTIL(!fi_trywait(me.fabric, &cq, 1));
}

TEST(progress__is_automatic_on_request,
     .config = { .caps = FI_RMA, .progress = FI_PROGRESS_AUTO })
{
	struct op *op;

	assert_int_equal(me.info->domain_attr->data_progress, FI_PROGRESS_AUTO);
	if (rank) {
		fill(expose(LARGE, 1), LARGE, 2);
		op = start_recv(0, LARGE, 1);
		tell(0);
		hear_idly(0);
		expect_message(op, LARGE, 1);
		return;
	}
	hear(1);
	send_now(1, LARGE, 1);
	expect(op = post_rma(1, blank_op(LARGE, 0), 0, 1, FI_READ), 0);
	assert_filled(op->buf, LARGE, 2);
	tell(1);
}
