/* Operations in progress, and messages that no receive has taken yet. */
#ifndef LX_OP_H
#define LX_OP_H

#include "linkx/core/peer.h"

enum lx_op_stage {
	LX_OP_NEW,
	LX_OP_POSTED,  /* a receive, in the matching engine */
	LX_OP_QUEUED,  /* in its peer's backlog or replies */
	LX_OP_AWAITED, /* packed; the peer's reply will end it */
	LX_OP_PULLING, /* takes a payload that the peer offered */
};

/* A range of a pull that is in flight on a lane, or waits to be tried again. */
struct lx_chunk {
	TAILQ_ENTRY(lx_chunk) sibling;
	struct lx_op *op;
	struct lx_lane *lane;
	size_t offset, len;
	size_t arrived; /* when fetched */
	uint32_t serial;
	bool direct;
	bool final; /* a confirmation, asked for after the last read */
};

struct lx_pull {
	struct peer_keyed by_id; /* the offer's id and the peer's token */
	size_t total, next, done;
	size_t chunks; /* in flight */
	struct lx_chunk_list retries;
	struct timer urgency;
	bool queued, urgent;
	/* An empty fetch must show that the offer stands, now or at the end. */
	bool confirm_now, confirm_at_end, confirming;
	uint64_t peer_deadline;
	uint64_t window_offset, window_len, window_addr;
	uint64_t keys[LX_KEY_SLOTS];
};

struct lx_exposure {
	struct lx_rail *rail;
	void *handle;
};

/* The fields that a plain receive uses come first. */
struct lx_op {
	TAILQ_ENTRY(lx_op) sibling; /* in peer->ops or core->undirected */
	struct lx_peer *peer;
	uint8_t stage;
	uint8_t cause; /* of a reply, or of a multi-receive buffer's release */
	uint8_t exposure_count, region_count;
	bool offered, indexed, released;
	uint32_t cost;	      /* credits, or room for receives */
	size_t len;	      /* of the message that a receive took */
	struct lx_op *parent; /* the multi-receive buffer that it is part of */
	size_t children;
	void *copy;
	/*
	 * Local readers check this word, which is why it is cleared with care.
	 */
	uint64_t id;
	struct timer timer;
	uint64_t posted_at;
	struct lx_request request;
	struct peer_posted posted;
	struct iovec iov[LX_IOV_LIMIT];

	TAILQ_ENTRY(lx_op) queue;
	struct peer_keyed by_context;
	struct iovec copy_iov;
	union {
		struct lx_target targets[LX_IOV_LIMIT];
		struct lx_region *regions[LX_IOV_LIMIT]; /* when serving */
	};
	union {
		struct lx_exposure exposures[LX_KEY_SLOTS];
		struct lx_pull pull;
	};
};

/* A message with no more payload than this comes from a pool. */
#define LX_POOLED_PAYLOAD 48

struct lx_message {
	struct peer_unexpected unexpected;
	TAILQ_ENTRY(lx_message) sibling;
	struct lx_peer *peer;
	struct peer_match *match; /* NULL once claimed */
	uint64_t claim;
	struct timer timer;
	uint64_t arrived_at, deadline;
	uint64_t data;
	struct peer_keyed by_id; /* of an offer */
	uint32_t size;
	uint8_t flags; /* the record's */
	uint8_t cause; /* why a claimed message can no longer be had */
	uint64_t body[];
};

/* What became of a record. */
enum lx_verdict {
	LX_TAKEN,
	LX_DEFERRED, /* no room for it now; the sender will repeat it */
	LX_INVALID,
};

struct lx_outcome {
	enum lx_cause cause;
	const struct lx_peer *peer;
	size_t len, olen;
	void *buf;
};

/* report.c: each request that has a queue holds one reservation in it */
void lx_report(struct lx_core *core, const struct lx_request *request,
	       const struct lx_outcome *outcome);

static inline bool lx_port_reserve(const struct lx_port *port)
{
	return !port || !port->cq || peer_cq_reserve(port->cq);
}

static inline void lx_port_unreserve(const struct lx_port *port)
{
	if (port && port->cq)
		peer_cq_unreserve(port->cq);
}

/* op.c */
/* Takes over the request's reservation unless it returns NULL. */
struct lx_op *lx_op_new(struct lx_core *core, struct lx_peer *peer,
			const struct lx_request *request);
void lx_op_free(struct lx_core *core, struct lx_op *op);
void lx_op_move(struct lx_core *core, struct lx_op *op, struct lx_peer *peer);
void lx_op_set_deadline(struct lx_core *core, struct lx_op *op,
			uint64_t deadline);
