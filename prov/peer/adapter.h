/*
 * Imports an owner's SRX and CQ on behalf of a provider that cannot, and whose
 * endpoints are connected. The adapter takes buffers from the SRX ahead of
 * time and posts them, and copies the provider's completions to the owner's CQ.
 */
#ifndef PEER_ADAPTER_H
#define PEER_ADAPTER_H

#include "peer/owner.h"

struct peer_adapter {
	struct fid_peer_srx *srx;
	struct fid_peer_cq *peer_cq;
	struct fid_cq *cq; /* the provider's own: bind endpoints to it */
};

int peer_adapter_open(struct peer_adapter *adapter, struct fid_domain *domain,
		      struct fid_peer_srx *srx, struct fid_peer_cq *peer_cq);

/*
 * Posts a receive of size bytes on a connection that the owner knows as
 * source. Even if that fails, the owner gets a completion for the buffer.
 */
int peer_adapter_post(struct peer_adapter *adapter, struct fid_ep *ep,
		      fi_addr_t source, size_t size);

/* Returns whether completions may be left. */
bool peer_adapter_progress(struct peer_adapter *adapter);

#endif
