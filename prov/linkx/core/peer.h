/* One life of a remote endpoint, and the lanes that lead to it. */
#ifndef LX_PEER_H
#define LX_PEER_H

#include "linkx/core/core.h"
#include "linkx/core/record.h"

/* The pace at which a busy peer is checked, and the longest an ack waits. */
#define LX_TICK (2 * MSEC)
#define LX_UNKNOWN_RAIL 0xff

struct lx_message;
TAILQ_HEAD(lx_chunk_list, lx_chunk);

enum lx_lane_state {
	LX_LANE_IDLE,	 /* no pipe; dials at dial_at */
	LX_LANE_DIALING, /* awaits LX_HELLO */
	LX_LANE_JOINING, /* awaits LX_WELCOME */
	LX_LANE_PROVING, /* on a rail with no handshake: awaits LX_PONG */
	LX_LANE_UP,
};

/* The bytes that a lane moved while it had any to move, fading with time. */
struct lx_gauge {
	double bytes, time;
	double peak; /* 0 until there is enough to go by */
	uint64_t since;
	double slack; /* more time to keep in flight, for a host that is slow */
	bool full;    /* the last look found no room for another chunk */
};

/* A lane's share of the stream. */
struct lx_outflow {
	size_t bytes; /* on their way */
	size_t landed,
		unasked; /* since the last receipt, and the last request */
	size_t unacked;	 /* packets */
	struct lx_gauge gauge;
	uint64_t measured_at;
};

struct lx_lane {
	TAILQ_ENTRY(lx_lane) sibling;
	struct lx_peer *peer;
	struct lx_rail *rail;
	struct lx_pipe *pipe;
	enum lx_lane_state state;
	uint8_t remote_rail; /* LX_UNKNOWN_RAIL on first contact */
	bool spare;	     /* used only when no other lane is up */
	bool carries;	     /* takes a share of bulk data */
	bool no_reads;	     /* the kernel forbids them */
	bool proven;	     /* has been up */
	struct lx_netaddr addr;
	uint32_t generation;
	uint64_t sent_bytes, received_bytes, pulled_bytes, failures;

	/* Dialling, and the last failure */
	uint64_t dial_at, changed_at;
	enum lx_cause cause;
	int err;
	bool must_report; /* the peer has yet to hear of it */
	struct lx_lane_name report;
	enum lx_cause report_cause;
	bool distrusted; /* owes its penalty when it is next up */
	uint64_t penalty, trusted_at;
	void *knock;
	uint64_t knocked_at;
	unsigned int knocks;
	bool knock_answered;

	/* Evidence of health */
	bool moved;	   /* since the last check */
	bool was_working;  /* at the last check */
	bool reciprocated; /* a ping of the peer's, while proving */
	uint64_t moved_at;
	uint64_t asked_at; /* the oldest ping with no answer; 0 for none */
	uint64_t pinged_at, answered; /* send times of the last ping and pong */
	uint32_t ping_seq, ping_serial; /* what was sent before that ping */
	uint64_t rtt;			/* the least seen */
	unsigned int rtt_samples;

	struct lx_outflow outflow;

	/* Bulk data on its way here */
	struct lx_chunk_list chunks;
	size_t chunk_count, in_flight;
	uint32_t next_serial;
	struct lx_gauge gauge;
};

/* Our sequenced packets to a peer, kept until they are acknowledged. */
struct lx_stream {
	STAILQ_HEAD(, lx_packet) unacked;
	struct lx_packet *open; /* still takes records; not in the list yet */
	uint32_t next_seq, acked;
	size_t weight, weight_unasked;
	uint64_t round;
	unsigned int sent_in_round;
	bool want_ack;
	/* The application counts on delivery of the packets before owed_seq. */
	bool owes;
	uint32_t owed_seq;
};

/* The peer's leave to buffer our messages, in bytes. */
struct lx_credit {
	uint32_t limit, spent;
	uint32_t asking_seq;
	bool asking, starved;
};

