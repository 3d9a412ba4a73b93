/* Atomics between processes. The unit tests cover each type and operation. */
#include <complex.h>
#include <string.h>

#include "api/harness/ops.h"

#define KEY 1
#define ATOMIC                         \
	.config = { .caps = FI_ATOMIC, \
		    .order = FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAW }

static struct op *post_fetch(int to, uint64_t offset, enum fi_op action,
			     const uint64_t *operand)
{
	struct op *op = blank_op(8, 0);

	POST(fi_fetch_atomic(me.ep, operand, 1, NULL, op->buf, NULL,
			     me.addr[to], offset, KEY, FI_UINT64, action, op));
	return op;
}

static uint64_t fetched(struct op *op)
{
	uint64_t value;

	expect(op, 0);
	assert_int_equal(op->entry.flags, FI_ATOMIC | FI_READ);
	memcpy(&value, op->buf, sizeof(value));
	free_op(op);
	return value;
}

static void expose_zeros(size_t len)
{
	memset(expose(len, KEY), 0, len);
	barrier();
}

static struct fi_msg_atomic describe(const struct fi_ioc *operands,
				     enum fi_op action)
{
	static const struct fi_rma_ioc targets[] = { { 0, 1, KEY },
						     { 8, 1, KEY } };

	return (struct fi_msg_atomic){
		.msg_iov = operands,
		.iov_count = 2,
		.addr = me.addr[other],
		.rma_iov = targets,
		.rma_iov_count = 2,
		.datatype = FI_UINT64,
		.op = action,
		.context = blank_op(0, 0),
	};
}

TEST(atomic__writes_in_every_form, ATOMIC)
{
	uint64_t add[] = { 1, 100 };
	struct fi_ioc iocs[] = { { &add[0], 1 }, { &add[1], 1 } };
	struct fi_msg_atomic msg = describe(iocs, FI_SUM);
	struct op *ops[] = { blank_op(0, 0), blank_op(0, 0), msg.context };
	fi_addr_t to = me.addr[other];

	expose_zeros(16);
	POST(fi_atomic(me.ep, add, 2, NULL, to, 0, KEY, FI_UINT64, FI_SUM,
		       ops[0]));
	POST(fi_atomicv(me.ep, iocs, NULL, 2, to, 0, KEY, FI_UINT64, FI_SUM,
			ops[1]));
	POST(fi_atomicmsg(me.ep, &msg, FI_REMOTE_CQ_DATA));
	POST(fi_inject_atomic(me.ep, add, 2, to, 0, KEY, FI_UINT64, FI_SUM));
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		expect(ops[i], 0);
		assert_int_equal(ops[i]->entry.flags, FI_ATOMIC | FI_WRITE);
	}
	assert_int_equal(fetched(post_fetch(other, 0, FI_ATOMIC_READ, NULL)),
			 4);
	assert_int_equal(fetched(post_fetch(other, 8, FI_ATOMIC_READ, NULL)),
			 400);
	UNTIL(remote_events == 1);
}

static void expect_pair(struct op *op, const uint64_t got[2], uint64_t first,
			uint64_t second)
{
	expect(op, 0);
	assert_int_equal(got[0], first);
	assert_int_equal(got[1], second);
	op->done = false;
}

TEST(atomic__fetches_and_compares_in_every_form, ATOMIC)
{
	uint64_t values[] = { 1, 100 }, compare[] = { 2, 7 }, got[2];
	struct fi_ioc iocs[] = { { &values[0], 1 }, { &values[1], 1 } };
	struct fi_ioc result = { got, 2 }, against = { compare, 2 };
	struct fi_msg_atomic msg = describe(iocs, FI_SUM);
	fi_addr_t to = me.addr[other];
	struct op *op = msg.context;

	expose_zeros(16);
	POST(fi_fetch_atomicv(me.ep, iocs, NULL, 2, &result, NULL, 1, to, 0,
			      KEY, FI_UINT64, FI_SUM, op));
	expect_pair(op, got, 0, 0);
	POST(fi_fetch_atomicmsg(me.ep, &msg, &result, NULL, 1, 0));
	expect_pair(op, got, 1, 100);
	POST(fi_compare_atomic(me.ep, values, 2, NULL, compare, NULL, got, NULL,
			       to, 0, KEY, FI_UINT64, FI_CSWAP, op));
	expect_pair(op, got, 2, 200);
	POST(fi_compare_atomicv(me.ep, iocs, NULL, 2, &against, NULL, 1,
				&result, NULL, 1, to, 0, KEY, FI_UINT64,
				FI_CSWAP_LT, op));
	expect_pair(op, got, 1, 200);
	msg.op = FI_MSWAP;
	POST(fi_compare_atomicmsg(me.ep, &msg, &against, NULL, 1, &result, NULL,
				  1, 0));
	expect_pair(op, got, 1, 100);
}

