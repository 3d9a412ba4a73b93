#include "linkx/topo/contact.h"

#include <string.h>
#include <unistd.h>

#include <rdma/fi_errno.h>

#include "linkx/topo/choose.h"

static const struct lx_netaddr loopback4 = { 4, 8, 0, { 127, 0, 0, 1 } };
static const struct lx_netaddr loopback6 = { 6, 128, 0, { [15] = 1 } };

bool lx_netaddr_is_wildcard(const struct lx_netaddr *addr)
{
	return !memcmp(addr->ip, &in6addr_any, sizeof(addr->ip));
}

/* The loopback interface answers to the whole of its subnet. */
static const struct lx_netaddr *own_address(const struct lx_iface *iface,
					    const struct lx_netaddr *addr)
{
	for (size_t i = 0; i < iface->count; i++) {
		const struct lx_netaddr *own = &iface->addrs[i];

		if (lx_netaddr_same_ip(own, addr) ||
		    (iface->loopback && lx_netaddr_within(own, addr)))
			return own;
	}
	return NULL;
}

const struct lx_iface *lx_host_iface_of(const struct lx_host *host,
					const struct lx_netaddr *addr)
{
	for (size_t i = 0; i < host->count; i++)
		if (own_address(&host->ifaces[i], addr))
			return &host->ifaces[i];
	return NULL;
}

const struct lx_rail_spec *lx_link_source(const struct lx_link *link)
{
	for (size_t i = 0; i < link->count; i++)
		if (link->rails[i].kind == LX_RAIL_TCP)
			return &link->rails[i];
	return NULL;
}

static int add_standby(struct lx_link *link, const struct lx_host *host,
		       const struct lx_netaddr *addr, unsigned int distance,
		       struct lx_problem *problem)
{
	const struct lx_iface *iface = lx_host_iface_of(host, addr);
	char text[LX_NETADDR_TEXT];
	struct lx_rail_spec rail;

	if (!iface)
		return lx_problem_set(
			problem, "no interface is up with the address of %s",
			lx_netaddr_text(addr, text));
	rail = lx_rail_on(iface, LX_RAIL_TCP, own_address(iface, addr));
	memcpy(rail.addr.ip, addr->ip, sizeof(addr->ip));
	rail.distance = distance;
	rail.standby = true;
	if (lx_link_add(link, &rail))
		return lx_problem_set(
			problem, "a tcp rail on %s makes more than %d rails",
			iface->name, LX_MAX_RAILS);
	return 0;
}

int lx_link_add_standbys(struct lx_link *link, const struct lx_host *host,
			 struct lx_problem *problem)
{
	int ret = 0;

	if (!host->has_provider[LX_RAIL_TCP])
		return lx_problem_set(
			problem,
			"libfabric lacks the provider tcp, over which peers first meet");
	for (size_t i = 0; i < link->count && !ret; i++) {
		const struct lx_rail_spec *rail = &link->rails[i];

		if (rail->kind == LX_RAIL_VERBS || rail->kind == LX_RAIL_RXM)
			ret = add_standby(link, host, &rail->addr,
					  rail->distance, problem);
	}
	if (!ret && !lx_link_source(link))
		ret = add_standby(link, host, &loopback4, 0, problem);
	return ret;
}

/* Connecting a datagram socket consults the routes and sends nothing. */
static bool route_from(const struct lx_netaddr *toward, struct lx_netaddr *from)
{
	struct sockaddr_storage name;
	socklen_t size = lx_netaddr_to_sockaddr(toward, &name);
	int sock = socket(name.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool found;

	if (sock < 0)
		return false;
	found = !connect(sock, (struct sockaddr *) &name, size) &&
		!getsockname(sock, (struct sockaddr *) &name, &size) &&
		!lx_netaddr_from_sockaddr(from, &name);
	close(sock);
	return found;
}

/* The first tcp rail that suits the source and, if given, is beside addr. */
static const struct lx_rail_spec *find_suitable(const struct lx_link *link,
						const struct lx_source *source,
						const struct lx_netaddr *addr)
{
	for (size_t i = 0; i < link->count; i++) {
		const struct lx_rail_spec *rail = &link->rails[i];
		uint8_t family = source->addr.family;

		if (rail->kind == LX_RAIL_TCP &&
		    (!family || family == rail->addr.family) &&
		    (!source->iface || !strcmp(source->iface, rail->iface)) &&
		    (!addr || lx_netaddr_within(&rail->addr, addr)))
			return rail;
	}
	return NULL;
}

static const struct lx_netaddr *loopback_for(const struct lx_netaddr *addr)
{
	return addr->family == 6 ? &loopback6 : &loopback4;
}

static bool choose_address(const struct lx_link *link,
			   const struct lx_source *source,
			   struct lx_netaddr *addr)
{
	const struct lx_netaddr *toward = &source->toward;
	const struct lx_rail_spec *rail = NULL;

	if (lx_netaddr_is_loopback(toward) && !source->iface) {
		*addr = *loopback_for(toward);
		return true;
	}
	if (toward->family)
		rail = find_suitable(link, source, toward);
	if (toward->family && !rail && route_from(toward, addr))
		rail = find_suitable(link, source, addr);
	if (!rail)
		rail = find_suitable(link, source, NULL);
	if (rail)
		*addr = rail->addr;
	return rail != NULL;
}

/* Returns the rail in its new place. */
static struct lx_rail_spec *move_to_front(struct lx_link *link,
					  const struct lx_netaddr *addr)
{
	size_t first = lx_link_source(link) - link->rails;
	size_t at = lx_link_find(link, LX_RAIL_TCP, addr) - link->rails;
	struct lx_rail_spec rail = link->rails[at];

	memmove(&link->rails[first + 1], &link->rails[first],
		(at - first) * sizeof(rail));
	link->rails[first] = rail;
	return &link->rails[first];
}

/* Loopback is a courtesy: it may be down, or the link full. */
static void listen_everywhere(struct lx_link *link, const struct lx_host *host,
			      const struct lx_netaddr *wildcard)
{
	struct lx_problem ignored;

	add_standby(link, host, loopback_for(wildcard), 0, &ignored);
	for (size_t i = 0; i < link->count; i++)
		if (link->rails[i].kind == LX_RAIL_TCP)
			link->rails[i].addr.port = wildcard->port;
}

int lx_link_set_source(struct lx_link *link, const struct lx_host *host,
		       struct lx_source *source, struct lx_problem *problem)
{
	bool wildcard = lx_netaddr_is_wildcard(&source->addr);
	struct lx_netaddr addr = source->addr;
	struct lx_rail_spec *rail;
	int ret;

	if (wildcard && !choose_address(link, source, &addr))
		return lx_problem_set(
			problem,
			"no tcp rail has that interface and address family");
	ret = add_standby(link, host, &addr, 0, problem);
	if (ret)
		return ret;
	rail = move_to_front(link, &addr);
	if (source->iface && strcmp(source->iface, rail->iface))
		return lx_problem_set(problem,
				      "the source address is on %s, not on %s",
				      rail->iface, source->iface);
	rail->addr.port = source->addr.port;
	source->addr.family = addr.family;
	if (wildcard && source->addr.port)
		listen_everywhere(link, host, &source->addr);
	else
		source->addr = rail->addr;
	return 0;
}
