/*
 * tcp rails, through the provider's connected endpoints: closing one revokes
 * its buffers, a death is an event, and a redial is immediate.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>

#include "base/log.h"
#include "linkx/core/peer.h"
#include "linkx/rail/driver.h"
#include "linkx/rail/lookup.h"
#include "linkx/rail/socket.h"
#include "peer/adapter.h"

/* With no receive posted a connection stalls, and hides its peer's death. */
#define POSTED_RECEIVES 2
#define MOST_ROUNDS 8
#define SCARCITY_TIME (50 * MSEC)

/* Keeps out other libfabric programs, whose tagged sends crash the provider. */
static const char password[8] = "linkx";

struct tcp_rail {
	struct lx_rail rail;
	struct tcp *tcp;
	struct fid_pep *pep;
	int listener;
	char confined_to[IF_NAMESIZE]; /* empty where the routes will do */
};

struct tcp_channel {
	struct lx_channel channel;
	struct fid_ep *ep;
	bool dialing;
};

struct tcp {
	struct lx_driver driver;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_eq *eq;
	struct peer_adapter adapter;
	int knocks; /* an epoll set */
	size_t knock_count, dial_count;
	bool took_descriptor, closing;
	uint64_t looked_at; /* for a lack of descriptors */
	size_t rail_count;
	struct tcp_rail rails[];
};

static struct tcp *tcp_of(struct lx_rail *rail)
{
	return container_of(rail, struct tcp_rail, rail)->tcp;
}

static struct tcp_channel *channel_of(struct lx_pipe *pipe)
{
	return (struct tcp_channel *) pipe;
}

/* The adapter passes the channel as the source. */
static void *place(struct peer_owner *owner,
		   const struct fi_peer_match_attr *attr, void **buf)
{
	struct lx_channel *channel = (void *) (uintptr_t) attr->addr;
	struct lx_post *post = lx_post_new_recv(channel, attr->msg_size);

	if (post)
		*buf = post->packet->bytes;
	else
		lx_channel_fail(channel, FI_ENOMEM);
	return post;
}

static void post_receive(struct tcp *tcp, struct tcp_channel *channel)
{
	if (peer_adapter_post(&tcp->adapter, channel->ep, (uintptr_t) channel,
			      LX_MAX_PACKET))
		lx_channel_fail(&channel->channel, FI_ECONNRESET);
}

static void end_dial(struct tcp *tcp, struct tcp_channel *channel)
{
	tcp->dial_count -= channel->dialing;
	channel->dialing = false;
}

static void tcp_hang_up(struct lx_pipe *pipe)
{
	struct tcp_channel *channel = channel_of(pipe);

	end_dial(tcp_of(pipe->rail), channel);
	/* Closing alone would leave it open in a forked child. */
	if (channel->ep)
		fi_shutdown(channel->ep, 0);
	LX_CLOSE(channel->ep);
	lx_channel_close(&channel->channel);
}

static int open_channel(struct lx_rail *rail, struct fi_info *info,
			struct tcp_channel **result)
{
	struct tcp *tcp = tcp_of(rail);
	struct tcp_channel *channel =
		lx_channel_new(&tcp->driver, rail, sizeof(*channel));
	int ret;

	if (!channel)
		return -FI_ENOMEM;
	tcp->took_descriptor = true;
	ret = fi_endpoint(tcp->domain, info, &channel->ep, channel);
	if (!ret)
		ret = fi_ep_bind(channel->ep, &tcp->eq->fid, 0);
	if (!ret)
		ret = fi_ep_bind(channel->ep, &tcp->adapter.cq->fid,
				 FI_SEND | FI_RECV);
	if (!ret)
		ret = fi_enable(channel->ep);
	if (ret) {
		tcp_hang_up(&channel->channel.pipe);
		return ret;
	}
	for (int i = 0; i < POSTED_RECEIVES; i++)
		post_receive(tcp, channel);
	*result = channel;
	return 0;
}

