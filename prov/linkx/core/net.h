/*
 * What the core asks of a rail, and what a rail tells the core. The rails and
 * the simulator both implement this.
 *
 * A pipe is one of a rail's connections. It delivers packets in order, and may
 * lose them; the core takes no send for proof of delivery.
 *
 * A rail calls the core only when it is polled, never from inside these
 * operations, except for lx_pipe_wake. The core may call any of them from any
 * event.
 */
#ifndef LX_NET_H
#define LX_NET_H

#include <rdma/fi_ext_linkx.h>

#include "linkx/core/packet.h"

struct lx_chunk;
struct lx_core;
struct lx_lane;
struct lx_rail;

/*
 * The start of a rail's own structure. The rail sets rail and clears the rest.
 */
struct lx_pipe {
	struct lx_rail *rail;
	struct lx_lane *lane; /* NULL until an accepted pipe has joined one */
	TAILQ_ENTRY(lx_pipe) unjoined;
	uint64_t accepted_at;
	uint64_t nonce;
};

/* Part of a buffer that a peer has exposed. */
struct lx_remote {
	uint64_t id; /* what the guard holds while the offer stands */
	uint64_t key;
	uint64_t base, offset;
};

/* How a reader is kept from taking a reused buffer for the message. */
enum lx_read_mode {
	LX_READ_NONE,	 /* no direct reads: payloads are fetched in packets */
	LX_READ_GUARDED, /* each read checks the owner's guard word */
	LX_READ_REVOKED, /* the owner stops reads by hanging up */
	LX_READ_CONFIRMED, /* the reader asks the owner afterwards */
};

#define LX_READ_DONE 1

/* Errors are negative here, and positive in the events below. */
struct lx_rail_ops {
	/* card is NULL on first contact, which only connected rails make. */
	int (*dial)(struct lx_rail *rail, const struct lx_netaddr *addr,
		    const struct lx_card *card, struct lx_pipe **pipe);
	/*
	 * No event follows, and no read touches its buffer again. A connected
	 * rail also stops serving the peer's reads.
	 */
	void (*hang_up)(struct lx_pipe *pipe);
	/* Holds the packet for as long as it needs it. */
	void (*send)(struct lx_pipe *pipe, struct lx_packet *packet);

	/* Returns 0 if lx_chunk_read will follow, or LX_READ_DONE. */
	int (*read)(struct lx_pipe *pipe, struct lx_chunk *chunk, void *buf,
		    size_t len, const struct lx_remote *remote);
	/* Returns a key other than 0, or 0 if the buffer cannot be exposed. */
	uint64_t (*expose)(struct lx_rail *rail, const struct iovec *buf,
			   const uint64_t *guard, void **exposure);
	/*
	 * Optional: registers memory in one piece, so that reads and exposures
	 * within it need not. Returns NULL, or a handle for conceal.
	 */
	void *(*pin)(struct lx_rail *rail, const struct iovec *buf);
	/* Needed only by a rail that gives out handles. */
	void (*conceal)(struct lx_rail *rail, void *exposure);

	/*
	 * Connected rails: asks the kernel at addr whether anyone listens.
	 * lx_lane_knocked gives the answer, and after a yes it reports the loss
	 * of the path or the listener.
	 */
	int (*knock)(struct lx_rail *rail, struct lx_lane *lane,
		     const struct lx_netaddr *addr, void **knock);
	void (*end_knock)(struct lx_rail *rail, void *knock);
	/* Other rails: a live peer cannot be reached on this one. */
	void (*doubt)(struct lx_rail *rail);
};

struct lx_rail {
	const struct lx_rail_ops *ops;
	struct lx_rail_card card;
	enum lx_read_mode read_mode;
	size_t eager_limit; /* larger payloads are offered */
	size_t batch;	    /* the most that a burst is packed into */
	/* Equal for rails that suit small messages equally well. */
	uint8_t standing;
	/* Round trips of extra grace, where a false alarm costs much. */
	unsigned int patience;
	bool connected; /* its pipes are accepted, and start with a handshake */
	struct fi_linkx_rail_stats stats;

	struct lx_core *core;
	uint8_t index;
};

/* Returns false if the core has no use for it; the rail then closes it. */
bool lx_pipe_accepted(struct lx_pipe *pipe);
/* bytes is aligned to 8. */
void lx_pipe_input(struct lx_pipe *pipe, const uint8_t *bytes, size_t len);
/* The core answers by hanging up. */
void lx_pipe_broken(struct lx_pipe *pipe, int err);
/* The peer sleeps, and will not notice this pipe's packets by itself. */
void lx_pipe_wake(struct lx_pipe *pipe);
void lx_chunk_read(struct lx_chunk *chunk, int err);
void lx_lane_knocked(struct lx_lane *lane, int err);
/* The rail has broken all its pipes, and has a new address in its card. */
void lx_rail_reopened(struct lx_rail *rail);

#endif
