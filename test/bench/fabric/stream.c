#include "stream.h"

#define ENDLESS UINT32_MAX

struct stream_set {
	struct job *job;
	struct stream *streams;
	size_t count;
};

void stream_init(struct stream *stream, struct job *job, size_t sender,
		 size_t receiver, size_t channel)
{
	bool sends = job->opt.rank == sender;
	uint64_t tag = TAG_FIRST_STREAM + 2 * channel;

	*stream = (struct stream){
		.ep = &job->ep,
		.data = job_message(job, tag),
		.bursts_in_flight = job->opt.window > 1 ? 2 : 1,
		.sends = sends,
	};
	stream->data.peer = job->peers[sends ? receiver : sender];
	stream->ack.peer = stream->data.peer;
	stream->ack.tag = tag + 1;
	stream->burst = job->opt.window / stream->bursts_in_flight;
	stream->window = stream->burst * stream->bursts_in_flight;
	stream->data_ops = job_alloc_ops(job, stream->window);
	stream->ack_ops = job_alloc_ops(job, stream->bursts_in_flight);
	stream_step(stream);
}

static size_t message_size(const struct stream *stream, uint64_t index)
{
	static const uint8_t shifts[] = { 0, 15, 4, 10, 2, 13, 7 };

	if (!stream->mixed_sizes)
		return stream->data.size;
	return stream->data.size >> shifts[index % ARRAY_SIZE(shifts)];
}

static struct op *data_op(const struct stream *stream, uint64_t index)
{
	return &stream->data_ops[index % stream->window];
}

static struct op *ack_op(const struct stream *stream, uint64_t index)
{
	return &stream->ack_ops[index % stream->bursts_in_flight];
}

static void step_sender(struct stream *stream)
{
	struct message data = stream->data;
	uint64_t allowed;

	while (stream->bursts_acked < stream->acks_posted &&
	       !op_pending(ack_op(stream, stream->bursts_acked)))
		stream->bursts_acked++;

	while (stream->acks_posted < stream->bursts_wanted &&
	       stream->acks_posted <
		       stream->bursts_acked + stream->bursts_in_flight &&
	       try_receive(stream->ep, &stream->ack,
			   ack_op(stream, stream->acks_posted)))
		stream->acks_posted++;

	allowed = stream->acks_posted * stream->burst;
	for (; stream->posted < allowed; stream->posted++) {
		struct op *op = data_op(stream, stream->posted);

		data.size = message_size(stream, stream->posted);
		if (op_pending(op) || !try_send(stream->ep, &data, op))
			return;
	}
}

static void step_receiver(struct stream *stream)
{
	while (stream->delivered < stream->posted &&
	       !op_pending(data_op(stream, stream->delivered)))
		stream->delivered_bytes +=
			message_size(stream, stream->delivered++);

	for (; stream->posted < stream->delivered + stream->window;
	     stream->posted++) {
		if (!try_receive(stream->ep, &stream->data,
				 data_op(stream, stream->posted)))
			return;
	}

	while ((stream->bursts_acked + 1) * stream->burst <=
	       stream->delivered) {
		struct op *op = ack_op(stream, stream->bursts_acked);

		if (op_pending(op) || !try_send(stream->ep, &stream->ack, op))
			return;
		stream->bursts_acked++;
	}
}

void stream_step(struct stream *stream)
{
	if (stream->sends)
		step_sender(stream);
	else
		step_receiver(stream);
}

void stream_send_endlessly(struct stream *stream)
{
	stream->bursts_wanted = ENDLESS;
}

void stream_stop_sending(struct stream *stream)
{
	stream->bursts_wanted = stream->acks_posted;
}

/* Returns whether any stream still has bursts to see acknowledged. */
static bool step_all(struct stream *streams, size_t count)
{
	bool unfinished = false;

	for (size_t i = 0; i < count; i++) {
		stream_step(&streams[i]);
		unfinished |=
			streams[i].bursts_acked < streams[i].bursts_wanted;
	}
	return unfinished;
}

static void run_to_end(struct stream *streams, size_t count, uint64_t bursts)
{
	for (size_t i = 0; i < count; i++)
		streams[i].bursts_wanted += bursts;
	while (step_all(streams, count))
		poll_completions(streams->ep);
}

void stream_run_alone(struct stream *stream, uint64_t bursts)
{
	run_to_end(stream, 1, bursts);
}

double streams_run(struct job *job, struct stream *streams, size_t count,
		   uint64_t bursts)
{
	double start = now();

	run_to_end(streams, count, bursts);
	board_arrive(&job->board);
	while (!board_all_arrived(&job->board)) {
		poll_completions(&job->ep);
		step_all(streams, count);
	}
	return now() - start;
}

static double run_set(void *arg, uint64_t bursts)
{
	const struct stream_set *set = arg;

	return streams_run(set->job, set->streams, set->count, bursts);
}

double streams_measure(struct job *job, struct stream *streams, size_t count)
{
	struct stream_set set = { job, streams, count };

	return job_measure(job, run_set, &set) /
	       (double) (streams->burst * count);
}