/* Beyond its subnet, only the routing table knows which interface will do. */
static struct lx_netaddr source_for(const struct lx_rail *rail,
				    const struct lx_netaddr *addr)
{
	struct lx_netaddr source = { .family = addr->family };

	if (lx_netaddr_within(&rail->card.addr, addr))
		memcpy(source.ip, rail->card.addr.ip, sizeof(source.ip));
	return source;
}

static int tcp_dial(struct lx_rail *rail, const struct lx_netaddr *addr,
		    const struct lx_card *card, struct lx_pipe **pipe)
{
	struct lx_netaddr source = source_for(rail, addr);
	struct tcp *tcp = tcp_of(rail);
	struct tcp_channel *channel;
	struct sockaddr_storage to;
	int ret;

	ret = lx_info_set_source(tcp->info, &source);
	if (!ret)
		ret = open_channel(rail, tcp->info, &channel);
	if (ret)
		return ret;
	lx_netaddr_to_sockaddr(addr, &to);
	ret = fi_connect(channel->ep, &to, password, sizeof(password));
	if (ret) {
		tcp_hang_up(&channel->channel.pipe);
		return ret;
	}
	channel->dialing = tcp->driver.active = true;
	tcp->dial_count++;
	*pipe = &channel->channel.pipe;
	return 0;
}

static void tcp_send(struct lx_pipe *pipe, struct lx_packet *packet)
{
	struct tcp_channel *channel = channel_of(pipe);
	struct lx_driver *driver = channel->channel.driver;
	struct lx_post *post = lx_channel_queue(&channel->channel, packet);

	if (unlikely(!post))
		return;
	driver->active = true;
	if (unlikely(fi_send(channel->ep, packet->bytes, packet->len, NULL, 0,
			     post)))
		lx_post_free(post);
	else
		TAILQ_INSERT_TAIL(&driver->pending, post, sibling);
}

static int tcp_read(struct lx_pipe *pipe, struct lx_chunk *chunk, void *buf,
		    size_t len, const struct lx_remote *remote)
{
	struct tcp_channel *channel = channel_of(pipe);
	struct lx_post *post = lx_post_new(&channel->channel, LX_POST_READ);
	int ret;

	if (!post)
		return -FI_ENOMEM;
	post->chunk = chunk;
	ret = fi_read(channel->ep, buf, len, NULL, 0, remote->offset,
		      remote->key, post);
	if (ret)
		lx_post_free(post);
	else
		TAILQ_INSERT_TAIL(&channel->channel.driver->pending, post,
				  sibling);
	return ret;
}

static uint64_t tcp_expose(struct lx_rail *rail, const struct iovec *buf,
			   const uint64_t *guard, void **exposure)
{
	struct fid_mr *mr;

	if (fi_mr_reg(tcp_of(rail)->domain, buf->iov_base, buf->iov_len,
		      FI_REMOTE_READ, 0, *guard, 0, &mr, NULL))
		return 0;
	tcp_of(rail)->driver.exposures++;
	*exposure = mr;
	return *guard;
}

static void tcp_conceal(struct lx_rail *rail, void *exposure)
{
	tcp_of(rail)->driver.exposures--;
	fi_close(exposure);
}

static int tcp_knock(struct lx_rail *rail, struct lx_lane *lane,
		     const struct lx_netaddr *addr, void **knock)
{
	struct lx_netaddr source = source_for(rail, addr);
	struct tcp *tcp = tcp_of(rail);
	int ret = lx_knock_start(tcp->knocks, lane, &source, addr, knock);

	tcp->knock_count += !ret;
	tcp->took_descriptor = true;
	return ret;
}

static void tcp_end_knock(struct lx_rail *rail, void *knock)
{
	lx_knock_end(tcp_of(rail)->knocks, knock);
	tcp_of(rail)->knock_count--;
}

static const struct lx_rail_ops rail_ops = {
	.dial = tcp_dial,
	.hang_up = tcp_hang_up,
	.send = tcp_send,
	.read = tcp_read,
	.expose = tcp_expose,
	.conceal = tcp_conceal,
	.knock = tcp_knock,
	.end_knock = tcp_end_knock,
};

