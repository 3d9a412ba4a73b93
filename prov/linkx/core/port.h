/* Requests as the application makes them, and where their results go. */
#ifndef LX_PORT_H
#define LX_PORT_H

#include "base/iov.h"
#include "linkx/core/cause.h"
#include "linkx/core/wire.h"
#include "peer/cq.h"
#include "peer/match.h"

/* FI_READ to FI_REMOTE_WRITE are six bits in a row, one for each counter. */
#define LX_COUNTERS 6
#define LX_COUNTED_FLAGS (FI_READ * ((1 << LX_COUNTERS) - 1))

/* A transmit or a receive context. */
struct lx_port {
	struct peer_cq *cq; /* may be NULL */
	struct peer_cntr *cntrs[LX_COUNTERS];

	/* Of receive contexts only */
	struct peer_match untagged, tagged;
	size_t room; /* for more receives */
	size_t min_multi_recv;
	bool source_err;
};

enum lx_op_type {
	LX_OP_SEND,
	LX_OP_WRITE,
	LX_OP_READ,
	LX_OP_ATOMIC,
	LX_OP_RECV,
	/* On a peer's behalf */
	LX_OP_SERVE_WRITE,
	LX_OP_SERVE_READ,
	LX_OP_REPLY,
	LX_OP_WITHDRAW,
};

/*
 * Every call of the data transfer interface becomes one of these. What it
 * points to need last only as long as the call; so need the source's bytes,
 * under FI_INJECT.
 */
struct lx_request {
	uint8_t type;
	uint8_t rx_context;
	uint8_t target_count;
	struct lx_atomic_call atomic;
	/* The completion's flags and the operation's, FI_COMPLETION included */
	uint64_t flags;
	struct lx_port *port;
	void *context;
	fi_addr_t addr;
	uint64_t tag, ignore, data;
	uint64_t deadline; /* 0 for none */
	/* An atomic's source is its operands and then its comparands. */
	struct span source, sink;
	const struct lx_target *targets;
};

/*
 * An initializer would compile to a string instruction that is slow to start.
 */
static inline void lx_request_init(struct lx_request *request,
				   enum lx_op_type type, uint64_t flags,
				   fi_addr_t addr, void *context)
{
	memset(request, 0, sizeof(*request) / 2);
	memset((char *) request + sizeof(*request) / 2, 0,
	       sizeof(*request) / 2);
	request->type = type;
	request->flags = flags;
	request->addr = addr;
	request->context = context;
}

static inline size_t lx_counter_index(uint64_t flags)
{
	return __builtin_ctzll((flags & LX_COUNTED_FLAGS) / FI_READ);
}

static inline struct peer_match *lx_port_match(struct lx_port *port,
					       bool tagged)
{
	return tagged ? &port->tagged : &port->untagged;
}

#endif
