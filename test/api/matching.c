/* Which receive takes which message. */
#include <stdlib.h>

#include "api/harness/ops.h"

#define TOP_BIT (UINT64_C(1) << 63)

static struct op *peek(int from, uint64_t tag, uint64_t flags)
{
	return post_recv(from, blank_op(0, tag), 0, FI_PEEK | flags);
}

static struct op *peek_until_found(int from, uint64_t tag, uint64_t flags)
{
	struct op *op;

	while (outcome(op = peek(from, tag, flags)) == FI_ENOMSG)
		free_op(op);
	expect(op, 0);
	return op;
}

/* As Open MPI does, it passes an address and a tag that mean nothing. */
static void claim(struct op *op, struct op *room, uint64_t flags)
{
	op->done = false;
	op->buf = room->buf;
	op->len = room->len;
	op->tag = 0;
	post_recv(0, op, 0, FI_CLAIM | flags);
}

TEST(trecv__matches_by_mask_in_posting_order)
{
	static const struct {
		uint64_t tag, ignore, takes;
	} receives[] = {
		{ 0x10, 0, 0x10 },
		{ TOP_BIT | 0x1f, 0xf, TOP_BIT | 0x10 },
		{ 0, UINT64_MAX, 0x11 },
		{ 0x11, 0, 0x11 },
		{ 0x12, TOP_BIT, TOP_BIT | 0x12 },
		{ UINT64_MAX, 0, UINT64_MAX },
	};
	static const size_t sending_order[] = { 1, 2, 5, 4, 3, 0 };
	struct op *ops[ARRAY_SIZE(receives)];

	for (size_t i = 0; rank && i < ARRAY_SIZE(ops); i++)
		ops[i] = post_recv(i % 2 ? ANY : 0,
				   blank_op(SMALL, receives[i].tag),
				   receives[i].ignore, 0);
	barrier();
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		size_t sent = sending_order[i];

		if (rank)
			expect_message(ops[i], 8 + i, receives[i].takes);
		else
			send_now(1, 8 + sent, receives[sent].takes);
	}
}

TEST(trecv__takes_the_oldest_message_that_suits)
{
	if (!rank) {
		for (uint64_t tag = 0; tag < 8; tag++)
			send_now(1, SMALL, tag);
		return;
	}
	UNTIL(stats().unexpected == 8);
	expect_message(post_recv(ANY, blank_op(SMALL, 1), 6, 0), SMALL, 1);
	expect_message(post_recv(0, blank_op(SMALL, 1), 6, 0), SMALL, 3);
	expect_message(post_recv(0, blank_op(SMALL, 7), 3, 0), SMALL, 4);
	expect_message(post_recv(ANY, blank_op(SMALL, 9), UINT64_MAX, 0), SMALL,
		       0);
	assert_int_equal(stats().unexpected, 4);
}

TEST(recv__never_takes_a_tagged_message, .setups = LOCAL)
{
	struct op *op = blank_op(SMALL, 0);

	POST(fi_recv(me.ep, op->buf, op->len, NULL, FI_ADDR_UNSPEC, op));
	barrier();
	send_now(other, SMALL, 0);
	recv_now(other, SMALL, 0);
	expect_pending(op);
}

TEST(trecv__tells_local_and_remote_sources_apart, .hosts = "001")
{
	struct op *first;

	if (rank) {
		hear(0);
		send_now(0, SMALL + rank, 1);
		send_now(0, LARGE + rank, 2);
		return;
	}
	first = start_recv(2, KIB, 1);
	tell(1);
	recv_now(1, SMALL + 1, 1);
	expect_pending(first);
	tell(2);
	expect_message(first, SMALL + 2, 1);
	for (int i = 0; i < 2; i++) {
		struct op *op = start_recv(ANY, LARGE + 2, 2);

		expect(op, 0);
		expect_message(op, LARGE + (op->source == me.addr[1] ? 1 : 2),
			       2);
	}
}

