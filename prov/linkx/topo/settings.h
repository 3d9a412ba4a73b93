/* The FI_LINKX_ variables. */
#ifndef LX_SETTINGS_H
#define LX_SETTINGS_H

#include "linkx/core/limits.h"

struct lx_settings {
	struct lx_limits limits;
	/* As typed, and owned by the environment. NULL where unset. */
	const char *prov_links;
	bool near_only;
	bool dump_stats;
	size_t auth_key_size;
	uint8_t auth_key[LX_MAX_AUTH_KEY];
};

/* Tells libfabric of them, and warns of mistyped ones. Once is enough. */
void lx_settings_define(void);

/* Reads them afresh. A bad one is logged by name, and gives -FI_EINVAL. */
int lx_settings_read(struct lx_settings *settings);

#endif
