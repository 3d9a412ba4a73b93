/* Buffers that take many messages. */
#include "api/harness/ops.h"

#define MULTI .config = { .caps = FI_MULTI_RECV, .raw_cq = true }

static struct op *post_buffer(size_t len, size_t least)
{
	struct op *op = blank_op(len, 0);
	struct fi_msg msg = {
		&(struct iovec){ op->buf, len }, NULL, 1, FI_ADDR_UNSPEC, op, 0
	};

	assert_ok(fi_setopt(&me.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV,
			    &least, sizeof(least)));
	POST(fi_recvmsg(me.ep, &msg, FI_MULTI_RECV));
	return op;
}

static struct fi_cq_err_entry next_entry(void)
{
	struct fi_cq_err_entry entry = { 0 };
	ssize_t ret;

	UNTIL((ret = fi_cq_read(me.cq, &entry, 1)) != -FI_EAGAIN);
	if (ret == -FI_EAVAIL)
		ret = fi_cq_readerr(me.cq, &entry, 0);
	assert_returns(ret, 1);
	return entry;
}

/* The remote CQ data is the payload's seed. */
static void send_all(const size_t *lens, size_t count)
{
	for (size_t i = 0; i < count; i++)
		POST(fi_senddata(me.ep, filled_op(lens[i], i)->buf, lens[i],
				 NULL, i, me.addr[1], NULL));
	for (size_t i = 0; i < count; i++)
		assert_int_equal(next_entry().err, 0);
}

/* Messages may complete in any order, but none after the release. */
static size_t drain_buffer(const struct op *buffer, const size_t *lens)
{
	struct fi_cq_err_entry entry;
	size_t count = 0;

	do {
		entry = next_entry();
		assert_int_equal(entry.err, 0);
		assert_ptr_equal(entry.op_context, buffer);
		if (!(entry.flags & FI_RECV))
			break;
		assert_int_equal(entry.len, lens[entry.data]);
		assert_in_range((char *) entry.buf - buffer->buf, 0,
				buffer->len - entry.len);
		assert_filled(entry.buf, entry.len, entry.data);
		count++;
	} while (!(entry.flags & FI_MULTI_RECV));
	assert_true(entry.flags & FI_MULTI_RECV);
	return count;
}

VARIANTS(timings, "posted_first", "sent_first");

TEST(multi_recv__fills_and_releases_each_buffer, MULTI, .variants = timings)
{
	static const size_t lens[] = { 64, MIB, 0, 512, 64, MIB, 0, 512 };
	const size_t room = 64 + MIB + 512 + 100;
	struct op *buffer;

	if (!rank) {
		hear(1);
		send_all(lens, ARRAY_SIZE(lens));
		return;
	}
	buffer = variant ? NULL : post_buffer(room, 256);
	tell(0);
	UNTIL(!variant || stats().unexpected == ARRAY_SIZE(lens));
	assert_int_equal(drain_buffer(buffer ?: post_buffer(room, 256), lens),
			 4);
	assert_int_equal(drain_buffer(post_buffer(room, 256), lens), 4);
}

TEST(multi_recv__is_released_by_a_cancel, MULTI)
{
	struct fi_cq_err_entry entry;
	struct op *buffer;

	if (!rank) {
		send_all(&(size_t){ SMALL }, 1);
		return;
	}
	buffer = post_buffer(MIB, 256);
	assert_false(next_entry().flags & FI_MULTI_RECV);
	assert_ok(fi_cancel(&me.ep->fid, buffer));
	entry = next_entry();
	assert_int_equal(entry.err, FI_ECANCELED);
	assert_ptr_equal(entry.op_context, buffer);
	assert_true(entry.flags & FI_MULTI_RECV);
}

TEST(multi_recv__hides_a_message_whose_sender_died, MULTI, .setups = TCP)
{
	struct fi_cq_err_entry entry;
	struct op *buffer;

	if (!rank) {
		POST(fi_send(me.ep, filled_op(LARGE, 0)->buf, LARGE, NULL,
			     me.addr[1], NULL));
		UNTIL(false);
	}
	UNTIL(stats().unexpected);
	stop_rank(0);
	buffer = post_buffer(LARGE, 256);
	kill_rank(0);
	entry = next_entry();
	assert_int_equal(entry.err, 0);
	assert_ptr_equal(entry.op_context, buffer);
	assert_null(entry.buf);
	assert_true(entry.flags & FI_MULTI_RECV);
}
