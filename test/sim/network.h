/* Hosts, their interfaces, and the paths between them. */
#ifndef SIM_NETWORK_H
#define SIM_NETWORK_H

#include "linkx/core/address.h"

#define MAX_HOSTS 250
#define MAX_NICS 4
/* Every host that has this subnet has it to itself, at the same address. */
#define BRIDGE 255

struct nic {
	struct host *host;
	unsigned int subnet;
	struct lx_netaddr addr;
	double rate; /* bytes a nanosecond */
	uint64_t latency;
	uint64_t busy_until;
	uint64_t mute_until, deaf_until;
};

struct host {
	unsigned int id;
	struct nic nics[MAX_NICS];
	size_t nic_count;
	struct nic loopback;
	uint64_t cut_time; /* summed over its interfaces */
};

/* A path that ends at NULL is a black hole. */
struct path {
	struct nic *from, *to;
};

/* Each fault strikes once in so many chances; 0 is never. */
struct weather {
	unsigned int loss, duplication, delay;
	unsigned int lost_tail;	  /* of a pipe that is closed */
	unsigned int broken_wait; /* of a connection that is cut */
	unsigned int unexposed;
};

struct network {
	struct host *hosts[MAX_HOSTS];
	size_t host_count;
	bool routed;
	bool lifeline; /* subnet 0 is never cut */
	struct weather weather;
	uint64_t calm_at; /* when the faults begun so far are over */
	size_t refusals;
};

extern struct network network;

struct host *host_new(void);
struct nic *host_add_nic(struct host *host, unsigned int subnet,
			 unsigned int megabits, uint64_t latency);
bool host_reaches(struct host *host, const struct host *other);
/* Returns the time at which a fault of that length, begun now, is over. */
uint64_t fault_until(uint64_t span);
void nic_cut(struct nic *nic, bool out, bool in, uint64_t span);
/* Returns false if there is no route. */
bool path_find(struct nic *nic, const struct lx_netaddr *addr,
	       struct path *path);
/* Until when nothing gets through; a time past if the path is open. */
uint64_t path_cut_until(struct path path);
uint64_t path_latency(struct path path);
/* Queues len bytes behind the interface's others. Returns their arrival. */
uint64_t path_carry(struct path path, size_t len);

static inline struct path path_back(struct path path)
{
	return (struct path){ path.to, path.from };
}

static inline uint64_t path_either_cut_until(struct path path)
{
	return MAX(path_cut_until(path), path_cut_until(path_back(path)));
}

#endif
