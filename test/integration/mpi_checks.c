/*
 * usage: mpi_checks [SECONDS [STOP_FILE]]
 *
 * An MPI job that checks every byte and envelope it receives. It runs one
 * round of checks, or repeats them until SECONDS pass or STOP_FILE appears.
 */
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "mpi_job.h"

#define WORLD MPI_COMM_WORLD
#define UNTOUCHED 0xee
#define TAG_DATA 100

/* Large and small alternate, so that a small one could overtake. */
static const int sizes[] = {
	MIB + 1, 0, 64 * KIB, 1, 300007, 8, 4 * KIB + 1, 129, 16 * KIB + 1,
};
#define SIZE_COUNT ARRAY_SIZE(sizes)
#define LARGEST (MIB + 1)

static int rank, ranks, round_number;

struct outgoing {
	MPI_Request request;
	uint8_t *payload;
};

/* Differs by round, sender, tag and offset, so nothing misplaced passes. */
static uint8_t payload_byte(int source, int tag, uint32_t offset)
{
	uint32_t message = (round_number * 251U + source) * 509U + tag;

	return (offset + message * 40503U) * 2654435761U >> 24;
}

static uint8_t *payload_new(int source, int tag, int size)
{
	uint8_t *payload = job_alloc(size);

	for (int i = 0; i < size; i++)
		payload[i] = payload_byte(source, tag, i);
	return payload;
}

static bool payload_is_intact(const uint8_t *payload, int source, int tag,
			      int size)
{
	for (int i = 0; i < size; i++) {
		if (payload[i] != payload_byte(source, tag, i))
			return false;
	}
	return true;
}

static bool is_untouched(const uint8_t *buffer, int size)
{
	for (int i = 0; i < size; i++) {
		if (buffer[i] != UNTOUCHED)
			return false;
	}
	return true;
}

static struct outgoing send_start(int destination, int tag, int size)
{
	struct outgoing send = { .payload = payload_new(rank, tag, size) };

	MPI_Isend(send.payload, size, MPI_BYTE, destination, tag, WORLD,
		  &send.request);
	return send;
}

static void send_finish(struct outgoing *send)
{
	MPI_Wait(&send->request, MPI_STATUS_IGNORE);
	free(send->payload);
}

static void expect_message(const MPI_Status *status, const uint8_t *payload,
			   int source, int tag, int size)
{
	expect(status->MPI_SOURCE == source);
	expect(status->MPI_TAG == tag);
	expect(received_bytes(status) == size);
	expect(payload_is_intact(payload, source, tag, size));
}

static void receive_checked(int source, int tag, int size)
{
	uint8_t *payload = job_alloc(size);
	MPI_Status status;

	MPI_Recv(payload, size, MPI_BYTE, source, tag, WORLD, &status);
	expect_message(&status, payload, source, tag, size);
	free(payload);
}

static int rank_after(int distance)
{
	return (rank + distance) % ranks;
}

static int rank_before(int distance)
{
	return (rank + ranks - distance) % ranks;
}

/* Every rank sends every size to every rank, tagged with the size's index. */
static struct outgoing *flood_start(void)
{
	struct outgoing *sends = job_alloc(ranks * SIZE_COUNT * sizeof(*sends));

	for (int i = 0; i < ranks * SIZE_COUNT; i++)
		sends[i] = send_start(i % ranks, i / ranks, sizes[i / ranks]);
	return sends;
}

static void flood_finish(struct outgoing *sends)
{
	for (int i = 0; i < ranks * SIZE_COUNT; i++)
		send_finish(&sends[i]);
	free(sends);
}

static void expect_next_of_flood(int *next_tags, const MPI_Status *status,
				 const uint8_t *payload)
{
	int source = status->MPI_SOURCE, tag;

	expect(source >= 0 && source < ranks);
	tag = next_tags[source]++;
	expect(tag < SIZE_COUNT);
	expect_message(status, payload, source, tag, sizes[tag]);
}

static void flood_receive_with(void (*receive_any)(uint8_t *, MPI_Status *))
{
	struct outgoing *sends = flood_start();
	int *next_tags = job_alloc(ranks * sizeof(*next_tags));
	uint8_t *payload = job_alloc(LARGEST);
	MPI_Status status;

	for (int i = 0; i < ranks * SIZE_COUNT; i++) {
		receive_any(payload, &status);
		expect_next_of_flood(next_tags, &status, payload);
	}
	flood_finish(sends);
	free(payload);
	free(next_tags);
}

static void receive_by_wildcard(uint8_t *payload, MPI_Status *status)
{
	MPI_Recv(payload, LARGEST, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD,
		 status);
}

