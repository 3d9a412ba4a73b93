#include "sim/heap.h"
#include "sim/network.h"
#include "sim/sim.h"

#define FRAME_OVERHEAD 64

struct network network;

struct host *host_new(void)
{
	struct host *host = heap_new(sizeof(*host));

	network.hosts[network.host_count++] = host;
	host->id = network.host_count;
	host->loopback =
		(struct nic){ .host = host, .rate = 8, .latency = 2 * USEC };
	return host;
}

struct nic *host_add_nic(struct host *host, unsigned int subnet,
			 unsigned int megabits, uint64_t latency)
{
	struct nic *nic = &host->nics[host->nic_count];

	*nic = (struct nic){
		.host = host,
		.subnet = subnet,
		.addr = { 4, 16, 0, { 10, subnet, host->nic_count, host->id } },
		.rate = megabits / 8000.0,
		.latency = latency,
	};
	if (subnet == BRIDGE)
		nic->addr = (struct lx_netaddr){ 4, 16, 0, { 172, 17, 0, 1 } };
	host->nic_count++;
	return nic;
}

uint64_t fault_until(uint64_t span)
{
	network.calm_at = MAX(network.calm_at, sim.now + span);
	return sim.now + span;
}

void nic_cut(struct nic *nic, bool out, bool in, uint64_t span)
{
	uint64_t until = fault_until(span);

	trace("host %u is cut from subnet %u%s%s for %.3f ms", nic->host->id,
	      nic->subnet, out ? " out" : "", in ? " in" : "",
	      (double) span / MSEC);
	if (out)
		nic->mute_until = MAX(nic->mute_until, until);
	if (in)
		nic->deaf_until = MAX(nic->deaf_until, until);
	nic->host->cut_time += span;
}

static struct nic *nic_at(struct host *host, const struct lx_netaddr *addr)
{
	for (size_t i = 0; i < host->nic_count; i++) {
		if (lx_netaddr_same_ip(&host->nics[i].addr, addr))
			return &host->nics[i];
	}
	return NULL;
}

/* The interface by which a socket on nic reaches another host's address. */
static struct nic *way_out(struct nic *nic, const struct lx_netaddr *addr)
{
	struct host *host = nic->host;

	if (lx_netaddr_within(&nic->addr, addr))
		return nic;
	for (size_t i = 0; i < host->nic_count; i++) {
		if (lx_netaddr_within(&host->nics[i].addr, addr))
			return &host->nics[i];
	}
	return network.routed && nic->subnet != BRIDGE ? nic : NULL;
}

bool path_find(struct nic *nic, const struct lx_netaddr *addr,
	       struct path *path)
{
	struct host *host = nic->host;

	if (nic == &host->loopback || nic_at(host, addr)) {
		*path = (struct path){ &host->loopback, &host->loopback };
		return true;
	}
	*path = (struct path){ .from = way_out(nic, addr) };
	if (addr->ip[0] == 10)
		path->to = nic_at(network.hosts[addr->ip[3] - 1], addr);
	return path->from;
}

bool host_reaches(struct host *host, const struct host *other)
{
	struct path path;

	for (size_t i = 0; i < other->nic_count; i++) {
		if (other->nics[i].subnet != BRIDGE &&
		    path_find(host->nics, &other->nics[i].addr, &path))
			return true;
	}
	return host == other;
}

uint64_t path_cut_until(struct path path)
{
	if (!path.from || !path.to)
		return NEVER;
	return MAX(path.from->mute_until, path.to->deaf_until);
}

uint64_t path_latency(struct path path)
{
	return MAX(path.from->latency, path.to ? path.to->latency : 0);
}

uint64_t path_carry(struct path path, size_t len)
{
	struct nic *nic = path.from;
	double rate = MIN(nic->rate, (path.to ?: nic)->rate);

	nic->busy_until = MAX(nic->busy_until, sim.now) +
			  (uint64_t) ((len + FRAME_OVERHEAD) / rate);
	return nic->busy_until + path_latency(path);
}