static void take_request(struct fi_eq_cm_entry *request, size_t data_size)
{
	struct tcp_rail *rail = request->fid->context;
	struct tcp_channel *channel;

	if (rail->tcp->closing || data_size != sizeof(password) ||
	    memcmp(request->data, password, sizeof(password)) ||
	    open_channel(&rail->rail, request->info, &channel)) {
		fi_reject(rail->pep, request->info->handle, NULL, 0);
	} else if (fi_accept(channel->ep, NULL, 0)) {
		tcp_hang_up(&channel->channel.pipe);
		fi_reject(rail->pep, request->info->handle, NULL, 0);
	} else if (!lx_pipe_accepted(&channel->channel.pipe)) {
		tcp_hang_up(&channel->channel.pipe);
	}
	fi_freeinfo(request->info);
}

static void take_connection(struct tcp_channel *channel)
{
	struct lx_rail *base = channel->channel.pipe.rail;
	struct tcp_rail *rail = container_of(base, struct tcp_rail, rail);
	struct sockaddr_storage here, there;
	size_t here_size = sizeof(here), there_size = sizeof(there);
	struct lx_netaddr own, remote;

	end_dial(rail->tcp, channel);
	if (*rail->confined_to &&
	    !fi_getname(&channel->ep->fid, &here, &here_size) &&
	    !fi_getpeer(channel->ep, &there, &there_size) &&
	    !lx_netaddr_from_sockaddr(&own, &here) &&
	    !lx_netaddr_from_sockaddr(&remote, &there) &&
	    lx_netaddr_within(&base->card.addr, &remote) &&
	    !lx_card_has_ip(&base->core->card, &remote))
		lx_connection_confine(&own, &remote, rail->confined_to);
}

static bool take_event(struct tcp *tcp)
{
	union {
		struct fi_eq_cm_entry entry;
		char room[sizeof(struct fi_eq_cm_entry) + 256];
	} event;
	struct fi_eq_err_entry error = { 0 };
	uint32_t type;
	ssize_t ret;

	/* A stale EAGAIN has the provider poll an ended knock for ever. */
	errno = 0;
	ret = fi_eq_read(tcp->eq, &type, &event, sizeof(event), 0);
	if (ret == -FI_EAVAIL && fi_eq_readerr(tcp->eq, &error, 0) > 0) {
		if (error.fid->fclass == FI_CLASS_EP)
			lx_channel_fail(error.fid->context, error.err);
		return true;
	}
	if (ret < 0)
		return false;
	if (type == FI_CONNREQ)
		take_request(&event.entry, ret - sizeof(event.entry));
	else if (type == FI_CONNECTED)
		take_connection(event.entry.fid->context);
	else if (type == FI_SHUTDOWN)
		lx_channel_fail(event.entry.fid->context, FI_ECONNRESET);
	return true;
}

static bool take_completions(struct tcp *tcp)
{
	bool more = peer_adapter_progress(&tcp->adapter);
	struct lx_post *post;

	while ((post = TAILQ_FIRST(&tcp->driver.done))) {
		TAILQ_REMOVE(&tcp->driver.done, post, sibling);
		/* A failed send must not hide what the peer sent before
		 * closing. */
		if (post->kind == LX_POST_SEND)
			post->err = 0;
		if (post->kind == LX_POST_RECV && !post->err &&
		    !post->channel->closed)
			post_receive(tcp, channel_of(&post->channel->pipe));
		lx_post_deliver(post);
	}
	return more;
}

/* The provider accepts knocks without a word, so time prompts a look too. */
static void spare_descriptors(struct tcp *tcp)
{
	struct lx_core *core = tcp->driver.core;
	bool due = core->now - tcp->looked_at >= SCARCITY_TIME;

	if (!due && !tcp->took_descriptor)
		return;
	if (due)
		tcp->looked_at = core->now;
	while (lx_descriptors_are_scarce(tcp->knocks)) {
		if (lx_core_park_one(core))
			continue;
		for (size_t i = 0; due && i < tcp->rail_count; i++)
			lx_listener_shut_silent(&tcp->rails[i].rail.card.addr);
		return;
	}
	tcp->took_descriptor = false;
}

