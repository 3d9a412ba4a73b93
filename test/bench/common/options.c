#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "measure.h"

enum option_kind {
	FLAG,
	NUMBER,
	TEXT
};

struct option_spec {
	const char *name;
	enum option_kind kind;
	size_t offset;
	const char *help;
};

#define FIELD(name) offsetof(struct options, name)

static const struct option_spec specs[] = {
	{ "--provider", TEXT, FIELD(provider), "exact provider name" },
	{ "--dir", TEXT, FIELD(dir),
	  "empty directory where ranks meet; without it, all are forked" },
	{ "--rank", NUMBER, FIELD(rank), "this process's rank, with --dir" },
	{ "--size", NUMBER, FIELD(size), "bytes a message, as 8 or 4M (8)" },
	{ "--window", NUMBER, FIELD(window), "operations in flight (128)" },
	{ "--count", NUMBER, FIELD(count), "queue depth or addresses (1000)" },
	{ "--senders", NUMBER, FIELD(senders), "ranks that send (1)" },
	{ "--threads", NUMBER, FIELD(threads),
	  "threads on one FI_THREAD_SAFE endpoint" },
	{ "--idle-peers", NUMBER, FIELD(idle_peers),
	  "unused addresses to insert first" },
	{ "--millis", NUMBER, FIELD(millis), "time to measure for (400)" },
	{ "--slices", NUMBER, FIELD(slices),
	  "parts of that time, whose median is taken (9)" },
	{ "--iterations", NUMBER, FIELD(iterations),
	  "fixed work instead of fixed time, for profilers" },
	{ "--untagged", FLAG, FIELD(untagged), "use FI_MSG" },
	{ "--no-inject", FLAG, FIELD(no_inject), "complete every send" },
	{ "--both-ways", FLAG, FIELD(both_ways), "stream in both directions" },
	{ "--blocking", FLAG, FIELD(blocking), "wait in fi_cq_sread" },
	{ "--masked", FLAG, FIELD(masked),
	  "mix in receives that ignore tag bits" },
};

static bool parse_number(const char *text, size_t *number)
{
	static const char units[] = "KMG";
	unsigned long long value;
	const char *unit;
	long shift = 0;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 10);
	if (errno || !isdigit((unsigned char) *text))
		return false;
	if (*end) {
		unit = strchr(units, *end);
		if (!unit || end[1])
			return false;
		shift = 10 * (unit - units + 1);
	}
	*number = value << shift;
	return value <= SIZE_MAX >> shift;
}

static const struct option_spec *find_spec(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		if (!strcmp(specs[i].name, name))
			return &specs[i];
	}
	return NULL;
}

static bool store(struct options *opt, const struct option_spec *spec,
		  const char *value)
{
	void *field = (char *) opt + spec->offset;

	if (spec->kind == FLAG) {
		*(bool *) field = true;
		return true;
	}
	if (!value)
		return false;
	if (spec->kind == NUMBER)
		return parse_number(value, field);
	*(const char **) field = value;
	return true;
}

bool options_parse(struct options *opt, int argc, char **argv)
{
	*opt = (struct options){
		.workload = argv[1],
		.size = 8,
		.window = 128,
		.count = 1000,
		.senders = 1,
		.millis = 400,
		.slices = 9,
	};
	for (int i = 2; i < argc; i++) {
		const struct option_spec *spec = find_spec(argv[i]);

		if (!spec || !store(opt, spec, argv[i + 1])) {
			fprintf(stderr, "bad option or value: %s\n", argv[i]);
			return false;
		}
		i += spec->kind != FLAG;
	}
	if (!opt->window || !opt->count || !opt->senders || !opt->slices) {
		fprintf(stderr, "window, count, senders or slices is 0\n");
		return false;
	}
	return argc > 1;
}

void options_print_help(void)
{
	static const char *const values[] = { "", "N", "TEXT" };

	for (size_t i = 0; i < ARRAY_SIZE(specs); i++)
		fprintf(stderr, "  %-12s %-4s  %s\n", specs[i].name,
			values[specs[i].kind], specs[i].help);
}
