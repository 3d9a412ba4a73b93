/* Checks each packet that arrives, and hands its records on. */
#include "linkx/core/op.h"

static enum lx_verdict take_credit(struct lx_peer *peer,
				   struct lx_record *record)
{
	const struct lx_credit_call *call =
		lx_record_take(record, sizeof(*call));

	return call && lx_grant_call(peer, call) ? LX_TAKEN : LX_INVALID;
}

static enum lx_verdict take_lane_down(struct lx_peer *peer,
				      struct lx_record *record)
{
	const struct lx_lane_name *name = lx_record_take(record, sizeof(*name));
	struct lx_lane *lane;

	if (!name || record->detail < LX_BROKEN || record->detail >= LX_CAUSES)
		return LX_INVALID;
	lane = lx_lane_find(peer, name->receiver_rail, name->sender_rail);
	if (lane)
		lx_lane_down_at_peer(lane, name->generation, record->detail);
	return LX_TAKEN;
}

static enum lx_verdict take_card(struct lx_peer *peer, struct lx_record *record)
{
	const struct lx_card *card = (const struct lx_card *) record->body;
	struct lx_lane *lane;

	if (!lx_card_valid(card, record->size) || card->life != peer->life ||
	    card->rail_count != peer->card->rail_count)
		return LX_INVALID;
	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (!lane->rail->connected &&
		    lane->rail->card.kind != LX_RAIL_SELF)
			lx_lane_readdress(lane,
					  &card->rails[lane->remote_rail].addr);
	}
	return LX_TAKEN;
}

static enum lx_verdict take_sequenced(struct lx_peer *peer,
				      struct lx_record *record)
{
	static enum lx_verdict (*const takers[])(struct lx_peer *,
						 struct lx_record *) = {
		[LX_WRITE] = lx_take_write,	  [LX_READ] = lx_take_read,
		[LX_ATOMIC] = lx_take_atomic,	  [LX_REPLY] = lx_take_reply,
		[LX_WITHDRAW] = lx_take_withdraw, [LX_CREDIT] = take_credit,
		[LX_LANE_DOWN] = take_lane_down,  [LX_CARD] = take_card,
	};

	if (likely(record->type == LX_MESSAGE))
		return lx_take_message(peer, record);
	if (record->type >= ARRAY_SIZE(takers))
		return LX_INVALID;
	return takers[record->type](peer, record);
}

/* Goes on from where an earlier copy of the packet was deferred. */
static enum lx_verdict take_records(struct lx_peer *peer, const uint8_t *bytes,
				    size_t len)
{
	for (size_t at = peer->rx_offset, span; at < len; at += span) {
		struct lx_record record;
		enum lx_verdict verdict = LX_INVALID;

		span = lx_record_read(&record, bytes + at, len - at);
		if (likely(span))
			verdict = take_sequenced(peer, &record);
		if (unlikely(verdict != LX_TAKEN)) {
			peer->rx_offset = at;
			return verdict;
		}
	}
	peer->rx_offset = 0;
	peer->rx_seq++;
	return LX_TAKEN;
}

/* Takes the packets that were waiting for the one just taken. */
SIDE_PATH static enum lx_verdict take_early(struct lx_peer *peer)
{
	enum lx_verdict verdict = LX_TAKEN;
	struct lx_packet *packet;

	while (verdict == LX_TAKEN &&
	       (packet = lx_early_take(peer, peer->rx_seq))) {
		verdict = take_records(peer,
				       packet->bytes + sizeof(struct lx_header),
				       packet->len - sizeof(struct lx_header));
		lx_packet_release(packet);
	}
	return verdict;
}

static enum lx_verdict take_in_order(struct lx_peer *peer,
				     const struct lx_header *header, size_t len)
{
	enum lx_verdict verdict;

	if (unlikely(header->seq != peer->rx_seq)) {
		lx_early_hold(peer, header, sizeof(*header) + len);
		return LX_DEFERRED;
	}
	verdict = take_records(peer, (const uint8_t *) (header + 1), len);
	return verdict == LX_TAKEN && peer->early ? take_early(peer) : verdict;
}

static void take_packet(struct lx_lane *lane, const struct lx_header *header,
			size_t len)
{
	struct lx_peer *peer = lane->peer;

	if (likely(!(header->flags & LX_SPILLED)))
		peer->last_lane = lane;
	if (unlikely(take_in_order(peer, header, len) == LX_INVALID)) {
		/* A replay would bring the same bytes again. */
		peer->core->stats.bad_packets++;
		lx_peer_fail(peer, LX_MALFORMED);
		return;
	}
	lx_grant_renew(peer);
	peer->ack_owed = true;
	if (header->flags & LX_WANT_ACK) {
		peer->ack_urgent = true;
		lx_peer_schedule(peer);
	}
	/* Its records may have taken the lane down. */
	if (unlikely(header->flags & LX_WANT_RECEIPT) &&
	    lane->state == LX_LANE_UP)
		lx_lane_say(lane, &(struct lx_record){ .type = LX_RECEIPT,
						       .flags = LX_HAS_TAG,
						       .tag = header->seq });
	lx_peer_use(peer);
}

