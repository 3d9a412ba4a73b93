/*
 * The protocol of one endpoint. It has no I/O, clock or lock: its owner sets
 * the time, polls the rails and then calls lx_core_progress.
 */
#ifndef LX_CORE_H
#define LX_CORE_H

#include "base/handles.h"
#include "base/timers.h"
#include "linkx/core/directory.h"
#include "linkx/core/net.h"
#include "linkx/core/region.h"

#define LX_AUTH_SIZE 32

struct lx_op;
struct lx_peer;
TAILQ_HEAD(lx_op_list, lx_op);
TAILQ_HEAD(lx_peer_list, lx_peer);

struct lx_core_config {
	uint64_t life; /* random, and not 0 */
	uint64_t host;
	uint32_t pid;
	uint64_t secret; /* random; seeds tokens and nonces */
	struct lx_limits limits;
	size_t tx_size;
	uint64_t order; /* FI_ORDER_ bits */
	const uint8_t *auth_key;
	size_t auth_key_size;
	const struct lx_regions *regions;
	size_t rx_port_count, rx_size;
};

/* The rail on which an endpoint sends to itself. */
struct lx_loop {
	struct lx_rail rail;
	struct lx_pipe pipe;
	STAILQ_HEAD(, lx_packet) packets;
};

struct lx_core {
	/* The owner sets these. The time may be stale when it posts. */
	uint64_t now;
	/* Optional: the process may have been stopped since now was set. */
	uint64_t (*true_time)(void);
	const struct lx_directory
		*directory; /* before the first post or poll */
	struct lx_limits limits;
	fi_linkx_event_fn *on_event;
	void *event_arg;

	struct lx_card card;
	struct lx_rail *rails[LX_MAX_RAILS];
	struct lx_port *rx_ports;
	size_t rx_port_count, open_rx_ports;
	const struct lx_regions *regions;
	size_t tx_size;
	uint64_t order;
	uint8_t auth[LX_AUTH_SIZE];
	uint64_t secret;

	struct lx_peer_list peers;
	struct lx_peer_list departed;  /* gone, but their messages are here */
	struct lx_peer_list strangers; /* not in the address vector */
	struct lx_peer_list ready;     /* with something to send */
	struct lx_peer_list idle;      /* not watched, the longest first */
	struct handles peer_handles;
	struct peer_table peers_by_life;
	uint64_t *peers_by_addr; /* handles */
	size_t peers_by_addr_size;
	uint64_t epoch;
	TAILQ_HEAD(, lx_pipe) unjoined;

	struct lx_op_list undirected; /* receives from any source */
	struct handles op_handles, claims;
	struct peer_table pulls_by_id, offers_by_id;
	struct peer_table ops_by_context; /* kept from the first cancel on */
	bool cancels;
	struct timers op_timers, message_timers, peer_timers;

	size_t committed;   /* unexpected bytes, held or granted */
	size_t holders;	    /* peers of which some are held */
	size_t early_bytes; /* of packets that wait for earlier ones */
	uint64_t round; /* counts flushes, to tell a burst from a lone send */

	struct pool op_pool, message_pool, chunk_pool;
	struct lx_packets packets;
	struct lx_loop loop;
	struct fi_linkx_stats stats;
};

int lx_core_init(struct lx_core *core, const struct lx_core_config *config);
/* Add all rails, then fill in card.name. */
void lx_core_add_rail(struct lx_core *core, struct lx_rail *rail);
/* The native address; its first contact serves as the sockaddr form. */
void lx_core_address(const struct lx_core *core, struct lx_address *address);

/*
 * Closing: drop what the application will never see complete, go on polling
 * until nothing that it was promised is unacknowledged, and then close.
 */
void lx_core_abandon(struct lx_core *core);
bool lx_core_settled(const struct lx_core *core);
/* Hangs up every pipe. Close the rails next, and then free the core. */
void lx_core_close(struct lx_core *core);
void lx_core_free(struct lx_core *core);

/* Each returns 0 if the request will end in a completion, or an error. */
int lx_core_transmit(struct lx_core *core, const struct lx_request *request);
int lx_core_receive(struct lx_core *core, const struct lx_request *request);
/* Returns -FI_ENOENT if no operation has that context. */
int lx_core_cancel(struct lx_core *core, void *context);
/* Drops the operations of a port that closes before its endpoint. */
void lx_core_abandon_port(struct lx_core *core, const struct lx_port *port);

size_t lx_request_cost(uint64_t flags, size_t len);
size_t lx_core_credits(const struct lx_core *core, fi_addr_t addr);

/* Call these for every entry, and before its last removal or the closing. */
int lx_core_address_added(struct lx_core *core, fi_addr_t addr,
			  const struct lx_address *address);
void lx_core_address_removed(struct lx_core *core, fi_addr_t addr);
void lx_core_region_closed(struct lx_core *core,
			   const struct lx_region *region);

void lx_core_serve(struct lx_core *core);
/* Runs the timers that are due, and then flushes. */
void lx_core_progress(struct lx_core *core);
/* When lx_core_progress must run next, even if no rail has news. */
uint64_t lx_core_next_due(const struct lx_core *core);
/* Closes the connections of the longest idle peer; false if there is none. */
bool lx_core_park_one(struct lx_core *core);

static inline bool lx_core_must_flush(const struct lx_core *core)
{
	return !TAILQ_EMPTY(&core->ready) || !STAILQ_EMPTY(&core->loop.packets);
}

/* Sends what waits to be sent, and ends the round of any burst. */
static inline void lx_core_flush(struct lx_core *core)
{
	core->round++;
	if (lx_core_must_flush(core))
		lx_core_serve(core);
}

/* Whether posting a receive needs the true time. */
static inline bool lx_core_minds_time(const struct lx_core *core)
{
	return core->limits.timeout != NEVER ||
	       timers_first(&core->message_timers);
}

static inline uint64_t lx_core_random(struct lx_core *core)
{
	return mix64(++core->secret);
}

#endif
