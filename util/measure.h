/* Speeds of a session. These return 0 or a negative libfabric error. */
#ifndef MEASURE_H
#define MEASURE_H

#include "session.h"

int measure_round_trip(struct session *session, uint64_t *nanoseconds);
/* On a terminal, shows its progress under the label. */
int measure_bandwidth(struct session *session, uint64_t time, const char *label,
		      uint64_t *bytes_per_second);

#endif
