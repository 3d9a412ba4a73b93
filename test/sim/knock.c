/*
 * A plain connection, which the far kernel answers whether or not its owner
 * runs.
 */
#include "sim/rail.h"

#define RETRY_TIME SEC
#define KEEPALIVE_TIME (100 * MSEC)

struct knock {
	struct event event;
	TAILQ_ENTRY(knock) sibling;
	struct life *life;
	struct lx_lane *lane;
	struct path path;
	struct lx_netaddr addr;
	struct rail *listener;
	bool has_news;
	int err;
};

static void tell(struct knock *knock, int err)
{
	knock->has_news = true;
	knock->err = err;
	life_wake(knock->life);
}

static void keep_alive(struct event *event)
{
	struct knock *knock = container_of(event, struct knock, event);

	if (path_either_cut_until(knock->path) > sim.now)
		tell(knock, FI_ETIMEDOUT);
	else if (knock->listener->life->state == LIFE_OVER)
		tell(knock, FI_ECONNRESET);
	else
		event_at(event, sim.now + KEEPALIVE_TIME);
}

static void try_to_connect(struct event *event)
{
	struct knock *knock = container_of(event, struct knock, event);

	if (path_either_cut_until(knock->path) > sim.now) {
		event_at(event, sim.now + RETRY_TIME);
		return;
	}
	knock->listener = rail_at(knock->path, &knock->addr);
	tell(knock, knock->listener ? 0 : FI_ECONNREFUSED);
	if (knock->listener) {
		event->fire = keep_alive;
		event_at(event, sim.now + KEEPALIVE_TIME);
	}
}

int knock_start(struct lx_rail *base, struct lx_lane *lane,
		const struct lx_netaddr *addr, void **handle)
{
	struct rail *rail = rail_of(base);
	struct knock *knock;
	struct path path;

	trace("%s knocks on %s", rail->life->name, base->stats.name);
	if (!path_find(rail->nic, addr, &path))
		return -FI_ENETUNREACH;
	knock = heap_new(sizeof(*knock));
	*knock = (struct knock){ .event.fire = try_to_connect,
				 .life = rail->life,
				 .lane = lane,
				 .path = path,
				 .addr = *addr };
	TAILQ_INSERT_TAIL(&rail->life->knocks, knock, sibling);
	event_at(&knock->event, sim.now + 2 * path_latency(path));
	*handle = knock;
	return 0;
}

void knock_end(struct lx_rail *base, void *handle)
{
	struct knock *knock = handle;

	event_cancel(&knock->event);
	TAILQ_REMOVE(&knock->life->knocks, knock, sibling);
	heap_delete(knock);
}

static struct knock *next_with_news(const struct life *life)
{
	struct knock *knock;

	TAILQ_FOREACH(knock, &life->knocks, sibling) {
		if (knock->has_news)
			break;
	}
	return knock;
}

void knocks_poll(struct life *life)
{
	struct knock *knock;

	while ((knock = next_with_news(life))) {
		trace("%s has its knock answered: %s", life->name,
		      knock->err ? fi_strerror(knock->err) : "alive");
		knock->has_news = false;
		lx_lane_knocked(knock->lane, knock->err);
	}
}