static enum lx_verdict take_bye(struct lx_peer *peer,
				const struct lx_header *header,
				const struct lx_record *record)
{
	if (record->detail == LX_PARKED)
		lx_peer_park(peer);
	/* It may have overtaken packets on another lane. */
	else if (header->seq == peer->rx_seq)
		lx_peer_fail(peer, LX_GONE);
	return LX_TAKEN;
}

SIDE_PATH static enum lx_verdict
take_control(struct lx_lane *lane, const struct lx_header *header, size_t len)
{
	struct lx_record record;

	if (!len)
		return LX_TAKEN;
	if (lx_record_read(&record, (const uint8_t *) (header + 1), len) != len)
		return LX_INVALID;
	switch (record.type) {
	case LX_PING:
		lx_peer_note_clock(lane->peer, record.tag);
		lx_lane_say(lane, &(struct lx_record){ .type = LX_PONG,
						       .flags = LX_HAS_TAG,
						       .tag = record.tag });
		lx_lane_pinged(lane);
		return LX_TAKEN;
	case LX_PONG:
		lx_lane_ponged(lane, record.tag);
		return LX_TAKEN;
	case LX_FETCH:
		return lx_take_fetch(lane, &record);
	case LX_PIECE:
		return lx_take_piece(lane, &record);
	case LX_RECEIPT:
		lx_spill_receipt(lane, record.tag);
		return LX_TAKEN;
	case LX_BYE:
		return take_bye(lane->peer, header, &record);
	default:
		return LX_INVALID;
	}
}

/* Every packet carries these, and an old packet's are merely stale. */
static bool take_ack_and_credit(struct lx_peer *peer,
				const struct lx_header *header)
{
	bool news = false;

	if (lx_before(peer->stream.acked, header->ack)) {
		if (unlikely(header->ack - peer->stream.acked >
			     peer->stream.next_seq - peer->stream.acked))
			return false;
		lx_stream_acked(peer, header->ack);
		news = true;
	}
	if (lx_before(peer->credit.limit, header->credit)) {
		peer->credit.limit = header->credit;
		peer->credit.asking = peer->credit.starved = false;
		news = true;
	}
	if (news && lx_peer_has_queued(peer))
		lx_peer_schedule(peer);
	return true;
}

SIDE_PATH static void refuse(struct lx_pipe *pipe, enum lx_cause cause)
{
	pipe->rail->core->stats.bad_packets++;
	/*
	 * A rail with no connections may hold packets of a peer's earlier life.
	 */
	if (pipe->rail->connected)
		lx_pipe_refuse(pipe, cause, 0);
}

SIDE_PATH static void take_greeting(struct lx_pipe *pipe,
				    const struct lx_header *header, size_t len)
{
	struct lx_record record;

	if (!header->token && len &&
	    lx_record_read(&record, (const uint8_t *) (header + 1), len) == len)
		lx_handshake_input(pipe, &record);
	else
		refuse(pipe, LX_MALFORMED);
}

HOT_PATH void lx_pipe_input(struct lx_pipe *pipe, const uint8_t *bytes,
			    size_t len)
{
	const struct lx_header *header = (const struct lx_header *) bytes;
	struct lx_lane *lane = pipe->lane;

	pipe->rail->stats.received_bytes += len;
	if (unlikely(len && bytes[0] != LX_PROTOCOL_VERSION)) {
		if (lane)
			lane->peer->remote_version = bytes[0];
		refuse(pipe, LX_WRONG_VERSION);
		return;
	}
	if (unlikely(len < sizeof(*header))) {
		refuse(pipe, LX_MALFORMED);
		return;
	}
	len -= sizeof(*header);
	if (unlikely(!lane || lane->state < LX_LANE_PROVING)) {
		take_greeting(pipe, header, len);
		return;
	}
	if (unlikely(header->token != lane->peer->token ||
		     !take_ack_and_credit(lane->peer, header))) {
		refuse(pipe, LX_MALFORMED);
		return;
	}
	lane->received_bytes += sizeof(*header) + len;
	lane->peer->heard = true;
	if (likely(header->flags & LX_SEQUENCED))
		take_packet(lane, header, len);
	else if (take_control(lane, header, len) == LX_INVALID)
		refuse(pipe, LX_MALFORMED);
}
