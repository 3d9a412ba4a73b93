#include "ops.h"

#include <sched.h>
#include <stdlib.h>

#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include "../common/measure.h"

#define COMPLETION_BATCH 64
#define WAIT_FOREVER (-1)

bool op_accepted(struct op *op, ssize_t ret, const char *call)
{
	if (!ret)
		return true;
	op_set_pending(op, false);
	if (ret != -FI_EAGAIN)
		check_call(ret, call);
	return false;
}

static ssize_t inject(struct endpoint *ep, const struct message *msg)
{
	if (msg->untagged)
		return fi_inject(ep->ep, ep->source.bytes, msg->size,
				 msg->peer);
	return fi_tinject(ep->ep, ep->source.bytes, msg->size, msg->peer,
			  msg->tag);
}

bool try_send(struct endpoint *ep, const struct message *msg, struct op *op)
{
	const struct region *from = &ep->source;
	ssize_t ret;

	if (msg->size < ep->inject_below)
		return op_accepted(op, inject(ep, msg), "inject");
	op_set_pending(op, true);
	if (msg->untagged)
		ret = fi_send(ep->ep, from->bytes, msg->size, from->desc,
			      msg->peer, op);
	else
		ret = fi_tsend(ep->ep, from->bytes, msg->size, from->desc,
			       msg->peer, msg->tag, op);
	return op_accepted(op, ret, "send");
}

bool try_receive(struct endpoint *ep, const struct message *msg, struct op *op)
{
	const struct region *into = &ep->sink;
	ssize_t ret;

	op_set_pending(op, true);
	if (msg->untagged)
		ret = fi_recv(ep->ep, into->bytes, msg->size, into->desc,
			      msg->peer, op);
	else
		ret = fi_trecv(ep->ep, into->bytes, msg->size, into->desc,
			       msg->peer, msg->tag, msg->ignore, op);
	return op_accepted(op, ret, "receive");
}

void post_send(struct endpoint *ep, const struct message *msg, struct op *op)
{
	wait_for(ep, op);
	while (!try_send(ep, msg, op))
		poll_completions(ep);
}

void post_receive(struct endpoint *ep, const struct message *msg, struct op *op)
{
	wait_for(ep, op);
	while (!try_receive(ep, msg, op))
		poll_completions(ep);
}

static void take_errors(struct endpoint *ep)
{
	struct fi_cq_err_entry entry = { 0 };

	while (fi_cq_readerr(ep->cq, &entry, 0) == 1) {
		struct op *op = entry.op_context;

		if (!ep->expects_errors)
			quit(EXIT_FAILURE, "an operation failed: %s",
			     fi_strerror(entry.err));
		if (op) {
			op->error = entry.err;
			op->failed_at = now();
			op_set_pending(op, false);
		}
		entry = (struct fi_cq_err_entry){ 0 };
	}
}

static void read_completions(struct endpoint *ep, bool block)
{
	struct fi_cq_tagged_entry entries[COMPLETION_BATCH];
	ssize_t count;

	if (block)
		count = fi_cq_sread(ep->cq, entries, COMPLETION_BATCH, NULL,
				    WAIT_FOREVER);
	else
		count = fi_cq_read(ep->cq, entries, COMPLETION_BATCH);
	for (ssize_t i = 0; i < count; i++)
		op_set_pending(entries[i].op_context, false);

	if (count == -FI_EAVAIL)
		take_errors(ep);
	else if (count != -FI_EAGAIN && count != -FI_EINTR)
		check_call(count, "reading the CQ");
	else if (ep->yields_when_idle)
		sched_yield();
}

void poll_completions(struct endpoint *ep)
{
	read_completions(ep, false);
}

void wait_for(struct endpoint *ep, struct op *op)
{
	while (op_pending(op))
		read_completions(ep, ep->blocking);
}

void wait_for_all(struct endpoint *ep, struct op *ops, size_t count)
{
	for (size_t i = 0; i < count; i++)
		wait_for(ep, &ops[i]);
}

void send_and_wait(struct endpoint *ep, const struct message *msg)
{
	struct op op = { 0 };

	post_send(ep, msg, &op);
	wait_for(ep, &op);
}

void receive_and_wait(struct endpoint *ep, const struct message *msg)
{
	struct op op = { 0 };

	post_receive(ep, msg, &op);
	wait_for(ep, &op);
}
