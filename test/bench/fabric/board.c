#include "board.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../common/measure.h"

static int open_file(const char *dir)
{
	char path[PATH_MAX];

	if (!dir)
		return memfd_create("board", MFD_CLOEXEC);
	snprintf(path, sizeof(path), "%s/board", dir);
	return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

void board_map(struct board *board, const char *dir, size_t ranks)
{
	size_t bytes = ranks * sizeof(struct card);
	int fd = open_file(dir);

	/* All zeros is the initial state, so any rank may come first. */
	if (fd < 0 || ftruncate(fd, (off_t) bytes))
		quit(EXIT_FAILURE, "cannot make the board: %s",
		     strerror(errno));
	board->ranks = ranks;
	board->cards =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (board->cards == MAP_FAILED)
		quit(EXIT_FAILURE, "cannot map the board: %s", strerror(errno));
	close(fd);
}

void board_join(struct board *board, size_t rank)
{
	board->mine = &board->cards[rank];
	if (board->mine->pid)
		quit(EXIT_FAILURE, "rank %zu has used this directory", rank);
	board->mine->pid = getpid();
}

void board_arrive(struct board *board)
{
	board->mine->barriers_reached++;
}

bool board_all_arrived(const struct board *board)
{
	uint64_t reached = board->mine->barriers_reached;

	for (size_t rank = 0; rank < board->ranks; rank++) {
		if (board->cards[rank].barriers_reached < reached)
			return false;
	}
	return true;
}

void board_leave(struct board *board)
{
	board->mine->barriers_reached = UINT64_MAX;
}
