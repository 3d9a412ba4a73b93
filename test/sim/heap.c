#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#endif

#include "sim/heap.h"
#include "sim/sim.h"

/* Up to this size, a freed block is spoiled and stays mapped. */
#define SMALL_BLOCK (2 * KIB)
#define FRESH_BYTE 0xa5
#define FREED_BYTE 0xdd

struct block {
	LIST_ENTRY(block) link;
	size_t size;
	struct account *account; /* NULL unless the core holds it */
};

struct heap heap;
static LIST_HEAD(, block) blocks;

void *__real_malloc(size_t size);
void __real_free(void *object);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_reallocarray(void *old, size_t count, size_t size);
void __wrap_free(void *object);

static struct block *block_of(void *object)
{
	return (struct block *) object - 1;
}

void *heap_new_uncleared(size_t size)
{
	struct block *block = __real_malloc(sizeof(*block) + size);

	require(block, "the simulator is out of memory");
	*block = (struct block){ .size = size };
	LIST_INSERT_HEAD(&blocks, block, link);
	return block + 1;
}

void *heap_new(size_t size)
{
	return memset(heap_new_uncleared(size), 0, size);
}

void heap_delete(void *object)
{
	LIST_REMOVE(block_of(object), link);
	__real_free(block_of(object));
}

void heap_reset(void)
{
	while (!LIST_EMPTY(&blocks))
		heap_delete(LIST_FIRST(&blocks) + 1);
	heap = (struct heap){ 0 };
}

__attribute__((no_sanitize("address"))) uint64_t heap_peek(const uint64_t *word)
{
	return *word;
}

void *__wrap_malloc(size_t size)
{
	static struct account runtime; /* such as gcov's */
	struct account *account = heap.payer ?: &runtime;
	void *object;

	if (++heap.requests == heap.doomed_request ||
	    one_in(heap.refusal_odds)) {
		trace("an allocation of %zu bytes fails", size);
		account->refusals++;
		return NULL;
	}
	object = heap_new_uncleared(size);
	block_of(object)->account = account;
	account->bytes += size;
	account->peak = MAX(account->peak, account->bytes);
	return memset(object, FRESH_BYTE, MIN(size, SMALL_BLOCK));
}

void *__wrap_calloc(size_t count, size_t size)
{
	void *object = __wrap_malloc(count * size);

	return object ? memset(object, 0, count * size) : NULL;
}

void *__wrap_reallocarray(void *old, size_t count, size_t size)
{
	void *object = __wrap_malloc(count * size);

	if (object && old) {
		memcpy(object, old, MIN(block_of(old)->size, count * size));
		__wrap_free(old);
	}
	return object;
}

void __wrap_free(void *object)
{
	struct block *block;

	if (!object)
		return;
	block = block_of(object);
	require(block->account, "a block is freed twice");
	block->account->bytes -= block->size;
	block->account = NULL;
	if (block->size > SMALL_BLOCK) {
		heap_delete(object);
		return;
	}
	memset(object, FREED_BYTE, block->size);
	ASAN_POISON_MEMORY_REGION(object, block->size);
}
