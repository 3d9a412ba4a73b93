#include "linkx/topo/settings.h"

#include <ctype.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include <rdma/fi_errno.h>

#include "base/log.h"
#include "linkx/topo/problem.h"
#include "linkx/topo/value.h"

#define PREFIX "FI_LINKX_"
#define PREFIX_LENGTH (sizeof(PREFIX) - 1)
#define MAX_NAME_LENGTH 32

#define OFF "off none never no false disable disabled"
#define FOREVER "forever infinite infinity inf unlimited"

enum setting_type {
	LINKS,
	TIMEOUT,
	LINGER,
	AGE,
	SIZE,
	SWITCH,
	SECRET,
};

struct setting {
	const char *variable;
	const char *param; /* libfabric's name for it */
	enum setting_type type;
	size_t offset;
	const char *fallback;
	const char *help;
};

#define AT(field) offsetof(struct lx_settings, field)

static const struct setting table[] = {
	{ PREFIX "PROV_LINKS", "prov_links", LINKS, AT(prov_links), NULL,
	  "The rails to link, as in shm+tcp:eth0,eth1. Providers take names, "
	  "patterns (eth*), subnets (10.1.0.0/16) and exclusions (^eth2), and "
	  "| separates links. By default shm and every usable interface" },
	{ PREFIX "TIMEOUT", "timeout", TIMEOUT, AT(limits.timeout), "off",
	  "How long a transmit operation or a matched receive may take, as in "
	  "300ms" },
	{ PREFIX "RECV_TIMEOUT", "recv_timeout", TIMEOUT,
	  AT(limits.recv_timeout), "off",
	  "How long a receive may stay unmatched" },
	{ PREFIX "PEER_TIMEOUT", "peer_timeout", TIMEOUT,
	  AT(limits.peer_timeout), "30s",
	  "How long a peer's host may be silent on every rail before the "
	  "peer's operations fail" },
	{ PREFIX "LINGER", "linger", LINGER, AT(limits.linger), "5s",
	  "How long closing an endpoint waits for peers to acknowledge what "
	  "was sent" },
	{ PREFIX "UNEXPECTED_AGE", "unexpected_age", AGE,
	  AT(limits.unexpected_age), "off",
	  "How long a message may stay unmatched before it is dropped; 0 drops "
	  "it at once" },
	{ PREFIX "UNEXPECTED_BYTES", "unexpected_bytes", SIZE,
	  AT(limits.unexpected_bytes), "64M",
	  "How much payload of unmatched messages an endpoint buffers before "
	  "senders must hold theirs" },
	{ PREFIX "FINISH_MATCHED", "finish_matched", SWITCH,
	  AT(limits.finish_matched), NULL,
	  "Let a tagged receive that has matched finish although it is "
	  "cancelled. By default on in a process that has loaded MPI" },
	{ PREFIX "NEAR_ONLY", "near_only", SWITCH, AT(near_only), "off",
	  "Use only the rails that are nearest to the process's CPUs" },
	{ PREFIX "DUMP_STATS", "dump_stats", SWITCH, AT(dump_stats), "off",
	  "Print an endpoint's counters when it is closed" },
	{ PREFIX "AUTH_KEY", "auth_key", SECRET, AT(auth_key), NULL,
	  "A secret that peers must share, for endpoints that have no auth_key "
	  "of their own" },
};

static const char *parse_limit(const char *text, enum setting_type type,
			       uint64_t *limit)
{
	const char *wrong;

	if (type == LINGER && lx_is_word(text, OFF))
		return "is ambiguous: say 0 for no wait, or forever";
	if (lx_is_word(text, OFF " " FOREVER)) {
		*limit = NEVER;
		return NULL;
	}
	wrong = lx_parse_time(text, limit);
	if (!wrong && type == TIMEOUT && !*limit)
		return "is ambiguous: say off, or a time above zero";
	return wrong;
}

static const char *parse_secret(const char *text, struct lx_settings *settings)
{
	size_t size = strlen(text);

	if (size > sizeof(settings->auth_key))
		return "is longer than 256 bytes";
	memcpy(settings->auth_key, text, size);
	settings->auth_key_size = size;
	return NULL;
}

