/* Messages of every size, and the rails that carry them. */
#include <sys/mman.h>
#include <unistd.h>

#include "api/harness/ops.h"

#define GIB (1024 * MIB)

static const size_t sizes[] = {
	0,
	1,
	7,
	SMALL,
	4 * KIB,
	4 * KIB + 1,
	8 * KIB,
	8 * KIB + 1,
	16 * KIB + 1,
	64 * KIB,
	64 * KIB + 1,
	LARGE,
	8 * MIB + 5,
};

TEST(tsend__delivers_every_size_to_a_waiting_receive)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct op *in = start_recv(other, sizes[i] + 9, i);

		barrier();
		send_now(other, sizes[i], i);
		expect_message(in, sizes[i], i);
		assert_int_equal(in->source, me.addr[other]);
	}
}

/* Both sides send everything before either receives. */
TEST(tsend__delivers_every_size_to_a_late_receive)
{
	struct op *out[ARRAY_SIZE(sizes)];

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		out[i] = start_send(other, sizes[i], i);
	UNTIL(stats().unexpected == ARRAY_SIZE(sizes));
	for (size_t i = ARRAY_SIZE(sizes); i--;)
		recv_now(other, sizes[i], i);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		expect(out[i], 0);
		assert_int_equal(out[i]->entry.flags, FI_SEND | FI_TAGGED);
	}
}

TEST(tsend__reaches_the_sender_itself, .setups = LOCAL, .hosts = "0")
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		size_t len = sizes[i / 2];
		struct op *in = i % 2 ? start_recv(0, len, i) : NULL;
		struct op *out = start_send(0, len, i);

		in = in ?: start_recv(0, len, i);
		expect_message(in, len, i);
		assert_int_equal(in->source, me.addr[0]);
		expect(out, 0);
	}
}

TEST(tsend__keeps_small_and_large_in_order)
{
	static const size_t mix[] = { 8,       LARGE, 0,       70 * KIB,
				      9 * KIB, 100,   64 * KIB };
	struct op *ops[140];

	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		size_t len = mix[i % ARRAY_SIZE(mix)];

		ops[i] =
			rank ? post_recv(ANY, blank_op(len, 0), UINT64_MAX, 0) :
			       start_send(1, len, i);
	}
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		expect(ops[i], 0);
		if (rank)
			expect_message(ops[i], ops[i]->len, i);
	}
}

static void truncate_one(size_t len, size_t room, bool late)
{
	struct op *op;

	if (late)
		op = rank ? NULL :
			    post_send(1, filled_op(len, 5), FI_REMOTE_CQ_DATA);
	else
		op = rank ? start_recv(0, room, 5) : NULL;
	UNTIL(!late || !rank || stats().unexpected);
	barrier();
	if (!rank) {
		expect(op ?: post_send(1, filled_op(len, 5), FI_REMOTE_CQ_DATA),
		       0);
		return;
	}
	op = op ?: start_recv(0, room, 5);
	expect(op, FI_ETRUNC);
	assert_int_equal(op->entry.len, room);
	assert_int_equal(op->entry.olen, len - room);
	assert_int_equal(op->entry.tag, 5);
	assert_int_equal(op->entry.data, ~UINT64_C(5));
	assert_filled(op->buf, room, 5);
}

TEST(trecv__truncates_and_harms_nothing)
{
	static const size_t lens[] = { SMALL, 30 * KIB, LARGE };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(lens); i++) {
		truncate_one(lens[i / 2], 0, i % 2);
		truncate_one(lens[i / 2], 11, i % 2);
		truncate_one(lens[i / 2], lens[i / 2] - 1, i % 2);
	}
	greet(other);
}

#define WINDOW (16 * MIB)

/* Only the first window and all from the last below 4 GiB are real memory. */
static char *map_hollow(size_t len)
{
	char *buf = mmap(NULL, len, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	int fd = memfd_create("hollow", 0);

	assert_ptr_not_equal(buf, MAP_FAILED);
	assert_return_code(ftruncate(fd, WINDOW), errno);
	for (size_t at = WINDOW; at < 4 * GIB - WINDOW; at += WINDOW)
		assert_ptr_equal(mmap(buf + at, WINDOW, PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_FIXED | MAP_POPULATE, fd,
				      0),
				 buf + at);
	close(fd);
	return buf;
}

TEST(tsend__delivers_beyond_4_gib)
{
	const size_t tail = 4 * GIB - WINDOW, len = 4 * GIB + WINDOW + 1;
	struct op *op = blank_op(0, 1);

	if (SANITIZED)
		skip_because(
			"a sanitizer would need gigabytes of shadow memory");
	op->buf = map_hollow(len);
	op->len = len;
	if (!rank) {
		fill(op->buf, WINDOW, 1);
		fill(op->buf + tail, len - tail, 2);
		expect(post_send(1, op, 0), 0);
		return;
	}
	expect(post_recv(0, op, 0, 0), 0);
	assert_int_equal(op->entry.len, len);
	assert_filled(op->buf, WINDOW, 1);
	assert_filled(op->buf + tail, len - tail, 2);
}

#define BURST 100

static bool burst_is_prompt(void)
{
	struct {
		_Atomic uint64_t sent_at;
		atomic_bool prompt;
	} *burst = board;
	struct op *ops[BURST];
	uint64_t arrived_at;

	for (size_t i = 0; i < BURST; i++)
		ops[i] = rank ? start_recv(0, 8, i) : filled_op(8, i);
	barrier();
	if (!rank) {
		for (size_t i = 0; i < BURST; i++)
			POST(fi_tinject(me.ep, ops[i]->buf, 8, me.addr[1], i));
		burst->sent_at = now();
		tell(1);
		hear_idly(1);
		return burst->prompt;
	}
	for (size_t i = 0; i < BURST; i++)
		expect_message(ops[i], 8, i);
	arrived_at = now();
	hear_idly(0);
	burst->prompt = arrived_at <= burst->sent_at + 10 * MSEC;
	tell(0);
	return burst->prompt;
}

/* A busy machine can delay any one try. */
TEST(tinject__flushes_a_burst_with_no_further_call)
{
	int tries = 0;

	greet(other);
	while (!burst_is_prompt())
		assert_true(++tries < 20);
}

TEST(tinject__meets_the_peer_with_no_further_call)
{
	if (rank) {
		recv_now(0, 8, 1);
		tell(0);
		return;
	}
	POST(fi_tinject(me.ep, filled_op(8, 1)->buf, 8, me.addr[1], 1));
	hear_idly(1);
}

static bool every_rail_has_pulled(void)
{
	if (setup == LOCAL)
		return rail_stats("shm").pulled_bytes;
	return rail_stats("rail0").pulled_bytes &&
	       rail_stats("rail1").pulled_bytes;
}

TEST(rails__are_shm_within_a_host_and_all_between_hosts)
{
	const char *wanted = setup == LOCAL ? "shm" :
			     setup == TCP   ? "tcp:" :
					      "rxm";
	uint64_t before;

	greet(other);
	UNTIL(rail_stats(wanted).lanes_up >= (setup == LOCAL ? 1 : 2));
	barrier();
	before = rail_stats(wanted).received_bytes;
	barrier();
	for (int i = 0; i < 8; i++) {
		(rank ? recv_now : send_now)(other, 2 * KIB, i);
		(rank ? recv_now : send_now)(other, 8 * MIB, i);
	}
	if (!rank)
		return;
	assert_true(every_rail_has_pulled());
	assert_true(rail_stats(wanted).pulled_bytes >= 64 * MIB);
	assert_true(rail_stats(wanted).received_bytes >= before + 16 * KIB);
}
