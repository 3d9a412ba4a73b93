/* The client's side of the block store. */
#ifndef RPC_CLIENT_H
#define RPC_CLIENT_H

#include "node.h"
#include "protocol.h"

struct rpc_client {
	struct rpc_node node;
	fi_addr_t server;
	uint32_t next_id;
};

/* One of a call's two operations. */
struct rpc_half {
	struct rpc_op op;
	struct rpc_call *call;
};

struct rpc_call {
	/* The caller sets these. */
	enum rpc_verb verb;
	uint64_t offset;
	void *buf;
	size_t len;
	unsigned int timeout_ms;

	struct rpc_client *client;
	struct rpc_half send, receive;
	struct rpc_request request;
	struct rpc_reply reply;
	struct fid_mr *region;
	int64_t deadline_ms;
	int pending, status;
};

/* server is "A.B.C.D:PORT". Nothing is left to close after an error. */
int rpc_client_open(struct rpc_client *client, const char *server);
void rpc_client_close(struct rpc_client *client);

/* Any number of calls may be under way, and each must be finished. */
void rpc_call_start(struct rpc_client *client, struct rpc_call *call);
/* Returns 0 or a negative FI_ error. Either way the buffer is the caller's. */
int rpc_call_finish(struct rpc_call *call);

#endif