TEST(atomic__takes_the_largest_count_that_it_states, ATOMIC)
{
	static double complex values[64 * KIB], got[64 * KIB];
	struct op *op;
	size_t count;

	assert_ok(
		fi_fetch_atomicvalid(me.ep, FI_DOUBLE_COMPLEX, FI_SUM, &count));
	assert_in_range(count, 1, ARRAY_SIZE(values) - 1);
	for (size_t i = 0; i < count; i++)
		values[i] = i + 2 * I;
	expose_zeros(sizeof(values));
	for (size_t round = 0; round < 3; round++) {
		op = blank_op(0, 0);
		POST(fi_fetch_atomic(me.ep, values, count, NULL, got, NULL,
				     me.addr[other], 0, KEY, FI_DOUBLE_COMPLEX,
				     FI_SUM, op));
		expect(op, 0);
		for (size_t i = 0; i < count; i++)
			assert_true(got[i] == round * values[i]);
	}
	assert_true(fi_fetch_atomic(me.ep, values, count + 1, NULL, got, NULL,
				    me.addr[other], 0, KEY, FI_DOUBLE_COMPLEX,
				    FI_SUM, op) < 0);
}

TEST(atomic__refuses_what_has_no_meaning_or_no_place, ATOMIC)
{
	struct fi_atomic_attr attr;
	uint64_t one = 1;
	size_t count;

	assert_ok(fi_query_atomic(me.domain, FI_INT16, FI_CSWAP, &attr,
				  FI_COMPARE_ATOMIC));
	assert_int_equal(attr.size, 2);
	assert_returns(fi_atomicvalid(me.ep, FI_FLOAT, FI_BOR, &count),
		       -FI_EOPNOTSUPP);
	assert_returns(fi_compare_atomicvalid(me.ep, FI_INT8, FI_SUM, &count),
		       -FI_EOPNOTSUPP);
	assert_returns(fi_inject_atomic(me.ep, &one, 1, me.addr[other], 0, KEY,
					FI_DOUBLE, FI_BXOR),
		       -FI_EOPNOTSUPP);
	expect(post_fetch(other, 0, FI_SUM, &one), FI_ENOKEY);
	barrier();
	expose_zeros(12);
	expect(post_fetch(other, 8, FI_SUM, &one), FI_EACCES);
	assert_int_equal(fetched(post_fetch(other, 0, FI_SUM, &one)), 0);
}

#define BATCH 50

/* Returns the sum of the values that it fetched. */
static uint64_t count_up_a_batch(void)
{
	static const uint64_t one = 1;
	struct op *ops[BATCH];
	uint64_t sum = 0;

	for (size_t i = 0; i < BATCH; i++)
		ops[i] = post_fetch(0, 0, FI_SUM, &one);
	for (size_t i = 0; i < BATCH; i++)
		sum += fetched(ops[i]);
	return sum;
}

struct tally {
	_Atomic uint64_t count, sum;
	atomic_bool ending;
};

static void count_up(struct tally *tally)
{
	tally->sum += count_up_a_batch();
	tally->count += BATCH;
}

/* Each value from 0 up must have been fetched once. */
static void check_tally(struct tally *tally)
{
	barrier();
	assert_int_equal(fetched(post_fetch(0, 0, FI_ATOMIC_READ, NULL)),
			 tally->count);
	assert_int_equal(tally->sum, tally->count * (tally->count - 1) / 2);
}

TEST(atomic__is_coherent_between_own_local_and_remote_calls, ATOMIC,
     .hosts = "001")
{
	expose_zeros(8);
	for (int i = 0; i < 40; i++)
		count_up(board);
	check_tally(board);
}

static void let_counting_go_on(const struct tally *tally)
{
	uint64_t target = tally->count + 20 * BATCH;

	UNTIL(tally->count >= target);
}

/* With only the answers lost, requests that were applied are sent again. */
TEST(atomic__is_applied_once_when_replayed, ATOMIC, .setups = REMOTE)
{
	struct tally *tally = board;

	expose_zeros(8);
	while (rank && !tally->ending)
		count_up(tally);
	for (int rail = 0; !rank && rail < 2; rail++) {
		let_counting_go_on(tally);
		hostctl("cut %d 0 out", rail);
		let_counting_go_on(tally);
		hostctl("mend %d", rail);
	}
	if (!rank)
		tally->ending = true;
	check_tally(tally);
}
