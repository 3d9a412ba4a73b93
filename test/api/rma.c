/* Remote reads and writes. Both ranks often act as initiator and target. */
#include <string.h>

#include "api/harness/ops.h"

#define KEY UINT64_C(0x1234567890abcdef)
#define RMA .config = { .caps = FI_RMA }
#define DELIVERED (FI_WRITE | FI_DELIVERY_COMPLETE)

static void read_back(size_t len, uint64_t offset, uint64_t seed)
{
	struct op *op = post_rma(other, blank_op(len, 0), offset, KEY, FI_READ);

	expect(op, 0);
	assert_int_equal(op->entry.flags, FI_RMA | FI_READ);
	assert_filled(op->buf, len, seed);
}

TEST(rma__moves_every_size_at_an_offset, RMA)
{
	static const size_t sizes[] = {
		0, 1, SMALL, 8 * KIB + 1, 64 * KIB + 1, 8 * MIB
	};
	const size_t room = 8 * MIB + 10;
	char *region = expose(room, KEY);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct op *op = filled_op(sizes[i], i);

		barrier();
		expect(post_rma(other, op, 3, KEY, DELIVERED), 0);
		assert_int_equal(op->entry.flags, FI_RMA | FI_WRITE);
		read_back(sizes[i], 3, i);
		greet(other);
		assert_blank(region, 3);
		assert_filled(region + 3, sizes[i], i);
		assert_blank(region + 3 + sizes[i], room - 3 - sizes[i]);
	}
}

static void halve(struct iovec iov[2], const struct op *op)
{
	iov[0] = (struct iovec){ op->buf, op->len / 3 };
	iov[1] = (struct iovec){ op->buf + op->len / 3, op->len - op->len / 3 };
}

TEST(rma__works_in_every_form,
     .config = { .caps = FI_RMA, .order = FI_ORDER_RMA_RAW })
{
	char *payload = filled_op(5 * 64, 0)->buf;
	struct op *ops[] = { blank_op(64, 0), filled_op(64, 8), blank_op(64, 0),
			     blank_op(5 * 64, 0), blank_op(5 * 64, 0) };
	fi_addr_t to = me.addr[other];
	struct iovec iov[2];

	expose(5 * 64, KEY);
	barrier();
	POST(fi_write(me.ep, payload, 64, NULL, to, 0, KEY, ops[0]));
	halve(iov, ops[1]);
	POST(fi_writev(me.ep, iov, NULL, 2, to, 64, KEY, ops[1]));
	POST(fi_writedata(me.ep, payload + 128, 64, NULL, 1, to, 128, KEY,
			  ops[2]));
	POST(fi_inject_write(me.ep, payload + 192, 64, to, 192, KEY));
	POST(fi_inject_writedata(me.ep, payload + 256, 64, 2, to, 256, KEY));
	POST(fi_read(me.ep, ops[3]->buf, 5 * 64, NULL, to, 0, KEY, ops[3]));
	halve(iov, ops[4]);
	POST(fi_readv(me.ep, iov, NULL, 2, to, 0, KEY, ops[4]));
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		expect(ops[i], 0);
	assert_filled(ops[3]->buf, 5 * 64, 0);
	assert_filled(ops[4]->buf, 5 * 64, 0);
	UNTIL(remote_events == 2);
}

static void scatter(struct op *op, bool reading)
{
	struct iovec iov[2];
	struct fi_rma_iov targets[] = { { 0, op->len - 64, KEY },
					{ 8, 64, 7 } };
	struct fi_msg_rma msg = { iov,	   NULL, 2,  me.addr[other],
				  targets, 2,	 op, 0 };

	halve(iov, op);
	POST(reading ? fi_readmsg(me.ep, &msg, 0) :
		       fi_writemsg(me.ep, &msg, FI_DELIVERY_COMPLETE));
	expect(op, 0);
}

TEST(rma__spans_several_regions, RMA)
{
	char *first = expose(MIB, KEY), *second = expose(72, 7);

	for (size_t len = 256; len <= MIB; len *= 64) {
		struct op *back = blank_op(len, 0);

		barrier();
		scatter(filled_op(len, 0), false);
		scatter(back, true);
		assert_filled(back->buf, len, 0);
		greet(other);
		assert_filled(first, len - 64, 0);
		assert_filled(second + 8, 64, (len - 64) / 8);
	}
}

