/* An endpoint's counters and queues as lines of text. */
#include <inttypes.h>

#include "base/clock.h"
#include "linkx/api/stats.h"

/* Of each queue; the counters tell its length. */
#define LISTED_ENTRIES 8

#define PUT_FIELD(out, stats, field) put_number(out, #field, (stats)->field)

static void put_number(FILE *out, const char *key, uint64_t value)
{
	fprintf(out, " %s=%" PRIu64, key, MIN(value, INT64_MAX));
}

/* An interface's name may hold any byte. */
static void put_text(FILE *out, const char *key, const char *text)
{
	fprintf(out, " %s=\"", key);
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			fputc('\\', out);
		fputc(*text >= ' ' && *text <= '~' ? *text : '?', out);
	}
	fputc('"', out);
}

/* As text, since readers of JSON lose the low bits of large numbers. */
static void put_bits(FILE *out, const char *key, uint64_t bits)
{
	fprintf(out, " %s=\"0x%" PRIx64 "\"", key, bits);
}

static void dump_endpoint(const struct lx_core *core, FILE *out)
{
	const struct fi_linkx_stats *stats = &core->stats;
	char text[LX_NETADDR_TEXT];
	struct lx_address address;

	lx_core_address(core, &address);
	fputs("endpoint", out);
	put_text(out, "name", lx_netaddr_text(address.contacts, text));
	PUT_FIELD(out, stats, peers);
	PUT_FIELD(out, stats, peer_failures);
	PUT_FIELD(out, stats, failovers);
	PUT_FIELD(out, stats, replayed_packets);
	PUT_FIELD(out, stats, bad_packets);
	PUT_FIELD(out, stats, expired);
	PUT_FIELD(out, stats, cancelled);
	PUT_FIELD(out, stats, dropped);
	PUT_FIELD(out, stats, unexpected);
	PUT_FIELD(out, stats, unexpected_bytes);
	PUT_FIELD(out, stats, pending_sends);
	PUT_FIELD(out, stats, posted_receives);
	fputc('\n', out);
}

static void dump_rail(const struct fi_linkx_rail_stats *stats, FILE *out)
{
	fputs("rail", out);
	put_text(out, "name", stats->name);
	PUT_FIELD(out, stats, sent_bytes);
	PUT_FIELD(out, stats, received_bytes);
	PUT_FIELD(out, stats, pulled_bytes);
	PUT_FIELD(out, stats, lanes_up);
	PUT_FIELD(out, stats, lane_failures);
	fputc('\n', out);
}

static void dump_lane(const struct lx_lane *lane, FILE *out)
{
	static const char *const roles[] = {
		[FI_LINKX_ROLE_DOWN] = "down",
		[FI_LINKX_ROLE_STANDBY] = "standby",
		[FI_LINKX_ROLE_BULK] = "bulk",
		[FI_LINKX_ROLE_PRIMARY] = "primary",
	};
	struct fi_linkx_lane_stats stats;

	lx_lane_stats(lane, &stats);
	fputs("lane", out);
	put_text(out, "rail", stats.rail);
	put_text(out, "local_ip", stats.local_ip);
	put_text(out, "remote_ip", stats.remote_ip);
	put_text(out, "role", roles[stats.role]);
	put_text(out, "cause", stats.cause);
	PUT_FIELD(out, &stats, sent_bytes);
	PUT_FIELD(out, &stats, received_bytes);
	PUT_FIELD(out, &stats, pulled_bytes);
	PUT_FIELD(out, &stats, failures);
	PUT_FIELD(out, &stats, rtt_ns);
	PUT_FIELD(out, &stats, silent_ns);
	PUT_FIELD(out, &stats, bytes_per_second);
	fputc('\n', out);
}

static void dump_message(const struct lx_message *message, FILE *out)
{
	struct lx_record record = lx_message_record(message);

	fputs("message", out);
	put_text(out, "state",
		 !message->match	     ? "claimed" :
		 message->flags & LX_OFFERED ? "held by its sender" :
					       "buffered");
	if (message->flags & LX_HAS_TAG)
		put_bits(out, "tag", record.tag);
	put_number(out, "bytes", lx_record_payload(&record));
	put_number(out, "age_ns", clock_now() - message->arrived_at);
	fputc('\n', out);
}

