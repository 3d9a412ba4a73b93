#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "chaos/worker.h"

#define NAME_SIZE 32

/* gcc ships no header for it. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static size_t heap_bytes(void)
{
	struct mallinfo2 info;

	if (__sanitizer_get_current_allocated_bytes)
		return __sanitizer_get_current_allocated_bytes();
	info = mallinfo2();
	return info.uordblks + info.hblkhd;
}

static char *name_note(char name[NAME_SIZE], const char *topic, uint64_t index)
{
	snprintf(name, NAME_SIZE, "%s.%" PRIu64, topic, index);
	return name;
}

/* A reader sees the whole note or none of it. */
static void write_note(const char *topic, const void *bytes, size_t size)
{
	char draft[NAME_SIZE], name[NAME_SIZE];
	FILE *file = fopen(name_note(draft, "draft", self.card.index), "w");

	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, size, file), size);
	MUST(fclose(file));
	MUST(rename(draft, name_note(name, topic, self.card.index)));
}

static bool read_note(const char *name, void *bytes, size_t room)
{
	FILE *file = fopen(name, "r");

	if (!file) {
		assert_int_equal(errno, ENOENT);
		return false;
	}
	assert_true(fread(bytes, 1, room, file) > 0);
	MUST(fclose(file));
	return true;
}

void publish_card(void)
{
	write_note("card", &self.card, sizeof(self.card));
}

bool read_card(uint64_t index, struct card *card)
{
	char name[NAME_SIZE];

	return read_note(name_note(name, "card", index), card, sizeof(*card));
}

bool read_round(uint64_t *round)
{
	char text[32] = "";

	if (!read_note("round", text, sizeof(text) - 1))
		return false;
	*round = strtoull(text, NULL, 10);
	return true;
}

void report_round(uint64_t round)
{
	char text[256];
	int len = snprintf(text, sizeof(text),
			   "%" PRIu64 " %zu %zu %zu %" PRIu64 " %" PRIu64
			   " %" PRIu64 "\n",
			   round, heap_bytes() / KIB, resident_bytes() / KIB,
			   open_descriptors(), self.messages, self.bytes / MIB,
			   self.errors);

	write_note("report", text, len);
}