TEST(write__reports_its_data_once_the_payload_is_there, RMA)
{
	char *region = expose(LARGE, KEY);
	struct op *op = filled_op(LARGE, 5);

	barrier();
	post_rma(other, op, 0, KEY, FI_WRITE | FI_REMOTE_CQ_DATA);
	UNTIL(remote_events);
	assert_filled(region, LARGE, 5);
	assert_int_equal(last_remote_event.flags,
			 FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
	assert_int_equal(last_remote_event.data, ~UINT64_C(5));
	assert_int_equal(last_remote_event.len, LARGE);
	expect(op, 0);
}

TEST(rma__keeps_the_order_that_was_asked_for,
     .config = { .caps = FI_RMA,
		 .order = FI_ORDER_RMA_WAW | FI_ORDER_RMA_RAW |
			  FI_ORDER_RMA_WAR })
{
	struct op *ops[] = { filled_op(4 * MIB, 1), filled_op(64, 2),
			     blank_op(4 * MIB, 0), filled_op(64, 3) };
	const uint64_t tail = 4 * MIB - 64;

	expose(4 * MIB, KEY);
	barrier();
	post_rma(other, ops[0], 0, KEY, FI_WRITE);
	post_rma(other, ops[1], tail, KEY, FI_WRITE);
	post_rma(other, ops[2], 0, KEY, FI_READ);
	post_rma(other, ops[3], tail, KEY, FI_WRITE);
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		expect(ops[i], 0);
	assert_filled(ops[2]->buf, tail, 1);
	assert_filled(ops[2]->buf + tail, 64, 2);
	read_back(64, tail, 3);
}

TEST(fence__holds_a_send_until_earlier_writes_have_landed,
     .config = { .caps = FI_RMA | FI_FENCE })
{
	char *region = expose(8 * MIB, KEY);
	struct op *payload = filled_op(8 * MIB, 1);

	barrier();
	post_rma(other, payload, 0, KEY, FI_WRITE);
	post_send(other, filled_op(8, 2), FI_FENCE);
	recv_now(other, 8, 2);
	assert_filled(region, 8 * MIB, 1);
	expect(payload, 0);
}

static struct fid_mr *expose_with(struct op *room, uint64_t access,
				  uint64_t key)
{
	struct fid_mr *mr;

	assert_ok(fi_mr_reg(me.domain, room->buf, room->len, access, 0, key, 0,
			    &mr, NULL));
	assert_int_equal(fi_mr_key(mr), key);
	return mr;
}

static void try_bad_accesses(size_t len)
{
	static const struct {
		uint64_t offset, key, flags;
		int err;
	} tries[] = {
		{ 0, 9, DELIVERED, FI_ENOKEY },
		{ 0, 9, FI_READ, FI_ENOKEY },
		{ 0, FI_REMOTE_READ, DELIVERED, FI_EACCES },
		{ 0, FI_REMOTE_WRITE, FI_READ, FI_EACCES },
		{ LARGE - 1, FI_REMOTE_WRITE, DELIVERED, FI_EACCES },
		{ UINT64_MAX - 3, FI_REMOTE_READ, FI_READ, FI_EACCES },
	};

	for (size_t i = 0; i < ARRAY_SIZE(tries); i++)
		expect(post_rma(other, filled_op(len, i), tries[i].offset,
				tries[i].key, tries[i].flags),
		       tries[i].err);
}

/* Each region's key is its one right. */
TEST(rma__with_a_wrong_key_range_or_right_harms_nothing, RMA)
{
	struct op *room = blank_op(LARGE, 0), *in = start_recv(other, LARGE, 1);
	struct fid_mr *twin;

	keep(&expose_with(room, FI_REMOTE_READ, FI_REMOTE_READ)->fid);
	keep(&expose_with(room, FI_REMOTE_WRITE, FI_REMOTE_WRITE)->fid);
	assert_returns(fi_mr_reg(me.domain, room->buf, 8, FI_REMOTE_READ, 0,
				 FI_REMOTE_READ, 0, &twin, NULL),
		       -FI_ENOKEY);
	barrier();
	try_bad_accesses(8);
	try_bad_accesses(LARGE);
	send_now(other, LARGE, 1);
	expect_message(in, LARGE, 1);
	assert_blank(room->buf, LARGE);
	assert_int_equal(stats().peer_failures, 0);
}

VARIANTS(directions, "write", "read");

static uint64_t bytes_moved(void)
{
	return rail_stats("").pulled_bytes;
}

/* The side that receives the payload sees it move, and tells the target. */
TEST(mr_close__in_mid_transfer_takes_the_memory_back, RMA,
     .variants = directions)
{
	bool receiving = rank != variant;
	struct op *op = (receiving ? blank_op : filled_op)(24 * MIB, 1);
	struct fid_mr *mr =
		expose_with(op, FI_REMOTE_READ | FI_REMOTE_WRITE, KEY);

	barrier();
	if (!rank)
		post_rma(1, op, 0, KEY, variant ? FI_READ : DELIVERED);
	UNTIL(!receiving || op->done || bytes_moved());
	barrier();
	assert_ok(fi_close(&mr->fid));
	if (rank)
		memset(op->buf, BLANK, op->len);
	else if (!outcome(op))
		assert_filled(op->buf, op->len, 1);
	greet(other);
	if (rank)
		assert_blank(op->buf, op->len);
	else
		expect(post_rma(1, blank_op(8, 0), 0, KEY, FI_READ), FI_ENOKEY);
}

TEST(rma__is_cancelled_or_expires_beside_a_stopped_target, RMA)
{
	struct op *read = blank_op(LARGE, 0), *write = filled_op(LARGE, 1);
	char *region = expose(2 * LARGE, KEY);

	fill(region, LARGE, 2);
	greet(other);
	if (!rank) {
		stop_rank(1);
		post_rma(1, within(40 * MSEC, read), 0, KEY, FI_READ);
		cancel(post_rma(1, write, LARGE, KEY, DELIVERED));
		expect(write, FI_ECANCELED);
		expect(read, FI_ETIMEDOUT);
		memset(write->buf, 0, LARGE);
		wake_rank(1);
		read_back(LARGE, 0, 2);
	}
	greet(other);
	assert_blank(read->buf, LARGE);
}

TEST(rma__is_striped_over_every_rail, RMA, .setups = REMOTE)
{
	fill(expose(8 * MIB, KEY), 8 * MIB, 1);
	greet(other);
	UNTIL(rail_stats("rail0").lanes_up && rail_stats("rail1").lanes_up);
	for (int i = 0; i < 8; i++)
		read_back(8 * MIB, 0, 1);
	assert_true(rail_stats("rail0").pulled_bytes);
	assert_true(rail_stats("rail1").pulled_bytes);
}
