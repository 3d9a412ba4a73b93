/* What the kernel says about this process. */
#include <dirent.h>
#include <ifaddrs.h>
#include <linux/if_link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/harness/ops.h"

uint64_t clock_ns(clockid_t clock)
{
	struct timespec time;

	assert_return_code(clock_gettime(clock, &time), errno);
	return time.tv_sec * SEC + time.tv_nsec;
}

uint64_t now(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

size_t resident_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	char line[256];

	assert_non_null(file);
	assert_non_null(fgets(line, sizeof(line), file));
	fclose(file);
	return strtoul(strchr(line, ' '), NULL, 10) * getpagesize();
}

size_t open_descriptors(void)
{
	DIR *dir = opendir("/proc/self/fd");
	size_t count = 0;

	assert_non_null(dir);
	while (readdir(dir))
		count++;
	closedir(dir);
	return count;
}

/* sysfs shows the network namespace that mounted it, and this shows ours. */
uint64_t tx_bytes(const char *interface)
{
	struct ifaddrs *list;
	uint64_t bytes = 0;

	assert_return_code(getifaddrs(&list), errno);
	for (const struct ifaddrs *at = list; at; at = at->ifa_next) {
		const struct rtnl_link_stats *counters = at->ifa_data;

		if (counters && !strcmp(at->ifa_name, interface))
			bytes = counters->tx_bytes;
	}
	freeifaddrs(list);
	return bytes;
}
