/* Bytes that can be checked from a seed. */
#include <string.h>

#include "api/harness/ops.h"

static uint64_t payload_word(uint64_t seed, size_t offset)
{
	return (seed + offset / 8 + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

void fill(void *buf, size_t len, uint64_t seed)
{
	uint64_t word;
	size_t at;

	for (at = 0; word = payload_word(seed, at), at + 8 <= len; at += 8)
		memcpy((char *) buf + at, &word, 8);
	memcpy((char *) buf + at, &word, len - at);
}

void assert_filled(const void *buf, size_t len, uint64_t seed)
{
	char wanted[4 * KIB];

	for (size_t at = 0; at < len; at += sizeof(wanted)) {
		size_t part = MIN(len - at, sizeof(wanted));

		fill(wanted, part, seed + at / 8);
		if (memcmp((const char *) buf + at, wanted, part))
			fail_msg("wrong payload from byte %zu of %zu", at, len);
	}
}

void assert_blank(const void *buf, size_t len)
{
	const unsigned char *bytes = buf;

	if (len && (bytes[0] != BLANK || memcmp(bytes, bytes + 1, len - 1)))
		fail_msg("%zu bytes that should be untouched are not", len);
}
