/*
 * Lets a stream that outruns its lane spill over to the peer's other lanes.
 *
 * The sender asks for receipts, which tell it how fast each lane drains. The
 * receiver holds the packets that come early, or drops them past a limit.
 */
#include "linkx/core/op.h"

/* With less than this on its way, a lane is not the bottleneck. */
#define BACKLOG (32 * KIB)
/* Another lane must gain this much to be worth the reordering. */
#define HANDICAP (300.0 * USEC)
#define RECEIPT_TIME (250.0 * USEC)
#define LEAST_RECEIPT (16 * KIB)
/* A lane that seemed slow is tried again after this. */
#define STALE_TIME (100 * MSEC)
#define MOST_HELD_EARLY (16 * MIB)

static double arrival_time(const struct lx_lane *lane, size_t len)
{
	const struct lx_peer *peer = lane->peer;
	double rate = lx_gauge_rate(&lane->outflow.gauge);

	if (lane == peer->primary)
		return (lane->outflow.bytes + len) / rate;
	if (lane->outflow.bytes < BACKLOG &&
	    peer->core->now - lane->outflow.measured_at > STALE_TIME)
		rate = MAX(rate, lx_gauge_rate(&peer->primary->outflow.gauge));
	return (lane->outflow.bytes + len) / rate + HANDICAP + lane->rtt / 2.0;
}

SIDE_PATH static struct lx_lane *spill(struct lx_peer *peer,
				       struct lx_packet *packet)
{
	struct lx_lane *lane, *best = peer->primary;
	struct lx_outflow *outflow;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (lane->carries && arrival_time(lane, packet->len) <
					     arrival_time(best, packet->len))
			best = lane;
	}
	if (best != peer->primary)
		lx_packet_header(packet)->flags |= LX_SPILLED;
	outflow = &best->outflow;
	outflow->unasked += packet->len;
	if (outflow->unasked >=
	    MAX(LEAST_RECEIPT, lx_gauge_rate(&outflow->gauge) * RECEIPT_TIME)) {
		lx_packet_header(packet)->flags |= LX_WANT_RECEIPT;
		outflow->unasked = 0;
	}
	return best;
}

struct lx_lane *lx_spill_choose(struct lx_peer *peer, struct lx_packet *packet)
{
	if (likely(peer->primary->outflow.bytes < BACKLOG ||
		   peer->carriers < 2))
		return peer->primary;
	return spill(peer, packet);
}

void lx_spill_launch(struct lx_lane *lane, struct lx_packet *packet)
{
	if (!lane->outflow.bytes) {
		lane->outflow.gauge.since = lane->peer->core->now;
		lane->outflow.landed = 0;
	}
	lane->outflow.bytes += packet->len;
	lane->outflow.unacked++;
	packet->lane = lane;
	packet->landed = false;
}

static void land(struct lx_packet *packet)
{
	struct lx_lane *lane = packet->lane;

	if (packet->landed)
		return;
	packet->landed = lane->moved = true;
	lane->outflow.bytes -= packet->len;
	lane->outflow.landed += packet->len;
}

void lx_spill_forget(struct lx_packet *packet)
{
	if (!packet->lane)
		return;
	land(packet);
	packet->lane->outflow.unacked--;
	packet->lane = NULL;
}

/* A lane keeps order, so a receipt covers its earlier packets too. */
void lx_spill_receipt(struct lx_lane *lane, uint32_t seq)
{
	struct lx_outflow *outflow = &lane->outflow;
	struct lx_packet *packet;

	STAILQ_FOREACH(packet, &lane->peer->stream.unacked, link) {
		if (lx_before(seq, lx_packet_header(packet)->seq))
			break;
		if (packet->lane == lane)
			land(packet);
	}
	if (outflow->landed < LEAST_RECEIPT)
		return;
	outflow->measured_at = lane->peer->core->now;
	lx_gauge_add(&outflow->gauge, outflow->landed, outflow->measured_at);
	outflow->landed = 0;
}

SIDE_PATH void lx_early_hold(struct lx_peer *peer,
			     const struct lx_header *header, size_t len)
{
	struct lx_core *core = peer->core;
	struct lx_packet **slot;

	if (header->seq - peer->rx_seq >= LX_WINDOW_PACKETS ||
	    len > LX_MAX_PACKET || core->early_bytes >= MOST_HELD_EARLY)
		return;
	if (!peer->early &&
	    !(peer->early = calloc(LX_WINDOW_PACKETS, sizeof(*peer->early))))
		return;
	slot = &peer->early[header->seq % LX_WINDOW_PACKETS];
	if (*slot || !(*slot = lx_packet_new(&core->packets, len)))
		return;
	memcpy((*slot)->bytes, header, len);
	(*slot)->len = len;
	core->early_bytes += (*slot)->capacity;
}

struct lx_packet *lx_early_take(struct lx_peer *peer, uint32_t seq)
{
	struct lx_packet **slot = &peer->early[seq % LX_WINDOW_PACKETS];
	struct lx_packet *packet = *slot;

	if (packet)
		peer->core->early_bytes -= packet->capacity;
	*slot = NULL;
	return packet;
}

void lx_early_close(struct lx_peer *peer)
{
	for (uint32_t i = 0; peer->early && i < LX_WINDOW_PACKETS; i++) {
		struct lx_packet *packet = lx_early_take(peer, i);

		if (packet)
			lx_packet_release(packet);
	}
	free(peer->early);
	peer->early = NULL;
}
