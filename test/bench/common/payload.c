#include "payload.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "measure.h"

#define PAGE_BYTES 4096
/* Prime, so that a chunk which lands at the wrong offset is noticed. */
#define PATTERN_PERIOD 251
#define BLANK 0xff

void *payload_alloc_blank(size_t size)
{
	size_t rounded = (size / PAGE_BYTES + 1) * PAGE_BYTES;
	void *buffer = aligned_alloc(PAGE_BYTES, rounded);

	if (!buffer)
		quit(EXIT_FAILURE, "out of memory");
	return memset(buffer, BLANK, rounded);
}

void *payload_alloc_filled(size_t size)
{
	uint8_t *bytes = payload_alloc_blank(size);

	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t) (i % PATTERN_PERIOD);
	return bytes;
}

void payload_check(const void *buffer, size_t size)
{
	const uint8_t *bytes = buffer;

	for (size_t i = 0; i < size; i++) {
		if (bytes[i] != i % PATTERN_PERIOD)
			quit(EXIT_FAILURE, "byte %zu arrived wrong", i);
	}
}
