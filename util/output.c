#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "tool.h"

void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		errx(STATUS_FAILED, "out of memory");
	return memory;
}

unsigned long whole_number(const char *text, unsigned long most)
{
	unsigned long number = strtoul(text, NULL, 10);

	return text[strspn(text, "0123456789")] || number > most ? 0 : number;
}

json_t *json_text(const char *text)
{
	json_t *string = json_string(text);
	char *ascii;

	if (string)
		return string;
	ascii = allocate(strlen(text) + 1);
	for (size_t i = 0; text[i]; i++)
		ascii[i] = text[i] & 0x80 ? '?' : text[i];
	string = json_string(ascii);
	free(ascii);
	return string;
}

void print_json(const json_t *value)
{
	json_dumpf(value, stdout, 0);
	putchar('\n');
}

const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

long long number_at(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

bool flag_at(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

size_t count_at(const json_t *object, const char *key)
{
	return json_array_size(json_object_get(object, key));
}

void append_at(json_t *object, const char *key, json_t *item)
{
	json_array_append_new(json_object_get(object, key), item);
}

static struct words in_units(double value, const char *const units[4])
{
	struct words words;
	size_t unit = 0;

	for (; value >= 999.5 && unit < 3; unit++)
		value /= 1000;
	snprintf(words.text, sizeof(words.text), "%.*f %s",
		 !unit || value >= 99.95 ? 0 : 1, value, units[unit]);
	return words;
}

struct words as_bytes(double bytes)
{
	return in_units(bytes, (const char *[]){ "B", "kB", "MB", "GB" });
}

struct words as_rate(double bytes_per_second)
{
	return in_units(bytes_per_second,
			(const char *[]){ "B/s", "kB/s", "MB/s", "GB/s" });
}

struct words as_time(double nanoseconds)
{
	return in_units(nanoseconds, (const char *[]){ "ns", "us", "ms", "s" });
}
