/*
 * The driver of all tcp rails: it listens, and polls their one set of queues.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <rdma/fi_cm.h>

#include "base/log.h"
#include "linkx/core/peer.h"
#include "linkx/rail/lookup.h"
#include "linkx/rail/socket.h"
#include "linkx/rail/tcp.h"

#define MOST_ROUNDS 8
#define SCARCITY_TIME (50 * MSEC)

static void take_request(struct fi_eq_cm_entry *request, size_t data_size)
{
	struct tcp_rail *rail = request->fid->context;
	struct tcp_channel *channel;

	if (rail->tcp->closing || data_size != sizeof(LX_TCP_PASSWORD) ||
	    memcmp(request->data, LX_TCP_PASSWORD, sizeof(LX_TCP_PASSWORD)) ||
	    lx_tcp_open_channel(&rail->rail, request->info, &channel)) {
		fi_reject(rail->pep, request->info->handle, NULL, 0);
	} else if (fi_accept(channel->ep, NULL, 0)) {
		lx_tcp_hang_up(&channel->channel.pipe);
		fi_reject(rail->pep, request->info->handle, NULL, 0);
	} else if (!lx_pipe_accepted(&channel->channel.pipe)) {
		lx_tcp_hang_up(&channel->channel.pipe);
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

	lx_tcp_end_dial(rail->tcp, channel);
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

/* Waits until the last packet has been answered, since another is posted. */
static void replace_receive(struct tcp *tcp, struct tcp_channel *next)
{
	if (tcp->short_of_one)
		lx_tcp_post_receive(tcp, tcp->short_of_one);
	tcp->short_of_one = next;
}

/* Returns whether there may be more. */
static bool take_completions(struct tcp *tcp)
{
	struct lx_post *post;
	size_t packets = 0;
	bool more;

	replace_receive(tcp, NULL);
	more = peer_adapter_progress(&tcp->adapter);
	while ((post = TAILQ_FIRST(&tcp->driver.done))) {
		TAILQ_REMOVE(&tcp->driver.done, post, sibling);
		packets += post->kind == LX_POST_RECV;
		/* A failed send must not hide the peer's last packets. */
		if (post->kind == LX_POST_SEND)
			post->err = 0;
		if (post->kind == LX_POST_RECV && !post->err &&
		    !post->channel->closed)
			replace_receive(tcp, channel_of(&post->channel->pipe));
		lx_post_deliver(post);
	}
	return more || packets >= LX_TCP_RECEIVES;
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
		/*
		 * A connection's last packets come before the news of its end.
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

	replace_receive(tcp, NULL);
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
		/*
		 * This ends the listener, and leaves the provider a number to
		 * close.
		 */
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
	rail->rail = (struct lx_rail){ .ops = &lx_tcp_rail_ops,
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
	ret = lx_driver_init(&tcp->driver, core, &driver_ops, &lx_tcp_owner_ops,
			     LX_MAX_PACKET);
	if (!ret)
		ret = open_queues(tcp);
	for (size_t i = 0; i < link->count && !ret; i++) {
		if (link->rails[i].kind == LX_RAIL_TCP)
			ret = open_rail(tcp, link, i);
	}
	return ret;
}
