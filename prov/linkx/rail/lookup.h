/*
 * Reaching other providers from inside linkx. FI_PROVIDER=linkx hides them,
 * and rxm looks its core provider up again whenever it opens something.
 */
#ifndef LX_LOOKUP_H
#define LX_LOOKUP_H

#include <rdma/fabric.h>

#include "linkx/core/limits.h"

/* fi_getinfo flags that libfabric keeps to itself; the same from 2.1 on. */
#define OFI_GETINFO_INTERNAL (1ULL << 58)
#define OFI_CORE_PROV_ONLY (1ULL << 59)
#define OFI_GETINFO_HIDDEN (1ULL << 60)

/* The version of the interface that linkx speaks to its rails. */
#define LX_RAIL_API FI_VERSION(2, 1)

/* Whether this libfabric has the provider at all, hidden or not. */
bool lx_lookup_has_provider(enum lx_rail_kind kind);

/*
 * That provider's entries for the hints, and no other's, ready for fi_fabric.
 * Sets the provider's name in the hints.
 */
int lx_lookup(enum lx_rail_kind kind, struct fi_info *hints,
	      struct fi_info **info);

/*
 * Bracket fi_fabric, fi_domain and fi_endpoint on a rail with these. In
 * between, linkx stands in on this thread for the core provider under rxm,
 * and shortens rxm's queues to fit a CQ of max_cqe entries, if that is not 0.
 */
void lx_lookup_enter(enum lx_rail_kind kind, size_t max_cqe);
void lx_lookup_leave(void);

/* While this holds, linkx's getinfo and fabric are the two calls below. */
bool lx_lookup_active(void);
int lx_lookup_getinfo(uint32_t version, const char *node, const char *service,
		      uint64_t flags, const struct fi_info *hints,
		      struct fi_info **info);
int lx_lookup_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric,
		     void *context);

#endif
