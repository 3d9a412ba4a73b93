#include "cores.h"

#include <sched.h>
#include <stdlib.h>

#include "measure.h"

static void keep_range(cpu_set_t *cores, size_t first, size_t count)
{
	size_t position = 0;

	for (int core = 0; core < CPU_SETSIZE; core++) {
		if (!CPU_ISSET(core, cores))
			continue;
		if (position < first || position >= first + count)
			CPU_CLR(core, cores);
		position++;
	}
}

bool cores_pin(size_t rank, size_t ranks, size_t busy_threads)
{
	size_t allowed, each, shares, share;
	cpu_set_t cores;

	if (sched_getaffinity(0, sizeof(cores), &cores))
		quit(EXIT_FAILURE, "cannot read the CPU affinity");
	allowed = (size_t) CPU_COUNT(&cores);
	if (allowed < 2)
		return true;

	/* A core to spare, where there is one, is for a progress thread. */
	each = busy_threads + 1;
	while (each > 1 && each * ranks > allowed)
		each--;
	shares = allowed / each;
	share = rank && shares > 1 ? 1 + (rank - 1) % (shares - 1) : 0;

	keep_range(&cores, share * each, each);
	if (sched_setaffinity(0, sizeof(cores), &cores))
		quit(EXIT_FAILURE, "cannot set the CPU affinity");
	return busy_threads > each || (rank && ranks > shares);
}
