/*
 * A peer is stopped at each stage of a transfer, and then woken or killed, or
 * the survivor takes its buffer back. Rank 0 is always the survivor.
 */
#include <string.h>

#include "api/harness/ops.h"

#define BULK (24 * MIB)
#define TIMEOUT (250 * MSEC)
#define TAG 1
#define MARKER 2

enum stage {
	UNMET,	/* the peers have exchanged no packet */
	MET,	/* the victim has not seen the transfer */
	QUEUED, /* the message waits for a receive */
	MOVING, /* part of the payload has arrived */
};

VARIANTS(stages, "eager_unmet", "eager_met", "eager_queued", "bulk_unmet",
	 "bulk_met", "bulk_queued", "bulk_moving");

static enum stage stage;
static bool bulk;

static struct op *prepare(bool sending, uint64_t timeout)
{
	size_t len;
	struct op *op;

	bulk = variant > QUEUED;
	stage = bulk ? variant - QUEUED - 1 : variant;
	len = !bulk ? SMALL : stage == MOVING ? BULK : LARGE;
	op = (sending ? filled_op : blank_op)(len, TAG);
	if (stage != UNMET)
		greet(other);
	barrier();
	return within(timeout, op);
}

static struct op *send_op(struct op *op)
{
	return post_send(other, op, FI_DELIVERY_COMPLETE);
}

static struct op *recv_op(struct op *op)
{
	return post_recv(other, op, 0, 0);
}

/* On a busy machine a send may expire before its stage is reached. */
static bool sender_gave_up(void)
{
	return *(atomic_bool *) board;
}

static bool is_moving(const struct op *op)
{
	return op->done || rail_stats("").pulled_bytes || sender_gave_up();
}

static void run_victim_receiver(struct op *op)
{
	if (stage == QUEUED) {
		UNTIL(stats().unexpected || sender_gave_up());
		if (!bulk)
			hear(0);
	} else {
		/* A directed receive would make the peers meet. */
		post_recv(stage == UNMET ? ANY : 0, op, 0, 0);
		if (stage == MOVING)
			UNTIL(is_moving(op));
	}
	stop_rank(1);
}

/* Returns in rank 0 with the receiver stopped, and in rank 1 once woken. */
static struct op *stop_receiver(uint64_t timeout)
{
	struct op *op = prepare(!rank, rank ? 0 : timeout);

	if (rank) {
		run_victim_receiver(op);
		return stage == QUEUED ? recv_op(op) : op;
	}
	if (stage >= QUEUED)
		send_op(op);
	if (stage == QUEUED && !bulk) {
		outcome(op);
		tell(1);
	}
	while (!is_stopped(1)) {
		progress();
		*(atomic_bool *) board = op->done && op->entry.err;
	}
	return stage < QUEUED ? send_op(op) : op;
}

static void expect_intact(struct op *op)
{
	expect_message(op, op->len, TAG);
}

/* A moving payload may always have got through first. */
static void expect_send_to_end(struct op *op, int err)
{
	if (stage == QUEUED && !bulk)
		expect(op, 0);
	else if (stage != MOVING || outcome(op))
		expect(op, err);
}

TEST(send__waits_for_a_stopped_receiver, .variants = stages)
{
	struct op *op = stop_receiver(0);

	if (rank) {
		expect_intact(op);
		return;
	}
	if (stage < QUEUED || (stage == QUEUED && bulk))
		expect_pending(op);
	wake_rank(1);
	expect(op, 0);
}

TEST(send__fails_when_the_receiver_is_killed, .variants = stages)
{
	struct op *op = stop_receiver(0);

	kill_rank(1);
	if (outcome(op) != FI_ECONNREFUSED)
		expect_send_to_end(op, FI_ECONNRESET);
	expect_peer_dead(send_op(filled_op(SMALL, MARKER)));
	assert_int_equal(stats().pending_sends, 0);
}