static const char *parse(const struct setting *setting, const char *text,
			 struct lx_settings *settings)
{
	void *field = (char *) settings + setting->offset;

	switch (setting->type) {
	case SIZE:
		return lx_parse_size(text, field);
	case SWITCH:
		return lx_parse_switch(text, field);
	case SECRET:
		return parse_secret(text, settings);
	default:
		return parse_limit(text, setting->type, field);
	}
}

/* fi_param_get also reads libfabric.conf, but would log a secret. */
static const char *typed_value(const struct setting *setting)
{
	char *value;

	if (setting->type != SECRET &&
	    !fi_param_get_str(&lx_prov, setting->param, &value))
		return value;
	return getenv(setting->variable);
}

static int refuse(const struct setting *setting, const char *text,
		  const char *wrong)
{
	struct lx_problem problem;
	int ret;

	ret = lx_problem_set(&problem, "%s: '%.80s' %s", setting->variable,
			     setting->type == SECRET ? "..." : text, wrong);
	lx_problem_report(&problem);
	return ret;
}

/* An empty value is an unset one. */
static int read_setting(const struct setting *setting,
			struct lx_settings *settings)
{
	const char *typed = typed_value(setting), *text, *wrong = NULL;
	char *copy = strdup(typed ? typed : "");
	int ret;

	if (!copy)
		return -FI_ENOMEM;
	text = lx_trim(copy, setting->type == SECRET ? "" : ",;");
	if (!*text)
		text = setting->fallback;
	if (text && setting->type == LINKS)
		settings->prov_links = typed;
	else if (text)
		wrong = parse(setting, text, settings);
	ret = wrong ? refuse(setting, text, wrong) : 0;
	free(copy);
	return ret;
}

static int is_mpi(struct dl_phdr_info *library, size_t size, void *unused)
{
	return !strncmp(basename(library->dlpi_name), "libmpi",
			strlen("libmpi"));
}

int lx_settings_read(struct lx_settings *settings)
{
	int ret = 0;

	memset(settings, 0, sizeof(*settings));
	/* MPI takes a cancelled receive to have consumed no message. */
	settings->limits.finish_matched = dl_iterate_phdr(is_mpi, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(table) && !ret; i++)
		ret = read_setting(&table[i], settings);
	return ret;
}

/* Levenshtein's, blind to letter case. */
static size_t edit_distance(const char *typed, size_t length, const char *name)
{
	size_t row[MAX_NAME_LENGTH + 1], width = strnlen(name, MAX_NAME_LENGTH);

	for (size_t j = 0; j <= width; j++)
		row[j] = j;
	for (size_t i = 0; i < length; i++) {
		int letter = toupper((unsigned char) typed[i]);
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= width; j++) {
			size_t replace = diagonal + (letter != name[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[width];
}

static const char *nearest_variable(const char *typed, size_t length)
{
	const char *nearest = table[0].variable;

	for (size_t i = 1; i < ARRAY_SIZE(table); i++)
		if (edit_distance(typed, length, table[i].variable) <
		    edit_distance(typed, length, nearest))
			nearest = table[i].variable;
	return nearest;
}

static void warn_if_mistyped(const char *assignment)
{
	size_t length = strcspn(assignment, "=");
	struct lx_problem problem;
	const char *nearest;

	if (strncasecmp(assignment, PREFIX, PREFIX_LENGTH))
		return;
	nearest = nearest_variable(assignment, length);
	if (length == strlen(nearest) && !memcmp(assignment, nearest, length))
		return;
	lx_problem_set(
		&problem,
		"%.*s is not a setting and has no effect; the nearest is %s",
		(int) MIN(length, 80), assignment, nearest);
	lx_problem_report(&problem);
}

void lx_settings_define(void)
{
	/* libfabric starts the library once for each name that it goes by. */
	static bool defined;

	if (defined)
		return;
	defined = true;
	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		const char *fallback = table[i].fallback;

		fi_param_define(&lx_prov, table[i].param, FI_PARAM_STRING,
				fallback ? "%s (default: %s)" : "%s%s",
				table[i].help, fallback ? fallback : "");
	}
	for (char **assignment = environ; assignment && *assignment;
	     assignment++)
		warn_if_mistyped(*assignment);
}
