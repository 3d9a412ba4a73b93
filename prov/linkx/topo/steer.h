/* Orders a link's rails for one process. */
#ifndef LX_STEER_H
#define LX_STEER_H

#include <hwloc.h>

#include "linkx/rail/spec.h"

/* Where a process runs. */
struct lx_place {
	hwloc_topology_t topology; /* NULL where unknown */
	hwloc_const_cpuset_t cpus;
	unsigned int local_rank;
};

/*
 * Sorts by kind, distance and speed, and rotates equally good rails so that a
 * host's processes spread. near_only keeps only the nearest of each kind.
 */
void lx_steer_at(struct lx_link *link, const struct lx_place *place,
		 bool near_only);

/* The same for this process. */
int lx_steer(struct lx_link *link, bool near_only);

#endif
