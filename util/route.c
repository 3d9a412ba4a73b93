/*
 * fi_linkx route and bench. A first endpoint meets the server, and shows which
 * lanes the provider makes. Each is then tested by an endpoint with that rail
 * alone, since otherwise failover would hide its faults.
 */
#include <err.h>
#include <string.h>

#include "base/clock.h"
#include "diagnose.h"
#include "measure.h"

#define ROUTE_TIME (200 * MSEC)
#define BENCH_TIME (2 * SEC)
#define LARGEST_LINK MIB

/* Like the provider, it prefers IPv4. */
static bool resolve(struct route *route)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *list, *best;
	int ret = getaddrinfo(route->options->operand, NULL, &hints, &list);

	if (ret) {
		warnx("cannot resolve '%s': %s", route->options->operand,
		      gai_strerror(ret));
		return false;
	}
	for (best = list; best && best->ai_family != AF_INET;)
		best = best->ai_next;
	best = best ?: list;
	lx_netaddr_from_sockaddr(&route->addr, best->ai_addr);
	getnameinfo(best->ai_addr, best->ai_addrlen, route->ip,
		    sizeof(route->ip), NULL, 0, NI_NUMERICHOST);
	freeaddrinfo(list);
	return true;
}

/* No endpoint is open, so no other thread reads the environment. */
static bool dial(const struct route *route, struct session *session,
		 const char *link, const char *ip)
{
	setenv("FI_LINKX_PROV_LINKS", link, 1);
	return session_dial(session, ip, route->options->port,
			    route->options->timeout);
}

static bool lane_at(struct session *session, size_t index,
		    struct fi_linkx_lane_stats *stats)
{
	return !session->ops->lane_stats(session->ep, session->server, index,
					 stats);
}

static void list_lanes(struct route *route, struct session *session)
{
	struct fi_linkx_lane_stats stats;

	for (size_t i = 0; lane_at(session, i, &stats); i++)
		append_at(route->result, "lanes",
			  json_pack("{so ss ss}", "rail", json_text(stats.rail),
				    "local_ip", stats.local_ip, "remote_ip",
				    stats.remote_ip));
}

static void meet(struct route *route, struct session *session)
{
	uint64_t length = 0;
	int ret = session_read(session, REGION_LENGTH, &length, sizeof(length));

	if (ret) {
		diagnose_contact(route, NULL, ret, session->error);
		return;
	}
	length = MIN(length, LARGEST_LINK);
	list_lanes(route, session);
	if (session_read(session, REGION_LINK, session->bulk, length))
		diagnose_stall(route, NULL, session->error);
	else
		route->theirs = json_loadb(session->bulk, length, 0, NULL);
	diagnose_rails(route);
}

static bool is_primary(struct session *session, const json_t *lane)
{
	struct fi_linkx_lane_stats stats;
	bool found = false;

	for (size_t i = 0; !found && lane_at(session, i, &stats); i++) {
		json_t *rail = json_text(stats.rail);

		found = stats.role == FI_LINKX_ROLE_PRIMARY &&
			json_equal(rail, json_object_get(lane, "rail"));
		json_decref(rail);
	}
	return found;
}

/* Peers meet over tcp, so other lanes take a moment longer to come up. */
static bool await_lane(struct route *route, struct session *session,
		       const json_t *lane, uint64_t *round_trip)
{
	uint64_t end = clock_now() + route->options->timeout;
	bool ready;
	int ret;

	do {
		ready = !lane || is_primary(session, lane);
		ret = measure_round_trip(session, round_trip);
	} while (!ret && !ready && clock_now() < end);
	if (ret)
		diagnose_contact(route, lane, ret, session->error);
	else if (!ready)
		diagnose_detour(route, lane);
	return !ret && ready;
}

/* Puts the figures in row. lane is NULL for all lanes together. */
static void test(struct route *route, struct session *session,
		 const json_t *lane, json_t *row)
{
	uint64_t round_trip, rate;

	if (!await_lane(route, session, lane, &round_trip))
		return;
	json_object_set_new(row, "rtt_ns", json_integer(round_trip));
	if (measure_bandwidth(session, route->options->time,
			      lane ? text_at(lane, "rail") : "together", &rate))
		diagnose_stall(route, lane, session->error);
	else
		json_object_set_new(row, "bytes_per_second",
				    json_integer(rate));
}

