/* CQ formats, completion levels and selective completion. */
#include <string.h>

#include "api/harness/ops.h"

VARIANTS(formats, "context", "msg", "data", "tagged");

static void check_entry(const struct fi_cq_tagged_entry *entry,
			enum fi_cq_format format, const struct op *op)
{
	assert_ptr_equal(entry->op_context, op);
	if (format >= FI_CQ_FORMAT_MSG) {
		assert_int_equal(entry->flags,
				 FI_RECV | FI_TAGGED | FI_REMOTE_CQ_DATA);
		assert_int_equal(entry->len, SMALL);
	}
	if (format >= FI_CQ_FORMAT_DATA)
		assert_int_equal(entry->data, ~op->tag);
	if (format >= FI_CQ_FORMAT_TAGGED)
		assert_int_equal(entry->tag, op->tag);
}

static void read_entries(char *to, size_t count, size_t size)
{
	while (count) {
		ssize_t got = fi_cq_read(me.cq, to, count);

		if (got == -FI_EAGAIN) {
			progress();
			continue;
		}
		assert_in_range(got, 1, count);
		to += got * size;
		count -= got;
	}
}

TEST(cq_read__fills_each_format, .setups = LOCAL | TCP, .manual = true,
     .variants = formats)
{
	static const size_t sizes[] = {
		sizeof(struct fi_cq_entry),
		sizeof(struct fi_cq_msg_entry),
		sizeof(struct fi_cq_data_entry),
		sizeof(struct fi_cq_tagged_entry),
	};
	enum fi_cq_format format = FI_CQ_FORMAT_CONTEXT + variant;
	size_t size = sizes[variant];
	struct op *ops[3], *room = blank_op(ARRAY_SIZE(ops) * size, 0);

	open_endpoint(&(struct config){ .format = format, .raw_cq = true });
	exchange_addresses();
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		ops[i] = rank ? start_recv(0, KIB, i) :
				post_send(1, filled_op(SMALL, i),
					  FI_REMOTE_CQ_DATA);
	read_entries(room->buf, ARRAY_SIZE(ops), size);
	for (size_t i = 0; rank && i < ARRAY_SIZE(ops); i++) {
		struct fi_cq_tagged_entry entry;

		memcpy(&entry, room->buf + i * size, size);
		check_entry(&entry, format, ops[i]);
	}
	assert_returns(fi_cq_read(me.cq, room->buf, 1), -FI_EAGAIN);
}

TEST(completion__by_injection_needs_no_receiver)
{
	struct op *op = filled_op(SMALL, 1);

	greet(other);
	if (rank) {
		recv_now(0, SMALL, 1);
		recv_now(0, SMALL, 2);
		return;
	}
	stop_rank(1);
	expect(post_send(1, op, FI_INJECT_COMPLETE), 0);
	memset(op->buf, 0, SMALL);
	op = post_send(1, filled_op(SMALL, 2), FI_INJECT | FI_COMPLETION);
	memset(op->buf, 0, SMALL);
	wake_rank(1);
	expect(op, 0);
}

TEST(completion__by_transmission_or_delivery_waits_for_the_peer)
{
	struct op *sent, *delivered;

	greet(other);
	if (rank) {
		hear(0);
		assert_int_equal(stats().unexpected, 2);
		return;
	}
	stop_rank(1);
	sent = post_send(1, filled_op(SMALL, 1), FI_TRANSMIT_COMPLETE);
	delivered = post_send(1, filled_op(SMALL, 2), FI_DELIVERY_COMPLETE);
	expect_pending(sent);
	assert_false(delivered->done);
	wake_rank(1);
	expect(sent, 0);
	expect(delivered, 0);
	tell(1);
}

TEST(completion__by_match_waits_for_a_receive)
{
	for (size_t len = 0; len <= SMALL; len += SMALL) {
		struct op *op =
			post_send(other, filled_op(len, 1), FI_MATCH_COMPLETE);

		UNTIL(stats().unexpected);
		expect_pending(op);
		barrier();
		recv_now(other, len, 1);
		expect(op, 0);
	}
}

TEST(completion__is_selective_except_for_errors,
     .config = { .cq_flags = FI_SELECTIVE_COMPLETION })
{
	struct op *quiet_in = post_recv(other, blank_op(SMALL, 1), 0, 0);
	struct op *failing = post_recv(other, blank_op(1, 2), 0, 0);
	struct op *quiet_out = post_send(other, filled_op(SMALL, 1), 0);
	struct op *plain_out = filled_op(SMALL, 2);

	POST(fi_tsend(me.ep, plain_out->buf, SMALL, NULL, me.addr[other], 2,
		      plain_out));
	expect(failing, FI_ETRUNC);
	greet(other);
	assert_filled(quiet_in->buf, SMALL, 1);
	expect_pending(quiet_in);
	assert_false(quiet_out->done || plain_out->done);
}

TEST(more__is_flushed_by_the_last_send_or_by_time)
{
	greet(other);
	for (uint64_t tag = 0; tag < 20; tag++) {
		if (rank)
			recv_now(0, SMALL, tag);
		else
			post_send(1, filled_op(SMALL, tag),
				  tag == 9 ? 0 : FI_MORE);
	}
	if (rank)
		tell(0);
	else
		hear_idly(1);
}
