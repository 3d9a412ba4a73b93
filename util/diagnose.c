#include "diagnose.h"

#include <stdarg.h>
#include <string.h>

#include "linkx/topo/problem.h"

PRINTF_LIKE(4, 5)
static void report(struct route *route, const char *kind, const json_t *lane,
		   const char *format, ...)
{
	struct lx_problem problem;
	char text[sizeof(problem.text)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	/* This keeps the other host's control characters off the terminal. */
	lx_problem_set(&problem, "%s", text);
	append_at(route->result, "problems",
		  json_pack("{ss sO* so}", "kind", kind, "rail",
			    json_object_get(lane, "rail"), "text",
			    json_text(problem.text)));
}

static const json_t *rail_with(const json_t *link, const char *key,
			       const char *value)
{
	const json_t *rail;

	FOR_EACH(rail, link, "rails") {
		if (*value && !strcmp(text_at(rail, key), value))
			return rail;
	}
	return NULL;
}

static bool is_beside_host(const struct route *route, const json_t *rail)
{
	const char *subnet = text_at(rail, "subnet");
	const char *prefix = strchr(subnet, '/');
	struct lx_netaddr addr = route->addr;
	char text[LX_NETADDR_TEXT];

	if (!prefix)
		return false;
	addr.prefix = whole_number(prefix + 1, addr.family == 4 ? 32 : 128);
	return !strcmp(lx_subnet_text(&addr, text), subnet);
}

static bool shares_subnet(const struct route *route)
{
	const json_t *rail;

	FOR_EACH(rail, route->ours, "rails") {
		if (is_beside_host(route, rail))
			return true;
	}
	return lx_netaddr_is_loopback(&route->addr);
}

static void diagnose_silence(struct route *route, const json_t *lane,
			     const char *ip, const char *error)
{
	if (!lane && !shares_subnet(route))
		report(route, "no-shared-subnet", lane,
		       "no shared subnet: no rail here is on the subnet of %s, and no route leads to an answer (%s)",
		       ip, error);
	else
		report(route, "blocked-port", lane,
		       "blocked port: nothing comes back from %s port %s; a firewall drops it, or the rail or the host is down",
		       ip, route->options->port);
}

void diagnose_contact(struct route *route, const json_t *lane, int err,
		      const char *error)
{
	const char *ip = lane ? text_at(lane, "remote_ip") : route->ip;

	switch (-err) {
	case FI_EACCES:
		report(route, "other-key", lane,
		       "another key: FI_LINKX_AUTH_KEY differs between this host and %s",
		       ip);
		break;
	case FI_ENOPROTOOPT:
		report(route, "other-version", lane,
		       "another version: install the same linkx on both hosts (%s)",
		       error);
		break;
	case FI_ECONNREFUSED:
		report(route, "refused", lane,
		       "%s refuses port %s: fi_linkx serve is not running, that address is on none of its rails, or a firewall blocks the port",
		       ip, route->options->port);
		break;
	case FI_EHOSTUNREACH:
		diagnose_silence(route, lane, ip, error);
		break;
	case FI_ETIMEDOUT:
		report(route, "no-answer", lane,
		       "%s does not answer in time: its server may be stopped",
		       ip);
		break;
	default:
		report(route, "failed", lane,
		       "%s port %s does not behave like fi_linkx serve (%s)",
		       ip, route->options->port, error);
	}
}

void diagnose_stall(struct route *route, const json_t *lane, const char *error)
{
	report(route, "stall", lane,
	       "small packets pass but large ones do not: suspect an MTU mismatch on the way, or heavy loss (%s)",
	       error);
}

void diagnose_detour(struct route *route, const json_t *lane)
{
	report(route, "lane-down", lane,
	       "the lane does not come up, and tcp stands in for it");
}

static void diagnose_lane(struct route *route, json_t *lane)
{
	const json_t *ours =
		rail_with(route->ours, "ip", text_at(lane, "local_ip"));
	const json_t *theirs =
		rail_with(route->theirs, "ip", text_at(lane, "remote_ip"));
	const char *reason = "shared subnet";

	if (!strcmp(text_at(lane, "local_ip"), text_at(lane, "remote_ip")))
		reason = *text_at(lane, "local_ip") ? "same host" :
						      "shared memory";
	else if (!ours || !theirs)
		reason = "first contact";
	else if (strcmp(text_at(ours, "subnet"), text_at(theirs, "subnet")))
		reason = "routed";
	json_object_set_new(lane, "reason", json_string(reason));
	if (ours && theirs &&
	    number_at(ours, "mtu") != number_at(theirs, "mtu"))
		report(route, "mtu-mismatch", lane,
		       "MTU mismatch: %s has %lld here, and %s has %lld there",
		       text_at(ours, "interface"), number_at(ours, "mtu"),
		       text_at(theirs, "interface"), number_at(theirs, "mtu"));
}

static bool has_lane(const struct route *route, const char *key,
		     const char *value)
{
	const json_t *lane;

	FOR_EACH(lane, route->result, "lanes") {
		if (!strcmp(text_at(lane, key), value))
			return true;
	}
	return false;
}

/* An interface is in use if any of its addresses is. */
static bool is_idle(const struct route *route, const json_t *link,
		    const json_t *rail)
{
	const char *end = link == route->ours ? "local_ip" : "remote_ip";
	const json_t *other;

	FOR_EACH(other, link, "rails") {
		if (!strcmp(text_at(other, "interface"),
			    text_at(rail, "interface")) &&
		    has_lane(route, end, text_at(other, "ip")))
			return false;
	}
	return *text_at(rail, "interface");
}

/* Hosts may differ, so an idle rail is a mistake only if both have one. */
static void diagnose_idle(struct route *route, const json_t *ours)
{
	const json_t *theirs;

	json_object_set_new(json_object_get(route->result, "unused"),
			    text_at(ours, "interface"),
			    json_string(text_at(ours, "subnet")));
	FOR_EACH(theirs, route->theirs, "rails") {
		if (!is_idle(route, route->theirs, theirs))
			continue;
		report(route, "no-shared-subnet", NULL,
		       "no shared subnet: %s is on %s here and %s is on %s there, so both are idle",
		       text_at(ours, "interface"), text_at(ours, "subnet"),
		       text_at(theirs, "interface"), text_at(theirs, "subnet"));
		return;
	}
}

void diagnose_rails(struct route *route)
{
	const json_t *unused = json_object_get(route->result, "unused"), *rail;
	json_t *lane;

	FOR_EACH(lane, route->result, "lanes")
		diagnose_lane(route, lane);
	if (has_lane(route, "rail", "shm"))
		return;
	FOR_EACH(rail, route->ours, "rails") {
		if (is_idle(route, route->ours, rail) &&
		    !json_object_get(unused, text_at(rail, "interface")))
			diagnose_idle(route, rail);
	}
}
