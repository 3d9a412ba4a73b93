/*
 * A hash table from key to a queue of entries, first in first out.
 *
 * Each queue is a ring, and only its first entry hangs in a bucket, so a long
 * queue never slows another key. The links live in the entries: adding cannot
 * fail, and a table that finds no memory to grow only gets slower.
 */
#ifndef PEER_TABLE_H
#define PEER_TABLE_H

#include <rdma/fabric.h>

#include "base/util.h"

#define PEER_TABLE_FIRST_SIZE 23
#define PEER_SOURCE_STRIDE UINT64_C(0x9e3779b97f4a7c15)

struct peer_key {
	uint64_t tag;
	fi_addr_t source;
};

struct peer_link {
	struct peer_link *next, *prev;
	struct peer_link
		*chain; /* the first entry of the bucket's next queue */
};

struct peer_table {
	struct peer_key mask; /* the bits that tell keys apart */
	size_t key_distance;  /* how far an entry's key lies before its link */
	size_t queues;
	size_t size;	     /* a prime */
	uint64_t reciprocal; /* of size, in units of 2^-64 */
	struct peer_link **buckets;
	struct peer_link *first_buckets[PEER_TABLE_FIRST_SIZE];
};

/* The mask may be set whenever the table is empty. */
void peer_table_init(struct peer_table *table, size_t key_distance);
void peer_table_close(struct peer_table *table);
void peer_table_grow(struct peer_table *table);

static inline struct peer_key peer_table_key(const struct peer_table *table,
					     const struct peer_link *link)
{
	return *(const struct peer_key *) ((const char *) link -
					   table->key_distance);
}

static inline bool peer_key_equal(struct peer_key a, struct peer_key b,
				  struct peer_key mask)
{
	return !(((a.tag ^ b.tag) & mask.tag) |
		 ((a.source ^ b.source) & mask.source));
}

/* A division would cost more than the rest of a match on many processors. */
static inline size_t peer_table_modulo(const struct peer_table *table,
				       uint64_t value)
{
#ifdef __SIZEOF_INT128__
	uint64_t quotient = ((__uint128_t) value * table->reciprocal) >> 64;
	uint64_t rest = value - quotient * table->size;

	return MIN(rest, rest - table->size);
#else
	return value % table->size;
#endif
}

/*
 * Modulo a prime, tags that count up in any one field never collide, and
 * consecutive ones share cache lines.
 */
static inline struct peer_link **
peer_table_bucket(const struct peer_table *table, struct peer_key key)
{
	uint64_t hash = (key.tag & table->mask.tag) +
			(key.source & table->mask.source) * PEER_SOURCE_STRIDE;

	return &table->buckets[peer_table_modulo(table, hash)];
}

/* What points to the key's first entry, or else the end of its bucket. */
static inline struct peer_link **peer_table_seek(const struct peer_table *table,
						 struct peer_key key)
{
	struct peer_link **place = peer_table_bucket(table, key);

	while (*place &&
	       !peer_key_equal(peer_table_key(table, *place), key, table->mask))
		place = &(*place)->chain;
	return place;
}

static inline struct peer_link *peer_table_first(const struct peer_table *table,
						 struct peer_key key)
{
	return *peer_table_seek(table, key);
}

static inline void peer_table_append(struct peer_table *table,
				     struct peer_link *link)
{
	struct peer_link **place =
		peer_table_seek(table, peer_table_key(table, link));
	struct peer_link *first = *place;

	if (first) {
		link->next = first;
		link->prev = first->prev;
		first->prev->next = link;
		first->prev = link;
		return;
	}
	*link = (struct peer_link){ .next = link, .prev = link };
	*place = link;
	if (unlikely(++table->queues > table->size / 2))
		peer_table_grow(table);
}

static inline void peer_table_remove(struct peer_table *table,
				     struct peer_link *link)
{
	struct peer_link **place =
		peer_table_seek(table, peer_table_key(table, link));

	if (link->next == link) {
		*place = link->chain;
		table->queues--;
		return;
	}
	link->prev->next = link->next;
	link->next->prev = link->prev;
	if (*place == link) {
		link->next->chain = link->chain;
		*place = link->next;
	}
}

#endif
