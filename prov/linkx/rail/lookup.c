#include "linkx/rail/lookup.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_errno.h>

#include "base/log.h"
#include "linkx/rail/spec.h"

#define RXM "ofi_rxm"

/* The provider under rxm, for the kinds that have one. */
static const char *const cores[LX_RAIL_KINDS] = {
	[LX_RAIL_VERBS] = "verbs",
	[LX_RAIL_RXM] = "tcp",
};

#define DEFAULT_UNIVERSE_SIZE 1024
/* Each is a buffer of 17 KiB, and over tcp rxm would take 4,096. */
#define SHARED_RECEIVES 256

static _Thread_local const char *standing_in_for;
static _Thread_local size_t longest_cq;

static bool is_listed(const struct fi_info *list, const char *provider)
{
	for (; list; list = list->next)
		if (!strcmp(list->fabric_attr->prov_name, provider))
			return true;
	return false;
}

bool lx_lookup_has_provider(enum lx_rail_kind kind)
{
	struct fi_info *all;
	bool found;

	if (fi_getinfo(LX_RAIL_API, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &all))
		return false;
	if (cores[kind])
		found = is_listed(all, cores[kind]) && is_listed(all, RXM);
	else
		found = is_listed(all, lx_provider_name(kind));
	fi_freeinfo(all);
	return found;
}

static bool answers(const struct fi_info *entry, const struct fi_info *hints)
{
	const char *domain =
		hints->domain_attr ? hints->domain_attr->name : NULL;

	if (strcmp(entry->fabric_attr->prov_name,
		   hints->fabric_attr->prov_name))
		return false;
	return !domain || !strcmp(entry->domain_attr->name, domain);
}

/* libfabric does not filter the answers to a hidden query by name. */
static int get_hidden(uint32_t version, const char *node, const char *service,
		      uint64_t flags, const struct fi_info *hints,
		      struct fi_info **info)
{
	struct fi_info **next = info, *entry;
	int ret;

	ret = fi_getinfo(version, node, service, flags | OFI_GETINFO_HIDDEN,
			 hints, info);
	if (ret)
		return ret;
	while ((entry = *next)) {
		if (answers(entry, hints)) {
			next = &entry->next;
			continue;
		}
		*next = entry->next;
		entry->next = NULL;
		fi_freeinfo(entry);
	}
	return *info ? 0 : -FI_ENODATA;
}

static int rename_provider(struct fi_info *list, const char *name)
{
	for (; list; list = list->next) {
		free(list->fabric_attr->prov_name);
		list->fabric_attr->prov_name = name ? strdup(name) : NULL;
		if (name && !list->fabric_attr->prov_name)
			return -FI_ENOMEM;
	}
	return 0;
}

/*
 * Makes rxm ask linkx for its core. The real core is named too, as excluded,
 * since rxm chooses its defaults by finding that name in the string.
 */
static int route_through_linkx(struct fi_info **info, const char *core)
{
	char name[64];
	int ret;

	snprintf(name, sizeof(name), "%s;^%s;" RXM, lx_prov.name, core);
	ret = rename_provider(*info, name);
	if (ret) {
		fi_freeinfo(*info);
		*info = NULL;
	}
	return ret;
}

int lx_lookup(enum lx_rail_kind kind, struct fi_info *hints,
	      struct fi_info **info)
{
	int ret;

	*info = NULL;
	hints->fabric_attr->prov_version = 0;
	ret = rename_provider(hints, lx_provider_name(kind));
	if (!ret)
		ret = get_hidden(LX_RAIL_API, NULL, NULL, 0, hints, info);
	/* Newer versions ignore this hint, which spares a lock on each poll. */
	for (struct fi_info *entry = *info; entry && !ret; entry = entry->next)
		entry->domain_attr->control_progress =
			hints->domain_attr->control_progress ?:
				entry->domain_attr->control_progress;
	if (!ret && cores[kind])
		ret = route_through_linkx(info, cores[kind]);
	return ret;
}

void lx_lookup_enter(enum lx_rail_kind kind, size_t max_cqe)
{
	longest_cq = max_cqe ?: SIZE_MAX;
	standing_in_for = cores[kind];
}

void lx_lookup_leave(void)
{
	standing_in_for = NULL;
}

bool lx_lookup_active(void)
{
	return standing_in_for != NULL;
}

static struct fi_fabric_attr
addressed_to_core(const struct fi_fabric_attr *attr)
{
	struct fi_fabric_attr copy = *attr;

	copy.prov_name = (char *) standing_in_for;
	copy.prov_version = 0;
	return copy;
}

/*
 * With a receive queue for each connection, rxm crashes if a message arrives
 * while it closes one. Its CQ holds the send queues of a universe of peers.
 */
static void fit_queues(struct fi_info *list)
{
	size_t universe = DEFAULT_UNIVERSE_SIZE, shared, each;

	fi_param_get_size_t(NULL, "universe_size", &universe);
	shared = MIN(SHARED_RECEIVES, longest_cq / 2);
	each = MAX((longest_cq - shared) / MAX(universe, 1), 1);
	for (; list; list = list->next) {
		list->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
		list->rx_attr->size = shared;
		list->tx_attr->size = MIN(list->tx_attr->size, each);
	}
}

int lx_lookup_getinfo(uint32_t version, const char *node, const char *service,
		      uint64_t flags, const struct fi_info *hints,
		      struct fi_info **info)
{
	struct fi_fabric_attr fabric_attr;
	struct fi_info core_hints;
	int ret;

	if (!(flags & OFI_CORE_PROV_ONLY) || (flags & OFI_GETINFO_HIDDEN) ||
	    !hints || !hints->fabric_attr)
		return -FI_ENODATA;
	fabric_attr = addressed_to_core(hints->fabric_attr);
	core_hints = *hints;
	core_hints.fabric_attr = &fabric_attr;
	ret = get_hidden(version, node, service, flags, &core_hints, info);
	if (ret)
		return ret;
	fit_queues(*info);
	/* libfabric fills in our name, which brings fi_fabric back here. */
	return rename_provider(*info, NULL);
}

int lx_lookup_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric,
		     void *context)
{
	struct fi_fabric_attr core_attr = addressed_to_core(attr);

	return fi_fabric(&core_attr, fabric, context);
}
