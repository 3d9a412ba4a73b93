/*
 * The ordered stream of packets to a peer.
 *
 * The stream keeps to one lane while that is fast enough. Whenever a lane fails
 * or loses a packet, it starts again from the oldest unacknowledged one.
 */
#include "linkx/core/peer.h"

#define WINDOW (2 * MIB)
#define LEAST_WEIGHT (WINDOW / LX_WINDOW_PACKETS)
/* A header and its payload often come as two sends, and neither should wait. */
#define LONE_SENDS 2
#define RECORDS_PER_BATCH 16
#define LEAST_BATCH (4 * KIB)

static size_t weight_of(const struct lx_packet *packet)
{
	return MAX(packet->capacity, LEAST_WEIGHT);
}

static void stamp(struct lx_peer *peer, struct lx_packet *packet)
{
	struct lx_header *header = lx_packet_header(packet);

	header->token = peer->remote_token;
	header->ack = peer->rx_seq;
	header->credit = peer->grant.told = peer->grant.limit;
	peer->ack_owed = peer->ack_urgent = false;
}

static void emit(struct lx_pipe *pipe, struct lx_packet *packet)
{
	pipe->rail->stats.sent_bytes += packet->len;
	if (likely(pipe->lane))
		pipe->lane->sent_bytes += packet->len;
	pipe->rail->ops->send(pipe, packet);
}

static struct lx_packet *packet_new(struct lx_core *core, size_t size,
				    uint8_t flags)
{
	struct lx_packet *packet = lx_packet_new(&core->packets, size);

	if (likely(packet)) {
		*lx_packet_header(packet) =
			(struct lx_header){ .version = LX_PROTOCOL_VERSION,
					    .flags = flags };
		packet->len = sizeof(struct lx_header);
	}
	return packet;
}

static void launch(struct lx_lane *lane, struct lx_packet *packet)
{
	lx_spill_launch(lane, packet);
	emit(lane->pipe, packet);
}

void lx_stream_flush(struct lx_peer *peer)
{
	struct lx_stream *stream = &peer->stream;
	struct lx_packet *packet = stream->open;

	if (!packet)
		return;
	stream->open = NULL;
	lx_packet_header(packet)->seq = stream->next_seq++;
	stream->weight_unasked += weight_of(packet);
	if (stream->want_ack || stream->weight_unasked >= WINDOW / 4) {
		lx_packet_header(packet)->flags |= LX_WANT_ACK;
		stream->want_ack = false;
		stream->weight_unasked = 0;
	}
	STAILQ_INSERT_TAIL(&stream->unacked, packet, link);
	stamp(peer, packet);
	packet->lane = NULL;
	if (likely(peer->primary))
		launch(lx_spill_choose(peer, packet), packet);
	lx_peer_use(peer);
}

static bool in_burst(const struct lx_peer *peer)
{
	return peer->stream.round == peer->core->round &&
	       peer->stream.sent_in_round >= LONE_SENDS;
}

void lx_stream_release(struct lx_peer *peer, bool more)
{
	struct lx_stream *stream = &peer->stream;

	if (!stream->open)
		return;
	/* A record that nearly fills a batch gains nothing by waiting. */
	if ((more || in_burst(peer)) && peer->primary &&
	    stream->open->len < peer->primary->rail->batch * 3 / 4) {
		lx_peer_schedule(peer);
		return;
	}
	if (stream->round != peer->core->round)
		stream->sent_in_round = 0;
	stream->round = peer->core->round;
	stream->sent_in_round++;
	lx_stream_flush(peer);
}

static struct lx_packet *open_packet(struct lx_peer *peer, size_t span)
{
	struct lx_stream *stream = &peer->stream;
	size_t size = MAX(span * RECORDS_PER_BATCH, LEAST_BATCH);

	lx_stream_flush(peer);
	if (stream->weight >= WINDOW)
		return NULL;
	size = MAX(MIN(size, peer->primary->rail->batch),
		   sizeof(struct lx_header) + span);
	stream->open = packet_new(peer->core, size, LX_SEQUENCED);
	if (likely(stream->open))
		stream->weight += weight_of(stream->open);
	return stream->open;
}

uint8_t *lx_stream_append(struct lx_peer *peer, const struct lx_record *record)
{
	struct lx_packet *packet = peer->stream.open;
	size_t span = lx_record_span(record);

	if (unlikely(!peer->primary))
		return NULL;
	if (!packet || packet->len + span > MIN(packet->capacity,
						peer->primary->rail->batch)) {
		packet = open_packet(peer, span);
		if (!packet)
			return NULL;
	}
	packet->len += span;
	return lx_record_write(record, packet->bytes + packet->len - span);
}

void lx_stream_acked(struct lx_peer *peer, uint32_t ack)
{
	struct lx_stream *stream = &peer->stream;

	for (; stream->acked != ack; stream->acked++) {
		struct lx_packet *packet = STAILQ_FIRST(&stream->unacked);

		STAILQ_REMOVE_HEAD(&stream->unacked, link);
		stream->weight -= weight_of(packet);
		lx_spill_forget(packet);
		lx_packet_release(packet);
	}
	/* Traffic the other way brings acknowledgements unasked. */
	stream->weight_unasked = MIN(stream->weight_unasked, stream->weight);
	if (!lx_before(ack, stream->owed_seq))
		stream->owes = false;
}

void lx_stream_replay(struct lx_peer *peer)
{
	struct lx_packet *packet;

	STAILQ_FOREACH(packet, &peer->stream.unacked, link)
		lx_spill_forget(packet);
	if (!peer->primary)
		return;
	/* A pong to an earlier ping says nothing about these copies. */
	peer->primary->ping_seq = peer->stream.acked;
	STAILQ_FOREACH(packet, &peer->stream.unacked, link) {
		peer->core->stats.replayed_packets++;
		launch(peer->primary, packet);
	}
}

void lx_stream_close(struct lx_peer *peer)
{
	if (peer->stream.open)
		lx_packet_release(peer->stream.open);
	peer->stream.open = NULL;
	lx_stream_acked(peer, peer->stream.next_seq);
	lx_early_close(peer);
}

struct lx_packet *lx_control_new(struct lx_core *core,
				 const struct lx_record *record, uint8_t **body)
{
	size_t span = record ? lx_record_span(record) : 0;
	struct lx_packet *packet =
		packet_new(core, sizeof(struct lx_header) + span, 0);

	if (packet && record) {
		*body = lx_record_write(record, packet->bytes + packet->len);
		packet->len += span;
	}
	return packet;
}

void lx_pipe_send(struct lx_pipe *pipe, struct lx_packet *packet)
{
	if (!packet)
		return;
	emit(pipe, packet);
	lx_packet_release(packet);
}

void lx_control_send(struct lx_lane *lane, struct lx_packet *packet)
{
	if (!packet)
		return;
	lx_packet_header(packet)->seq = lane->peer->stream.next_seq;
	stamp(lane->peer, packet);
	lx_pipe_send(lane->pipe, packet);
}

SIDE_PATH void lx_lane_say(struct lx_lane *lane, const struct lx_record *record)
{
	uint8_t *body;
	struct lx_packet *packet =
		lx_control_new(lane->peer->core, record, &body);

	if (packet && record && record->size)
		memcpy(body, record->body, record->size);
	lx_control_send(lane, packet);
}
