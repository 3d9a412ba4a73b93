#include "linkx/topo/choose.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include <rdma/fi_errno.h>

struct chooser {
	struct lx_link *link;
	const struct lx_recipe *recipe;
	const struct lx_host *host;
	struct lx_problem *problem;
	bool one_family; /* for each interface, IPv4 if it has that */
};

/* A link-local IPv6 address means nothing without the peer's own scope. */
static bool can_carry_rail(const struct lx_netaddr *addr)
{
	return addr->family == 4 || (addr->ip[0] & 0xe0) == 0x20 ||
	       (addr->ip[0] & 0xfe) == 0xfc;
}

static bool is_routable(const struct lx_netaddr *addr)
{
	return can_carry_rail(addr) &&
	       !(addr->family == 4 && addr->ip[0] == 169 && addr->ip[1] == 254);
}

static bool has_address(const struct lx_iface *iface,
			bool (*test)(const struct lx_netaddr *))
{
	for (size_t i = 0; i < iface->count; i++)
		if (test(&iface->addrs[i]))
			return true;
	return false;
}

/* What not even naming the interface overcomes. */
static const char *obstacle(const struct lx_iface *iface,
			    enum lx_rail_kind kind)
{
	if (kind == LX_RAIL_VERBS && !*iface->rdma.device)
		return "it has no RDMA port";
	if (!iface->count)
		return iface->up ? "it has no IP address" : "it is down";
	if (!has_address(iface, can_carry_rail))
		return "it has only link-local addresses";
	return NULL;
}

const char *lx_iface_objection(const struct lx_iface *iface,
			       enum lx_rail_kind kind)
{
	if (obstacle(iface, kind))
		return obstacle(iface, kind);
	if (!iface->up)
		return "it is down";
	if (iface->loopback)
		return "it is the loopback interface";
	if (!has_address(iface, is_routable))
		return "it has only link-local addresses";
	if (iface->dead_end)
		return "it is a bridge with no physical port";
	if (kind == LX_RAIL_VERBS && !iface->rdma.active)
		return "its RDMA port is not active";
	return NULL;
}

static bool has_usable_iface(const struct lx_host *host, enum lx_rail_kind kind)
{
	for (size_t i = 0; i < host->count; i++)
		if (!lx_iface_objection(&host->ifaces[i], kind))
			return true;
	return false;
}

const char *lx_default_links(const struct lx_host *host)
{
	bool verbs = host->has_provider[LX_RAIL_VERBS] &&
		     has_usable_iface(host, LX_RAIL_VERBS);

	return verbs ? "shm+verbs+tcp" : "shm+tcp";
}

const struct lx_rail_spec *lx_link_find(const struct lx_link *link,
					enum lx_rail_kind kind,
					const struct lx_netaddr *addr)
{
	for (size_t i = 0; i < link->count; i++)
		if (link->rails[i].kind == kind &&
		    lx_netaddr_same_ip(&link->rails[i].addr, addr))
			return &link->rails[i];
	return NULL;
}

int lx_link_add(struct lx_link *link, const struct lx_rail_spec *rail)
{
	if (lx_link_find(link, rail->kind, &rail->addr))
		return 0;
	if (link->count == LX_MAX_RAILS)
		return -FI_ETOOSMALL;
	link->rails[link->count++] = *rail;
	return 0;
}

struct lx_rail_spec lx_rail_on(const struct lx_iface *iface,
			       enum lx_rail_kind kind,
			       const struct lx_netaddr *addr)
{
	struct lx_rail_spec rail = { .kind = kind,
				     .addr = *addr,
				     .speed = iface->speed };

	memcpy(rail.iface, iface->name, sizeof(rail.iface));
	if (kind == LX_RAIL_VERBS) {
		memcpy(rail.device, iface->rdma.device, sizeof(rail.device));
		rail.max_cqe = iface->rdma.max_cqe;
		rail.max_wr = iface->rdma.max_wr;
		rail.speed = iface->rdma.speed;
	}
	return rail;
}

/* For verbs, an interface also goes by its device, and by device:port. */
static bool goes_by(const struct lx_iface *iface,
		    const struct lx_selector *selector, int flags)
{
	const struct lx_rdma_port *rdma = &iface->rdma;
	char port[sizeof(rdma->device) + 16];

	if (!fnmatch(selector->text, iface->name, flags))
		return true;
	if (selector->kind != LX_RAIL_VERBS || !*rdma->device)
		return false;
	snprintf(port, sizeof(port), "%s:%u", rdma->device, rdma->number);
	return !fnmatch(selector->text, rdma->device, flags) ||
	       !fnmatch(selector->text, port, flags);
}

/* Letter case counts only where it tells this host's interfaces apart. */
static bool name_matches(const struct lx_host *host,
			 const struct lx_selector *selector,
			 const struct lx_iface *iface)
{
	if (!goes_by(iface, selector, FNM_CASEFOLD))
		return false;
	for (size_t i = 0; i < host->count; i++)
		if (goes_by(&host->ifaces[i], selector, 0))
			return goes_by(iface, selector, 0);
	return true;
}

static bool matches(const struct lx_host *host,
		    const struct lx_selector *selector,
		    const struct lx_iface *iface, const struct lx_netaddr *addr)
{
	switch (selector->type) {
	case LX_SELECT_ALL:
		return true;
	case LX_SELECT_ADDRESS:
		return lx_netaddr_same_ip(&selector->net, addr);
	case LX_SELECT_SUBNET:
		if (!selector->net.prefix)
			return selector->net.family == addr->family;
		return lx_netaddr_within(&selector->net, addr);
	default:
		return name_matches(host, selector, iface);
	}
}

