#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "linkx/rail/bell.h"
#include "linkx/rail/lookup.h"
#include "linkx/rail/rdm.h"

/* How long a cancelled read may take to land before the rail is shut for it. */
#define READ_DRAIN_TIME (2 * MSEC)
#define REOPEN_TIME (100 * MSEC)

struct fi_info *lx_rdm_hints(void)
{
	struct fi_info *hints = fi_allocinfo();

	if (!hints)
		return NULL;
	hints->caps = FI_TAGGED | FI_SOURCE | FI_DIRECTED_RECV;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->control_progress = FI_PROGRESS_CONTROL_UNIFIED;
	hints->domain_attr->av_type = FI_AV_TABLE;
	return hints;
}

static int index_channel(struct lx_rdm *rdm, struct lx_rdm_channel *channel)
{
	size_t old = rdm->by_addr_size, size = MAX(2 * old, channel->addr + 1);
	struct lx_rdm_channel **table;

	if (channel->addr >= old) {
		table = reallocarray(rdm->by_addr, size, sizeof(*table));
		if (!table)
			return -FI_ENOMEM;
		memset(table + old, 0, (size - old) * sizeof(*table));
		rdm->by_addr = table;
		rdm->by_addr_size = size;
	}
	/* The port's last owner has yet to be found dead. */
	if (rdm->by_addr[channel->addr])
		return -FI_EADDRINUSE;
	rdm->by_addr[channel->addr] = channel;
	return 0;
}

int lx_rdm_dial(struct lx_rail *rail, const struct lx_netaddr *addr,
		const struct lx_card *card, struct lx_pipe **pipe)
{
	struct lx_rdm *rdm = lx_rdm_of(rail);
	struct lx_rdm_channel *channel;
	uint64_t name[LX_RDM_NAME_SIZE / 8];
	int ret;

	if (!rdm->ep)
		return -FI_ENETDOWN;
	channel = lx_channel_new(&rdm->driver, rail, sizeof(*channel));
	if (!channel)
		return -FI_ENOMEM;
	channel->addr = FI_ADDR_NOTAVAIL;
	channel->sender = lx_frame_sender(card->life);
	TAILQ_INIT(&channel->unsent);
	ret = rdm->quirks->meet(channel, addr, card, name);
	if (!ret &&
	    fi_av_insert(rdm->av, name, 1, &channel->addr, 0, NULL) != 1)
		ret = -FI_ENOSPC;
	ret = ret ?: index_channel(rdm, channel);
	if (ret)
		lx_rdm_hang_up(&channel->channel.pipe);
	else
		*pipe = &channel->channel.pipe;
	return ret;
}

void lx_rdm_shut(struct lx_rdm *rdm)
{
	struct lx_channel *channel, *next;

	LX_CLOSE(rdm->ep);
	LX_CLOSE(rdm->av);
	TAILQ_FOREACH_SAFE(channel, &rdm->driver.channels, sibling, next) {
		lx_frames_drop((struct lx_rdm_channel *) channel);
		lx_channel_fail(channel, FI_ENETDOWN);
	}
	lx_driver_forget_posts(&rdm->driver);
	rdm->stranded = rdm->doubted_at = 0;
	rdm->errored = rdm->worn_out = false;
}

/* Nothing short of closing the endpoint takes a read's buffer back. */
static void stop_reads(struct lx_rdm *rdm, struct lx_rdm_channel *channel)
{
	uint64_t limit = clock_now() + READ_DRAIN_TIME;

	do
		fi_cq_read(rdm->cq, NULL, 0);
	while (channel->reads && clock_now() < limit);
	if (channel->reads)
		lx_rdm_shut(rdm);
}

void lx_rdm_hang_up(struct lx_pipe *pipe)
{
	struct lx_rdm_channel *channel = (struct lx_rdm_channel *) pipe;
	struct lx_rdm *rdm = lx_rdm_of(pipe->rail);

	/*
	 * This also takes the peer's frames out of shm while it is still
	 * mapped.
	 */
	if (rdm->ep)
		stop_reads(rdm, channel);
	if (channel->addr < rdm->by_addr_size &&
	    rdm->by_addr[channel->addr] == channel)
		rdm->by_addr[channel->addr] = NULL;
	if (rdm->ep && channel->addr != FI_ADDR_NOTAVAIL) {
		fi_av_remove(rdm->av, &channel->addr, 1, 0);
		rdm->stranded += channel->frames;
	}
	lx_frames_drop(channel);
	if (rdm->quirks->part)
		rdm->quirks->part(channel);
	lx_channel_close(&channel->channel);
}

