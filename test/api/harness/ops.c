/* Posting operations and waiting for them. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "api/harness/ops.h"

#define GREETING UINT64_C(0x68656c6c6f)
#define ERR_DATA_SIZE 512
/* How long something is watched to show that it does not happen. */
#define QUIET (30 * MSEC)

struct fi_cq_err_entry last_remote_event;
size_t remote_events;

static void file_completion(const struct fi_cq_err_entry *entry,
			    fi_addr_t source, const char *why)
{
	struct op *op = entry->op_context;

	if (!op) {
		if (entry->err)
			fail_msg("an error without a context: %s", why);
		last_remote_event = *entry;
		remote_events++;
		return;
	}
	if (op->done)
		fail_msg("the operation with tag %#jx ended twice",
			 (uintmax_t) op->tag);
	op->entry = *entry;
	op->source = source;
	op->why = why ? strdup(why) : NULL;
	op->done = true;
}

static void read_error(void)
{
	struct fi_cq_err_entry entry = { .err_data = calloc(1, ERR_DATA_SIZE),
					 .err_data_size = ERR_DATA_SIZE };
	ssize_t ret = fi_cq_readerr(me.cq, &entry, 0);
	char why[ERR_DATA_SIZE];

	/* Another thread may have taken it. */
	if (ret == -FI_EAGAIN && me.config.threading == FI_THREAD_SAFE) {
		free(entry.err_data);
		return;
	}
	assert_returns(ret, 1);
	assert_true(entry.err > 0);
	file_completion(&entry, FI_ADDR_NOTAVAIL,
			fi_cq_strerror(me.cq, entry.prov_errno, entry.err_data,
				       why, sizeof(why)));
}

bool progress(void)
{
	struct fi_cq_tagged_entry entries[16];
	fi_addr_t sources[ARRAY_SIZE(entries)];
	size_t room = me.config.raw_cq ? 0 : ARRAY_SIZE(entries);
	ssize_t count =
		me.cq ? fi_cq_readfrom(me.cq, entries, room, sources) : 0;

	if (!room || !count || count == -FI_EAGAIN) {
		sched_yield();
		return false;
	}
	if (count == -FI_EAVAIL)
		read_error();
	else
		assert_in_range(count, 1, room);
	for (ssize_t i = 0; i < count; i++) {
		struct fi_cq_err_entry entry = { 0 };

		memcpy(&entry, &entries[i], sizeof(entries[i]));
		file_completion(&entry, sources[i], NULL);
	}
	return true;
}

void progress_for(uint64_t span)
{
	uint64_t end = now() + span;

	UNTIL(now() >= end);
}

static uint64_t timed_flag(const struct op *op)
{
	return op->context.timeout_ns || op->context.deadline_ns ?
		       FI_LINKX_TIMED :
		       0;
}

/* Remote CQ data is the tag's complement. */
static struct fi_msg_tagged describe(int peer, struct op *op, struct iovec *iov)
{
	*iov = (struct iovec){ op->buf, op->len };
	return (struct fi_msg_tagged){
		.msg_iov = iov,
		.iov_count = 1,
		.addr = peer == ANY ? FI_ADDR_UNSPEC : me.addr[peer],
		.tag = op->tag,
		.context = op,
		.data = ~op->tag,
	};
}

ssize_t try_send(int to, struct op *op, uint64_t flags)
{
	struct iovec iov;
	struct fi_msg_tagged msg = describe(to, op, &iov);

	return fi_tsendmsg(me.ep, &msg, flags | timed_flag(op));
}

struct op *post_send(int to, struct op *op, uint64_t flags)
{
	POST(try_send(to, op, flags));
	return op;
}

struct op *post_recv(int from, struct op *op, uint64_t ignore, uint64_t flags)
{
	struct iovec iov;
	struct fi_msg_tagged msg = describe(from, op, &iov);

	msg.ignore = ignore;
	POST(fi_trecvmsg(me.ep, &msg, flags | timed_flag(op)));
	return op;
}

struct op *start_send(int to, size_t len, uint64_t tag)
{
	return post_send(to, filled_op(len, tag), FI_COMPLETION);
}

struct op *start_recv(int from, size_t len, uint64_t tag)
{
	return post_recv(from, blank_op(len, tag), 0, FI_COMPLETION);
}

struct op *post_rma(int to, struct op *op, uint64_t offset, uint64_t key,
		    uint64_t flags)
{
	struct fi_msg_rma msg = {
		.msg_iov = &(struct iovec){ op->buf, op->len },
		.iov_count = 1,
		.addr = me.addr[to],
		.rma_iov = &(struct fi_rma_iov){ offset, op->len, key },
		.rma_iov_count = 1,
		.context = op,
		.data = ~op->tag,
	};
	uint64_t rest = (flags & ~(FI_READ | FI_WRITE)) | timed_flag(op);

	POST((flags & FI_READ ? fi_readmsg : fi_writemsg)(me.ep, &msg, rest));
	return op;
}

void cancel(struct op *op)
{
	ssize_t ret = fi_cancel(&me.ep->fid, op);

	/* The operation may just have ended by itself. */
	if (ret != -FI_ENOENT)
		assert_ok(ret);
}

int(outcome)(struct op *op)
{
	UNTIL(op->done);
	return op->entry.err;
}

void(expect)(struct op *op, int err)
{
	if (outcome(op) != err)
		fail_msg("tag %#jx, %zu bytes: wanted \"%s\", got \"%s\" (%s)",
			 (uintmax_t) op->tag, op->len, fi_strerror(err),
			 fi_strerror(op->entry.err), op->why ?: "");
}

void(expect_pending)(struct op *op)
{
	progress_for(QUIET);
	if (op->done)
		fail_msg("tag %#jx, %zu bytes: ended early with \"%s\" (%s)",
			 (uintmax_t) op->tag, op->len,
			 fi_strerror(op->entry.err), op->why ?: "");
}

/* Which error comes depends on how far the peers had got in meeting. */
void(expect_peer_dead)(struct op *op)
{
	if (outcome(op) != FI_ECONNREFUSED)
		expect(op, FI_ECONNRESET);
}

void(expect_message)(struct op *op, size_t len, uint64_t tag)
{
	expect(op, 0);
	assert_int_equal(op->entry.len, len);
	assert_true(op->entry.flags & FI_RECV);
	if (!(op->entry.flags & FI_MSG))
		assert_int_equal(op->entry.tag, tag);
	assert_filled(op->buf, len, tag);
	assert_blank(op->buf + len, op->len - len);
}

void(send_now)(int to, size_t len, uint64_t tag)
{
	struct op *op = start_send(to, len, tag);

	expect(op, 0);
	free_op(op);
}

void(recv_now)(int from, size_t len, uint64_t tag)
{
	struct op *op = start_recv(from, len, tag);

	expect_message(op, len, tag);
	free_op(op);
}

void(greet)(int peer)
{
	struct op *in = start_recv(peer, 8, GREETING);
	struct op *out = post_send(peer, filled_op(8, GREETING),
				   FI_COMPLETION | FI_DELIVERY_COMPLETE);

	expect_message(in, 8, GREETING);
	expect(out, 0);
	/* Neither may be stopped while the other still needs an answer. */
	tell(peer);
	hear(peer);
}
