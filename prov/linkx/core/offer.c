/* The owner's side of a payload that the peer pulls. */
#include "linkx/core/op.h"

/* Below this, one packet costs less than registering the buffer. */
#define LEAST_WINDOW (4 * KIB)

static struct iovec largest_segment(const struct span *span, uint64_t *offset)
{
	struct iovec best = { 0 };
	size_t at = 0;

	*offset = 0;
	for (size_t i = 0; at < span->len; at += span->iov[i++].iov_len) {
		if (span->iov[i].iov_len > best.iov_len) {
			best = span->iov[i];
			*offset = at;
		}
	}
	return best;
}

/* Lanes that only stand by fetch, if it comes to that. */
static bool may_read(const struct lx_lane *lane)
{
	const struct lx_lane *primary = lane->peer->primary;

	if (lane->rail->read_mode == LX_READ_NONE ||
	    lane->rail->card.key_slot == LX_NO_KEY_SLOT)
		return false;
	return lane->carries || primary->spare ||
	       (!lane->spare &&
		lane->rail->card.kind <= primary->rail->card.kind);
}

size_t lx_offer_open(struct lx_op *op, struct lx_offer *offer)
{
	struct iovec window =
		largest_segment(&op->request.source, &offer->window_offset);
	size_t key_count = 0;
	struct lx_lane *lane;

	offer->len = op->request.source.len;
	offer->window_len = window.iov_len < LEAST_WINDOW ? 0 : window.iov_len;
	offer->window_addr = (uintptr_t) window.iov_base;
	memset(offer->keys, 0, LX_KEY_SLOTS * sizeof(offer->keys[0]));
	TAILQ_FOREACH(lane, &op->peer->lanes, sibling) {
		struct lx_rail *rail = lane->rail;
		size_t slot = rail->card.key_slot;
		void *handle = NULL;

		if (!offer->window_len || !may_read(lane) || offer->keys[slot])
			continue;
		offer->keys[slot] =
			rail->ops->expose(rail, &window, &op->id, &handle);
		key_count = MAX(key_count, slot + 1);
		if (handle)
			op->exposures[op->exposure_count++] =
				(struct lx_exposure){ rail, handle };
	}
	return sizeof(*offer) + key_count * sizeof(offer->keys[0]);
}

/* There is no telling which connection is serving a read, so all must go. */
static void reset_readers(struct lx_peer *peer)
{
	struct lx_lane *lane;

	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		if (lane->state == LX_LANE_UP &&
		    lane->rail->read_mode == LX_READ_REVOKED)
			lx_lane_down(lane, LX_RESET, 0);
	}
}

SIDE_PATH void lx_offer_close(struct lx_op *op, bool revoke_reads)
{
	while (op->exposure_count) {
		struct lx_exposure *last = &op->exposures[--op->exposure_count];

		if (revoke_reads && last->rail->read_mode == LX_READ_REVOKED)
			reset_readers(op->peer);
		last->rail->ops->conceal(last->rail, last->handle);
	}
}

static void send_piece(struct lx_lane *lane, const struct lx_op *op,
		       const struct lx_fetch *piece)
{
	struct lx_record record = { .type = LX_PIECE,
				    .size = sizeof(*piece) + piece->len };
	uint8_t *body;
	struct lx_packet *packet =
		lx_control_new(lane->peer->core, &record, &body);

	if (!packet)
		return;
	memcpy(body, piece, sizeof(*piece));
	span_read(&op->request.source, piece->offset, body + sizeof(*piece),
		  piece->len);
	lx_control_send(lane, packet);
}

enum lx_verdict lx_take_fetch(struct lx_lane *lane, struct lx_record *record)
{
	const struct lx_fetch *fetch = lx_record_take(record, sizeof(*fetch));
	const struct lx_op *op;
	struct lx_fetch piece;
	size_t end;

	if (!fetch || fetch->len > LX_MAX_FETCH)
		return LX_INVALID;
	op = handles_find(&lane->peer->core->op_handles, fetch->id);
	/* The offer has been withdrawn, as the peer is about to hear. */
	if (!op || op->peer != lane->peer || !op->offered)
		return LX_TAKEN;
	if (fetch->offset > op->request.source.len ||
	    fetch->len > op->request.source.len - fetch->offset)
		return LX_INVALID;
	piece = *fetch;
	end = fetch->offset + fetch->len;
	do {
		piece.len = MIN(end - piece.offset, LX_MAX_PAYLOAD);
		send_piece(lane, op, &piece);
		piece.offset += piece.len;
	} while (piece.offset < end);
	return LX_TAKEN;
}