static bool is_excluded(const struct chooser *chooser, enum lx_rail_kind kind,
			const struct lx_iface *iface,
			const struct lx_netaddr *addr)
{
	for (size_t i = 0; i < chooser->recipe->count; i++) {
		const struct lx_selector *other =
			&chooser->recipe->selectors[i];

		if (other->excludes && other->kind == kind &&
		    matches(chooser->host, other, iface, addr))
			return true;
	}
	return false;
}

static bool is_named(const struct lx_selector *selector)
{
	return selector->type == LX_SELECT_NAME ||
	       selector->type == LX_SELECT_ADDRESS;
}

static const char *objection_to(const struct chooser *chooser,
				const struct lx_selector *selector,
				const struct lx_iface *iface)
{
	bool last_resort = selector->type == LX_SELECT_ALL && iface->loopback &&
			   !has_usable_iface(chooser->host, selector->kind);

	if (is_named(selector) || last_resort)
		return obstacle(iface, selector->kind);
	return lx_iface_objection(iface, selector->kind);
}

/* The first routable address that is asked for, or else a named link-local. */
static const struct lx_netaddr *pick_address(const struct chooser *chooser,
					     const struct lx_selector *selector,
					     const struct lx_iface *iface,
					     uint8_t family)
{
	const struct lx_netaddr *link_local = NULL;

	for (size_t i = 0; i < iface->count; i++) {
		const struct lx_netaddr *addr = &iface->addrs[i];

		if (addr->family != family || !can_carry_rail(addr) ||
		    !matches(chooser->host, selector, iface, addr) ||
		    is_excluded(chooser, selector->kind, iface, addr))
			continue;
		if (is_routable(addr))
			return addr;
		if (!link_local && is_named(selector))
			link_local = addr;
	}
	return link_local;
}

/* Returns how many rails the selector asks for on the interface. */
static int add_rails_on(struct chooser *chooser,
			const struct lx_selector *selector,
			const struct lx_iface *iface)
{
	int count = 0;

	if (objection_to(chooser, selector, iface))
		return 0;
	for (uint8_t family = 4; family <= 6; family += 2) {
		const struct lx_netaddr *addr =
			pick_address(chooser, selector, iface, family);
		struct lx_rail_spec rail;

		if (!addr || (count && chooser->one_family))
			continue;
		rail = lx_rail_on(iface, selector->kind, addr);
		if (lx_link_add(chooser->link, &rail))
			return -FI_ETOOSMALL;
		count++;
	}
	return count;
}

static const struct lx_iface *first_match(const struct lx_host *host,
					  const struct lx_selector *selector)
{
	static const struct lx_netaddr none;

	for (size_t i = 0; i < host->count; i++) {
		const struct lx_iface *iface = &host->ifaces[i];

		if (matches(host, selector, iface, &none))
			return iface;
		for (size_t j = 0; j < iface->count; j++)
			if (matches(host, selector, iface, &iface->addrs[j]))
				return iface;
	}
	return NULL;
}

static int explain_absence(const struct chooser *chooser,
			   const struct lx_selector *selector)
{
	const struct lx_iface *iface = first_match(chooser->host, selector);
	const char *provider = lx_provider_name(selector->kind), *why;
	const char *wanted = selector->kind == LX_RAIL_VERBS ?
				     "RDMA port with an IP address" :
				     "interface";

	if (selector->type == LX_SELECT_ALL)
		return lx_problem_set(chooser->problem,
				      "no usable %s is left for %s", wanted,
				      provider);
	if (!iface)
		return lx_problem_set(
			chooser->problem,
			"%s: this host has no %s that matches '%s'", provider,
			wanted, selector->text);
	why = objection_to(chooser, selector, iface);
	return lx_problem_set(
		chooser->problem, "%s: '%s' gives no rail on %s: %s", provider,
		selector->text, iface->name,
		why ? why : "its address is excluded or link-local");
}

static int add_selected(struct chooser *chooser,
			const struct lx_selector *selector)
{
	static const struct lx_rail_spec shm = { .kind = LX_RAIL_SHM };
	const struct lx_host *host = chooser->host;
	bool found = false;

	if (!host->has_provider[selector->kind])
		return lx_problem_set(
			chooser->problem,
			"the provider %s is missing from this build of libfabric or linkx",
			lx_provider_name(selector->kind));
	if (selector->kind == LX_RAIL_SHM)
		return lx_link_add(chooser->link, &shm);
	for (size_t i = 0; i < host->count; i++) {
		int count = add_rails_on(chooser, selector, &host->ifaces[i]);

		if (count < 0)
			return count;
		found |= count > 0;
	}
	return found ? 0 : explain_absence(chooser, selector);
}

static int add_all_selected(struct chooser *chooser)
{
	const struct lx_recipe *recipe = chooser->recipe;
	int ret = 0;

	memset(chooser->link, 0, sizeof(*chooser->link));
	for (size_t i = 0; i < recipe->count && !ret; i++)
		if (!recipe->selectors[i].excludes)
			ret = add_selected(chooser, &recipe->selectors[i]);
	return ret;
}

int lx_link_choose(struct lx_link *link, const struct lx_recipe *recipe,
		   const struct lx_host *host, struct lx_problem *problem)
{
	struct chooser chooser = { link, recipe, host, problem, false };
	int ret = add_all_selected(&chooser);

	/* A second family adds no bandwidth, so it is the first thing to go. */
	if (ret == -FI_ETOOSMALL) {
		chooser.one_family = true;
		ret = add_all_selected(&chooser);
	}
	return ret;
}
