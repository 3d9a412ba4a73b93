/* What this host has to make rails of. */
#ifndef LX_HOST_H
#define LX_HOST_H

#include <net/if.h>

#include "linkx/core/address.h"
#include "linkx/core/limits.h"

#define LX_MAX_IFACE_ADDRS 16

struct lx_rdma_port {
	char device[64]; /* empty where the interface has none */
	unsigned int number;
	bool active;
	uint64_t speed; /* Mbit/s */
	unsigned int max_cqe, max_wr;
};

struct lx_iface {
	char name[IF_NAMESIZE];
	unsigned int index;
	bool up; /* and with a carrier */
	bool loopback;
	bool dead_end;	      /* a bridge with no physical port */
	uint64_t speed;	      /* Mbit/s; 0 where unknown */
	uint8_t port_guid[8]; /* of the InfiniBand port under IPoIB */
	struct lx_rdma_port rdma;
	size_t count;
	struct lx_netaddr addrs[LX_MAX_IFACE_ADDRS];
};

struct lx_host {
	bool has_provider[LX_RAIL_KINDS];
	size_t count;
	struct lx_iface *ifaces;
};

/* Sees the calling thread's network namespace, whatever /sys shows. */
int lx_host_discover(struct lx_host *host);
void lx_host_free(struct lx_host *host);

/* The part of discovery that asks libibverbs. */
int lx_host_find_rdma_ports(struct lx_host *host);

#endif
