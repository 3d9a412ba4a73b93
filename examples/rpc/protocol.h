/*
 * A block store. A client sends a request that names its buffer, the server
 * moves the data by RMA, and a reply tagged with the call's id ends the call.
 */
#ifndef RPC_PROTOCOL_H
#define RPC_PROTOCOL_H

#include <netinet/in.h>
#include <stdint.h>

#define RPC_VOLUME_SIZE (UINT64_C(64) << 20)

enum rpc_verb {
	RPC_PUT,
	RPC_GET,
};

/* The call's id travels beside it, as CQ data. */
struct rpc_request {
	struct sockaddr_in sender;
	uint32_t verb;
	uint32_t timeout_ms;
	uint64_t offset, len;
	uint64_t key;
};

struct rpc_reply {
	int32_t status; /* 0, or a negative FI_ error */
};

#endif
