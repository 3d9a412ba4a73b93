/*
 * An entry's domain is named either after its link, in the links grammar, or
 * after the interface of its source address.
 */
#include "linkx/api/info.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <rdma/fi_errno.h>

#include "base/log.h"
#include "linkx/api/ends.h"
#include "linkx/api/attributes.h"
#include "linkx/rail/lookup.h"
#include "linkx/topo/contact.h"
#include "linkx/topo/links.h"

struct query {
	struct fi_info *offer;
	struct lx_ends ends;
	struct lx_links links;
	struct fi_info *entries, **tail;
	struct lx_problem problem; /* the last reason to refuse */
};

/*
 * The first link with a rail there. Any other interface joins the first link.
 */
static const struct lx_named_link *link_of_iface(const struct lx_links *links,
						 const char *iface)
{
	for (size_t i = 0; i < links->count; i++)
		if (lx_link_uses(&links->all[i].link, iface))
			return &links->all[i];
	return &links->all[0];
}

static int place_source(struct query *query, struct lx_link *link,
			const char *iface, struct lx_netaddr *addr)
{
	struct lx_source source = { .iface = iface,
				    .addr = query->ends.source };
	int ret;

	if (!query->ends.native)
		source.toward = query->ends.destination.contacts[0];
	ret = lx_link_set_source(link, &query->links.host, &source,
				 &query->problem);
	*addr = source.addr;
	return ret;
}

/* Adds nothing if the link cannot have the source that is asked for. */
static int add_entry(struct query *query, const struct lx_named_link *named,
		     const char *iface)
{
	struct lx_link link = named->link;
	struct lx_ends ends = query->ends;
	struct fi_info *entry;

	if (place_source(query, &link, iface, &ends.source))
		return 0;
	entry = fi_dupinfo(query->offer);
	if (!entry)
		return -FI_ENOMEM;
	*query->tail = entry;
	query->tail = &entry->next;
	entry->domain_attr->name = strdup(iface ? iface : named->name);
	if (!entry->domain_attr->name)
		return -FI_ENOMEM;
	return lx_ends_write(&ends, entry);
}

static int add_iface_entry(struct query *query, const char *iface)
{
	return add_entry(query, link_of_iface(&query->links, iface), iface);
}

static int add_named_entry(struct query *query, const char *domain)
{
	const struct lx_links *links = &query->links;

	for (size_t i = 0; i < links->count; i++)
		if (!strcasecmp(links->all[i].name, domain))
			return add_entry(query, &links->all[i], NULL);
	if (lx_link_uses(&link_of_iface(links, domain)->link, domain) ||
	    !lx_netaddr_is_wildcard(&query->ends.source))
		return add_iface_entry(query, domain);
	lx_problem_set(
		&query->problem,
		"the domain '%s' is neither a link nor an interface of one",
		domain);
	return 0;
}

static bool has_entry(const struct query *query, const char *domain)
{
	for (struct fi_info *entry = query->entries; entry; entry = entry->next)
		if (!strcmp(entry->domain_attr->name, domain))
			return true;
	return false;
}

/* The best source comes first, be it a rail of the link or an addition. */
static int add_entry_per_iface(struct query *query, struct lx_link link)
{
	struct lx_netaddr source;
	int ret = 0;

	if (place_source(query, &link, NULL, &source))
		return 0;
	for (size_t i = 0; i < link.count && !ret; i++) {
		struct lx_rail_spec *rail = &link.rails[i];

		if (rail->kind == LX_RAIL_TCP && !has_entry(query, rail->iface))
			ret = add_iface_entry(query, rail->iface);
	}
	return ret;
}

static int add_entries(struct query *query, bool as_sockets,
		       const struct fi_info *hints)
{
	const struct lx_links *links = &query->links;
	int ret = 0;

	if (hints && hints->domain_attr && hints->domain_attr->name)
		return add_named_entry(query, hints->domain_attr->name);
	for (size_t i = 0; i < links->count && !ret; i++)
		ret = as_sockets ?
			      add_entry_per_iface(query, links->all[i].link) :
			      add_entry(query, &links->all[i], NULL);
	return ret;
}

static int refuse(const struct query *query)
{
	LX_INFO("no entry suits the hints: %s\n", query->problem.text);
	return -FI_ENODATA;
}

static int answer(struct query *query, bool as_sockets,
		  const struct fi_info *hints, struct fi_info **info)
{
	int ret = lx_links_load(&query->links, NULL);

	if (ret)
		return ret;
	query->ends.native &= !as_sockets;
	query->tail = &query->entries;
	ret = add_entries(query, as_sockets, hints);
	lx_links_free(&query->links);
	if (ret) {
		fi_freeinfo(query->entries);
		return ret;
	}
	*info = query->entries;
	return *info ? 0 : refuse(query);
}

int lx_getinfo(bool as_sockets, uint32_t version, const char *node,
	       const char *service, uint64_t flags, const struct fi_info *hints,
	       struct fi_info **info)
{
	struct query query = { 0 };
	int ret;

	*info = NULL;
	/* linkx is no core for rxm to lie on, and no rail of its own. */
	if (flags & (OFI_CORE_PROV_ONLY | OFI_GETINFO_HIDDEN))
		return -FI_ENODATA;
	ret = lx_attributes(as_sockets, version, hints, &query.offer,
			    &query.problem);
	if (!ret)
		ret = lx_ends_read(&query.ends, node, service, flags, hints,
				   &query.problem);
	if (!ret)
		ret = answer(&query, as_sockets, hints, info);
	else if (ret == -FI_EINVAL)
		ret = refuse(&query);
	fi_freeinfo(query.offer);
	return ret;
}

static bool names_link(const char *domain)
{
	struct lx_recipe *recipes;
	struct lx_problem ignored;
	int count = lx_recipes_parse(domain, &recipes, &ignored);

	free(recipes);
	return count == 1;
}

static int find_link(struct query *query, const char *domain,
		     struct lx_link *link)
{
	const char *iface = domain && !names_link(domain) ? domain : NULL;
	struct lx_netaddr source;
	int ret;

	ret = lx_links_load(&query->links, iface ? NULL : domain);
	if (ret)
		return ret;
	*link = link_of_iface(&query->links, iface ? iface : "")->link;
	ret = place_source(query, link, iface, &source);
	if (ret)
		lx_problem_report(&query->problem);
	lx_links_free(&query->links);
	return ret ? -FI_EADDRNOTAVAIL : 0;
}

int lx_info_link(const struct fi_info *info, struct lx_link *link)
{
	struct query query = { 0 };
	int ret;

	ret = lx_ends_read(&query.ends, NULL, NULL, 0, info, &query.problem);
	if (ret) {
		lx_problem_report(&query.problem);
		return ret;
	}
	return find_link(&query,
			 info->domain_attr ? info->domain_attr->name : NULL,
			 link);
}
