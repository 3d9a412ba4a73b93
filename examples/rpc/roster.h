/*
 * Keeps each client in the address vector until linkx says that it is gone.
 * Removing it sooner would drop its requests that have yet to find a buffer.
 */
#ifndef RPC_ROSTER_H
#define RPC_ROSTER_H

#include "node.h"

int roster_open(struct rpc_node *node);
/* The address stays valid until the caller removes it, whoever else does. */
int roster_insert(struct rpc_node *node, const struct sockaddr_in *client,
		  fi_addr_t *addr);
void roster_sweep(struct rpc_node *node);

#endif
