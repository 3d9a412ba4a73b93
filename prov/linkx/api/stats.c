/* Reads the state of peers and lanes into the public structures. */
#include "linkx/api/stats.h"

#include <arpa/inet.h>

#include "base/clock.h"

void lx_peer_stats(const struct lx_peer *peer,
		   struct fi_linkx_peer_stats *stats)
{
	size_t tx_size = peer->core->tx_size;
	const struct lx_message *message;
	const struct lx_lane *lane;
	const struct lx_op *op;

	*stats = (struct fi_linkx_peer_stats){
		.credits = tx_size - MIN(peer->tx_used, tx_size),
		.eager_bytes = lx_credit_left(&peer->credit),
		.unacked_packets = peer->stream.next_seq - peer->stream.acked,
	};
	memcpy(stats->name, peer->name, sizeof(stats->name));
	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		stats->lanes++;
		stats->lanes_up += lane->state == LX_LANE_UP;
	}
	TAILQ_FOREACH(message, &peer->messages, sibling) {
		stats->unexpected++;
		if (!(message->flags & LX_OFFERED))
			stats->unexpected_bytes += message->size;
	}
	TAILQ_FOREACH(op, &peer->ops, sibling) {
		stats->pending_sends += op->request.type < LX_OP_RECV;
		stats->pending_receives += op->request.type == LX_OP_RECV;
	}
}

static void write_ip(const struct lx_netaddr *addr, char text[FI_LINKX_IP_MAX])
{
	if (addr->family)
		inet_ntop(addr->family == 4 ? AF_INET : AF_INET6, addr->ip,
			  text, FI_LINKX_IP_MAX);
}

static enum fi_linkx_lane_role role_of(const struct lx_lane *lane)
{
	if (lane->state != LX_LANE_UP)
		return FI_LINKX_ROLE_DOWN;
	if (lane == lane->peer->primary)
		return FI_LINKX_ROLE_PRIMARY;
	return lane->carries ? FI_LINKX_ROLE_BULK : FI_LINKX_ROLE_STANDBY;
}

void lx_lane_stats(const struct lx_lane *lane,
		   struct fi_linkx_lane_stats *stats)
{
	*stats = (struct fi_linkx_lane_stats){
		.role = role_of(lane),
		.sent_bytes = lane->sent_bytes,
		.received_bytes = lane->received_bytes,
		.pulled_bytes = lane->pulled_bytes,
		.failures = lane->failures,
		.rtt_ns = lane->rtt,
		.silent_ns = lane->asked_at ? clock_now() - lane->asked_at : 0,
		.bytes_per_second = lane->gauge.peak * SEC,
	};
	memcpy(stats->rail, lane->rail->stats.name, sizeof(stats->rail));
	write_ip(&lane->rail->card.addr, stats->local_ip);
	write_ip(&lane->addr, stats->remote_ip);
	if (lane->state != LX_LANE_UP)
		snprintf(stats->cause, sizeof(stats->cause), "%s",
			 lx_lane_failure(lane));
}
