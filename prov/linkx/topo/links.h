/* The links that this process has on this host. */
#ifndef LX_LINKS_H
#define LX_LINKS_H

#include "linkx/rail/spec.h"
#include "linkx/topo/grammar.h"
#include "linkx/topo/host.h"

struct lx_named_link {
	char name[LX_LINK_NAME_SIZE]; /* in the grammar */
	struct lx_link asked;	      /* before steering */
	struct lx_link link;
};

struct lx_links {
	struct lx_host host;
	size_t count;
	struct lx_named_link *all;
};

/*
 * Discovers the host, and builds the links in text, or where that is NULL
 * those of the settings. What the user must fix is logged.
 */
int lx_links_load(struct lx_links *links, const char *text);
void lx_links_free(struct lx_links *links);

/* Builds on links->host as it stands. NULL text is the default link. */
int lx_links_build(struct lx_links *links, const char *text, bool near_only,
		   struct lx_problem *problem);

/* One interface's part in a link. */
struct lx_survey {
	size_t count;
	const struct lx_rail_spec *rails[LX_MAX_RAILS];
	const char *reason; /* why it has no rail, or NULL */
};

/* For any of links->host.ifaces. */
void lx_survey(const struct lx_named_link *named, const struct lx_iface *iface,
	       struct lx_survey *survey);

bool lx_link_uses(const struct lx_link *link, const char *iface);

#endif
