#include "sim/buffer.h"
#include "sim/heap.h"
#include "sim/sim.h"

#define CANARY_SIZE 9
#define PAYLOAD_STARTS 65521

const uint8_t *payload_of(uint64_t serial)
{
	static uint64_t noise[(LARGEST_BUFFER + PAYLOAD_STARTS) / 8 + 1];

	if (unlikely(!noise[0])) {
		for (size_t i = 0; i < ARRAY_SIZE(noise); i++)
			noise[i] = mix64(i + 1) & UINT64_C(0x7f7f7f7f7f7f7f7f);
	}
	return (const uint8_t *) noise + serial * 251 % PAYLOAD_STARTS;
}

bool bytes_are(const uint8_t *bytes, size_t len, uint8_t value)
{
	return !len || (*bytes == value && !memcmp(bytes, bytes + 1, len - 1));
}

void buffer_init(struct buffer *buffer, size_t len, size_t segments)
{
	uint8_t *at;

	buffer->size = len + (segments + 1) * CANARY_SIZE;
	at = buffer->bytes = heap_new_uncleared(buffer->size);
	memset(at, BLANK, buffer->size);
	for (size_t i = 0; i < segments; i++) {
		size_t part = i + 1 == segments ? len : below(len + 1);

		buffer->iov[i] = (struct iovec){ at + CANARY_SIZE, part };
		at += CANARY_SIZE + part;
		len -= part;
	}
	buffer->span = span_of(buffer->iov, segments);
}

bool buffer_holds(const struct buffer *buffer, const uint8_t *bytes, size_t len)
{
	for (size_t i = 0; i < buffer->span.count; i++) {
		const uint8_t *segment = buffer->iov[i].iov_base;
		size_t part = MIN(len, buffer->iov[i].iov_len);

		if (memcmp(segment, bytes, part) != 0 ||
		    !bytes_are(segment + part, buffer->iov[i].iov_len - part,
			       BLANK))
			return false;
		bytes += part;
		len -= part;
	}
	return true;
}

bool buffer_canaries_live(const struct buffer *buffer)
{
	const uint8_t *at = buffer->bytes;

	for (size_t i = 0; i < buffer->span.count; i++) {
		if (!bytes_are(at, CANARY_SIZE, BLANK))
			return false;
		at += CANARY_SIZE + buffer->iov[i].iov_len;
	}
	return !at || bytes_are(at, CANARY_SIZE, BLANK);
}

void buffer_scribble(struct buffer *buffer)
{
	if (buffer->bytes)
		memset(buffer->bytes, SCRIBBLE, buffer->size);
}

bool buffer_is_scribbled(const struct buffer *buffer)
{
	return bytes_are(buffer->bytes, buffer->size, SCRIBBLE);
}
