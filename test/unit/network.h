/* A network namespace for one test program. */
#ifndef TEST_NETWORK_H
#define TEST_NETWORK_H

#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EXIT_SKIP 77

static inline bool network_become_root(void)
{
	uid_t uid = geteuid();
	FILE *map;

	if (unshare(CLONE_NEWUSER))
		return false;
	map = fopen("/proc/self/uid_map", "w");
	return map && fprintf(map, "0 %u 1\n", uid) > 0 && !fclose(map);
}

/* Runs the shell commands in a new namespace, which the program stays in. */
static inline void network_create(const char *commands)
{
	if ((geteuid() && !network_become_root()) || unshare(CLONE_NEWNET)) {
		fputs("SKIP: this user may not create namespaces\n", stderr);
		exit(EXIT_SKIP);
	}
	setenv("NETWORK_COMMANDS", commands, 1);
	if (system("PATH=$PATH:/usr/sbin:/sbin; set -e;"
		   "cable() {"
		   "  ip link add name $1 type veth peer name $1-far;"
		   "  ip link set dev $1-far up; ip link set dev $1 up; };"
		   "await() { for name; do"
		   "  until ip link show dev $name | grep -q 'state UP'; do"
		   "    sleep 0.01; done; done; };"
		   "ip link set lo up; eval \"$NETWORK_COMMANDS\""))
		exit(EXIT_FAILURE);
}

#endif
