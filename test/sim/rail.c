/* The rails as the core sees them. They also hold it to its side of net.h. */
#include <stdio.h>

#include "sim/rail.h"

#define LONGEST_POLL 32

struct rail *rail_at(struct path path, const struct lx_netaddr *addr)
{
	struct life *life = node_at_port(addr->port)->life;

	if (life->state == LIFE_OVER || life->node->host != path.to->host)
		return NULL;
	return life->rails[(addr->port - FIRST_PORT) % MAX_NODE_RAILS];
}

static int dial(struct lx_rail *base, const struct lx_netaddr *addr,
		const struct lx_card *card, struct lx_pipe **pipe)
{
	struct rail *rail = rail_of(base);
	char text[LX_NETADDR_TEXT];
	struct path path;
	struct end *end;

	require(card || base->connected, "first contact without a connection");
	trace("%s dials %s on %s", rail->life->name,
	      lx_netaddr_text(addr, text), base->stats.name);
	if (!path_find(rail->nic, addr, &path))
		return -FI_ENETUNREACH;
	end = end_new(rail, path);
	end->addr = *addr;
	end->remote_life = card ? card->life : 0;
	end->known = true;
	if (base->connected)
		wire_send(&end->out, frame_new(end, FRAME_CONNECT, 0));
	*pipe = &end->pipe;
	return 0;
}

static void hang_up(struct lx_pipe *pipe)
{
	struct end *end = end_of(pipe);

	require(!end->hung_up, "a pipe is hung up twice");
	trace("%s hangs up on %s", end->rail->life->name,
	      pipe->rail->stats.name);
	end_sever(end);
	end->hung_up = true;
	TAILQ_REMOVE(&end->rail->life->ends, end, sibling);
}

static unsigned int copies_to_send(const struct lx_header *header)
{
	if (!header->token)
		return 1;
	if (one_in(network.weather.loss))
		return 0;
	return 1 + one_in(network.weather.duplication);
}

static void send_packet(struct lx_pipe *pipe, struct lx_packet *packet)
{
	static const char *const verbs[] = { "loses", "sends", "doubles" };
	unsigned int copies = copies_to_send(lx_packet_header(packet));
	struct end *end = end_of(pipe);

	require(!end->hung_up, "a packet is sent on a pipe that is hung up");
	require(packet->len <= LX_MAX_PACKET, "a packet is too long");
	if (end->severed)
		return;
	dump_packet(end, verbs[copies], packet->bytes, packet->len);
	while (copies--) {
		struct frame *frame = frame_new(end, FRAME_PACKET, packet->len);

		memcpy(frame->bytes, packet->bytes, packet->len);
		frame->bytes[0] += end->rail->life->node->outfit.versions_ahead;
		wire_send(&end->out, frame);
	}
	if (pipe->rail->card.kind == LX_RAIL_SHM && one_in(16))
		lx_pipe_wake(pipe);
}

/* A real rail cannot always tell a false alarm. */
static void doubt(struct lx_rail *base)
{
	struct rail *rail = rail_of(base);

	if (base->card.kind == LX_RAIL_SHM && (rail->wedged || one_in(2))) {
		rail->reopening = true;
		life_wake(rail->life);
	}
}

static const struct lx_rail_ops rail_ops = {
	.dial = dial,
	.hang_up = hang_up,
	.send = send_packet,
	.read = reads_start,
	.expose = reads_expose,
	.conceal = reads_conceal,
	.knock = knock_start,
	.end_knock = knock_end,
	.doubt = doubt,
};

static struct lx_rail *rail_new(struct life *life, enum lx_rail_kind kind,
				struct nic *nic, enum lx_read_mode read_mode)
{
	static const char *const kinds[] = { "", "shm", "verbs", "rxm", "tcp" };
	struct rail *rail = heap_new(sizeof(*rail));
	const struct node *node = life->node;
	struct lx_rail *base = &rail->base;

	*base = (struct lx_rail){
		.ops = &rail_ops,
		.card = { kind, life->rail_count, .addr = nic->addr },
		.read_mode = read_mode,
		.eager_limit = node->outfit.eager_limit,
		.batch = node->outfit.batch,
		.connected = kind == LX_RAIL_TCP,
	};
	base->card.addr.port =
		FIRST_PORT + node->index * MAX_NODE_RAILS + life->rail_count;
	snprintf(base->stats.name, sizeof(base->stats.name), "%s:%u.%u",
		 kinds[kind], nic->subnet, nic->addr.ip[2]);
	rail->life = life;
	rail->nic = nic;
	life->rails[life->rail_count++] = rail;
	return base;
}

static void open_on_nics(struct life *life, enum lx_rail_kind kind,
			 enum lx_read_mode read_mode, bool share_keys)
{
	struct host *host = life->node->host;
	size_t first = life->rail_count;

