/*
 * The matching engine's hash table, for anything else with a key of two words.
 */
#ifndef PEER_KEYED_H
#define PEER_KEYED_H

#include "peer/table.h"

struct peer_keyed {
	struct peer_key key;
	struct peer_link link;
};

static inline void peer_keyed_init(struct peer_table *table)
{
	peer_table_init(table, offsetof(struct peer_keyed, link));
	table->mask = (struct peer_key){ UINT64_MAX, UINT64_MAX };
}

static inline void peer_keyed_add(struct peer_table *table,
				  struct peer_keyed *entry, uint64_t first,
				  uint64_t second)
{
	entry->key = (struct peer_key){ first, second };
	peer_table_append(table, &entry->link);
}

static inline void peer_keyed_remove(struct peer_table *table,
				     struct peer_keyed *entry)
{
	peer_table_remove(table, &entry->link);
}

/* Of several entries with one key, the one added first. */
static inline struct peer_keyed *
peer_keyed_find(const struct peer_table *table, uint64_t first, uint64_t second)
{
	struct peer_link *link =
		peer_table_first(table, (struct peer_key){ first, second });

	return link ? container_of(link, struct peer_keyed, link) : NULL;
}

#endif
