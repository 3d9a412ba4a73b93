/*
 * One end of an ordered, one-way stream. The receiver keeps --window receives
 * posted and acknowledges each half of them, a burst. So the pipe never
 * drains, no message is unexpected, and only delivered messages count.
 * A window of 1 is one message at a time.
 */
#ifndef BENCH_STREAM_H
#define BENCH_STREAM_H

#include "job.h"

struct stream {
	struct endpoint *ep;
	struct message data;
	struct message ack;
	struct op *data_ops;
	struct op *ack_ops;
	size_t burst;
	size_t bursts_in_flight;
	size_t window;
	bool sends;
	/* Cycles through sizes from a few bytes up to --size. */
	bool mixed_sizes;

	uint64_t bursts_wanted;
	uint64_t posted;
	uint64_t acks_posted;
	uint64_t bursts_acked;
	uint64_t delivered;
	uint64_t delivered_bytes;
};

/* `channel` tells apart the streams that run between the same two ranks. */
void stream_init(struct stream *stream, struct job *job, size_t sender,
		 size_t receiver, size_t channel);

/* Does what it can without waiting. The caller polls in between. */
void stream_step(struct stream *stream);

void stream_send_endlessly(struct stream *stream);
void stream_stop_sending(struct stream *stream);

/*
 * Every rank calls this. Each sending end sends so many more bursts, and all
 * return once every burst is acknowledged. Returns the seconds taken.
 */
double streams_run(struct job *job, struct stream *streams, size_t count,
		   uint64_t bursts);

/* Sends or receives so many more bursts, whatever other streams do. */
void stream_run_alone(struct stream *stream, uint64_t bursts);

/* The seconds that a message takes, when all the streams run together. */
double streams_measure(struct job *job, struct stream *streams, size_t count);

#endif
