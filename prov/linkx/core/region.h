/* The memory that a domain's peers may reach by key. */
#ifndef LX_REGION_H
#define LX_REGION_H

#include "linkx/core/port.h"
#include "peer/keyed.h"

struct lx_region {
	struct peer_keyed by_key; /* key.tag is the key */
	char *buf;
	size_t len;
	uint64_t start; /* the address by which peers know buf */
	uint64_t access;
	struct peer_cntr *write_cntr;
	size_t users; /* transfers in progress */
};

struct lx_regions {
	struct peer_table table;
};

static inline struct lx_region *
lx_regions_find(const struct lx_regions *regions, uint64_t key)
{
	struct peer_keyed *found = peer_keyed_find(&regions->table, key, 0);

	return found ? container_of(found, struct lx_region, by_key) : NULL;
}

#endif
