/* An endpoint is its own peer over this rail, which is only a queue. */
#include "linkx/core/peer.h"

static struct lx_loop *loop_of(struct lx_pipe *pipe)
{
	return container_of(pipe, struct lx_loop, pipe);
}

static void loop_send(struct lx_pipe *pipe, struct lx_packet *packet)
{
	/* A packet's one link belongs to the stream. */
	struct lx_packet *copy =
		lx_packet_new(&pipe->rail->core->packets, packet->len);

	if (!copy)
		return;
	copy->len = packet->len;
	memcpy(copy->bytes, packet->bytes, packet->len);
	STAILQ_INSERT_TAIL(&loop_of(pipe)->packets, copy, link);
}

static struct lx_packet *pop(struct lx_loop *loop)
{
	struct lx_packet *packet = STAILQ_FIRST(&loop->packets);

	if (packet)
		STAILQ_REMOVE_HEAD(&loop->packets, link);
	return packet;
}

static void loop_hang_up(struct lx_pipe *pipe)
{
	struct lx_packet *packet;

	while ((packet = pop(loop_of(pipe))))
		lx_packet_release(packet);
}

static const struct lx_rail_ops loop_ops = {
	.hang_up = loop_hang_up,
	.send = loop_send,
};

void lx_loop_init(struct lx_core *core)
{
	core->loop.rail = (struct lx_rail){
		.ops = &loop_ops,
		.card = { .kind = LX_RAIL_SELF, .key_slot = LX_NO_KEY_SLOT },
		.eager_limit = LX_MAX_PAYLOAD,
		.batch = 16 * KIB,
		.stats.name = "self",
		.core = core,
		.index = LX_UNKNOWN_RAIL,
	};
	core->loop.pipe.rail = &core->loop.rail;
	STAILQ_INIT(&core->loop.packets);
}

bool lx_loop_join(struct lx_peer *peer)
{
	struct lx_core *core = peer->core;
	struct lx_lane *lane = lx_lane_new(peer, &core->loop.rail, 0,
					   &(struct lx_netaddr){ 0 });

	peer->card = malloc(sizeof(*peer->card));
	if (!lane || !peer->card)
		return false;
	*peer->card = core->card;
	peer->state = LX_PEER_JOINED;
	peer->remote_token = peer->token;
	lx_peer_name(peer, NULL);
	lx_peer_note_clock(peer, core->now);
	lx_grant_renew(peer);
	lx_lane_attach(lane, &core->loop.pipe, LX_LANE_PROVING);
	lx_lane_up(lane, 0);
	return true;
}

void lx_loop_deliver(struct lx_core *core)
{
	struct lx_packet *packet;

	while ((packet = pop(&core->loop))) {
		lx_pipe_input(&core->loop.pipe, packet->bytes, packet->len);
		lx_packet_release(packet);
	}
}
