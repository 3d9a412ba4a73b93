/* The tcp rails on which an endpoint is first contacted. */
#ifndef LX_CONTACT_H
#define LX_CONTACT_H

#include "linkx/rail/spec.h"
#include "linkx/topo/host.h"
#include "linkx/topo/problem.h"

/* Adds standby rails until every address of the link can be contacted. */
int lx_link_add_standbys(struct lx_link *link, const struct lx_host *host,
			 struct lx_problem *problem);

/* What an application says of its own address. All of it is optional. */
struct lx_source {
	const char *iface;
	struct lx_netaddr addr;	  /* may be a family or a port alone */
	struct lx_netaddr toward; /* a destination */
};

bool lx_netaddr_is_wildcard(const struct lx_netaddr *addr);

/* The interface that has the address, or NULL. */
const struct lx_iface *lx_host_iface_of(const struct lx_host *host,
					const struct lx_netaddr *addr);

/*
 * Makes the source the link's first tcp rail, as a standby if it was no rail,
 * and completes source->addr. The wildcard with a port stays as it is, and
 * gives that port to every tcp rail and to loopback.
 */
int lx_link_set_source(struct lx_link *link, const struct lx_host *host,
		       struct lx_source *source, struct lx_problem *problem);

/* The link's first tcp rail, or NULL. */
const struct lx_rail_spec *lx_link_source(const struct lx_link *link);

#endif
