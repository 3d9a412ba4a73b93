/*
 * tcp rails, through the provider's connected endpoints: closing one revokes
 * its buffers, a death is an event, and a redial is immediate.
 */
#ifndef LX_TCP_H
#define LX_TCP_H

#include "linkx/rail/driver.h"
#include "peer/adapter.h"

/* With no receive posted a connection stalls, and hides its peer's death. */
#define LX_TCP_RECEIVES 2

/* Keeps out other libfabric programs, whose tagged sends crash the provider. */
#define LX_TCP_PASSWORD "linkx"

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
	struct tcp_channel *short_of_one; /* has a receive to be replaced */
	int knocks;			  /* an epoll set */
	size_t knock_count, dial_count;
	bool took_descriptor, closing;
	uint64_t looked_at; /* for a lack of descriptors */
	size_t rail_count;
	struct tcp_rail rails[];
};

extern const struct lx_rail_ops lx_tcp_rail_ops;
extern const struct peer_owner_ops lx_tcp_owner_ops;

int lx_tcp_open_channel(struct lx_rail *rail, struct fi_info *info,
			struct tcp_channel **result);
void lx_tcp_post_receive(struct tcp *tcp, struct tcp_channel *channel);
void lx_tcp_end_dial(struct tcp *tcp, struct tcp_channel *channel);
void lx_tcp_hang_up(struct lx_pipe *pipe);

static inline struct tcp *tcp_of(struct lx_rail *rail)
{
	return container_of(rail, struct tcp_rail, rail)->tcp;
}

static inline struct tcp_channel *channel_of(struct lx_pipe *pipe)
{
	return (struct tcp_channel *) pipe;
}

#endif