/* Our leave to buffer the peer's. */
struct lx_grant {
	uint32_t limit, spent;
	uint32_t told; /* the limit that the last packet carried */
	size_t window, held;
};

enum lx_peer_state {
	LX_PEER_SOUGHT, /* we have only an address */
	LX_PEER_FOUND,	/* and its card */
	LX_PEER_JOINED, /* and its token */
	LX_PEER_GONE,
};

struct lx_peer {
	struct lx_core *core;
	enum lx_peer_state state;
	bool ready, brisk, heard, busy;
	bool ack_owed, ack_urgent, card_stale;
	bool watched, fresh, parked, listed_idle, departed;
	bool known_down; /* failing to reach it would be no news */
	fi_addr_t addr;
	uint64_t token, remote_token;
	struct lx_lane *primary; /* carries the stream; NULL if no lane is up */
	struct lx_lane *last_lane; /* brought the last sequenced packet */
	uint32_t rx_seq;
	uint32_t rx_offset; /* of the first record not taken from that packet */
	struct lx_packet **early; /* by sequence number; NULL until needed */
	size_t carriers;	  /* lanes that take a share */
	struct lx_stream stream;
	struct lx_credit credit;
	struct lx_grant grant;

	struct lx_op_list ops;		    /* all of them */
	struct lx_op_list replies, backlog; /* to pack, in this order */
	struct lx_op_list pulls;    /* with chunks to assign, oldest first */
	struct timers urgent_pulls; /* those with a deadline */
	size_t pull_bytes, urgent_bytes;
	unsigned int pull_turn;
	TAILQ_HEAD(, lx_message) messages;
	size_t tx_used;
	size_t awaited, awaited_reply_bytes, offered_reads, offered_writes;
	size_t guests; /* envelopes and operations kept on its behalf */
	size_t lane_reports;

	TAILQ_HEAD(, lx_lane) lanes;
	struct timer timer;
	uint64_t found_at, heard_at, alive_at, busy_at, refused_at;
	int64_t skew; /* our clock less its clock, at the least delay seen */
	uint64_t skew_at;

	TAILQ_ENTRY(lx_peer) sibling, stranger_link, ready_link, idle_link;
	struct peer_keyed by_life;
	uint64_t life, epoch, remote_epoch;
	struct lx_card *card;
	uint8_t remote_version;
	char name[FI_LINKX_NAME_MAX];
};

/* peer.c */
struct lx_peer *lx_peer_new(struct lx_core *core, uint64_t life);
void lx_peer_set_life(struct lx_peer *peer, uint64_t life);
struct lx_peer *lx_peer_by_life(const struct lx_core *core, uint64_t life);
/* Ends everything to do with the peer, which may be freed. */
void lx_peer_fail(struct lx_peer *peer, enum lx_cause cause);
void lx_peer_free_if_departed(struct lx_peer *peer);
/* Returns whether it has more to do at once. */
bool lx_peer_serve(struct lx_peer *peer);
void lx_peer_say_bye(struct lx_peer *peer, enum lx_cause cause);
void lx_peer_note_clock(struct lx_peer *peer, uint64_t clock);
/* A timed record's deadline on our clock, or NEVER. */
uint64_t lx_peer_deadline(struct lx_peer *peer, const struct lx_record *record);

/* binding.c: which peer an address stands for */
int lx_peer_seek(struct lx_core *core, fi_addr_t addr, struct lx_peer **peer);
/* The peer at the address that stands for the card's owner, if any. */
struct lx_peer *lx_peer_in_place_of(const struct lx_core *core,
				    const struct lx_card *card);
void lx_peer_bind(struct lx_peer *peer);
/* The address that its messages come from: the alias, if that is all it has. */
fi_addr_t lx_peer_main_addr(struct lx_peer *peer, fi_addr_t alias);
/* A sought peer has turned out to be this endpoint. It may be freed. */
void lx_peer_is_self(struct lx_peer *sought);
/* Two addresses named one endpoint. Frees the sought peer. */
void lx_peer_merge(struct lx_peer *sought, struct lx_peer *into);