static void dump_op(const struct lx_op *op, FILE *out)
{
	static const char *const types[] = {
		[LX_OP_SEND] = "send",	  [LX_OP_WRITE] = "write",
		[LX_OP_READ] = "read",	  [LX_OP_ATOMIC] = "atomic",
		[LX_OP_RECV] = "receive",
	};
	static const char *const stages[] = {
		[LX_OP_NEW] = "ending",
		[LX_OP_POSTED] = "unmatched",
		[LX_OP_QUEUED] = "queued",
		[LX_OP_AWAITED] = "awaits the peer",
		[LX_OP_PULLING] = "pulling",
	};
	const struct lx_request *request = &op->request;

	fputs("operation", out);
	put_text(out, "type", types[request->type]);
	put_text(out, "state", stages[op->stage]);
	if (request->flags & FI_TAGGED)
		put_bits(out, "tag", request->tag);
	if (request->flags & FI_TAGGED && request->ignore)
		put_bits(out, "ignore", request->ignore);
	put_number(out, "bytes", MAX(request->source.len, request->sink.len));
	put_number(out, "age_ns", clock_now() - op->posted_at);
	fputc('\n', out);
}

/* Sends and receives are counted apart, so that neither hides the other. */
static void dump_ops(const struct lx_op_list *ops, FILE *out)
{
	size_t seen[2] = { 0 };
	const struct lx_op *op;

	TAILQ_FOREACH(op, ops, sibling) {
		if (!lx_op_is_guest(op) &&
		    seen[op->request.type == LX_OP_RECV]++ < LISTED_ENTRIES)
			dump_op(op, out);
	}
}

static void dump_peer_counters(const struct lx_peer *peer, FILE *out)
{
	struct fi_linkx_peer_stats stats;

	lx_peer_stats(peer, &stats);
	fputs("peer", out);
	put_text(out, "name", stats.name);
	put_text(out, "state",
		 peer->state == LX_PEER_GONE   ? "gone" :
		 peer->state == LX_PEER_JOINED ? "met" :
						 "sought");
	if (peer->addr != FI_ADDR_NOTAVAIL)
		put_number(out, "fi_addr", peer->addr);
	PUT_FIELD(out, &stats, credits);
	PUT_FIELD(out, &stats, eager_bytes);
	PUT_FIELD(out, &stats, unacked_packets);
	PUT_FIELD(out, &stats, unexpected);
	PUT_FIELD(out, &stats, unexpected_bytes);
	PUT_FIELD(out, &stats, pending_sends);
	PUT_FIELD(out, &stats, pending_receives);
	fputc('\n', out);
}

static void dump_peer(const struct lx_peer *peer, FILE *out)
{
	const struct lx_message *message;
	const struct lx_lane *lane;
	size_t listed = 0;

	dump_peer_counters(peer, out);
	TAILQ_FOREACH(lane, &peer->lanes, sibling)
		dump_lane(lane, out);
	TAILQ_FOREACH(message, &peer->messages, sibling) {
		if (listed++ == LISTED_ENTRIES)
			break;
		dump_message(message, out);
	}
	dump_ops(&peer->ops, out);
}

static bool is_quiet(const struct lx_peer *peer)
{
	const struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (lane->state != LX_LANE_UP && !peer->parked)
			return false;
	}
	return TAILQ_EMPTY(&peer->ops) && TAILQ_EMPTY(&peer->messages);
}

/* Returns how many were left out. */
static size_t dump_peers(const struct lx_peer_list *peers, bool quiet,
			 FILE *out, long budget)
{
	const struct lx_peer *peer;
	size_t omitted = 0;

	TAILQ_FOREACH(peer, peers, sibling) {
		if (is_quiet(peer) != quiet)
			continue;
		if (ftell(out) < budget)
			dump_peer(peer, out);
		else
			omitted++;
	}
	return omitted;
}

void lx_dump(const struct lx_core *core, FILE *out, long budget)
{
	size_t omitted;

	dump_endpoint(core, out);
	for (size_t i = 0; i < core->card.rail_count; i++)
		dump_rail(&core->rails[i]->stats, out);
	dump_ops(&core->undirected, out);
	omitted = dump_peers(&core->peers, false, out, budget);
	omitted += dump_peers(&core->departed, false, out, budget);
	omitted += dump_peers(&core->peers, true, out, budget);
	fprintf(out, "end omitted_peers=%zu\n", omitted);
}
