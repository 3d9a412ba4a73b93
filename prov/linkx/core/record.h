/* Reading and writing the records that packets hold. */
#ifndef LX_RECORD_H
#define LX_RECORD_H

#include <string.h>

#include "linkx/core/wire.h"

/* Words that the flags leave out read as 0. */
struct lx_record {
	uint8_t type, flags, context, detail;
	uint64_t tag, data, id;
	uint64_t clock, remaining;
	const uint8_t *body; /* aligned to 8 bytes */
	size_t size;
};

static inline size_t lx_record_words(uint8_t flags)
{
	return !!(flags & LX_HAS_TAG) + !!(flags & LX_HAS_DATA) +
	       !!(flags & LX_HAS_ID) + 2 * !!(flags & LX_HAS_TIME);
}

/* The bytes that a record takes in a packet. */
static inline size_t lx_record_span(const struct lx_record *record)
{
	return sizeof(struct lx_record_head) +
	       8 * lx_record_words(record->flags) + ((record->size + 7) & ~7UL);
}

/* Writes all but the body, and returns where that goes. */
static inline uint8_t *lx_record_write(const struct lx_record *record,
				       uint8_t *to)
{
	struct lx_record_head *head = (struct lx_record_head *) to;
	uint64_t *word = (uint64_t *) (head + 1);

	*head = (struct lx_record_head){ record->type, record->flags,
					 record->context, record->detail,
					 8 * lx_record_words(record->flags) +
						 record->size };
	if (record->flags & LX_HAS_TAG)
		*word++ = record->tag;
	if (record->flags & LX_HAS_DATA)
		*word++ = record->data;
	if (record->flags & LX_HAS_ID)
		*word++ = record->id;
	if (record->flags & LX_HAS_TIME) {
		*word++ = record->clock;
		*word++ = record->remaining;
	}
	/* Padding must not carry what the buffer held before. */
	if (record->size % 8)
		word[record->size / 8] = 0;
	return (uint8_t *) word;
}

/* Returns the record's span, or 0 if the len bytes hold no valid record. */
static inline size_t lx_record_read(struct lx_record *record,
				    const uint8_t *from, size_t len)
{
	const struct lx_record_head *head =
		(const struct lx_record_head *) from;
	const uint64_t *word;
	size_t span;

	if (len < sizeof(*head) || head->type >= LX_RECORD_TYPES)
		return 0;
	span = sizeof(*head) + (((size_t) head->size + 7) & ~7UL);
	if (span > len || head->size < 8 * lx_record_words(head->flags))
		return 0;
	word = (const uint64_t *) (head + 1);
	record->type = head->type;
	record->flags = head->flags;
	record->context = head->context;
	record->detail = head->detail;
	record->tag = head->flags & LX_HAS_TAG ? *word++ : 0;
	record->data = head->flags & LX_HAS_DATA ? *word++ : 0;
	record->id = head->flags & LX_HAS_ID ? *word++ : 0;
	record->clock = head->flags & LX_HAS_TIME ? *word++ : 0;
	record->remaining = head->flags & LX_HAS_TIME ? *word++ : 0;
	record->body = (const uint8_t *) word;
	record->size = head->size - 8 * lx_record_words(head->flags);
	return span;
}

/* Takes size bytes off the front of the body; NULL if it is too short. */
static inline const void *lx_record_take(struct lx_record *record, size_t size)
{
	if (record->size < size)
		return NULL;
	record->body += size;
	record->size -= size;
	return record->body - size;
}

/* The offer that is the whole body, or NULL if it is malformed. */
static inline const struct lx_offer *
lx_record_offer(const struct lx_record *record)
{
	const struct lx_offer *offer = (const struct lx_offer *) record->body;

	if (!record->id || record->size < sizeof(*offer) || record->size % 8 ||
	    record->size > sizeof(*offer) + 8 * LX_KEY_SLOTS ||
	    offer->len > LX_MAX_MESSAGE || offer->window_len > offer->len ||
	    offer->window_offset > offer->len - offer->window_len)
		return NULL;
	return offer;
}

/* The length of a checked record's payload, whether it is here or offered. */
static inline size_t lx_record_payload(const struct lx_record *record)
{
	if (record->flags & LX_OFFERED)
		return ((const struct lx_offer *) record->body)->len;
	return record->size;
}

#endif
