/*
 * usage: mpi_stream SECONDS
 *
 * Rank 0 sends one ordered stream to rank 1, which checks it and prints its
 * speed in MB/s four times a second, even while nothing arrives.
 */
#include <stdint.h>

#include "mpi_job.h"

#define MESSAGE_SIZE MIB
#define MESSAGE_WORDS (MESSAGE_SIZE / sizeof(uint64_t))
#define WINDOW 16
#define SAMPLE_SECONDS 0.25

/* One word a page is stamped: more would measure the CPU, not the rails. */
#define STAMP_STRIDE (4096 / sizeof(uint64_t))

enum {
	TAG_DATA,
	TAG_END
};

static uint64_t messages[WINDOW][MESSAGE_WORDS];
static MPI_Request requests[WINDOW];

static void stamp(uint64_t *message, uint64_t sequence)
{
	for (size_t i = 0; i < MESSAGE_WORDS; i += STAMP_STRIDE)
		message[i] = sequence << 32 | i;
}

static void expect_stamp(const uint64_t *message, uint64_t sequence)
{
	for (size_t i = 0; i < MESSAGE_WORDS; i += STAMP_STRIDE)
		expect(message[i] == (sequence << 32 | i));
}

static void send_stream(double seconds)
{
	double end = MPI_Wtime() + seconds;

	for (uint64_t sequence = 0; MPI_Wtime() < end; sequence++) {
		int slot = sequence % WINDOW;

		MPI_Wait(&requests[slot], MPI_STATUS_IGNORE);
		stamp(messages[slot], sequence);
		MPI_Isend(messages[slot], MESSAGE_SIZE, MPI_BYTE, 1, TAG_DATA,
			  MPI_COMM_WORLD, &requests[slot]);
	}
	/* One for each receive that is still posted. */
	for (int i = 0; i < WINDOW; i++)
		MPI_Send(NULL, 0, MPI_BYTE, 1, TAG_END, MPI_COMM_WORLD);
}

static void post_receive(int slot)
{
	MPI_Irecv(messages[slot], MESSAGE_SIZE, MPI_BYTE, 0, MPI_ANY_TAG,
		  MPI_COMM_WORLD, &requests[slot]);
}

struct sample {
	double start;
	uint64_t first_sequence;
};

static void print_sample_if_due(struct sample *sample, uint64_t sequence)
{
	double now = MPI_Wtime(), elapsed = now - sample->start;
	double bytes =
		(double) (sequence - sample->first_sequence) * MESSAGE_SIZE;

	if (elapsed < SAMPLE_SECONDS)
		return;
	printf("%.0f\n", bytes / elapsed / 1e6);
	fflush(stdout);
	sample->start = now;
	sample->first_sequence = sequence;
}

static void receive_stream(void)
{
	struct sample sample = { .start = MPI_Wtime() };
	uint64_t sequence = 0;
	MPI_Status status;
	int arrived;

	for (int slot = 0; slot < WINDOW; slot++)
		post_receive(slot);
	for (;;) {
		int slot = sequence % WINDOW;

		print_sample_if_due(&sample, sequence);
		MPI_Test(&requests[slot], &arrived, &status);
		if (!arrived)
			continue;
		if (status.MPI_TAG == TAG_END)
			return;
		expect(received_bytes(&status) == MESSAGE_SIZE);
		expect_stamp(messages[slot], sequence++);
		post_receive(slot);
	}
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	expect(argc == 2 && job_size() == 2);
	for (int slot = 0; slot < WINDOW; slot++)
		requests[slot] = MPI_REQUEST_NULL;
	MPI_Barrier(MPI_COMM_WORLD);
	if (job_rank() == 0)
		send_stream(parse_seconds(argv[1]));
	else
		receive_stream();
	MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
	MPI_Finalize();
	return 0;
}
