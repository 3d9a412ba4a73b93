/* Counters of local and remote events. */
#include "api/harness/ops.h"

#define KEY 1
#define COUNTING                                               \
	.config = { .caps = FI_RMA | FI_ATOMIC | FI_RMA_EVENT, \
		    .cq_flags = FI_SELECTIVE_COMPLETION,       \
		    .counters = true }

static void expect_count(enum counter counter, uint64_t count)
{
	assert_ok(MARKED(fi_cntr_wait(me.counters[counter], count, -1)));
	assert_int_equal(fi_cntr_read(me.counters[counter]), count);
	assert_int_equal(fi_cntr_readerr(me.counters[counter]), 0);
}

TEST(cntr__counts_messages_that_leave_no_completion, COUNTING)
{
	struct op *small = post_recv(other, blank_op(8, 1), 0, 0);
	struct op *large = post_recv(other, blank_op(LARGE, 2), 0, 0);

	POST(fi_tinject(me.ep, filled_op(8, 1)->buf, 8, me.addr[other], 1));
	post_send(other, filled_op(LARGE, 2), 0);
	expect_count(RECVS, 2);
	expect_count(SENDS, 2);
	assert_filled(small->buf, 8, 1);
	assert_filled(large->buf, LARGE, 2);
	expect_count(WRITES, 0);
	assert_false(progress());
}

TEST(cntr__counts_rma_and_atomics_at_both_ends, COUNTING)
{
	char *region = expose(LARGE + 64, KEY);
	fi_addr_t to = me.addr[other];
	uint8_t one = 1, old;

	barrier();
	post_rma(other, filled_op(LARGE, 1), 64, KEY, FI_WRITE);
	POST(fi_inject_write(me.ep, &one, 1, to, 0, KEY));
	POST(fi_inject_atomic(me.ep, &one, 1, to, 1, KEY, FI_UINT8, FI_SUM));
	expect_count(REMOTE_WRITES, 3);
	assert_filled(region + 64, LARGE, 1);
	expect_count(WRITES, 3);
	barrier();
	post_rma(other, blank_op(LARGE, 0), 64, KEY, FI_READ);
	POST(fi_fetch_atomic(me.ep, NULL, 1, NULL, &old, NULL, to, 1, KEY,
			     FI_UINT8, FI_ATOMIC_READ, NULL));
	expect_count(READS, 2);
	expect_count(REMOTE_READS, 2);
	assert_int_equal(old, BLANK + 1);
	expect_count(SENDS, 0);
}

TEST(cntr_wait__returns_on_an_error, COUNTING, .setups = LOCAL, .hosts = "0")
{
	struct op *op = within(200 * MSEC, blank_op(8, 1));
	struct fid_cntr *cntr = me.counters[RECVS];

	post_recv(ANY, op, 0, 0);
	assert_returns(fi_cntr_wait(cntr, 1, -1), -FI_EAVAIL);
	assert_int_equal(fi_cntr_readerr(cntr), 1);
	assert_int_equal(fi_cntr_read(cntr), 0);
	expect(op, FI_ETIMEDOUT);
}

TEST(cntr__can_be_set_and_raised, COUNTING, .setups = LOCAL, .hosts = "0")
{
	struct fid_cntr *cntr = me.counters[SENDS];

	assert_ok(fi_cntr_set(cntr, 40));
	assert_ok(fi_cntr_add(cntr, 2));
	expect_count(SENDS, 42);
	assert_returns(fi_cntr_wait(cntr, 43, 10), -FI_ETIMEDOUT);
	assert_ok(fi_cntr_seterr(cntr, 5));
	assert_ok(fi_cntr_adderr(cntr, 1));
	assert_int_equal(fi_cntr_readerr(cntr), 6);
}
