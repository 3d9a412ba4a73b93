#include <stdio.h>

#include <rdma/fi_cm.h>

#include "linkx/rail/driver.h"

#define SPARE_POST_BYTES (256 * KIB)
/* Room for a stream's window, a replay of it, and a peer's fetches. */
#define MOST_QUEUED (12 * MIB)
/* tcp takes this much memory for any send that it has to queue. */
#define LEAST_WEIGHT (16 * KIB)

int lx_driver_init(struct lx_driver *driver, struct lx_core *core,
		   const struct lx_driver_ops *ops,
		   const struct peer_owner_ops *owner_ops, size_t largest)
{
	driver->ops = ops;
	driver->core = core;
	pool_init(&driver->posts, sizeof(struct lx_post), SPARE_POST_BYTES);
	TAILQ_INIT(&driver->pending);
	TAILQ_INIT(&driver->done);
	TAILQ_INIT(&driver->channels);
	return peer_owner_init(&driver->owner, owner_ops, largest);
}

void lx_driver_forget_posts(struct lx_driver *driver)
{
	struct lx_post *post;

	while ((post = TAILQ_FIRST(&driver->pending))) {
		TAILQ_REMOVE(&driver->pending, post, sibling);
		lx_post_free(post);
	}
}

void lx_driver_free(struct lx_driver *driver)
{
	TAILQ_CONCAT(&driver->pending, &driver->done, sibling);
	lx_driver_forget_posts(driver);
	pool_close(&driver->posts);
	peer_owner_close(&driver->owner);
	free(driver);
}

int lx_driver_add_fd(struct lx_driver *driver, struct fid *fid)
{
	return fi_control(fid, FI_GETWAIT, &driver->fds[driver->fd_count++]);
}

void lx_driver_break_channels(struct lx_driver *driver)
{
	struct lx_channel *channel;

	/* They are at the front, and reporting one closes it. */
	while (driver->has_errors) {
		channel = TAILQ_FIRST(&driver->channels);
		driver->has_errors = channel && channel->error;
		if (driver->has_errors)
			lx_pipe_broken(&channel->pipe, channel->error);
	}
}

void *lx_channel_new(struct lx_driver *driver, struct lx_rail *rail,
		     size_t size)
{
	struct lx_channel *channel = calloc(1, size);

	if (!channel)
		return NULL;
	channel->pipe.rail = rail;
	channel->driver = driver;
	channel->refs = 1;
	TAILQ_INSERT_TAIL(&driver->channels, channel, sibling);
	return channel;
}

static void release(struct lx_channel *channel)
{
	if (!--channel->refs)
		free(channel);
}

void lx_channel_close(struct lx_channel *channel)
{
	channel->closed = true;
	TAILQ_REMOVE(&channel->driver->channels, channel, sibling);
	release(channel);
}

void lx_channel_fail(struct lx_channel *channel, int err)
{
	struct lx_driver *driver = channel->driver;

	/* A flushed operation says less than the event that follows it. */
	if (channel->closed ||
	    (channel->error && channel->error != FI_ECONNRESET))
		return;
	channel->error = err == FI_ECANCELED ? FI_ECONNRESET : err;
	TAILQ_REMOVE(&driver->channels, channel, sibling);
	TAILQ_INSERT_HEAD(&driver->channels, channel, sibling);
	driver->has_errors = true;
}

struct lx_post *lx_post_new(struct lx_channel *channel, int kind)
{
	struct lx_post *post = pool_get(&channel->driver->posts);

	if (unlikely(!post))
		return NULL;
	post->channel = channel;
	post->kind = kind;
	post->len = 0;
	post->packet = NULL;
	channel->refs++;
	return post;
}

struct lx_post *lx_post_new_recv(struct lx_channel *channel, size_t size)
{
	struct lx_post *post = lx_post_new(channel, LX_POST_RECV);