static void tcp_poll(struct lx_driver *driver, bool thorough)
{
	struct tcp *tcp = container_of(driver, struct tcp, driver);

	for (int round = 0; take_completions(tcp) && round < MOST_ROUNDS;
	     round++)
		;
	if (likely(!thorough && !driver->has_errors && !tcp->dial_count))
		return;
	while (take_event(tcp))
		;
	if (tcp->knock_count)
		lx_knocks_poll(tcp->knocks);
	if (driver->has_errors) {
		/* A connection's last packets come before the news of its end.
		 */
		while (take_completions(tcp))
			;
		lx_driver_break_channels(driver);
	}
	spare_descriptors(tcp);
}

/* The EQ's descriptor shows every socket, so the CQ needs none of its own. */
static bool tcp_doze(struct lx_driver *driver, bool ask_for_ring)
{
	struct tcp *tcp = container_of(driver, struct tcp, driver);
	struct fid *eq = &tcp->eq->fid;

	return !peer_adapter_progress(&tcp->adapter) &&
	       TAILQ_EMPTY(&driver->done) && !driver->has_errors &&
	       !fi_trywait(tcp->fabric, &eq, 1);
}

void lx_tcp_disown(struct lx_driver *driver)
{
	struct tcp *tcp = container_of(driver, struct tcp, driver);

	for (size_t i = 0; i < tcp->rail_count; i++) {
		close(tcp->rails[i].listener);
		tcp->rails[i].listener = -1;
	}
}

/* The provider would leak the connections whose request it has yet to read. */
static void turn_callers_away(struct tcp *tcp)
{
	tcp->closing = true;
	for (size_t i = 0; i < tcp->rail_count; i++) {
		struct tcp_rail *rail = &tcp->rails[i];

		if (!rail->rail.core)
			continue;
		/* This ends the listener, and leaves the provider a number to
		 * close. */
		dup3(tcp->knocks, rail->listener, O_CLOEXEC);
		lx_listener_shut(&rail->rail.card.addr);
	}
	for (int round = 0; round < MOST_ROUNDS && tcp->eq; round++) {
		while (take_event(tcp))
			;
	}
}

static void tcp_close(struct lx_driver *driver)
{
	struct tcp *tcp = container_of(driver, struct tcp, driver);

	turn_callers_away(tcp);

	for (size_t i = 0; i < tcp->rail_count; i++)
		LX_CLOSE(tcp->rails[i].pep);
	LX_CLOSE(tcp->adapter.cq);
	LX_CLOSE(tcp->eq);
	LX_CLOSE(tcp->domain);
	LX_CLOSE(tcp->fabric);
	fi_freeinfo(tcp->info);
	if (tcp->knocks >= 0)
		close(tcp->knocks);
	lx_driver_free(driver);
}

static const struct lx_driver_ops driver_ops = { tcp_poll, tcp_doze,
						 tcp_close };
static const struct peer_owner_ops owner_ops = { place, lx_post_complete };

int lx_tcp_lookup(struct fi_info **info)
{
	struct fi_info *hints = fi_allocinfo();
	int ret;

	if (!hints)
		return -FI_ENOMEM;
	hints->caps = FI_MSG | FI_RMA;
	hints->ep_attr->type = FI_EP_MSG;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->control_progress = FI_PROGRESS_CONTROL_UNIFIED;
	ret = lx_lookup(LX_RAIL_TCP, hints, info);
	fi_freeinfo(hints);
	return ret;
}

