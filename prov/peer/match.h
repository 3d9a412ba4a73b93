/*
 * Tag matching in constant time, wildcards included.
 *
 * Receives wait in line, and are indexed only once a message has passed them
 * by, so a program that receives in order does no hashing.
 *
 * A receive's pattern is its ignore mask and whether it names a source.
 * Programs use few patterns, so each gets a hash table from key to a queue.
 * A message looks in every pattern's table and takes the receive that was
 * posted first. Unexpected messages are indexed under the patterns that have
 * been asked for since their queue was last empty, up to PEER_MATCH_INDEXES;
 * further patterns scan.
 *
 * The caller owns the entries and embeds them in its own structures.
 */
#ifndef PEER_MATCH_H
#define PEER_MATCH_H

#include "peer/table.h"

#define PEER_MATCH_INDEXES 4

struct peer_pattern;

struct peer_posted {
	union {
		struct {
			uint64_t tag;
			fi_addr_t source; /* FI_ADDR_UNSPEC takes any */
		};
		struct peer_key key;
	};
	uint64_t ignore;

	struct peer_pattern *pattern; /* NULL while in line */
	union {
		TAILQ_ENTRY(peer_posted) in_line;
		struct peer_link link;
	};
	uint64_t order;
};

struct peer_unexpected {
	union {
		struct {
			uint64_t tag;
			/* FI_ADDR_NOTAVAIL suits only any-source receives. */
			fi_addr_t source;
		};
		struct peer_key key;
	};

	TAILQ_ENTRY(peer_unexpected) arrival;
	struct peer_link links[PEER_MATCH_INDEXES];
};

struct peer_match {
	TAILQ_HEAD(, peer_posted) line; /* later than all that are indexed */
	struct peer_pattern *patterns;	/* those with receives posted */
	struct peer_pattern *idle_patterns; /* the last emptied comes first */
	unsigned int idle_count;
	uint64_t next_order;
	TAILQ_HEAD(, peer_unexpected) arrivals;
	unsigned int index_count;
	struct peer_table indexes[PEER_MATCH_INDEXES];
};

void peer_match_init(struct peer_match *match);
void peer_match_close(struct peer_match *match);

void peer_match_unindex(struct peer_match *match, struct peer_posted *posted);
struct peer_posted *peer_match_search_posted(struct peer_match *match,
					     fi_addr_t source, uint64_t tag);

static inline void peer_match_post(struct peer_match *match,
				   struct peer_posted *posted)
{
	posted->pattern = NULL;
	TAILQ_INSERT_TAIL(&match->line, posted, in_line);
}

static inline void peer_match_unpost(struct peer_match *match,
				     struct peer_posted *posted)
{
	if (likely(!posted->pattern))
		TAILQ_REMOVE(&match->line, posted, in_line);
	else
		peer_match_unindex(match, posted);
}

static inline bool peer_posted_takes(const struct peer_posted *posted,
				     fi_addr_t source, uint64_t tag)
{
	return !((posted->tag ^ tag) & ~posted->ignore) &&
	       (posted->source == source || posted->source == FI_ADDR_UNSPEC);
}

/* The earliest receive that takes such a message. It stays posted. */
static inline struct peer_posted *
peer_match_find_posted(struct peer_match *match, fi_addr_t source, uint64_t tag)
{
	struct peer_posted *first = TAILQ_FIRST(&match->line);

	if (!match->patterns &&
	    (!first || peer_posted_takes(first, source, tag)))
		return first;
	return peer_match_search_posted(match, source, tag);
}

void peer_match_queue(struct peer_match *match, struct peer_unexpected *msg);
void peer_match_dequeue(struct peer_match *match, struct peer_unexpected *msg);
/* The earliest message that such a receive takes. It stays queued. */
struct peer_unexpected *peer_match_find_unexpected(struct peer_match *match,
						   fi_addr_t source,
						   uint64_t tag,
						   uint64_t ignore);
/*
 * Names the sender of a queued message whose source was FI_ADDR_NOTAVAIL.
 * Call it for that sender's messages in order of arrival.
 */
void peer_match_set_source(struct peer_match *match,
			   struct peer_unexpected *msg, fi_addr_t source);

#endif