static void expect_same_envelope(const MPI_Status *a, const MPI_Status *b)
{
	expect(a->MPI_SOURCE == b->MPI_SOURCE);
	expect(a->MPI_TAG == b->MPI_TAG);
	expect(received_bytes(a) == received_bytes(b));
}

static void receive_by_probe(uint8_t *payload, MPI_Status *status)
{
	MPI_Status probed;

	MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &probed);
	MPI_Recv(payload, LARGEST, MPI_BYTE, probed.MPI_SOURCE, probed.MPI_TAG,
		 WORLD, status);
	expect_same_envelope(&probed, status);
}

static void receive_by_mprobe(uint8_t *payload, MPI_Status *status)
{
	MPI_Status probed;
	MPI_Message message;
	int still_visible;

	MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &probed);
	MPI_Iprobe(probed.MPI_SOURCE, probed.MPI_TAG, WORLD, &still_visible,
		   MPI_STATUS_IGNORE);
	expect(!still_visible);
	MPI_Mrecv(payload, LARGEST, MPI_BYTE, &message, status);
	expect_same_envelope(&probed, status);
}

static void check_wildcards_after_arrival(void)
{
	flood_receive_with(receive_by_wildcard);
}

static void check_probe(void)
{
	flood_receive_with(receive_by_probe);
}

static void check_mprobe(void)
{
	flood_receive_with(receive_by_mprobe);
}

static void check_wildcards_before_arrival(void)
{
	int count = ranks * SIZE_COUNT;
	MPI_Request *requests = job_alloc(count * sizeof(MPI_Request));
	uint8_t *payloads = job_alloc((size_t) count * LARGEST);
	int *next_tags = job_alloc(ranks * sizeof(*next_tags));
	MPI_Status status;

	for (int i = 0; i < count; i++)
		MPI_Irecv(payloads + (size_t) i * LARGEST, LARGEST, MPI_BYTE,
			  MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[i]);
	MPI_Barrier(WORLD);
	flood_finish(flood_start());
	for (int i = 0; i < count; i++) {
		MPI_Wait(&requests[i], &status);
		expect_next_of_flood(next_tags, &status,
				     payloads + (size_t) i * LARGEST);
	}
	free(next_tags);
	free(payloads);
	free(requests);
}

static void check_receives_in_reverse(void)
{
	struct outgoing *sends = flood_start();

	for (int tag = SIZE_COUNT - 1; tag >= 0; tag--) {
		for (int source = 0; source < ranks; source++)
			receive_checked(source, tag, sizes[tag]);
	}
	flood_finish(sends);
}

static void synchronous_send(int distance, int size)
{
	uint8_t *payload = payload_new(rank, TAG_DATA, size);
	MPI_Request request;
	int complete;

	MPI_Issend(payload, size, MPI_BYTE, rank_after(distance), TAG_DATA,
		   WORLD, &request);
	/* Past the barrier, all messages have arrived and none is received. */
	MPI_Probe(rank_before(distance), TAG_DATA, WORLD, MPI_STATUS_IGNORE);
	MPI_Barrier(WORLD);
	MPI_Test(&request, &complete, MPI_STATUS_IGNORE);
	expect(!complete);
	MPI_Barrier(WORLD);
	receive_checked(rank_before(distance), TAG_DATA, size);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	free(payload);
}

static void check_synchronous_sends(void)
{
	for (int distance = 0; distance < ranks; distance++) {
		synchronous_send(distance, 8);
		synchronous_send(distance, MIB);
	}
}

static void truncate_message(int distance, int size, int room)
{
	struct outgoing send = send_start(rank_after(distance), TAG_DATA, size);
	uint8_t *buffer = memset(job_alloc(size), UNTOUCHED, size);
	int source = rank_before(distance), error;
	MPI_Status status;

	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Error_class(MPI_Recv(buffer, room, MPI_BYTE, source, TAG_DATA,
				 WORLD, &status),
			&error);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
	expect(error == MPI_ERR_TRUNCATE);
	expect(status.MPI_SOURCE == source && status.MPI_TAG == TAG_DATA);
	expect(payload_is_intact(buffer, source, TAG_DATA, room));
	send_finish(&send);
	expect(is_untouched(buffer + room, size - room));
	free(buffer);
}

static void check_truncation(void)
{
	for (int distance = 0; distance < ranks; distance++) {
		truncate_message(distance, 64, 63);
		truncate_message(distance, MIB, 100);
		truncate_message(distance, MIB, MIB / 2 + 1);
	}
}

