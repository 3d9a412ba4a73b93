/* Each input is given to each setting in turn. */
#include <stdio.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "linkx/topo/settings.h"

static const char *const names[] = {
	"PROV_LINKS",	    "TIMEOUT",	 "LINGER",   "UNEXPECTED_AGE",
	"UNEXPECTED_BYTES", "NEAR_ONLY", "AUTH_KEY",
};

/* setenv would keep every value that it was ever given. */
static int read_with(char *assignment, struct lx_settings *settings)
{
	char *environment[] = { assignment, NULL }, **saved = environ;
	int ret;

	environ = environment;
	ret = lx_settings_read(settings);
	environ = saved;
	return ret;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lx_settings settings;
	char assignment[1024];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		snprintf(assignment, sizeof(assignment), "FI_LINKX_%s=%.*s",
			 names[i], (int) size, (const char *) data);
		if (read_with(assignment, &settings))
			continue;
		assert(settings.limits.timeout > 0);
		assert(settings.limits.unexpected_bytes != NEVER);
		assert(settings.auth_key_size <= LX_MAX_AUTH_KEY);
	}
	return 0;
}
