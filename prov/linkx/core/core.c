/* Opens, drives and closes the protocol of one endpoint. */
#include <sodium.h>

#include "linkx/core/op.h"

#define SPARE_OP_BYTES (128 * MIB)
#define SPARE_MESSAGE_BYTES (32 * MIB)
#define SPARE_CHUNK_BYTES (64 * KIB)
#define DEFAULT_MIN_MULTI_RECV 64

static void init_tables(struct lx_core *core)
{
	TAILQ_INIT(&core->peers);
	TAILQ_INIT(&core->departed);
	TAILQ_INIT(&core->strangers);
	TAILQ_INIT(&core->ready);
	TAILQ_INIT(&core->idle);
	TAILQ_INIT(&core->unjoined);
	TAILQ_INIT(&core->undirected);
	peer_keyed_init(&core->peers_by_life);
	peer_keyed_init(&core->pulls_by_id);
	peer_keyed_init(&core->offers_by_id);
	peer_keyed_init(&core->ops_by_context);
	core->peer_handles.salt = lx_core_random(core);
	core->op_handles.salt = lx_core_random(core);
	core->claims.salt = lx_core_random(core);
	pool_init(&core->op_pool, sizeof(struct lx_op), SPARE_OP_BYTES);
	pool_init(&core->message_pool,
		  sizeof(struct lx_message) + LX_POOLED_PAYLOAD,
		  SPARE_MESSAGE_BYTES);
	pool_init(&core->chunk_pool, sizeof(struct lx_chunk),
		  SPARE_CHUNK_BYTES);
	lx_packets_init(&core->packets);
}

int lx_core_init(struct lx_core *core, const struct lx_core_config *config)
{
	*core = (struct lx_core){
		.limits = config->limits,
		.card = { .life = config->life,
			  .host = config->host,
			  .pid = config->pid },
		.rx_ports =
			calloc(config->rx_port_count, sizeof(struct lx_port)),
		.rx_port_count = config->rx_port_count,
		.open_rx_ports = config->rx_port_count,
		.regions = config->regions,
		.tx_size = config->tx_size,
		.order = config->order,
		.secret = config->secret,
	};
	if (!core->rx_ports)
		return -FI_ENOMEM;
	for (size_t i = 0; i < core->rx_port_count; i++) {
		peer_match_init(&core->rx_ports[i].untagged);
		peer_match_init(&core->rx_ports[i].tagged);
		core->rx_ports[i].room = config->rx_size;
		core->rx_ports[i].min_multi_recv = DEFAULT_MIN_MULTI_RECV;
	}
	crypto_generichash(core->auth, sizeof(core->auth), config->auth_key,
			   config->auth_key_size, NULL, 0);
	init_tables(core);
	lx_loop_init(core);
	return 0;
}

void lx_core_add_rail(struct lx_core *core, struct lx_rail *rail)
{
	rail->core = core;
	rail->index = core->card.rail_count++;
	core->rails[rail->index] = rail;
	core->card.rails[rail->index] = rail->card;
}

static bool has_nic(const struct lx_core *core, size_t below, uint8_t nic)
{
	for (size_t i = 0; i < below; i++) {
		if (core->rails[i]->connected &&
		    core->rails[i]->card.nic == nic)
			return true;
	}
	return false;
}

void lx_core_address(const struct lx_core *core, struct lx_address *address)
{
	*address = (struct lx_address){ .life = core->card.life,
					.host = core->card.host };
	/* Few contacts fit, so each interface has one before any has two. */
	for (int repeats = 0; repeats < 2; repeats++) {
		for (size_t i = 0; i < core->card.rail_count; i++) {
			const struct lx_rail *rail = core->rails[i];

			if (rail->connected &&
			    address->count < LX_MAX_CONTACTS &&
			    has_nic(core, i, rail->card.nic) == repeats)
				address->contacts[address->count++] =
					rail->card.addr;
		}
	}
}

SIDE_PATH void lx_core_serve(struct lx_core *core)
{
	struct lx_peer *last = TAILQ_LAST(&core->ready, lx_peer_list),
		       *peer = NULL;

	/*
	 * A peer with more to do goes to the back, and waits for the next
	 * flush.
	 */
	while (peer != last) {
		bool more;

		peer = TAILQ_FIRST(&core->ready);
		more = lx_peer_serve(peer);
		TAILQ_REMOVE(&core->ready, peer, ready_link);
		peer->ready = false;
		if (more)
			lx_peer_schedule(peer);
	}
	if (unlikely(!STAILQ_EMPTY(&core->loop.packets)))
		lx_loop_deliver(core);
}

void lx_core_progress(struct lx_core *core)
{
	struct timer *timer;

	while ((timer = timers_pop(&core->op_timers, core->now)))
		lx_op_expire(core, container_of(timer, struct lx_op, timer));
	while ((timer = timers_pop(&core->message_timers, core->now)))
		lx_message_expire(
			container_of(timer, struct lx_message, timer));
	while ((timer = timers_pop(&core->peer_timers, core->now)))
		lx_health_check(container_of(timer, struct lx_peer, timer));
	lx_handshake_expire(core);
	lx_core_flush(core);
}

