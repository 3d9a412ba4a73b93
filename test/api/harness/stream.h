/*
 * A checked stream of mixed sizes from rank 0 to rank 1. Rank 2 has no
 * endpoint: it makes the faults, and watches the board.
 */
#ifndef API_STREAM_H
#define API_STREAM_H

#include <unistd.h>

#include "api/harness/ops.h"

#define RAILS 2
#define WINDOW 14
#define STREAM_RANKS .hosts = "010", .manual = true

struct stream {
	atomic_bool ending;
	_Atomic uint64_t total; /* 0 until the sender has stopped */
	_Atomic uint64_t received, pulled[RAILS], pulled_by_tcp;
	_Atomic uint64_t ups[RAILS], downs[RAILS], peer_ups, peer_downs;
	atomic_bool reset_wanted;
};

extern struct stream *stream;

/* Rank 2 runs before, if there is one, ahead of the first message. */
void run_stream(void (*before)(void), void (*during)(void));
/* A subscriber, whose argument is the stream. */
void count_event(const struct fi_linkx_event *event, void *arg);
void await_rise(_Atomic uint64_t *counter, uint64_t by);

#define await_flow() MARKED(await_rise(&stream->received, 3 * WINDOW))
#define await_share(rail) MARKED(await_rise(&stream->pulled[rail], 4 * MIB))
#define await_count(counter, least)                        \
	for (MARKED((void) 0); stream->counter < (least);) \
	usleep(1000)

#endif
