/* Builds a random world: unequal hosts, unequal rails and small limits. */
#include "sim/chaos.h"

#define SUBNETS 3
#define NODES_PER_BIG_HOST 16
#define ORDERS (FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW | FI_ORDER_SAW)

static uint64_t sometimes(unsigned int odds, uint64_t low, uint64_t high)
{
	return one_in(odds) ? spread(low, high) : NEVER;
}

static struct lx_limits random_limits(void)
{
	struct lx_limits limits = plain_outfit.limits;

	limits.timeout = sometimes(10, MSEC, SEC);
	limits.recv_timeout = sometimes(12, MSEC, SEC);
	limits.unexpected_age = one_in(40) ? 0 : sometimes(12, MSEC, SEC);
	if (one_in(2))
		limits.peer_timeout =
			one_in(4) ? NEVER : spread(500 * MSEC, 2 * SEC);
	if (!one_in(4))
		limits.unexpected_bytes = spread(256, MIB);
	limits.linger = spread(10 * MSEC, 800 * MSEC);
	return limits;
}

/* The kinds of rail are mostly those of the others, or few would pair. */
static struct outfit random_outfit(const struct outfit *fashion)
{
	static const size_t eager_limits[] = { 256, 4 * KIB, 16 * KIB,
					       LX_MAX_PAYLOAD };
	static const size_t batches[] = { 512, 4 * KIB, 16 * KIB, 64 * KIB };
	static const enum lx_rail_kind fast_kinds[] = {
		0, 0, 0, LX_RAIL_VERBS, LX_RAIL_VERBS, LX_RAIL_RXM
	};
	struct outfit outfit = { 0 };

	outfit.shm = !one_in(4);
	outfit.fast_kind = ONE_OF(fast_kinds);
	if (fashion && !one_in(8))
		outfit = *fashion;
	outfit.shm_forbids_reads = one_in(5);
	outfit.tcp_reads = !one_in(4);
	outfit.tcp_shares_keys = one_in(2);
	outfit.by_sockaddr = one_in(4);
	outfit.eager_limit = ONE_OF(eager_limits);
	outfit.batch = ONE_OF(batches);
	outfit.tx_size = spread(4, 1024);
	outfit.rx_size = spread(4, 1024);
	outfit.min_multi_recv = spread(1, 4 * KIB);
	outfit.order = below(UINT64_MAX) & ORDERS;
	outfit.limits = random_limits();
	return outfit;
}

static struct host *random_host(unsigned int subnets, uint64_t latency)
{
	struct host *host = host_new();
	unsigned int first = below(subnets);

	/* Another host must be able to reach its first address. */
	for (unsigned int i = 0; i < subnets; i++) {
		unsigned int subnet = (first + i) % subnets;

		if (!subnet || !network.routed || !one_in(3))
			host_add_nic(host, subnet, spread(200, 25000),
				     spread(2 * USEC, latency));
	}
	if (one_in(4))
		host_add_nic(host, one_in(2) ? BRIDGE : below(subnets),
			     spread(200, 25000), 10 * USEC);
	return host;
}

static struct weather random_weather(void)
{
	struct weather weather = { .lost_tail = 3 };

	weather.loss = one_in(3) ? spread(4, 256) : 0;
	weather.duplication = one_in(3) ? spread(4, 256) : 0;
	weather.delay = one_in(3) ? spread(8, 256) : 0;
	weather.broken_wait = one_in(3) ? 4 : 0;
	weather.unexposed = one_in(4) ? 4 : 0;
	return weather;
}

void populate(size_t endpoints)
{
	size_t hosts = 1 + below(MIN(endpoints, 3));
	unsigned int subnets = 1 + below(SUBNETS);
	uint64_t latency = one_in(8) ? 10 * MSEC : 200 * USEC;
	struct outfit fashion = random_outfit(NULL);

	hosts = MAX(hosts, howmany(endpoints, NODES_PER_BIG_HOST));
	network.routed = one_in(4);
	network.lifeline = one_in(2);
	network.weather = random_weather();
	for (size_t i = 0; i < hosts; i++)
		random_host(subnets, latency);
	for (size_t i = 0; i < endpoints; i++) {
		struct outfit outfit = random_outfit(&fashion);

		node_new(network.hosts[i % hosts], &outfit);
	}
}
