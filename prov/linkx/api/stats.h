/* An endpoint's counters, for applications and for people. Hold the lock. */
#ifndef LX_STATS_H
#define LX_STATS_H

#include <stdio.h>

#include "linkx/core/op.h"

/* stats.c */
void lx_peer_stats(const struct lx_peer *peer,
		   struct fi_linkx_peer_stats *stats);
void lx_lane_stats(const struct lx_lane *lane,
		   struct fi_linkx_lane_stats *stats);

/*
 * dump.c writes a line for each thing: its kind, and then key=value pairs whose
 * values are JSON. Peers are only counted once out holds about budget bytes.
 */
void lx_dump(const struct lx_core *core, FILE *out, long budget);

#endif
