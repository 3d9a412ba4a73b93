/* The table behind an address vector. An entry costs about 90 bytes. */
#ifndef LX_DIRECTORY_H
#define LX_DIRECTORY_H

#include <rdma/fabric.h>

#include "linkx/core/address.h"

struct lx_entry {
	uint8_t raw[LX_ADDRESS_SIZE];
	fi_addr_t user_id; /* what completions call it */
	uint32_t refs;	   /* 0 while free */
	uint32_t next;	   /* in its bucket: an index plus one */
};

/* All zero is an empty directory. */
struct lx_directory {
	struct lx_entry *entries;
	uint32_t *buckets;
	size_t used, capacity;
	size_t lowest_free;
};

/*
 * raw is an address that decoded to address, of size bytes. One that is
 * already there keeps its index, and then takes one more removal.
 */
int lx_directory_insert(struct lx_directory *directory,
			const struct lx_address *address, const void *raw,
			size_t size, fi_addr_t *addr);
void lx_directory_remove(struct lx_directory *directory, fi_addr_t addr);
/* Returns FI_ADDR_NOTAVAIL if it is not there. */
fi_addr_t lx_directory_find(const struct lx_directory *directory,
			    const struct lx_address *address);
/* Returns the size of the entry's raw form. */
size_t lx_entry_decode(const struct lx_entry *entry,
		       struct lx_address *address);
bool lx_address_same(const struct lx_address *a, const struct lx_address *b);
void lx_directory_close(struct lx_directory *directory);

static inline struct lx_entry *
lx_directory_entry(const struct lx_directory *directory, fi_addr_t addr)
{
	if (addr >= directory->used || !directory->entries[addr].refs)
		return NULL;
	return &directory->entries[addr];
}

#endif