uint64_t lx_core_next_due(const struct lx_core *core)
{
	uint64_t due = MIN(timers_next_due(&core->op_timers),
			   timers_next_due(&core->message_timers));

	if (lx_core_must_flush(core))
		return 0;
	due = MIN(due, timers_next_due(&core->peer_timers));
	return MIN(due, lx_handshake_next_due(core));
}

/* Ends an operation without a completion. Injected ones carry on. */
static void abandon(struct lx_core *core, struct lx_op *op)
{
	struct lx_port *port = op->request.port;

	if (op->stage == LX_OP_POSTED)
		lx_receive_stop(core, op);
	lx_port_unreserve(port);
	op->request.port = NULL;
	if (port && !lx_op_is_injected(op) && !op->released)
		lx_op_end(core, op, LX_CANCELLED);
}

/* Buffers go before their parts, the last of which frees them. */
static void abandon_list(struct lx_core *core, struct lx_op_list *list,
			 const struct lx_port *port, bool buffers)
{
	struct lx_op *op, *next;

	TAILQ_FOREACH_SAFE(op, list, sibling, next) {
		if ((!port || op->request.port == port) &&
		    !!(op->request.flags & FI_MULTI_RECV) == buffers)
			abandon(core, op);
	}
}

void lx_core_abandon_port(struct lx_core *core, const struct lx_port *port)
{
	struct lx_peer *peer;

	for (int buffers = 1; buffers >= 0; buffers--) {
		TAILQ_FOREACH(peer, &core->peers, sibling)
			abandon_list(core, &peer->ops, port, buffers);
		abandon_list(core, &core->undirected, port, buffers);
	}
}

/* Their senders may be closing too, and waiting for them to be taken. */
static void disown_offers(struct lx_peer *peer)
{
	struct lx_message *message, *next;

	TAILQ_FOREACH_SAFE(message, &peer->messages, sibling, next) {
		if (message->flags & LX_OFFERED &&
		    lx_reply(peer, message->by_id.key.tag, LX_BAD_CONTEXT) ==
			    LX_TAKEN)
			lx_message_free(message);
	}
}

void lx_core_abandon(struct lx_core *core)
{
	struct lx_peer *peer;

	lx_core_abandon_port(core, NULL);
	/* From here on, peers' requests find no context and are refused. */
	core->open_rx_ports = 0;
	TAILQ_FOREACH(peer, &core->peers, sibling) {
		struct lx_lane *lane = peer->primary;

		disown_offers(peer);
		lx_peer_serve(peer);
		if (lane && lane == peer->primary && peer->stream.owes)
			lx_lane_ping(lane);
	}
}

bool lx_core_settled(const struct lx_core *core)
{
	const struct lx_peer *peer;
	const struct lx_op *op;

	TAILQ_FOREACH(peer, &core->peers, sibling) {
		if (peer->life == core->card.life)
			continue;
		if (peer->stream.owes)
			return false;
		TAILQ_FOREACH(op, &peer->ops, sibling) {
			if (op->request.type == LX_OP_REPLY ?
				    op->cause == LX_OK :
				    lx_op_is_injected(op))
				return false;
		}
	}
	return true;
}

void lx_core_close(struct lx_core *core)
{
	struct lx_peer *peer;

	lx_core_abandon_port(core, NULL);
	while ((peer = TAILQ_FIRST(&core->peers))) {
		lx_peer_say_bye(peer, LX_GONE);
		lx_peer_fail(peer, LX_OK);
	}
	while ((peer = TAILQ_FIRST(&core->departed)))
		lx_message_free(TAILQ_FIRST(&peer->messages));
	while (!TAILQ_EMPTY(&core->unjoined))
		lx_pipe_refuse(TAILQ_FIRST(&core->unjoined), LX_GONE, 0);
}

void lx_core_free(struct lx_core *core)
{
	for (size_t i = 0; i < core->rx_port_count; i++) {
		peer_match_close(&core->rx_ports[i].untagged);
		peer_match_close(&core->rx_ports[i].tagged);
	}
	free(core->rx_ports);
	free(core->peers_by_addr);
	handles_close(&core->peer_handles);
	handles_close(&core->op_handles);
	handles_close(&core->claims);
	peer_table_close(&core->peers_by_life);
	peer_table_close(&core->pulls_by_id);
	peer_table_close(&core->offers_by_id);
	peer_table_close(&core->ops_by_context);
	pool_close(&core->op_pool);
	pool_close(&core->message_pool);
	pool_close(&core->chunk_pool);
	lx_packets_close(&core->packets);
	sodium_memzero(core->auth, sizeof(core->auth));
}
