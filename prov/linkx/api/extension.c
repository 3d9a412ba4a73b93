/* The calls of rdma/fi_ext_linkx.h, and the log of events. */
#include <limits.h>

#include "base/log.h"
#include "linkx/api/object.h"
#include "linkx/api/stats.h"

static struct lx_ep *lock_ep(struct fid_ep *fid)
{
	struct lx_ep *ep = lx_context_of(&fid->fid)->ep;

	lx_lock(ep->domain);
	return ep;
}

static ssize_t credits(struct fid_ep *fid, fi_addr_t addr)
{
	struct lx_ep *ep = lock_ep(fid);
	ssize_t ret = -FI_EINVAL;

	addr &= UINT64_MAX >> ep->rx_ctx_bits;
	if (ep->av && lx_directory_entry(&ep->av->directory, addr))
		ret = lx_core_credits(&ep->core, addr);
	lx_unlock(ep->domain);
	return ret;
}

static ssize_t cost(struct fid_ep *fid, uint64_t flags, size_t len)
{
	if (len > (flags & FI_INJECT ? LX_INJECT_SIZE : LX_MAX_MESSAGE))
		return -FI_EMSGSIZE;
	return lx_request_cost(flags, len);
}

static int stats(struct fid_ep *fid, struct fi_linkx_stats *result)
{
	struct lx_ep *ep = lock_ep(fid);

	*result = ep->core.stats;
	lx_unlock(ep->domain);
	return 0;
}

static int rail_stats(struct fid_ep *fid, size_t index,
		      struct fi_linkx_rail_stats *result)
{
	struct lx_ep *ep = lock_ep(fid);
	bool exists = index < ep->core.card.rail_count;

	if (exists)
		*result = ep->core.rails[index]->stats;
	lx_unlock(ep->domain);
	return exists ? 0 : -FI_ENOENT;
}

static const struct lx_peer *peer_at(const struct lx_ep *ep, fi_addr_t addr)
{
	return lx_peer_at(&ep->core, addr & UINT64_MAX >> ep->rx_ctx_bits);
}

static int peer_stats(struct fid_ep *fid, fi_addr_t addr,
		      struct fi_linkx_peer_stats *result)
{
	struct lx_ep *ep = lock_ep(fid);
	const struct lx_peer *peer = peer_at(ep, addr);

	if (peer)
		lx_peer_stats(peer, result);
	lx_unlock(ep->domain);
	return peer ? 0 : -FI_ENOENT;
}

static int lane_stats(struct fid_ep *fid, fi_addr_t addr, size_t index,
		      struct fi_linkx_lane_stats *result)
{
	struct lx_ep *ep = lock_ep(fid);
	const struct lx_peer *peer = peer_at(ep, addr);
	const struct lx_lane *lane = peer ? TAILQ_FIRST(&peer->lanes) : NULL;

	for (; lane && index; index--)
		lane = TAILQ_NEXT(lane, sibling);
	if (lane)
		lx_lane_stats(lane, result);
	lx_unlock(ep->domain);
	return lane ? 0 : -FI_ENOENT;
}

static int subscribe(struct fid_ep *fid, fi_linkx_event_fn *fn, void *arg)
{
	struct lx_ep *ep = lock_ep(fid);

	ep->subscriber = fn;
	ep->subscriber_arg = arg;
	lx_unlock(ep->domain);
	return 0;
}

int lx_ext_open(struct fid *fid, const char *name, uint64_t flags, void **ops,
		void *context)
{
	static struct fi_linkx_ops linkx_ops = {
		sizeof(linkx_ops), credits,   cost,	  stats,
		rail_stats,	   subscribe, peer_stats, lane_stats,
	};

	if (!name || strcmp(name, FI_LINKX_OPS))
		return -FI_ENOSYS;
	*ops = &linkx_ops;
	return 0;
}

void lx_ep_on_event(const struct fi_linkx_event *event, void *arg)
{
	bool up = event->type == FI_LINKX_LANE_UP ||
		  event->type == FI_LINKX_PEER_UP;
	struct lx_ep *ep = arg;

	FI_LOG(&lx_prov, up ? FI_LOG_INFO : FI_LOG_WARN, FI_LOG_EP_CTRL,
	       "peer %s%s%s is %s: %s\n", event->peer,
	       event->rail ? " on " : "", event->rail ?: "", up ? "up" : "down",
	       event->cause);
	if (ep->subscriber)
		ep->subscriber(event, ep->subscriber_arg);
}

void lx_ep_dump_stats(struct lx_ep *ep)
{
	char *text = NULL, *rest;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return;
	lx_dump(&ep->core, out, LONG_MAX);
	for (rest = fclose(out) ? NULL : text; rest && *rest;)
		LX_ERROR("%s\n", strsep(&rest, "\n"));
	free(text);
}