void lx_rdm_doubt(struct lx_rail *rail)
{
	struct lx_rdm *rdm = lx_rdm_of(rail);

	if (rdm->doubted_at || !rdm->ep)
		return;
	rdm->doubted_at = rail->core->now;
	rdm->heard = rdm->test_sent = false;
}

/* Sleepers know the rail by one number, which stands for each CQ in turn. */
static int watch_cq(struct lx_rdm *rdm)
{
	struct lx_driver *driver = &rdm->driver;
	int fd, ret = fi_control(&rdm->cq->fid, FI_GETWAIT, &fd);

	if (ret)
		return ret;
	fd = driver->fd_count ? dup3(fd, driver->fds[0], O_CLOEXEC) :
				fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	driver->fds[0] = fd;
	driver->fd_count = 1;
	driver->fd_renewed = true;
	return 0;
}

/* rxm leaves a closed endpoint in its CQ's wait set, to crash fi_trywait. */
static int renew_cq(struct lx_rdm *rdm)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_TAGGED };
	struct fid_cq *cq;
	int ret;

	attr.wait_obj = rdm->quirks->local ? FI_WAIT_NONE : FI_WAIT_FD;
	ret = peer_owner_export_cq(&rdm->driver.owner, rdm->domain, &attr, &cq);
	if (ret)
		return ret;
	LX_CLOSE(rdm->cq);
	rdm->cq = cq;
	return rdm->quirks->local ? 0 : watch_cq(rdm);
}

static int open_endpoint(struct lx_rdm *rdm)
{
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE };
	int ret;

	rdm->opened_at = clock_now();
	lx_lookup_enter(rdm->rail.card.kind, rdm->max_cqe);
	ret = rdm->quirks->next_address(rdm);
	if (!ret)
		ret = renew_cq(rdm);
	if (!ret)
		ret = fi_av_open(rdm->domain, &av_attr, &rdm->av, NULL);
	if (!ret)
		ret = fi_endpoint(rdm->domain, rdm->info, &rdm->ep, NULL);
	if (!ret)
		ret = fi_ep_bind(rdm->ep, &rdm->av->fid, 0);
	if (!ret)
		ret = fi_ep_bind(rdm->ep, &rdm->cq->fid, FI_SEND | FI_RECV);
	if (!ret)
		ret = fi_ep_bind(rdm->ep, &rdm->srx->fid, 0);
	if (!ret)
		ret = fi_enable(rdm->ep);
	lx_lookup_leave();
	if (!ret && !rdm->quirks->local)
		ret = lx_port_of(&rdm->ep->fid, &rdm->rail.card.addr.port);
	if (ret)
		lx_rdm_shut(rdm);
	return ret;
}

static void recover(struct lx_rdm *rdm)
{
	if (rdm->ep && rdm->doubted_at)
		rdm->quirks->examine(rdm);
	/* A send to a dead peer keeps its place in rxm's queue for ever. */
	if (rdm->stranded > rdm->info->tx_attr->size / 2 || rdm->worn_out)
		lx_rdm_shut(rdm);
	lx_driver_break_channels(&rdm->driver);
	if (rdm->ep || rdm->driver.core->now < rdm->opened_at + REOPEN_TIME ||
	    open_endpoint(rdm))
		return;
	LX_WARN("rail %s has a fresh endpoint\n", rdm->rail.stats.name);
	lx_rail_reopened(&rdm->rail);
}

static void rdm_poll(struct lx_driver *driver, bool thorough)
{
	struct lx_rdm *rdm = container_of(driver, struct lx_rdm, driver);
	struct lx_post *post;

	if (rdm->bell)
		lx_bell_disarm(rdm->bell, &rdm->bell_armed);
	fi_cq_read(rdm->cq, NULL, 0);
	while ((post = TAILQ_FIRST(&driver->done))) {
		TAILQ_REMOVE(&driver->done, post, sibling);
		lx_post_deliver(post);
	}
	if (unlikely(!TAILQ_EMPTY(&rdm->backed_up)))
		lx_frames_retry(rdm);
	if (unlikely(thorough || driver->has_errors))
		recover(rdm);
}

