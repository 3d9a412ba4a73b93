/* Packets in words, for traces. */
#include <stdio.h>

#include "linkx/core/peer.h"
#include "sim/rail.h"

static void list_records(char *text, size_t room, const uint8_t *bytes,
			 size_t len)
{
	static const char *const types[LX_RECORD_TYPES] = {
		[LX_MESSAGE] = "message", [LX_WRITE] = "write",
		[LX_READ] = "read",	  [LX_ATOMIC] = "atomic",
		[LX_REPLY] = "reply",	  [LX_WITHDRAW] = "withdraw",
		[LX_CREDIT] = "credit",	  [LX_LANE_DOWN] = "lane-down",
		[LX_CARD] = "card",	  [LX_PING] = "ping",
		[LX_PONG] = "pong",	  [LX_FETCH] = "fetch",
		[LX_PIECE] = "piece",	  [LX_BYE] = "bye",
		[LX_HELLO] = "hello",	  [LX_JOIN] = "join",
		[LX_WELCOME] = "welcome",
	};
	struct lx_record record;
	size_t used = 0, span;

	while (used < room && (span = lx_record_read(&record, bytes, len))) {
		used += snprintf(text + used, room - used, " %s%s/%u[%zu]",
				 record.flags & LX_OFFERED ? "offered-" : "",
				 types[record.type], record.detail,
				 record.size);
		bytes += span;
		len -= span;
	}
}

void dump_packet(const struct end *end, const char *verb, const uint8_t *bytes,
		 size_t len)
{
	const struct lx_header *header = (const struct lx_header *) bytes;
	const struct lx_lane *lane = end->pipe.lane;
	char records[200] = "";

	if (!sim_tracing)
		return;
	list_records(records, sizeof(records), bytes + sizeof(*header),
		     len - sizeof(*header));
	trace("%s %s on %s, peer %s: %s %u ack %u credit %u%s",
	      end->rail->life->name, verb, end->pipe.rail->stats.name,
	      lane ? lane->peer->name : "unknown",
	      header->flags & LX_SEQUENCED ? "seq" : "before", header->seq,
	      header->ack, header->credit, records);
}
