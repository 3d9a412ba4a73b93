/*
 * The SRX and CQ that an owner exports to one peer provider; see fi_peer(3).
 *
 * This SRX has a buffer for every message, so that nothing waits in the peer
 * provider's unexpected queue, which has no limit.
 */
#ifndef PEER_OWNER_H
#define PEER_OWNER_H

#include <rdma/providers/fi_peer.h>

#include "base/pool.h"

struct peer_owner;

/*
 * These run inside the peer provider's calls, so they must not call it.
 */
struct peer_owner_ops {
	/*
	 * Finds a place for attr->msg_size bytes, and returns the context for
	 * the completion. NULL has the message thrown away.
	 */
	void *(*place)(struct peer_owner *owner,
		       const struct fi_peer_match_attr *attr, void **buf);
	/* err is positive, or 0 for success. */
	void (*complete)(struct peer_owner *owner, void *context, size_t len,
			 int err);
};

struct peer_owner {
	struct fid_peer_srx srx;
	struct fid_peer_cq cq;
	const struct peer_owner_ops *ops;
	struct pool entries;
	struct peer_rx_slot *wastebasket;
	size_t largest;
};

/* No message may exceed largest bytes. */
int peer_owner_init(struct peer_owner *owner, const struct peer_owner_ops *ops,
		    size_t largest);
void peer_owner_close(struct peer_owner *owner);

/* Has a provider with peer support import the two. */
int peer_owner_export_cq(struct peer_owner *owner, struct fid_domain *domain,
			 struct fi_cq_attr *attr, struct fid_cq **cq);
int peer_owner_export_srx(struct peer_owner *owner, struct fid_domain *domain,
			  struct fid_ep **srx);

/*
 * struct fi_peer_rx_entry lost its list links in libfabric 2.3. These are the
 * fields that all versions have, whichever headers this was built with.
 */
struct peer_rx_entry {
	struct fid_peer_srx *srx;
	fi_addr_t addr;
	size_t msg_size;
	uint64_t tag;
	uint64_t cq_data;
	uint64_t flags;
	void *context;
	size_t count;
	void **desc;
	void *peer_context;
	void *owner_context;
	struct iovec *iov;
};

struct peer_rx_entry *peer_rx_entry_of(struct fi_peer_rx_entry *entry);

#endif