/* describe.c */
void lx_peer_name(struct lx_peer *peer, const struct lx_address *address);
void lx_peer_explain(const struct lx_peer *peer, enum lx_cause cause,
		     char text[LX_MAX_ERR_DATA], int *rail_err);
void lx_peer_announce(const struct lx_peer *peer, enum lx_cause cause);
/* Why a lane that is not up is not. */
const char *lx_lane_failure(const struct lx_lane *lane);
void lx_lane_announce(const struct lx_lane *lane);

/* pairing.c: these return false when out of memory */
bool lx_pair_contacts(struct lx_peer *peer, const struct lx_address *address);
bool lx_pair_rails(struct lx_peer *peer);
/* Whether the card's host would take the address for one of its own. */
bool lx_card_has_ip(const struct lx_card *card, const struct lx_netaddr *addr);

/* lane.c */
struct lx_lane *lx_lane_new(struct lx_peer *peer, struct lx_rail *rail,
			    uint8_t remote_rail, const struct lx_netaddr *addr);
struct lx_lane *lx_lane_find(const struct lx_peer *peer, size_t rail,
			     size_t remote_rail);
/* For a peer that is ending: no event, no redial. */
void lx_lane_close(struct lx_lane *lane);
void lx_lane_free(struct lx_lane *lane);
void lx_lane_attach(struct lx_lane *lane, struct lx_pipe *pipe,
		    enum lx_lane_state state);
void lx_lane_dial(struct lx_lane *lane);
void lx_lane_up(struct lx_lane *lane, uint64_t rtt);
/* Takes the lane out of use, and has it dial again. */
void lx_lane_down(struct lx_lane *lane, enum lx_cause cause, int err);
void lx_lane_down_at_peer(struct lx_lane *lane, uint32_t generation,
			  enum lx_cause cause);
void lx_lane_readdress(struct lx_lane *lane, const struct lx_netaddr *addr);
void lx_lane_end_knock(struct lx_lane *lane);
void lx_lanes_choose(struct lx_peer *peer);
void lx_lanes_report(struct lx_peer *peer);

/* stream.c */
/* Returns where the record's body goes, or NULL if it has to wait. */
uint8_t *lx_stream_append(struct lx_peer *peer, const struct lx_record *record);
void lx_stream_flush(struct lx_peer *peer);
/* Flushes now or, within a burst, at the next poll. */
void lx_stream_release(struct lx_peer *peer, bool more);
void lx_stream_acked(struct lx_peer *peer, uint32_t ack);
void lx_stream_replay(struct lx_peer *peer);
void lx_stream_close(struct lx_peer *peer);
/* A packet outside the sequence, with one record or none. */
struct lx_packet *lx_control_new(struct lx_core *core,
				 const struct lx_record *record,
				 uint8_t **body);
/* Sends and releases it. Both take NULL, for a packet that found no memory. */
void lx_control_send(struct lx_lane *lane, struct lx_packet *packet);
void lx_pipe_send(struct lx_pipe *pipe, struct lx_packet *packet);
/* A control packet whose record has its body at hand. */
void lx_lane_say(struct lx_lane *lane, const struct lx_record *record);

/* spill.c */
/* The lane for the stream's next packet, whose flags it sets. */
struct lx_lane *lx_spill_choose(struct lx_peer *peer, struct lx_packet *packet);
void lx_spill_launch(struct lx_lane *lane, struct lx_packet *packet);
void lx_spill_forget(struct lx_packet *packet);
void lx_spill_receipt(struct lx_lane *lane, uint32_t seq);
void lx_early_hold(struct lx_peer *peer, const struct lx_header *header,
		   size_t len);
struct lx_packet *lx_early_take(struct lx_peer *peer, uint32_t seq);
void lx_early_close(struct lx_peer *peer);