/* Ends it for a reason of our own, and tells the peer if that is waiting. */
void lx_op_end(struct lx_core *core, struct lx_op *op, enum lx_cause cause);
/* Ends it because the peer said so, or is gone. */
void lx_op_finish(struct lx_core *core, struct lx_op *op, enum lx_cause cause);
void lx_op_expire(struct lx_core *core, struct lx_op *op);
/* A reply with room for size bytes in op->copy, to be queued or freed. */
struct lx_op *lx_reply_new(struct lx_peer *peer, uint64_t id, size_t size);
void lx_reply_queue(struct lx_op *op, enum lx_cause cause);
enum lx_verdict lx_reply(struct lx_peer *peer, uint64_t id,
			 enum lx_cause cause);

/* Above what the largest tx_attr->size lets a peer have pending. */
static inline bool lx_peer_is_crowded(const struct lx_peer *peer)
{
	return peer->guests > LX_MAX_TX_SIZE + LX_MAX_TX_SIZE / 4;
}

static inline bool lx_op_is_guest(const struct lx_op *op)
{
	return op->request.type >= LX_OP_SERVE_WRITE;
}

/* The application will never hear of its success, and counts on it. */
static inline bool lx_op_is_injected(const struct lx_op *op)
{
	return (op->request.flags & (FI_INJECT | FI_COMPLETION)) == FI_INJECT;
}

/* transmit.c */
void lx_transmit_pump(struct lx_peer *peer);
void lx_transmit_queue(struct lx_op *op);
/* Takes it out of its queue, or stops awaiting its reply. */
void lx_transmit_stop(struct lx_op *op);
enum lx_verdict lx_take_reply(struct lx_peer *peer, struct lx_record *record);

/* offer.c */
/* Returns the size of the offer, which has room for all keys. */
size_t lx_offer_open(struct lx_op *op, struct lx_offer *offer);
void lx_offer_close(struct lx_op *op, bool revoke_reads);
enum lx_verdict lx_take_fetch(struct lx_lane *lane, struct lx_record *record);

/* pull.c */
void lx_pull_start(struct lx_op *op, const struct lx_record *record,
		   uint64_t peer_deadline);
void lx_pull_stop(struct lx_op *op);
/* Returns whether it stopped with work that it could go on with. */
bool lx_pull_schedule(struct lx_peer *peer);
/* Gives the lane's chunks back. Returns whether the rail was reading any. */
bool lx_pull_abandon(struct lx_lane *lane);
/* The same for fetches before serial, which a pong has overtaken. */
void lx_pull_refetch(struct lx_lane *lane, uint32_t serial);
enum lx_verdict lx_take_piece(struct lx_lane *lane, struct lx_record *record);

/* stripe.c */
/* The lane for the next chunk, of at most *size bytes; NULL to wait. */
struct lx_lane *lx_stripe_choose(struct lx_peer *peer, size_t *size);
bool lx_stripe_too_slow(const struct lx_peer *peer, size_t bytes,
			uint64_t deadline);
void lx_gauge_reset(struct lx_gauge *gauge);
void lx_gauge_add(struct lx_gauge *gauge, size_t bytes, uint64_t now);

static inline double lx_gauge_rate(const struct lx_gauge *gauge)
{
	return gauge->bytes / gauge->time;
}

/* receive.c */
enum lx_verdict lx_take_message(struct lx_peer *peer, struct lx_record *record);
/* Takes it out of the matching engine. */
void lx_receive_stop(struct lx_core *core, struct lx_op *op);
/*
 * Reports a receive, and frees a multi-receive buffer that it was the last of.
 */
void lx_receive_report(struct lx_core *core, struct lx_op *op,
		       enum lx_cause cause);
/* Posts it again, for the peer that it has just been moved to. */
void lx_receive_redirect(struct lx_core *core, struct lx_op *op);

/* message.c */
enum lx_verdict lx_message_keep(struct lx_peer *peer, struct peer_match *match,
				const struct lx_record *record,
				uint64_t deadline);
/* Frees a departed peer with its last message. */
void lx_message_free(struct lx_message *message);
/* Tells a waiting sender that it is discarded; false when out of memory. */
bool lx_message_disown(struct lx_message *message);
/* The payload will not come. */
void lx_message_void(struct lx_message *message, enum lx_cause cause);
bool lx_message_claim(struct lx_message *message);
void lx_message_expire(struct lx_message *message);
struct lx_record lx_message_record(const struct lx_message *message);
enum lx_verdict lx_take_withdraw(struct lx_peer *peer,
				 struct lx_record *record);

/* serve.c */
enum lx_verdict lx_take_write(struct lx_peer *peer, struct lx_record *record);
enum lx_verdict lx_take_read(struct lx_peer *peer, struct lx_record *record);
enum lx_verdict lx_take_atomic(struct lx_peer *peer, struct lx_record *record);
void lx_serve_report(struct lx_core *core, struct lx_op *op,
		     enum lx_cause cause);

#endif
