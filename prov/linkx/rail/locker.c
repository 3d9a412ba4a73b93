#include <string.h>

#include "linkx/rail/locker.h"

/* A ticket is a locker's index, and a count that tells its uses apart. */
#define INDEX_MASK 127
#define TICKET_MASK ((1 << LX_TICKET_BITS) - 1)
static_assert(LX_LOCKERS <= INDEX_MASK + 1, "an index fits a ticket");

static bool is_large(size_t index)
{
	return index >= LX_SMALL_LOCKERS;
}

static uint8_t *contents(struct lx_lockers *lockers, size_t index)
{
	return is_large(index) ? lockers->large[index - LX_SMALL_LOCKERS] :
				 lockers->small[index];
}

static uint64_t label_for(uint64_t life, unsigned int ticket)
{
	return life << LX_TICKET_BITS | ticket;
}

static void vacate(struct lx_locker_room *room, size_t index)
{
	bool large = is_large(index);

	if (room->tenants[index])
		room->tenants[index]->held[large]--;
	room->tenants[index] = NULL;
	room->spare[large][room->spare_count[large]++] = index;
}

void lx_locker_room_init(struct lx_locker_room *room,
			 struct lx_lockers *lockers)
{
	*room = (struct lx_locker_room){ .lockers = lockers };
	for (size_t i = LX_LOCKERS; i--;)
		vacate(room, i);
}

/* Half of a kind for one tenant, so that a stopped one leaves others some. */
static bool has_vacancy(const struct lx_locker_room *room,
			const struct lx_tenant *tenant, bool large)
{
	return room->spare_count[large] &&
	       tenant->held[large] <
		       (large ? LX_LARGE_LOCKERS : LX_SMALL_LOCKERS) / 2;
}

/* Rarely, since the labels' cache lines are the receivers' by now. */
static void vacate_collected(struct lx_locker_room *room, bool large)
{
	size_t end = large ? LX_LOCKERS : LX_SMALL_LOCKERS;

	for (size_t i = large ? LX_SMALL_LOCKERS : 0; i < end; i++) {
		if (room->tenants[i] &&
		    !atomic_load_explicit(&room->lockers->labels[i],
					  memory_order_acquire))
			vacate(room, i);
	}
}

int lx_locker_deposit(struct lx_locker_room *room, struct lx_tenant *tenant,
		      const struct lx_packet *packet)
{
	bool large = packet->len > LX_SMALL_LOCKER_SIZE;
	unsigned int index, ticket;

	if (!has_vacancy(room, tenant, large))
		vacate_collected(room, large);
	if (!has_vacancy(room, tenant, large))
		return -1;
	index = room->spare[large][--room->spare_count[large]];
	ticket = (++room->uses * (INDEX_MASK + 1) | index) & TICKET_MASK;
	room->tenants[index] = tenant;
	tenant->held[large]++;
	/* The label changes first, to void an evicted tenant's ticket. */
	atomic_store_explicit(&room->lockers->labels[index],
			      label_for(tenant->life, ticket),
			      memory_order_relaxed);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	memcpy(contents(room->lockers, index), packet->bytes, packet->len);
	return ticket;
}

void lx_locker_recall(struct lx_locker_room *room, int ticket)
{
	vacate(room, ticket & INDEX_MASK);
}

void lx_locker_evict(struct lx_locker_room *room,
		     const struct lx_tenant *tenant)
{
	for (size_t i = 0; i < LX_LOCKERS; i++) {
		if (room->tenants[i] == tenant)
			vacate(room, i);
	}
}

bool lx_locker_collect(struct lx_lockers *lockers, uint64_t life,
		       unsigned int ticket, struct lx_packet *packet)
{
	size_t index = ticket & INDEX_MASK;

	if (index >= LX_LOCKERS ||
	    (!is_large(index) && packet->len > LX_SMALL_LOCKER_SIZE))
		return false;
	__builtin_prefetch(&lockers->labels[index], 1);
	memcpy(packet->bytes, contents(lockers, index), packet->len);
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (atomic_load_explicit(&lockers->labels[index],
				 memory_order_relaxed) !=
	    label_for(life, ticket))
		return false;
	atomic_store_explicit(&lockers->labels[index], 0, memory_order_release);
	return true;
}
