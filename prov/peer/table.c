#include "peer/table.h"

#include <stdlib.h>

void peer_table_init(struct peer_table *table, size_t key_distance)
{
	*table = (struct peer_table){
		.key_distance = key_distance,
		.size = PEER_TABLE_FIRST_SIZE,
		.reciprocal = UINT64_MAX / PEER_TABLE_FIRST_SIZE,
		.buckets = table->first_buckets,
	};
}

static void free_buckets(struct peer_table *table, struct peer_link **buckets)
{
	if (buckets != table->first_buckets)
		free(buckets);
}

void peer_table_close(struct peer_table *table)
{
	free_buckets(table, table->buckets);
}

static void rehash_chain(struct peer_table *table, struct peer_link *first)
{
	while (first) {
		struct peer_link *rest = first->chain;
		struct peer_link **bucket =
			peer_table_bucket(table, peer_table_key(table, first));

		first->chain = *bucket;
		*bucket = first;
		first = rest;
	}
}

static bool is_prime(size_t number)
{
	for (size_t factor = 2; factor <= number / factor; factor++) {
		if (number % factor == 0)
			return false;
	}
	return true;
}

static size_t prime_above(size_t number)
{
	while (!is_prime(++number))
		;
	return number;
}

void peer_table_grow(struct peer_table *table)
{
	size_t old_size = table->size, size = prime_above(2 * old_size);
	struct peer_link **old = table->buckets;
	struct peer_link **buckets = calloc(size, sizeof(*buckets));

	if (!buckets)
		return;
	table->buckets = buckets;
	table->size = size;
	table->reciprocal = UINT64_MAX / size;
	for (size_t i = 0; i < old_size; i++)
		rehash_chain(table, old[i]);
	free_buckets(table, old);
}
