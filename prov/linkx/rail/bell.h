/*
 * shm has no descriptor to wait on. So an endpoint that is about to sleep arms
 * a word in a shared file, and the first peer that then sends it a frame
 * wakes it through tcp.
 *
 * The file also holds the owner's lockers. The owner keeps it locked, which
 * shows whose files are left over.
 */
#ifndef LX_BELL_H
#define LX_BELL_H

#include <stdatomic.h>

#include "linkx/rail/locker.h"

#define LX_SHM_DIRECTORY "/dev/shm"
/* Of a life. The endpoint's other files add a hyphen and more. */
#define LX_BELL_NAME "linkx-%016llx"

/* shm has 256 places, and overwrites one when yet another sender calls. */
#define LX_SHM_SEATS 240

struct lx_bell {
	atomic_uint armed;
	/* The lives that may send to the owner */
	_Atomic uint64_t seats[LX_SHM_SEATS];
	struct lx_lockers lockers;
};

/* Also removes the files of endpoints that were killed. */
int lx_bell_create(uint64_t life, struct lx_bell **bell, int *fd);
void lx_bell_destroy(uint64_t life, struct lx_bell *bell, int fd);
int lx_bell_map(uint64_t life, struct lx_bell **bell);
void lx_bell_unmap(struct lx_bell *bell);
bool lx_bell_has_seat(const struct lx_bell *bell, uint64_t life);

/* Poll once more after this. *armed saves reading the shared word. */
static inline void lx_bell_arm(struct lx_bell *bell, bool *armed)
{
	*armed = true;
	atomic_exchange(&bell->armed, 1);
}

static inline void lx_bell_disarm(struct lx_bell *bell, bool *armed)
{
	if (unlikely(*armed))
		atomic_store_explicit(&bell->armed, 0, memory_order_relaxed);
	*armed = false;
}

/* After a send: whether it falls to the caller to wake the owner. */
static inline bool lx_bell_answer(struct lx_bell *bell)
{
	/*
	 * Either the owner's last poll sees the frame, or this sees it armed.
	 */
	__sync_synchronize();
	return atomic_load_explicit(&bell->armed, memory_order_relaxed) &&
	       atomic_exchange(&bell->armed, 0);
}

#endif
