/* Endpoints: the core's owner, as the API is in the provider. */
#ifndef SIM_LIFE_H
#define SIM_LIFE_H

#include "linkx/core/core.h"
#include "sim/heap.h"
#include "sim/network.h"
#include "sim/sim.h"

#define MAX_NODES 4000
#define RX_CONTEXTS 2
#define MAX_NODE_RAILS 16
#define FIRST_PORT 1024

struct job;
TAILQ_HEAD(job_list, job);
TAILQ_HEAD(frame_list, frame);

/* How each life of a node is opened. */
struct outfit {
	bool shm, shm_forbids_reads;
	enum lx_rail_kind fast_kind; /* verbs or rxm beside tcp; 0 for none */
	bool tcp_reads, tcp_shares_keys;
	bool by_sockaddr;
	uint8_t versions_ahead;
	size_t eager_limit, batch;
	size_t tx_size, rx_size, min_multi_recv;
	uint64_t order;
	struct lx_limits limits;
};

/* A place on a host, with its ports, where one life follows another. */
struct node {
	unsigned int index;
	struct host *host;
	struct outfit outfit;
	struct life *life; /* the latest */
	struct job_list inbound;
};

/* An entry of an address vector. */
struct contact {
	SLIST_ENTRY(contact) sibling;
	struct node *node;
	struct life *life; /* NULL for the sockaddr form */
	fi_addr_t addr;
	bool removed;
};

enum life_state {
	LIFE_OPEN,
	LIFE_CLOSING,
	LIFE_OVER,
};

struct life {
	struct lx_core core;
	struct node *node;
	struct life *previous;
	char name[24];
	enum life_state state;
	bool settled; /* it closed with all that it owed delivered */
	struct account account;

	uint64_t clock_offset;
	int64_t drift; /* parts in a million */
	struct event wake;
	uint64_t frozen_until, linger_until;
	uint64_t polled_at; /* the last poll before the one in progress */

	struct lx_directory directory;
	struct lx_regions regions;
	struct peer_cq cq;
	struct peer_cntr transmit_count;
	struct lx_port tx_port;
	SLIST_HEAD(, contact) contacts;

	/* Of the rails */
	struct rail *rails[MAX_NODE_RAILS];
	size_t rail_count;
	struct frame_list inbox;
	TAILQ_HEAD(, end) ends;
	TAILQ_HEAD(, knock) knocks;
	LIST_HEAD(, exposure) exposures;
	uint64_t slowest_greeting;

	/* Of the model */
	struct job_list jobs;
	struct timers deadlines;
	uint64_t transmits;
	uint64_t entered; /* the serial at which the present call began */
	SLIST_HEAD(, tie) ties;
	SLIST_HEAD(, window) windows;
	struct tally *tally;
	size_t lanes_down;
};

struct world {
	struct node *nodes[MAX_NODES];
	size_t node_count;
};

extern struct world world;
extern const struct outfit plain_outfit;

/* Each node starts with a life. */
struct node *node_new(struct host *host, const struct outfit *outfit);
struct life *life_start(struct node *node);
void life_freeze(struct life *life, uint64_t span);
void life_crash(struct life *life);
void life_close(struct life *life);

/* These bracket every call of the core. */
void life_enter(struct life *life, bool fresh_time);
void life_leave(struct life *life);
/* A rail has news. */
void life_wake(struct life *life);
uint64_t life_clock(const struct life *life);

/* The entry for the node's latest life; NULL when out of memory. */
struct contact *life_insert(struct life *life, struct node *node);
void life_remove(struct life *life, struct contact *contact);
/* The entry that stands for the other, if any. */
struct contact *life_contact(const struct life *life, const struct life *other);
void life_park_one(struct life *life);

static inline bool life_is_awake(const struct life *life)
{
	return life->state == LIFE_OPEN && life->frozen_until <= sim.now;
}

static inline bool contact_names(const struct contact *contact,
				 const struct life *life)
{
	return contact->life ? contact->life == life :
			       contact->node == life->node;
}

static inline struct node *node_at_port(unsigned int port)
{
	return world.nodes[(port - FIRST_PORT) / MAX_NODE_RAILS];
}

#define FOR_EACH_LIFE(each)                                       \
	for (size_t node_ = 0; node_ < world.node_count; node_++) \
		for ((each) = world.nodes[node_]->life; (each);   \
		     (each) = (each)->previous)

#endif