static bool rdm_doze(struct lx_driver *driver, bool ask_for_ring)
{
	struct lx_rdm *rdm = container_of(driver, struct lx_rdm, driver);
	struct lx_rdm_channel *channel;
	struct fid *cq = &rdm->cq->fid;
	size_t backed_up = 0;

	TAILQ_FOREACH(channel, &rdm->backed_up, backed_up)
		backed_up++;
	while (backed_up--)
		lx_frames_retry(rdm);
	/* With an imported CQ rxm always says to try again, but it does arm. */
	if (!rdm->quirks->local && rdm->ep)
		fi_trywait(rdm->fabric, &cq, 1);
	if (rdm->quirks->local && ask_for_ring)
		lx_bell_arm(rdm->bell, &rdm->bell_armed);
	fi_cq_read(rdm->cq, NULL, 0);
	return TAILQ_EMPTY(&driver->done) && !driver->has_errors;
}

static void rdm_close(struct lx_driver *driver)
{
	struct lx_rdm *rdm = container_of(driver, struct lx_rdm, driver);

	lx_rdm_shut(rdm);
	LX_CLOSE(rdm->srx);
	LX_CLOSE(rdm->cq);
	LX_CLOSE(rdm->domain);
	LX_CLOSE(rdm->fabric);
	if (rdm->quirks->release)
		rdm->quirks->release(rdm);
	if (driver->fd_count)
		close(driver->fds[0]);
	fi_freeinfo(rdm->info);
	free(rdm->by_addr);
	lx_driver_free(driver);
}

static int import_srx(struct lx_rdm *rdm)
{
	struct peer_owner *owner = &rdm->driver.owner;
	int ret;

	lx_lookup_enter(rdm->rail.card.kind, rdm->max_cqe);
	ret = fi_fabric(rdm->info->fabric_attr, &rdm->fabric, NULL);
	if (!ret)
		ret = fi_domain(rdm->fabric, rdm->info, &rdm->domain, NULL);
	if (!ret)
		ret = peer_owner_export_srx(owner, rdm->domain, &rdm->srx);
	lx_lookup_leave();
	if (!ret && !owner->srx.peer_ops) {
		LX_ERROR(
			"%s did not import the SRX, as happens under FI_HOOK\n",
			rdm->rail.stats.name);
		return -FI_ENOSYS;
	}
	return ret;
}

static const struct lx_driver_ops driver_ops = { rdm_poll, rdm_doze,
						 rdm_close };

int lx_rdm_open(struct lx_core *core, const struct lx_link *link, size_t index,
		struct lx_driver **driver)
{
	static const struct lx_rdm_quirks *const quirks[LX_RAIL_KINDS] = {
		[LX_RAIL_SHM] = &lx_shm_quirks,
		[LX_RAIL_VERBS] = &lx_verbs_quirks,
		[LX_RAIL_RXM] = &lx_rxm_quirks,
	};
	const struct lx_rail_spec *spec = &link->rails[index];
	struct lx_rdm *rdm = calloc(1, sizeof(*rdm));
	int ret;

	if (!rdm)
		return -FI_ENOMEM;
	*driver = &rdm->driver;
	rdm->quirks = quirks[spec->kind];
	rdm->driver.cheap = rdm->quirks->local;
	rdm->rail = (struct lx_rail){ .ops = &rdm->quirks->ops,
				      .read_mode = rdm->quirks->read_mode,
				      .eager_limit = rdm->quirks->eager_limit,
				      .batch = rdm->quirks->batch,
				      .patience = rdm->quirks->patience };
	TAILQ_INIT(&rdm->backed_up);
	lx_rail_describe(&rdm->rail, link, index);
	ret = lx_driver_init(&rdm->driver, core, &driver_ops, &lx_frame_ops,
			     LX_MAX_PACKET);
	if (!ret)
		ret = rdm->quirks->prepare(rdm, spec);
	if (!ret)
		ret = import_srx(rdm);
	if (!ret)
		ret = open_endpoint(rdm);
	if (ret)
		LX_ERROR("cannot open rail %s: %s\n", rdm->rail.stats.name,
			 fi_strerror(-ret));
	else
		lx_core_add_rail(core, &rdm->rail);
	return ret;
}
