/*
 * A driver runs the rails that share one provider's queues: all tcp rails, or
 * one rail of another kind. Each imports an SRX and a CQ from its driver.
 *
 * Completions can come from inside any call of a provider, so they are only
 * listed there. The core hears of them when the driver is polled.
 */
#ifndef LX_DRIVER_H
#define LX_DRIVER_H

#include "linkx/core/core.h"
#include "linkx/rail/spec.h"
#include "peer/owner.h"

#define LX_DRIVER_FDS 3

/* Of keys in an offer. Each verbs rail takes one of the slots that follow. */
enum {
	LX_SLOT_GUARD,
	LX_SLOT_TCP,
	LX_SLOT_VERBS
};

/* The start of a driver's own pipe, which lives until its last post ends. */
struct lx_channel {
	struct lx_pipe pipe;
	struct lx_driver *driver;
	TAILQ_ENTRY(lx_channel) sibling;
	size_t refs;
	size_t queued; /* what its sends weigh */
	int error;     /* why it is about to be reported broken */
	bool closed;
};

/* One operation in a provider's hands. */
struct lx_post {
	struct fi_context2 context;
	TAILQ_ENTRY(lx_post) sibling;
	struct lx_channel *channel;
	enum {
		LX_POST_SEND,
		LX_POST_FRAME,
		LX_POST_RECV,
		LX_POST_READ,
		LX_POST_UNREAD, /* a read that the provider would not take */
	} kind;
	int err;
	size_t len; /* of the packet, so far */
	struct lx_packet *packet;
	struct lx_chunk *chunk;
	/* Of a read that may have to wait for room in the provider */
	void *buf;
	uint64_t addr, key;
};
TAILQ_HEAD(lx_post_list, lx_post);

struct lx_driver_ops {
	/* thorough: also look for what is rare, such as new connections. */
	void (*poll)(struct lx_driver *driver, bool thorough);
	/*
	 * Has the descriptors show the next arrival; false if something is
	 * here already. Local peers ring only if asked.
	 */
	bool (*doze)(struct lx_driver *driver, bool ask_for_ring);
	void (*close)(struct lx_driver *driver);
};

struct lx_driver {
	const struct lx_driver_ops *ops;
	struct lx_core *core;
	struct peer_owner owner;
	struct pool posts;
	struct lx_post_list pending, done;
	TAILQ_HEAD(, lx_channel) channels;
	bool has_errors;
	bool active;	  /* has moved a packet since this was cleared */
	size_t exposures; /* peers' reads of them need polling, unseen */
	bool cheap;	  /* to poll */
	uint64_t active_at, polled_at;
	bool fd_renewed;
	size_t fd_count;
	int fds[LX_DRIVER_FDS];
};

int lx_driver_init(struct lx_driver *driver, struct lx_core *core,
		   const struct lx_driver_ops *ops,
		   const struct peer_owner_ops *owner_ops, size_t largest);
/* The provider's endpoints must be closed. */
void lx_driver_forget_posts(struct lx_driver *driver);
void lx_driver_free(struct lx_driver *driver);
int lx_driver_add_fd(struct lx_driver *driver, struct fid *fid);
/* Reports the channels that have an error as broken. */
void lx_driver_break_channels(struct lx_driver *driver);

/* A zeroed structure of size bytes that starts with the channel. */
void *lx_channel_new(struct lx_driver *driver, struct lx_rail *rail,
		     size_t size);
void lx_channel_close(struct lx_channel *channel);
void lx_channel_fail(struct lx_channel *channel, int err);
/* NULL if too much is queued: the packet is then lost, and sent again later. */
struct lx_post *lx_channel_queue(struct lx_channel *channel,
				 struct lx_packet *packet);

/* A new post is in no list. */
struct lx_post *lx_post_new(struct lx_channel *channel, int kind);
struct lx_post *lx_post_new_recv(struct lx_channel *channel, size_t size);
void lx_post_free(struct lx_post *post);
/* Moves a pending post to the list of those that are done. */
void lx_post_complete(struct peer_owner *owner, void *context, size_t len,
		      int err);
/* Tells the core of a post that is done, and frees it. */
void lx_post_deliver(struct lx_post *post);

/* Names the rail and fills in its card. */
void lx_rail_describe(struct lx_rail *rail, const struct lx_link *link,
		      size_t index);
/* Closes a libfabric object if it is open. */
#define LX_CLOSE(object)                          \
	do {                                      \
		if (object)                       \
			fi_close(&(object)->fid); \
		(object) = NULL;                  \
	} while (0)

/* Gives an entry a source address. */
int lx_info_set_source(struct fi_info *info, const struct lx_netaddr *addr);
/* The port that a libfabric endpoint listens on. */
int lx_port_of(struct fid *fid, uint16_t *port);

/*
 * Each adds its rails to the core, in the link's order. Close *driver even if
 * it fails.
 */
int lx_tcp_open(struct lx_core *core, const struct lx_link *link,
		struct lx_driver **driver);
int lx_rdm_open(struct lx_core *core, const struct lx_link *link, size_t index,
		struct lx_driver **driver);
int lx_tcp_lookup(struct fi_info **info);
/* In a forked child, which must not keep a dead parent's port open. */
void lx_tcp_disown(struct lx_driver *driver);

#endif