/* One domain serves all interfaces, so one system call polls them all. */
static int open_queues(struct tcp *tcp)
{
	struct fi_eq_attr eq_attr = { .wait_obj = FI_WAIT_FD };
	struct lx_driver *driver = &tcp->driver;
	int ret;

	tcp->knocks = epoll_create1(EPOLL_CLOEXEC);
	if (tcp->knocks < 0)
		return -errno;
	driver->fds[driver->fd_count++] = tcp->knocks;
	ret = lx_tcp_lookup(&tcp->info);
	if (!ret)
		ret = fi_fabric(tcp->info->fabric_attr, &tcp->fabric, NULL);
	if (!ret)
		ret = fi_domain(tcp->fabric, tcp->info, &tcp->domain, NULL);
	if (!ret)
		ret = fi_eq_open(tcp->fabric, &eq_attr, &tcp->eq, NULL);
	if (!ret)
		ret = peer_adapter_open(&tcp->adapter, tcp->domain,
					&driver->owner.srx, &driver->owner.cq);
	return ret ? ret : lx_driver_add_fd(driver, &tcp->eq->fid);
}

static bool shares_subnet(const struct lx_link *link,
			  const struct lx_rail_spec *spec)
{
	for (size_t i = 0; i < link->count; i++) {
		if (strcmp(link->rails[i].iface, spec->iface) &&
		    lx_netaddr_within(&spec->addr, &link->rails[i].addr))
			return true;
	}
	return false;
}

/*
 * The routes send a whole subnet out of one port. But a socket that is confined
 * to a port is reset by what arrives on another.
 */
static void confine(struct tcp_rail *rail, const struct lx_rail_spec *spec)
{
	if (lx_interface_keeps_its_own(spec->iface, spec->addr.family))
		memcpy(rail->confined_to, spec->iface, sizeof(spec->iface));
	else
		LX_WARN("%s shares its subnet with another port, and may stay idle without arp_ignore=1 and arp_announce=2\n",
			spec->iface);
}

static int open_rail(struct tcp *tcp, const struct lx_link *link, size_t index)
{
	struct tcp_rail *rail = &tcp->rails[tcp->rail_count++];
	struct lx_netaddr *addr = &rail->rail.card.addr;
	char text[LX_NETADDR_TEXT];
	int ret;

	rail->tcp = tcp;
	rail->rail = (struct lx_rail){ .ops = &rail_ops,
				       .read_mode = LX_READ_REVOKED,
				       .eager_limit = LX_MAX_PAYLOAD,
				       .batch = LX_MAX_PACKET,
				       .connected = true };
	lx_rail_describe(&rail->rail, link, index);
	rail->rail.card.key_slot = LX_SLOT_TCP;
	ret = lx_info_set_source(tcp->info, addr);
	if (!ret)
		ret = fi_passive_ep(tcp->fabric, tcp->info, &rail->pep, rail);
	if (!ret)
		ret = fi_pep_bind(rail->pep, &tcp->eq->fid, 0);
	if (!ret)
		ret = fi_listen(rail->pep);
	if (!ret)
		ret = lx_port_of(&rail->pep->fid, &addr->port);
	if (ret) {
		LX_ERROR("%s cannot listen at %s: %s\n", rail->rail.stats.name,
			 lx_netaddr_text(addr, text), fi_strerror(-ret));
		return ret;
	}
	rail->listener = lx_listener_harden(addr);
	if (shares_subnet(link, &link->rails[index]))
		confine(rail, &link->rails[index]);
	lx_core_add_rail(tcp->driver.core, &rail->rail);
	return 0;
}

int lx_tcp_open(struct lx_core *core, const struct lx_link *link,
		struct lx_driver **driver)
{
	struct tcp *tcp =
		calloc(1, sizeof(*tcp) + link->count * sizeof(tcp->rails[0]));
	int ret;

	if (!tcp)
		return -FI_ENOMEM;
	*driver = &tcp->driver;
	tcp->knocks = -1;
	ret = lx_driver_init(&tcp->driver, core, &driver_ops, &owner_ops,
			     LX_MAX_PACKET);
	if (!ret)
		ret = open_queues(tcp);
	for (size_t i = 0; i < link->count && !ret; i++) {
		if (link->rails[i].kind == LX_RAIL_TCP)
			ret = open_rail(tcp, link, i);
	}
	return ret;
}
