/* The source and destination that a query or an entry names. */
#ifndef LX_ENDS_H
#define LX_ENDS_H

#include <rdma/fabric.h>

#include "linkx/core/address.h"
#include "linkx/topo/problem.h"

struct lx_ends {
	bool native;		  /* whether addresses take the native form */
	struct lx_netaddr source; /* may be a family or a port alone */
	struct lx_address destination; /* zero for none */
};

/* The arguments are fi_getinfo's. */
int lx_ends_read(struct lx_ends *ends, const char *node, const char *service,
		 uint64_t flags, const struct fi_info *hints,
		 struct lx_problem *problem);

/* Gives the entry its address format and addresses. The source is complete. */
int lx_ends_write(const struct lx_ends *ends, struct fi_info *entry);

#endif
