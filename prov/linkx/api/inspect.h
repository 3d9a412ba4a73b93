/*
 * The socket on which a domain's helper thread answers fi_linkx stat: whoever
 * connects is sent the dump of each endpoint.
 *
 * Its file is unlinked at once and kept open, so the only way to it is through
 * /proc/PID/fd. That admits only the process's user, crosses network and mount
 * namespaces, and leaves nothing behind after a kill.
 */
#ifndef LX_INSPECT_H
#define LX_INSPECT_H

#include <poll.h>

#include "linkx/rail/bell.h"

/* How the file's link in /proc/PID/fd begins. */
#define LX_INSPECT_PREFIX LX_SHM_DIRECTORY "/linkx-stat-"

struct lx_domain;

struct lx_inspector {
	int listener, file; /* -1 where there is none */
	uint64_t deaf_until;
};

/* A failure is only logged: the job matters more than the view of it. */
void lx_inspector_open(struct lx_inspector *inspector);
void lx_inspector_close(struct lx_inspector *inspector);
/* What to sleep on. May bring *until forward. */
struct pollfd lx_inspector_watch(const struct lx_inspector *inspector,
				 uint64_t *until);
/* Takes the domain's lock, and never waits for the reader. */
void lx_inspector_answer(struct lx_inspector *inspector,
			 struct lx_domain *domain);

#endif
