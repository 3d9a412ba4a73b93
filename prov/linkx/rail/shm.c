/*
 * The shm rail: frames through the provider, bulk data by the receiver's copy.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/uio.h>

#include <rdma/fi_tagged.h>

#include "base/log.h"
#include "linkx/rail/bell.h"
#include "linkx/rail/identity.h"
#include "linkx/rail/lookup.h"
#include "linkx/rail/rdm.h"

/*
 * What fits in the provider's queue entry. A larger frame takes a spin lock in
 * the receiver's memory, and a process that dies holding it hangs all its
 * peers.
 */
#define INLINE_FRAME 192
#define SELF_TEST_TIME (50 * MSEC)

static void name_region(char *name, uint64_t life, uint16_t generation)
{
	snprintf(name, LX_RDM_NAME_SIZE, "fi_ns://" LX_BELL_NAME "-%u",
		 (unsigned long long) life, generation);
}

static int prepare(struct lx_rdm *rdm, const struct lx_rail_spec *spec)
{
	struct fi_info *hints = lx_rdm_hints();
	uint64_t reach = lx_shm_reach();
	int ret =
		hints ? lx_lookup(LX_RAIL_SHM, hints, &rdm->info) : -FI_ENOMEM;

	fi_freeinfo(hints);
	if (ret == -FI_ENODATA)
		LX_ERROR("shm is not there, or finds " LX_SHM_DIRECTORY
			 " too small\n");
	if (ret)
		return ret;
	rdm->frame = INLINE_FRAME;
	rdm->rail.card.key_slot = LX_SLOT_GUARD;
	memcpy(rdm->rail.card.addr.ip, &reach, sizeof(reach));
	ret = lx_bell_create(rdm->driver.core->card.life, &rdm->bell,
			     &rdm->bell_fd);
	if (!ret)
		lx_locker_room_init(&rdm->room, &rdm->bell->lockers);
	return ret;
}

static void release(struct lx_rdm *rdm)
{
	if (rdm->bell)
		lx_bell_destroy(rdm->driver.core->card.life, rdm->bell,
				rdm->bell_fd);
}

static int next_address(struct lx_rdm *rdm)
{
	char name[LX_RDM_NAME_SIZE];

	name_region(name, rdm->driver.core->card.life,
		    ++rdm->rail.card.addr.port);
	rdm->self = FI_ADDR_NOTAVAIL;
	rdm->seats_used = 0;
	free(rdm->info->src_addr);
	rdm->info->src_addr = strdup(name);
	rdm->info->src_addrlen = strlen(name) + 1;
	return rdm->info->src_addr ? 0 : -FI_ENOMEM;
}

static size_t count_seated(const struct lx_rdm *rdm)
{
	size_t count = 0;

	for (size_t i = 0; i < LX_SHM_SEATS; i++)
		count += rdm->bell->seats[i] != 0;
	return count;
}

/*
 * The provider also crashes when it reuses a place, so each seat serves once.
 * A fresh endpoint costs every peer a seat, and is worth that only if most
 * have left.
 */
static int take_seat(struct lx_rdm_channel *channel, uint64_t life)
{
	struct lx_rdm *rdm = lx_rdm_of(channel->channel.pipe.rail);

	if (rdm->seats_used == LX_SHM_SEATS) {
		rdm->worn_out = count_seated(rdm) < LX_SHM_SEATS / 3;
		return -FI_ENOSPC;
	}
	channel->seat = &rdm->bell->seats[rdm->seats_used++];
	*channel->seat = life;
	return 0;
}

static int meet(struct lx_rdm_channel *channel, const struct lx_netaddr *addr,
		const struct lx_card *card, void *name)
{
	int ret;

	name_region(name, card->life, addr->port);
	channel->pid = card->pid;
	channel->tenant.life = card->life;
	ret = lx_bell_map(card->life, &channel->bell);
	return ret ? ret : take_seat(channel, card->life);
}

static void part(struct lx_rdm_channel *channel)
{
	lx_locker_evict(&lx_rdm_of(channel->channel.pipe.rail)->room,
			&channel->tenant);
	lx_bell_unmap(channel->bell);
	if (channel->seat)
		*channel->seat = 0;
}

/* Until the peer has made room for us, our pings are lost and tcp serves. */
HOT_PATH static void send_if_seated(struct lx_pipe *pipe,
				    struct lx_packet *packet)
{
	struct lx_rdm_channel *channel = (struct lx_rdm_channel *) pipe;

	if (unlikely(!channel->seated))
		channel->seated = lx_bell_has_seat(channel->bell,
						   pipe->rail->core->card.life);
	if (likely(channel->seated))
		lx_rdm_send(pipe, packet);
}

/* A sender that dies in mid-send blocks the queue, to our own frames too. */
static void examine(struct lx_rdm *rdm)
{
	if (rdm->self == FI_ADDR_NOTAVAIL &&
	    fi_av_insert(rdm->av, rdm->info->src_addr, 1, &rdm->self, 0,
			 NULL) != 1) {
		rdm->doubted_at = 0;
		return;
	}
	/* The first try only introduces the sender. */
	for (int i = 0; i < 2 && !rdm->heard; i++) {
		if (!rdm->test_sent)
			rdm->test_sent =
				!fi_tinject(rdm->ep, NULL, 0, rdm->self, 0);
		fi_cq_read(rdm->cq, NULL, 0);
	}
	if (rdm->heard)
		rdm->doubted_at = 0;
	else if (rdm->driver.core->now - rdm->doubted_at > SELF_TEST_TIME)
		lx_rdm_shut(rdm);
}

/* The guard is read last, so the buffer was not withdrawn while it was read. */
static int read_peer(struct lx_pipe *pipe, struct lx_chunk *chunk, void *buf,
		     size_t len, const struct lx_remote *remote)
{
	uint64_t guard = 0;
	struct iovec to[] = { { buf, len }, { &guard, sizeof(guard) } };
	struct iovec from[] = {
		{ (void *) (uintptr_t) (remote->base + remote->offset), len },
		{ (void *) (uintptr_t) remote->key, sizeof(guard) },
	};

	if (process_vm_readv(((struct lx_rdm_channel *) pipe)->pid, to, 2, from,
			     2, 0) < 0 &&
	    (errno == EPERM || errno == ENOSYS))
		return -FI_EPERM;
	return guard == remote->id ? LX_READ_DONE : -FI_ECANCELED;
}

static uint64_t expose(struct lx_rail *rail, const struct iovec *buf,
		       const uint64_t *guard, void **exposure)
{
	return (uintptr_t) guard;
}

const struct lx_rdm_quirks lx_shm_quirks = {
	.read_mode = LX_READ_GUARDED,
	.eager_limit = LX_MAX_PAYLOAD,
	.batch = 4 * KIB,
	.local = true,
	.prepare = prepare,
	.release = release,
	.next_address = next_address,
	.meet = meet,
	.part = part,
	.examine = examine,
	.ops = { .dial = lx_rdm_dial,
		 .hang_up = lx_rdm_hang_up,
		 .send = send_if_seated,
		 .read = read_peer,
		 .expose = expose,
		 .doubt = lx_rdm_doubt },
};
