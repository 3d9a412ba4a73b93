/* What to open: the rails of one link. */
#ifndef LX_SPEC_H
#define LX_SPEC_H

#include <net/if.h>

#include "linkx/core/address.h"
#include "linkx/core/limits.h"

struct lx_rail_spec {
	enum lx_rail_kind kind;
	char iface[IF_NAMESIZE];      /* empty for shm */
	char device[64];	      /* the RDMA device, for verbs */
	unsigned int max_cqe, max_wr; /* its limits */
	struct lx_netaddr addr;	      /* port 0 lets the kernel choose */
	uint64_t speed;		      /* declared, in Mbit/s; 0 where unknown */
	unsigned int distance;	      /* from the process's CPUs; 0 is near */
	/* A tcp rail that was not asked for, added for first contact. */
	bool standby;
};

/* Rails of one kind stand in the order that small messages prefer them. */
struct lx_link {
	size_t count;
	struct lx_rail_spec rails[LX_MAX_RAILS];
};

static inline const char *lx_provider_name(enum lx_rail_kind kind)
{
	static const char *const names[LX_RAIL_KINDS] = {
		"self", "shm", "verbs;ofi_rxm", "tcp;ofi_rxm", "tcp"
	};

	return names[kind];
}

#endif
