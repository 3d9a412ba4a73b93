#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "linkx/rail/bell.h"

#define PREFIX "linkx-"
#define PATH_SIZE 64

static char *path_of(uint64_t life, char path[PATH_SIZE])
{
	snprintf(path, PATH_SIZE, LX_SHM_DIRECTORY "/" LX_BELL_NAME,
		 (unsigned long long) life);
	return path;
}

static int open_bell(uint64_t life, int flags)
{
	char path[PATH_SIZE];

	return open(path_of(life, path),
		    O_RDWR | O_CLOEXEC | O_NOFOLLOW | flags, S_IRUSR | S_IWUSR);
}

static void sweep_entry(DIR *directory, const char *name)
{
	const char *digits = name + strlen(PREFIX);
	char *end;
	uint64_t life = strtoull(digits, &end, 16);
	int fd;

	if (end != digits + 16 || (*end && *end != '-'))
		return;
	fd = open_bell(life, 0);
	if (fd < 0 ? errno == ENOENT : !flock(fd, LOCK_EX | LOCK_NB))
		unlinkat(dirfd(directory), name, 0);
	if (fd >= 0)
		close(fd);
}

static void sweep(void)
{
	DIR *directory = opendir(LX_SHM_DIRECTORY);
	const struct dirent *entry;

	if (!directory)
		return;
	while ((entry = readdir(directory))) {
		if (!strncmp(entry->d_name, PREFIX, strlen(PREFIX)))
			sweep_entry(directory, entry->d_name);
	}
	closedir(directory);
}

static int map(int fd, struct lx_bell **bell)
{
	void *memory = mmap(NULL, sizeof(**bell), PROT_READ | PROT_WRITE,
			    MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return -errno;
	*bell = memory;
	return 0;
}

/* Another process's sweep may remove the file before it is locked. */
static int create_locked(uint64_t life)
{
	struct stat status;

	for (;;) {
		int fd = open_bell(life, O_CREAT | O_EXCL);

		if (fd < 0)
			return -errno;
		if (!flock(fd, LOCK_EX) && !fstat(fd, &status) &&
		    status.st_nlink)
			return fd;
		close(fd);
	}
}

int lx_bell_create(uint64_t life, struct lx_bell **bell, int *fd)
{
	int ret;

	sweep();
	*fd = create_locked(life);
	if (*fd < 0)
		return *fd;
	ret = -posix_fallocate(*fd, 0, sizeof(**bell)) ?: map(*fd, bell);
	if (ret)
		lx_bell_destroy(life, NULL, *fd);
	return ret;
}

void lx_bell_destroy(uint64_t life, struct lx_bell *bell, int fd)
{
	char path[PATH_SIZE];

	unlink(path_of(life, path));
	lx_bell_unmap(bell);
	close(fd);
}

int lx_bell_map(uint64_t life, struct lx_bell **bell)
{
	int fd = open_bell(life, 0), ret;

	if (fd < 0)
		return -errno;
	ret = map(fd, bell);
	close(fd);
	return ret;
}

void lx_bell_unmap(struct lx_bell *bell)
{
	if (bell)
		munmap(bell, sizeof(*bell));
}

bool lx_bell_has_seat(const struct lx_bell *bell, uint64_t life)
{
	for (size_t i = 0; i < LX_SHM_SEATS; i++) {
		if (bell->seats[i] == life)
			return true;
	}
	return false;
}
