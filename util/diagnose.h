/* Names the mistakes that lie behind what route and bench observe. */
#ifndef DIAGNOSE_H
#define DIAGNOSE_H

#include <netdb.h>

#include "linkx/core/address.h"
#include "session.h"
#include "tool.h"

struct route {
	const struct options *options;
	struct lx_netaddr addr; /* of the host */
	char ip[NI_MAXHOST];
	json_t *ours, *theirs; /* links */
	json_t *result;
};

/* A small read from the host, or over one lane, failed with err. */
void diagnose_contact(struct route *route, const json_t *lane, int err,
		      const char *error);
/* Small reads worked, but a large one failed. lane may be NULL. */
void diagnose_stall(struct route *route, const json_t *lane, const char *error);
/* Another lane had to stand in for this one. */
void diagnose_detour(struct route *route, const json_t *lane);
/* Says why each lane exists, and compares the two hosts' rails. */
void diagnose_rails(struct route *route);

#endif
