/*
 * Lockers carry local packets that are too large for a frame or two. The sender
 * puts a packet in one of its own, and the frame brings only a ticket for it.
 *
 * Nobody ever waits for a lock: an owner may take a locker back at any time,
 * and the receiver then finds its ticket void.
 */
#ifndef LX_LOCKER_H
#define LX_LOCKER_H

#include <stdalign.h>
#include <stdatomic.h>

#include "linkx/core/packet.h"

#define LX_SMALL_LOCKERS 64
#define LX_LARGE_LOCKERS 16
#define LX_LOCKERS (LX_SMALL_LOCKERS + LX_LARGE_LOCKERS)
#define LX_SMALL_LOCKER_SIZE (4 * KIB + 128)
#define LX_TICKET_BITS 16

/* In memory that the owner shares. */
struct lx_lockers {
	/*
	 * The receiver's life and the ticket; 0 once the packet is collected.
	 */
	alignas(64) _Atomic uint64_t labels[LX_LOCKERS];
	alignas(64) uint8_t small[LX_SMALL_LOCKERS][LX_SMALL_LOCKER_SIZE];
	uint8_t large[LX_LARGE_LOCKERS][LX_MAX_PACKET];
};

/* One receiver's use of them. */
struct lx_tenant {
	uint64_t life;
	unsigned int held[2]; /* small and large */
};

/* The owner's private view. */
struct lx_locker_room {
	struct lx_lockers *lockers;
	struct lx_tenant *tenants[LX_LOCKERS];
	uint8_t spare[2][LX_SMALL_LOCKERS];
	unsigned int spare_count[2];
	unsigned int uses;
};

void lx_locker_room_init(struct lx_locker_room *room,
			 struct lx_lockers *lockers);

/* Returns a ticket, or -1 if the tenant can have no locker now. */
int lx_locker_deposit(struct lx_locker_room *room, struct lx_tenant *tenant,
		      const struct lx_packet *packet);
/* Takes back a locker whose ticket was not sent. */
void lx_locker_recall(struct lx_locker_room *room, int ticket);
void lx_locker_evict(struct lx_locker_room *room,
		     const struct lx_tenant *tenant);

/* Copies out packet->len bytes. Returns whether they are the packet. */
bool lx_locker_collect(struct lx_lockers *lockers, uint64_t life,
		       unsigned int ticket, struct lx_packet *packet);

#endif
