/* Posting operations and seeing them complete. */
#ifndef BENCH_OPS_H
#define BENCH_OPS_H

#include <stdatomic.h>

#include "endpoint.h"

/* Whichever thread reads an operation's completion clears `pending`. */
struct op {
	struct fi_context2 context;
	atomic_bool pending;
	int error;
	double failed_at;
};

struct message {
	fi_addr_t peer;
	size_t size;
	uint64_t tag;
	uint64_t ignore;
	bool untagged;
};

static inline bool op_pending(struct op *op)
{
	return atomic_load_explicit(&op->pending, memory_order_acquire);
}

static inline void op_set_pending(struct op *op, bool pending)
{
	atomic_store_explicit(&op->pending, pending, memory_order_release);
}

/* Takes the result of posting a pending op. False means "try again". */
bool op_accepted(struct op *op, ssize_t ret, const char *call);

bool try_send(struct endpoint *ep, const struct message *msg, struct op *op);
bool try_receive(struct endpoint *ep, const struct message *msg, struct op *op);

/* These wait for the op's last use to end, then for room to post it. */
void post_send(struct endpoint *ep, const struct message *msg, struct op *op);
void post_receive(struct endpoint *ep, const struct message *msg,
		  struct op *op);

void poll_completions(struct endpoint *ep);
void wait_for(struct endpoint *ep, struct op *op);
void wait_for_all(struct endpoint *ep, struct op *ops, size_t count);

void send_and_wait(struct endpoint *ep, const struct message *msg);
void receive_and_wait(struct endpoint *ep, const struct message *msg);

#endif
