#include <stdio.h>
#include <sys/stat.h>

#include <rdma/fabric.h>

#include "linkx/rail/bell.h"
#include "linkx/rail/identity.h"

static uint64_t boot_id(void)
{
	FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
	uint64_t id = 0;

	if (!file)
		return 0;
	for (int c; (c = getc(file)) != EOF;)
		id = mix64(id + c);
	fclose(file);
	return id;
}

static uint64_t with_file(uint64_t id, const char *path)
{
	struct stat status = { 0 };

	stat(path, &status);
	return mix64(mix64(id + status.st_dev) + status.st_ino);
}

uint64_t lx_host_id(void)
{
	return with_file(boot_id(), "/proc/thread-self/ns/net");
}

/* The provider trusts its peers' pids, and its layout changes with versions. */
uint64_t lx_shm_reach(void)
{
	return with_file(with_file(boot_id() + fi_version(), LX_SHM_DIRECTORY),
			 "/proc/self/ns/pid");
}
