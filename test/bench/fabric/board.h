/*
 * A file that every rank maps. It carries addresses and barriers, so that
 * they neither depend on the provider under test nor cost a system call.
 */
#ifndef BENCH_BOARD_H
#define BENCH_BOARD_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define MAX_RANKS 64
#define MAX_ADDRESS_BYTES 4096

/* Only its rank writes a card; the others read it after a barrier. */
struct card {
	_Alignas(64) _Atomic uint64_t barriers_reached;
	uint64_t value;
	uint64_t region_key;
	uint64_t region_base;
	pid_t pid;
	char address[MAX_ADDRESS_BYTES];
};

struct board {
	struct card *cards;
	struct card *mine;
	size_t ranks;
};

/* With no directory, the board is shared with the children forked later. */
void board_map(struct board *board, const char *dir, size_t ranks);
void board_join(struct board *board, size_t rank);

/* A barrier in two halves, so that the caller can work in between. */
void board_arrive(struct board *board);
bool board_all_arrived(const struct board *board);

/* No later barrier waits for this rank. */
void board_leave(struct board *board);

#endif