	if (unlikely(!post))
		return NULL;
	post->packet = lx_packet_new(&channel->driver->core->packets, size);
	if (unlikely(!post->packet)) {
		lx_post_free(post);
		return NULL;
	}
	TAILQ_INSERT_TAIL(&channel->driver->pending, post, sibling);
	return post;
}

static size_t weight_of(const struct lx_packet *packet)
{
	return MAX(packet->capacity, LEAST_WEIGHT);
}

struct lx_post *lx_channel_queue(struct lx_channel *channel,
				 struct lx_packet *packet)
{
	struct lx_post *post = NULL;

	if (likely(channel->queued < MOST_QUEUED))
		post = lx_post_new(channel, LX_POST_SEND);
	if (likely(post)) {
		post->packet = lx_packet_hold(packet);
		channel->queued += weight_of(packet);
	}
	return post;
}

void lx_post_free(struct lx_post *post)
{
	struct lx_channel *channel = post->channel;

	if (post->kind == LX_POST_SEND)
		channel->queued -= weight_of(post->packet);
	if (post->packet)
		lx_packet_release(post->packet);
	pool_put(&channel->driver->posts, post);
	release(channel);
}

void lx_post_complete(struct peer_owner *owner, void *context, size_t len,
		      int err)
{
	struct lx_driver *driver = container_of(owner, struct lx_driver, owner);
	struct lx_post *post = context;

	post->len += len;
	post->err = err;
	TAILQ_REMOVE(&driver->pending, post, sibling);
	TAILQ_INSERT_TAIL(&driver->done, post, sibling);
}

void lx_post_deliver(struct lx_post *post)
{
	struct lx_channel *channel = post->channel;

	channel->driver->active = true;
	if (unlikely(post->err))
		lx_channel_fail(channel, post->err);
	else if (post->kind == LX_POST_RECV && !channel->closed)
		lx_pipe_input(&channel->pipe, post->packet->bytes, post->len);
	else if (post->kind == LX_POST_READ && !channel->closed)
		lx_chunk_read(post->chunk, 0);
	else if (post->kind == LX_POST_UNREAD && !channel->closed)
		lx_chunk_read(post->chunk, FI_EINVAL);
	lx_post_free(post);
}

static bool stand_equal(const struct lx_rail_spec *a,
			const struct lx_rail_spec *b)
{
	return a->kind == b->kind && a->distance == b->distance &&
	       a->speed == b->speed;
}

void lx_rail_describe(struct lx_rail *rail, const struct lx_link *link,
		      size_t index)
{
	const struct lx_rail_spec *spec = &link->rails[index];
	size_t nic = 0;

	while (strcmp(link->rails[nic].iface, spec->iface))
		nic++;
	rail->standing = 0;
	while (!stand_equal(&link->rails[rail->standing], spec))
		rail->standing++;
	rail->card = (struct lx_rail_card){ .kind = spec->kind,
					    .key_slot = LX_NO_KEY_SLOT,
					    .nic = nic,
					    .standby = spec->standby,
					    .addr = spec->addr };
	snprintf(rail->stats.name, sizeof(rail->stats.name), "%s%s%s%s",
		 lx_provider_name(spec->kind), spec->iface[0] ? ":" : "",
		 spec->iface, spec->addr.family == 6 ? " (IPv6)" : "");
}

int lx_info_set_source(struct fi_info *info, const struct lx_netaddr *addr)
{
	free(info->src_addr);
	info->src_addr = malloc(sizeof(struct sockaddr_storage));
	if (!info->src_addr)
		return -FI_ENOMEM;
	info->src_addrlen = lx_netaddr_to_sockaddr(addr, info->src_addr);
	info->addr_format =
		addr->family == 4 ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
	return 0;
}

int lx_port_of(struct fid *fid, uint16_t *port)
{
	struct sockaddr_storage name;
	size_t size = sizeof(name);
	struct lx_netaddr addr;
	int ret;

	ret = fi_getname(fid, &name, &size);
	if (!ret)
		ret = lx_netaddr_from_sockaddr(&addr, &name);
	if (!ret)
		*port = addr.port;
	return ret;
}
