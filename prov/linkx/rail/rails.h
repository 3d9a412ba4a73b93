/* All the rails of one endpoint. */
#ifndef LX_RAILS_H
#define LX_RAILS_H

#include "linkx/core/core.h"
#include "linkx/rail/spec.h"

#define LX_MAX_RAIL_FDS (LX_MAX_RAILS + 2)

struct lx_rails {
	struct lx_core *core;
	size_t count;
	struct lx_driver *drivers[LX_MAX_RAILS]; /* tcp's is the last */
	uint64_t timed_at, thorough_at;
	unsigned int untimed; /* polls to go before the clock is read */
	size_t favoured_count;
	struct lx_driver *favoured[LX_MAX_RAILS];
	bool dozed;
	/* A descriptor that is renewed drops out of every epoll set. */
	unsigned int fd_renewals;
	size_t fd_count;
	int fds[LX_MAX_RAIL_FDS];
};

/* Close them even if this fails. */
int lx_rails_open(struct lx_rails *rails, struct lx_core *core,
		  const struct lx_link *link, bool all_required);
void lx_rails_close(struct lx_rails *rails);

/* Sets the core's time, polls the rails and lets the core make progress. */
void lx_rails_progress(struct lx_rails *rails);

/*
 * Prepares to sleep on the descriptors, and returns until when: 0 if there is
 * work to do first. Local peers' packets end the sleep only if asked to.
 */
uint64_t lx_rails_doze(struct lx_rails *rails, bool wake_for_local);

/* In a forked child. */
void lx_rails_disown(struct lx_rails *rails);

/* A fabric of a provider that is always there, to borrow plumbing from. */
int lx_rails_open_fabric(struct fid_fabric **fabric);

#endif
