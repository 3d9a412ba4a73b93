/* An endpoint that is opened and driven the way Mercury does it. */
#ifndef RPC_NODE_H
#define RPC_NODE_H

#include <netinet/in.h>

#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_ext_linkx.h>

struct rpc_node {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	struct sockaddr_in name;
	int epoll;
};

/* The context of every operation. status is 0 or a negative FI_ error. */
struct rpc_op {
	struct fi_linkx_context context;
	void (*done)(struct rpc_op *op, const struct fi_cq_tagged_entry *entry,
		     int status);
};

/* Reads "A.B.C.D:PORT". */
int rpc_parse_address(const char *text, struct sockaddr_in *address);

/* source may be NULL. Close the node even if opening it fails. */
int rpc_node_open(struct rpc_node *node, const struct sockaddr_in *source);
void rpc_node_close(struct rpc_node *node);
int rpc_node_insert(struct rpc_node *node, const struct sockaddr_in *address,
		    fi_addr_t *addr);
/*
 * Handles some completions or, if there are none, sleeps for at most so long.
 */
void rpc_node_progress(struct rpc_node *node, int timeout_ms);

#endif