/* Nothing outranks shm, so it needs no link of its own. */
static bool test_alone(struct route *route, json_t *lane)
{
	const char *rail = text_at(lane, "rail"),
		   *ip = text_at(lane, "local_ip");
	struct session session;
	char link[128];
	bool opened;

	snprintf(link, sizeof(link), "%.*s:%s", (int) strcspn(rail, ":"), rail,
		 ip);
	opened = *ip ? dial(route, &session, link, text_at(lane, "remote_ip")) :
		       dial(route, &session, text_at(route->ours, "name"),
			    route->ip);
	if (opened)
		test(route, &session, lane, lane);
	session_close(&session);
	return opened;
}

static void note_shares(struct route *route, struct session *session)
{
	struct fi_linkx_lane_stats stats;
	uint64_t total = 0;
	json_t *lane;

	for (size_t i = 0; lane_at(session, i, &stats); i++)
		total += stats.pulled_bytes;
	FOR_EACH(lane, route->result, "lanes") {
		if (total && lane_at(session, lane_index, &stats))
			json_object_set_new(
				lane, "share_percent",
				json_integer(
					(100 * stats.pulled_bytes + total / 2) /
					total));
	}
}

static void test_together(struct route *route, struct session *session)
{
	json_t *row = json_object();

	test(route, session, NULL, row);
	note_shares(route, session);
	json_object_set_new(route->result, "together", row);
}

static bool on_every_rail(struct route *route,
			  void (*step)(struct route *, struct session *))
{
	struct session session;
	bool opened =
		dial(route, &session, text_at(route->ours, "name"), route->ip);

	if (opened)
		step(route, &session);
	session_close(&session);
	return opened;
}

static bool explore(struct route *route, bool together)
{
	json_t *lane;

	if (!resolve(route) || !on_every_rail(route, meet))
		return false;
	FOR_EACH(lane, route->result, "lanes") {
		if (!test_alone(route, lane))
			return false;
	}
	return !together || !count_at(route->result, "lanes") ||
	       on_every_rail(route, test_together);
}

static void print_row(const char *name, const json_t *row)
{
	long long rtt = number_at(row, "rtt_ns");
	long long rate = number_at(row, "bytes_per_second");

	printf("%-20s %-16s %10s %10s  %s", name, text_at(row, "remote_ip"),
	       rtt ? as_time(rtt).text : "-", rate ? as_rate(rate).text : "-",
	       text_at(row, "reason"));
	if (json_object_get(row, "share_percent"))
		printf("; %lld%% of the whole",
		       number_at(row, "share_percent"));
	putchar('\n');
}

static void print_route(const json_t *result)
{
	const json_t *lane, *problem, *subnet;
	const char *iface;

	if (count_at(result, "lanes"))
		printf("%-20s %-16s %10s %10s  %s\n", "lane", "to",
		       "round trip", "bandwidth", "why");
	FOR_EACH(lane, result, "lanes")
		print_row(text_at(lane, "rail"), lane);
	if (json_object_get(result, "together"))
		print_row("together", json_object_get(result, "together"));
	json_object_foreach(json_object_get(result, "unused"), iface, subnet)
		printf("unused: %s, as no rail there pairs with %s\n", iface,
		       json_string_value(subnet));
	FOR_EACH(problem, result, "problems")
		printf("problem: %s%s%s\n", text_at(problem, "rail"),
		       *text_at(problem, "rail") ? ": " : "",
		       text_at(problem, "text"));
}

static enum status run(struct options options, uint64_t time, bool together)
{
	struct route route = { .options = &options };
	enum status status = STATUS_FAILED;
	json_t *links = describe_links();

	options.time = options.time ?: time;
	route.ours = json_array_get(links, 0);
	route.result = json_pack("{so s[] s{} s[]}", "host",
				 json_text(options.operand), "lanes", "unused",
				 "problems");
	if (links && explore(&route, together)) {
		(options.json ? print_json : print_route)(route.result);
		status = count_at(route.result, "problems") ? STATUS_PROBLEM :
							      STATUS_OK;
	}
	json_decref(route.result);
	json_decref(route.theirs);
	json_decref(links);
	return status;
}

enum status run_route(const struct options *options)
{
	return run(*options, ROUTE_TIME, false);
}

enum status run_bench(const struct options *options)
{
	return run(*options, BENCH_TIME, true);
}
