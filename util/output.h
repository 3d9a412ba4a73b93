/* Values on their way into and out of JSON, and into words. */
#ifndef OUTPUT_H
#define OUTPUT_H

#include <jansson.h>

#include "base/util.h"

/* Returned by value, so that several fit in one call of printf. */
struct words {
	char text[32];
};

/* Exits when out of memory. */
void *allocate(size_t size);
/* Returns 0 unless text is a number from 1 to most. */
unsigned long whole_number(const char *text, unsigned long most);

/* Bytes that are not UTF-8 become '?'. */
json_t *json_text(const char *text);
void print_json(const json_t *value);

/* A field that is missing or of another type reads as "", 0 or false. */
const char *text_at(const json_t *object, const char *key);
long long number_at(const json_t *object, const char *key);
bool flag_at(const json_t *object, const char *key);

/* Takes item through the array under the key. */
#define FOR_EACH(item, object, key)                                 \
	for (size_t item##_index = 0;                               \
	     ((item) = json_array_get(json_object_get(object, key), \
				      item##_index));               \
	     item##_index++)

size_t count_at(const json_t *object, const char *key);
/* Takes over the item. */
void append_at(json_t *object, const char *key, json_t *item);

struct words as_bytes(double bytes);
struct words as_rate(double bytes_per_second);
struct words as_time(double nanoseconds);

#endif