/* health.c */
void lx_health_check(struct lx_peer *peer);
void lx_health_watch(struct lx_peer *peer);
void lx_lane_ping(struct lx_lane *lane);
void lx_lane_pinged(struct lx_lane *lane);
void lx_lane_ponged(struct lx_lane *lane, uint64_t stamp);
void lx_peer_park(struct lx_peer *peer);

/* liveness.c */
/* Whether its last failure says that the peer is not there, or not for us. */
bool lx_lane_is_refused(const struct lx_lane *lane);
void lx_lane_check_knock(struct lx_lane *lane);
/* Why the peer is to be given up, or LX_OK. */
enum lx_cause lx_peer_verdict(struct lx_peer *peer);

/* handshake.c */
void lx_handshake_input(struct lx_pipe *pipe, struct lx_record *record);
void lx_pipe_refuse(struct lx_pipe *pipe, enum lx_cause cause, int err);
void lx_handshake_expire(struct lx_core *core);
uint64_t lx_handshake_next_due(const struct lx_core *core);
bool lx_card_valid(const struct lx_card *card, size_t size);

/* loop.c */
void lx_loop_init(struct lx_core *core);
bool lx_loop_join(struct lx_peer *peer);
void lx_loop_deliver(struct lx_core *core);

/* credit.c */
enum lx_credit_answer {
	LX_CREDIT_ASKING,
	LX_CREDIT_DENIED,
};
enum lx_credit_answer lx_credit_ask(struct lx_peer *peer, size_t cost);
bool lx_credit_is_spare(const struct lx_peer *peer);
void lx_credit_return(struct lx_peer *peer);
bool lx_grant_call(struct lx_peer *peer, const struct lx_credit_call *call);
void lx_grant_renew(struct lx_peer *peer);
void lx_grant_hold(struct lx_peer *peer, size_t cost);
void lx_grant_release(struct lx_peer *peer, size_t cost);
void lx_grant_revoke(struct lx_peer *peer);

/* What a buffered message counts for: its payload and its envelope. */
static inline size_t lx_message_cost(size_t len)
{
	return len + 320;
}

static inline size_t lx_credit_left(const struct lx_credit *credit)
{
	return credit->limit - credit->spent;
}

static inline size_t lx_grant_left(const struct lx_grant *grant)
{
	return grant->limit - grant->spent;
}

static inline void lx_grant_spend(struct lx_peer *peer, size_t cost)
{
	peer->grant.spent += cost;
	peer->core->committed -= cost;
}

/* The live peer at an address, if there is one yet. */
static inline struct lx_peer *lx_peer_at(const struct lx_core *core,
					 fi_addr_t addr)
{
	if (unlikely(addr >= core->peers_by_addr_size))
		return NULL;
	return handles_find(&core->peer_handles, core->peers_by_addr[addr]);
}

static inline bool lx_peer_has_queued(const struct lx_peer *peer)
{
	return !TAILQ_EMPTY(&peer->backlog) || !TAILQ_EMPTY(&peer->replies) ||
	       peer->lane_reports || peer->card_stale;
}

/* The lane of the packet that all the unacknowledged ones wait for. */
static inline struct lx_lane *lx_stream_head_lane(const struct lx_peer *peer)
{
	const struct lx_packet *first = STAILQ_FIRST(&peer->stream.unacked);

	return first ? first->lane : NULL;
}

/* Has the next flush serve the peer. */
static inline void lx_peer_schedule(struct lx_peer *peer)
{
	if (!peer->ready && peer->state != LX_PEER_GONE) {
		peer->ready = true;
		TAILQ_INSERT_TAIL(&peer->core->ready, peer, ready_link);
	}
}

/* Has the peer checked within a tick. */
static inline void lx_peer_stir(struct lx_peer *peer)
{
	if (unlikely(!peer->brisk))
		lx_health_watch(peer);
}

/* The same, for traffic that the application caused. */
static inline void lx_peer_use(struct lx_peer *peer)
{
	peer->busy = true;
	lx_peer_stir(peer);
}

#endif
