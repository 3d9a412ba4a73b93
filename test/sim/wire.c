/* What kernels and adapters do with frames while no endpoint runs. */
#include "sim/rail.h"

#define CONNECT_RETRY SEC

static void deliver_first(struct event *event);

static void wire_init(struct wire *wire, struct path path)
{
	wire->event.fire = deliver_first;
	wire->path = path;
	TAILQ_INIT(&wire->frames);
}

struct end *end_new(struct rail *rail, struct path path)
{
	struct end *end = heap_new(sizeof(*end));

	end->pipe.rail = &rail->base;
	end->rail = rail;
	wire_init(&end->out, path);
	wire_init(&end->back, path_back(path));
	TAILQ_INSERT_TAIL(&rail->life->ends, end, sibling);
	return end;
}

struct frame *frame_new(struct end *from, enum frame_type type, size_t len)
{
	struct frame *frame = heap_new_uncleared(sizeof(*frame) + len);

	*frame = (struct frame){
		.type = type, .from = from, .sent_at = sim.now, .len = len
	};
	return frame;
}

void wire_send(struct wire *wire, struct frame *frame)
{
	frame->due = path_carry(wire->path, frame->len);
	if (one_in(network.weather.delay))
		frame->due += spread(10 * USEC, 20 * MSEC);
	if (TAILQ_EMPTY(&wire->frames))
		event_at(&wire->event, frame->due);
	TAILQ_INSERT_TAIL(&wire->frames, frame, link);
}

static void hand_over(struct rail *rail, struct end *to, struct frame *frame)
{
	if (!rail || rail->wedged || (to && to->severed)) {
		heap_delete(frame);
		return;
	}
	frame->rail = rail;
	frame->to = to;
	TAILQ_INSERT_TAIL(&rail->life->inbox, frame, link);
	life_wake(rail->life);
}

static struct frame *break_frame(struct end *from, int err)
{
	struct frame *frame = frame_new(from, FRAME_BREAK, 0);

	frame->err = err;
	return frame;
}

/* What the rail had not yet given to the kernel is lost. */
static void drop_tail(struct wire *wire)
{
	struct frame *frame, *next;
	bool dropping = false;

	TAILQ_FOREACH_SAFE(frame, &wire->frames, link, next) {
		dropping = dropping || frame->source ||
			   frame->type == FRAME_CONNECT ||
			   one_in(network.weather.lost_tail);
		if (!dropping)
			continue;
		if (frame->source)
			frame->source->answers--;
		TAILQ_REMOVE(&wire->frames, frame, link);
		heap_delete(frame);
	}
	if (TAILQ_EMPTY(&wire->frames))
		event_cancel(&wire->event);
}

void end_sever(struct end *end)
{
	if (end->severed)
		return;
	end->severed = true;
	drop_tail(&end->out);
	if (end->other)
		wire_send(&end->out, break_frame(end, FI_ECONNRESET));
}

void end_break(struct end *end, int err)
{
	struct frame *frame = break_frame(end, err);

	trace("%s: a pipe on %s breaks", end->rail->life->name,
	      end->rail->base.stats.name);
	end_sever(end);
	frame->to = end;
	TAILQ_INSERT_TAIL(&end->rail->life->inbox, frame, link);
	life_wake(end->rail->life);
}

static void take_connect(struct frame *frame)
{
	struct end *dialler = frame->from, *acceptor;
	struct rail *listener = rail_at(dialler->out.path, &dialler->addr);

	if (!listener) {
		network.refusals++;
		heap_delete(frame);
		frame = break_frame(dialler, FI_ECONNREFUSED);
		frame->to = dialler;
		wire_send(&dialler->back, frame);
		return;
	}
	acceptor = end_new(listener, path_back(dialler->out.path));
	acceptor->other = dialler;
	dialler->other = acceptor;
	hand_over(listener, acceptor, frame);
}

struct rail *end_target(const struct end *end)
{
	struct life *life;

	if (end->rail->base.card.kind != LX_RAIL_SHM)
		return rail_at(end->out.path, &end->addr);
	for (size_t i = 0; i < world.node_count; i++) {
		life = world.nodes[i]->life;
		if (life->core.card.life == end->remote_life &&
		    life->state != LIFE_OVER &&
		    life->rails[0]->base.card.addr.port == end->addr.port)
			return life->rails[0];
	}
	return NULL;
}

static void arrive(struct frame *frame)
{
	struct end *from = frame->from, *to = frame->to ?: from->other;

	if (frame->source)
		reads_fill_answer(frame);
	if (frame->type == FRAME_CONNECT) {
		take_connect(frame);
	} else if (to) {
		hand_over(to->rail, to, frame);
	} else if (frame->type == FRAME_READ) {
		reads_serve_by_adapter(from, &frame->read);
		heap_delete(frame);
	} else {
		hand_over(end_target(from), NULL, frame);
	}
}

/* A kernel that has backed off notices late that the path is open again. */
static uint64_t next_try(const struct wire *wire, const struct frame *frame)
{
	uint64_t until = path_cut_until(wire->path);

	if (frame->type == FRAME_CONNECT &&
	    path_either_cut_until(wire->path) > sim.now)
		return sim.now + CONNECT_RETRY;
	if (until > sim.now && until != NEVER)
		until += below(MIN(until - sim.now, SEC));
	return MAX(until, wire->stalled_until);
}

static void deliver_first(struct event *event)
{
	struct wire *wire = container_of(event, struct wire, event);
	struct frame *frame = TAILQ_FIRST(&wire->frames);
	struct end *from = frame->from;
	uint64_t retry = next_try(wire, frame);

	if (retry > sim.now) {
		event_at(event, retry);
		if (!from->severed && one_in(network.weather.broken_wait))
			end_break(from, FI_ETIMEDOUT);
		return;
	}
	TAILQ_REMOVE(&wire->frames, frame, link);
	if (!TAILQ_EMPTY(&wire->frames))
		event_at(event, TAILQ_FIRST(&wire->frames)->due);
	arrive(frame);
}
