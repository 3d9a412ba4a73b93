#include <stdlib.h>
#include <string.h>

#include "linkx/core/directory.h"

#define MAX_ENTRIES ((size_t) 1 << 30)

size_t lx_entry_decode(const struct lx_entry *entry, struct lx_address *address)
{
	const char *why;

	return lx_address_decode(address, entry->raw, &why);
}

bool lx_address_same(const struct lx_address *a, const struct lx_address *b)
{
	if (a->life || b->life)
		return a->life == b->life;
	return lx_netaddr_same_ip(a->contacts, b->contacts) &&
	       a->contacts[0].port == b->contacts[0].port;
}

static uint32_t *bucket_of(const struct lx_directory *directory,
			   const struct lx_address *address)
{
	uint64_t hash = address->life, ip[2];

	if (!hash) {
		memcpy(ip, address->contacts[0].ip, sizeof(ip));
		hash = mix64(mix64(ip[0]) ^ ip[1]) ^ address->contacts[0].port;
	}
	return &directory->buckets[mix64(hash) & (directory->capacity - 1)];
}

static uint32_t *bucket_of_entry(const struct lx_directory *directory,
				 size_t index)
{
	struct lx_address address;

	lx_entry_decode(&directory->entries[index], &address);
	return bucket_of(directory, &address);
}

static void link_entry(struct lx_directory *directory, size_t index)
{
	uint32_t *bucket = bucket_of_entry(directory, index);

	directory->entries[index].next = *bucket;
	*bucket = index + 1;
}

/* Called only when every entry is in use. */
static bool grow(struct lx_directory *directory)
{
	size_t capacity = MAX(2 * directory->capacity, 64);
	struct lx_entry *entries;
	uint32_t *buckets;

	if (capacity > MAX_ENTRIES)
		return false;
	entries = reallocarray(directory->entries, capacity, sizeof(*entries));
	if (!entries)
		return false;
	directory->entries = entries;
	buckets = calloc(capacity, sizeof(*buckets));
	if (!buckets)
		return false;
	free(directory->buckets);
	directory->buckets = buckets;
	directory->capacity = capacity;
	for (size_t i = 0; i < directory->used; i++)
		link_entry(directory, i);
	return true;
}

fi_addr_t lx_directory_find(const struct lx_directory *directory,
			    const struct lx_address *address)
{
	uint32_t next = directory->used ? *bucket_of(directory, address) : 0;
	struct lx_address other;

	for (; next; next = directory->entries[next - 1].next) {
		lx_entry_decode(&directory->entries[next - 1], &other);
		if (lx_address_same(address, &other))
			return next - 1;
	}
	return FI_ADDR_NOTAVAIL;
}

int lx_directory_insert(struct lx_directory *directory,
			const struct lx_address *address, const void *raw,
			size_t size, fi_addr_t *addr)
{
	size_t index;

	*addr = lx_directory_find(directory, address);
	if (*addr != FI_ADDR_NOTAVAIL) {
		directory->entries[*addr].refs++;
		return 0;
	}
	/* FI_AV_TABLE promises the lowest free index. */
	while (lx_directory_entry(directory, directory->lowest_free))
		directory->lowest_free++;
	index = directory->lowest_free;
	if (index == directory->capacity && !grow(directory))
		return -FI_ENOMEM;
	directory->used = MAX(directory->used, index + 1);
	directory->entries[index] =
		(struct lx_entry){ .user_id = index, .refs = 1 };
	memcpy(directory->entries[index].raw, raw, size);
	link_entry(directory, index);
	*addr = index;
	return 0;
}

void lx_directory_remove(struct lx_directory *directory, fi_addr_t addr)
{
	uint32_t *place;

	if (--directory->entries[addr].refs)
		return;
	place = bucket_of_entry(directory, addr);
	while (*place != addr + 1)
		place = &directory->entries[*place - 1].next;
	*place = directory->entries[addr].next;
	directory->lowest_free = MIN(directory->lowest_free, addr);
}

void lx_directory_close(struct lx_directory *directory)
{
	free(directory->entries);
	free(directory->buckets);
}
