/* From what was asked for and what the host has, to rails. */
#ifndef LX_CHOOSE_H
#define LX_CHOOSE_H

#include "linkx/rail/spec.h"
#include "linkx/topo/grammar.h"
#include "linkx/topo/host.h"

/* Why the interface has no rail of the kind unless it is named, or NULL. */
const char *lx_iface_objection(const struct lx_iface *iface,
			       enum lx_rail_kind kind);

/* The links setting that an unset one stands for. */
const char *lx_default_links(const struct lx_host *host);

/* The rails that the recipe asks for, not yet ordered and with no standby. */
int lx_link_choose(struct lx_link *link, const struct lx_recipe *recipe,
		   const struct lx_host *host, struct lx_problem *problem);

/* The rail of that kind on that IP address, or NULL. */
const struct lx_rail_spec *lx_link_find(const struct lx_link *link,
					enum lx_rail_kind kind,
					const struct lx_netaddr *addr);

/* Appends the rail unless it is there. Returns -FI_ETOOSMALL when full. */
int lx_link_add(struct lx_link *link, const struct lx_rail_spec *rail);

struct lx_rail_spec lx_rail_on(const struct lx_iface *iface,
			       enum lx_rail_kind kind,
			       const struct lx_netaddr *addr);

#endif
