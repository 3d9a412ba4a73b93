/* The attributes that linkx offers, and how hints narrow them. */
#ifndef LX_ATTRIBUTES_H
#define LX_ATTRIBUTES_H

#include <rdma/fabric.h>

#include "linkx/topo/problem.h"

#define LX_FABRIC_NAME "linkx"
/* The top bit marks a provider's own protocol; the rest spells "LX". */
#define LX_PROTO 0x80004c58U

/* FI_MR_BASIC and FI_MR_SCALABLE, whose names draw a warning. */
#define LX_LEGACY_MR_BASIC (1 << 0)
#define LX_LEGACY_MR_SCALABLE (1 << 1)

/*
 * An entry that honours the hints, so far without a domain name or addresses.
 * Returns -FI_EINVAL, with the reason, if linkx cannot honour them.
 */
int lx_attributes(bool as_sockets, uint32_t version,
		  const struct fi_info *hints, struct fi_info **entry,
		  struct lx_problem *problem);

#endif