/* The message that the cancelled receive would have matched comes later. */
static void cancel_receive(int distance, int source)
{
	uint8_t buffer[64];
	struct outgoing send;
	MPI_Request request;
	MPI_Status status;
	int cancelled;

	memset(buffer, UNTOUCHED, sizeof(buffer));
	MPI_Irecv(buffer, sizeof(buffer), MPI_BYTE, source, TAG_DATA, WORLD,
		  &request);
	MPI_Cancel(&request);
	MPI_Wait(&request, &status);
	MPI_Test_cancelled(&status, &cancelled);
	expect(cancelled);
	MPI_Barrier(WORLD);

	send = send_start(rank_after(distance), TAG_DATA, sizeof(buffer));
	receive_checked(rank_before(distance), TAG_DATA, sizeof(buffer));
	send_finish(&send);
	expect(is_untouched(buffer, sizeof(buffer)));
	MPI_Barrier(WORLD);
}

static void check_cancel(void)
{
	for (int distance = 0; distance < ranks; distance++) {
		cancel_receive(distance, rank_before(distance));
		cancel_receive(distance, MPI_ANY_SOURCE);
	}
}

/* Every rank has started its send before any rank receives. */
static void exchange(int distance, int size)
{
	struct outgoing send = send_start(rank_after(distance), TAG_DATA, size);

	MPI_Barrier(WORLD);
	receive_checked(rank_before(distance), TAG_DATA, size);
	send_finish(&send);
}

static void check_sends_to_self(void)
{
	for (int i = 0; i < SIZE_COUNT; i++)
		exchange(0, sizes[i]);
}

static void check_large_messages(void)
{
	for (int distance = 0; distance < ranks; distance++)
		exchange(distance, 8 * MIB + 3);
}

static void check_broadcast(void)
{
	for (int root = 0; root < ranks; root++) {
		uint8_t *payload = payload_new(rank, TAG_DATA, LARGEST);

		MPI_Bcast(payload, LARGEST, MPI_BYTE, root, WORLD);
		expect(payload_is_intact(payload, root, TAG_DATA, LARGEST));
		free(payload);
	}
}

static void check_allreduce(void)
{
	const int count = 100000;
	int *values = job_alloc(count * sizeof(*values));

	for (int i = 0; i < count; i++)
		values[i] = i + rank;
	MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, WORLD);
	for (int i = 0; i < count; i++)
		expect(values[i] == i * ranks + ranks * (ranks - 1) / 2);
	free(values);
}

static void check_alltoall(void)
{
	const int size = 70001;
	uint8_t *out = job_alloc((size_t) ranks * size);
	uint8_t *in = job_alloc((size_t) ranks * size);

	for (int i = 0; i < ranks * size; i++)
		out[i] = payload_byte(rank, i / size, i % size);
	MPI_Alltoall(out, size, MPI_BYTE, in, size, MPI_BYTE, WORLD);
	for (int peer = 0; peer < ranks; peer++)
		expect(payload_is_intact(in + peer * size, peer, rank, size));
	free(in);
	free(out);
}

/* A communicator is a part of the tag that no wildcard may ignore. */
static void check_communicators_stay_apart(void)
{
	uint8_t buffer[8];
	MPI_Request request;
	MPI_Comm other;
	int matched;

	MPI_Comm_dup(WORLD, &other);
	MPI_Irecv(buffer, sizeof(buffer), MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG,
		  other, &request);
	exchange(1, sizeof(buffer));
	MPI_Test(&request, &matched, MPI_STATUS_IGNORE);
	expect(!matched);
	MPI_Send(NULL, 0, MPI_BYTE, rank, TAG_DATA, other);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Comm_free(&other);
}

static void run_round(void)
{
	static void (*const checks[])(void) = {
		check_wildcards_after_arrival,
		check_wildcards_before_arrival,
		check_receives_in_reverse,
		check_probe,
		check_mprobe,
		check_synchronous_sends,
		check_truncation,
		check_cancel,
		check_sends_to_self,
		check_large_messages,
		check_broadcast,
		check_allreduce,
		check_alltoall,
		check_communicators_stay_apart,
	};
	int stray;

	for (int i = 0; i < ARRAY_SIZE(checks); i++) {
		checks[i]();
		MPI_Barrier(WORLD);
		MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &stray,
			   MPI_STATUS_IGNORE);
		expect(!stray);
		MPI_Barrier(WORLD);
	}
}

int main(int argc, char **argv)
{
	double end;
	int stop;

	MPI_Init(&argc, &argv);
	rank = job_rank();
	ranks = job_size();
	end = MPI_Wtime() + (argc > 1 ? parse_seconds(argv[1]) : 0);
	do {
		round_number++;
		run_round();
		if (rank == 0) {
			printf("round %d passed\n", round_number);
			fflush(stdout);
		}
		stop = MPI_Wtime() >= end ||
		       (argc > 2 && access(argv[2], F_OK) == 0);
		MPI_Bcast(&stop, 1, MPI_INT, 0, WORLD);
	} while (!stop);
	MPI_Finalize();
	return 0;
}