/* The receive gets the true message, or an error, or is never matched. */
static void judge_receive(struct op *op, int err)
{
	bool may_arrive = stage == MOVING ||
			  (!bulk && (stage == QUEUED || err == FI_ECANCELED));

	recv_now(0, LARGE, MARKER);
	if (stage != MOVING || sender_gave_up())
		cancel(op);
	if (!outcome(op)) {
		assert_true(may_arrive);
		expect_intact(op);
	} else if (op->entry.err != FI_ECANCELED) {
		expect(op, err);
	}
	assert_true(bulk || stage != QUEUED || !op->entry.err);
}

static void take_back_send(int err)
{
	struct op *op = stop_receiver(err == FI_ETIMEDOUT ? TIMEOUT : 0);

	if (rank) {
		judge_receive(op, err);
		return;
	}
	if (err == FI_ECANCELED)
		cancel(op);
	expect_send_to_end(op, err);
	memset(op->buf, 0, op->len);
	wake_rank(1);
	send_now(1, LARGE, MARKER);
}

TEST(send__is_cancelled_beside_a_stopped_receiver, .variants = stages)
{
	take_back_send(FI_ECANCELED);
}

TEST(send__expires_beside_a_stopped_receiver, .variants = stages)
{
	take_back_send(FI_ETIMEDOUT);
}

/*
 * Returns in rank 0 with the sender stopped and, at stage QUEUED, the receive
 * not yet posted. Returns in rank 1 once woken, with the send posted only at
 * stages QUEUED and MOVING.
 */
static struct op *stop_sender(uint64_t timeout)
{
	struct op *op = prepare(rank, rank ? 0 : timeout);

	if (rank) {
		if (stage >= QUEUED)
			send_op(op);
		hear(0);
		return op;
	}
	if (stage >= QUEUED)
		UNTIL(stats().unexpected);
	if (stage == MOVING) {
		recv_op(op);
		UNTIL(is_moving(op));
	}
	stop_rank(1);
	tell(1);
	return stage < QUEUED ? recv_op(op) : op;
}

/* On one host the receiver needs no help to pull a payload. */
static bool may_have_arrived(void)
{
	return stage == MOVING ||
	       (stage == QUEUED && (!bulk || setup == LOCAL));
}

TEST(recv__waits_for_a_stopped_sender, .variants = stages)
{
	struct op *op = stop_sender(0);

	if (rank) {
		expect(stage < QUEUED ? send_op(op) : op, 0);
		return;
	}
	if (stage == QUEUED)
		recv_op(op);
	if (!may_have_arrived())
		expect_pending(op);
	wake_rank(1);
	expect_intact(op);
}

TEST(recv__fails_when_the_sender_is_killed, .variants = stages)
{
	struct op *op = stop_sender(0);

	kill_rank(1);
	if (stage == QUEUED)
		recv_op(op);
	if ((stage == QUEUED && !bulk) || (stage == MOVING && !outcome(op)))
		expect_intact(op);
	else
		expect_peer_dead(op);
	expect_peer_dead(start_recv(1, SMALL, MARKER));
	assert_int_equal(stats().posted_receives, 0);
}

static void finish_as_sender(struct op *op, int err)
{
	if (stage < QUEUED)
		expect(send_op(op), 0);
	else if (outcome(op))
		expect(op, bulk ? err : 0);
	send_now(0, LARGE, MARKER);
}

static void take_back_receive(int err)
{
	struct op *op = stop_sender(err == FI_ETIMEDOUT ? TIMEOUT : 0);

	if (rank) {
		finish_as_sender(op, err);
		return;
	}
	if (stage == QUEUED)
		recv_op(op);
	if (err == FI_ECANCELED)
		cancel(op);
	if (may_have_arrived() && !outcome(op))
		expect_intact(op);
	else
		expect(op, err);
	memset(op->buf, BLANK, op->len);
	wake_rank(1);
	if (stage < QUEUED)
		recv_now(1, op->len, TAG);
	recv_now(1, LARGE, MARKER);
	assert_blank(op->buf, op->len);
}

TEST(recv__is_cancelled_beside_a_stopped_sender, .variants = stages)
{
	take_back_receive(FI_ECANCELED);
}

TEST(recv__expires_beside_a_stopped_sender, .variants = stages)
{
	take_back_receive(FI_ETIMEDOUT);
}