TEST(peek__shows_and_claims_mixed_senders, .hosts = "001")
{
	const size_t lens[] = { SMALL, LARGE };

	for (size_t i = 0; rank && i < ARRAY_SIZE(lens); i++)
		expect(post_send(0, filled_op(lens[i] + rank, i),
				 FI_REMOTE_CQ_DATA),
		       0);
	for (size_t i = 0; !rank && i < 2 * ARRAY_SIZE(lens); i++) {
		uint64_t tag = i / 2;
		struct op *seen = peek_until_found(ANY, tag, 0);
		struct op *held = peek_until_found(ANY, tag, FI_CLAIM);
		int from = seen->source == me.addr[1] ? 1 : 2;

		assert_int_equal(seen->source, me.addr[from]);
		assert_int_equal(seen->entry.len, lens[tag] + from);
		assert_int_equal(seen->entry.tag, tag);
		assert_int_equal(seen->entry.data, ~tag);
		assert_int_equal(held->source, seen->source);
		expect(peek(from, tag, 0), FI_ENOMSG);
		claim(held, blank_op(LARGE + 2, 0), 0);
		expect_message(held, lens[tag] + from, tag);
		assert_int_equal(held->source, me.addr[from]);
	}
}

TEST(peek__discards_at_once_or_after_a_claim)
{
	for (uint64_t tag = 0; tag < 4; tag++) {
		bool large = tag & 1, claimed = tag & 2;
		struct op *op;

		if (!rank) {
			expect(start_send(1, large ? LARGE : SMALL, tag),
			       large ? FI_ENOMSG : 0);
			continue;
		}
		op = peek_until_found(0, tag, claimed ? FI_CLAIM : FI_DISCARD);
		if (claimed)
			claim(op, blank_op(0, 0), FI_DISCARD);
		expect(op, 0);
		expect(peek(0, tag, 0), FI_ENOMSG);
	}
	greet(other);
	assert_int_equal(stats().unexpected_bytes, 0);
}

TEST(trecv__matches_a_sender_that_is_inserted_later, .manual = true)
{
	struct op *op;

	open_endpoint(&(struct config){ 0 });
	barrier();
	if (!rank) {
		insert_rank(1);
		for (uint64_t tag = 0; tag < 3; tag++)
			send_now(1, tag == 2 ? LARGE : SMALL, tag);
		return;
	}
	op = start_recv(ANY, SMALL, 0);
	expect_message(op, SMALL, 0);
	assert_int_equal(op->source, FI_ADDR_NOTAVAIL);
	UNTIL(stats().unexpected == 2);
	insert_rank(0);
	recv_now(0, LARGE, 2);
	recv_now(0, SMALL, 1);
}

TEST(cancel__ends_only_that_receive)
{
	struct op *first = start_recv(other, SMALL, 1);
	struct op *second = start_recv(ANY, SMALL, 1);

	assert_ok(fi_cancel(&me.ep->fid, first));
	expect(first, FI_ECANCELED);
	assert_int_equal(first->entry.flags, FI_RECV | FI_TAGGED);
	assert_int_equal(stats().cancelled, 1);
	cancel(first);
	barrier();
	send_now(other, SMALL, 1);
	expect_message(second, SMALL, 1);
	assert_blank(first->buf, SMALL);
}

TEST(cancel__spares_a_matched_receive_where_asked, .setups = TCP,
     .manual = true)
{
	struct op *in;

	setenv("FI_LINKX_FINISH_MATCHED", "on", 1);
	open_endpoint(&(struct config){ 0 });
	exchange_addresses();
	if (rank) {
		send_now(0, LARGE, 1);
		return;
	}
	UNTIL(stats().unexpected);
	stop_rank(1);
	cancel(in = start_recv(1, LARGE, 1));
	expect_pending(in);
	wake_rank(1);
	expect_message(in, LARGE, 1);
}