	for (size_t i = 0; i < host->nic_count; i++) {
		struct lx_rail *base =
			rail_new(life, kind, &host->nics[i], read_mode);

		base->card.nic = i;
		base->card.standby =
			kind == LX_RAIL_TCP && life->node->outfit.fast_kind;
		if (read_mode == LX_READ_NONE)
			base->card.key_slot = LX_NO_KEY_SLOT;
		else if (share_keys)
			base->card.key_slot = first;
		lx_core_add_rail(&life->core, base);
	}
}

void rails_open(struct life *life)
{
	const struct outfit *outfit = &life->node->outfit;
	struct host *host = life->node->host;
	struct lx_rail *shm;

	TAILQ_INIT(&life->inbox);
	TAILQ_INIT(&life->ends);
	TAILQ_INIT(&life->knocks);
	if (outfit->shm) {
		shm = rail_new(life, LX_RAIL_SHM, &host->loopback,
			       LX_READ_GUARDED);
		shm->card.addr = (struct lx_netaddr){ .ip = { host->id } };
		lx_core_add_rail(&life->core, shm);
	}
	if (outfit->fast_kind)
		open_on_nics(life, outfit->fast_kind,
			     outfit->fast_kind == LX_RAIL_VERBS ?
				     LX_READ_CONFIRMED :
				     LX_READ_NONE,
			     false);
	open_on_nics(life, LX_RAIL_TCP,
		     outfit->tcp_reads ? LX_READ_REVOKED : LX_READ_NONE,
		     outfit->tcp_shares_keys);
}

static void report_break(struct end *end, int err)
{
	end_sever(end);
	lx_pipe_broken(&end->pipe, err);
	require(end->hung_up, "a broken pipe is not hung up");
}

static void reopen(struct rail *rail)
{
	struct end *end, *next;

	trace("%s reopens shm", rail->life->name);
	rail->wedged = rail->reopening = false;
	TAILQ_FOREACH_SAFE(end, &rail->life->ends, sibling, next) {
		if (end->rail == rail)
			report_break(end, FI_ECONNRESET);
	}
	rail->base.card.addr.port++;
	lx_rail_reopened(&rail->base);
}

/* With only an address to go by, a pipe to an earlier life may get it. */
static struct end *end_for(const struct frame *frame)
{
	const struct rail *sender = frame->from->rail;
	struct end *end, *namesake = NULL;

	TAILQ_FOREACH(end, &frame->rail->life->ends, sibling) {
		if (end->rail != frame->rail || end->severed ||
		    end->addr.port != sender->base.card.addr.port)
			continue;
		if (end->remote_life == sender->life->core.card.life)
			return end;
		if (sender->base.card.kind != LX_RAIL_SHM)
			namesake = end;
	}
	return namesake;
}

static void take_packet(struct end *end, struct frame *frame)
{
	struct life *life = end->rail->life;

	if (!((const struct lx_header *) frame->bytes)->token)
		life->slowest_greeting =
			MAX(life->slowest_greeting, sim.now - frame->sent_at);
	frame->bytes[0] -= life->node->outfit.versions_ahead;
	dump_packet(end, "takes", frame->bytes, frame->len);
	lx_pipe_input(&end->pipe, frame->bytes, frame->len);
}

static void take_frame(struct end *end, struct frame *frame)
{
	if (frame->type == FRAME_CONNECT) {
		end->known = lx_pipe_accepted(&end->pipe);
		if (!end->known)
			hang_up(&end->pipe);
	} else if (frame->type == FRAME_PACKET) {
		take_packet(end, frame);
	} else if (frame->type == FRAME_READ) {
		reads_serve_by_owner(end, &frame->read);
	} else if (frame->type == FRAME_ANSWER) {
		reads_finish(frame);
	} else {
		report_break(end, frame->err);
	}
}

void rails_poll(struct life *life)
{
	struct frame *frame;

	if (life->rails[0]->reopening)
		reopen(life->rails[0]);
	knocks_poll(life);
	for (size_t left = 1 + below(LONGEST_POLL);
	     left && (frame = TAILQ_FIRST(&life->inbox)); left--) {
		struct end *end = frame->to ?: end_for(frame);

		TAILQ_REMOVE(&life->inbox, frame, link);
		if (end && !end->hung_up)
			take_frame(end, frame);
		heap_delete(frame);
	}
	if (!TAILQ_EMPTY(&life->inbox))
		life_wake(life);
}

void rails_sever(struct life *life)
{
	struct end *end;

	TAILQ_FOREACH(end, &life->ends, sibling)
		end_sever(end);
}

void rails_close(struct life *life)
{
	const struct exposure *exposure;
	const struct end *end;

	rails_sever(life);
	TAILQ_FOREACH(end, &life->ends, sibling)
		require(!end->known, "%s leaves a pipe open", life->name);
	require(TAILQ_EMPTY(&life->knocks), "%s leaves a knock", life->name);
	LIST_FOREACH(exposure, &life->exposures, sibling)
		require(exposure->concealed || exposure->guard,
			"%s leaves a buffer exposed", life->name);
}
