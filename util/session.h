/*
 * An endpoint of the tool's. serve only exposes memory for reading, so it keeps
 * nothing for a client, and the client's own counters show each lane's share.
 */
#ifndef SESSION_H
#define SESSION_H

#include <rdma/fi_ext_linkx.h>

#include "base/util.h"

/* The keys of what serve exposes. */
enum region {
	REGION_LENGTH, /* of the next, in a uint64_t */
	REGION_LINK,   /* its first link, as describe_links has it */
	REGION_BULK,
	REGIONS,
};

#define BULK_SIZE (4 * MIB)

struct session {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	struct fi_linkx_ops *ops;
	fi_addr_t server;
	char *bulk;
	char error[512]; /* the provider's words for the last failure */
};

/* fi_getinfo for linkx. Says why if it returns NULL. */
struct fi_info *find_entries(const char *node, const char *port,
			     uint64_t flags);

/* These say why if they fail. Close the session either way. */
bool session_listen(struct session *session, const char *port);
bool session_dial(struct session *session, const char *ip, const char *port,
		  uint64_t timeout);
void session_close(struct session *session);

/* These return 0 or a negative libfabric error. */
int session_start_read(struct session *session, enum region region, void *buf,
		       size_t len);
/* Gives the buffer of the read that ended. */
int session_await(struct session *session, void **buf);
int session_read(struct session *session, enum region region, void *buf,
		 size_t len);

#endif
