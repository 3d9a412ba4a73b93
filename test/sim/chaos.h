/* Random worlds, and random things that happen in them. */
#ifndef SIM_CHAOS_H
#define SIM_CHAOS_H

#include "sim/model.h"

struct chaos_options {
	size_t endpoints; /* 0 for a few */
	size_t actions;	  /* 0 for a number to suit them */
	uint64_t doomed_allocation;
};

/* chaos.c: returns how many allocations came before the faults stopped */
uint64_t chaos_run(uint64_t seed, const struct chaos_options *options);

/* populate.c */
void populate(size_t endpoints);

/* workload.c: each run has habits of its own, which show more than a blend */
void workload_choose_habits(void);
void workload_send(struct life *life);
void workload_burst(struct life *life);
void workload_receive(struct life *life);
void workload_exchange(struct life *life);
void workload_peek(struct life *life);
void workload_access(struct life *life);
void workload_count(struct life *life);
void workload_cancel(struct life *life);

#endif
