/* One seeded run: operations and faults in a random mix, and then calm. */
#include "sim/chaos.h"
#include "sim/rail.h"

#define ACTIONS_PER_ENDPOINT 12
#define STEPS_PER_ACTION 2000

static uint64_t fault_span(void)
{
	return spread(one_in(4) ? 100 * MSEC : 200 * USEC, 3 * SEC);
}

static void cut_nic(struct life *life)
{
	struct host *host = life->node->host;
	struct nic *nic = &host->nics[below(host->nic_count)];
	unsigned int ways = 1 + below(3);

	if (nic->subnet || !network.lifeline)
		nic_cut(nic, ways & 1, ways & 2, fault_span());
}

static void isolate_host(struct life *life)
{
	struct host *host = life->node->host;
	uint64_t span = fault_span();

	for (size_t i = 0; i < host->nic_count && !network.lifeline; i++)
		nic_cut(&host->nics[i], true, true, span);
}

static struct end *some_end(const struct life *life)
{
	struct end *end, *chosen = NULL;
	size_t seen = 0;

	TAILQ_FOREACH(end, &life->ends, sibling) {
		if (end->known && !end->severed && one_in(++seen))
			chosen = end;
	}
	return chosen;
}

static void stall_pipe(struct life *life)
{
	struct end *end = some_end(life);
	uint64_t until;

	if (!end)
		return;
	until = end->out.stalled_until = fault_until(fault_span());
	trace("%s: a pipe on %s stalls until %.3f", life->name,
	      end->pipe.rail->stats.name, (double) until / MSEC);
	if (one_in(2))
		(end->other ? &end->other->out : &end->back)->stalled_until =
			until;
}

static void break_pipe(struct life *life)
{
	struct end *end = some_end(life);

	if (end)
		end_break(end, FI_ECONNRESET);
}

static void change_speed(struct life *life)
{
	struct host *host = life->node->host;
	struct nic *nic = &host->nics[below(host->nic_count)];

	nic->rate = spread(100, 25000) / 8000.0;
}

static void wedge_shm(struct life *life)
{
	if (life->node->outfit.shm) {
		trace("%s has its shm wedged", life->name);
		life->rails[0]->wedged = true;
	}
}

static void freeze(struct life *life)
{
	life_freeze(life, fault_span());
}

static void remove_address(struct life *life)
{
	struct contact *contact = SLIST_FIRST(&life->contacts);

	while (contact && one_in(2))
		contact = SLIST_NEXT(contact, sibling);
	if (contact)
		life_remove(life, contact);
}

static const struct {
	void (*act)(struct life *life);
	unsigned int weight;
} actions[] = {
	{ workload_exchange, 100 },
	{ workload_send, 50 },
	{ workload_receive, 70 },
	{ workload_burst, 8 },
	{ workload_peek, 25 },
	{ workload_access, 35 },
	{ workload_count, 20 },
	{ workload_cancel, 35 },
	{ window_close_one, 5 },
	{ remove_address, 5 },
	{ life_park_one, 12 },
	{ freeze, 6 },
	{ life_crash, 3 },
	{ life_close, 3 },
	{ cut_nic, 8 },
	{ isolate_host, 2 },
	{ stall_pipe, 8 },
	{ break_pipe, 10 },
	{ change_speed, 3 },
	{ wedge_shm, 3 },
};

/* Returns their sum. Each run does without some kinds of action. */
static unsigned int choose_weights(unsigned int *weights)
{
	unsigned int sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		weights[i] = actions[i].weight * (i ? below(3) : 1);
		sum += weights[i];
	}
	return sum;
}

static void act(const unsigned int *weights, unsigned int sum)
{
	struct node *node = world.nodes[below(world.node_count)];
	unsigned int choice = below(sum);
	size_t i = 0;

	while (choice >= weights[i])
		choice -= weights[i++];
	if (life_is_awake(node->life))
		actions[i].act(node->life);
	else if (node->life->state == LIFE_OVER && one_in(3))
		life_start(node);
}

/* Waiting for the frozen keeps a run from spending its actions on them. */
static uint64_t some_pause(uint64_t usual)
{
	if (one_in(3))
		return 0;
	if (one_in(network.calm_at > sim.now ? 10 : 30))
		return spread(2 * MSEC, 1500 * MSEC);
	return spread(USEC, usual);
}

uint64_t chaos_run(uint64_t seed, const struct chaos_options *options)
{
	unsigned int weights[ARRAY_SIZE(actions)], sum;
	uint64_t usual_pause, allocations;
	size_t endpoints, count;

	model_begin(seed);
	heap.doomed_request = options->doomed_allocation;
	endpoints = options->endpoints ?: 2 + below(4);
	count = options->actions ?:
			spread(40, 1000) + ACTIONS_PER_ENDPOINT * endpoints;
	sim.step_limit += STEPS_PER_ACTION * count;
	populate(endpoints);
	workload_choose_habits();
	heap.refusal_odds = one_in(8) ? spread(8, 200) : 0;
	sum = choose_weights(weights);
	usual_pause = spread(20 * USEC, 4 * MSEC);
	while (count--) {
		act(weights, sum);
		sim_run_for(some_pause(usual_pause) / howmany(endpoints, 8));
	}
	sim_run_for(100 * MSEC);
	allocations = heap.requests;
	model_finish();
	return allocations;
}
