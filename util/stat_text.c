/* The text form of fi_linkx stat. */
#include "tool.h"

/* Below this, a probe is merely on its way. */
#define NOTABLE_SILENCE (100 * MSEC)

static struct words bytes_at(const json_t *object, const char *key)
{
	return as_bytes(number_at(object, key));
}

static void print_traffic(const json_t *object)
{
	printf("sent %s, received %s, pulled %s",
	       bytes_at(object, "sent_bytes").text,
	       bytes_at(object, "received_bytes").text,
	       bytes_at(object, "pulled_bytes").text);
}

static void print_rail(const json_t *rail)
{
	printf("  rail %s: ", text_at(rail, "name"));
	print_traffic(rail);
	if (json_object_get(rail, "bytes_per_second"))
		printf(", now %s",
		       as_rate(number_at(rail, "bytes_per_second")).text);
	printf("; lanes up %lld, failures %lld\n", number_at(rail, "lanes_up"),
	       number_at(rail, "lane_failures"));
}

static void print_lane(const json_t *lane)
{
	printf("    lane %s: ", text_at(lane, "rail"));
	if (*text_at(lane, "cause"))
		printf("DOWN (%s)", text_at(lane, "cause"));
	else if (number_at(lane, "silent_ns") >= (long long) NOTABLE_SILENCE)
		printf("SILENT for %s",
		       as_time(number_at(lane, "silent_ns")).text);
	else
		printf("%s, round trip %s", text_at(lane, "role"),
		       as_time(number_at(lane, "rtt_ns")).text);
	fputs("; ", stdout);
	print_traffic(lane);
	printf("; failures %lld\n", number_at(lane, "failures"));
}

static void print_entry(const char *what, const json_t *entry)
{
	printf("    %s: ", what);
	if (*text_at(entry, "tag"))
		printf("tag %s, ", text_at(entry, "tag"));
	if (*text_at(entry, "ignore"))
		printf("ignoring %s, ", text_at(entry, "ignore"));
	printf("%lld bytes, age %s, %s\n", number_at(entry, "bytes"),
	       as_time(number_at(entry, "age_ns")).text,
	       text_at(entry, "state"));
}

static void print_rest(const char *what, long long count)
{
	if (count > 0)
		printf("    and %lld more %s\n", count, what);
}

static void print_operations(const json_t *owner)
{
	const json_t *operation;

	FOR_EACH(operation, owner, "operations")
		print_entry(text_at(operation, "type"), operation);
}

static void print_peer(const json_t *peer)
{
	const json_t *lane, *message;

	printf("  peer %s: %s", text_at(peer, "name"), text_at(peer, "state"));
	if (json_object_get(peer, "fi_addr"))
		printf(", fi_addr %lld", number_at(peer, "fi_addr"));
	printf("; credits %lld, will buffer %s, unacknowledged packets %lld\n",
	       number_at(peer, "credits"), bytes_at(peer, "eager_bytes").text,
	       number_at(peer, "unacked_packets"));
	FOR_EACH(lane, peer, "lanes")
		print_lane(lane);
	FOR_EACH(message, peer, "messages")
		print_entry("unexpected", message);
	print_rest("unexpected",
		   number_at(peer, "unexpected") -
			   (long long) count_at(peer, "messages"));
	print_operations(peer);
	print_rest("pending", number_at(peer, "pending_sends") +
				      number_at(peer, "pending_receives") -
				      (long long) count_at(peer, "operations"));
}

static void print_counters(const json_t *endpoint)
{
	printf("  peers %lld, failed %lld; failovers %lld; packets replayed %lld, bad %lld\n",
	       number_at(endpoint, "live_peers"),
	       number_at(endpoint, "peer_failures"),
	       number_at(endpoint, "failovers"),
	       number_at(endpoint, "replayed_packets"),
	       number_at(endpoint, "bad_packets"));
	printf("  expired %lld, cancelled %lld, dropped %lld\n",
	       number_at(endpoint, "expired"), number_at(endpoint, "cancelled"),
	       number_at(endpoint, "dropped"));
	printf("  unexpected %lld (%s), pending sends %lld, posted receives %lld\n",
	       number_at(endpoint, "unexpected"),
	       bytes_at(endpoint, "unexpected_bytes").text,
	       number_at(endpoint, "pending_sends"),
	       number_at(endpoint, "posted_receives"));
}

static void print_endpoint(const json_t *endpoint)
{
	const json_t *rail, *peer;

	printf("endpoint %s\n", text_at(endpoint, "name"));
	print_counters(endpoint);
	FOR_EACH(rail, endpoint, "rails")
		print_rail(rail);
	if (count_at(endpoint, "operations"))
		puts("  from any peer");
	print_operations(endpoint);
	FOR_EACH(peer, endpoint, "peers")
		print_peer(peer);
	if (number_at(endpoint, "omitted_peers"))
		printf("  and %lld more peers\n",
		       number_at(endpoint, "omitted_peers"));
}

void print_stat(const json_t *process)
{
	const json_t *endpoint;

	if (!count_at(process, "endpoints"))
		puts("no endpoint is enabled");
	FOR_EACH(endpoint, process, "endpoints")
		print_endpoint(endpoint);
}
