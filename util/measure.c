#include "measure.h"

#include <unistd.h>

#include "base/clock.h"
#include "output.h"

#define MOST_TRIPS 101
#define TRIPS_TIME (100 * MSEC)
#define READ_SIZE MIB
#define PROGRESS_TIME (100 * MSEC)

static int by_value(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *) a, y = *(const uint64_t *) b;

	return (x > y) - (x < y);
}

int measure_round_trip(struct session *session, uint64_t *nanoseconds)
{
	uint64_t trips[MOST_TRIPS], end = clock_now() + TRIPS_TIME;
	size_t count = 0;

	do {
		uint64_t start = clock_now();
		int ret = session_read(session, REGION_BULK, session->bulk, 8);

		if (ret)
			return ret;
		trips[count++] = clock_now() - start;
	} while (count < MOST_TRIPS && clock_now() < end);
	qsort(trips, count, sizeof(trips[0]), by_value);
	*nanoseconds = trips[count / 2];
	return 0;
}

/* Starts with reads in flight, and keeps as many so. label may be NULL. */
static int stream(struct session *session, uint64_t time, const char *label,
		  uint64_t *rate)
{
	uint64_t start = clock_now(), elapsed, shown = 0;
	double bytes = 0;
	void *buf;
	int ret;

	do {
		ret = session_await(session, &buf);
		ret = ret   ?:
			      session_start_read(session, REGION_BULK, buf,
						 READ_SIZE);
		elapsed = MAX(clock_now() - start, 1);
		bytes += READ_SIZE;
		*rate = bytes * SEC / elapsed;
		if (label && elapsed - shown >= PROGRESS_TIME) {
			fprintf(stderr, "\r\033[K%s: %.0f%%, %s", label,
				100.0 * MIN(elapsed, time) / time,
				as_rate(*rate).text);
			shown = elapsed;
		}
	} while (!ret && elapsed < time);
	if (shown)
		fputs("\r\033[K", stderr);
	return ret;
}

/* Reads are left in flight, so the session is good only for closing. */
int measure_bandwidth(struct session *session, uint64_t time, const char *label,
		      uint64_t *bytes_per_second)
{
	int ret = 0;

	for (size_t at = 0; at < BULK_SIZE && !ret; at += READ_SIZE)
		ret = session_start_read(session, REGION_BULK,
					 session->bulk + at, READ_SIZE);
	/* TCP and the striping both need time to find a lane's speed. */
	ret = ret ?: stream(session, time / 4, NULL, bytes_per_second);
	return ret   ?:
		       stream(session, time,
			      isatty(STDERR_FILENO) ? label : NULL,
			      bytes_per_second);
}
