/* The application's memory, with canaries between and around its segments. */
#ifndef SIM_BUFFER_H
#define SIM_BUFFER_H

#include "base/iov.h"
#include "linkx/core/limits.h"

#define LARGEST_BUFFER (8 * MIB)
/* No payload holds these bytes. */
#define BLANK 0xee
#define SCRIBBLE 0xc5

struct buffer {
	uint8_t *bytes; /* NULL for no buffer at all */
	size_t size;
	struct iovec iov[LX_IOV_LIMIT];
	struct span span;
};

/* The LARGEST_BUFFER bytes that the operation with this serial moves. */
const uint8_t *payload_of(uint64_t serial);
bool bytes_are(const uint8_t *bytes, size_t len, uint8_t value);

/* A blank buffer, cut at random into so many segments. */
void buffer_init(struct buffer *buffer, size_t len, size_t segments);
/* Whether it starts with these bytes, and is blank after them. */
bool buffer_holds(const struct buffer *buffer, const uint8_t *bytes,
		  size_t len);
bool buffer_canaries_live(const struct buffer *buffer);
void buffer_scribble(struct buffer *buffer);
bool buffer_is_scribbled(const struct buffer *buffer);

#endif
